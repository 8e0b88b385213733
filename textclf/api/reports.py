"""`textclf compare`, `evaluate`, `drift`, `shares` and `audit`, for programs and notebooks."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from textclf.api.display import blocks_to_html, to_frame
from textclf.api.loading import load
from textclf.api.settings import as_table, as_texts, plan_for
from textclf.base.errors import SettingError, suggest
from textclf.base.rows import several
from textclf.commands import audit as auditing
from textclf.commands.drift import check_drift, log_drift
from textclf.commands.evaluate import Columns, EvaluationReport, evaluate_file
from textclf.commands.shares import estimate_shares
from textclf.data.corpus import Layout
from textclf.data.predictions import PREDICTION
from textclf.data.tables.table import FILE_OPTIONS, RawTable, ReadOptions
from textclf.inference.predictor import Predictor
from textclf.metrics.intervals import Z_95
from textclf.metrics.scores import MAIN_METRICS
from textclf.reporting.drift_page import DriftReport
from textclf.reporting.page import Page, Table
from textclf.reporting.render.tables import blocks_to_text
from textclf.reporting.sweeps.leaderboard import export_table
from textclf.tracking.reading.boards import boards_of


class Evaluation:
    """What `evaluate` returns. With a baseline, `verdict` is "better", "tie" or "worse"."""

    def __init__(self, report: EvaluationReport) -> None:
        columns = {}
        for title, estimates in report.estimates.items():
            columns[title] = {name: e.value for name, e in estimates.items()}
            columns[f"{title}_margin"] = {name: Z_95 * e.error for name, e in estimates.items()}
        self.scores = pd.DataFrame(columns)
        self.classes = to_frame(report.classes).set_index("class")
        self.slices = to_frame(report.slices) if report.slices else None
        self.verdict = report.verdict
        self.difference = report.difference.value if report.difference else None
        self.p_value = report.difference.p_value if report.difference else None
        self._blocks = report.blocks

    def __repr__(self) -> str:
        return blocks_to_text(self._blocks)

    def _repr_html_(self) -> str:
        return blocks_to_html(self._blocks)


class AuditResult:
    """What `audit` returns: a sentence for each check, and its tables, such as `suspects`."""

    def __init__(self, page: Page) -> None:
        summary, *sections = page.sections
        self.findings = {section.title: section.blocks[0] for section in sections}
        tables = [b for section in sections for b in section.blocks if isinstance(b, Table)]
        self.tables = {table.name: to_frame(table) for table in tables}
        self._page, self._summary = page, list(summary.blocks)

    def save(self, path: str | Path) -> None:
        """Write the page as HTML, with its tables beside it as CSV."""
        _save(self._page, Path(path))

    def __repr__(self) -> str:
        return "\n".join(f"{title}: {finding}" for title, finding in self.findings.items())

    def _repr_html_(self) -> str:
        return blocks_to_html(self._summary)


class DriftResult:
    """What `drift` returns: `drifted`, the `verdict`, its `checks`, and tables such as `terms`."""

    def __init__(self, report: DriftReport) -> None:
        self.drifted, self.verdict = report.has_drifted, report.verdict
        self.checks = pd.DataFrame(map(vars, report.checks)).set_index("name")
        blocks = [block for section in report.page.sections for block in section.blocks]
        self.tables = {b.name: to_frame(b) for b in blocks if isinstance(b, Table) and b.name}
        self._page = report.page

    def save(self, path: str | Path) -> None:
        """Write the page as HTML, with its tables beside it as CSV."""
        _save(self._page, Path(path))

    def __repr__(self) -> str:
        return blocks_to_text(list(self._page.sections[0].blocks))

    def _repr_html_(self) -> str:
        return blocks_to_html(self._page.sections[0].blocks)


def _save(page: Page, path: Path) -> None:
    from textclf.reporting.render.html import write_page  # imports matplotlib

    write_page(page, path, prefix=f"{path.stem}-")


def compare(
    *runs: Any, metric: str | None = None, predictions: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Rank runs by cross-validation, best first.

    Each of `runs` is a result, an id, an experiment's name or a file of another tool's predictions;
    with none, the latest experiment. `predictions` has more of those, in memory, by name.
    """
    if metric is not None and metric not in MAIN_METRICS:
        raise SettingError(f"There is no metric {metric}. {suggest(metric, MAIN_METRICS)}")
    names = [str(getattr(run, "run_id", run)) for run in runs]
    files: list[str | RawTable] = [name for name in names if Path(name).is_file()]
    tables = [_predictions(given, name) for name, given in (predictions or {}).items()]
    boards, _ = boards_of([name for name in names if name not in files], metric, files + tables)
    return to_frame(export_table(boards))


