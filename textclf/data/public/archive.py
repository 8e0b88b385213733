"""Finding a public archive, or downloading it once, and caching what is parsed from it."""

import hashlib
import os
import sys
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib

from textclf.base.arrays import Array
from textclf.base.cache import cached, downloads_folder, made_private
from textclf.base.errors import DataError
from textclf.base.progress import progress
from textclf.base.rows import Rows
from textclf.base.strings import Strings
from textclf.base.targets import Targets
from textclf.data.corpus import Account, Corpus, Dropped

Parsed = dict[str, Array]
_PARSER_VERSION = 1
_TIMEOUT_SECONDS = 30
_DAMAGE: tuple[Any, ...] = (
    LookupError,
    ValueError,
    EOFError,
    OSError,
    zipfile.BadZipFile,
    isal_zlib.error,
)


@dataclass(frozen=True)
class Archive:
    """A public data set's download, with its checksum."""

    filename: str
    urls: tuple[str, ...]
    sha256: str
    contents: str  # what a valid copy holds, for the error about one that does not

    def locate(self, path: str | None) -> Path:
        if path is not None:
            given = Path(path).expanduser()
            given = given / self.filename if given.is_dir() else given
            if not given.is_file():
                raise DataError(f"dataset.path: there is no file {given}.")
            return given
        folder = os.environ.get("TEXTCLF_DATA")
        local = Path(folder or "").expanduser() / self.filename
        return local if folder and local.is_file() else self._download()

    def parse(self, path: str | None, variant: str, parser: Callable[[Path], Parsed]) -> Parsed:
        """`parser`'s result, cached by the archive's content. It raises KeyError on a wrong one."""
        archive = self.locate(path)
        with archive.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:24]
        try:
            return cached(f"{variant}-{_PARSER_VERSION}-{digest}", lambda: parser(archive))
        except _DAMAGE as error:
            raise DataError(
                f"{archive} is damaged or is not {self.filename}, which holds {self.contents} "
                f"({error}). Delete it, or replace it with a copy from {self.urls[0]}."
            ) from error

    def _download(self) -> Path:
        folder = made_private(downloads_folder())
        if (folder / self.filename).is_file():
            return folder / self.filename
        import pooch  # with requests, a fifth of a second

        pooch.get_logger().setLevel("WARNING")
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
        for url in self.urls:
            print(f"Downloading {url}", file=sys.stderr)
            try:
                with progress("Downloading", None):
                    saved = pooch.retrieve(
                        url, self.sha256, self.filename, folder, None, downloader
                    )
                return Path(saved)
            except OSError as error:
                reason = error.strerror or type(error).__name__
            except ValueError:
                reason = "what arrived has the wrong SHA-256"
        raise DataError(
            f"Could not download {self.urls[0]} ({reason}). Fetch it another way and save it as "
            f"{folder / self.filename}, or name its folder in TEXTCLF_DATA."
        )


def packed(texts: Strings, labels: Sequence[str] | Array, n_train: int, **extra: Array) -> Parsed:
    """Pack a public data set into arrays for the cache, training rows first."""
    if not 0 < n_train < len(texts):
        raise KeyError("its training or test rows are missing")
    names, codes = np.unique(np.asarray(labels), return_inverse=True)
    arrays = {"data": texts.data, "offsets": texts.offsets, "names": names, "codes": codes}
    return {**arrays, "n_train": np.array(n_train), **extra}


def to_corpus(
    name: str, parsed: Parsed, wanted: Sequence[str] | None = None, otherwise: str = ""
) -> Corpus:
    """Unpack a public data set's arrays.

    With the rows of the `wanted` labels only; the others are dropped as `otherwise`.
    """
    texts, names = Rows(parsed["data"], parsed["offsets"]), parsed["names"].tolist()
    codes, n_train, ratings = parsed["codes"], int(parsed["n_train"]), parsed.get("ratings")
    keep = np.isin(parsed["names"], names if wanted is None else wanted)[codes]
    numbers = np.append(np.arange(n_train), np.arange(len(texts) - n_train)) + 1
    accounts = []
    for part, rows in ("train", slice(n_train)), ("test", slice(n_train, None)):
        left = numbers[rows][~keep[rows]]
        dropped = (Dropped(otherwise, left, by_choice=True),) if len(left) else ()
        accounts.append(Account(part, int(keep[rows].sum()), dropped))
    kept = np.flatnonzero(keep)
    return Corpus(
        name,
        texts if keep.all() else texts.take(kept),
        Targets.one_a_row(codes[kept], len(names)),
        tuple(names),
        accounts[0].used,
        numbers[kept],
        tuple(accounts),
        ratings=None if ratings is None else ratings[kept],
    )
