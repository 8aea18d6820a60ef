"""Penalised spline regression of many outcomes on a few predictors, with scikit-learn."""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import SplineTransformer

from bridge.arrays import Floats
from bridge.errors import InputError

MAX_PREDICTORS = 40
MAX_CELLS = 200_000_000
# Knots for each predictor, by the number of predictors. Up to four interact fully, as in Strong, Oakley and
# Brennan (2014), Medical Decision Making 34(3); more than that interact in pairs, and linearly.
_KNOTS = {1: 12, 2: 6, 3: 4, 4: 2}
_ADDITIVE_KNOTS = 6
_MOST_LEVELS = 12
# One penalty serves all columns, so a column's scale is its prior sd. Curves are shrunk before interactions
# are, and slopes hardly at all, since shrinking them would understate what a parameter is worth.
_CURVE_SCALE = 0.1
_SLOPE_SCALE = 1000
_DRAWS_PER_COLUMN = 3
_PRICE_OF_FREEDOM = 4  # twice Akaike's


def _marginal(values: pd.Series, knots: int) -> Floats:
    """One predictor's columns, without the constant: indicators, or a slope and then curves."""
    codes, levels = pd.factorize(values, sort=True)
    if values.dtype.kind not in "iuf" or len(levels) <= min(knots + 1, _MOST_LEVELS):
        if len(levels) > _MOST_LEVELS:
            raise InputError(f"'{values.name}' is not numeric, and has more than {_MOST_LEVELS} values.")
        indicators = (codes[:, None] == np.arange(1, len(levels))).astype(float)
        return (indicators - indicators.mean(axis=0)) / indicators.std(axis=0)  # type: ignore[no-any-return]
    x = values.to_numpy(float)
    x = (x - x.mean()) / x.std()
    places = np.quantile(np.unique(x), np.linspace(0, 1, knots))
    basis = SplineTransformer(degree=3 if knots > 2 else 2, knots=places[:, None]).fit_transform(x[:, None])
    # In the axes of the second-difference penalty, the penalty is a plain ridge.
    _, roughness, directions = np.linalg.svd(np.diff(np.eye(basis.shape[1]), 2, axis=0), full_matrices=False)
    curves = basis @ (directions.T / roughness)
    curves -= curves.mean(axis=0)
    return np.column_stack([x, curves * (_CURVE_SCALE / curves.std(axis=0).max())])


def _products(first: Floats, second: Floats) -> Floats:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def _design(predictors: pd.DataFrame) -> Floats:
    draws, varying = len(predictors), [column for _, column in predictors.items() if column.nunique() > 1]
    if len(varying) > MAX_PREDICTORS:
        raise InputError(f"The regression takes up to {MAX_PREDICTORS} parameters, not {len(varying)}.")
    parts = [_marginal(column, _KNOTS.get(len(varying), _ADDITIVE_KNOTS)) for column in varying]
    sizes, is_full = [part.shape[1] for part in parts], len(parts) <= max(_KNOTS)
    width = int(np.prod(np.add(sizes, 1))) if is_full else sum(sizes) + len(parts) * (len(parts) - 1) // 2
    if width * draws > MAX_CELLS or width * _DRAWS_PER_COLUMN > draws:
        raise InputError(
            f"Regression on {len(parts)} parameter(s) needs from {width * _DRAWS_PER_COLUMN:,} to "
            f"{MAX_CELLS // width:,} draws, and there are {draws:,}."
        )
    one = np.ones((draws, 1))
    if is_full:
        design = reduce(_products, (np.hstack([one, part]) for part in parts), one)[:, 1:]
    else:
        design = np.hstack([*parts, *(a[:, :1] * b[:, :1] for a, b in combinations(parts, 2))])
    design = np.hstack([design, *(_SLOPE_SCALE * part[:, part.std(axis=0) > 0.5] for part in parts)])
    return design - design.mean(axis=0)


class Smooth:
    """The expectation of each outcome (a row of draws) given the predictors.

    Each outcome gets the penalty that predicts best when draws are left out one at a time. Curves that
    follow noise would pass for information, so they stay only if they clearly beat the plain slopes.
    """

    def __init__(self, predictors: pd.DataFrame, outcomes: Floats) -> None:
        design, means = _design(predictors), outcomes.mean(axis=1, keepdims=True)
        self._axes, lengths, _ = np.linalg.svd(design, full_matrices=False)
        self._kept = np.zeros((len(outcomes), len(lengths)))  # the share of each axis that a fit keeps
        centred = outcomes - means
        if design.size:
            penalties = np.logspace(-7, np.log10(len(design)) + 3, 25)
            ridge = RidgeCV(penalties, fit_intercept=False, alpha_per_target=True, gcv_mode="svd")
            chosen = ridge.fit(design, centred.T).alpha_[:, None]
            curved, straight = (lengths**2 / (lengths**2 + size) for size in (chosen, penalties[-1]))
            errors = [
                ((centred - self._smoothed(centred, kept)) ** 2).mean(axis=1) for kept in (curved, straight)
            ]
            price = _PRICE_OF_FREEDOM * (curved - straight).sum(axis=1) / len(design)
            self._kept = np.where((errors[0] * (1 + price) < errors[1])[:, None], curved, straight)
        self.fitted: Floats = means + self._smoothed(centred, self._kept)
        self._residuals = outcomes - self.fitted

    def _smoothed(self, values: Floats, kept: Floats) -> Floats:
        return np.asarray((kept * (values @ self._axes)) @ self._axes.T)

    def replicates(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Refits by the wild bootstrap, which keeps unequal variances and the outcomes' correlation."""
        for _ in range(count):
            noise = self._residuals * rng.choice([-1.0, 1.0], len(self._axes))
            yield self.fitted + noise.mean(axis=1, keepdims=True) + self._smoothed(noise, self._kept)
