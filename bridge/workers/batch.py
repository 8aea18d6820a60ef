"""`batch`: one function over many tasks, on this machine's cores or on a Dask cluster."""

import pickle
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from functools import cache as remembered
from pathlib import Path
from typing import Any, Literal, overload

from bridge.arguments import check_choice, whole_number
from bridge.errors import InputError, warn
from bridge.files import PathLike
from bridge.progress import progress_bar
from bridge.workers.fingerprint import Fingerprint, fingerprint
from bridge.workers.process import cpu_count
from bridge.workers.runners import Job, run_locally, run_on_cluster
from bridge.workers.sources import (
    content_digest,
    is_installed,
    sending_unimportable_code,
)
from bridge.workers.store import Store
from bridge.workers.task import Outcome, Setting, packed

_MOST_WARNINGS = 5


@overload
def batch[T, R](
    function: Callable[[T], R],
    tasks: Iterable[T],
    *,
    workers: int | None = None,
    scheduler: Any = None,
    cache: bool | PathLike = False,
    errors: Literal["raise"] = "raise",
    progress: bool | None = None,
    label: str = "Batch",
) -> list[R]: ...
@overload
def batch[T, R](
    function: Callable[[T], R],
    tasks: Iterable[T],
    *,
    workers: int | None = None,
    scheduler: Any = None,
    cache: bool | PathLike = False,
    errors: Literal["return"],
    progress: bool | None = None,
    label: str = "Batch",
) -> list[R | Exception]: ...
def batch(
    function: Callable[[Any], Any],
    tasks: Iterable[Any],
    *,
    workers: int | None = None,
    scheduler: Any = None,
    cache: bool | PathLike = False,
    errors: str = "raise",
    progress: bool | None = None,
    label: str = "Batch",
) -> list[Any]:
    """`[function(task) for task in tasks]`, in parallel. A task whose process is killed runs again.

    Parameters
    ----------
    function : any function of one argument: from a module, a script or a notebook.
    tasks : its arguments. Put a seed in each, and the results are the same however they are run.
    workers : the most tasks to run at once on this machine; one for each core by default.
    scheduler : a Dask scheduler's address, or a Dask client or cluster, to run them there instead.
    cache : keep each result, so that a batch run again does only what is new: True for the user's cache, or
        a folder. A result is reused only while the task, the code and the files that it read are unchanged.
    errors : "raise" the error of the first task that fails, or "return" each error in its task's place.
    progress : show a progress bar named `label`; by default, on a terminal or in a notebook.
    """
    check_choice("errors", errors, ("raise", "return"))
    if not callable(function) or isinstance(tasks, str | Mapping) or not isinstance(tasks, Iterable):
        raise InputError("batch takes a function, then a list with its argument for each task.")
    if workers is not None and scheduler is not None:
        raise InputError("Give workers or scheduler, not both: a cluster has its own workers.")
    workers = cpu_count() if workers is None else whole_number("workers", workers)
    tasks, digest_of = list(tasks), remembered(content_digest)
    with sending_unimportable_code():
        code, *sent = map(_packed, [function, *tasks])
        needs_files = bool(cache) or scheduler is not None
        shared, *own = (
            fingerprint(part, digest_of) if needs_files else Fingerprint("", {})
            for part in [function, *tasks]
        )
    store = Store(cache, shared, own, digest_of) if cache else None
    done = _Done(len(tasks), errors == "raise")
    if store is not None:
        store.recall(done.add)
    jobs = [
        Job(i, sent[i], list(shared.files | own[i].files)) for i in range(len(tasks)) if i not in done.values
    ]
    if jobs:
        workers = min(workers, len(jobs))
        import_path = [Path(folder).absolute() for folder in sys.path if not is_installed(folder)]
        setting = Setting(Path.cwd(), import_path, "", max(1, cpu_count() // workers), bool(cache))
        if scheduler is None:
            running = run_locally(setting, code, jobs, workers)
        else:
            running = run_on_cluster(setting, code, jobs, scheduler)
        with closing(running), progress_bar(label, len(tasks), progress, is_even=False) as show:
            for position, outcome in running:
                if store is not None and not outcome.failed:
                    store.keep(position, outcome)
                done.add(position, outcome)
                show(len(done.values))
    return done.results()


def _packed(value: object) -> bytes:
    try:
        return packed(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"The function and its tasks must be sent to other processes, but: {error}."
        ) from None


class _Done:
    """The results so far."""

    def __init__(self, count: int, raising: bool) -> None:
        self.values: dict[int, Any] = {}
        self._count, self._raising = count, raising
        self._failed: set[int] = set()
        self._warned: dict[int, list[str]] = {}
        self._settled = 0

    def add(self, position: int, outcome: Outcome) -> None:
        self.values[position] = outcome.unpacked()
        if outcome.warned:
            self._warned[position] = outcome.warned
        if outcome.failed:
            self._failed.add(position)
            self.values[position].add_note(f"This was task {position + 1} of {self._count}.")
        # Waiting for the earlier tasks makes the error the same for any number of workers.
        while self._settled in self.values:
            if self._raising and self._settled in self._failed:
                raise self.values[self._settled]
            self._settled += 1

    def results(self) -> list[Any]:
        if self._warned:
            lines = [f"task {i + 1}: {' '.join(self._warned[i])}" for i in sorted(self._warned)]
            more = ["..."] if len(lines) > _MOST_WARNINGS else []
            warn("\n".join([f"{len(lines)} of {self._count} tasks warned.", *lines[:_MOST_WARNINGS], *more]))
        return [self.values[position] for position in range(self._count)]
