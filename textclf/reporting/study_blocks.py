"""The tables and figures that a study's YAML can ask for. docs/studies.md lists them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from textclf.experiment import metrics
from textclf.experiment.comparison import Entry
from textclf.experiment.folds import REFIT
from textclf.experiment.outcome import Outcome
from textclf.features.feature_map import FeatureMap
from textclf.reporting.page import Block, Figure, Heatmap, Panel, Series, Shown, Table

Spec = dict[str, Any]
_PARTS = {"cv": "CV", "val": "validation", "test": "test"}
_AGREEMENT = 0.01  # one point of accuracy


@dataclass(frozen=True, eq=False)
class Result:
    entry: Entry
    kept: Outcome | None

    @property
    def outcome(self) -> Outcome:
        assert self.kept is not None
        return self.kept

    def setting(self, key: str) -> str:
        return _spelt(self.entry.params.get(key, ""))

    def describe(self, keys: Iterable[str]) -> str:
        values = ((key.rpartition(".")[2], self.setting(key)) for key in keys)
        return " ".join(f"{name}={value}" for name, value in values if value)

    def value(self, name: str) -> float:
        """A validation score is that of the iteration which was kept. `a+b` is a sum."""
        if "+" in name:
            return sum(map(self.value, name.split("+")))
        if name.startswith("val/"):
            report = self.outcome.traced
            return report.curves[name][report.kept_iteration] if report else np.nan
        return self.entry.metrics.get(name, np.nan)

    def terms(self) -> list[str]:
        member = self.outcome.predictor.members[0]
        return member.feature_map.names(member.reader, np.arange(self.entry.metrics["n_features"]))


def study_blocks(
    spec: str | Spec, results: list[Result], earlier: dict[str, list[Result]]
) -> list[Block]:
    if isinstance(spec, str):
        return [spec]
    if "from" in spec:
        results = [result for title in spec["from"] for result in earlier[title]]
    wanted = spec.get("where", {}).items()
    results = [r for r in results if all(r.setting(key) == _spelt(value) for key, value in wanted)]
    if "best_of" in spec:
        groups = _grouped(results, spec["best_of"]).values()
        results = [max(group, key=lambda result: result.value("cv/accuracy")) for group in groups]
    return _KINDS[spec["kind"]](spec, results) if results else []


def _spelt(value: Any) -> str:
    if value is None or value == "null":
        return "none"
    try:
        return str(value).lower() if isinstance(value, bool) else f"{float(value):g}"
    except ValueError:
        return str(value)


def _grouped(results: list[Result], keys: list[str]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.describe(keys), []).append(result)
    return groups


def _table(spec: Spec, results: list[Result]) -> list[Block]:
    """A `published` row holds its `match` settings, a score, its value, and any remarks."""
    keys, rows = spec["keys"], []
    match: list[str] = spec.get("match") or keys
    published = {
        (*map(_spelt, row[: len(match)]), row[len(match)]): row[len(match) + 1 :]
        for row in spec.get("published", [])
    }
    for result in results:
        for score in spec["scores"]:
            if np.isnan(obtained := result.value(score)):
                continue
            value, *remarks = published.get((*map(result.setting, match), score), [None])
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
            row: list[object] = [*map(result.setting, keys), f"{_PARTS[part]} {name}"]
            row += [
                Shown(np.nan if value is None else value, pattern),
                Shown(scale * obtained, pattern),
            ]
            row += [Shown(difference, f"+{pattern}"), Shown(result.value("time/fit+time/predict"))]
            if spec.get("stops"):
                row += [result.entry.metrics.get("iterations"), result.entry.tags["stop_reason"]]
            rows.append([*row, " ".join(notes)])
    header = [
        *(key.rpartition(".")[2] for key in keys),
        "score",
        "published",
        "obtained",
        "difference",
        "seconds",
    ]
    return [
        Table(
            [*header, *["iterations", "stop"] * bool(spec.get("stops")), "note"], rows, spec["name"]
        )
    ]


def _chart(spec: Spec, results: list[Result]) -> list[Block]:
    """Each of `y` against the setting `x`, or as bars over several settings."""
    panels, x = [], spec["x"]
    for title, own in _grouped(results, spec.get("panels", [])).items():
        for y in spec["y"]:
            series = []
            for name, line in _grouped(own, spec.get("series", [])).items():
                places = [
                    r.describe(x) if isinstance(x, list) else float(r.setting(x)) for r in line
                ]
                series.append(Series(name, places, [r.value(y) for r in line], "marked"))
            if isinstance(x, list):
                panels.append(Panel(title, y, "", series, "rows"))
            else:
                panels.append(Panel(title, x, y, series, x_log=spec.get("log", False)))
    return [Figure(spec["name"], panels)]


def _curves(spec: Spec, results: list[Result]) -> list[Block]:
    panels = []
    for curve in "train/loss", "val/loss":
        own = [
            (r.describe(spec["series"]), r.outcome.traced.curves[curve])
            for r in results
            if r.outcome.traced
        ]
        panels.append(
            Panel(
                curve,
                "iteration",
                "mean loss",
                [Series(name, range(len(y)), y) for name, y in own],
                y_log=True,
            )
        )
    return [Figure(spec["name"], panels)]


def _roc(spec: Spec, results: list[Result]) -> list[Block]:
    series = [Series("", [0, 1], [0, 1], "dashed")]
    for result in results:
        test = result.outcome.test
        assert test is not None
        curve = metrics.roc_curve(test.truth[:, -1], test.decisions.probabilities[:, -1])
        series.append(
            Series(f"{result.describe(spec['series'])}: {test.values['auroc']:.3f}", *curve)
        )
    return [
        Figure(
            spec["name"],
            [Panel("ROC, test set", "false positive rate", "true positive rate", series)],
        )
    ]


def _classes(spec: Spec, results: list[Result]) -> list[Block]:
    blocks: list[Block] = []
    for result in results:
        corpus = result.outcome.material.corpus
        train, test = (part.sum(axis=0) for part in np.split(corpus.targets, [corpus.n_train]))
        series = [
            Series(f"{name}: {n.sum():,} rows", corpus.labels, n / n.sum())
            for name, n in (("train", train), ("test", test))
        ]
        name = f"classes-{result.setting('dataset')}"
        blocks.append(
            Figure(
                name, [Panel(result.setting("dataset"), "share of the rows", "", series, "rows")]
            )
        )
        blocks.append(
            Table(
                ["class", "train", "test"],
                list(zip(corpus.labels, train.tolist(), test.tolist(), strict=True)),
                name,
            )
        )
    return blocks


def _top_tfidf(spec: Spec, results: list[Result]) -> list[Block]:
    """Each class's terms with the largest summed weight, rank for rank with the published ones."""
    outcome = results[0].outcome
    corpus, names = outcome.material.corpus, results[0].terms()
    counts = outcome.trial.vectorizer.encode(outcome.material.counter).matrix
    features = outcome.predictor.members[0].feature_map(counts, np.arange(corpus.n_train))
    sums, rows = features.sums_by_label(corpus.targets[: corpus.n_train]), []
    for k, label in enumerate(corpus.classes):
        published = spec["published"][label]
        for (term, value), column in zip(published.items(), np.argsort(-sums[:, k]), strict=False):
            own = sums[names.index(term), k] if term in names else 0.0
            cells = Shown(value, ".1f"), Shown(own, ".1f"), Shown(own - value, "+.1f")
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


