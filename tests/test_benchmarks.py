import subprocess
import sys

import pytest

from tests.helpers import ROOT


@pytest.mark.slow
def test_every_suite_imports():
    command = [sys.executable, "-m", "benchmarks", "--help"]
    assert "validity" in subprocess.check_output(command, cwd=ROOT, text=True)
