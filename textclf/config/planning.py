"""A grid of overrides, and any named sweep, to the driver's request."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

from textclf.base.errors import IncompatibleError, SettingError, suggest
from textclf.config.building import Builder, build
from textclf.config.composer import GROUPS, PARTS, Config, flatten, resolved
from textclf.config.overrides import Grid, command_line, spell
from textclf.driver.request import Request, Search, Skipped, Tracking
from textclf.experiment.executors import Executor
from textclf.experiment.trial import Trial

MAX_TRIALS = 20_000
_WHOLE_RUN = "tracking", "executor", "output", "sweep"


def plan(
    builder: Builder, grid: Grid, sweeping: bool, program: str, grids: list[Grid] | None = None
) -> Request:
    """`grids` stand in for those of a named sweep. The command line's `grid` wins over each."""
    whole = {key: values for key, values in grid.items() if _section(key) in _WHOLE_RUN}
    is_group = builder.composer.is_group
    for key, values in grid.items():
        if len(values) > 1 and key in whole:
            raise SettingError(f"{key} holds for the whole sweep, so it takes one value.")
    first = {key: values[0] for key, values in grid.items() if is_group(key) or key in whole}
    config, applied = builder.configure(first)
    _refuse_unused(whole, applied, [config])
    varied = {key: values for key, values in grid.items() if key not in whole}
    sweep, name, search = config.get("sweep") or {}, config["choices"].get("sweep"), None
    if "space" in sweep:
        search = _search(builder, sweep, varied)
        grids, varied = (
            [{}],
            {key: values for key, values in varied.items() if key not in search.space},
        )
    elif sweep:
        grids = _named_grids(sweep, name)
    for key in [key for key, values in varied.items() if _is_range(values)]:
        raise SettingError(f"{key} is an interval, which needs sweep=search. Or list its values.")
    trials, skipped = _expand(builder, [own | varied for own in grids or [{}]])
    if not trials:
        raise IncompatibleError(skipped[0].reason)
    if len({trial.evaluation.metric for trial in trials}) > 1:
        raise SettingError("metric holds for the whole sweep, so it takes one value.")
    config = resolved({**trials[0].config, **{key: config[key] for key in _WHOLE_RUN[:3]}})
    if not isinstance(config["output"], str | None):
        raise SettingError("output must be the path of a folder.")
    if config["output"] and (name or sweeping) and not any(trial.fold_numbers for trial in trials):
        raise SettingError("With cv.folds=0 a sweep has no winner to save in output.")
    return Request(
        trials,
        build(Tracking, config["tracking"]),
        build(Executor, config["executor"]),
        config["output"],
        builder.trial,
        builder.variant,
        partial(_command, program),
        name or ("grid" if sweeping else None),
        search,
        skipped,
    )


def _command(program: str, trial: Trial) -> str:
    return command_line(program, trial.overrides)


def _section(key: str) -> str:
    return key.lstrip("+").partition(".")[0]


def as_grid(settings: dict[str, Any]) -> Grid:
    """In YAML a list is several values, so a setting that is itself a list is written [[a, b]]."""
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
    for key in [key for grid in grids for key in grid if _section(key) in _WHOLE_RUN]:
        raise SettingError(f"{key} holds for the whole sweep: give it on the command line.")
    return grids


def _search(builder: Builder, sweep: Config, varied: Grid) -> Search:
    """On the command line, one value fixes a setting, and several become its choices."""
    settings = {"trials": None, "seconds": None, "prune": True} | sweep
    written = build(Search, settings).space
    asked = {
        key: values[0] if _is_range(values) else values
        for key, values in varied.items()
        if len(values) > 1 or _is_range(values)
    }
    fixed = {key: values for key, values in varied.items() if key not in asked}
    space = {key: values for key, values in written.items() if key not in varied}
    if "model" in written and varied.get("model") == ["sklearn"]:
        space = {key: values for key, values in space.items() if _section(key) != "model"}
    search = build(Search, settings | {"space": (space := space | asked)})
    for key in space:
        if _section(key) not in PARTS[1:]:
            raise SettingError(
                f"A search compares trials on the same folds, so it cannot vary {key}."
            )
    if not space:
        raise SettingError("The command line fixes every setting of the search.")
    # Trying the ends of each range finds a misspelt key or a bad value before any work.
    # A key of the file may go unused here, if the file's own choices of groups use it.
    own = _ends(written, {})
    excused = {
        key for grid in own for point in _points(grid) for key in builder.configure(point)[1]
    }
    _expand(builder, _ends(space, fixed), frozenset(excused - set(varied)))
    return search


def _is_range(values: list[Any]) -> bool:
    return isinstance(values[0], dict) and {"low", "high"} <= set(values[0])


def _ends(space: dict[str, Any], fixed: Grid) -> list[Grid]:
    ends = {
        key: own if isinstance(own, list) else [own["low"], own["high"]]
        for key, own in space.items()
    }
    groups = {key: values for key, values in ends.items() if key in GROUPS}
    return [groups | fixed | {key: values} for key, values in ends.items()]


def _points(grid: Grid) -> Iterator[dict[str, Any]]:
    return (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))


def _expand(
    builder: Builder, grids: list[Grid], optional: frozenset[str] = frozenset()
) -> tuple[list[Trial], list[Skipped]]:
    """A setting that a choice of groups lacks does not multiply its trials."""
    points, used, configs = list[dict[str, Any]](), dict[str, Any](), []
    for grid in grids:
        for choices in _points(
            {key: values for key, values in grid.items() if builder.composer.is_group(key)}
        ):
            others = {key: values for key, values in grid.items() if key not in choices}
            config, applied = builder.configure(choices | {key: v[0] for key, v in others.items()})
            configs.append(config)
            used |= applied
            own = {key: values for key, values in others.items() if key in applied}
            if len(points) + math.prod(map(len, own.values())) > MAX_TRIALS:
                raise SettingError(
                    f"The sweep is past the limit of {MAX_TRIALS:,} trials. Use sweep=search."
                )
            points += [choices | point for point in _points(own)]
    _refuse_unused(
        {key: v for grid in grids for key, v in grid.items() if key not in optional}, used, configs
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


def _refuse_unused(grid: Grid, used: dict[str, Any], configs: list[Config]) -> None:
    for key in [key for key in grid if key not in used]:
        section = _section(key)
        if section in PARTS and all(section not in config for config in configs):
            models = ",".join(dict.fromkeys(config["choices"]["model"] for config in configs))
            raise SettingError(
                f"model={models} uses no {section}. Leave out {key}, or use model=logreg."
            )
        known = {name for config in configs for name in [*flatten(config), *GROUPS]}
        known = {
            name
            for name in known
            if not name.startswith("choices.") and not name.endswith("_target_")
        }
        chosen = dict.fromkeys(config["choices"].get(section) for config in configs)
        if section in GROUPS and None not in chosen:
            own = [name for name in known if name.startswith(f"{section}.")]
            hint = (
                suggest(key.partition(".")[2], [n.partition(".")[2] for n in own], f"{section}.")
                if own
                else "It has none."
            )
            raise SettingError(f"{section}={','.join(chosen)} has no setting {key}. {hint}")
        same_name = [name for name in known if name.endswith(f".{key}")]
        hint = (
            f"Did you mean {' or '.join(sorted(same_name))}?" if same_name else suggest(key, known)
        )
        raise SettingError(f"There is no setting {key}. {hint}")
