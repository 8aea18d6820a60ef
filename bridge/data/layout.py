"""Find the table in a grid of cells: below any title, above any notes or totals, less its empty rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from bridge.data.cells import cell_text, typed_table, whole_if_possible
from bridge.data.data_file import DataFile
from bridge.data.numbers import MISSING, Cell, Column, decimal_mark, is_number
from bridge.data.r_values import check_distinct
from bridge.data.summary_rows import UNSETTLED, find_summaries
from bridge.errors import InputError

type Row = Sequence[Cell]

HEAD_ROWS = 200  # the layout is judged from these


@dataclass
class Grid:
    """The rows that are not empty, with their cells stripped, and the line of each."""

    source: DataFile
    rows: list[Row]
    lines: list[int]
    point_by_default: bool = False

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.source}, line {self.lines[row]}: {message}")


def is_empty(row: Row) -> bool:
    return row.count("") == len(row)


def _filled(row: Row) -> set[int]:
    return {position for position, cell in enumerate(row) if cell != ""}


def find_header(grid: Grid) -> int:
    """The first row that names every column in regular use. The first may go unnamed, as R's row names do."""
    head = grid.rows[:HEAD_ROWS]
    if len(head) < 2:
        raise InputError(f"{grid.source} holds no table: it needs a row of column names and a row of data.")
    filled = [_filled(row) for row in head]
    broad = [row for row in range(len(head)) if len(filled[row]) > 1] or list(range(len(head)))
    body = broad[len(broad) // 2 :]
    usage = Counter(position for row in body for position in filled[row])
    regular = sorted(position for position, count in usage.items() if 2 * count > len(body))
    needed = set(regular[1:] if len(regular) > 2 else regular)
    for row, cells in enumerate(head):
        is_pair = len(regular) == 2 and filled[row] == {regular[1]} and len(cells) > 1
        has_names = needed <= filled[row] or (is_pair and _is_data(head[min(row + 1, len(head) - 1)]))
        if has_names and not (len(filled[row]) <= 2 and cell_text(cells[min(filled[row])]).endswith(":")):
            break
    # With a gap in the real header, the search stops at the first row of data.
    if row and _is_data(head[row]) and 2 * len(filled[row - 1]) >= max(len(regular), 3):
        unnamed = min(needed - filled[row - 1], default=0)
        raise grid.error(row - 1, f"column {unnamed + 1} holds values but has no name.")
    if row == len(grid.rows) - 1:
        raise grid.error(row, "no rows of data follow the column names.")
    _check_header(grid, row)
    return row


def _is_data(row: Row) -> bool:
    return any(is_number(cell) for cell in row)


def _check_header(grid: Grid, header: int) -> None:
    names = [cell_text(cell) for cell in grid.rows[header] if cell != ""]
    first, *rest = grid.rows[header + 1 : header + HEAD_ROWS]
    if all(is_number(name) or name in MISSING for name in names):
        # Arms may be headed 0, 1 or 1, 2, 3, which stands out only above fractions.
        counts_up = any(names == [str(start + i) for i in range(len(names))] for start in (0, 1))
        if not counts_up or all(cell_text(cell).isdigit() or cell in MISSING for cell in first):
            raise grid.error(header, "the table starts with numbers. Add a row of column names above them.")
    if _is_data(first) or not rest:
        return
    for position, cell in enumerate(first):
        below = [row[position] for row in rest if position < len(row) and row[position] not in MISSING]
        if cell not in MISSING and len(below) > 1 and all(map(is_number, below)):
            raise grid.error(
                header + 1,
                f"'{cell}' stands above numbers, as in a row of units or a second row of headings. "
                "Keep one row of column names.",
            )


def grid_table(grid: Grid) -> pd.DataFrame:
    header = find_header(grid)
    end = _end_of_data(grid, header)
    names = [cell_text(cell) for cell in grid.rows[header]]
    rows, lines = grid.rows[header + 1 : end], grid.lines[header + 1 : end]
    width = max(_filled(names)) + 1
    if len(set(map(len, rows)) | {len(names)}) > 1:
        for index, row in enumerate(rows, header + 1):
            if len(row) < width or not is_empty(row[len(names) :]):
                cause = "Is it cut short?" if len(row) < width else "Does a value hold the separator?"
                raise grid.error(index, f"it has {len(row)} fields, but there are {width} names. {cause}")
        rows = [[*row, *[""] * (len(names) - len(row))] for row in rows]
    columns = _named([Column(name, [row[i] for row in rows]) for i, name in enumerate(names)])
    check_distinct([column.name for column in columns], f"{grid.source}, line {grid.lines[header]},")
    gaps = np.flatnonzero(np.diff(lines) > 1)
    if len(_filled(names)) == 1 == len(columns) and gaps.size and rows[0].count("") == len(rows[0]) - 1:
        advice = "Write NA for a missing value, or delete the line."
        raise grid.error(header + 1 + int(gaps[0]), f"an empty line follows, in a single column. {advice}")
    table = typed_table(columns, lines, grid.source, grid.point_by_default)
    if not (verdict := find_summaries(table)).certain:
        return table
    kept = verdict.kept(len(rows), grid.source, lines).tolist()
    table = _retyped(grid, table, columns, lines, kept)
    if columns[0].name == "X1" != names[0] and are_row_numbers([columns[0].cells[row] for row in kept]):
        del table["X1"]
    if verdict.doubtful:
        table.attrs[UNSETTLED] = verdict.doubt(grid.source, lines)
    return table


def _retyped(
    grid: Grid, table: pd.DataFrame, columns: list[Column], lines: list[int], kept: list[int]
) -> pd.DataFrame:
    """These rows alone, as if the file had no others: a label such as "Total" makes text of its column."""
    source = grid.source
    measured = [column for column in columns if not source.is_label(column.name)]
    mark = source.decimal or str(decimal_mark(measured, grid.point_by_default))
    numbers = {
        name: column.to_numpy(float)[kept] for name, column in table.items() if column.dtype.kind in "if"
    }
    texts = [Column(c.name, [c.cells[row] for row in kept]) for c in columns if c.name not in numbers]
    data = typed_table(texts, [lines[row] for row in kept], replace(source, decimal=mark), False)
    for name, values in numbers.items():
        data[name] = whole_if_possible(values)
    return data[list(table)]


def _end_of_data(grid: Grid, header: int) -> int:
    """Where notes begin: lone pieces of text under a column of numbers, or set apart from the rows."""
    names, end = grid.rows[header], len(grid.rows)
    if len(_filled(names)) == 1:
        return end

    @cache
    def forms_in(position: int) -> set[str]:
        broad = (row for row in grid.rows[header + 1 :] if position < len(row) > row.count("") + 1)
        return {_form(cell) for cell in {row[position] for row in broad} if not str(cell).isdigit()}

    while end > header + 2 and len(filled := _filled(last := grid.rows[end - 1])) == 1:
        if is_number(last[min(filled)]) or last[min(filled)] in MISSING or min(filled) > min(_filled(names)):
            break
        if _form(last[min(filled)]) in forms_in(min(filled)):
            break  # a patient with only an arm, or only an identifier
        end -= 1
    if end == len(grid.rows):
        return end
    note, above = grid.rows[end], grid.rows[end - 1]
    position = min(_filled(note))
    is_apart = grid.lines[end] > grid.lines[end - 1] + 1 or note[position] == "```"
    return end if is_apart or (position < len(above) and is_number(above[position])) else len(grid.rows)


def _form(cell: Cell) -> str:
    """The same for P017 and P018."""
    return re.sub(r"\d+", "0", cell_text(cell).casefold())


def are_row_numbers(cells: Sequence[Cell]) -> bool:
    return len(set(cells)) == len(cells) and all(cell_text(cell).isdigit() for cell in cells)


def _named(columns: list[Column]) -> list[Column]:
    """Unnamed columns go if they are empty or number the rows, and are otherwise named by position."""
    return [
        Column(column.name or f"X{position}", column.cells)
        for position, column in enumerate(columns, 1)
        if column.name or not (is_empty(column.cells) or (position == 1 and are_row_numbers(column.cells)))
    ]
