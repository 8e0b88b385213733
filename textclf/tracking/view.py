"""Links into the MLflow UI, and the view of the runs table that they open."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from textclf.comparison.boards import Entry, varying
from textclf.metrics.scores import LOWER_IS_BETTER
from textclf.tracking.location import is_server, shown_uri
from textclf.tracking.packaging.pins import runs_to_pin
from textclf.tracking.reading.history import History, if_permitted, to_entry
from textclf.tracking.records import (
    DATA_NAME,
    KIND,
    OUTCOME,
    PARENT,
    SETTING,
    SWEEP_NAME,
    TRIAL,
)

_VIEW = "textclf"
_VIEW_TAG = f"mlflow.sharedViewState.{_VIEW}"
_MODE = "workflowType=machine_learning"  # without it, the UI opens on its page for traces
_RUNS_READ, _SETTINGS_SHOWN, _SETTINGS_CHARTED = 300, 6, 3
_NAME_COLUMN, _DATA_COLUMN = "attributes.`Run Name`", "attributes.`Dataset`"
_CURVES = "train/loss", "val/loss"
_CHARACTERS_SHOWN = 16, 64
_NAME_MARGIN, _CELL_MARGIN = 120, 16  # in pixels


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
    runs = list(map(to_entry, history.client.search_runs([experiment], max_results=_RUNS_READ)))
    trials = [run for run in runs if run.tags.get(KIND) == TRIAL and "metric" in run.tags]
    metric = trials[0].tags["metric"] if trials else "accuracy"
    counts = Counter(name for trial in trials for name in trial.metrics)
    score = max(f"cv/{metric}", f"test/{metric}", key=counts.__getitem__)
    part, is_ascending = score.partition("/")[0], metric in LOWER_IS_BETTER
    usual = ["mae", "r2"] if counts[f"{part}/mae"] else ["accuracy", "f1_macro", "auroc"]
    wanted = [*(f"{part}/{name}" for name in usual), f"test/{metric}"]
    others = [name for name in dict.fromkeys(wanted) if counts[name] and name != score]
    varied = _telling_settings(trials)
    columns = [
        *_columns("metrics", [score]),
        *_columns("tags", _telling_tags(runs)),
        *_columns("metrics", others),
        *_columns("params", list(dict.fromkeys(["model", *varied, "vectorizer"]))),
        _DATA_COLUMN,
    ]
    (sweep_column,) = _columns("tags", [SWEEP_NAME])
    widths = {
        _NAME_COLUMN: _width([run.name for run in runs], _NAME_MARGIN),
        sweep_column: _width([run.tags.get(SWEEP_NAME, "") for run in runs], _CELL_MARGIN),
    }
    state: dict[str, Any] = {
        "selectedColumns": columns,
        "columnOrder": [_NAME_COLUMN, *columns],
        "orderByKey": columns[0],
        "orderByAsc": is_ascending,
        "columnWidths": widths,
        "runsPinned": runs_to_pin(history, experiment, runs, score),
        "runsHiddenMode": "SHOW_ALL",
        **_charts(score, varied, counts, _range_of_losses(runs)),
        **_grouped_by_data({run.tags.get(DATA_NAME) for run in runs}, is_ascending),
    }
    return View(experiment, state)


def _width(cells: list[str], margin: int) -> int:
    """Of a column, in pixels."""
    fewest, most = _CHARACTERS_SHOWN
    return margin + 7 * min(max([fewest, *map(len, cells)]), most)


def _telling_settings(trials: list[Entry]) -> list[str]:
    """Those that vary within a sweep, or among single runs on one data set. The latest first."""
    together = defaultdict(list)
    for trial in trials:
        together[trial.tags.get(PARENT), trial.tags.get(DATA_NAME)].append(trial.params)
    within = [key for params in together.values() for key in varying(params)]
    across = [key for key in varying([t.params for t in trials]) if not key.startswith("dataset")]
    return list(dict.fromkeys(within + across[:_SETTINGS_SHOWN]))[: 2 * _SETTINGS_SHOWN]


def _telling_tags(runs: list[Entry]) -> list[str]:
    """Which sweep a trial is of, if there are several; and what came of a failure or a check."""
    n_sweeps = len({run.tags[SWEEP_NAME] for run in runs if SWEEP_NAME in run.tags})
    needed = {SWEEP_NAME: n_sweeps > 1, OUTCOME: any(OUTCOME in run.tags for run in runs)}
    return [tag for tag, is_needed in needed.items() if is_needed]


def shared_path(history: History, view: View) -> str:
    """Store the view on the server, if this user may, and return its path there."""
    with if_permitted():
        history.client.set_experiment_tag(view.experiment, _VIEW_TAG, json.dumps(view.state))
    if _VIEW_TAG not in history.client.get_experiment(view.experiment).tags:
        return view.path
    return f"{view.path}&viewStateShareKey={_VIEW}"


def _range_of_losses(runs: list[Entry]) -> dict[str, float]:
    """If a run diverged: that of the others, which it would flatten. In powers of ten."""
    finished = [run for run in runs if OUTCOME not in run.tags]
    losses = [run.metrics[name] for run in finished for name in _CURVES if run.metrics.get(name)]
    if not losses or not any(run.tags.get(OUTCOME) == "diverged" for run in runs):
        return {}
    return {"yMin": math.log10(min(losses) / 2), "yMax": math.log10(10 * max(losses))}


def _charts(
    score: str, settings: list[str], counts: Counter[str], losses: dict[str, float]
) -> dict[str, Any]:
    charts: list[dict[str, Any]] = []
    line = {"type": "LINE", "lineSmoothness": 0, "useGlobalXaxisKey": False}
    for key in settings[:_SETTINGS_CHARTED]:
        if counts[SETTING + key]:
            # A scatter plot has no log axis, so each run is a line of one point.
            x_axis = {"xAxisKey": "metric", "selectedXAxisMetricKey": SETTING + key}
            y_axis = {"metricKey": score, "scaleType": "linear", "displayPoints": True}
            charts.append(line | x_axis | y_axis | {"xAxisScaleType": "log"})
        else:
            axes = {
                "xaxis": {"key": key, "type": "PARAM"},
                "yaxis": {"key": score, "type": "METRIC"},
            }
            charts.append({"type": "SCATTER", **axes})
    for curve in [name for name in _CURVES if counts[name]]:
        scales = {"xAxisKey": "step", "xAxisScaleType": "linear", "scaleType": "log"}
        charts.append(line | {"metricKey": curve, "range": losses} | scales)
    charts.append({"type": "BAR", "metricKey": score})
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


def _grouped_by_data(names: set[str | None], is_ascending: bool) -> dict[str, Any]:
    """Scores on different data must not be ranked together. A group's row shows its best."""
    if len(names - {None}) < 2:
        return {"groupBy": None}
    by_data = {"mode": "tag", "groupByData": DATA_NAME}
    return {
        "groupBy": {
            "aggregateFunction": "min" if is_ascending else "max",
            "groupByKeys": [by_data],
        },
        "groupsExpanded": {f"tag.{DATA_NAME}.{name}": True for name in names if name},
        "useGroupedValuesInCharts": False,
    }


def _columns(kind: str, names: Sequence[str]) -> list[str]:
    return [f"{kind}.`{name}`" for name in names]
