"""A batch's finished tasks on disk."""

import hashlib
import pickle
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from bridge.errors import InputError
from bridge.files import PathLike, cache_folder, replacing
from bridge.workers.fingerprint import Fingerprint
from bridge.workers.sources import (
    installed_versions,
    package_digest,
)
from bridge.workers.task import Outcome


class Store:
    """Finished tasks on disk. The name of each file covers all that is known before the task runs; inside,
    the outcome lists the files and modules that it turned out to read."""

    def __init__(
        self,
        cache: bool | PathLike,
        function: Fingerprint,
        tasks: Sequence[Fingerprint],
        digest_of: Callable[[Path], str],
    ) -> None:
        folder = cache_folder("batches") if isinstance(cache, bool) else Path(cache).expanduser()
        if folder.is_file():
            raise InputError(f"The cache must be a folder, but {folder} is a file.")
        folder.mkdir(parents=True, exist_ok=True)
        # Relative names that a task works out for itself mean other files in another folder.
        shared = repr((package_digest(), installed_versions(), str(Path.cwd()), function.digest))
        repeats: Counter[str] = Counter()  # equal tasks without a seed are still separate draws
        self._files, self._digest_of = [], digest_of
        for task in tasks:
            repeats[task.digest] += 1
            key = hashlib.sha256(f"{shared} {task.digest} {repeats[task.digest]}".encode()).hexdigest()
            self._files.append(folder / f".{key}.pickle")  # hidden, lest a task name the folder that holds it

    def recall(self, take: Callable[[int, Outcome], None]) -> None:
        for position, file in enumerate(self._files):
            try:
                outcome = pickle.loads(file.read_bytes())
                if all(self._digest_of(path) == digest for path, digest in outcome.read.items()):
                    take(position, outcome)
            except Exception:
                continue  # absent or damaged, so the task runs again

    def keep(self, position: int, outcome: Outcome) -> None:
        with replacing(self._files[position]) as scratch:
            scratch.write_bytes(pickle.dumps(outcome))
