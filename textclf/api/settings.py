"""Keyword arguments as overrides."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from textclf.base.cells import shell_quoted
from textclf.base.errors import SettingError
from textclf.config.building import Builder
from textclf.config.composer import Composer, Sources
from textclf.config.plan import Plan
from textclf.config.planning import make_plan
from textclf.data.tables.table import RawTable

_IN_MEMORY = "(in memory)"
_DATASET_KEYS = (
    "text",
    "label",
    "weight",
    "group",
    "time",
    "label_separator",
    "features",
    "categorical",
    "votes",
    "slices",
)
_TABLES = {
    "dataset.path": "the training data",
    "dataset.extra_path": "the extra data",
    "dataset.validation_path": "the validation data",
    "dataset.test_path": "the test data",
    "dataset.unlabelled_path": "the unlabelled texts",
    "dataset.descriptions": "the descriptions",
}
_LISTS_OF_COLUMNS = (
    "dataset.text",
    "dataset.label",
    "dataset.missing_labels",
    "dataset.features",
    "dataset.order",
    "dataset.votes",
    "dataset.slices",
    "dataset.categorical",
)
_SHORT_NAMES = {key: f"dataset.{key}" for key in _DATASET_KEYS}
_SHORT_NAMES |= {
    key: f"dataset.{key}_path" for key in ("extra", "validation", "test", "unlabelled")
}
_SHORT_NAMES |= {
    key: f"dataset.{key}"
    for key in ("order", "descriptions", "test_from", "missing_labels", "row_per_label")
}


def plan_for(settings: dict[str, Any], sweeping: bool = False) -> Plan:
    """The plan of one call. `model__C` is `model.C`, and a table may stand for any path.

    When `sweeping`, a list is several values.
    """
    overrides = {
        _SHORT_NAMES.get(key, key.replace("__", ".")): value for key, value in settings.items()
    }
    folder = overrides.pop("config_dir", None)
    sources = Sources(extra=os.fspath(folder) if folder else None)
    composer = Composer(sources)
    objects = _take_tables(overrides, composer, sweeping)
    grid = {}
    for key, value in overrides.items():
        value = _plain(value)
        is_swept = sweeping and isinstance(value, list) and key not in _LISTS_OF_COLUMNS
        grid[key] = value if is_swept else [value]
        if not grid[key]:
            raise SettingError(f"{key} has no values to sweep over.")
    program = " ".join(["textclf train", *map(shell_quoted, sources.flags)])
    return make_plan(Builder(composer, objects), grid, sweeping, program)


def as_table(data: Any, name: str) -> str | RawTable:
    """A path as it is, and anything else as a table in memory."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    from textclf.data.tables.json_rows import from_object  # imports Arrow

    return from_object(data, name)


def as_texts(data: Any, name: str) -> str | RawTable:
    """The same, where a list or a Series of texts is a table of one column."""
    is_table = isinstance(data, str | os.PathLike | dict) or hasattr(data, "columns")
    if not is_table and not isinstance(next(iter(data := list(data)), None), dict):
        data = {"text": data}
    return as_table(data, name)


def _take_tables(overrides: dict[str, Any], composer: Composer, sweeping: bool) -> dict[str, Any]:
    """Make a path or a table into dataset=file, and move the tables out of the overrides."""
    dataset = overrides.get("dataset", "sample")
    several = dataset if sweeping and isinstance(dataset, list) else [dataset]
    if not all(_names_a_data_set(item, composer) for item in several):
        overrides |= {"dataset": "file", "dataset.path": dataset}
    if hasattr(dataset, "columns"):
        for key in {f"dataset.{key}" for key in _DATASET_KEYS} & set(overrides):
            overrides[key] = _by_name(overrides[key], list(dataset.columns))
    objects = {}
    if (
        isinstance(described := overrides.get("dataset.descriptions"), dict)
        and "label" not in described
    ):
        overrides["dataset.descriptions"] = {
            "label": [*described],
            "description": [*described.values()],
        }
    for key, name in _TABLES.items():
        value = overrides.get(key)
        paths = value if sweeping and isinstance(value, list) else [value]
        if not all(isinstance(path, str | os.PathLike | None) for path in paths):
            read = as_texts if key == "dataset.unlabelled_path" else as_table
            objects[key], overrides[key] = read(value, name), _IN_MEMORY
    return objects


def _names_a_data_set(value: Any, composer: Composer) -> bool:
    """A bare word that is no file counts, so that a misspelt name is met with the right ones."""
    if not isinstance(value, str):
        return False
    return value in composer.options("dataset") or not (Path(value).suffix or Path(value).exists())


def _by_name(column: Any, names: list[Any]) -> Any:
    """A number that names one of a DataFrame's columns means that column, as in pandas."""
    if isinstance(column, list | tuple):
        return [_by_name(item, names) for item in column]
    return str(column) if column in [name for name in names if isinstance(name, int)] else column


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | range | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else value
