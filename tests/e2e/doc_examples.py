"""Runs the examples of a page, and checks the output that it shows under them."""

import os
import re
import shutil
import subprocess
import sys
from decimal import Decimal
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tests.helpers import ROOT

TUTORIAL = ROOT / "docs" / "tutorial.md"
_EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.M)
# .ci/run installs and runs the tests, the browser tests start the UI, and test_real_data.py
# runs the studies.
_RUN_ELSEWHERE = re.compile(
    r"(?m)^.*-m pytest.*|^python3 -m venv .*/bin/|^textclf (ui .*|reproduce [a-z-]+$)"
)
_BETWEEN = "end-of-example"
_RUNNERS = {
    "sh": (["bash", "-e", "-o", "pipefail"], f"echo {_BETWEEN}"),
    "python": ([sys.executable, "-u"], f"print('{_BETWEEN}')"),
}
_NUMBER = re.compile(r"([+-]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[+-]\d+)?)")
_RUN_ID = re.compile(r"(?<![\w.])(?:[0-9a-f]{8}|[0-9a-f]{32})(?!\w)")
# In a leaderboard's row: the seconds after the margin, and the mark of the fastest.
_TIMED = re.compile(r"(?<=± \d\.\d{4}) +\d+\.\d\d(?= +\d+\.\d\d\b)|, cheapest")
# What can be anything after a search that the clock cut short.
_AS_SEARCHED = re.compile(r"\d+(?= unfamiliar| abstained)|(?<=p = )[\d.e-]*\d")
_ROUNDING = Decimal("0.0002")  # of sums in single precision, on another CPU
_SEARCH_MARGIN = Decimal("0.03")


class Example(NamedTuple):
    language: str
    code: str
    shown: str
    is_searched: bool = False  # it uses a model that model=auto found within its budget


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.M)


def examples(page):
    found, searched = [], {"model=auto"}
    for language, whole, shown in _EXAMPLE.findall(page.read_text("utf-8")):
        if (code := _RUN_ELSEWHERE.sub("", whole)).strip():
            searched.update(re.findall(r"model=auto.* output=(\w+)", code))
            is_searched = not searched.isdisjoint(re.findall(r"[\w=]+", code))
            found.append(Example(language, code, shown, is_searched))
    return found


def make_files():
    """In the current folder: the tutorial's files, and what a clone has."""
    exec(examples(TUTORIAL)[0].code, {})
    pd.read_csv("tickets.csv").to_excel("tickets.xlsx", index=False)
    for script in "train.py", "sweep.py":
        shutil.copy(ROOT / script, script)


def outputs(page):
    """What each example prints. Neighbours in one language share their variables."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, neighbours in groupby(examples(page), lambda example: example.language):
        program, separator = _RUNNERS[language]
        result = subprocess.run(
            [*program, "-c", f"\n{separator}\n".join(example.code for example in neighbours)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"PATH": path},
        )
        assert result.returncode == 0, result.stdout
        yield from result.stdout.split(f"{_BETWEEN}\n")


def check_shown(shown, printed, is_searched=False):
    """Each line that is shown was printed, in that order, with the same words and numbers."""
    remaining = iter(printed.splitlines())
    for line in shown.splitlines():
        if line.strip() not in ("", "..."):
            is_printed = any(_agree(line, found, is_searched) for found in remaining)
            assert is_printed, f"{line!r} is not in:\n{printed}"


def _agree(shown, printed, is_searched):
    (words, numbers), (our_words, ours) = (_parts(line, is_searched) for line in (shown, printed))
    return words == our_words and all(
        abs(number - our) <= _tolerance(number, is_searched)
        for number, our in zip(numbers, ours, strict=True)
    )


def _parts(line, is_searched):
    """The words between a line's numbers, and the numbers, without what varies from run to run."""
    line, ids = _RUN_ID.subn("ID", line)
    if ids:
        line = _TIMED.sub("", line)
    if is_searched:
        line = _AS_SEARCHED.sub("ANY", line)
    parts = _NUMBER.split(line)
    numbers = [Decimal(number.replace(",", "")) for number in parts[1::2]]
    return [words.split() for words in parts[::2]], numbers


def _tolerance(number, is_searched):
    """Zero for a count, and otherwise about the last digit that is shown."""
    exponent = number.as_tuple().exponent
    if exponent == 0:
        return 0
    if is_searched and exponent == -4:  # a score or its margin
        return min(_SEARCH_MARGIN, abs(number) / 3)
    return max(Decimal(10) ** exponent, min(_ROUNDING, abs(number) / 100))
