"""Turns one set of overrides into one checked trial."""

from dataclasses import MISSING, dataclass, field, fields
from importlib import import_module
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from textclf.base.errors import SettingError, suggest
from textclf.base.settings import Settings
from textclf.config.composer import PARTS, Composer
from textclf.config.tree import Config, flatten, has_key, refers_to, resolved, section_of, set_key
from textclf.data.dataset import Dataset
from textclf.experiment.trial import (
    AutoSettings,
    AutoTrial,
    CrossValidation,
    DecisionSettings,
    Evaluation,
    PipelineTrial,
    Trial,
)
from textclf.experiment.user_code import make_importable
from textclf.features.raw_text import RawText
from textclf.features.selectors.base import Selector
from textclf.features.vectorizers import Vectorizer
from textclf.learning.learner import Learner
from textclf.models.base import Model
from textclf.optim.base import Optimizer

TARGET, EXTRA_WEIGHT = "_target_", "dataset.extra_weight"
_EVALUATION = "seed", "calibrate", "metric"
_KINDS: dict[str, type[Settings]] = {
    "dataset": Dataset,
    "vectorizer": Vectorizer,
    "selector": Selector,
    "optimizer": Optimizer,
    "cv": CrossValidation,
    "decision": DecisionSettings,
}


@dataclass(frozen=True, eq=False)
class Builder:
    """Builds trials. `objects` are settings that YAML cannot hold, such as a table in memory."""

    composer: Composer = field(default_factory=Composer)
    objects: dict[str, Any] = field(default_factory=dict)

    def trial(self, overrides: dict[str, Any]) -> Trial:
        """The trial with these overrides. Those that its groups have no place for are left out."""
        unresolved, applied = self.configure(overrides)
        return self._trial(resolved(unresolved), applied)

    def variant(self, base: Trial, overrides: dict[str, Any]) -> PipelineTrial:
        """Another pipeline, made from the built-in defaults, on the data and folds of `base`."""
        unresolved, applied = Builder(self.composer.built_in).configure(overrides)
        shared = "dataset", "cv", "decision", *_EVALUATION
        unresolved["choices"]["dataset"] = base.params["dataset"]
        inherited = {k: v for k, v in base.overrides.items() if k.partition(".")[0] in shared}
        config = resolved(unresolved | {key: base.config[key] for key in shared})
        if (weight := overrides.get(EXTRA_WEIGHT)) is not None:  # which the data set need not share
            config["dataset"] = config["dataset"] | {"extra_weight": weight}
            applied[EXTRA_WEIGHT] = weight
        trial = self._trial(config, inherited | applied)
        if not isinstance(trial, PipelineTrial):
            raise SettingError("model=auto cannot be a candidate of its own.")
        return trial

    def configure(self, overrides: dict[str, Any]) -> tuple[Config, dict[str, Any]]:
        """The unresolved config, and the overrides that it has a place for."""
        applied = {key: value for key, value in overrides.items() if self.composer.is_group(key)}
        values = {key: value for key, value in overrides.items() if key not in applied}
        config = self.composer.compose(applied)
        targets = [
            value for key, value in (flatten(config) | values).items() if key.endswith(TARGET)
        ]
        for target in [target for target in targets if not str(target).startswith("textclf.")]:
            make_importable(str(target), self.composer.sources.code_folders)
        kind = _model_class(config, overrides.get(f"model.{TARGET}"))
        is_foreign = kind is None
        for group in (kind or Model).unused_groups:
            config.pop(group, None)
        for group in set(PARTS) - set(config):
            # Naming the default of a part that the model does not use is harmless.
            default = self.composer.compose({})["choices"].get(group)
            if config["choices"].pop(group, None) != default:
                applied.pop(group, None)
        if is_foreign and f"model.{TARGET}" in overrides:
            config["model"] = {}

        for key, value in values.items():
            name = key.lstrip("+")
            is_added = key != name and ("." not in name or section_of(name) in config)
            if (
                is_added
                and section_of(name) not in config
                and not refers_to([config, values], name)
            ):
                raise SettingError(
                    f"{key} adds a setting that nothing uses. {suggest(name, config)}"
                )
            takes_any_key = name.startswith(("tracking.tags.", "decision.costs.")) or (
                is_foreign and name.startswith("model.")
            )
            if is_added or has_key(config, name) or takes_any_key:
                set_key(config, name, value)
                applied[key] = value
        return config, applied

    def _trial(self, config: Config, applied: dict[str, Any]) -> Trial:
        config.pop("sweep", None)
        config["choices"].pop("sweep", None)
        applied = {key: value for key, value in applied.items() if key.partition(".")[0] != "sweep"}
        sections = {name: dict(config[name]) for name in _KINDS if name in config}
        for key, value in self.objects.items():
            set_key(sections, key, value)
        parts: dict[str, Any] = {"model": _model(config)}
        parts |= {name: build(_KINDS[name], section) for name, section in sections.items()}
        common = {
            "dataset": parts["dataset"],
            "cv": parts["cv"],
            "decision": parts["decision"],
            "evaluation": Evaluation(*(config[key] for key in _EVALUATION)),
            "params": _params(config, parts, applied),
            "config": config,
            "overrides": applied,
        }
        if isinstance(parts["model"], AutoSettings):
            return AutoTrial(auto=parts["model"], **common)
        return PipelineTrial(learner=_learner(parts), **common)


