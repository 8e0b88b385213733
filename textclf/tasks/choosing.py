"""Which task some labelled rows pose."""

from textclf.tasks.base import Task
from textclf.tasks.many_labels import ManyClasses, ManyLabels, are_many
from textclf.tasks.multi_label import MultiLabel
from textclf.tasks.single_label import SingleLabel


def task_of(is_multilabel: bool, n_rows: int, n_labels: int) -> Task:
    """For this many training rows and labels."""
    if are_many(n_rows, n_labels):
        return ManyLabels() if is_multilabel else ManyClasses()
    return MultiLabel() if is_multilabel else SingleLabel()
