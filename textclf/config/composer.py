"""Hydra composes each choice of groups once, since that takes 36 ms and a sweep has many trials."""

import copy
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from textclf.base.errors import SettingError, suggest
from textclf.base.provenance import PACKAGE
from textclf.config.loader import config_loader
from textclf.config.tree import Config, refers_to

# In a checkout it is beside the package; a wheel has it inside.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"
PARTS = "dataset", "vectorizer", "selector", "model", "optimizer"
GROUPS = *PARTS, "executor", "sweep"
_TOP_LEVEL = *GROUPS, "cv", "seed", "metric", "calibrate", "decision", "output", "tracking"


_BUILT_IN: dict[tuple[tuple[str, Any], ...], Config] = {}


@dataclass(frozen=True)
class Sources:
    """Hydra's --config-path, --config-name and --config-dir."""

    path: str | None = None
    name: str | None = None
    extra: str | None = None

    @property
    def flags(self) -> list[str]:
        given = {"path": self.path, "name": self.name, "dir": self.extra}
        return [f"--config-{flag}={value}" for flag, value in given.items() if value]

    @property
    def folders(self) -> list[Path]:
        """Where configs are looked for, in order."""
        given = [folder for folder in (self.path, CONF, self.extra) if folder]
        return list(dict.fromkeys(Path(folder).expanduser().resolve() for folder in given))

    @property
    def code_folders(self) -> list[Path]:
        """Where a user's class is looked for: in and beside the config folders, and right here."""
        users = [folder for folder in self.folders if folder != CONF]
        groups = [folder / group for folder in users for group in PARTS]
        return [*groups, *users, *(folder.parent for folder in users), Path.cwd()]


class Composer:
    """Composes configs from the groups' YAML files, and remembers each choice of groups."""

    def __init__(self, sources: Sources | None = None) -> None:
        self.sources = sources or Sources()
        # The built-in files do not change while a program runs, and a user's may.
        self._composed = _BUILT_IN if self.sources == Sources() else {}

    def __getstate__(self) -> dict[str, Any]:
        return {"sources": self.sources, "_composed": self._composed}

    @cached_property
    def built_in(self) -> Composer:
        """A composer without the user's primary config, which may have no groups to choose from."""
        return (
            Composer(Sources(extra=self.sources.extra))
            if self.sources.path or self.sources.name
            else self
        )

    def options(self, group: str) -> list[str]:
        return sorted(
            {
                path.stem
                for folder in self.sources.folders
                for path in (folder / group).glob("*.yaml")
            }
        )

    def is_group(self, key: str) -> bool:
        """Whether it is a group of ours, or a folder of the user's, as in +experiment=name."""
        users = (folder for folder in self.sources.folders if folder != CONF)
        return key in GROUPS or any((folder / key.lstrip("+")).is_dir() for folder in users)

    def compose(self, choices: dict[str, Any]) -> Config:
        """A fresh copy, with each group's choice under "choices". Interpolations are unresolved."""
        key = tuple(sorted((group, str(choice)) for group, choice in choices.items()))
        if key not in self._composed:
            self._composed[key] = self._load(choices)
        return copy.deepcopy(self._composed[key])

    def _load(self, choices: dict[str, Any]) -> Config:
        for group, choice in choices.items():
            if choice not in (known := self.options(group.lstrip("+"))):
                raise SettingError(f"There is no {group}={choice}. {suggest(str(choice), known)}")
        overrides = [f"{group}={choice}" for group, choice in choices.items()]
        composed = self.by_hydra(overrides)
        made = composed.hydra.runtime.choices
        chosen = {group: str(made[group]) for group in GROUPS if made.get(group)}
        settings = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
        config: Any = OmegaConf.to_container(settings)
        _refuse_misspelt_sections(config)
        if self.built_in is not self:
            self._fill_in_defaults(config)
        return {**config, "choices": config.get("choices", {}) | chosen}

    def _fill_in_defaults(self, config: Config) -> None:
        """A user's primary config, such as a run's config.yaml, may leave out settings."""
        dataset = config.get("choices", {}).get("dataset")
        known = dataset in self.built_in.options("dataset")
        defaults = self.built_in.compose({"dataset": dataset} if known else {})
        for section in "cv", "decision", "tracking", *(["dataset"] if known else []):
            config[section] = defaults[section] | config.get(section, {})

    def by_hydra(self, overrides: list[str]) -> Any:
        """The config as Hydra composes it, with its own settings under `hydra`."""
        try:
            return self._loader.load_configuration(
                self.sources.name or "config", overrides, RunMode.RUN
            )
        except (HydraException, OmegaConfBaseException, YAMLError) as error:
            raise SettingError(
                "The config cannot be composed: "
                f"{str(error).partition('Config search path')[0].strip()}"
            ) from error

    @cached_property
    def _loader(self) -> ConfigLoader:
        folders = self.sources.folders
        for folder in folders:
            if not folder.is_dir():
                raise SettingError(f"There is no config folder {folder}.")
        if self.sources.extra and folders[-1] != CONF:
            _refuse_hidden_files(folders[-1])
        return config_loader(folders)


def _refuse_hidden_files(folder: Path) -> None:
    for path in folder.glob("*/*.yaml"):
        if (CONF / path.relative_to(folder)).exists():
            raise SettingError(
                f"{path} has the name of a built-in, which Hydra would use instead. Rename it."
            )


def _refuse_misspelt_sections(config: Config) -> None:
    """A user's file may add keys of its own, but one that is nearly ours is a slip."""
    for key in config:
        near = get_close_matches(str(key), _TOP_LEVEL, 1, 0.8)
        if near and key not in near and not refers_to(config, str(key)):
            raise SettingError(f"Nothing uses the config's {key}. Did you mean {near[0]}?")
