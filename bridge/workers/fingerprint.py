"""A digest of a function or a task that is the same in every process, and the files that it names.

Pickling visits every part of any object, so a pickler does the walking. It is told how to describe the
parts whose pickles vary from run to run (sets, code, a script's classes) or say too little (paths).
"""

import dis
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import NamedTuple

import cloudpickle

from bridge.errors import InputError
from bridge.workers.sources import is_importable, is_installed

MOST_FILES_IN_FOLDER = 10_000
_LONGEST_PATH = 1000
_CLASS_BOOKKEEPING = {"__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"}


class Fingerprint(NamedTuple):
    digest: str
    files: dict[Path, str]  # absolute paths, with the digests of their content


def fingerprint(value: object, digest_of: Callable[[Path], str]) -> Fingerprint:
    files: dict[Path, str] = {}
    return Fingerprint(_Walker(digest_of, files, {}).digest(value), files)


def _files_in(folder: Path) -> list[Path]:
    """Hidden entries are left out: they hold version control, environments and caches."""
    files: list[Path] = []
    for parent, folders, names in folder.walk(follow_symlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        files += [parent / name for name in names if not name.startswith(".") and (parent / name).is_file()]
        if len(files) > MOST_FILES_IN_FOLDER:
            raise InputError(
                f"A task names the folder {folder}, which holds over {MOST_FILES_IN_FOLDER:,} files. "
                "Name the files that it needs instead."
            )
    return sorted(files)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (
        step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    )
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _is_library_code(definition: type | FunctionType) -> bool:
    module = sys.modules.get(definition.__module__)
    if module is None or module.__name__ == "__main__":
        return False
    file = getattr(module, "__file__", None)
    return is_installed(file) if file else is_importable(module.__name__)


class _Walker(cloudpickle.Pickler):  # type: ignore[misc]  # cloudpickle has no type hints
    def __init__(self, digest_of: Callable[[Path], str], files: dict[Path, str], seen: dict[object, int]):
        self._hash = hashlib.sha256()
        super().__init__(SimpleNamespace(write=self._hash.update))
        self._digest_of, self._files, self._seen = digest_of, files, seen

    def digest(self, value: object) -> str:
        self.dump(value)
        return self._hash.hexdigest()

    def _apart(self, value: object) -> str:
        return _Walker(self._digest_of, self._files, dict(self._seen)).digest(value)

    def persistent_id(self, value: object) -> object:
        """What to digest in place of `value`; None to let pickle take it apart."""
        if type(value) is str:
            is_file = len(value) < _LONGEST_PATH and os.path.isfile(os.path.expanduser(value))  # noqa: PTH111, PTH113
            return self._path(value) if is_file else b"text " + value.encode(errors="surrogatepass")
        if isinstance(value, Path):
            return [self._path(str(value))]
        if type(value) in (set, frozenset):
            assert isinstance(value, set | frozenset)
            return b"set", type(value), sorted(map(self._apart, value))
        if isinstance(value, CodeType):  # without its file and lines, which change with any edit above it
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames
            return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, arguments
        if isinstance(value, ModuleType):
            file = getattr(value, "__file__", None)
            return b"module", value.__name__, None if file is None or is_installed(file) else Path(file)
        if isinstance(value, type | FunctionType) and not _is_library_code(value):
            if value in self._seen:
                return b"again", self._seen[value]
            self._seen[value] = len(self._seen)
            parts = self._class(value) if isinstance(value, type) else self._function(value)
            return value.__module__, value.__qualname__, parts
        return None

    def _path(self, name: str) -> bytes:
        path = Path(name).expanduser().absolute()
        files = _files_in(path) if path.is_dir() else [path] if path.is_file() else []
        digests = {file: self._digest_of(file) for file in files}
        self._files |= digests
        return repr(
            (name, [(str(file.relative_to(path)), digest) for file, digest in digests.items()])
        ).encode()

    @staticmethod
    def _class(definition: type) -> object:
        if is_importable(definition.__module__) and "<locals>" not in definition.__qualname__:
            return sys.modules.get(definition.__module__)
        members = {name: part for name, part in vars(definition).items() if name not in _CLASS_BOOKKEEPING}
        return definition.__bases__, members

    @staticmethod
    def _function(function: FunctionType) -> object:
        scope, module = function.__globals__, sys.modules.get(function.__module__)
        used = {name: scope[name] for name in _global_names(function.__code__) if name in scope}
        if module is None or not is_importable(module.__name__) or "<" in function.__qualname__:
            return (
                function.__code__,
                function.__defaults__,
                function.__kwdefaults__,
                function.__closure__,
                used,
            )
        # A worker imports this one, so its source is what counts. The rest only leads to the files it names.
        leads = [
            value for value in used.values() if isinstance(value, str | Path | FunctionType | ModuleType)
        ]
        return module, function.__code__, leads
