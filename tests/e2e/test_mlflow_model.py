import os
import subprocess
import sys
from pathlib import Path

import mlflow
import pandas as pd
import psutil
import pytest
import requests

import textclf
from tests.e2e.queries import LABELS, TEXTS
from tests.helpers import (
    history,
    runs,
    wait_until,
)
from textclf.tracking.server import free_port


def test_it_is_a_real_mlflow_model(trained, monkeypatch):
    run_id, uri = runs()[0].info.run_id, history().connection.uri
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    model = mlflow.pyfunc.load_model(f"runs:/{run_id}/model")
    frame = pd.DataFrame({"id": [1, 2, 3], "body": TEXTS, "subject": ["", None, ""]})
    for given in TEXTS, pd.Series(TEXTS), pd.DataFrame({"text": TEXTS}), frame:
        assert model.predict(given)["prediction"].tolist() == LABELS
    with pytest.raises(textclf.TextclfError, match="subject, body"):
        model.predict(frame.rename(columns={"body": "Body"}))
    assert model.predict([]).empty
    assert model.predict(frame[::-1]).index.tolist() == [2, 1, 0]
    assert model.predict(["zzzz", "refund"])["flag"].tolist() == ["no_known_terms", ""]
    mlflow.register_model(f"runs:/{run_id}/model", "router")
    for reference in run_id, run_id[:8], f"runs:/{run_id}/model", "models:/router/1":
        assert textclf.load(reference).predict(TEXTS) == LABELS
    with pytest.raises(textclf.TextclfError, match="no model at"):
        textclf.load("models:/nothing/1")


def logged_model():
    return next(Path("mlruns/artifacts/models").glob("*/artifacts")).resolve()


@pytest.mark.slow
def test_mlflow_serves_it_over_http(trained, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    port = free_port(0)
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "models",
        "serve",
        "-m",
        logged_model(),
        "--env-manager",
        "local",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    server = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def post(body):
        try:
            return requests.post(
                f"http://127.0.0.1:{port}/invocations", json=body, timeout=60
            ).json()
        except requests.ConnectionError:
            return None

    try:
        wait_until(lambda: post({"inputs": TEXTS}))
        records = [{"subject": "", "body": text} for text in TEXTS]
        for body in (
            {"inputs": TEXTS},
            {"dataframe_records": records},
            {"instances": records},
            {"inputs": {"text": TEXTS}},
            {"dataframe_split": {"columns": ["text"], "data": [[t] for t in TEXTS]}},
        ):
            answer = post(body)
            assert [row["prediction"] for row in answer.get("predictions", [])] == LABELS, (
                body,
                answer,
            )
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()


@pytest.mark.slow
@pytest.mark.skipif(
    not os.environ.get("TEXTCLF_TEST_DOWNLOADS"),
    reason="installs packages: set TEXTCLF_TEST_DOWNLOADS=1",
)
def test_the_logged_model_loads_where_textclf_is_not_installed(trained):
    requirements = logged_model() / "requirements.txt"
    assert "textclf" not in requirements.read_text()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "clean"], check=True)
    python = next(Path("clean").resolve().glob("*/python"))
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "-q",
            "--no-compile",
            "-r",
            requirements,
        ],
        check=True,
    )
    program = (
        "import mlflow; "
        f"print(*mlflow.pyfunc.load_model({str(logged_model())!r}).predict({TEXTS})['prediction'])"
    )
    assert subprocess.check_output([python, "-I", "-c", program], text=True).split() == LABELS
