"""The parts of the command line that Hydra answers itself: help, --cfg, --info and launchers."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import hydra
from hydra._internal.utils import get_args_parser
from hydra.types import RunMode

from textclf.base.errors import SettingError
from textclf.config.composer import GROUPS, HYDRA_VERSION, Composer, Sources

_ANSWERED_BY_HYDRA = "help", "hydra_help", "cfg", "info", "shell_completion"
_TRIAL = "launched_trial"


def parse_flags(arguments: list[str], program: str) -> argparse.Namespace:
    """Hydra's own flags, which may stand anywhere among the overrides."""
    parser = get_args_parser()
    parser.prog = program
    return parser.parse_intermixed_args(arguments)


def is_question(flags: argparse.Namespace) -> bool:
    return any(getattr(flags, name) for name in _ANSWERED_BY_HYDRA)


def question_flags(flags: argparse.Namespace) -> list[str]:
    spelt = []
    for name in *_ANSWERED_BY_HYDRA, "resolve", "package":
        if value := getattr(flags, name):
            spelt.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}"))
    return spelt


def is_for_hydra(override: str) -> bool:
    return override.lstrip("+~").startswith(("hydra.", "hydra/"))


@dataclass(frozen=True)
class HydraWishes:
    """What the settings under `hydra` ask of a run."""

    multirun: bool = False
    launcher: tuple[str, ...] = ()  # the overrides that choose and set one
    overrides: tuple[str, ...] = ()  # from hydra.sweeper.params


def read_wishes(composer: Composer, overrides: list[str]) -> HydraWishes:
    settings = [override for override in overrides if is_for_hydra(override)]
    if not settings and composer.sources == Sources():
        return HydraWishes()
    node = composer.hydra_node(settings := _own_choices(composer, overrides) + settings)
    if node.runtime.choices["hydra/sweeper"] != "basic":
        raise SettingError("Hydra's sweeper plugins are not used. For Optuna, use sweep=search.")
    if node.job.chdir:
        raise SettingError(
            "hydra.job.chdir is not used: a run's files go to MLflow, and its model to output."
        )
    multirun = node.mode == RunMode.MULTIRUN
    swept = tuple(f"{key}={values}" for key, values in (node.sweeper.params or {}).items())
    launched = node.runtime.choices["hydra/launcher"] != "basic"
    # The trials are planned here, so Hydra must not sweep its parameters again.
    launcher = (*settings, "hydra.sweeper.params=null") if launched else ()
    return HydraWishes(multirun, launcher, swept)


def _own_choices(composer: Composer, overrides: list[str]) -> list[str]:
    """Of the user's groups, whose files may set `hydra` too."""
    pairs = (override.partition("=")[::2] for override in overrides)
    return [
        f"{key}={choice}"
        for key, choice in pairs
        if key.lstrip("+") not in GROUPS
        and not is_for_hydra(key)
        and choice in composer.options(key.lstrip("+"))
    ]


def run_app(sources: Sources, arguments: list[str], task: Callable[[Any], None]) -> None:
    first, *others = sources.folders
    extra = ["--config-dir", str(others[0])] if others else []
    app = hydra.main(str(first), sources.name or "config", HYDRA_VERSION)(task)
    original, sys.argv = sys.argv, [sys.argv[0], *extra, *arguments]
    try:
        app()
    finally:
        sys.argv = original


def launch(
    sources: Sources, settings: tuple[str, ...], run: Callable[[int], None], trials: list[int]
) -> None:
    """The launcher sweeps over the trials' numbers, since the trials are already planned."""

    def task(config: Any) -> None:
        run(config[_TRIAL])

    if trials:
        numbers = f"+{_TRIAL}={','.join(map(str, trials))}"
        run_app(sources, ["--multirun", *settings, numbers], task)
