"""The command line's run, for programs and notebooks."""

from dataclasses import dataclass
from typing import Any

from textclf.api.loading import load
from textclf.api.settings import plan_for
from textclf.driver.main import execute
from textclf.inference.predictor import Predictor
from textclf.reporting.page import Block
from textclf.reporting.tables import blocks_to_text
from textclf.tracking.hosts import InProcess


@dataclass(frozen=True, repr=False)
class Result:
    """What `train` returns: the run's logged params and metrics, and its (winning) model."""

    run_id: str
    params: dict[str, str]
    metrics: dict[str, float]
    model: Predictor
    summary: str

    def __repr__(self) -> str:
        return f"textclf run {self.run_id}\n{self.summary}"


def train(settings: dict[str, Any] | None = None, /, **keywords: Any) -> Result:
    """Cross-validate, refit and log, as train.py does.

    `dataset` takes a name, a path, a DataFrame or a pair (texts, labels), and `test`, `validation`
    and `extra` any but a name. `text`, `label`, `weight`, `group` and `time` name their columns.
    Any other setting is written `model__C=10`, or given in a dictionary: `train({"model.C": 10})`.
    """
    said: list[Block] = []
    done = execute(plan_for({**(settings or {}), **keywords}), InProcess(), said.extend)
    run = done.run
    model = done.result.predictor if done.result else load(run.id)
    return Result(run.id, run.params, run.metrics, model, blocks_to_text(said))
