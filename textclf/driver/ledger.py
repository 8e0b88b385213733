"""The bookkeeping of a sweep, whether its trials are listed or searched for."""

from collections.abc import Iterable

from textclf.comparison.boards import Entry, Influences
from textclf.config.plan import Skipped
from textclf.driver.run_log import Run, RunLog
from textclf.driver.trials import LoggedTrial
from textclf.experiment.result import TrialResult
from textclf.experiment.trial import Trial
from textclf.metrics.scores import oriented
from textclf.tracking.records import KEY

_INFLUENCES_KEPT = 10**6


class SweepLedger:
    """Records which of a sweep's trials are finished, failed or skipped, and which lead."""

    def __init__(self, log: RunLog, parent: Run, skipped: list[Skipped], keep_trials: bool) -> None:
        self.parent, self.skipped = parent, skipped
        self.failures: list[Run] = []
        self.kept: list[LoggedTrial] = []
        # These three are by the trial's key.
        self.trials: dict[str, Trial] = {}
        self.finished: dict[str, Run] = {}
        self.influences: dict[str, Influences] = {}  # the first few, so as not to read them back
        # By the folds' digest. Only these fits are kept, so memory does not grow with the trials.
        self.leaders: dict[str, tuple[Run, TrialResult]] = {}
        self._log, self._keep_trials = log, keep_trials

    def adopt(self, entries: Iterable[Entry]) -> None:
        """Count these runs, which another process logged, as finished."""
        self.finished |= {entry.tags[KEY]: Run.of(entry) for entry in entries}

    def add(self, logged: LoggedTrial) -> None:
        """Record a trial that has just been fitted, and end its run."""
        if self._keep_trials:
            self.kept.append(logged)
        result, run = logged.result, logged.run
        if result is None:
            self.failures.append(run)
            return
        self._log.end_trial(run, result)
        self.finished[logged.trial.key] = run
        cv = result.cv
        if cv is None or not result.refitted:
            return
        if len(self.finished) * len(cv.rows) < _INFLUENCES_KEPT:
            row_numbers = result.corpus.row_numbers[cv.rows]
            self.influences[logged.trial.key] = Influences(row_numbers, cv.clusters, cv.influences)
        leader = self.leaders.get(result.folds.digest)
        if leader is None or _merit(result) > _merit(leader[1]):
            self.leaders[result.folds.digest] = run, result


def _merit(result: TrialResult) -> float:
    return oriented(result.metric, result.metrics[f"cv/{result.metric}"])
