"""What a model must offer so that `same_model` can compare it with another, and what counts as equal."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from bridge.arrays import Booleans, Floats

# Values on the model's natural scale, in node shapes. Cells that are not free parameters are ignored.
type Point = Mapping[str, Floats]
# For each node, the lower ends of its cells and then the upper ones, shaped (2, *node shape). NaN is unknown.
type Limits = dict[str, Floats]


class Evaluation(NamedTuple):
    log_density: float  # with no Jacobian, up to one constant; -inf outside the support
    derived: dict[str, Floats]  # deterministic nodes at the point, NaN where undefined
    breaks_bounds: bool = False  # a parameter is outside its own range, so -inf is no accident of rounding


OUT_OF_BOUNDS = Evaluation(-np.inf, {}, True)
IMPOSSIBLE = Evaluation(-np.inf, {})
NOISE_SHARE = 1e-9
ROUNDING_ROOM = 10  # how far beyond the effect of a nudge a difference must be
# A few operations lose this share of a number. JAGS's compiler also takes numbers under 4e-15 apart for one.
_LAST_DIGITS = 1e-14


class Density(ABC):
    """A joint log density in the user's own parameters, whatever an engine samples internally."""

    free: Mapping[str, Booleans]  # for each node that has any, the cells that are parameters
    monitored: Collection[str] = ()  # the nodes that the user asked for, less the data
    generated: Collection[str] | None = None  # of a user's Stan program, which records them unasked
    adjustments: str = ""  # what was done to the draws after sampling

    @abstractmethod
    def points(self, count: int, seed: int) -> list[dict[str, Floats]]:
        """Up to `count` draws from the posterior or near it, holding every free parameter, monitored or not."""

    @abstractmethod
    def evaluate(self, point: Point) -> Evaluation:
        """Evaluate at a point that holds every free parameter. Other entries are ignored."""

    def random_cells(self) -> Mapping[str, Booleans]:
        """The outputs that are still random once the parameters are fixed."""
        return {}

    def simulate(self, point: Point, nodes: Collection[str], count: int, seed: int) -> dict[str, Floats]:
        """Independent draws of some outputs at a point, shaped (draw, *node shape); none if that fails."""
        derived = self.evaluate(point).derived
        return {node: np.repeat(derived[node][None], count, axis=0) for node in nodes if node in derived}

    def limits(self, point: Point) -> Limits:
        """Where the parameters' ranges seem to end. These only say where to evaluate, and prove nothing."""
        return {}

    def quicker(self) -> Density:
        """A stand-in for searching many points. What it finds is then put to this density."""
        return self

    def other_forms(self) -> Iterator[Density]:
        """The same model in other parameters, for a counterpart that is written in those."""
        return iter(())


def rounding_allowance(*log_densities: float) -> float:
    """How far apart two programs may put one log density. Their special functions differ in the last digits."""
    return 1e-8 + 1e-10 * max(map(abs, log_densities))


def nudges(vector: Floats, chosen: Booleans | bool = True) -> list[Floats]:
    """With the last digits changed, which shows how much of a difference rounding can explain."""
    # Towards a half, so that a probability stays one.
    step = _LAST_DIGITS * np.maximum(np.abs(vector), 1) * np.sign(0.5 - vector)
    step *= chosen & (vector != np.round(vector))
    sizes = np.random.default_rng(0).uniform(0.5, 1.5, (2, len(vector))) * [[1], [3]]
    return [vector + size * step for size in sizes]


def unequal_cells(a: Floats, b: Floats, share: float = NOISE_SHARE) -> Booleans:
    """Among the cells that both define. A node is often a difference of nearly equal numbers, so a gap below
    `share` of its largest cell does not count."""
    scale = np.max(np.abs(a), where=np.isfinite(a), initial=0)
    return np.asarray(~(np.isclose(a, b, rtol=1e-7, atol=1e-10 + share * scale) | np.isnan(a) | np.isnan(b)))


def chosen_draws(posterior: Mapping[str, Floats], count: int, seed: int) -> list[dict[str, Floats]]:
    """Some draws of all the nodes, chosen at random."""
    if not posterior:
        return [{} for _ in range(count)]
    chains, draws = next(iter(posterior.values())).shape[:2]
    chosen = np.random.default_rng(seed).permutation(chains * draws)[:count]
    return [{node: np.array(values[divmod(i, draws)]) for node, values in posterior.items()} for i in chosen]


def covers(posterior: Mapping[str, Floats], free: Mapping[str, Booleans]) -> bool:
    """Whether every free cell was recorded."""
    return all(
        node in posterior and not np.isnan(posterior[node][0, 0][cells]).any() for node, cells in free.items()
    )
