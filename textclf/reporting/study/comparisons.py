"""Blocks that set our figures beside the published ones."""

from typing import Any

import numpy as np

from textclf.reporting.page import Block, Shown, Table
from textclf.reporting.study.results import Spec, StudyRun, spelt

_PARTS = {"cv": "CV", "val": "validation", "test": "test"}
_AGREEMENT = 0.01  # one point of accuracy


def table_blocks(spec: Spec, runs: list[StudyRun]) -> list[Block]:
    """A `published` row holds its `match` settings, a score, its value, and any remarks."""
    keys, rows = spec["keys"], []
    match: list[str] = spec.get("match") or keys
    published = {
        (*map(spelt, row[: len(match)]), row[len(match)]): row[len(match) + 1 :]
        for row in spec.get("published", [])
    }
    for run in runs:
        for score in spec["scores"]:
            obtained = run.value(score)
            if np.isnan(obtained):
                continue
            value, *remarks = published.get((*map(run.setting, match), score), [None])
            part, name = score.split("/")
            scale, pattern = (100, ".2f") if name == "accuracy" else (1, ".3f")
            difference = np.nan if value is None else scale * obtained - value
            notes = [remark["note"] for remark in remarks if isinstance(remark, dict)]
            if abs(difference) > scale * _AGREEMENT:
                reasons = [remark for remark in remarks if isinstance(remark, str)]
                notes = [
                    "Differs.",
                    *(reasons or [spec.get("reason", "The cause is not known.")]),
                    *notes,
                ]
            row: list[object] = [*map(run.setting, keys), f"{_PARTS[part]} {name}"]
            row += [
                Shown(np.nan if value is None else value, pattern),
                Shown(scale * obtained, pattern),
            ]
            row += [Shown(difference, f"+{pattern}"), Shown(run.value("time/fit+time/predict"))]
            if spec.get("stops"):
                row += [run.entry.metrics.get("iterations"), run.entry.tags["stop_reason"]]
            rows.append([*row, " ".join(notes)])
    header = [
        *(key.rpartition(".")[2] for key in keys),
        "score",
        "published",
        "obtained",
        "difference",
        "seconds",
    ]
    if spec.get("stops"):
        header += "iterations", "stop"
    return _with_footnotes([*header, "note"], rows, spec["name"])


def _with_footnotes(header: list[str], rows: list[list[Any]], name: str) -> list[Block]:
    """The last column stands under the table, since a page has no room for it beside the rest."""
    notes = dict.fromkeys(row[-1] for row in rows if row[-1])
    marks = {note: f"({number})" for number, note in enumerate(notes, start=1)}
    marked = [[*row, marks.get(row[-1], "")] for row in rows]
    table = Table([*header, "see"], marked, name, in_file_only=header[-1:])
    return [table, *(f"{mark} {note}" for note, mark in marks.items())]


def top_tfidf_blocks(spec: Spec, runs: list[StudyRun]) -> list[Block]:
    """Each class's terms with the largest summed weight, rank for rank with the published ones."""
    corpus, member, names = runs[0].result.corpus, runs[0].member, runs[0].terms()
    training_texts = corpus.texts.take(np.arange(corpus.n_train))
    features = member.feature_map(member.reader.count(training_texts))
    sums, rows = features.sparse().sums_by_label(corpus.class_targets.dense()), []
    for k, label in enumerate(corpus.classes):
        published = spec["published"][label]
        for (term, value), column in zip(published.items(), np.argsort(-sums[:, k]), strict=False):
            obtained = sums[names.index(term), k] if term in names else 0.0
            cells = Shown(value, ".1f"), Shown(obtained, ".1f"), Shown(obtained - value, "+.1f")
            rows.append(
                [label, term, *cells, "training rows", names[column], Shown(sums[column, k], ".1f")]
            )
    header = [
        "class",
        "published term",
        "published",
        "obtained",
        "difference",
        "summed over",
        "our term at this rank",
        "its sum",
    ]
    return [Table(header, rows, spec["name"])]


def gradient_checks_blocks(spec: Spec, runs: list[StudyRun]) -> list[Block]:
    """Our gradient check's error beside the published one."""
    rows = []
    for run in runs:
        dataset, obtained = run.setting("dataset"), run.value("gradient_check") ** 2
        value = spec["published"][dataset]
        rows.append(
            [
                dataset,
                Shown(value, ".1e"),
                Shown(obtained, ".1e"),
                Shown(obtained - value, "+.1e"),
                "training rows",
            ]
        )
    return [
        Table(["dataset", "published", "obtained", "difference", "measured on"], rows, spec["name"])
    ]
