"""Does sweep=train_size foretell what more labels give? It sees a fifth of each set."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import corpora
from benchmarks.harness import sized
from textclf.api.settings import plan_for
from textclf.comparison.learning_curve import LearningCurve
from textclf.driver.main import fit_unlogged
from textclf.metrics.intervals import Z_95, Estimate

HEADER = (
    "| Data | Rows | Accuracy | Twice: foretold | Reached | Five times: foretold | Reached |\n"
    "|---|---:|---:|---:|---:|---:|---:|"
)
_TABLES = {
    "injuries": ("text", "label"),
    "md_agreement": ("text", "label"),
    "phrasebank": ("text", "label"),
    "switchboard": ("text", "label"),
    "clothing": ("Review Text", "Rating"),
    "books": ("Synopsis", "BookCategory"),
}
_FRACTIONS = 0.2, 0.4, 0.6, 0.8, 1.0


def _rows_of(name: str) -> pd.DataFrame:
    if name not in _TABLES:
        data = corpora.load(name)
        return pd.DataFrame({"text": data.texts, "label": data.labels})
    table = pd.read_csv(corpora.DATA / name / "train.csv.gz", dtype=str)
    return table[list(_TABLES[name])].set_axis(["text", "label"], axis=1).dropna()


def _cross_validated(rows: pd.DataFrame, fraction: float) -> tuple[float, Estimate]:
    """The rows that a fold trained on, and the accuracy."""
    plan = plan_for({"dataset": rows, "dataset.train_fraction": fraction})
    result = fit_unlogged(plan)
    assert result.cv is not None
    return result.metrics["rows_per_fold"], result.cv.estimates["accuracy"]


def learning_curves() -> Iterator[str]:
    """What is reached is the CV accuracy on the whole set, with folds of that many rows."""
    misses, covered = [], []
    for name in sized([*corpora.FILES, "sms", "newsgroups", "imdb", *_TABLES], ["injuries"]):
        rows = _rows_of(name)
        part = rows.sample(frac=0.8 / 5, random_state=0)  # a fifth of a fold's training rows
        sizes, scores = zip(*(_cross_validated(part, share) for share in _FRACTIONS), strict=True)
        values, errors = np.array([(score.value, score.error) for score in scores]).T
        curve = LearningCurve("accuracy", np.array(sizes), values, errors)
        cells = [name, f"{len(part):,}", f"{100 * values[-1]:.1f}"]
        for fraction in 2 / 5, 1.0:
            size, reached = _cross_validated(rows, fraction)
            foretold = curve.at(size)
            misses.append(abs(foretold.value - reached.value))
            covered.append(misses[-1] <= Z_95 * foretold.error)
            cells.append(f"{100 * foretold.value:.1f} ± {100 * Z_95 * foretold.error:.1f}")
            cells.append(f"{100 * reached.value:.1f}")
        yield f"| {' | '.join(cells)} |"
    twice, five_times = (100 * np.mean(misses[first::2]) for first in (0, 1))
    yield f"| Mean miss | | | {twice:.1f} | | {five_times:.1f} | |"
    yield f"\nThe interval held {sum(covered)} of {len(covered)} times."
