"""How fast this machine does the kinds of work that a budget must allow for."""

import hashlib
import tempfile
import timeit
from collections.abc import Callable
from functools import cache

import numpy as np


@cache
def seconds_a_step() -> float:
    """Of plain Python, which is what drawing and logging mostly are."""
    steps = 10_000
    return _seconds(lambda: {str(number): number for number in range(steps)}) / steps


@cache
def seconds_a_byte() -> float:
    """To hash it and write it to a file."""
    data = bytes(1_000_000)

    def save() -> None:
        with tempfile.TemporaryFile() as file:
            file.write(hashlib.sha256(data).digest() + data)

    return _seconds(save) / len(data)


@cache
def seconds_a_multiplication() -> float:
    """Within a product of matrices in single precision."""
    matrix = np.ones((400, 400), np.float32)
    return _seconds(lambda: matrix @ matrix) / len(matrix) ** 3


def _seconds(work: Callable[[], object]) -> float:
    """The median of three."""
    return sorted(timeit.repeat(work, repeat=3, number=1))[1]
