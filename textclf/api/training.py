"""The command line's runs and sweeps, for programs and notebooks."""

import os
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from textclf.api.display import blocks_to_html, to_frame
from textclf.api.loading import load
from textclf.api.settings import plan_for
from textclf.base.arrays import Array
from textclf.base.errors import TextclfError
from textclf.config.plan import Plan
from textclf.data.corpus import Corpus
from textclf.driver.main import PlanResult, execute, fit_unlogged
from textclf.driver.recording import further_columns
from textclf.evaluation.scored import Scored
from textclf.experiment.result import TrialResult
from textclf.inference.predictor import Predictor
from textclf.reporting.page import Block
from textclf.reporting.render.tables import blocks_to_text
from textclf.reporting.sweeps.leaderboard import export_table
from textclf.tracking.tracker import Host


@dataclass(frozen=True, eq=False)
class _ScoredRows:
    """What `out_of_fold` needs of a result, without its tokens and features."""

    corpus: Corpus
    predictions: Scored
    folds: Array

    @classmethod
    def of(cls, result: TrialResult) -> _ScoredRows | None:
        if result.cv is None:
            return None
        return cls(result.corpus, result.cv, result.folds.fold_of(result.cv.rows))


class Result:
    """What `train` and `sweep` return: the logged params and metrics, and the (winning) model."""

    def __init__(self, plan: Plan, done: PlanResult, said: list[Block], index: Any) -> None:
        self.run_id: str = done.run.id
        self.params: dict[str, str] = done.run.params
        self.metrics: dict[str, float] = done.run.metrics
        self.summary: str = blocks_to_text(said)
        self._said = said
        self._leaderboard = export_table(done.boards)
        self.model: Predictor = done.result.predictor if done.result else load(self.run_id)
        self._index = index
        self._scored = _ScoredRows.of(done.result) if done.result else None
        # A resumed sweep has not fitted its winner. It is fitted again only if it is asked about.
        self._refit = None
        if done.result is None and done.winning_trial is not None:
            self._refit = replace(plan, trials=[done.winning_trial])

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """A sweep's trials, best first. It is empty for a single run."""
        return to_frame(self._leaderboard)

    @cached_property
    def out_of_fold(self) -> pd.DataFrame:
        """Each row's prediction by a model that never saw it, under the data's own index."""
        scored = self._scored
        if self._refit is not None:
            scored = _ScoredRows.of(fit_unlogged(self._refit))
        if scored is None:
            raise TextclfError("With cv.folds=0 there are no out-of-fold predictions.")
        return _out_of_fold(scored, self._index)

    def __repr__(self) -> str:
        return f"textclf run {self.run_id}\n{self.summary}"

    def _repr_html_(self) -> str:
        return blocks_to_html([f"textclf run {self.run_id}", *self._said])


def train(settings: dict[str, Any] | None = None, /, **keywords: Any) -> Result:
    """Cross-validate, refit and log, as train.py does.

    `dataset` takes a name, a path, a DataFrame or a pair (texts, labels), and `test`, `validation`
    and `extra` any but a name. `text`, `label`, `weight`, `group` and `time` name their columns.
    Any other setting is written `model__C=10`, or given in a dictionary: `train({"model.C": 10})`.
    `config_dir` is a folder of your own YAML files, as in `train({"+experiment": "mine"}, ...)`.
    """
    return _run({**(settings or {}), **keywords}, sweeping=False)


def sweep(settings: dict[str, Any] | None = None, /, **keywords: Any) -> Result:
    """Try every combination of the settings that are lists, as sweep.py does.

    The settings are those of `train`: `sweep(model=["svm", "logreg"], model__C=[0.1, 1, 10])`.
    """
    return _run({**(settings or {}), **keywords}, sweeping=True)


def _run(settings: dict[str, Any], sweeping: bool) -> Result:
    said: list[Block] = []
    plan = plan_for(settings, sweeping)
    done = execute(plan, Host(), said.extend)
    return Result(plan, done, said, _index_of_scored_rows(settings))


def _index_of_scored_rows(settings: dict[str, Any]) -> pd.Index | None:
    """The caller's index, or positions for other data in memory. None for a file."""
    keys = ["validation", "dataset.validation_path", "dataset__validation_path"]
    keys += ["dataset.path", "dataset__path", "dataset"]
    data = next((settings[key] for key in keys if settings.get(key) is not None), None)
    if isinstance(data, tuple):
        data = data[0]
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.index
    is_path = isinstance(data, str | os.PathLike | None)
    return None if is_path else pd.RangeIndex(sys.maxsize)


def _out_of_fold(rows: _ScoredRows, index: pd.Index | None) -> pd.DataFrame:
    corpus, scored = rows.corpus, rows.predictions
    predictions = scored.predictions
    columns = {
        "text": corpus.texts.tolist(scored.rows),
        "label": corpus.task.names(scored.labels, corpus.classes),
        "prediction": corpus.task.names(scored.predicted, corpus.classes),
        "confidence": predictions.confidence,
        "fold": rows.folds + 1,
    }
    if scored.predictions.withheld is not None:
        columns["withheld"] = scored.predictions.withheld
    for name, column in further_columns(corpus.task, predictions, corpus.classes).items():
        columns[name] = (
            np.array(corpus.classes, object)[column] if column.dtype.kind == "i" else column
        )
    numbers = corpus.row_numbers[scored.rows]
    # In memory, rows are numbered from 1. In a file they are numbered as a spreadsheet shows them.
    frame = pd.DataFrame(
        columns, pd.Index(numbers, name="row") if index is None else index.take(numbers - 1)
    )
    return frame.iloc[np.argsort(scored.rows)]
