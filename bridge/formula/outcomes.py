"""The distribution of the response given its parameters, for predictions and the pointwise likelihood."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from bridge.arrays import Floats
from bridge.formula.families import Family
from bridge.formula.links import LINKS
from bridge.formula.response import Range


class _Law(NamedTuple):
    frozen: Any
    mean: Floats
    partial_mean: Callable[[Floats], Any]  # E[Y; Y <= x], up to a constant


def _normal(mu: Floats, sigma: Floats, **_: Floats) -> _Law:
    law = stats.norm(mu, sigma)
    return _Law(law, mu, lambda x: mu * law.cdf(x) - sigma**2 * law.pdf(x))


def _student(mu: Floats, sigma: Floats, nu: Floats, **_: Floats) -> _Law:
    law = stats.t(nu, mu, sigma)

    def partial_mean(x: Floats) -> Any:
        tail = np.where(np.isinf(x), 0, (nu * sigma**2 + (x - mu) ** 2) / (nu - 1) * law.pdf(x))
        return mu * law.cdf(x) - tail

    return _Law(law, mu, partial_mean)


def _gamma(mu: Floats, shape: Floats | float = 1.0, **_: Floats) -> _Law:
    scale = mu / shape
    return _Law(
        stats.gamma(shape, scale=scale), mu, lambda x: mu * stats.gamma.cdf(x, shape + 1, scale=scale)
    )


def _lognormal(mu: Floats, sigma: Floats, **_: Floats) -> _Law:
    mean, biased = np.exp(mu + sigma**2 / 2), stats.lognorm(sigma, scale=np.exp(mu + sigma**2))
    return _Law(stats.lognorm(sigma, scale=np.exp(mu)), mean, lambda x: mean * biased.cdf(x))


def _beta(mu: Floats, phi: Floats, **_: Floats) -> _Law:
    a, b = mu * phi, (1 - mu) * phi
    return _Law(stats.beta(a, b), mu, lambda x: mu * stats.beta.cdf(x, a + 1, b))


def _weibull(mu: Floats, shape: Floats, **_: Floats) -> _Law:
    scale = mu / special.gamma(1 + 1 / shape)
    law = stats.weibull_min(shape, scale=scale)
    return _Law(law, mu, lambda x: mu * special.gammainc(1 + 1 / shape, (np.maximum(x, 0) / scale) ** shape))


def _binomial(mu: Floats, trials: Floats | float = 1.0, **_: Floats) -> _Law:
    mean, fewer = mu * trials, np.maximum(trials - 1, 0)
    return _Law(
        stats.binom(np.asarray(trials, int), mu), mean, lambda x: mean * stats.binom.cdf(x - 1, fewer, mu)
    )


def _poisson(mu: Floats, **_: Floats) -> _Law:
    return _Law(stats.poisson(mu), mu, lambda x: mu * stats.poisson.cdf(x - 1, mu))


def _negbinomial(mu: Floats, shape: Floats, **_: Floats) -> _Law:
    p = shape / (shape + mu)
    return _Law(stats.nbinom(shape, p), mu, lambda x: mu * stats.nbinom.cdf(x - 1, shape + 1, p))


# By the name of Stan's distribution.
_LAWS: dict[str, Callable[..., _Law]] = {
    "normal": _normal,
    "student_t": _student,
    "gamma": _gamma,
    "exponential": _gamma,
    "lognormal": _lognormal,
    "beta": _beta,
    "weibull": _weibull,
    "binomial": _binomial,
    "bernoulli": _binomial,
    "poisson": _poisson,
    "neg_binomial_2": _negbinomial,
}


class Outcomes:
    """Every array is shaped (draw, row), or broadcasts to that."""

    def __init__(self, family: Family, values: Mapping[str, Floats], bounds: Range) -> None:
        """`values` has the distributional parameters, and any trials, se and rate."""
        values = dict(values)
        if "rate" in values:
            values |= {name: values[name] * values["rate"] for name in ("mu", "shape") if name in values}
        if "se" in values:
            values["sigma"] = np.hypot(values["sigma"], values["se"])
        self._law, self._bounds, self._is_discrete = (
            _LAWS[family.distribution](**values),
            bounds,
            family.is_discrete,
        )
        self._zeros = values[family.zeros] if family.zeros else np.zeros(1)
        self._shape = np.broadcast_shapes(*(np.shape(value) for value in values.values()))
        self._is_truncated = bool(np.isfinite([bounds.lower, bounds.upper]).any())

    def _log_probability(self, within: Range) -> Floats:
        law = self._law.frozen
        below, above = law.logcdf(within.upper), law.logsf(within.lower)
        # From whichever tail keeps its precision.
        from_below = below + np.log1p(-np.exp(law.logcdf(within.lower) - below))
        from_above = above + np.log1p(-np.exp(law.logsf(within.upper) - above))
        spread = np.log1p(-self._zeros) + np.where(above < below, from_above, from_below)
        return np.asarray(np.logaddexp(spread, np.log(self._zeros * (within.lower < 0))))

    @np.errstate(all="ignore")
    def log_likelihood(self, y: Floats, is_censored: Any, censoring: Range) -> Floats:
        law = self._law.frozen
        density = law.logpmf(y) if self._is_discrete else law.logpdf(y)
        if self._zeros.any():
            density = np.log1p(-self._zeros) + density
            at_zero = np.logaddexp(np.log(self._zeros), density if self._is_discrete else -np.inf)
            density = np.where(y == 0, at_zero, density)
        if is_censored.any():
            density = np.where(is_censored, self._log_probability(censoring), density)
        return np.asarray(density - self._log_probability(self._bounds) if self._is_truncated else density)

    @np.errstate(all="ignore")
    def mean(self) -> Floats:
        if not self._is_truncated:
            return np.array(np.broadcast_to(self._law.mean * (1 - self._zeros), self._shape))
        within = self._law.partial_mean(self._bounds.upper) - self._law.partial_mean(self._bounds.lower)
        return np.asarray(within * (1 - self._zeros) / np.exp(self._log_probability(self._bounds)))

    @np.errstate(all="ignore")
    def draw(self, rng: np.random.Generator) -> Floats:
        law, lower, upper = self._law.frozen, self._bounds.lower, self._bounds.upper
        if self._is_truncated:
            share = rng.random(self._shape)
            from_below = law.ppf(law.cdf(lower) * share + law.cdf(upper) * (1 - share))
            from_above = law.isf(law.sf(lower) * share + law.sf(upper) * (1 - share))
            drawn = np.where(law.sf(lower) < 0.5, from_above, from_below)
            zeros = self._zeros * (lower < 0) / np.exp(self._log_probability(self._bounds))
        else:
            drawn, zeros = law.rvs(self._shape, random_state=rng), self._zeros
        return np.where(rng.random(self._shape) < zeros, 0.0, drawn)


@dataclass(frozen=True)
class OrdinalOutcomes:
    probabilities: Floats  # (draw, row, category)

    @classmethod
    def of(cls, link: str, eta: Floats, disc: Floats, thresholds: Floats) -> OrdinalOutcomes:
        below = LINKS[link].inverse(np.asarray(disc)[..., None] * (thresholds[:, None, :] - eta[..., None]))
        return cls(np.diff(below, axis=-1, prepend=0, append=1))

    @np.errstate(divide="ignore")
    def log_likelihood(self, y: Floats, *_: object) -> Floats:
        return np.log(self.probabilities[:, np.arange(len(y)), y.astype(int) - 1])

    def mean(self) -> Floats:
        return self.probabilities

    def draw(self, rng: np.random.Generator) -> Floats:
        below = self.probabilities.cumsum(axis=-1)[..., :-1]
        return np.asarray(1.0 + (rng.random((*below.shape[:2], 1)) > below).sum(axis=-1))
