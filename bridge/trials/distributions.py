"""One quantity's distribution, known either as a density on a grid or through draws."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bridge.arrays import Array, Floats
from bridge.errors import InputError
from bridge.trials import checks
from bridge.trials.numerics import Landmark, LogDensity, beside_peak

_MOST_SPLITS = 60
_NEGLIGIBLE = 1e-14  # of the mass
_STEP_ERROR = 1e-9  # the trapezoid rule's error in one step of the grid, as a probability
_STEP_MASS = 2e-3


# Standard normal scores and their weights: a rule for averaging over any distribution by its quantiles.
SCORES = np.linspace(-5.5, 5.5, 45)
SCORE_LEVELS = np.array([math.erfc(-score / math.sqrt(2)) / 2 for score in SCORES])
SCORE_WEIGHTS = np.exp(-(SCORES**2) / 2) / np.exp(-(SCORES**2) / 2).sum()


class Grid:
    """A density that is linear between its points. Probabilities and quantiles are exact for that shape."""

    def __init__(self, x: Floats, density: Floats) -> None:
        masses = np.diff(x) * (density[:-1] + density[1:]) / 2
        total = masses.sum()
        self.x, self.density = x, density / total
        self._cumulative = np.concatenate([[0], np.cumsum(masses / total)])

    @cached_property
    def weights(self) -> Floats:
        """The mass that the trapezoid rule gives each point."""
        return np.asarray(self.density * np.convolve(np.diff(self.x), [0.5, 0.5]))

    @cached_property
    def mean(self) -> float:
        return float(self.weights @ self.x)

    @cached_property
    def sd(self) -> float:
        return math.sqrt(self.weights @ (self.x - self.mean) ** 2)

    @cached_property
    def _mirror(self) -> Grid:
        return Grid(-self.x[::-1], self.density[::-1])

    def pdf(self, values: Floats) -> Floats:
        return np.asarray(np.interp(values, self.x, self.density, left=0, right=0))

    def below(self, values: ArrayLike) -> Floats:
        at = np.clip(np.asarray(values, dtype=float), self.x[0], self.x[-1])
        step = np.searchsorted(self.x[1:-1], at)
        inside = (at - self.x[step]) * (self.density[step] + self.pdf(at)) / 2
        return np.asarray(np.where(at < self.x[-1], np.minimum(self._cumulative[step] + inside, 1), 1.0))

    def above(self, values: ArrayLike) -> Floats:
        # Summed from the top, so that a small upper tail is not lost in 1 - p.
        return self._mirror.below(-np.asarray(values, dtype=float))

    def quantile(self, levels: ArrayLike) -> Floats:
        wanted = np.asarray(levels, dtype=float)
        step = np.searchsorted(self._cumulative[1:-1], wanted)
        width, start = np.diff(self.x)[step], self.density[step]
        slope, mass = np.diff(self.density)[step] / width, wanted - self._cumulative[step]
        end = np.sqrt(np.maximum(start**2 + 2 * slope * mass, 0))
        return np.asarray(self.x[step] + np.minimum(2 * mass / np.maximum(start + end, 1e-300), width))

    def to_array(self) -> Floats:
        return np.array([self.x, self.density])


class Sample:
    """Draws. Probabilities are shares of them, as in brms's `hypothesis`."""

    def __init__(self, draws: Floats, chains: int = 1) -> None:
        self.x, self.by_chain = np.sort(draws), draws.reshape(chains, -1)
        self.weights = np.full(len(draws), 1 / len(draws))
        self.mean, self.sd = float(draws.mean()), float(draws.std(ddof=1))

    def below(self, values: ArrayLike) -> Floats:
        return np.asarray(np.searchsorted(self.x, np.asarray(values, dtype=float)) / len(self.x))

    def above(self, values: ArrayLike) -> Floats:
        at_most = np.searchsorted(self.x, np.asarray(values, dtype=float), side="right")
        return np.asarray((len(self.x) - at_most) / len(self.x))

    def quantile(self, levels: ArrayLike) -> Floats:
        return np.asarray(np.quantile(self.x, np.asarray(levels, dtype=float)))

    def pdf(self, values: Floats) -> Floats:
        """A Gaussian kernel estimate from 1,000 quantiles, for pictures."""
        centres = self.quantile((np.arange(1000) + 0.5) / 1000)
        spread = (centres[750] - centres[250]) / 1.349 or self.sd
        bandwidth = 1.2 * spread * len(self.x) ** -0.2
        kernels = np.exp(-np.minimum(((values[:, None] - centres) / bandwidth) ** 2 / 2, 700))
        return np.asarray(kernels.mean(axis=1) / (bandwidth * math.sqrt(2 * math.pi)))


