"""Files as other tools export them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.data.samples import HEADER, RECORDS, ROWS, pairs, read
from tests.helpers import corpus, outcome, tickets, write_csv
from textclf.base.errors import DataError
from textclf.data.tables import decoding

ENGLISH = [
    (text.splitlines()[-1].encode("ascii", "ignore").decode(), "ok") for text in tickets()[0]
] * 2
FOREIGN = {
    "cp1254": [
        "Kargom üç gündür dağıtıma çıkmadı",
        "Şifremi değiştiremiyorum, yardım eder misiniz",
    ],
    "cp1256": ["لم أستلم الفاتورة هذا الشهر", "نسيت كلمة المرور ولا أستطيع الدخول"],
    "cp1251": ["Посылка потерялась на складе", "Не могу войти в личный кабинет"],
    "koi8_r": ["Посылка потерялась на складе", "Не могу войти в личный кабинет"],
    "euc_jp": ["請求書がまだ届いていません", "パスワードを忘れてしまいました"],
    "mac_roman": ["La facture a été débitée deux fois", "Où est passé mon colis, déjà payé"],
    "iso8859_2": [
        "Przesyłka nie dotarła, proszę o zwrot pieniędzy",
        "Hasło źle działa, ślę prośbę",
    ],
    "cp850": ["Die Rechnung für März ist zu hoch", "Größe falsch, möchte zurückschicken"],
    "cp866": ["Посылка потерялась на складе", "Не могу войти в личный кабинет"],
    "cp1252": ["The app doesn’t start and I can’t log in"],
}


@pytest.mark.parametrize("encoding", FOREIGN)
@pytest.mark.parametrize("ascii_rows", [1, 700])
def test_code_pages_are_read_and_shown(encoding, ascii_rows):
    rows = [*ENGLISH[:ascii_rows], *((text, "other") for text in FOREIGN[encoding] * 3)]
    if encoding == "cp1252":
        rows += ENGLISH[:20]
    loaded = corpus(dataset=write_csv("data.csv", [HEADER, *rows], encoding=encoding))
    assert pairs(loaded) == rows and FOREIGN[encoding][0][:20] in loaded.notes[0]


def test_a_code_page_after_a_first_block_of_ascii(monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 4096)
    rows = [*ENGLISH[:100], *((text, "other") for text in FOREIGN["cp1251"] * 3)]
    assert pairs(corpus(dataset=write_csv("data.csv", [HEADER, *rows], encoding="cp1251"))) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "cp1251"])
@pytest.mark.parametrize("odd", ["a\0b", '<meta charset="koi8-r"> Привет'])
def test_no_one_cell_decides_the_encoding(encoding, odd):
    rows = [(odd, "odd"), *((text, "other") for text in FOREIGN["cp1251"] * 3)]
    assert pairs(corpus(dataset=write_csv("data.csv", [HEADER, *rows], encoding=encoding))) == rows


def test_one_damaged_line_of_utf8_is_named():
    with pytest.raises(DataError, match="line 7: the bytes are not valid utf-8"):
        read(b"text,label\n" + "déjà vu,a\n".encode() * 5 + b"d\xe9j\xe0,b\n")


def task(text, *choices, cancelled=False):
    results = [{"from_name": "topic", "value": {"choices": list(choices)}}]
    return {
        "data": {"text": text},
        "annotations": [{"was_cancelled": cancelled, "result": results}],
    }


TAGGED = {
    "fasttext with commas": (
        "d.txt",
        "__label__x, __label__y a\n__label__y,__label__z b\n__label__x c\n",
        {},
    ),
    "columns of one name": ("d.csv", "text,label,label\na,x,y\nb,y,z\nc,x,\n", {}),
    "yes/no columns": (
        "d.csv",
        "text,x,y,z\na,1,yes,0\nb,0,TRUE,x\nc,1.0,no,\n",
        {"label": [*"xyz"]},
    ),
    "choices": (
        "d.csv",
        'text,label\na,"{""choices"": [""x"", ""y""]}"\nb,"{""choices"": [""y"", ""z""]}"\nc,x\n',
        {},
    ),
    "spaces": (
        "d.txt",
        "x y\ta\ny z\tb\nx\tc\n",
        {"text": 1, "label": 0, "label_separator": "space", "dataset.header": 0},
    ),
    "label studio": (
        "d.json",
        json.dumps(
            [
                task("a", "x", "y"),
                task("skipped", "x", cancelled=True),
                task("b", "z", "y"),
                task("c", "x"),
            ]
        ),
        {},
    ),
    "dotted paths": (
        "d.jsonl",
        "\n".join(
            json.dumps({"in": {"body": t}, "tags": [{"names": [*n]}]})
            for t, n in zip("abc", ["xy", "yz", "x"], strict=True)
        ),
        {"text": "in.body", "label": "tags.0.names"},
    ),
}


@pytest.mark.parametrize("kind", TAGGED)
def test_several_labels_a_row(kind):
    name, content, settings = TAGGED[kind]
    loaded = read(content, name, **settings)
    assert loaded.texts.tolist() == [*"abc"] and loaded.labels == ("x", "y", "z")
    assert np.array_equal(loaded.targets.dense(), [[1, 1, 0], [0, 1, 1], [1, 0, 0]])


def test_yes_no_columns_with_one_yes_are_classes_and_other_words_are_refused():
    assert not read("text,x,y\na,1,0\nb,0,1\n", label=["x", "y"]).task.is_multilabel
    with pytest.raises(DataError, match="row 3: column 'y' has 'maybe'"):
        read("text,x,y\na,1,0\nb,0,maybe\n", label=["x", "y"])


def test_a_surveys_extra_header_rows_are_dropped_and_counted():
    ids = ['{"ImportId":"a"}', '{"ImportId":"b"}']
    loaded = corpus(dataset=write_csv("d.csv", [HEADER, ("Why?", "Who?"), ids, *ROWS]))
    assert pairs(loaded) == ROWS and "2 more of the header" in str(loaded.accounts[0])


@pytest.mark.parametrize(
    ("content", "setting", "text"),
    [
        ('"text","label"\n"a 9\\" nail","x"\n"b","y"\n', ("escape", "backslash"), 'a 9" nail'),
        (
            '"text","label"\n"\\"no\\", I said","x"\n"b","y"\n',
            ("escape", "backslash"),
            '"no", I said',
        ),
        ("text;label\n'late; it''s lost';x\nb;y\nc;y\n", ("quote", "single"), "late; it's lost"),
    ],
)
def test_a_refusals_advice_reads_the_file(content, setting, text):
    with pytest.raises(DataError, match="dataset.{}={}".format(*setting)):
        read(content)
    assert read(content, **{f"dataset.{setting[0]}": setting[1]}).texts[0] == text


def test_a_path_that_ends_in_a_backslash_is_no_escape():
    assert read('text,label\n"C:\\","x"\n"b","y"\n').texts[0] == "C:\\"


def test_text_under_a_workbooks_name_is_read_and_other_formats_are_named():
    assert read("text\tlabel\na\tx\nb\ty\n", "d.xls").n_train == 2
    with pytest.raises(DataError, match=r"web page.*Save As"):
        read("<html><table><tr><td>text</td></tr></table></html>", "d.xls")
    with pytest.raises(DataError, match="ARFF"):
        read("% made by hand\n@RELATION r\n@attribute text string\n@data\n'a',x\n", "d.arff")
    Path("folder").mkdir()
    for name in "pos", "neg":
        Path("folder", f"{name}.txt").write_text("one\ntwo\n")
    with pytest.raises(DataError, match="If each file is a class"):
        corpus(dataset="folder")


def test_currency_signs_are_tokens():
    rows = [f"paid {sign}{n}" for n in range(20) for sign in "$€"], ["usd", "eur"] * 20
    assert outcome(dataset=rows).cv.values["accuracy"] == 1


def write_part(name, **columns):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), name)


def test_parquet_parts_keep_their_labels_and_every_column():
    write_part("parts/label=01/0.parquet", text=pa.array(["a", "b"], pa.string_view()))
    write_part("parts/label=1/0.parquet", text=["c"], who=["Ann"])
    write_part("parts/label=test/0.parquet", text=["d"])
    write_part("parts/label=train/0.parquet", text=["e"])
    loaded = corpus(dataset="parts", text=["text", "who"])
    assert pairs(loaded) == [
        ("a", "01"),
        ("b", "01"),
        ("c\nAnn", "1"),
        ("d", "test"),
        ("e", "train"),
    ]


@pytest.mark.parametrize(
    "name", ["data/{}-00000-of-00001.parquet", "data/{}/0.parquet", "data/split={}/0.parquet"]
)
def test_the_parts_of_two_splits_are_not_joined_and_the_advice_reads_them(name):
    for split, records in ("train", RECORDS), ("test", RECORDS[:2]):
        write_part(name.format(split), **pd.DataFrame(records).to_dict("list"))
    with pytest.raises(DataError, match="several splits") as refusal:
        corpus(dataset="data")
    test, train = str(refusal.value).split("'")[1::2]
    loaded = corpus(dataset=Path(train), test=test)
    assert (loaded.n_train, loaded.n_test) == (6, 2)
