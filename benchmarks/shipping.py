"""Predicting with a bigram linear model on tweets, and the scikit-learn estimator."""

import random
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import textclf
from benchmarks import corpora
from benchmarks.harness import Row, cases_of, in_turn, missing, sized, workspace


def for_fasttext(text: str) -> str:
    """Lower-cased and split, with Chinese by character."""
    return " ".join(re.findall(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+|[^\w\s]", text.lower()))


def write_fasttext(path: Path, texts: list[str], labels: list[str]) -> str:
    lines = [
        f"__label__{label} {for_fasttext(text)}\n"
        for text, label in zip(texts, labels, strict=True)
    ]
    path.write_text("".join(random.Random(0).sample(lines, len(lines))), "utf-8")
    return str(path)


def fasttext_labels(model: Any, texts: list[str]) -> list[str]:
    return [labels[0].removeprefix("__label__") for labels in model.predict(texts)[0]]


def _fasttext_predicting(folder: Path, data: corpora.Data) -> Callable[[], Any]:
    import fasttext

    lines = write_fasttext(folder / "train.txt", data.texts, data.labels)
    model = fasttext.train_supervised(lines, wordNgrams=2, verbose=0)
    return partial(model.predict, list(map(for_fasttext, data.texts)))


def predicting() -> Iterator[Row]:
    import mlflow

    data = corpora.load("tweets")
    with workspace() as space:
        space.textclf(
            "train", *corpora.overrides("tweets"), "vectorizer.ngram_max=2", "output=model"
        )
        ours = textclf.load(space.folder / "model")
        peer = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LinearSVC()).fit(
            data.texts, data.labels
        )
        reason = missing("fasttext")
        fast = [] if reason else [_fasttext_predicting(space.folder, data)]
        served = mlflow.pyfunc.load_model(space.newest_artifact("model"))
        in_python, by_mlflow, by_sklearn, *by_fasttext = in_turn(
            lambda: ours.predict(data.texts),
            lambda: served.predict(data.texts),
            lambda: peer.predict(data.texts),
            *fast,
        )
        case, remark = f"{len(data.texts):,} tweets", "fastText's texts are split beforehand"
        theirs = None if reason else by_fasttext[0].seconds
        yield Row(f"{case}, against fastText", in_python.seconds, theirs, reason or remark)
        yield Row(f"{case}, against scikit-learn", in_python.seconds, by_sklearn.seconds)
        yield Row("The same through MLflow's pyfunc", by_mlflow.seconds, by_sklearn.seconds)
        (one, _), (other, _) = in_turn(
            lambda: [ours.predict([text]) for text in data.texts[: sized(1000, 10)]],
            lambda: [peer.predict([text]) for text in data.texts[: sized(1000, 10)]],
        )
        yield Row("One text, against scikit-learn", 1000 * one, 1000 * other, unit="µs")
        texts, labels = (10 * data.texts)[: 10**6], (10 * data.labels)[: 10**6]
        corpora.write_csv(space.folder / "many.csv", texts, labels)
        many = space.typical("predict", "model", "many.csv", "-o", "out.csv")
        yield Row(
            "`textclf predict`, a million rows", many.seconds, quality=f"{many.peak_mb:.0f} MB"
        )


def estimator() -> Iterator[Row]:
    """`cross_val_score` of an SVM, with calibration by five folds and without."""
    plain = make_pipeline(TfidfVectorizer(), LinearSVC())
    calibrated = make_pipeline(
        TfidfVectorizer(), CalibratedClassifierCV(LinearSVC(), ensemble=False)
    )
    cases = [
        ("the defaults, against LinearSVC", True, plain),
        ("the defaults, against CalibratedClassifierCV", True, calibrated),
        ("`calibrate=False`, against LinearSVC", False, plain),
    ]
    for name in cases_of(["trec", "newsgroups"]):
        data = corpora.load(name)
        for case, calibrate, peer in cases_of(cases):
            ours = textclf.TextClassifier("svm", calibrate=calibrate)
            (seconds, scores), (theirs, their_scores) = in_turn(
                lambda: cross_val_score(ours, data.texts, data.labels),
                lambda: cross_val_score(peer, data.texts, data.labels, n_jobs=-1),
            )
            quality = f"CV accuracy {scores.mean():.1%}, {their_scores.mean():.1%}"
            yield Row(f"{name}, {case}", seconds, theirs, quality)
