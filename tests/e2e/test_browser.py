import shutil
import signal
import warnings
from pathlib import Path
from urllib.parse import urljoin

import numpy as np
import pytest

import textclf
from tests.browser import opened
from tests.helpers import artifacts, history, runs, start, tickets, wait_until, write_csv
from textclf.tracking.server import free_port

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.slow
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")


@pytest.fixture
def page():
    with opened() as page:
        yield page


def column(page, name):
    """Its numbers, from top to bottom."""
    read = "cells => cells.map(cell => [cell.getBoundingClientRect().y, cell.innerText])"
    cells = page.locator(f'.ag-row [col-id$="{name}`"]').evaluate_all(read)
    return [float(text) for _, text in sorted(cells) if text]


@pytest.fixture
def link(trained):
    """That which `textclf ui` prints, before any run but the first is logged."""
    process = start("ui", "--port", 0)
    yield next(line.split()[1] for line in process.stdout if line.startswith("Open"))
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 0


def run_link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def row_of(page, name):
    return page.locator(".ag-row", has=run_link(page, name))


def top_run(page):
    links = page.locator('.ag-row a[href*="/runs/"]')
    links.first.wait_for()
    read = "links => links.map(link => [link.getBoundingClientRect().y, link.innerText])"
    return min(links.evaluate_all(read))[1]


def test_the_ui(page, link, subtests, here):
    """One after another on one server, since that takes long to start."""
    assert link.startswith("http://127.0.0.1:")
    checks = [sorted_runs, charts, a_runs_pages, failures_and_drift, the_blend_first, groups]
    for check in [*checks, a_new_run_past_the_first_page, firefox]:
        with subtests.test(check.__name__):
            check(page, link, here)


def sorted_runs(page, link, here):
    here("sweep", "model.C=0.01,100,3")
    page.goto(link)
    for name in "logreg on sample", "C=0.01", "C=100", "C=3":
        playwright.expect(run_link(page, name)).to_be_visible()
    accuracies = sorted(run.data.metrics["cv/accuracy"] for run in runs())
    wait_until(lambda: column(page, "cv/accuracy") == pytest.approx(accuracies[::-1], abs=1e-3))
    page.reload()
    run_link(page, "sweep: model.C on sample").click()
    playwright.expect(page.get_by_text("Winner:").get_by_role("link")).to_have_text("C=100")
    playwright.expect(page.get_by_text("Model registry")).to_be_visible()
    page.goto(urljoin(page.url, run_link(page, "The sweep's report").get_attribute("href")))
    heading = page.frame_locator("iframe").get_by_role("heading", name="Score by setting")
    playwright.expect(heading).to_be_visible()
    page.goto(link)
    for name in "model.C", "cv/auroc":
        playwright.expect(page.locator(f'.ag-header-cell[col-id$="{name}`"]')).to_have_count(1)
    page.locator(".ag-header-cell").get_by_text("cv/accuracy").click()
    wait_until(lambda: column(page, "cv/accuracy") == pytest.approx(accuracies, abs=1e-3))
    for name in "C=0.01", "C=100":
        row_of(page, name).locator("input.ag-checkbox-input").check()
    page.get_by_role("button", name="Compare").click()
    playwright.expect(page.get_by_text("Comparing 2 Runs").first).to_be_visible()


def charts(page, link, here):
    here("sweep", "model.C=0.02,0.1,0.2,0.5,2,5,10,20,50,200")
    page.goto(f"{link}?charts")
    for title in "Scores and curves", "val/loss":
        playwright.expect(page.get_by_text(title).first).to_be_attached()
    points_on_a_log_axis = """[...document.querySelectorAll('.js-plotly-plot')]
        .filter(plot => plot.layout?.xaxis?.type == 'log')
        .flatMap(plot => plot.data.flatMap(line => line.x || []))"""
    wait_until(lambda: len(set(page.evaluate(points_on_a_log_axis))) == 13)
    assert {0.01, 200} < set(page.evaluate(points_on_a_log_axis))


def page_of(link, run):
    address = link.rpartition("/")[0]
    return f"{address}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}"


