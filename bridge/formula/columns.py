"""A column as R would hold it: numbers, logicals, text or a factor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bridge.arrays import Array, Booleans, Floats
from bridge.data.contrasts import Contrasts, contrasts_of
from bridge.data.levels import r_levels
from bridge.data.r_number import r_number
from bridge.data.values import numeric_array
from bridge.errors import InputError


@dataclass(frozen=True, eq=False)
class Column:
    """NaN is missing. Where there are levels, the values count them from 0."""

    values: Floats  # one per row; a matrix for poly(); a single value for a constant
    kind: str = "number"  # or "logical", "text", "factor", "ordered"
    levels: tuple[str, ...] = ()
    contrasts: Contrasts | None = None  # from R; they hold only while the levels are theirs

    @property
    def has_levels(self) -> bool:
        return self.kind in ("text", "factor", "ordered")

    @property
    def missing(self) -> Booleans:
        gaps = np.isnan(self.values)
        return np.asarray(gaps.any(axis=1) if gaps.ndim == 2 else gaps)

    def take(self, rows: Array) -> Self:
        return replace(self, values=self.values[rows])

    def as_factor(self) -> Column:
        """R's factor(): only the levels that occur."""
        present = np.unique(self.values[~np.isnan(self.values)])
        if self.has_levels:
            labels = [self.levels[int(code)] for code in present]
        elif self.kind == "logical":
            labels = ["TRUE" if value else "FALSE" for value in present]
        else:
            # R would print long identifiers alike, and so merge them.
            labels = [str(int(v)) if 1e15 <= abs(v) < np.inf else r_number(v) for v in present.tolist()]
        codes = np.where(np.isnan(self.values), np.nan, np.searchsorted(present, self.values))
        factor = Column(codes, "ordered" if self.kind == "ordered" else "factor", tuple(labels))
        return factor.recoded(list(dict.fromkeys(labels)))

    def recoded(self, levels: Sequence[str]) -> Column:
        """The same labels under other levels. A label that is not among them becomes missing."""
        positions = {level: i for i, level in enumerate(levels)}
        codes = np.array([*(positions.get(level, np.nan) for level in self.levels), np.nan])
        return Column(codes[np.nan_to_num(self.values, nan=-1).astype(int)], self.kind, tuple(levels))

    def labels(self) -> Array:
        """Each row's label, or None."""
        factor = self if self.has_levels else self.as_factor()
        return np.asarray(
            np.take(
                np.array([*factor.levels, None], object), np.nan_to_num(factor.values, nan=-1).astype(int)
            )
        )

    def to_pandas(self) -> Any:
        if self.has_levels:
            codes = np.nan_to_num(self.values, nan=-1).astype(int)
            factor = pd.Categorical.from_codes(codes, pd.Index(self.levels), ordered=self.kind == "ordered")
            return self.labels() if self.kind == "text" else factor
        return pd.array(self.values.tolist(), dtype="boolean") if self.kind == "logical" else self.values


def text_column(labels: Array) -> Column:
    codes, distinct = pd.factorize(labels)
    found = Column(np.where(codes < 0, np.nan, codes), "text", tuple(_label(item) for item in distinct))
    return found.recoded(r_levels(found.levels))


def _label(item: object) -> str:
    if isinstance(item, bool | np.bool_):
        return "TRUE" if item else "FALSE"
    return (
        r_number(float(item))
        if isinstance(item, int | float | np.number) and abs(float(item)) < 1e15
        else str(item)
    )


def from_pandas(name: str, series: pd.Series[Any]) -> Column:
    column = _typed(name, series)
    return replace(column, contrasts=contrasts_of(series)) if column.has_levels else column


def _typed(name: str, series: pd.Series[Any]) -> Column:
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        levels = tuple(_label(level) for level in series.cat.categories)
        if len(set(levels)) < len(levels):
            raise InputError(f"Two categories of '{name}' have the same label.")
        return Column(
            np.where(codes < 0, np.nan, codes), "ordered" if series.cat.ordered else "factor", levels
        )
    held = pd.api.types.infer_dtype(series, skipna=True)
    if held in ("string", "mixed", "mixed-integer"):
        return text_column(series.to_numpy(object))
    if held in ("date", "datetime", "datetime64", "timedelta", "timedelta64", "time", "period"):
        raise InputError(f"'{name}' holds dates or durations. Convert them to numbers, such as days.")
    values = numeric_array(name, series)
    if held == "integer" and np.nanmax(np.abs(values), initial=0) > 2**53:
        # Only identifiers are so long, and as floats they would run together.
        return _typed(name, series.astype("category"))
    return Column(values, "logical" if held == "boolean" else "number")


def column_kinds(columns: Mapping[str, Column]) -> dict[str, list[Any]]:
    """All but the values, as a Result's settings hold it."""
    return {
        name: [column.kind, list(column.levels), *(column.contrasts or ())]
        for name, column in columns.items()
    }


def saved_columns(
    kinds: Mapping[str, Any], values: Mapping[str, Array], prefix: str = ""
) -> dict[str, Column]:
    return {
        name: Column(
            np.asarray(values[prefix + name], float), kind, tuple(levels), Contrasts(*rest) if rest else None
        )
        for name, (kind, levels, *rest) in kinds.items()
    }
