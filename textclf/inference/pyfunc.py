"""What MLflow calls to load a logged model."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from textclf.base.errors import DataError
from textclf.inference.predictor import NO_KNOWN_TERMS
from textclf.inference.saved import load

_UNNAMED = 0  # the column that pandas makes of a list, or of a Series with no name


class _Model:
    def __init__(self, folder: Path) -> None:
        self._predictor = load(folder)

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """MLflow has made a frame of the input, without the columns that the signature lacks."""
        texts = self._predictor.read(rows[self._columns(rows)] if len(rows) else [])
        predictions = self._predictor.decide(texts)
        columns = {
            "prediction": self._predictor.labels_of(predictions),
            "confidence": predictions.confidence,
            "flag": np.where(predictions.known, "", NO_KNOWN_TERMS),
        }
        return pd.DataFrame(columns, rows.index)

    def _columns(self, rows: pd.DataFrame) -> list[str | int]:
        trained = self._predictor.layout.text if self._predictor.layout else ("text",)
        for columns in trained, ("text",), (_UNNAMED,):
            if set(columns) <= set(rows.columns):
                return list(columns)
        others = f", or the columns {', '.join(map(str, trained))}" * (trained != ("text",))
        raise DataError(
            f"Give a list of texts, or a column named text{others}. MLflow drops other columns, "
            "and a Series of another name: pass its .tolist()."
        )


def _load_pyfunc(path: str) -> _Model:
    return _Model(Path(path))
