"""Tables as DataFrames, and results as a notebook shows them."""

from collections.abc import Sequence
from html import escape

import pandas as pd

from textclf.reporting.page import Block, Shown, Table, show
from textclf.reporting.render.tables import without_empty_columns


def to_frame(table: Table) -> pd.DataFrame:
    """Every row of a table, with its numbers in full."""
    rows = [
        [float(cell) if isinstance(cell, Shown) else cell for cell in row] for row in table.rows
    ]
    return pd.DataFrame(rows, columns=list(table.header))


def blocks_to_html(blocks: Sequence[Block]) -> str:
    """Sentences and tables in the notebook's own style. The `$` of users' text is no formula."""
    parts = []
    for block in blocks:
        if isinstance(block, str) and block:
            parts.append(f"<p>{escape(block)}</p>")
        elif isinstance(block, Table) and block.rows:
            table = without_empty_columns(block)
            cells = [[show(cell) for cell in row] for row in table.rows]
            parts.append(
                pd.DataFrame(cells, columns=list(table.header)).to_html(index=False, border=0)
            )
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
