"""`textclf predict` on a table in parts."""

from pathlib import Path

import pandas as pd
import pytest

import textclf
from tests.helpers import ticket_table, write_parts


@pytest.fixture
def parts():
    for name, model in ("first", "mnb"), ("second", "cnb"):
        textclf.TextClassifier(model=model).fit(*ticket_table().T.values).model_.save(name)
    return write_parts(ticket_table())


def scored(folder="scored"):
    return pd.concat(map(pd.read_csv, sorted(Path(folder).glob("*.csv"))), ignore_index=True)


@pytest.mark.parametrize("executor", ["local", pytest.param("dask", marks=pytest.mark.slow)])
def test_each_part_gets_what_one_file_would(command, parts, executor):
    if executor == "dask":
        pytest.importorskip("distributed", reason="needs the dask extra")
    assert command("predict", "first", parts, "-o", "all.csv", "--top-k", "2")[0] == 0
    options = "--executor", executor, "--top-k", "2"
    code, _, said = command("predict", "first", f"{parts}/*.csv", "-o", "scored/", *options)
    assert code == 0 and "600 rows" in said
    assert {p.name for p in Path("scored").glob("part*")} == {p.name for p in Path(parts).iterdir()}
    pd.testing.assert_frame_equal(scored(), pd.read_csv("all.csv"))


def test_a_second_run_does_only_what_is_missing_or_changed(command, parts):
    arguments = "predict", "first", parts, "-o", "scored/"
    command(*arguments)
    whole = scored()
    Path("scored/part-1.csv").unlink()
    assert "1 predicted, 3 done before" in command(*arguments)[2]
    pd.testing.assert_frame_equal(scored(), whole)
    ticket_table()[:5].to_csv(f"{parts}/part-3.csv", index=False)
    assert "1 predicted, 3 done before" in command(*arguments)[2]
    assert len(scored()) == 455


def test_a_faulty_part_leaves_no_half_of_its_output(command, parts):
    Path(parts, "part-2.csv").write_text("body\nhello\n", "utf-8")
    code, _, said = command("predict", "first", parts, "-o", "scored/")
    assert code and "part-2.csv" in said
    assert not Path("scored/part-2.csv").exists()


@pytest.mark.parametrize("other", [["second"], ["first", "--top-k", "2"]])
def test_two_models_results_are_never_mixed(command, parts, other):
    command("predict", "first", parts, "-o", "scored/")
    Path("scored/part-1.csv").unlink()
    code, _, said = command("predict", *other, parts, "-o", "scored/")
    assert code and "another model" in said
    assert not Path("scored/part-1.csv").exists()


def test_the_input_is_never_replaced(command, parts):
    code, _, said = command("predict", "first", f"{parts}/*.csv", "-o", parts)
    assert code and "among the input's parts" in said
