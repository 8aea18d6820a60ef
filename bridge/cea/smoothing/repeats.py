"""Rows that repeat a draw, as resampling and a stuck chain leave them, and how much less they tell."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bridge.arrays import Floats, Integers
from bridge.cea.smoothing.terms import FEW_VALUES

_POINT_MASS = 0.05  # a value that turns up all through the rows, in a greater share than this, is no repeat


def origins_of(outcomes: Floats) -> Integers | None:
    """A number for each distinct draw, if some are repeated and the outcomes are too fine to tie by chance."""
    if any(pd.Index(row).is_unique for row in outcomes) or not any(map(_is_continuous, outcomes)):
        return None
    return _distinct_rows(outcomes)


def _is_continuous(values: Floats) -> bool:
    """Coarsely rounded values are evenly spaced. Among continuous ones the median gap is 2.4 lower quartiles."""
    gaps = np.diff(np.unique(values))
    return len(gaps) >= FEW_VALUES and bool(np.median(gaps) > 1.5 * np.quantile(gaps, 0.25))


def _distinct_rows(columns: Iterable[Floats | Integers]) -> Integers:
    table = pd.DataFrame(dict(enumerate(columns)))
    return np.asarray(table.groupby(list(table), sort=False).ngroup().to_numpy(np.int64), np.int64)


class Repeats:
    """Groups of rows that may share their noise. The residuals say how much of it they do share."""

    def __init__(self, groups: Integers) -> None:
        rows = np.arange(len(groups))
        _, first, groups, sizes = np.unique(
            groups, return_index=True, return_inverse=True, return_counts=True
        )
        is_scattered = np.bincount(groups, rows - first[groups]) > sizes * (sizes - 1) / 2
        is_mass = is_scattered & (sizes > _POINT_MASS * len(rows))
        groups, _ = pd.factorize(np.where(is_mass[groups], -1 - rows, groups))
        self._members = csr_array((np.ones(len(rows)), (groups, rows)))
        self._sizes = np.bincount(groups)
        self.copies = self._sizes[groups]  # of each row

    @classmethod
    def among(cls, lines: list[Floats], origins: Integers | None) -> Self | None:
        """The widest grouping: by whole rows, or by one parameter, as the others may have been drawn afresh."""
        groupings = [] if origins is None else [_distinct_rows([origins, *lines])]
        for line in lines:
            codes, values = pd.factorize(line)
            if FEW_VALUES < len(values) < len(line):
                groupings.append(codes)
        found = [each for each in map(cls, groupings) if each.copies.max() > 1]
        return max(found, key=lambda each: each.copies.mean(), default=None)

    def shared(self, residuals: Floats) -> Floats:
        """The intraclass correlation, shaped (outcome, 1): 1 for copies, and 0 for ties that rounding made."""
        total, count = (residuals**2).sum(axis=1), residuals.shape[1]
        within = total - (1 / self._sizes) @ (self._members @ residuals.T) ** 2
        unshared = within / (count - len(self._sizes)) / (total / count).clip(1e-100)
        return np.asarray(1 - unshared.clip(0, 1))[:, None]

    def overlap(self, axes: Floats) -> Floats:
        """By how much shared noise multiplies the variance of each axis's coefficient (Moulton, 1986)."""
        return np.asarray(((self._members @ axes.T) ** 2).sum(axis=0))
