"""Where a batch's tasks run: in processes of this machine, or in processes beside a Dask cluster's workers.

Either way a task has a process that was started for its batch. So it runs the code as it now is, a crash
takes nothing else with it, and it can be stopped at once.
"""

import contextlib
import os
import threading
import uuid
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from bridge.errors import EngineError, InputError, MissingEngineError
from bridge.workers.process import Worker, WorkerDiedError
from bridge.workers.sources import own_modules, package_digest
from bridge.workers.task import Outcome, Setting, failure, run_task

ATTEMPTS = 3
MOST_SENT_BYTES = 2**30
_CONNECT_SECONDS = 10


class Job(NamedTuple):
    position: int
    task: bytes
    named: list[Path]


class _Processes:
    """A process for each thread that calls `run`."""

    def __init__(self) -> None:
        self._workers: dict[int, Worker] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def run(self, *arguments: Any) -> Outcome:
        for _ in range(ATTEMPTS):
            with self._lock:
                if self._is_closed:
                    raise CancelledError
                worker = self._workers.setdefault(threading.get_ident(), Worker("batch"))
                future = worker.submit(run_task, *arguments)
            with contextlib.suppress(WorkerDiedError):
                return worker.result(future)
        return failure(
            EngineError(
                f"The task's process ended suddenly {ATTEMPTS} times: it crashes, or runs out of memory."
            )
        )

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for worker in self._workers.values():
            worker.stop()


def run_locally(
    setting: Setting, function: bytes, jobs: Sequence[Job], workers: int
) -> Generator[tuple[int, Outcome]]:
    """Outcomes as they come. Closing the iterator kills whatever still runs."""
    processes, threads = _Processes(), ThreadPoolExecutor(workers)
    try:
        futures = {
            threads.submit(processes.run, setting, function, job.task, job.named, {}): job.position
            for job in jobs
        }
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        processes.close()


_ON_THIS_WORKER: dict[str, _Processes] = {}


def _run_beside_worker(batch: str, setting: Setting, *arguments: Any) -> Outcome:
    return _ON_THIS_WORKER.setdefault(batch, _Processes()).run(replace(setting, cores=1), *arguments)


def _close_beside_worker(batch: str) -> None:
    _ON_THIS_WORKER.setdefault(batch, _Processes()).close()


@contextlib.contextmanager
def _client(scheduler: Any) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise MissingEngineError("A scheduler needs Dask: pip install 'hta-bridge[dask]'.") from None
    library: Any = distributed  # its functions have no type hints
    if isinstance(scheduler, library.Client):
        yield scheduler
        return
    try:
        client = library.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise EngineError(f"No Dask scheduler answered at {scheduler}.") from None
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{scheduler!r} is not a scheduler's address, such as tcp://host:8786 ({error})."
        ) from None
    with client:
        yield client


def run_on_cluster(
    setting: Setting, function: bytes, jobs: Sequence[Job], scheduler: Any
) -> Generator[tuple[int, Outcome]]:
    """As `run_locally`. The files that tasks name, and the user's modules, travel with them."""
    modules = [file for file in own_modules().values() if file.suffix == ".py" and file.is_file()]
    size = sum(file.stat().st_size for file in {file for job in jobs for file in job.named})
    if size > MOST_SENT_BYTES:
        raise InputError(f"The tasks name {size / 2**30:.1f} GB of files; at most 1 GB is sent to a cluster.")
    batch, setting = uuid.uuid4().hex, replace(setting, package=package_digest())
    with _client(scheduler) as client:
        from distributed import as_completed as as_finished

        def sent(content: bytes) -> Any:
            # As a task's result it is sent once and, unlike scattered data, outlives a killed worker.
            return client.submit(bytes, content, pure=False)

        sent_file, sent_function = cache(lambda file: sent(file.read_bytes())), sent(function)
        futures = {}
        try:
            for job in jobs:
                files = {os.fspath(file): sent_file(file) for file in (*job.named, *modules)}
                arguments = batch, setting, sent_function, job.task, job.named, files
                futures[client.submit(_run_beside_worker, *arguments, pure=False)] = job.position
            finishing: Any = as_finished
            for future in finishing(list(futures), loop=client.loop):
                try:
                    outcome = future.result()
                except Exception as error:  # Dask gave the task up, or a worker lacks this package
                    outcome = failure(EngineError(f"The cluster could not run the task: {error!r}"))
                yield futures.pop(future), outcome
        finally:
            with contextlib.suppress(Exception):  # the scheduler may be what failed
                client.cancel(list(futures))
                client.run(_close_beside_worker, batch, on_error="ignore")
