"""model=auto: try a portfolio within a budget, tune what helps, and blend."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from textclf.base.errors import EncoderError, IncompatibleError, SettingError
from textclf.base.progress import progress
from textclf.calibration.base import NEGLIGIBLE
from textclf.config.building import Builder
from textclf.driver.candidates import (
    UNSURE,
    Candidate,
    entries_for,
    is_urgent,
    pipelines_of,
    self_training_remark,
    suits,
)
from textclf.driver.cascade import CascadePlanner, Lineup
from textclf.driver.extra_weight import choose_extra_weight
from textclf.evaluation.out_of_fold import OutOfFold
from textclf.experiment.budget.clock import SearchClock
from textclf.experiment.budget.forecast import Forecaster
from textclf.experiment.fits import TrialFits
from textclf.experiment.result import TrialResult
from textclf.experiment.runner import TrialRunner
from textclf.experiment.stacking import BOOSTED_TREES, seconds_to_boost, stacked_on
from textclf.experiment.trial import AutoTrial, PipelineTrial, Trial
from textclf.features.encoders.encoder import check_installed
from textclf.metrics.scores import oriented

_TUNING_FACTOR, _TUNING_STEPS, _TUNED_MEMBERS = 3.0, 3, 4
_SELF_TRAINED_MEMBERS = 3
_BOOSTING_SHARE, _EXTRA_WEIGHT_SHARE = 0.4, 0.15  # of the budget
_FIRST_ROUND_SHARE, _PRETRAINED_SHARE = 0.4, 0.8  # of the time left


@dataclass(frozen=True, eq=False)
class _Tried:
    fits: TrialFits
    merit: tuple[float, float]  # by the metric, then by log loss


class AutoSearch:
    """Runs one `AutoTrial`. `report` is told of each candidate, as it is scored or fails."""

    def __init__(
        self,
        runner: TrialRunner,
        builder: Builder,
        trial: AutoTrial,
        began: float,
        report: Callable[[TrialFits, TrialResult | None], None] = lambda *candidate: None,
    ) -> None:
        if trial.auto.embeddings:
            check_installed()
        if not trial.fold_numbers:
            raise SettingError(
                "model=auto chooses by cross-validation, so it needs cv.folds of 2 or more."
            )
        named = pipelines_of(builder, trial) if trial.auto.encoder else []
        if named and not any(pipeline.learner.vectorizer.is_pretrained for pipeline in named):
            raise SettingError(
                "model.encoder has no effect: none of the candidates has an encoder."
            )
        self.runner, self.builder, self.trial = runner, builder, trial
        self.settings, self.portfolio = trial.auto, trial.portfolio
        self.began, self.report = began, report
        self.folds = runner.corpora.folds(trial)
        self.corpus = self.folds.corpus
        self.metric = trial.evaluation.metric_for(self.corpus)
        self.tried: dict[Candidate, _Tried] = {}
        self.offered: dict[TrialFits, Candidate] = {}  # the members that a blend can have
        self.passed_over: list[Candidate] = []
        self._too_dear: list[Candidate] = []  # pretrained entries, with every saving
        self._remarks: dict[str, None] = {}
        self._forecaster = Forecaster(runner, trial)
        self._cascade = CascadePlanner(runner, trial, self._best_cheap)
        self._clock = SearchClock(self.folds, began + self.settings.budget)
        self._first_error: Exception | None = None

    def run(self, survives_interrupt: bool) -> TrialResult:
        """Search and blend. If it `survives_interrupt`, Ctrl-C gives the best blend so far."""
        try:
            with progress("Searching", self.settings.budget) as advance:
                shown = self.began
                for candidate, share in self._schedule():
                    self._try(candidate, share)
                    now = time.time()
                    advance(now - shown)
                    shown = now
        except KeyboardInterrupt:
            if not (survives_interrupt and self.tried):
                raise
            self._remarks["Interrupted: this is the best so far."] = None
        if not self.tried:
            raise self._first_error or SettingError(
                "No candidate of the portfolio suits this data."
            )
        return self._finish()

    def _schedule(self) -> Iterator[tuple[Candidate, float | None]]:
        """The portfolio in its order; then tuning; then what was too dear to go before that.

        Each candidate comes with the share of the time left that it may take.
        """
        if self.settings.candidates:
            yield from ((Candidate.parse(name), None) for name in self.settings.candidates)
            return
        self._clock.set_aside = self._seconds_to_boost()
        until = self.began + _EXTRA_WEIGHT_SHARE * self.settings.budget
        extra = choose_extra_weight(self.runner, self.builder, self.trial, until)
        self._remarks |= dict.fromkeys(filter(None, [extra.remark]))
        yield from self._first_round(extra.weight)
        yield from ((candidate, 1.0) for candidate in self._self_training())
        dear, self.passed_over = self.passed_over, []
        # Where the cheap candidates alone filled the budget, a new kind gains more than tuning.
        is_kind_first = len(dear) > len(self.tried) / 2
        rest = chain(dear, self._tuning()) if is_kind_first else chain(self._tuning(), dear)
        yield from ((candidate, 1.0) for candidate in rest)
        if self._clock.set_aside and self.tried:
            self._clock.set_aside = 0.0
            yield Candidate(BOOSTED_TREES), 1.0

    def _first_round(self, extra_weight: float | None) -> Iterator[tuple[Candidate, float]]:
        for name in entries_for(self.corpus, self.portfolio, self.settings.embeddings):
            candidate = Candidate(name, extra_weight=extra_weight)
            if self.tried and self._clock.seconds_left() <= 0:  # even composing its config is slow
                self.passed_over.append(candidate)
                continue
            try:
                learner = candidate.trial(self.builder, self.trial).learner
            except IncompatibleError:
                continue
            if not learner.vectorizer.is_pretrained:
                may_take_all = is_urgent(self.corpus, self.portfolio[name])
                yield candidate, 1.0 if may_take_all else _FIRST_ROUND_SHARE
            elif self.settings.embeddings and (affordable := self._within_budget(candidate)):
                yield affordable, 1.0

    def _seconds_to_boost(self) -> float:
        """0 if there is nothing to boost on, or it would take too much of the budget."""
        if not self.corpus.texts.columns or not suits(self.corpus, "few_labels"):
            return 0.0
        n_splits = len(self.trial.fold_numbers) + 1
        seconds = seconds_to_boost(self.corpus, n_splits, self.runner.pool.size)
        if seconds < _BOOSTING_SHARE * self.settings.budget:
            return seconds
        self._too_dear.append(Candidate(BOOSTED_TREES))
        return 0.0

    def _within_budget(self, entry: Candidate) -> Candidate | None:
        """A pretrained entry, with the mildest saving that makes it affordable."""
        if not self.tried:
            return entry
        options = [entry, *(replace(entry, savings=(name,)) for name in self.trial.savings)]
        trials = {option: option.trial(self.builder, self.trial) for option in options}
        encoded = [option for option in options if self.runner.has_encoding(trials[option])]
        with self._unless_unusable():
            for option in encoded or options:
                if self._clock.seconds_left() <= 0:
                    break
                if option.savings != (UNSURE,):
                    if self._affordable(trials[option], _PRETRAINED_SHARE):
                        return option
                elif share := self._cascade.affordable_share(
                    trials[option],
                    self._forecaster,
                    lambda: _PRETRAINED_SHARE * self._clock.seconds_left(),
                ):
                    return replace(entry, unsure_share=share)
            self._too_dear.append(entry)
        return None

    def _best_cheap(self) -> TrialFits | None:
        """The candidate without an encoder that has the least log loss."""
        cheap = [one for one in self.tried.values() if not one.fits.encoder]
        return max(cheap, key=lambda one: one.merit[1]).fits if cheap else None

    @contextmanager
    def _unless_unusable(self) -> Iterator[None]:
        """Leaves out a candidate that does not suit the data, or whose encoder cannot be had."""
        try:
            yield
        except IncompatibleError:
            pass
        except EncoderError as error:
            self._remarks[f"WARNING: an embedding was left out. {error}"] = None

    def _self_training(self) -> list[Candidate]:
        """The best candidates so far, trained on the unlabelled texts as well."""
        if self.corpus.unlabelled is None:
            return []
        able = [
            c
            for c, one in self.tried.items()
            if one.fits.trial.learner.model.handles_weights and not c.unsure_share
        ]
        able.sort(key=lambda candidate: self.tried[candidate].merit, reverse=True)
        return [replace(one, is_self_trained=True) for one in able[:_SELF_TRAINED_MEMBERS]]

    def _tuning(self) -> Iterator[Candidate]:
        """The blend's main members, for as long as that helps."""
        if not self.tried or self._clock.seconds_left() <= 0:
            return
        loss, shares = self._blend_so_far()
        for member, share in shares.most_common(_TUNED_MEMBERS):
            yield from self._tuned(member)
            if self._clock.seconds_left() <= 0:
                return
            before = loss
            loss, _ = self._blend_so_far()
            if loss > (1 - NEGLIGIBLE) * before and share < max(shares.values()):
                return

    def _tuned(self, candidate: Candidate) -> Iterator[Candidate]:
        entry = self.portfolio[candidate.entry]
        if (key := entry.get("tune")) is None:
            return
        for factor in _TUNING_FACTOR, 1 / _TUNING_FACTOR:
            best = candidate
            for step in range(1, _TUNING_STEPS + 1):
                tuned = replace(candidate, value=float(f"{entry[key] * factor**step:.3g}"))
                yield tuned
                if tuned not in self.tried or self.tried[tuned].merit <= self.tried[best].merit:
                    break
                best = tuned
            if best != candidate:
                return

    def _try(self, candidate: Candidate, share: float | None) -> None:
        """Fit it, if it should take under this `share` of the time left. None sets no limit."""
        # The first candidate always runs: any budget must give a model.
        share = share if self.tried else None
        fits = None
        try:
            with self._unless_unusable():
                fits = self._fit(candidate, share)
        except TimeoutError:
            self.passed_over.append(candidate)
        if fits is not None:
            self._score(candidate, fits)
        if share and self._clock.needs_a_blend:
            self._blend_so_far()

    def _fit(self, candidate: Candidate, share: float | None) -> TrialFits:
        if share and self._clock.seconds_left() <= 0:
            raise TimeoutError
        base: Sequence[TrialFits] = ()
        if candidate.entry == BOOSTED_TREES:
            trial, base = self._stacked()
        else:
            trial = candidate.trial(self.builder, self.trial)
            trial.check_against(self.corpus)
            if share and not candidate.unsure_share and not self._affordable(trial, share):
                raise TimeoutError
        deadline = time.monotonic() + self._clock.seconds_left() if share else None
        if candidate.unsure_share:
            fits = self._cascade.fit(trial, candidate.unsure_share, deadline)
        else:
            (fits,) = self.runner.fit([trial], deadline=deadline, more_to_come=True)
        return replace(fits, name=str(candidate), rests_on=base)

    def _stacked(self) -> tuple[PipelineTrial, Sequence[TrialFits]]:
        """The trial of the boosted trees, and the members of the blend that they read."""
        if not (self.tried and self.corpus.texts.columns and suits(self.corpus, "few_labels")):
            raise SettingError(
                f"{BOOSTED_TREES} comes after other candidates, and needs dataset.features and at "
                "most 500 labels."
            )
        blend = TrialResult.of(self.runner.corpora, self.trial, list(self.offered), scores=False)
        return stacked_on(blend, self._exactly(*self.tried, BOOSTED_TREES)), blend.members

    def _exactly(self, *candidates: Candidate | str) -> Trial:
        """The trial that tries these, whatever the budget."""
        names = list(map(str, candidates))
        return self.builder.trial(self.trial.overrides | {"model.candidates": names})

    def _score(self, candidate: Candidate, fits: TrialFits) -> None:
        if fits.error is not None:
            self._first_error = self._first_error or fits.error
            self.report(fits, None)
            if self.settings.candidates:
                raise fits.error
            return
        # Without its refit it has no test score, which nobody may choose by.
        began = time.time()
        share = candidate.unsure_share
        alone = self._cascade.with_gate(fits, share) if share else Lineup([fits])
        members = [member.without_refit() for member in alone.members]
        result = TrialResult.of(self.runner.corpora, fits.trial, members, cascade=alone.cascade)
        assert result.cv is not None
        merit = oriented(self.metric, result.cv.values[self.metric]), -result.cv.values["log_loss"]
        self.report(fits, result)
        self.offered[fits] = candidate
        if self.corpus.task.can_standardize(self.corpus.n_classes) and not fits.rests_on:
            self.offered[fits.standardized()] = candidate
        self.tried[candidate] = _Tried(fits, merit)
        self._clock.note_candidate(fits, time.time() - began, len(self.offered))

    def _affordable(self, trial: PipelineTrial, share: float) -> bool:
        forecast = self._forecaster.forecast(trial)
        return forecast.fits_in_memory and forecast.seconds < share * self._clock.seconds_left()

    def _blend_so_far(self) -> tuple[float, Counter[Candidate]]:
        """Its log loss, which only steers the search, and its members' shares."""
        began = time.time()
        calibrator = OutOfFold.of(self.folds, [fits.held_out for fits in self.offered]).calibrator()
        rows = np.ones(len(calibrator.labels), np.bool_)
        calibration, shares = calibrator.weigh(rows), Counter[Candidate]()
        for member, share in zip(
            self.offered.values(), calibrator.shares(calibration), strict=True
        ):
            shares[member] += share
        self._clock.note_blend(time.time() - began)
        return calibrator.loss(rows, calibration), +shares

    def _finish(self) -> TrialResult:
        lineup, trial = self._cascade.lineup(list(self.offered)), self._exactly(*self.tried)
        result = TrialResult.of(self.runner.corpora, trial, lineup.members, cascade=lineup.cascade)
        if lineup.cascade and not result.encoders:  # they added nothing, so nothing is deferred
            lineup = Lineup([fits for fits in self.offered if not fits.encoder])
            result = TrialResult.of(self.runner.corpora, trial, lineup.members)
        blended = ", ".join(fits.name for fits in result.members)
        remarks = [*self._remarks, f"Tried {len(self.tried)} candidates, and blended: {blended}."]
        if lineup.cascade:
            remarks.append(lineup.remark)
        if any(candidate.is_self_trained for candidate in self.tried):
            remarks.append(self_training_remark(result))
        if untried := [str(one) for one in self._too_dear + self.passed_over if one.value is None]:
            remarks.append(f"A larger model.budget would also try: {', '.join(untried)}.")
        return replace(result, remarks=tuple(remarks))
