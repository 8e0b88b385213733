import csv
import io
import json
import subprocess
import sys
from datetime import datetime
from functools import partial
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from tests.e2e.queries import LABELS, TEXTS
from tests.helpers import (
    outcome,
    read_csv,
    tagged_tickets,
    tickets,
    write_csv,
)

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
        for row in out[:3]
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
    rows = [row for row in read_csv("out.csv") if row["flag"] in ("", "abstained")]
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
