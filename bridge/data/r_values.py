"""R's values as plain data: vectors and lists with their attributes, and their Python equivalents."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import numpy as np

from bridge.arrays import Array
from bridge.data.contrasts import Contrasts, with_contrasts
from bridge.data.r_number import r_number
from bridge.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd

_NA_PAYLOAD = 1954  # the low word of the NaN that R calls NA


@dataclass(eq=False)
class RValue:
    """A vector, a list, or (with `content` None) NULL, an S4 object or code.

    A vector is flat, in R's order. Integers and logicals with NA are masked arrays; strings are object arrays
    with None for NA. Looking up what is absent gives NULL, as `x$a$b` does in R.
    """

    content: Array | list[RValue] | None = None
    attributes: dict[str, RValue] = field(default_factory=dict)

    def __getitem__(self, name: str) -> RValue:
        names = self.names
        return self.elements[names.index(name)] if self.elements and name in names else RValue()

    def __bool__(self) -> bool:
        return self.content is not None and len(self.content) > 0

    def attribute(self, name: str) -> RValue:
        """An attribute, or a slot of an S4 object."""
        return self.attributes.get(name, RValue())

    @property
    def names(self) -> list[str]:
        return self.attribute("names").strings

    @property
    def classes(self) -> list[str]:
        return self.attribute("class").strings

    @property
    def elements(self) -> list[RValue]:
        return self.content if isinstance(self.content, list) else []

    @property
    def strings(self) -> list[str]:
        if not isinstance(self.content, np.ndarray) or self.content.dtype != object:
            return []
        return ["NA" if text is None else text for text in self.content.tolist()]

    @property
    def numbers(self) -> Array:
        """The values as floats in their R shape, with NaN for NA."""
        if not isinstance(self.content, np.ndarray) or self.content.dtype.kind not in "bif":
            raise InputError("An R object holds something else where numbers belong.")
        return self.shaped(np.ma.filled(self.content.astype(float, copy=False), np.nan))

    @property
    def scalar(self) -> Any:
        """The first value as a Python one, or None."""
        return self.content[:1].tolist()[0] if isinstance(self.content, np.ndarray) and self else None

    def items(self) -> list[tuple[str, RValue]]:
        return list(zip(self.names, self.elements, strict=False))

    def shaped(self, flat: Array) -> Array:
        if "dim" not in self.attributes:
            return flat
        return flat.reshape(shape_of(self.attribute("dim").numbers, len(flat)), order="F")

    def variables(self) -> dict[str, RValue]:
        """The variables of an environment, or of the one in which a function was made."""
        return {}


def strings(texts: list[str] | list[str | None]) -> RValue:
    return RValue(np.array(texts, dtype=object))


def as_character(numbers: Array, scipen: int = 0) -> list[str | None]:
    """R's text for each number. Only a double is ever written as 1e+05, and only NA is missing, not NaN."""
    if numbers.dtype.kind != "f":
        return [None if number is None else str(number) for number in numbers.tolist()]
    is_na = np.isnan(numbers) & (numbers.view(np.uint64) & 0xFFFFFFFF == _NA_PAYLOAD)
    return [
        None if na else "NaN" if math.isnan(number) else r_number(number, scipen)
        for number, na in zip(numbers.tolist(), is_na, strict=True)
    ]


def shape_of(extents: Array, size: int) -> list[int]:
    whole = (
        0 < extents.size <= 32 and np.isfinite(extents).all() and (extents == np.abs(np.round(extents))).all()
    )
    if not whole or math.prod(shape := [int(extent) for extent in extents.ravel()]) != size:
        sizes = " x ".join(f"{extent:g}" for extent in extents.ravel()[:8])
        raise InputError(f"An array has {size:,} values, which do not fill its dimensions {sizes}.")
    return shape


def to_python(value: RValue) -> Any:
    """A data frame, categorical, array, scalar, dict or list. NULL and code give None."""
    if isinstance(value.content, list):
        if "data.frame" in value.classes:
            return to_frame(value)
        converted = [to_python(element) for element in value.content]
        names = value.names
        if len(names) != len(converted) or not all(names):
            return converted
        check_distinct(names, "An R list")
        return dict(zip(names, converted, strict=True))
    if value.content is None:
        return None
    vector = _vector(value)
    if contrasts := _contrasts(value):
        import pandas as pd

        return with_contrasts(pd.Series(vector, name="factor"), {"factor": contrasts})
    is_scalar = isinstance(vector, np.ndarray) and vector.shape == (1,) and "dim" not in value.attributes
    return vector[0] if is_scalar else vector


