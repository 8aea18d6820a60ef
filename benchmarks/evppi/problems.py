"""Decisions whose EVPPI is known, because each arm's expectation given the parameters is written down.

A problem turns standard normal draws into parameters. Its answer is the EVPI of those expectations, integrated
over 2**19 Sobol points. Those marked `held_out` played no part in the choice of the estimator.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, ndtr, ndtri

THRESHOLD = 20_000


def value_of(benefit):
    """The EVPI of net benefits shaped (draw, arm)."""
    return benefit.max(axis=1).mean() - benefit.mean(axis=0).max()


def normal_points(width, power=19):
    return ndtri(stats.qmc.Sobol(width, bits=52, rng=0).random_base2(power)).T


@dataclass(frozen=True)
class Sample:
    inputs: pd.DataFrame
    effect: np.ndarray
    cost: np.ndarray
    expected: np.ndarray  # net benefit given the inputs, which no estimator sees


def _generator(name, seed):
    return np.random.default_rng([zlib.crc32(name.encode()), seed])


def _beside_zero(arms):
    return np.column_stack(np.broadcast_arrays(0.0, *arms))


@dataclass(frozen=True)
class Shape:
    """Net benefits over the first arm's, in thousands: `means` of the parameters, plus noise."""

    name: str
    width: int
    draws: int
    means: Callable
    sd: float
    parameters: Callable = np.asarray
    noise: str = "normal"
    held_out: bool = False

    def sample(self, seed):
        rng = _generator(self.name, seed)
        x = self.parameters(rng.normal(size=(self.width, self.draws)))
        expected = 1000 * _beside_zero(self.means(x))
        noise = rng.normal(size=expected.shape)
        if self.noise == "skewed":
            noise = (np.exp(0.8 * noise) - np.exp(0.32)) / stats.lognorm(0.8).std()
        elif self.noise == "unequal":
            noise *= np.exp(0.5 * stats.zscore(x[0]).clip(-3, 3) - 0.25)[:, None]
        noise[:, 0] = 0 if expected.shape[1] == 2 else noise[:, 0]
        effect = (expected + 1000 * self.sd * noise) / THRESHOLD
        return Sample(pd.DataFrame(x.T).add_prefix("x"), effect, np.zeros_like(effect), expected)

    @cached_property
    def answer(self):
        return 1000 * value_of(_beside_zero(self.means(self.parameters(normal_points(self.width)))))


@dataclass(frozen=True)
class Model:
    """An economic model that is linear in each independent parameter left unknown, so its mean can stand in."""

    name: str
    draws: int
    priors: dict
    outcomes: Callable
    learnt: str
    held_out: bool = False

    @property
    def width(self):
        return len(self.learnt.split())

    def _expected(self, known):
        means = {name: prior.mean() for name, prior in self.priors.items()}
        effect, cost = map(_beside_zero, self.outcomes(**(means | known)))
        return THRESHOLD * effect - cost

    def sample(self, seed):
        rng = _generator(self.name, seed)
        drawn = {name: prior.rvs(self.draws, random_state=rng) for name, prior in self.priors.items()}
        known = {name: drawn[name] for name in self.learnt.split()}
        return Sample(pd.DataFrame(known), *map(_beside_zero, self.outcomes(**drawn)), self._expected(known))

    @cached_property
    def answer(self):
        points = zip(self.learnt.split(), ndtr(normal_points(self.width)), strict=True)
        return value_of(self._expected({name: self.priors[name].ppf(point) for name, point in points}))


PREVENTION = {
    "risk": stats.beta(2, 18),
    "rr": stats.lognorm(0.25, scale=0.4),
    "loss": stats.gamma(3),
    "care": stats.gamma(2, scale=2500),
    "price": stats.norm(3000, 200),
}


def prevention(risk, rr, loss, care, price):
    averted = risk * (1 - rr)
    return [averted * loss], [price - averted * care]


