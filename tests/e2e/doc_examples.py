"""Runs the examples of a page, and checks the output that it shows under them."""

import os
import re
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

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
_VARYING = re.compile(r"\b[0-9a-f]{8,}\b|[+-]?\d[\d,.]*(e-\d+)?")  # run ids and numbers
_SCORE = re.compile(r"\b0\.\d{4}\b")


class Example(NamedTuple):
    language: str
    code: str
    shown: str


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.M)


def examples(page):
    found = map(Example._make, _EXAMPLE.findall(page.read_text("utf-8")))
    kept = [e._replace(code=_RUN_ELSEWHERE.sub("", e.code)) for e in found]
    return [example for example in kept if example.code.strip()]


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


def check_shown(shown, printed):
    """Each line that is shown was printed, in that order, with the same words and near scores."""
    remaining = iter(printed.splitlines())
    for line in shown.splitlines():
        if line.strip() not in ("", "..."):
            match = next((found for found in remaining if _words(found) == _words(line)), None)
            assert match is not None, f"{line!r} is not in:\n{printed}"
            assert _scores(match) == pytest.approx(_scores(line), abs=0.03), line


def _words(line):
    return _VARYING.sub("0", line.replace(", cheapest", "")).split()  # the clock picks that one


def _scores(line):
    return list(map(float, _SCORE.findall(line)))
