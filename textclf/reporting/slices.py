"""Scores by slice, as a table and a sentence."""

from textclf.evaluation.gate import Difference
from textclf.evaluation.slices import LENGTH, Slice, SliceScores
from textclf.metrics.intervals import Z_95, Estimate
from textclf.reporting.data_summary import some_names
from textclf.reporting.page import Block, Table
from textclf.rules.rule import Rule

_SHOWN = 40


def slice_table(found: list[SliceScores], metric: str, rule: Rule | None) -> Table:
    """With the rule's precision; and its coverage, or if it never abstains its recall."""
    of_rule = [] if rule is None else ["precision", "coverage" if rule.may_abstain else "recall"]
    header, rows = ["column", "value", "rows"], []
    for name in metric, *of_rule:
        header += [name, f"{name} ±"]
    for each in found:
        estimates = [
            each.score,
            *(each.under_rule.estimates[n] for n in of_rule if each.under_rule),
        ]
        cells = [number for estimate in estimates for number in _with_margin(estimate)]
        size = len(each.slice.places)
        rows.append([each.slice.column, each.slice.value, size, *cells, "worse" * each.is_worse])
    return Table([*header, "verdict"], rows, "slices", _SHOWN)


def worse_slices(found: list[SliceScores], metric: str) -> list[Block]:
    """Short texts are nearly always harder, so only a user's own columns earn a warning."""
    worse = [each for each in found if each.is_worse]
    if not worse:
        return [f"No slice is significantly worse than the other rows, of {len(found)} tried."]
    names = some_names([f"{each.slice} ({each.score.value:.4f})" for each in worse])
    start = "WARNING: the" if any(each.slice.column != LENGTH for each in worse) else "The"
    return [f"{start} {metric} is significantly worse for {names}."]


def regressed_slices(found: dict[Slice, Difference], metric: str) -> list[Block]:
    """Those on which a model is worse than its baseline."""
    if not found:
        return ["No slice is significantly worse than under the baseline."]
    return [
        f"The model is worse than the baseline for {each}: {metric} {change.value:+.4f} ± "
        f"{Z_95 * change.error:.4f}."
        for each, change in found.items()
    ]


def _with_margin(estimate: Estimate) -> tuple[float, float]:
    return float(estimate.value), float(Z_95 * estimate.error)
