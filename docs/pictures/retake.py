"""Takes the tutorial's pictures again. Run it in a folder where you have followed the tutorial."""

import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

HERE = Path(__file__).parent


def photograph(page: Page, html: Path, first: str, height: int, name: str) -> None:
    """The part of a page that starts at the element `first`."""
    page.goto(html.resolve().as_uri())
    box = page.locator(first).first.bounding_box()
    assert box is not None
    clip = {"x": 0, "y": max(box["y"] - 12, 0), "width": 1000, "height": height}
    page.screenshot(path=HERE / name, full_page=True, clip=clip)


def photograph_mlflow(page: Page) -> None:
    """The runs table, as `textclf ui` opens it."""
    command = [sys.executable, "-m", "textclf", "ui", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.route(re.compile(r"https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
            page.goto(next(line.split()[1] for line in server.stdout if line.startswith("Open")))
            page.get_by_role("link", name="auto on tickets.csv").wait_for()
            page.screenshot(path=HERE / "mlflow.png")
        finally:
            server.send_signal(signal.SIGINT)


with sync_playwright() as driver:
    chromium = shutil.which("chromium")
    browser = driver.chromium.launch(
        executable_path=chromium, args=["--disable-background-networking"]
    )
    narrow = browser.new_page(viewport={"width": 1000, "height": 800})
    report = max(Path("mlruns").rglob("report.html"), key=lambda path: path.stat().st_mtime)
    photograph(
        narrow, Path("tickets-audit/audit.html"), "h2:has-text('mislabelled')", 330, "audit.png"
    )
    photograph(narrow, report, "h1", 470, "report.png")
    photograph(narrow, report, "img[alt^=confusion]", 455, "confusion.png")
    photograph_mlflow(browser.new_page(viewport={"width": 1500, "height": 760}))
