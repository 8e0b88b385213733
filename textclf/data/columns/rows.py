"""A table with no labels, as the rows that a model reads."""

from textclf.base.rows import Rows
from textclf.data.corpus import Layout
from textclf.data.tables.table import RawTable, ReadOptions, texts_of


def unlabelled_rows(table: RawTable, layout: Layout, options: ReadOptions) -> Rows:
    """What a model with this layout reads. A lone column with no header can only be the text."""
    texts = texts_of(table, [0] if table.is_lines else layout.text, options)
    if not layout.features:
        return texts
    from textclf.data.columns.reading import with_columns  # imports Arrow's functions: slow

    return with_columns(texts, table, layout.features, options)
