"""The distributions of responses, in brms's parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special, stats

from bridge.arrays import Floats
from bridge.formula import log_scale
from bridge.formula.links import LINKS, Link
from bridge.formula.log_scale import Tails, log_between
from bridge.formula.response import Range


@dataclass(frozen=True)
class Linked:
    """A parameter on its link's scale. Its logs come from there, since it may itself round to 0 or 1."""

    linear: Any
    link: Link = LINKS["identity"]
    factor: Any = 1.0  # an exposure

    @cached_property
    def value(self) -> Floats:
        return np.asarray(self.link.inverse(self.linear) * self.factor)

    @cached_property
    def log(self) -> Floats:
        return np.asarray(self.link.log(self.linear) + np.log(self.factor))

    @cached_property
    def log_rest(self) -> Floats:
        """Of 1 less a probability."""
        return self.link.log_rest(self.linear)


@dataclass(frozen=True)
class Law:
    mean: Callable[[], Floats]
    log_density: Callable[[Floats], Any]
    tails: Callable[[Floats], Tails]  # at finite values within the support
    in_scipy: Callable[[], Any]  # for draws
    # The mean within a range, given that range's log probability.
    mean_within: Callable[[Range, Floats], Any]
    least: float = 0  # the tails are asked for only from here up

    def log_probability(self, within: Range) -> Floats:
        return _between(self.tails, within, self.least)


def _between(tails: Callable[[Floats], Tails], within: Range, least: float) -> Floats:
    def at(end: Floats) -> Tails:
        is_inside = np.isfinite(end) & (end >= least)
        outside = np.where(end == np.inf, 0, -np.inf), np.where(end == np.inf, -np.inf, 0)
        if not is_inside.any():
            return outside
        below, above = tails(np.where(is_inside, end, 1))
        return np.where(is_inside, below, outside[0]), np.where(is_inside, above, outside[1])

    return log_between(at(within.lower), at(within.upper))


def _by_size(
    mean: Callable[[], Floats], tails: Callable[[Floats], Tails], least: float = 0
) -> Callable[[Range, Floats], Any]:
    """`tails` are those of the law whose density is the response's, times the response, over the mean."""
    return lambda within, log_mass: mean() * np.exp(_between(tails, within, least) - log_mass)


def _by_ends(mu: Floats, log_term: Callable[[Floats], Any]) -> Callable[[Range, Floats], Any]:
    """For a law on the whole line, whose mean each finite end pushes away from itself."""

    def mean_within(within: Range, log_mass: Floats) -> Any:
        ends = within.lower, within.upper
        up, down = (np.where(np.isinf(end), 0, np.exp(log_term(end) - log_mass)) for end in ends)
        return mu + up - down

    return mean_within


def _normal_tails(z: Floats) -> Tails:
    return special.log_ndtr(z), special.log_ndtr(-z)


def _normal(mu: Linked, sigma: Linked) -> Law:
    m, s = mu.value, sigma.value

    def density(y: Floats) -> Any:
        return -0.5 * ((y - m) / s) ** 2 - sigma.log - 0.5 * np.log(2 * np.pi)

    return Law(
        lambda: m,
        density,
        lambda x: _normal_tails((x - m) / s),
        lambda: stats.norm(m, s),
        _by_ends(m, lambda x: 2 * sigma.log + density(x)),
        -np.inf,
    )


def _student(mu: Linked, sigma: Linked, nu: Linked) -> Law:
    m, s, df = mu.value, sigma.value, nu.value

    def density(y: Floats) -> Any:
        return stats.t.logpdf(y, df, m, s)

    def tails(x: Floats) -> Tails:
        beyond = log_scale.beta_tails(nu.log - 2 * np.log(np.abs(x - m) / s), df / 2, 0.5)[0] - np.log(2)
        rest = log_scale.log_complement(beyond)
        return np.where(x < m, beyond, rest), np.where(x < m, rest, beyond)

    def mean_within(within: Range, log_mass: Floats) -> Any:
        push = _by_ends(np.zeros(1), lambda x: np.log(df * s**2 + (x - m) ** 2) + density(x))
        return m + push(within, log_mass) / (df - 1)

    return Law(lambda: m, density, tails, lambda: stats.t(df, m, s), mean_within, -np.inf)


def _gamma(mu: Linked, shape: Linked) -> Law:
    def standard(x: Floats) -> Any:
        return np.log(x) - mu.log + shape.log

    return Law(
        lambda: mu.value,
        lambda y: log_scale.gamma_density(standard(y), shape.value) - np.log(y),
        lambda x: log_scale.gamma_tails(standard(x), shape.value),
        lambda: stats.gamma(shape.value, scale=mu.value / shape.value),
        _by_size(lambda: mu.value, lambda x: log_scale.gamma_tails(standard(x), shape.value + 1)),
    )


