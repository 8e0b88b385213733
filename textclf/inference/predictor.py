"""A trained model, from rows to labels."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError, SettingError
from textclf.base.machine import core_count
from textclf.base.rows import Rows
from textclf.base.settings import field_values
from textclf.data.texts import read_rows
from textclf.inference import explanation
from textclf.inference.format import saved
from textclf.inference.trained import TrainedModel
from textclf.monitoring.shared_words import SharedWords
from textclf.outputs.predictions import Predictions
from textclf.rules.goal import Goal
from textclf.rules.rule import Rule

_BATCH_BYTES = 1 << 19
_BATCH_CELLS = 1 << 20  # rows times classes
_LISTED_ROWS = 1_000
_RULES_KEPT = 100


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(TrainedModel):
    """Labels texts with a trained model. `textclf.load` returns one, and threads can share it."""

    @classmethod
    def load(cls, folder: Path) -> Predictor:
        return cls(**field_values(saved.load(folder)))

    def __repr__(self) -> str:
        return (
            f"<textclf model: {self.about.get('model', '?')}, {len(self.classes)} {self.task.noun}>"
        )

    def predict(
        self,
        texts: Any,
        precision: float | None = None,
        *,
        positive: str | None = None,
        recall: float | None = None,
        top_k: int | None = None,
    ) -> list[Any]:
        """One label a text, or for multi-label a list of them; None where the rule abstains.

        The keywords override the saved decision rule. With `top_k`, each text gets a list of its
        most probable labels.
        """
        rule, labels = self.rule(positive, precision, recall), []
        self.check_top_k(top_k)
        model = self if rule.goal.is_set or top_k else self._for_labels_only
        for predictions in model.answer(self.read(texts), rule):
            labels += self._labels(predictions, top_k)
        return labels

    def predict_table(
        self,
        texts: Any,
        precision: float | None = None,
        *,
        positive: str | None = None,
        recall: float | None = None,
        top_k: int = 1,
    ) -> Any:
        """A DataFrame with the columns of `textclf predict`."""
        import pandas as pd

        from textclf.inference.columns import prediction_columns  # imports Arrow

        rule, pieces = self.rule(positive, precision, recall), []
        self.check_top_k(top_k)
        for predictions in self.answer(self.read(texts), rule):
            columns = prediction_columns(self, predictions, top_k)
            frame = pd.DataFrame({name: column.to_pandas() for name, column in columns.items()})
            frame["prediction"] = pd.Series(
                self._labels(predictions), dtype=float if self.layout.order == "numeric" else object
            )
            pieces.append(frame)
        table = pd.concat(pieces, ignore_index=True)
        return table.set_axis(texts.index) if isinstance(texts, pd.Series | pd.DataFrame) else table

    def predict_proba(self, texts: Any) -> Array:
        """Texts by `classes`."""
        return self.task.probabilities(self.predictions(self.read(texts)), len(self.classes))

    def explain(self, text: Any, label: str | None = None) -> explanation.Explanation:
        """The terms behind the score of `label`, by default the predicted one.

        `text` may also be one row with named columns: a dictionary, or a DataFrame's row.
        """
        if not (isinstance(text, str) or hasattr(text, "keys")):
            raise DataError(f"Expected one text to explain, not a {type(text).__name__}.")
        is_table = hasattr(text, "columns")
        row = self.read(text if is_table else [text if isinstance(text, str) else dict(text)])
        if len(row) != 1:
            raise DataError(f"Expected one row to explain, not {len(row):,}.")
        predictions = self.predictions(row)
        (probabilities,) = self.task.probabilities(predictions, len(self.classes))
        chosen = predictions.labels(len(self.classes))
        likeliest = chosen.codes[0] if len(chosen.codes) == 1 else probabilities.argmax()
        k = explanation.class_index(self.classes, label) if label else int(likeliest)
        return explanation.explain(self, row, k, float(probabilities[k]))

    def top_terms(self, count: int = 10) -> dict[str, list[tuple[str, float]]]:
        """For each class, the terms with the largest weights in its favour."""
        by_class = explanation.top_terms(self.members, self.calibration, count)
        return dict(zip(self.classes, by_class, strict=True))

    def save(self, folder: str | Path) -> None:
        saved.save(self, Path(folder))

    def self_contained(self) -> Predictor:
        """With its encoders inside it, so that once saved it predicts with no network."""
        return replace(self, members=tuple(member.self_contained() for member in self.members))

    def read(self, texts: Any) -> Rows:
        """From strings, or from a table that has the columns which the model was trained on."""
        return read_rows(texts, self.layout, or_text_column=True)

    def rule(self, positive: Any = None, precision: Any = None, recall: Any = None) -> Rule:
        """The saved decision rule, with these overrides of its goal."""
        key = repr(positive), repr(precision), repr(recall)
        if (rule := self._rules.get(key)) is None:
            rule = self.rule_for(self.goal.overridden(positive, precision, recall, self.classes))
            if len(self._rules) < _RULES_KEPT:
                self._rules[key] = rule
        return rule

    def rule_for(self, goal: Goal) -> Rule:
        return Rule(goal, self.classes, self.task, self.coverage, self.class_curves)

    def check_top_k(self, top_k: int | None) -> None:
        is_count = isinstance(top_k, Integral) and not isinstance(top_k, bool)
        if top_k is not None and not (is_count and top_k >= 1):
            raise SettingError(f"top_k must be a whole number of at least 1, not {top_k!r}.")
        if top_k and top_k > (most := self.task.shortlist_length or top_k):
            raise SettingError(f"With this many labels, top_k is at most {most}, not {top_k}.")

    def answer(self, rows: Rows, rule: Rule | None = None) -> Iterator[Predictions]:
        """For each batch of the rows in turn. Every interface gets its labels from here."""
        batches, work = list(self._batches(rows)), partial(self._answer, rule)
        if len(batches) == 1:
            yield work(batches[0])
            return
        with ThreadPoolExecutor(core_count()) as pool:
            # A few at a time, since a result that waits holds memory.
            yield from pool.map(work, batches, buffersize=2 * core_count())

    def predictions(self, rows: Rows, rule: Rule | None = None) -> Predictions:
        """For all the rows at once."""
        return Predictions.joined(list(self.answer(rows, rule)))

    @cached_property
    def without_familiarity(self) -> Predictor:
        """The same members and calibration, with no look at how familiar a text is."""
        return replace(self, word_profile=None, familiarity=None, drift_profile=None, held_out=None)

    @cached_property
    def _rules(self) -> dict[tuple[str, ...], Rule]:
        return {}

    @cached_property
    def _shared_words(self) -> SharedWords | None:
        return SharedWords(self.word_profile, self.readers) if self.word_profile else None

    @cached_property
    def _for_labels_only(self) -> Predictor:
        """Gives the same labels, and spares a single text a third of its time."""
        return replace(self.without_familiarity, calibration=self.calibration.for_labels_only())

    def _labels(self, predictions: Predictions, top_k: int | None = None) -> list[Any]:
        if top_k is None:
            labels = self.task.names(predictions.labels(len(self.classes)), self.classes)
        else:
            labels = [[self.classes[k] for k in row] for row in predictions.top(top_k)[0].tolist()]
        if predictions.withheld is not None:
            for row in np.flatnonzero(predictions.withheld).tolist():
                labels[row] = None
        return labels

    def _batches(self, rows: Rows) -> Iterator[Rows]:
        most = _LISTED_ROWS if self.task.shortlist_length else _BATCH_CELLS // len(self.classes)
        for batch in rows.batches(_BATCH_BYTES):
            if len(batch) <= most:
                yield batch
            else:
                yield from (
                    batch.slice(first, first + most) for first in range(0, len(batch), most)
                )

    def _answer(self, rule: Rule | None, rows: Rows) -> Predictions:
        """The whole way from one batch of rows to its labels. export/model.py follows it."""
        words, counts = self._shared_words.read(rows) if self._shared_words else (None, {})
        logits, has_known_term, likeness = [], np.zeros(len(rows), np.bool_), None
        for scores in self.scored(rows, counts):
            logits.append(scores.logits)
            has_known_term |= scores.has_known_term
            if words and likeness is None and scores.is_of_all_rows:
                likeness = scores.member.scorer.likeness(scores.features)
        predictions = self.calibration.predict(logits).all_familiar(has_known_term)
        if words:
            predictions = self.judge(predictions, words, likeness)
        return rule.apply(predictions) if rule else predictions
