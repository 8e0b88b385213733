"""Rows with columns beside the text, and ordered labels: `auto` beside skrub and AutoGluon."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks import corpora
from benchmarks.harness import ROOT, Row, cases_of, in_turn, sized, workspace
from textclf.api.settings import plan_for
from textclf.driver.main import fit_unlogged
from textclf.experiment.corpus_cache import CorpusCache
from textclf.experiment.executors import Local
from textclf.experiment.result import TrialResult
from textclf.experiment.runner import TrialRunner
from textclf.learning.learner import EncodedCorpus
from textclf.models.base import Context

PEERS_HEADER = (
    "| Set | Score | skrub | AutoGluon | `auto` | With embeddings |\n|---|---|---:|---:|---:|---:|"
)
CHECKS_HEADER = "| Case | Score | Text alone | With the columns |\n|---|---|---:|---:|"
_TOLERANCES = np.geomspace(0.1, 1e-7, 13)
_NO_PEER = "skipped: TABULAR_PYTHON is not set"


@dataclass(frozen=True)
class Table:
    name: str
    label: str
    text: list[str]
    features: list[str]

    def read(self, part: str) -> pd.DataFrame:
        (path,) = (corpora.DATA / self.name).glob(f"{part}.csv*")
        return pd.read_csv(path)[[*self.text, *self.features, self.label]]

    @property
    def settings(self) -> dict[str, Any]:
        return {"label": self.label, "text": self.text, "features": self.features}


_OF_FILMS = [
    "Rank",
    "Year",
    "Runtime (Minutes)",
    "Rating",
    "Votes",
    "Revenue (Millions)",
    "Metascore",
]
MOVIES = Table(
    "movies", "Genre_is_Drama", ["Title", "Actors", "Description"], [*_OF_FILMS, "Director"]
)
RATED = (
    Table(
        "clothing",
        "Rating",
        ["Title", "Review Text"],
        ["Age", "Division Name", "Department Name", "Class Name"],
    ),
    Table(
        "books",
        "Price",
        ["Title", "Author", "Edition", "Synopsis"],
        ["Reviews", "Ratings", "Genre", "BookCategory"],
    ),
    Table("emobank", "valence", ["text"], []),
)


def fit(**settings: Any) -> TrialResult:
    plan = plan_for(settings)
    return fit_unlogged(plan)


def _auto(
    table: Table, train: pd.DataFrame, budget: int, embeddings: bool, **settings: Any
) -> tuple[Any, float]:
    """The model, and the seconds that it took."""
    settings |= {"model": "auto", "model.budget": budget, "model.embeddings": embeddings}
    settings["model.candidates"] = sized(None, ["svm_words", "kernel_embedding"][: 1 + embeddings])
    began = time.perf_counter()
    model = fit(dataset=train, **table.settings, **settings).predictor
    return model, time.perf_counter() - began


def _peer(name: str, table: Table, train: pd.DataFrame, test: pd.DataFrame) -> tuple[Any, float]:
    """Its scores for the test rows, and its seconds."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, file) for file in ("train.csv", "test.csv", "scores.npy")]
        train.to_csv(paths[0], index=False)
        test.to_csv(paths[1], index=False)
        program = [
            os.environ["TABULAR_PYTHON"],
            "-P",
            ROOT / "benchmarks" / "tabular_peers.py",
            name,
        ]
        output = subprocess.check_output([*program, *paths[:2], table.label, paths[2]], text=True)
        return np.load(paths[2]), float(output.split()[-1])


def _peers() -> list[str]:
    return ["skrub", "autogluon"] if "TABULAR_PYTHON" in os.environ else []


def _row(name: str, score: str, cells: list[str]) -> str:
    return f"| {name} | {score} | {' | '.join([_NO_PEER] * (4 - len(cells)) + cells)} |"


