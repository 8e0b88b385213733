"""An outcome, as it is logged."""

import json
from typing import Any

import numpy as np
import yaml

from textclf.base.provenance import code_digest
from textclf.data.corpus import Corpus
from textclf.evaluation.scoring import ScoredPredictions
from textclf.experiment.outcome import Outcome
from textclf.experiment.trial import Trial, digest_of
from textclf.features.embedding import Encoder
from textclf.inference.predictor import Predictor
from textclf.inference.scorers import Foreign
from textclf.reporting.page import Table
from textclf.reporting.tables import to_csv
from textclf.tracking.records import OUT_OF_FOLD, DataInput, Labels, ModelCard, Record

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def logged_params(trial: Trial) -> dict[str, str]:
    """Spelt as on the command line."""
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        for key, value in trial.params.items()
    }


def settings_record(trial: Trial, command: str) -> Record:
    config = yaml.dump(trial.config, Dumper=_DUMPER, sort_keys=False, allow_unicode=True)
    return Record(
        logged_params(trial), texts={"config.yaml": config, "command.txt": f"{command}\n"}
    )


def outcome_record(outcome: Outcome, command: str) -> Record:
    trial, corpus = outcome.trial, outcome.material.corpus
    record = settings_record(trial, command)
    # A sample's rows change with the seed, so the size of its source stands for them.
    source = corpus.accounts[0].read if trial.dataset.limit else corpus.digest
    record.tags.update(
        data=corpus.name,
        data_digest=corpus.digest,
        folds_digest=outcome.folds.digest,
        code_digest=code_digest(),
        seedless_key=digest_of([trial.seedless_key, code_digest(), source]),
        metric=outcome.metric,
        rows="\n".join(map(str, corpus.accounts)),
        stop_reason="closed_form",
    )
    if report := outcome.decisive:
        record.params["solver"] = report.solver
        converged = not report.unfinished
        record.tags.update(stop_reason=report.stop_reason, converged=str(converged).lower())
    if outcome.cv:
        splits = {
            "fold": outcome.folds.fold_of(outcome.cv.rows) + 1,
            "unit": outcome.cv.clusters.units,
            "family": outcome.cv.clusters.families,
        }
        record.tables[OUT_OF_FOLD] = _predictions(outcome.cv, corpus, splits)
    profile = {
        "train_rows": corpus.n_train,
        "test_rows": corpus.n_test,
        "classes": corpus.n_classes,
    }
    data = DataInput(trial.params["dataset"], corpus.digest, corpus.name, profile)
    curves = outcome.traced.curves if outcome.traced else {}
    return Record(
        record.params, dict(outcome.metrics), record.tags, curves, record.texts, record.tables, data
    )


def details_record(outcome: Outcome) -> Record:
    """The files that only a run with a report gets."""
    corpus, record = outcome.material.corpus, Record()
    if outcome.test:
        record.tables["test_predictions.parquet"] = _predictions(outcome.test, corpus, {})
    if dropped := corpus.dropped_rows():
        record.texts["dropped_rows.csv"] = to_csv(Table(["part", "row", "reason"], dropped))
    return record


def _predictions(
    judged: ScoredPredictions, corpus: Corpus, splits: dict[str, Any]
) -> dict[str, Any]:
    names, decisions = corpus.labels[: judged.truth.shape[1]], judged.decisions
    probabilities = np.ascontiguousarray(decisions.probabilities.T, np.float32)
    return {
        "row": corpus.row_numbers[judged.rows],
        **splits,
        "label": Labels(judged.truth, names, corpus.multilabel),
        "prediction": Labels(decisions.chosen, names, corpus.multilabel),
        "confidence": decisions.confidence,
        **{f"probability/{name}": own for name, own in zip(names, probabilities, strict=True)},
        **{f"influence/{name}": own for name, own in judged.influences.items() if splits},
    }


def model_card(predictor: Predictor) -> ModelCard:
    requirements: list[str] = []
    if any(isinstance(member.reader, Encoder) for member in predictor.members):
        requirements += "onnxruntime", "tokenizers", "huggingface_hub", "platformdirs"
    if any(isinstance(member.classifier.scorer, Foreign) for member in predictor.members):
        requirements += "scikit-learn", "skops"
    columns = predictor.layout.text if predictor.layout else ()
    named = tuple(column for column in columns if isinstance(column, str))
    return ModelCard(named, predictor.multilabel, tuple(requirements))
