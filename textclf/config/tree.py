"""A config as nested dictionaries, addressed by dotted keys."""

import re
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from textclf.base.errors import SettingError

Config = dict[str, Any]


def section_of(key: str) -> str:
    """The top-level name of an override's key: `model` for `+model.C`."""
    return key.lstrip("+").partition(".")[0]


def has_key(config: Config, key: str) -> bool:
    """Whether the config has a value under this dotted key."""
    node: Any = config
    for name in key.split("."):
        if not isinstance(node, dict) or name not in node:
            return False
        node = node[name]
    return True


def set_key(config: Config, key: str, value: Any) -> None:
    """Set a dotted key, making the sections on its way."""
    *parents, name = key.split(".")
    for parent in parents:
        config = config.setdefault(parent, {})
        if not isinstance(config, dict):
            raise SettingError(f"{key}: {parent} has no settings of its own.")
    if isinstance(config.get(name), dict) and not isinstance(value, dict) and not parents:
        example = next(iter(config[name]), "NAME")
        raise SettingError(f"{key} is a section. Set one of its keys, such as {key}.{example}.")
    config[name] = value


def flatten(config: Config, prefix: str = "") -> dict[str, Any]:
    """Every value by its dotted key."""
    flat: dict[str, Any] = {}
    for name, value in config.items():
        if isinstance(value, dict) and value:
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def refers_to(node: Any, name: str) -> bool:
    """Whether any value in the tree is an interpolation of this top-level name."""
    if isinstance(node, dict):
        return refers_to(list(node.values()), name)
    if isinstance(node, list):
        return any(refers_to(item, name) for item in node)
    return isinstance(node, str) and bool(re.search(rf"\$\{{\s*\.*{re.escape(name)}\b", node))


def resolved(config: Config) -> Config:
    """A copy with every interpolation replaced by its value."""
    try:
        plain: Any = OmegaConf.to_container(
            OmegaConf.create(config), resolve=True, throw_on_missing=True
        )
    except OmegaConfBaseException as error:
        raise SettingError(f"{error.full_key}: {str(error).splitlines()[0]}.") from error
    return dict(plain)
