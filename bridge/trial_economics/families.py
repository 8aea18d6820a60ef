"""The distributions of effects and costs, each given its linear predictor `eta` and its dispersion."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bridge.arrays import Floats

type _Formula = Callable[..., Any]


@dataclass(frozen=True)
class Family:
    link: str
    dispersion: str  # the parameter's name
    jags: str  # {eta} and {d} are the linear predictor and the dispersion; {mean} is eta's inverse link
    mean: _Formula  # (eta, d)
    log_density: _Formula  # (y, eta, d)
    draw: _Formula  # (rng, eta, d)
    moment_generating: _Formula | None = None  # (t, eta, d): the mean of exp(t y)
    # (z, eta, d): y at z standard deviations on a scale where it is near normal, and the log Jacobian.
    spread_out: _Formula | None = None


def _normal_density(y: Floats, mean: Floats, sd: Floats) -> Any:
    return -0.5 * ((y - mean) / sd) ** 2 - np.log(sd) - 0.5 * math.log(2 * math.pi)


def _gamma_density(y: Floats, eta: Floats, shape: Floats) -> Any:
    return shape * (np.log(shape) - eta - y * np.exp(-eta)) + (shape - 1) * np.log(y) - special.gammaln(shape)


@np.errstate(all="ignore")
def _gamma_moments(t: Floats, eta: Floats, shape: Floats) -> Any:
    share = t * np.exp(eta) / shape  # of the rate
    return np.where(share < 1, np.exp(-shape * np.log1p(-share)), np.inf)


def _gamma_nodes(z: Floats, eta: Floats, shape: Floats) -> tuple[Floats, Floats]:
    logs = special.digamma(shape) - np.log(shape) + eta + z * np.sqrt(special.polygamma(1, shape))
    return np.exp(np.clip(logs, -600, 600)), np.clip(logs, -600, 600)


def _beta_shapes(eta: Floats, precision: Floats) -> tuple[Floats, Floats]:
    return precision * special.expit(eta), precision * special.expit(-eta)


def _beta_density(y: Floats, eta: Floats, precision: Floats) -> Any:
    a, b = _beta_shapes(eta, precision)
    return (a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - special.betaln(a, b)


def _beta_nodes(z: Floats, eta: Floats, precision: Floats) -> tuple[Floats, Floats]:
    a, b = _beta_shapes(eta, precision)
    spread = np.sqrt(special.polygamma(1, a) + special.polygamma(1, b))
    y = special.expit(np.clip(special.digamma(a) - special.digamma(b) + z * spread, -600, 36))
    return y, np.log(y) + np.log1p(-y)


FAMILIES = {
    "normal": Family(
        "identity",
        "sd",
        "dnorm({eta}, pow({d}, -2))",
        lambda eta, sd: eta,
        _normal_density,
        lambda rng, eta, sd: rng.normal(eta, sd),
        lambda t, eta, sd: np.exp(t * eta + (t * sd) ** 2 / 2),
        lambda z, eta, sd: (eta + z * sd, 0.0),
    ),
    "beta": Family(
        "logit",
        "precision",
        "dbeta({mean} * {d}, (1 - {mean}) * {d})",
        lambda eta, precision: special.expit(eta),
        _beta_density,
        lambda rng, eta, precision: rng.beta(*_beta_shapes(eta, precision)),
        lambda t, eta, precision: special.hyp1f1(precision * special.expit(eta), precision, t),
        _beta_nodes,
    ),
    "gamma": Family(
        "log",
        "shape",
        "dgamma({d}, {d} / {mean})",
        lambda eta, shape: np.exp(eta),
        _gamma_density,
        lambda rng, eta, shape: rng.gamma(shape, np.exp(eta) / shape),
        _gamma_moments,
        _gamma_nodes,
    ),
    "lognormal": Family(
        "log",
        "sd",
        "dlnorm({eta}, pow({d}, -2))",
        lambda eta, sd: np.exp(eta + sd**2 / 2),
        lambda y, eta, sd: _normal_density(np.log(y), eta, sd) - np.log(y),
        lambda rng, eta, sd: rng.lognormal(eta, sd),
    ),
}
EFFECT_FAMILIES = ("normal", "beta", "gamma", "bernoulli")
COST_FAMILIES = ("normal", "gamma", "lognormal")
