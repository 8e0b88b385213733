"""Hydra composes each choice of groups once; settings are then put in as plain values."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from textclf.base.errors import SettingError, suggest
from textclf.base.provenance import PACKAGE

# In a checkout it is beside the package; a wheel has it inside.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"
PARTS = "dataset", "vectorizer", "selector", "model", "optimizer"
GROUPS = *PARTS, "executor", "sweep"
_TOP_LEVEL = *GROUPS, "cv", "seed", "metric", "calibrate", "decision", "output", "tracking"
HYDRA_VERSION = "1.3"
Config = dict[str, Any]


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
        given = [
            Path(folder).expanduser().resolve() for folder in (self.path, self.extra) if folder
        ]
        return list(dict.fromkeys([*given[: bool(self.path)], CONF, *given[bool(self.path) :]]))


class Composer:
    """Has its own loader, so it works inside a program that uses Hydra itself."""

    def __init__(self, sources: Sources | None = None) -> None:
        self.sources = sources or Sources()
        self._composed: dict[tuple[tuple[str, Any], ...], Config] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {"sources": self.sources, "_composed": self._composed}

    @cached_property
    def built_in(self) -> Composer:
        """Without the user's primary config, which may have no groups to choose from."""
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
        """Ours, or a folder of the user's, as in +experiment=name."""
        own = (folder for folder in self.sources.folders if folder != CONF)
        return key in GROUPS or any((folder / key.lstrip("+")).is_dir() for folder in own)

    def hydra_node(self, overrides: list[str]) -> Any:
        """Hydra's own settings, under the user's config and these overrides."""
        return self._by_hydra(overrides).hydra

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
        composed = self._by_hydra(overrides)
        chosen = {g: str(c) for g in GROUPS if (c := composed.hydra.runtime.choices.get(g))}
        own = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
        config: Any = OmegaConf.to_container(own)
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

    def _by_hydra(self, overrides: list[str]) -> Any:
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
    def _loader(self) -> ConfigLoaderImpl:
        first, *others = self.sources.folders
        for folder in self.sources.folders:
            if not folder.is_dir():
                raise SettingError(f"There is no config folder {folder}.")
        if self.sources.extra and others[-1:] != [CONF]:
            _refuse_hidden_files(others[-1])
        if version.getbase() is None:
            version.setbase(HYDRA_VERSION)
        setup_globals()
        search_path = create_config_search_path(str(first))
        for folder in others:
            search_path.prepend(
                "command-line", f"file://{folder}", SearchPathQuery(provider="schema")
            )
        return ConfigLoaderImpl(search_path)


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
        if near and key not in near and f"${{{key}" not in str(config):
            raise SettingError(f"Nothing uses the config's {key}. Did you mean {near[0]}?")


def has_key(config: Config, key: str) -> bool:
    node: Any = config
    for name in key.split("."):
        if not isinstance(node, dict) or name not in node:
            return False
        node = node[name]
    return True


def set_key(config: Config, key: str, value: Any) -> None:
    *parents, name = key.split(".")
    for parent in parents:
        if not isinstance(config := config.setdefault(parent, {}), dict):
            raise SettingError(f"{key}: {parent} has no settings of its own.")
    if isinstance(config.get(name), dict) and not isinstance(value, dict) and not parents:
        raise SettingError(
            f"{key} is a section. Set one of its keys, such as "
            f"{key}.{next(iter(config[name]), 'NAME')}."
        )
    config[name] = value


def flatten(config: Config, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in config.items():
        nested = isinstance(value, dict) and value
        flat |= flatten(value, f"{prefix}{name}.") if nested else {f"{prefix}{name}": value}
    return flat


def resolved(config: Config) -> Config:
    try:
        plain: Any = OmegaConf.to_container(
            OmegaConf.create(config), resolve=True, throw_on_missing=True
        )
    except OmegaConfBaseException as error:
        raise SettingError(f"{error.full_key}: {str(error).splitlines()[0]}.") from error
    return dict(plain)
