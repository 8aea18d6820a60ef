"""The one reader of tables: files, pandas and polars frames, and dicts of columns."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bridge.data.cells import DOUBTS
from bridge.data.contrasts import contrasts_of, with_contrasts
from bridge.data.data_file import option, with_options
from bridge.data.formats import file_contents
from bridge.data.levels import r_levels
from bridge.data.r_values import check_distinct
from bridge.data.summary_rows import VOUCHED, without_summaries
from bridge.data.values import _from_polars
from bridge.errors import InputError, UnknownNameError, listing, suggestion


def read_table(source: Any, *, keep_doubtful: bool = False, **options: Any) -> pd.DataFrame:
    """A table from a path, a pandas or polars frame, or a dict of columns.

    A file may be delimited text, a workbook, Parquet, SAS, Stata, SPSS, .rds, .RData, JSON, an R dump or WinBUGS data.
    Titles, notes and empty rows are passed over, and numbers may be written as people write them.
    Totals, means and other summaries of the rows are left out, with a warning.

    Parameters
    ----------
    keep_doubtful : take as data the rows that only may be summaries, here and wherever the table is passed.
        By default they are an error.
    options : for a file, those of `DataFile`: sheet, name, decimal, encoding, order, labels.
    """
    table = whole_table(source, **options)
    if keep_doubtful:
        table.attrs[VOUCHED] = True
    return without_summaries(table, source if isinstance(source, str | os.PathLike) else "The table")


def whole_table(source: Any, **options: Any) -> pd.DataFrame:
    """For rows that are not observations: one of the covariates' means is a fair point at which to predict."""
    if isinstance(source, Mapping) or hasattr(source, "columns"):
        if options:
            raise InputError(f"These options apply only to files: {listing(options)}.")
        return _as_frame(source, "The table")
    file = with_options(source, options)
    contents = file_contents(file)
    if isinstance(contents, dict):
        frames = [name for name, value in contents.items() if isinstance(value, pd.DataFrame)]
        if len(frames) > 1:
            raise InputError(f"{file} holds {listing(frames)}. Choose one: {option('name', frames[0])}.")
        contents = contents[frames[0]] if frames else _as_frame(contents, file)
    if contents.empty:
        raise InputError(f"{file} holds no rows of data.")
    for name in (find_column(contents, name) for name in file.label_columns):
        if not isinstance(contents[name].dtype, pd.CategoricalDtype):
            contents[name] = pd.Categorical(contents[name], categories=r_levels(contents[name]))
    return contents


def _as_frame(source: Any, holder: object) -> pd.DataFrame:
    names = list(source if isinstance(source, Mapping) else source.columns)
    check_distinct([str(name) for name in names], holder)
    if isinstance(source, pd.DataFrame):
        return source.copy().set_axis([str(name) for name in names], axis="columns")
    columns = {str(name): _column(str(name), source[name], holder) for name in names}
    lengths = {name: len(column) for name, column in columns.items() if not np.isscalar(column)}
    if len(set(lengths.values())) > 1:
        sizes = listing(f"{name} has {length:,}" for name, length in lengths.items())
        raise InputError(f"{holder} has columns of different lengths: {sizes}.")
    frame = pd.DataFrame(columns, index=None if lengths or not columns else range(1))
    return with_contrasts(frame, {str(name): contrasts_of(source[name]) for name in names})


def _column(name: str, values: Any, holder: object) -> Any:
    if type(values).__module__.startswith("polars"):
        return _from_polars(values)
    if isinstance(values, pd.Series):
        return values.array  # by position: pandas would align the rows by their index
    if np.isscalar(values):
        return values
    is_nested = isinstance(values, list | tuple) and any(isinstance(item, list | dict) for item in values)
    if is_nested or isinstance(values, Mapping) or not hasattr(values, "__len__") or np.ndim(values) != 1:
        raise InputError(f"{holder} has '{name}', which is not a column of single values.")
    return values


def find_column(frame: pd.DataFrame, name: str) -> str:
    """The frame's own spelling of `name`. Another letter case or stray spaces match.

    Call this for every column that an analysis uses: it refuses one that looked mistyped in its file.
    """
    names = [str(column) for column in frame.columns]
    alike = [column for column in names if column.strip().casefold() == name.strip().casefold()]
    matches = [name] if name in frame.columns else alike
    if len(matches) > 1:
        raise InputError(f"'{name}' could be any of the columns {listing(matches)}. Give the exact name.")
    if not matches:
        raise UnknownNameError(f"The data have no column '{name}'.{suggestion(name, names)}")
    if doubt := frame.attrs.get(DOUBTS, {}).get(matches[0]):
        (cell, message), column = doubt, frame[matches[0]]
        if not isinstance(column.dtype, pd.CategoricalDtype) and column.isin([cell]).any():
            raise InputError(message)
    return matches[0]
