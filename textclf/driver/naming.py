"""The names that trials and their settings have in MLflow and on a leaderboard."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from textclf.evaluation.comparison import varying
from textclf.experiment.trial import Trial

_IN_DATA_NAME = re.compile(r"dataset(\.(\w*path|text|label|label_separator))?")
_SAYS_LITTLE = re.compile(r"(train|training|data|dataset|all|labell?ed|export)\b", re.IGNORECASE)


def logged_params(trial: Trial) -> dict[str, str]:
    """A trial's params, spelt as on the command line."""
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        for key, value in trial.params.items()
    }


def names_of(trials: Sequence[Trial]) -> dict[Trial, str]:
    """Name each trial by the settings that tell it from the others."""
    keys = varying([logged_params(trial) for trial in trials])
    return {trial: name_of(trial, keys) for trial in trials}


def name_of(trial: Trial, keys: Sequence[str]) -> str:
    """Name a trial by these settings; with none, by its model, changed settings and data."""
    changed = [key.lstrip("+") for key in trial.overrides]
    changed = [key for key in changed if key != "model" and not _IN_DATA_NAME.fullmatch(key)]
    alone = [trial.params["model"], *_settings(trial, changed), "on", data_name(trial)]
    return " ".join(_settings(trial, keys) or alone)


def data_name(trial: Trial) -> str:
    """The name of the public data set, or of the file: with its folder, if it says little."""
    if trial.params["dataset"] != "file":
        return str(trial.params["dataset"])
    path = Path(trial.params["dataset.path"]).expanduser()
    if _SAYS_LITTLE.match(path.name):
        return f"{path.resolve().parent.name}/{path.name}"
    return path.name


def _settings(trial: Trial, keys: Sequence[str]) -> list[str]:
    spelt, settings = logged_params(trial), []
    for key in [key for key in keys if key in spelt]:
        value = trial.params[key]
        shown = f"{value:.4g}" if isinstance(value, float) else spelt[key]
        settings.append(f"{key.removeprefix('model.').removeprefix('optimizer.')}={shown}")
    return settings
