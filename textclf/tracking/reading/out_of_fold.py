"""Reads a run's out-of-fold predictions back from their file."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from textclf.base.arrays import Array
from textclf.comparison.boards import Influences
from textclf.metrics.intervals import Clusters


def read_influences(path: Path) -> Influences:
    """What intervals and paired tests need of them."""
    with parquet.ParquetFile(path) as file:
        names = file.schema_arrow.names
        wanted = [name for name in names if name.startswith("influence/")]
        wanted += [name for name in ("row", "unit", "family") if name in names]
        table = file.read(wanted, use_threads=False)
    columns = {name.removeprefix("influence/"): _numbers(table[name]) for name in wanted}
    rows, split_groups = columns.pop("row"), columns.pop("unit")
    return Influences(rows, Clusters(split_groups, columns.pop("family", split_groups)), columns)


def read_truth(path: Path) -> tuple[list[list[str]], bool, Array]:
    """Each row's labels, whether a row may have several, and each row's fold."""
    with parquet.ParquetFile(path) as file:
        table = file.read(["label", "fold"])
    labels = table["label"].to_pylist()
    multilabel = isinstance(labels[0], list)
    return (
        labels if multilabel else [[str(label)] for label in labels],
        multilabel,
        _numbers(table["fold"]),
    )


def _numbers(column: pa.ChunkedArray) -> Array:
    """`to_numpy` would import pandas."""
    return np.concatenate([np.from_dlpack(chunk) for chunk in column.chunks])
