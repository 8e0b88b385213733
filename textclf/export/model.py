"""A whole model as one ONNX file."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from typing import Any, cast

import numpy as np

from textclf import __version__
from textclf.base.arrays import Array
from textclf.base.errors import ModelError
from textclf.base.rows import Rows
from textclf.base.strings import Strings
from textclf.export.folding import folded
from textclf.export.members import MemberGraph, check_exportable
from textclf.export.terms import TermSpace, WordTable, sharing_key
from textclf.export.tracing import Traced
from textclf.export.vectors import VectorGraph
from textclf.features.alphabets import WORDS
from textclf.features.terms import Vocabulary
from textclf.features.words import word_table
from textclf.inference.member import Member, compacted
from textclf.inference.predictor import Predictor
from textclf.kernels.onnx_graph import Value
from textclf.monitoring.familiarity import WordProfile, WordSignals
from textclf.outputs.predictions import FLAGS
from textclf.rules.rule import Rule

TOLERANCE = 1e-4
# A text that goes before the user's and is thrown away, so that no step meets an empty input.
_FIRST_TEXT = "xx"
_TRICKY = "", "?", "Straße İÇİN ΟΔΟΣ J\u030c", "订单 สวัสดี हिन्दी 🇫🇷👍🏽 $5", "a\u00adb\tC-d_e\n"
_TEXTS_CHECKED, _TERMS_A_TEXT = 20, 12


def members_of(model: Predictor) -> tuple[Member, ...]:
    """Each without the terms that it does not use. Raises if the model cannot be exported."""
    if model.layout.features:
        raise ModelError(
            "The model reads other columns, and ONNX takes one text a row. Serve it with MLflow, "
            "give -o a folder, or train it without dataset.features."
        )
    for member in model.members:
        check_exportable(member)
    model.task.require("export")
    return compacted(model.members)


def to_onnx(model: Predictor, rule: Rule, compact: bool = False) -> bytes:
    """`compact` is for a model whose numbers `shrink` has rounded."""
    graph, members = VectorGraph(), members_of(model)
    given = graph.input("codepoints", np.int64, "points")
    points = graph.joined(codepoints([_FIRST_TEXT]), given)
    n_texts = graph.size(graph.flagged(graph.op("Equal", points, 0)))
    words, writers = _readers(graph, model, members, points, n_texts, compact)

    logits, known = zip(*(writers[member.reader].score(member) for member in members), strict=True)
    predictions = model.calibration.predict(logits).all_familiar(reduce(np.bitwise_or, known))
    if model.word_profile is not None:
        signals = _word_signals(graph, model.word_profile, words["unicode"], n_texts)
        predictions = model.judge(predictions, signals, None)
    _write_outputs(graph, model, rule.apply(predictions))
    goal = {name: value for name, value in vars(rule.goal).items() if value is not None}
    return graph.serialized(
        {"classes": json.dumps(model.classes), "rule": json.dumps(goal), "textclf": __version__}
    )


def _write_outputs(graph: VectorGraph, model: Predictor, predictions: Any) -> None:
    def write(name: str, traced: Traced, names: Sequence[str] = ()) -> None:
        value, dtype = graph.part(traced.value, 1), traced.dtype  # without the first text
        if names:
            value, dtype = graph.op("Gather", np.array(names, object), value), object
        graph.output(name, value, dtype, "texts", *traced.shape[1:])

    withheld = (
        predictions.is_novel & False if predictions.withheld is None else predictions.withheld
    )
    write("probabilities", predictions.probabilities.astype(np.float32))
    if model.task.is_multilabel:
        write("label", predictions.chosen & ~withheld[:, None])
    else:
        best = predictions.chosen.astype(np.float32).argmax(axis=1)
        write(
            "label", cast(Any, np.where(withheld, len(model.classes), best)), [*model.classes, ""]
        )
    write("confidence", predictions.confidence.astype(np.float32))
    for name, column in model.task.estimates(predictions).items():
        if column.dtype.kind == "i":
            write(name, cast(Traced, column), model.classes)
        else:
            write(name, cast(Traced, np.where(withheld & (name == "prediction"), np.nan, column)))
    write("flag", predictions.flags, FLAGS)


def _word_signals(
    graph: VectorGraph, profile: WordProfile, words: WordTable, n_texts: Value
) -> WordSignals:
    table = word_table(profile.hashes, profile.frequencies, profile.n_texts)
    # Few rows differ, so each word stores only the number of its row. -1 is for an unknown one.
    rows, places = np.unique(table[:-1], axis=0, return_inverse=True)
    rows = np.vstack([rows, table[-1]]).astype(np.float64)
    row_of = dict(zip(profile.hashes.tolist()[::-1], places.tolist()[::-1], strict=True))
    hashes = graph.op("BitwiseAnd", words.hashes.values, 0xFFFFFFFF)
    by_word = graph.op("Gather", rows, graph.look_up(hashes, row_of))
    sums = graph.sums_by(words.found.texts, by_word, n_texts, 3)
    return WordSignals.of(Traced.of(graph, sums, np.float64, 3))


def _readers(
    graph: VectorGraph,
    model: Predictor,
    members: Sequence[Member],
    points: Value,
    n_texts: Value,
    compact: bool,
) -> tuple[dict[str, WordTable], dict[object, MemberGraph]]:
    """A table of words for each tokenizer, and for each vocabulary the writer of its members."""
    vocabularies = cast(list[Vocabulary], list(dict.fromkeys(m.reader for m in members)))
    tables, sharing = defaultdict[str, list[Strings]](list), defaultdict(list)
    for vocabulary in vocabularies:
        tables[vocabulary.analyzer.tokenizer].append(vocabulary.tables[0])
        sharing[sharing_key(vocabulary)].append(vocabulary)
    if model.word_profile is not None:
        tables.setdefault("unicode", [])
    folds = dict.fromkeys(WORDS[tokenizer].fold for tokenizer in tables)
    by_fold = {fold: folded(graph, points, fold) for fold in folds}
    words = {
        name: WordTable(graph, by_fold[WORDS[name].fold], name, tables[name]) for name in tables
    }
    writers: dict[object, MemberGraph] = {}
    for group in sharing.values():
        tokenizer = group[0].analyzer.tokenizer
        space = TermSpace(words[tokenizer], group)
        counts = space.count(graph, by_fold[WORDS[tokenizer].fold])
        writers |= dict.fromkeys(group, MemberGraph(graph, space, counts, n_texts, compact))
    return words, writers


def normalized(text: str) -> str:
    """A text as the graph expects it."""
    return unicodedata.normalize("NFKC", text).replace("\0", " ")


def codepoints(texts: list[str]) -> Array:
    """The graph's input."""
    joined = "".join(f"{normalized(text)}\0" for text in texts)
    return np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.int64)


def check_equal(exported: bytes, model: Predictor, texts: list[str]) -> None:
    """Raise unless the graph gives the model's probabilities: on these, and on its own terms."""
    import onnxruntime

    random = np.random.default_rng(0)
    texts = [*texts[:_TEXTS_CHECKED], *_TRICKY]
    for member in members_of(model):
        terms = random.choice(member.feature_map.weighting.kept, _TEXTS_CHECKED * _TERMS_A_TEXT)
        names = np.array([name.strip("[]") for name in member.reader.names(terms)], object)
        texts += [" ".join(row) for row in names.reshape(_TEXTS_CHECKED, -1)]
    session = onnxruntime.InferenceSession(exported, providers=["CPUExecutionProvider"])
    (found,) = session.run(["probabilities"], {"codepoints": codepoints(texts)})
    errors = np.abs(found - model.predictions(Rows.pack(map(normalized, texts))).probabilities)
    if not errors.max() <= TOLERANCE:
        raise ModelError(
            f"The exported model's probabilities differ by {errors.max():.1e} on "
            f"{texts[errors.max(axis=1).argmax()][:60]!r}, so it was not written."
        )
