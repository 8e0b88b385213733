"""All that training leaves for predicting, and the steps from logits to labels."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from textclf.base.arrays import Array
from textclf.base.checks import check_optional, require
from textclf.base.strings import Strings
from textclf.calibration.base import Calibration
from textclf.data.corpus import Layout
from textclf.inference.member import Member
from textclf.monitoring.drift import DriftProfile
from textclf.monitoring.familiarity import Familiarity, WordProfile, WordSignals
from textclf.outputs.predictions import Predictions
from textclf.rules.curves import ClassCurves, PrecisionCoverageCurve
from textclf.rules.goal import Goal
from textclf.tasks.base import Task


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """What is saved. `Predictor` adds the methods that programs call."""

    task: Task
    classes: tuple[str, ...]
    members: tuple[Member, ...]
    calibration: Calibration
    layout: Layout = field(default_factory=Layout)
    about: dict[str, Any] = field(default_factory=dict)
    training_texts: Array | None = None  # their sorted fingerprints
    goal: Goal = field(default_factory=Goal)
    # These come from the held-out rows.
    coverage: PrecisionCoverageCurve | None = None
    class_curves: ClassCurves | None = None
    word_profile: WordProfile | None = None
    familiarity: Familiarity | None = None
    drift_profile: DriftProfile | None = None

    @cached_property
    def reads_new_words(self) -> bool:
        return any(member.reader.reads_new_words for member in self.members)

    @cached_property
    def packed_classes(self) -> Strings:
        """With an empty name after them, for a row that is withheld."""
        return Strings.pack([*self.classes, ""])

    def judge(
        self, predictions: Predictions, words: WordSignals, likeness: Array | None
    ) -> Predictions:
        """The calibrated predictions, with what the word profile says of their texts."""
        assert self.word_profile and self.familiarity
        scores = self.familiarity.scores(
            words.with_model(self.task.certainty(predictions), likeness)
        )
        predictions = replace(
            predictions,
            is_unfamiliar=scores < self.familiarity.least_familiar_score,
            familiarity_score=scores,
            commonness=words.commonness,
            lengths=words.lengths,
        )
        return self.word_profile.judge(predictions, words, self.task, self.reads_new_words)

    def check(self) -> None:
        """Raise ValueError unless its parts fit together. A wrong kind of part raises too."""
        n_classes = len(self.classes)
        require(n_classes > 1 and all(type(name) is str for name in self.classes), "the classes")
        require(len(self.members) > 0 and isinstance(self.about, dict), "the model")
        require(all(type(column) in (str, int) for column in self.layout.text), "the layout")
        require(type(self.calibration) is type(self.task.calibrator.identity(0)), "the task")
        require(bool(self.word_profile) == bool(self.familiarity), "the familiarity")
        check_optional(self.training_texts, "u8", None)
        self.calibration.check(len(self.members), n_classes)
        self.goal.check(self.classes, self.task)
        for part in filter(None, [*self.members, self.class_curves, self.word_profile]):
            part.check(n_classes)
        for curve in filter(None, [self.coverage, self.familiarity]):
            curve.check()
        if self.drift_profile:
            n_words = len(self.word_profile.hashes) if self.word_profile else 0
            self.drift_profile.check(n_classes, n_words)
