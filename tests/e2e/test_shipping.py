import csv
import io
import json
import os
import subprocess
import sys
from datetime import datetime
from functools import partial
from pathlib import Path

import mlflow
import numpy as np
import openpyxl
import pandas as pd
import psutil
import pytest
import requests

import textclf
from tests.helpers import (
    SAMPLE,
    history,
    outcome,
    read_csv,
    runs,
    tagged_tickets,
    tickets,
    wait_until,
    write_csv,
)
from textclf.tracking.server import free_port

TEXTS = ["I was charged twice", "where is my parcel", "I forgot my password"]
LABELS = ["billing", "shipping", "account"]
FORMULAS = ["=HYPERLINK(1)", "+cmd", "-2+3", "@SUM(A1)", " =1", "\t=1", "{=A1}", "<r>x</r>"]


def test_predict_keeps_rows_and_columns_and_flags_unknown_texts(trained, command):
    rows = [
        ("id", "BODY", "prediction", "Subject"),
        *((f"0{n}", t, "old", "") for n, t in enumerate(TEXTS)),
        (),
        ("x", "zzzz", "", ""),
    ]
    code, _, errors = command(
        "predict", "model", write_csv("in.csv", rows, delimiter=";"), "-o", "out.csv", "--top-k", 2
    )
    out = read_csv("out.csv")
    assert code == 0 and "1 no known terms" in errors and "1 empty" in errors
    assert [
        (row["id"], row["prediction_input"], row["prediction"], row["flag"]) for row in out[:3]
    ] == [(f"0{n}", "old", label, "") for n, label in enumerate(LABELS)]
    assert out[3]["flag"] == "no_known_terms" and len(out) == 4
    assert all(
        row["top_1"] == row["prediction"] != row["top_2"]
        and row["top_1_probability"] == row["confidence"]
        for row in out
    )


def test_a_cell_that_reads_text_is_no_header_and_a_sentence_is_no_table(command):
    outcome(dataset=tickets()).predictor.save("model")
    write_csv("in.csv", [("id", "message", "channel"), (1, "refund", "text"), (2, "late", "email")])
    assert "has no column 'text'" in command("predict", "model", "in.csv")[2]
    Path("in.txt").write_text("Text, call or email me\nparcel late\n")
    assert command("predict", "model", "in.txt", "--to", "jsonl")[1].count("\n") == 2


def test_a_model_of_a_headerless_file_reads_its_like_and_plain_lines(command):
    write_csv("rows", zip(tickets()[1], tickets()[0], strict=True), delimiter="\t")
    outcome(dataset="rows", text=1, label=0).predictor.save("model")
    write_csv("new", zip(LABELS, TEXTS, strict=True), delimiter="\t")
    Path("lines.txt").write_text("\n".join(TEXTS))
    for name, column in ("new", "column_1"), ("lines.txt", "text"):
        command("predict", "model", name, "-o", "out.csv")
        assert [row[column] for row in read_csv("out.csv")] == TEXTS
    assert "3 rows read" in command("evaluate", "model", "new")[1]


def test_a_workbooks_dates_and_truth_values_keep_their_types(trained, command):
    book, cells = openpyxl.Workbook(), ["refund", datetime(2024, 1, 2, 3, 4), True, 7, 0.25]
    for row in [*"abcde"], cells:
        book.active.append(row)
    book.save("in.xlsx")
    command("predict", "model", "in.xlsx", "--text", "a", "-o", "out.xlsx")
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[2]][:5] == cells


def test_predict_from_standard_input_keeps_blank_lines(trained):
    output = subprocess.check_output(
        [sys.executable, "-m", "textclf", "predict", "model"],
        input=f"{TEXTS[0]}, again\n\n{TEXTS[1]}".encode(),
    )
    rows = list(csv.DictReader(io.StringIO(output.decode())))
    assert [row["text"] for row in rows] == [f"{TEXTS[0]}, again", "", TEXTS[1]] and rows[2][
        "prediction"
    ] == "shipping"


