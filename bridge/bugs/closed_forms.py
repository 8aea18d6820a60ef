"""Distributions with SciPy's methods, where its own overflow, underflow or refuse what JAGS takes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats


class _ByHazard(ABC):
    @abstractmethod
    def logsf(self, x: Floats) -> Floats: ...

    def logcdf(self, x: Floats) -> Floats:
        log_survival = self.logsf(x)
        return np.where(log_survival > -1, np.log(-np.expm1(log_survival)), np.log1p(-np.exp(log_survival)))


@dataclass
class Weibull(_ByHazard):
    shape: Floats
    rate: Floats

    def logpdf(self, x: Floats) -> Floats:
        return np.asarray(
            np.log(self.shape) + np.log(self.rate) + (self.shape - 1) * np.log(x) + self.logsf(x)
        )

    def logsf(self, x: Floats) -> Floats:
        return -self.rate * x**self.shape

    def ppf(self, p: Floats) -> Floats:
        return (-np.log1p(-p) / self.rate) ** (1 / self.shape)


@dataclass
class Pareto(_ByHazard):
    minimum: Floats
    shape: Floats

    def logpdf(self, x: Floats) -> Floats:
        return np.asarray(np.where(x < self.minimum, -np.inf, np.log(self.shape) - np.log(x) + self.logsf(x)))

    def logsf(self, x: Floats) -> Floats:
        return self.shape * np.log(self.minimum / x)

    def ppf(self, p: Floats) -> Floats:
        return self.minimum * np.exp(-np.log1p(-p) / self.shape)


@dataclass
class Lognormal:
    """SciPy's takes exp(mean), whose rounding is many standard deviations on a narrow spike."""

    mean: Floats
    sd: Floats

    def _score(self, x: Floats) -> Floats:
        return (np.log(np.maximum(x, 0)) - self.mean) / self.sd

    def logpdf(self, x: Floats) -> Floats:
        inside = -(self._score(x) ** 2) / 2 - np.log(self.sd) - np.log(2 * np.pi) / 2 - np.log(x)
        return np.asarray(np.where(x <= 0, -np.inf, inside))

    def logcdf(self, x: Floats) -> Floats:
        from scipy.special import log_ndtr

        return np.asarray(log_ndtr(self._score(x)))

    def logsf(self, x: Floats) -> Floats:
        from scipy.special import log_ndtr

        return np.asarray(log_ndtr(-self._score(x)))

    def ppf(self, p: Floats) -> Floats:
        from scipy.special import ndtri

        return np.asarray(np.exp(self.mean + self.sd * ndtri(p)))


@dataclass
class Laplace:
    mean: Floats
    scale: Floats

    def logpdf(self, x: Floats) -> Floats:
        return -np.abs(x - self.mean) / self.scale - np.log(2 * self.scale)

    def logcdf(self, x: Floats) -> Floats:
        z = (x - self.mean) / self.scale
        return np.where(z < 0, z - np.log(2), np.log1p(-np.exp(-z) / 2))

    def logsf(self, x: Floats) -> Floats:
        return Laplace(-self.mean, self.scale).logcdf(-x)

    def ppf(self, p: Floats) -> Floats:
        return self.mean + self.scale * np.where(p < 0.5, np.log(2 * p), -np.log(2 - 2 * p))


@dataclass
class Dirichlet:
    """JAGS does not ask that shares, which are often rounded, sum to exactly 1."""

    counts: Floats

    def logpdf(self, x: Floats) -> float:
        from scipy.special import gammaln

        counts, shares = self.counts[self.counts != 0], x[self.counts != 0]
        if x[self.counts == 0].any():
            return -np.inf
        return float(gammaln(counts.sum()) + np.sum((counts - 1) * np.log(shares) - gammaln(counts)))


@dataclass
class Multinomial:
    weights: Floats
    trials: Floats

    def logpmf(self, x: Floats) -> float:
        from scipy.special import gammaln, xlogy

        if x.sum() != self.trials:
            return -np.inf
        terms = xlogy(x, self.weights) - gammaln(x + 1)
        return float(gammaln(self.trials + 1) + terms.sum() - xlogy(self.trials, self.weights.sum()))


@dataclass
class MultivariateT:
    """SciPy takes a matrix for singular where its variables are in very different units."""

    df: Floats
    mean: Floats
    scale: Floats

    def logpdf(self, x: Floats) -> float:
        from scipy import stats

        units = np.sqrt(self.scale.diagonal())
        standard = stats.multivariate_t(shape=self.scale / np.outer(units, units), df=float(self.df))
        return float(standard.logpdf((x - self.mean) / units) - np.log(units).sum())