def columns() -> Iterator[str]:
    """Every tool is trained and scored on the same outer folds."""
    whole = pd.concat([MOVIES.read("train"), MOVIES.read("test")], ignore_index=True)
    folds = RepeatedStratifiedKFold(n_splits=sized(5, 2), n_repeats=sized(2, 1), random_state=0)
    results = []
    for train_rows, test_rows in folds.split(whole, whole[MOVIES.label]):
        train, test = whole.iloc[train_rows], whole.iloc[test_rows]
        tools = [_peer(name, MOVIES, train, test) for name in _peers()]
        for embeddings in False, True:
            model, seconds = _auto(MOVIES, train, 30, embeddings, metric="auroc")
            tools.append((model.predict_proba(test)[:, 1], seconds))
        results.append([(roc_auc_score(test[MOVIES.label], scores), s) for scores, s in tools])
    yield _row("movies", "AUROC", [f"{a:.3f} in {s:.0f} s" for a, s in np.mean(results, axis=0)])


def ordered() -> Iterator[str]:
    """On the test rows. Whole stars are a peer's rounded estimates, and textclf's medians."""
    for table in cases_of(RATED):
        train, test = table.read("train"), table.read("test")
        truth, is_stars = test[table.label], train[table.label].nunique() <= 5
        tools = [_peer(name, table, train, test) for name in _peers()]
        wholes, inside = [np.round(scores).clip(1, 5) for scores, _ in tools], [""] * len(tools)
        for budget, embeddings in (60, False), (300, True):
            model, seconds = _auto(table, train, budget, embeddings, order="numeric")
            found = model.predict_table(test)
            tools.append((found.expected, seconds))
            wholes.append(found.prediction)
            inside.append(f"{truth.between(found.low, found.high).mean():.1%}")
        yield _row(table.name, "R²", [f"{r2_score(truth, p):.3f} in {s:.0f} s" for p, s in tools])
        if is_stars:
            errors = [f"{mean_absolute_error(truth, stars):.3f}" for stars in wholes]
            yield _row(table.name, "MAE of whole stars", errors)
        yield _row(table.name, "rows in the 90% interval", inside)


def _noise(n_rows: int) -> pd.DataFrame:
    """Ten numbers, and ten categories with from 2 to 1,024 values."""
    random = np.random.default_rng(0)
    numbers = {f"number_{k}": random.normal(size=n_rows).round(3) for k in range(10)}
    codes = {f"code_{k}": random.integers(2 ** (k + 1), size=n_rows).astype(str) for k in range(10)}
    return pd.DataFrame(numbers | {name: np.char.add("c", cells) for name, cells in codes.items()})


def column_checks() -> Iterator[str]:
    """Columns that add little or nothing must cost nothing. The noise is generated."""

    def row(case: str, score: str, features: list[str], **settings: Any) -> str:
        codes = {"categorical": [name for name in features if name in ("state", "mine")]}
        results = fit(**settings), fit(**settings, features=features, **codes)
        return f"| {case} | {score} | {' | '.join(f'{r.metrics[score]:.4f}' for r in results)} |"

    injuries = {"dataset": corpora.DATA / "injuries" / "train.csv.gz", "time": "date"}
    auto = {"model": "auto", "model.budget": 30, "model.candidates": sized(None, ["svm_words"])}
    for name, model in ("logreg", {}), ("auto", auto):
        yield row(
            f"injuries by time, {name}", "cv/accuracy", ["state", "mine"], **injuries, **model
        )
    for name in cases_of(["trec", "banking77", "waimai"]):
        data = corpora.load(name)
        noise = _noise(len(data.texts))
        table = noise.assign(text=data.texts, label=data.labels)
        for model_name, model in cases_of(
            [("logreg", {}), ("mnb", {"model": "mnb"}), ("auto", auto)]
        ):
            yield row(
                f"{name} and noise, {model_name}", "cv/accuracy", [*noise], dataset=table, **model
            )
    data, random = corpora.load("waimai"), np.random.default_rng(0)
    customers = np.char.add("c", random.integers(len(data.texts), size=len(data.texts)).astype(str))
    table = pd.DataFrame(
        {"text": data.texts, "label": random.permutation(data.labels), "who": customers}
    )
    yield row("shuffled labels and a near id, auto", "cv/auroc", ["who"], dataset=table, **auto)


