import ast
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
    assert model.predict(pd.DataFrame({"text": []})).empty
    with pytest.raises(textclf.TextclfError, match="Several columns need their names"):
        model.predict([[f"id{n}", text] for n, text in enumerate(TEXTS)])

    def predict(params):
        return mlflow.pyfunc.load_model(f"runs:/{run_id}/model").predict(TEXTS)

    assert predict({"of the caller": 1})["prediction"].tolist() == LABELS
    for given in {"text": TEXTS}, frame.assign(subject=float("nan")), frame.astype("category"):
        assert model.predict(given)["prediction"].tolist() == LABELS
    with pytest.raises(textclf.TextclfError, match="column named text"):
        model.predict(pd.DataFrame({"message": TEXTS}))
    assert model.predict(frame[::-1]).index.tolist() == [2, 1, 0]
    assert model.predict(["zzzz", "my", "refund my order"])["flag"].tolist() == [
        "no_known_terms",
        "unfamiliar",
        "",
    ]
    mlflow.register_model(f"runs:/{run_id}/model", "router")
    for reference in run_id, run_id[:8], f"runs:/{run_id}/model", "models:/router/1":
        assert textclf.load(reference).predict(TEXTS) == LABELS
    with pytest.raises(textclf.TextclfError, match="no model at"):
        textclf.load("models:/nothing/1")


def logged_model():
    return next(Path("mlruns/artifacts/models").glob("*/artifacts")).resolve()


@pytest.mark.slow
def test_the_model_hides_no_installed_textclf_and_takes_no_lock_file():
    Path("uv.lock").touch()
    Path("pyproject.toml").touch()
    textclf.train(model="mnb")
    assert not list(logged_model().glob("*.lock"))
    program = (
        f"import mlflow; mlflow.pyfunc.load_model({str(logged_model())!r}); "
        "import textclf; print(textclf.train.__module__, textclf.__file__)"
    )
    module, file = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert module == "textclf.api.training" and not Path(file).is_relative_to(Path.cwd())


def test_the_requirements_cover_all_that_predicting_can_import(trained):
    (code,) = (logged_model() / "code").iterdir()
    waiting, seen, outside = ["inference.pyfunc"], set(), set()
    while waiting:
        path = code.joinpath(*(name := waiting.pop()).split(".")).with_suffix(".py")
        assert path.exists() or path.parent.is_dir(), name
        if name in seen or not path.exists():
            continue
        seen.add(name)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                outside |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                root, _, module = node.module.partition(".")
                if root != code.name:
                    outside.add(root)
                elif code.joinpath(*module.split(".")).is_dir():
                    waiting += [f"{module}.{alias.name}" for alias in node.names]
                else:
                    waiting.append(module)
    of_other_models = {"huggingface_hub", "onnxruntime", "tokenizers", "platformdirs", "skops"}
    of_other_models |= {"onnx", "google", "safetensors"}
    of_training = {"sklearn", "psutil"}  # the stop list, and the memory limit
    needed = outside - set(sys.stdlib_module_names) - of_other_models - of_training
    listed = {
        line.partition("==")[0]
        for line in (logged_model() / "requirements.txt").read_text().split()
    }
    assert "rich" in needed <= listed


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
        assert "column named text" in str(post({"dataframe_records": [{"message": "refund"}]}))
        answer = requests.post(
            f"http://127.0.0.1:{port}/invocations",
            f'text\n"{TEXTS[0]}"\n',
            headers={"Content-Type": "text/csv"},
        )
        assert answer.json()["predictions"][0]["prediction"] == LABELS[0]
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()


@pytest.mark.slow
def test_spark_gives_it_texts_by_position_or_by_name(trained, monkeypatch):
    sql = pytest.importorskip("pyspark.sql", reason="needs the integration extra, and Java")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    with sql.SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark:
        rows = [(n, None if n else "Hello", text) for n, text in enumerate(TEXTS)]
        frame = spark.createDataFrame(rows, "id long, subject string, body string")
        udf = mlflow.pyfunc.spark_udf(spark, str(logged_model()), env_manager="local")
        calls = (
            udf("body"),
            udf("subject", "body"),
            udf(sql.functions.struct("id", "subject", "body")),
        )
        for row, label in zip(frame.select(*calls).collect(), LABELS, strict=True):
            assert [answer.prediction for answer in row] == [label] * 3
        with pytest.raises(Exception, match="only text columns"):
            frame.select(udf("id", "body")).collect()
