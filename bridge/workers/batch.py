"""`batch`: one function over many tasks, on this machine's cores or on a Dask cluster."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arguments import check_choice, whole_number
from bridge.errors import InputError, warn
from bridge.files import PathLike
from bridge.progress import progress_bar
from bridge.workers.parcel import Parcel
from bridge.workers.pickling import unpacked
from bridge.workers.process import cpu_count
from bridge.workers.resuming import Journal
from bridge.workers.runners import run_tasks
from bridge.workers.task import Outcome, Setting

_MOST_WARNINGS = 5


def batch[T](
    function: Callable[[T], Any],
    tasks: Iterable[T],
    *,
    workers: int | None = None,
    scheduler: Any = None,
    cache: bool | PathLike = False,
    errors: str = "raise",
    progress: bool | None = None,
    label: str = "Batch",
) -> list[Any]:
    """`[function(task) for task in tasks]`, in parallel. Tasks that would affect one another are refused.

    Parameters
    ----------
    function : any function of one argument: from a module, a script or a notebook.
    tasks : its arguments. Put a seed in each, and the results are the same however they are run.
    workers : the most tasks to run at once on this machine; one for each core by default.
    scheduler : a Dask scheduler's address, or a Dask client or cluster, to run them there instead.
    cache : keep results until the batch is finished, so that it resumes if interrupted: True for the user's
        cache, or a folder.
    errors : "raise" the error of the first task that fails, or "return" each error in its task's place.
    progress : show a progress bar named `label`; by default, on a terminal or in a notebook.
    """
    check_choice("errors", errors, ("raise", "return"))
    if not callable(function) or isinstance(tasks, str | Mapping) or not isinstance(tasks, Iterable):
        raise InputError("batch takes a function, then a list with its argument for each task.")
    parcel = Parcel(function, tasks)
    journal = Journal(cache, parcel) if cache else None
    values: dict[int, Any] = {}
    failed, warned, settled, count = set(), {}, 0, len(parcel.tasks)
    with closing(outcomes(parcel, workers, scheduler, progress, label, journal)) as running:
        for position, outcome in running:
            values[position] = unpacked(outcome.pickled, parcel.classes)
            if outcome.warned:
                warned[position] = f"task {position + 1}: {' '.join(outcome.warned)}"
            if outcome.failed:
                failed.add(position)
                values[position].add_note(f"This was task {position + 1} of {count}.")
            # Waiting for the earlier tasks makes the error the same for any number of workers.
            while settled in values:
                if errors == "raise" and settled in failed:
                    raise values[settled]
                settled += 1
    if journal:
        journal.discard()
    if lines := [warned[position] for position in sorted(warned)]:
        more = ["..."] if len(lines) > _MOST_WARNINGS else []
        warn("\n".join([f"{len(lines)} of {count} tasks warned.", *lines[:_MOST_WARNINGS], *more]))
    return [values[position] for position in range(count)]


def outcomes(
    parcel: Parcel,
    workers: int | None,
    scheduler: Any,
    progress: bool | None,
    label: str,
    journal: Journal | None = None,
) -> Generator[tuple[int, Outcome]]:
    """Each task's position and outcome, as they come. Closing the iterator kills whatever still runs."""
    if workers is not None and scheduler is not None:
        raise InputError("Give workers or scheduler, not both: a cluster has its own workers.")
    workers = cpu_count() if workers is None else whole_number("workers", workers)
    finished = journal.finished if journal else {}
    yield from finished.items()
    if not (tasks := {i: task for i, task in enumerate(parcel.tasks) if i not in finished}):
        return
    workers, folder = min(workers, len(tasks)), Path.cwd()
    is_seeded = np.random.get_bit_generator().seed_seq is None
    setting = Setting(parcel.common, folder, folder.stat().st_ino, max(1, cpu_count() // workers), is_seeded)
    running = run_tasks(setting, tasks, workers, scheduler)
    with closing(running), progress_bar(label, len(parcel.tasks), progress, is_even=False) as show:
        for count, (position, outcome) in enumerate(running, len(finished) + 1):
            if outcome.refusal:
                raise InputError(f"Task {position + 1} {outcome.refusal}")
            if journal and not outcome.failed:
                journal.keep(position, outcome)
            show(count)
            yield position, outcome
