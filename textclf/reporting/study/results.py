"""A study's runs, as its blocks read them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from textclf.comparison.boards import Entry
from textclf.experiment.result import TrialResult
from textclf.inference.member import Member

Spec = dict[str, Any]


@dataclass(frozen=True, eq=False)
class StudyRun:
    """One run of a study. Those of earlier experiments have dropped their result."""

    entry: Entry
    kept: TrialResult | None

    @property
    def result(self) -> TrialResult:
        assert self.kept is not None
        return self.kept

    def setting(self, key: str) -> str:
        return spelt(self.entry.params.get(key, ""))

    def describe(self, keys: Iterable[str]) -> str:
        values = ((key.rpartition(".")[2], self.setting(key)) for key in keys)
        return " ".join(f"{name}={value}" for name, value in values if value)

    def value(self, name: str) -> float:
        """A validation score is that of the iteration which was kept. `a+b` is a sum."""
        if "+" in name:
            return sum(map(self.value, name.split("+")))
        if name.startswith("val/"):
            report = self.result.traced
            return report.curves[name][report.kept_iteration] if report else np.nan
        return self.entry.metrics.get(name, np.nan)

    @property
    def member(self) -> Member:
        """The refitted model."""
        (member,) = self.result.predictor.members
        return member

    def terms(self) -> list[str]:
        return self.member.feature_names(np.arange(self.entry.metrics["n_features"]))


def spelt(value: Any) -> str:
    """A setting's value in one spelling, so that a study's YAML matches what was logged."""
    if value is None or value == "null":
        return "none"
    try:
        return str(value).lower() if isinstance(value, bool) else f"{float(value):g}"
    except ValueError:
        return str(value)


def grouped(runs: list[StudyRun], keys: list[str]) -> dict[str, list[StudyRun]]:
    """The runs by their values of these settings."""
    groups: dict[str, list[StudyRun]] = {}
    for run in runs:
        groups.setdefault(run.describe(keys), []).append(run)
    return groups
