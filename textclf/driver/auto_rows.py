"""Keeps model=auto within its budget on a corpus that is too large for even one candidate."""

import time
from dataclasses import replace

from textclf.config.plan import Plan
from textclf.data.corpus import Corpus
from textclf.driver.run_log import Say
from textclf.experiment.budget import pace
from textclf.experiment.corpus_cache import CorpusCache
from textclf.experiment.trial import AutoTrial

_FEWEST_ROWS = 50_000  # a run on these takes little more than starting and logging do
# The search for copies, one candidate and the report, in the steps of `pace`.
_STEPS_TO_FINISH, _STEPS_A_ROW, _STEPS_A_BYTE = 14e6, 135, 0.25
_SHARE_FOR_ONE = 0.8  # of the time left, once there must be a sample


def with_affordable_rows(plan: Plan, corpora: CorpusCache, began: float, say: Say) -> Plan:
    """The plan; or if it could not keep its budget, the same with a `dataset.limit`."""
    trial = plan.trials[0]
    if plan.sweep or not isinstance(trial, AutoTrial) or trial.auto.candidates:
        return plan
    corpus = corpora.corpus(trial)
    if corpus.n_train <= _FEWEST_ROWS:
        return plan
    steps_left = (began + trial.auto.budget - time.time()) / pace.seconds_a_step()
    share = (steps_left - _STEPS_TO_FINISH) / _steps_for(corpus)
    if share >= 1:
        return plan
    limit = max(int(round(_SHARE_FOR_ONE * share * corpus.n_train, -3)), _FEWEST_ROWS)
    smaller = plan.builder.trial(trial.overrides | {"dataset.limit": limit})
    warning = (
        f"WARNING: model.budget={trial.auto.budget:g} is too short for {corpus.n_train:,} rows, so "
        f"{limit:,} are drawn at random. To learn from all, give it more time."
    )
    say([warning])
    if trial.dataset.limit is None:  # which spares reading it again
        corpora.put(smaller, smaller.dataset.checked(corpus.limited(limit, smaller.dataset.seed)))
    corpora.forget(trial)
    return replace(plan, trials=[smaller])


def _steps_for(corpus: Corpus) -> float:
    return _STEPS_A_ROW * len(corpus.texts) + _STEPS_A_BYTE * len(corpus.texts.data)
