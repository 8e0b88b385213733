"""Checks that the parts of a loaded model fit together. Kernels check no bounds, so these must."""

from typing import Any

import numpy as np

from textclf.base.arrays import Array


def require(holds: Any, part: str) -> None:
    """Raise ValueError unless it holds."""
    if not holds:
        raise ValueError(f"{part} cannot be right")


def check_array(array: Any, dtype: str, *shape: int | None) -> None:
    """Its type, its shape, and that it is finite. None stands for any size."""
    fits = isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == len(shape)
    fits = fits and all(want in (None, size) for want, size in zip(shape, array.shape, strict=True))
    require(fits and (dtype[0] != "f" or np.isfinite(array).all()), "an array")


def check_optional(array: Any, dtype: str, *shape: int | None) -> None:
    """The same, for an array that may be None."""
    if array is not None:
        check_array(array, dtype, *shape)


def check_indices(array: Array, low: int, high: int) -> None:
    """That each is at least `low`, and under `high`."""
    require(not array.size or (low <= array.min() and array.max() < high), "an index")


def check_offsets(offsets: Array, size: int) -> None:
    """That they rise from 0 to `size`."""
    check_array(offsets, "i8", None)
    check_indices(offsets, 0, size + 1)
    require(offsets[0] == 0 and offsets[-1] == size and (np.diff(offsets) >= 0).all(), "an offset")
