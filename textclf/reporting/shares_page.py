"""The report of `textclf shares`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.rows import Column
from textclf.monitoring.shares import Shares
from textclf.reporting.data_summary import some_names
from textclf.reporting.page import Block, Figure, Page, Panel, Section, Series, Shown, Table

_CLASSES_DRAWN, _ROWS_PRINTED = 6, 30


@dataclass(frozen=True, eq=False)
class GroupShares:
    """Of the rows with one value of a column, or of all rows."""

    name: str
    n_rows: int
    shares: Shares


@dataclass(frozen=True, eq=False)
class SharesReport:
    """The `summary` is what is printed, and holds the `warning`."""

    table: Table
    summary: list[Block]
    warning: str | None
    page: Page


def shares_report(
    source: str, classes: Sequence[str], by: Column | None, groups: list[GroupShares], n_blank: int
) -> SharesReport:
    """A row for each group and class."""
    rows = []
    for group in groups:
        found = group.shares
        for label, *ends in zip(classes, found.values, found.lows, found.highs, strict=True):
            cells = [label, *(Shown(round(share, 6), ".1%") for share in ends)]
            rows.append(cells if by is None else [group.name, *cells, group.n_rows])
    header = ["label", "share", "low", "high"]
    if by is not None:
        header = [f"{by}_input" if by in (*header, "rows") else str(by), *header, "rows"]
    table, warning = Table(header, rows), _warning(groups, by)
    n_rows = sum(group.n_rows for group in groups)
    lead = f"Each class's share of the {n_rows:,} texts, with its 95% interval."
    lead += f" Blank texts are left out: {n_blank:,}." * bool(n_blank)
    notes: list[Block] = [warning] if warning else []
    figures = [] if by is None else [_over_the_groups(classes, str(by), groups)]
    page = Page(f"Shares of {source}", [Section("Shares", [lead, *notes, *figures, table])])
    return SharesReport(table, [lead, replace(table, shown=_ROWS_PRINTED), *notes], warning, page)


def _warning(groups: list[GroupShares], by: Column | None) -> str | None:
    drifted = [group for group in groups if group.shares.signals_that_drifted]
    if not drifted:
        return None
    signals = dict.fromkeys(name for group in drifted for name in group.shares.signals_that_drifted)
    where = "" if by is None else f" for {by} {some_names([group.name for group in drifted])}"
    return (
        f"WARNING: the texts{where} differ from the training texts in more than their class mix "
        f"(in {' and '.join(signals)}), so these shares and intervals may be wrong. Label a sample "
        "of them to be sure."
    )


def _over_the_groups(classes: Sequence[str], by: str, groups: list[GroupShares]) -> Figure:
    """A plot for each of the largest classes."""
    names, panels = [group.name for group in groups], []
    by_group = 100 * np.array([[g.shares.values, g.shares.lows, g.shares.highs] for g in groups])
    for k in np.argsort(-by_group[:, 0].mean(axis=0), kind="stable")[:_CLASSES_DRAWN]:
        values, lows, highs = by_group[:, :, k].T
        ends = Series("95% interval", names, lows, "faint"), Series("", names, highs, "faint")
        panels.append(
            Panel(classes[k], by, "% of texts", [*ends, Series("share", names, values, "marked")])
        )
    return Figure("shares", panels)
