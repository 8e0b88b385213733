"""Which encoders suit a set of texts."""

import re

from textclf.features.encoders.files import read_vocabulary

_FOR_ENGLISH = "intfloat/e5-small-v2", "sentence-transformers/all-MiniLM-L6-v2"
_MULTILINGUAL = ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",)
# Shorter words are in many languages. A run of Chinese or Thai counts once for each two letters.
_WORD = re.compile(r"[a-z\xe0-\u024f]{4,}|[^\W\d_\0-\u024f]{2}")
_NOT_PROSE = re.compile(r"\S*[@#/]\S*")
_CHARACTERS_READ = 300
# English texts have 0.75 or more, and other languages in the Latin script 0.35 or less.
_ENGLISH_SHARE = 0.6


def default_encoders(texts: list[str]) -> tuple[str, ...]:
    """The best first. Texts count as English if the English encoder has most of their words."""
    prose = _NOT_PROSE.sub(" ", " ".join(text[:_CHARACTERS_READ] for text in texts))
    words = _WORD.findall(prose.lower())
    vocabulary = read_vocabulary(_FOR_ENGLISH[0])
    known = sum(word.isascii() and word in vocabulary for word in words)
    return _FOR_ENGLISH if known >= _ENGLISH_SHARE * len(words) else _MULTILINGUAL
