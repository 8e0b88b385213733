"""The whole job in scikit-learn, on all cores, vectorising once a split.

Usage: python -m benchmarks.peer_job DATA FOLDS FEATURES MODEL...

FOLDS is a .npy file of each training row's fold, from 1. peers.py names the features and models.
"""

import sys
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
from joblib import Parallel, delayed
from scipy.special import softmax
from sklearn import metrics
from sklearn.preprocessing import LabelEncoder

from benchmarks import corpora, peers


def _probabilities(model: Any, rows: Any) -> Any:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(rows)
    scores = model.decision_function(rows)
    return softmax(scores if scores.ndim > 1 else np.c_[-scores, scores], axis=1)


def fit_split(data: corpora.Data, features: str, specs: list[str]) -> list[dict[str, float]]:
    vectorizer = peers.FEATURES[features]()
    train, scores = vectorizer.fit_transform(data.texts, data.labels), []
    held = vectorizer.transform(data.test_texts) if data.test_texts else None
    for spec in specs:
        model, truth = peers.classifier(spec).fit(train, data.labels), data.test_labels
        if held is None:
            continue
        probabilities = _probabilities(model, held)
        predicted = model.classes_[probabilities.argmax(axis=1)]
        ranked = probabilities[:, 1] if len(model.classes_) == 2 else probabilities
        scores.append(
            {
                "accuracy": metrics.accuracy_score(truth, predicted),
                "f1_macro": metrics.f1_score(truth, predicted, average="macro"),
                "auroc": metrics.roc_auc_score(truth, ranked, multi_class="ovr"),
                "log_loss": metrics.log_loss(truth, probabilities),
            }
        )
    return scores


def main(name: str, folds_file: str, features: str, *specs: str) -> None:
    data = corpora.load(name)
    encode = LabelEncoder().fit(data.labels).transform
    data = data._replace(labels=encode(data.labels), test_labels=encode(data.test_labels))
    fold_of = np.load(folds_file)
    splits = [data]
    for fold in range(1, fold_of.max() + 1):
        parts = np.flatnonzero((fold_of > 0) & (fold_of != fold)), np.flatnonzero(fold_of == fold)
        splits.append(
            corpora.Data(*([column[row] for row in rows] for rows in parts for column in data[:2]))
        )
    test, *folds = Parallel(-1)(delayed(fit_split)(s, features, list(specs)) for s in splits)
    mlflow.set_tracking_uri(f"sqlite:///{Path('mlruns/mlflow.db').resolve()}")
    mlflow.set_experiment("peer")
    for place, spec in enumerate(specs):
        with mlflow.start_run():
            mlflow.log_params({"dataset": name, "model": spec})
            logged = {f"cv/{k}": np.mean([f[place][k] for f in folds]) for k in folds[0][place]}
            logged |= {f"test/{key}": value for key, value in (test[place] if test else {}).items()}
            mlflow.log_metrics(logged)


if __name__ == "__main__":
    main(*sys.argv[1:])
