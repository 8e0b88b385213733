import re
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.helpers import artifacts, finish, runs, start, tickets, wait_until
from tests.servers import ADMIN, server_with_sign_in
from textclf.tracking.server import free_port

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH"),
]
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")


@contextmanager
def opened(**options):
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        page = browser.new_page(viewport={"width": 2200, "height": 1200}, **options)
        page.route(re.compile(r"https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
        page.set_default_timeout(60_000)
        playwright.expect.set_options(timeout=60_000)
        yield page
        browser.close()


@pytest.fixture
def page():
    with opened() as page:
        yield page


def column(page, name):
    """Its numbers, from top to bottom."""
    read = "cells => cells.map(cell => [cell.getBoundingClientRect().y, cell.innerText])"
    cells = page.locator(f'.ag-row [col-id$="{name}`"]').evaluate_all(read)
    return [float(text) for _, text in sorted(cells) if text]


def test_the_ui_opens_on_sorted_runs_and_shows_curves_reports_and_comparisons(trained, page):
    finish("sweep", "model.C=0.01,100,3")
    process = start("ui", "--port", 0)
    try:
        link = next(line.split()[1] for line in process.stdout if line.startswith("Open"))
        assert link.startswith("http://127.0.0.1:")
        page.goto(link)
        for name in "logreg on sample", "C=0.01", "C=100", "C=3":
            playwright.expect(page.get_by_role("link", name=name, exact=True)).to_be_visible()
        accuracies = sorted(run.data.metrics["cv/accuracy"] for run in runs())
        wait_until(lambda: column(page, "cv/accuracy") == pytest.approx(accuracies[::-1], abs=1e-3))
        page.reload()
        page.get_by_role("link", name="sweep: grid on sample").click()
        playwright.expect(page.get_by_text("Winner:").get_by_role("link")).to_have_text("C=100")
        page.go_back()
        for name in "model.C", "cv/auroc":
            playwright.expect(page.locator(f'.ag-header-cell[col-id$="{name}`"]')).to_have_count(1)
        page.locator(".ag-header-cell").get_by_text("cv/accuracy").click()
        wait_until(lambda: column(page, "cv/accuracy") == pytest.approx(accuracies, abs=1e-3))

        for name in "C=0.01", "C=100":
            row = page.locator(".ag-row", has=page.get_by_role("link", name=name, exact=True))
            row.locator("input.ag-checkbox-input").check()
        page.get_by_role("button", name="Compare").click()
        playwright.expect(page.get_by_text("Comparing 2 Runs").first).to_be_visible()

        page.goto(f"{link}?charts")
        for title in "Scores and curves", "model.C vs. cv/accuracy", "val/loss":
            playwright.expect(page.get_by_text(title).first).to_be_attached()

        run = runs()[0].info
        base = f"{link.rpartition('/')[0]}/#/experiments/{run.experiment_id}/runs/{run.run_id}"
        page.goto(f"{base}/model-metrics")
        page.get_by_placeholder("Search metric charts").fill("train/loss")
        line = page.locator('[data-testid="experiment-view-compare-runs-card"] path.js-line').first
        assert line.get_attribute("d").count("L") >= 2
        page.goto(f"{base}/artifacts/report.html")
        playwright.expect(
            page.frame_locator("iframe").get_by_role("heading", name="Worst errors")
        ).to_be_visible()
    finally:
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0


@pytest.mark.parametrize("classes", [2, 20, 77])
def test_the_report_is_self_contained_and_escapes_users_text(trained, page, classes):
    markup = "<script>document.title='ran'</script><b>"
    labels = [f"{markup}{n} हिन्दी 中文" for n in np.arange(600) % classes]
    textclf.train(dataset=([f"{markup} {text}" for text in tickets()[0]], labels))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(
        Path(shutil.copy(artifacts(runs()[-1]) / "report.html", "mailed.html")).resolve().as_uri()
    )
    assert page.locator("script, b").count() == 0 and markup in page.inner_text("body")
    n_plots = 7 if classes == 2 else 6  # two classes also have a precision-recall curve
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 100)")
    assert drawn == [True] * n_plots
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    for width in 865, 390:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every(i => i.width > 0.79 * i.naturalWidth)")
        assert page.get_by_text("accuracy: 0.").bounding_box()["y"] < 250
    hidden = "[...document.querySelectorAll('table')].filter(t => t.offsetWidth > 390).length"
    assert page.evaluate(hidden) == 0


def test_runs_on_different_data_are_not_ranked_together(trained, page):
    textclf.train(dataset=tickets(), model="majority")
    process = start("ui", "--port", 0)
    try:
        page.goto(next(line.split()[1] for line in process.stdout if line.startswith("Open")))
        playwright.expect(page.get_by_text("Group: ")).to_have_count(2)
        playwright.expect(page.get_by_role("link", name="majority on")).to_be_visible()
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(30)


def test_the_view_of_a_server_with_sign_in_can_be_kept(tmp_path, monkeypatch):
    credentials = dict(zip(["username", "password"], ADMIN, strict=True))
    with (
        server_with_sign_in(tmp_path) as port,
        opened(http_credentials=credentials) as page,
    ):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{':'.join(ADMIN)}@127.0.0.1:{port}")
        finish("train", "model=mnb")
        page.goto(next(line.split()[1] for line in finish("ui").splitlines() if "Open" in line))
        page.get_by_role("button", name="Override saved view").first.click()
        page.reload()
        playwright.expect(page.locator('.ag-header-cell[col-id$="cv/auroc`"]')).to_have_count(1)


@pytest.mark.skipif(not FIREFOX, reason="needs firefox-esr on the PATH")
@pytest.mark.filterwarnings("ignore")
def test_firefox_keeps_the_view_and_draws_the_report(trained):
    """By Marionette, since Playwright drives only its own build of Firefox."""
    marionette = pytest.importorskip("marionette_driver.marionette")
    offline = {"network.dns.disabled": True, "toolkit.telemetry.enabled": False}
    process = start("ui", "--port", 0)
    firefox = marionette.Marionette(bin=FIREFOX, port=free_port(0), headless=True, prefs=offline)
    try:
        firefox.start_session()
        firefox.navigate(next(line.split()[1] for line in process.stdout if "Open" in line))
        has_column = "return !!document.querySelector('.ag-header-cell[col-id*=accuracy]')"
        wait_until(lambda: "orderByKey" in firefox.get_url())
        wait_until(lambda: firefox.execute_script(has_column))
        firefox.refresh()
        wait_until(lambda: firefox.execute_script(has_column))
        firefox.navigate((artifacts(runs()[-1]) / "report.html").resolve().as_uri())
        widths = firefox.execute_script("return [...document.images].map(i => i.naturalWidth)")
        assert len(widths) == 6 and min(widths) > 100
    finally:
        firefox.cleanup()
        process.send_signal(signal.SIGTERM)
        process.wait(30)
