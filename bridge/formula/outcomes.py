"""The distribution of the response given its parameters, for predictions and the pointwise likelihood."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.formula.families import Family
from bridge.formula.laws import LAWS, Linked
from bridge.formula.links import Link
from bridge.formula.log_scale import log_between
from bridge.formula.response import Range


class Outcomes:
    """Every array is shaped (draw, row), or broadcasts to that."""

    @np.errstate(all="ignore")
    def __init__(
        self, family: Family, parameters: Mapping[str, Linked], bounds: Range, shape: tuple[int, int]
    ) -> None:
        """`parameters` has the distributional ones, and any trials, se and rate."""
        given = dict(parameters)
        if rate := given.pop("rate", None):
            given |= {
                name: replace(given[name], factor=rate.value) for name in ("mu", "shape") if name in given
            }
        if se := given.pop("se", None):
            given["sigma"] = Linked(np.hypot(given["sigma"].value, se.value))
        self._zeros = given.pop(family.zeros) if family.zeros else Linked(0.0)
        self._law = LAWS[family.distribution](**given)
        self._family, self._bounds, self._shape = family, bounds, shape
        self._is_truncated = bool(np.isfinite(bounds.lower).any() or np.isfinite(bounds.upper).any())

    def _log_probability(self, within: Range) -> Floats:
        spread = self._zeros.log_rest + self._law.log_probability(within)
        return np.asarray(np.logaddexp(spread, np.where(within.lower < 0, self._zeros.log, -np.inf)))

    @np.errstate(all="ignore")
    def log_likelihood(self, y: Floats, is_censored: Any, censoring: Range) -> Floats:
        density = self._law.log_density(y)
        if self._family.zeros:
            density = self._zeros.log_rest + density
            at_zero = np.logaddexp(self._zeros.log, density if self._family.is_discrete else -np.inf)
            density = np.where(y == 0, at_zero, density)
        if is_censored.any():
            density = np.where(is_censored, self._log_probability(censoring), density)
        return np.asarray(density - self._log_probability(self._bounds) if self._is_truncated else density)

    @np.errstate(all="ignore")
    def mean(self) -> Floats:
        if self._is_truncated:
            mean = self._law.mean_within(self._bounds, self._log_probability(self._bounds))
        else:
            mean = self._law.mean()
        return np.array(np.broadcast_to(mean * np.exp(self._zeros.log_rest), self._shape))

    @np.errstate(all="ignore")
    def draw(self, rng: np.random.Generator) -> Floats:
        law, lower, upper = self._law.in_scipy(), self._bounds.lower, self._bounds.upper
        if self._is_truncated:
            share = rng.random(self._shape)
            from_below = law.ppf(law.cdf(lower) * share + law.cdf(upper) * (1 - share))
            from_above = law.isf(law.sf(lower) * share + law.sf(upper) * (1 - share))
            drawn = np.where(law.sf(lower) < 0.5, from_above, from_below)
            zeros = np.where(lower < 0, np.exp(self._zeros.log - self._log_probability(self._bounds)), 0)
        else:
            drawn, zeros = law.rvs(self._shape, random_state=rng), self._zeros.value
        return np.asarray(np.where(rng.random(self._shape) < zeros, 0.0, drawn))


class OrdinalOutcomes:
    def __init__(self, link: Link, eta: Floats, disc: Floats, thresholds: Floats) -> None:
        self._link = link
        self._cuts = disc[..., None] * (thresholds[:, None, :] - eta[..., None])  # (draw, row, threshold)

    @np.errstate(all="ignore")
    def log_likelihood(self, y: Floats, *_: object) -> Floats:
        cuts = np.pad(self._cuts, [(0, 0), (0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
        ends = (cuts[:, np.arange(len(y)), y.astype(int) - step] for step in (1, 0))
        return log_between(*((self._link.log(end), self._link.log_rest(end)) for end in ends))

    def mean(self) -> Floats:
        """The probability of each category."""
        return np.asarray(np.diff(self._link.inverse(self._cuts), axis=-1, prepend=0, append=1))

    def draw(self, rng: np.random.Generator) -> Floats:
        below = self._link.inverse(self._cuts)
        return np.asarray(1.0 + (rng.random((*below.shape[:2], 1)) > below).sum(axis=-1))
