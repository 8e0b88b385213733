"""What a model is: settings with a `fit` that returns a scorer."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar, Self, cast

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError, ModelError
from textclf.base.jobs import InTurn, Pool
from textclf.base.settings import Settings
from textclf.base.targets import Targets
from textclf.features.raw_text import Texts
from textclf.features.vectorizers import FeatureTrait
from textclf.inference.classifier import VALUE, Classifier
from textclf.inference.scorers import Linear, Scorer
from textclf.kernels.dense import Matrix
from textclf.models.class_weights import ClassWeight
from textclf.optim.base import Optimizer, Trait
from textclf.optim.loop import Report
from textclf.optim.objective.design import Design
from textclf.optim.objective.parts import Part, Parts
from textclf.outputs.logits import IMPOSSIBLE
from textclf.tasks.base import Task
from textclf.tasks.single_label import SingleLabel

MAX_WEIGHTS = 10**9  # features times classes: 4 GB in single precision


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of features, with their labels in the forms that models want."""

    design: Design
    labels: Targets
    task: Task = field(default_factory=SingleLabel)
    classes: tuple[str, ...] = ()
    sources: Array | None = None  # each row's place in the corpus; -1 for a class's name

    @property
    def features(self) -> Matrix:
        return self.design.features

    @property
    def texts(self) -> list[str]:
        """The features of a `TextModel`."""
        return cast(Texts, self.features)

    @cached_property
    def targets(self) -> Array:
        """Rows by classes, True where the row has the class."""
        return self.labels.dense()

    @property
    def weights(self) -> Array | None:
        """Of the rows, each above 0; None if all are 1."""
        return self.labels.weights

    @property
    def row_weights(self) -> Array:
        return self.labels.row_weights

    @property
    def class_sizes(self) -> Array:
        """The summed weight of each class's rows."""
        return self.labels.counts() if self.weights is None else self.weights @ self.targets

    @property
    def n_features(self) -> int:
        return self.features.width

    def of_classes(self, flags: Array) -> Self:
        labels = self.labels.of_labels(np.flatnonzero(flags))
        return replace(self, labels=labels, classes=tuple(compress(self.classes, flags)))


TextExamples = Examples  # by the name under which a `TextModel` gets them


@dataclass(frozen=True, eq=False)
class Context:
    """What a fit gets besides its rows."""

    seed: int = 0
    optimizer: Optimizer | None = None
    watched: Any = None  # examples for the val/ curves and for early stopping
    trace: bool = False  # record the curves
    pool: Pool = field(default_factory=InTurn)  # the workers, for a model that `fits_in_jobs`
    deadline: float | None = None
    parts: Parts | None = None  # the rows to fit on, of which the examples are then a sample


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a model's `fit` returns."""

    scorer: Scorer
    report: Report | None = None
    one_vs_rest: bool = False  # the scores are each class's own log odds
    estimates_value: bool = False  # the one score is an estimate of an ordered label's value


@dataclass(frozen=True)
class Model(Settings):
    """Settings that fit a scorer on features. Its attributes declare what it needs and can take."""

    section = "model"
    unused_groups: ClassVar[tuple[str, ...]] = ("optimizer",)
    takes_any_setting: ClassVar[bool] = False
    handles_multilabel: ClassVar[bool] = True
    handles_many_labels: ClassVar[bool] = False  # it holds nothing of the size of rows by labels
    fits_in_jobs: ClassVar[bool] = False  # its `fit` runs in the driver, and uses the workers
    is_baseline: ClassVar[bool] = False  # it is not meant to predict every class
    handles_parts: ClassVar[bool] = False  # its `fit` heeds `Context.parts`
    needs_order: ClassVar[bool] = False  # it only estimates the value of an ordered label
    needs_dense_features: ClassVar[bool] = False
    splits_on_columns: ClassVar[bool] = False  # as trees do, so none of them needs a weight
    stores_its_rows: ClassVar[bool] = False  # so its scores on them say nothing of new ones

    @property
    def rejects(self) -> frozenset[FeatureTrait]:
        """The kinds of features that it cannot take."""
        return frozenset()

    @property
    def traits(self) -> frozenset[Trait]:
        """What its objective asks of an optimizer."""
        return frozenset()

    @property
    def handles_weights(self) -> bool:
        """Whether `fit` heeds the rows' weights."""
        return False

    @property
    def class_weighting(self) -> ClassWeight:
        """How it weighs the classes."""
        return None

    def operations(self, rows: int, features: int) -> float:
        """The multiplications of a fit on dense features, where they can be told beforehand."""
        return 0.0

    def check_saveable(self) -> None:
        """Raise ModelError if what it fits could not be saved and loaded again."""

    def fit(self, train: Examples, context: Context) -> Fitted:
        """Each class has at least one positive and one negative row."""
        raise NotImplementedError


@dataclass(frozen=True)
class TextModel(Model):
    """A model that reads raw text. Its `fit` takes `TextExamples`, and gives a `TextScorer`."""

    unused_groups = ("vectorizer", "selector", "optimizer")
    is_saveable: ClassVar[bool] = False  # its scorer has a `kind`, `arrays` and `from_arrays`

    def check_saveable(self) -> None:
        if not self.is_saveable:
            raise ModelError(f"{type(self).__name__} does not declare is_saveable.")


def fit_classifier(model: Model, train: Examples, context: Context) -> tuple[Classifier, Fitted]:
    """Fit on the classes that `train` can teach: a rare one may be missing from a fold."""
    parts = context.parts
    totals = parts.label_counts if parts else train.labels.counts()
    learnt = (totals > 0) & (totals < (parts.n_rows if parts else len(train.labels)))
    if not model.handles_many_labels:
        _check_size(train.n_features, int(learnt.sum()))
    if not learnt.all():
        watched = context.watched and context.watched.of_classes(learnt)
        parts = parts and parts.changed(_of_classes, learnt)
        train, context = train.of_classes(learnt), replace(context, watched=watched, parts=parts)
    if learnt.any():
        fitted = model.fit(train, context)
    else:
        fitted = Fitted(Linear(np.zeros((train.n_features, 0), np.float32), np.zeros(0)))
    fixed = np.where(totals > 0, -IMPOSSIBLE, IMPOSSIBLE)
    if fitted.estimates_value:
        return Classifier(fitted.scorer, VALUE, np.ones_like(learnt), fixed), fitted
    link, levels = train.task.link(fitted.one_vs_rest), train.task.level_values
    return Classifier(fitted.scorer, link, learnt, fixed, levels=levels), fitted


def _of_classes(part: Part, flags: Array) -> Any:
    return part.examples.of_classes(flags)


def _check_size(features: int, classes: int) -> None:
    if features * classes > MAX_WEIGHTS:
        raise DataError(
            f"{features:,} features by {classes:,} classes is past the limit of {MAX_WEIGHTS:,} "
            f"weights. Use model=tree, or set vectorizer.min_df=2 or "
            f"vectorizer.max_features={MAX_WEIGHTS // classes}."
        )
