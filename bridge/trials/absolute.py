"""The change in risk or rate when that of the control arm is itself uncertain.

The effect is independent of the level that the intercept takes in its conditional distribution. So a mesh of
effects by levels has cells of known probability, and the change at each corner is a plain calculation.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bridge.arrays import Floats
from bridge.trials.distributions import SCORE_LEVELS, Grid, Sample
from bridge.trials.likelihood import TwoArmModel
from bridge.trials.numerics import Interpolant, Landmark

_SCORES = Landmark(0, 2).points(step=0.016, reach=1.7)  # standard normal, out to 5.3
_LEVELS = np.array([math.erfc(-score / math.sqrt(2)) / 2 for score in _SCORES])
_LEVEL_MASSES = np.diff(_LEVELS) / np.ptp(_LEVELS)
_EFFECTS = 300  # rows of the mesh, roughly
_NODE_STEP, _MIXTURE_NODE_STEP, _FEWEST_NODES = 0.2, 0.03, 10
_THINNING = 11  # shares no factor with the length of a row
_QUANTILE_ERROR = 1e-6  # as a probability
_CHANCE_ERROR = 1e-4
_MOST_ROUNDS, _MOST_CHANCES = 40, 3000


class Surface:
    """A quantity that is linear over the two triangles of each cell of a mesh, whose masses are known."""

    def __init__(self, values: Floats, masses: Floats) -> None:
        self._corners = np.array(
            [values[:-1, :-1], values[1:, :-1], values[1:, 1:], values[:-1, 1:]]
        ).reshape(4, -1)
        self._lowest, self._highest = self._corners.min(axis=0), self._corners.max(axis=0)
        self.x, self.weights = self._corners.mean(axis=0), masses.ravel() / masses.sum()

    def below(self, values: ArrayLike) -> Floats:
        return np.asarray(np.vectorize(self._share, otypes=[float])(values, -1))

    def above(self, values: ArrayLike) -> Floats:
        return np.asarray(np.vectorize(self._share, otypes=[float])(values, 1))

    def _share(self, limit: float, side: int) -> float:
        under, over = self._highest <= limit, self._lowest >= limit
        cut = np.flatnonzero(~(under | over))
        triangles = self._corners[:, cut][[[0, 0], [1, 3], [2, 2]]]
        low, middle, high = np.sort(side * (triangles - limit), axis=0)
        # The limit cuts off one corner of a triangle, whose area is the product of the shares of its two sides.
        with np.errstate(all="ignore"):
            top = high / (high - middle) * high / (high - low)
            bottom = low / (low - middle) * low / (low - high)
        shares = np.where(high <= 0, 0, np.where(low >= 0, 1, np.where(middle <= 0, top, 1 - bottom)))
        whole = self.weights[over if side > 0 else under].sum()
        return min(1.0, float(whole + shares.mean(axis=0) @ self.weights[cut]))

    def quantile(self, levels: ArrayLike) -> Floats:
        # A thinned set of cells places each quantile roughly, and values on either side start the search.
        order = _THINNING * np.argsort(self.x[::_THINNING])
        rough = np.cumsum(self.weights[order])
        below_zero = self._share(0, -1)  # rare events pile the mass up at no change

        def search(level: float) -> float:
            near = level + 0.02 * math.sqrt(level * (1 - level)) * np.array([-1, 1])
            starts = np.interp(near * rough[-1], rough, self.x[order])
            tried = np.sort([self._lowest.min(), 0, *starts, self._highest.max()])
            reached = np.sort([0, below_zero, *self.below(starts), 1])
            for _ in range(_MOST_ROUNDS):
                found = float(np.interp(level, reached, tried))
                if abs((share := self._share(found, -1)) - level) < _QUANTILE_ERROR:
                    break
                tried, reached = np.sort([*tried, found]), np.sort([*reached, share])
            return found

        return np.asarray(np.vectorize(search, otypes=[float])(levels))


@dataclass(frozen=True)
class IntegratedArms:
    """The joint posterior of both arms in `reanalyse`."""

    model: TwoArmModel
    posterior: Grid

    @cached_property
    def change(self) -> Surface:
        """Treated less control."""
        x, (lowest, highest) = self.posterior.x, self.posterior.quantile(SCORE_LEVELS[[0, -1]])
        x = x[(x > lowest) & (x < highest)]
        # The grid is finest where the density bends. A row at no effect keeps benefit and harm apart.
        effects = np.unique([lowest, *x[:: max(1, len(x) // _EFFECTS)], np.clip(0, lowest, highest), highest])
        # Given the effect the intercept moves smoothly, so it is integrated at a few effects only.
        centre, width = self.model.arms.landmark
        stretched = np.arcsinh((effects - centre) / width)
        # Under a mixture its quantiles can pass quickly from one component to another.
        is_mixture = self.model.baseline is not None and len(self.model.baseline.components) > 1
        step = _MIXTURE_NODE_STEP if is_mixture else _NODE_STEP
        nodes = np.linspace(stretched[0], stretched[-1], max(_FEWEST_NODES, int(np.ptp(stretched) / step)))
        quantiles = self.model.intercept_quantiles(centre + width * np.sinh(nodes), _LEVELS)
        intercepts = Interpolant(nodes, np.eye(len(nodes)), is_capped=False)(stretched).T @ quantiles
        masses = np.outer(np.diff(self.posterior.below(effects)), _LEVEL_MASSES)
        return Surface(self.model.change(intercepts, effects[:, None]), masses)


@dataclass(frozen=True)
class SampledArms:
    """Paired draws of both arms' risks, as treated less control."""

    change: Sample


def chances_of_change(model: TwoArmModel, limit: float, side: int) -> tuple[Floats, Floats]:
    """Effects, and given each the probability of a change on that side of `limit`. No prior of the effect enters."""

    def chances(effects: Floats) -> Floats:
        excess = side * (model.change(model.intercept_quantiles(effects, _LEVELS), effects[:, None]) - limit)
        low, high = np.sort([excess[:, :-1], excess[:, 1:]], axis=0)
        return np.asarray(np.clip(high / np.maximum(high - low, 1e-200), 0, 1) @ _LEVEL_MASSES)

    x = np.union1d(model.arms.landmark.points(step=0.5, reach=12), [0])
    y, gaps = chances(x), np.arange(len(x) - 1)
    for _ in range(_MOST_ROUNDS):
        found = chances(middles := (x[gaps] + x[gaps + 1]) / 2)
        is_missed = np.abs(found - (y[gaps] + y[gaps + 1]) / 2) > _CHANCE_ERROR
        x, y = np.insert(x, gaps + 1, middles), np.insert(y, gaps + 1, found)
        missed = (gaps + np.arange(len(gaps)))[is_missed]
        if not len(gaps := np.union1d(missed, missed + 1)) or len(x) > _MOST_CHANCES:
            break
    return x, y
