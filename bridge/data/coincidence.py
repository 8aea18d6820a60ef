"""How surprising it is that a cell equals some figure: the chance that a real value would land so near it.

A cost of 4012.3381 that equals the mean of its column proves much. A 0 that equals the median of a column of
zeros and ones proves nothing.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bridge.arrays import Array, Floats, Integers

_SAMPLE = 200
_POWERS = 10.0 ** np.arange(24)
_SINGLE_PRECISION = 1e-6
_MOST_DRIFT = 0.002  # of a figure that was worked out before its parts were rounded


def sample_rows(count: int) -> Integers:
    """Rows from all over a table, at uneven steps so that alternating arms are all met."""
    if count <= _SAMPLE:
        return np.arange(count)
    return np.unique((np.arange(1, _SAMPLE) * (math.sqrt(5) - 1) / 2 % 1 * count).astype(np.int64))


def last_place(values: Floats) -> Floats:
    """The worth of each value's last digit: 0.01 for 3.25, and 1 for a whole number."""
    scaled = np.abs(np.nan_to_num(values).clip(-1e15, 1e15))[..., None] * _POWERS
    fits = np.abs(scaled - np.round(scaled)) <= 1e-13 * scaled
    fits[..., -1] = True
    places: Floats = 1 / _POWERS[fits.argmax(axis=-1)]
    return places


def rounding_unit(values: Floats) -> Floats:
    """To what each cell may be rounded, if its column (along the first axis) has fixed places or fixed figures."""
    sizes = np.abs(np.nan_to_num(values).clip(-1e15, 1e15))
    tens = np.where(sizes[..., None] % _POWERS[:16] == 0, _POWERS[:16], 0).max(axis=-1)
    places = np.maximum(last_place(values), tens)
    leading = 10 ** np.floor(np.log10(np.where(sizes > 0, sizes, 1e-300)))
    figures = (leading / places).max(axis=0)
    units: Floats = np.maximum(places.min(axis=0), leading / figures)
    return np.where(sizes.any(axis=0), units, 0)


class Measure:
    """A column of numbers, with NaN for anything else."""

    def __init__(self, values: Floats) -> None:
        self.values = values

    @cached_property
    def ordered(self) -> Floats:
        ordered = np.sort(self.values)
        return ordered[: np.searchsorted(ordered, np.nan)]

    @cached_property
    def _sample(self) -> Floats:
        sample = self.values[sample_rows(len(self.values))]
        return sample[~np.isnan(sample)]

    @cached_property
    def place(self) -> float:
        """The place to which the column is rounded."""
        return float(np.median(last_place(self._sample))) if len(self._sample) else 1.0

    @cached_property
    def _step(self) -> int:
        """Trials of 50, 100 and 150 patients move in steps of 50, and so coincide far more often."""
        whole = self._sample[(self._sample % 1 == 0) & (np.abs(self._sample) < 1e15)]
        return max(int(np.gcd.reduce(whole.astype(np.int64))), 1) if self.place == 1 else 1

    def width(self, cells: Floats) -> Floats:
        """The span of values that would be written as these cells are."""
        return np.where(cells % self._step == 0, self._step, last_place(cells))

    def tolerance(self, cells: Floats, parts: Array | float = 1) -> Floats:
        """How far rounding can move such cells from a figure that adds up so many of the column's values."""
        drift = np.minimum(self.place * np.sqrt(parts), _MOST_DRIFT * np.abs(cells))
        allowed: Floats = last_place(cells) / 2 + drift + _SINGLE_PRECISION * np.abs(cells)
        return allowed

    def chance(self, cells: Floats, errors: Floats) -> Floats:
        """That a value of this column would be within `errors` of these cells, which are among its own."""
        ordered, width, count = self.ordered, self.width(cells), len(self.ordered)
        if count < 3:
            return np.ones(np.broadcast_shapes(cells.shape, errors.shape))
        low, high = (
            np.searchsorted(ordered, cells - width / 2),
            np.searchsorted(ordered, cells + width / 2, "right"),
        )
        reach = max(2, math.isqrt(count))
        first, last = (low - reach).clip(0), (high - 1 + reach).clip(max=count - 1)
        density = (last - first) / count / np.maximum(ordered[last] - ordered[first], width)
        chances: Floats = np.maximum((high - low - 1) / count, density * np.maximum(width, 2 * errors))
        return chances.clip(1e-15, 1)


def joint_chance(
    measures: Sequence[Measure], chances: Floats, row: int, others: slice, is_sum: bool
) -> float:
    """The chance of a row's matches in all these columns. Columns that move together count once."""
    twins = np.arange(len(measures[0].values))[others]
    sample, count = twins[sample_rows(len(twins))], len(twins)
    for measure in measures:
        cell = measure.values[row : row + 1]
        twins = twins[np.abs(measure.values[twins] - cell) <= measure.width(cell) / 2]
    if len(twins):  # the row is like others, as in tied data or a chain that stuck
        return 1.0 if count < 20 else max(len(twins) / count, 0.05)
    columns = np.nan_to_num([measure.values[sample] for measure in measures])
    if not is_sum:
        columns -= columns.mean(axis=1, keepdims=True)
    columns /= np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-300)
    alike = np.abs(columns @ columns.T) > (1 - 1e-9 if is_sum else 0.95)
    counted: list[int] = []
    for column in np.argsort(chances):
        if not alike[column, counted].any():
            counted.append(column)
    return float(chances[counted].prod())