COHORT = {
    "rate": stats.gamma(12, scale=0.015),
    "hr1": stats.lognorm(0.15, scale=0.75),
    "hr2": stats.lognorm(0.25, scale=0.65),
    "utility": stats.beta(14, 6),
    "upkeep": stats.gamma(4, scale=600),
    "harm": stats.beta(3, 12),
    "harm_loss": stats.gamma(2, scale=0.4),
    "price1": stats.gamma(9, scale=220),
    "price2": stats.gamma(9, scale=270),
}


def cohort(rate, hr1, hr2, utility, upkeep, harm, harm_loss, price1, price2):
    """Discounted survival over 20 years. The rate and the ratios act through curves, so are always learnt."""
    usual, first, second = (
        -np.expm1(-20 * (rate * hr + 0.035)) / (rate * hr + 0.035) for hr in (1, hr1, hr2)
    )
    effects = [utility * (first - usual), utility * (second - usual) - harm * harm_loss]
    return effects, [upkeep * (first - usual) + price1 * first, upkeep * (second - usual) + price2 * second]


SCREENING = {
    "prevalence": stats.beta(6, 34),
    "sensitivity": stats.beta(16, 4),
    "specificity": stats.beta(17, 3),
    "gain": stats.gamma(4, scale=0.25),
    "harm": stats.gamma(2, scale=0.02),
    "treatment": stats.gamma(5, scale=400),
    "test": stats.gamma(8, scale=200),
}


def screening(prevalence, sensitivity, specificity, gain, harm, treatment, test):
    found = prevalence * sensitivity
    treated = found + (1 - prevalence) * (1 - specificity)
    return [found * gain - treated * harm, prevalence * gain - harm], [test + treated * treatment, treatment]


def lognormal(z):
    return np.exp(0.5 * z)


def flags(count):
    return lambda z: np.vstack([z[:count] > 0.4, z[count:]])


def correlated(rho):
    """Every pair has the correlation `rho`."""
    return lambda z: np.linalg.cholesky(rho + (1 - rho) * np.eye(len(z))) @ z


def with_sum(z):
    return np.vstack([z[:-1], z[0] + z[1]])


def fading(x, rate=0.8):
    return rate ** np.arange(len(x)) @ x


def friedman(u):
    return [(10 * np.sin(np.pi * u[0] * u[1]) + 20 * (u[2] - 0.5) ** 2 + 10 * u[3] + 5 * u[4] - 14) / 5]


def ishigami(u):
    a, b, c = np.pi * (2 * u[:3] - 1)
    return [(np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2 - 3) / 3]


def six_arms(x):
    return [x[0], 0.7 * x[1] + 0.2, 0.5 * (x[0] + x[2]), 0.4 * x[2] ** 2 - 0.5, -0.6 * x[1] - 0.1]


