"""textclf as a scikit-learn classifier, and as a regressor."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from textclf.api.settings import plan_for
from textclf.base.arrays import Array
from textclf.base.errors import DataError, SettingError
from textclf.base.rows import Rows, declared_columns, several
from textclf.base.strings import Strings
from textclf.base.targets import Targets
from textclf.data.columns.reading import Cells
from textclf.data.corpus import Account, Corpus, Layout, check_size
from textclf.data.labels.ordered import with_levels
from textclf.data.tables.json_rows import from_object
from textclf.data.tables.table import ReadOptions, texts_of
from textclf.data.texts import read_rows
from textclf.driver.main import fit_unlogged
from textclf.outputs.predictions import Predictions
from textclf.reporting.summary import convergence_warning

_GROUPS = "model", "vectorizer", "selector", "optimizer"
_SEQUENCES = list, tuple, set, np.ndarray


class _TextEstimator(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share."""

    def __init__(
        self,
        model: str = "logreg",
        vectorizer: str | None = None,
        selector: str | None = None,
        optimizer: str | None = None,
        calibrate: bool = True,
        seed: int = 0,
        settings: dict[str, Any] | None = None,
        features: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
    ) -> None:
        self.model, self.vectorizer = model, vectorizer
        self.selector, self.optimizer = selector, optimizer
        self.calibrate, self.seed, self.settings = calibrate, seed, settings
        self.features, self.categorical = features, categorical

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def set_params(self, **params: Any) -> Self:
        nested = {key.replace("__", "."): params.pop(key) for key in list(params) if "__" in key}
        super().set_params(**params)
        if nested:
            self.settings = {**(self.settings or {}), **nested}
        return self

    def _fit(self, corpus: Corpus, sample_weight: Any, settings: dict[str, Any]) -> None:
        if sample_weight is not None:
            weights = _weights(sample_weight, corpus.n_train)
            corpus = replace(corpus, targets=replace(corpus.targets, weights=weights))
        settings |= {group: choice for group in _GROUPS if (choice := getattr(self, group))}
        settings |= {"calibrate": self.calibrate, "seed": self.seed}
        result = fit_unlogged(plan_for(settings | (self.settings or {})), corpus, scores=False)
        if result.predictor.rule().may_abstain:
            raise SettingError("A scikit-learn estimator cannot abstain. Use textclf.train.")
        if (report := result.fit_report) and report.unfinished:
            warnings.warn(convergence_warning(report), ConvergenceWarning, stacklevel=3)
        self.model_ = result.predictor

    def _training_rows(self, X: Any) -> Rows:
        declared = declared_columns(several(self.features), several(self.categorical))
        if not declared:
            return _texts(X)
        table, options = from_object(X, "X"), ReadOptions(prefix="")
        cells = Cells.of(table, [column.name for column in declared], options)
        others = {place for column in declared for place in table.places_of(column.name)}
        text = [name for place, name in enumerate(table.names) if place not in others]
        return replace(texts_of(table, text, options), columns=cells.infer(declared, None, options))

    def _predictions(self, X: Any) -> Predictions:
        check_is_fitted(self)
        model = self.model_ if self.model_.goal.is_set else self.model_.without_familiarity
        return model.predictions(self._rows(X), model.rule())

    def _rows(self, X: Any) -> Rows:
        return self.model_.read(X) if self.model_.layout.features else _texts(X)


