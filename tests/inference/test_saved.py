import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.helpers import ROOT, orders, outcome, tickets
from textclf.base.errors import ModelError, TextclfError
from textclf.inference.format import saved

FIXTURES = ROOT / "tests" / "fixtures" / "format-1"
SAVED = sorted(path for path in FIXTURES.parent.glob("format-*/*") if path.is_dir())


@pytest.mark.parametrize("folder", SAVED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_models_of_every_released_format_still_give_their_scores(folder):
    expected = json.loads(folder.with_name("expected.json").read_text("utf-8"))
    textclf.load(folder).save("again")
    for model in textclf.load(folder), textclf.load("again"):
        probabilities = model.predict_proba(expected["rows" if model.layout.features else "texts"])
        np.testing.assert_allclose(probabilities, expected["probabilities"][folder.name], atol=1e-5)


def test_a_model_holds_only_the_terms_in_use_and_names_no_code():
    texts, labels = tickets()
    outcome(
        dataset=(texts, labels),
        test=(["onlyintest"], labels[:1]),
        vectorizer="count",
        selector="chi2",
        selector__k=7,
    ).predictor.save("model")
    assert len(textclf.load("model").members[0].reader) == 7
    assert "textclf." not in Path("model/model.json").read_text()


@pytest.fixture
def copy():
    return Path(shutil.copytree(FIXTURES / "blend", "model"))


@pytest.mark.parametrize("name", ["*.json", "*.npz"])
def test_truncation_and_alteration_are_refused(copy, name):
    name = next(copy.glob(name)).name
    whole = (copy / name).read_bytes()
    for damaged in (
        whole[: len(whole) // 2],
        whole.replace(b"billing", b"bulling").replace(b"refund", b"rewind"),
        b"",
    ):
        (copy / name).write_bytes(damaged)
        with pytest.raises(ModelError, match="truncated or altered"):
            textclf.load(copy)


def test_a_newer_version_and_other_folders_are_named(copy):
    path = copy / saved.DESCRIPTION
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": saved.VERSION + 1}))
    for folder, message in (
        (copy, "Upgrade"),
        (".", "not a textclf model"),
        ("missing", "no folder"),
    ):
        with pytest.raises(ModelError, match=message):
            textclf.load(folder)


def test_saving_replaces_a_model_and_nothing_else(copy):
    model = textclf.load(FIXTURES / "linear")
    model.save(copy)
    assert len(textclf.load(copy).members) == 1 and [path.name for path in Path().iterdir()] == [
        "model"
    ]
    (copy / "notes.txt").write_text("mine")
    for target in copy, copy / "notes.txt", copy / "notes.txt" / "below", ".":
        with pytest.raises(ModelError):
            model.save(target)
    assert (copy / "notes.txt").read_text() == "mine"


def leaves(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from leaves(value)


def mutate(folder, random):
    """One change, with the checksums made right, so that the checks behind them are reached."""
    document, arrays = json.loads((folder / saved.DESCRIPTION).read_text()), {}
    with np.load(folder / saved.arrays_name(document["arrays_sha256"])) as stored:
        arrays.update(stored)
    if random.random() < 0.5:
        places = list(leaves(document["model"]))
        node, key = places[random.integers(len(places))]
        node[key] = [None, -1, 0, 7, 2**70, 0.5, "cut", "a3", [], {}, True][random.integers(11)]
    else:
        name = random.choice(list(arrays))
        array = arrays[name]
        changed = array.copy()
        if array.size:
            changed.flat[random.integers(array.size)] = np.array(
                random.choice([-5, 2**30, 3])
            ).astype(array.dtype)
        arrays[name] = [changed, changed, array[:-1], array[::-1], array.astype("f2"), array[None]][
            random.integers(6)
        ]
    np.savez(folder / "new.npz", **arrays)
    document["arrays_sha256"] = hashlib.sha256((folder / "new.npz").read_bytes()).hexdigest()
    (folder / "new.npz").replace(folder / saved.arrays_name(document["arrays_sha256"]))
    (folder / saved.DESCRIPTION).write_text(
        json.dumps(document | {"sha256": saved.checksum(document)})
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "folder",
    [
        *(path for path in SAVED if path.parent == FIXTURES and path.name != "sklearn"),
        *(
            FIXTURES.with_name("format-5") / kind
            for kind in ("columns", "ordered", "votes", "cascade")
        ),
    ],
    ids=lambda path: path.name,
)
def test_a_fuzzed_model_is_refused_or_predicts(folder):
    random, refused = np.random.default_rng(0), 0
    rows = orders(20).assign(note="w1") if folder.name == "columns" else tickets()[0][:20]
    for _ in range(120):
        mutate(Path(shutil.copytree(folder, "model", dirs_exist_ok=True)), random)
        try:
            model = textclf.load("model")
            read = model.read(rows)  # a column may now have a name that the rows lack
        except TextclfError:
            refused += 1
        else:
            assert len(read) == len(model.predict(rows)) == 20
    assert refused > 40


def test_predicting_imports_none_of_the_training_stack():
    Path("in.csv").write_text("id,text\n1,my card was charged twice\n,\n")
    program = (
        "import sys, textclf; from textclf.cli.main import run\n"
        "textclf.load(sys.argv[1]).predict(['hello'])\n"
        "assert run(['predict', sys.argv[1], 'in.csv']) == run(['explain', sys.argv[1], 'hi']) "
        "== 0\n"
        "print('imported:', {'hydra', 'mlflow', 'matplotlib', 'pandas', 'sklearn'} & "
        "set(sys.modules))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program, FIXTURES / "linear"], text=True
    )
    assert output.endswith("imported: set()\n")


@pytest.mark.parametrize("kind", ["linear", "blend", "gaussian", "nbsvm", "svd", "multilabel"])
def test_contributions_sum_to_the_score_that_decides(kind):
    model, text = (
        textclf.load(FIXTURES / kind),
        "I was charged twice, and want a refund of the invoice",
    )
    logits = [scores.logits for scores in model.scored(model.read([text]), {})]
    offsets = model.calibration.offsets
    (scores,) = model.calibration.weighted(logits) + (0 if offsets is None else offsets)
    explanations = [model.explain(text, label) for label in model.classes]
    np.testing.assert_allclose(
        [e.base + sum(v for _, v in e.terms) for e in explanations], scores, rtol=1e-4, atol=1e-4
    )
    assert model.explain(text).label == model.classes[scores.argmax()] and explanations[0].terms


def test_a_model_without_term_weights_says_so():
    with pytest.raises(TextclfError, match="no weight for each term"):
        textclf.load(FIXTURES / "neighbors").explain("hello")


@pytest.mark.parametrize(
    "settings",
    [
        {"selector": "chi2", "selector.k": 20},
        {"model": "kernel", "selector": "svd", "selector.k": 5},
    ],
    ids=["selected terms", "kernel"],
)
def test_a_model_holds_no_rare_word_that_it_has_no_weight_for(settings):
    texts, labels = tickets()
    cards = [f"4{n * 7919:015}" for n in range(30)]
    texts = [f"{card} {text}" for card, text in zip(cards, texts, strict=False)] + texts[30:]
    model = outcome(dataset=(texts, labels), vectorizer="tfidf", vectorizer__min_df=5, **settings)
    model.predictor.save("model")
    content = b"".join(path.read_bytes() for path in Path("model").iterdir())
    assert not [card for card in cards if card.encode() in content]
    seen, unseen = (
        textclf.load("model").predict_table([f"refund {cards[0]}", "refund 41"]).familiarity
    )
    assert seen > unseen
