"""The options of every command that reads a user's file."""

import argparse
from typing import Any, get_args

from textclf.data.tables.table import Column, Format, ReadOptions


def column(text: str) -> Column:
    return int(text) if text.isascii() and text.isdigit() and str(int(text)) == text else text


def _header(text: str) -> bool | int:
    return (
        {"true": True, "false": False}[text.lower()]
        if text.lower() in ("true", "false")
        else int(text)
    )


def add_file_options(parser: argparse.ArgumentParser, labelled: bool) -> None:
    group = parser.add_argument_group("reading the file")
    group.add_argument(
        "--text",
        type=column,
        action="append",
        help="a text column's name, or position from 0; repeat it to join several",
    )
    if labelled:
        group.add_argument("--label", type=column, help="the label column")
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


def text_columns(options: argparse.Namespace, default: tuple[Column, ...]) -> tuple[Column, ...]:
    """`--text [a,b]` means what `dataset.text=[a,b]` does."""
    columns: list[Column] = []
    for given in options.text or ():
        is_list = isinstance(given, str) and given.startswith("[") and given.endswith("]")
        columns += [column(item.strip()) for item in given[1:-1].split(",")] if is_list else [given]
    return tuple(columns) or default


def read_options(options: argparse.Namespace, **known: Any) -> ReadOptions:
    return ReadOptions(**spelling_of(options), **known, prefix="--")


def spelling_of(options: argparse.Namespace) -> dict[str, Any]:
    names = "format", "encoding", "separator", "quote", "header", "sheet"
    return {name: getattr(options, name) for name in names}