def evaluate(
    model: Any,
    data: Any,
    *,
    against: Any = None,
    metric: str | None = None,
    positive: str | None = None,
    precision: float | None = None,
    recall: float | None = None,
    top_k: int = 1,
    **options: Any,
) -> Evaluation:
    """Score a model, a result or a reference to one on a path, a DataFrame or (texts, labels).

    `against` is a second model, or another tool's predictions for the same rows. The `options` are
    the command's: `text`, `label`, `group`, `by`, `label_separator`, `encoding` and so on.
    """
    of_columns = [field.name for field in fields(Columns)]
    options = _checked(options, of_columns)
    columns = Columns(**{name: options[name] for name in of_columns if name in options})
    predictor, table = _model(model), as_table(data, "the data")
    rule = {"positive": positive, "precision": precision, "recall": recall}
    return Evaluation(
        evaluate_file(
            predictor, table, columns, _reading(options), _baseline(against), metric, top_k, **rule
        )
    )


def drift(model: Any, data: Any, *, log: bool | str = False, **options: Any) -> DriftResult:
    """Compare a path, a DataFrame or a list of texts with a model's training texts.

    `log` logs the result to MLflow, in the experiment that it names or else the usual one. The
    `options` are the command's: `text`, `encoding` and so on.
    """
    predictor = _model(model)
    report = check_drift(
        predictor, as_texts(data, "the data"), *_unlabelled_reading(predictor, options)
    )
    if log:
        log_drift(report, None if log is True else log)
    return DriftResult(report)


def shares(model: Any, data: Any, *, by: str | int | None = None, **options: Any) -> pd.DataFrame:
    """Each class's share of a path, a DataFrame or a list of texts, with its 95% interval.

    `by` names a column, for each of whose values they are given. It warns if the texts have
    drifted. The `options` are the command's: `text`, `encoding` and so on.
    """
    predictor = _model(model)
    layout, reading = _unlabelled_reading(predictor, options)
    report = estimate_shares(predictor, as_texts(data, "the data"), layout, by, reading)
    if report.warning:
        warnings.warn(report.warning.removeprefix("WARNING: "), stacklevel=2)
    return to_frame(report.table)


def _unlabelled_reading(model: Predictor, options: dict[str, Any]) -> tuple[Layout, ReadOptions]:
    options = _checked(options, ["text"])
    reading, layout = _reading(options), model.layout
    if "text" in options:
        return replace(layout, text=options["text"]), reading
    return layout, replace(reading, trained_with_header=layout.has_header, or_text_column=True)


def _checked(options: dict[str, Any], of_columns: list[str]) -> dict[str, Any]:
    for name in set(options) - {*of_columns, *FILE_OPTIONS}:
        raise SettingError(
            f"There is no option {name}. {suggest(name, [*of_columns, *FILE_OPTIONS])}"
        )
    options = {name: tuple(v) if isinstance(v, list) else v for name, v in options.items()}
    return options | {name: several(options[name]) for name in ("text", "by") if name in options}


def _reading(options: dict[str, Any]) -> ReadOptions:
    return ReadOptions(
        **{name: options[name] for name in FILE_OPTIONS if name in options}, prefix=""
    )


def audit(data: Any, *, test: Any = None, **options: Any) -> AuditResult:
    """Check a path, a DataFrame or (texts, labels) for what would mislead a model or its score.

    The `options` are the data set's: `text`, `label`, `group`, `encoding` and so on.
    """
    plan = plan_for(
        {"dataset": data, **{f"dataset.{name}": v for name, v in options.items()}}
        | ({} if test is None else {"test": test})
    )
    return AuditResult(auditing.audit(plan, plan.trials[0].dataset.load()).page())


def _model(given: Any) -> Predictor:
    if isinstance(given, str | os.PathLike):
        return load(os.fspath(given))
    model = getattr(given, "model_", None) or getattr(given, "model", given)
    if not isinstance(model, Predictor):
        raise SettingError(
            f"A {type(given).__name__} is not a textclf model, or a reference to one."
        )
    return model


def _baseline(given: Any) -> Predictor | str | RawTable | None:
    if given is None:
        return None
    is_file = isinstance(given, str | os.PathLike) and Path(given).is_file()
    if is_file or isinstance(given, list | tuple | np.ndarray | pd.Series | pd.DataFrame):
        return _predictions(given, "the predictions")
    return _model(given)


def _predictions(given: Any, name: str) -> str | RawTable:
    is_table = isinstance(given, str | os.PathLike | pd.DataFrame)
    return as_table(given if is_table else {PREDICTION: list(given)}, name)
