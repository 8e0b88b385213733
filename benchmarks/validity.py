"""Do the scores hold? Simulations whose truth is known, on samples of the public data."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import corpora, simulations
from benchmarks.harness import cases_of, sized
from benchmarks.simulations import Random
from textclf.api.settings import plan_for
from textclf.comparison.boards import Entry, Influences, rank
from textclf.config.building import Builder
from textclf.config.planning import make_plan
from textclf.driver.main import fit_unlogged
from textclf.experiment.corpus_cache import CorpusCache
from textclf.experiment.result import TrialResult
from textclf.experiment.runner import TrialRunner
from textclf.metrics.intervals import Z_95, Estimate

HEADER = "| Simulation | Result |\n|---|---|"
Rows = tuple[list[str], list[str]]
THIRTY_TRIALS = {
    "model": ["logreg", "svm", "cnb"],
    "model.C": [0.1, 10],
    "model.alpha": [0.1, 1],
    "vectorizer.max_features": [20, 50, 100, 300, None],
}
_PEERS = {"mnb": MultinomialNB(), "logreg": LogisticRegression(), "svm": LinearSVC()}


def run(rows: Rows, **settings: Any) -> TrialResult:
    """With nothing logged."""
    plan = plan_for({"dataset": rows, **settings})
    return fit_unlogged(plan)


def cv_on_near_copies(pool: Sequence[str], kind: str, draws: int, **settings: Any) -> float:
    copier = simulations.COPIERS[kind]
    samples = [
        simulations.near_copies(pool, copier, np.random.default_rng(draw)) for draw in range(draws)
    ]
    return float(np.mean([run(rows, **settings).metrics["cv/accuracy"] for rows in samples]))


def small_sample_errors(population: Rows, rows: int, draws: int, **settings: Any) -> np.ndarray:
    """For each draw: CV less the accuracy on the rows that were not drawn, and CV's margin."""
    texts, labels = (np.array(column, object) for column in population)
    results = []
    for draw in range(draws):
        order = np.random.default_rng([rows, draw]).permutation(len(texts))
        drawn, rest = order[:rows], order[rows : rows + 4000]
        result = run((list(texts[drawn]), list(labels[drawn])), seed=draw, **settings)
        truth = np.mean(np.array(result.predictor.predict(list(texts[rest]))) == labels[rest])
        assert result.cv is not None
        results.append([result.cv.values["accuracy"] - truth, Z_95 * result.cv.errors["accuracy"]])
    return np.array(results)


def sweep_on_noise(pool: Sequence[str], random: Random) -> tuple[float, Estimate]:
    """The best trial's CV accuracy on 150 rows of coin flips, and the sweep's own."""
    corpus = (
        plan_for({"dataset": simulations.coin_flips(pool, 150, random)}).trials[0].dataset.load()
    )
    grid = sized(THIRTY_TRIALS, {"model.C": [0.1, 10]})
    plan = make_plan(_BUILDER, grid, True, "textclf train")
    influences = {}
    with plan.executor.open() as workers:
        corpora = CorpusCache.holding(corpus, plan.trials[0])
        for fits in TrialRunner(workers, corpora).fit(plan.trials, range(5)):
            result = TrialResult.of(corpora, fits.trial, [fits])
            assert result.cv is not None
            entry = Entry(fits.trial.key, "", {}, result.metrics, {"folds_digest": ""})
            influences[entry] = Influences(result.cv.rows, result.cv.clusters, result.cv.influences)
    (board,) = rank(list(influences), "accuracy", influences.get)
    return board.best.score("accuracy"), board.expected["accuracy"]


_BUILDER = Builder()