class TextClassifier(ClassifierMixin, _TextEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that takes raw texts, and logs nothing.

    Other settings go in `settings`, as `{"model.C": 10}`. `set_params`, and so a grid search,
    also takes them as `model__C`. `calibrate=True` fits five folds first, to calibrate
    `predict_proba`, and `predict` then gives the most probable class. For multi-label, `y` is a
    0/1 matrix. Each column of a DataFrame is a text field, unless it is one of the `features`.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        corpus = self._corpus(self._training_rows(X), _labels(y))
        picks_one = "decision.by=probability" not in corpus.task.unsupported
        needs_folds = self.calibrate or not picks_one or self.model == "auto"
        settings: dict[str, Any] = {"cv.folds": _fold_count(corpus.texts) if needs_folds else 0}
        if picks_one:
            settings["decision.by"] = "probability"
        self._fit(corpus, sample_weight, settings)
        return self

    def predict(self, X: Any) -> Array:
        predictions = self._predictions(X)
        if self.model_.task.is_multilabel:
            return predictions.labels(len(self.classes_)).dense().astype(self._label_type)
        return self.classes_[predictions.best]

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        model = self.model_.without_familiarity
        return model.task.probabilities(model.predictions(self._rows(X)), len(self.classes_))

    def _corpus(self, texts: Rows, y: Array) -> Corpus:
        y = y[:, 0] if y.shape[1:] == (1,) else y
        if y.shape[:1] != (len(texts),):
            raise DataError(f"There are {len(texts)} texts, and the labels' shape is {y.shape}.")
        kind = type_of_target(y, "y")
        multilabel = kind == "multilabel-indicator"
        if multilabel:
            self.classes_, self._label_type = np.arange(y.shape[1]), y.dtype
            targets = Targets.from_dense(y)
        elif kind in ("binary", "multiclass"):
            self.classes_, codes = np.unique(y, return_inverse=True)
            check_size(len(self.classes_))
            targets = Targets.one_a_row(codes, len(self.classes_))
        else:
            raise DataError(f"The labels must be classes, or a 0/1 matrix; these are {kind}.")
        if len(self.classes_) < 2:
            raise DataError("The labels have one class; two are needed.")
        return _corpus(texts, targets, tuple(map(str, self.classes_)), multilabel)


class TextRegressor(RegressorMixin, _TextEstimator):  # type: ignore[misc]
    """A scikit-learn regressor that takes raw texts, with the parameters of `TextClassifier`.

    It predicts the mean; with `settings={"metric": "mae"}`, the median.
    """

    def __init__(
        self,
        model: str = "ridge",
        vectorizer: str | None = None,
        selector: str | None = None,
        optimizer: str | None = None,
        calibrate: bool = True,
        seed: int = 0,
        settings: dict[str, Any] | None = None,
        features: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
    ) -> None:
        parts = model, vectorizer, selector, optimizer
        super().__init__(*parts, calibrate, seed, settings, features, categorical)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows, values = self._training_rows(X), column_or_1d(_labels(y), dtype=np.float64)
        if len(values) != len(rows):
            raise DataError(f"There are {len(rows)} texts, and {len(values)} labels.")
        if not (np.isfinite(values).all() and np.ptp(values)):
            raise DataError("The labels must be finite numbers, and not all the same.")
        targets = replace(Targets.one_a_row(np.zeros(len(rows)), 1), values=values)
        corpus = _corpus(rows, targets, ("",), False)
        corpus = with_levels(replace(corpus, layout=replace(corpus.layout, order="numeric")))
        folds = _fold_count(rows) if self.calibrate or self.model == "auto" else 0
        self._fit(corpus, sample_weight, {"cv.folds": folds, "metric": "rmse"})
        return self

    def predict(self, X: Any) -> Array:
        return np.asarray(self._predictions(X).value)

    def predict_interval(self, X: Any) -> Array:
        """Rows by the two ends of their 90% intervals."""
        predictions = self._predictions(X)
        return np.column_stack([predictions.low, predictions.high])


def _corpus(texts: Rows, targets: Targets, names: tuple[str, ...], multilabel: bool) -> Corpus:
    layout = Layout(texts.names, features=(*texts.columns,)) if texts.columns else Layout()
    numbers, accounts = np.arange(len(texts)) + 1, (Account("train", len(texts)),)
    return Corpus(
        "the data", texts, targets, names, len(texts), numbers, accounts, multilabel, layout=layout
    )


def _fold_count(texts: Strings) -> int:
    """Five, or as many as leave each fold two different texts."""
    if len(set(texts.slice(0, min(len(texts), 100)).encoded())) >= 10:
        return 5
    return min(5, max(len(set(texts.encoded())) // 2, 2))


def _labels(y: Any) -> Array:
    y = y.toarray() if issparse(y) else y
    may_hold_lists = isinstance(y, list | tuple) or (isinstance(y, pd.Series) and y.dtype == object)
    if may_hold_lists and _has_lists_of_names(y):
        raise DataError("For several labels a row, give a 0/1 matrix: see MultiLabelBinarizer.")
    labels = np.asarray(y)
    if pd.isna(labels).any():
        raise DataError("Some labels are missing. Drop those rows first.")
    return labels


def _weights(sample_weight: Any, rows: int) -> Array | None:
    """None if every row weighs 1."""
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (rows,)):
        raise DataError(f"There are {rows} texts, and sample_weight's shape is {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise DataError("Each sample_weight must be a number of at least 0, and not all zero.")
    return None if (weights == 1).all() else np.full(rows, weights)


def _has_lists_of_names(y: Any) -> bool:
    rows = [row for row in y if isinstance(row, _SEQUENCES)]
    return bool(rows) and (isinstance(y, pd.Series) or len(set(map(len, rows))) > 1)


def _texts(X: Any) -> Rows:
    """Each column of a DataFrame is a text field."""
    return read_rows(X, Layout(tuple(range(X.shape[1]))) if hasattr(X, "columns") else Layout())