def _vector(value: RValue) -> Any:
    value = _less_declared_missing(value)
    classes, content = value.classes, np.asanyarray(value.content)
    if "factor" in classes:
        import pandas as pd

        codes, levels = np.nan_to_num(value.numbers.ravel(order="F")), value.attribute("levels").strings
        check_distinct(levels, "A factor")
        if ((codes < 0) | (codes > len(levels))).any():
            raise InputError("A factor has codes outside its levels.")
        return pd.Categorical.from_codes(
            codes.astype(int) - 1, pd.Index(levels), ordered="ordered" in classes
        )
    if "Date" in classes:
        return _times(value.numbers * 86_400, "s")
    if "POSIXct" in classes:
        return _in_time_zone(value)
    if "integer64" in classes:  # data.table's fread keeps large integers in the bits of a double
        integers = value.numbers.view(np.int64)
        return np.where(integers == np.iinfo(np.int64).min, np.nan, integers)
    if np.ma.is_masked(content):
        return value.numbers
    return value.shaped(np.asarray(content, dtype=np.int64 if content.dtype.kind == "i" else None))


def _less_declared_missing(value: RValue) -> RValue:
    """haven keeps SPSS's missing codes, such as 999, in the column, and R's is.na() is true of them."""
    codes, ends = value.attribute("na_values"), value.attribute("na_range")
    if not (codes or ends):
        return value
    if value.strings:
        absent = set(codes.strings)
        return strings([None if text in absent else text for text in np.asarray(value.content).tolist()])
    numbers = value.numbers.ravel(order="F")
    is_missing = np.isin(numbers, codes.numbers if codes else [])
    if ends:
        is_missing |= (ends.numbers[0] <= numbers) & (numbers <= ends.numbers[-1])
    return RValue(np.where(is_missing, np.nan, numbers), value.attributes) if is_missing.any() else value


def _times(seconds: Array, unit: str) -> Array:
    ticks = np.round(seconds * (np.timedelta64(1, "s") / np.ones((), f"timedelta64[{unit}]")))
    return np.asarray(np.where(np.abs(ticks) < 2.0**62, ticks, np.nan).astype(f"datetime64[{unit}]"))


def _in_time_zone(value: RValue) -> pd.DatetimeIndex:
    """The same instants. They are in UTC where R names no zone, since the writer's own is not stored."""
    import pandas as pd

    times = pd.DatetimeIndex(_times(value.numbers.ravel(order="F"), "us"), tz="UTC")
    try:
        return times.tz_convert(ZoneInfo(str(value.attribute("tzone").scalar or "UTC")))
    except KeyError, ValueError, OSError:  # R accepts any name
        return times


def _contrasts(factor: RValue) -> Contrasts | None:
    if "factor" not in factor.classes or "contrasts" not in factor.attributes:
        return None
    given, levels = factor.attribute("contrasts"), factor.attribute("levels").strings
    if given.strings or not isinstance(given.content, np.ndarray):
        return Contrasts(levels, (given.strings or given.classes or ["code"])[0], [], [])
    matrix = given.numbers if given.numbers.ndim == 2 else given.numbers.reshape(-1, 1)
    axes = given.attribute("dimnames").elements
    names = axes[-1].strings if axes else []
    if len(names) != matrix.shape[1]:
        names = [str(place + 1) for place in range(matrix.shape[1])]
    # brms writes this, R's default, onto every factor of a fit, however many levels it has.
    is_default = "ordered" not in factor.classes and names == levels[1:]
    if is_default and np.array_equal(matrix, np.eye(len(levels))[:, 1:]):
        return None
    return Contrasts(levels, "", names, matrix.tolist())


def to_frame(value: RValue) -> pd.DataFrame:
    """A data frame, with a matrix column `t` spread over the columns `t[,1]`, `t[,2]` and so on."""
    import pandas as pd

    check_distinct(value.names, "A data frame")
    columns: dict[str, Any] = {}
    for name, column in value.items():
        if not isinstance(column.content, np.ndarray):
            columns[name] = pd.Series(to_python(RValue(column.elements)), dtype=object)
        elif (
            column.content.dtype == bool
            and np.ma.is_masked(column.content)
            and "dim" not in column.attributes
        ):
            columns[name] = pd.array(column.content.tolist(), dtype="boolean")
        elif (values := _vector(column)).ndim == 1:
            columns[name] = values
        elif values.shape[1:] == (1,):  # what scale() leaves
            columns[name] = values[:, 0]
        else:
            for index in np.ndindex(values.shape[1:]):
                columns[f"{name}[,{','.join(str(i + 1) for i in index)}]"] = values[(slice(None), *index)]
    if len({len(column) for column in columns.values()}) > 1:
        raise InputError("A data frame has columns of different lengths, or another data frame as a column.")
    return with_contrasts(pd.DataFrame(columns), {name: _contrasts(column) for name, column in value.items()})


def check_distinct(names: list[str], holder: object) -> None:
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{holder} repeats the name {listing(repeated)}. Keep one, or rename it.")
