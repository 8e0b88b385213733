"""Links into the MLflow UI, and the view of the runs table that they open."""

import json
from collections.abc import Sequence
from typing import Any

from textclf.evaluation.comparison import varying
from textclf.evaluation.metrics import LOWER_IS_BETTER
from textclf.tracking.history import History, if_permitted
from textclf.tracking.location import is_server, shown_uri
from textclf.tracking.records import KIND, TRIAL

_VIEW = "textclf"
_VIEW_TAG = f"mlflow.sharedViewState.{_VIEW}"
_MODE = "workflowType=machine_learning"  # without it, the UI opens on its page for traces
_RUNS_READ, _SETTINGS_SHOWN = 300, 6
_ALWAYS = "dataset", "model", "vectorizer", "optimizer"


def run_link(uri: str, experiment: str, run_id: str) -> str | None:
    """The address of a run's page, if the store is a server."""
    if not is_server(uri):
        return None
    return f"{shown_uri(uri).rstrip('/')}/#/experiments/{experiment}/runs/{run_id}?{_MODE}"


def publish_view(history: History, experiment: str) -> str:
    """Store a sorted table with our columns, and return its path on the server.

    MLflow does not document this format; a browser test guards it.
    """
    runs = history.client.search_runs([experiment], max_results=_RUNS_READ)
    trials = [
        run.data for run in runs if run.data.tags.get(KIND) == TRIAL and "metric" in run.data.tags
    ]
    metric = trials[0].tags["metric"] if trials else "accuracy"
    settings = [
        key for key in varying([trial.params for trial in trials]) if not key.startswith("dataset.")
    ]
    params = list(dict.fromkeys([*_ALWAYS, *settings[:_SETTINGS_SHOWN]]))
    scores = list(
        dict.fromkeys(
            [f"cv/{metric}", "cv/accuracy", "cv/f1_macro", f"test/{metric}", "time/total"]
        )
    )
    state: dict[str, Any] = {
        "selectedColumns": [*_columns("metrics", scores), *_columns("params", params)],
        "orderByKey": _columns("metrics", scores)[0],
        "orderByAsc": metric in LOWER_IS_BETTER,
    }
    path = f"/#/experiments/{experiment}/runs?{_MODE}"
    with if_permitted():
        history.client.set_experiment_tag(experiment, _VIEW_TAG, json.dumps(state))
    if _VIEW_TAG not in history.client.get_experiment(experiment).tags:
        return path
    return f"{path}&viewStateShareKey={_VIEW}"


def _columns(kind: str, names: Sequence[str]) -> list[str]:
    return [f"{kind}.`{name}`" for name in names]
