"""What a data file holds, whatever its format: a table, or named values."""

import json
import re
from typing import TYPE_CHECKING, Any

from bridge.data import limits
from bridge.data.data_file import DataFile, file_format, option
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
_BINARY_SUFFIXES = (".rds", ".rdata", ".rda", ".xlsx", ".xlsm", ".ods", ".dta", ".sav")
_REFUSALS = {
    "netCDF": "is a saved fit, not data. Read it with load().",
    "odc": "is a WinBUGS document. Open it there, and copy the data into a text file.",
}


def file_contents(source: DataFile) -> Contents:
    kind = file_format(source.file)
    if kind in _REFUSALS:
        raise InputError(f"{source} {_REFUSALS[kind]}")
    if kind == "text":
        if source.file.suffix.lower() in _BINARY_SUFFIXES:
            limits.check_size(source.file, limits.MAX_FILE_BYTES)
            raise InputError(f"{source} is not a {source.file.suffix} file: it is damaged or misnamed.")
        return _from_text(source, source.text(limits.MAX_TABLE_BYTES))
    if kind == "R":
        from bridge.data.r_files import read_r_objects

        objects = read_r_objects(source.file, source.name)
        with limits.reading_as(source.file, "R data"):
            return _opened({name: to_python(value) for name, value in objects.items()}, source)
    from bridge.data import workbooks

    return workbooks.read_workbook(source) if kind == "workbook" else workbooks.read_labelled(source, kind)


def _from_text(source: DataFile, text: str) -> Contents:
    suffix, start = source.file.suffix.lower(), plain_text(text[: 2**16])
    if suffix == ".json" or _JSON_START.match(start):
        return _from_json(source, text)
    is_code = _R_START.search(start) or _R_WITH_EQUALS.match(start) or BLOCK_START.search(start)
    if suffix == ".r" or (is_code and suffix not in _TABLE_SUFFIXES):
        return _from_code(source, text)
    from bridge.data.delimited import read_delimited

    return read_delimited(source, text)


def _from_json(source: DataFile, text: str) -> Contents:
    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            check_distinct([name for name, _ in pairs], source)
        return members

    with limits.reading_as(source.file, "JSON"):
        contents = json.loads(text, object_pairs_hook=distinct)
    if isinstance(contents, list) and contents and all(isinstance(row, dict) for row in contents):
        names = dict.fromkeys(name for row in contents for name in row)
        limits.check_cells(len(names) * len(contents), source)
        contents = {name: [row.get(name) for row in contents] for name in names}
    if not isinstance(contents, dict):
        raise InputError(f'{source} should hold named values, as in {{"y": [1, 2]}}, or a list of records.')
    contents = _selected(contents, source)
    for name, value in contents.items():
        _check_depth(value, name, source)
        if isinstance(value, dict) and all(key.isdigit() for key in value):  # a column, as pandas writes it
            contents[name] = list(value.values())
    return _opened(contents, source)


def _check_depth(value: Any, name: str, source: DataFile) -> None:
    level = [value]
    for _ in range(limits.MAX_DIMENSIONS + 1):
        lists = (part.values() if isinstance(part, dict) else part for part in level)
        if not isinstance(value, list | dict) or not level:
            return
        level = [item for part in lists for item in part if isinstance(item, list | dict)]
    raise InputError(f"{source}: '{name}' is nested more deeply than the limit of {limits.MAX_DIMENSIONS}.")


def _from_code(source: DataFile, text: str) -> Contents:
    from bridge.data.dumps import read_dump

    limits.check_size(source.file, limits.MAX_DUMP_BYTES)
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
    return _opened(_selected(merged, source), source)


def _selected(objects: dict[str, Any], source: DataFile) -> dict[str, Any]:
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
