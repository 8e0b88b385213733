"""When two spellings of a label are one class."""

import unicodedata


def label_key(label: str, keep_case: bool) -> str:
    """Labels with the same key are one class."""
    key = unicodedata.normalize("NFKC", label).replace("\u200b", "").strip()
    return key if keep_case else key.casefold()
