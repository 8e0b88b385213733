"""The experiment behind `textclf audit`: held-out predictions that point at doubtful labels."""

from typing import Any

from textclf.base.progress import progress
from textclf.config.plan import Plan
from textclf.data.corpus import Corpus
from textclf.experiment.corpus_cache import CorpusCache
from textclf.experiment.result import TrialResult
from textclf.experiment.runner import TrialRunner
from textclf.reporting.audit_page import Audit

# Probabilities that are steady under wrong labels come from a strongly penalised model.
_MODELS: dict[str, dict[str, Any]] = {
    "logreg": {"model.C": 5.0, "optimizer.tol": 3e-3, "vectorizer.min_df": 1},
    "tree": {"model": "tree"},
}
_CHARACTER_BYTES = 5_000_000  # past this, words alone are nearly as good and much faster


def audit(plan: Plan, corpus: Corpus) -> Audit:
    """Cross-validate a fixed model on the corpus, if it has rows enough. Nothing is logged."""
    (base,) = plan.trials
    vectorizer = "word_char" if len(corpus.texts.data) < _CHARACTER_BYTES else "tfidf"
    model = _MODELS[corpus.task.default_model]
    trial = plan.builder.variant(base, {"vectorizer": vectorizer, **model})
    corpora = CorpusCache.holding(corpus, trial)
    overlap = corpora.overlap(trial)
    if overlap.training_clusters.split_groups.max() + 1 < trial.fold_count:
        return Audit(overlap, None)
    with plan.executor.open() as pool, progress("Cross-validating", trial.fold_count) as advance:
        (fits,) = TrialRunner(pool, corpora).fit([trial], trial.fold_numbers, advance)
    return Audit(overlap, TrialResult.of(corpora, trial, [fits]).cv)
