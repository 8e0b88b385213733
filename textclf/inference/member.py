"""One fitted pipeline. A saved model has one, or several that it blends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textclf.features.feature_map import FeatureMap, Projection, compact
from textclf.features.vectorizers import Reader
from textclf.inference.classifier import Classifier
from textclf.inference.scorers import Linear


@dataclass(frozen=True, eq=False)
class Member:
    reader: Reader
    feature_map: FeatureMap
    classifier: Classifier

    def on_terms(self) -> Member:
        """With a projection multiplied into linear weights: smaller, and explained by terms."""
        scorer, steps = self.classifier.scorer, self.feature_map.steps
        if not (isinstance(scorer, Linear) and steps and isinstance(steps[0], Projection)):
            return self
        weights = scorer.weights
        for scaling in steps[1:]:
            assert not isinstance(scaling, Projection)
            weights = weights * scaling.weights[:, None]
        folded = replace(scorer, weights=np.asarray(steps[0].components @ weights, np.float32))
        classifier = replace(self.classifier, scorer=folded)
        return Member(self.reader, FeatureMap(self.feature_map.weighting), classifier)


def compacted(members: Sequence[Member]) -> tuple[Member, ...]:
    """Without the terms that no member uses. Members that shared a reader still do."""
    result = list(members)
    for reader in dict.fromkeys(member.reader for member in members):
        places = [place for place, member in enumerate(members) if member.reader is reader]
        smaller, maps = compact(reader, [result[place].feature_map for place in places])
        for place, feature_map in zip(places, maps, strict=True):
            result[place] = Member(smaller, feature_map, result[place].classifier)
    return tuple(result)
