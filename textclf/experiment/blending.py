"""Which members to blend, and how."""

from dataclasses import replace
from functools import partial

import numpy as np

from textclf.base.arrays import Array
from textclf.base.shortlist import Logits
from textclf.data.corpus import Corpus
from textclf.evaluation import scoring
from textclf.evaluation.out_of_fold import AnyCalibrator, OutOfFold
from textclf.experiment.result import TrialResult
from textclf.experiment.runner import TrialFits, TrialRunner
from textclf.experiment.trial import Trial
from textclf.inference.calibration import Calibration
from textclf.inference.member import Standardized, standardized

_CLASSES_TO_STANDARDIZE = 5
SELF_TRAINED = "self_trained"
NEGLIGIBLE = 0.001  # of the log loss
_GAIN_BY_CHANCE = 6.0  # of the summed log loss
_PRIOR_DISCOUNTS = 0.25, 0.5, 0.75, 1.0


def offered_members(name: str, fits: TrialFits, corpus: Corpus) -> dict[str, TrialFits]:
    """What a candidate offers a blend: itself and, with classes enough, its standardised logits."""
    if corpus.multilabel or corpus.has_many_labels or corpus.n_classes < _CLASSES_TO_STANDARDIZE:
        return {name: fits}
    splits = {}
    for fold, fit in fits.splits.items():
        member = Standardized(fit.member) if fit.member else None
        probe = replace(fit.probe, logits=_standardized(fit.probe.logits))
        splits[fold] = replace(fit, logits=_standardized(fit.logits), member=member, probe=probe)
    return {name: fits, f"{name} (standardised)": replace(fits, splits=splits)}


def _standardized(logits: Logits) -> Array:
    assert isinstance(logits, np.ndarray)
    logits = standardized(logits)
    return np.asarray(logits - logits.max(axis=1, keepdims=True))


def blended_result(runner: TrialRunner, trial: Trial, offered: dict[str, TrialFits]) -> TrialResult:
    """The best blend of these members. Each fold is scored by one chosen on the other folds."""
    folds = runner.corpora.folds(trial)
    metric = trial.evaluation.metric_for(folds.corpus)
    logits = [fits.held_out for fits in offered.values()]
    weights = trial.calibration_weights(folds.corpus)
    cv, calibration = scoring.score_folds(
        folds,
        logits,
        partial(blend, metric, keeps_label=trial.keeps_label),
        metric,
        weights,
        trial.positive_class(folds.corpus),
    )
    used = np.flatnonzero(calibration.weights)
    names = [list(offered)[place] for place in used]
    members = [offered[name] for name in names]
    calibration = calibration.of_members(used)
    calibrator = OutOfFold.of(folds, [fits.held_out for fits in members]).calibrator()
    shares = dict(zip(names, calibrator.shares(calibration).tolist(), strict=True))
    return TrialResult(trial, folds, members, cv, calibration, shares=shares)


def result_of(runner: TrialRunner, fits: TrialFits) -> TrialResult:
    """A pipeline's result. With unlabelled texts, it is blended with its self-trained twin."""
    folds = runner.corpora.folds(fits.trial)
    if folds.corpus.unlabelled is None or fits.error is not None:
        return TrialResult.of(fits, folds)
    (twin,) = runner.fit([fits.trial.with_self_training()], list(fits.splits))
    if twin.error is not None:
        raise twin.error
    result = blended_result(runner, fits.trial, {"labelled rows": fits, SELF_TRAINED: twin})
    return replace(result, remarks=(self_training_remark(result),))


def self_training_remark(result: TrialResult) -> str:
    """Whether the unlabelled texts are used."""
    if any(SELF_TRAINED in name for name in result.shares):
        return "Self-training on the unlabelled texts helped in cross-validation, and is used."
    return (
        "Self-training on the unlabelled texts did not help in cross-validation, and is not used."
    )


def blend(
    metric: str,
    calibrator: AnyCalibrator,
    flags: Array,
    start: Calibration | None,
    keeps_label: bool = False,
) -> Calibration:
    """Fit a blend on the flagged rows. `start` is ignored, since it saw other rows too."""
    calibration = _unless_by_chance(calibrator, flags, weigh(calibrator, flags))
    if keeps_label:
        members = np.flatnonzero(calibration.weights)
        return calibrator.completed(flags, calibrator.fit(flags, members, keeps_label=True))
    calibration = calibrator.completed(flags, calibration)
    if metric == "f1_macro" and not calibrator.multilabel:
        return _favouring_rare_classes(calibrator, flags, calibration)
    return calibration


def weigh(calibrator: AnyCalibrator, flags: Array) -> Calibration:
    """Fit all members' weights, then drop the weakest while that costs next to nothing."""
    calibration = calibrator.fit(flags)
    allowed = (1 + NEGLIGIBLE) * calibrator.loss(flags, calibration)
    while len(used := np.flatnonzero(calibration.weights)) > 1:
        weakest = calibrator.shares(calibration)[used].argmin()
        smaller = calibrator.fit(flags, np.delete(used, weakest), calibration)
        if calibrator.loss(flags, smaller) > allowed:
            break
        calibration = smaller
    return calibration


def _unless_by_chance(calibrator: AnyCalibrator, flags: Array, blended: Calibration) -> Calibration:
    """The blend if a likelihood-ratio test prefers it to the first member, and else that member.

    The other folds' models were trained on the scored fold, so a choice among members that differ
    only by chance would flatter it.
    """
    first = calibrator.fit(flags, np.array([0]))
    gain = calibrator.loss(flags, first) - calibrator.loss(flags, blended)
    return blended if gain > _GAIN_BY_CHANCE else first


def _favouring_rare_classes(
    calibrator: AnyCalibrator, flags: Array, calibration: Calibration
) -> Calibration:
    """Macro-F1 counts each class alike, so the labels discount part of the classes' priors."""
    priors = calibrator.log_sizes(flags)
    choices = [calibration]
    choices += [replace(calibration, preference=-share * priors) for share in _PRIOR_DISCOUNTS]
    return max(choices, key=partial(calibrator.macro_f1, flags))
