"""Is a saved model right about the rows that it will meet? Judged on rows that no fit has seen."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import textclf
from benchmarks import corpora, simulations
from benchmarks.harness import cases_of, sized
from benchmarks.simulations import Random
from textclf.api.settings import plan_for
from textclf.driver.main import fit_unlogged
from textclf.inference.predictor import Predictor

HEADER = (
    "| Data | Model | CV less fresh accuracy | Confidence less accuracy | Precision missed | "
    "Coverage, of an exact threshold's | Calibration cost accuracy | Drift: training; fresh |\n"
    "|---|---|---:|---:|---:|---:|---:|---:|"
)
BY_PROBABILITY = {"decision.by": "probability"}
MODELS: dict[str, dict[str, Any]] = {
    "logreg": {},
    "svm": {"model": "svm"},
    "mnb, by probability": {"model": "mnb", **BY_PROBABILITY},
}
_DRAWS = 20


@dataclass(frozen=True, eq=False)
class Draw:
    """Rows to train on, rows that come later, and the precision that the model must reach."""

    train: pd.DataFrame
    fresh: pd.DataFrame
    precision: float
    settings: dict[str, Any] = field(default_factory=dict)


@cache
def _table(name: str) -> pd.DataFrame:
    if name == "job_titles":
        table = pd.read_csv(corpora.DATA / name / "train.csv")
        return table.rename(columns={"vacancyTitle": "text", "conceptUri": "label"})
    if name in ("switchboard", "injuries"):
        return pd.read_csv(corpora.DATA / name / "train.csv.gz", dtype=str, keep_default_na=False)
    data = corpora.load(name)
    return _frame((data.texts, data.labels))


def _frame(rows: tuple[list[str], list[str]]) -> pd.DataFrame:
    return pd.DataFrame({"text": rows[0], "label": rows[1]})


def _cut(table: pd.DataFrame, rows: int, random: Random) -> tuple[pd.DataFrame, pd.DataFrame]:
    shuffled, rows = table.iloc[random.permutation(len(table))], sized(rows, len(table) // 2)
    return shuffled[:rows], shuffled[rows : rows + 20_000]


def natural_repeats(random: Random) -> Draw:
    return Draw(*_cut(_table("switchboard"), 10_000, random), 0.85)


def templates(random: Random) -> Draw:
    return Draw(
        *(_frame(simulations.templated(rows, random)) for rows in sized((3000, 1000), (100, 50))),
        0.9,
    )


def doubled(random: Random) -> Draw:
    train, fresh = _cut(_table("trec").drop_duplicates("text"), 2000, random)
    return Draw(pd.concat([train, train]), fresh, 0.9)


def long_copies(random: Random) -> Draw:
    return Draw(*_cut(_table("sms"), 2500, random), 0.985)


def groups(random: Random) -> Draw:
    table = _table("switchboard")
    names = random.permutation(table.conversation.unique().tolist())
    train, fresh = (table[table.conversation.isin(part)] for part in (names[:60], names[60:120]))
    return Draw(train, fresh, 0.85, {"group": "conversation"})


def time_and_groups(random: Random) -> Draw:
    table = _table("injuries").sort_values("date", kind="stable")
    known, in_all = sized((8000, 12_000), (100, 150))
    start = int(random.integers(len(table) - in_all))
    train, fresh = table[start : start + known], table[start + known : start + in_all]
    return Draw(train, fresh, 0.85, {"time": "date", "group": "mine"})


def unlike_extra_rows(random: Random) -> Draw:
    train, fresh = _cut(_table("trec"), 2000, random)
    extra = _cut(_table("tweets"), 4000, random)[0]
    extra = extra.assign(label=random.choice(train.label.unique().tolist(), len(extra)))
    return Draw(train, fresh, 0.9, {"extra": extra})


def many_labels(random: Random) -> Draw:
    return Draw(*_cut(_table("job_titles"), 10_000, random), 0.7, {"model": "tree"})


SCENARIOS: dict[str, Callable[[Random], Draw]] = {
    "Switchboard, whose short replies repeat": natural_repeats,
    "Generated alerts, from 20 templates": templates,
    "TREC, doubled": doubled,
    "SMS, with its copies": long_copies,
    "Switchboard, new conversations": groups,
    "Injuries, by date and mine": time_and_groups,
    "TREC, with tweets as extra rows": unlike_extra_rows,
    "Job titles": many_labels,
}


def judge(draw: Draw, **settings: Any) -> dict[str, float]:
    """Train on a draw, and hold what the run and the saved model say against its fresh rows."""
    plan = plan_for({"dataset": draw.train, **settings, **draw.settings})
    result = fit_unlogged(plan)
    model, texts, truth = result.predictor, draw.fresh.text.tolist(), draw.fresh.label.to_numpy()
    table = model.predict_table(texts)
    right = table.prediction.to_numpy() == truth
    right_before = np.array(_uncalibrated(model).predict(texts), object) == truth
    lost, changed = np.sum(right_before & ~right), np.sum(right_before != right)
    is_labelled = pd.notna(model.predict(texts, draw.precision))
    return {
        "accuracy": right.mean(),
        "excess": result.metrics["cv/accuracy"] - right.mean(),
        "overconfidence": table.confidence.mean() - right.mean(),
        "missed": is_labelled.any() and right[is_labelled].mean() < draw.precision,
        "coverage": is_labelled.mean(),
        "exact_coverage": _exact_coverage(table.confidence.to_numpy(), right, draw.precision),
        "cost": bool(changed) and binomtest(lost, changed, alternative="greater").pvalue < 0.01,
        "drift_in_training": textclf.drift(model, draw.train[["text"]]).drifted,
        "drift_in_fresh": textclf.drift(model, texts).drifted,
    }


def judged(scenario: Callable[[Random], Draw], draws: int, **settings: Any) -> pd.Series:
    """The means over some seeded draws."""
    rows = [judge(scenario(np.random.default_rng(n)), seed=n, **settings) for n in range(draws)]
    return pd.DataFrame(rows, dtype=float).mean()


def _uncalibrated(model: Predictor) -> Predictor:
    return replace(model, calibration=model.task.calibrator.identity(len(model.classes)))


def _exact_coverage(confidence: np.ndarray, right: np.ndarray, precision: float) -> float:
    """That of the lowest threshold which reaches the precision on these very rows."""
    order = np.argsort(-confidence, kind="stable")
    is_cut = np.append(np.diff(confidence[order]) < 0, True)
    rows = np.arange(1, len(right) + 1)
    return rows[is_cut & (np.cumsum(right[order]) >= precision * rows)].max(initial=0) / len(right)


def fresh_rows() -> Iterator[str]:
    for name, scenario in SCENARIOS.items():
        for model, settings in cases_of(
            ({"tree": {}} if scenario is many_labels else MODELS).items()
        ):
            found = judged(scenario, sized(_DRAWS, 1), **settings)
            yield (
                f"| {name} | {model} | {100 * found.excess:+.1f} | "
                f"{100 * found.overconfidence:+.1f} | {found.missed:.0%} | "
                f"{found.coverage:.0%} of {found.exact_coverage:.0%} | {found.cost:.0%} | "
                f"{found.drift_in_training:.0%}; {found.drift_in_fresh:.0%} |"
            )
