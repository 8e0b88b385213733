"""A study's runs, as its blocks read them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from textclf.evaluation.comparison import Entry
from textclf.experiment.outcome import Outcome

Spec = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Result:
    entry: Entry
    kept: Outcome | None

    @property
    def outcome(self) -> Outcome:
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
            report = self.outcome.traced
            return report.curves[name][report.kept_iteration] if report else np.nan
        return self.entry.metrics.get(name, np.nan)

    def terms(self) -> list[str]:
        member = self.outcome.predictor.members[0]
        return member.feature_map.names(member.reader, np.arange(self.entry.metrics["n_features"]))


def spelt(value: Any) -> str:
    if value is None or value == "null":
        return "none"
    try:
        return str(value).lower() if isinstance(value, bool) else f"{float(value):g}"
    except ValueError:
        return str(value)


def grouped(results: list[Result], keys: list[str]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.describe(keys), []).append(result)
    return groups
