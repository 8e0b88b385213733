"""Sentiment140 (Go, Bhayani and Huang 2009)."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pyarrow import csv

from textclf.base.strings import Strings
from textclf.data.corpus import Corpus
from textclf.data.dataset import Dataset
from textclf.data.public.archive import Archive, Parsed, packed, to_corpus

_FILES = "training.1600000.processed.noemoticon.csv", "testdata.manual.2009.06.14.csv"
_COLUMNS = ["polarity", "id", "date", "query", "user", "text"]
ARCHIVE = Archive(
    "trainingandtestdata.zip",
    ("https://cs.stanford.edu/people/alecmgo/trainingandtestdata.zip",),
    "004a3772c8a7ff9bbfeb875880f47f0679d93fc63e5cf9cff72d54a8a6162e57",
    " and ".join(_FILES),
)


@dataclass(frozen=True)
class Sentiment140(Dataset):
    """dataset=sentiment140: tweets by sentiment."""

    path: str | None

    def read(self) -> Corpus:
        parsed = ARCHIVE.parse(self.path, "sentiment140", _parse)
        return to_corpus("Sentiment140 tweets", parsed, ["negative", "positive"], "neutral")


def _parse(archive: Path) -> Parsed:
    layout = csv.ReadOptions(column_names=_COLUMNS, encoding="latin-1", use_threads=False)
    wanted = csv.ConvertOptions(
        column_types={"text": "string"}, include_columns=["polarity", "text"]
    )
    with zipfile.ZipFile(archive) as files:
        tables = [csv.read_csv(files.open(name), layout, convert_options=wanted) for name in _FILES]
    polarity = np.concatenate([np.from_dlpack(c) for t in tables for c in t["polarity"].chunks])
    labels = np.array(["negative", "neutral", "positive"])[polarity.astype(np.int64) // 2]
    texts = Strings.concatenate([Strings.from_arrow(table["text"]) for table in tables])
    return packed(texts, labels, len(tables[0]))
