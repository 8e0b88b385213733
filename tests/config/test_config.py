import shlex
from pathlib import Path

import pytest

from textclf.base.errors import SettingError
from textclf.config.building import Builder
from textclf.config.composer import Composer, Sources
from textclf.config.hydra_app import read_hydra_settings
from textclf.config.overrides import parse
from textclf.config.planning import make_plan
from textclf.config.studies import plan_study, study_names

COMPOSER = Composer()


def planned(line, composer=COMPOSER):
    arguments = shlex.split(line)
    sweeping = "-m" in arguments
    grid = parse([a for a in arguments if a != "-m"], sweeping, composer.options)
    return make_plan(Builder(composer), grid, sweeping, "train")


def values(line, key):
    return [trial.params.get(key) for trial in planned(line).trials]


def test_a_setting_multiplies_only_the_trials_that_have_it():
    assert values("-m model=logreg,mnb model.C=1,10", "model.C") == [1, 10, None]
    assert values("-m model=logreg,mnb optimizer=lbfgs,newton_cg", "optimizer") == [
        "lbfgs",
        "newton_cg",
        None,
    ]
    assert values("-m model.C=1,1.0", "model.C") == [1]


def test_hydras_sweep_syntax():
    assert values("-m 'model.C=range(1,4)' 'seed=choice(0)'", "model.C") == [1, 2, 3]
    assert values("-m 'model=glob(*nb,exclude=g*)'", "model") == ["bnb", "cnb", "mnb"]


def test_an_impossible_combination_is_skipped_with_its_reason():
    request = planned("-m model.penalty=l1,l2 optimizer=lbfgs")
    assert (
        len(request.trials) == 1 and "Use optimizer=auto or coordinate" in request.skipped[0].reason
    )


def test_a_model_chooses_its_vectorizer_and_the_command_line_wins():
    assert values("model=nbsvm", "vectorizer.ngram_max") == [2]
    assert values("model=nbsvm vectorizer=tfidf", "vectorizer.weighting") == ["tfidf"]
    assert set(values("sweep=c_solver model.C=3", "model.C")) == {3}


@pytest.mark.parametrize("name", COMPOSER.options("sweep"))
def test_every_named_sweep_plans(name):
    request = planned(f"sweep={name}")
    assert (
        request.sweep == name
        and not request.skipped
        and (request.search or len(request.trials) > 4)
    )


@pytest.mark.parametrize("name", study_names())
def test_every_study_plans(name):
    assert sum(len(e.plan.trials) for e in plan_study(name, {}).experiments if e.plan) > 50


@pytest.mark.parametrize(
    "path", ["~/Données (2024)/a,b & c #1.csv", "1.10", r"C:\data\x.csv", "it's=[x].csv"]
)
def test_paths_and_columns_need_no_quoting_and_the_logged_command_repeats_them(path):
    request = planned(
        shlex.join(
            [
                "dataset=file",
                f"dataset.path={path}",
                "dataset.text=[Objet (é), 2]",
                "dataset.label=01",
                "dataset.label_separator=,",
            ]
        )
    )
    (trial,) = request.trials
    dataset = trial.dataset
    assert (dataset.path, dataset.text, dataset.label, dataset.label_separator) == (
        path,
        ("Objet (é)", 2),
        "01",
        ",",
    )
    assert planned(request.command(trial).removeprefix("train")).trials[0].key == trial.key


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model.C=-1", "model.C must be a number of at least 1e-12"),
        ("model.C=abc", "model.C must be a number"),
        ("model.C=nan", "model.C must be a number"),
        ("cv.folds=1", "cv.folds must be a whole number of at least 2"),
        ("seed=-1", "seed must be"),
        ("model=logerg", "Did you mean logreg"),
        ("modle=mnb", "Did you mean model"),
        ("model.c=1", r"Did you mean model\.C"),
        ("C=1", r"Did you mean model\.C"),
        ("vectorizer.ngram_maks=2", r"Did you mean vectorizer\.ngram_max"),
        ("model.penalty=l3", "model.penalty"),
        ("metric=acuracy", "Did you mean accuracy"),
        ("model=mnb model.C=1", r"model=mnb has no setting model\.C"),
        ("model=mnb optimizer=lbfgs", "uses no optimizer"),
        ("-m model=mnb,cnb model.C=1,2", r"no setting model\.C"),
        ("model.C=1,2", "Add -m"),
        ("-m output=a,b", "one value"),
        ("vectorizer.ngram_min=2", "ngram_max=2"),
        ("model=mnb selector=svd", "negative"),
        ("vectorizer=embedding selector=chi2", "negative"),
        ("selector=zscore selector.against=rating", "no ratings"),
        ("dataset=file", r"dataset\.path="),
        ("executor.workers=0", "executor.workers must be"),
        ("+model.extra=1", r"no setting model\.extra"),
        ("model=sklearn model._target_=sklearn.cluster.KMeans", "not a scikit-learn classifier"),
        ("model=sklearn model.alhpa=1", "alhpa"),
        ("sweep=search sweep.trials=null", "needs a budget"),
        ("-m sweep=search model=logreg 'model.c=interval(0.1,1)'", r"Did you mean model\.C"),
        ("-m sweep=search optimizer.max_itr=5,50", "max_iter"),
        ("-m sweep=search model=mnb model.C=1,10", r"no setting model\.C"),
        ("-m 'model.C=interval(0.1,1)'", "sweep=search"),
        ("mnb", "key=value"),
        ("+seeed=3", "nothing uses"),
        ("cv=3", r"cv\.folds"),
        ("-m 'model.C=range(1,5,0)'", "cannot be read"),
        ("-m metric=auroc,accuracy", "one value"),
        ("-m sweep=search seed=0,1", "same folds"),
        ("sweep=search sweep.space=3", "space"),
        ("-m model=mnb,cnb cv.folds=0 output=out", "no winner"),
    ],
)
def test_mistakes_are_refused_with_the_fix(line, message):
    with pytest.raises(SettingError, match=message):
        planned(line)


