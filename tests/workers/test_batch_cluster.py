"""On a real Dask cluster of this machine, whose workers start in another folder than the caller's."""

import contextlib
import os
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

import bridge as br
from bridge.workers import runners
from tests.workers.test_batch import wait_until


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {
        "n_workers": 1,
        "threads_per_worker": 2,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        contextlib.chdir(tmp_path_factory.mktemp("cluster")),
        LocalCluster(**options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_the_cluster_gives_the_draws_of_a_local_run(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.txt").write_text("model { mu ~ dnorm(0, 1)\n y ~ dnorm(mu, 1) }")

    def fit(seed):
        return br.jags({"y": 1}, None, ["mu"], "model.txt", n_chains=1, seed=seed)["mu"].tolist(), os.getpid()

    there = br.batch(fit, [1, 2], scheduler=client.scheduler.address)
    assert [draws for draws, _ in there] == [fit(1)[0], fit(2)[0]]
    assert not any(psutil.pid_exists(pid) for _, pid in there)


def test_modules_travel_but_another_folder_of_the_same_name_is_not_read(client, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    (home / "travelling_helper.py").write_text("MARK = '?'\ndef shout(text): return text.upper() + MARK")
    monkeypatch.chdir(home)
    monkeypatch.syspath_prepend(home)
    import travelling_helper

    travelling_helper.MARK = "!"

    def read(task):
        return travelling_helper.shout(task or Path("data.txt").read_text())

    def hold(gate):
        while not Path(gate).exists():
            time.sleep(0.05)

    # With the worker kept busy, another folder can take the place of the caller's before the task starts.
    holds = [client.submit(hold, str(tmp_path / "gate"), pure=False, priority=9) for _ in range(2)]
    wait_until(lambda: sum(map(len, client.processing().values())) == 2)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(br.batch, read, ["given", None], scheduler=client, errors="return")
        wait_until(lambda: any(str(key).startswith("_run") for key in client.cluster.scheduler.tasks.copy()))
        home.rename(tmp_path / "away")
        home.mkdir()
        (home / "data.txt").write_text("an old copy")
        (tmp_path / "gate").touch()
        given, unseen = running.result()
    assert (given, type(unseen)) == ("GIVEN!", FileNotFoundError)
    assert "cannot see your folder" in unseen.__notes__[0]
    client.gather(holds)
    del sys.modules["travelling_helper"]


def test_a_refusal_stops_the_batch_and_leaves_the_cluster_usable(client):
    rng = np.random.default_rng(1)
    with pytest.raises(br.InputError, match="changed rng"):
        br.batch(lambda _: rng.normal(), range(50), scheduler=client)
    assert br.batch(abs, [-1], scheduler=client) == [1]
    assert not client.run(lambda: [w for w in runners._WORKERS.values() if w]).popitem()[1]


def test_a_killed_dask_worker_loses_nothing(client, tmp_path):
    [dask_worker] = client.run(os.getpid).values()
    marker = str(tmp_path / "killed")

    def work(number):
        if number == 2 and not Path(marker).exists():
            Path(marker).touch()
            os.kill(dask_worker, signal.SIGKILL)
            time.sleep(60)
        return 6 // number

    failed, *results = br.batch(work, range(4), scheduler=client, errors="return")
    assert results == [6, 3, 2]
    assert isinstance(failed, ZeroDivisionError)
    assert dask_worker not in client.run(os.getpid).values()


def test_a_cluster_with_other_code_is_refused(client, monkeypatch):
    monkeypatch.setattr(runners, "package_digest", lambda: "another release")
    with pytest.raises(br.EngineError, match="not the same as yours"):
        br.batch(abs, [1], scheduler=client)


def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr(runners, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(br.EngineError, match="No Dask scheduler answered"):
            br.batch(abs, [1], scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
