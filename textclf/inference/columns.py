"""A model's answers as the columns of a table."""

import numpy as np
import pyarrow as pa

from textclf.base.arrays import offsets_of
from textclf.base.strings import Strings
from textclf.data.tables.columns import number_array, text_array
from textclf.inference.answers import FLAGS, Answers


def answer_columns(answers: Answers, classes: Strings, multilabel: bool) -> dict[str, pa.Array]:
    """The columns of `textclf predict`. `classes` end in an empty name."""
    columns = {
        "prediction": _label_lists(answers, classes) if multilabel else _labels(answers, classes),
        "confidence": number_array(answers.confidence),
    }
    for place in range(answers.top_labels.shape[1]):
        columns[f"top_{place + 1}"] = text_array(classes.take(answers.top_labels[:, place]))
        columns[f"top_{place + 1}_probability"] = number_array(answers.top_probabilities[:, place])
    columns["flag"] = text_array(Strings.pack(FLAGS).take(answers.flags))
    if answers.familiarity is not None:
        columns["familiarity"] = number_array(answers.familiarity)
    return columns


def _labels(answers: Answers, classes: Strings) -> pa.Array:
    return text_array(
        classes.take(np.where(answers.withheld, len(classes) - 1, answers.labels.codes))
    )


def _label_lists(answers: Answers, classes: Strings) -> pa.Array:
    """An empty list is a prediction, so an abstention is null."""
    is_given = ~answers.withheld[answers.labels.rows]
    offsets = offsets_of(np.diff(answers.labels.offsets) * ~answers.withheld)
    valid = np.packbits(~answers.withheld, bitorder="little")
    names = text_array(classes.take(answers.labels.codes[is_given]))
    kind, buffers = pa.large_list(pa.large_string()), [pa.py_buffer(valid), pa.py_buffer(offsets)]
    return pa.Array.from_buffers(kind, len(answers.withheld), buffers, children=[names])
