"""The whole job in scikit-learn, on all cores, vectorising once a split.

Usage: python -m benchmarks.peer_job DATA NGRAM_MAX MODEL...   where MODEL is mnb or SOLVER:C
"""

import sys
from typing import Any

import mlflow
import numpy as np
from joblib import Parallel, delayed
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import LabelEncoder

from benchmarks import corpora


def classifier(spec: str) -> Any:
    if spec == "mnb":
        return MultinomialNB()
    solver, c = spec.split(":")
    if solver == "dual":
        return LogisticRegression(C=float(c), solver="liblinear", dual=True)
    model = LogisticRegression(C=float(c), solver=solver, max_iter=1000)
    return OneVsRestClassifier(model) if solver == "liblinear" else model


def fit_split(data: corpora.Data, ngram_max: int, specs: list[str]) -> list[dict[str, float]]:
    vectorizer = TfidfVectorizer(ngram_range=(1, ngram_max))
    train, scores = vectorizer.fit_transform(data.texts), []
    held = vectorizer.transform(data.test_texts) if data.test_texts else None
    for spec in specs:
        model, truth = classifier(spec).fit(train, data.labels), data.test_labels
        if held is None:
            continue
        probabilities = model.predict_proba(held)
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


def main(name: str, ngram_max: str, *specs: str) -> None:
    data = corpora.load(name)
    encode = LabelEncoder().fit(data.labels).transform
    data = data._replace(labels=encode(data.labels), test_labels=encode(data.test_labels))
    splits = [data] + [
        corpora.Data(*([column[row] for row in rows] for rows in pair for column in data[:2]))
        for pair in StratifiedKFold(5, shuffle=True, random_state=0).split(data.texts, data.labels)
    ]
    test, *folds = Parallel(-1)(delayed(fit_split)(s, int(ngram_max), list(specs)) for s in splits)
    mlflow.set_tracking_uri("sqlite:///mlruns/mlflow.db")
    mlflow.set_experiment("peer")
    for place, spec in enumerate(specs):
        with mlflow.start_run():
            mlflow.log_params({"dataset": name, "model": spec})
            logged = {f"cv/{k}": np.mean([f[place][k] for f in folds]) for k in folds[0][place]}
            logged |= {f"test/{key}": value for key, value in (test[place] if test else {}).items()}
            mlflow.log_metrics(logged)


if __name__ == "__main__":
    main(*sys.argv[1:])
