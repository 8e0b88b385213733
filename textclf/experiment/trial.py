"""One complete choice of settings, and the one place that checks that its parts fit."""

import hashlib
import json
import pkgutil
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Annotated, Any, Literal

import numpy as np

from textclf import optim
from textclf.base.errors import IncompatibleError, SettingError
from textclf.base.settings import Range, Seed, Settings
from textclf.base.strings import Array
from textclf.base.user_code import user_code_digest
from textclf.data.corpus import Corpus, Dataset
from textclf.evaluation import scoring
from textclf.evaluation.metrics import Metric, default_metric
from textclf.features.selectors.base import Selector
from textclf.features.vectorizers import Vectorizer
from textclf.models.base import Model
from textclf.models.class_weights import check_class_weights, weights_of_rows
from textclf.optim.base import Optimizer


@dataclass(frozen=True)
class CrossValidation(Settings):
    section = "cv"

    folds: Annotated[int, Range(2, 1000)] | Literal[0]
    repeats: Annotated[int, Range(1, 100)]
    near_duplicates: Literal["together", "apart"]

    @property
    def overrules(self) -> dict[str, str]:
        return {} if self.folds else {"cv.repeats": "cv.folds=0"}


@dataclass(frozen=True)
class Decision(Settings):
    """How a label is chosen from the scores."""

    section = "decision"

    by: Literal["model", "probability"]


@dataclass(frozen=True)
class Evaluation(Settings):
    seed: Seed
    calibrate: bool
    metric: Metric | None

    def metric_for(self, corpus: Corpus) -> str:
        if self.metric == "f1_micro" and not corpus.multilabel:
            raise SettingError(
                "With one label a row, metric=f1_micro is metric=accuracy. Use that."
            )
        return self.metric or default_metric(corpus.multilabel)


