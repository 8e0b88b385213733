"""Runs a study's experiments as ordinary sweeps, and gathers one report."""

from textclf.config.plan import Plan
from textclf.config.studies import Study
from textclf.driver.main import execute
from textclf.driver.run_log import Say
from textclf.driver.trials import LoggedTrial
from textclf.reporting.page import Page, Section
from textclf.reporting.study.blocks import study_blocks
from textclf.reporting.study.results import StudyRun
from textclf.tracking.tracker import Host


def run_study(study: Study, host: Host, say: Say) -> tuple[Page, int]:
    """Run every experiment. Returns the report, and how many trials failed."""
    sections, failures = [Section("About", study.about)], 0
    earlier: dict[str, list[StudyRun]] = {}
    for experiment in study.experiments:
        trials: list[LoggedTrial] = []
        if experiment.plan is not None:
            say([f"{experiment.title}: {len(experiment.plan.trials)} runs"])
            trials = _run_in_order(experiment.plan, host)
        runs = [StudyRun(trial.run.entry, trial.result) for trial in trials if trial.result]
        earlier[experiment.title] = [StudyRun(run.entry, None) for run in runs]
        failed = [f"FAILED {t.run.name}: {t.run.tags['error']}" for t in trials if t.error]
        failures += len(failed)
        say([*failed])
        blocks = [block for spec in experiment.show for block in study_blocks(spec, runs, earlier)]
        sections.append(Section(experiment.title, [*blocks, *failed]))
    return Page(study.title, sections), failures


def _run_in_order(plan: Plan, host: Host) -> list[LoggedTrial]:
    trials = execute(plan, host, lambda blocks: None, keep_trials=True).trials
    return sorted(trials, key=lambda logged: plan.trials.index(logged.trial))
