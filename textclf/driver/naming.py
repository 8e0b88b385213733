"""The names that trials and their settings have in MLflow and on a leaderboard."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from textclf.base.cells import one_line
from textclf.comparison.boards import varying
from textclf.data.corpus import Corpus
from textclf.experiment.trial import Trial

_IN_DATA_NAME = re.compile(r"dataset(\.(\w*path|text|label|label_separator))?")
_LONGEST_NAME, _LONGEST_LABEL = 60, 30
_SELF_EVIDENT = re.compile(r"(model|optimizer|vectorizer|dataset)\.(?!(seed|model|path)$)")
_SAYS_LITTLE = re.compile(r"(train|training|data|dataset|all|labell?ed|export)\b", re.IGNORECASE)


def logged_params(trial: Trial) -> dict[str, str]:
    """A trial's params, spelt as on the command line."""
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        for key, value in trial.params.items()
    }


def names_of(trials: Sequence[Trial]) -> dict[Trial, str]:
    """Name each trial by the settings that tell it from the others.

    If that is too long for MLflow to show, a name leaves out the values that most trials on its
    data set have, and starts with the settings that vary most.
    """
    params = {trial: logged_params(trial) for trial in trials}
    keys = sorted(varying(list(params.values())), key=lambda key: key == "dataset")
    names = {trial: name_of(trial, keys) for trial in trials}
    if len(trials) == 1 or max(map(len, names.values())) <= _LONGEST_NAME:
        return names
    keys.sort(key=lambda key: -len({own[key] for own in params.values() if key in own}))
    counts = Counter((own["dataset"], *item) for own in params.values() for item in own.items())
    for trial, own in params.items():
        data = own["dataset"]
        half = counts[data, "dataset", data] / 2
        unusual = [k for k in keys if k == "dataset" or counts[data, k, own.get(k, "")] <= half]
        names[trial] = " ".join(_settings(trial, unusual)) or names[trial]
    return names


def name_of(trial: Trial, keys: Sequence[str]) -> str:
    """Name a trial by these settings; with none, by its model, changed settings and data."""
    changed = [key.lstrip("+") for key in trial.overrides]
    changed = [key for key in changed if key != "model" and not _IN_DATA_NAME.fullmatch(key)]
    alone = [trial.params["model"], *_settings(trial, changed), "on", data_name(trial)]
    return " ".join(_settings(trial, keys) or alone)


def data_name(trial: Trial) -> str:
    """The name of the public data set; or of the file, with any label column that was named."""
    if trial.params["dataset"] != "file":
        return str(trial.params["dataset"])
    path = Path(trial.params["dataset.path"]).expanduser()
    name = (
        f"{path.resolve().parent.name}/{path.name}" if _SAYS_LITTLE.match(path.name) else path.name
    )
    label = trial.params["dataset.label"]
    if label == "label":
        return name
    columns = ", ".join(map(str, label)) if isinstance(label, list | tuple) else str(label)
    return f"{name} ({one_line(columns, _LONGEST_LABEL)})"


def ranking_name(trial: Trial, corpus: Corpus) -> str:
    """Equal for runs that are scored on the same texts and labels."""
    return f"{data_name(trial)} #{corpus.scored_digest[:6]}"


def _settings(trial: Trial, keys: Sequence[str]) -> list[str]:
    spelt, settings = logged_params(trial), []
    for key in [key for key in keys if key in spelt]:
        value = trial.params[key]
        shown = f"{value:.4g}" if isinstance(value, float) else spelt[key]
        settings.append(f"{_SELF_EVIDENT.sub('', key, count=1)}={shown}")
    return settings
