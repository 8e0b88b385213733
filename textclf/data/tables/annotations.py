"""The JSON exports of Label Studio and Prodigy, as flat rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

VOTES_SUFFIX = " (votes)"  # of the field that has every annotation of a control
Choices = tuple[tuple[str, ...], ...]  # each is a path, of one step outside a taxonomy


def is_label_studio_task(record: Any) -> bool:
    """Whether a JSON object is one task of a Label Studio export."""
    match record:
        case {"data": dict(), "annotations": list()}:
            return True
    return False


def flatten_tasks(tasks: Sequence[Any]) -> list[Any]:
    """Each task with its data as fields, and a field for each control's choices.

    A lone control's choices are the `label`. A choice in a taxonomy is named by its last step, or
    by its whole path if two paths end alike. If annotations disagree, one more field has them all.
    """
    answers = list(map(_answers, tasks))
    by_control = [pair for of_task in answers for pair in of_task.items()]
    paths = {path for _, annotations in by_control for given in annotations for path in given}
    ends = Counter(path[-1] for path in paths)
    names = {path: path[-1] if ends[path[-1]] == 1 else " > ".join(path) for path in paths}
    disputed = {control for control, annotations in by_control if len(set(annotations)) > 1}
    flat = []
    for task, of_task in zip(tasks, answers, strict=True):
        fields: dict[str, Any] = {}
        for control, annotations in of_task.items():
            ballots = [[names[path] for path in given] for given in annotations]
            for name in [control, "label"] if len(of_task) == 1 else [control]:
                fields[name] = max(ballots, key=ballots.count)
                if control in disputed:
                    fields[name + VOTES_SUFFIX] = ballots
        flat.append(task | task["data"] | fields if is_label_studio_task(task) else task)
    return flat


def _answers(task: Any) -> dict[str, list[Choices]]:
    """Each annotation's, by control. Cancelled annotations do not count."""
    answers = defaultdict(list)
    for annotation in task["annotations"] if is_label_studio_task(task) else ():
        match annotation:
            case {"result": list(results)} if not annotation.get("was_cancelled"):
                for control, choices in _choices(results):
                    answers[control].append(choices)
    return answers


def _choices(results: list[Any]) -> list[tuple[str, Choices]]:
    found = []
    for result in results:
        match result:
            case {"from_name": control, "value": {"choices": [*given]} | {"taxonomy": [*given]}}:
                paths = (path if isinstance(path, list) else [path] for path in given)
                found.append((str(control), tuple(sorted(tuple(map(str, p)) for p in paths if p))))
    return found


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
