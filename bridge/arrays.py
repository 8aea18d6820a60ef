"""Short names for the array types that every layer passes around, and the memory behind them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Booleans = NDArray[np.bool_]


def keep_freed_memory() -> None:
    """Before a pass in blocks. glibc hands each block's temporaries back to the system, and faulting them in
    again takes 40% of the time, until it has seen a larger allocation freed. This one is never touched."""
    np.empty(2**24, np.uint8)
