import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import ROOT, SAMPLE, outcome
from textclf.config.composer import GROUPS, Composer

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    found = re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )
    return [block for block in found if "-m venv" not in block]  # .ci/run runs those itself


def commands(page):
    """Without `textclf ui`, which runs until it is stopped, and the two long studies.

    The browser tests start the first, and test_real_data.py runs the others.
    """
    others = r"(?m)^textclf (ui .*|reproduce (naive-bayes|gradient-descent)$)"
    return [re.sub(others, "", block) for block in blocks(page, "sh")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if "".join(commands(p) + blocks(p, "python")).strip()],
    ids=lambda p: p.name,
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


@pytest.mark.slow
@pytest.mark.skipif(
    not (os.environ.get("TEXTCLF_TEST_DOWNLOADS") and shutil.which("npm")),
    reason="installs onnxruntime-web: needs npm, and TEXTCLF_TEST_DOWNLOADS=1",
)
def test_the_javascript_example_predicts_as_the_model_does(command):
    model = outcome(model="auto", model__candidates=["cnb_words", "svm_chars"]).predictor
    model.save("model")
    assert command("export", "model", "-o", "model.onnx")[0] == 0
    (script,) = blocks(ROOT / "docs" / "export.md", "js")
    odd = "Straße 订单号 🇫🇷 J\u030c refund"
    Path("example.mjs").write_text(script.replace("I was charged twice", odd), "utf-8")
    Path("package.json").write_text("{}")
    subprocess.run(["npm", "install", "--silent", "--no-audit", "onnxruntime-web"], check=True)
    output = subprocess.check_output(["node", "example.mjs"], text=True)
    expected = model.predict_table(["My parcel never arrived", odd])
    assert re.findall(r"'(\w+)'", output) == expected.prediction.tolist()
    found = list(map(float, re.findall(r"\d\.\d+", output)))
    assert found == pytest.approx(expected.confidence.tolist(), abs=1e-4)
