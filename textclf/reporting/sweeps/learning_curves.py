"""What a sweep over dataset.train_fraction says: whether more labels would help."""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from textclf.comparison.boards import Board, Entry, Standing, varying
from textclf.comparison.learning_curve import FEWEST_POINTS, LearningCurve
from textclf.metrics.intervals import Z_95
from textclf.metrics.scores import LOWER_IS_BETTER
from textclf.reporting.page import Block, Figure, Panel, Series, Shown, Table
from textclf.reporting.render.tables import without_empty_columns

FRACTION = "dataset.train_fraction"
_NO_PART_OF_A_NAME = FRACTION, "metric", "model.candidates"
_LEAST_SPAN = 1.5
_TOO_FEW_POINTS = (
    f"A learning curve takes {FEWEST_POINTS} or more sizes of the training rows, well apart."
)
_MULTIPLES = {"the rows that you have": 1, "twice as many": 2, "five times as many": 5}


def ends_of_curves(board: Board) -> list[Entry]:
    """If the runs are learning curves, each one's last run. There is no choosing among the rest."""
    lines = _lines(board)
    if not all(_is_point(s) and _name(s, board) in lines for s in board.standings):
        return []
    return [line[-1].entry for line in lines.values()]


def points_table(board: Board) -> Table:
    """The points of a board's learning curves."""
    lines = _lines(board)
    rows = [
        [
            s.entry.run_id[:8],
            name,
            Shown(float(s.entry.params[FRACTION]), "g"),
            round(s.entry.metrics["rows_per_fold"]),
            s.entry.score(board.metric),
            f"± {s.margin:.4f}",
        ]
        for name, line in lines.items()
        for s in line
    ]
    header = ["run", "settings", FRACTION, "rows a fold", f"cv/{board.metric}", "95%"]
    return without_empty_columns(Table(header, rows))


def learning_curve_blocks(board: Board) -> list[Block]:
    """For each model that was run on several shares of the rows: what more rows would give."""
    rows, series = [], []
    highest = np.inf if board.metric in LOWER_IS_BETTER else 1.0
    for name, line in _lines(board).items():
        curve = LearningCurve(
            board.metric,
            np.array([s.entry.metrics["rows_per_fold"] for s in line]),
            np.array([s.entry.score(board.metric) for s in line]),
            np.array([(s.margin or 0) / Z_95 for s in line]),
        )
        all_rows = line[-1].entry.metrics["n_rows_given"]
        for words, multiple in _MULTIPLES.items():
            estimate, size = curve.at(multiple * all_rows), round(multiple * all_rows)
            interval = estimate.value + Z_95 * estimate.error * np.array([-1, 1])
            title = f"{name}: {words}" if name else words
            rows.append([title, size, estimate.value, *interval.clip(0, highest).tolist()])
        sizes = np.geomspace(curve.rows[0], max(_MULTIPLES.values()) * all_rows, 20)
        series.append(Series("", sizes, [curve.at(size).value for size in sizes], "dashed"))
        series.append(Series(name or "by cross-validation", curve.rows, curve.scores, "points"))
    if not rows:
        return [_TOO_FEW_POINTS] if FRACTION in _varied(board) else []
    panel = Panel("The dashes are the power law", "training rows", board.metric, series, x_log=True)
    return [
        "What more labels would give, by a power law fitted to the learning curve:",
        Table(["with", "rows", board.metric, "95% from", "to"], rows, "learning_curve"),
        Figure("learning_curve", [panel]),
    ]


@lru_cache(1)
def _varied(board: Board) -> list[str]:
    return varying([standing.entry.params for standing in board.standings])


def _name(standing: Standing, board: Board) -> str:
    """The settings that tell its curve from the others."""
    params = standing.entry.params
    keys = [key for key in _varied(board) if key in params and key not in _NO_PART_OF_A_NAME]
    return " ".join(f"{key}={params[key]}" for key in keys)


def _is_point(standing: Standing) -> bool:
    return standing.margin is not None and "rows_per_fold" in standing.entry.metrics


def _lines(board: Board) -> dict[str, list[Standing]]:
    """The runs by their other settings, each from its fewest rows up.

    Each class keeps a row, so several fractions may come to the same rows.
    """
    if FRACTION not in _varied(board):
        return {}
    lines: dict[str, dict[float, Standing]] = defaultdict(dict)
    for standing in filter(_is_point, board.standings):
        lines[_name(standing, board)][standing.entry.metrics["rows_per_fold"]] = standing
    return {
        name: [line[rows] for rows in sorted(line)]
        for name, line in lines.items()
        if len(line) >= FEWEST_POINTS and max(line) >= _LEAST_SPAN * min(line)
    }
