"""The expected effects and costs given some parameters, and how uncertain they are."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cache

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from bridge.arrays import Floats, Integers
from bridge.cea.smoothing.repeats import Repeats
from bridge.cea.smoothing.selection import DRAWS_PER_AXIS, MAX_CELLS, Selection
from bridge.cea.smoothing.shrinkage import Posterior
from bridge.cea.smoothing.terms import WAVES, predictors_in
from bridge.errors import InputError

MAX_PREDICTORS = 40
_DRAWS_FOR_SIZE = 200
_BATCH_CELLS = 2**20
_thread_pools = cache(ThreadpoolController)


def _one_thread() -> AbstractContextManager[object]:
    """BLAS's threads wait for each other at every small product, which stalls when the cores are busy."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


class Outcomes:
    """Effects and costs, each shaped (arm, draw), as the principal components of their differences between arms.

    So the fit does not depend on the reference, and what two similar arms share is fitted once. Effects and
    costs are taken together, each in units of its own spread, as the noise that they share may cancel in net benefit.
    `inflation` is the number of draws that are worth one independent draw. Equal `origins` mark repeated draws.
    """

    def __init__(
        self, effect: Floats, cost: Floats, inflation: float, origins: Integers | None = None
    ) -> None:
        self.inflation, self.origins = inflation, origins
        self.means = np.vstack([effect, cost]).mean(axis=1, keepdims=True)
        centred = np.array([effect, cost]) - self.means.reshape(2, -1, 1)
        centred -= centred.mean(axis=1, keepdims=True)
        units = centred.std(axis=(1, 2)).repeat(len(effect))[:, None]
        scaled = np.vstack([*centred]) / np.where(units, units, 1)
        with _one_thread():
            variances, directions = np.linalg.eigh(scaled @ scaled.T / scaled.shape[1])
            varying = variances > 1e-12 * variances[-1]
            directions, sds = directions[:, varying], np.sqrt(variances[varying])
            components = (directions / sds).T @ scaled
        # An eigenvector's sign is arbitrary, and would let the order of the arms change the posterior draws.
        signs = np.where(components.max(axis=1) < -components.min(axis=1), -1, 1)
        self.components: Floats = signs[:, None] * components
        self.loadings: Floats = units * directions * sds * signs


class Smooth:
    """The expectation of the outcomes given the parameters: a row for each arm's effect, then for its cost."""

    def __init__(self, parameters: pd.DataFrame, outcomes: Outcomes) -> None:
        by_parameter = [found for _, column in parameters.items() if (found := predictors_in(column))]
        predictors = [each for found in by_parameter for each in found]
        _check_size(len(by_parameter), len(predictors), len(parameters))
        self._outcomes = outcomes
        with _one_thread():
            repeats = Repeats.among([each.line for each in predictors], outcomes.origins)
            chosen = Selection(predictors, outcomes.components, outcomes.inflation, repeats)
            self.inflation = chosen.inflation
            self._axes, self._errors = chosen.axes, chosen.errors
            scores = outcomes.components @ self._axes.T / self._errors
            self._terms = [
                (term.rows, Posterior(scores[:, term.rows], term.spread, term.log_odds))
                for term in chosen.terms
            ]
            self._noise_root = _correlation_root(chosen.residuals)
            self.fitted = self._expected(self._coefficients())

    def _coefficients(self) -> Floats:
        """The posterior means, stretched to the posterior mean of their length (after Louis, JASA 1984).

        Information is worth more the more the expectations vary. Least squares would overstate that variation,
        and the posterior means understate it.
        """
        means = np.zeros_like(self._errors)
        for rows, posterior in self._terms:
            means[:, rows] = posterior.mean * self._errors[:, rows]
        drawn = self._draw(_DRAWS_FOR_SIZE, np.random.default_rng(0), surely_matters=False)
        length = np.linalg.norm(drawn[..., 1:], axis=-1).mean(axis=0)
        return np.asarray(means * (length / np.linalg.norm(means, axis=-1).clip(1e-100))[:, None])

    def _draw(self, count: int, rng: np.random.Generator, surely_matters: bool) -> Floats:
        signals = self._noise_root @ rng.normal(size=(count, *self._errors.shape))
        for rows, posterior in self._terms:
            signals[..., rows] = posterior.draw(signals[..., rows], rng, surely_matters)
        return np.asarray(signals * self._errors)

    def _expected(self, coefficients: Floats) -> Floats:
        components = np.tensordot(coefficients, self._axes, axes=1)
        return np.asarray(self._outcomes.means + self._outcomes.loadings @ components)

    def replicates(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Posterior draws of `fitted` in which every term matters: no sign of a slope is not proof of none."""
        with _one_thread():
            drawn = self._draw(count, rng, surely_matters=True)
            # Reading the axes takes longer than the arithmetic, so several draws share each pass.
            size = max(1, _BATCH_CELLS // (len(self._outcomes.means) * self._axes.shape[1]))
            for start in range(0, count, size):
                yield from self._expected(drawn[start : start + size])


def _correlation_root(residuals: Floats) -> Floats:
    unit = residuals / np.linalg.norm(residuals, axis=1, keepdims=True).clip(1e-100)
    variances, directions = np.linalg.eigh(unit @ unit.T)
    return np.asarray((directions * np.sqrt(variances.clip(0))) @ directions.T)


def _check_size(parameters: int, predictors: int, draws: int) -> None:
    if parameters > MAX_PREDICTORS:
        raise InputError(f"The regression takes up to {MAX_PREDICTORS} parameters, not {parameters}.")
    least, most = DRAWS_PER_AXIS * (predictors + WAVES), MAX_CELLS // (WAVES * max(predictors, 1) + 1)
    if not least <= draws <= most:
        raise InputError(
            f"Regression on {parameters} parameter(s) needs from {least:,} to {most:,} draws, "
            f"and there are {draws:,}."
        )
