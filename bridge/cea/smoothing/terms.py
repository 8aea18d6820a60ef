"""The functions of the parameters that a regression may use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import isqrt
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import qr
from scipy.special import ndtri

from bridge.arrays import Floats, Integers
from bridge.errors import InputError

WAVES = 14
FEW_VALUES = 64  # a parameter with no more than this is discrete
_MOST_LEVELS = 12
_REACH = 3.0  # curves are level beyond this normal score, where there are too few draws to shape them
_NEGLIGIBLE = 1e-10
_FINEST_CURVE, _FINEST_MARGIN = 80, 14
_MARGIN_SIZES = {2: 5, 3: 3}  # by the number of predictors in a surface


def new_directions(functions: Floats, overlap: Floats) -> tuple[Floats, Floats]:
    """What `functions` add to some orthonormal axes, on which their coefficients are `overlap`.

    Returns the combinations that are orthonormal once the overlap is taken out, and the prior variance along
    each as a share of the greatest, if the functions have independent coefficients of one variance.
    """
    products = functions @ functions.T
    variances, directions = np.linalg.eigh(products - overlap @ overlap.T)
    new = variances > _NEGLIGIBLE * products.trace()
    return (directions[:, new] / np.sqrt(variances[new])).T, variances[new] / variances[-1]


def new_axes(functions: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """The orthonormal axes that `functions` add to `axes`, and their prior variances."""
    overlap = functions @ axes.T
    combinations, spread = new_directions(functions, overlap)
    return combinations @ functions - (combinations @ overlap) @ axes, spread


def nearest_axes(lines: Floats) -> tuple[Floats, Integers]:
    """The orthonormal axes nearest to `lines` (Löwdin's), and which line each is for. Redundant ones get none."""
    products = lines @ lines.T
    triangle, order = qr(products, mode="r", pivoting=True)
    kept = order[np.abs(triangle.diagonal()) > _NEGLIGIBLE * products.trace()].astype(np.int64)
    variances, directions = np.linalg.eigh(products[np.ix_(kept, kept)])
    return (directions / np.sqrt(variances)) @ directions.T @ lines[kept], kept


@dataclass(frozen=True)
class Predictor:
    line: Floats  # the draws, standardised

    @classmethod
    def of(cls, values: Floats) -> Self:
        centred = values - values.mean()
        centred /= np.abs(centred).max()  # or the squares of extreme units could overflow
        centred -= centred.mean()
        return cls(centred / centred.std())

    @cached_property
    def _ranks(self) -> tuple[Integers, Integers]:
        """Each draw's place among the distinct values, and how often each of those occurs."""
        _, level, counts = np.unique(self.line, return_inverse=True, return_counts=True)
        return level, counts

    @property
    def distinct(self) -> int:
        return len(self._ranks[1])

    @cached_property
    def curves(self) -> Floats:
        return self.waves(WAVES, decay=2)

    def waves(self, most: int, decay: float) -> Floats:
        """Cosines of the normal scores, which spread a skewed parameter evenly. Quick waves are made small."""
        level, counts = self._ranks
        scores = ndtri((counts.cumsum() - counts / 2) / len(level))
        waves = np.ones((min(most + 1, len(counts)), len(level)))
        waves[1] = np.sin(np.pi / 2 * np.clip(scores / _REACH, -1, 1))[level]
        for j in range(2, len(waves)):
            waves[j] = 2 * waves[1] * waves[j - 1] - waves[j - 2]
        waves = waves[1:]
        waves -= waves.mean(axis=1, keepdims=True)
        waves /= np.arange(1.0, len(waves) + 1)[:, None] ** decay
        return waves

    def levels(self) -> Floats:
        """An indicator of each value, for a code whose order means nothing."""
        return np.equal.outer(np.arange(self.distinct), self._ranks[0]).astype(float)

    @cached_property
    def margin(self) -> Floats:
        return self.margin_of(max(_MARGIN_SIZES.values()), decay=1.5)

    def margin_of(self, size: int, decay: float) -> Floats:
        """The line and then the slowest curves, uncorrelated and ever smaller."""
        line = self.line[None] / np.sqrt(len(self.line))
        bends, _ = new_axes(self.curves, line)
        functions = np.vstack([line, bends[::-1][: size - 1]])
        return functions / np.arange(1, len(functions) + 1)[:, None] ** decay


def _products(margins: Iterable[Floats]) -> Floats:
    return reduce(lambda first, second: (first[:, None] * second).reshape(-1, first.shape[1]), margins)


def surface(predictors: Sequence[Predictor]) -> Floats:
    """Every product of one function of each predictor."""
    return _products(each.margin[: _MARGIN_SIZES[len(predictors)]] for each in predictors)


def detail(predictors: Sequence[Predictor], room: int) -> Floats:
    """A finer curve in one predictor or surface in two, for steps and kinks. It grows with the draws."""
    thousands = len(predictors[0].line) / 1000
    if len(predictors) == 1:
        return predictors[0].waves(min(int(2 * WAVES * thousands ** (1 / 3)), _FINEST_CURVE, room), decay=1)
    size = min(int(8 * thousands ** (1 / 6)), _FINEST_MARGIN, isqrt(room))
    return _products(each.margin_of(size, decay=1) for each in predictors)


def predictors_in(column: pd.Series) -> list[Predictor]:
    """One for a number, none for a constant, and one for each level but the first of a category."""
    if column.dtype.kind in "iufb":
        values = column.to_numpy(float)
        return [Predictor.of(values)] if np.ptp(values) else []
    codes, levels = pd.factorize(column, sort=True)
    if len(levels) > _MOST_LEVELS:
        raise InputError(f"'{column.name}' is not numeric, and has more than {_MOST_LEVELS} values.")
    return [Predictor.of((codes == level).astype(float)) for level in range(1, len(levels))]
