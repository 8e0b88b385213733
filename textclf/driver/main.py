"""Runs a plan: the scripts, `textclf.train` and the studies all come through `execute`."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from textclf.base.errors import ModelError, SettingError
from textclf.base.files import scratch_folder
from textclf.comparison.boards import Board
from textclf.config.plan import Plan
from textclf.data.corpus import Corpus
from textclf.driver.auto_rows import with_affordable_rows
from textclf.driver.candidates import pipelines_of
from textclf.driver.naming import names_of
from textclf.driver.run_log import Run, RunLog, Say
from textclf.driver.sweep import Sweep
from textclf.driver.trials import LoggedTrial, fit_alone, run_trials
from textclf.experiment.corpus_cache import CorpusCache
from textclf.experiment.result import TrialResult
from textclf.experiment.runner import TrialRunner
from textclf.experiment.trial import Trial
from textclf.inference.format.saved import check_destination
from textclf.reporting import summary
from textclf.reporting.data_summary import describe_data
from textclf.reporting.verdict import for_terminal
from textclf.tracking.location import Destination, destination_for
from textclf.tracking.tracker import Host, Tracker


@dataclass(frozen=True, eq=False)
class PlanResult:
    """What running a plan gave. For a sweep, `result` is the winner's, if it had to be fitted."""

    run: Run
    result: TrialResult | None
    boards: list[Board] = field(default_factory=list)
    failures: int = 0
    trials: list[LoggedTrial] = field(default_factory=list)
    winning_trial: Trial | None = None
    link: str | None = None
    experiment: str = ""


def execute(
    plan: Plan, host: Host, say: Say, began: float | None = None, keep_trials: bool = False
) -> PlanResult:
    """Fit, score and log a plan's trials. `keep_trials` returns the result of each in a sweep."""
    _check_output(plan)
    tracker = Tracker(host, destination_for(plan.tracking.experiment))
    with _opened(plan, tracker, say, began or time.time()) as (runner, log):
        plan = log.plan = with_affordable_rows(plan, runner.corpora, log.began, say)
        _load_data(plan, runner.corpora, say)
        if plan.sweep is None:
            done = _run_single(runner, log)
        else:
            done = _run_sweep(runner, log, keep_trials)
        link = log.tracker.send("link", done.run.handle)
        experiment = log.tracker.send("named_experiment")
    return replace(done, link=link.result(), experiment=experiment.result()[1])


def fit_unlogged(plan: Plan, corpus: Corpus | None = None, scores: bool = True) -> TrialResult:
    """Fit the plan's one trial without MLflow, on this corpus or else its own."""
    (trial,) = plan.trials
    with plan.executor.open() as pool:
        corpora = None if corpus is None else CorpusCache.holding(corpus, trial)
        runner = TrialRunner(pool, corpora)
        trial.check_against(runner.corpora.corpus(trial))
        return fit_alone(runner, plan.builder, trial, scores)


def _check_output(plan: Plan) -> None:
    """Before any work: that the model could be saved where it is wanted."""
    if plan.output is None:
        return
    check_destination(Path(plan.output).expanduser())
    for trial in [trial for asked in plan.trials for trial in pipelines_of(plan.builder, asked)]:
        try:
            trial.learner.model.check_saveable()
        except ModelError as error:
            raise ModelError(f"{error} Leave out output to score it without saving.") from error


def _load_data(plan: Plan, corpora: CorpusCache, say: Say) -> None:
    with_folds = {corpora.overlap(trial) for trial in plan.trials if trial.fold_count}
    for overlap in dict.fromkeys([corpora.overlap(trial) for trial in plan.trials]):
        say(describe_data(overlap, overlap in with_folds))
    splits_by_seed = defaultdict(set)
    for trial in plan.trials:
        splits_by_seed[trial.evaluation.seed, trial.dataset.seed].add(corpora.folds(trial).digest)
    if plan.output is not None and any(len(splits) > 1 for splits in splits_by_seed.values()):
        raise SettingError(
            "output takes one winner, and this sweep has one for each data set and split."
        )


@contextmanager
def _opened(
    plan: Plan, tracker: Tracker, say: Say, began: float
) -> Iterator[tuple[TrialRunner, RunLog]]:
    """The workers and the store. However the block ends, no run is left open."""
    status_of_open_runs = "FAILED"
    with scratch_folder() as scratch:
        log = RunLog(plan, tracker, say, scratch, began)
        try:
            tracker.check_usable()
            with plan.executor.open() as pool:
                yield TrialRunner(pool), log
        except KeyboardInterrupt:
            status_of_open_runs = "KILLED"
            raise
        finally:
            tracker.close(status_of_open_runs)
        if tracker.failure is not None:
            raise log.rescue(tracker.failure) from tracker.failure
        if log.undelivered is not None:
            raise log.undelivered


def _run_single(runner: TrialRunner, log: RunLog) -> PlanResult:
    (trial,) = log.plan.trials
    trial.check_against(runner.corpora.corpus(trial))
    log.tracker.open()  # only now, so that a mistake leaves no new store behind
    (logged,) = run_trials(runner, log, names_of([trial]), None)
    result = logged.result
    if result is None:
        assert logged.error is not None
        raise logged.error
    log.say(["", *summary.describe_fit(result), *for_terminal(result)])
    saved = log.publish(logged.run, result)
    log.end(logged.run)
    log.suggest(result)
    log.deliver(logged.run, saved)
    return PlanResult(logged.run, result)


def _run_sweep(runner: TrialRunner, log: RunLog, keep_trials: bool) -> PlanResult:
    sweep = Sweep(runner, log, keep_trials)
    sweep.run(partial(_run_launched, log.plan, log.tracker.destination))
    ledger = sweep.ledger
    return PlanResult(
        ledger.parent,
        sweep.winner,
        sweep.boards,
        len(ledger.failures),
        ledger.kept,
        sweep.winning_trial,
    )


def _run_launched(plan: Plan, destination: Destination, parent: str, index: int) -> None:
    """One trial of a sweep, in a process that a Hydra launcher started. It logs for itself."""
    trial = plan.trials[index]
    names = {trial: names_of(plan.trials)[trial]}
    with _opened(plan, Tracker(Host(), destination), lambda blocks: None, time.time()) as (
        runner,
        log,
    ):
        (logged,) = run_trials(runner, log, names, Run(parent, ""))
        if logged.result is not None:
            log.end_trial(logged.run, logged.result)
