"""Which code is running."""

import hashlib
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


@cache
def code_digest() -> str:
    """A hash of textclf's source. Results are reused only while it is unchanged."""
    digest = hashlib.sha256()
    for path in sorted(PACKAGE.rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]
