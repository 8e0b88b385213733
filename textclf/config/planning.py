"""Turns a grid of overrides, and any named sweep, into a plan."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from textclf.base.errors import IncompatibleError, SettingError, suggest
from textclf.config.building import Builder, build
from textclf.config.composer import GROUPS, PARTS
from textclf.config.overrides import Grid, spell
from textclf.config.plan import Plan, Search, Skipped, Tracking, is_range
from textclf.config.tree import Config, flatten, has_key, resolved, section_of
from textclf.experiment.executors import Executor
from textclf.experiment.trial import Trial

MAX_TRIALS = 20_000
_WHOLE_RUN = "tracking", "executor", "output", "sweep"


def make_plan(
    builder: Builder, grid: Grid, sweeping: bool, program: str, grids: list[Grid] | None = None
) -> Plan:
    """Check every setting, and list the trials.

    `grids` stand in for those of a named sweep. The command line's `grid` wins over each.
    """
    whole = {key: values for key, values in grid.items() if section_of(key) in _WHOLE_RUN}
    is_group = builder.composer.is_group
    for key, values in grid.items():
        if len(values) > 1 and key in whole:
            raise SettingError(f"{key} holds for the whole sweep, so it takes one value.")
    first = {key: values[0] for key, values in grid.items() if is_group(key) or key in whole}
    config, applied = builder.configure(first)
    _refuse_unused(builder, whole, applied, [config])
    varied = {key: values for key, values in grid.items() if key not in whole}
    sweep, name, search = config.get("sweep") or {}, config["choices"].get("sweep"), None
    if "space" in sweep:
        search = _search(builder, sweep, varied)
        grids = [{}]
        varied = {key: values for key, values in varied.items() if key not in search.space}
    elif sweep:
        grids = _named_grids(sweep, name)
    for key, values in varied.items():
        if is_range(values[0]):
            raise SettingError(
                f"{key} is an interval, which needs sweep=search. Or list its values."
            )
    trials, skipped = _expand(builder, [named | varied for named in grids or [{}]])
    if not trials:
        raise IncompatibleError(skipped[0].reason)
    if len({trial.evaluation.metric for trial in trials}) > 1:
        raise SettingError("metric holds for the whole sweep, so it takes one value.")
    config = resolved(
        {**trials[0].config, **{key: config[key] for key in ("tracking", "executor", "output")}}
    )
    if not isinstance(config["output"], str | None):
        raise SettingError("output must be the path of a folder.")
    if config["output"] and (name or sweeping) and not any(trial.fold_numbers for trial in trials):
        raise SettingError("With cv.folds=0 a sweep has no winner to save in output.")
    return Plan(
        trials,
        build(Tracking, config["tracking"]),
        build(Executor, config["executor"]),
        config["output"],
        builder,
        program,
        name or ("grid" if sweeping else None),
        search,
        skipped,
    )


def as_grid(settings: dict[str, Any]) -> Grid:
    """A grid from YAML, where a list is several values. One that is itself a list is [[a, b]]."""
    return {
        key: value if isinstance(value, list) else [value]
        for key, value in flatten(settings).items()
    }


def _named_grids(sweep: Config, name: str | None) -> list[Grid]:
    grids = sweep.get("grids")
    if (
        set(sweep) != {"grids"}
        or not isinstance(grids, list)
        or not all(isinstance(g, dict) for g in grids)
    ):
        raise SettingError(
            f"sweep={name} must hold `grids`, a list of settings to vary, or a `space` to search."
        )
    grids = [as_grid(grid) for grid in grids]
    for key in [key for grid in grids for key in grid]:
        if section_of(key) in _WHOLE_RUN:
            raise SettingError(f"{key} holds for the whole sweep: give it on the command line.")
    return grids


def _search(builder: Builder, sweep: Config, varied: Grid) -> Search:
    """On the command line, one value fixes a setting, and several become its choices."""
    settings = {"trials": None, "seconds": None, "prune": True} | sweep
    written = build(Search, settings).space
    asked = {
        key: values[0] if is_range(values[0]) else values
        for key, values in varied.items()
        if len(values) > 1 or is_range(values[0])
    }
    fixed = {key: values for key, values in varied.items() if key not in asked}
    space = {key: values for key, values in written.items() if key not in varied}
    if "model" in written and varied.get("model") == ["sklearn"]:
        space = {key: values for key, values in space.items() if section_of(key) != "model"}
    space |= asked
    search = build(Search, settings | {"space": space})
    for key in space:
        if section_of(key) not in PARTS[1:]:
            raise SettingError(
                f"A search compares trials on the same folds, so it cannot vary {key}."
            )
    if not space:
        raise SettingError("The command line fixes every setting of the search.")
    # Trying the ends of each range finds a misspelt key or a bad value before any work.
    # A key of the file may go unused here, if the file's own choices of groups use it.
    written_points = [point for grid in _ends(written, {}) for point in _points(grid)]
    excused = {key for point in written_points for key in builder.configure(point)[1]}
    _expand(builder, _ends(space, fixed), frozenset(excused - set(varied)))
    return search


def _ends(space: dict[str, Any], fixed: Grid) -> list[Grid]:
    ends = {
        key: [values["low"], values["high"]] if is_range(values) else values
        for key, values in space.items()
    }
    groups = {key: values for key, values in ends.items() if key in GROUPS}
    return [groups | fixed | {key: values} for key, values in ends.items()]


def _points(grid: Grid) -> Iterator[dict[str, Any]]:
    return (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))


def _expand(
    builder: Builder, grids: list[Grid], optional: frozenset[str] = frozenset()
) -> tuple[list[Trial], list[Skipped]]:
    """Every point's trial. A setting that a choice of groups lacks does not multiply its trials."""
    points: list[dict[str, Any]] = []
    used: dict[str, Any] = {}
    configs = []
    for grid in grids:
        for choices in _points(
            {key: values for key, values in grid.items() if builder.composer.is_group(key)}
        ):
            others = {key: values for key, values in grid.items() if key not in choices}
            config, applied = builder.configure(choices | {key: v[0] for key, v in others.items()})
            configs.append(config)
            used |= applied
            placed = {key: values for key, values in others.items() if key in applied}
            if len(points) + math.prod(map(len, placed.values())) > MAX_TRIALS:
                raise SettingError(
                    f"The sweep is past the limit of {MAX_TRIALS:,} trials. Use sweep=search."
                )
            points += [choices | point for point in _points(placed)]
    _refuse_unused(
        builder,
        {key: v for grid in grids for key, v in grid.items() if key not in optional},
        used,
        configs,
    )
    trials: dict[str, Trial] = {}
    skipped = []
    for point in points:
        try:
            trial = builder.trial(point)
            if trials.setdefault(trial.key, trial) is not trial and trial.ignored:
                raise IncompatibleError(" ".join(trial.ignored))
        except IncompatibleError as error:
            skipped.append(
                Skipped(" ".join(f"{k}={spell(v)}" for k, v in point.items()), str(error))
            )
    return list(trials.values()), skipped


