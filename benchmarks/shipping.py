"""Reading files, and predicting with a bigram linear model on tweets."""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import textclf
from benchmarks import corpora
from benchmarks.harness import Row, best_time, workspace
from textclf.api.settings import plan_for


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


def reading() -> Iterator[Row]:
    data = corpora.load("tweets")
    frame = pd.DataFrame({"text": (2 * data.texts)[:200_000], "label": (2 * data.labels)[:200_000]})
    with workspace() as space:
        table, sheet = space.folder / "data.csv", space.folder / "data.xlsx"
        frame.to_csv(table, index=False)
        frame.to_excel(
            sheet,
            index=False,
            engine="xlsxwriter",
            engine_kwargs={"options": {"strings_to_urls": False, "strings_to_formulas": False}},
        )
        for path, peer, goal in (table, pd.read_csv, 0.5), (sheet, pd.read_excel, 3):
            dataset = plan_for({"dataset": path}).trials[0].dataset
            yield Row(
                f"200,000 rows of {path.suffix}, against pandas",
                best_time(dataset.load, 5)[0],
                best_time(lambda: peer(path), 5)[0],
                goal,
            )


def predicting() -> Iterator[Row]:
    import fasttext

    data = corpora.load("tweets")
    with workspace() as space:
        space.textclf(
            "train", *corpora.overrides("tweets"), "vectorizer.ngram_max=2", "output=model"
        )
        ours = textclf.load(space.folder / "model")
        peer = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LinearSVC()).fit(
            data.texts, data.labels
        )
        lines = write_fasttext(space.folder / "train.txt", data.texts, data.labels)
        fast, split = (
            fasttext.train_supervised(lines, wordNgrams=2, verbose=0),
            list(map(for_fasttext, data.texts)),
        )
        seconds, case = (
            best_time(lambda: ours.predict(data.texts), 5)[0],
            f"{len(data.texts):,} tweets",
        )
        yield Row(
            f"{case}, against fastText",
            seconds,
            best_time(lambda: fast.predict(split))[0],
            3,
            "fastText's texts are split beforehand",
        )
        yield Row(
            f"{case}, against scikit-learn",
            seconds,
            best_time(lambda: peer.predict(data.texts))[0],
            5,
        )
        one, other = (
            best_time(lambda: [m.predict([t]) for t in data.texts[:1000]])[0] for m in (ours, peer)
        )
        yield Row("One text, against scikit-learn", 1000 * one, 1000 * other, 10, unit="µs")
        (space.folder / "one.txt").write_text("what a lovely day\n")
        cold = space.fastest("-m", "textclf", "predict", "model", "one.txt")
        yield Row("`textclf predict`, one line, cold (goal: 1 s)", cold.seconds)
        corpora.write_csv(
            space.folder / "many.csv", (10 * data.texts)[: 10**6], (10 * data.labels)[: 10**6]
        )
        many = space.textclf("predict", "model", "many.csv", "-o", "out.csv")
        yield Row(
            "`textclf predict`, a million rows (goal: 1,000 MB)",
            many.seconds,
            quality=f"{many.peak_mb:.0f} MB",
        )
        yield _through_mlflow(space.folder, data.texts, peer)


def _through_mlflow(folder: Path, texts: list[str], peer: Any) -> Row:
    import mlflow

    newest = max(
        folder.glob("mlruns/artifacts/models/*/artifacts"), key=lambda path: path.stat().st_mtime
    )
    model = mlflow.pyfunc.load_model(newest)
    seconds = best_time(lambda: model.predict(texts))[0]
    return Row(
        "The same tweets through MLflow's pyfunc",
        seconds,
        best_time(lambda: peer.predict(texts), 1)[0],
    )


def estimator() -> Iterator[Row]:
    for name in "trec", "newsgroups":
        data = corpora.load(name)
        peer = make_pipeline(TfidfVectorizer(), LinearSVC())
        theirs, other = best_time(lambda: cross_val_score(peer, data.texts, data.labels).mean(), 2)
        for calibrate in False, True:
            ours = textclf.TextClassifier("svm", calibrate=calibrate)
            seconds, score = best_time(
                lambda: cross_val_score(ours, data.texts, data.labels).mean(), 2
            )
            case = f"{name}, `cross_val_score`, SVM, `calibrate={calibrate}`"
            yield Row(case, seconds, theirs, quality=f"CV accuracy {score:.2%}, {other:.2%}")
