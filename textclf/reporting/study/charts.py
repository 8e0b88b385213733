"""Blocks that draw the runs, their data and their terms."""

import numpy as np

from textclf.features.feature_map import FeatureMap
from textclf.metrics.curves import roc_curve
from textclf.reporting.losses import loss_panel
from textclf.reporting.page import Block, Figure, Heatmap, Panel, Series, Table
from textclf.reporting.study.results import Spec, StudyRun, grouped
from textclf.splits.folds import REFIT


def chart_blocks(spec: Spec, runs: list[StudyRun]) -> list[Block]:
    """Each of `y` against the setting `x`, or as bars over several settings."""
    panels, x = [], spec["x"]
    for title, in_panel in grouped(runs, spec.get("panels", [])).items():
        for y in spec["y"]:
            # The tables give accuracy in percent, as it was published.
            scale, label = (100, f"{y}, %") if y.endswith("accuracy") else (1, y)
            series = []
            for name, line in grouped(in_panel, spec.get("series", [])).items():
                places = [
                    r.describe(x) if isinstance(x, list) else float(r.setting(x)) for r in line
                ]
                series.append(Series(name, places, [scale * r.value(y) for r in line], "marked"))
            if isinstance(x, list):
                panels.append(Panel(title, label, "", series, "rows"))
            else:
                panels.append(Panel(title, x, label, series, x_log=spec.get("log", False)))
    return [Figure(spec["name"], panels)]


def curves_blocks(spec: Spec, runs: list[StudyRun]) -> list[Block]:
    """The optimizers' curves, a line for each run."""
    panels = []
    for curve in "train/loss", "val/loss":
        lines = [
            (r.describe(spec["series"]), r.result.traced.curves[curve])
            for r in runs
            if r.result.traced
        ]
        panels.append(loss_panel(curve, lines))
    return [Figure(spec["name"], panels)]


def roc_blocks(spec: Spec, runs: list[StudyRun]) -> list[Block]:
    """Each run's ROC curve on the test set."""
    series = [Series("", [0, 1], [0, 1], "dashed")]
    for run in runs:
        test = run.result.test
        assert test is not None
        curve = roc_curve(test.truth[:, -1], test.predictions.probabilities[:, -1])
        series.append(Series(f"{run.describe(spec['series'])}: {test.values['auroc']:.3f}", *curve))
    return [
        Figure(
            spec["name"],
            [Panel("ROC, test set", "false positive rate", "true positive rate", series)],
        )
    ]


def classes_blocks(spec: Spec, runs: list[StudyRun]) -> list[Block]:
    """Each data set's class sizes."""
    blocks: list[Block] = []
    for run in runs:
        corpus = run.result.corpus
        train, test = corpus.fitted_counts, corpus.targets.take(corpus.test_rows).counts()
        series = [
            Series(f"{name}: {n.sum():,} rows", corpus.labels, n / n.sum())
            for name, n in (("train", train), ("test", test))
        ]
        name = f"classes-{run.setting('dataset')}"
        blocks.append(
            Figure(name, [Panel(run.setting("dataset"), "share of the rows", "", series, "rows")])
        )
        blocks.append(
            Table(
                ["class", "train", "test"],
                list(zip(corpus.labels, train.tolist(), test.tolist(), strict=True)),
                name,
            )
        )
    return blocks


def zscores_blocks(spec: Spec, runs: list[StudyRun]) -> list[Block]:
    """The spread of the terms' z-scores, and the most extreme terms."""
    member = runs[0].member
    scores = runs[0].result.members[0].splits[REFIT].term_scores
    assert scores is not None
    ends = np.argsort(-scores)[np.r_[:10, -10:0]]
    names = FeatureMap(member.feature_map.weighting).names(member.reader, ends)
    edges = np.arange(0, np.abs(scores).max() + 5, 5).astype(int)
    spread = Series("", [str(edge) for edge in edges[:-1]], np.histogram(np.abs(scores), edges)[0])
    panels = [
        Panel(
            f"All {len(scores):,} candidate terms",
            "|z|, in steps of 5",
            "terms",
            [spread],
            "bars",
            y_log=True,
        ),
        Panel(
            "The ten highest and the ten lowest", "z", "", [Series("", names, scores[ends])], "rows"
        ),
    ]
    rows = list(zip(names, scores[ends].tolist(), strict=True))
    return [Figure(spec["name"], panels), Table(["term", "z"], rows, spec["name"])]


def overlap_blocks(spec: Spec, runs: list[StudyRun]) -> list[Block]:
    """The terms that two selectors share, and those that only one chose."""
    (one, first), (other, second) = (
        (name, set(chosen[0].terms())) for name, chosen in grouped(runs, ["selector"]).items()
    )
    parts = {f"only {one}": first - second, "both": first & second, f"only {other}": second - first}
    bars = Series("", list(parts), [len(terms) for terms in parts.values()])
    rows = [[name, len(terms), " ".join(sorted(terms))] for name, terms in parts.items()]
    return [
        Figure(spec["name"], [Panel("", "terms", "", [bars], "rows")]),
        Table(["chosen by", "count", "terms"], rows, spec["name"]),
    ]


def weights_blocks(spec: Spec, runs: list[StudyRun]) -> list[Block]:
    """The largest weights of each class."""
    model, names = runs[0].result.predictor, runs[0].terms()
    terms = list(
        dict.fromkeys(term for of_class in model.top_terms(5).values() for term, _ in of_class)
    )
    weights = runs[0].member.scorer.weights[[names.index(term) for term in terms]]  # type: ignore[attr-defined]
    heatmap = Heatmap(
        "The five largest weights of each class",
        "",
        "",
        model.classes,
        terms,
        weights,
        weights.astype("f8").round(2),
    )
    rows = [[term, *of_class] for term, of_class in zip(terms, weights.tolist(), strict=True)]
    return [Figure(spec["name"], heatmap), Table(["term", *model.classes], rows, spec["name"])]