def test_no_copied_text_runs_as_a_formula_and_the_other_formats_are_exact(trained, command):
    cells = [*FORMULAS, "-1", "+1.5", "007"]
    write_csv("in.csv", [("=head", "text"), *((cell, "refund") for cell in cells)])
    for suffix in "csv", "xlsx", "jsonl", "parquet":
        assert (
            command("predict", "model", "in.csv", "--text", "text", "-o", f"out.{suffix}")[0] == 0
        )
    assert [row["'=head"] for row in read_csv("out.csv")] == [
        *(f"'{cell}" for cell in FORMULAS[:6]),
        *cells[6:],
    ]
    column = openpyxl.load_workbook("out.xlsx").active["A"]
    assert [cell.value for cell in column] == [
        "=head",
        *FORMULAS,
        -1,
        "+1.5",
        "007",
    ] and "f" not in {cell.data_type for cell in column}
    assert [
        json.loads(line)["=head"] for line in Path("out.jsonl").read_text().splitlines()
    ] == cells
    assert pd.read_parquet("out.parquet")["=head"].tolist() == cells


def test_typed_columns_pass_through_json_lines_exactly(trained, command):
    records = [
        {"text": "refund", "n": 1, "any": 1, "deep": {"a": [1]}, "big": 2**70},
        {"text": "late", "n": 2.5, "any": "one", "deep": {"b": None}, "big": None},
    ]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, records)))
    lines = command("predict", "model", "in.jsonl", "--text", "text", "--to", "jsonl")[
        1
    ].splitlines()
    assert [
        json.dumps({key: json.loads(line)[key] for key in records[0]}) for line in lines
    ] == list(map(json.dumps, records))


def test_a_failed_prediction_leaves_the_old_output_and_the_input(trained, command):
    Path("out.csv").write_text("earlier")
    write_csv("in.csv", [("note", "other"), ("hello", "x")])
    code, _, errors = command("predict", "model", "in.csv", "-o", "out.csv")
    assert code == 1 and "--text note" in errors and Path("out.csv").read_text() == "earlier"
    assert "would replace the input" in command("predict", "model", "in.csv", "-o", "in.csv")[2]


def test_precision_abstains_on_the_least_sure(trained, command):
    Path("in.txt").write_text("\n".join(text.replace("\n", " ")[:25] for text in tickets()[0]))
    command("predict", "model", "in.txt", "--precision", 0.9, "-o", "out.csv")
    rows = [row for row in read_csv("out.csv") if row["flag"] != "no_known_terms"]
    kept, withheld = (
        [float(row["confidence"]) for row in rows if bool(row["prediction"]) == want]
        for want in (True, False)
    )
    assert max(withheld) < min(kept)
    assert "between 0 and 1" in command("predict", "model", "in.txt", "--precision", 95)[2]


def test_other_columns_keep_their_types(trained, command):
    frame = pd.DataFrame(
        {"subject": "", "body": TEXTS, "zip": ["12345", "01234", "90210"], "price": [1.5, 2, None]}
    )
    frame.to_excel("in.xlsx", index=False)
    for kind, read in (
        ("parquet", pd.read_parquet),
        ("xlsx", partial(pd.read_excel, dtype=object, engine="openpyxl")),
    ):
        command("predict", "model", "in.xlsx", "-o", f"out.{kind}")
        out = read(f"out.{kind}")
        assert out["zip"].tolist() == frame["zip"].tolist() and out["price"][0] == 1.5
    frame.index = pd.RangeIndex(100, 103, name="ticket")
    frame.assign(extra=[{"a": [float("inf")], "b": b"\xff"}] * 3).to_parquet("in.parquet")
    last = json.loads(
        command("predict", "model", "in.parquet", "--to", "jsonl")[1].splitlines()[-1]
    )
    assert (last["ticket"], last["extra"]) == (102, {"a": [None], "b": "/w=="})


def test_a_column_that_the_output_cannot_hold_is_named(trained, command):
    Path("in.jsonl").write_text('{"subject": "", "body": "late parcel", "meta": {}}')
    code, _, error = command("predict", "model", "in.jsonl", "-o", "out.parquet")
    assert code == 1 and "'meta'" in error and not Path("out.parquet").exists()


def test_evaluate_scores_and_gates(command):
    texts, labels = tickets()
    data = {"dataset": (texts[300:], labels[300:]), "test": (texts[:300], labels[:300])}
    good, weak = outcome(**data, model__C=10), outcome(**data, dataset__train_fraction=0.15)
    good.predictor.save("good")
    weak.predictor.save("weak")
    write_csv(
        "labelled.csv",
        [("text", "label"), *zip(texts[:300], map(str.upper, labels[:300]), strict=True)],
    )
    assert all(
        f"{value:.4f}" in command("evaluate", "good", "labelled.csv")[1]
        for value in good.test.values.values()
    )
    code, output, _ = command(
        "evaluate", "weak", "labelled.csv", "--against", "good", "--fail-if", "worse"
    )
    assert code == 3 and "is worse than" in output and "class that got worse" in output
    codes = [
        command("evaluate", "good", "labelled.csv", "--against", other, "--fail-if", rule)[0]
        for other in ("weak", "good")
        for rule in ("worse", "not-better")
    ]
    assert codes == [0, 0, 0, 3]


