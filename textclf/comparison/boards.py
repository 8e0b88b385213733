"""Ranking runs by cross-validation, and telling a win from a tie."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.comparison import selection
from textclf.metrics.intervals import FALSE_ALARM_RATE, Z_95, Clusters, Estimate
from textclf.metrics.scores import oriented

_SEEDS = "seed", "dataset.seed"


@dataclass(frozen=True, eq=False)
class Entry:
    """A run as it is logged; or the mean of runs that differ only in their seed."""

    run_id: str
    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    by_seed: tuple[Entry, ...] = ()

    def score(self, metric: str) -> float:
        return self.metrics.get(f"cv/{metric}", np.nan)

    def spread(self, metric: str) -> float:
        """The score's standard deviation over the seeds."""
        return float(np.std([run.score(metric) for run in self.by_seed], ddof=1))

    @property
    def cost(self) -> float:
        """The seconds that it worked. Those of another tool's predictions are not known."""
        if "time/fit" not in self.metrics:
            return np.inf
        stages = "vectorize", "fit", "predict"
        return sum(self.metrics.get(f"time/{stage}", 0.0) for stage in stages)


@dataclass(frozen=True, eq=False)
class Influences:
    """What intervals and paired tests need of a run's out-of-fold predictions."""

    row_numbers: Array
    clusters: Clusters
    by_metric: dict[str, Array]


@dataclass(frozen=True, eq=False)
class Standing:
    """A run's place. Without stored predictions, or far down, it has no interval or verdict."""

    entry: Entry
    margin: float | None  # half of the 95% interval
    p_value: float | None  # corrected for the number of pairs
    tied: bool


@dataclass(frozen=True, eq=False)
class Board:
    """Runs on the same data and folds, best first.

    `expected` has the best run's CV scores after allowing for its having been chosen.
    """

    metric: str
    standings: list[Standing]
    expected: dict[str, Estimate]

    @property
    def best(self) -> Entry:
        return self.standings[0].entry

    @property
    def cheapest(self) -> Entry:
        return min((s.entry for s in self.standings if s.tied), key=lambda entry: entry.cost)


# Gives None for a run whose predictions were not stored.
InfluenceReader = Callable[[Entry], Influences | None]


def rank(entries: Sequence[Entry], metric: str | None, read: InfluenceReader) -> list[Board]:
    """One board for each set of folds or of seeds. With no `metric`, each uses its latest run's."""
    boards = []
    for group in _comparable_groups(entries):
        ranked_by = metric or group[-1].tags["metric"]
        if scored := [entry for entry in group if not np.isnan(entry.score(ranked_by))]:
            boards.append(_board(scored, ranked_by, read))
    return boards


def _comparable_groups(entries: Sequence[Entry]) -> list[list[Entry]]:
    """The settings that ran under several seeds, as their means; then the other runs, by folds."""
    by_setting: dict[str, dict[tuple[tuple[int, ...], str], Entry]] = defaultdict(dict)
    for entry in entries:
        split = _seeds_of(entry), entry.tags["folds_digest"]
        by_setting[entry.tags.get("seedless_key", entry.run_id)][split] = entry
    # Each set of seeds that some setting has is a board of all the settings that have them all.
    candidates = {frozenset(runs) for runs in by_setting.values() if len(runs) > 1}
    having = {
        splits: {key for key, runs in by_setting.items() if splits <= set(runs)}
        for splits in candidates
    }
    by_seeds, averaged = [], set[Entry]()
    for splits in sorted(candidates, key=lambda splits: (-len(having[splits]), sorted(splits))):
        settings = [runs for key, runs in by_setting.items() if key in having[splits]]
        if len(settings) > 1 or not averaged & set(settings[0].values()):
            by_seeds.append(
                [_mean_of([runs[split] for split in sorted(splits)]) for runs in settings]
            )
            averaged.update(run for runs in settings for run in runs.values())
    by_folds = defaultdict(list)
    for entry in entries:
        by_folds[entry.tags["folds_digest"]].append(entry)
    others = [group for group in by_folds.values() if not averaged.issuperset(group)]
    return [*by_seeds, *others]


def _seeds_of(entry: Entry) -> tuple[int, ...]:
    return tuple(int(entry.params.get(key, 0)) for key in _SEEDS)


