"""Whether what a shipped model claims holds: familiarity, drift alarms and decision rules."""

import time
from collections.abc import Iterator

import numpy as np
from sklearn.metrics import roc_auc_score

import textclf
from benchmarks import corpora
from benchmarks.harness import cases_of, sized
from textclf.api.settings import plan_for
from textclf.base.strings import Strings
from textclf.driver.main import fit_unlogged
from textclf.inference.predictor import Predictor

HEADER = "| Case | Result |\n|---|---|"
_DRAWS = 100


def production() -> Iterator[str]:
    yield from _familiarity()
    yield from _drift()
    yield from _rules()


def _fit(texts: list[str], labels: list[str], **settings: object) -> Predictor:
    plan = plan_for({"dataset": (texts, labels), **settings})
    return fit_unlogged(plan).predictor


def _parted(name: str, held: int, seed: int = 0) -> corpora.Data:
    """A set's training rows, with some held out at random."""
    data = corpora.load(name)
    order = np.random.default_rng(seed).permutation(len(data.texts))
    held = sized(held, len(order) // 3)
    parts = order[held:], order[:held]
    return corpora.Data(*([column[row] for row in rows] for rows in parts for column in data[:2]))


def _familiarity() -> Iterator[str]:
    """The test rows are in scope. Off-topic are those of the other two short-text sets."""
    names = "banking77", "hwu64", "trec"
    for name in cases_of(names[:2]):
        data = corpora.load(name)
        others = [
            text for n in names if n != name for text in corpora.load(n).test_texts[::-1][::3]
        ]
        for kind in "logreg", "kernel":
            model = _fit(data.texts, data.labels, model=kind)
            in_scope, off_topic = model.predict_table(data.test_texts), model.predict_table(others)
            truth = np.arange(len(in_scope) + len(off_topic)) < len(in_scope)
            area = roc_auc_score(truth, np.r_[in_scope.familiarity, off_topic.familiarity])
            flagged = [(table.flag != "").mean() for table in (in_scope, off_topic)]
            result = f"AUROC {area:.3f}; flags {flagged[0]:.1%}, and {flagged[1]:.0%} off-topic"
            yield f"| {name}, `{kind}`: familiarity | {result} |"
    for name, copies in cases_of([("banking77", 30), ("newsgroups", 2)]):
        data = corpora.load(name)
        model, texts = _fit(data.texts, data.labels), Strings.pack(data.test_texts * copies)
        seconds = np.array(
            [[_seconds(m, texts) for m in (model, model.without_familiarity)] for _ in range(9)]
        )
        added = np.median(seconds[:, 0]) / np.median(seconds[:, 1]) - 1
        yield f"| {name}: time that familiarity adds | {added:.0%} |"


def _seconds(model: Predictor, texts: Strings) -> float:
    began = time.perf_counter()
    list(model.answer(texts, model.rule()))
    return time.perf_counter() - began


def _drift() -> Iterator[str]:
    random, draws, size = np.random.default_rng(0), sized(_DRAWS, 2), sized(500, 50)
    pairs = ("banking77", "hwu64"), ("hwu64", "trec"), ("sms", "trec"), ("trec", "sms")
    for name, other in cases_of(pairs):
        data, off_topic = _parted(name, 2500), np.array(corpora.load(other).texts, object)
        model, in_scope = _fit(data.texts, data.labels), np.array(data.test_texts, object)
        alarms = np.zeros(2)
        for _ in range(draws):
            rows = random.choice(in_scope, size, replace=False)
            mixed = np.r_[
                rows[: size - size // 10], random.choice(off_topic, size // 10, replace=False)
            ]
            alarms += [textclf.drift(model, texts).drifted for texts in (rows, mixed)]
        false, found = alarms / draws
        result = f"{false:.0%} false alarms; {found:.0%} with a tenth from {other}"
        yield f"| {name}: drift on {size} rows | {result} |"
    data = _parted("newsgroups", 2500)
    model, later = _fit(data.texts, data.labels), corpora.load("newsgroups").test_texts
    found = [textclf.drift(model, texts).drifted for texts in (later, data.test_texts)]
    yield f"| newsgroups: drift in later; held-out posts | {found[0]}; {found[1]} |"


def _rules() -> Iterator[str]:
    """SMS spam, parted 20 times."""
    for quantity, goal in ("precision", 0.95), ("recall", 0.9):
        scores = []
        for seed in range(sized(20, 1)):
            data = _parted("sms", 1800, seed)
            model = _fit(
                data.texts,
                data.labels,
                **{"decision.positive": "spam", f"decision.{quantity}": goal},
            )
            given, truth = (
                np.array(x) == "spam" for x in (model.predict(data.test_texts), data.test_labels)
            )
            scores.append([(given & truth).sum() / max(flags.sum(), 1) for flags in (given, truth)])
        precision, recall = np.mean(scores, axis=0)
        kept = sum(pair[quantity == "recall"] >= goal for pair in scores)
        result = f"precision {precision:.3f}, recall {recall:.3f}; met in {kept} of {len(scores)}"
        yield f"| sms: a {quantity} of {goal} for spam | {result} |"
