"""A trial's fits, put together: scores, costs and the refitted model."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from textclf import __version__
from textclf.base.machine import peak_memory_mb
from textclf.base.strings import Array
from textclf.evaluation import scoring
from textclf.evaluation.copies import text_fingerprints
from textclf.evaluation.folds import REFIT, Folds
from textclf.evaluation.scoring import ScoredPredictions
from textclf.evaluation.transfer import transferred
from textclf.experiment.jobs import SplitFit
from textclf.experiment.lab import Fits, Material, traced_fold
from textclf.experiment.trial import Trial
from textclf.inference.calibration import Calibration, uncalibrated
from textclf.inference.coverage import Coverage
from textclf.inference.member import Member
from textclf.inference.predictor import Predictor
from textclf.optim.loop import Report


@dataclass(frozen=True, eq=False)
class Outcome:
    """`members` are the fits behind it: one, or those of a blend. `cv` is None without folds."""

    trial: Trial
    material: Material
    members: Sequence[Fits]
    cv: ScoredPredictions | None
    fold_calibration: Calibration
    remarks: tuple[str, ...] = ()

    @classmethod
    def of(cls, fits: Fits, material: Material) -> Outcome:
        trial, corpus = fits.trial, material.corpus
        if not fits.held_out:
            return cls(
                trial, material, [fits], None, uncalibrated(corpus.n_classes, corpus.multilabel)
            )
        folds, metric = material.folds(trial), trial.evaluation.metric_for(corpus)
        cv, calibration = scoring.score_folds(
            folds,
            [fits.held_out],
            trial.calibration_rule,
            metric,
            trial.calibration_weights(corpus),
        )
        return cls(trial, material, [fits], cv, calibration)

    @property
    def folds(self) -> Folds:
        return self.material.folds(self.trial)

    @property
    def metric(self) -> str:
        return self.trial.evaluation.metric_for(self.material.corpus)

    @property
    def refitted(self) -> bool:
        return REFIT in self.members[0].splits

    @cached_property
    def calibration(self) -> Calibration:
        """For the refitted model."""
        if self.fold_calibration.priors is None:
            return self.fold_calibration  # nothing was calibrated
        probes = [
            (fits.splits[REFIT].probe, [fits.splits[fold].probe for fold in fits.held_out])
            for fits in self.members
        ]
        return transferred(self.fold_calibration, probes, self.material.corpus.multilabel)

    @cached_property
    def test(self) -> ScoredPredictions | None:
        corpus = self.material.corpus
        if not (corpus.n_test and self.refitted):
            return None
        decisions = self.calibration.decide([fits.splits[REFIT].logits for fits in self.members])
        rows, clusters = corpus.test_rows, self.folds.overlap.test_clusters
        return scoring.score_rows(
            rows, corpus.targets[rows], decisions, clusters, corpus.multilabel
        )

    @cached_property
    def coverage(self) -> Coverage | None:
        return scoring.coverage_of(self.cv) if self.cv else None

    @cached_property
    def predictor(self) -> Predictor:
        corpus, members = self.material.corpus, []
        for fits in self.members:
            kept = fits.splits[REFIT].kept
            assert kept is not None and fits.reader is not None
            members.append(Member(fits.reader, kept.feature_map, kept.classifier).on_terms())
        about = {"model": self.trial.params["model"], "textclf": __version__, "data": corpus.digest}
        parts = self.calibration, self.coverage, corpus.layout, about, self._training_texts()
        return Predictor(corpus.classes, tuple(members), *parts)

    def _training_texts(self) -> Array:
        tokens = self.material.counter.words()
        return np.unique(text_fingerprints(tokens)[: self.material.corpus.n_fitted])

    @property
    def traced(self) -> Report | None:
        """The report with the curves."""
        for fits in self.members:
            if (fit := fits.splits.get(traced_fold(fits.trial))) and fit.report:
                return fit.report
        return None

    @property
    def decisive(self) -> Report | None:
        """The report of a fit that did not converge, if there is one; else the refit's."""
        reports = [fit.report for fit in self._fits() if fit.report]
        unfinished = [report for report in reports if report.unfinished]
        return next(iter(unfinished + reports), None)

    @cached_property
    def metrics(self) -> dict[str, float]:
        values: dict[str, float] = {}
        for part, judged in ("cv", self.cv), ("test", self.test):
            if judged is not None:
                values |= {f"{part}/{name}": value for name, value in judged.values.items()}
                values |= {f"{part}/{name}_std": value for name, value in judged.spreads.items()}
        return values | self._costs()

    def _costs(self) -> dict[str, float]:
        fits = self._fits()
        costs = {
            f"time/{stage}": sum(fit.seconds[stage] for fit in fits) for stage in fits[0].seconds
        }
        costs["time/vectorize"] += sum(
            {m.reader: m.encoding_seconds for m in self.members}.values()
        )
        costs["time/total"] = sum(costs.values())
        widest = [member.splits[min(member.splits)] for member in self._distinct()]
        costs["n_features"] = sum(fit.n_features for fit in widest)
        costs["peak_memory_mb"] = peak_memory_mb()
        if self.refitted:
            costs["time/refit"] = sum(fit.seconds["fit"] for fit in widest)
            costs["model_mb"] = (
                sum(size_of(fit.kept.classifier.scorer) for fit in widest if fit.kept) / 1e6
            )
        if self.decisive:
            costs["iterations"] = self.decisive.iterations
            if self.decisive.rate is not None:
                costs["learning_rate"] = self.decisive.rate
        if self.traced and self.traced.gradient_error is not None:
            costs["gradient_check"] = self.traced.gradient_error
        return costs

    def _fits(self) -> list[SplitFit]:
        """Each member's refit comes before its folds."""
        return [
            member.splits[fold] for member in self._distinct() for fold in sorted(member.splits)
        ]

    def _distinct(self) -> list[Fits]:
        """A blend can hold one fit in two forms."""
        return list({member.trial: member for member in self.members}.values())


def size_of(value: Any) -> int:
    """The bytes of a fitted part's numbers."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if hasattr(value, "get_params"):
        return len(pickle.dumps(value))
    parts = fields(value) if hasattr(value, "__dataclass_fields__") else ()
    return sum(size_of(getattr(value, part.name)) for part in parts)