def _zscores(spec: Spec, results: list[Result]) -> list[Block]:
    fits = results[0].outcome.members[0]
    kept = fits.splits[REFIT].kept
    assert kept is not None and kept.term_scores is not None and fits.reader is not None
    scores = kept.term_scores
    ends = np.argsort(-scores)[np.r_[:10, -10:0]]
    names = FeatureMap(kept.feature_map.weighting).names(fits.reader, ends)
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


def _gradient_checks(spec: Spec, results: list[Result]) -> list[Block]:
    rows = []
    for result in results:
        dataset, obtained = result.setting("dataset"), result.value("gradient_check") ** 2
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


def _overlap(spec: Spec, results: list[Result]) -> list[Block]:
    (one, first), (other, second) = (
        (name, set(own[0].terms())) for name, own in _grouped(results, ["selector"]).items()
    )
    parts = {f"only {one}": first - second, "both": first & second, f"only {other}": second - first}
    bars = Series("", list(parts), [len(terms) for terms in parts.values()])
    rows = [[name, len(terms), " ".join(sorted(terms))] for name, terms in parts.items()]
    return [
        Figure(spec["name"], [Panel("", "terms", "", [bars], "rows")]),
        Table(["chosen by", "count", "terms"], rows, spec["name"]),
    ]


def _weights(spec: Spec, results: list[Result]) -> list[Block]:
    model, names = results[0].outcome.predictor, results[0].terms()
    terms = list(dict.fromkeys(term for own in model.top_terms(5).values() for term, _ in own))
    weights = model.members[0].classifier.scorer.weights[[names.index(term) for term in terms]]  # type: ignore[attr-defined]
    heatmap = Heatmap(
        "The five largest weights of each class",
        "",
        "",
        model.classes,
        terms,
        weights,
        weights.astype("f8").round(2),
    )
    rows = [[term, *own] for term, own in zip(terms, weights.tolist(), strict=True)]
    return [Figure(spec["name"], heatmap), Table(["term", *model.classes], rows, spec["name"])]


_KINDS: dict[str, Callable[[Spec, list[Result]], list[Block]]] = {
    "table": _table,
    "chart": _chart,
    "curves": _curves,
    "roc": _roc,
    "classes": _classes,
    "top_tfidf": _top_tfidf,
    "zscores": _zscores,
    "gradient_checks": _gradient_checks,
    "overlap": _overlap,
    "weights": _weights,
}
