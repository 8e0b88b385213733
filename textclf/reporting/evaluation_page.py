"""The report of `textclf evaluate`."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from textclf.data.corpus import Corpus
from textclf.evaluation.gate import Comparison
from textclf.evaluation.rule_scores import RuleScores, score_rule
from textclf.evaluation.saved_models import Evaluated
from textclf.evaluation.scored import Scored
from textclf.metrics.intervals import Z_95, Estimate
from textclf.reporting.data_summary import some_names
from textclf.reporting.page import Block, Page, Section, Table
from textclf.reporting.render.tables import without_empty_columns
from textclf.reporting.rules import describe_rule, found_by_class, rule_table
from textclf.reporting.run_page import class_table
from textclf.rules.goal import Goal
from textclf.rules.rule import Rule

TITLES = "model", "baseline"
_CLASSES_PRINTED = 8
_WORDING = {"tie": "ties with", "better": "is better than", "worse": "is worse than"}


def estimates_of(
    result: Evaluated, of_baseline: Collection[str] | None
) -> dict[str, dict[str, Estimate]]:
    """Each model's scores. A baseline with no probabilities has only those `of_baseline`."""
    columns = {
        title: scored.estimates for title, scored in zip(TITLES, result.scored, strict=False)
    }
    if of_baseline:
        columns["baseline"] = {
            name: columns["baseline"][name] if name in of_baseline else Estimate(np.nan, np.nan)
            for name in columns["model"]
        }
    return columns


def data_blocks(corpus: Corpus, result: Evaluated, has_labels_only: bool) -> list[Block]:
    """What was read, and the labels that a model lacks."""
    blocks: list[Block] = [*map(str, corpus.accounts), *corpus.notes]
    for title, unknown in zip(TITLES, result.unknown, strict=False):
        if unknown:
            blocks.append(
                f"The {title} lacks these labels, so their rows count as errors: "
                f"{some_names(unknown)}."
            )
    if has_labels_only and not corpus.layout.order:
        by_class = result.scored[1].by_class
        strays = np.flatnonzero((by_class["predicted"] > 0) & (by_class["support"] == 0))
        if len(strays):
            names = some_names([result.labels[k] for k in strays])
            blocks.append(f"The baseline predicts labels that no row has: {names}.")
    return [*blocks, ""]


def top_k_line(result: Evaluated, count: int) -> str:
    """How many of the rows' labels are among the model's most probable."""
    scored = result.scored[0]
    top, probabilities = scored.predictions.top(count)
    found = np.count_nonzero(scored.labels.has(top) & (probabilities > 0))
    return (
        f"Labels among the model's {count} most probable: {found / len(scored.labels.codes):.4f}."
    )


def classes_table(result: Evaluated) -> Table:
    """The model's scores for each class."""
    return replace(class_table(result.labels, {"": result.scored[0]}), shown=None)


def weakest_classes(classes: Table) -> list[Block]:
    """As many of the classes as fit on a screen."""
    classes = without_empty_columns(classes)
    if len(classes.rows) <= _CLASSES_PRINTED:
        return [classes]
    support, f1 = (list(classes.header).index(name) for name in ("support", "f1"))
    rows = sorted(classes.rows, key=lambda row: -row[support] * (1 - np.nan_to_num(row[f1])))
    return [
        "The classes that cost the most rows:",
        replace(classes, rows=rows, shown=_CLASSES_PRINTED),
    ]


def whole_page(
    title: str, blocks: list[Block], all_scores: Table, classes: Table, slices: list[Block]
) -> Page:
    """What was printed, with nothing left out."""
    whole = [replace(b, shown=None) if isinstance(b, Table) else b for b in blocks if b]
    sections = Section("Result", whole), Section("All scores", [all_scores])
    by_slice = [Section("Slices", slices)] if slices else []
    return Page(title, [*sections, *by_slice, Section("Classes", [classes])])


