"""`DataFile`: a path together with whatever the file cannot say for itself."""

import codecs
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from typing import Any

from bridge.arguments import as_list, check_choice
from bridge.data import compression
from bridge.errors import InputError
from bridge.files import PathLike, decoded, existing_file

_FORMATS = {
    "R": rb"RD[XA][23]\r?\n|X\n\0|A\r?\n[23]\r?\n\d{6}",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "CPORT": rb"\*\*COMPRESSED\*\*",
    "Parquet": rb"PAR1\x15",
    "netCDF": rb"\x89HDF",
    "odc": rb"CDOo",
}


@dataclass(frozen=True)
class DataFile:
    """A data file with its reading options. It goes wherever a path goes.

    Parameters
    ----------
    sheet : the workbook's sheet, by name. Needed where several hold data.
    name : the object to take from an .RData file or a saved list. Needed where there are several.
    decimal : "." or ",". Needed where the file's numbers, such as 1,234, could be read either way.
    encoding : of text that is not UTF-8, UTF-16 or Windows-1252, such as "cp1250".
    order : "row" (WinBUGS) or "column" (R), for a text file that does not show how it fills its arrays.
    labels : columns to take as categories, whatever they hold. Stata and SPSS columns get their value labels.
    """

    path: PathLike
    _: KW_ONLY
    sheet: str | None = None
    name: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    order: str | None = None
    labels: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise InputError(f"Data must be a dict, a data frame or a path, not {type(self.path).__name__}.")
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.order is not None:
            check_choice("order", self.order, ("row", "column"))
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"encoding={self.encoding!r} is not known. Give a name such as 'cp1250'."
            ) from None

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    __str__ = __fspath__

    @property
    def file(self) -> Path:
        return existing_file(self.path, "data file")

    @property
    def suffix(self) -> str:
        """In lower case, and less any compression: ".csv" for PSA.CSV.gz."""
        name = Path(os.fspath(self.path).lower())
        return Path(name.stem).suffix if name.suffix in compression.SUFFIXES else name.suffix

    def is_label(self, column: str) -> bool:
        return column.casefold() in {name.casefold() for name in self.label_columns}

    @property
    def label_columns(self) -> list[str]:
        return as_list(self.labels)

    def text(self, limit: int) -> str:
        text = decoded(compression.all_bytes(self.file, limit), self.encoding)
        if "\0" in text:
            raise InputError(f"{self} holds NUL characters, so it is damaged, or is not text. Save it again.")
        return text


def option(name: str, value: str) -> str:
    """How a reading option is given, in Python and to a command."""
    return f"DataFile(path, {name}={value!r}) or --{name} {value!r}"


def file_format(file: Path) -> str:
    """Told from the first bytes, since names mislead: people save() to .rds and export text as .xls."""
    start = compression.first_bytes(file, 32)
    return next((name for name, mark in _FORMATS.items() if re.match(mark, start)), "text")


def with_options(source: PathLike, options: Mapping[str, Any]) -> DataFile:
    for name in options:
        check_choice("option", name, [field.name for field in fields(DataFile)[1:]])
    return replace(source, **options) if isinstance(source, DataFile) else DataFile(source, **options)
