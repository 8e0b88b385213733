import time
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import wait_until
from textclf.base.jobs import check_cancelled
from textclf.experiment.cluster import Dask

distributed = pytest.importorskip("distributed", reason="needs the dask extra")


@pytest.mark.slow
@pytest.mark.filterwarnings("error:Sending large graph")
def test_sent_data_outlives_every_worker_that_held_it():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    numbers = np.arange(2_000_000)
    with (
        distributed.LocalCluster(n_workers=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as operator,
        Dask(None, cluster.scheduler_address).open() as pool,
    ):
        doubled = pool.share(np.multiply, sent := pool.send(numbers), 2)
        assert pool.submit(np.sum, doubled).result(60) == 2 * numbers.sum()
        operator.restart_workers(list(operator.nthreads()), timeout=60)
        assert pool.submit(np.sum, doubled).result(60) == 2 * numbers.sum()
        # A read-only array would make every kernel compile again.
        assert pool.submit(lambda own: own.flags.writeable, sent).result(60)


@pytest.mark.slow
def test_a_finished_job_outlives_its_deadline_and_an_interrupt_ends_a_running_one():
    def endless(marker):
        marker.touch()
        while True:
            check_cancelled()
            time.sleep(0.01)

    with Dask(1, None).open() as pool:
        done, marker = pool.submit(abs, -1), Path("started").resolve()
        running = pool.submit(endless, marker)
        wait_until(marker.exists)
        running.cancel()
        pool.interrupt()
        assert pool.submit(abs, -2).result(30) == 2
        assert done.result(30) == done.result(0) == 1
