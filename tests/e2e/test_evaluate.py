import re

import numpy as np
import pytest

import textclf
from tests.helpers import (
    SAMPLE,
    outcome,
    read_csv,
    tickets,
    write_csv,
)


def test_evaluate_scores_and_gates(command):
    texts, labels = tickets()
    data = {"dataset": (texts[300:], labels[300:]), "test": (texts[:300], labels[:300])}
    good, weak = outcome(**data, model__C=10), outcome(**data, dataset__train_fraction=0.15)
    good.predictor.save("good")
    weak.predictor.save("weak")
    write_csv(
        "labelled.csv",
        [("text", "label"), *zip(texts[:300], map(str.upper, labels[:300]), strict=True)],
    )
    scores = textclf.evaluate("good", "labelled.csv").scores.model.to_dict()
    assert scores == pytest.approx(good.test.values, abs=1e-5)
    assert f"{scores['accuracy']:.4f}" in command("evaluate", "good", "labelled.csv")[1]
    code, output, _ = command(
        "evaluate", "weak", "labelled.csv", "--against", "good", "--fail-if", "worse"
    )
    assert code == 3 and "is worse than" in output and "class that got worse" in output
    codes = [
        command("evaluate", "good", "labelled.csv", "--against", other, "--fail-if", rule)[0]
        for other in ("weak", "good")
        for rule in ("worse", "not-better")
    ]
    assert codes == [0, 0, 0, 3]


def test_a_baseline_is_scored_on_its_own_columns(command):
    rows = read_csv(SAMPLE)
    write_csv("held.csv", [rows[0].keys(), *(row.values() for row in rows[:300])])
    for column in "subject", "body":
        outcome(dataset=rows[300:], text=column, label="queue", model="svm").predictor.save(column)
    truth = [row["queue"] for row in rows[:300]]
    scores = [
        np.mean(np.array(textclf.load(own).predict([row[own] for row in rows[:300]])) == truth)
        for own in ("subject", "body")
    ]
    output = command("evaluate", "subject", "held.csv", "--against", "body")[1]
    line = next(line for line in output.splitlines() if line.startswith("accuracy"))
    assert line.split()[1::3] == [f"{score:.4f}" for score in scores]


def test_the_gate_counts_neither_repeats_nor_training_rows_as_evidence(command):
    texts, labels = tickets()
    for name, model in ("new", "svm"), ("old", "cnb"), ("blind", "majority"):
        outcome(dataset=(texts[200:], labels[200:]), model=model).predictor.save(name)
    rows = list(zip(texts, labels, strict=True))

    def gate(rows, baseline):
        write_csv("rows.csv", [("text", "label"), *rows])
        return command(
            "evaluate", "new", "rows.csv", "--against", baseline, "--fail-if", "not-better"
        )[:2]

    def difference_margin_and_p(rows):
        code, output = gate(rows, "old")
        (line,) = [line for line in output.splitlines() if line.startswith("The model ties with")]
        assert code == 3
        return [float(number) for number in re.findall(r"0\.[0-9]+", line)]

    once = difference_margin_and_p(rows[:200])
    assert len(once) == 3
    assert difference_margin_and_p(rows[:200] * 10) == pytest.approx(once, rel=0.01)
    assert difference_margin_and_p(rows) == pytest.approx(once, rel=0.01)
    assert gate(rows[:200], "blind")[0] == 0
    code, output = gate(rows[200:], "blind")
    assert code == 3 and "every row was trained on" in output


@pytest.mark.parametrize("gate", ["worse", "not-better"])
def test_no_gate_passes_on_the_training_file_though_one_text_has_no_word(command, gate):
    texts, labels = tickets()
    data = [*texts, ":)"], [*labels, labels[0]]
    outcome(dataset=data, model__C=10).predictor.save("model")
    write_csv("train.csv", [("text", "label"), *zip(*data, strict=True)])
    code, output, _ = command(
        "evaluate", "model", "train.csv", "--against", "model", "--fail-if", gate
    )
    assert code == 3 and "every row was trained on" in output


def test_near_copies_of_training_rows_do_not_pass_the_gate(command):
    """The labels are random, so the candidate has only learnt its rows by heart."""
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in row) for row in random.integers(3000, size=(300, 12))]
    labels = random.choice(["a", "b"], 300).tolist()
    outcome(dataset=(texts[:200], labels[:200]), model="svm").predictor.save("candidate")
    outcome(dataset=(texts[200:], labels[200:]), model="svm").predictor.save("baseline")
    altered = [f"Re: {text} (order {place})" for place, text in enumerate(texts[:200])]
    write_csv("again.csv", [("text", "label"), *zip(altered, labels, strict=False)])
    code, said, _ = command(
        "evaluate", "candidate", "again.csv", "--against", "baseline", "--fail-if", "not-better"
    )
    assert code == 3 and "trained on" in said
