"""Timing, and the rows of a result table."""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parents[1]
HEADER = "| Case | textclf | Peer | Ratio | Goal | Quality |\n|---|---:|---:|---:|---:|---|"


@dataclass(frozen=True)
class Row:
    case: str
    ours: float
    peer: float | None = None
    goal: float | None = None
    quality: str = ""
    unit: str = "s"

    def __str__(self) -> str:
        ours, peer, ratio, goal = f"{self.ours:.3g} {self.unit}", "", "", ""
        if self.peer is not None:
            peer, ratio = f"{self.peer:.3g} {self.unit}", f"{self.peer / self.ours:.1f}x"
            missed = self.peer / self.ours < (self.goal or 1)
            goal = f"{self.goal:g}x" if self.goal else ""
            if missed:
                goal += " **missed**"
        return f"| {self.case} | {ours} | {peer} | {ratio} | {goal} | {self.quality} |"


def best_time(call: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The fastest call, and its result. A slow call is not repeated."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < 6:
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return min(times), result


@dataclass(frozen=True)
class Process:
    seconds: float
    peak_mb: float  # summed over the process and its children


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
            began, peak = time.perf_counter(), 0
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
            if process.returncode:
                log.seek(0)
                raise RuntimeError(f"{arguments} failed:\n{log.read()}")
            return Process(time.perf_counter() - began, peak / 1e6)

    def textclf(self, *arguments: str, cache: bool = False) -> Process:
        return self.python("-m", "textclf", *arguments, cache=cache)

    def fastest(self, *arguments: str, repeats: int = 3) -> Process:
        """Of several runs, so that kernels are compiled and files are in memory."""
        runs = [self.python(*arguments)]
        while len(runs) < repeats and sum(run.seconds for run in runs) < 25:
            runs.append(self.python(*arguments))
        return min(runs, key=lambda run: run.seconds)

    def latest(self, metric: str, runs: int = 1) -> list[float]:
        with closing(sqlite3.connect(self.folder / "mlruns" / "mlflow.db")) as store:
            query = "SELECT value FROM latest_metrics WHERE key = ? ORDER BY timestamp DESC LIMIT ?"
            return [value for (value,) in store.execute(query, (metric, runs))]


@contextmanager
def workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory() as folder:
        yield Workspace(Path(folder))
