"""A trained model, from texts to labels."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError, SettingError
from textclf.base.machine import core_count
from textclf.base.shortlist import LENGTH
from textclf.base.strings import Strings, blank
from textclf.base.targets import Targets
from textclf.data.texts import read_texts
from textclf.inference import explanation, saved
from textclf.inference.answers import Answers
from textclf.inference.decisions import Decisions
from textclf.inference.drift import Tally, tally
from textclf.inference.familiarity import signal_matrix
from textclf.inference.member import Batch
from textclf.inference.rule import Policy
from textclf.inference.shared_words import SharedWords
from textclf.inference.trained import TrainedModel

_BATCH_BYTES = 1 << 19
_BATCH_CELLS = 1 << 20  # rows times classes
_LISTED_ROWS = 1_000
_POLICIES_KEPT = 100


@dataclass(frozen=True, eq=False)
class Predictions(Decisions):
    """A model's decisions on new texts."""

    known: Array  # whether the text has any term that the model knows
    lacks_basis: Array  # whether it is unlike all held-out texts
    # These are None for a model that has no word profile.
    familiarity: Array | None = None
    rarity: Array | None = None
    lengths: Array | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(TrainedModel):
    """Labels texts with a trained model. `textclf.load` returns one, and threads can share it."""

    @classmethod
    def load(cls, folder: Path) -> Predictor:
        return cls(**vars(saved.load(folder)))

    def __repr__(self) -> str:
        kind = "labels" if self.multilabel else "classes"
        return f"<textclf model: {self.about.get('model', '?')}, {len(self.classes)} {kind}>"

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
        policy, packed = self.policy(positive, precision, recall), self.read(texts)
        if not (policy.rule.has_goal or top_k is not None):
            return self._own_labels(packed)
        labels: list[Any] = []
        for answers in self.answer(packed, policy, top_k):
            if top_k is None:
                given = self.names_of(answers.labels)
            else:
                given = [[self.classes[k] for k in row] for row in answers.top_labels.tolist()]
            withheld = answers.withheld.tolist()
            labels += [None if held else row for row, held in zip(given, withheld, strict=True)]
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

        from textclf.inference.columns import answer_columns  # imports Arrow

        policy, pieces = self.policy(positive, precision, recall), []
        for answers in self.answer(self.read(texts), policy, None if top_k == 1 else top_k):
            columns = answer_columns(answers, self.packed_classes, self.multilabel)
            frame = pd.DataFrame({name: column.to_pandas() for name, column in columns.items()})
            labels = zip(self.names_of(answers.labels), answers.withheld.tolist(), strict=True)
            frame["prediction"] = pd.Series(
                [None if held else row for row, held in labels], dtype=object
            )
            pieces.append(frame)
        table = pd.concat(pieces, ignore_index=True)
        return table.set_axis(texts.index) if isinstance(texts, pd.Series | pd.DataFrame) else table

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

    def self_contained(self) -> Predictor:
        """With its encoders inside it, so that once saved it predicts with no network."""
        return replace(self, members=tuple(member.self_contained() for member in self.members))

    def read(self, texts: Any) -> Strings:
        """From strings, or from a table that has the columns which the model was trained on."""
        return read_texts(
            texts, self.layout.text if self.layout else ("text",), or_text_column=True
        )

    def policy(self, positive: Any = None, precision: Any = None, recall: Any = None) -> Policy:
        """The saved decision rule with these overrides, and its thresholds."""
        key = repr(positive), repr(precision), repr(recall)
        if key not in self._policies:
            rule = self.rule.overridden(positive, precision, recall, self.classes)
            policy = Policy(rule, self.classes, self.multilabel, self.coverage, self.class_curves)
            if len(self._policies) >= _POLICIES_KEPT:
                return policy
            self._policies[key] = policy
        return self._policies[key]

    def answer(self, texts: Strings, policy: Policy, top_k: int | None = None) -> Iterator[Answers]:
        """For each batch of the texts in turn. Every interface gets its labels from here."""
        is_count = isinstance(top_k, Integral) and not isinstance(top_k, bool)
        if top_k is not None and not (is_count and top_k >= 1):
            raise SettingError(f"top_k must be a whole number of at least 1, not {top_k!r}.")
        if self.has_many_labels and (top_k or 0) > LENGTH:
            raise SettingError(f"With this many labels, top_k is at most {LENGTH}, not {top_k}.")
        return self._by_batch(partial(self._answer_batch, policy, top_k or 0), texts)

    def decide(self, texts: Strings) -> Predictions:
        """The probabilities, and the model's own labels."""
        return Predictions.joined(list(self._by_batch(self._decide_batch, texts)))

    def ruled(self, predictions: Predictions, policy: Policy) -> tuple[Decisions, Array]:
        """The decisions under a rule, and flags for the rows that it withholds."""
        return policy.apply(predictions, self.is_doubtful(predictions), predictions.lacks_basis)

    def is_doubtful(self, predictions: Predictions) -> Array:
        """Flags for the rows that are unfamiliar, or have no known term."""
        return np.asarray(~predictions.known | self._is_unfamiliar(predictions))

    def labels_of(self, decisions: Decisions) -> list[Any]:
        return self.names_of(decisions.predicted(len(self.classes)))

    def names_of(self, labels: Targets) -> list[Any]:
        """Each row's label; for multi-label, a list of them."""
        names = [self.classes[k] for k in labels.codes.tolist()]
        if not self.multilabel:
            return names
        return [names[start:stop] for start, stop in pairwise(labels.offsets.tolist())]

    @cached_property
    def packed_classes(self) -> Strings:
        """With an empty name after them, for a row that is withheld."""
        return Strings.pack([*self.classes, ""])

    @cached_property
    def without_familiarity(self) -> Predictor:
        """The same members and calibration, with no look at how familiar a text is."""
        return replace(self, word_profile=None, familiarity=None, drift_profile=None)

    @cached_property
    def _policies(self) -> dict[tuple[str, ...], Policy]:
        return {}

    @cached_property
    def _shared_words(self) -> SharedWords | None:
        return SharedWords(self.word_profile, self.members) if self.word_profile else None

    @cached_property
    def _for_labels(self) -> Predictor:
        """Gives the same labels, and spares a single text a third of its time."""
        return replace(self.without_familiarity, calibration=replace(self.calibration, curve=None))

    def _own_labels(self, texts: Strings) -> list[Any]:
        decisions = self._by_batch(self._for_labels._decide_batch, texts)
        return [label for decided in decisions for label in self.labels_of(decided)]

    def _by_batch[Result](
        self, work: Callable[[Strings], Result], texts: Strings
    ) -> Iterator[Result]:
        batches = list(self._batches(texts))
        if len(batches) == 1:
            yield work(batches[0])
            return
        with ThreadPoolExecutor(core_count()) as pool:
            # A few at a time, since a result that waits holds memory.
            for first in range(0, len(batches), 8 * core_count()):
                yield from pool.map(work, batches[first : first + 8 * core_count()])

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
        words = self._shared_words.read(batch) if self._shared_words else None
        logits, known = [], np.zeros(len(texts), np.bool_)
        for member in self.members:
            its_logits, is_known = member.score(batch)
            logits.append(its_logits)
            known |= is_known
        decided = self.calibration.decide(logits)
        if not (words and self.word_profile and self.familiarity):
            return Predictions(**vars(decided), known=known, lacks_basis=np.zeros_like(known))
        likenesses = (member.likeness(batch) for member in self.members)
        likeness = next((values for values in likenesses if values is not None), None)
        familiarity = self.familiarity.of(signal_matrix(words, decided, likeness, self.multilabel))
        is_read = known & self.reads_new_words
        decided = self.word_profile.with_priors(decided, words, is_read, self.multilabel)
        return Predictions(
            **vars(decided),
            known=known,
            lacks_basis=self.word_profile.lacks_basis(words),
            familiarity=familiarity,
            rarity=-words.commonness,
            lengths=words.lengths,
        )

    def _answer_batch(self, policy: Policy, top_k: int, texts: Strings) -> Answers:
        predictions = self._decide_batch(texts)
        decided, withheld = self.ruled(predictions, policy)
        is_unfamiliar, n_labels = self._is_unfamiliar(predictions), len(self.classes)
        flags = np.select([~predictions.known, is_unfamiliar, withheld], [1, 2, 3], 0)
        labels = decided.predicted(n_labels)
        counts = self._tally(predictions, is_unfamiliar, withheld, blank(texts))
        top = decided.top(top_k)
        return Answers(
            labels, withheld, decided.confidence, flags, *top, predictions.familiarity, counts
        )

    def _tally(
        self, predictions: Predictions, is_unfamiliar: Array, withheld: Array, is_blank: Array
    ) -> Tally | None:
        """What drift is judged by. Blank texts are only counted."""
        rarity, lengths = predictions.rarity, predictions.lengths
        if self.drift_profile is None or rarity is None or lengths is None:
            return None
        rows, labels = np.flatnonzero(~is_blank), predictions.predicted(len(self.classes))
        of_texts = rarity[rows], labels.take(rows).counts(), lengths[rows]
        counts = tally(
            is_unfamiliar[rows], withheld[rows], *of_texts, self.drift_profile.length_edges
        )
        return replace(counts, blank=len(is_blank) - len(rows))

    def _is_unfamiliar(self, predictions: Predictions) -> Array:
        if self.familiarity is None or predictions.familiarity is None:
            return np.zeros(len(predictions), np.bool_)
        return np.asarray(predictions.familiarity < self.familiarity.rate)