def rare_class(
    population: Rows, rare: str, share: float, model: str, random: Random
) -> tuple[float, int, float, float]:
    """On the unseen half: the class's summed probability and rows; our log loss and Platt's."""
    texts, labels = (np.array(column, object) for column in population)
    common = np.flatnonzero(labels != rare)
    wanted = round(len(common) * share / (1 - share))
    kept = [common, random.permutation(np.flatnonzero(labels == rare))[:wanted]]
    kept = [random.permutation(rows) for rows in kept]
    train, test = (random.permutation(np.r_[kept[0][half::2], kept[1][half::2]]) for half in (0, 1))
    rows = list(texts[train]), list(labels[train])
    ours = run(rows, model=model, vectorizer__tokenizer="sklearn").predictor
    pipeline = make_pipeline(TfidfVectorizer(), _PEERS[model])
    platt = CalibratedClassifierCV(pipeline, ensemble=False).fit(texts[train], labels[train])
    probabilities = ours.predict_proba(list(texts[test]))
    return (
        probabilities[:, ours.classes.index(rare)].sum(),
        np.count_nonzero(labels[test] == rare),
        log_loss(labels[test], probabilities),
        log_loss(labels[test], platt.predict_proba(texts[test])),
    )


def distinct_rows(name: str) -> Rows:
    """A set's training rows without repeats, so that the rows not drawn are new texts."""
    data = corpora.load(name)
    rows = {
        text: label for text, label in zip(data.texts, data.labels, strict=True) if text.strip()
    }
    return list(rows), list(rows.values())


def _near_copy_rows() -> Iterator[str]:
    pools = [
        distinct_rows(name)[0]
        for name in cases_of(["banking77", "sms", "tweets", "newsgroups", "waimai"])
    ]
    for kind in cases_of(simulations.COPIERS):
        together, apart = (
            np.mean(
                [
                    cv_on_near_copies(pool, kind, sized(6, 1), cv__near_duplicates=rule)
                    for pool in pools
                ]
            )
            for rule in ("together", "apart")
        )
        yield f"| Near-copies: {kind} | CV {together:.1%}; {apart:.1%} if apart |"


def _small_sample_rows() -> Iterator[str]:
    sets = {"sms": 2, "tweets": 2, "trec": 6, "newsgroups": 20, "banking77": 77}
    sizes = sized([(100, 60), (200, 60), (500, 40), (2000, 15)], [(100, 1)])
    for name, classes in cases_of(sets.items()):
        for model in "logreg", "svm":
            results = {
                rows: small_sample_errors(distinct_rows(name), rows, draws, model=model)
                for rows, draws in sizes
            }
            excess = ", ".join(f"{100 * found[:, 0].mean():+.1f}" for found in results.values())
            errors, margins = np.concatenate(list(results.values())).T
            yield (
                f"| {name} ({classes} classes), `{model}` | "
                f"CV less truth {excess}; "
                f"truth under the interval {np.mean(errors > margins):.1%} |"
            )


def _noise_rows() -> Iterator[str]:
    pool = distinct_rows("tweets")[0]
    results = [sweep_on_noise(pool, np.random.default_rng(draw)) for draw in range(sized(60, 1))]
    best = np.mean([score for score, _ in results])
    values, errors = np.array([[sweep.value, sweep.error] for _, sweep in results]).T
    yield (
        f"| 30 trials on 150 rows of noise | Sweep {values.mean():.1%}, with the truth under its "
        f"interval {np.mean(values - Z_95 * errors > 0.5):.1%}; best trial {best:.1%} |"
    )
    samples = [
        simulations.coin_flips(pool, 150, np.random.default_rng(draw))
        for draw in range(sized(40, 1))
    ]
    budget = sized({}, {"model.budget": 0.01})
    scores = [run(rows, model="auto", **budget).metrics["cv/accuracy"] for rows in samples]
    yield f"| `auto` on the same | {np.mean(scores):.1%} |"


def _rare_class_rows() -> Iterator[str]:
    cases = ("sms", "spam", 0.13), ("sms", "spam", 0.01), ("trec", "LOC", 0.01)
    for name, rare, share in cases_of(cases):
        for model in _PEERS:
            draws = [
                rare_class(distinct_rows(name), rare, share, model, np.random.default_rng(draw))
                for draw in range(sized(20, 1))
            ]
            total, rows, ours, platt = np.mean(draws, axis=0)
            yield (
                f"| {rare} at {share:.0%} of {name}, `{model}` | Probabilities sum to "
                f"{total / rows:.0%} of its rows; log loss {ours:.4f}, Platt's {platt:.4f} |"
            )


def validity() -> Iterator[str]:
    for rows in _near_copy_rows, _small_sample_rows, _noise_rows, _rare_class_rows:
        yield from rows()
