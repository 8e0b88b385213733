"""What a worker does: prepare one split, and fit on it. Each job only returns a value."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array, row_max
from textclf.base.jobs import InTurn, Pool, check_cancelled, in_order, work_clock
from textclf.calibration.transfer import Probe
from textclf.inference.classifier import Classifier
from textclf.inference.member import Member
from textclf.kernels.dense import Matrix
from textclf.learning.learner import EncodedCorpus, Learner, Preparation
from textclf.models.base import Context, Examples, fit_classifier
from textclf.optim.loop import Report
from textclf.optim.objective.parts import Parts
from textclf.outputs.logits import IMPOSSIBLE
from textclf.outputs.shortlist import Logits, joined
from textclf.splits.folds import Split
from textclf.tasks.base import Task

_ROWS_A_JOB = 1_000


@dataclass(frozen=True, eq=False)
class PreparedSplit:
    """A split's rows in the form that its models read. Trials that differ by model share it."""

    split: Split
    preparation: Preparation
    validation: Examples | None
    held: Examples
    copies: Examples | None
    probed: Examples
    seconds: float
    text_counts: tuple[Matrix, ...]  # of the split's permuted rows

    def __sizeof__(self) -> int:
        """By this a cluster sends fits to the features, and not features to the fits."""
        return self.preparation.train.features.nbytes


@dataclass(frozen=True, eq=False)
class SplitFit:
    """What one fit on one split gave. A refit keeps its `member`, as does a fold that permutes."""

    logits: Logits  # of the held rows, and then of the split's copies
    probe: Probe
    report: Report | None
    n_rows: int  # that it was trained on
    n_features: int
    seconds: dict[str, float]
    member: Member | None
    term_scores: Array | None
    has_known_term: Array  # flags for the held rows
    likeness: Array | None  # of the held rows, to its training rows
    text_counts: tuple[Matrix, ...]  # of the split's permuted rows


def prepare_split(
    learner: Learner, corpus: EncodedCorpus, split: Split, seed: int
) -> PreparedSplit:
    """Learn the features from `split.train` alone, and apply them to the split's other rows."""
    check_cancelled()
    began = work_clock()
    corpus = corpus.reweighted(*split.reweighted) if split.reweighted else corpus
    preparation = learner.prepare(corpus, split.train, seed)
    validation = preparation.examples(corpus, split.validation) if len(split.validation) else None
    held = preparation.examples(corpus, split.held)
    copies = preparation.examples(corpus, split.copies) if len(split.copies) else None
    probed = preparation.examples(corpus, split.probed)
    seconds = work_clock() - began
    counts = tuple(text.matrix.take(split.permuted) for text in corpus.texts if len(split.permuted))
    return PreparedSplit(split, preparation, validation, held, copies, probed, seconds, counts)


def fit_split(
    learner: Learner,
    prepared: PreparedSplit,
    seed: int,
    is_traced: bool,
    is_refit: bool,
    pool: Pool | None = None,
    deadline: float | None = None,
    parts: Parts | None = None,
) -> SplitFit:
    """Fit the learner's model, and score the held rows. A traced fit records its curves."""
    check_cancelled()
    preparation, watched = prepared.preparation, prepared.validation
    if watched is None and is_traced and not is_refit:
        watched = prepared.held  # only for the curves: early stopping has rows of its own
    context = Context(
        seed, learner.optimizer, watched, is_traced, pool or InTurn(), deadline, parts
    )
    began = work_clock()
    classifier, fitted = fit_classifier(learner.model, preparation.train, context)
    ended = work_clock()

    scored = [prepared.held] if prepared.copies is None else [prepared.held, prepared.copies]
    logits = joined([_logits(classifier, rows, context) for rows in scored])
    width = len(classifier.learnt) if prepared.held.task.level_values is None else 1
    probe = Probe(prepared.split.probed[:0], np.empty((0, width), np.float32))
    if not (learner.model.stores_its_rows or prepared.held.task.shortlist_length):
        probe = Probe(prepared.split.probed, _logits(classifier, prepared.probed, context))
    seconds = {
        "vectorize": prepared.seconds,
        "fit": ended - began - (fitted.report.tracing_seconds if fitted.report else 0.0),
        "predict": work_clock() - ended,
    }
    return SplitFit(
        logits,
        probe,
        fitted.report,
        parts.n_rows if parts else len(prepared.split.train),
        preparation.train.n_features,
        seconds,
        Member(preparation.inputs, classifier) if is_refit or prepared.text_counts else None,
        preparation.term_scores if is_refit else None,
        prepared.held.features.has_entries(),
        classifier.scorer.likeness(prepared.held.features),
        prepared.text_counts,
    )


def prepare_and_fit(
    learner: Learner, corpus: EncodedCorpus, split: Split, seed: int, is_refit: bool
) -> SplitFit:
    """For a split whose features no other fit shares."""
    return fit_split(learner, prepare_split(learner, corpus, split, seed), seed, False, is_refit)


def _logits(classifier: Classifier, rows: Examples, context: Context) -> Logits:
    """A fit that had the workers to itself shares out its held rows too."""
    if context.pool.size == 1 or len(rows.labels) <= _ROWS_A_JOB:
        return _in_single_precision(classifier, rows.task, rows.features)
    shared, firsts = context.pool.send(classifier), range(0, len(rows.labels), _ROWS_A_JOB)
    calls = ((shared, rows.task, rows.features.slice(at, at + _ROWS_A_JOB)) for at in firsts)
    return joined(list(in_order(context.pool, _in_single_precision, calls, context.deadline)))


def _in_single_precision(classifier: Classifier, task: Task, features: Matrix) -> Logits:
    """That is enough, once a softmax's largest logit is moved to 0."""
    logits = classifier.for_task(task, features)
    if task.shortlist_length:
        return logits
    if classifier.link != "multilabel" and logits.size > len(logits):
        logits = logits - row_max(logits)[:, None]
    if np.isnan(logits).any():
        raise ArithmeticError("The model's scores are not numbers.")
    return np.clip(logits, IMPOSSIBLE, -IMPOSSIBLE).astype(np.float32)
