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

from tests.helpers import corpus, outcome, write_csv
from textclf.base.errors import DataError
from textclf.data.tables import source
from textclf.data.tables.reader import read_tables
from textclf.data.tables.table import ReadOptions, Wanted, as_strings

ROWS = [
    ("Café crème, s’il vous plaît", "food"),
    ('She said "no"; twice', "talk"),
    ("first line\nsecond, longer, line", "talk"),
    ("NA", "food"),
    ("null", "talk"),
    ("Über die Straße für £5", "food"),
]
HEADER = ("text", "label")
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def pairs(loaded):
    return [
        (text, loaded.labels[k])
        for text, k in zip(loaded.texts.tolist(), loaded.targets.argmax(axis=1), strict=True)
    ]


def read(content, name="data.csv", **settings):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return corpus(dataset=name, **settings)


def write_sheets(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("data.xlsx")
    return "data.xlsx"


LAYOUTS = {
    "plain": [HEADER, *ROWS],
    "title": [("Export, March",), (), HEADER, *ROWS],
    "padded title": [("Export", ""), ("", ""), HEADER, *ROWS],
    "empty rows": [HEADER, (), *ROWS[:3], ("", ""), (" ",), *ROWS[3:], (), ()],
    "trailing columns": [(*row, "", "") for row in [HEADER, *ROWS]],
    "trailing in the header only": [(*HEADER, ""), *ROWS],
    "trailing in the rows only": [HEADER, *((*row, "") for row in ROWS)],
    "header spelling": [(" TEXT ", "Label"), *ROWS],
    "joined files": [HEADER, *ROWS[:3], HEADER, *ROWS[3:]],
}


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


def test_labels_are_text_and_only_spelling_is_merged():
    content = "text,label\na,01\nb,1\nc,None\nd,Café\ne,Café\nf, cafe\u0301 \ng,1\nh,01\n"
    loaded = read(content)
    assert loaded.classes == ("01", "1", "Café", "None") and "one class" in loaded.notes[0]
    assert read(content, dataset__keep_label_case=True).classes == (
        "01",
        "1",
        "Café",
        "None",
        "café",
    )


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
        (bytes(range(256)) * 9, "not a text file"),
    ],
)
def test_refusals_name_the_cause(content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_a_matrix_of_flags_is_not_taken_for_label_lists():
    with pytest.raises(DataError, match="rows of 0 and 1"):
        corpus(dataset=([*"abc"], np.eye(3, dtype=int)))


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


def test_long_cells_and_the_limits():
    assert read(f"text,label\n{'word ' * 400_000},x\nb,y\n").texts.lengths[0] == 2_000_000
    with pytest.raises(DataError, match=r"row 2.*20 MB"):
        read(f"text,label\n{'w' * 20_000_001},x\nb,y\n")
    with pytest.raises(DataError, match="5,000 classes"):
        read("text,label\n" + "".join(f"a,{n // 2}\n" for n in range(10_004)))


def test_multilabel_from_lists_fasttext_and_a_separator():
    sources = [
        read('{"text":"a","label":["x","y"]}\n\n{"text":"b","label":["y"]}\n', "data.jsonl"),
        read("__label__x __label__y a\nb __label__y\n", "data.txt"),
        read("text,label\na,x| y\nb,y\n", label_separator="|"),
        read("text,label\na,\"['x', 'y']\"\nb,['y']\n", label_separator=","),
    ]
    assert all(
        loaded.multilabel and loaded.targets.tolist() == [[True, True], [False, True]]
        for loaded in sources
    )
    assert not read("__label__x a\n__label__y b\n", "data.txt").multilabel


def test_a_test_label_never_seen_counts_as_an_error():
    write_csv("test.csv", [HEADER, ("first line", "TALK"), ("Café", "new")])
    result = outcome(dataset=write_csv("train.csv", LAYOUTS["plain"]), test="test.csv", cv__folds=2)
    assert result.material.corpus.labels == (
        "food",
        "talk",
        "new",
    ) and result.predictor.classes == ("food", "talk")
    assert result.test.right.tolist() == [True, False]


@pytest.mark.parametrize(
    "times",
    [
        ["2024-03-02", "2023-12-31 08:00", "2024-11-01T09:30:00Z"],
        ["02/03/2024", "31/12/2023", "01/11/2024"],
        ["3/2/24", "12/31/23", "11/1/24"],
        ["2 March 2024", "31 December 2023", "1 November 2024"],
        ["Mar 02, 2024 12:00 AM", "Dec 31, 2023 12:00 AM", "Nov 01, 2024 12:00 AM"],
        ["3/2/24 1:00 PM", "3/2/24 12:30 AM", "11/13/24 9:00 AM"],
        ["2032024", "31122023", "01112024"],
        ["150399", "311298", "201199"],
        ["20240302", "20231231", "20241101"],
        ["01.2020", "12.2019", "2.2020"],
        ["10", "9.5", "100"],
    ],
)
def test_date_spellings(times):
    assert corpus(
        dataset={"text": [*"abc"], "label": [*"xyx"], "t": times}, time="t"
    ).times.tolist() == [2, 1, 3]


def test_ambiguous_and_broken_dates_are_refused():
    table = {"text": [*"abc"], "label": [*"xyx"], "t": ["01/02/2024", "02/01/2024", "03/01/2024"]}
    with pytest.raises(DataError, match="more than one order"):
        corpus(dataset=table, time="t")
    assert corpus(dataset=table, time="t", dataset__time_format="%d/%m/%Y").times.tolist() == [
        3,
        1,
        2,
    ]
    with pytest.raises(DataError, match="row 3: 'soon'"):
        corpus(dataset=table | {"t": ["2024-01-01", "2024-01-02", "soon"]}, time="t")


def test_utf8_after_a_first_block_of_ascii(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 64)
    loaded = read("text,label\n" + "plain words,a\n" * 10 + "Où est 北京,b\n")
    assert pairs(loaded)[-1] == ("Où est 北京", "b") and not loaded.notes


def test_objects_as_labels_are_flags_or_are_refused():
    def labelled(*labels):
        rows = ({"text": f"text {n}", "label": label} for n, label in enumerate(labels))
        return read("\n".join(map(json.dumps, rows)), "data.jsonl")

    flagged = labelled({"a": 1, "b": 0}, {"a": 0.0, "b": 1.0}, {"a": 1})
    assert not flagged.multilabel and [label for _, label in pairs(flagged)] == [*"aba"]
    for labels in ({"name": "a"}, {"name": "b"}), ([{"name": "a"}], [{"name": "b"}]):
        with pytest.raises(DataError, match="labels are objects"):
            labelled(*labels)
    with pytest.raises(DataError, match="all have the same labels"):
        labelled(["a", "b"], ["b", "a"])


@pytest.mark.parametrize(
    "spell",
    [
        str,
        json.dumps,
        lambda own: str(np.array(own)),
        lambda own: str({*own} or {}),
        lambda own: json.dumps({"no": False} | dict.fromkeys(own, True)),
    ],
)
def test_lists_of_labels_written_into_a_csv(spell):
    lists = [["0", "15"], ["15"], ["it's, so"], []]
    rows = [(f"text {n}", spell(labels)) for n, labels in enumerate(lists)]
    loaded = corpus(dataset=write_csv("data.csv", [HEADER, *rows]))
    assert [list(np.compress(row, loaded.labels)) for row in loaded.targets] == lists


def test_lists_of_mixed_types_in_a_csv():
    cells = ["['a', None]", "[1, 'a']", "[1.0, 2.0]"]
    assert corpus(dataset=([*"xyz"], cells), label_separator=",").labels == ("1", "2", "a")


def test_six_digits_that_read_two_ways_are_refused():
    with pytest.raises(DataError, match="more than one order"):
        corpus(dataset={"text": [*"ab"], "label": [*"xy"], "t": ["010224", "020123"]}, time="t")


def test_colour_codes_are_text():
    assert pairs(read("text,label\n\x1b[31mno\x1b[0m,a\n\x1b[32myes\x1b[0m,b"))[1][1] == "b"


def test_a_test_file_with_no_training_label_is_refused():
    with pytest.raises(DataError, match="No test label"):
        corpus(dataset=([*"ab"], ["1", "2"]), test=([*"cd"], ["1.0", "2.0"]))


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


def test_joined_labels_ask_for_their_separator():
    def notes(*labels):
        return corpus(dataset=([*"abcd"], labels)).notes

    assert 'dataset.label_separator=";"' in notes("x", "y", "x; y", "x")[0]
    assert not notes("x", "y", "x, z", "x")


def test_groups_shared_with_the_test_file_are_reported():
    train = {"text": [*"abcd"], "label": [*"xyxy"], "who": ["Ann", "Bo", "", "Cy"]}
    test = {"text": [*"efgh"], "label": [*"xyxy"]}
    assert not corpus(dataset=train, test=test, group="who").notes
    grouped = corpus(dataset=train, test=test | {"who": ["ann", "Di", "", "Ed"]}, group="who")
    assert grouped.notes[0].startswith("1 test rows (25.0%) have a group")
    assert len(grouped.groups) == 4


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
        patch.setattr(source, "BLOCK_BYTES", size)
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
    assert np.all(loaded.targets.any(axis=1))
