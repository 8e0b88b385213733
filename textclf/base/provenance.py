"""Digests of code and of settings. Results are reused only while both are unchanged."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parents[1]


@cache
def code_digest() -> str:
    """A hash of textclf's source. Results are reused only while it is unchanged."""
    digest = hashlib.sha256()
    for path in sorted(PACKAGE.rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def digest_of(value: Any) -> str:
    """A short hash of anything that JSON can hold. The order of a mapping's keys is ignored."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]
