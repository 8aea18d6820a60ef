"""Tables in Excel and OpenDocument workbooks."""

import re
import zipfile
from typing import Any

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from bridge.data import limits
from bridge.data.data_file import DataFile, option
from bridge.data.layout import Grid, grid_table, is_empty
from bridge.data.numbers import Cell
from bridge.errors import InputError, UnknownNameError, listing, suggestion

_CELL_WITH_VALUE = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)([0-9]+)"[^<>]*(?<!/)>')


def read_workbook(source: DataFile) -> pd.DataFrame:
    limits.check_size(source.file, limits.MAX_TABLE_BYTES)
    with limits.reading_as(source.file, "a workbook"), source.file.open("rb") as stream:
        if zipfile.is_zipfile(source.file):
            _check_expanded_size(source)
        sheet = _chosen_sheet(CalamineWorkbook.from_filelike(stream), source)
        cells = sheet.to_python(skip_empty_area=True, preserve_errors=True)
        rows = [[cell if type(cell) is float else _cell(cell) for cell in row] for row in cells]
        top, left = sheet.start or (0, 0)
        # A label merged down several rows, such as a study's name beside its arms, belongs to each of them.
        for (first, column), (last, _) in sheet.merged_cell_ranges or ():
            if 0 <= first - top < len(rows) and 0 <= column - left < sheet.width:
                label = rows[first - top][column - left]
                for row in rows[first - top + 1 : last - top + 1] if isinstance(label, str) else ():
                    row[column - left] = "" if is_empty(row) else label
    kept = [index for index, row in enumerate(rows) if not is_empty(row)]
    return grid_table(Grid(source, [rows[index] for index in kept], [top + 1 + index for index in kept]))


def _check_expanded_size(source: DataFile) -> None:
    """The reader makes room for every cell between the first and the last, so one stray value is costly."""
    with zipfile.ZipFile(source.file) as archive:
        limits.check_expanded(
            sum(member.file_size for member in archive.infolist()), limits.MAX_TABLE_BYTES, source
        )
        for name in archive.namelist():
            if "worksheets/" in name and (places := _CELL_WITH_VALUE.findall(archive.read(name))):
                letters = max({column for column, _ in places}, key=lambda column: (len(column), column))
                width = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
                height = max(map(int, {row for _, row in places}))
                limits.check_cells(
                    width * height, f"{source}, with values out to {letters.decode()}{height},"
                )


def _chosen_sheet(workbook: CalamineWorkbook, source: DataFile) -> CalamineSheet:
    if source.sheet is not None:
        if source.sheet not in workbook.sheet_names:
            hint = suggestion(str(source.sheet), workbook.sheet_names)
            raise UnknownNameError(f"{source} has no sheet {source.sheet!r}.{hint}")
        return workbook.get_sheet_by_name(source.sheet, load_merged_cells=True)
    shown = [
        workbook.get_sheet_by_name(sheet.name, load_merged_cells=True)
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    used = [sheet for sheet in shown if sheet.height > 1]
    if not used:
        raise InputError(f"{source} holds no table: it needs a row of column names and a row of data.")
    if len(used) > 1:
        names = listing(repr(sheet.name) for sheet in used)
        raise InputError(f"{source} has the sheets {names}. Choose one: {option('sheet', used[0].name)}.")
    return used[0]


def _cell(value: Any) -> Cell:
    if isinstance(value, CellError):
        return value.value
    return float(value) if type(value) is int else str(value).strip()
