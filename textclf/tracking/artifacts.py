"""A record's files."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from textclf.tracking.records import Labels, RunRecord


def write_artifacts(record: RunRecord, folder: Path) -> None:
    """Write a record's texts, tables and page to a folder."""
    for name, text in record.texts.items():
        (folder / name).write_bytes(text.encode("utf-8", "replace"))
    for name, columns in record.tables.items():
        table = pa.table({key: _column(values) for key, values in columns.items()})
        named = [key for key, values in columns.items() if isinstance(values, Labels)]
        parquet.write_table(table, folder / name, use_dictionary=named, write_statistics=False)
    if record.page is not None:
        from textclf.reporting.render.html import write_page  # imports matplotlib

        write_page(record.page, folder / "report.html", folder / "figures")


def _column(values: Any) -> Any:
    if not isinstance(values, Labels):
        return np.ascontiguousarray(values)
    names = pa.array(values.names).take(values.labels.codes)
    return pa.ListArray.from_arrays(values.labels.offsets, names) if values.several else names