@dataclass(frozen=True, eq=False)
class Trial:
    dataset: Dataset
    vectorizer: Vectorizer
    selector: Selector
    model: Model
    optimizer: Optimizer | None
    cv: CrossValidation
    evaluation: Evaluation
    decision: Decision
    params: dict[str, Any]  # every setting that affects the result, by its dotted key
    config: dict[str, Any]
    overrides: dict[str, Any]  # what was changed from the defaults

    def __post_init__(self) -> None:
        self._check_features()
        if self.optimizer is not None and (lacking := self.model.traits - self.optimizer.handles):
            able = sorted(o.name for o in _optimizers() if self.model.traits <= o.handles)
            raise IncompatibleError(
                f"{self.choice('optimizer')} cannot minimise {next(iter(lacking)).value}. "
                f"Use optimizer={' or '.join(able)}."
            )

    @cached_property
    def key(self) -> str:
        """Equal for trials that give the same result on the same data."""
        return digest_of([self.seedless_key, self.evaluation.seed, self.dataset.seed])

    @cached_property
    def seedless_key(self) -> str:
        """Equal for trials that differ only in their seeds."""
        left_out = {*self._overruled, "seed", "dataset.seed"}
        left_out |= {key for key in self.params if key.endswith("._target_")}
        params = {key: value for key, value in self.params.items() if key not in left_out}
        classes = frozenset(kind for part in self.parts for kind in part.classes_used)
        names = sorted(f"{kind.__module__}.{kind.__qualname__}" for kind in classes)
        portfolio = self.config.get("portfolio"), self.config.get("portfolio_tol")
        return digest_of([params, names, user_code_digest(classes), portfolio])

    @property
    def fold_count(self) -> int:
        """In each repeat. A validation set is one fold."""
        return 1 if self.dataset.has_validation_set else self.cv.folds

    @property
    def repeats(self) -> int:
        return 1 if "cv.repeats" in self._overruled else self.cv.repeats

    @property
    def fold_numbers(self) -> range:
        return range(self.fold_count * self.repeats)

    @property
    def calibration_rule(self) -> scoring.Choose:
        if not self.evaluation.calibrate:
            return scoring.raw
        return scoring.by_model if self.decision.by == "model" else scoring.by_probability

    @property
    def parts(self) -> list[Settings]:
        parts = [self.dataset, self.vectorizer, self.selector, self.model, self.optimizer]
        return [part for part in parts if part is not None]

    @property
    def ignored(self) -> list[str]:
        """A sentence for each setting that was asked for, and changes nothing."""
        return [
            f"{key} has no effect with {cause}."
            for key, cause in self._overruled.items()
            if key in self.overrides
        ]

    @property
    def _overruled(self) -> dict[str, str]:
        parts = self.cv, *self.parts
        return {key: cause for part in parts for key, cause in part.overrules.items()}

    @property
    def validation_fraction(self) -> float:
        return self.optimizer.early_stops.validation_fraction if self.optimizer else 0.0

    def choice(self, group: str) -> str:
        return f"{group}={self.params.get(group)}"

    def check_against(self, corpus: Corpus) -> None:
        self.evaluation.metric_for(corpus)
        if corpus.multilabel and not self.model.handles_multilabel:
            raise IncompatibleError(
                f"{self.choice('model')} takes one label a row, and this data is multi-label. "
                "Use model=logreg, svm, nbsvm or a naive Bayes model."
            )
        if corpus.multilabel and self.decision.by == "probability":
            raise IncompatibleError(
                "decision.by=probability picks one class, and this data is multi-label: each "
                "label has a threshold. Leave it out."
            )
        if corpus.weights is not None and not self.model.handles_weights:
            raise IncompatibleError(
                f"{self.choice('model')} cannot weigh rows. Use model=logreg, svm, nbsvm or a "
                "naive Bayes model."
            )
        if isinstance(self.model.class_weighting, dict):
            check_class_weights(self.model.class_weighting, corpus.classes)

    def calibration_weights(self, corpus: Corpus, moves_labels: bool = False) -> Array | None:
        """Each row's weight in the calibration.

        Weights are meant to move the labels, so a calibration that picks the labels heeds them.
        Otherwise it describes the rows as they are, but for those of weight 0.
        """
        weights, by_class = corpus.weights, self.model.class_weighting
        if weights is not None:
            weights = np.append(weights, np.ones(corpus.n_validation))
        if not (moves_labels or self.decision.by == "probability"):
            return None if weights is None else np.sign(weights)
        if weights is None and by_class is None:
            return None
        targets = corpus.targets[: corpus.first_test, : corpus.n_classes]
        return weights_of_rows(targets, weights, corpus.classes, by_class)

    def _check_features(self) -> None:
        if self.selector.needs_ratings and not self.dataset.has_ratings:
            raise IncompatibleError(
                f"{self.choice('dataset')} has no ratings. Use selector.against=label, or "
                "dataset=imdb."
            )
        if self.vectorizer.reads_word_order and not self.dataset.has_word_order:
            raise IncompatibleError(
                f"{self.choice('dataset')} has no word order. Use vectorizer=count, binary or "
                "tfidf with vectorizer.ngram_max=1, or dataset=imdb."
            )
        # Standardising comes after selection, so only the model meets its result.
        raw, scaled = self.vectorizer.traits, self.vectorizer.scaling_traits
        words = "Use vectorizer=tfidf, count, binary or word_char"
        conflicts = [
            (
                "selector",
                self.selector.rejects & raw,
                self.choice("vectorizer"),
                f"{words}, or selector=zscore",
            ),
            (
                "model",
                self.model.rejects & raw,
                self.choice("vectorizer"),
                f"{words}, or model=logreg",
            ),
            (
                "model",
                self.model.rejects & self.selector.traits,
                self.choice("selector"),
                "Use selector=chi2, or model=logreg",
            ),
            (
                "model",
                self.model.rejects & scaled,
                "vectorizer.standardize=true",
                "Leave it out, or use model=logreg",
            ),
        ]
        for group, traits, cause, remedy in conflicts:
            if traits:
                what = min(trait.value for trait in traits)
                raise IncompatibleError(
                    f"{self.choice(group)} cannot take {what}, which {cause} gives. {remedy}."
                )


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _optimizers() -> set[type[Optimizer]]:
    modules = [
        import_module(f"{optim.__name__}.{m.name}") for m in pkgutil.iter_modules(optim.__path__)
    ]
    kinds = [
        value for module in modules for value in vars(module).values() if isinstance(value, type)
    ]
    return {kind for kind in kinds if issubclass(kind, Optimizer) and hasattr(kind, "name")}
