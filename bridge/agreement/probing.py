"""Evaluate two densities at the same points, and find where they part."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from bridge.agreement.pairing import Layout
from bridge.arrays import Booleans, Floats, Integers
from bridge.errors import BridgeError
from bridge.result.density import (
    OUT_OF_BOUNDS,
    ROUNDING_ROOM,
    Density,
    Evaluation,
    Point,
    nudges,
    rounding_allowance,
)

_WIDENINGS = (3, 2, 1.5, 1.2)
# A probability within exp(-25) of 1 has lost most of its digits, which no two programs lose alike.
DEEPEST_DROP = 25.0
# Multiples that take a parameter past any bound that people write, however far from the posterior.
_STRETCHES = (1e9, 1e4, 300.0, 10.0), (-1e4, -1.0, 1e-9, 1e-4, 0.1)
_MOST_NODES = 60
_MOST_CELLS = 4


class Probe(NamedTuple):
    kind: str  # "posterior", "wider", "state", "threshold" or "bounds"
    vector: Floats
    a: Evaluation
    b: Evaluation

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite([self.a.log_density, self.b.log_density]).all())

    @property
    def is_one_sided(self) -> bool:
        return bool(np.isfinite(self.a.log_density) != np.isfinite(self.b.log_density))

    def drop(self, base: Probe) -> float:
        return min(base.a.log_density - self.a.log_density, base.b.log_density - self.b.log_density)

    def gap(self, base: Probe) -> float:
        return (self.a.log_density - self.b.log_density) - (base.a.log_density - base.b.log_density)

    def departs_from(self, base: Probe) -> bool:
        """Whether the two densities changed by other amounts on the way here."""
        if not self.is_finite:
            return self.is_one_sided
        values = (side.log_density for probe in (self, base) for side in (probe.a, probe.b))
        lost_digits = 4e-16 * np.exp(np.clip(self.drop(base), 0, DEEPEST_DROP)) * (self.kind == "wider")
        return bool(abs(self.gap(base)) > rounding_allowance(*values) + lost_digits)


@dataclass
class Prober:
    """Vectors are in the coordinates of `a`; `order` gives those of `b`."""

    a: Density
    b: Density
    order: Integers

    def __post_init__(self) -> None:
        self.layouts = Layout(self.a.free), Layout(self.b.free)
        self.nodes = self.layouts[0].nodes

    def quicker(self) -> Prober:
        """The same coordinates, on densities that are quicker to evaluate."""
        stand_in = copy(self)
        stand_in.a, stand_in.b = self.a.quicker(), self.b.quicker()
        return stand_in

    def points(self, vector: Floats) -> tuple[Point, Point]:
        return self.layouts[0].point(vector), self.layouts[1].point(vector[self.order])

    def vector(self, side: int, point: Point) -> Floats:
        """Of a point of `a` (side 0) or of `b` (side 1)."""
        vector = self.layouts[side].vector(point)
        return vector[np.argsort(self.order)] if side else vector

    def at(self, vector: Floats, kind: str) -> Probe:
        first, second = self.points(vector)
        return Probe(kind, vector, self.a.evaluate(first), self.b.evaluate(second))

    def attempt(self, vector: Floats, kind: str) -> Probe | None:
        """For a point that may make no sense. JAGS does not compile an index that is out of range."""
        try:
            return self.at(vector, kind)
        except BridgeError:
            return None

    def posterior(self, draws: Sequence[Sequence[Point]]) -> list[Probe]:
        """At the draws of `a` and those of `b`, less those that their own side cannot evaluate."""
        probes = (
            (side, self.at(vector, "posterior"))
            for side, points in enumerate(draws)
            for point in points
            if np.isfinite(vector := self.vector(side, point)).all()
        )
        return [probe for side, probe in probes if np.isfinite((probe.a, probe.b)[side].log_density)]

    def nudged(self, probe: Probe, chosen: Booleans | bool = True) -> list[Probe]:
        return [self.at(vector, probe.kind) for vector in nudges(probe.vector, chosen)]

    def blur(self, probe: Probe, chosen: Booleans | bool = True) -> float:
        """The most that rounding can do to the log densities here. On a narrow spike that is a lot."""
        changes = [
            abs(after.log_density - before.log_density)
            for nudged in self.nudged(probe, chosen)
            for after, before in ((nudged.a, probe.a), (nudged.b, probe.b))
        ]
        return ROUNDING_ROOM * max(filter(np.isfinite, changes), default=0.0)

    def parts(self, probe: Probe, base: Probe) -> bool:
        """Whether the densities part on the way from `base`, by more than the rounding of what was moved."""
        if not (probe.is_finite and probe.departs_from(base)):
            return probe.is_one_sided
        is_moved = probe.vector != base.vector
        return abs(probe.gap(base)) > self.blur(probe, is_moved) + self.blur(base, is_moved)

    def wider(
        self, probes: Sequence[Probe], factors: Sequence[float] = _WIDENINGS, most: int | None = None
    ) -> Iterator[tuple[Probe, Probe]]:
        """Each point moved away from their centre, which keeps sums and symmetries; and where it came from."""
        vectors = np.array([probe.vector for probe in probes])
        is_count = (vectors == np.round(vectors)).all(axis=0)
        for probe in probes[:: -(-len(probes) // (most or len(probes)))]:
            step = np.where(is_count, 0, probe.vector - vectors.mean(axis=0))
            for factor in factors:
                moved = self.attempt(probe.vector + (factor - 1) * step, "wider")
                if not (moved and (moved.is_finite or moved.is_one_sided)):
                    continue
                if (
                    not moved.departs_from(probe)
                    or moved.drop(probe) <= DEEPEST_DROP
                    or _breaks_one_bound(moved)
                ):
                    yield moved, probe
                    break

    def bounds(self, base: Probe) -> Iterator[tuple[str, Probe]]:
        """Points that one side allows, and that lie outside a parameter's own range on the other."""
        point, limits = self.points(base.vector)[0], self.limits(base)
        for number, node in enumerate(point):
            values = base.vector[self.nodes == node]
            is_count = bool((values == np.round(values)).all())
            if not is_count and is_constrained(point[node]):
                continue
            is_own = self.nodes == node
            probes = chain(
                self._beside_limits(base, limits, is_own, is_count),
                self._stretched(base, is_own) if number < _MOST_NODES and not is_count else (),
            )
            for probe in probes:
                if _breaks_one_bound(probe) or (probe.is_one_sided and probe.drop(base) < DEEPEST_DROP):
                    yield node, probe
                    break

    def _stretched(self, base: Probe, is_own: Booleans) -> Iterator[Probe]:
        """From far out inwards. A range has no gaps, so all is allowed inside a point that both allow."""
        for stretches in _STRETCHES:
            for stretch in stretches:
                if probe := self.attempt(np.where(is_own, base.vector * stretch, base.vector), "bounds"):
                    yield probe
                    if probe.is_finite:
                        break

    def _beside_limits(
        self, base: Probe, limits: Floats, is_own: Booleans, is_count: bool
    ) -> Iterator[Probe]:
        """Near the posterior the data can rule out a limit on both sides. Coefficients near zero seldom do."""
        is_coefficient = np.isinf(limits).all(axis=(0, 1)) & (base.vector != np.round(base.vector))
        neutral = np.where(is_coefficient & ~is_own, base.vector / 1000, base.vector)
        for cell, value in _unlike_limits(base.vector, limits, np.flatnonzero(is_own), is_count):
            for origin in (base.vector, neutral):
                probe = self.attempt(np.where(np.arange(len(origin)) == cell, value, origin), "bounds")
                if probe and (probe.is_finite or probe.is_one_sided):
                    yield _blaming_limits(probe, (value < limits[:, 0, cell]) | (value > limits[:, 1, cell]))
                    break

    def limits(self, probe: Probe) -> Floats:
        """Where the ranges seem to end, shaped (side, end, coordinate)."""
        return np.array([self._limits(side, point) for side, point in enumerate(self.points(probe.vector))])

    def _limits(self, side: int, point: Point) -> Floats:
        """The lower end of each coordinate, and the upper one."""
        limits, free = (self.a, self.b)[side].limits(point), self.layouts[side].free
        ends = {node: limits.get(node, np.full((2, *cells.shape), np.nan)) for node, cells in free.items()}
        return np.array([self.vector(side, {node: both[i] for node, both in ends.items()}) for i in (0, 1)])

    def involved(self, base: Probe, other: Probe) -> dict[str, Probe]:
        """The nodes whose move alone, from one point towards the other, parts the densities."""
        moved = (
            (node, self.at(np.where(self.nodes == node, other.vector, base.vector), other.kind))
            for node in list(self.layouts[0].free)[:_MOST_NODES]
        )
        return {node: probe for node, probe in moved if self.parts(probe, base)}


