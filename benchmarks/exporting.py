"""The ONNX export: its equality, its speed beside scikit-learn, and its size beside fastText."""

import time
from collections.abc import Callable, Iterator

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import textclf
from benchmarks import corpora
from benchmarks.harness import Workspace, cases_of, missing, workspace
from benchmarks.shipping import fasttext_labels, for_fasttext, write_fasttext

HEADER = "| Case | Result |\n|---|---|"
_BATCH = 500


def exporting() -> Iterator[str]:
    with workspace() as space:
        yield _speed(space)
        for name in cases_of(["imdb", "banking77"]):
            yield from _size(space, name)
            yield _fasttext(space, name)


def _runner(space: Workspace, output: str) -> Callable[[list[str]], np.ndarray]:
    import onnxruntime

    from textclf.export.model import codepoints  # needs the onnx extra

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(space.folder / "model.onnx", options)

    def run(texts: list[str]) -> np.ndarray:
        batches = (texts[first : first + _BATCH] for first in range(0, len(texts), _BATCH))
        return np.concatenate(
            [session.run([output], {"codepoints": codepoints(batch)})[0] for batch in batches]
        )

    return run


def _speed(space: Workspace) -> str:
    """From strings on one core, the two in turn, by the median of five."""
    data = corpora.load("tweets")
    texts, labels, new = data.texts[::2], data.labels[::2], data.texts[1::4]
    corpora.write_csv(space.folder / "tweets.csv", texts, labels)
    settings = "dataset=file", "dataset.path=tweets.csv", "vectorizer=tfidf_bigrams"
    space.textclf("train", *settings, "output=model")
    space.textclf("export", "model", "-o", "model.onnx")
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    peer = make_pipeline(vectorizer, LogisticRegression()).fit(texts, labels)
    calls, seconds = (_runner(space, "probabilities"), peer.predict_proba), np.zeros((5, 2))
    for repeat, side in np.ndindex(5, 2):
        began = time.perf_counter()
        calls[side](new)
        seconds[repeat, side] = time.perf_counter() - began
    ours, theirs = len(new) / np.median(seconds, axis=0)
    result = f"{ours:,.0f} a second, and scikit-learn {theirs:,.0f}: {ours / theirs:.1f}x"
    return f"| Tweets, bigrams | {result} |"


def _size(space: Workspace, name: str) -> Iterator[str]:
    from textclf.export.model import normalized  # needs the onnx extra

    data, path = corpora.load(name), space.folder / "model.onnx"
    space.textclf("train", *corpora.overrides(name), "model=auto", "output=model")
    whole, some = space.latest("test/accuracy")[0], list(map(normalized, data.test_texts[::10]))
    space.textclf("export", "model", "-o", "model.onnx")
    expected = textclf.load(space.folder / "model").predict_proba(some)
    error = np.abs(_runner(space, "probabilities")(some) - expected).max()
    result = f"{100 * whole:.1f} at {path.stat().st_size / 1e6:.0f} MB; within {error:.0e}"
    yield f"| {name}, `auto` | {result} |"
    run = space.textclf("export", "model", "-o", "model.onnx", "--max-mb", "2")
    score = np.mean(_runner(space, "label")(data.test_texts) == data.test_labels)
    result = f"{100 * score:.1f} at {path.stat().st_size / 1e6:.2f} MB, in {run.seconds:.0f} s"
    yield f"| {name}, `--max-mb 2` | {result} |"


def _fasttext(space: Workspace, name: str) -> str:
    """The best on the test set of two settings, which favours it. Its autotune is too slow here."""
    if reason := missing("fasttext"):
        return f"| {name}, fastText quantised | {reason} |"
    import fasttext

    data, path, results = corpora.load(name), space.folder / "model.ftz", []
    order = np.random.default_rng(0).permutation(len(data.texts))
    train = write_fasttext(
        space.folder / "train.txt", *([c[row] for row in order] for c in data[:2])
    )
    for settings in {"dim": 16, "epoch": 10}, {"dim": 48, "epoch": 30}:
        model = fasttext.train_supervised(
            train, lr=0.7, wordNgrams=2, bucket=1_000_000, thread=2, verbose=0, **settings
        )
        cutoff = 1_900_000 // (settings["dim"] // 2 + 12)
        model.quantize(train, qnorm=True, retrain=True, cutoff=cutoff, thread=2, verbose=0)
        model.save_model(str(path))
        labels = fasttext_labels(model, list(map(for_fasttext, data.test_texts)))
        results.append((np.mean(np.array(labels) == data.test_labels), path.stat().st_size))
    score, size = max(results)
    return f"| {name}, fastText quantised | {100 * score:.1f} at {size / 1e6:.2f} MB |"