def describe_rules(rules: list[Rule]) -> list[Block]:
    """The model's rule and the baseline's, where they have one."""
    blocks: list[Block] = []
    for title, rule in zip(TITLES, rules, strict=False):
        if rule.goal.is_set:
            blocks.append(describe_rule(rule, f"{title}'s rule"))
        if rule.warning:
            blocks.append(f"WARNING: {rule.warning}")
    return blocks


def rule_blocks(
    rules: list[Rule],
    compared: list[Scored],
    scores: dict[str, RuleScores],
    labels: tuple[str, ...],
) -> list[Block]:
    """The rules' scores side by side, and whether each met its goal."""
    blocks: list[Block] = []
    for title, rule, scored in zip(TITLES, rules, compared, strict=False):
        if rule.goal.precision or rule.goal.recall:
            blocks.append(_whether_met(title, rule.goal, score_rule(rule, scored)))
    blocks.append(rule_table(rules, scores))
    if rules[0].may_abstain and len(compared) == 1:
        blocks.append(found_by_class(scores["model"].recalls, labels))
    return blocks


def _whether_met(title: str, goal: Goal, scores: RuleScores) -> str:
    reached = scores.estimates["precision" if goal.precision else "recall"].value
    if np.isnan(reached):
        return f"These rows cannot show whether the {title} meets its goal of {goal}."
    if scores.misses(goal):
        return f"WARNING: the {title} misses its goal of {goal}, with {reached:.4f}."
    within = "" if reached >= (goal.precision or goal.recall or 0) else ", within chance"
    return f"The {title} meets its goal of {goal}{within}."


def comparison_blocks(result: Evaluated, comparison: Comparison) -> list[Block]:
    """The paired tests' verdict, and the classes that got worse."""
    if comparison.verdict == "better" and not result.on_new_rows:
        return ["The model scores higher, but rows that were trained on cannot show it better."]
    reasons = [
        f"{name} {change.value:+.4f} ± {Z_95 * change.error:.4f}, p = {change.p_value:.2g}"
        for name, change in comparison.differences.items()
    ]
    reasons += [f"it misses {rule.goal}" for rule in comparison.broken]
    reasons += [f"both miss {rule.goal}" for rule in comparison.shared]
    if comparison.meets_baselines_goal:
        reasons.append("the baseline misses its goal")
    verdict = f"The model {_WORDING[comparison.verdict]} the baseline: {'; '.join(reasons)}."
    is_ordered = result.scored[0].labels.values is not None  # its metrics already weigh each miss
    return [verdict] if is_ordered else [verdict, *_worse_classes(result)]


def on_training_rows(result: Evaluated) -> list[Block]:
    """What is said if some of the rows were trained on."""
    count = np.count_nonzero(result.trained_on)
    if not count:
        return []
    if not result.on_new_rows:
        return ["WARNING: every row was trained on, so these scores will not hold on new texts."]
    name = "mae" if "mae" in result.scored[0].values else "accuracy"
    scores = " and ".join(
        f"{scored.values[name]:.4f} for the {title}"
        for title, scored in zip(TITLES, result.on_new_rows, strict=False)
    )
    used = " Only those are compared." if len(result.scored) > 1 else ""
    return [
        f"{count:,} rows ({result.trained_on.mean():.1%}) have a text that was trained on, or a "
        f"near-copy of one. On the others, {name} is {scores}.{used}"
    ]


def _worse_classes(result: Evaluated) -> list[Block]:
    new, old = (scored.by_class for scored in result.on_new_rows or result.scored)
    change = new["f1"] - old["f1"]
    rows = [
        [result.labels[k], int(new["support"][k]), old["f1"][k], new["f1"][k], change[k]]
        for k in np.argsort(change, kind="stable")
        if change[k] < 0
    ]
    if not rows:
        return ["No class has a lower F1."]
    header = ["class that got worse", "rows", "baseline F1", "model F1", "change"]
    return ["", Table(header, rows, shown=_CLASSES_PRINTED)]
