"""Short digests that name settings and data."""

import hashlib
import json
from typing import Any


def digest_of(value: Any) -> str:
    """Of anything that JSON can hold; the order of a mapping's keys does not matter."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]
