"""Picks a block's runs, and its kind."""

from collections.abc import Callable

from textclf.reporting.page import Block
from textclf.reporting.study import charts, comparisons
from textclf.reporting.study.results import Spec, StudyRun, grouped, spelt

_KINDS: dict[str, Callable[[Spec, list[StudyRun]], list[Block]]] = {
    "table": comparisons.table_blocks,
    "chart": charts.chart_blocks,
    "curves": charts.curves_blocks,
    "roc": charts.roc_blocks,
    "classes": charts.classes_blocks,
    "top_tfidf": comparisons.top_tfidf_blocks,
    "zscores": charts.zscores_blocks,
    "gradient_checks": comparisons.gradient_checks_blocks,
    "overlap": charts.overlap_blocks,
    "weights": charts.weights_blocks,
}


def study_blocks(
    spec: str | Spec, runs: list[StudyRun], earlier: dict[str, list[StudyRun]]
) -> list[Block]:
    """The blocks that one entry of an experiment's `show` asks for."""
    if isinstance(spec, str):
        return [spec]
    if "from" in spec:
        runs = [run for title in spec["from"] for run in earlier[title]]
    wanted = spec.get("where", {}).items()
    runs = [r for r in runs if all(r.setting(key) == spelt(value) for key, value in wanted)]
    if "best_of" in spec:
        groups = grouped(runs, spec["best_of"]).values()
        runs = [max(group, key=lambda run: run.value("cv/accuracy")) for group in groups]
    return _KINDS[spec["kind"]](spec, runs) if runs else []
