"""Saved models, scored on a labelled file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textclf.base.errors import DataError
from textclf.base.strings import Array, Strings
from textclf.data.corpus import Corpus
from textclf.data.labels import label_key
from textclf.experiment.comparison import FALSE_ALARM_RATE, paired_p_value
from textclf.experiment.metrics import oriented, standard_error
from textclf.experiment.scoring import Judged, judge
from textclf.inference.calibration import Decisions
from textclf.inference.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Evaluated:
    labels: tuple[str, ...]  # those of every model, then those that only the file has
    judged: list[Judged]
    unknown: list[list[str]]  # for each model, the file's labels that it does not have


def evaluate(
    models: Sequence[Predictor], texts: Sequence[Strings], corpus: Corpus, keep_case: bool
) -> Evaluated:
    """`texts` are the corpus's rows as each model reads them."""
    if len({model.multilabel for model in models}) > 1 or corpus.multilabel > models[0].multilabel:
        raise DataError(
            "A model that gives one label a row cannot be scored against several labels a row."
        )
    names: dict[str, str] = {}
    for label in [*(name for model in models for name in model.classes), *corpus.labels]:
        names.setdefault(label_key(label, keep_case), label)
    place = {key: k for k, key in enumerate(names)}

    def spread(values: Array, labels: Sequence[str]) -> Array:
        wide = np.zeros((len(values), len(names)), values.dtype)
        wide[:, [place[label_key(label, keep_case)] for label in labels]] = values
        return wide

    truth, judged, unknown = spread(corpus.targets, corpus.labels), [], []
    for model, own_texts in zip(models, texts, strict=True):
        own = model.decide(own_texts)
        decisions = Decisions(
            spread(own.probabilities, model.classes),
            spread(own.chosen, model.classes),
            own.confidence,
        )
        judged.append(judge(np.arange(len(truth)), truth, decisions, model.multilabel))
        known = {label_key(label, keep_case) for label in model.classes}
        unknown.append(
            [label for label in corpus.labels if label_key(label, keep_case) not in known]
        )
        if len(unknown[-1]) == len(corpus.labels):
            raise DataError(
                f"None of the file's labels (such as {corpus.labels[0]!r}) is one of the model's "
                f"classes (such as {model.classes[0]!r}). Check the label column."
            )
    return Evaluated(tuple(names.values()), judged, unknown)


@dataclass(frozen=True)
class Difference:
    """A candidate's score minus a baseline's, on the same rows."""

    value: float
    error: float
    p_value: float
    gain: float  # the same, signed so that more is better

    @classmethod
    def of(cls, candidate: Judged, baseline: Judged, metric: str) -> "Difference":
        value = candidate.values[metric] - baseline.values[metric]
        influences = candidate.influences[metric] - baseline.influences[metric]
        return cls(
            value,
            standard_error(influences),
            paired_p_value(value, influences),
            oriented(metric, value),
        )

    @property
    def verdict(self) -> str:
        return "tie" if self.p_value >= FALSE_ALARM_RATE else "better" if self.gain > 0 else "worse"
