import hashlib
import io
import os
import signal
import subprocess
import sys
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import _twenty_newsgroups as reference

from tests.helpers import corpus, encode, outcome, trial
from textclf.base import cache
from textclf.base.errors import DataError, IncompatibleError, SettingError
from textclf.data.public import imdb


def tar(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return str(path)


REVIEWS = {
    f"aclImdb/{part}/{label}/{n}_{stars}.txt": f"{label} review {n}"
    for part in ("train", "test")
    for n, (label, stars) in enumerate([("neg", 2), ("pos", 10)])
} | {"aclImdb/train/unsup/0_0.txt": "unlabelled", "aclImdb/train/urls_pos.txt": "no review"}
LINES = [
    "",
    " ",
    "--",
    "> quoted",
    "|q",
    "A writes:",
    "x said: y",
    "it writes in",
    "In article 5",
    "text",
    "a: b",
    "\x85",
    "\r",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(LINES), max_size=10).map("\n".join))
def test_posts_are_stripped_as_sklearn_does(post):
    expected = reference.strip_newsgroup_quoting(
        reference.strip_newsgroup_footer(reference.strip_newsgroup_header(post))
    )
    assert NEWSGROUPS._clean(post) == expected


NEWSGROUPS = trial(dataset="newsgroups").dataset


def test_newsgroups_switches():
    posts = {
        f"20news-bydate-{part}/{group}/1": "From: x\n\nbody\n> quote"
        for part in ("train", "test")
        for group in ("a.x", "b.y", "c.z")
    }
    settings = {"dataset": "newsgroups", "dataset.path": tar("news.tar.gz", posts)}
    assert corpus(**settings).texts[0] == "body"
    subset = corpus(**settings, dataset__remove=[], dataset__categories=["c.z", "a.x"])
    assert (subset.classes, subset.n_train, subset.texts[0]) == (
        ("a.x", "c.z"),
        2,
        "From: x\n\nbody\n> quote",
    )
    with pytest.raises(SettingError, match=r"Did you mean b\.y"):
        corpus(**settings, dataset__categories=["b.yy"])


def test_imdb_keeps_ratings_and_skips_unsup(monkeypatch):
    tar(imdb.ARCHIVE.filename, REVIEWS)
    monkeypatch.setenv("TEXTCLF_DATA", ".")
    loaded = corpus(dataset="imdb")
    assert (loaded.ratings.tolist(), loaded.n_train, loaded.classes) == (
        [2, 10, 2, 10],
        2,
        ("neg", "pos"),
    )


def test_imdb_bow_gives_the_archives_own_counts():
    bags = {
        f"aclImdb/{part}/labeledBow.feat": "9 0:2 2:1\n1 1:3 3:1\n" for part in ("train", "test")
    }
    path = tar("bow.tar.gz", REVIEWS | bags | {"aclImdb/imdb.vocab": "well-made\ndon't\n:)\n?"})
    result = outcome(dataset="imdb_bow", dataset__path=path, vectorizer="count", cv__folds=0)
    (encoded,) = encode(result.trial.learner, result.corpus.texts.tolist())
    assert encoded.reader.names(np.arange(4)) == ["well-made", ":)", "don't", "?"]
    assert encoded.matrix.to_scipy().toarray()[:2].tolist() == [[2, 1, 0, 0], [0, 0, 3, 1]]
    with pytest.raises(IncompatibleError, match="no word order"):
        trial(dataset="imdb_bow", vectorizer__ngram_max=2)
    with pytest.raises(DataError, match=r"no labeledBow\.feat"):
        corpus(
            dataset="imdb_bow",
            dataset__path=tar("plain.tar.gz", REVIEWS | {"aclImdb/imdb.vocab": "a"}),
        )


def test_sentiment140_is_sampled_and_counts_the_neutral_rows():
    def lines(polarities):
        return "".join(
            f'"{p}","","","","","caf\xe9 {n}"\n' for n, p in enumerate(polarities)
        ).encode("latin-1")

    with zipfile.ZipFile("tweets.zip", "w") as archive:
        archive.writestr("training.1600000.processed.noemoticon.csv", lines([0] * 50 + [4] * 50))
        archive.writestr("testdata.manual.2009.06.14.csv", lines([0, 2, 4, 2]))
    settings = {"dataset": "sentiment140", "dataset.path": "tweets.zip", "dataset.limit": 20}
    loaded = corpus(**settings)
    assert (loaded.n_train, loaded.n_test, loaded.classes) == (20, 2, ("negative", "positive"))
    assert "2 neutral" in str(loaded.accounts[1]) and loaded.texts[0].startswith("café")
    assert loaded.digest == corpus(**settings).digest != corpus(**settings, seed=1).digest


