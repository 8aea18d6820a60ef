"""Masses and tail areas on the log scale, which keep their digits at any parameters.

SciPy's lose them to cancellation at a large shape, and take the log of a tail that has underflowed. The
masses here use the saddle-point form (Loader 2000, "Fast and accurate computation of binomial probabilities").
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from bridge.arrays import Floats

type Tails = tuple[Floats, Floats]  # the log probabilities of at most a value, and of more

_SMALLEST_TAIL = 1e-250
_NODES, _WEIGHTS = np.polynomial.laguerre.laggauss(12)


def log_complement(log_p: Any) -> Floats:
    """log(1 - p)."""
    return np.asarray(np.where(log_p < -1, np.log1p(-np.exp(log_p)), np.log(-np.expm1(log_p))))


def log_between(lower: Tails, upper: Tails) -> Floats:
    """The probability between two values, from whichever tail keeps its precision."""
    use_above = lower[1] < upper[0]
    whole, outside = np.where(use_above, lower[1], upper[0]), np.where(use_above, upper[1], lower[0])
    return np.where(np.isneginf(whole), whole, whole + log_complement(outside - whole))


def _poisson_peak(count: Any) -> Floats:
    """The mass of a count whose mean it is."""
    square = count**-2.0
    stirling = (1 / 12 - (1 / 360 - (1 / 1260 - square / 1680) * square) * square) / count
    direct = special.xlogy(count, count) - count - special.gammaln(count + 1)
    return np.asarray(np.where(count > 20, -0.5 * np.log(2 * np.pi * count) - stirling, direct))


def poisson_mass(count: Any, log_ratio: Any) -> Floats:
    """Of a positive count, whole or not. `log_ratio` is that of the mean to the count."""
    return np.asarray(_poisson_peak(count) - count * (np.expm1(log_ratio) - log_ratio))


def binomial_mass(a: Any, b: Any, log_p: Any, log_q: Any) -> Floats:
    """Of `a` successes and `b` failures, whole or not."""
    mass = poisson_mass(a, np.log1p(b / a) + log_p) + poisson_mass(b, np.log1p(a / b) + log_q)
    at_an_end = np.where(a == 0, 0, a * log_p) + np.where(b == 0, 0, b * log_q)
    return np.where((a == 0) | (b == 0), at_an_end, mass - _poisson_peak(a + b))


def gamma_density(log_x: Any, shape: Any) -> Floats:
    """The density of log X, for a gamma of rate 1."""
    return np.asarray(np.log(shape) + poisson_mass(shape, log_x - np.log(shape)))


def beta_density(logit: Any, a: Any, b: Any) -> Floats:
    """The density of logit X."""
    mass = binomial_mass(a, b, special.log_expit(logit), special.log_expit(-logit))
    return np.asarray(np.log(a) - np.log1p(a / b) + mass)


def gamma_tails(log_x: Any, shape: Any) -> Tails:
    x = np.exp(log_x)
    areas = _areas(special.gammainc, special.gammaincc, shape, x)
    return _tails(areas, shape - x, gamma_density, log_x, shape)


def beta_tails(logit: Any, a: Any, b: Any) -> Tails:
    x, rest = special.expit(logit), special.expit(-logit)
    is_low = logit < 0
    nearer = np.where(is_low, a, b), np.where(is_low, b, a), np.minimum(x, rest)
    near, far = _areas(special.betainc, special.betaincc, *nearer)
    areas = np.where(is_low, near, far), np.where(is_low, far, near)
    return _tails(areas, a * rest - b * x, beta_density, logit, a, b)


def _areas(below: Callable[..., Any], above: Callable[..., Any], *arguments: Any) -> tuple[Floats, Floats]:
    """`above` is slow, so it is asked only where subtracting would lose digits."""
    lower = below(*arguments)
    upper = np.array(1 - lower)
    is_small = upper < 1e-3
    upper[is_small] = above(*(np.broadcast_to(values, upper.shape)[is_small] for values in arguments))
    return lower, upper


def _tails(areas: Tails, slope: Any, density: Callable[..., Floats], at: Any, *shapes: Any) -> Tails:
    """Where an area underflows, the log density is nearly a line of that `slope`, which quadrature suits."""
    below, above = areas
    smaller = np.array(np.log(np.minimum(below, above)))
    is_far = (smaller < np.log(_SMALLEST_TAIL)) & np.isfinite(slope) & np.isfinite(at)
    slope, at, *rest = (np.broadcast_to(values, smaller.shape)[is_far] for values in (slope, at, *shapes))
    total = np.full(len(at), -np.inf)
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        total = np.logaddexp(total, np.log(weight) + node + density(at - node / slope, *rest))
    smaller[is_far] = total - np.log(np.abs(slope))
    larger = log_complement(smaller)
    return np.where(below < above, smaller, larger), np.where(below < above, larger, smaller)
