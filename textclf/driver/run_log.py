"""What every kind of run does with its results: log, report, save, and rescue them."""

import json
import shutil
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from textclf.base.errors import ModelError, TextclfError
from textclf.comparison.boards import Board, Entry, varying
from textclf.config.plan import Plan
from textclf.data.corpus import Corpus
from textclf.driver import recording
from textclf.driver.naming import logged_params
from textclf.experiment.result import TrialResult
from textclf.experiment.trial import Trial
from textclf.inference.format.saved import FORMAT, publish_copy
from textclf.optim.loop import DivergedError
from textclf.reporting.advice import STEPS, next_step
from textclf.reporting.page import Block
from textclf.reporting.render.tables import blocks_to_markdown
from textclf.reporting.run_page import run_page
from textclf.reporting.sweeps.sweep_page import LOG_SCALED
from textclf.tracking.errors import TrackingError
from textclf.tracking.records import (
    DESCRIPTION,
    KEY,
    KIND,
    OUTCOME,
    SETTING,
    SWEEP_NAME,
    TRIAL,
    ModelCard,
    RunRecord,
)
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
        """Waits for the id. It is empty if the run could not be logged."""
        if isinstance(self.handle, Future):
            return "" if self.handle.exception() else self.handle.result()
        return self.handle

    @property
    def entry(self) -> Entry:
        return Entry(self.id, self.name, self.params, self.metrics, self.tags)


