"""All that training leaves for predicting, and the steps from logits to labels."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_optional, require
from textclf.base.rows import Rows
from textclf.base.strings import Strings
from textclf.calibration.base import Calibration
from textclf.data.corpus import Layout
from textclf.features.reader import Reader
from textclf.inference.member import Member
from textclf.kernels.dense import Dense, Matrix
from textclf.monitoring.drift import DriftProfile
from textclf.monitoring.familiarity import Familiarity, WordProfile, WordSignals, certainty_of
from textclf.monitoring.shares import HeldOutSample
from textclf.outputs.predictions import Predictions
from textclf.rules.curves import ClassCurves, PrecisionCoverageCurve
from textclf.rules.goal import Goal
from textclf.tasks.base import Task


class MemberScores(NamedTuple):
    """What one member makes of some rows."""

    member: Member
    features: Matrix
    has_known_term: Array
    logits: Any
    is_of_all_rows: bool = True  # or else it scored only the deferred ones, which have features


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
    held_out: HeldOutSample | None = None

    @cached_property
    def readers(self) -> list[Reader]:
        return list(dict.fromkeys(each.reader for member in self.members for each in member.inputs))

    @cached_property
    def reads_new_words(self) -> bool:
        return any(reader.reads_new_words for reader in self.readers)

    @cached_property
    def packed_classes(self) -> Strings:
        """With an empty name after them, for a row that is withheld."""
        return Strings.pack([*self.classes, ""])

    def scored(self, rows: Rows, counts: dict[Reader, Matrix]) -> Iterator[MemberScores]:
        """Each member's view of the rows. `counts` has any that are known, and gains the others."""
        logits = list[Any]()
        for member in self.members:
            wanted = self.calibration.rows_to_score(logits)
            if wanted is None:
                scores = self._scored_by(member, rows, counts, logits)
            else:
                scores = self._on_deferred_rows(member, rows, wanted, counts, logits)
            logits.append(scores.logits)
            yield scores

    def _scored_by(
        self, member: Member, rows: Rows, counts: dict[Reader, Matrix], earlier: list[Any]
    ) -> MemberScores:
        for each in member.inputs:
            if each.reader not in counts:
                counts[each.reader] = each.reader.read(rows, earlier)
        features, has_known_term = member.features(counts)
        logits = member.classifier.for_task(self.task, features)
        return MemberScores(member, features, has_known_term, logits)

    def _on_deferred_rows(
        self,
        member: Member,
        rows: Rows,
        wanted: Array,
        counts: dict[Reader, Matrix],
        earlier: list[Any],
    ) -> MemberScores:
        """With logits of 0 for the other rows."""
        logits, has_known_term = np.zeros_like(earlier[0]), np.zeros(len(rows), np.bool_)
        if not len(wanted):  # so its encoder is not even loaded
            return MemberScores(
                member, Dense(np.empty((0, 0), np.float32)), has_known_term, logits, False
            )
        scores = self._scored_by(member, rows.take(wanted), counts, [])
        logits[wanted], has_known_term[wanted] = scores.logits, scores.has_known_term
        return MemberScores(member, scores.features, has_known_term, logits, False)

    def judge(
        self, predictions: Predictions, words: WordSignals, likeness: Array | None
    ) -> Predictions:
        """The calibrated predictions, with what the word profile says of their texts."""
        assert self.word_profile and self.familiarity
        certainty = certainty_of(predictions, self.task, self.familiarity.by_max_logit)
        scores = self.familiarity.scores(words.with_model(certainty, likeness))
        predictions = replace(
            predictions,
            is_unfamiliar=scores < self.familiarity.least_familiar_score,
            familiarity_score=scores,
            commonness=words.commonness,
            lengths=words.lengths,
        )
        profile = self.word_profile
        # Columns still tell something where the text does not, and a mean is already cautious.
        if self.layout.features or self.layout.order:
            profile = replace(profile, class_shares=None)
        return profile.judge(predictions, words, self.task, self.reads_new_words)

    def check(self) -> None:
        """Raise ValueError unless its parts fit together. A wrong kind of part raises too."""
        n_classes = len(self.classes)
        require(n_classes > 1 and all(type(name) is str for name in self.classes), "the classes")
        require(len(self.members) > 0 and isinstance(self.about, dict), "the model")
        require(all(type(column) in (str, int) for column in self.layout.text), "the layout")
        kinds = {column.kind for column in self.layout.features}
        require(kinds <= {"number", "category", "date"}, "the layout")
        kind = type(self.task.uncalibrated(n_classes, ""))
        require(all(type(stage) is kind for stage in self.calibration.stages), "the task")
        require(bool(self.word_profile) == bool(self.familiarity), "the familiarity")
        check_optional(self.training_texts, "u8", None)
        self.calibration.check(len(self.members), n_classes)
        self.task.check(n_classes)
        self.goal.check(self.classes, self.task)
        for part in (
            *self.members,
            *filter(None, [self.class_curves, self.word_profile, self.held_out]),
        ):
            part.check(n_classes)
        columns = {column for reader in self.readers for column in reader.columns}
        columns |= (
            {each.column for each in self.drift_profile.columns} if self.drift_profile else set()
        )
        require(columns <= set(self.layout.features), "the columns")
        for curve in filter(None, [self.coverage, self.familiarity]):
            curve.check()
        if self.drift_profile:
            n_words = len(self.word_profile.hashes) if self.word_profile else 0
            self.drift_profile.check(n_classes, n_words)
