"""Timing, and the rows of a result table."""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil

ROOT = Path(__file__).resolve().parents[1]
HEADER = "| Case | textclf | Peer | Ratio | Quality |\n|---|---:|---:|---:|---|"
_SLOW_SECONDS = 1
_DRIFTED = 3  # the exit code of `textclf drift`
TINY = False  # the tests set it, to run each suite in a moment


def sized[T](whole: T, tiny: T) -> T:
    """A size or a number of draws: that which is measured, or that which the tests run."""
    return tiny if TINY else whole


def cases_of[T](cases: Iterable[T]) -> list[T]:
    """Cases that run the same code, so that the tests need only the first."""
    return list(cases)[: sized(None, 1)]


def missing(peer: str) -> str:
    """Why a peer is skipped, by its module's name; empty if it can run."""
    return "" if find_spec(peer) else f"skipped: {peer} is not installed"


@dataclass(frozen=True)
class Row:
    case: str
    ours: float
    peer: float | None = None
    quality: str = ""
    unit: str = "s"

    def __str__(self) -> str:
        ours, peer, ratio = f"{self.ours:.3g} {self.unit}", "", ""
        if self.peer is not None:
            peer, ratio = f"{self.peer:.3g} {self.unit}", f"{self.peer / self.ours:.1f}x"
        return f"| {self.case} | {ours} | {peer} | {ratio} | {self.quality} |"


class Timed(NamedTuple):
    seconds: float
    result: Any


def in_turn(*calls: Callable[[], Any], repeats: int = 5) -> list[Timed]:
    """Each call's median time and result. They take turns, so that noise falls on all alike.

    Each is first called once untimed, which compiles its kernels. Slow ones get three turns.
    """
    began = time.perf_counter()
    results = [call() for call in calls]
    repeats = repeats if time.perf_counter() - began < _SLOW_SECONDS else min(repeats, 3)
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(sized(repeats, 1)):
        for call, spent in zip(calls, times, strict=True):
            began = time.perf_counter()
            call()
            spent.append(time.perf_counter() - began)
    return [Timed(median(spent), result) for spent, result in zip(times, results, strict=True)]


@dataclass(frozen=True)
class Process:
    seconds: float
    peak_mb: float  # summed over the process and its children
    cpu_seconds: float = 0.0

    @classmethod
    def median_of(cls, runs: list[Process]) -> Process:
        return cls(*map(median, zip(*map(astuple, runs), strict=True)))


class Workspace:
    """A folder with an existing MLflow store. Every command starts with an empty cache."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.textclf("train", "model=mnb")

    def python(self, *arguments: str, cache: bool = False) -> Process:
        with tempfile.TemporaryDirectory() as empty, (self.folder / "log").open("w+") as log:
            settings = {"PYTHONPATH": str(ROOT), "MLFLOW_DISABLE_TELEMETRY": "true"}
            environment = os.environ | settings | ({} if cache else {"TEXTCLF_CACHE": empty})
            environment.pop("PYTHONDONTWRITEBYTECODE", None)
            began, peak, cpu_before = time.perf_counter(), 0, os.times().children_user
            process = psutil.Popen(
                [sys.executable, *arguments],
                cwd=self.folder,
                env=environment,
                stdout=log,
                stderr=log,
                stdin=subprocess.DEVNULL,
            )
            looked = began
            while process.poll() is None:
                time.sleep(0.005)
                if time.perf_counter() > looked + 0.2:
                    looked = time.perf_counter()
                    with suppress(psutil.Error):
                        peak = max(
                            peak,
                            sum(p.memory_info().rss for p in [process, *process.children(True)]),
                        )
            if process.returncode not in (0, _DRIFTED):
                log.seek(0)
                raise RuntimeError(f"{arguments} failed:\n{log.read()}")
            cpu_seconds = os.times().children_user - cpu_before
            return Process(time.perf_counter() - began, peak / 1e6, cpu_seconds)

    def textclf(self, *arguments: str, cache: bool = False) -> Process:
        return self.python("-m", "textclf", *arguments, cache=cache)

    def typical(self, *arguments: str, repeats: int = 3) -> Process:
        """The median of several runs of a textclf command."""
        return Process.median_of([self.textclf(*arguments) for _ in range(sized(repeats, 1))])

    def compile_kernels(self, *settings: str) -> None:
        """Train with these settings, on the sample by default, so that no timed run compiles."""
        self.textclf("train", *settings)

    def newest_artifact(self, name: str) -> Path:
        files = self.folder.glob(f"mlruns/artifacts/*/artifacts/{name}")
        return max(files, key=lambda path: path.stat().st_mtime)

    def latest(self, metric: str, runs: int = 1) -> list[float]:
        with closing(sqlite3.connect(self.folder / "mlruns" / "mlflow.db")) as store:
            query = "SELECT value FROM latest_metrics WHERE key = ? ORDER BY timestamp DESC LIMIT ?"
            return [value for (value,) in store.execute(query, (metric, runs))]


@contextmanager
def workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory() as folder:
        yield Workspace(Path(folder))
