"""The benchmark's data, read the way a scikit-learn user would."""

import csv
import io
import os
import tarfile
import zipfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

DATA = Path(os.environ.get("TEXTCLF_DATA", ".")).resolve()
FILES = {"banking77": "category", "trec": "label", "hwu64": "label", "waimai": "label"}


class Data(NamedTuple):
    texts: list[str]
    labels: list[str]
    test_texts: list[str]
    test_labels: list[str]


def _data(train: list[tuple[str, str]], test: list[tuple[str, str]]) -> Data:
    return Data(*([row[place] for row in rows] for rows in (train, test) for place in (0, 1)))


@cache
def load(name: str) -> Data:
    """A name, or the path of a text,label CSV."""
    if name in ("newsgroups", "imdb"):
        return _from_tar(name)
    if name == "sms":
        lines = (DATA / "sms_spam" / "SMSSpamCollection").read_text("utf-8").split("\n")[:-1]
        return _data([(text, label) for label, text in (line.split("\t") for line in lines)], [])
    if name == "tweets":
        with zipfile.ZipFile(DATA / "trainingandtestdata.zip") as archive:
            names = sorted(archive.namelist(), reverse=True)
            files = [io.StringIO(archive.read(n).decode("latin-1"), newline="") for n in names]
        return _data(*([(r[5], r[0]) for r in csv.reader(f) if r[0] != "2"] for f in files))
    if name in FILES:
        return _data(
            *(_csv(DATA / name / f"{part}.csv", FILES[name]) for part in ("train", "test"))
        )
    return _data(_csv(Path(name), "label"), [])


def overrides(name: str) -> list[str]:
    """The same data, for textclf's command line."""
    if name in FILES:
        paths = (
            f"dataset.path={DATA / name / 'train.csv'}",
            f"dataset.test_path={DATA / name / 'test.csv'}",
        )
        return ["dataset=file", *paths, f"dataset.label={FILES[name]}"]
    if name == "tweets":
        return ["dataset=sentiment140", "dataset.limit=null"]
    return (
        ["dataset=file", f"dataset.path={name}"] if name.endswith(".csv") else [f"dataset={name}"]
    )


def write_csv(path: Path, texts: list[str], labels: list[str]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *zip(texts, labels, strict=True)])


def _csv(path: Path, label: str) -> list[tuple[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return [(row["text"], row[label]) for row in csv.DictReader(file)]


def _from_tar(name: str) -> Data:
    from sklearn.datasets import _twenty_newsgroups as news

    parts: dict[bool, dict[str, tuple[str, str]]] = {True: {}, False: {}}
    with tarfile.open(
        DATA / ("aclImdb_v1.tar.gz" if name == "imdb" else "20news-bydate.tar.gz")
    ) as tar:
        for member in tar:
            path = member.name.split("/")
            if (file := tar.extractfile(member)) is None:
                continue
            if name == "newsgroups":
                text = news.strip_newsgroup_header(file.read().decode("latin-1"))
                text = news.strip_newsgroup_quoting(news.strip_newsgroup_footer(text))
                parts["train" in path[0]][member.name] = text, path[1]
            elif len(path) == 4 and path[2] != "unsup":
                parts[path[1] == "train"][member.name] = file.read().decode(), path[2]
    # In the order of their names, as textclf numbers them.
    return _data(*([row for _, row in sorted(parts[part].items())] for part in (True, False)))
