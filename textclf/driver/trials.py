"""Runs trials, and logs each as it ends. A single run is one trial with no parent."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from textclf.base.progress import progress
from textclf.config.building import Builder
from textclf.driver.auto import AutoSearch
from textclf.driver.run_log import Run, RunLog
from textclf.experiment.blending import result_of
from textclf.experiment.result import TrialResult
from textclf.experiment.runner import TrialFits, TrialRunner
from textclf.experiment.trial import AutoTrial, PipelineTrial, Trial
from textclf.tracking.records import CANDIDATE, RunRecord

_ABOUT_A_CANDIDATE = "One candidate of model=auto. The report and the model are in its parent run."


@dataclass(frozen=True, eq=False)
class LoggedTrial:
    """A trial with its run, and its result or error. With a result, the run is still open."""

    trial: Trial
    run: Run
    result: TrialResult | None = None
    error: Exception | None = None


def run_trials(
    runner: TrialRunner, log: RunLog, names: dict[Trial, str], parent: Run | None
) -> Iterator[LoggedTrial]:
    """Fit and log the named trials: all pipelines together, then each search of model=auto."""
    pipelines = [trial for trial in names if isinstance(trial, PipelineTrial)]
    n_fits = sum(len(trial.fold_numbers) + 1 for trial in pipelines)
    with progress("Fitting", n_fits, shown=bool(pipelines)) as advance:
        for fits in runner.fit(pipelines, advance=advance):
            yield log_fits(runner, log, fits, names[fits.trial], parent)
    for trial in names:
        if isinstance(trial, AutoTrial):
            yield _run_auto(runner, log, trial, names[trial], parent)


def fit_alone(
    runner: TrialRunner, builder: Builder, trial: Trial, scored: bool = True
) -> TrialResult:
    """Fit one trial, with nothing logged. Unless `scored`, its `cv` may be left out."""
    if isinstance(trial, AutoTrial):
        return AutoSearch(runner, builder, trial, time.time()).run(survives_interrupt=False)
    assert isinstance(trial, PipelineTrial)
    (fits,) = runner.fit([trial])
    # A rule takes its threshold from the scores.
    if scored or trial.decision.rule.has_goal or runner.corpora.corpus(trial).unlabelled:
        return result_of(runner, fits)
    return TrialResult.unscored(fits, runner.corpora.folds(trial))


def log_fits(
    runner: TrialRunner, log: RunLog, fits: TrialFits, name: str, parent: Run | None
) -> LoggedTrial:
    """Score a pipeline's fits, and log them as a run."""
    trial = fits.trial
    spent = sum(sum(fit.seconds.values()) for fit in fits.splits.values())
    run = log.start(name, trial.key, parent, began=time.time() - spent if parent else log.began)
    try:
        result = result_of(runner, fits)
    except Exception as error:
        log.fail(run, trial, runner.corpora.corpus(trial), error)
        return LoggedTrial(trial, run, error=error)
    log.record(run, trial, result, None if parent else time.time() - log.began)
    return LoggedTrial(trial, run, result)


def _run_auto(
    runner: TrialRunner, log: RunLog, trial: AutoTrial, name: str, parent: Run | None
) -> LoggedTrial:
    began = time.time() if parent else log.began
    run = log.start(name, trial.key, parent, began=began)

    def log_candidate(name: str, fits: TrialFits, result: TrialResult | None) -> None:
        child = log.start(name, fits.trial.key, run, CANDIDATE)
        if result is None:
            assert fits.error is not None
            log.fail(child, fits.trial, runner.corpora.corpus(trial), fits.error)
        else:
            log.record(child, fits.trial, result, brief=True)
            log.write(child, RunRecord(tags=log.description(_ABOUT_A_CANDIDATE)))
            log.end(child)

    try:
        search = AutoSearch(runner, log.plan.builder, trial, began, log_candidate)
        # In a sweep, Ctrl-C is meant for the sweep.
        result = search.run(survives_interrupt=parent is None)
    except Exception as error:
        log.fail(run, trial, runner.corpora.corpus(trial), error)
        return LoggedTrial(trial, run, error=error)
    log.record(run, trial, result, time.time() - began)
    log.write(run, RunRecord(tags={"candidates": ",".join(search.tried)}))
    return LoggedTrial(trial, run, result)
