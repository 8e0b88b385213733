"""A Hydra config loader of our own, which also works inside a program that uses Hydra itself."""

import threading
from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path

from hydra import initialize_config_dir, version
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.plugins.search_path_plugin import SearchPathPlugin

HYDRA_VERSION = "1.3"
_GLOBAL_HYDRA = threading.Lock()
_FURTHER_FOLDERS: ContextVar[Sequence[Path]] = ContextVar("further_folders", default=())


class _FurtherFolders(SearchPathPlugin):
    """Adds them as --config-dir would. Setting hydra.searchpath would replace the user's own."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in _FURTHER_FOLDERS.get():
            search_path.append("command-line", f"file://{folder}")


def config_loader(folders: Sequence[Path]) -> ConfigLoader:
    """A loader that looks in these folders, in order. Hydra's global state is left as it was."""
    with _GLOBAL_HYDRA:
        Plugins.instance().register(_FurtherFolders)
        shared = GlobalHydra.instance()
        theirs, shared.hydra = shared.hydra, None
        their_base = version.getbase()
        token = _FURTHER_FOLDERS.set(folders[1:])
        try:
            initialize_config_dir(str(folders[0]), JobRuntime().get("name"), HYDRA_VERSION)
            return shared.config_loader()
        finally:
            _FURTHER_FOLDERS.reset(token)
            shared.hydra = theirs
            if theirs is not None:
                version.setbase(str(their_base))
