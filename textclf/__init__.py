"""Fast, leak-free text-classification experiments."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from textclf.api.estimator import TextClassifier, TextRegressor
    from textclf.api.loading import load
    from textclf.api.reports import audit, compare, drift, evaluate, shares
    from textclf.api.training import Result, sweep, train
    from textclf.base.errors import TextclfError

__version__ = "0.6.0"
__all__ = [
    "Result",
    "TextClassifier",
    "TextRegressor",
    "TextclfError",
    "audit",
    "compare",
    "drift",
    "evaluate",
    "load",
    "shares",
    "sweep",
    "train",
]

# The libraries read these when they are imported. A user's own choice stands.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# The hub's HTTP client overflows on a timeout of over 24 days, which some set to mean none.
if len(os.environ.get("HF_HUB_ETAG_TIMEOUT", "")) > 6:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "999999"

_HOMES = {
    "Result": "api.training",
    "TextClassifier": "api.estimator",
    "TextRegressor": "api.estimator",
    "TextclfError": "base.errors",
    "load": "api.loading",
    "train": "api.training",
    "sweep": "api.training",
    "audit": "api.reports",
    "compare": "api.reports",
    "drift": "api.reports",
    "evaluate": "api.reports",
    "shares": "api.reports",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that predicting never loads the training stack."""
    if name not in _HOMES:
        raise AttributeError(f"module 'textclf' has no attribute {name!r}")
    return getattr(import_module(f"textclf.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
