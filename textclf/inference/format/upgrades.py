"""Reads models that were saved in earlier formats, by rewriting their description."""

from typing import Any

Description = dict[str, Any]

_TASKS = {
    ("calibration", False): "single_label",
    ("calibration", True): "multi_label",
    ("shortlist_calibration", False): "many_classes",
    ("shortlist_calibration", True): "many_labels",
}


def upgraded(model: Description, version: int) -> Description:
    """The description in the current format."""
    if version < 4 and model.get("word_profile"):
        model = _with_profiles_of_4(model)
    if version < 5:
        kind, has_thresholds = (
            model["calibration"]["kind"],
            bool(model["calibration"]["thresholds"]),
        )
        model = model | {
            "task": {"kind": _TASKS[kind, has_thresholds]},
            "calibration": model["calibration"] | {"kind": "sigmoid_" * has_thresholds + kind},
            "members": [_with_inputs(_member_of_5(member, version)) for member in model["members"]],
        }
    return model


def _with_profiles_of_4(model: Description) -> Description:
    """Its words are hashed, and its held-out rows stand for its training rows."""
    words, drift = model["word_profile"], model["drift_profile"]
    training = {"kind": "training_counts", "rows": words["n_texts"], "blank_share": 0.0}
    training |= {"words": words["frequencies"], "predicted": drift["expected"]["labels"]}
    training |= {key: drift["expected"][key] for key in ("labels", "lengths")}
    return model | {
        "word_profile": words | {"hashes": {"kind": "hashes_of", "words": words["words"]}},
        "drift_profile": drift | {"training": training},
    }


def _with_inputs(member: Description) -> Description:
    only = {"kind": "input", "reader": member["reader"], "feature_map": member["feature_map"]}
    return {"kind": "member", "inputs": [only], "classifier": member["classifier"]}


def _member_of_5(member: Description, version: int) -> Description:
    if member["kind"] == "standardized":
        member = _member_of_5(member["member"], version)
        return member | {"classifier": member["classifier"] | {"standardize": True}}
    if member["kind"] == "text_member":
        parts = {"reader": {"kind": "raw_text"}, "feature_map": {"kind": "raw_texts_map"}}
        return member | parts | {"kind": "member"}
    reader = member["reader"]
    if version < 2 and reader.get("analyzer", {}).get("tokenizer") == "unicode":
        # The tokenizer of that name did not yet keep currency signs.
        reader = reader | {"analyzer": reader["analyzer"] | {"tokenizer": "unicode-1"}}
    if version < 3 and reader["kind"] == "encoder":
        # It gave the mean of its last layer, from the start of a text, with no prefix.
        reader = reader | {"tail_tokens": 1, "prefix": "", "lower_case": False, "pooling": "mean"}
        reader |= {"layers": [], "quantized": False}
    return member | {"reader": reader}
