"""Reads models that were saved in earlier formats, by rewriting their description."""

from typing import Any

Description = dict[str, Any]


def upgraded(model: Description, version: int) -> Description:
    """The description in the current format."""
    for step in (_from_1_to_2, _from_2_to_3, _from_3_to_4)[version - 1 :]:
        model = step(model)
    return model


def _from_1_to_2(model: Description) -> Description:
    """Its most probable class is its label, as it always was."""
    added = {"priors": None, "preference": None, "keeps_label": False, "bonus": 0.0, "doubt": 0.0}
    coverage = model["coverage"] and model["coverage"] | {"design_effect": 1.0}
    return model | {
        "members": [_member_of_1(member) for member in model["members"]],
        "calibration": model["calibration"] | added,
        "coverage": coverage,
        "training_texts": None,
    }


def _member_of_1(member: Description) -> Description:
    reader = member["reader"]
    if reader["kind"] == "vocabulary" and reader["analyzer"]["tokenizer"] == "unicode":
        # The tokenizer of that name did not yet keep currency signs.
        reader = reader | {"analyzer": reader["analyzer"] | {"tokenizer": "unicode-1"}}
    member = member | {"reader": reader}
    if member["classifier"]["standardize"]:
        return {"kind": "standardized", "member": member}
    return member


def _from_2_to_3(model: Description) -> Description:
    rule = {"kind": "rule"} | dict.fromkeys(["positive", "precision", "recall", "costs"])
    added = dict.fromkeys(["class_curves", "word_profile", "familiarity", "drift_profile"])
    members = [_member_of_2(member) for member in model["members"]]
    return model | added | {"rule": rule, "members": members}


def _member_of_2(member: Description) -> Description:
    """An encoder gave the mean of its last layer, from the start of a text, with no prefix."""
    if member["kind"] == "standardized":
        return member | {"member": _member_of_2(member["member"])}
    if member["kind"] != "member" or member["reader"]["kind"] != "encoder":
        return member
    added = {"tail_tokens": 1, "prefix": "", "lower_case": False, "pooling": "mean"}
    added |= {"layers": [], "quantized": False, "bundle": None}
    return member | {"reader": member["reader"] | added}


def _from_3_to_4(model: Description) -> Description:
    """Its promises rest on new texts alone, and its held-out rows stand for its training rows."""
    coverage, curves, drift = model["coverage"], model["class_curves"], model["drift_profile"]
    layout, words = model["layout"], model["word_profile"]
    if drift:
        expected = drift["expected"]
        training = {"kind": "training_counts", "rows": words["n_texts"], "blank_share": 0.0}
        training |= {"words": words["frequencies"], "predicted": expected["labels"]}
        training |= {key: expected[key] for key in ("labels", "lengths")}
        drift = drift | {"training": training, "design_effect": 1.0, "word_design_effect": 1.0}
    return model | {
        "layout": layout and layout | {"missing_labels": [], "row_per_label": False},
        "word_profile": words
        and words | {"hashes": {"kind": "hashes_of", "words": words["words"]}},
        "coverage": coverage and coverage | {"by_rows": None, "ceiling": 1.0},
        "class_curves": curves and curves | {"by_rows": None, "ceilings": None},
        "drift_profile": drift,
    }
