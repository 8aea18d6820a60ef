"""The two checksums of a saved file: one of its bytes, and one of its contents for when it is rewritten."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from isal.isal_zlib import crc32

from bridge.arrays import Array
from bridge.errors import InputError

_MARK = b"\nhta-bridge crc32 "
_SEAL_BYTES = len(_MARK) + 8
_BLOCK_BYTES = 2**20


def seal(content: memoryview) -> bytes:
    """What follows the netCDF content. HDF5 records its own length, so its readers never see this."""
    return _MARK + b"%08x" % crc32(content)


def has_intact_seal(file: Path) -> bool:
    """False where the file has none. A seal that does not match is an error."""
    with file.open("rb") as stream:
        size = stream.seek(-_SEAL_BYTES, os.SEEK_END)
        if not (stated := stream.read()).startswith(_MARK):
            return False
        stream.seek(0)
        found = 0
        for start in range(0, size, _BLOCK_BYTES):
            found = crc32(stream.read(min(_BLOCK_BYTES, size - start)), found)
    if stated != _MARK + b"%08x" % found:
        raise InputError(f"{file} is damaged: it does not match the checksum that was saved with it.")
    return True


def content_checksum(description: str, arrays: Iterable[Array]) -> str:
    """The same however the arrays are compressed, and whichever type of number or text holds them."""
    found = crc32(description.encode())
    for array in map(np.asarray, arrays):
        is_text = array.dtype.kind not in "biuf"
        values = (
            ascii(array.tolist()).encode() if is_text else np.ascontiguousarray(array, "<f8").ravel().data
        )
        found = crc32(values, crc32(str(array.shape).encode(), found))
    return f"{found:08x}"
