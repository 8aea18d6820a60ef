"""How large an input may be, and how a library's failure on a damaged file reaches the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bridge.errors import BridgeError, InputError

MB = 2**20
MAX_FILE_BYTES = 8192 * MB  # saved fits and other binary files, before and after decompression
MAX_TABLE_BYTES = 1024 * MB  # delimited text, JSON and workbooks, before and after decompression
MAX_DUMP_BYTES = 64 * MB  # R dump and WinBUGS files
MAX_CELLS = 50_000_000  # of one table, or of the vectors that a file describes without listing them
MAX_R_OBJECTS = 20_000_000  # each string counts as one
MAX_R_NESTING = 1000
MAX_DIMENSIONS = 32


def check_size(file: Path, limit: int) -> None:
    size = file.stat().st_size
    if size == 0:
        raise InputError(f"{file} is empty.")
    if size > limit:
        raise InputError(f"{file} takes {size // MB:,} MB, which is over the limit of {limit // MB:,} MB.")


def check_expanded(size: int, limit: int, what: object) -> None:
    if size > limit:
        raise InputError(f"{what} expands to more than the limit of {limit // MB:,} MB.")


def check_cells(count: float, what: object) -> None:
    if count > MAX_CELLS:
        raise InputError(f"{what} has {count:,.0f} cells, which is over the limit of {MAX_CELLS:,}.")


@contextmanager
def reading_as(file: Path, what: str) -> Iterator[None]:
    """Report whatever a parser raises on `file` as one error. Parsers list no complete set of exceptions."""
    try:
        yield
    except BridgeError, PermissionError, Warning:
        raise
    except MemoryError:
        raise InputError(f"{file} does not fit in memory.") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply to be read as {what}.") from None
    except Exception as error:
        detail = (str(error).strip().partition("\n")[0] or type(error).__name__)[:200]
        message = f"{file} cannot be read as {what}: it is damaged or in another format ({detail})."
        raise InputError(message) from error
