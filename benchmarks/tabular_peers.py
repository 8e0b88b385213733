"""skrub and AutoGluon on a table. Each writes its scores for the test rows, and prints its seconds.

It runs under TABULAR_PYTHON, since AutoGluon needs an older Python than textclf.
"""

import sys
import tempfile
import time

import numpy as np
import pandas as pd

_BUDGET = 120


def skrub(train: pd.DataFrame, test: pd.DataFrame, label: str, is_binary: bool) -> np.ndarray:
    from skrub import tabular_pipeline

    pipeline = tabular_pipeline("classifier" if is_binary else "regressor")
    pipeline.fit(train.drop(columns=label), train[label])
    return pipeline.predict_proba(test)[:, 1] if is_binary else pipeline.predict(test)


def autogluon(train: pd.DataFrame, test: pd.DataFrame, label: str, is_binary: bool) -> np.ndarray:
    """Every model that needs no PyTorch, and their weighted ensemble."""
    from autogluon.tabular import TabularPredictor

    kind, metric = ("binary", "roc_auc") if is_binary else ("regression", "r2")
    models = {name: {} for name in ("GBM", "CAT", "XT", "LR")}
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(label, kind, metric, path=f"{folder}/models", verbosity=0)
        # On a small table its bagging fits in the budget.
        bagging = {"num_bag_folds": 5} if len(train) < 2_000 else {}
        in_turn = {"fold_fitting_strategy": "sequential_local"}
        predictor.fit(
            train, time_limit=_BUDGET, hyperparameters=models, ag_args_ensemble=in_turn, **bagging
        )
        scores = (
            predictor.predict_proba(test, as_multiclass=False)
            if is_binary
            else predictor.predict(test)
        )
    return scores.to_numpy()


if __name__ == "__main__":
    peer, train_path, test_path, label, output = sys.argv[1:]
    began, train = time.perf_counter(), pd.read_csv(train_path)
    test = pd.read_csv(test_path).drop(columns=label)
    fit = {"skrub": skrub, "autogluon": autogluon}[peer]
    np.save(output, fit(train, test, label, train[label].nunique() == 2))
    print(f"\n{time.perf_counter() - began}")
