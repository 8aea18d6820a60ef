"""One task of a batch, as it runs in its process, and the checks that a loop would have given the same.

Nothing here imports NumPy at once: it must first load after its number of threads has been set.
"""

import contextlib
import io
import os
import pickle
import random
import tempfile
import traceback
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from inspect import isfunction, ismodule
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import cloudpickle

from bridge.errors import BridgeError, EngineError, InputError, listing
from bridge.workers.pickling import RECEIVED, checksums, own_modules, unpacked, variables
from bridge.workers.process import WorkerDiedError
from bridge.workers.software import package_digest

# One thread, however many workers there are: the rounding of a threaded sum depends on the count.
_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "TQDM_DISABLE"),
    "1",
)
_SEED_EACH = "Put a seed in each task, and make a generator from it inside the function."


class Setting(NamedTuple):
    """What the tasks of one batch share."""

    common: bytes  # see Parcel
    folder: Path  # the caller's working directory
    inode: int  # tells that folder from another of its name on another machine
    cores: int  # for each task
    is_numpy_seeded: bool
    package: str = ""  # the digest of the caller's hta-bridge, which a cluster must match


class Outcome(NamedTuple):
    pickled: bytes  # the value, or the exception
    failed: bool = False
    warned: Sequence[str] = ()
    refusal: str = ""  # why no answer of this batch can be trusted


def _for_caller(value: object, classes: Sequence[type]) -> bytes:
    """Classes go back by number. A copy would overwrite the methods of the caller's own."""
    numbers = {id(kind): number for number, kind in enumerate(classes)}
    pickler = cloudpickle.Pickler(buffer := io.BytesIO())
    pickler.persistent_id = lambda part: numbers.get(id(part))
    pickler.dump(value)
    return buffer.getvalue()


def failure(error: BaseException, classes: Sequence[type] = ()) -> Outcome:
    if not isinstance(error, BridgeError):
        error.add_note("".join(["In the worker:\n", *traceback.format_tb(error.__traceback__)]).rstrip())
    with contextlib.suppress(Exception):  # many exceptions cannot be rebuilt from their pickles
        if isinstance(unpacked(pickled := _for_caller(error, classes), classes), Exception):
            return Outcome(pickled, failed=True)
    return failure(EngineError("".join(traceback.format_exception_only(error)).strip()))


@cache
def _opened(setting: Setting) -> Any:
    """Once, as a process serves one batch."""
    os.environ.update(_ENVIRONMENT, LOKY_MAX_CPU_COUNT=str(setting.cores))
    if setting.package and setting.package != package_digest():
        raise EngineError("The cluster's hta-bridge is not the same as yours. Install one release on both.")
    is_here = setting.folder.is_dir() and setting.folder.stat().st_ino == setting.inode
    with own_modules() as preloaded:
        return setting.folder if is_here else tempfile.mkdtemp(), preloaded, *unpacked(setting.common, ())


def _state(function: Any, shared: list[object], classes: list[type]) -> dict[str, object]:
    """By name, all that one task could change for the next. Values come before the code that refers to them."""
    state = {f"{name}.{key}": part for name in RECEIVED for key, part in variables(RECEIVED[name]).items()}
    if isfunction(function):
        state |= zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    state |= {f"the tasks' shared {type(part).__name__} #{i}": part for i, part in enumerate(shared, 1)}
    state |= {f"the class {kind.__name__} #{i}": kind for i, kind in enumerate(classes, 1)}
    values = {name: part for name, part in state.items() if not (callable(part) or ismodule(part))}
    return values | state | {"the function": function}


@contextlib.contextmanager
def _watching_global_generators(is_numpy_seeded: bool, refusals: list[str]) -> Iterator[None]:
    """A task may seed one and then draw from it. Otherwise its draws follow on from the last task's."""
    import numpy as np

    np.random.set_bit_generator(fresh := np.random.MT19937())
    numpy_start, python_start = pickle.dumps(fresh.state), random.getstate()
    with mock.patch("random.seed", wraps=random.seed) as seeding:
        yield
    if not seeding.called and random.getstate() != python_start:
        refusals.append(f"drew from the module random without seeding it. {_SEED_EACH}")
    # np.random.seed clears seed_seq. Where the caller never seeded, any fresh stream is as good as its own.
    if is_numpy_seeded and fresh.seed_seq is not None and pickle.dumps(fresh.state) != numpy_start:
        refusals.append(f"drew from np.random, whose seed in your process cannot be shared. {_SEED_EACH}")


def run_task(setting: Setting, content: bytes) -> Outcome:
    try:
        folder, preloaded, function, _, shared, classes = _opened(setting)
        os.chdir(folder)
        task, refusals = unpacked(content, shared), list[str]()
        with own_modules() as own:
            before = checksums(_state(function, shared, classes), own)
    except Exception as error:
        return failure(error)
    unseen = f"The cluster cannot see your folder {setting.folder}. Pass data in tasks, and return results."
    try:
        with (
            _watching_global_generators(setting.is_numpy_seeded, refusals),
            warnings.catch_warnings(record=True) as caught,
        ):
            value = function(task)
        warned = list(dict.fromkeys(str(warning.message) for warning in caught))
        outcome = Outcome(_for_caller(value, classes), False, warned)
    except WorkerDiedError:
        raise  # the task's own JAGS or R was killed, which calls for another attempt
    except (Exception, SystemExit) as error:
        if folder != setting.folder and isinstance(error, OSError | InputError):
            error.add_note(unseen)
        outcome = failure(error, classes)
    if folder != setting.folder:
        refusals += [f"wrote {file.name}. {unseen}" for file in Path(folder).iterdir()]
    with own_modules() as own:
        after = checksums(_state(function, shared, classes), own)
    if fresh := [name for name in own if name not in preloaded and own[name] is not RECEIVED.get(name)]:
        refusals.append(f"imported {listing(fresh)} afresh, without your settings. Import it at the top.")
    if changed := [name for name in after | before if after.get(name) != before.get(name)]:
        refusals.append(
            f"changed {changed[0].removeprefix('__main__.')}, which a loop would pass on to the next task. "
            f"Work on a copy, and return what you need. For random numbers: {_SEED_EACH.lower()}"
        )
    return outcome._replace(refusal=next(iter(refusals), ""))
