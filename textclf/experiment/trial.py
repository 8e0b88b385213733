"""A trial: one complete choice of settings."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from textclf.base.errors import IncompatibleError, SettingError
from textclf.base.provenance import digest_of
from textclf.base.settings import Positive, Range, Seed, Settings, field_values
from textclf.calibration.base import CalibrationSettings
from textclf.data.corpus import Corpus
from textclf.data.dataset import Dataset
from textclf.evaluation.scoring import Scoring
from textclf.experiment import compatibility
from textclf.experiment.user_code import code_fingerprint
from textclf.learning.learner import Learner
from textclf.learning.self_training import SelfTrainingLearner
from textclf.metrics.scores import Metric
from textclf.models.class_weights import ClassWeight, weights_of_rows
from textclf.rules.goal import Goal
from textclf.sharded.limits import check_sharded, refusal
from textclf.splits.folds import REFIT, Folds
from textclf.splits.overlap import NearDuplicates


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
class DecisionSettings(Settings):
    """How a label is chosen from the scores."""

    section = "decision"

    by: Literal["model", "probability"]
    positive: str | bool | int | float | None = None
    precision: float | None = None
    recall: float | None = None
    costs: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.goal  # which checks itself

    @property
    def goal(self) -> Goal:
        positive = None if self.positive is None else str(self.positive)
        return Goal(positive, self.precision, self.recall, dict(self.costs) if self.costs else None)


@dataclass(frozen=True)
class Evaluation(Settings):
    """The top-level settings that decide how a trial is scored."""

    seed: Seed
    calibrate: bool
    metric: Metric | None

    def metric_for(self, corpus: Corpus) -> str:
        task = corpus.task
        task.require(f"metric={self.metric}")
        if self.metric not in (None, *(usable := task.metrics(corpus.n_classes))):
            raise SettingError(
                f"metric={self.metric} does not apply to {corpus.n_classes:,} {task.noun}. "
                f"Choose from: {', '.join(usable)}."
            )
        return self.metric or task.default_metric


@dataclass(frozen=True)
class AutoSettings(Settings):
    """Those of model=auto. With `candidates`, exactly those are tried, whatever the budget."""

    section = "model"
    unused_groups: ClassVar[tuple[str, ...]] = "vectorizer", "selector", "optimizer"

    budget: Positive
    embeddings: bool
    encoder: str | None
    candidates: tuple[str, ...] | None
    cascade: bool = False  # a logged config that lacks it rebuilds the whole blend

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
    decision: DecisionSettings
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
        """The folds in each repeat. A validation set, or a sample of the parts, is one fold."""
        if self.dataset.is_sharded:
            return min(self.cv.folds, 1)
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
        """The one that is named, or else the task's."""
        named = self.decision.goal.positive_among(corpus.classes, corpus.task)
        sizes = corpus.fitted_counts[: corpus.n_classes]
        return corpus.task.positive_class(sizes) if named is None else named

    def scoring(self, folds: Folds, n_members: int = 1) -> Scoring:
        """How the held-out logits of this many members are calibrated and scored."""
        corpus = folds.corpus
        settings = self._calibration(self.evaluation.metric_for(corpus), n_members)
        # Weights are meant to move the labels, so a calibration that picks the labels heeds them.
        # Otherwise it describes the rows as they are, but for those of weight 0.
        weights = corpus.class_targets.weights
        if settings.keeps_label or corpus.task.is_multilabel:
            weights = None if weights is None else np.sign(weights)
        elif self._class_weighting is not None:
            targets = corpus.class_targets.dense()
            weights = weights_of_rows(targets, weights, corpus.classes, self._class_weighting)
        return Scoring(folds, settings, weights, self.positive_class(corpus))

    def _calibration(self, metric: str, n_members: int) -> CalibrationSettings:
        return CalibrationSettings(metric, blends=True)

    @property
    def _class_weighting(self) -> ClassWeight:
        return None

    def check_against(self, corpus: Corpus) -> None:
        """Raise if these settings cannot be used on this data."""
        self.evaluation.metric_for(corpus)
        self.decision.goal.check(corpus.classes, corpus.task)
        corpus.task.require(f"decision.by={self.decision.by}")
        if self.decision.goal.is_set and not self.fold_numbers:
            raise IncompatibleError(
                "A decision rule is set from held-out scores, so it needs cv.folds of 2 or more."
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class PipelineTrial(Trial):
    """A trial of one learner, such as TF-IDF with logistic regression."""

    learner: Learner

    def __post_init__(self) -> None:
        super().__post_init__()
        compatibility.check_parts(self.learner, self.dataset, self.params)
        if self.dataset.is_sharded:
            check_sharded(self.dataset, self.learner, self.params)

    @property
    def parts(self) -> tuple[Settings, ...]:
        return *super().parts, *self.learner.parts

    @property
    def _overruled(self) -> dict[str, str]:
        if not self.evaluation.calibrate:
            return super()._overruled | {"decision.by": "calibrate=false"}
        return super()._overruled

    @property
    def is_self_trained(self) -> bool:
        return "self_training" in self.params

    def with_self_training(self) -> PipelineTrial:
        """The same pipeline, trained on the unlabelled texts as well."""
        if not self.learner.model.handles_weights:
            raise IncompatibleError(
                f"{self.choice('model')} cannot use dataset.unlabelled_path, since it cannot give "
                "guessed labels less weight than true ones. Use model=logreg or svm."
            )
        learner = SelfTrainingLearner(**field_values(self.learner))
        return replace(self, learner=learner, params=self.params | {"self_training": True})

    @property
    def traced_fold(self) -> int:
        """The fit whose curves are logged: the refit if it has validation rows, else the first."""
        return REFIT if self.learner.validation_fraction or not self.fold_numbers else 0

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
        if corpus.unlabelled is not None:
            self.with_self_training()  # raises if the model cannot
        compatibility.check_data(self.learner, corpus, self.params)

    def _calibration(self, metric: str, n_members: int) -> CalibrationSettings:
        keeps_label = self.decision.by == "model"
        return CalibrationSettings(metric, self.evaluation.calibrate, keeps_label, n_members > 1)

    @property
    def _class_weighting(self) -> ClassWeight:
        return self.learner.model.class_weighting


@dataclass(frozen=True, eq=False, kw_only=True)
class AutoTrial(Trial):
    """model=auto: a search that tries the portfolio's pipelines, and blends them."""

    auto: AutoSettings

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset.is_sharded:
            raise refusal("model=auto")

    @property
    def portfolio(self) -> dict[str, dict[str, Any]]:
        """Each candidate's overrides, by its name."""
        return dict(self.config["portfolio"])

    @property
    def savings(self) -> dict[str, dict[str, Any]]:
        """Overrides that make an encoder cheaper, by name, the mildest first."""
        return dict(self.config.get("portfolio_savings", {}))
