"""The one place that checks what the parts of a trial declare against each other."""

import pkgutil
from importlib import import_module
from typing import Any

from textclf import optim
from textclf.base.errors import IncompatibleError
from textclf.data.corpus import Corpus
from textclf.data.dataset import Dataset
from textclf.learning.learner import Learner
from textclf.models.base import Model
from textclf.models.class_weights import check_class_weights
from textclf.optim.base import Optimizer

Choices = dict[str, Any]  # each group's choice, for the messages
_DENSE_CLASSES, _DENSE_CELLS = 5_000, 500_000_000
_USE_ANOTHER_MODEL = "Use model=logreg, svm, nbsvm or a naive Bayes model."


def check_parts(learner: Learner, dataset: Dataset, choices: Choices) -> None:
    """Raise IncompatibleError if these cannot work together, whatever the rows."""
    _check_dataset(learner, dataset, choices)
    _check_features(learner, choices)
    if learner.optimizer is not None:
        _check_optimizer(learner.model, learner.optimizer, choices)


def check_data(learner: Learner, corpus: Corpus, choices: Choices) -> None:
    """Raise IncompatibleError if the learner cannot learn from this corpus."""
    model = learner.model
    if learner.vectorizer.fields == "separate" and len(corpus.texts.names) == 1:
        raise IncompatibleError(
            "vectorizer.fields=separate has no effect on one text column. Name several, as in "
            "dataset.text=[subject,body]."
        )
    if learner.vectorizer.fields == "separate" and corpus.unlabelled is not None:
        raise IncompatibleError(
            "dataset.unlabelled_path is read with its fields joined, so it cannot go with "
            "vectorizer.fields=separate."
        )
    if corpus.texts.columns and "vectorizer" in model.unused_groups:
        raise IncompatibleError(
            f"model={choices['model']} reads only the text, and not dataset.features. "
            + _USE_ANOTHER_MODEL
        )
    if corpus.task.is_multilabel and not model.handles_multilabel:
        raise IncompatibleError(
            f"model={choices['model']} takes one label a row, and this data is multi-label. "
            + _USE_ANOTHER_MODEL
        )
    if model.needs_order and not corpus.layout.order:
        raise IncompatibleError(
            f"model={choices['model']} estimates a number, so it needs dataset.order. For classes "
            "with no order, use model=logreg or svm."
        )
    is_past = corpus.n_classes > _DENSE_CLASSES or corpus.n_fitted * corpus.n_classes > _DENSE_CELLS
    if is_past and not model.handles_many_labels:
        raise IncompatibleError(
            f"{corpus.n_fitted:,} rows with {corpus.n_classes:,} classes is past the limit of "
            f"model={choices['model']}: {_DENSE_CLASSES:,} classes, and {_DENSE_CELLS:,} rows "
            "times classes. Use model=tree."
        )
    if (
        corpus.targets.weights is not None or corpus.targets.shares is not None
    ) and not model.handles_weights:
        raise IncompatibleError(
            f"model={choices['model']} cannot weigh rows or votes. {_USE_ANOTHER_MODEL}"
        )
    if isinstance(model.class_weighting, dict):
        check_class_weights(model.class_weighting, corpus.classes)


def _check_dataset(learner: Learner, dataset: Dataset, choices: Choices) -> None:
    if dataset.extra_weight not in (None, 0, 1) and not learner.model.handles_weights:
        raise IncompatibleError(f"model={choices['model']} cannot weigh rows. {_USE_ANOTHER_MODEL}")
    if learner.selector.needs_ratings and not dataset.has_ratings:
        raise IncompatibleError(
            f"dataset={choices['dataset']} has no ratings. Use selector.against=label, or "
            "dataset=imdb."
        )
    if learner.vectorizer.reads_word_order and not dataset.has_word_order:
        raise IncompatibleError(
            f"dataset={choices['dataset']} has no word order. Use vectorizer=count, binary or "
            "tfidf with vectorizer.ngram_max=1, or dataset=imdb."
        )


def _check_features(learner: Learner, choices: Choices) -> None:
    vectorizer, selector, model = learner.vectorizer, learner.selector, learner.model
    by_vectorizer = f"vectorizer={choices.get('vectorizer')}"
    by_selector = f"selector={choices.get('selector')}"
    use_words = "Use vectorizer=tfidf, count, binary or word_char"
    if model.needs_dense_features and not (vectorizer.is_dense or selector.is_dense):
        raise IncompatibleError(
            f"model={choices['model']} needs dense features, which {by_vectorizer} does not give. "
            "Use vectorizer=embedding, or selector=svd."
        )
    # Standardising comes after selection, so only the model meets its result.
    conflicts = [
        (
            "selector",
            selector.rejects & vectorizer.traits,
            by_vectorizer,
            f"{use_words}, or selector=zscore",
        ),
        (
            "model",
            model.rejects & vectorizer.traits,
            by_vectorizer,
            f"{use_words}, or model=logreg",
        ),
        (
            "model",
            model.rejects & selector.traits,
            by_selector,
            "Use selector=chi2, or model=logreg",
        ),
        (
            "model",
            model.rejects & vectorizer.scaling_traits,
            "vectorizer.standardize=true",
            "Leave it out, or use model=logreg",
        ),
    ]
    for group, traits, cause, remedy in conflicts:
        if traits:
            what = min(trait.value for trait in traits)
            raise IncompatibleError(
                f"{group}={choices[group]} cannot take {what}, which {cause} gives. {remedy}."
            )


def _check_optimizer(model: Model, optimizer: Optimizer, choices: Choices) -> None:
    lacking = model.traits - optimizer.handles
    if lacking:
        able = sorted(kind.name for kind in _optimizers() if model.traits <= kind.handles)
        raise IncompatibleError(
            f"optimizer={choices['optimizer']} cannot minimise {next(iter(lacking)).value}. "
            f"Use optimizer={' or '.join(able)}."
        )


def _optimizers() -> set[type[Optimizer]]:
    names = [f"{optim.__name__}.{module.name}" for module in pkgutil.iter_modules(optim.__path__)]
    values = [value for name in names for value in vars(import_module(name)).values()]
    kinds = [value for value in values if isinstance(value, type)]
    return {kind for kind in kinds if issubclass(kind, Optimizer) and hasattr(kind, "name")}
