"""Reads models that were saved in format 1, by turning their description into format 2's."""

from typing import Any


def upgraded(model: dict[str, Any]) -> dict[str, Any]:
    """Rewrite a description of format 1 in the current format.

    Its most probable class is its label, as it always was.
    """
    added = {"priors": None, "preference": None, "keeps_label": False, "bonus": 0.0, "doubt": 0.0}
    coverage = model["coverage"] and model["coverage"] | {"design_effect": 1.0}
    return model | {
        "members": [_member(member) for member in model["members"]],
        "calibration": model["calibration"] | added,
        "coverage": coverage,
        "training_texts": None,
    }


def _member(member: dict[str, Any]) -> dict[str, Any]:
    reader = member["reader"]
    if reader["kind"] == "vocabulary" and reader["analyzer"]["tokenizer"] == "unicode":
        # The tokenizer of that name did not yet keep currency signs.
        reader = reader | {"analyzer": reader["analyzer"] | {"tokenizer": "unicode-1"}}
    member = member | {"reader": reader}
    if member["classifier"]["standardize"]:
        return {"kind": "standardized", "member": member}
    return member
