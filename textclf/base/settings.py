"""Frozen settings whose annotations are their checks. Defaults live in conf/, not here.

Not pydantic, whose import would add 0.11 s to every run and to every prediction.
"""

import math
import re
from collections.abc import Hashable
from dataclasses import dataclass, fields
from functools import cache
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

from textclf.base.errors import SettingError, suggest


@dataclass(frozen=True)
class Range:
    """The bounds of a numeric setting, for use in `Annotated`."""

    low: float
    high: float = math.inf
    above: bool = False  # whether `low` itself is ruled out

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high and not (self.above and value == self.low)

    def __str__(self) -> str:
        start = f"above {self.low:g}" if self.above else f"of at least {self.low:g}"
        return start if self.high == math.inf else f"{start} and at most {self.high:.10g}"


Positive = Annotated[float, Range(0, above=True)]
NonNegative = Annotated[float, Range(0)]
# Past these, single precision overflows.
Strength = Annotated[float, Range(1e-12, 1e12)]
Smoothing = Annotated[float, Range(0, 1e12)]
Share = Annotated[float, Range(0, 1, above=True)]
Count = Annotated[int, Range(1)]
Seed = Annotated[int, Range(0, 2**32 - 1)]

_NUMBERS = {int: re.compile("[1-9][0-9]*|0"), float: re.compile(r"[0-9]*\.?[0-9]+(e-?[0-9]+)?")}
_KIND_NAMES = {float: "a number", int: "a whole number", str: "text", bool: "true or false"}


@dataclass(frozen=True)
class Settings:
    """One section of the config. Values are checked, and lists made tuples, on creation."""

    section: ClassVar[str] = ""

    def __post_init__(self) -> None:
        for name, hint in _hints(cast(Hashable, type(self))).items():
            value = getattr(self, name)
            try:
                object.__setattr__(self, name, _conform(value, hint))
            except _MismatchError:
                key = f"{self.section}.{name}".lstrip(".")
                raise SettingError(_complaint(key, value, hint)) from None

    @property
    def classes_used(self) -> set[type]:
        """The classes whose code decides what these settings do."""
        return {type(self)}

    @property
    def overrules(self) -> dict[str, str]:
        """The dotted keys that have no effect, each with the setting here that is the cause."""
        return {}


class FrozenDict(dict[str, Any]):
    """A mapping among settings, which are hashed."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))


class _MismatchError(Exception):
    pass


@cache
def _hints(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {field.name: hints[field.name] for field in fields(kind)}


def _conform(value: Any, hint: Any) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Union:
        for option in arguments:
            try:
                return _conform(value, option)
            except _MismatchError:
                continue
    elif origin is Annotated:
        if (number := _conform(value, arguments[0])) in arguments[1]:
            return number
    elif origin is Literal:
        if value in arguments:
            return value
    elif origin is tuple:
        if isinstance(value, list | tuple):
            return tuple(_conform(item, arguments[0]) for item in value)
    elif origin is dict:
        if isinstance(value, dict):
            return FrozenDict({str(k): _conform(item, arguments[1]) for k, item in value.items()})
    elif hint in (int, float):
        if isinstance(value, str) and _NUMBERS[hint].fullmatch(value):
            value = hint(value)  # such as from ${oc.env:...}
        is_number = isinstance(value, int | hint) and not isinstance(value, bool)
        if is_number and math.isfinite(value):
            return hint(value)
    elif hint is Any or isinstance(value, origin or hint):
        return value
    raise _MismatchError


def _describe(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Union:
        return ", or ".join(map(_describe, arguments))
    if origin is Annotated:
        return f"{_describe(arguments[0])} {arguments[1]}"
    if origin is Literal:
        return " or ".join(map(str, arguments))
    if origin is tuple:
        return "a list"
    if origin is dict and arguments[1] is not Any:
        return f"a mapping from names to {_describe(arguments[1])}"
    return "null" if hint is type(None) else _KIND_NAMES.get(hint, "a mapping")


def _complaint(key: str, value: Any, hint: Any) -> str:
    options = [hint, *get_args(hint)]
    words = [w for o in options if get_origin(o) is Literal for w in get_args(o) if type(w) is str]
    if words and isinstance(value, str) and not any(get_origin(o) is tuple for o in options):
        return f"{key}={value} is not known. {suggest(value, words)}"
    return f"{key} must be {_describe(hint)}, not {value!r}."


def field_values(record: Any) -> dict[str, Any]:
    """A dataclass's fields by name. `vars` would also give what its properties have cached."""
    return {each.name: getattr(record, each.name) for each in fields(record)}
