"""Named values and tables in JSON, as Stan, pandas and R's jsonlite write them."""

import json
import math
from typing import TYPE_CHECKING, Any

from bridge.data import limits
from bridge.data.data_file import DataFile
from bridge.data.r_values import check_distinct
from bridge.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# JSON has no such numbers, so jsonlite writes them as text.
_NUMBERS_AS_TEXT = {"NA": math.nan, "NaN": math.nan, "Inf": math.inf, "-Inf": -math.inf}


def read_json(source: DataFile, text: str) -> dict[str, Any]:
    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            check_distinct([name for name, _ in pairs], source)
        return members

    with limits.reading_as(source.file, "JSON"):
        contents = json.loads(text, object_pairs_hook=distinct)
    if (
        source.name is None
        and _is_keyed_by_row(contents)
        and not any(map(_is_keyed_by_row, contents.values()))
    ):
        contents = [contents[key] for key in _row_order([list(contents)])]
    if isinstance(contents, list) and contents and all(isinstance(row, dict) for row in contents):
        names = dict.fromkeys(name for row in contents for name in row)
        limits.check_cells(len(names) * len(contents), source)
        contents = {name: [row.get(name) for row in contents] for name in names}
    if not isinstance(contents, dict):
        raise InputError(f'{source} should hold named values, as in {{"y": [1, 2]}}, or a list of records.')
    for name, value in contents.items():
        _check_depth(value, name, source)
    if source.name is None and _is_keyed_by_name(contents):
        return {"table": _named_rows(contents, source)}
    return _columns(contents, source)


def _is_keyed_by_name(contents: dict[str, Any]) -> bool:
    """Whether these are columns of single values that mostly share their keys, as in {"Lee": 9, "Kim": 5}."""
    columns = list(contents.values())
    if (
        len(columns) < 2
        or not all(isinstance(c, dict) for c in columns)
        or all(map(_is_keyed_by_row, columns))
    ):
        return False
    if any(isinstance(cell, list | dict) for column in columns for cell in column.values()):
        return False
    keys = len(set().union(*columns))
    return keys > 1 and all(2 * len(column) > keys for column in columns)


def _named_rows(contents: dict[str, dict[str, Any]], source: DataFile) -> pd.DataFrame:
    """The rows' names come first, in X1, as they do from a CSV file that leaves them without a heading."""
    import pandas as pd

    keys = list(dict.fromkeys(key for column in contents.values() for key in column))
    limits.check_cells(len(keys) * len(contents), source)
    lines = [_with_numbers([column.get(key) for key in keys]) for column in contents.values()]
    names, crosswise = list(contents), [list(line) for line in zip(*lines, strict=True)]
    if any(map(_is_mixed, lines)) and not any(map(_is_mixed, crosswise)):  # written row by row
        names, keys, lines = keys, names, crosswise
    heading = "X1"
    while heading in names:
        heading += "_"
    return pd.DataFrame(dict(zip([heading, *names], [keys, *lines], strict=True)))


def _is_mixed(cells: list[Any]) -> bool:
    return len({isinstance(cell, str) for cell in cells if cell is not None}) > 1


def _check_depth(value: Any, name: str, source: DataFile) -> None:
    level = [value]
    for _ in range(limits.MAX_DIMENSIONS + 1):
        lists = (part.values() if isinstance(part, dict) else part for part in level)
        if not isinstance(value, list | dict) or not level:
            return
        level = [item for part in lists for item in part if isinstance(item, list | dict)]
    raise InputError(f"{source}: '{name}' is nested more deeply than the limit of {limits.MAX_DIMENSIONS}.")


def _is_keyed_by_row(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(key.isdecimal() and len(key) < 20 for key in value)


def _row_order(key_lists: list[list[str]]) -> list[str]:
    """The file's own order if it has one. Keys that were sorted as text (1, 10, 2) have lost theirs."""
    first = key_lists[0]
    if all(keys == first for keys in key_lists) and first != sorted(first):
        return first
    return sorted(dict.fromkeys(key for keys in key_lists for key in keys), key=int)


def _columns(contents: dict[str, Any], source: DataFile) -> dict[str, Any]:
    """With each column that is keyed by row, as in {"0": 1.5, "1": 2}, as a list. The keys pair the rows."""
    keyed = {name: value for name, value in contents.items() if _is_keyed_by_row(value)}
    order = _row_order([list(column) for column in keyed.values()]) if keyed else []
    if order != sorted(order, key=int) and any(isinstance(value, list) for value in contents.values()):
        raise InputError(
            f"{source}: the row numbers of '{next(iter(keyed))}' are out of order, so it cannot be paired "
            "with the lists that have none. Write every column in the same way."
        )
    for name, column in keyed.items():
        # A model's vectors differ in length, so one that merely stops sooner is not padded.
        rows = order[: len(column)] if all(key in column for key in order[: len(column)]) else order
        limits.check_cells(len(keyed) * len(rows), source)
        contents[name] = [column.get(key) for key in rows]
    return {
        name: _columns(value, source) if isinstance(value, dict) else _with_numbers(value)
        for name, value in contents.items()
    }


def _with_numbers(value: Any) -> Any:
    if not isinstance(value, list) or not (kinds := set(map(type, value))) & {int, float} or str not in kinds:
        return value
    if any(isinstance(item, str) and item not in _NUMBERS_AS_TEXT for item in value):
        return value
    return [_NUMBERS_AS_TEXT[item] if isinstance(item, str) else item for item in value]
