"""Decision rules: their promises, and that every interface applies the same one."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import textclf
from tests.helpers import ROOT, artifacts, outcome, read_csv, runs, tagged_tickets, write_csv
from textclf.base.errors import SettingError
from textclf.metrics.curves import areas_under_curves
from textclf.reporting.render.tables import blocks_to_text
from textclf.reporting.rules import coverage_blocks, rule_blocks
from textclf.reporting.run_page import run_page
from textclf.rules.goal import Goal


@cache
def messages(seed, rows=3000, share=0.15, edge=0.45):
    """Spam draws more of its words from a list of its own."""
    random = np.random.default_rng(seed)
    is_spam = random.random(rows) < share
    from_list = random.random((rows, 10)) < np.where(is_spam, edge, 0.05)[:, None]
    words = np.where(
        from_list, random.integers(30, size=(rows, 10)), random.integers(30, 400, (rows, 10))
    )
    return [" ".join(f"w{n}" for n in row) for row in words], list(np.where(is_spam, "spam", "ham"))


@cache
def filter_for(**rule):
    settings = {f"decision.{name}": value for name, value in rule.items()}
    return outcome(dataset=messages(0), test=messages(1, 8000), **settings)


def precision_and_recall(given, truth):
    given, truth = np.array(given) == "spam", np.array(truth) == "spam"
    return (given & truth).sum() / given.sum(), (given & truth).sum() / truth.sum()


@pytest.mark.parametrize("quantity", ["precision", "recall"])
def test_a_goal_for_one_class_holds_on_new_rows_and_labels_them_all(quantity):
    result, (texts, labels) = filter_for(positive="spam", **{quantity: 0.93}), messages(1, 8000)
    result.predictor.save("model")
    given = textclf.load("model").predict(texts)
    reached = dict(zip(("precision", "recall"), precision_and_recall(given, labels), strict=True))
    assert None not in given and 0.93 <= reached[quantity] < 0.985 and min(reached.values()) > 0.6
    for name, value in reached.items():
        assert result.metrics[f"test/rule_{name}"] == pytest.approx(value, abs=0.002)
        assert result.metrics[f"cv/rule_{name}"] == pytest.approx(value, abs=0.06)
    assert filter_for().predictor.predict(texts, positive="SPAM", **{quantity: 0.93}) == given
    assert result.predictor.predict(texts, positive="none") == filter_for().predictor.predict(texts)


def test_a_rule_is_not_scored_on_the_rows_that_set_it():
    """On noise, a threshold for recall that is set in sample would never miss."""
    rule = {"decision.positive": "spam", "decision.recall": 0.99}
    result = outcome(dataset=messages(2, 200, edge=0.05), **rule)
    assert result.metrics["cv/rule_recall"] < 1
    assert "do not support a recall of 0.99" in blocks_to_text(rule_blocks(result))


def test_a_model_that_catches_no_spam_does_not_read_as_a_success():
    result = outcome(dataset=messages(3, share=0.01, edge=0.05))
    (table,) = coverage_blocks(result)
    row = dict(zip(table.header, table.rows[1], strict=True))
    assert row["rows labelled automatically"] > 0.9 and row["spam found"] == 0
    assert "spam is never predicted" in result.predictor.rule("spam", 0.9).warning


def test_a_precision_that_is_seen_but_not_proven_is_aimed_for_and_said():
    model, (texts, labels) = filter_for().predictor, messages(1, 8000)
    assert "new rows may fall short" in model.rule("spam", 0.99).warning
    precision, recall = precision_and_recall(model.predict(texts, 0.99, positive="spam"), labels)
    assert precision > 0.97 and recall > 0.4


def test_costs_pick_the_cheapest_action():
    texts, labels = messages(1, 8000)
    costs = {"false_positive": 10, "false_negative": 2, "abstain": 0.5}
    result = outcome(
        dataset=messages(0), test=(texts, labels), decision__positive="spam", decision__costs=costs
    )
    table, spam = result.predictor.predict_table(texts), result.predictor.predict_proba(texts)[:, 1]
    expected = np.array(["ham", "spam", None])[
        np.c_[2 * spam, 10 * (1 - spam), 0 * spam + 0.5].argmin(1)
    ]
    expected[table.flag == "unfamiliar"] = None
    assert table.prediction.tolist() == expected.tolist() and len(set(expected)) == 3
    paid = [
        {None: 0.5, true: 0}.get(given, 10 if true == "ham" else 2)
        for given, true in zip(expected, labels, strict=True)
    ]
    assert result.metrics["test/rule_cost"] == pytest.approx(np.mean(paid), abs=1e-3)
    by_class = outcome(
        dataset=messages(0), decision__costs={"ham": {"spam": 10}, "spam": 2, "abstain": 0.5}
    )
    assert by_class.predictor.predict(texts) == expected.tolist()


def test_for_multilabel_each_label_has_its_own_promise():
    texts, labels = tagged_tickets()
    model = outcome(dataset=(texts[:400], labels[:400]), model="svm").predictor
    pairs = list(zip(model.predict(texts[400:], precision=0.7), labels[400:], strict=True))
    for label in model.classes:
        right = [label in true for given, true in pairs if label in (given or [])]
        assert len(right) > 5 and np.mean(right) >= 0.7
    assert len(set(model.rule(precision=0.7).thresholds)) == len(model.classes)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"positive": "spma", "precision": 0.9}, "Did you mean spam"),
        ({"recall": 0.9}, "positive class"),
        ({"precision": 95}, "between 0 and 1"),
        ({"positive": "spam", "precision": 0.9, "recall": 0.9}, "one goal"),
        ({"costs": {"false_positive": 3}}, "decision.positive"),
        ({"costs": {"abstian": 3}}, "Did you mean abstain"),
        ({"costs": {"spam": -1}}, "at least 0"),
    ],
    ids=str,
)
def test_a_rule_that_cannot_apply_is_refused(rule, message):
    with pytest.raises(SettingError, match=message):
        outcome(
            dataset=messages(0, 100), **{f"decision.{key}": value for key, value in rule.items()}
        )


def test_average_precision_is_scikit_learns_and_its_influences_are_the_jackknifes():
    result = filter_for()
    truth, chances = result.test.truth, result.test.predictions.probabilities
    assert result.test.values["average_precision"] == pytest.approx(
        average_precision_score(truth[:, 1], chances[:, 1])
    )
    random = np.random.default_rng(0)
    truth = random.random((1000, 3)) < 0.3
    chances = (truth + random.normal(size=truth.shape)).round(1)
    areas, whole = (
        areas_under_curves(truth, chances, False, None),
        average_precision_score(truth, chances),
    )
    assert areas.values["average_precision"] == pytest.approx(whole)
    left_out = [
        999 * (whole - average_precision_score(*np.delete([truth, chances], n, 1)))
        for n in range(15)
    ]
    np.testing.assert_allclose(areas.influences["average_precision"][:15], left_out, atol=0.05)


def test_a_model_of_format_1_says_what_a_retrain_would_add(command):
    folder = ROOT / "tests" / "fixtures" / "format-1" / "linear"
    write_csv("new.csv", [("text",), *[(f"my order {n}",) for n in range(40)]])
    assert "Retraining" in command("predict", folder, "new.csv", "-o", "out.csv")[2]
    assert list(read_csv("out.csv")[0]) == ["text", "prediction", "confidence", "flag"]
    assert "Retraining" in command("drift", folder, "new.csv")[2]
    assert (
        "Retrain" in command("predict", folder, "new.csv", "--positive=billing", "--recall=.9")[2]
    )


@pytest.mark.slow
def test_every_interface_applies_the_same_rule_and_overrides(command):
    import mlflow

    texts, labels = messages(1, 400)
    write_csv("old.csv", [("text", "label"), *zip(*messages(0), strict=True)])
    write_csv("new.csv", [("text", "label"), *zip(texts, labels, strict=True)])
    rule = "decision.positive=spam", "decision.recall=0.97", "metric=average_precision"
    output = command("train", "dataset=file", "dataset.path=old.csv", *rule, "output=model")[1]
    assert "precision of spam" in output
    folder = artifacts(runs()[0])
    assert "the decision rule" in (folder / "figures" / "roc-2.svg").read_text()
    served, model, seen = (
        mlflow.pyfunc.load_model(str(folder / "model")),
        textclf.load("model"),
        set(),
    )
    for given in {}, {"precision": 0.97, "top_k": 2}, {"positive": "none", "precision": 0.99}:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
        command("predict", "model", "new.csv", "-o", "out.csv", *flags)
        table = model.predict_table(texts, **given)
        assert served.predict(texts, given).equals(table)
        assert [
            row["prediction"] or None for row in read_csv("out.csv")
        ] == table.prediction.tolist()
        seen.add(tuple(table.prediction))
        if "positive" not in given:
            recall = precision_and_recall(table.prediction, labels)[1]
            assert f"{recall:.4f}" in command("evaluate", "model", "new.csv", *flags)[1]
            assert textclf.evaluate(model, "new.csv", **given).scores.model["rule_recall"] == recall
    assert len(seen) == 3
    with pytest.raises(mlflow.MlflowException, match="between 0 and 1"):
        served.predict(texts, {"precision": 90.0})


def test_a_class_is_not_mistaken_for_a_keyword():
    texts, labels = messages(0, 1000)
    model = outcome(
        dataset=(texts, [{"spam": "none", "ham": "error"}[k] for k in labels])
    ).predictor
    assert None not in model.predict(texts, 0.8, positive="none")
    with pytest.raises(SettingError, match="class of that name"):
        model.rule_for(Goal(costs={"error": 5}))
    model.rule_for(Goal(costs={"error": {"none": 5}}))


def test_a_copy_with_another_rule_raises_no_drift_alarm(command):
    filter_for(precision=0.9).predictor.save("model")
    assert "precision of 0.995" in command("export", "model", "-o", "copy", "--precision", 0.995)[1]
    assert not textclf.drift("copy", messages(1, 8000)[0]).drifted


def test_with_a_rule_the_runs_scores_are_the_saved_models():
    result, (texts, labels) = filter_for(positive="spam", recall=0.99), messages(1, 8000)
    given = np.array(result.predictor.predict(texts))
    assert result.metrics["test/accuracy"] == np.mean(given == labels)
    assert result.metrics["cv/accuracy"] == pytest.approx(np.mean(given == labels), abs=0.08)
    assert result.metrics["cv/accuracy"] < filter_for().metrics["cv/accuracy"] - 0.03
    evaluated = textclf.evaluate(result.predictor, (texts, labels)).scores.model
    for name in "accuracy", "f1_macro", "ece", "log_loss":
        assert result.metrics[f"test/{name}"] == pytest.approx(evaluated[name], abs=1e-4)
    sections = {part.title: part.blocks for part in run_page(result, "", "").sections}
    false_alarms = np.sum((given == "spam") & (np.array(labels) == "ham"))
    assert sections["Confusions"][0].rows[0][:3] == ["ham", "spam", false_alarms]
    assert sections["Result"][0].startswith("Under its rule, the model finds 99")


def test_rows_that_are_withheld_are_neither_found_nor_confused():
    result, (texts, labels) = filter_for(precision=0.99), messages(1, 8000)
    pairs = Counter(zip(labels, result.predictor.predict(texts), strict=True))
    sections = {part.title: part.blocks for part in run_page(result, "", "").sections}
    spam = dict(zip(sections["Classes"][0].header, sections["Classes"][0].rows[1], strict=True))
    assert spam["test withheld"] == pairs["spam", None] > 0
    assert spam["test recall"] == pairs["spam", "spam"] / labels.count("spam")
    assert all(pairs[true, given] == n for true, given, n, _ in sections["Confusions"][0].rows)


def test_the_gate_heeds_coverage_and_goals(command):
    rows = messages(1, 8000)
    write_csv("new.csv", [("text", "label"), *zip(*rows, strict=True)])
    for name, precision in ("strict", 0.997), ("usual", 0.98), ("lax", 0.9):
        filter_for(precision=precision).predictor.save(name)

    def gate(model, baseline, *flags):
        return command("evaluate", model, "new.csv", "--against", baseline, "--fail-if", *flags)

    code, output, _ = gate("strict", "usual", "worse")
    assert code == 3 and "coverage -" in output and "The baseline meets its goal" in output
    code, output, _ = gate("lax", "strict", "worse")
    assert code == 3 and "it misses a precision of 0.997" in output
    assert gate("strict", "usual", "worse", "--precision", 0.98)[0] == 0
    noisy = rows[0], ["spam" if n % 10 == 0 else label for n, label in enumerate(rows[1])]
    assert textclf.evaluate("usual", noisy, against="usual").verdict == "tie"
    nothing = filter_for(precision=0.9999).predictor
    assert textclf.evaluate(nothing, noisy, against="usual").verdict == "worse"
    scores = textclf.evaluate("strict", rows, against="usual").scores
    assert scores.model["rule_coverage"] < scores.baseline["rule_coverage"] - 0.05


def test_a_class_named_none_is_not_taken_for_no_class():
    texts, labels = messages(0, 1000)
    model = outcome(dataset=(texts, [label.replace("spam", "None") for label in labels])).predictor
    assert model.rule(precision=0.8).may_abstain and not model.rule("None", 0.8).may_abstain
