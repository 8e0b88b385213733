import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import ROOT, SAMPLE
from textclf.config.composer import GROUPS, Composer

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    found = re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )
    return [block for block in found if "-m venv" not in block]  # .ci/run runs those itself


def commands(page):
    """Without `textclf ui`, which runs until it is stopped. The browser tests start it."""
    return [re.sub(r"(?m)^textclf ui .*", "", block) for block in blocks(page, "sh")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if commands(p) + blocks(p, "python")], ids=lambda p: p.name
)
def test_the_commands_of_a_page_run(page, data, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.copy(SAMPLE, "tickets.csv")
    tickets = pd.read_csv(SAMPLE)
    tickets.to_excel("tickets.xlsx", index=False)
    tickets.drop(columns="queue").to_csv("new.csv", index=False)
    for script in "train.py", "sweep.py":
        shutil.copy(ROOT / script, script)
    shell, python = ["bash", "-e", "-o", "pipefail"], [sys.executable]
    for program, lines in (shell, commands(page)), (python, blocks(page, "python")):
        result = subprocess.run([*program, "-c", "\n".join(lines)], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


def test_the_reference_names_every_option_and_setting():
    named, composer = (
        set(
            re.findall(
                r"\w+",
                " ".join(re.findall("`(.+?)`", (ROOT / "docs/reference.md").read_text("utf-8"))),
            )
        ),
        Composer(),
    )
    for group in set(GROUPS) - {"sweep"}:
        for option in composer.options(group):
            assert {option, *composer.compose({group: option})[group]} - {"_target_"} <= named


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", page.read_text("utf-8"))
    ):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
