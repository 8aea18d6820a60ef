"""Reading users' text files, writing without loss, and finding the files that ship with the package."""

import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bridge.errors import InputError, WriteError, suggestion

type PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 16 * 2**20


def existing_file(path: PathLike, what: str) -> Path:
    """`path`, or an error that names it as `what` ("model file") and suggests a neighbour."""
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"The {what} {file} is a folder, not a file.")
    if not file.exists():
        alike = [p.name for p in file.parent.glob("*") if file.suffix == p.suffix or file.stem == p.stem]
        raise InputError(f"The {what} {file} does not exist.{suggestion(file.name, alike)}")
    return file


def decoded(content: bytes, encoding: str | None = None) -> str:
    """Text by its byte-order mark, else as UTF-8 (or `encoding`), else as Windows-1252. Lines end in LF."""
    from bs4 import UnicodeDammit

    # Latin-1 fits any bytes, so the library never goes on to guess.
    text = UnicodeDammit(
        content, user_encodings=[encoding or "utf-8", "windows-1252", "latin-1"]
    ).unicode_markup
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: PathLike, what: str) -> str:
    """The text of a model or settings file."""
    file = existing_file(path, what)
    if (size := file.stat().st_size) > MAX_TEXT_BYTES:
        raise InputError(f"The {what} {file} is larger than the limit of {MAX_TEXT_BYTES // 2**20} MB.")
    return decoded(file.read_bytes()) if size else ""


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except WriteError:
        raise
    except (OSError, UnicodeEncodeError) as error:
        raise WriteError(f"Cannot write {path}: {getattr(error, 'strerror', None) or error}.") from error


def destination(path: PathLike) -> Path:
    """The file that writing to `path` would make or replace, or an error that says why it cannot."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(
            f"Cannot write {path}: it is {'a folder' if target.is_dir() else 'a device or pipe'}."
        )
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    for place in (target.parent, target):
        # A rename would go through, though the file is protected.
        if place.exists() and not os.access(place, os.W_OK):
            raise WriteError(f"Cannot write {path}: {place} is read-only.")
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once the block has finished."""
    target = destination(path)
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    with _writing(path):
        try:
            yield scratch
            # A network drive may report a full disk only here, and a power cut must not leave an empty file.
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                with suppress(OSError):  # some drives keep no permissions
                    shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def write_files(contents: Mapping[PathLike, str | bytes]) -> None:
    """Write files that belong together. None is replaced until all are written."""
    with ExitStack() as written:
        for path, content in contents.items():
            scratch = written.enter_context(replacing(path))
            if isinstance(content, str):
                scratch.write_text(content, encoding="utf-8")
            else:
                scratch.write_bytes(content)


def write_text(path: PathLike, text: str) -> None:
    write_files({path: text})


def make_folder(path: PathLike) -> Path:
    folder = Path(path).expanduser()
    if folder.is_file():
        raise InputError(f"{path} must be a folder, but it is a file.")
    with _writing(path):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def shipped(*parts: str) -> Path:
    """A path under models_jags/, models_stan/ or validation/.

    The wheel holds these folders inside the package; a checkout holds them beside it.
    """
    package = Path(__file__).parent
    return (package if (package / "models_jags").is_dir() else package.parent).joinpath(*parts)


def cache_folder(*parts: str) -> Path:
    """The user's cache, or BRIDGE_CACHE_DIR. Deleting it loses only time."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("BRIDGE_CACHE_DIR") or user_cache_path("hta-bridge")).joinpath(*parts)
    return make_folder(folder).resolve()
