"""How much model=auto lets the rows of dataset.extra_path weigh, such as an LLM's labels."""

import time
from dataclasses import dataclass

from textclf.config.building import Builder
from textclf.driver.candidates import Candidate
from textclf.evaluation.scored import Scored
from textclf.experiment.result import TrialResult
from textclf.experiment.runner import TrialRunner
from textclf.experiment.trial import AutoTrial
from textclf.metrics.intervals import Z_95

_WEIGHTS = 0.0, 1.0, 0.3, 0.1  # the two that matter most come first
_ENTRIES = "svm_words", "ridge_bigrams", "tree_bigrams"  # quick, and true to their rows' weights


@dataclass(frozen=True)
class ExtraWeight:
    """The weight, and a sentence on what the rows added."""

    weight: float | None = None
    remark: str = ""


def choose_extra_weight(
    runner: TrialRunner, builder: Builder, auto: AutoTrial, until: float
) -> ExtraWeight:
    """By the CV log loss of one quick model. Past `until`, only 0 and 1 are compared."""
    corpus = runner.corpora.corpus(auto)
    if not corpus.extra_rows or auto.dataset.extra_weight is not None:
        return ExtraWeight()
    entry = _ENTRIES[2 if corpus.task.default_model == "tree" else bool(corpus.layout.order)]
    by_weight: dict[float, Scored] = {}
    for weight in _WEIGHTS:
        if len(by_weight) >= 2 and time.time() > until:
            break
        trial = Candidate(entry, extra_weight=weight).trial(builder, auto)
        (fits,) = runner.fit([trial], trial.fold_numbers, more_to_come=True)
        if fits.error is None and (cv := TrialResult.of(runner.corpora, trial, [fits]).cv):
            by_weight[weight] = cv
    if 0 not in by_weight:  # as when only extra rows come before the first fold in time
        return ExtraWeight()
    best = min(by_weight, key=lambda weight: by_weight[weight].values["log_loss"])
    if not best:
        return ExtraWeight(
            0.0, "The extra rows did not help in cross-validation, and are not used."
        )
    metric, before, after = auto.evaluation.metric_for(corpus), by_weight[0], by_weight[best]
    error = after.clusters.standard_error(
        after.influences[metric] - before.influences[metric], metric
    )
    return ExtraWeight(
        None if best == 1 else best,
        f"Each extra row weighs {best:g} of a training row. They take the {metric} of {entry} from "
        f"{before.values[metric]:.4f} to {after.values[metric]:.4f} (± {Z_95 * error:.4f}).",
    )