def test_a_baseline_is_scored_on_its_own_columns(command):
    rows = read_csv(SAMPLE)
    write_csv("held.csv", [rows[0].keys(), *(row.values() for row in rows[:300])])
    for column in "subject", "body":
        outcome(dataset=rows[300:], text=column, label="queue", model="svm").predictor.save(column)
    truth = [row["queue"] for row in rows[:300]]
    scores = [
        np.mean(np.array(textclf.load(own).predict([row[own] for row in rows[:300]])) == truth)
        for own in ("subject", "body")
    ]
    output = command("evaluate", "subject", "held.csv", "--against", "body")[1]
    line = next(line for line in output.splitlines() if line.startswith("accuracy"))
    assert line.split()[1::3] == [f"{score:.4f}" for score in scores]


def test_a_model_of_a_headerless_file_keeps_sentences_whole(command):
    write_csv("bare.csv", zip(*tickets()[::-1], strict=True))
    outcome(dataset="bare.csv", text=1, label=0).predictor.save("model")
    Path("in.txt").write_text("My parcel is late, hello\nMy invoice is wrong, hello\n")
    assert 'late, hello",shipping' in command("predict", "model", "in.txt")[1]
    Path("in.txt").write_text("x,My parcel is late\ny,My invoice is wrong\n")
    _, output, notes = command("predict", "model", "in.txt")
    assert "x,My parcel is late,shipping" in output and "--format lines" in notes


def test_explain(trained, command):
    lines = command("explain", "model", "my parcel never arrived", "--top", 2)[1].splitlines()
    values = [float(line.split()[-1]) for line in lines[3:]]
    assert (
        lines[0].startswith("shipping")
        and lines[3].startswith("parcel")
        and sum(values[:-1]) == pytest.approx(values[-1], abs=1e-3)
    )
    assert "invoice" in command("explain", "model", "--label", "billing")[1]
    assert "Did you mean billing" in command("explain", "model", "--label", "biling")[2]


def test_multilabel_predictions_are_lists(command):
    outcome(dataset=tagged_tickets()).predictor.save("model")
    Path("in.txt").write_text("Where is my parcel and its tracking number?")
    assert json.loads(command("predict", "model", "in.txt", "--to", "jsonl")[1])["prediction"] == [
        "question",
        "shipping",
    ]


def test_a_multilabel_abstention_is_null(command):
    outcome(dataset=tagged_tickets()).predictor.save("model")
    Path("in.txt").write_text("parcel")
    _, output, errors = command("predict", "model", "in.txt", "--to", "jsonl", "--precision", 0.999)
    assert json.loads(output)["prediction"] is None and "do not support" in errors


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


def test_audit_finds_what_was_planted(command):
    texts, labels = tickets()
    rows = [
        (f"{text} autotagged" if label == "sales" else text, label)
        for text, label in zip(texts, labels, strict=True)
    ]
    long = max(range(600), key=lambda row: len(texts[row]))
    planted = [
        (rows[1][0].upper(), "billing"),
        (f"{rows[long][0]} thanks", labels[long]),
        ("", "sales"),
        ("=1+1 password login reset, locked out of my account", "shipping"),
    ]
    write_csv("data.csv", [("body", "queue"), *rows, *planted])
    write_csv("test.csv", [("body", "queue"), rows[5], ("fresh", "sales")])
    code, output, _ = command(
        "audit",
        "data.csv",
        "--text",
        "body",
        "--label",
        "queue",
        "--test",
        "test.csv",
        "-o",
        "a.html",
    )
    assert code == 0 and "autotagged" in output and Path("a.html").exists()
    assert "3 602" in [row["rows"] for row in read_csv("a-conflicts.csv")]
    assert (str(long + 2), "603") in [
        (row["row"], row["other row"]) for row in read_csv("a-near-duplicates.csv")
    ]
    assert [(row["test row"], row["training row"]) for row in read_csv("a-overlap.csv")] == [
        ("2", "7")
    ]
    assert read_csv("a-dropped.csv")[0]["row"] == "604"
    suspect = next(row for row in read_csv("a-suspects.csv")[:3] if row["row"] == "605")
    assert suspect["suggested"] == "account" and suspect["text"].startswith("'=")
    assert "--text body" in command("audit", "data.csv")[2]
