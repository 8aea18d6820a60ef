"""The functions of the parameters that a regression may use."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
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
    def curves(self) -> Floats:
        """Cosines of the normal scores, which spread a skewed parameter evenly. Quick waves are made small."""
        _, level, counts = np.unique(self.line, return_inverse=True, return_counts=True)
        scores = ndtri((counts.cumsum() - counts / 2) / len(level))
        waves = np.ones((min(WAVES + 1, len(counts)), len(level)))
        waves[1] = np.sin(np.pi / 2 * np.clip(scores / _REACH, -1, 1))[level]
        for j in range(2, len(waves)):
            waves[j] = 2 * waves[1] * waves[j - 1] - waves[j - 2]
        waves = waves[1:]
        waves -= waves.mean(axis=1, keepdims=True)
        waves *= np.arange(1, len(waves) + 1)[:, None] ** -2.0
        return waves

    @cached_property
    def margin(self) -> Floats:
        """The line and then the slowest curves, uncorrelated and ever smaller."""
        line = self.line[None] / np.sqrt(len(self.line))
        bends, _ = new_axes(self.curves, line)
        functions = np.vstack([line, bends[::-1][: max(_MARGIN_SIZES.values()) - 1]])
        return functions / np.arange(1, len(functions) + 1)[:, None] ** 1.5


def surface(predictors: Sequence[Predictor]) -> Floats:
    """Every product of one function of each predictor."""
    margins = (each.margin[: _MARGIN_SIZES[len(predictors)]] for each in predictors)
    return reduce(lambda first, second: (first[:, None] * second).reshape(-1, first.shape[1]), margins)


def predictors_in(column: pd.Series) -> list[Predictor]:
    """One for a number, none for a constant, and one for each level but the first of a category."""
    if column.dtype.kind in "iufb":
        values = column.to_numpy(float)
        return [Predictor.of(values)] if np.ptp(values) else []
    codes, levels = pd.factorize(column, sort=True)
    if len(levels) > _MOST_LEVELS:
        raise InputError(f"'{column.name}' is not numeric, and has more than {_MOST_LEVELS} values.")
    return [Predictor.of((codes == level).astype(float)) for level in range(1, len(levels))]
