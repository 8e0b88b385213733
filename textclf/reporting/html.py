"""A page as one self-contained HTML file, beside its tables and figures."""

from base64 import b64encode
from functools import cache
from pathlib import Path

import jinja2

from textclf.base.files import output_file
from textclf.reporting.figures import to_svg
from textclf.reporting.page import Figure, Page, Table, show
from textclf.reporting.tables import numeric_columns, to_csv


def write_page(page: Page, path: Path, figures: Path | None = None, prefix: str = "") -> None:
    """Write a page as one HTML file.

    Named tables go beside `path` as CSV, and figures into `figures` if that is given.
    """
    blocks = [block for section in page.sections for block in section.blocks]
    drawn = {block: to_svg(block) for block in blocks if isinstance(block, Figure)}
    images = {figure: b64encode(svg.encode()).decode() for figure, svg in drawn.items()}
    files = {path: template().render(page=page, images=images, prefix=prefix)}
    for block in blocks:
        if isinstance(block, Table) and block.name:
            files[path.with_name(f"{prefix}{block.name}.csv")] = to_csv(block)
        elif isinstance(block, Figure) and figures is not None:
            files[figures / f"{block.name}.svg"] = drawn[block]
    for target, text in files.items():
        with output_file(target) as out:
            out.write(text.encode("utf-8", "replace"))


@cache
def template() -> jinja2.Template:
    """The template of every page."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    helpers = {"show": show, "numeric_columns": numeric_columns}
    return environment.from_string(
        Path(__file__).with_name("page.html").read_text("utf-8"), helpers
    )