def _mean_of(runs: list[Entry]) -> Entry:
    """It stands for the first seed's run, so that no seed is chosen for its luck."""
    first = runs[0]
    names = set(first.metrics).intersection(*(run.metrics for run in runs))
    metrics = {name: float(np.mean([run.metrics[name] for run in runs])) for name in sorted(names)}
    params = {key: value for key, value in first.params.items() if key not in _SEEDS}
    return replace(first, params=params, metrics=metrics, by_seed=tuple(runs))


def _influences(entry: Entry, read: InfluenceReader) -> Influences | None:
    """Over several seeds, a row's predictions are one cluster: they are no new evidence."""
    if not entry.by_seed:
        return read(entry)
    parts = [part for part in map(read, entry.by_seed) if part is not None]
    if len(parts) < len(entry.by_seed):
        return None
    split_groups = np.concatenate(
        [_by_first_row(part, part.clusters.split_groups) for part in parts]
    )
    families = np.concatenate([_by_first_row(part, part.clusters.families) for part in parts])
    by_metric = {
        name: np.concatenate([part.by_metric[name] for part in parts])
        for name in parts[0].by_metric
    }
    row_numbers = np.concatenate([part.row_numbers for part in parts])
    return Influences(row_numbers, Clusters(split_groups, families), by_metric)


def _by_first_row(part: Influences, codes: Array) -> Array:
    """Clusters named by their first row in the file, which other samples of it agree on."""
    firsts = np.full(codes.max() + 1, part.row_numbers.max())
    np.minimum.at(firsts, codes, part.row_numbers)
    return np.asarray(firsts[codes])


def _board(entries: list[Entry], metric: str, read: InfluenceReader) -> Board:
    best, *others = sorted(entries, key=lambda entry: -oriented(metric, entry.score(metric)))
    # The best is known only afterwards, so any pair might have been the one tested.
    pairs = len(entries) * (len(entries) - 1) // 2
    of_best = _influences(best, read)
    standings, scores, sketches = [], [], []
    for place, entry in enumerate([best, *others]):
        influences = of_best if entry is best else None
        if 0 < place < selection.CONTENDERS:
            influences = _influences(entry, read)
        if influences is None:
            standings.append(Standing(entry, None, None, tied=entry is best))
            continue
        clusters, by_row, p_value = influences.clusters, influences.by_metric[metric], None
        if of_best is not None and entry is not best:
            difference = entry.score(metric) - best.score(metric)
            alone = clusters.paired_p_value(difference, by_row - of_best.by_metric[metric], metric)
            p_value = min(pairs * alone, 1.0)
        tied = entry is best or (p_value is not None and p_value >= FALSE_ALARM_RATE)
        standings.append(
            Standing(entry, Z_95 * clusters.standard_error(by_row, metric), p_value, tied)
        )
        scores.append(entry.score(metric))
        sketches.append(selection.error_sketches(influences.by_metric, clusters.split_groups))
    if of_best is None:
        return Board(metric, standings, {})
    expected = {}
    for name, excess in selection.optimism(scores, sketches, metric).items():
        # Choosing never makes a score look worse, and the correction is unsure by its own size.
        excess = excess if oriented(name, excess) > 1e-9 else 0.0
        error = of_best.clusters.standard_error(of_best.by_metric[name], name)
        least = -np.inf if name in ("r2", "spearman", "qwk") else 0.0
        expected[name] = Estimate(
            max(best.score(name) - excess, least), float(np.hypot(error, excess))
        )
    return Board(metric, standings, expected)


def varying(params: Sequence[dict[str, str]]) -> list[str]:
    """The settings that tell these runs apart, without those that a group's choice implies."""
    names = {key for run in params for key in run} - {"solver"}
    keys = sorted(names, key=lambda key: ("." in key, key))
    found = []
    for key in keys:
        by_choice: dict[str | None, set[str]] = {}
        for run in params:
            if key in run:
                choice = run.get(key.partition(".")[0]) if "." in key else None
                by_choice.setdefault(choice, set()).add(str(run[key]))
        if any(len(values) > 1 for values in by_choice.values()):
            found.append(key)
    return [key for key in found if not (key == "dataset.seed" and "seed" in found)]
