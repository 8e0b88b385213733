"""Where model=auto asks its encoders only about the rows that the n-grams are least sure of."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from textclf.base.errors import SettingError
from textclf.calibration.cascade import Cascade
from textclf.experiment.budget.forecast import Forecaster
from textclf.experiment.cascade.gate import Gate
from textclf.experiment.cascade.share import SHARES, least_share
from textclf.experiment.fits import TrialFits
from textclf.experiment.runner import TrialRunner
from textclf.experiment.trial import AutoTrial, PipelineTrial

_FEWEST_ROWS = 2_000  # with fewer, CV cannot show that a cascade loses nothing
_FEWEST_TO_LEARN_FROM, _FEWEST_A_CLASS = 500, 10


@dataclass(frozen=True, eq=False)
class Lineup:
    """The members to blend, in order; and how they form a cascade, if they do."""

    members: Sequence[TrialFits]
    cascade: Cascade | None = None
    share: float = 1.0  # of the rows, which the encoders see

    @property
    def remark(self) -> str:
        return (
            f"A cascade: only the {self.share:.0%} of rows that {self.members[0].name} is least "
            "sure of go to the encoder."
        )


class CascadePlanner:
    """`best_cheap` gives the best candidate so far that has no encoder. It becomes the gate."""

    def __init__(
        self, runner: TrialRunner, trial: AutoTrial, best_cheap: Callable[[], TrialFits | None]
    ) -> None:
        self._runner, self._trial, self._best_cheap = runner, trial, best_cheap
        self._folds = runner.corpora.folds(trial)
        self._corpus = corpus = self._folds.corpus
        self._is_possible = corpus.task.has_rival_classes and not corpus.texts.columns
        self._gate: Gate | None = None
        self._share: float | None = None  # the least that any candidate was trained on
        self._embedded: set[Hashable] = set()

    def affordable_share(
        self, trial: PipelineTrial, forecaster: Forecaster, seconds: Callable[[], float]
    ) -> float | None:
        """The most rows that this pipeline could learn from, in the time that is left."""
        if not (self._trial.auto.cascade and self._can_choose_rows()):
            return None
        fewest = max(_FEWEST_TO_LEARN_FROM, _FEWEST_A_CLASS * self._corpus.n_classes)
        shares = [share for share in SHARES if share * self._corpus.n_train >= fewest]
        for share in [self._share] if self._share else reversed(shares):
            # At least the share itself is embedded. To know how much more takes some fits.
            if not self._is_affordable(trial, forecaster, share, share, seconds()):
                continue
            embedded = len(self._chosen_gate().rows_to_embed(share)) / len(self._corpus.texts)
            if self._is_affordable(trial, forecaster, share, embedded, seconds()):
                return share
        return None

    def fit(self, trial: PipelineTrial, share: float, deadline: float | None) -> TrialFits:
        """Train on the rows that the gate is least sure of."""
        if not (trial.learner.vectorizer.is_pretrained and self._can_choose_rows()):
            raise SettingError(
                "A candidate for the unsure rows has an encoder, and comes after one without. It "
                "needs one class a row with no order, no columns, and at least 3 shuffled folds."
            )
        fits = self._chosen_gate().fit_on_unsure(trial, share, deadline)
        self._share = min(share, self._share or 1)
        self._embedded.add(trial.learner.encoding_key)
        return fits

    def with_gate(self, fits: TrialFits, share: float) -> Lineup:
        """A candidate of `fit` has no score without the gate."""
        gate = self._chosen_gate()
        return Lineup([gate.fits, fits], Cascade(1, gate.threshold(share)), share)

    def lineup(self, offered: Sequence[TrialFits]) -> Lineup:
        """For the final blend."""
        dear = [fits for fits in offered if fits.encoder]
        may_pay = self._trial.auto.cascade and self._corpus.n_train >= _FEWEST_ROWS
        if not (self._share or (may_pay and self._is_possible and 0 < len(dear) < len(offered))):
            return Lineup(offered)
        if not self._share:  # a better gate may have come since
            self._gate = None
        gate = self._chosen_gate()
        cheap = [gate.fits, *(f for f in offered if not f.encoder and f is not gate.fits)]
        share = least_share(gate, self._trial, cheap, dear, self._share or 1.0)
        if share == 1:
            return Lineup(offered)
        threshold = gate.threshold(share)
        members = [*cheap, *(gate.deferred_only(fits, threshold) for fits in dear)]
        return Lineup(members, Cascade(len(cheap), threshold), share)

    def _can_choose_rows(self) -> bool:
        is_shuffled = self._corpus.times is None and self._folds.count >= 3
        return self._is_possible and is_shuffled and self._best_cheap() is not None

    def _chosen_gate(self) -> Gate:
        if self._gate is None:
            fits = self._best_cheap()
            assert fits is not None
            self._gate = Gate(self._runner, self._folds, fits)
        return self._gate

    def _is_affordable(
        self,
        trial: PipelineTrial,
        forecaster: Forecaster,
        share: float,
        embedded: float,
        seconds: float,
    ) -> bool:
        embedded = 0.0 if trial.learner.encoding_key in self._embedded else embedded
        forecast = forecaster.of_pretrained(trial, share, embedded)
        return forecast.fits_in_memory and forecast.seconds < seconds
