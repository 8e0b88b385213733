"""Short digests that name settings and data."""

import hashlib
import json
from typing import Any


def digest_of(value: Any) -> str:
    """A short hash of anything that JSON can hold. The order of a mapping's keys is ignored."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]