@pytest.mark.parametrize("content", [b"not an archive", None, 100])
def test_a_wrong_archive_is_named(content):
    whole = Path(tar("a.tar.gz", REVIEWS if content else {"other/file": "x"})).read_bytes()
    Path("a.tar.gz").write_bytes(content if isinstance(content, bytes) else whole[:content])
    with pytest.raises(DataError, match=r"a\.tar\.gz is damaged or is not"):
        corpus(dataset="imdb", dataset__path="a.tar.gz")


def test_the_cache_is_used_rebuilt_when_damaged_and_never_stale(monkeypatch):
    settings = {"dataset": "imdb", "dataset.path": tar("a.tar.gz", REVIEWS)}
    first = corpus(**settings).digest
    with monkeypatch.context() as patch:
        patch.setattr(imdb, "read_files", None)
        assert corpus(**settings).digest == first
    (entry,) = cache.derived_folder().iterdir()
    whole = entry.read_bytes()
    for damaged in whole[: len(whole) // 2], whole.replace(b"review", b"REVIEW"), b"":
        entry.write_bytes(damaged)
        assert corpus(**settings).digest == first
    stamp = Path("a.tar.gz").stat().st_mtime_ns
    tar("a.tar.gz", REVIEWS | {"aclImdb/train/neg/0_2.txt": "edited"})
    os.utime("a.tar.gz", ns=(stamp, stamp))
    assert corpus(**settings).texts[0] == "edited"


def test_the_cache_has_a_cap_and_a_command(monkeypatch, command):
    monkeypatch.setenv("TEXTCLF_CACHE_GB", "0.0025")
    for number in range(4):
        cache.write_entry(str(number), {"a": np.zeros(10**6, np.uint8)})
        os.utime(cache.derived_folder() / f"{number}.npz", (number, number))
    assert sorted(path.stem for path in cache.derived_folder().iterdir()) == ["2", "3"]
    assert command("cache", "clear")[0] == 0 and not cache.derived_folder().exists()


@pytest.fixture
def served():
    """The IMDB archive on a local server. /stalls sends half of it and waits."""
    content, requests, stalled = (
        Path(tar("served.tar.gz", REVIEWS)).read_bytes(),
        [],
        threading.Event(),
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(404 if self.path == "/gone" else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: 100 if self.path == "/stalls" else None])
            if self.path == "/stalls":
                stalled.set()
                self.rfile.read()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield (
            replace(
                imdb.ARCHIVE,
                urls=(f"{url}/gone", f"{url}/ok"),
                sha256=hashlib.sha256(content).hexdigest(),
            ),
            requests,
            stalled,
        )
        server.shutdown()


def test_a_download_happens_once_and_falls_back_to_a_mirror(served):
    archive, requests, _ = served
    assert (
        archive.locate(None) == archive.locate(None) == cache.downloads_folder() / archive.filename
    )
    assert requests == ["/gone", "/ok"]


def test_a_failed_download_names_the_url_and_the_folder_and_keeps_nothing(served):
    archive = replace(served[0], sha256="0" * 64)
    with pytest.raises(DataError, match="wrong SHA-256") as error:
        archive.locate(None)
    assert archive.urls[0] in str(error.value) and str(cache.downloads_folder()) in str(error.value)
    assert not list(cache.downloads_folder().iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_interrupted_download_is_never_read(served, name):
    archive, _, stalled = served
    stalling = replace(archive, urls=(archive.urls[1].replace("ok", "stalls"),))
    program = f"from textclf.data.public.archive import Archive; {stalling!r}.locate(None)"
    process = subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL)
    assert stalled.wait(60)
    process.send_signal(getattr(signal, name))
    process.wait()
    assert archive.locate(None).read_bytes() == Path("served.tar.gz").read_bytes()
