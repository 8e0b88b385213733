"""Every option in conf/ as a whole job, by the command line and by Python, beside its peer."""

import os
import time
from collections.abc import Iterator
from contextlib import chdir
from tempfile import TemporaryDirectory
from unittest.mock import patch

import textclf
from benchmarks import corpora, peers
from benchmarks.harness import Workspace, workspace
from textclf.config.composer import Composer

HEADER = (
    "| Data | Option | Command | `textclf.train` | Peer | Ratio | CV accuracy |\n"
    "|---|---|---:|---:|---:|---:|---|"
)
_SOFTMAX = "newton-cg:1"
_SOLVERS = {"logreg": _SOFTMAX, "dual_cd": _SOFTMAX, "newton_cg": _SOFTMAX}
_SOLVERS |= {"lbfgs": "lbfgs:1", "liblinear": "liblinear:1"}
# The defaults are timed once, as model=logreg; model=auto has a suite of its own.
_LEFT_OUT = "vectorizer=tfidf", "selector=none", "optimizer=auto", "model=auto"


def options() -> Iterator[str]:
    groups = "model", "optimizer", "vectorizer", "selector"
    choices = [f"{group}={name}" for group in groups for name in Composer().options(group)]
    with workspace() as space:
        for data in "trec", "newsgroups":
            for choice in choices:
                if choice not in _LEFT_OUT:
                    yield _row(space, data, choice)


def _row(space: Workspace, data: str, choice: str) -> str:
    settings = [*corpora.overrides(data), choice]
    command = space.fastest("-m", "textclf", "train", *settings, repeats=2).seconds
    scores, api = space.latest("cv/accuracy"), _through_python(space, settings)
    peer = ["", ""]
    if counterpart := _counterpart(choice.partition("=")[2]):
        seconds = space.python("-m", "benchmarks.peer_job", data, *counterpart).seconds
        peer = [
            f"{seconds:.3g} s",
            f"{seconds / command:.1f}x" + (" **missed**" if seconds < command else ""),
        ]
        scores += space.latest("cv/accuracy")
    quality = ", ".join(f"{score:.1%}" for score in scores)
    cells = [data, f"`{choice}`", f"{command:.3g} s", f"{api:.3g} s", *peer, quality]
    return f"| {' | '.join(cells)} |"


def _through_python(space: Workspace, settings: list[str]) -> float:
    """As in a notebook that has imported everything, with an empty cache."""
    with (
        TemporaryDirectory() as empty,
        patch.dict(os.environ, TEXTCLF_CACHE=empty),
        chdir(space.folder),
    ):
        textclf.train(model="mnb")
        began = time.perf_counter()
        textclf.train(dict(setting.split("=", 1) for setting in settings))
        return time.perf_counter() - began


def _counterpart(name: str) -> tuple[str, str] | None:
    if name in peers.FEATURES:
        return name, _SOFTMAX
    if name in peers.MODELS or name in _SOLVERS:
        return "binary_bigrams" if name == "nbsvm" else "tfidf", _SOLVERS.get(name, name)
    return None