type Distribution = Grid | Sample


def tabulate(
    log_density: LogDensity, landmarks: Iterable[Landmark], limits: tuple[float, float] = (-np.inf, np.inf)
) -> tuple[Grid, float]:
    """Put a density on a grid, halving steps until its probabilities are right to about 1e-6.

    Returns the grid and the log of the density's integral.
    """
    start = np.concatenate([mark.points(step=0.2, reach=20) for mark in landmarks])
    x = np.unique(np.clip(start, *limits))
    y = log_density(x)
    if len(x) < 2 or not np.isfinite(y).any():
        raise InputError(
            "The prior rules out every value that the data allow. Check that they share a scale."
        )
    for _ in range(_MOST_SPLITS):
        rough = np.flatnonzero(_rough_steps(x, y))
        if not len(rough):
            break
        middles = (x[rough] + x[rough + 1]) / 2
        x, y = np.insert(x, rough + 1, middles), np.insert(y, rough + 1, log_density(middles))
    heights, masses = _step_masses(x, y)
    kept = np.flatnonzero(masses > _NEGLIGIBLE * masses.sum())
    span = slice(kept[0], kept[-1] + 2)
    return Grid(x[span], heights[span]), float(y.max() + math.log(masses.sum()))


def _step_masses(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    heights = np.exp(np.maximum(y - y.max(), -700))
    return heights, np.diff(x) * (heights[:-1] + heights[1:]) / 2


def _rough_steps(x: Floats, y: Floats) -> Floats:
    _, masses = _step_masses(x, y)
    share = masses / masses.sum()
    change = np.minimum(np.abs(np.diff(np.maximum(y, -1e300))), 10)
    inexact = (share * change**2 / 12 > _STEP_ERROR) | (share > _STEP_MASS)
    # A peak that looks low may only have been stepped over, so each is climbed whatever its mass.
    steep = (change > 0.25) & ((share > _NEGLIGIBLE) | beside_peak(y))
    divisible = np.diff(x) > 1e-13 * np.abs(x[1:])
    return np.asarray((inexact | steep) & divisible)


def interval(distribution: Distribution, prob: float, shortest: bool = False) -> tuple[float, float]:
    """The equal-tailed interval that holds `prob`, or the shortest one."""
    outside = 1 - checks.proportion("prob", prob)
    below = np.linspace(0, outside, 5001) if shortest else np.array([outside / 2])
    lower, upper = distribution.quantile(below), distribution.quantile(np.minimum(below + prob, 1))
    best = np.argmin(upper - lower)
    return float(lower[best]), float(upper[best])


def conditional_draws(given: Floats, quantiles: Floats, at: Floats, scores: Floats) -> Floats:
    """Draw one quantity given another, from its quantiles at SCORE_LEVELS for each value in `given`.

    `at` holds the draws of the other quantity, and `scores` a standard normal draw for each.
    """

    def cell(nodes: Floats, values: Floats) -> tuple[Array, Floats]:
        position = np.interp(values, nodes, np.arange(len(nodes)))
        index = np.minimum(position.astype(int), len(nodes) - 2)
        return index, position - index

    (row, down), (column, across) = cell(given, at), cell(SCORES, scores)
    first, second = (
        quantiles[row + i, column] * (1 - across) + quantiles[row + i, column + 1] * across for i in (0, 1)
    )
    return np.asarray(first * (1 - down) + second * down)