def test_hydras_other_forms(monkeypatch):
    monkeypatch.setenv("STRENGTH", "2.5")
    assert values(
        "+selector=chi2 ++model=svm ~model.class_weight 'model.C=${oc.env:STRENGTH}'", "model.C"
    ) == [2.5]
    assert values("+c=3 'model.C=${c}'", "model.C") == [3]
    space = planned("-m sweep=search 'model.C=tag(log,interval(0.1,10))'").search.space
    assert space["model.C"] == {"low": 0.1, "high": 10, "log": True}
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/e.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /model: svm\nmodel: {C: 3}\n"
    )
    (trial,) = planned("+experiment=e", Composer(Sources(extra="mine"))).trials
    assert (trial.params["model"], trial.learner.model.C) == ("svm", 3)


def test_a_config_folder_adds_options_and_cannot_hide_a_built_in():
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/strong.yaml").write_text("defaults: [logreg, _self_]\nC: 0.1\n")
    assert planned("model=strong", Composer(Sources(extra="mine"))).trials[0].learner.model.C == 0.1
    Path("mine/model/mnb.yaml").write_text("alpha: 5\n")
    with pytest.raises(SettingError, match="name of a built-in"):
        planned("model=mnb", Composer(Sources(extra="mine")))


def mine(name, text):
    path = Path("mine", f"{name}.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return Composer(Sources(extra="mine"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("sweep/own", "grids: [{metric: [auroc, accuracy]}]", "one value"),
        ("sweep/own", "grids: [{output: folder}]", "command line"),
        ("sweep/own", "trials: 4\nspace: {optimizer.max_itr: [5, 50]}", "max_iter"),
        ("experiment/own", "# @package _global_\nmodle: {C: 3}", "Did you mean model"),
    ],
)
def test_mistakes_in_a_users_file_are_refused(name, text, message):
    with pytest.raises(SettingError, match=message):
        planned("+" * name.startswith("experiment") + name.replace("/", "="), mine(name, text))


def test_an_experiment_file_can_ask_hydra_for_a_sweep():
    text = "# @package _global_\nhydra: {mode: MULTIRUN, sweeper: {params: {model.C: '1,10'}}}"
    asked = read_hydra_settings(mine("experiment/own", text), ["+experiment=own", "model=svm"])
    assert asked.multirun and asked.swept == ("model.C=1,10",)


def test_the_built_in_search_leaves_its_ranges_out_for_sklearn():
    space = planned("-m sweep=search model=sklearn model.tol=0.1,0.01").search.space
    assert [key for key in space if key.startswith("model")] == ["model.tol"]


def test_a_setting_with_no_effect_makes_no_second_trial():
    request = planned("-m model.penalty=l2,elasticnet model.l1_ratio=0.1,0.9")
    assert [trial.learner.model.penalty for trial in request.trials] == [
        "l2",
        "elasticnet",
        "elasticnet",
    ]
    assert request.skipped[0].reason == "model.l1_ratio has no effect with model.penalty=l2."
