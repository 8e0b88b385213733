"""The names that trials have in MLflow and on a leaderboard."""

from collections.abc import Sequence
from pathlib import Path

from textclf.driver.recording import logged_params
from textclf.evaluation.comparison import varying
from textclf.experiment.trial import Trial


def names_of(trials: Sequence[Trial]) -> dict[Trial, str]:
    """Name each trial by the settings that tell it from the others."""
    keys = varying([logged_params(trial) for trial in trials])
    return {trial: name_of(trial, keys) for trial in trials}


def name_of(trial: Trial, keys: Sequence[str]) -> str:
    """Name a trial by these settings; if it has none of them, by its model and data."""
    spelt, settings = logged_params(trial), []
    for key in [key for key in keys if key in spelt]:
        value = trial.params[key]
        shown = f"{value:.4g}" if isinstance(value, float) else spelt[key]
        settings.append(f"{key.removeprefix('model.').removeprefix('optimizer.')}={shown}")
    return " ".join(settings) or f"{spelt['model']} on {data_name(trial)}"


def data_name(trial: Trial) -> str:
    """The name of the trial's file, or of its public data set."""
    choice = trial.params["dataset"]
    return Path(trial.params["dataset.path"]).name if choice == "file" else str(choice)
