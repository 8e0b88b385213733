"""The Large Movie Review Dataset (Maas et al. 2011), as text or as its own bag of words."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from textclf.base.errors import DataError
from textclf.base.strings import Strings
from textclf.data.corpus import Corpus
from textclf.data.dataset import Dataset
from textclf.data.public.archive import Archive, Parsed, packed, to_corpus
from textclf.data.public.tar import read_files

ARCHIVE = Archive(
    "aclImdb_v1.tar.gz",
    ("https://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz",),
    "c40f74a18d3b61f90feba1e17730e0d38e8b97c05fde7008942e91923d1658fe",
    "aclImdb/train/ and aclImdb/test/",
)
_PARTS = "aclImdb/train/", "aclImdb/test/"


@dataclass(frozen=True)
class Imdb(Dataset):
    """dataset=imdb: film reviews with their ratings."""

    has_ratings = True

    path: str | None
    order: Literal["numeric"] | None = field(
        default=None, kw_only=True
    )  # makes the stars the label

    def read(self) -> Corpus:
        return self._corpus("IMDB reviews", ARCHIVE.parse(self.path, "imdb", _parse_reviews))

    def _corpus(self, name: str, parsed: Parsed) -> Corpus:
        corpus = to_corpus(name, parsed)
        if self.order is None:
            return corpus
        targets = replace(corpus.targets, values=np.asarray(corpus.ratings, np.float64))
        return replace(corpus, targets=targets, layout=replace(corpus.layout, order=self.order))


@dataclass(frozen=True)
class ImdbBagOfWords(Imdb):
    """Each review is its words, repeated by their counts and separated by spaces."""

    has_word_order = False

    tokenizer: Literal["spaces"]  # which the vectorizers' YAML follows

    def read(self) -> Corpus:
        parsed = ARCHIVE.parse(self.path, "imdb_bow", _parse_bags)
        if not parsed:
            raise DataError(
                f"{ARCHIVE.locate(self.path)} has no labeledBow.feat files. Use dataset=imdb, "
                f"or the official archive from {ARCHIVE.urls[0]}."
            )
        return self._corpus("IMDB reviews, as the archive's bag of words", parsed)


def _parse_reviews(archive: Path) -> Parsed:
    files = read_files(archive, b"aclImdb/t")
    train, test = (
        sorted(name for name in files if name.startswith((f"{part}neg/", f"{part}pos/")))
        for part in _PARTS
    )
    ratings = [int(name[name.rindex("_") + 1 : -len(".txt")]) for name in train + test]
    return _rated(Strings.from_bytes([files[name] for name in train + test]), ratings, len(train))


def _parse_bags(archive: Path) -> Parsed:
    files = read_files(archive, b"aclImdb/")
    words = [word.strip() + b" " for word in files["aclImdb/imdb.vocab"].split(b"\n")]
    if any(f"{part}labeledBow.feat" not in files for part in _PARTS):
        return {}
    train, test = (files[f"{part}labeledBow.feat"].splitlines() for part in _PARTS)
    ratings, texts = [], []
    for line in train + test:
        rating, *pairs = map(int, line.replace(b":", b" ").split())
        counted = zip(pairs[::2], pairs[1::2], strict=True)
        texts.append(b"".join([words[word] * count for word, count in counted]))
        ratings.append(rating)
    return _rated(Strings.from_bytes(texts), ratings, len(train))


def _rated(texts: Strings, ratings: list[int], n_train: int) -> Parsed:
    stars = np.array(ratings, np.int8)
    return packed(texts, np.where(stars > 5, "pos", "neg"), n_train, ratings=stars)
