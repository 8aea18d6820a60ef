"""`DataFile`: a path together with whatever the file cannot say for itself."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from typing import Any

from bridge.arguments import as_list, check_choice
from bridge.data.limits import check_size
from bridge.errors import InputError
from bridge.files import PathLike, existing_file

_FORMATS = {
    "R": rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|RD[XA][23]\r?\n|X\n\0|A\r?\n[23]\r?\n\d{6}",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]",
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
    encoding : of a text file that is not UTF-8, such as "cp1252".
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

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    __str__ = __fspath__

    @property
    def file(self) -> Path:
        return existing_file(self.path, "data file")

    def is_label(self, column: str) -> bool:
        return column.casefold() in {name.casefold() for name in self.label_columns}

    @property
    def label_columns(self) -> list[str]:
        return as_list(self.labels)

    def text(self, limit: int) -> str:
        """Decoding is strict, since replaced letters could merge two labels."""
        check_size(self.file, limit)
        try:
            text = self.file.read_text(encoding=self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"encoding={self.encoding!r} is not known. Try 'cp1252' or 'utf-16'.") from None
        except UnicodeError:
            raise InputError(
                f"{self} is not {self.encoding or 'UTF-8'} text. Save it as UTF-8 ('CSV UTF-8' in Excel), "
                f"or name its encoding: {option('encoding', 'cp1252')}."
            ) from None
        if "\0" in text:
            raise InputError(f"{self} holds NUL characters, so it is damaged or not UTF-8 text.")
        return text.removeprefix("\ufeff")


def option(name: str, value: str) -> str:
    """How a reading option is given, in Python and to a command."""
    return f"DataFile(path, {name}={value!r}) or --{name} {value!r}"


def file_format(file: Path) -> str:
    """Told from the first bytes, since names mislead: people save() to .rds and export text as .xls."""
    with file.open("rb") as stream:
        start = stream.read(16)
    return next((name for name, mark in _FORMATS.items() if re.match(mark, start)), "text")


def with_options(source: PathLike, options: Mapping[str, Any]) -> DataFile:
    for name in options:
        check_choice("option", name, [field.name for field in fields(DataFile)[1:]])
    return replace(source, **options) if isinstance(source, DataFile) else DataFile(source, **options)
