"""Which members to blend, and how."""

from dataclasses import replace

import numpy as np

from textclf.base.strings import Array
from textclf.experiment.calibrating import Calibrator, log_sizes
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
    calibration = calibrator.fit(flags, move_priors=True)
    allowed = (1 + NEGLIGIBLE) * calibrator.loss(flags, calibration)
    while len(used := np.flatnonzero(calibration.weights)) > 1:
        weakest = calibrator.shares(calibration)[used].argmin()
        smaller = calibrator.fit(flags, np.delete(used, weakest), calibration, move_priors=True)
        if calibrator.loss(flags, smaller) > allowed:
            break
        calibration = smaller
    return calibration


def _favouring_rare_classes(
    calibrator: Calibrator, flags: Array, calibration: Calibration
) -> Calibration:
    """Macro-F1 counts each class alike, so part of the classes' priors is taken back out."""
    assert calibration.offsets is not None
    priors, offsets = log_sizes(calibrator.targets[flags]), calibration.offsets
    choices = [replace(calibration, offsets=offsets - share * priors) for share in _PRIOR_DISCOUNTS]

    def f1(choice: Calibration) -> float:
        decided, truth = calibrator.decide(flags, choice)
        return macro_f1(truth, decided.chosen)[0]

    return max(choices, key=f1)
