"""Everything that the driver is asked to do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from textclf.base.errors import SettingError
from textclf.base.settings import Count, Positive, Settings
from textclf.experiment.executors import Executor
from textclf.experiment.trial import Trial


@dataclass(frozen=True)
class Tracking(Settings):
    section = "tracking"

    experiment: str
    save_all: bool
    resume: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.experiment.strip():
            raise SettingError("tracking.experiment needs a name.")


@dataclass(frozen=True)
class Search(Settings):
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
            if not ((values and isinstance(values, list)) or _is_range(values)):
                raise SettingError(
                    f"sweep.space: {key} needs a list of choices, or a range such as "
                    "{low: 0.1, high: 10, log: true}."
                )


def _is_range(values: Any) -> bool:
    if not isinstance(values, dict) or set(values) - {"log"} != {"low", "high"}:
        return False
    low, high = values["low"], values["high"]
    numbers = isinstance(low, int | float) and isinstance(high, int | float)
    return numbers and low <= high and (low > 0 or not values.get("log"))


@dataclass(frozen=True)
class Skipped:
    settings: str
    reason: str


@dataclass(frozen=True, eq=False)
class Request:
    """A single run has one trial and no `sweep`. A search has one, from which it derives more."""

    trials: Sequence[Trial]
    tracking: Tracking
    executor: Executor
    output: str | None
    derive: Callable[[dict[str, Any]], Trial]  # the trial with these overrides
    vary: Callable[[Trial, dict[str, Any]], Trial]  # another pipeline on a trial's data and folds
    command: Callable[[Trial], str]  # the command line that runs a trial alone
    sweep: str | None = None
    search: Search | None = None
    skipped: list[Skipped] = field(default_factory=list)
    # Calls a function with each of these numbers, through a Hydra launcher.
    launch: Callable[[Callable[[int], None], list[int]], None] | None = None
