"""What can be trained on a corpus in parts."""

from typing import Any

from textclf.base.errors import IncompatibleError
from textclf.data.dataset import Dataset
from textclf.features.selectors.base import Selector
from textclf.features.vectorizers import Ngrams
from textclf.learning.learner import Learner
from textclf.optim.base import Trait

_NEED_THE_WHOLE = (
    "validation_path extra_path unlabelled_path descriptions group weight time order votes "
    "features slices row_per_label"
)


def refusal(setting: str) -> IncompatibleError:
    return IncompatibleError(
        f"{setting} needs the corpus in memory, and this one stays in parts (dataset.sharded). In "
        "parts, use n-grams with mnb, cnb, bnb, logreg, svm or nbsvm. Or train on a sample, such "
        "as dataset.limit=1000000, or set dataset.sharded=false if it may fit."
    )


def check_sharded(dataset: Dataset, learner: Learner, params: dict[str, Any]) -> None:
    """Raise for the first setting that cannot work."""
    model, vectorizer, optimizer = learner.model, learner.vectorizer, learner.optimizer
    is_refused = {
        f"dataset.{name}": getattr(dataset, name) not in (None, (), False)
        for name in _NEED_THE_WHOLE.split()
    }
    is_refused |= {
        "dataset.path": not isinstance(getattr(dataset, "path", None), str),
        "model": not model.handles_parts,
        "vectorizer": not isinstance(vectorizer, Ngrams),
        "selector": type(learner.selector) is not Selector,
        "optimizer": optimizer is not None and optimizer.name not in ("auto", "lbfgs"),
        "model.penalty": Trait.L1 in model.traits,
        "model.loss": Trait.KINK in model.traits,
        "model.class_weight": model.class_weighting == "balanced",
        "vectorizer.standardize": vectorizer.standardize,
        "vectorizer.class_names": vectorizer.class_names,
        "vectorizer.fields": vectorizer.fields != "joined",
    }
    for key in filter(is_refused.get, is_refused):
        raise refusal(f"{key}={params.get(key)}")
