"""Columns of packed strings to the rows of a CSV file, quoted as Python's `csv` module does."""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.jit import at, kernel

_QUOTE, _APOSTROPHE, _RETURN, _NEWLINE = b"\"'\r\n"
_MINUS, _ZERO, _NINE, _POINT, _COMMA = b"-09.,"


@kernel
def join_rows(data: Array, offsets: Array, marked: Array, separator: int) -> Array:
    """The rows' bytes. `marked` is columns by rows, and flags the cells that get an apostrophe.

    `data` and `offsets` hold the cells, a whole column after another.
    """
    n_columns, n_rows = marked.shape
    out, size = np.empty(2 * len(data) + 4 * marked.size + n_rows, np.uint8), 0
    for row in range(n_rows):
        for column in range(n_columns):
            cell = data[offsets[column * n_rows + row] : offsets[column * n_rows + row + 1]]
            is_quoted = False
            for byte in cell:
                is_quoted |= (byte == separator) | (byte == _QUOTE)
                is_quoted |= (byte == _RETURN) | (byte == _NEWLINE)
            out[size] = _QUOTE
            size += is_quoted
            out[size] = _APOSTROPHE
            size += marked[column, row]
            for byte in cell:
                out[at(size)] = out[at(size + 1)] = byte
                size += 1 + (byte == _QUOTE)
            out[size] = _QUOTE
            size += is_quoted
            out[size] = separator
            size += 1
        out[size - 1], out[size] = _RETURN, _NEWLINE
        size += 1
    return out[:size]


@kernel
def negative_numbers(data: Array, offsets: Array) -> Array:
    """Flags for the cells such as -1.5, which begin as a formula does and are far commoner."""
    flags = np.zeros(len(offsets) - 1, np.bool_)
    for place in range(len(flags)):
        cell = data[offsets[place] : offsets[place + 1]]
        if len(cell) > 1 and cell[0] == _MINUS and _ZERO <= cell[1] <= _NINE:
            flags[place] = True
            for byte in cell[2:]:
                flags[place] &= (_ZERO <= byte <= _NINE) | (byte == _POINT) | (byte == _COMMA)
    return flags
