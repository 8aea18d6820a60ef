"""What a data file holds, whatever its format: a table, or named values."""

import re
from typing import TYPE_CHECKING, Any

from bridge.data import limits
from bridge.data.compression import is_compressed
from bridge.data.data_file import DataFile, file_format, option
from bridge.data.json_files import read_json
from bridge.data.r_values import check_distinct, to_python
from bridge.data.rectangular import BLOCK_START, split_blocks
from bridge.errors import InputError, UnknownNameError, listing, suggestion
from bridge.syntax.source import plain_text

if TYPE_CHECKING:
    import pandas as pd

type Contents = pd.DataFrame | dict[str, Any]

_JSON_START = re.compile(r"\s*+(\{|\[\s*+[\[{\]\d-])")
_R_START = re.compile(r"""^[ \t]*+(?:(?:list|structure)\s*+\(|["'`]?[\w.]++["'`]?\s*+<-)""", re.MULTILINE)
_R_WITH_EQUALS = re.compile(r"(?:\s|#.*)*+(?!sep=)[\w.]++\s*+=")
_TABLE_SUFFIXES = (".csv", ".tsv")
_BINARY_SUFFIXES = (
    ".rds",
    ".rdata",
    ".rda",
    ".xlsx",
    ".xlsm",
    ".ods",
    ".dta",
    ".sav",
    ".sas7bdat",
    ".xpt",
    ".parquet",
)
_REFUSALS = {
    "netCDF": "is a saved fit, not data. Read it with load().",
    "CPORT": "was written by PROC CPORT, which only SAS reads. Save it as .sas7bdat, or with the XPORT engine.",
    "odc": "is a WinBUGS document. Open it there, and copy the data into a text file.",
}


def file_contents(source: DataFile) -> Contents:
    kind = file_format(source.file)
    if kind in _REFUSALS:
        raise InputError(f"{source} {_REFUSALS[kind]}")
    if kind == "text":
        if source.suffix in _BINARY_SUFFIXES:
            limits.check_size(source.file, limits.MAX_FILE_BYTES)
            raise InputError(f"{source} is not a {source.suffix} file: it is damaged or misnamed.")
        return _from_text(source, source.text(limits.MAX_TABLE_BYTES))
    if kind == "R":
        from bridge.data.r_files import read_r_objects

        objects = read_r_objects(source.file, source.name)
        with limits.reading_as(source.file, "R data"):
            return _opened({name: to_python(value) for name, value in objects.items()}, source)
    if is_compressed(source.file):
        raise InputError(f"{source} is a compressed {kind} file. Unpack it first.")
    if kind == "workbook":
        from bridge.data.workbooks import read_workbook

        return read_workbook(source)
    if kind == "Parquet":
        from bridge.data.parquet import read_parquet

        return read_parquet(source)
    from bridge.data.labelled import read_labelled

    return read_labelled(source, kind)


def is_r_code(start: str) -> bool:
    return bool(_R_START.search(start) or _R_WITH_EQUALS.match(start))


def _from_text(source: DataFile, text: str) -> Contents:
    suffix, start = source.suffix, plain_text(text[: 2**16])
    if suffix == ".json" or _JSON_START.match(start):
        return _opened(selected(read_json(source, text), source), source)
    if suffix == ".r" or ((is_r_code(start) or BLOCK_START.search(start)) and suffix not in _TABLE_SUFFIXES):
        return _from_code(source, text)
    from bridge.data.delimited import read_delimited

    return read_delimited(source, text)


def _from_code(source: DataFile, text: str) -> Contents:
    from bridge.data.dumps import read_dump

    limits.check_size(source.file, limits.MAX_DUMP_BYTES)
    limits.check_expanded(len(text), limits.MAX_DUMP_BYTES, source)
    blocks, rest = split_blocks(plain_text(text), source)
    variables = read_dump(source, rest)
    with limits.reading_as(source.file, "R or WinBUGS data"):
        objects = {name: to_python(value) for name, value in variables.items()}
    if "" in objects:
        bare = _opened({"": objects.pop("")}, source)
        if not (objects or blocks or isinstance(bare, dict)):
            return bare
        blocks.insert(0, {str(name): value for name, value in bare.items()})
    check_distinct([name for block in [*blocks, objects] for name in block], source)
    merged = {name: value for block in [*blocks, objects] for name, value in block.items()}
    return _opened(selected(merged, source), source)


def selected(objects: dict[str, Any], source: DataFile) -> dict[str, Any]:
    if source.name is None:
        return objects
    if source.name not in objects:
        raise UnknownNameError(f"{source} holds no object '{source.name}'.{suggestion(source.name, objects)}")
    return {source.name: objects[source.name]}


def is_container(value: Any) -> bool:
    return isinstance(value, dict) or hasattr(value, "columns")


def _opened(objects: dict[str, Any], source: DataFile) -> Contents:
    """A file's only list or data frame stands for its contents."""
    objects = {name: value for name, value in objects.items() if value is not None}
    containers = [name for name, value in objects.items() if is_container(value)]
    if len(objects) == len(containers) == 1:
        contents: Contents = objects[containers[0]]
        return contents
    if not objects or "" in objects:
        raise InputError(f"{source} holds no named values. Save a data frame, or a list such as list(y = y).")
    if len(containers) == len(objects):
        raise InputError(
            f"{source} holds {listing(containers)}. Choose one: {option('name', containers[0])}."
        )
    return objects
