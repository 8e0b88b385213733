"""Which members to blend, and how."""

from dataclasses import replace

import numpy as np

from textclf.base.strings import Array
from textclf.experiment.calibrating import Calibrator
from textclf.experiment.metrics import macro_f1
from textclf.inference.calibration import Calibration

NEGLIGIBLE = 0.002  # of the log loss
_PRIOR_DISCOUNTS = 0.0, 0.25, 0.5, 0.75, 1.0


def blend(
    metric: str, calibrator: Calibrator, flags: Array, start: Calibration | None
) -> Calibration:
    """On the flagged rows. `start` saw other rows too, so it may not even hint at the members."""
    calibration = weigh(calibrator, flags)
    if metric == "f1_macro" and not calibrator.multilabel:
        calibration = _favouring_rare_classes(calibrator, flags, calibration)
    return calibrator.with_curve(flags, calibration)


def weigh(calibrator: Calibrator, flags: Array) -> Calibration:
    """All members' weights; then the weakest is dropped while that costs next to nothing."""
    calibration = calibrator.fit(flags)
    allowed = (1 + NEGLIGIBLE) * calibrator.loss(flags, calibration)
    while len(used := np.flatnonzero(calibration.weights)) > 1:
        weakest = calibrator.shares(calibration)[used].argmin()
        smaller = calibrator.fit(flags, np.delete(used, weakest), calibration)
        if calibrator.loss(flags, smaller) > allowed:
            break
        calibration = smaller
    return calibration


def _favouring_rare_classes(
    calibrator: Calibrator, flags: Array, calibration: Calibration
) -> Calibration:
    """Macro-F1 counts each class alike, so part of the classes' priors is taken back out."""
    log_rows = np.log(calibrator.targets[flags].sum(axis=0) + 1)
    choices = [
        replace(calibration, offsets=-share * (log_rows - log_rows.mean()))
        for share in _PRIOR_DISCOUNTS
    ]

    def f1(choice: Calibration) -> float:
        decided, truth = calibrator.decide(flags, choice)
        return macro_f1(truth, decided.chosen)

    return max(choices, key=f1)
