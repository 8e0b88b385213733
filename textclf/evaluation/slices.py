"""Scores on groups of rows, and which groups are worse by more than chance.

A slice is tested by its rows' influences on the whole score. Its own score would not do: macro-F1,
for one, falls with the number of rows. Bonferroni's correction allows for all that were tried.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from textclf.base.arrays import Array
from textclf.base.cells import natural_key
from textclf.base.strings import Strings
from textclf.evaluation.gate import Difference
from textclf.evaluation.rule_scores import RuleScores, score_rule
from textclf.evaluation.scored import Scored
from textclf.metrics.association import bands
from textclf.metrics.intervals import FALSE_ALARM_RATE, Estimate
from textclf.metrics.scores import oriented
from textclf.rules.rule import Rule
from textclf.tasks.base import Task

LENGTH = "text length"
_MOST_VALUES = 100  # of a column; the rarer ones are one slice
_FEWEST_ROWS = 10  # of a slice that is tested


@dataclass(frozen=True, eq=False)
class Slice:
    """The rows that have one value in a column, by their places among the scored rows."""

    column: str
    value: str
    places: Array

    def __str__(self) -> str:
        return f"{self.column} = {self.value}"


@dataclass(frozen=True, eq=False)
class SliceScores:
    """`is_worse` than the other rows, significantly."""

    slice: Slice
    score: Estimate
    under_rule: RuleScores | None
    is_worse: bool


def slices_of(rows: Array, by_column: Mapping[str, Array], texts: Strings) -> list[Slice]:
    """Of these rows: by each column's names for them, and by their length in bytes."""
    found = [s for column, names in by_column.items() for s in _by_name(column, names[rows])]
    return [*found, *_by_name(LENGTH, bands(texts.lengths[rows].astype(np.float64)))]


def _by_name(column: str, names: Array) -> Iterator[Slice]:
    listed = names.tolist()
    kept = sorted((name for name, _ in Counter(listed).most_common(_MOST_VALUES)), key=natural_key)
    code_of = {name: code for code, name in enumerate(kept)}
    codes = np.array([code_of.get(name, len(kept)) for name in listed])
    by_code = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    for value, places in zip([*kept, "(others)"], by_code, strict=False):
        yield Slice(column, value, places)


def score_slices(
    scored: Scored,
    slices: list[Slice],
    task: Task,
    metric: str,
    rule: Rule | None,
    positive: int | None,
) -> list[SliceScores]:
    """Each slice's `metric`, and how the `rule` did on it."""
    found, bar = [], _bar(slices)
    for each in slices:
        part = scored.take(each.places)
        if metric in task.label_metrics:
            scores = task.label_scores(part.labels, part.predictions)
        else:
            scores = task.score(part.labels, part.predictions, positive)
        error = part.clusters.standard_error(scores.influences[metric], metric)
        score = Estimate(scores.values[metric], error if len(each.places) > 1 else np.nan)
        is_lower = oriented(metric, score.value - scored.values[metric]) < 0
        is_worse = is_lower and not np.isnan(score.value) and _z(scored, metric, each.places) < -bar
        found.append(
            SliceScores(each, score, score_rule(rule, part) if rule else None, bool(is_worse))
        )
    return found


def slices_that_got_worse(
    model: Scored, baseline: Scored, slices: list[Slice], metric: str
) -> dict[Slice, Difference]:
    """By a paired test on each slice's rows."""
    changes = model.influences[metric] - baseline.influences[metric]
    changes = changes + model.values[metric] - baseline.values[metric]
    level, found = 2 * NormalDist().cdf(-_bar(slices)), {}
    for each in (each for each in slices if len(each.places) >= _FEWEST_ROWS):
        by_row, clusters = changes[each.places], model.clusters.take(each.places)
        mean = float(by_row.mean())
        change = Difference.paired(mean, by_row - mean, clusters, oriented(metric, mean), metric)
        if change.gain < 0 and change.p_value < level:
            found[each] = change
    return found


def _bar(slices: list[Slice]) -> float:
    """The z-score past which, one-sided, any slice of these is a finding."""
    n_tested = sum(len(each.places) >= _FEWEST_ROWS for each in slices)
    return -NormalDist().inv_cdf(FALSE_ALARM_RATE / max(n_tested, 2))


def _z(scored: Scored, metric: str, places: Array) -> float:
    """Of the slice's mean influence, signed so that more is better."""
    influences, share = scored.influences[metric], len(places) / len(scored.rows)
    if len(places) < _FEWEST_ROWS or share == 1:
        return 0.0
    inside, outside = influences[places], np.delete(influences, places)
    # A few rows can agree by chance, so the spread of all rows sets a floor.
    own = scored.clusters.take(places).standard_error(inside - inside.mean(), metric)
    error = max(own, influences.std() / np.sqrt(len(places)))
    error = np.hypot(error, outside.std() / np.sqrt(len(outside)))
    return float(oriented(metric, inside.mean() - outside.mean()) / max(error, 1e-300))
