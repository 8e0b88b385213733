"""What MLflow calls to load a logged model. It runs in the model's own copy of textclf."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def _load_pyfunc(path: str) -> Any:
    package = __name__.partition(".")[0]
    # The same code, if it is installed, has its kernels compiled already.
    if find_spec("textclf") and package.endswith(
        import_module("textclf.base.provenance").code_digest()
    ):
        package = "textclf"
    return import_module(f"{package}.inference.pyfunc").PyfuncModel(path)
