"""One task of a batch, as it runs in its process: where it runs, what it reads, and what comes back.

Nothing here imports NumPy, which must first load after its number of threads has been set.
"""

import atexit
import io
import os
import pickle
import sys
import tempfile
import traceback
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, reduce
from pathlib import Path
from typing import Any

import cloudpickle

from bridge.errors import BridgeError, EngineError
from bridge.workers.process import WorkerDiedError
from bridge.workers.sources import content_digest, is_importable, is_installed, own_modules, package_digest

# One thread, however many workers there are: the rounding of a threaded sum depends on the count.
_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "TQDM_DISABLE"),
    "1",
)


@dataclass(frozen=True)
class Setting:
    """What the tasks of one batch share."""

    folder: Path  # the caller's working directory
    import_path: list[Path]  # where its own modules are
    package: str  # the digest of its hta-bridge, which a cluster must match; empty for local workers
    cores: int  # for each task
    track_reads: bool


@dataclass(frozen=True)
class Outcome:
    pickled: bytes  # the value, or the exception
    failed: bool = False
    warned: list[str] = field(default_factory=list)
    read: dict[Path, str] = field(default_factory=dict)  # files, with the digests of their content

    def unpacked(self) -> Any:
        return _FromWorker(io.BytesIO(self.pickled)).load()


def packed(value: object) -> bytes:
    """A function or task as a worker gets it, with its paths marked so that they can be moved."""
    _ToWorker(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


class _ToWorker(cloudpickle.Pickler):  # type: ignore[misc]  # cloudpickle has no type hints
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Path) and value.is_absolute() and not is_installed(str(value)):
            return _moved, (str(value),)
        return super().reducer_override(value)


class _ToCaller(cloudpickle.Pickler):  # type: ignore[misc]
    """A script's classes go back by name, so that a cached value belongs to the class as it now is."""

    def persistent_id(self, value: object) -> tuple[str, str] | None:
        if isinstance(value, type) and value.__module__ == "__main__" and "<" not in value.__qualname__:
            return value.__module__, value.__qualname__
        return None


class _FromWorker(pickle.Unpickler):
    def persistent_load(self, name: tuple[str, str]) -> object:
        return reduce(getattr, name[1].split("."), sys.modules[name[0]])


def failure(error: BaseException) -> Outcome:
    if not isinstance(error, BridgeError):
        error.add_note("".join(["In the worker:\n", *traceback.format_tb(error.__traceback__)]).rstrip())
    try:
        if isinstance(error, Exception):
            cloudpickle.loads(cloudpickle.dumps(error))
            return Outcome(_for_caller(error), failed=True)
    except Exception:
        pass  # many exceptions cannot be rebuilt from their pickles
    return Outcome(_for_caller(EngineError("".join(traceback.format_exception_only(error)).strip())), True)


def _for_caller(value: object) -> bytes:
    _ToCaller(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


class _Process:
    """The state of this worker, which serves one batch."""

    def __init__(self) -> None:
        self.mirror: Path | None = None  # holds the caller's files, where this machine does not have them
        self.read: dict[Path, str] = {}
        self._written: set[Path] = set()
        self._is_tracking = False

    def prepare(self, setting: Setting, files: Mapping[str, bytes]) -> None:
        os.environ.update(_ENVIRONMENT, LOKY_MAX_CPU_COUNT=str(setting.cores))
        if setting.package and setting.package != _own_package():
            raise EngineError(
                "The cluster's hta-bridge is not the same as yours. Install one release on both."
            )
        if self.mirror is None and not (setting.folder.is_dir() and all(map(_is_here, files.items()))):
            atexit.register((scratch := tempfile.TemporaryDirectory(prefix="bridge-task-")).cleanup)
            self.mirror = Path(scratch.name).resolve()
        if self.mirror is not None:
            self.local(setting.folder).mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                self.local(Path(name)).parent.mkdir(parents=True, exist_ok=True)
                self.local(Path(name)).write_bytes(content)
        os.chdir(self.local(setting.folder))
        folders = [str(self.local(folder)) for folder in setting.import_path]
        sys.path[:0] = [folder for folder in folders if folder not in sys.path]

    def local(self, path: Path) -> Path:
        return path if self.mirror is None else self.mirror.joinpath(*Path(os.path.normpath(path)).parts[1:])

    def original(self, path: Path) -> Path:
        is_moved = self.mirror is not None and path.is_relative_to(self.mirror)
        return Path(path.anchor) / path.relative_to(str(self.mirror)) if is_moved else path

    def track(self, on: bool) -> None:
        if on:
            _audit_once()
        self._is_tracking = on

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Note each file as the task opens it, and each folder as the task lists it."""
        if event not in ("open", "os.scandir", "os.listdir", "bridge.read") or not self._is_tracking:
            return
        if isinstance(arguments[0], int) or sys._getframe(1).f_code.co_filename.startswith(
            "<frozen importlib"
        ):
            return
        self._is_tracking = False  # taking a digest opens the file too
        try:
            path = Path(os.fsdecode(arguments[0] or ".")).absolute()
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
                self._written.add(path)
            elif path not in self._written:
                self.note(path)
        finally:
            self._is_tracking = True

    def note(self, path: Path) -> None:
        if path not in self.read and not is_installed(str(path)):
            self.read[path] = content_digest(path)

    def dependencies(self, named: list[Path]) -> dict[Path, str]:
        """What earlier tasks read counts too, as a module may have kept it: all but the files they named."""
        for name, file in own_modules().items():
            if is_importable(name):
                self.note(file)
        # What is gone by now was the task's own scratch.
        found = {
            self.original(path): digest for path, digest in self.read.items() if path.exists() or not digest
        }
        for path in named:
            self.read.pop(path, None)
        return found


_PROCESS = _Process()
_own_package = cache(package_digest)


@cache
def _audit_once() -> None:
    sys.addaudithook(_PROCESS.audit)


def _is_here(file: tuple[str, bytes]) -> bool:
    path = Path(file[0])
    return path.is_file() and path.read_bytes() == file[1]


def _moved(name: str) -> Path:
    moved = _PROCESS.local(Path(name))
    return moved if moved.exists() else Path(name)


def run_task(
    setting: Setting, function: bytes, task: bytes, named: list[Path], files: Mapping[str, bytes]
) -> Outcome:
    """`named` are the files that the task names; `files` holds their content, for another machine."""
    try:
        _PROCESS.prepare(setting, files)
        named = [_PROCESS.local(path) for path in named] if setting.track_reads else []
        for path in named:
            _PROCESS.note(path)
        _PROCESS.track(setting.track_reads)
        with warnings.catch_warnings(record=True) as caught:
            value = pickle.loads(function)(pickle.loads(task))
        _PROCESS.track(False)
        warned = list(dict.fromkeys(str(warning.message) for warning in caught))
        read = _PROCESS.dependencies(named) if setting.track_reads else {}
        return Outcome(_for_caller(value), False, warned, read)
    except WorkerDiedError:
        raise  # the task's own JAGS or R was killed, which calls for another attempt
    except (Exception, SystemExit) as error:
        _PROCESS.track(False)
        return failure(error)
