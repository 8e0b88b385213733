"""A saved model behind MLflow's `predict`."""

import inspect
import traceback
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE

from textclf.base.errors import DataError, SettingError, suggest
from textclf.inference.answers import PARAMS
from textclf.inference.predictor import Predictor

_UNNAMED = 0  # the column that pandas makes of a list, or of a Series with no name


class InputError(MlflowException, DataError):
    """Bad input to the MLflow model. MLflow's server passes on only its own errors' messages."""

    def __init__(self, message: str) -> None:
        super().__init__(message, INVALID_PARAMETER_VALUE)


def _load_pyfunc(path: str) -> "PyfuncModel":
    """The entry point that logged models name."""
    return PyfuncModel(path)


class PyfuncModel:
    """A predictor behind MLflow's pyfunc interface."""

    def __init__(self, folder: str) -> None:
        self._predictor = Predictor.load(Path(folder))
        # Compiles the kernels now, so that a server which says that it is ready is.
        self.predict(pd.DataFrame({"text": ["warm up", "é 2"]}))

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """MLflow has made a frame of the input, without the columns that the signature lacks."""
        if rows.columns.empty and _was_given_nothing():
            rows = pd.DataFrame({"text": []})
        rows = _unpacked(rows[self._columns(rows)])
        texts = rows if len(rows.columns) > 1 else rows.iloc[:, 0]
        try:
            return self._predictor.predict_table(texts, **_overrides(params or {}))
        except SettingError as error:
            raise InputError(str(error)) from None

    def _columns(self, rows: pd.DataFrame) -> list[str | int]:
        trained = self._predictor.layout.text if self._predictor.layout else ("text",)
        for columns in trained, ("text",), (_UNNAMED,):
            if set(columns) <= set(rows.columns):
                return list(columns)
        others = "" if trained == ("text",) else f", or the columns {', '.join(map(str, trained))}"
        raise InputError(
            f"Give a list of texts, or a column named text{others}. MLflow drops other columns, "
            "and a Series of another name: pass its .tolist()."
        )


def _unpacked(rows: pd.DataFrame) -> pd.DataFrame:
    """MLflow makes one row of a dictionary of lists."""
    if len(rows) != 1 or not all(isinstance(cell, list) for cell in rows.iloc[0]):
        return rows
    if len({len(cell) for cell in rows.iloc[0]}) > 1:
        raise InputError(f"The lists of {', '.join(map(str, rows.columns))} differ in length.")
    return pd.DataFrame(rows.iloc[0].to_dict(), dtype=object)


def _overrides(params: dict[str, Any]) -> dict[str, Any]:
    """MLflow fills in the defaults, which stand for no override, and drops unknown names."""
    asked = [given for given in _as_given("params") if isinstance(given, dict)]
    for name in (name for given in asked for name in given if name not in PARAMS):
        raise SettingError(f"There is no parameter {name}. {suggest(str(name), PARAMS)}")
    return {name: value for name, value in params.items() if value != PARAMS[name]}


def _was_given_nothing() -> bool:
    """An empty list and a table of unknown columns arrive alike."""
    return any(hasattr(data, "__len__") and len(data) == 0 for data in _as_given("data"))


def _as_given(argument: str) -> list[Any]:
    """An argument of MLflow's own `predict`, before MLflow fitted it to the signature."""
    frames = traceback.walk_stack(inspect.currentframe())
    calls = [frame for frame, _ in frames if frame.f_code.co_name == "predict"]
    return [frame.f_locals.get(argument) for frame in calls[:2]]
