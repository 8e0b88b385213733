"""Holds a sweep partway, so that a test can act on it without racing it."""

import time
from dataclasses import dataclass
from pathlib import Path

from textclf.base.jobs import check_cancelled
from textclf.models.logreg import LogisticRegression

PASSING = 5  # trials


@dataclass(frozen=True)
class Gated(LogisticRegression):
    gate: str

    def fit(self, train, context):
        while self.C > PASSING and not Path(self.gate).exists():
            check_cancelled()
            time.sleep(0.02)
        return super().fit(train, context)


def sweep_of(trials):
    """The arguments. Trials past the first few wait for `open_gate`."""
    target = (
        f"model._target_={__name__}.Gated",
        f"+model.gate='{Path('gate').resolve().as_posix()}'",
    )
    return "sweep", f"model.C=range(1,{trials + 1})", *target


def open_gate():
    Path("gate").touch()
