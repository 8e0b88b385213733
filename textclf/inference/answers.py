"""A model's answers for new texts, as every interface gives them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from textclf.base.arrays import Array
from textclf.base.targets import Targets
from textclf.inference.drift import Tally

# The MLflow model's params. Each default stands for no override.
PARAMS: dict[str, Any] = {"positive": "", "precision": 0.0, "recall": 0.0, "top_k": 1}
FLAGS = "", "no_known_terms", "unfamiliar", "abstained"


@dataclass(frozen=True, eq=False)
class Answers:
    """The labels of some texts under a rule. Nothing here grows with the number of classes."""

    labels: Targets  # also of the rows that are withheld
    withheld: Array
    confidence: Array
    flags: Array  # places in FLAGS
    top_labels: Array  # rows by the most probable few
    top_probabilities: Array
    familiarity: Array | None
    tally: Tally | None


def input_names(text_columns: Sequence[str | int]) -> list[str | int]:
    """The MLflow model's inputs. pandas numbers the columns of a list, so 1 shows a list of lists.

    MLflow finds the name 0 only in first place.
    """
    return list(dict.fromkeys([0, *text_columns, "text", 1]))