@dataclass(eq=False)
class RunLog:
    """Writes a plan's runs to MLflow, and its models to their folders."""

    plan: Plan
    tracker: Tracker
    say: Say
    scratch: Path
    began: float
    undelivered: ModelError | None = None
    _runs: list[Run] = field(default_factory=list)
    _saved: list[Path] = field(default_factory=list)

    @cached_property
    def sweep_title(self) -> str:
        """The sweep's name; or if it has none, the settings that it varies."""
        if self.plan.sweep != "grid":
            return str(self.plan.sweep)
        return ", ".join(varying(list(map(logged_params, self.plan.trials)))) or "grid"

    def start(
        self,
        name: str,
        key: str,
        parent: Run | None = None,
        kind: str = TRIAL,
        began: float | None = None,
    ) -> Run:
        """Start a run. One with no parent takes the user's name, and nests under the user's run."""
        tags = self.plan.tracking.run_tags | {KIND: kind, KEY: key}
        parent_id = parent.handle if parent else self.tracker.destination.parent
        if parent is None:
            name = self.plan.tracking.name or name
        elif self.plan.sweep is not None:
            tags[SWEEP_NAME] = self.plan.tracking.name or self.sweep_title
        handle = self.tracker.send("start", name, began or time.time(), tags, parent_id)
        run = Run(handle, name, tags=tags)
        self._runs.append(run)
        return run

    def write(self, run: Run, record: RunRecord) -> None:
        run.params |= record.params
        run.metrics |= record.metrics
        run.tags |= record.tags
        self.tracker.send("log", run.handle, record)

    def end(self, run: Run, status: str = "FINISHED", seconds: float | None = None) -> None:
        self.tracker.send("end", run.handle, status, seconds)

    def description(self, markdown: str) -> dict[str, str]:
        """The tag that MLflow shows at the top of a run's page, led by the user's note."""
        return {DESCRIPTION: "\n\n".join(filter(None, [self.plan.tracking.note, markdown]))}

    def end_trial(self, run: Run, result: TrialResult) -> None:
        """End one of a sweep's runs. The winner is published later."""
        if self.plan.tracking.save_all and result.refitted:
            self.publish(run, result)
        self.end(run)

    def record(
        self,
        run: Run,
        asked: Trial,
        result: TrialResult,
        wall_time: float | None = None,
        brief: bool = False,
    ) -> None:
        """Log the settings and scores. `brief` leaves out the predictions, if they are many."""
        record = recording.result_record(asked, result, self.plan.command(result.trial))
        if brief and len(result.corpus.texts) * len(result.corpus.labels) > _BRIEF_CELLS:
            record.tables.clear()
        if wall_time is not None:
            record.metrics["time/total"] = wall_time
        if self.plan.sweep is not None:
            swept = {key: asked.params.get(key) for key in LOG_SCALED if key in asked.overrides}
            record.metrics.update(
                {
                    SETTING + key: value
                    for key, value in swept.items()
                    if isinstance(value, int | float)
                }
            )
        self.write(run, record)

    def fail(self, run: Run, trial: Trial, corpus: Corpus, error: Exception) -> None:
        """Log the settings, the reason and any curves, and end the run as FAILED."""
        reason = str(error)
        if not isinstance(error, TextclfError):
            reason = f"{type(error).__name__}: {reason}"
        stop_reason, curves = "error", {}
        if isinstance(error, DivergedError):
            stop_reason, curves = "diverged", error.curves
        record = recording.settings_record(trial, corpus, self.plan.command(trial))
        record.tags.update({"error": reason, "stop_reason": stop_reason, OUTCOME: stop_reason})
        record.tags.update(self.description(blocks_to_markdown([f"This run failed. {reason}"])))
        self.write(run, replace(record, curves=curves))
        self.end(run, "FAILED")

    def publish(self, run: Run, result: TrialResult, board: Board | None = None) -> Path | None:
        """Log the report and the model of a run, which may have won a `board`.

        The model is saved here while the report is drawn.
        """
        page = run_page(result, run.name, self.plan.command(result.trial), board)
        tags = self.description(blocks_to_markdown(page.sections[0].blocks))
        self.write(run, replace(recording.details_record(result), page=page, tags=tags))
        try:
            saved, card = self.save(result)
        except ModelError as error:
            if self.plan.output is not None:
                raise
            self.say([f"No model is logged. {error}"])
            return None
        self.tracker.send("log_model", run.handle, saved, card)
        return saved

    def suggest(self, result: TrialResult) -> None:
        """Say what to try next, of what no run on these folds has tried."""
        asked = self.tracker.send("settings_tried", result.folds.digest, STEPS)
        self.say([next_step(result, [] if asked.exception() else asked.result())])

    def save(self, result: TrialResult) -> tuple[Path, ModelCard]:
        """Save the model in a scratch folder."""
        model = result.predictor
        if self.plan.tracking.include_encoder:
            model = model.self_contained()
        saved = self.scratch / str(len(self._saved)) / FORMAT
        model.save(saved)
        self._saved.append(saved)
        return saved, recording.model_card(model)

    def deliver(self, run: Run, saved: Path | None) -> None:
        """Copy a run's saved model to the plan's `output`, if it has one."""
        output = self.plan.output
        if saved is None or output is None:
            return
        try:
            publish_copy(saved, Path(output))
        except OSError as error:
            # Raised once the run is logged, since the store's own failure would come first.
            self.undelivered = ModelError(
                f"The model could not be saved in {output}: {error.strerror}. MLflow has it, and "
                f"`textclf export {run.id} -o FOLDER` saves it."
            )
        else:
            self.say([f"The model is saved in {output}."])

    def rescue(self, failure: TrackingError) -> TrackingError:
        """Keep the scores and models in the current folder, since the store did not take them."""
        scores = [
            {"name": run.name, "params": run.params, "metrics": run.metrics}
            for run in self._runs
            if run.metrics
        ]
        if not scores:
            return failure
        folder = Path(f"textclf-rescued-{uuid.uuid4().hex[:8]}")
        try:
            folder.mkdir()
            (folder / "runs.json").write_text(json.dumps(scores, indent=1), "utf-8")
            for number, saved in enumerate(self._saved, 1):
                shutil.move(saved, folder / ("model" if number == 1 else f"model-{number}"))
        except OSError as error:
            return TrackingError(
                f"{failure} Nor could the results be kept in {folder}: {error.strerror}."
            )
        kept = "The scores and the model" if self._saved else "The scores"
        return TrackingError(f"{failure} {kept} are kept in {folder}.")
