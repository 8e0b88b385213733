"""model=auto: try a portfolio within a budget, tune what helps, and blend."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from textclf.base import pace
from textclf.base.errors import EncoderError, IncompatibleError, SettingError, suggest
from textclf.base.progress import progress
from textclf.config.building import Builder
from textclf.driver.candidates import candidate_trial, entry_of, pipelines_of
from textclf.evaluation.folds import BLIND_REFIT
from textclf.evaluation.metrics import oriented
from textclf.evaluation.out_of_fold import OutOfFold
from textclf.experiment import blending
from textclf.experiment.forecast import Forecaster
from textclf.experiment.result import TrialResult
from textclf.experiment.runner import TrialFits, TrialRunner
from textclf.experiment.trial import AutoTrial, PipelineTrial
from textclf.features.encoders.encoder import check_installed

_TUNING_FACTOR, _TUNING_STEPS, _TUNED_MEMBERS = 3.0, 3, 4
# What finishing takes besides scoring: the report, and writing the model and predictions.
# In steps of Python and in copies of the model, which `pace` times on this machine.
_STEPS_TO_FINISH, _STEPS_A_ROW, _COPIES_OF_THE_MODEL = 8e6, 10, 6
_SELF_TRAINED_MEMBERS = 3
_FEW_ROWS = 30  # a class, on average
_LIKELY_MEMBERS = 4
_FIRST_ROUND_SHARE, _PRETRAINED_SHARE = 0.4, 0.8  # of the time left


@dataclass(frozen=True, eq=False)
class _Candidate:
    fits: TrialFits
    merit: tuple[float, float]  # by the metric, then by log loss
    scoring_seconds: float


class AutoSearch:
    """Runs one `AutoTrial`. `report` is told of each candidate, as it is scored or fails."""

    def __init__(
        self,
        runner: TrialRunner,
        builder: Builder,
        trial: AutoTrial,
        began: float,
        report: Callable[[str, TrialFits, TrialResult | None], None] = lambda *candidate: None,
    ) -> None:
        if trial.auto.embeddings:
            check_installed()
        if not trial.fold_numbers:
            raise SettingError(
                "model=auto chooses by cross-validation, so it needs cv.folds of 2 or more."
            )
        named = pipelines_of(builder, trial) if trial.auto.encoder else []
        if named and not any(pipeline.learner.is_pretrained for pipeline in named):
            raise SettingError(
                "model.encoder has no effect: none of the candidates has an encoder."
            )
        self.runner, self.builder, self.trial = runner, builder, trial
        self.settings, self.portfolio = trial.auto, trial.portfolio
        self.began, self.report = began, report
        self.folds = runner.corpora.folds(trial)
        self.corpus = self.folds.corpus
        self.metric = trial.evaluation.metric_for(self.corpus)
        self.tried: dict[str, _Candidate] = {}
        self.offered: dict[str, TrialFits] = {}  # the members that a blend can have
        self.passed_over: list[str] = []
        self._too_dear: list[str] = []  # pretrained entries, with every saving
        self._remarks: dict[str, None] = {}
        self._forecaster = Forecaster(runner, trial)
        self._blending = 0.0, 1  # the seconds that the latest blend took, and its members
        self._first_error: Exception | None = None

    def run(self, survives_interrupt: bool) -> TrialResult:
        """Search and blend. If it `survives_interrupt`, Ctrl-C gives the best blend so far."""
        try:
            with progress("Searching", self.settings.budget) as advance:
                shown = self.began
                for name, share in self._schedule():
                    self._try(name, share)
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

    def _schedule(self) -> Iterator[tuple[str, float | None]]:
        """The portfolio in its order; then tuning; then what was too dear to go before that.

        Each name comes with the share of the time left that it may take.
        """
        if self.settings.candidates:
            yield from ((name, None) for name in self.settings.candidates)
            return
        for name, entry in self.portfolio.items():
            if not self._suits(entry.get("when")):
                continue
            try:
                learner = candidate_trial(self.builder, self.trial, name).learner
            except IncompatibleError:
                continue
            if not learner.is_pretrained:
                yield name, _FIRST_ROUND_SHARE
            elif self.settings.embeddings and (affordable := self._within_budget(name)):
                yield affordable, 1.0
        yield from ((name, 1.0) for name in self._self_training())
        dear, self.passed_over = self.passed_over, []
        # Where the cheap candidates alone filled the budget, a new kind gains more than tuning.
        if len(dear) > len(self.tried) / 2:
            yield from ((name, 1.0) for name in dear)
            dear = []
        yield from ((name, 1.0) for name in self._tuning())
        yield from ((name, 1.0) for name in dear)

    def _suits(self, when: str | None) -> bool:
        """Whether the data is of the kind that an entry is for."""
        kinds = {
            None: True,
            "few_rows": self.corpus.n_train <= _FEW_ROWS * self.corpus.n_classes,
            "few_labels": not self.corpus.has_many_labels,
            "many_labels": self.corpus.has_many_labels,
        }
        if when not in kinds:
            raise SettingError(
                f"when={when} is not known. {suggest(str(when), filter(None, kinds))}"
            )
        return kinds[when]

    def _within_budget(self, entry: str) -> str | None:
        """A pretrained entry's name, with the mildest saving that makes it affordable."""
        names = [entry, *(f"{entry}+{saving}" for saving in self.trial.savings)]
        trials = {name: candidate_trial(self.builder, self.trial, name) for name in names}
        if not self.tried:
            return entry
        encoded = [name for name in names if self.runner.has_encoding(trials[name])]
        try:
            for name in encoded or names:
                if self._time_left() > 0 and self._affordable(trials[name], _PRETRAINED_SHARE):
                    return name
        except IncompatibleError:
            return None
        except EncoderError as error:
            self._remarks[f"WARNING: an embedding was left out. {error}"] = None
            return None
        self._too_dear.append(entry)
        return None

    def _self_training(self) -> Iterator[str]:
        """The best candidates so far, trained on the unlabelled texts as well."""
        if self.corpus.unlabelled is None:
            return
        able = [
            name for name, one in self.tried.items() if one.fits.trial.learner.model.handles_weights
        ]
        by_merit = sorted(able, key=lambda name: self.tried[name].merit, reverse=True)
        yield from (f"{name}+{blending.SELF_TRAINED}" for name in by_merit[:_SELF_TRAINED_MEMBERS])

    def _tuning(self) -> Iterator[str]:
        """The blend's main members, for as long as that helps."""
        if not self.tried or self._time_left() <= 0:
            return
        loss, shares = self._blend_so_far()
        for name in sorted(shares, key=lambda name: -shares[name])[:_TUNED_MEMBERS]:
            yield from self._tuned(name)
            if self._time_left() <= 0:
                return
            before = loss
            loss, _ = self._blend_so_far()
            if loss > (1 - blending.NEGLIGIBLE) * before and shares[name] < max(shares.values()):
                return

    def _tuned(self, name: str) -> Iterator[str]:
        entry = self.portfolio[entry_of(name)]
        key = entry.get("tune")
        if key is None:
            return
        for factor in _TUNING_FACTOR, 1 / _TUNING_FACTOR:
            best = name
            for step in range(1, _TUNING_STEPS + 1):
                tuned = f"{name}@{entry[key] * factor**step:.3g}"
                yield tuned
                if tuned not in self.tried or self.tried[tuned].merit <= self.tried[best].merit:
                    break
                best = tuned
            if best != name:
                return

    def _try(self, name: str, share: float | None) -> None:
        """Fit it, if it should take under this `share` of the time left. None sets no limit."""
        # The first candidate always runs: any budget must give a model.
        timed = bool(self.tried) and share is not None
        if timed and self._time_left() <= 0:
            self.passed_over.append(name)
            return
        try:
            trial = candidate_trial(self.builder, self.trial, name)
            trial.check_against(self.corpus)
            if timed and not self._affordable(trial, share or 1.0):
                raise TimeoutError
            deadline = time.monotonic() + self._time_left() if timed else None
            folds = [*trial.fold_numbers, BLIND_REFIT]
            (fits,) = self.runner.fit([trial], folds, deadline=deadline, more_to_come=True)
        except IncompatibleError:
            return
        except EncoderError as error:
            self._remarks[f"WARNING: an embedding was left out. {error}"] = None
            return
        except TimeoutError:
            self.passed_over.append(name)
            return
        if fits.error is not None:
            self._first_error = self._first_error or fits.error
            self.report(name, fits, None)
            if self.settings.candidates:
                raise fits.error
            return
        began = time.time()
        result = TrialResult.of(fits, self.folds)
        assert result.cv is not None
        merit = (
            oriented(self.metric, result.cv.values[self.metric]),
            -result.cv.values["log_loss"],
        )
        self.report(name, fits, result)
        self.offered |= blending.offered_members(name, fits, self.corpus)
        self.tried[name] = _Candidate(fits, merit, time.time() - began)
        if timed and len(self.offered) >= 1.8 * self._blending[1] + 2:
            self._blend_so_far()  # to learn what the last one will cost

    def _affordable(self, trial: PipelineTrial, share: float) -> bool:
        forecast = self._forecaster.forecast(trial)
        return forecast.fits_in_memory and forecast.seconds < share * self._time_left()

    def _time_left(self) -> float:
        """For fitting: what scoring one more candidate and finishing will take is set aside."""
        refits = [candidate.fits.splits[BLIND_REFIT] for candidate in self.tried.values()]
        sizes = sorted(refit.member.nbytes for refit in refits if refit.member)[-_LIKELY_MEMBERS:]
        scoring_once = min(candidate.scoring_seconds for candidate in self.tried.values())
        seconds, members = self._blending
        blending_once = seconds * ((len(self.offered) + 2) / members) ** 1.1
        reserve = (_STEPS_TO_FINISH + _STEPS_A_ROW * len(self.corpus.texts)) * pace.seconds_a_step()
        reserve += _COPIES_OF_THE_MODEL * sum(sizes) * pace.seconds_a_byte()
        reserve += 2.5 * scoring_once + (len(self.trial.fold_numbers) + 1) * blending_once
        return self.began + self.settings.budget - reserve - time.time()

    def _blend_so_far(self) -> tuple[float, dict[str, float]]:
        """Its log loss, which only steers the search, and its members' shares."""
        began = time.time()
        members = [fits.held_out for fits in self.offered.values()]
        calibrator = OutOfFold.of(self.folds, members).calibrator()
        rows = np.ones(len(calibrator.targets), np.bool_)
        calibration = blending.weigh(calibrator, rows)
        shares: dict[str, float] = defaultdict(float)
        for name, share in zip(self.offered, calibrator.shares(calibration).tolist(), strict=True):
            shares[name.split()[0]] += share
        self._blending = time.time() - began, len(members)
        return calibrator.loss(rows, calibration), {name: s for name, s in shares.items() if s}

    def _finish(self) -> TrialResult:
        exact = self.builder.trial(self.trial.overrides | {"model.candidates": list(self.tried)})
        result = blending.blended_result(self.runner, exact, self.offered)
        self.runner.score_test(result.members)
        remarks = [*self._remarks]
        remarks.append(
            f"Tried {len(self.tried)} candidates, and blended: {', '.join(result.shares)}."
        )
        if any(blending.SELF_TRAINED in name for name in self.tried):
            remarks.append(blending.self_training_remark(result))
        untried = [name for name in self._too_dear + self.passed_over if "@" not in name]
        if untried:
            remarks.append(f"A larger model.budget would also try: {', '.join(untried)}.")
        return replace(result, remarks=tuple(remarks))
