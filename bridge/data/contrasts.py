"""The contrasts of R's factors. A Categorical has no place for them, so they travel in a frame's `attrs`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

_KEY = "bridge_contrasts"


class Contrasts(NamedTuple):
    """A function's name or a matrix. It holds only JSON's types, which is how it is saved."""

    levels: list[str]  # those that it was made for
    function: str
    names: list[str]  # of the matrix's columns
    rows: list[list[float]]  # one for each level


def with_contrasts[T: (pd.DataFrame, pd.Series[Any])](
    holder: T, contrasts: Mapping[str, Contrasts | None]
) -> T:
    if given := {name: list(one) for name, one in contrasts.items() if one}:
        holder.attrs[_KEY] = given
    return holder


def contrasts_of(column: Any) -> Contrasts | None:
    """A Series has the `attrs` of the frame that it was taken from."""
    found = getattr(column, "attrs", {}).get(_KEY, {}).get(getattr(column, "name", None))
    return Contrasts(*found) if found else None
