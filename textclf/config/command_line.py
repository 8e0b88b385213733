"""Turns the arguments of train.py into a plan."""

from dataclasses import replace

from textclf.base.cells import shell_quoted
from textclf.config import hydra_app, overrides
from textclf.config.building import Builder
from textclf.config.composer import PARTS, Composer, Sources
from textclf.config.overrides import Grid
from textclf.config.plan import Plan
from textclf.config.planning import make_plan


def plan_of_command(program: str, arguments: list[str]) -> Plan | None:
    """The plan; or None if the arguments asked a question, such as --help, which is answered."""
    flags = hydra_app.parse_flags(arguments, program)
    sources = Sources(flags.config_path, flags.config_name, flags.config_dir)
    composer = Composer(sources)
    hydra_settings = hydra_app.read_hydra_settings(composer, flags.overrides)
    sweeping = flags.multirun or hydra_settings.multirun

    for_hydra = [item for item in flags.overrides if hydra_app.is_for_hydra(item)]
    ours = [item for item in flags.overrides if item not in for_hydra]
    if sweeping:
        ours = [*hydra_settings.swept, *ours]
    takes_lists = sweeping or any(item.startswith("sweep=") for item in ours)
    grid = overrides.parse(ours, takes_lists, composer.options)

    if hydra_app.is_question(flags):
        firsts = [f"{key}={overrides.spell(values[0])}" for key, values in grid.items()]
        left_out = _unused_groups(composer, grid) if flags.cfg else []
        hydra_app.answer(flags, sources, [*for_hydra, *firsts, *(f"~{g}" for g in left_out)])
        return None
    program = " ".join([program, *map(shell_quoted, sources.flags)])
    plan = make_plan(Builder(composer), grid, sweeping, program)
    return replace(plan, launcher=hydra_settings.launcher)


def _unused_groups(composer: Composer, grid: Grid) -> list[str]:
    config, _ = Builder(composer).configure({key: values[0] for key, values in grid.items()})
    return [group for group in PARTS if group not in config and group not in grid]
