"""What a worker does: prepare one split, and fit on it. Each job only returns a value."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.cancellation import check_cancelled
from textclf.base.clock import work_clock
from textclf.base.jobs import InTurn, Pool, in_order
from textclf.base.shortlist import Logits, Shortlist, joined
from textclf.evaluation.folds import Split
from textclf.evaluation.transfer import Probe
from textclf.inference.classifier import IMPOSSIBLE, Classifier
from textclf.inference.member import Member, Standardized, standardized
from textclf.models.base import Context, LabelledRows, fit_classifier
from textclf.models.learner import EncodedCorpus, Learner, Preparation
from textclf.optim.loop import Report
from textclf.optim.losses import row_max

_ROWS_A_JOB = 1_000


@dataclass(frozen=True, eq=False)
class PreparedSplit:
    """A split's rows in the form that its models read. Trials that differ by model share it."""

    split: Split
    preparation: Preparation
    validation: LabelledRows | None
    held: LabelledRows
    copies: LabelledRows | None
    probed: LabelledRows
    seconds: float
    has_many_labels: bool

    def __sizeof__(self) -> int:
        """By this a cluster sends fits to the features, and not features to the fits."""
        return self.preparation.nbytes


@dataclass(frozen=True, eq=False)
class SplitFit:
    """What one fit on one split gave. Only a refit keeps its `member` and `term_scores`."""

    logits: Logits  # of the held rows, and then of the split's copies
    probe: Probe
    report: Report | None
    n_rows: int  # that it was trained on
    n_features: int
    seconds: dict[str, float]
    member: Member | None
    term_scores: Array | None
    known: Array  # flags for the held rows that have any of its features
    likeness: Array | None  # of the held rows, to its training rows


def prepare_split(
    learner: Learner, corpus: EncodedCorpus, split: Split, seed: int
) -> PreparedSplit:
    """Learn the features from `split.train` alone, and apply them to the split's other rows."""
    check_cancelled()
    began = work_clock()
    preparation = learner.prepare(corpus, split.train, seed)
    validation = preparation.examples(corpus, split.validation) if len(split.validation) else None
    held = preparation.examples(corpus, split.held)
    copies = preparation.examples(corpus, split.copies) if len(split.copies) else None
    probed = preparation.examples(corpus, split.probed)
    seconds = work_clock() - began
    return PreparedSplit(
        split, preparation, validation, held, copies, probed, seconds, corpus.has_many_labels
    )


def fit_split(
    learner: Learner,
    prepared: PreparedSplit,
    seed: int,
    is_traced: bool,
    is_refit: bool,
    pool: Pool | None = None,
    deadline: float | None = None,
) -> SplitFit:
    """Fit the learner's model, and score the held rows. A traced fit records its curves."""
    check_cancelled()
    preparation, watched = prepared.preparation, prepared.validation
    if watched is None and is_traced and not is_refit:
        watched = prepared.held  # only for the curves: early stopping has rows of its own
    context = Context(seed, learner.optimizer, watched, is_traced, pool or InTurn(), deadline)
    began = work_clock()
    classifier, fitted = fit_classifier(learner.model, preparation.train, context)
    ended = work_clock()

    scored = [prepared.held] if prepared.copies is None else [prepared.held, prepared.copies]
    probe = Probe(prepared.split.probed[:0], np.empty((0, len(classifier.learnt)), np.float32))
    if prepared.has_many_labels:
        logits = joined([_shortlist(classifier, rows.inputs, context) for rows in scored])
    else:
        logits = joined([_logits(classifier, rows) for rows in scored])
        if not learner.model.stores_its_rows:
            probe = Probe(prepared.split.probed, _logits(classifier, prepared.probed))
    seconds = {
        "vectorize": prepared.seconds,
        "fit": ended - began - (fitted.report.tracing_seconds if fitted.report else 0.0),
        "predict": work_clock() - ended,
    }
    return SplitFit(
        logits,
        probe,
        fitted.report,
        len(prepared.split.train),
        preparation.train.n_features,
        seconds,
        preparation.member(classifier) if is_refit else None,
        preparation.term_scores if is_refit else None,
        prepared.held.has_features,
        classifier.scorer.likeness(prepared.held.inputs),
    )


def score_rows(learner: Learner, corpus: EncodedCorpus, refit: SplitFit, rows: Array) -> SplitFit:
    """The refit, with its logits on these rows."""
    assert refit.member is not None
    if not len(rows):
        return refit
    member = refit.member.member if isinstance(refit.member, Standardized) else refit.member
    classifier, held = learner.classifier_and_rows(member, corpus, rows)
    refit = replace(
        refit, known=held.has_features, likeness=classifier.scorer.likeness(held.inputs)
    )
    if corpus.has_many_labels:
        return replace(refit, logits=classifier.shortlist(held.inputs))
    logits = classifier.logits(held.inputs)
    if isinstance(refit.member, Standardized):
        logits = standardized(logits)
    return replace(refit, logits=_in_single_precision(logits, corpus.multilabel))


def _shortlist(classifier: Classifier, inputs: Any, context: Context) -> Shortlist:
    """A fit that had the workers to itself shares out its held rows too."""
    if context.pool.size == 1 or len(inputs) <= _ROWS_A_JOB:
        return classifier.shortlist(inputs)
    shared, firsts = context.pool.send(classifier), range(0, len(inputs), _ROWS_A_JOB)
    calls = ((shared, inputs.slice(first, first + _ROWS_A_JOB)) for first in firsts)
    return Shortlist.joined(
        list(in_order(context.pool, Classifier.shortlist, calls, context.deadline))
    )


def _logits(classifier: Classifier, rows: LabelledRows) -> Array:
    if not len(rows.labels):
        return np.empty((0, len(classifier.learnt)), np.float32)
    return _in_single_precision(classifier.logits(rows.inputs), rows.multilabel)


def _in_single_precision(logits: Array, multilabel: bool) -> Array:
    """That is enough, once each row's largest logit is moved to 0."""
    if not multilabel:
        logits = logits - row_max(logits)[:, None]
    if np.isnan(logits).any():
        raise ArithmeticError("The model's scores are not numbers.")
    return np.clip(logits, IMPOSSIBLE, -IMPOSSIBLE).astype(np.float32)
