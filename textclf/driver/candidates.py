"""The candidates of model=auto, by name.

A name is a portfolio's entry, then any changes to it, each after a `+`: a way to save time on the
encoder, or `self_trained`. `@value` at its end sets what the entry tunes.
"""

from contextlib import suppress

from textclf.base.errors import IncompatibleError, SettingError, suggest
from textclf.config.building import Builder
from textclf.experiment.blending import SELF_TRAINED
from textclf.experiment.trial import AutoTrial, PipelineTrial, Trial

_NOT_SETTINGS = "tune", "when"


def entry_of(name: str) -> str:
    """The portfolio's entry that a candidate comes from."""
    return name.partition("@")[0].partition("+")[0]


def candidate_trial(builder: Builder, trial: AutoTrial, name: str) -> PipelineTrial:
    """The trial that a candidate's name stands for."""
    untuned, _, value = name.partition("@")
    entry, *changes = untuned.split("+")
    if entry not in trial.portfolio:
        raise SettingError(f"The portfolio has no {entry}. {suggest(entry, trial.portfolio)}")
    settings = {"optimizer.tol": trial.config["portfolio_tol"], "vectorizer.class_names": True}
    settings |= trial.portfolio[entry]
    for change in set(changes) - {SELF_TRAINED}:
        if change not in trial.savings:
            raise SettingError(f"{name} has an unknown part. {suggest(change, trial.savings)}")
        settings |= trial.savings[change]
    if trial.auto.encoder:
        if "vectorizer.model" in settings:
            raise IncompatibleError(f"{entry} has its own encoder, and model.encoder is set.")
        settings["vectorizer.model"] = trial.auto.encoder
    try:
        if value:
            settings[settings.get("tune", "")] = float(value)
        settings = {key: settings[key] for key in settings if key not in _NOT_SETTINGS}
        candidate = builder.variant(trial, settings)
    except IncompatibleError:
        raise
    except ValueError as error:
        raise SettingError(f"The candidate {name} cannot be made: {error}") from error
    return candidate.with_self_training() if SELF_TRAINED in changes else candidate


def pipelines_of(builder: Builder, trial: Trial) -> list[PipelineTrial]:
    """The pipelines that a trial may fit: itself, or the candidates of model=auto."""
    if isinstance(trial, PipelineTrial):
        return [trial]
    assert isinstance(trial, AutoTrial)
    pipelines = []
    for name in trial.auto.candidates or trial.portfolio:
        with suppress(IncompatibleError):
            pipelines.append(candidate_trial(builder, trial, name))
    return pipelines
