"""Tables in text: separated by commas, semicolons, tabs, bars or spaces."""

import contextlib
import csv
import io
import re
from collections import Counter

import numpy as np
import pandas as pd

from bridge.data.cells import LARGEST_EXACT, whole_if_possible
from bridge.data.data_file import DataFile
from bridge.data.layout import HEAD_ROWS, Grid, Row, find_header, grid_table, is_empty
from bridge.data.limits import check_cells
from bridge.data.numbers import is_number
from bridge.errors import InputError

_SEPARATORS = "\t;|,"  # commas last, since they also turn up inside numbers
_HEAD_CHARACTERS = 2**20


def read_delimited(source: DataFile, text: str) -> pd.DataFrame:
    if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's way to name the separator
        separator, text = hint[1], text[hint.end() - 1 :]
    else:
        separator = _separator(source, text)
    if separator == " ":
        text = "\n".join(line.strip() for line in text.replace("\t", " ").split("\n"))
    check_cells(text.count("\n") + (text.count(separator) if separator != " " else 0), source)
    if separator == "," and (table := _plain_numbers(source, text)) is not None:
        return table
    return grid_table(_grid(source, text, separator))


def _separator(source: DataFile, text: str) -> str:
    """The one that splits most lines into the same number of fields."""
    lines = [line.strip() for line in text[:_HEAD_CHARACTERS].split("\n")[:HEAD_ROWS] if line.strip()]
    if lines and not re.search(f"[{_SEPARATORS}]", lines[0]) and all(map(is_number, lines[1:])):
        return ";"  # one column, perhaps with decimal commas

    def agreement(separator: str) -> int:
        widths: Counter[int] = Counter()
        with contextlib.suppress(csv.Error):
            widths.update(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=agreement)
    may_be_spaced = source.suffix not in (".csv", ".tsv")
    return " " if may_be_spaced and 2 * agreement(best) < len(lines) < 2 * agreement(" ") else best


def _grid(source: DataFile, text: str, separator: str) -> Grid:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    grid, line = Grid(source, [], [], point_by_default=separator in ", "), 1
    try:
        for fields in reader:
            # Tuples of strings cost the garbage collector nothing, unlike a million lists.
            row = tuple(map(str.strip, fields))
            if any(row):
                grid.rows.append(row)
                grid.lines.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        message = f"a quotation mark is unmatched, or a field is too long ({error})."
        raise InputError(f"{source}, line {line}: {message}") from None
    if _has_row_names(grid.rows) and (separator != "," or '\n"' in text):
        grid.rows[0] = ("", *grid.rows[0])
    return grid


def _has_row_names(rows: list[Row]) -> bool:
    """R's write.table() puts a name before each row, and nothing above the names."""
    if len(rows) < 2 or rows[0].count("") or any(len(row) != len(rows[0]) + 1 for row in rows[1:]):
        return False
    is_title = not any(map(is_number, rows[1]))
    are_distinct = len({row[0] for row in rows[1:]}) == len(rows) - 1
    return are_distinct and not is_title and not is_empty([row[-1] for row in rows[1:]])


def _plain_numbers(source: DataFile, text: str) -> pd.DataFrame | None:
    """A short cut for large files of nothing but numbers, such as simulated costs and effects."""
    if source.labels or source.decimal == "," or text.count("\n") <= 2 * HEAD_ROWS:
        return None
    lines = text.split("\n")
    try:
        head = _grid(source, "\n".join(lines[:HEAD_ROWS]), ",")
        header = find_header(head)
        numbers = np.loadtxt(
            lines[head.lines[header] :], delimiter=",", quotechar='"', comments=None, ndmin=2
        )
    except ValueError:
        return None
    given = head.rows[header]
    if not 1 < len(given) == numbers.shape[1] or "" in given[1:] or (np.abs(numbers) >= LARGEST_EXACT).any():
        return None
    names = grid_table(head).columns  # less any row numbers
    columns = numbers.T[len(given) - len(names) :]
    return pd.DataFrame(dict(zip(names, map(whole_if_possible, columns), strict=True)))
