"""A result, as it is logged."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import yaml

from textclf.base.arrays import Array
from textclf.base.provenance import code_digest, digest_of
from textclf.base.targets import Targets
from textclf.data.corpus import Corpus
from textclf.driver.naming import data_name, logged_params, ranking_name
from textclf.evaluation.scored import Scored
from textclf.experiment.result import TrialResult
from textclf.experiment.trial import Trial
from textclf.inference.predictor import Predictor
from textclf.outputs.predictions import Predictions
from textclf.reporting.page import Table
from textclf.reporting.render.tables import to_csv
from textclf.reporting.summary import remedy_for
from textclf.tasks.base import Task
from textclf.tracking.records import (
    ADVICE,
    DATA_NAME,
    OUT_OF_FOLD,
    DataInput,
    Labels,
    ModelCard,
    RunRecord,
)

_LABELS_LOGGED = 5
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def settings_record(trial: Trial, corpus: Corpus, command: str) -> RunRecord:
    """A trial's params, with the config and the command that repeat it."""
    config = yaml.dump(trial.config, Dumper=_DUMPER, sort_keys=False, allow_unicode=True)
    return RunRecord(
        logged_params(trial),
        tags={DATA_NAME: ranking_name(trial, corpus)},
        texts={"config.yaml": config, "command.txt": f"{command}\n"},
    )


def result_record(asked: Trial, result: TrialResult, command: str) -> RunRecord:
    """A result's params, scores and out-of-fold predictions.

    Runs are grouped by the trial `asked` for, since the result of model=auto has a more exact one.
    """
    trial, corpus = result.trial, result.corpus
    record = settings_record(trial, corpus, command)
    # A sample's rows change with the seed, so the size of its source stands for them.
    source = corpus.accounts[0].read if trial.dataset.limit else corpus.digest
    record.tags.update(
        data=corpus.name,
        data_digest=corpus.digest,
        folds_digest=result.folds.digest,
        code_digest=code_digest(),
        seedless_key=digest_of([asked.seedless_key, code_digest(), source]),
        metric=result.metric,
        rows="\n".join(map(str, corpus.accounts)),
        stop_reason="closed_form",
    )
    if encoders := result.encoders:
        record.tags["encoder"] = ", ".join(encoders)
    if report := result.fit_report:
        record.params["solver"] = report.solver
        converged = not report.unfinished
        record.tags.update(stop_reason=report.stop_reason, converged=str(converged).lower())
        if not converged:
            record.tags[ADVICE] = remedy_for(report)
    if result.cv:
        splits = {
            "fold": result.folds.fold_of(result.cv.rows) + 1,
            "unit": result.cv.clusters.split_groups,
            "family": result.cv.clusters.families,
        }
        record.tables[OUT_OF_FOLD] = _predictions(result.cv, corpus, splits)
    profile = {
        "train_rows": corpus.n_in_parts or corpus.n_train,
        "test_rows": corpus.n_test,
        "classes": corpus.n_classes,
    }
    data = DataInput(data_name(trial)[:250], corpus.digest, corpus.name, profile)
    curves = result.traced.curves if result.traced else {}
    return RunRecord(
        record.params, dict(result.metrics), record.tags, curves, record.texts, record.tables, data
    )


def details_record(result: TrialResult) -> RunRecord:
    """The files that only a run with a report gets."""
    corpus, record = result.corpus, RunRecord()
    if result.test:
        record.tables["test_predictions.parquet"] = _predictions(result.test, corpus, {})
    if dropped := corpus.dropped_rows():
        record.texts["dropped_rows.csv"] = to_csv(Table(["part", "row", "reason"], dropped))
    return record


def _predictions(scored: Scored, corpus: Corpus, splits: dict[str, Any]) -> dict[str, Any]:
    names, predictions = corpus.labels[: scored.labels.n_labels], scored.predictions
    several = corpus.task.is_multilabel
    columns = {
        "row": corpus.row_numbers[scored.rows],
        **splits,
        "label": Labels(scored.labels, names, several),
        "prediction": Labels(scored.predicted, names, several),
        "confidence": predictions.confidence,
    }
    if predictions.withheld is not None:
        columns["withheld"] = predictions.withheld
    if corpus.layout.order == "numeric":
        columns["label"] = scored.labels.values
    for name, column in further_columns(corpus.task, predictions, names).items():
        is_label = column.dtype.kind == "i"
        columns[name] = (
            Labels(Targets.one_a_row(column, len(names)), names, False) if is_label else column
        )
    if splits:
        columns |= {f"influence/{name}": column for name, column in scored.influences.items()}
    return columns


def further_columns(task: Task, predictions: Predictions, names: Sequence[str]) -> dict[str, Array]:
    """Each class's probabilities, or with many labels the best few. Whole numbers are classes."""
    if predictions.columns is None:
        by_class = np.ascontiguousarray(predictions.probabilities.T, np.float32)
        return task.estimates(predictions) | {
            f"probability/{name}": column for name, column in zip(names, by_class, strict=False)
        }
    labels, probabilities = predictions.top(_LABELS_LOGGED)
    columns = {}
    for place in range(_LABELS_LOGGED):
        columns[f"top_{place + 1}"] = labels[:, place]
        columns[f"top_{place + 1}_probability"] = probabilities[:, place].astype(np.float32)
    return columns


def model_card(predictor: Predictor) -> ModelCard:
    """What MLflow must know of a model in order to serve it."""
    parts: list[Any] = [*predictor.readers, *(member.scorer for member in predictor.members)]
    packages = tuple(dict.fromkeys(name for part in parts for name in part.packages))
    return ModelCard(predictor.layout, predictor.task, packages)
