"""A trained model, from texts to labels."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError, SettingError
from textclf.base.machine import core_count
from textclf.base.strings import Strings
from textclf.base.targets import Targets
from textclf.data.texts import read_texts
from textclf.inference import explanation, saved
from textclf.inference.decisions import Decisions
from textclf.inference.member import Batch
from textclf.inference.trained import TrainedModel

NO_KNOWN_TERMS, ABSTAINED = "no_known_terms", "abstained"
_BATCH_BYTES = 1 << 19
_BATCH_CELLS = 1 << 20  # rows times classes
_LISTED_ROWS = 1_000


@dataclass(frozen=True, eq=False)
class Predictions(Decisions):
    """A model's decisions on new texts."""

    known: Array  # whether the text has any term that the model knows


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(TrainedModel):
    """Labels texts with a trained model. `textclf.load` returns one, and threads can share it."""

    @classmethod
    def load(cls, folder: Path) -> Predictor:
        return cls(**vars(saved.load(folder)))

    def __repr__(self) -> str:
        kind = "labels" if self.multilabel else "classes"
        return f"<textclf model: {self.about.get('model', '?')}, {len(self.classes)} {kind}>"

    def predict(self, texts: Any, precision: float | None = None) -> list[Any]:
        """One label a text; for multi-label, a list of them.

        With `precision`, None for a text that cannot be labelled that reliably.
        """
        model = self._without_curve if precision is None else self
        predictions = model.decide(self.read(texts))
        labels: list[Any] = self.labels_of(predictions)
        if precision is not None:
            for row in np.flatnonzero(self.abstains(predictions, precision)).tolist():
                labels[row] = None
        return labels

    def predict_proba(self, texts: Any) -> Array:
        """Texts by `classes`."""
        return self.decide(self.read(texts)).all_probabilities(len(self.classes), self.multilabel)

    def explain(self, text: str, label: str | None = None) -> explanation.Explanation:
        """The terms behind the score of `label`, by default the predicted one."""
        if not isinstance(text, str):
            raise DataError(f"Expected one text to explain, not a {type(text).__name__}.")
        texts = Strings.pack([text])
        decided = self.decide(texts)
        (probabilities,) = decided.all_probabilities(len(self.classes), self.multilabel)
        likeliest = probabilities.argmax() if self.multilabel else decided.best[0]
        k = explanation.class_index(self.classes, label) if label else int(likeliest)
        terms, base = explanation.contributions(self.members, self.calibration, texts, k)
        nearest = explanation.nearest_rows(self.members, texts)
        return explanation.Explanation(
            self.classes[k], float(probabilities[k]), base, terms, nearest
        )

    def top_terms(self, count: int = 10) -> dict[str, list[tuple[str, float]]]:
        """For each class, the terms with the largest weights in its favour."""
        by_class = explanation.top_terms(self.members, self.calibration, count)
        return dict(zip(self.classes, by_class, strict=True))

    def save(self, folder: str | Path) -> None:
        saved.save(self, Path(folder))

    def read(self, texts: Any) -> Strings:
        """From strings, or from a table that has the columns which the model was trained on."""
        return read_texts(
            texts, self.layout.text if self.layout else ("text",), or_text_column=True
        )

    def decide(self, texts: Strings) -> Predictions:
        batches = list(self._batches(texts))
        if len(batches) == 1:
            return self._decide_batch(batches[0])
        with ThreadPoolExecutor(core_count()) as pool:
            return Predictions.joined(list(pool.map(self._decide_batch, batches)))

    def labels_of(self, decisions: Decisions) -> list[Any]:
        return self.names_of(decisions.predicted(len(self.classes)))

    def names_of(self, labels: Targets) -> list[Any]:
        """Each row's label; for multi-label, a list of them."""
        names = [self.classes[k] for k in labels.codes.tolist()]
        if not self.multilabel:
            return names
        return [names[start:stop] for start, stop in pairwise(labels.offsets.tolist())]

    def abstains(self, predictions: Predictions, precision: float) -> Array:
        if not 0 < precision < 1:
            raise SettingError(
                f"The precision must be between 0 and 1, such as 0.95, not {precision}."
            )
        if self.coverage is None:
            raise SettingError("This model has no out-of-fold scores: retrain it with cv.folds=5.")
        threshold = self.coverage.threshold_for(precision)
        return np.asarray((predictions.confidence < threshold) | ~predictions.known)

    def abstains_always(self, precision: float) -> bool:
        return self.coverage is not None and self.coverage.threshold_for(precision) > 1

    @cached_property
    def _without_curve(self) -> Predictor:
        """Gives the same labels, and spares a single text a fifth of its time."""
        return replace(self, calibration=replace(self.calibration, curve=None))

    def _batches(self, texts: Strings) -> Iterator[Strings]:
        rows = _LISTED_ROWS if self.has_many_labels else max(_BATCH_CELLS // len(self.classes), 1)
        for batch in texts.batches(_BATCH_BYTES):
            if len(batch) <= rows:
                yield batch
            else:
                yield from (
                    batch.slice(first, first + rows) for first in range(0, len(batch), rows)
                )

    def _decide_batch(self, texts: Strings) -> Predictions:
        batch = Batch(texts, self.has_many_labels)
        logits, known = [], np.zeros(len(texts), np.bool_)
        for member in self.members:
            its_logits, is_known = member.score(batch)
            logits.append(its_logits)
            known |= is_known
        decided = self.calibration.decide(logits)
        return Predictions(**vars(decided), known=known)
