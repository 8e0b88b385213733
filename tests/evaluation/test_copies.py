"""Near-copies stay in one fold, and are not counted as evidence."""

import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph

from benchmarks import simulations, validity
from tests.helpers import folds_of, outcome, tickets
from textclf.reporting import summary
from textclf.reporting.data_summary import describe_data
from textclf.splits.copies import connected_components

TEXTS, LABELS = tickets()


def said(result):
    blocks = describe_data(result.folds.overlap) + summary.scores(result)
    return "\n".join(block for block in blocks if isinstance(block, str))


@pytest.mark.parametrize("kind", simulations.COPIERS)
def test_near_copies_with_random_labels_score_at_chance(kind):
    assert validity.cv_on_near_copies(TEXTS, kind, draws=6) == pytest.approx(0.5, abs=0.05)
    assert validity.cv_on_near_copies(TEXTS, kind, draws=1, cv__near_duplicates="apart") > 0.8


def test_they_promise_no_precision_and_the_summary_counts_them():
    rows = simulations.near_copies(
        TEXTS, simulations.COPIERS["order number"], np.random.default_rng(0)
    )
    result = outcome(dataset=rows)
    assert result.predictor.predict(TEXTS, precision=0.95) == [None] * 600
    assert "near-copies: 60" in said(result)


def test_a_short_text_stays_with_the_long_one_that_contains_it():
    thread = f"{TEXTS[1]}\n> {TEXTS[0]}\n" + " ".join(f"filler{n % 40}" for n in range(300))
    folds = folds_of(dataset=([*TEXTS, thread], [*LABELS, LABELS[0]]))
    assert len(set(folds.fold_of(np.array([0, 1, 600])))) == 1


def test_short_texts_that_differ_by_typos_are_one_family():
    plain = ["warranty", "claim", "for", "cracked", "doorbell", "camera"]
    typed = [
        " ".join([*plain[:place], plain[place][:-1] + "q" + plain[place][-1], *plain[place + 1 :]])
        for place in (1, 3, 4)
    ]
    folds = folds_of(dataset=([*TEXTS, *typed], [*LABELS, *LABELS[:3]]))
    assert len(set(folds.overlap.training_clusters.families[600:])) == 1


def test_a_chain_of_overlapping_texts_is_cut_and_still_does_not_leak():
    words = [f"w{n}x" for n in np.random.default_rng(0).integers(0, 3000, 2100)]
    texts = [" ".join(words[start : start + 30]) for start in range(0, 2000, 4)]
    folds = folds_of(dataset=(texts, ["a", "b"] * 250))
    assert np.bincount(folds.assignments[0]).min() > 80
    for fold in range(5):
        split = folds.split(fold)
        assert len(split.train) > 250 and np.abs(split.train[:, None] - split.held).min() > 1


def test_a_shared_footer_makes_no_copies():
    footer = " ".join(f"legal{n} terms" for n in range(100))
    folds = folds_of(dataset=([f"{text} {footer}" for text in TEXTS], LABELS))
    assert folds.overlap.training_clusters.n_texts > 580


def test_a_template_that_fills_the_data_is_named_and_shared():
    texts = [f"the parcel is {state} number {n}" for n in range(50) for state in ("lost", "here")]
    result = outcome(dataset=(texts, ["a", "b"] * 50))
    assert result.cv.values[
        "accuracy"
    ] == 1 and "100 rows, such as row 1, follow templates" in said(result)


def test_test_rows_that_nearly_copy_training_rows_are_scored_apart():
    test = [f"Fwd: {text}" for text in TEXTS[100:150]] + TEXTS[:100], LABELS[100:150] + LABELS[:100]
    result = outcome(dataset=(TEXTS[100:], LABELS[100:]), test=test)
    copied = result.folds.overlap.copied_in_test
    assert copied[:50].all() and copied[50:].sum() < 5
    assert "nearly copy a training row." in said(result)
    assert f"accuracy is {result.test.right[~copied].mean():.4f}" in said(result)


def test_repeats_narrow_neither_a_test_interval_nor_a_promise():
    train, test = (TEXTS[200:], LABELS[200:]), (TEXTS[:200], LABELS[:200])
    once = outcome(dataset=train, test=test)
    tenfold = outcome(
        dataset=(train[0] * 10, train[1] * 10), test=(test[0] * 10, test[1] * 10), model__C=0.1
    )
    assert tenfold.test.errors["accuracy"] == pytest.approx(once.test.errors["accuracy"], rel=0.15)
    for result in once, tenfold:
        held = result.evidence.held
        is_flagged = held.predictions.is_novel[held.clusters.one_of_each_text]
        assert len(is_flagged) == 399  # two of the 400 texts are copies
        assert result.predictor.coverage.accepted[-1] == 399 - is_flagged.sum()


def test_components_equal_scipys():
    edges = np.random.default_rng(0).integers(0, 500, (300, 2))
    expected = csgraph.connected_components(coo_array((np.ones(300), edges.T), (500, 500)))[1]
    found = connected_components(500, edges)
    assert np.array_equal(found[:, None] == found, expected[:, None] == expected)
