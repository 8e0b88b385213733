"""Makes a model fit a size: drops its least useful weights, and rounds the others to a byte."""

from dataclasses import replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import ModelError
from textclf.export.members import LEVELS, scorer_columns
from textclf.export.model import members_of, to_onnx
from textclf.features.feature_map import FeatureMap
from textclf.inference.member import Member
from textclf.inference.predictor import Predictor
from textclf.inference.scorers import Linear
from textclf.kernels.columns import ColumnTransform
from textclf.rules.goal import Goal

_BYTES_A_TERM, _BYTES_A_WEIGHT, _BYTES_A_WORD = 12, 2, 9
_PROFILE_SHARE = 0.3  # of the size; a larger word profile is left out
_TABLE_BYTES = 70_000  # about what the tokenizer takes
_SPARE_BYTES = 4_000  # for a decision rule
_TRIES, _NEAR_ENOUGH = 8, 0.97


def shrink(model: Predictor, most_bytes: int) -> Predictor:
    """A model whose compact export takes at most this, and which has no decision rule."""
    profile = model.word_profile
    if profile and _BYTES_A_WORD * len(profile.hashes) > _PROFILE_SHARE * (
        most_bytes - _TABLE_BYTES
    ):
        model = model.without_familiarity
    model = replace(model, goal=Goal(model.goal.positive), coverage=None, class_curves=None)
    parts = [_Prunable(member) for member in members_of(model)]
    ranked = np.sort(np.concatenate([part.worth_of_terms for part in parts]))[::-1]

    def attempt(count: int) -> tuple[Predictor, int]:
        smaller = replace(model, members=tuple(part.pruned(ranked[count - 1]) for part in parts))
        return smaller, len(to_onnx(smaller, smaller.rule(), compact=True)) + _SPARE_BYTES

    best, least = attempt(1)
    if least > most_bytes:
        raise ModelError(
            f"Even with no terms this model takes {least / 1e6:.2f} MB. Raise --max-mb."
        )
    # False position on the number of terms, between one that fits and one that does not.
    low, low_size, high, high_size = 1, least, len(ranked) + 1, None
    count = min(len(ranked), (most_bytes - least) // _BYTES_A_TERM + 1)
    for _ in range(_TRIES):
        smaller, size = attempt(count)
        if size <= most_bytes:
            best, low, low_size = smaller, count, size
        else:
            high, high_size = count, size
        if low_size >= _NEAR_ENOUGH * most_bytes or high - low <= 1:
            break
        slope = (high_size - low_size) / (high - low) if high_size else (low_size - least + 1) / low
        count = int(np.clip(low + (0.99 * most_bytes - low_size) / slope, low + 1, high - 1))
    return best


class _Prunable:
    """A member's weights with their worth: their share in its logits' variance, by the byte."""

    def __init__(self, member: Member) -> None:
        scorer, weighting = member.scorer, member.feature_map.weighting
        if not isinstance(scorer, Linear):
            raise ModelError(
                "--max-mb cannot shrink model=gnb. Train it with selector=chi2 instead."
            )
        places, factors = scorer_columns(member)
        factors = (np.sign(factors) if scorer.binarize else factors).astype(np.float32)[:, None]
        weights = scorer.weights[places] * factors
        self._norms = None if scorer.norms is None else scorer.norms[places] * factors**2
        if member.classifier.link == "softmax" and weights.shape[1] > 2 and self._norms is None:
            weights -= np.median(weights, axis=1, keepdims=True)  # the softmax ignores it
        self._member, self._scorer, self._weights = member, scorer, weights
        # A weight of tf-idf is 1 - log(the share of texts with the term); any other is 1.
        idf = weighting.weights[:, None]
        self._worth = np.square(weights * idf) * np.exp(1 - idf)
        self._worth /= self._worth.sum() + 1e-30
        of_norms = 0 if self._norms is None else 2 * weights.shape[1]
        cost = _BYTES_A_TERM + of_norms + _BYTES_A_WEIGHT * min(weights.shape[1], 4)
        self.worth_of_terms = self._worth.sum(axis=1) / cost

    def pruned(self, least_worth: float) -> Member:
        member, weighting = self._member, self._member.feature_map.weighting
        kept = np.flatnonzero(self.worth_of_terms >= min(least_worth, self.worth_of_terms.max()))
        weights = self._weights[kept] * (self._worth[kept] / _BYTES_A_WEIGHT >= least_worth / 4)
        step = np.float32(max(np.abs(weights).max(), 1e-30) / LEVELS)
        norms = None if self._norms is None else _halved(self._norms[kept])
        scorer = replace(self._scorer, weights=np.round(weights / step) * step, norms=norms)
        fewer = ColumnTransform.keeping(
            weighting.kept[kept], len(weighting.columns), _halved(weighting.weights[kept])
        )
        feature_map = FeatureMap(replace(weighting, columns=fewer.columns, weights=fewer.weights))
        return member.with_scorer(scorer).with_text_input(member.reader, feature_map)


def _halved(values: Array) -> Array:
    return values.astype(np.float16).astype(np.float32)
