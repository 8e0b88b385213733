"""The work behind `textclf drift`: one pass over a file, in bounded memory."""

import re
import time

from textclf.base.errors import DataError, ModelError
from textclf.base.progress import progress
from textclf.data.corpus import Layout
from textclf.data.tables.table import RawTable, ReadOptions
from textclf.data.unlabelled import stream_rows
from textclf.inference.predictor import Predictor
from textclf.monitoring.drift import FEWEST_ROWS, RETRAIN
from textclf.monitoring.judging import judge_drift
from textclf.monitoring.monitor import Monitor
from textclf.reporting.drift_page import DriftReport, drift_report
from textclf.reporting.render.tables import blocks_to_markdown
from textclf.tracking.location import destination_for
from textclf.tracking.records import DATA_NAME, DESCRIPTION, DRIFT, KIND, OUTCOME, RunRecord
from textclf.tracking.tracker import Host, Tracker


def check_drift(
    model: Predictor, given: str | RawTable, layout: Layout, reading: ReadOptions
) -> DriftReport:
    """Every row is counted. The new terms and the examples come from a sample."""
    if model.drift_profile is None:
        raise ModelError(RETRAIN)
    source = given if isinstance(given, str) else given.source
    monitor = Monitor(model.drift_profile)
    with progress("Reading", None):
        for texts, numbers in stream_rows(given, layout, reading):
            for _ in monitor.watch(texts, numbers, model.answer(texts, model.rule())):
                pass
    if monitor.rows < FEWEST_ROWS:
        raise DataError(
            f"{source} has {monitor.rows} texts. Judging drift takes {FEWEST_ROWS} or more."
        )
    return drift_report(model, source, monitor, judge_drift(monitor, model.word_profile))


def log_drift(report: DriftReport, experiment: str | None) -> str:
    """Log the checks and the page as a run of their own, and return its id."""
    tracker = Tracker(Host(), destination_for(experiment))
    metrics = {"drift/drifted": float(report.has_drifted), "drift/rows": float(report.rows)}
    # A column's name may have characters that a metric's cannot.
    metrics |= {
        f"drift/{re.sub(r'\W', '_', check.name)[:200]}": check.found for check in report.checks
    }
    tags = {
        DESCRIPTION: blocks_to_markdown(report.page.sections[0].blocks),
        OUTCOME: "drift" if report.has_drifted else "no drift",
        DATA_NAME: "drift checks",
    }
    try:
        tracker.check_usable()
        tracker.open()
        run_id = tracker.ask(
            "start", report.page.title, time.time(), {KIND: DRIFT}, tracker.destination.parent
        )
        tracker.ask("log", run_id, RunRecord(metrics=metrics, tags=tags, page=report.page))
        tracker.ask("end", run_id, "FINISHED", None)
    finally:
        tracker.close("FAILED")
    return run_id
