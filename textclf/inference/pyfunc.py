"""A saved model behind MLflow's `predict`."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE

from textclf.base.errors import DataError, SettingError
from textclf.data.corpus import Layout
from textclf.inference.predictor import Predictor

# The MLflow model's params. Each default stands for no override.
PARAMS: dict[str, Any] = {"positive": "", "precision": 0.0, "recall": 0.0, "top_k": 1}


class InputError(MlflowException, DataError):
    """Bad input to the MLflow model. MLflow's server passes on only its own errors' messages."""

    def __init__(self, message: str) -> None:
        super().__init__(message, INVALID_PARAMETER_VALUE)


def input_names(layout: Layout) -> list[str | int]:
    """The MLflow model's inputs. pandas numbers the columns of a list, so 1 shows a list of lists.

    MLflow finds the name 0 only in first place.
    """
    if layout.features:
        return list(dict.fromkeys([*layout.text, *(column.name for column in layout.features)]))
    return list(dict.fromkeys([0, *layout.text, "text", 1]))


class PyfuncModel:
    """A predictor behind MLflow's pyfunc interface."""

    def __init__(self, folder: str) -> None:
        self._predictor = Predictor.load(Path(folder))
        self._layout = self._predictor.layout
        self._trained = self._layout.text
        # Compiles the kernels now, so that a server which says that it is ready is.
        texts = dict.fromkeys(self._trained, ("warm up", "é 2"))
        self.predict(pd.DataFrame({c.name: c.missing(2) for c in self._layout.features} | texts))

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """MLflow has made a frame of the input, without the columns that the signature lacks."""
        if self._layout.features:
            texts = _unpacked(self._all_columns(rows))
        else:
            rows = _unpacked(self._text_columns(rows))
            texts = rows if len(rows.columns) > 1 else rows.iloc[:, 0]
        # MLflow fills in the defaults, which stand for no override.
        overrides = {name: value for name, value in (params or {}).items() if value != PARAMS[name]}
        try:
            return self._predictor.predict_table(texts, **overrides)
        except (SettingError, DataError) as error:
            raise InputError(str(error)) from None

    def _all_columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        names = input_names(self._layout)
        if missing := [str(name) for name in names if name not in rows.columns]:
            raise InputError(
                f"The input has no column {' or '.join(missing)}, which the model reads."
            )
        return rows

    def _text_columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        if list(rows.columns) == input_names(self._layout) and len(rows):
            return self._of_arguments(rows)
        for columns in self._trained, ("text",):
            if set(columns) <= set(rows.columns):
                return rows[list(columns)]
        if list(rows.columns) == [0]:
            return rows
        named = ", ".join(map(str, self._trained))
        others = "" if self._trained == ("text",) else f", or the columns {named}"
        raise InputError(
            f"Give a list of one or more texts, or a column named text{others}. Several columns "
            "need their names. MLflow drops other columns, and a Series of another name: pass its "
            ".tolist()."
        )

    def _of_arguments(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`spark_udf` fills the first declared columns with its arguments, and no others."""
        given, further = rows.dropna(axis=1, how="all"), rows.iloc[:, len(self._trained) :]
        is_text = (given.dtypes.map(lambda dtype: dtype.kind) == "O").all()
        if further.notna().any(axis=None) or not is_text:
            named = ", ".join(map(str, self._trained))
            raise InputError(f"Give only text columns, at most these and in this order: {named}.")
        fields = rows.iloc[:, : len(self._trained)]
        return fields.astype(object).set_axis(list(self._trained), axis=1)


def _unpacked(rows: pd.DataFrame) -> pd.DataFrame:
    """MLflow makes one row of a dictionary of lists."""
    if len(rows) != 1 or not all(isinstance(cell, list) for cell in rows.iloc[0]):
        return rows
    if len({len(cell) for cell in rows.iloc[0]}) > 1:
        raise InputError(f"The lists of {', '.join(map(str, rows.columns))} differ in length.")
    return pd.DataFrame(rows.iloc[0].to_dict(), dtype=object)
