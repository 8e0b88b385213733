"""A trial: one complete choice of settings."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from textclf.base.arrays import Array
from textclf.base.digests import digest_of
from textclf.base.errors import IncompatibleError, SettingError
from textclf.base.settings import Positive, Range, Seed, Settings
from textclf.base.user_code import code_fingerprint
from textclf.data.corpus import Corpus
from textclf.data.dataset import Dataset
from textclf.evaluation import scoring
from textclf.evaluation.folds import REFIT
from textclf.evaluation.metrics import Metric, default_metric, metrics_of
from textclf.evaluation.overlap import NearDuplicates
from textclf.experiment import compatibility
from textclf.inference.rule import Rule
from textclf.models.class_weights import ClassWeight, weights_of_rows
from textclf.models.feature_learner import FeatureLearner
from textclf.models.learner import Learner
from textclf.models.self_training import SelfTrainingLearner


@dataclass(frozen=True)
class CrossValidation(Settings):
    """How the training rows are dealt into folds."""

    section = "cv"

    folds: Annotated[int, Range(2, 1000)] | Literal[0]
    repeats: Annotated[int, Range(1, 100)]
    near_duplicates: NearDuplicates

    @property
    def overrules(self) -> dict[str, str]:
        return {} if self.folds else {"cv.repeats": "cv.folds=0"}


@dataclass(frozen=True)
class Decision(Settings):
    """How a label is chosen from the scores."""

    section = "decision"

    by: Literal["model", "probability"]
    positive: str | bool | int | None = None
    precision: float | None = None
    recall: float | None = None
    costs: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.rule  # checks the goal

    @property
    def rule(self) -> Rule:
        positive = None if self.positive is None else str(self.positive)
        return Rule(positive, self.precision, self.recall, dict(self.costs) if self.costs else None)


@dataclass(frozen=True)
class Evaluation(Settings):
    """The top-level settings that decide how a trial is scored."""

    seed: Seed
    calibrate: bool
    metric: Metric | None

    def metric_for(self, corpus: Corpus) -> str:
        if self.metric == "f1_micro" and not corpus.multilabel:
            raise SettingError(
                "With one label a row, metric=f1_micro is metric=accuracy. Use that."
            )
        usable = metrics_of(corpus.n_classes, corpus.multilabel, corpus.has_many_labels)
        if self.metric not in (None, *usable):
            kind = "labels, several a row" if corpus.multilabel else "classes"
            raise SettingError(
                f"metric={self.metric} does not apply to {corpus.n_classes:,} {kind}. "
                f"Choose from: {', '.join(usable)}."
            )
        return self.metric or default_metric(corpus.multilabel, corpus.has_many_labels)


@dataclass(frozen=True)
class AutoSettings(Settings):
    """Those of model=auto. With `candidates`, exactly those are tried, whatever the budget."""

    section = "model"
    unused_groups: ClassVar[tuple[str, ...]] = "vectorizer", "selector", "optimizer"

    budget: Positive
    embeddings: bool
    encoder: str | None
    candidates: tuple[str, ...] | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoder and not (self.embeddings or self.candidates):
            raise IncompatibleError(
                "model.encoder has no effect without model.embeddings=true. Add that, or leave "
                "the encoder out."
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial:
    """What every trial has: its data, its folds, and its settings as they are logged."""

    dataset: Dataset
    cv: CrossValidation
    evaluation: Evaluation
    decision: Decision
    params: dict[str, Any]  # every setting that affects the result, by its dotted key
    config: dict[str, Any]
    overrides: dict[str, Any]  # what was changed from the defaults

    def __post_init__(self) -> None:
        if self.cv.repeats > 1 and (cause := self._overruled.get("cv.repeats")):
            raise IncompatibleError(f"cv.repeats has no effect with {cause}. Leave it out.")

    @property
    def parts(self) -> tuple[Settings, ...]:
        return self.cv, self.dataset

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
        portfolio = [self.config.get(f"portfolio{part}") for part in ("", "_tol", "_savings")]
        return digest_of([params, code_fingerprint(self.parts), portfolio])

    @property
    def fold_count(self) -> int:
        """The folds in each repeat. A validation set is one fold."""
        return 1 if self.dataset.has_validation_set else self.cv.folds

    @property
    def fold_numbers(self) -> range:
        return range(self.fold_count * self.cv.repeats)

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
        return {key: cause for part in self.parts for key, cause in part.overrules.items()}

    def choice(self, group: str) -> str:
        """A group's choice as it is typed, such as model=svm."""
        return f"{group}={self.params.get(group)}"

    def positive_class(self, corpus: Corpus) -> int | None:
        """The one that is named; or else the rarer of two, and of two equals the second."""
        named = self.decision.rule.positive_among(corpus.classes)
        if named is not None or corpus.multilabel or corpus.n_classes != 2:
            return named
        return int(corpus.fitted_counts[1] <= corpus.fitted_counts[0])

    @property
    def keeps_label(self) -> bool:
        """Whether a blend's label is its members' own, and not the most probable class."""
        return False

    def calibration_weights(self, corpus: Corpus) -> Array | None:
        """Each row's weight in a calibration that picks the labels, as a blend's does."""
        return _calibration_weights(corpus, None, picks_labels=not corpus.multilabel)

    def check_against(self, corpus: Corpus) -> None:
        """Raise if these settings cannot be used on this data."""
        self.evaluation.metric_for(corpus)
        self.decision.rule.check(corpus.classes, corpus.multilabel)
        if self.decision.rule.has_goal and not self.fold_numbers:
            raise IncompatibleError(
                "A decision rule is set from held-out scores, so it needs cv.folds of 2 or more."
            )
        if corpus.multilabel and self.decision.by == "probability":
            raise IncompatibleError(
                "decision.by=probability picks one class, and this data is multi-label: each "
                "label has a threshold. Leave it out."
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class PipelineTrial(Trial):
    """A trial of one learner, such as TF-IDF with logistic regression."""

    learner: Learner

    def __post_init__(self) -> None:
        super().__post_init__()
        compatibility.check_parts(self.learner, self.dataset, self.params)

    @property
    def parts(self) -> tuple[Settings, ...]:
        return *super().parts, *self.learner.parts

    @property
    def _overruled(self) -> dict[str, str]:
        if not self.evaluation.calibrate:
            return super()._overruled | {"decision.by": "calibrate=false"}
        return super()._overruled

    def with_self_training(self) -> PipelineTrial:
        """The same pipeline, trained on the unlabelled texts as well."""
        if not (isinstance(self.learner, FeatureLearner) and self.learner.model.handles_weights):
            raise IncompatibleError(
                f"{self.choice('model')} cannot use dataset.unlabelled_path, since it cannot give "
                "guessed labels less weight than true ones. Use model=logreg or svm."
            )
        learner = SelfTrainingLearner.of(self.learner)
        return replace(self, learner=learner, params=self.params | {"self_training": True})

    @property
    def traced_fold(self) -> int:
        """The fit whose curves are logged: the refit if it has validation rows, else the first."""
        return REFIT if self.learner.validation_fraction or not self.fold_numbers else 0

    @property
    def calibration_rule(self) -> scoring.Choose:
        if not self.evaluation.calibrate:
            return scoring.raw
        return scoring.by_model if self.decision.by == "model" else scoring.by_probability

    def check_against(self, corpus: Corpus) -> None:
        super().check_against(corpus)
        if corpus.unlabelled is not None and not self.fold_numbers:
            raise IncompatibleError(
                "dataset.unlabelled_path is used where cross-validation shows that it helps, so it "
                "needs cv.folds of 2 or more."
            )
        if corpus.unlabelled is not None and not self.evaluation.calibrate:
            raise IncompatibleError(
                "dataset.unlabelled_path is judged and blended by calibrated probabilities, so it "
                "cannot go with calibrate=false."
            )
        compatibility.check_data(self.learner.model, corpus, self.params)

    @property
    def keeps_label(self) -> bool:
        return self.decision.by == "model"

    def calibration_weights(self, corpus: Corpus) -> Array | None:
        by_class = self.learner.model.class_weighting
        return _calibration_weights(corpus, by_class, picks_labels=not self.keeps_label)


@dataclass(frozen=True, eq=False, kw_only=True)
class AutoTrial(Trial):
    """model=auto: a search that tries the portfolio's pipelines, and blends them."""

    auto: AutoSettings

    @property
    def portfolio(self) -> dict[str, dict[str, Any]]:
        """Each candidate's overrides, by its name."""
        return dict(self.config["portfolio"])

    @property
    def savings(self) -> dict[str, dict[str, Any]]:
        """Overrides that make an encoder cheaper, by name, the mildest first."""
        return dict(self.config.get("portfolio_savings", {}))


def _calibration_weights(corpus: Corpus, by_class: ClassWeight, picks_labels: bool) -> Array | None:
    """Each row's weight in the calibration.

    Weights are meant to move the labels, so a calibration that picks the labels heeds them.
    Otherwise it describes the rows as they are, but for those of weight 0.
    """
    targets = corpus.class_targets
    if not picks_labels:
        return None if targets.weights is None else np.sign(targets.weights)
    if by_class is None:
        return targets.weights
    return weights_of_rows(targets.dense(), targets.weights, corpus.classes, by_class)
