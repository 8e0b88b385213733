"""An MLflow app plugin for `textclf ui`: MLflow's own app, with one more page.

MLflow drops a shared view on a reload. This page is on the same origin, so it can put the view
where the browser keeps a user's own, and then opens the runs table.
"""

import os
from dataclasses import asdict
from typing import Any

import jinja2
from mlflow import MlflowClient

from textclf.tracking.connection import Connection
from textclf.tracking.reading.history import History
from textclf.tracking.view import view_of

APP_NAME, PATH, EXPERIMENT_VARIABLE = "textclf", "/textclf", "TEXTCLF_EXPERIMENT"
_PAGE = """<!doctype html><meta charset="utf-8"><title>textclf</title><script>
const view = {{ view|tojson }}, ours = view.state;
const key = `MLflowLocalStorage-1.1-ExperimentPage-["${view.experiment}"]-ReactComponentState`;
const theirs = JSON.parse(localStorage.getItem(key) || "{}");
const state = {...theirs, ...ours};
// Columns, charts, sections and pins that the user added stay.
state.selectedColumns = [...new Set([...ours.selectedColumns, ...(theirs.selectedColumns || [])])];
const isTheirs = one => !one.uuid.startsWith("textclf");
for (const list of ["compareRunCharts", "compareRunSections"])
  state[list] = [...ours[list], ...(theirs[list] || []).filter(isTheirs)];
const pinnedBefore = JSON.parse(localStorage.getItem(`${key}-textclf`) || "[]");
const theirPins = (theirs.runsPinned || []).filter(run => !pinnedBefore.includes(run));
state.runsPinned = [...new Set([...ours.runsPinned, ...theirPins])];
localStorage.setItem(`${key}-textclf`, JSON.stringify(ours.runsPinned));
localStorage.setItem(key, JSON.stringify(state));
// MLflow's own links drop the mode from the address, and its default hides the registry.
localStorage.setItem("mlflow.workflowType_v1", '"machine_learning"');
// The assistant's panel would open by itself, and cover the scores.
localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
const order = new URLSearchParams({orderByKey: ours.orderByKey, orderByAsc: ours.orderByAsc});
const mode = location.search === "?charts" ? "CHART" : "TABLE";
location.replace(`${view.path}&${order}&compareRunsMode=${mode}`);
</script>"""


def create_app() -> Any:
    """The entry point that `mlflow server --app-name textclf` calls."""
    from mlflow.server import app
    from mlflow.server.fastapi_app import create_fastapi_app

    app.add_url_rule(PATH, APP_NAME, _page)
    return create_fastapi_app(app)


def _page() -> str:
    """Made at each visit, so that it suits the runs that were logged since the server started."""
    uri = os.environ["MLFLOW_BACKEND_STORE_URI"]
    history = History(Connection(MlflowClient(uri, uri), uri, None))
    view = view_of(history, history.experiment_id(os.environ[EXPERIMENT_VARIABLE] or None))
    return jinja2.Template(_PAGE).render(view=asdict(view) | {"path": view.path})
