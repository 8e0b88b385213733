"""What each tokenizer makes of each character."""

import unicodedata
from collections.abc import Callable

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.spans import FLAG, IGNORED, MARK, SEPARATOR, SOLO, UNSPACED, WORD

_UNSPACED_SCRIPTS = (
    "CJK",
    "IDEOGRAPHIC",
    "HIRAGANA",
    "KATAKANA",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
)


class Alphabet:
    """Folds a text, and classifies characters the first time that they are met."""

    def __init__(
        self, fold: Callable[[str], str], classify: Callable[[str], int], drop_single: bool = False
    ) -> None:
        self.fold, self._classify, self.drop_single = fold, classify, drop_single
        self._kinds = np.zeros(0x110000, np.uint8)
        self._known = np.zeros(0x110000, np.bool_)
        # Any other byte belongs to a word, since `respace` has removed all that do not.
        self.byte_kinds = np.append(self.kinds(np.arange(128))[:128], np.full(128, WORD, np.uint8))

    def kinds(self, points: Array) -> Array:
        """The kind of every code point, valid at least for `points`."""
        rare = points[points > 127] if self._known[127] else points
        for point in sorted(set(rare[~self._known[rare]].tolist())):
            self._kinds[point] = self._classify(chr(point))
            self._known[point] = True
        return self._kinds


def _fold_unicode(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    # Folding Turkish İ leaves a second dot on the i.
    return unicodedata.normalize("NFKC", folded).replace("i\u0307", "i")


def _classify_unicode(character: str) -> int:
    is_currency = unicodedata.category(character) == "Sc"
    return SOLO if is_currency else _classify_without_currency(character)


def _classify_without_currency(character: str) -> int:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if "VARIATION SELECTOR" in name or (category == "Cf" and name != "ZERO WIDTH SPACE"):
        return IGNORED
    if category[0] == "M":
        return MARK
    if category[0] == "L" and name.startswith(_UNSPACED_SCRIPTS):
        return UNSPACED
    if category[0] in "LN" or character == "_":
        return WORD
    if name.startswith("REGIONAL INDICATOR"):
        return FLAG
    # The range includes emoji that are newer than this Python's Unicode tables.
    is_emoji = "\U0001f000" <= character <= "\U0001faff" or category == "So"
    return SOLO if character in "!?؟" or (is_emoji and character != "\ufffd") else SEPARATOR


def _classify_sklearn(character: str) -> int:
    return WORD if character.isalnum() or character == "_" else SEPARATOR


def _classify_spaces(character: str) -> int:
    return SEPARATOR if character.isspace() or "\ud800" <= character <= "\udfff" else WORD


WORDS = {
    "unicode": Alphabet(_fold_unicode, _classify_unicode),
    "unicode-1": Alphabet(_fold_unicode, _classify_without_currency),  # of models in format 1
    "sklearn": Alphabet(str.lower, _classify_sklearn, drop_single=True),
    "spaces": Alphabet(str.lower, _classify_spaces),
}
# Character n-grams are taken from whatever stands between spaces, punctuation included.
CHUNKS = {name: Alphabet(words.fold, _classify_spaces) for name, words in WORDS.items()}
