"""How much of a search's budget is left for fitting."""

import time
from dataclasses import dataclass, field

from textclf.experiment.budget import pace
from textclf.experiment.fits import TrialFits
from textclf.splits.folds import PERMUTED_ROWS, Folds

# What finishing takes besides scoring: the report, and writing the model and predictions.
# In steps of Python and in copies of the model, which `pace` times on this machine.
_STEPS_TO_FINISH, _STEPS_A_ROW, _COPIES_OF_THE_MODEL = 8e6, 10, 6
_LIKELY_MEMBERS = 4
_BLENDS_FOR_A_CASCADE = 3  # to choose its share


@dataclass(eq=False)
class SearchClock:
    """Sets aside what scoring one more candidate and finishing will take, as far as it has seen."""

    folds: Folds
    deadline: float  # on the clock of `time.time`
    set_aside: float = 0.0  # seconds, for a candidate that comes last
    _tried: list[TrialFits] = field(default_factory=list)
    _scoring_seconds: list[float] = field(default_factory=list)
    _n_members: int = 0
    _blending: tuple[float, int] = 0.0, 1  # the seconds that the latest blend took, and its members

    def note_candidate(self, fits: TrialFits, scoring_seconds: float, n_members: int) -> None:
        """`n_members` are all that a blend can now have."""
        self._tried.append(fits)
        self._scoring_seconds.append(scoring_seconds)
        self._n_members = n_members

    def note_blend(self, seconds: float) -> None:
        self._blending = seconds, self._n_members

    @property
    def needs_a_blend(self) -> bool:
        """Whether the latest had too few members to tell what the last will cost."""
        return self._n_members >= 1.8 * self._blending[1] + 2

    def seconds_left(self) -> float:
        reserve = self._to_blend() + self._to_report() + 2.5 * min(self._scoring_seconds)
        return self.deadline - reserve - self.set_aside - time.time()

    def _to_blend(self) -> float:
        seconds, n_members = self._blending
        has_encoder = any(fits.encoder for fits in self._tried)
        n_blends = len(self.folds) + 1 + _BLENDS_FOR_A_CASCADE * has_encoder
        return float(n_blends * seconds * ((self._n_members + 2) / n_members) ** 1.1)

    def _to_report(self) -> float:
        corpus = self.folds.corpus
        sizes = sorted(fits.member.scorer.nbytes for fits in self._tried)
        seconds = (_STEPS_TO_FINISH + _STEPS_A_ROW * len(corpus.texts)) * pace.seconds_a_step()
        seconds += _COPIES_OF_THE_MODEL * sum(sizes[-_LIKELY_MEMBERS:]) * pace.seconds_a_byte()
        # It scores some held-out rows once for each column.
        folds_permuted = min(PERMUTED_ROWS / corpus.n_train, 1) * self.folds.count
        predicting = max(fits.splits[0].seconds["predict"] for fits in self._tried)
        return seconds + len(corpus.texts.columns) * folds_permuted * predicting
