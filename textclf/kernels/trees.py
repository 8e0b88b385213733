"""Sums the leaves of decision trees."""

from textclf.base.arrays import Array
from textclf.kernels.jit import at, kernel


@kernel
def add_leaves(
    rows: Array, roots: Array, features: Array, values: Array, children: Array, out: Array
) -> None:
    """`roots` is outputs by trees. A node's value is its threshold, or a leaf's its score."""
    for row in range(len(rows)):
        for output in range(len(roots)):
            total = 0.0
            for node in roots[output]:
                while features[at(node)] >= 0:
                    is_above = rows[row, at(features[at(node)])] > values[at(node)]
                    node = children[at(node), at(is_above)]
                total += values[at(node)]
            out[row, output] += total