def ridge() -> Iterator[Row]:
    """One fit on the same tf-idf bigrams, against the faster of scikit-learn's two solvers.

    Each gets the loosest tolerance at which its objective is within 0.1% of the optimum.
    """
    for table in cases_of(RATED):
        settings = {"model": "ridge", "vectorizer.ngram_max": 2, "order": "numeric", "features": []}
        (trial,) = plan_for({"dataset": table.read("train")} | table.settings | settings).trials
        cache = CorpusCache()
        corpus = cache.corpus(trial)
        with Local(None).open() as pool:
            texts = trial.learner.encode(TrialRunner(pool, cache).context(trial))
        encoded = EncodedCorpus(texts, corpus.targets, corpus.classes, corpus.task)
        train = trial.learner.prepare(encoded, np.arange(corpus.n_train), 0).train
        yield _ridge_row(table.name, trial.learner.model, train)


def _ridge_row(name: str, model: Any, train: Any) -> Row:
    matrix, values = train.features.to_scipy().copy(), train.labels.values

    def objective(weights: np.ndarray, intercept: float) -> float:
        return float(np.square(matrix @ weights + intercept - values).sum() + weights @ weights)

    def theirs(solver: str, tol: float) -> float:
        fitted = Ridge(solver=solver, tol=tol).fit(matrix, values)
        return objective(fitted.coef_, fitted.intercept_)

    bar, peers = 1.001 * theirs("lsqr", 1e-7), []
    for solver in "sparse_cg", "lsqr":
        tol = next(tol for tol in _TOLERANCES if theirs(solver, tol) <= bar)
        peers.append(lambda s=solver, t=tol: Ridge(solver=s, tol=t).fit(matrix, values))

    def of_ours(tol: float) -> float:
        scorer = replace(model, tol=tol).fit(train, Context()).scorer
        return objective(scorer.weights[:, 0], scorer.intercept[0])

    model = replace(
        model, tol=float(next(tol for tol in _TOLERANCES if of_ours(float(tol)) <= bar))
    )
    ours, *others = in_turn(lambda: model.fit(train, Context()), *peers)
    excess = 1.001 * of_ours(model.tol) / bar - 1
    fastest = min(other.seconds for other in others)
    return Row(f"ridge, {name}", ours.seconds, fastest, quality=f"{excess:.1e} above the optimum")


def wide_rows() -> Iterator[Row]:
    """A million generated rows with 20 columns, through each interface."""
    import mlflow

    import textclf

    n_rows, random = sized(1_000_000, 400), np.random.default_rng(0)
    table, words = _noise(n_rows), np.char.add("w", random.zipf(1.2, (n_rows, 12)).astype(str))
    odds = (
        table.number_0 + table.number_1 + (table.code_1 == "c0") + (words == "w2").sum(axis=1) - 1
    )
    features, table["text"] = [*table], [" ".join(row) for row in words.tolist()]
    table["label"] = np.where(odds + random.logistic(size=n_rows) > 0, "yes", "no")
    with workspace() as space:
        path, model = str(space.folder / "rows.csv"), str(space.folder / "model")
        table.to_csv(path, index=False)
        alone = ["train", "dataset=file", f"dataset.path={path}"]
        commands = {
            "train, the text alone": alone,
            "train": [*alone, f"dataset.features=[{','.join(features)}]", f"output={model}"],
            "predict": ["predict", model, path, "-o", "out.csv"],
            "evaluate": ["evaluate", model, path],
            "drift": ["drift", model, path],
        }
        for name, arguments in commands.items():
            run = space.textclf(*arguments)
            yield Row(f"textclf {name}", run.seconds, quality=f"{run.peak_mb:,.0f} MB")
        served = mlflow.pyfunc.load_model(
            max(space.folder.glob("mlruns/**/MLmodel"), key=os.path.getmtime).parent
        )
        loaded, rows = textclf.load(model), table.drop(columns="label")
        estimator = textclf.TextClassifier(features=features, calibrate=False)
        calls = {
            "predict, a DataFrame": lambda: loaded.predict(rows),
            "MLflow model": lambda: served.predict(rows),
            "TextClassifier.fit, no folds": lambda: estimator.fit(rows, table.label),
        }
        for name, call in calls.items():
            began = time.perf_counter()
            call()
            yield Row(name, time.perf_counter() - began)
        one = rows[:1].to_dict("records")
        yield Row(
            "predict, one row", 1e3 * in_turn(lambda: loaded.predict(one))[0].seconds, unit="ms"
        )
