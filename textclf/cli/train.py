"""`textclf train` and `sweep`, and the two scripts."""

import sys
import time
from pathlib import Path

from textclf.base.cells import shell_quoted
from textclf.cli.terminal.output import say, textclf_command
from textclf.tracking.sidecar import Sidecar


def main(arguments: list[str]) -> int:
    """Run `textclf train`, and return its exit code."""
    began = time.time()
    # Its imports start now, and ours are made below, so that the two overlap.
    with Sidecar() as sidecar:
        from textclf.config.command_line import plan_of_command

        as_script = Path(sys.argv[0]).name in ("train.py", "sweep.py")
        plan = plan_of_command("python train.py" if as_script else "textclf train", arguments)
        if plan is None:
            return 0

        from textclf.driver.main import execute

        done = execute(plan, sidecar, say, began)
    ui = f"{textclf_command()} ui"
    if done.experiment != "textclf":
        ui += f" {shell_quoted(done.experiment)}"
    kind = "sweep" if plan.sweep else "run"
    say(["", f"Logged {kind} {done.run.id} in {time.time() - began:.1f} s."])
    say([f"Open it: {done.link or ui}"])
    return 1 if done.failures else 0