HEALTH = "rate hr1 hr2"
# fmt: off
PROBLEMS = [
    Shape("line", 1, 1000, lambda x: [x[0] + 0.2], 2),
    Shape("weak line", 1, 5000, lambda x: [0.25 * x[0]], 4),
    Shape("faint line", 1, 1000, lambda x: [0.2 * x[0]], 4),
    Shape("rare switch", 1, 10_000, lambda x: [x[0] + 1.7], 2, noise="skewed"),
    Shape("U", 1, 1000, lambda x: [x[0] ** 2 - 1], 4),
    Shape("wave", 1, 50_000, lambda x: [np.sin(3 * x[0])], 3),
    Shape("step", 1, 2000, lambda x: [1.5 * (x[0] > 0.5) - 0.5], 1.5),
    Shape("skewed parameter", 1, 2000, lambda x: [np.log(x[0]), 0.3 * x[0] - 0.6], 2, np.exp, "unequal"),
    Shape("binary", 1, 1000, lambda x: [2 * x[0] - 0.6], 3, flags(1)),
    Shape("one irrelevant", 1, 1000, lambda x: [0 * x[0]], 3),
    Shape("product", 2, 2000, lambda x: [x[0] * x[1]], 3),
    Shape("collinear pair", 2, 1000, lambda x: [4 * (x[0] - x[1]) + 0.1], 2, correlated(0.98)),
    Shape("binary switch", 3, 2000, lambda x: [x[0] * x[1] * 2, 0.5 * x[2] - x[0]], 2, flags(1)),
    Shape("product of three", 3, 5000, lambda x: [x.prod(axis=0) - 1.4], 2, lognormal, "skewed"),
    Shape("Ishigami", 3, 2000, ishigami, 1, ndtr),
    Shape("six arms", 3, 1000, six_arms, 2),
    Shape("U among four", 4, 1000, lambda x: [x[0] ** 2 - 1], 6),
    Shape("four irrelevant", 4, 1000, lambda x: [0 * x[0] + 0.1, -0.1], 3, noise="skewed"),
    Shape("exact sum", 4, 1000, lambda x: [0.5 * x[3] + 0.4 * x[2] ** 2 - 0.3], 2, with_sum),
    Shape("Friedman", 5, 1000, friedman, 1, ndtr),
    Shape("product among six", 6, 1000, lambda x: [x[0] * x[1] + 0.1], 2),
    Shape("binary factors", 6, 1000, lambda x: [2 * x[0] * x[1] - x[2] + 0.3 * x[4]], 2, flags(4)),
    Shape("eight irrelevant", 8, 1000, lambda x: [0 * x[0]], 3, noise="unequal"),
    Shape("faint slopes", 5, 1000, lambda x: [0.12 * x.sum(axis=0)], 3),
    Shape("ten small slopes", 10, 1000, lambda x: [0.2 * x.sum(axis=0)], 3),
    Shape("collinear twelve", 12, 5000, lambda x: [0.3 * fading(x), np.tanh(x[3])], 3, correlated(0.8)),
    Shape("twenty irrelevant", 20, 1000, lambda x: [0 * x[0]], 5),
    Shape("logistic index", 20, 10_000, lambda x: [4 * expit(fading(x) - 1) - 1.2], 1),
    Shape("thirty slopes", 30, 10_000, lambda x: [0.5 * fading(x, 0.9) + 0.3], 3),
    Shape("six arms among thirty", 30, 10_000, six_arms, 2, noise="skewed"),
    Shape("Friedman among fifteen", 15, 50_000, friedman, 3, ndtr),
    Model("prevention, two", 1000, PREVENTION, prevention, "risk loss"),
    Model("prevention, all", 1000, PREVENTION, prevention, " ".join(PREVENTION)),
    Model("cohort, three", 2000, COHORT, cohort, HEALTH),
    Model("cohort, all", 5000, COHORT, cohort, " ".join(COHORT)),
    Shape("hinge", 1, 1000, lambda x: [2 * np.maximum(x[0] - 0.5, 0) - 0.4], 2, held_out=True),
    Shape("ratio", 2, 20_000, lambda x: [x[0] / x[1] - 1.2, 0.3 * x[1] - 0.3], 2, lognormal, held_out=True),
    Shape("bump", 2, 2000, lambda x: [3 * np.exp(-x[0] ** 2 - x[1] ** 2) - 1], 1.5, held_out=True),
    Shape("lesser of two", 4, 1000, lambda x: [np.minimum(x[0], x[1]) + 0.5], 2, noise="unequal", held_out=True),
    Shape("five arms, one matters", 5, 1000, lambda x: [x[0], -0.1, 0.1, -0.5 * x[0]], 2, held_out=True),
    Shape("curves among seven", 7, 1000, lambda x: [np.cos(2 * x[0]) + abs(x[1]) - 1], 2, correlated(0.5),
          held_out=True),
    Shape("six irrelevant", 6, 2000, lambda x: [0 * x[0] + 0.05], 3, lognormal, "skewed", held_out=True),
    Shape("sum of products", 25, 20_000, lambda x: [0.4 * (x[:8] * x[8:16]).sum(axis=0) - 4], 2, lognormal,
          held_out=True),
    Model("screening, two", 5000, SCREENING, screening, "prevalence gain", held_out=True),
    Model("screening, five", 1000, SCREENING, screening, "prevalence sensitivity specificity gain test",
          held_out=True),
    Model("cohort, six", 1000, COHORT, cohort, f"{HEALTH} utility harm price2", held_out=True),
]
# fmt: on
