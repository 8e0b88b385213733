"""The one road: the scripts, the Python API and the studies all run through `execute`."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from textclf.base.errors import ModelError, SettingError
from textclf.base.files import scratch_folder
from textclf.data.corpus import Corpus
from textclf.driver.request import Request
from textclf.driver.session import Run, Say, Session
from textclf.driver.sweep import Sweep
from textclf.driver.trials import Ended, fit_alone, names_of, run_trials
from textclf.evaluation.comparison import Board
from textclf.experiment.lab import Lab
from textclf.experiment.outcome import Outcome
from textclf.inference.saved import check_destination
from textclf.reporting import summary
from textclf.reporting.data_summary import describe_data
from textclf.tracking.tracker import Host, InProcess, Tracker


@dataclass(frozen=True, eq=False)
class Finished:
    """`outcome` is the single run's, or the winner's if the sweep had to fit it."""

    run: Run
    link: str | None
    outcome: Outcome | None
    boards: list[Board] = field(default_factory=list)
    failures: int = 0


def execute(
    request: Request,
    host: Host,
    say: Say,
    began: float | None = None,
    watch: Callable[[Ended], None] = lambda ended: None,
) -> Finished:
    """`watch` sees each trial of a sweep as it ends."""
    if request.output is not None:
        check_destination(Path(request.output).expanduser())
        for trial in request.trials:
            try:
                trial.model.check_saveable()
            except ModelError as error:
                raise ModelError(f"{error} Leave out output to score it without saving.") from error
    with _session(request, host, say, began or time.time()) as session:
        dealt = [session.lab.material(trial).folds(trial) for trial in request.trials]
        for overlap in dict.fromkeys(folds.overlap for folds in dealt):
            say(describe_data(overlap))
        by_seed = defaultdict(set)
        for trial, folds in zip(request.trials, dealt, strict=True):
            by_seed[trial.evaluation.seed, trial.dataset.seed].add(folds.digest)
        if request.output is not None and any(len(digests) > 1 for digests in by_seed.values()):
            raise SettingError(
                "output takes one winner, and this sweep has one for each data set and split."
            )
        outcome: Outcome | None
        if request.sweep is None:
            run, outcome, boards, failures = *_run_single(session), list[Board](), 0
        else:
            sweep = Sweep(session, watch)
            sweep.run(partial(_run_launched, request))
            run, outcome, boards, failures = (
                sweep.parent,
                sweep.winner,
                sweep.boards,
                len(sweep.failures),
            )
        link = session.tracker.send("link", run.handle)
    return Finished(run, link.result(), outcome, boards, failures)


def fit_unlogged(request: Request, corpus: Corpus) -> Outcome:
    """The request's one trial, on this corpus."""
    (trial,) = request.trials
    trial.check_against(corpus)
    with request.executor.open() as pool:
        lab = Lab(pool)
        lab.adopt(trial, corpus)
        return fit_alone(lab, request, trial)


@contextmanager
def _session(request: Request, host: Host, say: Say, began: float) -> Iterator[Session]:
    tracker, status = Tracker(host, request.tracking.experiment), "FAILED"
    tracker.send("warm_up")
    with scratch_folder() as scratch:
        try:
            tracker.check_usable()
            with request.executor.open() as pool:
                yield (session := Session(request, Lab(pool), tracker, say, scratch, began))
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            tracker.close(status)
        if tracker.failure is not None:
            raise session.rescue(tracker.failure) from tracker.failure


def _run_single(session: Session) -> tuple[Run, Outcome]:
    (trial,) = session.request.trials
    trial.check_against(session.lab.material(trial).corpus)
    (ended,) = run_trials(session, names_of([trial]), None)
    if ended.outcome is None:
        assert ended.error is not None
        raise ended.error
    outcome = ended.outcome
    session.say(
        [
            "",
            *summary.describe_fit(outcome),
            *summary.scores(outcome),
            "",
            *summary.coverage(outcome),
        ]
    )
    saved = session.publish(ended.run, outcome)
    session.end(ended.run)
    session.deliver(saved)
    return ended.run, outcome


def _run_launched(request: Request, parent: str, index: int) -> None:
    """One trial of a sweep, in a process that a Hydra launcher started. It logs for itself."""
    trial = request.trials[index]
    with _session(request, InProcess(), lambda blocks: None, time.time()) as session:
        for ended in run_trials(session, {trial: names_of(request.trials)[trial]}, Run(parent, "")):
            if ended.outcome is not None:
                session.end_trial(ended.run, ended.outcome)
