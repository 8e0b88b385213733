"""Whether the process behind a RUNNING run is still alive.

A process locks a file for as long as it has runs. Whoever can see that file knows at once if it
died. Elsewhere, the runs' heartbeat has to fall silent. Host names and process ids prove nothing,
since containers share them.
"""

import re
import time
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from textclf.base.files import locked
from textclf.tracking.records import HEARTBEAT, OWNER

HEARTBEAT_SECONDS = 60
_SILENT_SECONDS = 30 * HEARTBEAT_SECONDS


class Owner:
    """This process, as the owner of runs. `folder` holds the lock files."""

    def __init__(self, folder: Path) -> None:
        self.name, self._folder = uuid.uuid4().hex, folder
        self._held = ExitStack()
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / self.name).touch()
            self._held.enter_context(locked(folder / self.name))

    @property
    def tags(self) -> dict[str, str]:
        return {OWNER: self.name, HEARTBEAT: str(int(time.time()))}

    def release(self, has_open_runs: bool) -> None:
        """The file stays as long as it is needed to show that runs were left open."""
        self._held.close()
        if not has_open_runs:
            self.forget(self.name)

    def forget(self, name: str) -> None:
        with suppress(OSError):
            (self._folder / name).unlink()

    def is_abandoned(self, tags: Mapping[str, str]) -> bool:
        """Of a RUNNING run with these tags."""
        if HEARTBEAT not in tags or not re.fullmatch("[0-9a-f]{32}", tags.get(OWNER, "")):
            return False
        with suppress(OSError), locked(self._folder / tags[OWNER]) as is_free:
            if is_free is not None:
                return is_free
        return time.time() - float(tags[HEARTBEAT]) > _SILENT_SECONDS
