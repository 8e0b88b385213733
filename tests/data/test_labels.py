import json
import re

import numpy as np
import pytest

from tests.data.samples import HEADER, LAYOUTS, pairs, read
from tests.helpers import corpus, outcome, write_csv
from textclf.base.errors import DataError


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


@pytest.mark.parametrize("spell", [list, str, json.dumps, lambda row: str(np.array(row, float))])
def test_lists_of_flags_are_labels_by_position(spell):
    flags = [[0, 1, 1], [1, 0, 0], [0, 0, 0], [1, 0, 1]]
    loaded = corpus(dataset=([*"abcd"], list(map(spell, flags))))
    assert loaded.labels == ("0", "1", "2") and np.array_equal(loaded.targets.dense(), flags)


def test_multilabel_from_lists_fasttext_and_a_separator():
    sources = [
        read('{"text":"a","label":["x","y"]}\n\n{"text":"b","label":["y"]}\n', "data.jsonl"),
        read("__label__x __label__y a\nb __label__y\n", "data.txt"),
        read("text,label\na,x| y\nb,y\n", label_separator="|"),
        read("text,label\na,\"['x', 'y']\"\nb,['y']\n", label_separator=","),
    ]
    assert all(
        loaded.task.is_multilabel
        and loaded.targets.dense().tolist() == [[True, True], [False, True]]
        for loaded in sources
    )
    assert not read("__label__x a\n__label__y b\n", "data.txt").task.is_multilabel


def test_a_test_label_never_seen_counts_as_an_error():
    write_csv("test.csv", [HEADER, ("first line", "TALK"), ("Café", "new")])
    result = outcome(dataset=write_csv("train.csv", LAYOUTS["plain"]), test="test.csv", cv__folds=2)
    assert result.corpus.labels == (
        "food",
        "talk",
        "new",
    ) and result.predictor.classes == ("food", "talk")
    assert result.test.right.tolist() == [True, False]


def test_objects_as_labels_are_flags_or_are_refused():
    def labelled(*labels):
        rows = ({"text": f"text {n}", "label": label} for n, label in enumerate(labels))
        return read("\n".join(map(json.dumps, rows)), "data.jsonl")

    flagged = labelled({"a": 1, "b": 0}, {"a": 0.0, "b": 1.0}, {"a": 1})
    assert not flagged.task.is_multilabel and [label for _, label in pairs(flagged)] == [*"aba"]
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
    assert [list(np.compress(row, loaded.labels)) for row in loaded.targets.dense()] == lists


def test_lists_of_mixed_types_in_a_csv():
    cells = ["['a', None]", "[1, 'a']", "[1.0, 2.0]"]
    assert corpus(dataset=([*"xyz"], cells), label_separator=",").labels == ("1", "2", "a")


def test_a_test_file_with_no_training_label_is_refused():
    with pytest.raises(DataError, match="No test label"):
        corpus(dataset=([*"ab"], ["1", "2"]), test=([*"cd"], ["01", "02"]))


@pytest.mark.parametrize(
    ("mark", "spelt"), [("#", "#"), ("; ", '";"'), (" ", "space"), ("||", '"||"'), ("/", '"/"')]
)
def test_joined_labels_ask_for_their_separator(mark, spelt):
    rows = [*"abcdef"], ["x", "y", "z", f"x{mark}y", f"y{mark}z", "x"]
    with pytest.raises(DataError, match=re.escape(f"dataset.label_separator={spelt}.")):
        corpus(dataset=rows)
    assert corpus(dataset=rows, label_separator=spelt.strip('"')).labels == ("x", "y", "z")
    assert len(corpus(dataset=(rows[0] * 2, rows[1] * 2), label_separator="none").labels) == 5
    with pytest.raises(DataError, match="has the separator '~'"):
        corpus(dataset=rows, label_separator="~")


def test_classes_that_only_look_joined_are_kept():
    for labels in ["1", "2", "1.2", "2.1"], ["good", "very good", "very bad", "bad"]:
        assert len(corpus(dataset=([*"abcdefgh"], labels * 2)).labels) == 4


def test_a_whole_number_is_one_class_however_it_is_written():
    loaded = corpus(dataset=([*"abcdefgh"], ["1", "1.0", "1.1", "1.10"] * 2))
    assert loaded.labels == ("1", "1.1", "1.10")


def test_a_label_with_a_stray_full_stop_is_named():
    labels = ["sales", "C", "1"] * 9 + ["sales.", "C++", "-1"]
    (note,) = corpus(dataset=([f"text {n}" for n in range(30)], labels)).notes
    assert "'sales.' is a class of its own, apart from 'sales'" in note
