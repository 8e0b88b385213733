"""Saved models, scored on a labelled file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.strings import Strings
from textclf.base.targets import Targets
from textclf.data.corpus import Corpus
from textclf.data.label_names import label_key
from textclf.evaluation.copies import text_fingerprints
from textclf.evaluation.outside import OutsideModel
from textclf.evaluation.overlap import Overlap
from textclf.evaluation.scoring import ScoredPredictions, score_rows
from textclf.features.terms import TermCounter
from textclf.inference.predictor import Predictions, Predictor
from textclf.inference.rule import Policy


@dataclass(frozen=True, eq=False)
class Evaluated:
    """A saved model's predictions and scores on a labelled file."""

    labels: tuple[str, ...]  # those of every model, then those that only the file has
    scored: list[ScoredPredictions]
    unknown: list[list[str]]  # for each model, the file's labels that it does not have
    trained_on: Array  # flags for the rows whose text one of the models was trained on
    on_new_rows: list[ScoredPredictions]  # empty if there are none


def evaluate(
    models: Sequence[Predictor | OutsideModel],
    texts: Sequence[Strings],
    corpus: Corpus,
    keep_case: bool,
    policies: Sequence[Policy],
) -> Evaluated:
    """Score saved models on a corpus.

    `texts` are the corpus's rows as each model reads them. `policies` are the saved
    models' rules. A row that one withholds is flagged, and scored by the label that it would get.
    """
    if len({model.multilabel for model in models}) > 1 or corpus.multilabel > models[0].multilabel:
        raise DataError(
            "A model that gives one label a row cannot be scored against several labels a row."
        )
    names: dict[str, str] = {}
    for label in [*(name for model in models for name in model.classes), *corpus.labels]:
        names.setdefault(label_key(label, keep_case), label)
    place = {key: k for k, key in enumerate(names)}

    def numbers_of(labels: Sequence[str]) -> Array:
        return np.array([place[label_key(label, keep_case)] for label in labels])

    targets, scored, unknown = corpus.targets, list[ScoredPredictions](), []
    codes = numbers_of(corpus.labels)[targets.codes]
    truth = Targets.from_pairs(targets.rows, codes, (len(targets), len(names)))
    overlap = Overlap(corpus, TermCounter(corpus.texts))
    rows, trained_on = np.arange(len(truth)), np.zeros(len(truth), np.bool_)
    is_wordless = np.zeros(len(truth), np.bool_)  # such a text has no fingerprint to look up
    clusters, positive = overlap.training_clusters, _positive(models[0], policies[0])
    for model, its_texts in zip(models, texts, strict=True):
        decided, withheld = model.decide(its_texts), None
        if isinstance(model, Predictor):
            assert isinstance(decided, Predictions)
            policy = policies[len(scored)]
            decided, is_withheld = model.ruled(decided, policy)
            withheld = is_withheld if policy.may_abstain else None
        decisions = decided.renumbered(numbers_of(model.classes), len(names))
        of_model = score_rows(rows, truth, decisions, clusters, model.multilabel, positive)
        scored.append(replace(of_model, withheld=withheld))
        if model.training_texts is not None:
            counter = overlap.counter if its_texts is corpus.texts else TermCounter(its_texts)
            fingerprints = text_fingerprints(counter.words())
            trained_on |= np.isin(fingerprints, model.training_texts) & (fingerprints != 0)
            is_wordless |= fingerprints == 0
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
            _restricted(of_model, new_rows, models[0].multilabel, positive)
            for of_model in scored
            if len(new_rows)
        ]
    return Evaluated(tuple(names.values()), scored, unknown, trained_on, on_new_rows)


def _positive(model: Predictor | OutsideModel, policy: Policy) -> int | None:
    """The class whose average precision is given, as in the model's run."""
    profile = model.word_profile if isinstance(model, Predictor) else None
    shares = profile.class_shares if profile else None
    if policy.positive is not None or model.multilabel or shares is None or len(shares) != 2:
        return policy.positive
    return int(shares[1] <= shares[0])


def _restricted(
    scored: ScoredPredictions, rows: Array, multilabel: bool, positive: int | None
) -> ScoredPredictions:
    labels, decisions = scored.labels.take(rows), scored.decisions.take(rows)
    fewer = score_rows(rows, labels, decisions, scored.clusters.take(rows), multilabel, positive)
    return fewer if scored.withheld is None else replace(fewer, withheld=scored.withheld[rows])
