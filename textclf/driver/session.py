"""What every kind of run does with its outcomes: log, report, save, and rescue."""

from __future__ import annotations

import json
import shutil
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import Path

from textclf.base.errors import ModelError, TextclfError
from textclf.driver import recording
from textclf.driver.request import Request
from textclf.evaluation.comparison import Entry
from textclf.experiment.lab import Lab
from textclf.experiment.outcome import Outcome
from textclf.experiment.trial import Trial
from textclf.inference.saved import FORMAT, publish_copy
from textclf.reporting.page import Block
from textclf.reporting.run_page import run_page
from textclf.tracking.errors import TrackingError
from textclf.tracking.records import KEY, KIND, TRIAL, Record
from textclf.tracking.tracker import Tracker

_BRIEF_CELLS = 1_000_000
Say = Callable[[list[Block]], None]


@dataclass(eq=False)
class Run:
    """An MLflow run whose id may still be on its way. It remembers what it was told."""

    handle: Future[str] | str
    name: str
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, entry: Entry) -> Run:
        return cls(entry.run_id, entry.name, entry.params, entry.metrics, entry.tags)

    @property
    def id(self) -> str:
        """Empty if it could not be logged."""
        if isinstance(self.handle, Future):
            return "" if self.handle.exception() else self.handle.result()
        return self.handle

    @property
    def entry(self) -> Entry:
        return Entry(self.id, self.name, self.params, self.metrics, self.tags)


@dataclass(eq=False)
class Session:
    request: Request
    lab: Lab
    tracker: Tracker
    say: Say
    scratch: Path
    began: float
    runs: list[Run] = field(default_factory=list)
    saved: list[Path] = field(default_factory=list)

    def start(
        self,
        name: str,
        key: str,
        parent: Run | None = None,
        kind: str = TRIAL,
        began: float | None = None,
    ) -> Run:
        tags = {KIND: kind, KEY: key}
        handle = self.tracker.send(
            "start", name, began or time.time(), tags, parent and parent.handle
        )
        self.runs.append(Run(handle, name, tags=tags))
        return self.runs[-1]

    def log(self, run: Run, record: Record) -> None:
        run.params |= record.params
        run.metrics |= record.metrics
        run.tags |= record.tags
        self.tracker.send("log", run.handle, record)

    def end(self, run: Run, status: str = "FINISHED") -> None:
        self.tracker.send("end", run.handle, status)

    def end_trial(self, run: Run, outcome: Outcome) -> None:
        """Of a sweep, whose winner is published later."""
        if self.request.tracking.save_all and outcome.refitted:
            self.publish(run, outcome)
        self.end(run)

    def record(
        self, run: Run, outcome: Outcome, wall_time: float | None = None, brief: bool = False
    ) -> None:
        """`brief` leaves out the predictions, if they are many."""
        record = recording.outcome_record(outcome, self.request.command(outcome.trial))
        if brief and outcome.material.corpus.targets.size > _BRIEF_CELLS:
            record.tables.clear()
        if wall_time is not None:
            record.metrics["time/total"] = wall_time
        self.log(run, record)

    def fail(self, run: Run, trial: Trial, error: Exception) -> str:
        """Returns the reason as it was logged."""
        reason = (
            str(error) if isinstance(error, TextclfError) else f"{type(error).__name__}: {error}"
        )
        record = recording.settings_record(trial, self.request.command(trial))
        self.log(
            run,
            replace(
                record,
                tags={"error": reason, "stop_reason": getattr(error, "stop_reason", "error")},
            ),
        )
        self.end(run, "FAILED")
        return reason

    def publish(self, run: Run, outcome: Outcome) -> Path | None:
        """Log the report and the model. The model is saved here while the report is drawn."""
        page = run_page(outcome, run.name, self.request.command(outcome.trial))
        self.log(run, replace(recording.details_record(outcome), page=page))
        try:
            saved = self.save(outcome)
        except ModelError as error:
            if self.request.output is not None:
                raise
            self.say([f"No model is logged. {error}"])
            return None
        self.tracker.send("log_model", run.handle, saved, recording.model_card(outcome.predictor))
        return saved

    def save(self, outcome: Outcome) -> Path:
        saved = self.scratch / str(len(self.saved)) / FORMAT
        outcome.predictor.save(saved)
        self.saved.append(saved)
        return saved

    def deliver(self, saved: Path | None) -> None:
        if saved is not None and self.request.output is not None:
            publish_copy(saved, Path(self.request.output))
            self.say([f"The model is saved in {self.request.output}."])

    def rescue(self, failure: TrackingError) -> TrackingError:
        """Keep the scores and models in the current folder, since the store did not take them."""
        scored = [run for run in self.runs if run.metrics]
        if not scored:
            return failure
        folder = Path(f"textclf-rescued-{uuid.uuid4().hex[:8]}")
        try:
            folder.mkdir()
            scores = [
                {"name": run.name, "params": run.params, "metrics": run.metrics} for run in scored
            ]
            (folder / "runs.json").write_text(json.dumps(scores, indent=1), "utf-8")
            for number, saved in enumerate(self.saved):
                shutil.move(saved, folder / f"model{f'-{number + 1}' * bool(number)}")
        except OSError as error:
            return TrackingError(
                f"{failure} Nor could the results be kept in {folder}: {error.strerror}."
            )
        return TrackingError(
            f"{failure} The scores{' and the model' * bool(self.saved)} are kept in {folder}."
        )
