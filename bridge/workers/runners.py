"""Where a batch's tasks run: in processes of this machine, or in processes beside a Dask cluster's workers.

Either way a task has a process that was started for its batch. So nothing is left from another batch, a
crash takes nothing else with it, and it can be stopped at once.
"""

import threading
import uuid
from collections.abc import Generator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from typing import Any

from bridge.errors import EngineError, InputError, MissingEngineError
from bridge.workers.process import Worker, WorkerDiedError
from bridge.workers.software import package_digest
from bridge.workers.task import Outcome, Setting, failure, run_task

_ATTEMPTS = 3
_CONNECT_SECONDS = 10
_WORKERS: dict[str, dict[int, Worker] | None] = {}  # each batch has one for each thread; None once it is over
_LOCK = threading.Lock()


def _run(batch: str, setting: Setting, task: bytes) -> Outcome:
    for _ in range(_ATTEMPTS):
        with _LOCK:
            if (workers := _WORKERS.setdefault(batch, {})) is None:
                raise CancelledError
            worker = workers.setdefault(threading.get_ident(), Worker("batch"))
            future = worker.submit(run_task, setting, task)
        with suppress(WorkerDiedError):
            return worker.result(future)
    return failure(
        EngineError(f"The task's process ended suddenly {_ATTEMPTS} times: it crashes, or lacks memory.")
    )


def _stop(batch: str) -> None:
    with _LOCK:
        workers, _WORKERS[batch] = _WORKERS.get(batch) or {}, None
    for worker in workers.values():
        worker.stop()


def _client(scheduler: Any, cleanup: ExitStack) -> Any:
    try:
        distributed: Any = __import__("distributed")  # it has no type hints
        if isinstance(scheduler, distributed.Client):
            return scheduler
        return cleanup.enter_context(
            distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        )
    except ImportError:
        raise MissingEngineError("A scheduler needs Dask: pip install 'hta-bridge[dask]'.") from None
    except OSError:
        raise EngineError(f"No Dask scheduler answered at {scheduler}.") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{scheduler!r} is not an address such as tcp://host:8786 ({error}).") from None


def run_tasks(
    setting: Setting, tasks: Mapping[int, bytes], workers: int, scheduler: Any
) -> Generator[tuple[int, Outcome]]:
    """Outcomes as they come. Closing the iterator kills whatever still runs."""
    batch = uuid.uuid4().hex
    with ExitStack() as cleanup:
        if scheduler is None:
            executor = ThreadPoolExecutor(workers)
            cleanup.callback(_stop, batch)
            cleanup.callback(executor.shutdown, wait=False, cancel_futures=True)
        else:
            executor = (client := _client(scheduler, cleanup)).get_executor(pure=False)
            cleanup.callback(_stop_on_cluster, client, executor, batch)
            # As a task's result it is sent once and, unlike scattered data, outlives a killed worker.
            setting = client.submit(Setting, *setting._replace(cores=1, package=package_digest()), pure=False)
        futures = {executor.submit(_run, batch, setting, task): position for position, task in tasks.items()}
        for future in as_completed(futures):
            try:
                outcome = future.result()
            except Exception as error:  # Dask gave the task up, or a worker lacks this package
                outcome = failure(EngineError(f"The task could not be run: {error!r}"))
            yield futures.pop(future), outcome


def _stop_on_cluster(client: Any, executor: Any, batch: str) -> None:
    with suppress(Exception):  # the scheduler may be what failed
        executor.shutdown(wait=False)
        client.run(_stop, batch, on_error="ignore")
