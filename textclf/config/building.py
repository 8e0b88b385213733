"""One set of overrides to one checked trial."""

from dataclasses import dataclass, field, fields
from importlib import import_module
from typing import Any, TypeVar

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from textclf.base.errors import SettingError, suggest
from textclf.base.settings import Settings
from textclf.config.composer import (
    PARTS,
    Composer,
    Config,
    flatten,
    has_key,
    resolved,
    set_key,
)
from textclf.data.corpus import Dataset
from textclf.experiment.trial import CrossValidation, Decision, Evaluation, Trial
from textclf.features.selectors.base import Selector
from textclf.features.vectorizers import Vectorizer
from textclf.models.base import Model
from textclf.optim.base import Optimizer

Kind = TypeVar("Kind", bound=Settings)
_EVALUATION = "seed", "calibrate", "metric"
TARGET = "_target_"


@dataclass(frozen=True, eq=False)
class Builder:
    """`objects` are settings that YAML cannot hold, such as a table in memory."""

    composer: Composer = field(default_factory=Composer)
    objects: dict[str, Any] = field(default_factory=dict)

    def configure(self, overrides: dict[str, Any]) -> tuple[Config, dict[str, Any]]:
        """The unresolved config, and the overrides that it has a place for."""
        applied = {key: value for key, value in overrides.items() if self.composer.is_group(key)}
        config = self.composer.compose(applied)
        kind = _locate(overrides.get(f"model.{TARGET}", config["model"][TARGET]))
        foreign = not (isinstance(kind, type) and issubclass(kind, Model))
        for group in (Model if foreign else kind).unused_groups:
            config.pop(group, None)
        for group in set(PARTS) - set(config):
            # Naming the default of a part that the model does not use is harmless.
            if config["choices"].pop(group, None) != self.composer.compose({})["choices"].get(
                group
            ):
                applied.pop(group, None)
        if foreign and f"model.{TARGET}" in overrides:
            config["model"] = {}
        for key, value in overrides.items():
            name = key.lstrip("+")
            added = key != name and ("." not in name or name.partition(".")[0] in config)
            if not self.composer.is_group(key) and (
                added or has_key(config, name) or (foreign and name.startswith("model."))
            ):
                if (
                    added
                    and "." not in name
                    and name not in config
                    and f"${{{name}" not in str([config, overrides])
                ):
                    raise SettingError(
                        f"{key} adds a setting that nothing uses. {suggest(name, config)}"
                    )
                set_key(config, name, value)
                applied[key] = value
        return config, applied

    def trial(self, overrides: dict[str, Any]) -> Trial:
        """Overrides that these groups have no place for are left out."""
        unresolved, applied = self.configure(overrides)
        return self._trial(resolved(unresolved), applied)

    def variant(self, base: Trial, overrides: dict[str, Any]) -> Trial:
        """Another pipeline, made from the built-in defaults, on the data and folds of `base`."""
        unresolved, applied = Builder(self.composer.built_in).configure(overrides)
        shared = "dataset", "cv", "decision", *_EVALUATION
        unresolved["choices"]["dataset"] = base.params["dataset"]
        inherited = {k: v for k, v in base.overrides.items() if k.partition(".")[0] in shared}
        config = resolved(unresolved | {key: base.config[key] for key in shared})
        return self._trial(config, inherited | applied)

    def _trial(self, config: Config, applied: dict[str, Any]) -> Trial:
        config.pop("sweep", None)
        config["choices"].pop("sweep", None)
        applied = {key: value for key, value in applied.items() if key.partition(".")[0] != "sweep"}
        sections = {group: dict(config[group]) for group in PARTS if group in config}
        for key, value in self.objects.items():
            set_key(sections, key, value)
        parts: dict[str, Any] = {"model": _model(sections.pop("model"))}
        kinds: dict[str, type[Settings]] = {
            "dataset": Dataset,
            "vectorizer": Vectorizer,
            "selector": Selector,
            "optimizer": Optimizer,
        }
        parts |= {group: build(kinds[group], section) for group, section in sections.items()}
        cv = build(CrossValidation, config["cv"])
        decision = build(Decision, config["decision"])
        evaluation = Evaluation(*(config[key] for key in _EVALUATION))
        params = {
            group: config["choices"].get(group, "custom") for group in PARTS if group in parts
        }
        for group in params.copy():
            params |= _params(group, parts[group], config[group])
            target = config[group].get(TARGET, "")
            if (
                f"{group}.{TARGET}" in applied
                or not target.startswith("textclf.")
                or params[group] == "custom"
            ):
                params[f"{group}.{TARGET}"] = target
        params |= _params("cv", cv, config["cv"]) | _params(
            "decision", decision, config["decision"]
        )
        params |= {key: config[key] for key in _EVALUATION}
        if "portfolio_tol" in applied:
            params["portfolio_tol"] = config["portfolio_tol"]
        return Trial(
            parts["dataset"],
            parts.get("vectorizer", Vectorizer(standardize=False)),
            parts.get("selector", Selector()),
            parts["model"],
            parts.get("optimizer"),
            cv,
            evaluation,
            decision,
            params,
            config,
            applied,
        )


def build(kind: type[Kind], section: Config) -> Kind:
    """An instance of the section's `_target_`, or of `kind` itself if it names none."""
    values = dict(section)
    chosen = _locate(values.pop(TARGET)) if TARGET in values else kind
    if not (isinstance(chosen, type) and issubclass(chosen, kind)):
        raise SettingError(
            f"{kind.section}.{TARGET} must name a subclass of {kind.__module__}.{kind.__name__}."
        )
    known = {f"{kind.section}.{own.name}" for own in fields(chosen)}
    given = {f"{kind.section}.{name}" for name in values}
    for key in given - known:
        raise SettingError(f"There is no setting {key}. {suggest(key, known) if known else ''}")
    for key in known - given:
        raise SettingError(f"The config lacks {key}.")
    return chosen(**values)


def _locate(target: Any) -> Any:
    module, _, name = str(target).rpartition(".")
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingError(f"{TARGET}={target} cannot be imported: {error}.") from error


def _model(section: Config) -> Model:
    kind = _locate(section[TARGET])
    if isinstance(kind, type) and issubclass(kind, Model):
        return build(Model, section)
    from textclf.models.foreign import SklearnModel  # imports scikit-learn

    try:
        return SklearnModel(instantiate(section, _convert_="all"))
    except InstantiationException as error:
        raise SettingError(
            f"{section[TARGET]} cannot be made: {error.__cause__ or error}."
        ) from error


def _params(group: str, part: Settings, section: Config) -> dict[str, Any]:
    """Numbers as the part holds them, so that C=1 and C=1.0 are one trial."""
    own = hasattr(part, "estimator")
    values = {name: value for name, value in section.items() if name != TARGET}
    for name, value in values.items():
        if type(value) in (int, str) and not own and type(getattr(part, name)) in (int, float):
            values[name] = getattr(part, name)
    return (
        {f"{group}.{name}": value for name, value in values.items()}
        if not own
        else flatten(values, f"{group}.")
    )
