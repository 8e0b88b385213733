"""An MLflow app plugin for `textclf ui`: MLflow's own app, with one more page.

MLflow drops a shared view on a reload. This page is on the same origin, so it can put the view
where the browser keeps a user's own, and then opens the runs table.
"""

import json
import os
from typing import Any

import jinja2

APP_NAME, PATH, VIEW_VARIABLE = "textclf", "/textclf", "TEXTCLF_VIEW"
_PAGE = """<!doctype html><meta charset="utf-8"><title>textclf</title><script>
const view = {{ view|tojson }}, ours = view.state;
const key = `MLflowLocalStorage-1.1-ExperimentPage-["${view.experiment}"]-ReactComponentState`;
const theirs = JSON.parse(localStorage.getItem(key) || "{}");
const state = {...theirs, ...ours};
// Columns, charts and sections that the user added stay.
state.selectedColumns = [...new Set([...ours.selectedColumns, ...(theirs.selectedColumns || [])])];
const isTheirs = one => !one.uuid.startsWith("textclf");
for (const list of ["compareRunCharts", "compareRunSections"])
  state[list] = [...ours[list], ...(theirs[list] || []).filter(isTheirs)];
localStorage.setItem(key, JSON.stringify(state));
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

    page = jinja2.Template(_PAGE).render(view=json.loads(os.environ[VIEW_VARIABLE]))
    app.add_url_rule(PATH, APP_NAME, lambda: page)
    return create_fastapi_app(app)
