import gc
import os
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests import gate
from tests.helpers import ROOT

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Workers inherit these. They fill the cores already, so a library's own threads would only spin.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
gc.set_threshold(200_000, 20, 20)  # as the commands do
# A background job starts with SIGINT ignored, which the processes under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
DATA = Path(os.environ["TEXTCLF_DATA"]).resolve() if os.environ.get("TEXTCLF_DATA") else None

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow tests")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    # Under --dist=loadgroup a file's quick tests share a worker, which compiles their kernels once.
    for item in items:
        if "slow" not in item.keywords:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    # The longest first, so that no worker is left alone with one at the end.
    items.sort(key=lambda item: "slow" not in item.keywords)
    if not config.getoption("--slow"):
        for item in items:
            if "slow" in item.keywords:
                item.add_marker(pytest.mark.skip(reason="slow: run with --slow"))


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEXTCLF_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.delenv("TEXTCLF_DATA", raising=False)


@pytest.fixture
def data(monkeypatch):
    if DATA is None or not DATA.is_dir():
        pytest.skip("needs the public data sets: set TEXTCLF_DATA")
    monkeypatch.setenv("TEXTCLF_DATA", str(DATA))
    return DATA


@pytest.fixture(scope="session")
def _trained_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    environment = {k: v for k, v in os.environ.items() if k != "MLFLOW_TRACKING_URI"}
    command = [sys.executable, str(ROOT / "train.py"), "output=model"]
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return folder


@pytest.fixture
def trained(_trained_folder, tmp_path):
    """The current folder, with one default run in ./mlruns and its model in ./model."""
    shutil.copytree(_trained_folder, tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.fixture
def gated(monkeypatch, tmp_path):
    """Lets other processes import tests.gate, and no other part of the checkout."""
    (package := tmp_path / "importable" / "tests").mkdir(parents=True)
    shutil.copy(gate.__file__, package)
    (package / "__init__.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(package.parent), prepend=os.pathsep)
    yield gate
    gate.open_gate()


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs a textclf command in this process; returns its exit code, output and errors.

    It logs in this process too, since a second one would take seconds to import MLflow.
    """
    from textclf.cli.main import run
    from textclf.tracking.tracker import Host

    for name in "train", "reproduce":
        monkeypatch.setattr(f"textclf.cli.{name}.Sidecar", lambda: nullcontext(Host()))

    def call(*arguments):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return call


@pytest.fixture
def here(command):
    """As `finish`, in this process."""

    def call(*arguments, code=0):
        found, *streams = command(*arguments)
        assert found == code, streams
        return "".join(streams)

    return call


@pytest.fixture(scope="session")
def _empty_database(tmp_path_factory):
    from textclf.tracking.local_store import prepare

    folder = tmp_path_factory.mktemp("empty")
    prepare(folder)
    return folder / "mlflow.db"


@pytest.fixture
def empty_store(_empty_database):
    """A ./mlruns with no runs. MLflow takes seconds to make one."""
    Path("mlruns").mkdir()
    shutil.copy(_empty_database, "mlruns")
