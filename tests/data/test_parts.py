"""Tables that are kept in parts, some of which may be stale."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.helpers import corpus, outcome, read_csv
from textclf.base.errors import DataError

ROWS = pd.DataFrame({"text": [f"text {n}" for n in range(12)], "label": ["a", "b", "c"] * 4})


def test_part_2_comes_before_part_10():
    Path("parts").mkdir()
    for n in range(12):
        ROWS[n : n + 1].to_parquet(f"parts/part.{n}.parquet")
    assert corpus(dataset="parts").texts.tolist() == ROWS.text.tolist()


def test_a_stale_index_gives_no_row_anothers_id(command):
    indexed = pa.Table.from_pandas(ROWS.set_axis(pd.RangeIndex(100, 112, name="id")))
    outcome(cv__folds=0).predictor.save("model")
    for table, ids in (indexed, ["100", "101"]), (indexed.slice(5), [None, None]):
        parquet.write_table(table, "rows.parquet")
        command("predict", "model", "rows.parquet", "-o", "out.csv")
        assert [row.get("id") for row in read_csv("out.csv")[:2]] == ids


def test_a_delta_table_is_read_without_its_deleted_rows():
    deltalake = pytest.importorskip("deltalake", reason="needs the integration extra")
    deltalake.write_deltalake("table", ROWS, partition_by="label")
    deltalake.DeltaTable("table").delete("text = 'text 3' or label = 'c'")
    current = deltalake.DeltaTable("table").to_pandas()
    assert sorted(corpus(dataset="table").texts.tolist()) == sorted(current.text)
    assert len(current) == 7
    min(Path("table/_delta_log").glob("*.json")).unlink()
    with pytest.raises(DataError, match="starts from a checkpoint"):
        corpus(dataset="table")


def test_a_table_whose_log_is_not_read_is_refused():
    for folder in "table/data", "table/metadata":
        Path(folder).mkdir(parents=True)
    ROWS.to_parquet("table/data/0.parquet")
    Path("table/metadata/v1.metadata.json").touch()
    for path in "table", "table/data":
        with pytest.raises(DataError, match="Iceberg"):
            corpus(dataset=path)
