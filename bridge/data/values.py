"""Users' values as the float arrays that engines take, with NaN for what is missing."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge.arrays import Floats, with_quiet_nan
from bridge.data.levels import alike, is_missing, r_levels, tidy_label
from bridge.errors import InputError, listing


def numeric_data(values: Mapping[str, Any]) -> dict[str, Floats]:
    return {name: numeric_array(name, value) for name, value in values.items()}


def numeric_array(name: str, value: Any) -> Floats:
    """A float copy. NaN, None, NA and masked cells are missing; a categorical gives R's codes, from 1."""
    library = type(value).__module__.partition(".")[0]
    if library in ("pandas", "polars") and hasattr(value, "columns"):
        return np.column_stack([numeric_array(name, value[column]) for column in value.columns])
    if library == "polars":
        value = _from_polars(value)
    if str(getattr(value, "dtype", "")) == "category":
        factor = getattr(value, "array", value)
        # Merging them would renumber the levels, on which the model and the other data rely.
        for labels in alike(map(str, factor.categories), tidy_label):
            raise InputError(
                f"The levels {listing(map(repr, labels))} of '{name}' differ only in white space, and would "
                "get different numbers. Spell them alike."
            )
        codes = np.asarray(factor.codes, dtype=float)
        return np.where(codes < 0, np.nan, codes + 1)
    if isinstance(value, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(value), np.nan, numeric_array(name, value.data))
    if isinstance(value, list | tuple) and any(
        hasattr(item, "__len__") and not isinstance(item, str) for item in value
    ):
        rows = [numeric_array(name, item) for item in value]
        if len({row.shape for row in rows}) > 1:
            raise InputError(f"The rows of '{name}' differ in length. Pad the short ones with NaN.")
        return np.stack(rows)
    array = np.asarray(value, dtype=object if isinstance(value, list | tuple) else None)
    if array.dtype.kind in "biuf":
        return with_quiet_nan(array.astype(float))
    if array.dtype.kind in "mM" or hasattr(getattr(value, "dtype", None), "tz"):
        raise InputError(f"'{name}' holds dates or durations. Convert them to numbers, such as days.")
    return np.array([_number(name, item) for item in array.ravel().tolist()], float).reshape(array.shape)


def _from_polars(series: Any) -> Any:
    import pandas as pd

    kind = type(series.dtype).__name__
    if kind not in ("Enum", "Categorical"):
        return series.to_list()
    levels = list(series.dtype.categories) if kind == "Enum" else r_levels(series.to_list())
    return pd.Categorical(series.to_list(), categories=levels)


def _number(name: str, item: Any) -> float:
    if is_missing(item) or (isinstance(item, str) and item.strip() == "NA"):
        return np.nan
    try:
        return float(item)
    except TypeError, ValueError:
        fix = "Code it as numbers, or make it a pandas Categorical, whose levels count from 1."
        raise InputError(f"'{name}' holds {item!r:.60}, which is not a number. {fix}") from None