def _unlike_limits(
    base: Floats, limits: Floats, cells: Integers, is_count: bool
) -> Iterator[tuple[int, float]]:
    """Where the sides' limits (side, end, coordinate) are not alike, one cell just inside and outside each."""
    is_unlike = ~np.isclose(limits[0][:, cells], limits[1][:, cells], rtol=1e-6, atol=0)
    for end, unlike in enumerate(is_unlike):
        _, kinds = np.unique(np.nan_to_num(limits[:, end, cells[unlike]]), axis=1, return_index=True)
        for cell in cells[unlike][kinds[:_MOST_CELLS]]:
            for limit in (limit for limit in limits[:, end, cell] if np.isfinite(limit)):
                step = 1e-7 * (abs(limit) or abs(base[cell]))
                for value in np.round(limit) + np.arange(-1, 2) if is_count else (limit - step, limit + step):
                    yield cell, value


def _blaming_limits(probe: Probe, is_outside: Booleans) -> Probe:
    """JAGS gives no cause for a density of zero. Just outside a side's own limit, that is the cause."""
    a, b = (
        OUT_OF_BOUNDS if outside and side.log_density == -np.inf else side
        for side, outside in zip((probe.a, probe.b), is_outside, strict=True)
    )
    return probe._replace(a=a, b=b)


def _breaks_one_bound(probe: Probe) -> bool:
    return probe.is_one_sided and (probe.a.breaks_bounds or probe.b.breaks_bounds)


def is_constrained(values: Floats) -> bool:
    """Shares that sum to 1, or a symmetric matrix. JAGS does not check these, where Stan does."""
    sums = (np.nansum(values, axis=axis) for axis in range(values.ndim))
    is_symmetric = (
        values.ndim > 1 and values.shape[-1] == values.shape[-2] > 1 and np.allclose(values, values.mT)
    )
    return is_symmetric or (values.size > 1 and any(np.isclose(total, 1).any() for total in sums))
