"""Which code a task runs: this package, installed libraries, and the user's own modules."""

import hashlib
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import cloudpickle

_PACKAGE = Path(__file__).resolve().parents[1]
_SYSTEM = (_PACKAGE, Path(sysconfig.get_path("stdlib")).resolve(), Path("/proc"), Path("/sys"), Path("/dev"))


def content_digest(path: Path) -> str:
    """Of a file's bytes, or of the names in a folder; empty where there is neither."""
    try:
        if path.is_dir():
            return hashlib.sha256(repr(sorted(entry.name for entry in path.iterdir())).encode()).hexdigest()
        if not path.is_file():  # reading a pipe would take its data from the task
            return ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def package_digest() -> str:
    """Of this package's source, which can change under one version number. Line ends do not count."""
    # A wheel holds the shipped studies inside the package, and a checkout beside it.
    files = [file for file in _PACKAGE.rglob("*.py") if not file.is_relative_to(_PACKAGE / "validation")]
    return hashlib.sha256("".join(sorted(file.read_text("utf-8") for file in files)).encode()).hexdigest()


def installed_versions() -> list[str]:
    """Python, its libraries and, in a conda environment, R and CmdStan: their records hold the versions."""
    records = [record for folder in sys.path for record in Path(folder).glob("*.dist-info")]
    return [sys.version, *sorted(path.name for path in [*records, *Path(sys.prefix).glob("conda-meta/*")])]


@cache
def is_installed(file: str) -> bool:
    path = Path(file).resolve()
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts) or any(
        map(path.is_relative_to, _SYSTEM)
    )


def own_modules() -> dict[str, Path]:
    """The user's modules that are loaded, the running script aside."""
    # Through the namespace, since a lazy module would load itself to answer getattr.
    files = {
        name: getattr(module, "__dict__", {}).get("__file__") for name, module in sys.modules.copy().items()
    }
    return {
        name: Path(file).absolute()
        for name, file in files.items()
        if isinstance(file, str) and not name.endswith("_main__") and not is_installed(file)
    }


def is_importable(module: str) -> bool:
    """Could a new process import it? Not a script, a notebook, or a file that was loaded by its path."""
    top = module.partition(".")[0]
    if top == "__main__" or _is_being_imported(module):
        return False
    return any(finder.find_spec(top, None) for finder in sys.meta_path)


def _is_being_imported(name: str) -> bool:
    """Then its top level is what starts the batch, and a worker that imported it would start it again."""
    frames = traceback.walk_stack(None)
    return any(f.f_code.co_name == "<module>" and f.f_globals.get("__name__") == name for f, _ in frames)


@contextmanager
def sending_unimportable_code() -> Iterator[None]:
    """Within this, cloudpickle sends the code itself of any module that a worker could not import."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in own_modules() if not is_importable(name)]
    added = {module for module in modules if module.__name__ in sys.modules.keys() - registered}
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
