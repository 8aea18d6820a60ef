"""A file's bytes, whether it is plain or compressed with gzip, bzip2, xz or zstd."""

import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from bridge.data import limits
from bridge.errors import InputError

SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_MODULES = {
    rb"\x1f\x8b": "isal.igzip",
    rb"BZh[1-9]": "compression.bz2",
    rb"\xfd7zXZ": "compression.lzma",
    rb"\x28\xb5\x2f\xfd": "compression.zstd",
}


def _decompressor(file: Path) -> str | None:
    with file.open("rb") as stream:
        start = stream.read(8)
    return next((module for mark, module in _MODULES.items() if re.match(mark, start)), None)


def is_compressed(file: Path) -> bool:
    return _decompressor(file) is not None


@contextmanager
def unpacking(file: Path, what: str = "a compressed file") -> Iterator[IO[bytes]]:
    """The file as a stream. A failure in the block is reported as one to read the file as `what`."""
    module = importlib.import_module(_decompressor(file) or "io")
    with limits.reading_as(file, what), module.open(file, "rb") as stream:
        try:
            yield stream
        except EOFError:
            raise InputError(f"{file} ends too early: it was cut short. Copy or save it again.") from None


def first_bytes(file: Path, count: int) -> bytes:
    with unpacking(file) as stream:
        return stream.read(count)


def all_bytes(file: Path, limit: int) -> bytes:
    """Read in pieces, so that a small file which expands without end stops at the limit."""
    limits.check_size(file, limit)
    pieces, size = [], 0
    with unpacking(file) as stream:
        while piece := stream.read(16 * limits.MB):
            pieces.append(piece)
            limits.check_expanded(size := size + len(piece), limit, file)
    if not pieces:
        raise InputError(f"{file} is empty.")
    return b"".join(pieces)
