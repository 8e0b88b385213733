"""Votes, an LLM's labels, and class shares beside QuaPy."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split

import textclf
from benchmarks import corpora
from benchmarks.harness import cases_of, missing, sized
from benchmarks.tables import fit

VOTES_HEADER = "| Model | Trained on | Accuracy | Log loss | ECE |\n|---|---|---:|---:|---:|"
LLM_HEADER = (
    "| Model | 200 true labels | With the LLM's | With random labels |\n|---|---:|---:|---:|"
)
SHARES_HEADER = (
    "| Set | Counting | QuaPy's EMQ | QuaPy's PACC | `shares` | Covered | Drift said |\n"
    "|---|---:|---:|---:|---:|---:|---:|"
)
_SAMPLE_ROWS = 500


def _auto(embeddings: bool = False) -> dict[str, Any]:
    settings = {"model": "auto", "model.budget": 30, "model.embeddings": embeddings}
    return settings | {"model.candidates": sized(None, ["svm_words"])}


def votes() -> Iterator[str]:
    """md_agreement's test rows. Accuracy and ECE are against the majority, log loss the shares."""
    train, test = (corpora.DATA / "md_agreement" / f"{part}.csv.gz" for part in ("train", "test"))
    for name, model in cases_of([("logreg", {}), ("auto", _auto())]):
        of_votes, of_majority = (
            fit(dataset=train, votes="votes", **model),
            fit(dataset=train, **model),
        )
        scores = textclf.evaluate(of_votes.predictor, test, against=of_majority.predictor).scores
        for labels, column in ("majority labels", scores.baseline), ("votes", scores.model):
            cells = [f"{column[metric]:.4f}" for metric in ("accuracy", "log_loss", "ece")]
            yield f"| {name} | {labels} | {' | '.join(cells)} |"


def llm_labels() -> Iterator[str]:
    """phrasebank's test accuracy, as the mean over some draws of the 200 true labels."""
    train, test = (
        pd.read_csv(corpora.DATA / "phrasebank" / f"{p}.csv.gz") for p in ("train", "test")
    )
    for name, model in cases_of([("auto", _auto()), ("auto with embeddings", _auto(True))]):
        scores = []
        for seed in range(sized(3, 1)):
            shuffled = train.sample(frac=1, random_state=seed)
            true, rest = shuffled[:200], shuffled[200:]
            noise = np.random.default_rng(seed).permutation(rest.llm_label)
            extras = None, rest.assign(label=rest.llm_label), rest.assign(label=noise)
            results = [fit(dataset=true, test=test, extra=extra, **model) for extra in extras]
            scores.append([result.metrics["test/accuracy"] for result in results])
        yield f"| {name} | {' | '.join(f'{score:.3f}' for score in np.mean(scores, axis=0))} |"


def shares() -> Iterator[str]:
    """The mean absolute error of a class's share, in points, on new rows in a random mix.

    They are drawn from a third of the training file, so that only the mix has changed.
    """
    for name in cases_of(["trec", "waimai", "hwu64", "banking77", "newsgroups", "imdb"]):
        data, random = _with_a_third_held_out(corpora.load(name)), np.random.default_rng(0)
        model = fit(dataset=(data.texts, data.labels), model="svm").predictor
        codes = np.searchsorted(model.classes, data.test_labels)
        by_class = [np.flatnonzero(codes == k) for k in range(len(model.classes))]
        sizes = [
            random.multinomial(_SAMPLE_ROWS, random.dirichlet(np.ones(len(by_class))))
            for _ in range(sized(100, 3))
        ]
        samples = [
            np.concatenate(list(map(random.choice, by_class, each, strict=True))) for each in sizes
        ]
        texts, truth = np.array(data.test_texts, object), np.array(sizes) / _SAMPLE_ROWS
        labels = np.searchsorted(model.classes, model.predict(texts))
        counted = [
            np.bincount(labels[rows], minlength=len(by_class)) / len(rows) for rows in samples
        ]
        with warnings.catch_warnings(record=True, action="always") as drifts:
            found = [textclf.shares(model, texts[rows].tolist()) for rows in samples]
        ours, lows, highs = (
            np.array([table[end] for table in found]) for end in ("share", "low", "high")
        )
        peers = [] if missing("quapy") else _quapy(data, samples)
        errors = [
            f"{100 * np.abs(estimates - truth).mean():.2f}" for estimates in (counted, *peers, ours)
        ]
        errors[1:-1] = errors[1:-1] or [missing("quapy")] * 2
        covered, said = ((lows <= truth) & (truth <= highs)).mean(), len(drifts) / len(samples)
        yield f"| {name} | {' | '.join(errors)} | {covered:.0%} | {said:.0%} |"


def _with_a_third_held_out(data: corpora.Data) -> corpora.Data:
    texts, held_texts, labels, held_labels = train_test_split(
        data.texts, data.labels, test_size=1 / 3, random_state=0, stratify=data.labels
    )
    return corpora.Data(texts, labels, held_texts, held_labels)


def _quapy(data: corpora.Data, samples: list[np.ndarray]) -> list[np.ndarray]:
    """On the same features, with the logistic regression that has the least CV log loss."""
    from quapy.method.aggregative import EMQ, PACC

    vectorizer, codes = TfidfVectorizer(), np.unique(data.labels, return_inverse=True)[1]
    if np.mean([" " in text for text in data.texts]) < 0.5:  # a language without spaces
        vectorizer = TfidfVectorizer(analyzer="char")
    train, test = vectorizer.fit_transform(data.texts), vectorizer.transform(data.test_texts)
    search = GridSearchCV(
        LogisticRegression(max_iter=300),
        {"alpha": [1, 0.1, 0.01]},
        scoring="neg_log_loss",
        cv=3,
        refit=False,
    )
    settings = search.fit(train, codes).best_params_ | {"max_iter": 300}
    peers = [kind(LogisticRegression(**settings)).fit(train, codes) for kind in (EMQ, PACC)]
    return [np.array([peer.predict(test[rows]) for rows in samples]) for peer in peers]
