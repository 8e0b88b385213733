"""A model's predictions as the columns of a table."""

import numpy as np
import pyarrow as pa

from textclf.base.arrays import Array, offsets_of
from textclf.base.strings import Strings
from textclf.base.targets import Targets
from textclf.data.tables.columns import number_array, text_array
from textclf.inference.trained import TrainedModel
from textclf.outputs.predictions import FLAGS, Predictions

_FLAGS = Strings.pack(FLAGS)


def prediction_columns(
    model: TrainedModel, predictions: Predictions, top_k: int = 1
) -> dict[str, pa.Array]:
    """The columns that `textclf predict` adds."""
    names, labels = model.packed_classes, predictions.labels(len(model.classes))
    as_column = _label_lists if model.task.is_multilabel else _labels
    columns = {
        "prediction": as_column(labels, predictions.is_labelled, names),
        "confidence": number_array(predictions.confidence),
    }
    for name, values in model.task.estimates(predictions).items():
        if name == "prediction":
            columns[name] = pa.array(values, mask=~predictions.is_labelled)
        else:
            columns[name] = (
                text_array(names.take(values)) if values.dtype.kind == "i" else number_array(values)
            )
    if top_k > 1:
        top, probabilities = predictions.top(top_k)
        for place in range(top.shape[1]):
            columns[f"top_{place + 1}"] = text_array(names.take(top[:, place]))
            columns[f"top_{place + 1}_probability"] = number_array(probabilities[:, place])
    columns["flag"] = text_array(_FLAGS.take(predictions.flags))
    if model.familiarity is not None:
        columns["familiarity"] = number_array(model.familiarity.of(predictions.familiarity_score))
    return columns


def _labels(labels: Targets, is_labelled: Array, names: Strings) -> pa.Array:
    return text_array(names.take(np.where(is_labelled, labels.codes, labels.n_labels)))


def _label_lists(labels: Targets, is_labelled: Array, names: Strings) -> pa.Array:
    """An empty list is a prediction, so an abstention is null."""
    offsets = offsets_of(np.diff(labels.offsets) * is_labelled)
    valid = np.packbits(is_labelled, bitorder="little")
    items = text_array(names.take(labels.codes[is_labelled[labels.rows]]))
    kind, buffers = pa.large_list(pa.large_string()), [pa.py_buffer(valid), pa.py_buffer(offsets)]
    return pa.Array.from_buffers(kind, len(labels), buffers, children=[items])
