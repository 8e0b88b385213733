"""model=auto: try a portfolio within a budget, tune what helps, and blend."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from textclf.base.errors import IncompatibleError, SettingError, suggest
from textclf.base.progress import progress
from textclf.base.settings import Positive
from textclf.driver.request import Request
from textclf.evaluation import scoring
from textclf.evaluation.folds import BLIND_REFIT
from textclf.evaluation.metrics import oriented
from textclf.experiment import blending
from textclf.experiment.forecast import Forecaster
from textclf.experiment.lab import Fits, Lab
from textclf.experiment.outcome import Outcome, size_of
from textclf.experiment.trial import Trial
from textclf.models.base import Model

_TUNING_FACTOR, _TUNING_STEPS, _TUNED_MEMBERS = 3.0, 3, 4
# What finishing takes besides scoring: the report, and writing the model and predictions.
_SECONDS_TO_FINISH, _SECONDS_A_MEGABYTE, _SECONDS_A_ROW = 0.9, 0.008, 1e-6
_LIKELY_MEMBERS = 4
_FIRST_ROUND_SHARE, _EMBEDDING_SHARE = 0.4, 0.8  # of the time left


@dataclass(frozen=True)
class AutoModel(Model):
    """With `candidates`, exactly those are tried and the budget is ignored."""

    unused_groups = ("vectorizer", "selector", "optimizer")

    budget: Positive
    embeddings: bool
    encoder: str | None
    candidates: tuple[str, ...] | None


@dataclass(frozen=True, eq=False)
class _Candidate:
    fits: Fits
    merit: tuple[float, float]  # by the metric, then by log loss
    scoring_seconds: float


class AutoSearch:
    """A candidate is named `entry` or `entry@value`, by its entry in the portfolio."""

    def __init__(
        self,
        lab: Lab,
        request: Request,
        trial: Trial,
        began: float,
        report: Callable[[str, Fits, Outcome | None], None] = lambda name, fits, outcome: None,
    ) -> None:
        assert isinstance(trial.model, AutoModel)
        if not trial.fold_numbers:
            raise SettingError(
                "model=auto chooses by cross-validation, so it needs cv.folds of 2 or more."
            )
        self.lab, self.request, self.trial, self.model = lab, request, trial, trial.model
        self.began, self.report = began, report
        self.material = lab.material(trial)
        self.metric = trial.evaluation.metric_for(self.material.corpus)
        self.portfolio: dict[str, dict[str, Any]] = trial.config["portfolio"]
        self.tried: dict[str, _Candidate] = {}
        self.offered: dict[str, Fits] = {}  # the members that a blend can have
        self.passed_over: list[str] = []
        self._forecaster = Forecaster(lab, trial)
        self._blending = 0.0, 1  # the seconds that the latest blend took, and its members
        self._first_error: Exception | None = None

    def run(self, survives_interrupt: bool) -> Outcome:
        kept = self.lab.kept_encodings, self.lab.kept_features
        self.lab.kept_encodings, self.lab.kept_features = len(self.portfolio), 1
        remarks = []
        try:
            with progress("Searching", self.model.budget) as advance:
                shown = self.began
                for name, share in self._plan():
                    self._try(name, share)
                    now = time.time()
                    advance(now - shown)
                    shown = now
        except KeyboardInterrupt:
            if not (survives_interrupt and self.tried):
                raise
            remarks.append("Interrupted: this is the best so far.")
        if not self.tried:
            raise self._first_error or SettingError(
                "No candidate of the portfolio suits this data."
            )
        outcome = self._finish(remarks)
        self.lab.kept_encodings, self.lab.kept_features = kept
        return outcome

    def _plan(self) -> Iterator[tuple[str, float | None]]:
        """The portfolio in its order; then tuning; then what was too dear to go before that."""
        if self.model.candidates:
            yield from ((name, None) for name in self.model.candidates)
            return
        for name, entry in self.portfolio.items():
            if entry["vectorizer"] != "embedding":
                yield name, _FIRST_ROUND_SHARE
            elif self.model.embeddings:
                yield name, _EMBEDDING_SHARE
        dear, self.passed_over = self.passed_over, []
        # Where the cheap candidates alone filled the budget, a new kind gains more than tuning.
        if len(dear) > len(self.portfolio) / 3:
            yield from ((name, 1.0) for name in dear)
            dear = []
        yield from ((name, 1.0) for name in self._tuning())
        yield from ((name, 1.0) for name in dear)

    def _tuning(self) -> Iterator[str]:
        """The blend's main members, for as long as that helps."""
        if not self.tried or self._time_left() <= 0:
            return
        loss, shares = self._blend_so_far()
        for name in sorted(shares, key=lambda name: -shares[name])[:_TUNED_MEMBERS]:
            yield from self._tuned(name)
            if self._time_left() <= 0:
                return
            before, (loss, _) = loss, self._blend_so_far()
            if loss > (1 - blending.NEGLIGIBLE) * before and shares[name] < max(shares.values()):
                return

    def _tuned(self, name: str) -> Iterator[str]:
        if (key := self.portfolio[name].get("tune")) is None:
            return
        for factor in _TUNING_FACTOR, 1 / _TUNING_FACTOR:
            best = name
            for step in range(1, _TUNING_STEPS + 1):
                yield (tuned := f"{name}@{self.portfolio[name][key] * factor**step:.3g}")
                if tuned not in self.tried or self.tried[tuned].merit <= self.tried[best].merit:
                    break
                best = tuned
            if best != name:
                return

    def _trial_of(self, name: str) -> Trial:
        entry, _, value = name.partition("@")
        if entry not in self.portfolio:
            raise SettingError(f"The portfolio has no {entry}. {suggest(entry, self.portfolio)}")
        settings = {"optimizer.tol": self.trial.config["portfolio_tol"], **self.portfolio[entry]}
        if self.model.encoder:
            settings["vectorizer.model"] = self.model.encoder
        key = settings.pop("tune", None)
        try:
            return self.request.vary(self.trial, settings | ({key: float(value)} if value else {}))
        except ValueError as error:
            raise SettingError(f"The candidate {name} cannot be made: {error}") from error

    def _try(self, name: str, share: float | None) -> None:
        """If it should take under this `share` of the time left; with None, whatever it takes."""
        # The first candidate always runs: any budget must give a model.
        timed = bool(self.tried) and share is not None
        if timed and self._time_left() <= 0:
            self.passed_over.append(name)
            return
        trial = self._trial_of(name)
        try:
            trial.check_against(self.material.corpus)
            if timed and not self._affordable(trial, share or 1.0):
                raise TimeoutError
            deadline = time.monotonic() + self._time_left() if timed else None
            (fits,) = self.lab.fit([trial], [*trial.fold_numbers, BLIND_REFIT], deadline=deadline)
        except IncompatibleError:
            return
        except TimeoutError:
            self.passed_over.append(name)
            return
        if fits.error is not None:
            self._first_error = self._first_error or fits.error
            self.report(name, fits, None)
            if self.model.candidates:
                raise fits.error
            return
        began, outcome = time.time(), Outcome.of(fits, self.material)
        assert outcome.cv is not None
        merit = (
            oriented(self.metric, outcome.cv.values[self.metric]),
            -outcome.cv.values["log_loss"],
        )
        self.report(name, fits, outcome)
        self.offered |= blending.offered_members(name, fits, self.material.corpus)
        self.tried[name] = _Candidate(fits, merit, time.time() - began)
        if timed and len(self.offered) >= 1.8 * self._blending[1] + 2:
            self._blend_so_far()  # to learn what the last one will cost

    def _affordable(self, trial: Trial, share: float) -> bool:
        forecast = self._forecaster.forecast(trial)
        return forecast.fits_in_memory and forecast.seconds < share * self._time_left()

    def _time_left(self) -> float:
        """For fitting: what scoring one more candidate and finishing will take is set aside."""
        refits = [candidate.fits.splits[BLIND_REFIT] for candidate in self.tried.values()]
        sizes = sorted(size_of(refit.kept) for refit in refits)[-_LIKELY_MEMBERS:]
        scoring_once = min(candidate.scoring_seconds for candidate in self.tried.values())
        seconds, members = self._blending
        blending_once = seconds * ((len(self.offered) + 2) / members) ** 1.1
        reserve = _SECONDS_TO_FINISH + _SECONDS_A_MEGABYTE * sum(sizes) / 1e6
        reserve += _SECONDS_A_ROW * len(self.material.corpus.texts)
        reserve += 2.5 * scoring_once + (len(self.trial.fold_numbers) + 1) * blending_once
        return self.began + self.model.budget - reserve - time.time()

    def _blend_so_far(self) -> tuple[float, dict[str, float]]:
        """Its log loss, which only steers the search, and its members' shares."""
        began = time.time()
        members = [fits.held_out for fits in self.offered.values()]
        calibrator = scoring.calibrator_for(self.material.folds(self.trial), members)
        rows = np.ones(len(calibrator.targets), np.bool_)
        calibration = blending.weigh(calibrator, rows)
        shares: dict[str, float] = defaultdict(float)
        for name, share in zip(self.offered, calibrator.shares(calibration).tolist(), strict=True):
            shares[name.split()[0]] += share
        self._blending = time.time() - began, len(members)
        return calibrator.loss(rows, calibration), {name: s for name, s in shares.items() if s}

    def _finish(self, remarks: list[str]) -> Outcome:
        """Each fold is scored by a blend chosen on the other folds, among all candidates."""
        names, folds = list(self.offered), self.material.folds(self.trial)
        logits = [fits.held_out for fits in self.offered.values()]
        cv, calibration = scoring.score_folds(
            folds,
            logits,
            partial(blending.blend, self.metric),
            self.metric,
            self.trial.calibration_weights(folds.corpus, not folds.corpus.multilabel),
        )
        used = np.flatnonzero(calibration.weights)
        members = [self.offered[names[place]] for place in used]
        self.lab.score_test(members)
        chosen = ", ".join(names[place] for place in used)
        remarks.append(f"Tried {len(self.tried)} candidates, and blended: {chosen}.")
        if untried := [name for name in self.passed_over if "@" not in name]:
            remarks.append(f"A larger model.budget would also try: {', '.join(untried)}.")
        exact = self.request.derive(self.trial.overrides | {"model.candidates": list(self.tried)})
        return Outcome(
            exact, self.material, members, cv, calibration.of_members(used), tuple(remarks)
        )
