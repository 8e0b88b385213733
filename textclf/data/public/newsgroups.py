"""20 Newsgroups (Lang 1995), split by date."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from textclf.base.errors import SettingError, suggest
from textclf.base.strings import Strings
from textclf.data.corpus import Corpus
from textclf.data.dataset import Dataset
from textclf.data.public.archive import Archive, Parsed, packed, to_corpus
from textclf.data.public.tar import read_files

ARCHIVE = Archive(
    "20news-bydate.tar.gz",
    (
        "https://ndownloader.figshare.com/files/5975967",
        "http://qwone.com/~jason/20Newsgroups/20news-bydate.tar.gz",
    ),
    "8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610",
    "20news-bydate-train/ and 20news-bydate-test/",
)
# Each pattern starts with a fixed character, which lets `re` skip ahead to it.
_QUOTED_LINE = re.compile(r"\n(?:[>|]|In article|Quoted from).*")
_ATTRIBUTION = re.compile(r":(?<=writes:)|:(?<=wrote:)|:(?<=says:)|:(?<=said:)")


@dataclass(frozen=True)
class Newsgroups(Dataset):
    """dataset=newsgroups: 20 Newsgroups, or some of its groups."""

    path: str | None
    remove: tuple[Literal["headers", "footers", "quotes"], ...]
    categories: tuple[str, ...] | None

    def read(self) -> Corpus:
        parsed = ARCHIVE.parse(
            self.path, "-".join(["newsgroups", *sorted(self.remove)]), self._parse
        )
        groups = parsed["names"].tolist()
        for category in set(self.categories or ()) - set(groups):
            raise SettingError(f"There is no newsgroup {category}. {suggest(category, groups)}")
        name = "20 Newsgroups" + (f" without {', '.join(self.remove)}" if self.remove else "")
        return to_corpus(name, parsed, self.categories, "in other newsgroups")

    def _parse(self, archive: Path) -> Parsed:
        files = read_files(archive, b"20news-bydate-")
        train, test = (
            sorted(name for name in files if name.startswith(f"20news-bydate-{part}/"))
            for part in ("train", "test")
        )
        texts = Strings.pack(self._clean(files[name].decode("latin-1")) for name in train + test)
        return packed(texts, [name.split("/")[1] for name in train + test], len(train))

    def _clean(self, post: str) -> str:
        if "headers" in self.remove:
            post = post.partition("\n\n")[2]
        if "footers" in self.remove:
            post = _without_footer(post)
        return _without_quotes(post) if "quotes" in self.remove else post


def _without_footer(post: str) -> str:
    """Up to the last line that is blank or all hyphens, unless that is the first."""
    text = post.strip()
    end = len(text)
    while (start := text.rfind("\n", 0, end)) >= 0:
        if not text[start:end].strip().strip("-"):
            return text[:start]
        end = start
    return post


def _without_quotes(post: str) -> str:
    text = _QUOTED_LINE.sub("", "\n" + post)
    position = 0
    while found := _ATTRIBUTION.search(text, position):
        text, position = _without_line(text, found.start())
    while (place := text.find("writes in")) >= 0:
        text, _ = _without_line(text, place)
    return text[1:]


def _without_line(text: str, place: int) -> tuple[str, int]:
    start, end = text.rfind("\n", 0, place), text.find("\n", place)
    return text[:start] + (text[end:] if end >= 0 else ""), start
