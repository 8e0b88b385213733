"""The type of every NumPy array here, and what is often done with their rows."""

from typing import Any

import numpy as np

# Kernels check dtypes when they dispatch, so one alias serves every array.
Array = np.ndarray[Any, np.dtype[Any]]


def offsets_of(lengths: Array) -> Array:
    """Where each of these rows starts when they are packed end to end, and then the total."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def places_of_rows(offsets: Array, rows: Array) -> tuple[Array, Array]:
    """To take packed `rows`: the places of their items, and their offsets once taken."""
    lengths = offsets[rows + 1] - offsets[rows]
    taken = offsets_of(lengths)
    return np.repeat(offsets[rows] - taken[:-1], lengths) + np.arange(taken[-1]), taken


def distinct(values: Array) -> Array:
    """Sorted, as by `np.unique`, whose hash table takes ten times as long on a million."""
    ordered = np.sort(values)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def row_sum(matrix: Array) -> Array:
    """The sum of each row. With few columns, this is several times as fast as `sum`."""
    return np.einsum("ij->i", matrix)


def row_max(matrix: Array) -> Array:
    """The largest value of each row. With few columns, this is several times as fast as `max`."""
    return matrix.T.copy().max(axis=0)


def lots_of(numbers: Array, seed: int) -> Array:
    """A random number from 0 to 1 for each whole one, whatever comes with it (SplitMix64)."""
    mixed = (numbers.astype(np.uint64) + np.uint64(seed << 32)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return (mixed >> np.uint64(11)) / 2.0**53
