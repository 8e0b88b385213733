"""Saved models, scored on a labelled file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import cast

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.rows import Rows
from textclf.base.targets import Targets
from textclf.data.corpus import Corpus
from textclf.data.labels.names import label_key
from textclf.evaluation.outside import OutsideModel
from textclf.evaluation.scored import HeldOut, Scored
from textclf.features.terms import TermCounter
from textclf.inference.predictor import Predictor
from textclf.rules.rule import Rule
from textclf.splits.copies import text_fingerprints
from textclf.splits.overlap import Overlap


@dataclass(frozen=True, eq=False)
class Evaluated:
    """A saved model's predictions and scores on a labelled file."""

    labels: tuple[str, ...]  # those of every model, then those that only the file has
    scored: list[Scored]
    unknown: list[list[str]]  # for each model, the file's labels that it does not have
    trained_on: Array  # flags for the rows whose text one of the models was trained on
    on_new_rows: list[Scored]  # empty if there are none
    positive: int | None  # the class whose average precision is given


def evaluate(
    models: Sequence[Predictor | OutsideModel],
    texts: Sequence[Rows],
    corpus: Corpus,
    keep_case: bool,
    rules: Sequence[Rule],
) -> Evaluated:
    """Score saved models on a corpus.

    `texts` are the corpus's rows as each model reads them. `rules` are those of the saved models,
    which come first. A row that one withholds is scored by the label that it would get.
    """
    several = [each.task.is_multilabel for each in (corpus, *models)]
    if any(several) and not all(several[1:]):
        raise DataError(
            "A model that gives one label a row cannot be scored against several labels a row."
        )
    names: dict[str, str] = {}
    for label in [*(name for model in models for name in model.classes), *corpus.labels]:
        names.setdefault(label_key(label, keep_case), label)
    place = {key: k for k, key in enumerate(names)}

    def numbers_of(labels: Sequence[str]) -> Array:
        return np.array([place[label_key(label, keep_case)] for label in labels])

    targets, scored, unknown = corpus.targets, list[Scored](), []
    codes = numbers_of(corpus.labels)[targets.codes]
    truth = Targets.from_pairs(targets.rows, codes, (len(targets), len(names)))
    truth = replace(truth, values=targets.values)
    if targets.shares is not None:
        truth = replace(
            truth, shares=targets.shares @ np.eye(len(names))[numbers_of(corpus.labels)]
        )
    overlap = Overlap(corpus, TermCounter(corpus.texts))
    rows, trained_on = np.arange(len(truth)), np.zeros(len(truth), np.bool_)
    is_wordless = np.zeros(len(truth), np.bool_)  # such a text has no fingerprint to look up
    positive = _positive(cast(Predictor, models[0]), rules[0])
    for model, its_texts, rule in zip_longest(models, texts, rules):
        predictions = model.predictions(its_texts, rule)
        predictions = predictions.renumbered(numbers_of(model.classes), len(names))
        held = HeldOut(truth, predictions, overlap.training_clusters)
        scored.append(Scored.of(model.task, rows, held, positive))
        if model.training_texts is not None:
            counter = overlap.counter if its_texts is corpus.texts else TermCounter(its_texts)
            fingerprints = text_fingerprints(counter.words())
            trained_on |= np.isin(fingerprints, model.training_texts) & (fingerprints != 0)
            is_wordless |= fingerprints == 0
            if isinstance(model, Predictor) and model.word_profile:
                trained_on |= model.word_profile.has_near_copy_of(counter.words())
        known = {label_key(label, keep_case) for label in model.classes}
        unknown.append(
            [label for label in corpus.labels if label_key(label, keep_case) not in known]
        )
        if len(unknown[-1]) == len(corpus.labels):
            raise DataError(
                f"None of the file's labels (such as {corpus.labels[0]!r}) is one of the model's "
                f"classes (such as {model.classes[0]!r}). Check the label column."
            )
    on_new_rows, new_rows = scored, rows[~(trained_on | is_wordless)]
    if trained_on.any():
        on_new_rows = [
            Scored.of(model.task, new_rows, of_model.take(new_rows), positive)
            for model, of_model in zip(models, scored, strict=True)
            if len(new_rows)
        ]
    return Evaluated(tuple(names.values()), scored, unknown, trained_on, on_new_rows, positive)


def _positive(model: Predictor, rule: Rule) -> int | None:
    """The class whose average precision is given, as in the model's run."""
    shares = model.word_profile.class_shares if model.word_profile else None
    if rule.positive is not None or shares is None:
        return rule.positive
    return model.task.positive_class(shares)