def _refuse_unused(
    builder: Builder, grid: Grid, used: dict[str, Any], configs: list[Config]
) -> None:
    for key in grid:
        if key not in used:
            raise SettingError(_why_unused(builder, key, configs))


def _why_unused(builder: Builder, key: str, configs: list[Config]) -> str:
    section = section_of(key)
    if section in PARTS and all(section not in config for config in configs):
        models = ",".join(dict.fromkeys(config["choices"]["model"] for config in configs))
        return f"model={models} uses no {section}. Leave out {key}, or use model=logreg."
    names = {name for config in configs for name in [*flatten(config), *GROUPS]}
    known = {n for n in names if not n.startswith("choices.") and not n.endswith("_target_")}
    chosen = dict.fromkeys(config["choices"].get(section) for config in configs)
    if section in GROUPS and None not in chosen:
        prefix = f"{section}."
        settings = [name.removeprefix(prefix) for name in known if name.startswith(prefix)]
        hint = suggest(key.partition(".")[2], settings, prefix) if settings else "It has none."
        composer = builder.composer
        having = [
            o for o in composer.options(section) if has_key(composer.compose({section: o}), key)
        ]
        if having:
            hint = f"It is a setting of {section}={' and '.join(having)}."
        return f"{section}={','.join(chosen)} has no setting {key}. {hint}"
    same_name = sorted(name for name in known if name.endswith(f".{key}"))
    hint = f"Did you mean {' or '.join(same_name)}?" if same_name else suggest(key, known)
    return f"There is no setting {key}. {hint}"
