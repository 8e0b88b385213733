"""A cascade: cheap members answer the rows that they are sure of, and defer the rest to dear ones.

The first member is the *gate*. A row is deferred if the gate's two best classes are close. Each
side of that cut has a calibration of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import require
from textclf.calibration.base import Calibration, CalibrationSettings, Calibrator
from textclf.calibration.softmax import SoftmaxCalibrator
from textclf.outputs.predictions import Predictions

_GATE_WEIGHT = 1e-12  # which keeps the gate among the members, even if neither side weighs it


def margins_of(logits: Any) -> Array:
    """How far each row's best class is ahead of its second."""
    return SoftmaxCalibrator.margins(logits)[:, 0]


@dataclass(frozen=True)
class Cascade:
    """Members from `n_cheap` on score only the rows whose margin is under `threshold`."""

    n_cheap: int
    threshold: float

    def defers(self, logits: Sequence[Array]) -> Array:
        return np.asarray(margins_of(logits[0]) < self.threshold)


@dataclass(frozen=True, eq=False, kw_only=True)
class CascadeCalibration(Calibration):
    """Its own `weights` only say which members are in use."""

    cascade: Cascade
    sure: Calibration
    deferred: Calibration

    @property
    def stages(self) -> tuple[Calibration, ...]:
        return self.sure, self.deferred

    def with_stages(self, change: Callable[[Any], Any]) -> Self:
        return replace(self, sure=change(self.sure), deferred=change(self.deferred))

    def stage_for(self, logits: Sequence[Any]) -> Calibration:
        return self.deferred if self.cascade.defers(logits).all() else self.sure

    def rows_to_score(self, logits: Sequence[Any]) -> Array | None:
        is_cheap = len(logits) < self.cascade.n_cheap
        return None if is_cheap else np.flatnonzero(self.cascade.defers(logits))

    def predict(self, logits: Sequence[Any]) -> Predictions:
        is_deferred = self.cascade.defers(logits)
        sides = np.flatnonzero(~is_deferred), np.flatnonzero(is_deferred)
        parts = [
            stage.predict([member[rows] for member in logits])
            for stage, rows in zip(self.stages, sides, strict=True)
        ]
        return Predictions.joined(parts).take(np.argsort(np.concatenate(sides), kind="stable"))

    def of_members(self, members: Array) -> Self:
        cascade = replace(self.cascade, n_cheap=int((members < self.cascade.n_cheap).sum()))
        smaller = self.with_stages(lambda stage: stage.of_members(members))
        return replace(smaller, weights=self.weights[members], cascade=cascade)

    def for_labels_only(self) -> Self:
        return self.with_stages(lambda stage: stage.for_labels_only())

    def check(self, n_members: int, n_classes: int) -> None:
        super().check(n_members, n_classes)
        n_cheap, threshold = self.cascade.n_cheap, self.cascade.threshold
        require(type(n_cheap) is int and type(threshold) is float, "the cascade")
        require(0 < n_cheap <= n_members and not self.sure.weights[n_cheap:].any(), "the cascade")
        for stage in self.stages:
            stage.check(n_members, n_classes)


class CascadeCalibrator:
    """Fits each side's calibration on that side's rows of the `whole`."""

    def __init__(self, whole: Calibrator[Any], cascade: Cascade) -> None:
        self._cascade, self._n_members = cascade, len(whole.logits)
        self._is_deferred = cascade.defers(whole.logits)
        self._sure = _on_rows(whole, ~self._is_deferred, cascade.n_cheap)
        self._deferred = _on_rows(whole, self._is_deferred, self._n_members)

    def calibrate(
        self, settings: CalibrationSettings, flags: Array | None = None, start: Any = None
    ) -> CascadeCalibration:
        """As `Calibrator.calibrate`. A blend has no use for the `start`."""
        flags = np.ones_like(self._is_deferred) if flags is None else flags
        sure = self._sure.calibrate(settings, flags[~self._is_deferred])
        n_dear = self._n_members - self._cascade.n_cheap
        sure = replace(sure, weights=np.pad(sure.weights, (0, n_dear)))
        deferred = self._deferred.calibrate(settings, flags[self._is_deferred])
        weights = (sure.weights + deferred.weights) / 2
        weights[0] += _GATE_WEIGHT
        return CascadeCalibration(weights, cascade=self._cascade, sure=sure, deferred=deferred)


def _on_rows(whole: Calibrator[Any], flags: Array, n_members: int) -> SoftmaxCalibrator:
    rows = np.flatnonzero(flags)
    weights = None if whole.weights is None else whole.weights[rows]
    logits = [member[rows] for member in whole.logits[:n_members]]
    return SoftmaxCalibrator(logits, whole.labels.take(rows), weights)
