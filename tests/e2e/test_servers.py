"""Tracking servers that want a sign-in, limit their rate, or lack an API."""

import json
import os
import signal
import sqlite3
import time
from contextlib import closing
from urllib.parse import quote

import pytest

import textclf
from tests.browser import opened
from tests.helpers import finish, history, runs, start, wait_until
from tests.servers import ADMIN, Proxy, as_admin, busy_for, server_with_sign_in
from textclf.tracking.owner import Owner
from textclf.tracking.records import HEARTBEAT, OWNER

USERS = {"editor": "EDIT", "reader": "READ"}


@pytest.mark.slow
def test_a_server_with_sign_in_behind_a_faulty_proxy(tmp_path, monkeypatch, gated, subtests, here):
    with server_with_sign_in(tmp_path) as port, Proxy(port) as proxy:

        def sign_in(user, password=ADMIN[1]):
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{user}:{password}@{proxy.address}")
            proxy.fault = lambda path, body: None

        sign_in("admin")
        with subtests.test("a rate limit and a slow health check"):
            limited = busy_for(7, "runs/create")
            proxy.fault = lambda path, body: (
                time.sleep(5) if "health" in path else limited(path, body)
            )
            output = finish("train", "model=mnb")
            assert f"Open it: http://{proxy.address}/" in output and "password" not in output

        with subtests.test("the caller's own retries"):
            sign_in("admin", quote(ADMIN[1]))
            assert textclf.load(textclf.train(model="cnb").run_id).classes
            assert not [name for name in os.environ if name.startswith("MLFLOW_HTTP")]

        credentials = dict(zip(["username", "password"], ADMIN, strict=True))
        with subtests.test("its view can be kept"), opened(http_credentials=credentials) as page:
            link = next(line.split()[1] for line in here("ui").splitlines() if "Open" in line)
            page.goto(link.replace(proxy.address, f"127.0.0.1:{port}"))
            page.get_by_role("button", name="Override saved view").first.click()
            page.reload()
            page.locator('.ag-header-cell[col-id$="cv/auroc`"]').wait_for()

        with subtests.test("no logged-model API"):
            proxy.fault = lambda path, body: 404 if "logged-models" in path else None
            output = here("train", code=1)
            assert "3.0 or later" in output and "Data:" not in output

        with subtests.test("artifacts that are refused"):
            sign_in("admin")
            proxy.fault = lambda path, body: 403 if "out_of_fold" in path else None
            assert "does not hand it over" in here("compare", code=1)

        with subtests.test("a wrong password"):
            sign_in("admin", "wrong@secret")
            for arguments in ["compare"], ["ui"], ["train"], ["explain", "a" * 32]:
                output = here(*arguments, code=1)
                assert "(401)" in output and "secret" not in output

        sign_in("admin")
        experiment = history().experiment_id("textclf")
        for user, permission in USERS.items():
            as_admin(port, "2.0/mlflow/users/create", username=user, password=ADMIN[1])
            grant = {
                "resource_type": "experiment",
                "resource_id": experiment,
                "permission": permission,
            }
            as_admin(port, "3.0/mlflow/users/permissions/grant", username=user, **grant)

        with subtests.test("a user who may only read"):
            sign_in("reader")
            assert f"Open http://{proxy.address}/" in here("ui") and "best" in here("compare")
            output = here("train", code=1)
            assert "(403)" in output and "Data:" not in output

        with subtests.test("a user who may edit and not delete"):
            sign_in("editor")
            failing = "sweep", "optimizer=gd", "optimizer.lr=1,1e6"
            here(*failing, code=1)
            output = here(*failing, code=1)
            assert "Resuming: 1 trials" in output and "Winner" in output and "403" not in output


def test_an_experiment_past_the_first_thousand_is_found_in_small_searches(
    trained, command, monkeypatch
):
    with closing(sqlite3.connect("mlruns/mlflow.db")) as store, store:
        store.executemany(
            "INSERT INTO experiments (name, artifact_location, lifecycle_stage, creation_time, "
            "last_update_time) VALUES (?, '', 'active', ?, ?)",
            [(f"other {n}", 2 * 10**12 + n, 2 * 10**12 + n) for n in range(1200)],
        )
    sizes, client = [], type(history().client)
    search = client.search_runs
    monkeypatch.setattr(
        client,
        "search_runs",
        lambda self, ids, *a, **k: sizes.append(len(ids)) or search(self, ids, *a, **k),
    )
    run_id = runs()[0].info.run_id
    for named in [], ["textclf"], [run_id[:8]]:
        assert json.loads(command("compare", *named, "--format", "json")[1])[0]["run_id"] == run_id
    assert max(sizes) <= 100


def test_only_a_dead_owners_runs_are_abandoned(tmp_path):
    live, dead, elsewhere = Owner(tmp_path), Owner(tmp_path), Owner(tmp_path / "other container")
    dead.release(has_open_runs=True)
    judge = Owner(tmp_path)
    long_ago = {HEARTBEAT: str(time.time() - 86_400)}
    assert not judge.is_abandoned(live.tags | long_ago) and judge.is_abandoned(dead.tags)
    assert not judge.is_abandoned(elsewhere.tags) and judge.is_abandoned(elsewhere.tags | long_ago)
    assert not judge.is_abandoned({OWNER: "same-host-name 1 0"})


@pytest.mark.slow
def test_a_live_sweep_is_neither_ended_nor_resumed_by_another_process(trained, gated):
    process = start(*gated.sweep_of(8))
    wait_until(lambda: len(runs()) > 3)
    process.send_signal(signal.SIGSTOP)
    try:
        gated.open_gate()
        assert "Resuming" not in finish(*gated.sweep_of(8))
        assert [run.info.status for run in runs("sweep")] == ["RUNNING", "FINISHED"]
    finally:
        process.send_signal(signal.SIGCONT)
    assert process.wait() == 0 and len(runs("trial")) == 17
