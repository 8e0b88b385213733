"""The work behind `textclf export`."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from textclf.base.errors import SettingError, missing_extra
from textclf.base.files import published
from textclf.base.rows import Rows
from textclf.commands.evaluate import Columns, read_for
from textclf.data.corpus import Corpus
from textclf.data.tables.table import RawTable, ReadOptions
from textclf.evaluation.gate import Difference
from textclf.evaluation.rule_curves import curves_of
from textclf.evaluation.saved_models import Evaluated, evaluate
from textclf.inference.predictor import Predictor
from textclf.metrics.intervals import Z_95
from textclf.reporting.page import Block
from textclf.reporting.rules import describe_rule
from textclf.rules.goal import Goal
from textclf.rules.rule import Rule


@dataclass(frozen=True, eq=False)
class CheckRows:
    """Rows on which to measure what shrinking costs."""

    corpus: Corpus
    texts: Rows
    keep_case: bool

    @classmethod
    def read(
        cls, model: Predictor, given: str | RawTable, columns: Columns, reading: ReadOptions
    ) -> CheckRows:
        corpus, (texts,), layout = read_for([model], given, columns, reading)
        return cls(corpus, texts, layout.keep_label_case)


def export(
    model: Predictor, rule: Rule, output: Path, max_mb: float | None, rows: CheckRows | None
) -> list[Block]:
    """To ONNX if the output's name ends in .onnx, and otherwise to a folder."""
    if output.suffix.lower() == ".onnx":
        return _to_onnx(model, rule, output, max_mb, rows)
    if max_mb is not None or rows is not None:
        raise SettingError("--max-mb and --data are for ONNX. Name an output that ends in .onnx.")
    return _to_folder(model, rule, output)


def _to_folder(model: Predictor, rule: Rule, folder: Path) -> list[Block]:
    """Save the model with its encoders inside it."""
    profile = model.drift_profile
    if profile is not None and rule.goal is not model.goal:
        # Its share of abstentions was the old rule's. With none, that check is not made.
        profile = replace(profile, expected=replace(profile.expected, abstained=0))
    replace(model.self_contained(), goal=rule.goal, drift_profile=profile).save(folder)
    size = sum(path.stat().st_size for path in folder.expanduser().iterdir())
    return [
        *_on_the_rule(rule),
        f"Wrote {folder}: {size / 1e6:.1f} MB. It predicts with no network.",
    ]


def _to_onnx(
    model: Predictor, rule: Rule, path: Path, max_mb: float | None, rows: CheckRows | None
) -> list[Block]:
    """Write the model as one ONNX file, once that is seen to give the model's probabilities."""
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise missing_extra("textclf export", "onnx")
    from textclf.export.model import check_equal, to_onnx
    from textclf.export.shrinking import shrink

    if max_mb is not None and not 0 < max_mb < np.inf:
        raise SettingError(f"--max-mb must be above 0, not {max_mb:g}.")
    blocks: list[Block] = []
    # A model that is far too large is not written whole, only to be measured.
    is_large = (
        max_mb is not None and sum(member.scorer.nbytes for member in model.members) > max_mb * 1e6
    )
    exported = b"" if is_large else to_onnx(model, rule)
    if max_mb is not None and (is_large or len(exported) > max_mb * 1e6):
        smaller = shrink(model, int(max_mb * 1e6))
        blocks, rule = _after_shrinking(model, smaller, rule, rows)
        model, exported = smaller, to_onnx(smaller, rule, compact=True)
    elif rows is not None:
        blocks.append("Nothing was pruned, so it scores as the model does.")
    check_equal(exported, model, rows.texts.slice(0, 20).tolist() if rows else [])
    with published(path.expanduser()) as scratch:
        scratch.write_bytes(exported)
    return [*blocks, *_on_the_rule(rule), f"Wrote {path}: {len(exported) / 1e6:.2f} MB."]


def _on_the_rule(rule: Rule) -> list[Block]:
    lines: list[Block] = [describe_rule(rule)] if rule.goal.is_set else []
    return [*lines, f"WARNING: {rule.warning}"] if rule.warning else lines


def _after_shrinking(
    model: Predictor, smaller: Predictor, rule: Rule, rows: CheckRows | None
) -> tuple[list[Block], Rule]:
    """What it cost, and the rule that still holds. Thresholds are set again on new rows."""
    blocks: list[Block] = ["Terms were pruned and weights rounded."]
    if model.familiarity and not smaller.familiarity:
        blocks.append("The training words did not fit, so no text is flagged unfamiliar.")
    goal, has_thresholds = rule.goal, rule.goal.precision or rule.goal.recall
    if rows is None:
        blocks.append("To learn what that costs, give labelled rows with --data FILE.")
    else:
        pair = [smaller, replace(model, goal=smaller.goal)]
        rules = [each.rule() for each in pair]
        result = evaluate(pair, [rows.texts] * 2, rows.corpus, rows.keep_case, rules)
        blocks += _cost(result, model.task.default_metric)
        if has_thresholds and result.on_new_rows:
            blocks.append("The rule's thresholds are set again, on the scores of these rows.")
            return blocks, Rule(goal, model.classes, model.task, *curves_of(result.on_new_rows[0]))
    if has_thresholds:
        blocks.append(
            "WARNING: the decision rule is left out, since its thresholds were set for the whole "
            "model. --data FILE, with rows that were not trained on, sets them again."
        )
        goal = Goal(goal.positive)
    return blocks, smaller.rule_for(goal)


def _cost(result: Evaluated, metric: str) -> list[Block]:
    after, before = result.on_new_rows or result.scored
    change = Difference.of(after, before, metric)
    which = "rows" if result.on_new_rows else "rows, all of which were trained on"
    return [
        f"On {len(after.rows):,} {which}, {metric} goes from {before.values[metric]:.4f} to "
        f"{after.values[metric]:.4f} ({change.value:+.4f} ± {Z_95 * change.error:.4f}), and the "
        f"calibration error from {before.values['ece']:.3f} to {after.values['ece']:.3f}."
    ]
