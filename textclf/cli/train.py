"""`textclf train`, and train.py."""

import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from textclf.base.cells import shell_quoted
from textclf.cli.output import say, textclf_command
from textclf.tracking.sidecar import Sidecar


def main(arguments: list[str], sweeping: bool = False) -> int:
    began = time.time()
    # Its imports start now, and ours are made below, so that the two overlap.
    with Sidecar() as sidecar:
        return _train(arguments, sweeping, sidecar, began)


def _train(arguments: list[str], sweeping: bool, sidecar: Sidecar, began: float) -> int:
    from textclf.config import hydra_app, overrides
    from textclf.config.composer import PARTS, Composer, Sources

    as_script = Path(sys.argv[0]).name in ("train.py", "sweep.py")
    program = "python train.py" if as_script else "textclf train"
    flags = hydra_app.parse_flags(arguments, program)
    sources = Sources(flags.config_path, flags.config_name, flags.config_dir)
    composer = Composer(sources)
    for_hydra = [item for item in flags.overrides if hydra_app.is_for_hydra(item)]
    wishes = hydra_app.read_wishes(composer, flags.overrides)
    sweeping = sweeping or flags.multirun or wishes.multirun
    ours = [
        *wishes.overrides * sweeping,
        *(item for item in flags.overrides if item not in for_hydra),
    ]
    grid = overrides.parse(
        ours, sweeping or any(item.startswith("sweep=") for item in ours), composer.options
    )
    if hydra_app.is_question(flags):
        quoted = [f"{key}={overrides.spell(values[0])}" for key, values in grid.items()]
        if flags.cfg:
            from textclf.config.building import Builder

            used, _ = Builder(composer).configure({key: own[0] for key, own in grid.items()})
            quoted += [f"~{group}" for group in PARTS if group not in used and group not in grid]
        hydra_app.run_app(sources, [*hydra_app.question_flags(flags), *for_hydra, *quoted], print)
        return 0

    from textclf.config.building import Builder
    from textclf.config.planning import plan
    from textclf.driver.main import execute

    program = " ".join([program, *map(shell_quoted, sources.flags)])
    request = plan(Builder(composer), grid, sweeping, program)
    if request.sweep and wishes.launcher:
        request = replace(request, launch=partial(hydra_app.launch, sources, wishes.launcher))
    finished = execute(request, sidecar, say, began)
    experiment = request.tracking.experiment
    ui = f"{textclf_command()} ui" + f" {shell_quoted(experiment)}" * (experiment != "textclf")
    kind = "sweep" if request.sweep else "run"
    say(
        [
            "",
            f"Logged {kind} {finished.run.id} in {time.time() - began:.1f} s.",
            f"Open it: {finished.link or ui}",
        ]
    )
    return 1 if finished.failures else 0
