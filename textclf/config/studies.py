"""A study's YAML, as one sweep for each of its experiments."""

from dataclasses import replace
from typing import Any

import yaml

from textclf.base.errors import SettingError, suggest
from textclf.config.building import Builder
from textclf.config.composer import CONF
from textclf.config.overrides import Grid
from textclf.config.planning import as_grid, plan
from textclf.driver.study import Experiment, Study

_FOLDER = CONF / "study"


def study_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def plan_study(name: str, overrides: Grid) -> Study:
    if name not in study_names():
        raise SettingError(f"There is no study {name}. {suggest(name, study_names())}")
    spec: dict[str, Any] = yaml.safe_load((_FOLDER / f"{name}.yaml").read_bytes())
    # The report needs each trial's predictions, so none is taken from an earlier run.
    whole: Grid = {"tracking.experiment": [name], **overrides, "tracking.resume": [False]}
    builder, experiments = Builder(), []
    for own in spec["experiments"]:
        request = None
        if "grids" in own:
            grids = [as_grid(spec["settings"] | grid) for grid in own["grids"]]
            request = replace(
                plan(builder, whole, True, "textclf train", grids), sweep=own["title"]
            )
        experiments.append(Experiment(own["title"], request, own["show"]))
    return Study(spec["title"], spec["about"], experiments)
