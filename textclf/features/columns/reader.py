"""The columns beside the text, as a matrix of numbers and category codes."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import require
from textclf.base.rows import FeatureColumn, Rows
from textclf.base.strings import Strings
from textclf.features.reader import Reader
from textclf.kernels.dense import Dense

RARE = 1  # the code of a category that is not listed; 0 is for a missing one
_LARGEST = float(np.finfo(np.float32).max)
_CYCLES = {
    "month": "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec",
    "weekday": "Thursday Friday Saturday Sunday Monday Tuesday Wednesday",  # from 1 January 1970
    "hour": " ".join(map(str, range(24))),
}


@dataclass(frozen=True, eq=False)
class Variable:
    """One column of the matrix: a number, or with `levels` a category's code.

    A date has four: its day, and the three cycles of the calendar.
    """

    column: FeatureColumn
    levels: Strings | None = None
    cycle: str = ""

    @property
    def name(self) -> str:
        return f"{self.column.name} {self.cycle}".strip()

    def of(self, values: Array) -> Array:
        if self.levels is None:
            return np.clip(values, -_LARGEST, _LARGEST)
        if not self.cycle:
            return np.fromiter(
                map(self._codes.get, values.tolist(), repeat(RARE)), np.int32, len(values)
            )
        times = np.round(np.nan_to_num(values) * 86400).astype("datetime64[s]")
        unit = {"month": "M", "weekday": "D", "hour": "h"}[self.cycle]
        places = times.astype(f"datetime64[{unit}]").astype(np.int64) % len(self.levels)
        return np.where(np.isnan(values), 0, places + 2)

    def describe(self, value: float) -> str:
        """Such as `price=12.5`."""
        if self.levels is not None:
            shown = (
                self.levels[int(value) - 2] if value > RARE else ["(missing)", "(rare)"][int(value)]
            )
        elif np.isnan(value):
            shown = "(missing)"
        else:
            shown = (
                str(np.datetime64(int(value), "D")) if self.column.kind == "date" else f"{value:g}"
            )
        return f"{self.name}={shown}"

    @cached_property
    def _codes(self) -> dict[str, int]:
        assert self.levels is not None
        return {"": 0} | {level: code for code, level in enumerate(self.levels.tolist(), 2)}


@dataclass(frozen=True, eq=False)
class ColumnReader(Reader):
    """Numbers each category as a vocabulary does each term. A fold learns which ones to use."""

    variables: tuple[Variable, ...]

    @classmethod
    def of(cls, rows: Rows) -> ColumnReader:
        """For these training rows. No fold learns from a category that only one row has."""
        variables = []
        for column, values in rows.columns.items():
            if column.kind == "category":
                levels = sorted(
                    level for level, size in Counter(values.tolist()).items() if level and size > 1
                )
                variables.append(Variable(column, Strings.pack(levels)))
            else:
                variables.append(Variable(column))
            if column.kind == "date":
                variables += [
                    Variable(column, Strings.pack(v.split()), k) for k, v in _CYCLES.items()
                ]
        return cls(tuple(variables))

    def __len__(self) -> int:
        return len(self.variables)

    def count(self, rows: Rows) -> Dense:
        matrix = np.empty((len(rows), len(self)), np.float32)
        for place, variable in enumerate(self.variables):
            matrix[:, place] = variable.of(rows.columns[variable.column])
        return Dense(matrix)

    def names(self, terms: Array) -> list[str]:
        return [self.variables[place].name for place in terms]

    @property
    def columns(self) -> tuple[FeatureColumn, ...]:
        return tuple(variable.column for variable in self.variables)

    @property
    def reads_new_words(self) -> bool:
        return False

    @property
    def identity(self) -> Hashable:
        return tuple((each.column, each.cycle) for each in self.variables)

    def check(self) -> None:
        for variable in self.variables:
            require(variable.cycle in ("", *_CYCLES), "a column")
            is_coded = bool(variable.cycle) or variable.column.kind == "category"
            require(is_coded == (variable.levels is not None), "a column")
            if variable.levels is not None:
                variable.levels.check()
