"""A pipeline's fits on the splits of a corpus, and what they cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.machine import peak_memory_mb
from textclf.experiment.jobs import SplitFit
from textclf.experiment.trial import PipelineTrial
from textclf.inference.member import Member
from textclf.outputs.logits import standardized
from textclf.outputs.shortlist import Logits
from textclf.splits.folds import REFIT


@dataclass(eq=False)
class TrialFits:
    """A trial's fits by fold, or the first error among them."""

    trial: PipelineTrial
    encoding_seconds: float = 0.0
    encoder: str = ""  # the name of a pretrained one
    splits: dict[int, SplitFit] = field(default_factory=dict)
    error: Exception | None = None
    name: str = ""  # as a member of a blend
    rests_on: Sequence[TrialFits] = ()  # the members whose scores it reads

    @property
    def held_out(self) -> dict[int, Logits]:
        """Each fold's logits on its held rows, and then on the copies that it set aside."""
        return {fold: fit.logits for fold, fit in self.splits.items() if fold != REFIT}

    @property
    def member(self) -> Member:
        """The refitted one."""
        member = self.splits[REFIT].member
        assert member is not None
        return member

    def without_refit(self) -> TrialFits:
        """To be scored alone."""
        return replace(
            self, splits={fold: self.splits[fold] for fold in self.held_out}, rests_on=()
        )

    def standardized(self) -> TrialFits:
        """The same fits, with each row's logits at mean 0 and standard deviation 1."""
        splits = {
            fold: replace(
                fit,
                logits=_standardized(fit.logits),
                member=fit.member and fit.member.standardized(),
                probe=replace(fit.probe, logits=_standardized(fit.probe.logits)),
            )
            for fold, fit in self.splits.items()
        }
        return replace(self, splits=splits, name=f"{self.name} (standardised)")


def _standardized(logits: Any) -> Array:
    logits = standardized(logits)
    return logits - logits.max(axis=1, keepdims=True)


def distinct_fits(members: Sequence[TrialFits]) -> list[SplitFit]:
    """Each member's refit comes before its folds. A blend can hold one fit in two forms."""
    by_trial = {member.trial: member.splits for member in members}
    return [splits[fold] for splits in by_trial.values() for fold in sorted(splits)]


def resources_used(members: Sequence[TrialFits]) -> dict[str, float]:
    """Times, sizes and memory, by the names that they have in MLflow."""
    fits, first = distinct_fits(members), members[0]
    used = {f"time/{stage}": sum(fit.seconds[stage] for fit in fits) for stage in fits[0].seconds}
    encodings = {member.trial.learner.encoding_key: member.encoding_seconds for member in members}
    used["time/vectorize"] += sum(encodings.values())
    used["time/total"] = sum(used.values())
    largest_fits = {member.trial: member.splits[min(member.splits)] for member in members}.values()
    used["n_features"] = sum(fit.n_features for fit in largest_fits)
    used["peak_memory_mb"] = peak_memory_mb()
    if first.held_out:
        used["rows_per_fold"] = float(np.mean([first.splits[f].n_rows for f in first.held_out]))
    if REFIT in first.splits:
        used["time/refit"] = sum(fit.seconds["fit"] for fit in largest_fits)
        used["model_mb"] = sum(fit.member.scorer.nbytes for fit in largest_fits if fit.member) / 1e6
    return used