def _lognormal(mu: Linked, sigma: Linked) -> Law:
    logs = _normal(mu, sigma)

    def mean() -> Floats:
        return np.exp(mu.value + sigma.value**2 / 2)

    return Law(
        mean,
        lambda y: logs.log_density(np.log(y)) - np.log(y),
        lambda x: logs.tails(np.log(x)),
        lambda: stats.lognorm(sigma.value, scale=np.exp(mu.value)),
        _by_size(mean, lambda x: logs.tails(np.log(x) - sigma.value**2)),
    )


def _beta(mu: Linked, phi: Linked) -> Law:
    a, b = np.exp(mu.log) * phi.value, np.exp(mu.log_rest) * phi.value

    def density(y: Floats) -> Any:
        logs = np.log(y), np.log1p(-y)
        return mu.log + mu.log_rest + phi.log + log_scale.binomial_mass(a, b, *logs) - sum(logs)

    return Law(
        lambda: mu.value,
        density,
        lambda x: log_scale.beta_tails(special.logit(x), a, b),
        lambda: stats.beta(a, b),
        _by_size(lambda: mu.value, lambda x: log_scale.beta_tails(special.logit(x), a + 1, b)),
    )


def _weibull(mu: Linked, shape: Linked) -> Law:
    log_of_scale, hazard = mu.log - special.gammaln(1 + 1 / shape.value), LINKS["cloglog"]

    def log_hazard(x: Floats) -> Any:
        """The cumulative one."""
        return shape.value * (np.log(x) - log_of_scale)

    return Law(
        lambda: mu.value,
        lambda y: shape.log - np.log(y) + log_hazard(y) - np.exp(log_hazard(y)),
        lambda x: (hazard.log(log_hazard(x)), hazard.log_rest(log_hazard(x))),
        lambda: stats.weibull_min(shape.value, scale=np.exp(log_of_scale)),
        _by_size(lambda: mu.value, lambda x: log_scale.gamma_tails(log_hazard(x), 1 + 1 / shape.value)),
    )


def _binomial(mu: Linked, trials: Linked) -> Law:
    n = trials.value

    def tails(count: Floats, total: Floats) -> Tails:
        below, above = log_scale.beta_tails(mu.log_rest - mu.log, np.maximum(total - count, 1), count + 1)
        return np.where(count < total, below, 0), np.where(count < total, above, -np.inf)

    return Law(
        lambda: mu.value * n,
        lambda y: log_scale.binomial_mass(y, n - y, mu.log, mu.log_rest),
        lambda x: tails(x, n),
        lambda: stats.binom(n.astype(int), mu.value),
        _by_size(lambda: mu.value * n, lambda x: tails(x - 1, n - 1), least=1),
    )


def _poisson(mu: Linked) -> Law:
    def tails(count: Floats) -> Tails:
        return log_scale.gamma_tails(mu.log, count + 1)[::-1]

    return Law(
        lambda: mu.value,
        lambda y: np.where(y == 0, -mu.value, log_scale.poisson_mass(y, mu.log - np.log(y))),
        tails,
        lambda: stats.poisson(mu.value),
        _by_size(lambda: mu.value, lambda x: tails(x - 1), least=1),
    )


def _negbinomial(mu: Linked, shape: Linked) -> Law:
    size = np.minimum(shape.value, 1e100)  # a Poisson to the last digit, and still finite
    logit = np.log(size) - mu.log

    def density(y: Floats) -> Any:
        chances = special.log_expit(-logit), special.log_expit(logit)
        return log_scale.binomial_mass(y, size, *chances) - np.log1p(y / size)

    def in_scipy() -> Any:
        # Past this, SciPy's probability rounds to 1 and every draw is 0. The variance moves by a part in 1e9.
        capped = np.minimum(size, 1e9 * np.maximum(mu.value, 1e-6))
        return stats.nbinom(capped, capped / (capped + mu.value))

    return Law(
        lambda: mu.value,
        density,
        lambda x: log_scale.beta_tails(logit, size, x + 1),
        in_scipy,
        _by_size(lambda: mu.value, lambda x: log_scale.beta_tails(logit, size + 1, x), least=1),
    )


# By the name of Stan's distribution.
LAWS: Mapping[str, Callable[..., Law]] = {
    "normal": _normal,
    "student_t": _student,
    "gamma": _gamma,
    "exponential": lambda mu: _gamma(mu, Linked(1.0)),
    "lognormal": _lognormal,
    "beta": _beta,
    "weibull": _weibull,
    "binomial": _binomial,
    "bernoulli": lambda mu: _binomial(mu, Linked(1.0)),
    "poisson": _poisson,
    "neg_binomial_2": _negbinomial,
}
