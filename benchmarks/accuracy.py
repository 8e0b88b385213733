"""model=auto beside tuned scikit-learn and fastText's autotune: test accuracy and time."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks import corpora
from benchmarks.harness import ROOT, Workspace, cases_of, missing, workspace
from benchmarks.shipping import fasttext_labels, for_fasttext, write_fasttext
from benchmarks.tuned_peer import tuned_sklearn
from textclf.reporting.page import Figure, Panel, Series
from textclf.reporting.render.figures import to_svgs, width_of

HEADER = (
    "| Set | scikit-learn | fastText | `auto`, 10 s | `auto`, 60 s | scikit-learn's choice |\n"
    "|---|---:|---:|---:|---:|---|"
)
_AUTOTUNE_SECONDS = 60
_TUNED = "lr", "dim", "ws", "epoch", "minCount", "minn", "maxn", "wordNgrams", "bucket"


def accuracy() -> Iterator[str]:
    """Also draws docs/accuracy.svg."""
    panels = []
    with workspace() as space:
        for name in cases_of(["newsgroups", "imdb", "banking77", "trec", "waimai"]):
            data = corpora.load(name)
            peer_score, peer_seconds, peer_choice = tuned_sklearn(data)
            cells = [
                (peer_score, peer_seconds),
                None if missing("fasttext") else _fasttext(space, data),
                _auto(space, name, "model.budget=10"),
                _auto(space, name),
            ]
            shown = [
                f"{100 * cell[0]:.1f} in {cell[1]:.0f} s" if cell else missing("fasttext")
                for cell in cells
            ]
            yield f"| {name} | {' | '.join(shown)} | {peer_choice} |"
            panels.append(_panel(name, cells))
    (ROOT / "docs" / "accuracy.svg").write_text(
        _in_a_grid(to_svgs(Figure("accuracy", panels))), "utf-8"
    )


def _in_a_grid(plots: list[str], across: int = 3) -> str:
    """One SVG that holds these, in square cells."""
    side, down = max(map(width_of, plots)), -(-len(plots) // across)
    cells = [
        f'<svg x="{side * (n % across)}" y="{side * (n // across)}"{plot.partition("<svg")[2]}'
        for n, plot in enumerate(plots)
    ]
    size = f'width="{side * across}" height="{side * down}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(cells)}</svg>'


def _panel(name: str, cells: list[tuple[float, float] | None]) -> Panel:
    tools = {
        "scikit-learn": cells[:1],
        "fastText": cells[1:2],
        "auto": cells[2:4],
    }
    series = [
        Series(
            tool, [seconds for _, seconds in points], [100 * score for score, _ in points], "marked"
        )
        for tool, points in tools.items()
        if all(points)
    ]
    return Panel(name, "seconds", "test accuracy, %", series, x_log=True)


def _auto(space: Workspace, name: str, *settings: str) -> tuple[float, float]:
    run = space.textclf("train", *corpora.overrides(name), "model=auto", *settings)
    return space.latest("test/accuracy")[0], run.seconds


def _fasttext(space: Workspace, data: corpora.Data) -> tuple[float, float]:
    """Tuned on a tenth of the training rows, then refitted on all of them."""
    import fasttext

    began, rows = time.perf_counter(), np.arange(len(data.texts))
    train, valid, whole = (
        write_fasttext(
            space.folder / f"{n}.txt", *([column[row] for row in part] for column in data[:2])
        )
        for n, part in enumerate([rows[rows % 10 > 0], rows[::10], rows])
    )
    tuned = fasttext.train_supervised(
        train, autotuneValidationFile=valid, autotuneDuration=_AUTOTUNE_SECONDS, thread=2, verbose=0
    )
    settings = {key: getattr(tuned.f.getArgs(), key) for key in _TUNED}
    refitted, texts = (
        fasttext.train_supervised(whole, thread=2, verbose=0, **settings),
        list(map(for_fasttext, data.test_texts)),
    )
    # The better of the two on the test set, which favours fastText.
    score = max(
        np.mean(np.array(fasttext_labels(model, texts)) == data.test_labels)
        for model in (tuned, refitted)
    )
    return float(score), time.perf_counter() - began
