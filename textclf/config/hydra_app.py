"""The parts of the command line that Hydra answers itself: help, --cfg, --info and launchers."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import hydra
from hydra.types import RunMode

from textclf.base.errors import SettingError
from textclf.config.composer import GROUPS, Composer, Sources
from textclf.config.loader import HYDRA_VERSION

_ANSWERED_BY_HYDRA = "help", "hydra_help", "cfg", "info", "shell_completion"
_SWITCHES = (
    "--help -h",
    "--hydra-help",
    "--resolve",
    "--run -r",
    "--multirun -m",
    "--shell-completion -sc",
)
_OPTIONS = "--package -p", "--config-path -cp", "--config-name -cn", "--config-dir -cd"
_TRIAL = "launched_trial"


def parse_flags(arguments: list[str], program: str) -> argparse.Namespace:
    """Hydra's own flags, which may stand anywhere among the overrides."""
    parser = argparse.ArgumentParser(program, add_help=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--version", action="version", version=f"Hydra {hydra.__version__}")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
    parser.add_argument("--info", "-i", nargs="?", const="all")
    for names in _SWITCHES:
        parser.add_argument(*names.split(), action="store_true")
    for names in _OPTIONS:
        parser.add_argument(*names.split())
    return parser.parse_intermixed_args(arguments)


def is_question(flags: argparse.Namespace) -> bool:
    """Whether the flags ask Hydra something, and so train nothing."""
    return any(getattr(flags, name) for name in _ANSWERED_BY_HYDRA)


def answer(flags: argparse.Namespace, sources: Sources, overrides: list[str]) -> None:
    """Let Hydra print what the flags ask for."""
    spelt = []
    for name in *_ANSWERED_BY_HYDRA, "resolve", "package":
        flag, value = f"--{name.replace('_', '-')}", getattr(flags, name)
        if value:
            spelt.append(flag if value is True else f"{flag}={value}")
    _run_app(sources, [*spelt, *overrides], print)


def is_for_hydra(override: str) -> bool:
    """Whether the override is one of Hydra's own settings."""
    return override.lstrip("+~").startswith(("hydra.", "hydra/"))


@dataclass(frozen=True)
class Launcher:
    """A Hydra launcher plugin, such as joblib or submitit, with the overrides that set it up."""

    sources: Sources
    settings: tuple[str, ...]

    def run(self, task: Callable[[int], None], numbers: list[int]) -> None:
        """Call `task` with each trial's number, wherever the launcher runs its jobs."""
        if not numbers:
            return
        # The trials are already planned, so Hydra sweeps over their numbers and nothing else.
        swept = "hydra.sweeper.params=null", f"+{_TRIAL}={','.join(map(str, numbers))}"
        _run_app(
            self.sources,
            ["--multirun", *self.settings, *swept],
            lambda config: task(config[_TRIAL]),
        )


@dataclass(frozen=True)
class HydraSettings:
    """What the settings under `hydra` ask of a run."""

    multirun: bool = False
    launcher: Launcher | None = None
    swept: tuple[str, ...] = ()  # overrides, from hydra.sweeper.params


def read_hydra_settings(composer: Composer, overrides: list[str]) -> HydraSettings:
    """Read them from the command line and the user's config, and refuse those that we ignore."""
    settings = [override for override in overrides if is_for_hydra(override)]
    if not settings and composer.sources == Sources():
        return HydraSettings()
    settings = _users_choices(composer, overrides) + settings
    node = composer.by_hydra(settings).hydra
    if node.runtime.choices["hydra/sweeper"] != "basic":
        raise SettingError("Hydra's sweeper plugins are not used. For Optuna, use sweep=search.")
    if node.job.chdir:
        raise SettingError(
            "hydra.job.chdir is not used: a run's files go to MLflow, and its model to output."
        )
    multirun = node.mode == RunMode.MULTIRUN
    swept = tuple(f"{key}={values}" for key, values in (node.sweeper.params or {}).items())
    is_launched = node.runtime.choices["hydra/launcher"] != "basic"
    launcher = Launcher(composer.sources, tuple(settings)) if is_launched else None
    return HydraSettings(multirun, launcher, swept)


def _users_choices(composer: Composer, overrides: list[str]) -> list[str]:
    """The choices in the user's groups, whose files may set `hydra` too."""
    pairs = (override.partition("=")[::2] for override in overrides)
    return [
        f"{key}={choice}"
        for key, choice in pairs
        if key.lstrip("+") not in GROUPS
        and not is_for_hydra(key)
        and choice in composer.options(key.lstrip("+"))
    ]


def _run_app(sources: Sources, arguments: list[str], task: Callable[[Any], None]) -> None:
    first, *others = sources.folders
    extra = ["--config-dir", str(others[0])] if others else []
    app = hydra.main(str(first), sources.name or "config", HYDRA_VERSION)(task)
    from unittest.mock import patch  # imports asyncio

    with (
        patch.object(sys, "argv", [sys.argv[0], *extra, *arguments]),
        # Hydra 1.3 gives argparse a lazy object for a help text, which Python 3.14 refuses.
        patch.object(argparse.ArgumentParser, "_check_help"),
    ):
        app()
