"""What a model is made of. It has one member, or several that it blends."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import cast

import numpy as np

from textclf.base.arrays import Array
from textclf.data.corpus import Corpus
from textclf.features.feature_map import FeatureMap, Input, compact
from textclf.features.reader import Reader
from textclf.inference.classifier import VALUE, Classifier
from textclf.inference.scorers import Scorer, Terms
from textclf.kernels.dense import Matrix, side_by_side


@dataclass(frozen=True, eq=False)
class Member:
    """Each input's reader counts a row's terms, and its feature map weighs them.

    The classifier scores those features side by side. The first input reads the text.
    """

    inputs: tuple[Input, ...]
    classifier: Classifier

    @property
    def scorer(self) -> Scorer:
        return self.classifier.scorer

    @property
    def reader(self) -> Reader:
        return self.inputs[0].reader

    @property
    def feature_map(self) -> FeatureMap:
        return self.inputs[0].feature_map

    def features(self, counts: Mapping[Reader, Matrix]) -> tuple[Matrix, Array]:
        """From each reader's counts; and flags for the rows in which it knows some term."""
        blocks, has_known_term = [], None
        for each in self.inputs:
            weighted = each.feature_map.weighting(counts[each.reader])
            blocks.append(each.feature_map.finish(weighted))
            is_known = weighted.has_entries()
            has_known_term = is_known if has_known_term is None else has_known_term | is_known
        return side_by_side(blocks), cast(Array, has_known_term)

    def feature_names(
        self, columns: Array, row: Mapping[Reader, Matrix] | None = None
    ) -> list[str]:
        """A name may say more of the one `row` whose counts these are."""
        names, start = np.empty(len(columns), object), 0
        for each in self.inputs:
            inside = (start <= columns) & (columns < start + each.feature_map.width)
            counts = row[each.reader] if row else None
            names[inside] = each.feature_map.names(each.reader, columns[inside] - start, counts)
            start += each.feature_map.width
        return list(names)

    def top_terms(self, count: int) -> list[Terms] | None:
        """For each class, the terms with the largest weights. None if terms have no weights."""
        learnt = np.flatnonzero(self.classifier.learnt)
        if self.classifier.link == VALUE:  # its terms lower or raise the estimate
            learnt = learnt[[0, -1]]
        if not self.reader.has_terms or not (found := self.scorer.top_features(count, len(learnt))):
            return None
        classes, features, weights = found
        terms = zip(self.feature_names(features), weights.tolist(), strict=True)
        by_class: list[Terms] = [[] for _ in self.classifier.learnt]
        for k, term in zip(learnt[classes].tolist(), terms, strict=True):
            by_class[k].append(term)
        return by_class

    def with_text_input(self, reader: Reader, feature_map: FeatureMap) -> Member:
        return replace(self, inputs=(Input(reader, feature_map), *self.inputs[1:]))

    def self_contained(self) -> Member:
        inputs = [Input(each.reader.self_contained(), each.feature_map) for each in self.inputs]
        return replace(self, inputs=tuple(inputs))

    def with_scorer(self, scorer: Scorer) -> Member:
        return replace(self, classifier=replace(self.classifier, scorer=scorer))

    def standardized(self) -> Member:
        return replace(self, classifier=replace(self.classifier, standardize=True))

    def finished(self, corpus: Corpus) -> Member:
        """One that scores the same, in the form that is best to keep. It was fitted on `corpus`.

        A projection is multiplied into linear weights, which are smaller and explained by terms.
        """
        if (components := self.feature_map.components) is not None and len(self.inputs) == 1:
            scales = np.ones(components.shape[1], np.float32)
            for scaling in self.feature_map.steps[1:]:
                scales *= scaling.weights
            if scorer := self.scorer.before_projection(components, scales):
                feature_map = FeatureMap(self.feature_map.weighting)
                return self.with_scorer(scorer).with_text_input(self.reader, feature_map)
        return self.with_scorer(self.scorer.with_row_names(corpus))

    def check(self, n_classes: int) -> None:
        width = 0
        for each in self.inputs:
            each.reader.check()
            width += each.feature_map.check(len(each.reader))
        self.classifier.check(width, n_classes)


def compacted(members: Sequence[Member]) -> tuple[Member, ...]:
    """The members without the terms that none uses. Those with equal readers then share one."""
    by_reader = defaultdict(list)
    for each in chain(*(member.inputs for member in members)):
        by_reader[each.reader.identity].append(each)
    smaller: dict[Input, Input] = {}
    for sharing in by_reader.values():
        reader, maps = compact(sharing[0].reader, [each.feature_map for each in sharing])
        smaller |= {each: Input(reader, m) for each, m in zip(sharing, maps, strict=True)}
    return tuple(Member((*map(smaller.__getitem__, m.inputs),), m.classifier) for m in members)
