"""The nearest stored rows of each query, in memory that does not grow with the queries."""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.intrinsics import gather
from textclf.kernels.jit import at, helper, kernel

_BLOCK = 32  # queries that meet a stored row at once


@helper
def _replace_farthest(distances: Array, rows: Array, distance: float, row: int) -> None:
    """Sift into a max-heap ordered by (distance, row), so that earlier rows win ties."""
    place = 0
    while 2 * place + 1 < len(rows):
        child = 2 * place + 1
        if child + 1 < len(rows):
            left, right = distances[child], distances[child + 1]
            child += (right > left) | ((right == left) & (rows[child + 1] > rows[child]))
        if distances[child] <= distance:
            break
        distances[place], rows[place] = distances[child], rows[child]
        place = child
    distances[place], rows[place] = distance, row


@kernel
def nearest(
    indptr: Array,
    indices: Array,
    values: Array,
    offsets: Array,
    scales: Array,
    query_indptr: Array,
    query_indices: Array,
    query_values: Array,
    width: int,
    out: Array,
) -> None:
    """Fill `out[query]` with the rows of least `offsets[row] - scales[row] * dot`, in any order."""
    # Each column that the block of queries uses has a row in `block`; slot 0 means none.
    slots = np.zeros(width, np.int32)
    mapped = np.empty(width + 1, np.int32)
    shared = np.empty(width + 1, np.float32)
    dots, worst = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    heaps = np.empty((_BLOCK, out.shape[1]), np.float32)
    for first in range(0, len(out), _BLOCK):
        count = min(_BLOCK, len(out) - first)
        begin, end = query_indptr[first], query_indptr[first + count]
        block = np.zeros((min(end - begin, width) + 1, _BLOCK), np.float32)
        used = 0
        for query in range(_BLOCK):
            worst[query] = np.inf if query < count else -np.inf
        for query in range(count):
            for place in range(out.shape[1]):
                heaps[query, place], out[first + query, place] = np.inf, 0
            for entry in range(query_indptr[first + query], query_indptr[first + query + 1]):
                column = query_indices[entry]
                if slots[column] == 0:
                    used += 1
                    slots[column] = used
                block[slots[column], query] = query_values[entry]
        for row in range(len(offsets)):
            size = 0
            for entry in range(at(indptr[row]), at(indptr[row + 1])):
                slot = slots[at(indices[entry])]
                mapped[at(size)], shared[at(size)] = slot, values[entry]
                size += slot != 0
            gather(mapped, shared, 0, size, block, dots)
            closer = 0
            offset, scale = offsets[row], scales[row]
            for query in range(_BLOCK):
                dots[query] = offset - scale * dots[query]
                closer += dots[query] < worst[query]
            if closer:
                for query in range(count):
                    if dots[query] < worst[query]:
                        _replace_farthest(heaps[query], out[first + query], dots[query], row)
                        worst[query] = heaps[query, 0]
        for entry in range(begin, end):
            slots[query_indices[entry]] = 0
