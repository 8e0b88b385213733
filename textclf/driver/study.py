"""Runs a study's experiments as ordinary sweeps, and gathers one report."""

from dataclasses import dataclass
from typing import Any

from textclf.driver.main import execute
from textclf.driver.request import Request
from textclf.driver.session import Say
from textclf.driver.trials import Ended
from textclf.reporting.page import Page, Section
from textclf.reporting.study.blocks import study_blocks
from textclf.reporting.study.results import Result
from textclf.tracking.tracker import Host


@dataclass(frozen=True, eq=False)
class Experiment:
    title: str
    request: Request | None  # None if it only sums up earlier experiments
    show: list[Any]


@dataclass(frozen=True, eq=False)
class Study:
    title: str
    about: list[str]
    experiments: list[Experiment]


def run_study(study: Study, host: Host, say: Say) -> tuple[Page, int]:
    """The report, and how many trials failed."""
    sections, earlier, failures = [Section("About", study.about)], {}, 0
    for experiment in study.experiments:
        ended: list[Ended] = []
        if (request := experiment.request) is not None:
            say([f"{experiment.title}: {len(request.trials)} runs"])
            failures += execute(request, host, lambda blocks: None, watch=ended.append).failures
            ended.sort(key=lambda one: request.trials.index(one.trial))
        results = [Result(one.run.entry, one.outcome) for one in ended if one.outcome]
        earlier[experiment.title] = [Result(result.entry, None) for result in results]
        failed = [f"FAILED {one.run.name}: {one.run.tags['error']}" for one in ended if one.error]
        say([*failed])
        blocks = [
            block for spec in experiment.show for block in study_blocks(spec, results, earlier)
        ]
        sections.append(Section(experiment.title, [*blocks, *failed]))
    return Page(study.title, sections), failures
