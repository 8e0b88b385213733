"""A study's YAML, as one sweep for each of its experiments."""

from dataclasses import dataclass, replace
from typing import Any

import yaml

from textclf.base.errors import SettingError, suggest
from textclf.config.building import Builder
from textclf.config.composer import CONF
from textclf.config.overrides import Grid
from textclf.config.plan import Plan
from textclf.config.planning import as_grid, make_plan

_FOLDER = CONF / "study"


@dataclass(frozen=True, eq=False)
class Experiment:
    """One section of a study: a sweep, and the tables and figures to show of it."""

    title: str
    plan: Plan | None  # None if it only sums up earlier experiments
    show: list[Any]


@dataclass(frozen=True, eq=False)
class Study:
    """A published study, ready to run."""

    title: str
    about: list[str]
    experiments: list[Experiment]


def study_names() -> list[str]:
    """The names that `textclf reproduce` takes."""
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def plan_study(name: str, overrides: Grid) -> Study:
    """Plan every experiment, with `overrides` applied to each of its runs."""
    if name not in study_names():
        raise SettingError(f"There is no study {name}. {suggest(name, study_names())}")
    spec: dict[str, Any] = yaml.safe_load((_FOLDER / f"{name}.yaml").read_bytes())
    # The report needs each trial's predictions, so none is taken from an earlier run.
    whole: Grid = {"tracking.experiment": [name], **overrides, "tracking.resume": [False]}
    builder, experiments = Builder(), []
    for experiment in spec["experiments"]:
        plan = None
        if "grids" in experiment:
            grids = [as_grid(spec["settings"] | grid) for grid in experiment["grids"]]
            plan = replace(
                make_plan(builder, whole, True, "textclf train", grids), sweep=experiment["title"]
            )
        experiments.append(Experiment(experiment["title"], plan, experiment["show"]))
    return Study(spec["title"], spec["about"], experiments)
