import bz2
import gzip
import json
import lzma
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.samples import HEADER, LAYOUTS, RECORDS, ROWS, pairs, read, write_sheets
from tests.helpers import corpus, write_csv
from textclf.base.errors import DataError
from textclf.data.tables import decoding
from textclf.data.tables.columns import as_strings
from textclf.data.tables.reader import read_tables
from textclf.data.tables.table import ReadOptions, Wanted


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("separator", ",;\t|")
def test_layouts_and_separators(layout, separator):
    loaded = corpus(dataset=write_csv("data.csv", LAYOUTS[layout], delimiter=separator))
    assert pairs(loaded) == ROWS
    assert loaded.accounts[0].read == len(LAYOUTS[layout]) - 1
    assert [LAYOUTS[layout][number - 1][0] for number in loaded.row_numbers] == [
        text for text, _ in ROWS
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_encodings(encoding, ending):
    assert (
        pairs(
            corpus(
                dataset=write_csv(
                    "a (1) é.csv", LAYOUTS["plain"], encoding=encoding, lineterminator=ending
                )
            )
        )
        == ROWS
    )


def test_every_format_gives_the_same_corpus():
    plain = Path(write_csv("data.csv", LAYOUTS["plain"])).read_bytes()
    for suffix, module in (".gz", gzip), (".bz2", bz2), (".xz", lzma):
        Path(f"data.csv{suffix}").write_bytes(module.compress(plain))
    Path("data.csv.zst").write_bytes(pa.compress(plain, "zstd", asbytes=True))
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("inner/data.csv", plain)
    frame = pd.DataFrame(RECORDS)
    frame.to_parquet("data.parquet")
    frame.to_json("data.jsonl", orient="records", lines=True)
    frame.to_json("columns.json")
    Path("data.json").write_text(json.dumps({"version": 1, "rows": RECORDS}))
    write_sheets({"Cover": [("Read me",)], "Data": LAYOUTS["title"]})
    sources = [
        *Path().glob("*.*"),
        frame,
        RECORDS,
        pa.Table.from_pylist(RECORDS),
        tuple(map(list, zip(*ROWS, strict=True))),
    ]
    assert len(sources) == 15
    assert {corpus(dataset=given).digest for given in sources} == {
        corpus(dataset="data.csv").digest
    }


def test_a_folder_for_each_class():
    for number, (text, label) in enumerate(ROWS):
        Path("folder", label).mkdir(parents=True, exist_ok=True)
        Path("folder", label, f"{number}.txt").write_bytes(text.encode())
    Path("folder/food/.DS_Store").write_bytes(b"\0\1")
    assert sorted(pairs(corpus(dataset="folder"))) == sorted(ROWS)


def test_columns_are_joined_and_sheets_chosen():
    path = write_sheets(
        {
            "a": [("x",)],
            "Zwei": [
                ("Subject", "Body", 2024),
                ("hi", "there", 1),
                (None, "alone", 2.0),
                (3, True, 1),
            ],
        }
    )
    loaded = corpus(dataset=path, dataset__sheet="zwei", text=["subject", 1], label=2024)
    assert pairs(loaded) == [("hi\nthere", "1"), ("alone", "2"), ("3\nTrue", "1")]
    with pytest.raises(DataError, match="Did you mean Zwei"):
        corpus(dataset=path, dataset__sheet="zwie")


def test_every_row_is_accounted_for():
    (account,) = read("text,label\na,x\n,y\nb,\n\nc,y\n  ,x\n").accounts
    assert (account.read, account.used) == (6, 2)
    assert {d.reason: d.rows.tolist() for d in account.dropped} == {
        "empty": [5],
        "with no text": [3, 7],
        "with no label": [4],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('text,label\n"a\nb",x\nc,d,y\n', "line 4: the row has 3 cells"),
        ("text,label\na,x\nbroken\nline,y\n", "line 3: the row has 1 cell"),
        (
            'text,label\n"a, b",x\n"stray,y\nc,x\n"d, e",y\n',
            "line 3: a cell opens with a quotation mark",
        ),
        ('text,label\n"one,x\ntwo,y\nthree",x\nfour,y\n', "line 2: .* both ways"),
        (
            "body,queue\nhello there,x\n",
            r"(?s)no column 'text'.*body: 'hello there'.*dataset.text=body",
        ),
        ("text,LABEL,Label\na,x,y\n", "2 columns named"),
        ("text,label\na,x\nb,X\n", "only the class"),
        ("text,label\n,x\n ,y\n", "no row with both"),
        ("text,label\n", "no rows"),
        ("", "no rows"),
        ("text,label\n" + "".join(f"word,{n}\n" for n in range(30)), "looks like an id"),
        (bytes(range(256)) * 9, "in no format that textclf reads: CSV"),
    ],
)
def test_refusals_name_the_cause(content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_a_space_after_the_separator():
    assert read('text, label\n"a", "x"\n"b", y\n').classes == ("x", "y")


def test_stray_quotes_swallow_no_row():
    loaded = read(
        'x\t"starts with a quote\ny\tplain\nx\t"so" does this\ny\tlast\n',
        "messages",
        text=1,
        label=0,
    )
    assert loaded.texts.tolist() == ['"starts with a quote', "plain", '"so" does this', "last"]


def test_headers_with_positions():
    rows, by_position = "a,x\nb,y\nc,x\nd,y\n", {"text": 0, "label": 1}
    assert (
        read(rows, **by_position).n_train == read("body,queue\n" + rows, **by_position).n_train == 4
    )
    assert read(rows, **by_position, dataset__header=False).n_train == 4
    with pytest.raises(DataError, match="looks like data"):
        read(rows, **by_position, dataset__header=True)
    with pytest.raises(DataError, match="looks like a header"):
        read("body,queue\n" + rows, **by_position, dataset__header=False)
    assert read("body,rare\n" + rows, **by_position, dataset__header=0).n_train == 5


def test_overrides_for_encoding_separator_and_quote():
    settings = {"dataset.encoding": "koi8-r", "dataset.separator": "#", "dataset.quote": "single"}
    assert pairs(read("text#label\n'да#нет'#a\nб#b\n".encode("koi8-r"), **settings)) == [
        ("да#нет", "a"),
        ("б", "b"),
    ]


def test_long_cells_and_the_limits(monkeypatch):
    assert read(f"text,label\n{'word ' * 400_000},x\nb,y\n").texts.lengths[0] == 2_000_000
    with pytest.raises(DataError, match=r"row 2.*20 MB"):
        read(f"text,label\n{'w' * 20_000_001},x\nb,y\n")
    monkeypatch.setattr("textclf.data.corpus.MAX_CLASSES", 5_000)
    with pytest.raises(DataError, match="limit of 5,000"):
        read("text,label\n" + "".join(f"a,{n // 2}\n" for n in range(10_004)))


def test_utf8_after_a_first_block_of_ascii(monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 64)
    loaded = read("text,label\n" + "plain words,a\n" * 10 + "Où est 北京,b\n")
    assert pairs(loaded)[-1] == ("Où est 北京", "b") and not loaded.notes


def test_colour_codes_are_text():
    assert pairs(read("text,label\n\x1b[31mno\x1b[0m,a\n\x1b[32myes\x1b[0m,b"))[1][1] == "b"


def test_a_linked_class_folder_is_read_and_a_loop_is_not_followed():
    for path in Path("data/a/1.txt"), Path("elsewhere/2.txt"):
        path.parent.mkdir(parents=True)
        path.write_text(path.stem)
    try:
        Path("data/b").symlink_to(Path("elsewhere").resolve(), target_is_directory=True)
        Path("data/a/loop").symlink_to(Path("data").resolve(), target_is_directory=True)
    except OSError:
        pytest.skip("this account cannot make links")
    assert pairs(corpus(dataset="data")) == [("1", "a"), ("2", "b")]


def test_a_folder_of_parquet_parts():
    pd.DataFrame(RECORDS).to_parquet("parts", partition_cols=["label"])
    assert sorted(pairs(corpus(dataset="parts"))) == sorted(ROWS)


def test_hidden_sheets_merged_labels_and_a_test_sheet():
    workbook = openpyxl.Workbook()
    sheets = {
        "old": [("x", "p"), ("y", "q")],
        "train": [("a", "one"), ("b",), ("c", "two")],
        "test": [("d", "one")],
    }
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in HEADER, *rows:
            sheet.append(row)
    workbook["old"].sheet_state = "hidden"
    workbook["train"].merge_cells("B2:B3")
    workbook.save("data.xlsx")
    loaded = corpus(dataset="data.xlsx", dataset__test_sheet="test")
    assert pairs(loaded) == [("a", "one"), ("b", "one"), ("c", "two"), ("d", "one")]
    assert loaded.n_test == 1


def test_groups_shared_with_the_test_file_are_reported():
    train = {"text": [*"abcd"], "label": [*"xyxy"], "who": ["Ann", "Bo", "", "Cy"]}
    test = {"text": [*"efgh"], "label": [*"xyxy"]}
    assert not corpus(dataset=train, test=test, group="who").notes
    grouped = corpus(dataset=train, test=test | {"who": ["ann", "Di", "", "Ed"]}, group="who")
    assert grouped.notes[0].startswith("1 test rows (25.0%) have a group")
    assert grouped.groups[0] == grouped.groups[4] and len(set(grouped.groups)) == 7


def cells(name, **options):
    tables = read_tables(
        name, Wanted((("text", "text"), ("label", "label"))), ReadOptions(**options)
    )
    return [
        row
        for t in tables
        for row in zip(*(as_strings(c).tolist() for c in t.columns), strict=True)
    ]


@given(
    st.lists(st.tuples(*[st.text('ab,"\n é', min_size=1, max_size=9)] * 2), max_size=30),
    st.integers(16, 200),
)
def test_a_csv_reads_the_same_in_blocks_of_any_size(rows, size):
    write_csv("data.csv", [HEADER, *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", size)
        assert cells("data.csv", encoding="utf-8", quote="double", separator=",") == rows


PIECES = [
    b"__label__",
    b"text",
    b"label",
    b" ",
    b",",
    b"\t",
    b'"',
    b"\n",
    b"\r",
    b"a",
    b"\xc3\xa9",
    b"\xff",
    b"\0",
    b"{",
    b"[",
]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join),
    st.sampled_from(["fasttext", "csv", "jsonl", "json"]),
    st.booleans(),
)
def test_any_bytes_give_rows_or_a_clear_error(content, kind, headed):
    Path("data").write_bytes(b"text,label\n" * headed + content)
    try:
        rows = cells("data", format=kind)
    except DataError as error:
        assert "data" in str(error)
    else:
        assert len(rows) <= len(content.splitlines()) + headed


@given(
    st.lists(
        st.tuples(*[st.text("ab é'", min_size=1, max_size=6).filter(str.strip)] * 2),
        min_size=1,
        max_size=9,
    ),
    st.sampled_from(PIECES),
)
def test_a_stray_byte_loses_no_row_of_a_csv(rows, stray):
    lines = [f"{text},{label}\n".encode() for text, label in rows]
    Path("data.csv").write_bytes(b"text,label\n" + b"".join(lines) + b"c" + stray + b"c,d\n")
    try:
        found = cells("data.csv", encoding="utf-8")
    except DataError as error:
        assert f"line {len(rows) + 2}" in str(error)
    else:
        assert found[: len(rows)] == rows and found[-1][1] == "d"


REAL = [
    ("banking77/train.csv", {"label": "category"}, 10_003),
    ("banking77/test.csv", {"label": "category"}, 3_080),
    ("sms_spam/SMSSpamCollection", {"text": 1, "label": 0}, 5_574),
    ("sms_spam/spam.csv", {"text": "v2", "label": "v1"}, 5_572),
    *(
        (
            f"goemotions/{n}.tsv",
            {"text": 0, "label": 1, "label_separator": ",", "dataset.header": False},
            r,
        )
        for n, r in [("train", 43_410), ("dev", 5_426), ("test", 5_427)]
    ),
    ("trec/train.csv", {}, 5_452),
    ("trec/test.csv", {}, 500),
    ("waimai/train.csv", {}, 9_584),
    ("waimai/test.csv", {}, 2_403),
]


@pytest.mark.parametrize(("name", "columns", "rows"), REAL)
def test_published_files_load_whole(data, name, columns, rows):
    loaded = corpus(dataset=data / name, **columns)
    assert loaded.n_train == loaded.accounts[0].read == rows
    assert np.all(loaded.targets.dense().any(axis=1))
