"""The logits that the folds of one repeat gave to rows that they did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.calibration.base import Calibrator
from textclf.outputs.shortlist import Logits, joined
from textclf.splits.folds import Folds

_SURER_THAN = 0.95  # of the new texts
_ENOUGH = 1 / 3  # of the copies; with fewer, the new texts cover what the model says of them
_MOST_ROWS_A_TEXT = 5

LogitsByFold = dict[int, Logits]


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Each member's logits on the held-out `rows`, and on the `copies` that the folds set aside."""

    folds: Folds
    rows: Array
    fold_of_rows: Array
    logits: list[Logits]
    copies: Array
    copy_logits: list[Logits]

    @classmethod
    def of(cls, folds: Folds, members: Sequence[LogitsByFold], repeat: int = 0) -> OutOfFold:
        numbers = [fold for fold in sorted(members[0]) if fold // folds.count == repeat]
        held = {fold: folds.held_rows(fold) for fold in numbers}
        sizes = {fold: len(rows) for fold, rows in held.items()}
        return cls(
            folds,
            np.concatenate(list(held.values())),
            np.repeat(numbers, list(sizes.values())),
            [joined([member[fold][:size] for fold, size in sizes.items()]) for member in members],
            np.concatenate([folds.copies_set_aside(fold) for fold in numbers]),
            [joined([member[fold][size:] for fold, size in sizes.items()]) for member in members],
        )

    def calibrator(self, weights: Array | None = None) -> Calibrator[Any]:
        """On the held-out rows, and after them the copies that calibrate."""
        corpus, rows = self.folds.corpus, np.append(self.rows, self.copies[self._calibrates])
        logits, labels = self.logits, corpus.class_targets.take(rows)
        weights = None if weights is None else weights[rows]
        if len(rows) > len(self.rows):
            pairs = zip(self.logits, self.copy_logits, strict=True)
            logits = [joined([new, copied[self._calibrates]]) for new, copied in pairs]
            # A few templates with many rows are still little evidence about new texts.
            families = self.folds.clusters(self.rows).families
            capped = np.minimum(_MOST_ROWS_A_TEXT / np.bincount(families)[families], 1)
            capped = np.append(capped, np.ones(len(rows) - len(capped)))
            weights = capped if weights is None else capped * weights
        return corpus.task.calibrator_of(logits, labels, weights)

    def with_copies(self, flags: Array) -> Array:
        """Flags for the calibrator's rows: these held-out rows, and the copies that may join them.

        A copy may not if it is itself held out, and not flagged.
        """
        may_join = np.ones(self.folds.corpus.first_test, np.bool_)
        may_join[self.rows] = flags
        return np.append(flags, may_join[self.copies[self._calibrates]])

    @cached_property
    def _calibrates(self) -> Array:
        """Flags for the copies of which the model is surer than of nearly any new text.

        New texts say little about such scores. If they alone calibrated a model that can only
        recognise its templates, it would be flattened. Lower down they alone count, so that the
        copies cannot make it too sure of a new text; unless nearly every row follows a template.
        """
        if not len(self.copies) or self.folds.overlap.follows_templates:
            return np.ones(len(self.copies), np.bool_)
        task = self.folds.corpus.task
        new, copied = task.margins(self.logits[0]), task.margins(self.copy_logits[0])
        is_surer = copied >= np.quantile(new, _SURER_THAN)
        return np.asarray(is_surer & (is_surer.mean() >= _ENOUGH))
