"""A page as one self-contained HTML file, beside its tables and figures."""

from base64 import b64encode
from functools import cache
from pathlib import Path

import jinja2

from textclf.base.files import output_file
from textclf.reporting.page import Figure, Page, Table, show
from textclf.reporting.render.figures import to_svgs, width_of
from textclf.reporting.render.tables import numeric_columns, to_csv, without_empty_columns

_PHONE_CHARACTERS = 44
_SHORT_CELL, _LONG_CELL, _LONGEST_WORD = 16, 60, 40


def write_page(page: Page, path: Path, figures: Path | None = None, prefix: str = "") -> None:
    """Write a page as one HTML file.

    Named tables go beside `path` as CSV, and figures into `figures` if that is given.
    """
    blocks = [block for section in page.sections for block in section.blocks]
    drawn = {block: to_svgs(block) for block in blocks if isinstance(block, Figure)}
    images = {figure: list(map(_image, svgs)) for figure, svgs in drawn.items()}
    files = {path: template().render(page=page, images=images, prefix=prefix)}
    for block in blocks:
        if isinstance(block, Table) and block.name:
            files[path.with_name(f"{prefix}{block.name}.csv")] = to_csv(block)
        elif isinstance(block, Figure) and figures is not None:
            for number, svg in enumerate(drawn[block], 1):
                name = block.name if number == 1 else f"{block.name}-{number}"
                files[figures / f"{name}.svg"] = svg
    for target, text in files.items():
        with output_file(target) as out:
            out.write(text.encode("utf-8", "replace"))


def _image(svg: str) -> tuple[str, float]:
    """A plot in base64, with its width in pixels."""
    return b64encode(svg.encode()).decode(), width_of(svg)


def _is_wide(table: Table) -> bool:
    """Whether its rows would not fit across a phone."""
    columns = zip(*table.rows, strict=True)
    return (
        sum(max(len(show(cell)) for cell in column) + 3 for column in columns) > _PHONE_CHARACTERS
    )


def _wrapping(cell: str) -> str:
    """A cell's class. A line breaks inside a word only if that is very long, as a URL is."""
    if max(map(len, cell.split()), default=0) > _LONGEST_WORD:
        return "unbroken"
    return "short" if len(cell) <= _SHORT_CELL else "long" if len(cell) <= _LONG_CELL else "text"


@cache
def template() -> jinja2.Template:
    """The template of every page."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    helpers = {
        "show": show,
        "numeric_columns": numeric_columns,
        "is_wide": _is_wide,
        "wrapping": _wrapping,
        "without_empty_columns": without_empty_columns,
    }
    return environment.from_string(
        Path(__file__).with_name("page.html").read_text("utf-8"), helpers
    )
