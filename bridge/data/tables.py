"""The one reader of tables: files, pandas and polars frames, and dicts of columns."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from bridge.errors import InputError, UnknownNameError, listing, suggestion
from bridge.files import existing_file


def read_table(source: Any) -> pd.DataFrame:
    """A table from a path, a pandas or polars frame, or a dict of columns."""
    if isinstance(source, pd.DataFrame):
        return source.copy()
    if isinstance(source, Mapping):
        return pd.DataFrame(dict(source))
    if hasattr(source, "to_dict"):
        return pd.DataFrame(source.to_dict(as_series=False))
    file = existing_file(source, "data file")
    return pd.read_csv(file, encoding="utf-8-sig", float_precision="round_trip")


def find_column(frame: pd.DataFrame, name: str) -> str:
    """The frame's own spelling of `name`. Another letter case or stray spaces match."""
    if name in frame.columns:
        return name
    names = [str(column) for column in frame.columns]
    matches = [column for column in names if column.strip().casefold() == name.strip().casefold()]
    if len(matches) > 1:
        raise InputError(f"'{name}' could be any of the columns {listing(matches)}. Give the exact name.")
    if not matches:
        raise UnknownNameError(f"The data have no column '{name}'.{suggestion(name, names)}")
    return matches[0]
