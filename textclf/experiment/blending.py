"""Which members to blend, and how."""

from dataclasses import replace

import numpy as np

from textclf.base.strings import Array
from textclf.data.corpus import Corpus
from textclf.experiment.calibrating import Calibrator, log_sizes
from textclf.experiment.lab import Fits
from textclf.experiment.metrics import macro_f1
from textclf.inference.calibration import Calibration
from textclf.inference.classifier import standardized

_CLASSES_TO_STANDARDIZE = 5
NEGLIGIBLE = 0.001  # of the log loss
_PRIOR_DISCOUNTS = 0.0, 0.25, 0.5, 0.75, 1.0


def offered_members(name: str, fits: Fits, corpus: Corpus) -> dict[str, Fits]:
    """A candidate as it is; and with standardised logits, where a row has enough of them."""
    if corpus.multilabel or corpus.n_classes < _CLASSES_TO_STANDARDIZE:
        return {name: fits}
    splits = {}
    for fold, fit in fits.splits.items():
        kept = fit.kept and replace(
            fit.kept, classifier=replace(fit.kept.classifier, standardize=True)
        )
        logits = standardized(fit.logits) if len(fit.logits) else fit.logits
        splits[fold] = replace(fit, logits=logits - logits.max(axis=1, keepdims=True), kept=kept)
    return {name: fits, f"{name} (standardised)": replace(fits, splits=splits)}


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
        return macro_f1(truth, decided.chosen)

    return max(choices, key=f1)
