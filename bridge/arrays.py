"""Short names for the array types that every layer passes around, and the memory behind them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Booleans = NDArray[np.bool_]


def with_quiet_nan(numbers: Array) -> Array:
    """The same array, with NumPy's own NaN written over any other.

    R's NA is a signalling NaN, which `np.nanmax` and its kin do not skip, and on which arithmetic warns.
    """
    np.copyto(numbers, np.nan, where=np.isnan(numbers))
    return numbers


def keep_freed_memory() -> None:
    """Before a pass in blocks. glibc hands each block's temporaries back to the system, and faulting them in
    again takes 40% of the time, until it has seen a larger allocation freed. This one is never touched."""
    np.empty(2**24, np.uint8)
