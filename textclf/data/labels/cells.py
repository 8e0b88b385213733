"""Label cells to classes."""

import ast
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.strings import Strings
from textclf.data.labels.names import label_key
from textclf.data.tables.columns import as_strings, cell_text
from textclf.kernels.lexicon import Lexicon

_QUOTED = r"""'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+\""""
# A list column as pandas, NumPy or JSON writes it into a CSV.
_LIST_OF_NAMES = re.compile(rf"\[\s*+(?:(?:{_QUOTED})[\s,]*+)*+\]")
_BETWEEN_ITEMS = re.compile(r"[\s,]+")
_FLAG = re.compile(r"[01](\.0*)?|true|false", re.IGNORECASE)
_YES, _NO = ("1", "true", "yes", "y", "x", "t"), ("0", "false", "no", "n", "f")
_IN_BRACKETS = re.compile(r"(?:(?:c|list|set|array)?\(|[\[{])(.*)([)\]}])", re.DOTALL)
# What databases, spreadsheets and pandas write for a missing value, and nobody calls a class.
_NO_LABEL = {"\\N", "<NA>", "(null)", "[NULL]", "<null>"}
_NO_LABEL |= {"#N/A", "#NULL!", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#SPILL!"}
_LIST_OF_NUMBERS = re.compile(r"\[[\d\s,]+\]")


@dataclass(frozen=True, eq=False)
class LabelCells:
    """Each row's place among the distinct cells, and each distinct cell's labels.

    A cell is None if it is empty. An empty list is a row that has none of the labels.
    """

    codes: Array
    distinct: list[list[str] | None]

    @classmethod
    def read(cls, column: pa.Array, separator: str | None) -> LabelCells:
        """From a column of labels, of lists of labels, or of lists with a 0 or 1 for each label."""
        if pa.types.is_nested(column.type):
            codes, listed = _numbered(map(_listed, column.to_pylist(maps_as_pydicts="lossy")))
            cells = [cleaned(list(labels)) for labels in listed]
            return cls(codes, _by_position(cells) or cells)
        codes, texts = factorize(as_strings(column))
        in_brackets = [
            cleaned(_BETWEEN_ITEMS.split(text[1:-1]) if text[:1] == "[" else [text])
            for text in texts
        ]
        return cls(
            codes,
            _by_position(in_brackets) or [cleaned(split_cell(text, separator)) for text in texts],
        )

    @classmethod
    def union(cls, columns: list[LabelCells]) -> LabelCells:
        """Each row's labels in any of the columns."""
        if len(columns) == 1:
            return columns[0]
        codes, combinations = _numbered(
            zip(*(column.codes.tolist() for column in columns), strict=True)
        )
        distinct: list[list[str] | None] = []
        for places in combinations:
            cells = [column.distinct[place] for column, place in zip(columns, places, strict=True)]
            filled = [cell for cell in cells if cell is not None]
            distinct.append([label for cell in filled for label in cell] if filled else None)
        return cls(codes, distinct)

    @classmethod
    def of_flags(cls, column: pa.Array, label: str) -> LabelCells:
        """From a yes/no column. A cell that is neither keeps its text, for the caller to refuse."""
        codes, texts = factorize(as_strings(column))
        answers: dict[str, list[str] | None] = {"": None, label_key(label, False): [label]}
        answers |= {word: [label] for word in _YES} | {word: [] for word in _NO}
        return cls(codes, [answers.get(label_key(text, False), [text]) for text in texts])

    @classmethod
    def concatenate(cls, parts: list[LabelCells]) -> LabelCells:
        starts = np.cumsum([0] + [len(part.distinct) for part in parts])
        codes = np.concatenate([part.codes + at for part, at in zip(parts, starts, strict=False)])
        return cls(codes, [labels for part in parts for labels in part.distinct])

    @property
    def missing(self) -> Array:
        return np.array([labels is None for labels in self.distinct], np.bool_)[self.codes]

    def without(self, labels: Collection[str]) -> LabelCells:
        """With these labels taken for empty cells, whatever their case."""
        keys = {label_key(label, False) for label in labels}

        def emptied(cell: list[str]) -> list[str] | None:
            return cleaned(["" if label_key(label, False) in keys else label for label in cell])

        return LabelCells(self.codes, [cell and emptied(cell) for cell in self.distinct])

    def merged(self, targets: Array) -> LabelCells:
        """With a row for each number in `targets`, which has the labels of all its rows."""
        by_target: list[dict[int, None]] = [{} for _ in range(targets.max() + 1)]
        for target, code in zip(targets.tolist(), self.codes.tolist(), strict=True):
            by_target[target][code] = None
        codes, combinations = _numbered(map(tuple, by_target))
        cells = [[self.distinct[code] or [] for code in found] for found in combinations]
        return LabelCells(codes, [list(dict.fromkeys(chain(*cell))) for cell in cells])

    def take(self, rows: Array) -> LabelCells:
        return LabelCells(self.codes[rows], self.distinct)

    def in_use(self) -> list[list[str] | None]:
        """Each row's cell."""
        return [self.distinct[code] for code in self.codes.tolist()]

    def spellings(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        rows = np.bincount(self.codes, minlength=len(self.distinct)).tolist()
        for labels, count in zip(self.distinct, rows, strict=True):
            for label in labels or () if count else ():
                counts[label] += count
        return counts


def factorize(cells: Strings) -> tuple[Array, list[str]]:
    """Each cell's place among the distinct cells. Arrow's adds a 40 ms import to a run."""
    lexicon = Lexicon()
    codes = lexicon.ids_of(cells).astype(np.int64) + 1
    return codes, ["", *lexicon.strings.tolist()]


def _numbered[Item](items: Iterable[Item]) -> tuple[Array, list[Item]]:
    places: dict[Item, int] = {}
    codes = np.fromiter((places.setdefault(item, len(places)) for item in items), np.int64)
    return codes, list(places)


def _by_position(cells: list[list[str] | None]) -> list[list[str] | None] | None:
    """If all are lists of 0 and 1 of one length, the positions of each one's 1s."""
    lists = [cell for cell in cells if cell is not None]
    if len({len(cell) for cell in lists}) != 1 or len(lists[0]) < 2:
        return None
    if not all(_FLAG.fullmatch(item) for cell in lists for item in cell):
        return None
    return [
        cell and [str(place) for place, item in enumerate(cell) if item[0] in "1Tt"]
        for cell in cells
    ]


def _listed(cell: Any) -> tuple[str, ...]:
    """The labels of a list, or of an object that flags each, as spaCy's categories do."""
    if (
        isinstance(cell, dict)
        and list(cell) == ["choices"]
        and not isinstance(cell["choices"], int)
    ):
        cell = cell["choices"]  # as Label Studio writes several
    if isinstance(cell, dict) and all(flag in (0, 1, None) for flag in cell.values()):
        return tuple(cell_text(label) for label, flag in cell.items() if flag)
    if isinstance(cell, dict) or any(isinstance(label, dict) for label in cell or ()):
        raise DataError(
            f"The labels are objects, such as {str(cell)[:80]}. Give each row its label, a list "
            "of its labels, or an object with 0 or 1 for each."
        )
    return ("",) if cell is None else tuple(map(cell_text, cell))


def split_cell(cell: str, separator: str | None) -> list[str]:
    """A cell's labels. With a separator, they lose the brackets and quotes of their list."""
    if cell.startswith(' "') and cell.endswith('"'):
        cell = cell[2:-1]  # a space after the separator hides the quotes from the parser
    if _LIST_OF_NAMES.fullmatch(cell):
        cell = f"[{','.join(re.findall(_QUOTED, cell))}]"  # NumPy writes no commas
    elif separator is None and not cell.startswith("{"):
        return [cell]  # such as [0, 15], which may name a range
    elif _LIST_OF_NUMBERS.fullmatch(cell):
        return re.findall(r"\d+", cell)
    if (written := parsed_collection(cell)) is not None:
        return list(_listed(written))
    if separator is None:
        return [cell]
    if not (inside := _unwrapped(cell, separator)):
        return [] if cell.strip() else [""]
    end = rf"(?:{re.escape(separator)}|\Z)"
    items = re.findall(rf"(?s) *(?:({_QUOTED})[ \r]*?|(.*?)){end}", inside)
    return [quoted[1:-1] or plain for quoted, plain in items]


def _unwrapped(cell: str, separator: str) -> str:
    """Without the brackets around a list, as in {a,b}, c(a, b) and <a><b>."""
    cell = cell.strip()
    if separator == "><" and cell[:1] + cell[-1:] == "<>":
        return cell[1:-1]
    found = _IN_BRACKETS.fullmatch(cell)
    # In "(a) b, c (d)" the first and the last bracket are no pair.
    if found is None or found[2] in found[1].replace(separator, ""):
        return cell
    return found[1]


def parsed_collection(cell: str) -> Any:
    """The list, set or object that JSON or Python would write as this."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return None
    for parse in json.loads, ast.literal_eval:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = parse(cell)
            if isinstance(value, list | set | dict):
                return sorted(value, key=str) if isinstance(value, set) else value
    return None


def cleaned(labels: list[str]) -> list[str] | None:
    """Without those that stand for no label; None if all do."""
    kept = [label for label in labels if label.strip() and label.strip() not in _NO_LABEL]
    return kept if kept or not labels else None


def name_classes(
    train: Counter[str], others: Counter[str], keep_case: bool
) -> tuple[dict[str, str], list[list[str]]]:
    """Each spelling's class, named by its commonest spelling in training; and those merged."""

    def precedence(spelling: str) -> tuple[int, int, str]:
        return -train[spelling], 0 if spelling in train else -others[spelling], spelling

    by_key = defaultdict(list)
    for spelling in sorted(train | others, key=precedence):
        by_key[label_key(spelling, keep_case)].append(spelling)
    classes = {
        spelling: unicodedata.normalize("NFC", spellings[0].strip())
        for spellings in by_key.values()
        for spelling in spellings
    }
    return classes, [spellings for spellings in by_key.values() if len(spellings) > 1]
