"""All that training leaves for predicting, as plain data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from textclf.base.arrays import Array
from textclf.data.corpus import Layout
from textclf.inference.calibration import Calibration
from textclf.inference.coverage import ClassCurves, Coverage
from textclf.inference.drift import DriftProfile
from textclf.inference.familiarity import Familiarity, WordProfile
from textclf.inference.member import Member
from textclf.inference.rule import Rule
from textclf.inference.shortlist_calibration import ShortlistCalibration


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """What is saved. `Predictor` adds the methods that use it."""

    classes: tuple[str, ...]
    members: tuple[Member, ...]
    calibration: Calibration
    coverage: Coverage | None = None
    layout: Layout | None = None
    about: dict[str, Any] = field(default_factory=dict)
    training_texts: Array | None = None  # their sorted fingerprints
    rule: Rule = field(default_factory=Rule)
    class_curves: ClassCurves | None = None
    word_profile: WordProfile | None = None
    familiarity: Familiarity | None = None
    drift_profile: DriftProfile | None = None

    @property
    def multilabel(self) -> bool:
        return self.calibration.thresholds is not None

    @property
    def has_many_labels(self) -> bool:
        """Whether it gives a shortlist for each text."""
        return isinstance(self.calibration, ShortlistCalibration)

    @cached_property
    def reads_new_words(self) -> bool:
        return any(member.reads_new_words for member in self.members)
