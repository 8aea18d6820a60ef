"""The finished tasks of a batch, on disk until the whole batch is finished."""

import os
import pickle
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bridge.errors import warn
from bridge.files import PathLike, cache_folder, make_folder, write_files
from bridge.workers.parcel import Parcel
from bridge.workers.pickling import digest, own_modules
from bridge.workers.software import software_digest
from bridge.workers.task import Outcome

# A notebook saves itself, and a log grows, while the batch runs.
_NOT_DATA = (".pyc", ".ipynb", ".log", "nohup.out")


class Journal:
    """No one can tell which files a task reads, so a change to any in the working folder starts it afresh."""

    def __init__(self, cache: bool | PathLike, parcel: Parcel) -> None:
        home = cache_folder("batches") if isinstance(cache, bool) else make_folder(cache).resolve()
        # Much of the environment changes with each login, so it counts only for code that reads it.
        environment = sorted(os.environ.items()) if parcel.reads_environment else []
        with own_modules() as own:
            key = digest((parcel.contents, software_digest(), Path.cwd(), environment), own)
            # These count by the code that was loaded from them, which is in the key.
            loaded = [
                getattr(module, "__file__", None) for module in (sys.modules["__main__"], *own.values())
            ]
        files = sorted(_files({Path(file).absolute() for file in loaded if file}))
        self._folder, self._files = make_folder(home / f".{key}"), digest(files, {})
        self.finished: dict[int, Outcome] = {}
        for file in self._folder.glob(f"*.{self._files}"):
            with suppress(zlib.error):  # damaged, so the task runs again
                self.finished[int(file.stem)] = pickle.loads(zlib.decompress(file.read_bytes()))
        if self.finished:
            warn(
                f"{len(self.finished)} results come from an interrupted run of this batch. If they rest on "
                f"anything outside the working folder that has changed since, delete {self._folder}."
            )

    def keep(self, position: int, outcome: Outcome) -> None:
        checksummed = zlib.compress(pickle.dumps(outcome), level=0)
        write_files({self._folder / f"{position}.{self._files}": checksummed})

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _files(left_out: set[Path]) -> Iterator[tuple[str, int, int, int]]:
    for parent, folders, names in Path().walk(follow_symlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "site-packages"]
        for file in (parent / name for name in names if name[0] != "." and not name.endswith(_NOT_DATA)):
            if file.absolute() in left_out:
                continue
            with suppress(OSError):  # a link to nothing
                yield str(file), (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns
