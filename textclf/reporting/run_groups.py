"""The parts of a run's report about other columns: its slices, and what each feature adds."""

from textclf.experiment.importance import permutation_importances
from textclf.experiment.result import TrialResult
from textclf.metrics.intervals import Z_95
from textclf.reporting.page import Block, Shown, Table
from textclf.reporting.slices import slice_table, worse_slices


def slice_blocks(result: TrialResult) -> list[Block]:
    if not (found := result.slice_scores):
        return []
    on = "out of fold" if result.cv else "on the test set"
    note = f"The scores {on}, with the margins of their 95% intervals. Lengths are in bytes."
    return [
        *worse_slices(found, result.metric),
        note,
        slice_table(found, result.metric, result.rule),
    ]


def column_blocks(result: TrialResult) -> list[Block]:
    rows = [
        [str(column.name), column.kind, Shown(loss.value, "+.4f"), f"± {Z_95 * loss.error:.4f}"]
        for column, loss in permutation_importances(result).items()
    ]
    note = (
        f"What each column adds: how much worse the {result.metric} of held-out rows gets when "
        "its values are shuffled among them. Two columns that say the same hide each other."
    )
    return [note, Table(["column", "read as", "adds", "95%"], rows, "columns")] if rows else []
