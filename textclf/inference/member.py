"""What a model is made of. It has one member, or several that it blends."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.rows import Rows
from textclf.data.corpus import Corpus
from textclf.features.feature_map import FeatureMap, compact
from textclf.features.reader import Reader
from textclf.inference.classifier import Classifier
from textclf.inference.scorers import Scorer, Terms
from textclf.kernels.dense import Matrix


@dataclass(frozen=True, eq=False)
class Member:
    """The reader counts a row's terms, the feature map weighs them, and the classifier scores."""

    reader: Reader
    feature_map: FeatureMap
    classifier: Classifier

    @property
    def scorer(self) -> Scorer:
        return self.classifier.scorer

    def features(self, rows: Rows) -> Matrix:
        return self.feature_map(self.reader.count(rows))

    def feature_names(self, columns: Array) -> list[str]:
        return self.feature_map.names(self.reader, columns)

    def top_terms(self, count: int) -> list[Terms] | None:
        """For each class, the terms with the largest weights. None if terms have no weights."""
        learnt = np.flatnonzero(self.classifier.learnt)
        if not self.reader.has_terms or not (found := self.scorer.top_features(count, len(learnt))):
            return None
        classes, features, weights = found
        terms = zip(self.feature_names(features), weights.tolist(), strict=True)
        by_class: list[Terms] = [[] for _ in self.classifier.learnt]
        for k, term in zip(learnt[classes].tolist(), terms, strict=True):
            by_class[k].append(term)
        return by_class

    def with_scorer(self, scorer: Scorer) -> Member:
        return replace(self, classifier=replace(self.classifier, scorer=scorer))

    def standardized(self) -> Member:
        return replace(self, classifier=replace(self.classifier, standardize=True))

    def finished(self, corpus: Corpus) -> Member:
        """One that scores the same, in the form that is best to keep. It was fitted on `corpus`.

        A projection is multiplied into linear weights, which are smaller and explained by terms.
        """
        if (components := self.feature_map.components) is not None:
            scales = np.ones(components.shape[1], np.float32)
            for scaling in self.feature_map.steps[1:]:
                scales *= scaling.weights
            if scorer := self.scorer.before_projection(components, scales):
                feature_map = FeatureMap(self.feature_map.weighting)
                return replace(self.with_scorer(scorer), feature_map=feature_map)
        return self.with_scorer(self.scorer.with_row_names(corpus))

    def check(self, n_classes: int) -> None:
        self.reader.check()
        self.classifier.check(self.feature_map.check(len(self.reader)), n_classes)


def compacted(members: Sequence[Member]) -> tuple[Member, ...]:
    """The members without the terms that none uses. Those with equal readers then share one."""
    by_reader = defaultdict(list)
    for member in members:
        by_reader[member.reader.identity].append(member)
    smaller = {}
    for sharing in by_reader.values():
        reader, maps = compact(sharing[0].reader, [member.feature_map for member in sharing])
        for member, feature_map in zip(sharing, maps, strict=True):
            smaller[member] = Member(reader, feature_map, member.classifier)
    return tuple(smaller[member] for member in members)
