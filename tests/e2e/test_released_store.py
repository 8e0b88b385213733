"""What a released textclf logged still opens. The release is taken from git's history."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.helpers import ROOT, artifacts, read_csv, runs

RELEASES = {"0.1.0": "8397ac5"}
TEXTS = ["I was charged $5 twice", "where is my parcel"]
BY_THE_RELEASE = f"""
import numpy, textclf
assert textclf.__file__.startswith(__import__("os").getcwd())
textclf.train(sweep="models")
blend = textclf.train(model="auto", model__candidates=["mnb_words", "logreg_words"])
numpy.save("expected.npy", blend.model.predict_proba({TEXTS}))
"""


@pytest.mark.slow
@pytest.mark.parametrize("commit", RELEASES.values(), ids=RELEASES)
def test_a_released_store_is_ranked_loaded_served_and_run_again(commit, here):
    source = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if source.returncode:
        pytest.skip("needs the git history")
    Path("release").mkdir()
    subprocess.run(["tar", "-x", "-C", "release"], input=source.stdout, check=True)
    environment = os.environ | {"PYTHONPATH": str(Path("release").resolve())}
    subprocess.run([sys.executable, "-c", BY_THE_RELEASE], env=environment, check=True)
    trials = runs("trial")
    blend = trials[-1]

    here("compare", "-o", "board.csv")
    assert len(read_csv("board.csv")) == len(trials) > 3
    model = textclf.load(blend.info.run_id)
    np.testing.assert_allclose(model.predict_proba(TEXTS), np.load("expected.npy"), atol=1e-5)
    assert textclf.load(runs("sweep")[-1].info.run_id).predict(TEXTS) == ["billing", "shipping"]

    served = f"""
import mlflow
mlflow.set_tracking_uri("sqlite:///mlruns/mlflow.db")
print(*mlflow.pyfunc.load_model("runs:/{blend.info.run_id}/model").predict({TEXTS}).prediction)
"""
    output = subprocess.check_output([sys.executable, "-c", served], text=True)
    assert output.split() == model.predict(TEXTS)

    here("train", "--config-path", artifacts(blend))
    again = runs("trial")[-1].data.metrics["cv/accuracy"]
    assert again == pytest.approx(blend.data.metrics["cv/accuracy"], abs=0.03)
