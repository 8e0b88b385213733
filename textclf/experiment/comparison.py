"""Ranking runs by cross-validation, and telling a win from a tie."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from textclf.base.strings import Array
from textclf.experiment.metrics import oriented, standard_error

FALSE_ALARM_RATE = 0.05
Z_95 = 1.96


@dataclass(frozen=True, eq=False)
class Entry:
    """A run as it is logged."""

    run_id: str
    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]

    def score(self, metric: str) -> float:
        return self.metrics.get(f"cv/{metric}", np.nan)

    @property
    def cost(self) -> float:
        return sum(
            self.metrics.get(f"time/{stage}", 0.0) for stage in ("vectorize", "fit", "predict")
        )


@dataclass(frozen=True, eq=False)
class Standing:
    """Without stored predictions a run has no interval, and no verdict against the best."""

    entry: Entry
    margin: float | None  # half of the 95% interval
    p_value: float | None  # corrected for the number of pairs
    tied: bool


@dataclass(frozen=True, eq=False)
class Board:
    """Runs on the same data and folds, best first."""

    metric: str
    standings: list[Standing]

    @property
    def best(self) -> Entry:
        return self.standings[0].entry

    @property
    def cheapest(self) -> Entry:
        return min((s.entry for s in self.standings if s.tied), key=lambda entry: entry.cost)


# A run's influences on a metric and its rows' units, or None if they were not stored.
Evidence = Callable[[Entry, str], tuple[Array, Array] | None]


def paired_p_value(difference: float, influences: Array, units: Array | None = None) -> float:
    """Two-sided. `influences` are the differences between two models' on the same rows.

    For accuracy this is McNemar's test with its continuity correction.
    """
    error = standard_error(influences + difference, units)
    excess = abs(difference) - 1 / len(influences)
    return 1.0 if excess <= 0 else 2 * NormalDist().cdf(-excess / error)


def rank(entries: Sequence[Entry], metric: str | None, evidence: Evidence) -> list[Board]:
    """One board for each set of folds. With no `metric`, each uses its latest run's."""
    by_folds: dict[str, list[Entry]] = {}
    for entry in entries:
        by_folds.setdefault(entry.tags["folds_digest"], []).append(entry)
    boards = []
    for group in by_folds.values():
        own = metric or group[-1].tags["metric"]
        if scored := [entry for entry in group if not np.isnan(entry.score(own))]:
            boards.append(_board(scored, own, evidence))
    return boards


def _board(entries: list[Entry], metric: str, evidence: Evidence) -> Board:
    ordered = sorted(entries, key=lambda entry: -oriented(metric, entry.score(metric)))
    # The best is known only afterwards, so any pair might have been the one tested.
    pairs = len(ordered) * (len(ordered) - 1) // 2
    best, standings = evidence(ordered[0], metric), []
    for entry in ordered:
        first = entry is ordered[0]
        own = best if first else evidence(entry, metric)
        p_value = None
        if own and best and not first:
            difference = entry.score(metric) - ordered[0].score(metric)
            p_value = min(pairs * paired_p_value(difference, own[0] - best[0], best[1]), 1.0)
        tied = first or (p_value is not None and p_value >= FALSE_ALARM_RATE)
        standings.append(
            Standing(entry, Z_95 * standard_error(*own) if own else None, p_value, tied)
        )
    return Board(metric, standings)


def varying(params: Sequence[dict[str, str]]) -> list[str]:
    """The settings that tell these runs apart, without those that a group's choice implies."""
    keys = sorted({key for own in params for key in own} - {"solver"}, key=lambda k: ("." in k, k))
    found = []
    for key in keys:
        by_choice: dict[str | None, set[str]] = {}
        for own in params:
            if key in own:
                choice = own.get(key.partition(".")[0]) if "." in key else None
                by_choice.setdefault(choice, set()).add(str(own[key]))
        if any(len(values) > 1 for values in by_choice.values()):
            found.append(key)
    return [key for key in found if not (key == "dataset.seed" and "seed" in found)]
