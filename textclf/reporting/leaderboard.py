"""Leaderboards, and a sweep's report."""

from collections.abc import Sequence
from itertools import accumulate, groupby

import numpy as np

from textclf.evaluation.comparison import Board, Entry, Standing, varying
from textclf.evaluation.intervals import Z_95
from textclf.evaluation.selection import CONTENDERS
from textclf.reporting.learning_curves import FRACTION, is_one_curve, learning_curve_blocks
from textclf.reporting.losses import loss_panel
from textclf.reporting.page import Block, Figure, Page, Panel, Section, Series, Shown, Table
from textclf.reporting.tables import blocks_to_markdown, markdown_text, to_markdown

LOG_SCALED = "model.C", "model.alpha", "optimizer.lr", "optimizer.tol", "selector.k"
_LINES_DRAWN = 12
_SHORT_ID = 8
_ROWS_ON_A_PAGE, _ROWS_DESCRIBED = 200, 8
_CHARACTERS_DESCRIBED = 3500  # MLflow keeps 5,000 of a description
_DIVERGED_DRAWN = 4


def _settings_shown(entries: Sequence[Entry]) -> list[str]:
    keys = varying([entry.params for entry in entries])
    return [key for key in keys if key != "metric"] or ["model"]


def _verdict(standing: Standing, best: Entry, cheapest: Entry | None) -> str:
    words = ["best" if standing.entry is best else "tie" if standing.tied else ""]
    if standing.entry is cheapest:
        words.append("cheapest")
    if standing.entry.tags.get("converged") == "false":
        words.append("not converged")
    return ", ".join(filter(None, words))


def _brief(value: str) -> str:
    """A setting with four significant digits, if it is a long fraction."""
    try:
        return f"{float(value):.4g}" if "." in value and len(value) > 7 else value
    except ValueError:
        return value


def board_blocks(board: Board, shown: int | None = None) -> list[Block]:
    """A leaderboard for people. It has no test scores, so that nobody chooses by them."""
    return [_data_line(board), _table(board, shown), *_findings(board)]


