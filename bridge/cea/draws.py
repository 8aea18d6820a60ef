"""Simulated effects and costs, and how to average over them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bridge.arrays import Floats, Integers
from bridge.result.diagnostics import ess_mean

if TYPE_CHECKING:
    import pandas as pd

    from bridge.result.result import Result

_SHORTEST_CHAIN = 8


@dataclass(frozen=True)
class Stratum:
    """The draws of one model. Only a model average has more than one."""

    rows: slice
    weight: float = 1.0
    chains: int | None = None  # Markov chains laid end to end; None for independent draws
    fit: Result | None = None  # the run that gave them, where there was one

    def variance_of_mean(self, values: Floats) -> float:
        if len(values) < 2:
            return np.nan
        size = float(len(values))
        if self.chains and size >= _SHORTEST_CHAIN * self.chains and np.ptp(values) > 0:
            effective = float(ess_mean(values.reshape(1, self.chains, -1))[0])
            size = size if np.isnan(effective) else effective
        return float(values.var(ddof=1)) / size


@dataclass(frozen=True, eq=False)
class Draws:
    """Checked, read-only effects and costs, shaped (arm, draw).

    Attributes
    ----------
    source : the fit, or the table's other columns, whose quantities are the parameters behind the draws.
    ids : the table's own number or name for each draw.
    notes : what the fit said when it returned.
    """

    effect: Floats
    cost: Floats
    labels: tuple[str, ...]
    strata: tuple[Stratum, ...] = (Stratum(slice(None)),)
    source: Result | pd.DataFrame | None = None
    ids: pd.Index | None = None
    notes: tuple[str, ...] = field(default=())

    def __post_init__(self) -> None:
        self.effect.flags.writeable = self.cost.flags.writeable = False

    @property
    def count(self) -> int:
        return int(self.effect.shape[1])

    def increments(self, arm: int, comparator: int) -> tuple[Floats, Floats]:
        return self.effect[arm] - self.effect[comparator], self.cost[arm] - self.cost[comparator]

    def average(self, statistic: Callable[[slice], Floats]) -> Floats:
        """Combine a mean, which `statistic` takes over the given rows, across the models."""
        return np.asarray(sum(part.weight * statistic(part.rows) for part in self.strata))

    def means(self, values: Floats) -> Floats:
        """The mean along the last axis."""
        return self.average(lambda rows: values[..., rows].mean(axis=-1))

    def mean(self, values: Floats) -> float:
        return float(self.means(values))

    def mcse(self, values: Floats) -> float:
        """The Monte Carlo standard error of `mean(values)`."""
        variances = (part.weight**2 * part.variance_of_mean(values[part.rows]) for part in self.strata)
        return float(np.sqrt(sum(variances)))

    @cached_property
    def weights(self) -> Floats | None:
        """Each draw's probability; None when all count alike."""
        if len(self.strata) == 1:
            return None
        weights = np.empty(self.count)
        for part in self.strata:
            weights[part.rows] = part.weight / len(weights[part.rows])
        return weights

    def interval(self, values: Floats, prob: float) -> Floats:
        """The equal-tailed interval. Infinite values cannot be interpolated, nor weighted ones."""
        tails = [(1 - prob) / 2, (1 + prob) / 2]
        if self.weights is None and np.isfinite(values).all():
            return np.quantile(values, tails)
        return np.quantile(values, tails, method="inverted_cdf", weights=self.weights)

    def sample(self, most: int) -> Integers:
        """Rows that stand for the draws with equal weight: all, if they can, and always the same ones."""
        if self.weights is None and self.count <= most:
            return np.arange(self.count)
        weights = np.full(self.count, 1 / self.count) if self.weights is None else self.weights
        size = min(most, round(1 / weights.max()))
        # One draw from each of `size` slices of equal probability.
        points = (np.arange(size) + np.random.default_rng(0).random(size)) / size
        return np.asarray(np.minimum(np.searchsorted(np.cumsum(weights), points), self.count - 1))
