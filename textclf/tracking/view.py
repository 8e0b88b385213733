"""Links into the MLflow UI, and the view of the runs table that they open."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from textclf.evaluation.comparison import varying
from textclf.evaluation.metrics import LOWER_IS_BETTER
from textclf.tracking.history import History, if_permitted
from textclf.tracking.location import is_server, shown_uri
from textclf.tracking.records import DATA_NAME, KIND, TRIAL

_VIEW = "textclf"
_VIEW_TAG = f"mlflow.sharedViewState.{_VIEW}"
_MODE = "workflowType=machine_learning"  # without it, the UI opens on its page for traces
_RUNS_READ, _SETTINGS_SHOWN, _SETTINGS_CHARTED = 300, 6, 3
_NAME_COLUMN, _DATA_COLUMN = "attributes.`Run Name`", "attributes.`Dataset`"
_NAME_WIDTH = 380


def run_link(uri: str, experiment: str, run_id: str) -> str | None:
    """The address of a run's page, if the store is a server."""
    if not is_server(uri):
        return None
    return f"{shown_uri(uri).rstrip('/')}/#/experiments/{experiment}/runs/{run_id}?{_MODE}"


@dataclass(frozen=True)
class View:
    """An experiment's runs table: its columns, its order and its charts.

    MLflow documents neither `state` nor where the browser keeps it; browser tests guard both.
    """

    experiment: str
    state: dict[str, Any]

    @property
    def path(self) -> str:
        return f"/#/experiments/{self.experiment}/runs?{_MODE}"


def view_of(history: History, experiment: str) -> View:
    """Sort by a score that the runs have, and show the settings that tell them apart."""
    runs = history.client.search_runs([experiment], max_results=_RUNS_READ)
    trials = [
        run.data for run in runs if run.data.tags.get(KIND) == TRIAL and "metric" in run.data.tags
    ]
    metric = trials[0].tags["metric"] if trials else "accuracy"
    counts = Counter(name for trial in trials for name in trial.metrics)
    score = max(f"cv/{metric}", f"test/{metric}", key=counts.__getitem__)
    part = score.partition("/")[0]
    wanted = [score, f"{part}/accuracy", f"{part}/f1_macro", f"{part}/auroc", f"test/{metric}"]
    scores = [name for name in dict.fromkeys(wanted) if counts[name]]
    varied = varying([trial.params for trial in trials])
    varied = [key for key in varied if not key.startswith("dataset")][:_SETTINGS_SHOWN]
    settings = list(dict.fromkeys(["model", "vectorizer", *varied]))
    columns = [*_columns("metrics", scores), *_columns("params", settings), _DATA_COLUMN]
    state: dict[str, Any] = {
        "selectedColumns": columns,
        "columnOrder": [_NAME_COLUMN, *columns],
        "orderByKey": _columns("metrics", [score])[0],
        "orderByAsc": metric in LOWER_IS_BETTER,
        "columnWidths": {_NAME_COLUMN: _NAME_WIDTH},
        **_charts(score, varied, counts),
    }
    if len({trial.tags.get(DATA_NAME) for trial in trials}) > 1:
        state |= _grouped_by_data({trial.tags.get(DATA_NAME) for trial in trials})
    return View(experiment, state)


def shared_path(history: History, view: View) -> str:
    """Store the view on the server, if this user may, and return its path there."""
    with if_permitted():
        history.client.set_experiment_tag(view.experiment, _VIEW_TAG, json.dumps(view.state))
    if _VIEW_TAG not in history.client.get_experiment(view.experiment).tags:
        return view.path
    return f"{view.path}&viewStateShareKey={_VIEW}"


def _charts(score: str, settings: list[str], counts: Counter[str]) -> dict[str, Any]:
    charts: list[dict[str, Any]] = [{"type": "BAR", "metricKey": score}]
    for key in settings[:_SETTINGS_CHARTED]:
        axes = {"xaxis": {"key": key, "type": "PARAM"}, "yaxis": {"key": score, "type": "METRIC"}}
        charts.append({"type": "SCATTER", **axes})
    for curve in [name for name in ("train/loss", "val/loss") if counts[name]]:
        scales = {"xAxisKey": "step", "xAxisScaleType": "linear", "scaleType": "linear"}
        charts.append({"type": "LINE", "metricKey": curve, "lineSmoothness": 0, **scales})
    shown = {"deleted": False, "isGenerated": False}
    section = {"uuid": _VIEW, "name": "Scores and curves", "display": True, "isReordered": True}
    return {
        "compareRunSections": [section | shown],
        "isAccordionReordered": True,
        "compareRunCharts": [
            chart | shown | {"uuid": f"{_VIEW}-{number}", "metricSectionId": _VIEW}
            for number, chart in enumerate(charts)
        ],
    }


def _grouped_by_data(names: set[str | None]) -> dict[str, Any]:
    """Scores on different data must not be ranked together."""
    by_data = {"mode": "tag", "groupByData": DATA_NAME}
    return {
        "groupBy": {"aggregateFunction": "max", "groupByKeys": [by_data]},
        "groupsExpanded": {f"tag.{DATA_NAME}.{name}": True for name in names if name},
        "useGroupedValuesInCharts": False,
    }


def _columns(kind: str, names: Sequence[str]) -> list[str]:
    return [f"{kind}.`{name}`" for name in names]
