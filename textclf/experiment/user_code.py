"""A user's own class: finding it, and a digest of its code, so that an edit outdates its scores."""

import ast
import hashlib
import sys
import sysconfig
import uuid
from collections.abc import Iterable
from functools import cache
from importlib.machinery import PathFinder
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path

from textclf.base.provenance import digest_of
from textclf.base.settings import Settings

_INSTALLED = {Path(sysconfig.get_path(name)).resolve() for name in ("purelib", "platlib")}


def make_importable(target: str, folders: Iterable[Path]) -> None:
    """If the module of this dotted name is not installed, add the first folder that has it.

    That goes last on the path, so that a user's email.py cannot hide Python's own.
    """
    package = target.partition(".")[0]
    if not package.isidentifier() or package in sys.modules or find_spec(package):
        return
    for folder in folders:
        if (folder / f"{package}.py").is_file() or any((folder / package).glob("*.py")):
            sys.path.append(str(folder))
            return


@cache
def user_code_digest(kinds: frozenset[type]) -> str:
    """A hash of the user's modules that define these classes, and of those that they import.

    An installed package counts by its version. Empty if every class is textclf's own. It is
    worked out once for each class object, as Python reads a module once.
    """
    waiting = [base.__module__ for kind in kinds for base in kind.__mro__]
    found: dict[str, bytes] = {}
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        if name in found or package == "textclf" or package in sys.stdlib_module_names:
            continue
        path = _source_of(name)
        if name == "__main__" and path is None:
            return uuid.uuid4().hex  # defined in a notebook, where a change cannot be seen
        if path is None:
            found[name] = b""
        elif _INSTALLED & set(path.parents):
            found[name] = _version_of(package).encode()
        else:
            found[name] = path.read_bytes()
            waiting += _imported_by(name, path)
    parts = [part for name in sorted(found) if found[name] for part in (name.encode(), found[name])]
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16] if parts else ""


def _source_of(name: str) -> Path | None:
    """Found without importing it."""
    origin = getattr(sys.modules.get(name), "__file__", None)
    if origin is None and name != "__main__":
        folders = None
        for part in name.split("."):
            spec = PathFinder.find_spec(part, folders)
            if spec is None:
                return None
            origin, folders = spec.origin, list(spec.submodule_search_locations or [])
    return Path(origin).resolve() if origin and Path(origin).is_file() else None


def _imported_by(name: str, path: Path) -> list[str]:
    """Read from its source, since `sys.modules` lacks what a function will import when it runs.

    A name after `from x import` may or may not be a module.
    """
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except SyntaxError, ValueError:
        return []  # compiled
    package = name.split(".") if path.stem == "__init__" else name.split(".")[:-1]
    names = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) + 1 - node.level] if node.level else []
            module = ".".join(filter(None, [*parents, node.module]))
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return names


_distributions = cache(packages_distributions)


@cache
def _version_of(package: str) -> str:
    return " ".join(map(version, _distributions().get(package, [])))


def code_fingerprint(parts: Iterable[Settings]) -> str:
    """A digest of the classes of these settings, and of any code of the user's behind them."""
    classes = frozenset(kind for part in parts for kind in part.classes_used)
    names = sorted(f"{kind.__module__}.{kind.__qualname__}" for kind in classes)
    return digest_of([names, user_code_digest(classes)])
