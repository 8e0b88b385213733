"""Label Studio's JSON export, as flat rows."""

from collections import defaultdict
from typing import Any

from textclf.base.errors import DataError


def is_label_studio_task(record: Any) -> bool:
    """Whether a JSON object is one task of a Label Studio export."""
    match record:
        case {"data": dict(), "annotations": list()}:
            return True
    return False


def flatten_task(task: Any, where: str) -> Any:
    """The task with its data as fields, and a field for each control's choices.

    A lone control's choices are the `label`. Cancelled annotations do not count.
    """
    if not is_label_studio_task(task):
        return task
    answers = defaultdict(set)
    for annotation in task["annotations"]:
        match annotation:
            case {"result": list(results)} if not annotation.get("was_cancelled"):
                for control, choices in _choices(results):
                    answers[control].add(choices)
    for control, given in answers.items():
        if len(given) > 1:
            raise DataError(
                f"{where}: its annotations of {control!r} disagree. Settle it in Label Studio, or "
                "keep one of them."
            )
    fields = {control: list(given.pop()) for control, given in answers.items()}
    if len(fields) == 1:
        fields["label"] = next(iter(fields.values()))
    return task | task["data"] | fields


def _choices(results: list[Any]) -> list[tuple[str, tuple[str, ...]]]:
    found = []
    for result in results:
        match result:
            case {"from_name": control, "value": {"choices": list(choices)}}:
                found.append((str(control), tuple(sorted(map(str, choices)))))
    return found
