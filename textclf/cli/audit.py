"""Check a labelled file for what would mislead a model or its score."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

from textclf.api.settings import plan_for
from textclf.base.settings import field_values
from textclf.cli.options import (
    add_file_options,
    column,
    columns,
    page_path,
    spelling_of,
    text_columns,
)
from textclf.cli.terminal.output import say
from textclf.commands.audit import audit
from textclf.data.files import FileDataset
from textclf.reporting.page import Page, Table
from textclf.reporting.render.html import write_page

_ROWS_PRINTED = 3
_TABLES_NOT_PRINTED = "classes", "near-duplicates"


@dataclass(frozen=True)
class _AuditedFile(FileDataset):
    prefix = "--"


def main(arguments: list[str]) -> int:
    """Run `textclf audit`, and return its exit code."""
    parser = argparse.ArgumentParser("textclf audit", description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--test", help="a test file, to check for overlap")
    parser.add_argument("--group", type=column, help="a column whose rows belong together")
    parser.add_argument("--votes", type=columns, help="in place of --label; see dataset.votes")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="the HTML page; its tables go beside it as CSV (default: FILE-audit/audit.html)",
    )
    add_file_options(parser, labelled=True)
    options = parser.parse_args(arguments)
    path = page_path(options.output, options.file, "audit")

    settings = {
        **spelling_of(options),
        "path": options.file,
        "test_path": options.test,
        "text": text_columns(options, ("text",)),
        "label": "label" if options.label is None else options.label,
        "group": options.group,
        "votes": options.votes,
        "sharded": False,
        "label_separator": options.label_separator,
        "keep_label_case": options.keep_label_case,
    }
    plan = plan_for({"dataset": "file", **{f"dataset.{k}": v for k, v in settings.items()}})
    corpus = _AuditedFile(**field_values(plan.trials[0].dataset)).load()
    page = audit(plan, corpus).page()
    write_page(page, path, prefix=f"{path.stem}-")
    _print_summary(page)
    say(["", f"The page is {path}, with each table beside it as CSV."])
    return 0


def _print_summary(page: Page) -> None:
    for section in page.sections[1:]:  # the first only sums up the others
        print(section.title)
        sentences = [block for block in section.blocks if isinstance(block, str)]
        tables = [
            replace(block, shown=_ROWS_PRINTED)
            for block in section.blocks
            if isinstance(block, Table) and block.rows and block.name not in _TABLES_NOT_PRINTED
        ]
        say([*sentences, *tables], indent="  ")
