"""On a real Dask cluster of this machine, whose workers start in another folder than the caller's."""

import contextlib
import os
import shutil
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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


def test_the_cluster_gives_the_draws_of_a_local_run_and_shares_its_cache(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.txt").write_text("model { mu ~ dnorm(0, 1)\n y ~ dnorm(mu, 1) }")

    def fit(seed):
        return br.jags({"y": 1}, None, ["mu"], "model.txt", n_chains=1, seed=seed)["mu"].tolist(), os.getpid()

    there = br.batch(fit, [1, 2], scheduler=client.scheduler.address, cache="cache")
    assert [draws for draws, _ in there] == [fit(1)[0], fit(2)[0]]
    assert br.batch(fit, [1, 2], cache="cache") == there
    assert not any(psutil.pid_exists(pid) for _, pid in there)


def test_files_and_modules_travel_to_a_worker_that_cannot_see_them(client, tmp_path, monkeypatch):
    home = tmp_path / "home"
    (home / "study").mkdir(parents=True)
    for name in ("relative.txt", "absolute.txt", "study/inside.txt"):
        (home / name).write_text(name)
    (home / "travelling_helper.py").write_text("def shout(text): return text.upper()")
    monkeypatch.chdir(home)
    monkeypatch.syspath_prepend(home)
    import travelling_helper

    def read(task):
        files = ["relative.txt", task["file"], task["folder"] / "inside.txt"]
        return [travelling_helper.shout(Path(file).read_text()) for file in files]

    def hold(gate):
        while not Path(gate).exists():
            time.sleep(0.05)

    # With the worker kept busy, the caller's folder can be taken away before the task starts.
    holds = [client.submit(hold, str(tmp_path / "gate"), pure=False, priority=9) for _ in range(2)]
    wait_until(lambda: sum(map(len, client.processing().values())) == 2)
    task = {"file": home / "absolute.txt", "folder": Path("study")}
    with ThreadPoolExecutor() as threads:
        running = threads.submit(br.batch, read, [task], scheduler=client)
        wait_until(lambda: any("beside" in str(key) for key in client.cluster.scheduler.tasks.copy()))
        monkeypatch.chdir(tmp_path)
        shutil.rmtree(home)
        (tmp_path / "gate").touch()
        assert running.result() == [["RELATIVE.TXT", "ABSOLUTE.TXT", "STUDY/INSIDE.TXT"]]
    client.gather(holds)
    del sys.modules["travelling_helper"]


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
