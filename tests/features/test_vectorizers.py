import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from tests.helpers import encode, tickets, trial
from textclf.base.errors import DataError
from textclf.base.strings import Strings
from textclf.features.feature_map import FeatureMap, compact
from textclf.features.terms import Analyzer, TermCounter

AWKWARD = "aAİıßẞΣσςéÉ_1²'. \n\t\u0301\u00a0\u200d\u0085中文ก𝐀😀!?\0"
TEXTS = st.lists(
    st.text(st.sampled_from(AWKWARD) | st.characters(), max_size=30), min_size=1, max_size=6
)


def counted(texts, analyzer):
    vocabulary, matrix = TermCounter(Strings.pack(texts)).count(analyzer)
    rows = (matrix.slice(row, row + 1) for row in range(len(texts)))
    return [dict(zip(vocabulary.names(r.indices), r.values.tolist(), strict=True)) for r in rows]


def tally(terms):
    return {term: terms.count(term) for term in terms}


@settings(max_examples=300)
@given(TEXTS, st.sampled_from([(1, 1), (1, 2), (2, 3)]))
def test_sklearn_tokenizer_gives_sklearns_counts_on_any_unicode(texts, orders):
    analyze = CountVectorizer(ngram_range=orders).build_analyzer()
    assert counted(texts, Analyzer("sklearn", *orders)) == [tally(analyze(text)) for text in texts]


@given(TEXTS, st.sampled_from([(2, 5), (1, 2), (5, 6)]))
def test_character_ngrams_equal_char_wb(texts, orders):
    texts = [text.encode("utf-8", "ignore").decode() for text in texts]
    analyze = CountVectorizer(analyzer="char_wb", ngram_range=orders).build_analyzer()
    ours = counted(texts, Analyzer("sklearn", 1, 1, (), *orders))
    pieces = [{term[1:-1]: n for term, n in row.items() if term[0] == "["} for row in ours]
    assert pieces == [tally(analyze(text)) for text in texts]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Ça VA? a!", ["ça", "va", "?", "a", "!"]),
        ("cafe\u0301 CAFÉ", ["café"]),
        ("Straße STRASSE İstanbul ＡＢＣ ﬁn", ["strasse", "istanbul", "abc", "fin"]),
        ("हिन्दी में", ["हिन्दी", "में"]),
        ("很好吃，ok", ["很", "好", "吃", "很好", "好吃", "ok"]),
        ("ねこ", ["ね", "こ", "ねこ"]),
        ("กินดี", ["กิ", "น", "ดี", "กิน", "นดี"]),
        ("good👍❤️🇫🇷🇩🇪", ["good", "👍", "❤", "🇫🇷", "🇩🇪"]),
        ("soft\u00adware\u200bbug", ["software", "bug"]),
        ("한국어 단어", ["한국어", "단어"]),
    ],
)
def test_default_tokenizer(text, terms):
    assert list(counted([text], Analyzer("unicode", 1, 1))[0]) == terms


@settings(max_examples=300)
@given(TEXTS)
def test_a_rows_terms_depend_on_nothing_but_its_normal_form(texts):
    analyzer = Analyzer("unicode", 1, 2, (), 2, 3)
    decomposed = [unicodedata.normalize("NFD", text) for text in texts]
    assert counted(texts, analyzer) == [counted([text], analyzer)[0] for text in decomposed]


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("count", {}, CountVectorizer()),
        (
            "binary",
            {"ngram_max": 2, "min_df": 2},
            CountVectorizer(binary=True, ngram_range=(1, 2), min_df=2),
        ),
        ("tfidf", {}, TfidfVectorizer()),
        (
            "tfidf",
            {"sublinear_tf": True, "max_df": 0.1},
            TfidfVectorizer(sublinear_tf=True, max_df=0.1),
        ),
        (
            "tfidf",
            {"stop_words": "english", "ngram_max": 3},
            TfidfVectorizer(stop_words="english", ngram_range=(1, 3)),
        ),
        (
            "count",
            {"ngram_min": 2, "ngram_max": 2, "stop_words": ["the"]},
            CountVectorizer(stop_words=["the"], ngram_range=(2, 2)),
        ),
    ],
)
def test_fold_features_equal_a_vectorizer_fitted_on_the_fold(name, ours, theirs):
    texts, _ = tickets()
    chosen = {f"vectorizer.{key}": value for key, value in {**ours, "tokenizer": "sklearn"}.items()}
    vectorizer = trial(vectorizer=name, **chosen).learner.vectorizer
    encoded = encode(vectorizer, texts)
    feature_map = FeatureMap(vectorizer.fit(encoded, np.arange(100, 600)))
    expected = theirs.fit(texts[100:]).transform(texts[:100]).toarray()
    names = feature_map.names(encoded.reader, np.arange(expected.shape[1]))
    assert sorted(names) == list(theirs.get_feature_names_out())
    reader, (saved_map,) = compact(encoded.reader, [feature_map])
    for held in (
        feature_map(encoded.matrix, np.arange(100)),
        saved_map(reader.count(Strings.pack(texts[:100]))),
    ):
        np.testing.assert_allclose(
            held.to_scipy().toarray()[:, np.argsort(names)], expected, rtol=1e-6
        )


def kept_terms(texts, **settings):
    vectorizer = trial(**settings).learner.vectorizer
    encoded = encode(vectorizer, texts)
    return set(encoded.reader.names(vectorizer.fit(encoded, np.arange(len(texts))).kept))


def test_max_features_breaks_ties_by_term():
    assert kept_terms(["z z z y c", "b y a"], vectorizer__max_features=3) == {"z", "y", "a"}


def test_a_filter_that_leaves_nothing_names_the_setting():
    with pytest.raises(DataError, match="min_df"):
        kept_terms(["a", "b"], vectorizer__min_df=2)


def test_word_char_rows_have_two_halves_of_equal_length():
    vectorizer = trial(vectorizer="word_char").learner.vectorizer
    encoded = encode(vectorizer, tickets()[0])
    cut = vectorizer.fit(encoded, np.arange(600))
    squares, words = cut(encoded.matrix).to_scipy().toarray() ** 2, cut.kept < cut.boundary
    np.testing.assert_allclose(
        [squares[:, words].sum(axis=1), squares[:, ~words].sum(axis=1)], 0.5, rtol=1e-5
    )