def a_runs_pages(page, link, here):
    page.goto(f"{page_of(link, runs()[0])}/model-metrics")
    page.get_by_placeholder("Search metric charts").fill("train/loss")
    line = page.locator('[data-testid="experiment-view-compare-runs-card"] path.js-line').first
    assert line.get_attribute("d").count("L") >= 2
    page.goto(f"{page_of(link, runs()[0])}/artifacts/report.html")
    heading = page.frame_locator("iframe").get_by_role("heading", name="Worst errors")
    playwright.expect(heading).to_be_visible()


def failures_and_drift(page, link, here):
    here("train", "optimizer=gd", "optimizer.lr=1e6", "tracking.name=wild", code=1)
    here("drift", "model", write_csv("new.csv", [["text"], *zip(tickets()[0])]), "--log")
    page.goto(link)
    for outcome in "diverged", "no drift":
        playwright.expect(page.get_by_role("gridcell", name=outcome, exact=True)).to_be_visible()
    run_link(page, "wild").click()
    playwright.expect(page.get_by_text("This run failed.")).to_contain_text("try optimizer.lr")


def the_blend_first(page, link, here):
    blend = textclf.train(model="auto", model__candidates=["cnb_words", "svm_chars"])
    history().client.log_metric(runs("candidate")[0].info.run_id, "cv/accuracy", 0.99, step=1)
    history().client.log_metric(blend.run_id, "cv/accuracy", 0.98, step=1)
    page.goto(link)
    assert top_run(page).startswith("auto")


def groups(page, link, here):
    texts, labels = tickets()
    rows = zip(texts, labels, [label == "billing" for label in labels], strict=True)
    write_csv("mine.csv", [("text", "queue", "paid"), *rows])
    mine = "dataset=file", "dataset.path=mine.csv", "metric=log_loss", "tracking.experiment=mine"
    here("train", *mine, "dataset.label=paid")
    here("sweep", *mine, "dataset.label=queue", "model=majority,cnb")
    page.goto(link)
    playwright.expect(page.get_by_text("Group: mine.csv")).to_have_count(2)
    playwright.expect(page.get_by_text("Additional runs")).to_have_count(0)
    for name in "logreg metric=log_loss on mine.csv (paid)", "sweep: model on mine.csv (queue)":
        playwright.expect(run_link(page, name)).to_be_visible()
    playwright.expect(page.get_by_text("(min)").first).to_be_visible()
    assert top_run(page).endswith("(paid)")


def a_new_run_past_the_first_page(page, link, here):
    store, tags = history(), runs("trial")[-1].data.tags
    for _ in range(100):
        run = store.client.create_run(store.experiment_id("mine"), tags=tags)
        store.client.log_metric(run.info.run_id, "cv/log_loss", 0.01)
    here("train", "model=majority", "metric=log_loss", "tracking.experiment=mine")
    page.goto(link)
    page.get_by_text("Group: mine.csv (queue)").locator("../..").locator("svg").first.click()
    playwright.expect(run_link(page, "majority metric=log_loss on sample")).to_be_visible()


def firefox(page, link, here):
    """By Marionette, since Playwright drives only its own build of Firefox."""
    if not FIREFOX:
        pytest.skip("needs firefox-esr on the PATH")
    page.close()
    offline = {"network.dns.disabled": True, "toolkit.telemetry.enabled": False}
    with warnings.catch_warnings(action="ignore"):
        marionette = pytest.importorskip("marionette_driver.marionette")
        browser = marionette.Marionette(
            bin=FIREFOX, port=free_port(0), headless=True, prefs=offline
        )
    try:
        browser.start_session()
        browser.navigate(link)
        has_column = "return !!document.querySelector('.ag-header-cell[col-id*=\\'cv/\\']')"
        wait_until(lambda: "orderByKey" in browser.get_url())
        wait_until(lambda: browser.execute_script(has_column))
        browser.refresh()
        wait_until(lambda: browser.execute_script(has_column))
        browser.navigate((artifacts(runs()[0]) / "report.html").resolve().as_uri())
        widths = browser.execute_script("return [...document.images].map(i => i.naturalWidth)")
        assert len(widths) == 6 and min(widths) > 100
    finally:
        browser.cleanup()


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
