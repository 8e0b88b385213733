"""Runs trials, and logs each as it ends. A single run is one trial with no parent."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

from textclf.base.progress import progress
from textclf.config.building import Builder
from textclf.driver.auto import AutoSearch
from textclf.driver.candidates import SELF_TRAINED, self_training_remark
from textclf.driver.run_log import Run, RunLog
from textclf.experiment.fits import TrialFits, distinct_fits
from textclf.experiment.result import TrialResult
from textclf.experiment.runner import TrialRunner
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
    searches = [trial for trial in names if isinstance(trial, AutoTrial)]
    pipelines = [cast(PipelineTrial, trial) for trial in names if trial not in searches]
    for offered in _fit_pipelines(runner, pipelines, shows_progress=True):
        yield log_fits(runner, log, offered, names[offered[0].trial], parent)
    for trial in searches:
        yield _run_auto(runner, log, trial, names[trial], parent)


def fit_alone(
    runner: TrialRunner, builder: Builder, trial: Trial, scores: bool = True
) -> TrialResult:
    """Fit one trial, with nothing logged. Without `scores`, its `cv` may be left out."""
    if isinstance(trial, AutoTrial):
        return AutoSearch(runner, builder, trial, time.time()).run(survives_interrupt=False)
    (offered,) = _fit_pipelines(runner, [cast(PipelineTrial, trial)], shows_progress=False)
    return _result_of(runner, offered, scores or trial.decision.goal.is_set)


def candidates_of(runner: TrialRunner, trial: PipelineTrial) -> list[PipelineTrial]:
    """The trial; and with unlabelled texts, its self-trained twin, with which it is blended."""
    has_twin = runner.corpora.corpus(trial).unlabelled is not None
    return [trial, trial.with_self_training()] if has_twin else [trial]


def _fit_pipelines(
    runner: TrialRunner, trials: list[PipelineTrial], shows_progress: bool
) -> Iterator[list[TrialFits]]:
    """The fits of each trial's candidates, as soon as all are in."""
    together = {one: group for t in trials for group in [candidates_of(runner, t)] for one in group}
    n_fits, done = sum(len(trial.fold_numbers) + 1 for trial in together), {}
    with progress("Fitting", n_fits, shown=shows_progress and bool(trials)) as advance:
        for fits in runner.fit(list(together), advance=advance):
            done[fits.trial] = fits
            if all(one in done for one in together[fits.trial]):
                yield [done.pop(one) for one in together[fits.trial]]


def _result_of(runner: TrialRunner, offered: list[TrialFits], scores: bool = True) -> TrialResult:
    for fits in offered:
        fits.name = SELF_TRAINED if fits.trial.is_self_trained else "labelled rows"
    result = TrialResult.of(runner.corpora, offered[0].trial, offered, scores)
    return replace(result, remarks=(self_training_remark(result),)) if offered[1:] else result


def log_fits(
    runner: TrialRunner, log: RunLog, offered: list[TrialFits], name: str, parent: Run | None
) -> LoggedTrial:
    """Score the fits of a pipeline's candidates, and log them as a run."""
    trial = offered[0].trial
    spent = sum(sum(fit.seconds.values()) for fit in distinct_fits(offered))
    run = log.start(name, trial.key, parent, began=time.time() - spent if parent else log.began)
    try:
        result = _result_of(runner, offered)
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

    def log_candidate(fits: TrialFits, result: TrialResult | None) -> None:
        child = log.start(fits.name, fits.trial.key, run, CANDIDATE)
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
    log.write(run, RunRecord(tags={"candidates": ",".join(map(str, search.tried))}))
    return LoggedTrial(trial, run, result)
