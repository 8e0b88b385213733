"""The one fitting loop. It owns curves, the clock and every stopping rule."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import TextclfError
from textclf.base.jobs import check_cancelled, work_clock
from textclf.optim.base import EarlyStops, Optimizer, State
from textclf.optim.objective.design import Design
from textclf.optim.objective.gradient_check import gradient_error
from textclf.optim.objective.problem import Problem

CONVERGED, MAX_ITER, STALLED = "converged", "max_iter", "stalled"
GRAD_CHANGE, LOSS_CHANGE, VALIDATION_ROSE = "grad_change", "loss_change", "validation_loss"
_SINGLE_PRECISION_LIMIT = 1e-6  # a tighter tolerance is below the rounding of float32
_EXPLOSION, _MOST = 1e6, 0.5
_SETTLING = 10  # times the threshold


class DivergedError(TextclfError):
    """The loss grew without bound. The `curves` show how."""

    curves: dict[str, list[float]]


@dataclass(frozen=True, eq=False)
class Report:
    """How a fit went: why it stopped, after how many iterations, and its curves."""

    solver: str
    stop_reason: str
    iterations: int
    curves: dict[str, list[float]] = field(default_factory=dict)
    kept_iteration: int = 0
    gradient_error: float | None = None
    tracing_seconds: float = 0.0  # spent on curves and checks, and so not part of the fit's time
    rate: float | None = None
    barely_moved: bool = False  # a rule on change stopped it, with most of the gradient left
    overshot: bool = False  # at its rate, the training loss went above its start
    foreign: bool = False  # of a scikit-learn model, which gives no curves
    advice: str = ""  # if it is unfinished, where the usual settings would not help

    @property
    def unfinished(self) -> bool:
        return self.barely_moved or self.stop_reason in (MAX_ITER, STALLED)


@dataclass(frozen=True, eq=False)
class Solution:
    """The end of a fit. `weights` are for the uncentred columns, intercept last."""

    problem: Problem
    weights: Array
    report: Report


def minimize(
    problem: Problem,
    optimizer: Optimizer,
    *,
    watched: Problem | None = None,
    trace: bool = False,
    seed: int = 0,
    start: Array | None = None,
) -> Solution:
    """Runs the optimizer from `start`, by default 0, until a stopping rule holds.

    `watched` holds the rows behind the val/ curves. They steer the fit only under `patience`.
    """
    posed = optimizer.pose(problem)
    solver = optimizer.solver(posed)
    frame = _Frame.choose(posed, solver)
    watched = watched and replace(watched, loss=posed.loss)
    weights = frame.problem.zeros()
    if start is not None:
        weights[:] = start
    monitor = _Monitor(frame, watched, optimizer.early_stops, trace)
    reason = STALLED
    with np.errstate(over="ignore", invalid="ignore"):
        for state in solver.steps(frame.problem, weights, seed):
            check_cancelled()
            monitor.observe(state)
            verdict = monitor.verdict(solver)
            if monitor.exploded or verdict:
                reason = verdict
                break
    if monitor.exploded or monitor.ended_worse:
        diverged = DivergedError(
            f"optimizer={solver.name} diverged: by iteration {monitor.iteration} the training "
            f"loss had risen above its start. {solver.advice_on_divergence()}"
        )
        diverged.curves = {
            name: list(takewhile(math.isfinite, values)) for name, values in monitor.curves.items()
        }
        raise diverged
    kept, began = monitor.kept_weights(reason), work_clock()
    error = gradient_error(frame.problem, kept, seed) if trace and solver.check_gradient else None
    report = Report(
        solver.name,
        reason,
        monitor.iteration,
        dict(monitor.curves) if trace else {},
        monitor.best_iteration if reason == VALIDATION_ROSE else monitor.iteration,
        error,
        monitor.seconds + work_clock() - began,
        solver.rate,
        reason in (GRAD_CHANGE, LOSS_CHANGE) and monitor.gradient_left > _MOST,
        solver.rate is not None and monitor.overshot,
    )
    return Solution(posed, frame.restore(kept), report)


@dataclass(frozen=True, eq=False)
class _Frame:
    """An equivalent problem in the coordinates that suit the solver, and the way back."""

    problem: Problem
    merged_from: Design | None

    @classmethod
    def choose(cls, problem: Problem, solver: Optimizer) -> _Frame:
        if 0 < solver.tol < _SINGLE_PRECISION_LIMIT:
            problem = replace(problem, dtype=np.float64)
        design = problem.design
        if solver.centers and not problem.penalize_intercept:
            if design.center is not None:
                return cls(problem, None)
            if design.is_dense and solver.merges:  # only its goal matters, and not its path
                return cls(replace(problem, design=design.centered), None)
        if solver.merges and not design.is_dense and not problem.l1:
            return cls(replace(problem, design=design.merged.design), design)
        plain = design if design.center is None else Design(design.features)
        return cls(replace(problem, design=plain), None)

    def restore(self, weights: Array) -> Array:
        if self.merged_from is not None:
            return self.merged_from.merged.expand(weights)
        if self.problem.design.center is None:
            return weights
        return np.vstack([weights[:-1], self.problem.design.plain_intercept(weights)], dtype="f8")

    def adopt(self, watched: Problem) -> Problem:
        """Other rows, with their columns moved into these coordinates."""
        matrix = watched.design.features
        if self.merged_from is not None:
            matrix = self.merged_from.merged.project(matrix.sparse())
        return replace(watched, design=Design(matrix, self.problem.design.center))


class _Monitor:
    """Follows the states of one fit."""

    def __init__(self, frame: _Frame, watched: Problem | None, stops: EarlyStops, trace: bool):
        self.problem, self.stops, self.trace = frame.problem, stops, trace
        self.patient = stops.patience is not None and watched is not None
        self.watched = frame.adopt(watched) if watched and (trace or self.patient) else None
        self.curves: dict[str, list[float]] = defaultdict(list)
        self.iteration = self.best_iteration = -1
        self.seconds, self.rises, self.lowest_training_loss = 0.0, 0, math.inf

    def observe(self, state: State) -> None:
        self.iteration += 1
        self.state, began = state, work_clock()
        if state.gradient_norm is None and self.trace:
            point = self.problem.at(state.weights)
            gradient = self.problem.gradient(state.weights, point.slopes)
            state = State.at(self.problem, state.weights, point, gradient)
        if state.objective is not None:
            self.curves["train/loss"].append(state.objective / self.problem.total_weight)
        if state.gradient_norm is not None:
            self.curves["train/grad_norm"].append(state.gradient_norm / self.problem.total_weight)
        if self.watched is not None:
            point, losses = self.watched.at(state.weights), self.curves["val/loss"]
            losses.append(point.data_loss / self.watched.total_weight)
            self.curves["val/accuracy"].append(self.watched.accuracy(point.scores))
            if self.patient:
                self._judge_validation(state.weights)
        if not self.patient:
            self.seconds += work_clock() - began

    def _judge_validation(self, weights: Array) -> None:
        """A rise counts only at a new low of the training loss: overshoot is not over-fitting."""
        validation, training = self.curves["val/loss"], self.curves["train/loss"]
        if not self.iteration or validation[-1] <= validation[self.best_iteration]:
            self.best_iteration, self.best_weights, self.rises = self.iteration, weights.copy(), 0
        elif training[-1] < self.lowest_training_loss:
            self.rises += 1
        self.lowest_training_loss = min(self.lowest_training_loss, training[-1])

    def verdict(self, solver: Optimizer) -> str:
        """Why to stop now, or nothing."""
        if self.state.gap is not None and self.state.gap <= solver.tol:
            return CONVERGED
        if self.patient and self.rises == self.stops.patience:
            return VALIDATION_ROSE
        if self._changed_less("train/grad_norm", self.stops.grad_change):
            return GRAD_CHANGE
        if self._changed_less("train/loss", self.stops.loss_change):
            return LOSS_CHANGE
        return MAX_ITER if self.iteration >= solver.max_iter else ""

    def kept_weights(self, reason: str) -> Array:
        return self.best_weights if reason == VALIDATION_ROSE else self.state.weights

    @property
    def gradient_left(self) -> float:
        return self.curves["train/grad_norm"][-1] / self.curves["train/grad_norm"][0]

    @property
    def overshot(self) -> bool:
        losses = self.curves["train/loss"]
        return bool(losses) and max(losses) > losses[0]

    @property
    def exploded(self) -> bool:
        if self.state.objective is None:
            return math.isnan(self.state.gap or 0.0)
        losses = self.curves["train/loss"]
        return not losses[-1] < _EXPLOSION * losses[0]

    @property
    def ended_worse(self) -> bool:
        """The loss is above its start, and there are no better weights to go back to."""
        if self.state.objective is None:
            return False
        losses = self.curves["train/loss"]
        best = losses[self.best_iteration] if self.patient else losses[-1]
        return losses[-1] > 1.001 * losses[0] and best >= losses[0]

    def _changed_less(self, curve: str, percent: float) -> bool:
        if not percent or not self.iteration:
            return False
        values = np.array(self.curves[curve][-3:])
        changes, allowed = np.abs(np.diff(values)), percent / 100 * values[:-1]
        # A curve that swings can meet its last value by chance, right after a large change.
        return bool(changes[-1] < allowed[-1] and changes[0] < _SETTLING * allowed[0])
