"""A member that turns texts into features, of n-grams or embeddings, and scores those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.data.corpus import Corpus
from textclf.features.encoders.encoder import PACKAGES, RUNNING_PACKAGES, Encoder
from textclf.features.feature_map import FeatureMap, Projection, compact
from textclf.features.selectors.base import largest
from textclf.features.terms import Vocabulary
from textclf.features.vectorizers import Reader
from textclf.inference.classifier import Classifier
from textclf.inference.kernel_scorer import KernelRidge
from textclf.inference.member import Batch, Contributions, Member, Terms
from textclf.inference.scorers import Additive, Foreign, Linear, Neighbors
from textclf.inference.tree_scorer import LabelTrees
from textclf.kernels.dense import Dense


@dataclass(frozen=True, eq=False)
class FeatureMember(Member):
    """The reader counts a text's terms, the feature map weighs them, and the classifier scores."""

    reader: Reader
    feature_map: FeatureMap
    classifier: Classifier

    @property
    def description(self) -> str:  # type: ignore[override]
        names = {Neighbors: "nearest neighbours", KernelRidge: "likeness to the training rows"}
        return names.get(type(self.classifier.scorer), Member.description)

    def score(self, batch: Batch) -> tuple[Array, Array]:
        weighted = self.feature_map.weighting(batch.once(self.reader, self.reader.count))
        return batch.logits(
            self.classifier, self.feature_map.finish(weighted)
        ), weighted.has_entries()

    @property
    def nbytes(self) -> int:
        return self.classifier.scorer.nbytes

    def feature_names(self, columns: Array) -> list[str]:
        return self.feature_map.names(self.reader, columns)

    def explain(self, text: Strings) -> Contributions | None:
        classifier, scorer = self.classifier, self.classifier.scorer
        if not isinstance(scorer, Additive | LabelTrees):
            return None
        row = self.feature_map(self.reader.count(text)).sparse()
        by_term = classifier.widen(scorer.contributions(row), 0.0)
        if isinstance(scorer, LabelTrees):  # its logit is no sum, so the base is what is left
            base = classifier.logits(row)[0] - by_term.sum(axis=0)
        else:
            (base,) = classifier.widen(scorer.intercept[None], classifier.fixed)
        return Contributions(self.feature_names(row.indices), by_term, base)

    def top_terms(self, count: int) -> list[Terms] | None:
        scorer = self.classifier.scorer
        if not (isinstance(scorer, Linear | LabelTrees) and isinstance(self.reader, Vocabulary)):
            return None
        if isinstance(scorer, LabelTrees):
            return self._top_terms_of_trees(scorer, count)
        by_class = []
        for weights in np.ascontiguousarray(self.classifier.widen(scorer.weights, 0.0).T):
            best = largest(weights, count)
            best = best[np.argsort(-weights[best], kind="stable")]
            best = best[weights[best] > 0]
            by_class.append(
                list(zip(self.feature_names(best), weights[best].tolist(), strict=True))
            )
        return by_class

    def _top_terms_of_trees(self, scorer: LabelTrees, count: int) -> list[Terms]:
        labels, columns, weights = scorer.top_features(count)
        classes = np.flatnonzero(self.classifier.learnt)[labels].tolist()
        by_class: list[Terms] = [[] for _ in self.classifier.learnt]
        for k, name, weight in zip(
            classes, self.feature_names(columns), weights.tolist(), strict=True
        ):
            by_class[k].append((name, weight))
        return by_class

    @property
    def readers(self) -> tuple[Reader, ...]:
        return (self.reader,)

    def likeness(self, batch: Batch) -> Array | None:
        if not isinstance(self.classifier.scorer, KernelRidge):
            return None
        return self.classifier.scorer.likeness(
            self.feature_map(batch.once(self.reader, self.reader.count))
        )

    def nearest(self, text: Strings, count: int) -> Terms:
        scorer = self.classifier.scorer
        if not isinstance(scorer, KernelRidge):
            return []
        features = self.feature_map(self.reader.count(text))
        assert isinstance(features, Dense)
        return scorer.nearest(features, count)

    def finished(self, corpus: Corpus) -> FeatureMember:
        scorer = self.classifier.scorer
        if not isinstance(scorer, KernelRidge) or scorer.sources is None:
            return self._without_projection()
        named = replace(scorer, row_names=corpus.row_names(scorer.sources), sources=None)
        return replace(self, classifier=replace(self.classifier, scorer=named))

    def self_contained(self) -> FeatureMember:
        if not isinstance(self.reader, Encoder):
            return self
        return replace(self, reader=self.reader.bundled())

    def _without_projection(self) -> FeatureMember:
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
        return FeatureMember(self.reader, FeatureMap(self.feature_map.weighting), classifier)

    @property
    def packages(self) -> tuple[str, ...]:
        names: tuple[str, ...] = ()
        if isinstance(self.reader, Encoder):
            names += RUNNING_PACKAGES if self.reader.bundle else PACKAGES
        if isinstance(self.classifier.scorer, Foreign):
            names += "scikit-learn", "skops"
        return names


def compacted(members: Sequence[FeatureMember]) -> dict[Member, FeatureMember]:
    """Shrink members for saving.

    Each without the terms that no member uses. Members with equal readers then share one.
    """
    by_reader: dict[object, list[FeatureMember]] = {}
    for member in members:
        by_reader.setdefault(member.reader.identity, []).append(member)
    result: dict[Member, FeatureMember] = {}
    for sharing in by_reader.values():
        reader, maps = compact(sharing[0].reader, [member.feature_map for member in sharing])
        for member, feature_map in zip(sharing, maps, strict=True):
            result[member] = FeatureMember(reader, feature_map, member.classifier)
    return result