def description(boards: Sequence[Board], winners: Sequence[Entry], runs: str, sweep: str) -> str:
    """What MLflow shows at the top of the `sweep`'s page, as Markdown. `runs` is the runs' path."""
    report = f"[The sweep's report]({runs}/{sweep}/artifacts/report.html)"
    parts = [f"{report} has every trial, the score against each setting, and the curves."]
    for board, winner in zip(boards, winners, strict=True):
        title = "On the most rows" if is_one_curve(board) else "Winner"
        parts.append(f"**{title}: [{markdown_text(winner.name)}]({runs}/{winner.run_id})**")
        parts.append(blocks_to_markdown(_findings(board)))
        parts.append(_table_with_ties(board, _CHARACTERS_DESCRIBED // len(boards)))
    parts.append("This run is the sweep. Its scores are its winner's, allowing for the choice.")
    return "\n\n".join(filter(None, parts))


def _table_with_ties(board: Board, room: int) -> str:
    """Down to the last tie, as far as it fits in this many characters."""
    last_tie = max(place for place, s in enumerate(board.standings, start=1) if s.tied)
    lines = to_markdown(_table(board, max(last_tie, _ROWS_DESCRIBED))).splitlines(keepends=True)
    kept = sum(length <= room for length in accumulate(map(len, lines)))
    n_rows, n_runs = max(kept - 2, 0), len(board.standings)  # under the header and its rule
    table = "".join(lines[:kept]) if n_rows else ""
    return table + (f"\nThe first {n_rows} of {n_runs:,} trials." if n_rows < n_runs else "")


def _answer(board: Board) -> list[Block]:
    best = board.best
    winner = f"Winner: {best.name}, with cv/{board.metric} {best.score(board.metric):.4f}."
    return [*([] if is_one_curve(board) else [winner]), *_findings(board), _data_line(board)]


def _data_line(board: Board) -> str:
    best = board.best
    if best.by_seed:
        return f"{best.tags['data']}; means of {len(best.by_seed)} seeds"
    return f"{best.tags['data']}; folds {best.tags['folds_digest'][:_SHORT_ID]}"


def _curve_table(board: Board) -> Table:
    rows = [
        [
            s.entry.run_id[:_SHORT_ID],
            Shown(float(s.entry.params[FRACTION]), "g"),
            round(s.entry.metrics["rows_per_fold"]),
            s.entry.score(board.metric),
            f"± {s.margin:.4f}",
        ]
        for s in sorted(board.standings, key=lambda s: float(s.entry.params[FRACTION]))
    ]
    return Table(["run", FRACTION, "rows a fold", f"cv/{board.metric}", "95%"], rows)


def _table(board: Board, shown: int | None) -> Table:
    if is_one_curve(board):
        return _curve_table(board)
    keys, best, cheapest = (
        _settings_shown([s.entry for s in board.standings]),
        board.best,
        board.cheapest,
    )
    has_ties = sum(s.tied for s in board.standings) > 1
    rows = [
        [
            place,
            s.entry.run_id.partition(":")[0][:_SHORT_ID],
            *(_brief(s.entry.params.get(key, "")) for key in keys),
            s.entry.score(board.metric),
            *([s.entry.spread(board.metric)] if best.by_seed else []),
            "" if s.margin is None else f"± {s.margin:.4f}",
            Shown(s.entry.metrics.get("time/fit", np.nan)),
            Shown(s.entry.metrics.get("model_mb", np.nan)),
            _verdict(s, best, cheapest if has_ties else None),
        ]
        for place, s in enumerate(board.standings, start=1)
    ]
    over_seeds = ["sd of seeds"] if best.by_seed else []
    header = ["#", "run", *keys, f"cv/{board.metric}", *over_seeds, "95%", "fit s", "MB", ""]
    return Table(header, rows, shown=shown)


def _findings(board: Board) -> list[Block]:
    if is_one_curve(board):
        return learning_curve_blocks(board)
    keys, blocks = _settings_shown([s.entry for s in board.standings]), list[Block]()
    if ties := sum(s.tied for s in board.standings) - 1:
        cheapest = board.cheapest
        settings = (
            f"{key}={_brief(cheapest.params[key])}" for key in keys if key in cheapest.params
        )
        at_least = "At least " if len(board.standings) > ties + 1 == CONTENDERS else ""
        blocks.append(
            f"{at_least}{ties} run{'s tie' if ties > 1 else ' ties'} with the best. "
            "Of these and the best, "
            f"the cheapest is {cheapest.run_id[:_SHORT_ID]}: {' '.join(settings)}."
        )
    expected = board.expected.get(board.metric)
    if len(board.standings) > 1 and expected:
        blocks.append(
            f"The best of {len(board.standings):,} is partly lucky. Allowing for the choice, "
            f"expect {board.metric} {expected.value:.4f} ± {Z_95 * expected.error:.4f}."
        )
    return blocks + learning_curve_blocks(board)


def export_table(boards: Sequence[Board]) -> Table:
    """The leaderboards as one table for programs, told apart by their folds."""
    keys = _settings_shown([s.entry for board in boards for s in board.standings])
    header = ["folds", "rank", "run_id", "name", *keys, "metric", "cv_score", "cv_low", "cv_high"]
    header += [
        "p_value",
        "tied_with_best",
        "cheapest_tie",
        "fit_seconds",
        "model_mb",
        "stop_reason",
        "seeds",
        "seed_std",
    ]
    rows = []
    for board in boards:
        cheapest = board.cheapest
        for place, s in enumerate(board.standings, start=1):
            entry, score = s.entry, s.entry.score(board.metric)
            interval = [None] * 2 if s.margin is None else [score - s.margin, score + s.margin]
            row: list[object] = [entry.tags["folds_digest"], place, entry.run_id, entry.name]
            row += [*map(entry.params.get, keys), board.metric, score, *interval]
            row += [s.p_value, s.tied, entry is cheapest, entry.metrics.get("time/fit")]
            row += [entry.metrics.get("model_mb"), entry.tags.get("stop_reason")]
            row += [len(entry.by_seed), entry.spread(board.metric)] if entry.by_seed else [1, None]
            rows.append(row)
    return Table(header, rows, "leaderboard")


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
        sections.append(Section(f"Result{suffix}", _answer(board)))
        sections.append(Section(f"Leaderboard{suffix}", [_table(board, _ROWS_ON_A_PAGE)]))
        for name, panels in figures.items():
            if panels:
                figure = Figure(f"{name}{suffix}".lower().replace(" ", "_"), panels)
                sections.append(Section(name + suffix, [figure]))
    if not boards and (panels := _convergence([], diverged, curves)):
        sections.append(Section("Convergence", [Figure("convergence", panels)]))
    if notes:
        sections.append(Section("Notes", notes))
    return Page(title, sections)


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
