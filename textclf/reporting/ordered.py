"""The parts of a run's report that only ordered labels have."""

from typing import cast

import numpy as np

from textclf.base.arrays import Array
from textclf.base.cells import one_line
from textclf.data.corpus import Corpus
from textclf.evaluation.scored import Scored
from textclf.reporting.page import Block, Figure, Panel, Series, Table

_POINTS, _BINS, _ROWS_LISTED = 600, 10, 20
_EXCERPT = 400
_JITTER = 0.3  # of the gap between levels


def predicted_against_true(scored: Scored, corpus: Corpus, on: str) -> list[Block]:
    """A sample of the rows; and whether the means and intervals hold, from low rows to high."""
    assert corpus.scale is not None
    truth, predictions = cast(Array, scored.labels.values), scored.predictions
    shown = np.random.default_rng(0).permutation(len(truth))[:_POINTS]
    jitter = 0.0 if corpus.scale.is_continuous else _JITTER * np.diff(corpus.scale.means).min()
    heights = truth[shown] + np.random.default_rng(0).uniform(-jitter, jitter, len(shown))
    bins = np.array_split(np.argsort(predictions.expected), min(_BINS, len(truth) // _BINS + 1))
    is_inside = (predictions.low <= truth) & (truth <= predictions.high)
    means, true_means, inside = (
        [column[rows].mean() for rows in bins]
        for column in (predictions.expected, truth, is_inside)
    )
    ends = [predictions.expected.min(), predictions.expected.max()]
    against = [
        Series("rows", predictions.expected[shown], heights, "cloud"),
        Series("", ends, ends, "dashed"),
        Series("mean of the true values", means, true_means, "marked"),
    ]
    holding = [Series("", ends, [0.9, 0.9], "dashed"), Series("", means, inside, "marked")]
    panels = [
        Panel(f"Predicted against true, {on}", "expected", "true", against),
        Panel("Rows inside their 90% interval", "expected", "share of rows", holding),
    ]
    notes = ["Each marker stands for the rows with about that expected value."]
    if jitter:
        notes.append(
            "The rows are spread a little up and down, and an interval takes whole levels."
        )
    if not corpus.scale.is_numeric:
        pairs = zip(corpus.labels, corpus.scale.means, strict=True)
        notes.append(f"The values are: {', '.join(f'{name} {value:g}' for name, value in pairs)}.")
    return [" ".join(notes), Figure("predicted", panels)]


def furthest_misses(scored: Scored, corpus: Corpus, on: str) -> list[Block]:
    """The rows whose value is furthest from the expected one."""
    distances = np.abs(scored.labels.values - scored.predictions.expected)
    worst = np.argsort(-distances, kind="stable")[:_ROWS_LISTED]
    predictions, rows = scored.predictions.take(worst), scored.rows[worst]
    columns = {
        "row": list(map(str, corpus.row_numbers[rows])),
        "label": corpus.task.names(scored.labels.take(worst), corpus.labels),
        "predicted": corpus.task.names(predictions.labels(corpus.n_classes), corpus.labels),
        "expected": predictions.expected.tolist(),
        "text": [one_line(text, _EXCERPT) for text in corpus.texts.tolist(rows)],
    }
    cells = [
        [f"{c:.4g}" if isinstance(c, float) else c for c in row]
        for row in zip(*columns.values(), strict=True)
    ]
    note = f"The rows that are furthest from their expected value, {on}. Some may be mislabelled."
    return [note, Table(list(columns), cells)]
