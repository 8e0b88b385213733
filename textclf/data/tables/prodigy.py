"""Prodigy's export, in which a row's label may be a suggestion that the annotator rejected."""

from collections.abc import Sequence
from typing import Any


def is_prodigy_task(record: Any) -> bool:
    """Whether a JSON object is one task of a Prodigy export."""
    match record:
        case {"answer": "accept" | "reject" | "ignore", **rest}:
            return bool({"_input_hash", "_task_hash", "_view_id"} & set(rest))
    return False


def accepted_labels(tasks: Sequence[Any]) -> tuple[list[Any], tuple[str, ...]]:
    """The tasks, with a label only where it was accepted; and a note if any was not."""
    labelled = list(map(_with_accepted_label, tasks))
    is_whole = all(task.get("answer") == "accept" for task in tasks if isinstance(task, dict))
    return labelled, () if is_whole else ("Rows that were rejected or ignored have no label.",)


def _with_accepted_label(task: Any) -> Any:
    match task:
        case {"answer": "reject" | "ignore"}:
            return task | dict.fromkeys({"label", "accept"} & set(task))
        case {"accept": list(options)}:
            return task | {"label": options}
    return task
