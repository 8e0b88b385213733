"""What a sweep over dataset.train_fraction says: whether more labels would help."""

from collections import defaultdict

import numpy as np

from textclf.evaluation.comparison import Board, Standing, varying
from textclf.evaluation.intervals import Z_95
from textclf.evaluation.learning_curve import FEWEST_POINTS, LearningCurve
from textclf.reporting.page import Block, Figure, Panel, Series, Table

FRACTION = "dataset.train_fraction"
_CHOSEN_BY_AUTO = "model.candidates"
_MULTIPLES = {"the rows that you have": 1, "twice as many": 2, "five times as many": 5}


def is_one_curve(board: Board) -> bool:
    """Whether its runs are one model on more and more rows, among which there is no choosing."""
    return len(_lines(board).get("", ())) == len(board.standings)


def learning_curve_blocks(board: Board) -> list[Block]:
    """For each model that was run on several shares of the rows: what more rows would give."""
    rows, series = [], []
    for name, line in _lines(board).items():
        curve = LearningCurve(
            board.metric,
            np.array([s.entry.metrics["rows_per_fold"] for s in line]),
            np.array([s.entry.score(board.metric) for s in line]),
            np.array([(s.margin or 0) / Z_95 for s in line]),
        )
        largest = line[-1].entry
        all_rows = largest.metrics["n_rows"] / float(largest.params[FRACTION])
        for words, multiple in _MULTIPLES.items():
            estimate, size = curve.at(multiple * all_rows), round(multiple * all_rows)
            title = f"{name}: {words}" if name else words
            rows.append([title, size, estimate.value, f"± {Z_95 * estimate.error:.4f}"])
        sizes = np.geomspace(curve.rows[0], max(_MULTIPLES.values()) * all_rows, 20)
        series.append(Series("", sizes, [curve.at(size).value for size in sizes], "dashed"))
        series.append(Series(name or "by cross-validation", curve.rows, curve.scores, "points"))
    if not rows:
        return []
    panel = Panel("The dashes are the power law", "training rows", board.metric, series, x_log=True)
    return [
        "What more labels would give, by a power law fitted to the learning curve:",
        Table(["with", "rows", board.metric, "95%"], rows, "learning_curve"),
        Figure("learning_curve", [panel]),
    ]


def _lines(board: Board) -> dict[str, list[Standing]]:
    """The runs by their other settings, each from its fewest rows up."""
    varied = varying([standing.entry.params for standing in board.standings])
    others = [key for key in varied if key not in (FRACTION, _CHOSEN_BY_AUTO)]
    lines: dict[str, dict[float, Standing]] = defaultdict(dict)
    for standing in board.standings:
        params = standing.entry.params
        if standing.margin is not None and "n_rows" in standing.entry.metrics:
            name = " ".join(f"{key}={params[key]}" for key in others if key in params)
            lines[name][float(params[FRACTION])] = standing
    return {
        name: [line[fraction] for fraction in sorted(line)]
        for name, line in lines.items()
        if len(line) >= FEWEST_POINTS
    }
