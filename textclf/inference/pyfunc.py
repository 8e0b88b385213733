"""What MLflow calls to load a logged model."""

from pathlib import Path
from typing import Any

import pandas as pd

from textclf.base.errors import DataError
from textclf.inference.saved import load


class _Model:
    def __init__(self, folder: Path) -> None:
        self._predictor = load(folder)

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """MLflow has made a frame of the input, and kept only the signature's columns."""
        if not len(rows.columns):
            names = self._predictor.layout.text if self._predictor.layout else ("text",)
            raise DataError(
                f"Give a list of texts, or name the text columns {', '.join(map(str, names))}."
            )
        predictions = self._predictor.decide(self._predictor.read(rows))
        labels = self._predictor.labels_of(predictions)
        return pd.DataFrame({"prediction": labels, "confidence": predictions.confidence})


def _load_pyfunc(path: str) -> _Model:
    return _Model(Path(path))
