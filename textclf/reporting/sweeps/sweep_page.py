"""A sweep's report, and its description in MLflow."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, groupby

from textclf.comparison.boards import Board, Entry, varying
from textclf.reporting.losses import loss_panel
from textclf.reporting.page import Block, Figure, Page, Panel, Section, Series
from textclf.reporting.render.tables import blocks_to_markdown, markdown_text, to_markdown
from textclf.reporting.sweeps.leaderboard import board_table, data_line, findings
from textclf.reporting.sweeps.learning_curves import ends_of_curves

LOG_SCALED = "model.C", "model.alpha", "optimizer.lr", "optimizer.tol", "selector.k"
_LINES_DRAWN, _DIVERGED_DRAWN = 12, 4
_ROWS_ON_A_PAGE, _ROWS_DESCRIBED = 200, 8
_CHARACTERS_DESCRIBED = 3500  # MLflow keeps 5,000 of a description


def description(boards: Sequence[Board], choices: Sequence[Board], runs: str, sweep: str) -> str:
    """What MLflow shows at the top of the `sweep`'s page, as Markdown. `runs` is the runs' path.

    Each board's winner is the best of its `choices`.
    """
    report = f"[The sweep's report]({runs}/{sweep}/artifacts/report.html)"
    if not boards:
        return f"No trial has a cross-validated score, so there is no winner. {report} says why."
    parts = [f"{report} has every trial, the score against each setting, and the curves."]
    for board, choice in zip(boards, choices, strict=True):
        link = f"[{markdown_text(choice.best.name)}]({runs}/{choice.best.run_id})"
        parts.append(f"**{winners_title(board)}: {link}**")
        parts.append(blocks_to_markdown(findings(board)))
        parts.append(_table_with_ties(board, _CHARACTERS_DESCRIBED // len(boards)))
    parts.append("This run is the sweep. Its scores are its winner's, allowing for the choice.")
    return "\n\n".join(filter(None, parts))


def winners_title(board: Board) -> str:
    """What the run whose model is kept is called."""
    n_curves = len(ends_of_curves(board))
    return {0: "Winner", 1: "On the most rows"}.get(n_curves, "Winner, on the most rows")


def _table_with_ties(board: Board, room: int) -> str:
    """Down to the last tie, as far as it fits in this many characters."""
    last_tie = max(place for place, s in enumerate(board.standings, start=1) if s.tied)
    lines = to_markdown(board_table(board, max(last_tie, _ROWS_DESCRIBED))).splitlines(
        keepends=True
    )
    kept = sum(length <= room for length in accumulate(map(len, lines)))
    n_rows, n_runs = max(kept - 2, 0), len(board.standings)  # under the header and its rule
    table = "".join(lines[:kept]) if n_rows else ""
    return table + (f"\nThe first {n_rows} of {n_runs:,} trials." if n_rows < n_runs else "")


def _answer(board: Board) -> list[Block]:
    best = board.best
    winner = f"Winner: {best.name}, with cv/{board.metric} {best.score(board.metric):.4f}."
    return [*([] if ends_of_curves(board) else [winner]), *findings(board), data_line(board)]


def sweep_page(
    title: str,
    boards: Sequence[Board],
    diverged: Sequence[Entry],
    curves: dict[str, dict[str, list[float]]],
    notes: list[Block],
) -> Page:
    """A sweep's report. `curves` are by run id, for the runs that `curves_wanted` names."""
    sections = []
    for number, board in enumerate(boards, start=1):
        suffix = f" {number}" if len(boards) > 1 else ""
        entries = [standing.entry for standing in board.standings]
        figures = {
            "Score by setting": _by_setting(entries, board.metric),
            "Convergence": _convergence(entries, diverged, curves),
            "Score against time": [_against_time(board)],
        }
        answer = [_numbered(block, suffix) for block in _answer(board)]
        sections.append(Section(f"Result{suffix}", answer))
        sections.append(Section(f"Leaderboard{suffix}", [board_table(board, _ROWS_ON_A_PAGE)]))
        for name, panels in figures.items():
            if panels:
                figure = Figure(f"{name}{suffix}".lower().replace(" ", "_"), panels)
                sections.append(Section(name + suffix, [figure]))
    if not boards and (panels := _convergence([], diverged, curves)):
        sections.append(Section("Convergence", [Figure("convergence", panels)]))
    if notes:
        sections.append(Section("Notes", notes))
    return Page(title, sections)


def _numbered(block: Block, suffix: str) -> Block:
    """So that each board's files have names of their own."""
    if isinstance(block, str):
        return block
    return replace(block, name=block.name + suffix.replace(" ", "_"))


def curves_wanted(boards: Sequence[Board], diverged: Sequence[Entry]) -> list[str]:
    """The ids of the runs whose curves a sweep's page shows."""
    iterative = [
        [s.entry for s in board.standings if "iterations" in s.entry.metrics] for board in boards
    ]
    lost = diverged[:_DIVERGED_DRAWN]
    drawn = [entry for entries in iterative for entry in entries[: _LINES_DRAWN - len(lost)]]
    return [entry.run_id for entry in [*drawn, *lost]]


def _by_setting(entries: list[Entry], metric: str) -> list[Panel]:
    keys, panels = varying([entry.params for entry in entries]), []
    for key in keys:

        def others(entry: Entry, key: str = key) -> str:
            return " ".join(
                f"{k.rpartition('.')[2]}={entry.params[k]}"
                for k in keys
                if k != key and k in entry.params
            )

        having = [entry for entry in entries if key in entry.params]
        try:
            places: dict[Entry, float | str] = {entry: float(entry.params[key]) for entry in having}
        except ValueError:
            places = {entry: entry.params[key] for entry in having}
        numeric = isinstance(places[having[0]], float)
        ordered = sorted(having, key=lambda entry: (others(entry), places[entry]))
        lines = {name: list(group) for name, group in groupby(ordered, others)}
        if not numeric or len(lines) > _LINES_DRAWN:
            lines = {"": ordered}
        series = [
            Series(
                name,
                [places[e] for e in line],
                [e.score(metric) for e in line],
                "marked" if numeric and (name or len(keys) == 1) else "points",
            )
            for name, line in lines.items()
        ]
        log = numeric and key in LOG_SCALED and all(float(place) > 0 for place in places.values())
        panels.append(Panel("", key, f"cv/{metric}", series, x_log=log))
    return panels


def _convergence(
    entries: Sequence[Entry], diverged: Sequence[Entry], curves: dict[str, dict[str, list[float]]]
) -> list[Panel]:
    names = {entry.run_id: entry.name for entry in entries}
    names |= {entry.run_id: f"diverged: {entry.name}" for entry in diverged}
    panels = []
    for kind in "train/loss", "val/loss":
        lines = [(name, curves.get(run_id, {}).get(kind, [])) for run_id, name in names.items()]
        if lines := [(name, losses) for name, losses in lines if losses]:
            panels.append(loss_panel(kind, lines))
    return panels


def _against_time(board: Board) -> Panel:
    series = []
    for label, tied in ("the best and its ties", True), ("worse", False):
        if shown := [s.entry for s in board.standings if s.tied == tied]:
            scores = [entry.score(board.metric) for entry in shown]
            series.append(Series(label, [entry.cost for entry in shown], scores, "points"))
    return Panel(
        "", "seconds to vectorise, fit and predict", f"cv/{board.metric}", series, x_log=True
    )
