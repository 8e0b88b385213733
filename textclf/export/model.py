"""A whole model as one ONNX file."""

import json
import unicodedata
from collections import defaultdict
from functools import reduce

import numpy as np

from textclf import __version__
from textclf.base.arrays import Array
from textclf.base.errors import ModelError
from textclf.base.onnx_graph import Value
from textclf.base.strings import Strings
from textclf.export.decisions import DecisionGraph
from textclf.export.folding import folded
from textclf.export.members import MemberGraph, exportable, standardized
from textclf.export.terms import TermSpace, WordTable, sharing_key
from textclf.export.vectors import VectorGraph
from textclf.features.alphabets import WORDS
from textclf.features.terms import Vocabulary
from textclf.inference.answers import FLAGS
from textclf.inference.feature_member import FeatureMember, compacted
from textclf.inference.member import Standardized
from textclf.inference.predictor import Predictor
from textclf.inference.rule import Policy

TOLERANCE = 1e-4
# A text that goes before the user's and is thrown away, so that no step meets an empty input.
_FIRST_TEXT = "xx"
_TRICKY = "", "?", "Straße İÇİN ΟΔΟΣ J\u030c", "订单 สวัสดี हिन्दी 🇫🇷👍🏽 $5", "a\u00adb\tC-d_e\n"
_TEXTS_CHECKED, _TERMS_A_TEXT = 20, 12


def members_of(model: Predictor) -> list[FeatureMember]:
    """Each without the terms that it does not use. Raises if the model cannot be exported."""
    members = [exportable(member) for member in model.members]
    if model.has_many_labels:
        raise ModelError(
            f"The model has {len(model.classes):,} labels, and ONNX takes models that score every "
            "label: up to 500. Serve it with MLflow, or use its folder from Python."
        )
    smaller = compacted(members)
    return [smaller[member] for member in members]


def to_onnx(model: Predictor, policy: Policy, compact: bool = False) -> bytes:
    """`compact` is for a model whose numbers `shrink` has rounded."""
    graph, members = VectorGraph(), members_of(model)
    given = graph.input("codepoints", np.int64, "points")
    points = graph.joined(codepoints([_FIRST_TEXT]), given)
    n_texts = graph.size(graph.flagged(graph.op("Equal", points, 0)))
    words, writers = _readers(graph, model, members, points, n_texts, compact)

    logits, known = [], []
    for member, whole in zip(members, model.members, strict=True):
        its_logits, is_known = writers[member.reader].score(member)
        if isinstance(whole, Standardized):
            its_logits = standardized(graph, its_logits, member.classifier.learnt)
        logits.append(its_logits)
        known.append(is_known)
    is_known = reduce(lambda left, right: graph.op("Or", left, right), known)
    is_unknown = graph.op("Not", is_known)

    steps, is_unfamiliar = DecisionGraph(graph, model), is_unknown
    chances, chosen = steps.calibrated(logits)
    lacks_basis = graph.op("And", is_unknown, False)
    if model.familiarity is not None:
        chances, is_unfamiliar, lacks_basis = steps.judged(
            chances, chosen, words["unicode"], n_texts, is_known
        )
    is_doubtful = graph.op("Or", is_unknown, is_unfamiliar)
    chosen, withheld = steps.ruled(policy, chances, chosen, is_doubtful, lacks_basis)
    flags = graph.op("Where", withheld, 3, 0)
    flags = graph.op("Where", is_unknown, 1, graph.op("Where", is_unfamiliar, 2, flags))

    def by_text(column: Value) -> Value:
        return graph.op("Squeeze", graph.part(column, 1), [1])

    n_classes = len(model.classes)
    graph.output(
        "probabilities",
        graph.cast(graph.part(chances, 1), np.float32),
        np.float32,
        "texts",
        n_classes,
    )
    if model.multilabel:
        labels = graph.both(graph.cast(chosen, np.bool_), graph.op("Not", withheld))
        graph.output("label", graph.part(labels, 1), np.bool_, "texts", n_classes)
    else:
        best = by_text(graph.op("Where", withheld, n_classes, graph.op("ArgMax", chosen, axis=1)))
        graph.output(
            "label",
            graph.op("Gather", np.array([*model.classes, ""], object), best),
            object,
            "texts",
        )
    graph.output(
        "confidence",
        graph.cast(by_text(steps.confidence(chances, chosen)), np.float32),
        np.float32,
        "texts",
    )
    graph.output(
        "flag", graph.op("Gather", np.array(FLAGS, object), by_text(flags)), object, "texts"
    )
    rule = {name: value for name, value in vars(policy.rule).items() if value is not None}
    return graph.serialized(
        {"classes": json.dumps(model.classes), "rule": json.dumps(rule), "textclf": __version__}
    )


def _readers(
    graph: VectorGraph,
    model: Predictor,
    members: list[FeatureMember],
    points: Value,
    n_texts: Value,
    compact: bool,
) -> tuple[dict[str, WordTable], dict[object, MemberGraph]]:
    """A table of words for each tokenizer, and for each vocabulary the writer of its members."""
    vocabularies = [
        v for v in dict.fromkeys(m.reader for m in members) if isinstance(v, Vocabulary)
    ]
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
    errors = np.abs(found - model.decide(Strings.pack(map(normalized, texts))).probabilities)
    if not errors.max() <= TOLERANCE:
        raise ModelError(
            f"The exported model's probabilities differ by {errors.max():.1e} on "
            f"{texts[errors.max(axis=1).argmax()][:60]!r}, so it was not written."
        )
