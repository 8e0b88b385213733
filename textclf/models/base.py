"""What a model is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import compress
from typing import ClassVar

import numpy as np

from textclf.base.errors import DataError
from textclf.base.settings import Settings
from textclf.base.strings import Array
from textclf.features.vectorizers import FeatureTrait
from textclf.inference.classifier import IMPOSSIBLE, Classifier, Link
from textclf.inference.scorers import Linear, Scorer
from textclf.models.class_weights import ClassWeight
from textclf.optim.base import Optimizer, Trait
from textclf.optim.design import Design
from textclf.optim.loop import Report

MAX_WEIGHTS = 10**9  # features times classes: 4 GB in single precision


@dataclass(frozen=True, eq=False)
class Examples:
    """`targets` is rows by classes, True where the row has the class."""

    design: Design
    targets: Array
    multilabel: bool
    weights: Array | None = None  # of the rows, each above 0
    classes: tuple[str, ...] = ()

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self.targets)) if self.weights is None else self.weights

    @property
    def class_sizes(self) -> Array:
        """The summed weight of each class's rows."""
        return self.targets.sum(axis=0) if self.weights is None else self.weights @ self.targets

    def of_classes(self, flags: Array) -> Examples:
        targets = np.ascontiguousarray(self.targets[:, flags])
        return replace(self, targets=targets, classes=tuple(compress(self.classes, flags)))


@dataclass(frozen=True, eq=False)
class Context:
    """What a fit gets besides its rows. See `optim.loop.minimize`."""

    seed: int = 0
    optimizer: Optimizer | None = None
    watched: Examples | None = None
    trace: bool = False
    start: Array | None = None


@dataclass(frozen=True, eq=False)
class Fitted:
    scorer: Scorer
    report: Report | None = None
    start: Array | None = None
    one_vs_rest: bool = False  # the scores are each class's own log odds


@dataclass(frozen=True)
class Model(Settings):
    section = "model"
    unused_groups: ClassVar[tuple[str, ...]] = ("optimizer",)
    handles_multilabel: ClassVar[bool] = True
    stores_its_rows: ClassVar[bool] = False  # so its scores on them say nothing of new ones

    @property
    def rejects(self) -> frozenset[FeatureTrait]:
        return frozenset()

    @property
    def traits(self) -> frozenset[Trait]:
        """What its objective asks of an optimizer."""
        return frozenset()

    @property
    def handles_weights(self) -> bool:
        """Whether `fit` heeds the rows' weights."""
        return False

    def check_saveable(self) -> None:
        """Raise ModelError if what it fits could not be saved and loaded again."""

    @property
    def class_weighting(self) -> ClassWeight:
        """How it weighs the classes."""
        return None

    def path(self) -> tuple[Model, float] | None:
        """Models with equal first parts can start from each other, in order of the second."""
        return None

    def fit(self, train: Examples, context: Context) -> Fitted:
        """Every class has a row in `train`, and lacks one."""
        raise NotImplementedError


def fit_classifier(model: Model, train: Examples, context: Context) -> tuple[Classifier, Fitted]:
    """Fit on the classes that `train` can teach: a rare one may be missing from a fold."""
    totals = train.targets.sum(axis=0)
    learnt = (totals > 0) & (totals < len(train.targets))
    _check_size(train.design.matrix.width, int(learnt.sum()))
    if not learnt.all():
        watched = context.watched and context.watched.of_classes(learnt)
        train, context = train.of_classes(learnt), replace(context, watched=watched)
    if learnt.any():
        fitted = model.fit(train, context)
    else:
        fitted = Fitted(Linear(np.zeros((train.design.matrix.width, 0), np.float32), np.zeros(0)))
    link: Link = "one_vs_rest" if fitted.one_vs_rest else "softmax"
    fixed = np.where(totals > 0, -IMPOSSIBLE, IMPOSSIBLE)
    classifier = Classifier(
        fitted.scorer, "multilabel" if train.multilabel else link, learnt, fixed
    )
    return classifier, fitted


def _check_size(features: int, classes: int) -> None:
    if features * classes > MAX_WEIGHTS:
        raise DataError(
            f"{features:,} features by {classes:,} classes is past the limit of {MAX_WEIGHTS:,} "
            f"weights. Set vectorizer.min_df=2 or vectorizer.max_features={MAX_WEIGHTS // classes}."
        )
