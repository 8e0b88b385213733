"""One logistic fit on rows/*.csv by a peer, from raw text to a saved model.

Given a further file, it loads that model, and writes each row's chance of b to peer.npy.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

# Chosen on generated rows that the benchmark does not score.
VOWPAL_WABBIT = "-b 22 --ngram 2 --loss_function logistic -l 0.7"
SPARK: dict[str, Any] = {"regParam": 5e-6, "maxIter": 15}


def _write_examples(files: list[Path], path: str) -> None:
    """In lower case and without punctuation, which it would otherwise take as part of a word."""
    with Path(path).open("wb") as out:
        for file in files:
            table = csv.read_csv(file)
            words = compute.replace_substring_regex(
                compute.utf8_lower(table["text"]), r"[^\pL\pN]+", " "
            )
            labels = compute.if_else(compute.equal(table["label"], "b"), "1 |", "-1 |")
            lines = pa.table([compute.binary_join_element_wise(labels, words, " ")], ["line"])
            csv.write_csv(lines, out, csv.WriteOptions(include_header=False, quoting_style="none"))


def vowpal_wabbit(scored: list[Path]) -> np.ndarray | None:
    from vowpalwabbit import Workspace

    if not scored:
        _write_examples(sorted(Path("rows").glob("*.csv")), "rows.vw")
        Workspace(f"-d rows.vw -f model.vw --quiet {VOWPAL_WABBIT}").finish()
        return None
    _write_examples(scored, "held.vw")
    Workspace("-d held.vw -i model.vw -t -p peer.txt --link logistic --quiet").finish()
    return np.loadtxt("peer.txt")


def spark(scored: list[Path]) -> np.ndarray | None:
    from pyspark.ml import Pipeline, PipelineModel, classification, feature, functions
    from pyspark.sql import SparkSession

    settings = {"spark.driver.memory": "8g", "spark.ui.enabled": "false"}
    settings |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    session = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    stages = [
        feature.RegexTokenizer(inputCol="text", outputCol="words", pattern=r"[^\p{L}\p{N}]+"),
        feature.NGram(inputCol="words", outputCol="pairs"),
        feature.SQLTransformer(
            statement="SELECT concat(words, pairs) terms, double(label = 'b') label FROM __THIS__"
        ),
        feature.HashingTF(inputCol="terms", outputCol="features", numFeatures=2**22, binary=True),
        classification.LogisticRegression(standardization=False, **SPARK),
    ]
    if not scored:
        model = Pipeline(stages=stages).fit(session.read.csv("rows", header=True, escape='"'))
        model.write().overwrite().save("model.spark")
        return None
    model = PipelineModel.load("model.spark")
    rows = model.transform(session.read.csv(str(scored[0]), header=True, escape='"'))
    return np.array(rows.select(functions.vector_to_array("probability")[1]).collect())[:, 0]


if __name__ == "__main__":
    peer = {"vowpalwabbit": vowpal_wabbit, "pyspark": spark}[sys.argv[1]]
    if (chances := peer(list(map(Path, sys.argv[2:])))) is not None:
        np.save("peer.npy", chances)
