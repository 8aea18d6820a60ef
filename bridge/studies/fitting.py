"""Runs a study's fits, and keeps each under a digest of all that it reads."""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from bridge.engines import cmdstan, r
from bridge.errors import InputError, WriteError, warn
from bridge.files import PathLike, cache_folder, make_folder
from bridge.loading.load import load
from bridge.result.result import Result
from bridge.studies.runs import Task, run_task
from bridge.workers.batch import outcomes
from bridge.workers.parcel import Parcel
from bridge.workers.pickling import digest, unpacked
from bridge.workers.software import software_digest

_R_PACKAGES = """function() {
  found <- installed.packages()
  c(R.version.string, paste(found[, "Package"], found[, "Version"]))
}"""


class Fitter:
    def __init__(
        self, workers: int | None, scheduler: Any, cache: bool | PathLike, progress: bool | None
    ) -> None:
        self._options = workers, scheduler, progress
        self._folder = (
            None if not cache else cache_folder("validation") if cache is True else make_folder(cache)
        )
        self._software: dict[str, str] = {}

    def fit(self, tasks: Sequence[Task], label: str) -> list[Result | Exception]:
        files = [self._file(task) for task in tasks]
        results: dict[int, Result | Exception] = {}
        for position, file in enumerate(files):
            if file and file.exists():
                with suppress(InputError):  # damaged, so it is fitted again
                    results[position] = load(file)
        wanted = [position for position in range(len(tasks)) if position not in results]
        parcel = Parcel(run_task, [tasks[position] for position in wanted])
        with closing(outcomes(parcel, *self._options, label)) as running:
            for number, outcome in running:
                result = results[wanted[number]] = unpacked(outcome.pickled, parcel.classes)
                if (file := files[wanted[number]]) and not outcome.failed:
                    try:
                        result.save(file)
                    except WriteError as error:
                        warn(f"{error} The fit is used, but not cached.")
        return [results[position] for position in range(len(tasks))]

    def _file(self, task: Task) -> Path | None:
        """A task holds its model, data and initial values, and reads no file."""
        if self._folder is None:
            return None
        if (engine := task.arguments["engine"]) not in self._software:
            self._software[engine] = software_digest() + _outside_versions(engine)
        return self._folder / f"{digest((self._software[engine], task), {})}.nc"


def _outside_versions(engine: str) -> str:
    """R and CmdStan may be installed outside Python's environment. brms may run on CmdStan."""
    in_r = r.call(_R_PACKAGES).tolist() if engine == "r" else []
    return repr((in_r, cmdstan.version() if engine in ("cmdstan", "r") else None))