def build[Kind: Settings](kind: type[Kind], section: Config) -> Kind:
    """An instance of the section's `_target_`, or of `kind` itself if it names none."""
    values = dict(section)
    chosen = _locate(values.pop(TARGET)) if TARGET in values else kind
    if not (isinstance(chosen, type) and issubclass(chosen, kind)):
        raise SettingError(
            f"{kind.section}.{TARGET} must name a subclass of {kind.__module__}.{kind.__name__}."
        )
    known = {f"{kind.section}.{setting.name}" for setting in fields(chosen)}
    given = {f"{kind.section}.{name}" for name in values}
    if given - known:
        key, prefix = min(given - known), f"{kind.section}."
        names = [name.removeprefix(prefix) for name in known]
        hint = suggest(key.removeprefix(prefix), names, prefix) if known else ""
        raise SettingError(f"There is no setting {key}. {hint}")
    needed = {f"{kind.section}.{s.name}" for s in fields(chosen) if s.default is MISSING}
    if needed - given:
        raise SettingError(f"The config lacks {min(needed - given)}.")
    return chosen(**values)


def _locate(target: Any) -> Any:
    module, _, name = str(target).rpartition(".")
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingError(f"{TARGET}={target} cannot be imported: {error}.") from error


def _model_class(config: Config, target: str | None = None) -> type[Model | AutoSettings] | None:
    """The class of the model's settings. None if the target is a scikit-learn estimator."""
    if "portfolio" in config and "candidates" in config["model"]:
        return AutoSettings
    if target is None and TARGET not in config["model"]:
        raise SettingError(f"The config lacks model.{TARGET}.")
    kind = _locate(target or config["model"][TARGET])
    return kind if isinstance(kind, type) and issubclass(kind, Model) else None


def _model(config: Config) -> Model | AutoSettings:
    kind, section = _model_class(config), config["model"]
    if kind is not None:
        return build(kind, {name: value for name, value in section.items() if name != TARGET})
    from textclf.models.foreign import SklearnModel  # imports scikit-learn

    try:
        return SklearnModel(instantiate(section, _convert_="all"))
    except InstantiationException as error:
        reason = error.__cause__ or error
        raise SettingError(f"{section[TARGET]} cannot be made: {reason}.") from error


def _learner(parts: dict[str, Any]) -> Learner:
    vectorizer, selector = parts.get("vectorizer", RawText()), parts.get("selector", Selector())
    return Learner(vectorizer, selector, parts["model"], parts.get("optimizer"))


def _params(config: Config, parts: dict[str, Any], applied: dict[str, Any]) -> dict[str, Any]:
    """Every setting that affects the result, by its dotted key."""
    groups = [group for group in PARTS if group in parts]
    params = {group: config["choices"].get(group, "custom") for group in groups}
    for group in groups:
        params |= _values(group, parts[group], config[group])
        target = config[group].get(TARGET)
        is_built_in = params[group] != "custom" and str(target).startswith("textclf.")
        if target and (f"{group}.{TARGET}" in applied or not is_built_in):
            params[f"{group}.{TARGET}"] = target
    for section in "cv", "decision":
        values = _values(section, parts[section], config[section])
        params |= {key: value for key, value in values.items() if value not in (None, {})}
    params |= {key: config[key] for key in _EVALUATION}
    if "portfolio_tol" in applied:
        params["portfolio_tol"] = config["portfolio_tol"]
    return params


def _values(group: str, part: Settings, section: Config) -> dict[str, Any]:
    """A section's settings, with numbers as the part holds them: C=1 and C=1.0 are one trial."""
    values = {name: value for name, value in section.items() if name != TARGET}
    if isinstance(part, Model) and part.takes_any_setting:
        return flatten(values, f"{group}.")
    for name, value in values.items():
        if type(value) in (int, str) and type(getattr(part, name)) in (int, float):
            values[name] = getattr(part, name)
    return {f"{group}.{name}": value for name, value in values.items()}
