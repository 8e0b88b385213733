"""Keyword arguments as overrides."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from textclf.config.building import Builder
from textclf.config.composer import Composer
from textclf.config.plan import Plan
from textclf.config.planning import make_plan

_IN_MEMORY = "(in memory)"
_DATASET_KEYS = "text", "label", "weight", "group", "time", "label_separator"
_TABLES = {
    "dataset.path": "the training data",
    "dataset.extra_path": "the extra data",
    "dataset.validation_path": "the validation data",
    "dataset.test_path": "the test data",
}
_SHORT_NAMES = {key: f"dataset.{key}" for key in _DATASET_KEYS}
_SHORT_NAMES |= {key: f"dataset.{key}_path" for key in ("extra", "validation", "test")}


@cache
def _composer() -> Composer:
    return Composer()


def plan_for(settings: dict[str, Any]) -> Plan:
    """The plan of one call. `model__C` is `model.C`, and a table may stand for any path."""
    overrides = {
        _SHORT_NAMES.get(key, key.replace("__", ".")): value for key, value in settings.items()
    }
    dataset = overrides.get("dataset", "sample")
    named = isinstance(dataset, str) and (
        dataset in _composer().options("dataset")
        or (not Path(dataset).suffix and not Path(dataset).exists())
    )
    if not named:
        overrides |= {"dataset": "file", "dataset.path": dataset}
    if hasattr(dataset, "columns"):
        for key in {f"dataset.{key}" for key in _DATASET_KEYS} & set(overrides):
            overrides[key] = _by_name(overrides[key], list(dataset.columns))
    objects = {}
    for key, name in _TABLES.items():
        if not isinstance(overrides.get(key), str | os.PathLike | None):
            from textclf.data.tables.json_rows import from_object  # imports Arrow

            objects[key], overrides[key] = from_object(overrides[key], name), _IN_MEMORY
    grid = {key: [_plain(value)] for key, value in overrides.items()}
    return make_plan(Builder(_composer(), objects), grid, False, "textclf train")


def _by_name(column: Any, names: list[Any]) -> Any:
    """A number that names one of a DataFrame's columns means that column, as in pandas."""
    if isinstance(column, list | tuple):
        return [_by_name(item, names) for item in column]
    return str(column) if column in [name for name in names if isinstance(name, int)] else column


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else value
