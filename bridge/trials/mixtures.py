"""Mixtures of kernels: the algebra of updating them, and fitting one to a posterior."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.errors import InputError
from bridge.trials.distributions import Distribution, Grid, tabulate
from bridge.trials.kernels import Kernel
from bridge.trials.numerics import Landmark, log_sum_exp

MOST_COMPONENTS = 64
_EM_BINS = 400
_EM_STEPS = 2000


@dataclass(frozen=True)
class Component:
    """A product of kernels. It has several only where a prior that is not normal has been updated."""

    weight: float
    kernels: tuple[Kernel, ...]

    def log_product(self, x: Floats) -> Floats:
        return np.asarray(sum(kernel.log_pdf(x) for kernel in self.kernels))

    @cached_property
    def log_integral(self) -> float:
        if len(self.kernels) == 1:
            return 0.0
        return tabulate(self.log_product, [kernel.landmark for kernel in self.kernels])[1]

    @property
    def is_normal(self) -> bool:
        return [kernel.family for kernel in self.kernels] == ["normal"]

    def times(self, other: Component) -> tuple[tuple[Kernel, ...], float]:
        """The kernels of the product, and the log of its weight."""
        log_weight = math.log(self.weight) + math.log(other.weight)
        if not (self.is_normal and other.is_normal):
            both = Component(1, self.kernels + other.kernels)
            return both.kernels, log_weight + both.log_integral - self.log_integral - other.log_integral
        first, second = self.kernels[0], other.kernels[0]
        apart = Kernel("normal", first.location, math.hypot(first.scale, second.scale))
        mean = first.location + (second.location - first.location) * (first.scale / apart.scale) ** 2
        updated = Kernel("normal", mean, first.scale * second.scale / apart.scale)
        return (updated,), log_weight + float(apart.log_pdf(np.asarray(second.location)))


@dataclass(frozen=True)
class Mixture:
    components: tuple[Component, ...]

    def __post_init__(self) -> None:
        if len(self.components) > MOST_COMPONENTS:
            raise InputError(f"This prior would have more than the limit of {MOST_COMPONENTS} components.")

    @classmethod
    def of(cls, kernel: Kernel) -> Mixture:
        return cls((Component(1.0, (kernel,)),))

    @property
    def is_normal(self) -> bool:
        return len(self.components) == 1 and self.components[0].is_normal

    @property
    def landmarks(self) -> list[Landmark]:
        return list({kernel.landmark: None for part in self.components for kernel in part.kernels})

    def log_pdf(self, x: Floats) -> Floats:
        terms = [
            part.log_product(x) + (math.log(part.weight) - part.log_integral) for part in self.components
        ]
        return terms[0] if len(terms) == 1 else log_sum_exp(np.stack(terms, axis=-1))

    @cached_property
    def grid(self) -> Grid:
        return tabulate(self.log_pdf, self.landmarks)[0]

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and sd. Tails that are heavy enough leave the one undefined and the other infinite."""
        if all(part.is_normal for part in self.components):
            weights, means, sds = np.array(
                [(part.weight, *part.kernels[0].landmark) for part in self.components]
            ).T
            mean = float(weights @ means)
            return mean, math.sqrt(weights @ (sds**2 + (means - mean) ** 2))
        decay = min(
            sum(k.shape + 1 if k.shape else math.inf for k in part.kernels) for part in self.components
        )
        return self.grid.mean if decay > 2 else math.nan, self.grid.sd if decay > 3 else math.inf

    @property
    def median(self) -> float:
        only = self.landmarks
        return only[0].centre if len(only) == 1 else float(self.grid.quantile(0.5))

    def times(self, other: Mixture) -> Mixture:
        products = [mine.times(theirs) for mine in self.components for theirs in other.components]
        logs = np.array([log_weight for _, log_weight in products])
        weights = np.exp(logs - log_sum_exp(logs)).tolist()
        parts = (Component(weight, kernels) for weight, (kernels, _) in zip(weights, products, strict=True))
        return Mixture(tuple(part for part in parts if part.weight > 0))

    def stretched(self, factor: float) -> Mixture:
        """Wider by `factor`, about the median."""
        centre = self.median

        def stretch(kernel: Kernel) -> Kernel:
            location = centre + factor * (kernel.location - centre)
            return replace(kernel, location=location, scale=factor * kernel.scale)

        return Mixture(tuple(Component(p.weight, tuple(map(stretch, p.kernels))) for p in self.components))

    def with_component(self, weight: float, kernel: Kernel) -> Mixture:
        kept = (Component(part.weight * (1 - weight), part.kernels) for part in self.components)
        return Mixture((*kept, Component(weight, (kernel,))))

    def to_settings(self) -> list[dict[str, Any]]:
        return [{"weight": p.weight, "kernels": [dict(vars(k)) for k in p.kernels]} for p in self.components]

    @classmethod
    def from_settings(cls, parts: list[dict[str, Any]]) -> Mixture:
        return cls(tuple(Component(p["weight"], tuple(Kernel(**k) for k in p["kernels"])) for p in parts))

    def __str__(self) -> str:
        products = [" * ".join(map(str, part.kernels)) for part in self.components]
        if len(products) == 1:
            return products[0]
        return " + ".join(f"{p.weight:.3g} {text}" for p, text in zip(self.components, products, strict=True))


