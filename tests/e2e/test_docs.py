import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.e2e.doc_examples import TUTORIAL, blocks, check_shown, examples, make_files, outputs
from tests.helpers import ROOT, outcome
from textclf.config.composer import GROUPS, Composer

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda p: p.name)
def test_a_pages_examples_run_and_print_what_it_shows(page, data, empty_store):
    make_files()
    for example, printed in zip(examples(page), outputs(page), strict=True):
        check_shown(example.shown, printed, example.is_searched)


SCORE = "accuracy 0.8000 ± 0.0250"
RANKED = "1  bd9fdbdd  logreg  10.0  0.8700  ± 0.0269   0.01  0.07  best"
WRITTEN = "150 rows written; 3 unfamiliar; 5 abstained."


@pytest.mark.parametrize(
    ("shown", "old", "harmless", "stale"),
    [
        (SCORE, SCORE, f"Fitted.\naccuracy 0.1000 ± 0.0250\n{SCORE}", ""),
        (SCORE, "accuracy", " accuracy  ", "f1_macro"),
        (SCORE, "0.8000", "0.8001", "0.8010"),
        (SCORE, "0.0250", "0.0249", "0.0000"),
        (WRITTEN, " 3 ", "  3 ", " 4 "),
        ("on 2,853 features.", "2,853", "2853", "2,854"),
        ("charged +4.2787", "+4.2787", "+4.2788", "-4.2787"),
        ("share 3.6%", "3.6", "3.7", "3.9"),
        ("p = 4e-07.", "4e-07", "5e-07", "4e-06"),
        ("shipping,0.9843754439133633,", "3754439133633", "3759", "9754439133633"),
        (RANKED, "bd9fdbdd  logreg  10.0", "12345678  logreg  10.0", "bd9fdbdd  logreg  1.0"),
        (RANKED, "0.01  0.07  best", "12.50  0.07  best, cheapest", "0.01  0.70  best"),
    ],
)
def test_output_that_has_gone_stale_is_noticed(shown, old, harmless, stale):
    check_shown(shown, shown.replace(old, harmless))
    with pytest.raises(AssertionError):
        check_shown(shown, shown.replace(old, stale))


def test_only_a_search_within_a_budget_may_give_other_results():
    check_shown(SCORE, "accuracy 0.7800 ± 0.0270", is_searched=True)
    check_shown(WRITTEN, WRITTEN.replace("5 abs", "9 abs"), is_searched=True)
    for shown, stale in [
        (SCORE, "accuracy 0.7600 ± 0.0250"),
        (SCORE, "accuracy 0.8000 ± 0.0000"),
        (WRITTEN, WRITTEN.replace("150", "149")),
    ]:
        with pytest.raises(AssertionError):
            check_shown(shown, stale, is_searched=True)
    for example in examples(TUTORIAL):
        assert example.is_searched == ("router" in example.code)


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
            words = (re.sub(r"[^\w -]", "", heading.lower()) for heading in headings)
            assert anchor in [heading.replace(" ", "-") for heading in words]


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
