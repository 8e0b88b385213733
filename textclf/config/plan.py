"""A plan: everything that the driver is asked to do, with every setting checked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from textclf.base.errors import SettingError
from textclf.base.settings import Count, Positive, Settings
from textclf.config.building import Builder
from textclf.config.hydra_app import Launcher
from textclf.config.overrides import command_line
from textclf.config.tree import flatten
from textclf.experiment.executors import Executor
from textclf.experiment.trial import Trial
from textclf.tracking.records import is_reserved

_LONGEST_NOTE = 2000
_TAG_NAME = re.compile(r"\w[\w -]{0,99}(\.[\w -]{1,70}){0,2}")


@dataclass(frozen=True)
class Tracking(Settings):
    """Where runs are logged, and how much of them."""

    section = "tracking"

    experiment: str | None
    name: str | None
    note: str | None
    tags: dict[str, Any]
    save_all: bool
    resume: bool
    include_encoder: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, value in ("experiment", self.experiment), ("name", self.name):
            if value is not None and not value.strip():
                raise SettingError(f"tracking.{key} needs a name.")
        if len(self.note or "") > _LONGEST_NOTE:
            raise SettingError(f"tracking.note is past the limit of {_LONGEST_NOTE:,} characters.")
        for key in self.run_tags:
            if not _TAG_NAME.fullmatch(key):
                raise SettingError(
                    f"tracking.tags: MLflow refuses the name {key!r}. Use letters, digits, "
                    "spaces, - and _."
                )
            if is_reserved(key):
                raise SettingError(
                    f"tracking.tags: textclf sets {key} itself. Choose another name."
                )

    @property
    def run_tags(self) -> dict[str, str]:
        """The tags as MLflow stores them."""
        return {key: str(value) for key, value in flatten(self.tags).items()}


@dataclass(frozen=True)
class Search(Settings):
    """A space of settings for Optuna to search, and its budget."""

    section = "sweep"

    trials: Count | None
    seconds: Positive | None
    prune: bool
    space: dict[str, Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.trials is None and self.seconds is None:
            raise SettingError("A search needs a budget: set sweep.trials or sweep.seconds.")
        for key, values in self.space.items():
            if not _can_be_drawn_from(values):
                raise SettingError(
                    f"sweep.space: {key} needs a list of choices, or a range such as "
                    "{low: 0.1, high: 10, log: true}."
                )


def is_range(value: Any) -> bool:
    """Whether a value is written as a range: `low`, `high` and perhaps `log`."""
    return isinstance(value, dict) and set(value) - {"log"} == {"low", "high"}


def _can_be_drawn_from(values: Any) -> bool:
    if not is_range(values):
        return isinstance(values, list) and len(values) > 0
    low, high = values["low"], values["high"]
    are_numbers = isinstance(low, int | float) and isinstance(high, int | float)
    return are_numbers and low <= high and (low > 0 or not values.get("log"))


@dataclass(frozen=True)
class Skipped:
    """A point of a sweep whose parts do not fit together."""

    settings: str
    reason: str


@dataclass(frozen=True, eq=False)
class Plan:
    """The trials to run, and where. A single run has one trial and no `sweep`.

    A search has one trial too, and makes the others with the `builder`.
    """

    trials: Sequence[Trial]
    tracking: Tracking
    executor: Executor
    output: str | None
    builder: Builder
    program: str  # the command, without its settings
    sweep: str | None = None
    search: Search | None = None
    skipped: list[Skipped] = field(default_factory=list)
    launcher: Launcher | None = None

    def command(self, trial: Trial) -> str:
        """The command line that runs this trial alone."""
        return command_line(self.program, trial.overrides)