def largest_gap(mixture: Mixture, distribution: Distribution) -> float:
    """The most by which the two disagree on the probability of lying below a value."""
    levels = np.linspace(0.005, 0.995, 199)
    return float(np.abs(mixture.grid.below(distribution.quantile(levels)) - levels).max())


def fit_normals(distribution: Distribution, count: int) -> Mixture:
    """The mixture of `count` normals nearest in Kullback-Leibler divergence, by EM. Its mean and sd are kept."""
    mean, sd = distribution.mean, distribution.sd
    if count == 1:
        return Mixture.of(Kernel("normal", mean, sd))
    mass, x, within = _binned((distribution.x - mean) / sd, distribution.weights)
    lower, centre, upper = (distribution.quantile([0.25, 0.5, 0.75]) - mean) / sd
    spread = (upper - lower) / 1.349 or 1.0
    # Side by side suits a skewed or two-humped shape; nested suits heavy tails.
    starts = [
        ((distribution.quantile((np.arange(count) + 0.5) / count) - mean) / sd, np.full(count, spread / 1.5)),
        (np.full(count, centre), spread * np.geomspace(0.6, 3, count)),
    ]
    _, weights, means, sds = max((_em(mass, x, within, *start) for start in starts), key=lambda fit: fit[0])
    return Mixture(
        tuple(
            Component(float(weights[i]), (Kernel("normal", float(mean + sd * means[i]), float(sd * sds[i])),))
            for i in np.argsort(-weights)
        )
    )


def _binned(x: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The mass, mean and variance of bins that are narrow in probability, and narrower in the tails."""
    levels = np.clip(np.cumsum(weights) - weights / 2, 1e-12, 1 - 1e-12)
    bins = np.round(np.log(levels / (1 - levels)) * _EM_BINS / 28).astype(int)
    _, bins = np.unique(bins, return_inverse=True)
    mass = np.bincount(bins, weights) + 1e-300
    means = np.bincount(bins, weights * x) / mass
    return mass, means, np.bincount(bins, weights * (x - means[bins]) ** 2) / mass


def _em(
    mass: Floats, x: Floats, within: Floats, means: Floats, sds: Floats
) -> tuple[float, Floats, Floats, Floats]:
    weights, fit = np.full(len(means), 1 / len(means)), -math.inf
    narrowest = sds.min() / 20  # or a component could close in on one outlying draw
    for _ in range(_EM_STEPS):
        squares = (x - means[:, None]) ** 2 + within
        logs = np.log(weights / sds)[:, None] - squares / (2 * sds[:, None] ** 2)
        total = log_sum_exp(logs.T)
        shares = np.exp(logs - total) * mass + 1e-300
        weights = shares.sum(axis=1)
        means = shares @ x / weights
        sds = np.sqrt((shares * ((x - means[:, None]) ** 2 + within)).sum(axis=1) / weights)
        sds = np.maximum(sds, narrowest)
        fit, previous = float(mass @ total), fit
        if fit - previous < 1e-8:
            break
    return fit, weights, means, sds
