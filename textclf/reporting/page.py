"""A report as plain data, so that one process can describe it and another can draw it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from textclf.base.arrays import Array


@dataclass(frozen=True, eq=False)
class Table:
    """Rows under a header.

    A table with a `name` is also written as `name`.csv, whole; the page shows `shown` rows.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    name: str = ""
    shown: int | None = None
    in_file_only: Sequence[str] = ()  # columns for which a page has no room


@dataclass(frozen=True, eq=False)
class Series:
    """One line, or one set of points or bars."""

    label: str
    x: Sequence[Any] | Array
    y: Sequence[float] | Array
    style: Literal["line", "marked", "dashed", "faint", "points", "cloud"] = "line"


@dataclass(frozen=True, eq=False)
class Panel:
    """One plot. With `kind` bars or rows, each series' `x` holds the same category names."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    kind: Literal["lines", "bars", "rows"] = "lines"
    x_log: bool = False
    y_log: bool = False
    y_top: float | None = None  # lines above it leave the plot


@dataclass(frozen=True, eq=False)
class Heatmap:
    """A grid of coloured cells, such as a confusion matrix.

    `values` colour the cells, and `notes` are written in those that are not zero.
    """

    title: str
    x_label: str
    y_label: str
    columns: Sequence[str]
    rows: Sequence[str]
    values: Array
    notes: Array


@dataclass(frozen=True, eq=False)
class Figure:
    """Panels side by side, or a heatmap."""

    name: str
    content: Sequence[Panel] | Heatmap


Block = str | Table | Figure


@dataclass(frozen=True, eq=False)
class Section:
    """A heading, and the blocks under it."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True, eq=False)
class Page:
    """A report as plain data, which `html.py` renders."""

    title: str
    sections: Sequence[Section]


def show(value: Any) -> str:
    """A cell as people read it."""
    if isinstance(value, Shown):
        return value.text
    if isinstance(value, float):
        if value != value:
            return ""
        return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e6 else f"{value:.1e}"
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)


class Shown(float):
    """A number that people see with a format of its own, and programs get whole."""

    text: str

    def __new__(cls, value: float, pattern: str = ".2f") -> Shown:
        number = super().__new__(cls, value)
        number.text = format(value, pattern) if value == value else ""
        return number
