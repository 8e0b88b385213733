"""Each kind of model through each interface, on a small and a large input that it has not seen."""

from collections.abc import Iterator
from itertools import cycle, islice

import textclf
from benchmarks import corpora
from benchmarks.harness import Row, Workspace, cases_of, in_turn, sized, workspace

HEADER = (
    "| Model | Rows | `predict` | `evaluate` | `drift` | Python | MLflow model |\n"
    "|---|---:|---:|---:|---:|---:|---:|"
)
# Trained on HWU64; each with the rows of its large input.
_MODELS = {
    "model=logreg": 200_000,
    "decision.precision=0.9": 200_000,
    "model=nbsvm": 200_000,
    "model=knn": 200_000,
    "model=tree": 200_000,
    "model=auto model.budget=15": 200_000,
    "model=kernel": 5_000,
}
_FEW_ROWS = 200


def interfaces() -> Iterator[str]:
    """Once each. A command includes its start, and a call is on a model that is loaded and warm."""
    import mlflow

    data, tweets = corpora.load("hwu64"), corpora.load("tweets").texts
    with workspace() as space:
        for settings, many_rows in cases_of(_MODELS.items()):
            space.textclf("train", *corpora.overrides("hwu64"), *settings.split(), "output=model")
            model = textclf.load(space.folder / "model")
            served = mlflow.pyfunc.load_model(space.newest_artifact("model"))
            for texts in (
                data.test_texts[:_FEW_ROWS],
                list(islice(cycle(tweets), sized(many_rows, 300))),
            ):
                labels = list(islice(cycle(data.test_labels), len(texts)))
                corpora.write_csv(space.folder / "new.csv", texts, labels)
                calls = in_turn(
                    lambda: model.predict_table(texts), lambda: served.predict(texts), repeats=1
                )
                seconds = [*_commands(space), *(call.seconds for call in calls)]
                cells = " | ".join(f"{value:.2g} s" for value in seconds)
                yield f"| `{settings}` | {len(texts):,} | {cells} |"


def _commands(space: Workspace) -> Iterator[float]:
    yield space.textclf("predict", "model", "new.csv", "-o", "out.csv").seconds
    yield space.textclf("evaluate", "model", "new.csv").seconds
    yield space.textclf("drift", "model", "new.csv").seconds


def commands() -> Iterator[Row]:
    """The commands that the table above leaves out."""
    with workspace() as space:
        for name in cases_of(["trec", "tweets"]):
            data = corpora.load(name)
            corpora.write_csv(space.folder / "data.csv", data.texts, data.labels)
            space.textclf("train", *corpora.overrides("data.csv"), "output=model")
            for command in "audit data.csv", "export model -o model.onnx --data data.csv":
                seconds = space.typical(*command.split()).seconds
                yield Row(f"`{command.split()[0]}`, {len(data.texts):,} rows", seconds)
        for command in "explain model sad", "compare", "train --help":
            yield Row(f"`{command}`", space.typical(*command.split()).seconds)
