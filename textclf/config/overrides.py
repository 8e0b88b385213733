"""Overrides in Hydra's grammar, except that paths and names need no quoting."""

import json
import re
from collections.abc import Callable
from functools import cache
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import (
    ChoiceSweep,
    Glob,
    IntervalSweep,
    QuotedString,
    RangeSweep,
)
from hydra.errors import HydraException

from textclf.base.cells import shell_quoted
from textclf.base.errors import SettingError
from textclf.config.composer import GROUPS

Grid = dict[str, list[Any]]
# Taken as typed: Hydra would read 1.10 as 1.1, and refuse accents, brackets and commas.
_COLUMNS = {f"dataset.{key}" for key in ("text", "label", "weight", "group", "time")}
_COLUMNS |= {"dataset.sheet", "dataset.test_sheet"}
_MARKS = {f"dataset.{key}" for key in ("separator", "quote", "label_separator", "time_format")}
_NAMES = {"dataset.path", "dataset.test_path", "dataset.encoding", "output", "tracking.experiment"}
_NAMES |= {"dataset.validation_path", "dataset.extra_path"}
_NAMES |= {"dataset.unlabelled_path", "dataset.descriptions", "vectorizer.prefix"}
_NAMES |= {"decision.positive", "dataset.test_from"}
_NAMES |= {"vectorizer.model", "vectorizer.revision", "vectorizer.file", "model.encoder"}
_WORDS = {"vectorizer.stop_words", "model.candidates", "dataset.missing_labels"}
_MOST_VALUES = 10**6  # more than any sweep may have
_ITEM = re.compile(r"""\s*("(?:\\.|[^"\\])*"|'[^']*'|\[[^\]]*\]|[^,]*)\s*(?:,|$)""")


def parse(arguments: list[str], sweeping: bool, options: Callable[[str], list[str]]) -> Grid:
    """Read the command line's overrides as each key's values.

    `options` lists a group's choices, for glob().
    """
    grid: Grid = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if key.startswith("~"):
            key, equals, text = key[1:], "=", "null"
        key = key.lstrip("+") if key.lstrip("+") in GROUPS else key
        if not equals or not key:
            raise SettingError(
                f"{argument!r} is not a setting. Write key=value, such as model=mnb."
            )
        grid[key] = _values(key, text, sweeping, options)
        if len(grid[key]) != 1 and not sweeping:
            raise SettingError(f"{argument} lists several values. Add -m to sweep over them.")
        if not grid[key]:
            raise SettingError(f"{argument} matches nothing.")
    return grid


def _values(key: str, text: str, sweeping: bool, options: Callable[[str], list[str]]) -> list[Any]:
    plain = key.lstrip("+")
    if plain in ("tracking.name", "tracking.note") or plain.startswith("tracking.tags."):
        return [_literal(plain, text)]
    if plain in _COLUMNS | _MARKS | _NAMES | _WORDS:
        several = sweeping and plain not in _MARKS
        return [_literal(plain, item) for item in (_items(text) if several else [text])]
    try:
        override = _parser().parse_override(f"key={text}")
        value = override.value()
        if isinstance(value, RangeSweep):
            return list(islice(value.range(), _MOST_VALUES))
    except HydraException, ValueError:
        raise SettingError(
            f"{key}={text} cannot be read. Put quotes around a value with special characters."
        ) from None
    if isinstance(value, Glob):
        return list(value.filter(options(plain)))
    if isinstance(value, IntervalSweep):
        return [{"low": value.start, "high": value.end, "log": "log" in value.tags}]
    return [_plain(item) for item in (value.list if isinstance(value, ChoiceSweep) else [value])]


_parser = cache(OverridesParser.create)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value


def _items(text: str) -> list[str]:
    return [item.strip() for item in _ITEM.findall(text) if item.strip()]


def _literal(key: str, text: str) -> Any:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].replace(f"\\{text[0]}", text[0])
    if (
        key in _WORDS | {"dataset.text", "dataset.label"}
        and text.startswith("[")
        and text.endswith("]")
    ):
        return [_literal(key if key in _COLUMNS else "", item) for item in _items(text[1:-1])]
    if key in _COLUMNS and re.fullmatch(r"0|[1-9][0-9]*", text):
        return int(text)
    return None if text == "null" and key else text


def spell(value: Any) -> str:
    """Write a value so that both `parse` and Hydra read it back unchanged."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{spell(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, str):
        return json.dumps(value, default=str)
    bare = re.fullmatch(r"[A-Za-z_/.][\w./@:-]*", value, re.ASCII)
    if bare and value.lower() not in ("null", "true", "false", "inf", "nan"):
        return value
    return '"' + value.replace('"', '\\"') + '"'


def command_line(program: str, overrides: dict[str, Any]) -> str:
    """The shell command that runs `program` with these overrides."""
    return " ".join([program, *(shell_quoted(f"{k}={spell(v)}") for k, v in overrides.items())])
