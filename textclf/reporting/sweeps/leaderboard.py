"""A board of runs, as a table and a few sentences."""

from collections.abc import Sequence

import numpy as np

from textclf.comparison.boards import Board, Entry, Standing, varying
from textclf.comparison.selection import CONTENDERS
from textclf.metrics.intervals import Z_95
from textclf.reporting.page import Block, Shown, Table
from textclf.reporting.sweeps.learning_curves import (
    ends_of_curves,
    learning_curve_blocks,
    points_table,
)

_SHORT_ID = 8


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
    return [data_line(board), board_table(board, shown), *findings(board)]


def data_line(board: Board) -> str:
    """What the runs were scored on."""
    best = board.best
    if best.by_seed:
        return f"{best.tags['data']}; means of {len(best.by_seed)} seeds"
    return f"{best.tags['data']}; folds {best.tags['folds_digest'][:_SHORT_ID]}"


def board_table(board: Board, shown: int | None) -> Table:
    """A row for each run, of which `shown` are."""
    if ends_of_curves(board):
        return points_table(board)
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


def findings(board: Board) -> list[Block]:
    """The ties and the score to expect; or what more labels would give."""
    if ends_of_curves(board):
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
