import csv
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
SAMPLE = ROOT / "textclf" / "data" / "sample_tickets.csv"


@cache
def tickets():
    with SAMPLE.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [f"{r['subject']}\n{r['body']}".strip() for r in rows], [r["queue"] for r in rows]


def tagged_tickets():
    """Multi-label: the queue, and whether the ticket asks a question."""
    texts, queues = tickets()
    return texts, [
        [queue, *["question"] * ("?" in text)] for text, queue in zip(texts, queues, strict=True)
    ]


def request(**settings):
    from textclf.api.settings import plan_for

    return plan_for(settings)


def trial(**settings):
    return request(**settings).trials[0]


def learner(**settings):
    return trial(**settings).learner


def corpus(**settings):
    return trial(**settings).dataset.load()


def outcome(**settings):
    """A whole run, with nothing logged."""
    from textclf.driver.main import fit_unlogged

    asked = request(**settings)
    return fit_unlogged(asked)


def folds_of(**settings):
    from textclf.experiment.corpus_cache import CorpusCache

    return CorpusCache().folds(trial(**settings))


def encode(part, texts, classes=(), unlabelled=None):
    """A learner's or a vectorizer's encoding of these texts."""
    from textclf.base.strings import Strings
    from textclf.experiment.executors import Local
    from textclf.features.terms import TermCounter
    from textclf.features.vectorizers import EncodingContext

    counter, others = TermCounter(Strings.pack(texts)), unlabelled and Strings.pack(unlabelled)
    with Local(None).open() as pool:
        context = EncodingContext(counter, len(texts), classes, others, pool)
        return part.encode(part.with_its_texts(context) if unlabelled else context)


def one_hot(labels):
    return np.asarray(labels)[:, None] == np.unique(labels)


def fit_matrix(matrix, targets, multilabel=False, **settings):
    """A model's classifier and report, from a SciPy matrix."""
    from textclf.base.targets import Targets
    from textclf.kernels.sparse import Sparse
    from textclf.models.base import Context, Examples, fit_classifier
    from textclf.optim.objective.design import Design
    from textclf.tasks.choosing import task_of

    chosen = learner(**settings)
    labels = Targets.from_dense(targets)
    examples = Examples(
        Design(Sparse.from_scipy(matrix)), labels, task_of(multilabel, *targets.shape)
    )
    classifier, fitted = fit_classifier(
        chosen.model, examples, Context(0, chosen.optimizer, trace=True)
    )
    return classifier, fitted.report


def write_csv(path, rows, **options):
    with Path(path).open("w", newline="", encoding=options.pop("encoding", "utf-8")) as file:
        csv.writer(file, **options).writerows(rows)
    return str(path)


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def start(*arguments, **options):
    """textclf in a process of its own."""
    command = [sys.executable, "-m", "textclf", *map(str, arguments)]
    return subprocess.Popen(
        command, **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options}
    )


def finish(*arguments, code=0, **options):
    process = start(*arguments, **options)
    output = process.communicate(timeout=300)[0]
    assert process.returncode == code, output
    assert "Traceback" not in output, output
    return output


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def history():
    from textclf.tracking.reading.history import open_history

    return open_history()


def runs(kind=None):
    """Every run in the store, oldest first."""
    store = history()
    found = store.search(list(store.experiments().values()))
    return [run for run in found if kind in (None, run.data.tags.get("textclf.kind"))]


def artifacts(run):
    from mlflow.utils.file_utils import local_file_uri_to_path

    return Path(local_file_uri_to_path(run.info.artifact_uri))


def labels_given(model, predictions):
    return model.task.names(predictions.labels(len(model.classes)), model.classes)


def orders(n_rows=600, seed=0):
    """Generated rows whose label follows the text, the price and the channel, and not the rest."""
    import pandas as pd

    random = np.random.default_rng(seed)
    tone, price = random.integers(2, size=n_rows), random.integers(1, 3000, n_rows) + 0.5
    channel = random.choice(["web", "phone", "shop"], n_rows)
    odds = 2 * (2 * tone - 1) + 2 * np.sign(price - 1500) + 2 * (channel == "phone") - 0.7
    words = random.integers(300, size=(n_rows, 6))
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(365, size=n_rows), "D")
    return pd.DataFrame(
        {
            "text": [
                " ".join([["fine", "awful"][k], *(f"w{word}" for word in row)])
                for k, row in zip(tone, words, strict=True)
            ],
            "price": price,
            "channel": channel,
            "age": random.integers(18, 80, n_rows),
            "day": days.strftime("%Y-%m-%d"),
            "label": np.where(odds + random.logistic(size=n_rows) > 0, "refund", "keep"),
        }
    )


def opinions(n_rows, seed=0, n_voters=5):
    """Generated texts whose words set the chance that a voter says yes."""
    import pandas as pd

    random = np.random.default_rng(seed)
    words = random.integers(60, size=(n_rows, 10))
    chance = 1 / (1 + np.exp(-(words - 31).sum(axis=1) / 30))
    votes = np.where(random.random((n_rows, n_voters)) < chance[:, None], "yes", "no")
    yes = (votes == "yes").sum(axis=1)
    return pd.DataFrame(
        {
            "text": [" ".join(f"w{word}" for word in row) for row in words],
            "votes": votes.tolist(),
            "yes": yes,
            "no": n_voters - yes,
            "label": np.where(2 * yes > n_voters, "yes", "no"),
        }
    )


def ticket_table():
    import pandas as pd

    return pd.DataFrame(dict(zip(["text", "label"], tickets(), strict=True)))


def write_parts(table, ending="csv", n_parts=4, folder="parts"):
    """Sorted by class, which is the worst order."""
    Path(folder).mkdir()
    table = table.sort_values("label", kind="stable", key=lambda labels: labels.astype(str))
    for place, rows in enumerate(np.array_split(np.arange(len(table)), n_parts)):
        part, path = table.iloc[rows], f"{folder}/part-{place}.{ending}"
        if ending == "parquet":
            part.to_parquet(path, index=False)
        elif ending == "jsonl":
            part.to_json(path, orient="records", lines=True)
        else:
            part.to_csv(path, index=False)
    return folder
