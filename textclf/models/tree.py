"""A label tree, in the manner of Parabel (Prabhu et al. 2018), for thousands of labels.

Labels with like rows are clustered into a balanced tree. Each node has a linear SVM for each of its
children, trained only on the rows that have a label under the node. So a row is trained against
about a hundred rivals, however many labels there are. Small weights are dropped.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import Annotated, Any

import numpy as np

from textclf.base.arrays import Array, offsets_of
from textclf.base.jobs import check_cancelled, in_order
from textclf.base.settings import NonNegative, Range, Strength
from textclf.inference.tree_scorer import LabelTrees, unit_length
from textclf.kernels import dual, label_tree
from textclf.kernels.sparse import Sparse
from textclf.models.base import Context, Examples, Fitted, Model
from textclf.optim.loop import CONVERGED, MAX_ITER, Report

_PROFILE_LENGTH = 200  # features that stand for a label in clustering
_LANES = 8  # a node's children are padded to a multiple of this, for the vector registers
_JOBS_A_LEVEL, _LEAST_ENTRIES_A_JOB = 32, 300_000
_MOST_PASSES = 200


@dataclass(frozen=True, eq=False)
class _Rows:
    """What every job of a fit reads. It is sent to each worker once."""

    features: Sparse
    costs: Array
    row_offsets: Array  # by label, into `rows`
    rows: Array


@dataclass(frozen=True, eq=False)
class _Node:
    """An inner unit. `children` gives each of its `labels` a child, counted from 0."""

    labels: Array
    children: Array
    first_child: int
    seed: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class _Weights:
    """Those of some neighbouring nodes."""

    features: Array
    entries: Array
    intercepts: Array
    curves: dict[str, list[float]]  # of the first of them


@dataclass(frozen=True)
class Tree(Model):
    """model=tree: an ensemble of label trees."""

    handles_many_labels = True
    handles_weights = True
    fits_in_jobs = True

    C: Strength
    trees: Annotated[int, Range(1, 100)]
    branching: Annotated[int, Range(2, 1024)]
    leaf_size: Annotated[int, Range(2, 1024)]
    beam: Annotated[int, Range(1, 1000)]
    prune: NonNegative
    tol: Annotated[float, Range(0, 1, above=True)]

    def fit(self, train: Examples, context: Context) -> Fitted:
        pool, labels, features = context.pool, train.labels, unit_length(train.features)
        by_label = labels.rows[np.argsort(labels.codes, kind="stable")]
        rows = _Rows(features, self.C * train.row_weights, offsets_of(labels.counts()), by_label)
        shared = pool.send(rows)
        levels = _levels(labels.n_labels, self.branching, self.leaf_size)
        n_trees = self.trees if len(levels) > 2 else 1  # with no clusters, all would be the same
        profiles = pool.share(_profiles, shared)
        calls = [(profiles, levels, (context.seed, tree)) for tree in range(n_trees)]
        orders = list(in_order(pool, _clustered, calls, context.deadline))

        jobs = [_jobs(levels, order, rows, (context.seed, t)) for t, order in enumerate(orders)]
        calls_of_nodes = [(shared, nodes) for of_tree in jobs for nodes in of_tree]
        results = in_order(pool, self.fit_nodes, calls_of_nodes, context.deadline)
        of_root = next(results)
        results = chain([of_root], results)
        trees = [_by_feature(list(islice(results, len(each))), features.width) for each in jobs]
        starts, entries, intercepts = zip(*trees, strict=True)
        bases = offsets_of(np.array([len(of_tree) for of_tree in entries]))
        scorer = LabelTrees(
            _first_children(levels),
            np.array(orders, np.int32),
            np.array(intercepts),
            np.array(starts) + bases[:-1, None],
            np.concatenate(entries),
            self.beam,
        )
        passes, is_done = (
            len(of_root.curves["train/gap"]),
            of_root.curves["train/gap"][-1] <= self.tol,
        )
        reason, curves = CONVERGED if is_done else MAX_ITER, of_root.curves if context.trace else {}
        return Fitted(
            scorer,
            Report(
                "dual_cd",
                reason,
                passes,
                curves,
                passes,
                advice="Raise model.tol, or lower model.C",
            ),
        )

    def fit_nodes(self, data: _Rows, nodes: list[_Node]) -> _Weights:
        """One job: the SVMs of some neighbouring nodes."""
        places = np.full(len(data.features), -1, np.int32)
        numbers = np.full(data.features.width, -1, np.int32)
        results, all_curves = [], []
        for node in nodes:
            check_cancelled()
            children = int(node.children[-1]) + 1
            padded = _LANES * math.ceil(children / _LANES)
            rows, targets = label_tree.node_rows(
                data.row_offsets, data.rows, node.labels, node.children, padded, places
            )
            if node.first_child == 1:  # the root also learns from the rows that have no label
                targets = _in_all_rows(targets, rows, len(places))
                rows = np.arange(len(places))
            indptr, indices, values, columns = label_tree.node_features(
                *data.features.arrays, rows, numbers
            )
            features = Sparse(indptr, indices, values, len(columns))
            weights, curves = self._solve(features, targets, data.costs[rows], node.seed)
            kept = label_tree.pruned(weights, columns, children, node.first_child, self.prune)
            results.append((*kept, weights[-1, :children].copy()))
            all_curves.append(curves)
        of_features, entries, intercepts = map(np.concatenate, zip(*results, strict=True))
        return _Weights(of_features, entries, intercepts, all_curves[0])

    def _solve(
        self, features: Sparse, targets: Array, costs: Array, seed: Any
    ) -> tuple[Array, dict[str, list[float]]]:
        """Squared-hinge SVMs by the dual, until a pass ends with a gap of `tol` of its loss."""
        weights = np.zeros((features.width + 1, targets.shape[1]), np.float32)
        duals, no_logs = np.zeros(targets.shape, np.float32), np.zeros((1, 1), np.float32)
        gaps, random = np.zeros(len(targets)), np.random.default_rng(seed)
        problem = *features.arrays, targets, costs, np.ones(len(targets)), 1.0, dual.SQUARED_HINGE
        curves: dict[str, list[float]] = {"train/loss": [], "train/gap": []}
        for _ in range(_MOST_PASSES):
            order = random.permutation(len(targets))
            loss = dual.dual_pass(*problem, order, dual.LATER, weights, duals, no_logs, gaps)
            curves["train/loss"].append(loss / costs.sum())
            curves["train/gap"].append(gaps.sum() / (loss + 1e-30))
            if curves["train/gap"][-1] <= self.tol:
                break
        return weights, curves


def _levels(n_labels: int, branching: int, leaf_size: int) -> list[Array]:
    """For each level from the root to the labels, where its units' runs of labels start and end."""
    clusters = math.ceil(n_labels / leaf_size)
    depth = math.ceil(math.log(clusters, branching) - 1e-9)
    counts = [1]
    for level in range(depth):
        fan = math.ceil((clusters / counts[-1]) ** (1 / (depth - level)) - 1e-9)
        counts.append(counts[-1] * min(fan, n_labels // counts[-1]))
    return [np.arange(count + 1) * n_labels // count for count in (*counts, n_labels)]


def _first_children(levels: list[Array]) -> Array:
    firsts = offsets_of(np.array([len(bounds) - 1 for bounds in levels]))
    below = [
        firsts[level + 1] + np.searchsorted(lower, upper[:-1])
        for level, (upper, lower) in enumerate(pairwise(levels))
    ]
    return np.concatenate([*below, firsts[-1:]])


def _profiles(data: _Rows) -> Sparse:
    """A row for each label, with the features that no label kept left out."""
    features = data.features
    indptr, indices, values = label_tree.label_profiles(
        *features.arrays, features.width, data.row_offsets, data.rows, _PROFILE_LENGTH
    )
    numbers = np.cumsum(np.bincount(indices, minlength=1) > 0, dtype=np.int32) - 1
    return Sparse(indptr, numbers[indices], values, int(numbers[-1]) + 1)


def _clustered(profiles: Sparse, levels: list[Array], seed: Any) -> Array:
    """The labels in an order in which each unit's run is a cluster."""
    order, random = np.arange(len(profiles)), np.random.default_rng(seed)
    centres = np.zeros((profiles.width, 2), np.float32)

    def split(bounds: Array) -> None:
        if len(bounds) > 2:
            check_cancelled()
            middle, labels = len(bounds) // 2, order[bounds[0] : bounds[-1]]
            random.shuffle(labels)
            label_tree.bisect(*profiles.arrays, labels, bounds[middle] - bounds[0], centres)
            split(bounds[: middle + 1])
            split(bounds[middle:])

    for upper, lower in pairwise(levels[:-1]):
        for bounds in _bounds_of_children(upper, lower):
            split(bounds)
    return order


def _bounds_of_children(upper: Array, lower: Array) -> Iterator[Array]:
    for first, last in pairwise(np.searchsorted(lower, upper).tolist()):
        yield lower[first : last + 1]


def _jobs(
    levels: list[Array], order: Array, data: _Rows, seed: tuple[int, int]
) -> list[list[_Node]]:
    """A tree's nodes in the order of their units, in runs of about equal work."""
    entries = np.diff(data.row_offsets) * len(data.features.values) / len(data.features)
    enough = max(entries.sum() / _JOBS_A_LEVEL, _LEAST_ENTRIES_A_JOB)
    jobs: list[list[_Node]] = []
    first_child, work = 1, enough
    for upper, lower in pairwise(levels):
        for bounds in _bounds_of_children(upper, lower):
            if work >= enough:
                jobs.append([])
                work = 0
            labels = order[bounds[0] : bounds[-1]]
            children = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
            jobs[-1].append(_Node(labels, children, first_child, (*seed, first_child)))
            first_child += len(bounds) - 1
            work += entries[labels].sum()
    return jobs


def _in_all_rows(targets: Array, rows: Array, n_rows: int) -> Array:
    everything = np.zeros((n_rows, targets.shape[1]), np.bool_)
    everything[rows] = targets
    return everything


def _by_feature(parts: list[_Weights], width: int) -> tuple[Array, Array, Array]:
    """A tree's starts, entries and intercepts, from its jobs in order."""
    counts = np.zeros(width, np.int64)
    for part in parts:
        label_tree.count_entries(part.features, counts)
    starts = offsets_of(counts)
    entries, ends = np.empty(starts[-1], np.uint32), starts[:-1].copy()
    for part in parts:
        label_tree.place_entries(part.features, part.entries, ends, entries)
    of_root = np.zeros(1, np.float32)
    return starts, entries, np.concatenate([of_root, *(part.intercepts for part in parts)])
