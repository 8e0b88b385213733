"""Labels as other tools write them: joined, missing, or never meant to be classes."""

import json
import re
import shlex
from email.message import EmailMessage
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

import textclf
from tests.helpers import corpus, folds_of, outcome, tickets, write_csv
from textclf.base.errors import DataError
from textclf.config.overrides import parse
from textclf.reporting.data_summary import describe_data

NAMES = "billing", "login", "shipping"
TEXTS = list(dict.fromkeys(" ".join(text.split()) for text in tickets()[0]))[:60]
ONE = [NAMES[n % 3] for n in range(60)]
SEVERAL = [sorted({NAMES[n % 3], NAMES[n // 3 % 3]}) for n in range(60)]


def labels_of(loaded):
    return [[loaded.labels[k] for k in loaded.targets.of_row(n)] for n in range(loaded.n_train)]


def advised(message):
    """The settings of the first advice, as the command line reads them."""
    advice = re.search(r'(dataset\.\w+=("[^"]*"|\S+?)( |(?=[.,]( |$))))+', str(message))[0]
    return {key: values[0] for key, values in parse(shlex.split(advice), False, list).items()}


def table(labels):
    return write_csv("data.csv", [("text", "label"), *zip(TEXTS, labels, strict=True)])


@pytest.mark.parametrize("mark", [",", ", ", "; ", "|", " / ", " + ", "\n", "\r\n", "\t", " "])
@pytest.mark.parametrize(
    ("around", "quote"), [("{}", ""), ("{{{}}}", ""), ("[{}]", ""), ("({})", "'"), ("c({})", '"')]
)
def test_joined_labels_are_read_or_get_advice_that_reads_them(mark, around, quote):
    path = table(around.format(mark.join(quote + name + quote for name in row)) for row in SEVERAL)
    try:
        loaded = corpus(dataset=path)
    except DataError as refusal:
        loaded = corpus(dataset=path, **advised(refusal))
    assert labels_of(loaded) == SEVERAL


@pytest.mark.parametrize(
    ("form", "mark", "kept"),
    [("<http://x.org/{}>", " ", "<http://x.org/{}>"), ("<{}>", "", "{}"), ("[{}]", "", "{}")],
)
def test_the_advice_does_not_cut_labels_that_have_brackets_of_their_own(form, mark, kept):
    path = table(mark.join(map(form.format, row)) for row in SEVERAL)
    with pytest.raises(DataError) as refusal:
        corpus(dataset=path)
    assert corpus(dataset=path, **advised(refusal.value)).labels == tuple(map(kept.format, NAMES))


def test_an_option_that_holds_the_separator_is_named():
    path = table(", ".join(row).replace("billing", "bills, fees") for row in SEVERAL)
    with pytest.raises(DataError, match=r"'bills, fees' has ',' in it too, so no separator"):
        corpus(dataset=path)


def test_glued_fasttext_labels_and_a_column_for_each_choice():
    lines = [
        "".join(f"__label__{name}" for name in row) + f" {text}"
        for text, row in zip(TEXTS, SEVERAL, strict=True)
    ]
    Path("data.txt").write_text("\n".join(lines), "utf-8")
    rows = [(text, *row, "")[:3] for text, row in zip(TEXTS, SEVERAL, strict=True)]
    write_csv("data.csv", [("text", "first", "second"), *rows])
    assert labels_of(corpus(dataset="data.txt")) == SEVERAL
    assert labels_of(corpus(dataset="data.csv", label=["first", "second"])) == SEVERAL


def test_a_row_for_each_label_is_named_and_its_setting_reaches_evaluate():
    rows = [(text, name) for text, row in zip(TEXTS, SEVERAL, strict=True) for name in row]
    path = write_csv("data.csv", [("text", "label"), *rows])
    result = outcome(dataset=path, **advised(describe_data(folds_of(dataset=path).overlap)[-1]))
    assert labels_of(result.corpus) == SEVERAL
    assert f"{len(rows)} rows read = 60 used" in str(textclf.evaluate(result.predictor, path))


def test_markers_for_no_label_are_dropped_and_doubtful_ones_are_named():
    path = table(["\\N", "#N/A", "#REF!", "<NA>", "NULL", "NULL", *ONE[6:]])
    loaded = corpus(dataset=path)
    assert loaded.labels == ("NULL", *NAMES) and "4 with no label" in str(loaded.accounts[0])
    assert corpus(dataset=path, **advised(loaded.notes[0])).labels == NAMES


def test_numbers_that_were_never_classes():
    assert "formula that was never" in corpus(dataset=table([0] * 9 + ONE[9:])).notes[0]
    for values, what in ([0, 0.2, 0.4, 0.6, 1], "shares"), ([1 / 3, 2, 7 / 3], "measurements"):
        with pytest.raises(DataError, match=f"seems to hold {what}"):
            corpus(dataset=table((values * 20)[:60]))
    for values in [0.5, 1, 1.5, 2, 2.5], [0, 0.5, 1], ["250.01", "401.9"]:
        assert corpus(dataset=table((values * 30)[:60])).n_classes == len(values)


@pytest.mark.parametrize("path", ["parts/0.parquet", "parts"])
def test_hugging_faces_class_names_are_used(path):
    classes = {"names": list(NAMES), "_type": "ClassLabel"}
    notes = {"info": {"features": {"label": classes, "tags": {"feature": classes}}}}
    tags = [list(map(NAMES.index, row)) for row in SEVERAL]
    columns = {"text": TEXTS, "label": [-1, *map(NAMES.index, ONE[1:])], "tags": tags}
    Path("parts").mkdir()
    parquet.write_table(
        pa.table(columns, metadata={"huggingface": json.dumps(notes)}), "parts/0.parquet"
    )
    assert labels_of(corpus(dataset=path)) == [[name] for name in ONE[1:]]
    assert labels_of(corpus(dataset=path, label="tags")) == SEVERAL


def write_json(document, name="data.json"):
    lines = map(json.dumps, document if name.endswith("l") else [document])
    Path(name).write_text("\n".join(lines))
    return name


def test_only_what_was_accepted_in_prodigy_trains():
    tasks = [
        {
            "text": text,
            "_task_hash": n,
            "label": name,
            "answer": ("accept", "reject", "ignore")[n // 20],
        }
        for n, (text, name) in enumerate(zip(TEXTS, ONE, strict=True))
    ]
    assert corpus(dataset=write_json(tasks, "data.jsonl")).texts.tolist() == TEXTS[:20]


def test_a_taxonomys_choices_are_told_apart():
    paths = [["Money", "refund"], ["Money", "other"], ["Post", "other"]]
    results = [{"from_name": "topic", "value": {"taxonomy": [path]}} for path in paths] * 20
    tasks = [
        {"data": {"text": text}, "annotations": [{"result": [result]}]}
        for text, result in zip(TEXTS, results, strict=True)
    ]
    assert corpus(dataset=write_json(tasks)).labels == ("Money > other", "Post > other", "refund")


def test_json_columns_are_joined_by_key_and_several_tables_are_refused():
    columns = {"text": dict(enumerate(TEXTS)), "label": dict(list(enumerate(ONE))[::-1])}
    assert labels_of(corpus(dataset=write_json(columns))) == [[name] for name in ONE]
    rows = list(zip(TEXTS, ONE, strict=True))
    for part in rows, [{"text": t, "label": k} for t, k in rows], {"text": TEXTS, "label": ONE}:
        with pytest.raises(DataError, match=r"several tables \(train, test\)"):
            corpus(dataset=write_json({"train": part, "test": part}))


@pytest.mark.parametrize("suffix", [".eml", ""])
def test_a_mail_is_its_subject_and_its_decoded_body(suffix):
    for name in NAMES:
        mail = EmailMessage()
        mail["Subject"], mail["To"] = f"Über {name}", "desk@example.org"
        mail.set_content("Größe falsch", charset="latin-1", cte="base64")
        mail.add_attachment(b"\0\1", maintype="image", subtype="png")
        Path("mails", name).mkdir(parents=True)
        Path("mails", name, f"1{suffix}").write_bytes(bytes(mail))
    assert corpus(dataset="mails").texts.tolist() == [
        f"Über {name}\nGröße falsch" for name in NAMES
    ]


LAYOUTS = {
    "R's row names": ['"text","label"', *(f'"{n}","a, {n}",{k}' for n, k in enumerate(ONE))],
    "notes under the table": [
        "text,label",
        *(f'"a, {n}",{k}' for n, k in enumerate(ONE)),
        "",
        "Confidential",
        "Page 1",
    ],
    "SurveyMonkey": [
        "id,text,label",
        ",Open-Ended Response,Response",
        *(f'{n},"a, {n}",{k}' for n, k in enumerate(ONE)),
    ],
    "single quotes": ["'text','label'", *(f"'a, {n}','{k}'" for n, k in enumerate(ONE))],
}


@pytest.mark.parametrize("lines", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_of_other_tools(lines):
    Path("data.csv").write_text("\n".join(lines))
    loaded = corpus(dataset="data.csv")
    assert loaded.texts.tolist() == [f"a, {n}" for n in range(60)] and loaded.labels == NAMES


def test_a_row_that_is_cut_short_is_no_note():
    for lines in ["a,x", "b,y", "cut"], ["a,x", "", "cut", "b,y"]:
        Path("data.csv").write_text("\n".join(["text,label", *lines]))
        with pytest.raises(DataError, match="has 1 cell, not 2"):
            corpus(dataset="data.csv")


@pytest.mark.parametrize("apostrophe", ["''", "\\'"])
def test_advice_on_quotes_is_tried_before_it_is_given(apostrophe):
    Path("data.csv").write_text(f"text,label\n'it{apostrophe}s late, sadly',a\n'fine, thanks',b\n")
    with pytest.raises(DataError) as refusal:
        corpus(dataset="data.csv")
    assert corpus(dataset="data.csv", **advised(refusal.value)).texts[0] == "it's late, sadly"
    Path("data.csv").write_text("text,label\n'tis late, sadly,a\nfine,b\n")
    with pytest.raises(DataError, match=r"or a line break\.$"):
        corpus(dataset="data.csv")
