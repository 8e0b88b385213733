"""When two spellings of a label are one class."""

import re
import unicodedata

_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0+$")  # as a column of floats writes it


def label_key(label: str, keep_case: bool) -> str:
    """Labels with the same key are one class."""
    key = unicodedata.normalize("NFKC", label).replace("\u200b", "").strip()
    key = _WHOLE_NUMBER.sub(r"\1", key)
    return key if keep_case else key.casefold()
