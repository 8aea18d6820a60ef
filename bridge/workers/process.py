"""Worker processes that start on demand, are kept, and die with their parent.

JAGS and R can crash or hang the process that hosts them, and neither is safe in threads. loky starts
workers without importing the user's script, so no `__main__` guard is needed.
"""

import contextlib
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from functools import cache

import loky
from loky.backend import resource_tracker

from bridge.errors import BridgeError, EngineError

# loky replaces a worker that has grown by 300 MB, which would lose the models that ours hold.
_ENVIRONMENT = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}


class WorkerDiedError(EngineError):
    """The process was killed or crashed, so the same call may yet succeed."""


def cpu_count() -> int:
    """The cores that this process may use, container limits included."""
    return int(loky.cpu_count())


def follow_parent(parent: int) -> None:
    """In a new worker: leave Ctrl-C to the parent, and end, with all children, when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name != "posix":
        return
    os.setsid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def _start(parent: int) -> None:
    follow_parent(parent)
    os.chdir(tempfile.gettempdir())  # the caller's folder may be deleted while the worker lives


@cache
def _start_tracker() -> None:
    """loky's tracker frees the semaphores of killed workers, and would print a warning that it has."""
    before = os.environ.get("PYTHONWARNINGS")
    os.environ["PYTHONWARNINGS"] = "ignore:resource_tracker"
    resource_tracker.ensure_running()
    if before is None:
        del os.environ["PYTHONWARNINGS"]
    else:
        os.environ["PYTHONWARNINGS"] = before


class Worker:
    """One process that runs calls in order and keeps its state between them. It restarts after a crash."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._executor: loky.ProcessPoolExecutor | None = None
        self._lock = threading.RLock()

    @property
    def is_running(self) -> bool:
        return self._executor is not None

    def submit[**P, T](self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        with self._lock:
            if self._executor is not None:
                with contextlib.suppress(BrokenExecutor):  # it died while idle
                    future: Future[T] = self._executor.submit(function, *args, **kwargs)
                    return future
            _start_tracker()
            self._executor = loky.ProcessPoolExecutor(
                1, initializer=_start, initargs=(os.getpid(),), env=_ENVIRONMENT
            )
            with _children_allowed():
                started: Future[T] = self._executor.submit(function, *args, **kwargs)
                return started

    def result[T](self, future: Future[T], while_waiting: Callable[[], object] | None = None) -> T:
        with stopping_on_interrupt([self]):
            while while_waiting is not None and not wait([future], timeout=0.25).done:
                while_waiting()
            try:
                return future.result()
            except BridgeError as error:
                raise error from None  # the worker's traceback would only bury the message
            except BrokenExecutor:
                self.stop()
                raise WorkerDiedError(
                    f"The {self.name} process ended suddenly: it crashed, or ran out of memory. "
                    "The next call starts a new one."
                ) from None

    def call[**P, T](self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.result(self.submit(function, *args, **kwargs))

    def stop(self) -> None:
        """Kill the process and its children, whatever they are doing."""
        with self._lock:
            executor, self._executor = self._executor, None
        if executor is not None:
            executor.shutdown(kill_workers=True)


@contextlib.contextmanager
def stopping_on_interrupt(workers: Sequence[Worker]) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt, SystemExit:
        for worker in workers:
            worker.stop()
        raise


@contextlib.contextmanager
def _children_allowed() -> Iterator[None]:
    """Python bars a pool's or Dask's workers from having children, lest they be orphaned. Ours cannot be."""
    process = multiprocessing.current_process()
    was_daemon, process.daemon = process.daemon, False
    try:
        yield
    finally:
        process.daemon = was_daemon


_KEPT: dict[tuple[str, object], Worker] = {}
if os.name == "posix":
    os.register_at_fork(after_in_child=_KEPT.clear)


def kept_worker(name: str, key: object = None) -> Worker:
    """The same worker whenever `name` and `key` are the same."""
    return _KEPT.setdefault((name, key), Worker(name))
