"""Deals rows at random, with each stratum spread evenly."""

import numpy as np

from textclf.base.arrays import Array


def _narrowed(strata: Array) -> Array:
    """NumPy sorts 16-bit numbers in linear time."""
    return strata.astype(np.int16) if strata.max(initial=0) < 2**15 else strata


def ranks_within(strata: Array, random: np.random.Generator) -> Array:
    """Each row's shuffled place in its stratum, from 0 to 1."""
    order = random.permutation(len(strata))
    order = order[np.argsort(_narrowed(strata[order]), kind="stable")]
    sizes, ranks = np.bincount(strata), np.empty(len(strata))
    ranks[order] = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.asarray(ranks / sizes[strata])


def deal(strata: Array, split_groups: Array, count: int, random: np.random.Generator) -> Array:
    """Large groups go first, each to the fold with least of its class; single rows even it out."""
    sizes, classes = np.bincount(split_groups), int(strata.max()) + 1
    stratum_of, fold_of = np.empty(len(sizes), np.int64), np.empty(len(sizes), np.int64)
    stratum_of[split_groups] = strata
    order = random.permutation(len(sizes))
    several, single = order[sizes[order] > 1], order[sizes[order] == 1]
    several = several[np.argsort(-sizes[several], kind="stable")]
    held, totals = [[0] * count for _ in range(classes)], [0] * count
    for split_group, size, stratum in np.c_[several, sizes[several], stratum_of[several]].tolist():
        fold_of[split_group] = fold = min(zip(held[stratum], totals, range(count), strict=True))[2]
        held[stratum][fold] += size
        totals[fold] += size
    single = single[np.argsort(_narrowed(stratum_of[single]), kind="stable")]
    ends = np.cumsum(np.bincount(stratum_of[single], minlength=classes))
    filled = np.array(totals)
    for of_class, members in zip(held, np.split(single, ends[:-1]), strict=True):
        # A fold's places for this class are numbered on from what it holds; the lowest are taken.
        by_total = np.argsort(filled, kind="stable")
        depth = min(len(members), len(members) // count + max(of_class) + 1)
        places = np.array(of_class)[by_total, None] + np.arange(depth)
        fold_of[members] = by_total[
            np.argsort(places.ravel(), kind="stable")[: len(members)] // max(depth, 1)
        ]
        filled += np.bincount(fold_of[members], minlength=count)
    return np.asarray(fold_of[split_groups])
