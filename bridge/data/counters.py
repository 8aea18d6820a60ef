"""Columns that count the rows, and measure nothing."""

import numpy as np

from bridge.arrays import Floats


def counts_rows(values: Floats, fewest: int = 10) -> bool:
    """Whether these are whole numbers at even steps, each used equally often, in any order and with few gaps."""
    if len(values) < fewest or (values[:50] != values[:50].round()).any():
        return False
    distinct, uses = np.unique(values, return_counts=True)
    if len(distinct) < fewest or uses.min() < uses.max() or not np.isfinite(distinct).all():
        return False
    steps = np.diff(distinct)
    return bool(steps.min() >= 1 and np.mean(steps == steps.min()) >= (0.9 if len(steps) >= 20 else 1))
