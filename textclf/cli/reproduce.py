"""Rerun a published study, and write a report that sets each result beside the published one."""

import argparse
from pathlib import Path

from textclf.cli.terminal.output import say, textclf_command
from textclf.tracking.sidecar import Sidecar


def main(arguments: list[str]) -> int:
    """Run `textclf reproduce`, and return its exit code."""
    parser = argparse.ArgumentParser("textclf reproduce", description=__doc__)
    parser.add_argument("study", help="naive-bayes or gradient-descent")
    parser.add_argument("overrides", nargs="*", help="settings for every run, such as seed=1")
    parser.add_argument("-o", "--output", type=Path, help="a folder (default: reports/STUDY)")
    options = parser.parse_intermixed_args(arguments)
    with Sidecar() as sidecar:
        from textclf.commands.study import run_study
        from textclf.config.composer import Composer
        from textclf.config.overrides import parse
        from textclf.config.studies import plan_study
        from textclf.reporting.render.html import write_page

        study = plan_study(options.study, parse(options.overrides, False, Composer().options))
        folder = options.output or Path("reports") / options.study
        folder.mkdir(parents=True, exist_ok=True)
        page, failures = run_study(study, sidecar, say)
    write_page(page, folder / "report.html")
    say(
        [
            "",
            f"The report is {folder / 'report.html'}, with its tables beside it as CSV.",
            f"Open the runs: {textclf_command()} ui",
        ]
    )
    return 1 if failures else 0
