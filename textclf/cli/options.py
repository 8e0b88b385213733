"""The options that several commands share: how to read a file, and the decision rule."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from textclf.base.errors import SettingError
from textclf.base.rows import Column
from textclf.data.corpus import Layout
from textclf.data.tables.table import FILE_OPTIONS, Escape, Format, ReadOptions


def column(text: str) -> Column:
    """Read an argument as a column's name, or its number."""
    return int(text) if text.isascii() and text.isdigit() and str(int(text)) == text else text


def columns(text: str) -> Column | tuple[Column, ...]:
    """Read an argument as a list of columns: `[a,b]`, as in `dataset.text=[a,b]`."""
    if text.startswith("[") and text.endswith("]"):
        return tuple(column(item.strip()) for item in text[1:-1].split(","))
    return column(text)


def _header(text: str) -> bool | int:
    return (
        {"true": True, "false": False}[text.lower()]
        if text.lower() in ("true", "false")
        else int(text)
    )


def add_file_options(parser: argparse.ArgumentParser, labelled: bool) -> None:
    """Add the options that say how a file is read."""
    group = parser.add_argument_group("reading the file")
    group.add_argument(
        "--text",
        type=columns,
        action="append",
        help="a text column's name, or position from 0; repeat it to join several",
    )
    if labelled:
        group.add_argument(
            "--label", type=columns, help="the label column, or [a,b] for yes/no columns"
        )
        group.add_argument("--label-separator", help="splits a cell into several labels")
        group.add_argument(
            "--keep-label-case", action="store_true", help="Spam and spam are two classes"
        )
    group.add_argument(
        "--format", choices=get_args(Format), help="default: by the file's name or content"
    )
    group.add_argument("--header", type=_header, help="true, false, or the header's row number")
    group.add_argument("--sheet", type=column, help="of a workbook")
    group.add_argument("--encoding", help="such as utf-8 or cp1252")
    group.add_argument("--separator", help="one character, or tab")
    group.add_argument("--quote", help="double, single or none")
    group.add_argument("--escape", choices=get_args(Escape), help="before a quotation mark")


def text_columns(options: argparse.Namespace, default: tuple[Column, ...]) -> tuple[Column, ...]:
    """The text columns that were asked for, or else the default ones."""
    named: list[Column] = []
    for given in options.text or ():
        named += given if isinstance(given, tuple) else [given]
    return tuple(named) or default


def read_options(options: argparse.Namespace, **known: Any) -> ReadOptions:
    """The parsed options, as the table readers take them."""
    return ReadOptions(**spelling_of(options), **known, prefix="--")


def unlabelled_reading(options: argparse.Namespace, layout: Layout) -> tuple[Layout, ReadOptions]:
    """The columns of a file for a model with this layout, and how to read it."""
    if options.text:
        return replace(layout, text=text_columns(options, ())), read_options(options)
    known = {"trained_with_header": layout.has_header, "or_text_column": True}
    return layout, read_options(options, **known)


def spelling_of(options: argparse.Namespace) -> dict[str, Any]:
    """The parsed options that say how a file is spelt, by their names as settings."""
    return {name: getattr(options, name) for name in FILE_OPTIONS}


def page_path(output: Path | None, file: str, kind: str) -> Path:
    """Where a command's page goes: to `output`, which may be a folder, or else to FILE-KIND."""
    path = output or Path(f"{Path(file).stem.lstrip('-') or 'input'}-{kind}")
    if path.suffix.lower() in (".html", ".htm"):
        return path
    if output and path.suffix.lower() in (".csv", ".xlsx", ".json"):
        raise SettingError(
            f"The output is a page or a folder, not {path}. The tables go beside it as CSV."
        )
    return path / f"{kind}.html"


def add_rule_options(parser: argparse.ArgumentParser, ranks: bool = True) -> None:
    """Add --positive, --precision and --recall; and for a command that `ranks`, --top-k."""
    group = parser.add_argument_group("in place of the model's own decision rule")
    group.add_argument(
        "--positive",
        metavar="CLASS",
        help="the class that the goal is for; none drops the saved rule",
    )
    group.add_argument(
        "--precision", type=float, help="such as 0.95; with no class, abstain on less reliable rows"
    )
    group.add_argument("--recall", type=float, help="such as 0.95, of the positive class")
    if ranks:
        group.add_argument(
            "--top-k", type=int, default=1, metavar="K", help="also the K most probable classes"
        )


def rule_overrides(options: argparse.Namespace) -> dict[str, Any]:
    """These options, as the keywords of `Predictor.rule`."""
    if options.top_k < 1:
        raise SettingError(f"--top-k must be at least 1, not {options.top_k}.")
    return {"positive": options.positive, "precision": options.precision, "recall": options.recall}
