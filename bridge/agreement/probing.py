"""Evaluate two densities at the same points, and find where they part."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bridge.agreement.pairing import Layout, NameMapping, spelling
from bridge.arguments import as_list
from bridge.arrays import Floats, Integers
from bridge.result.density import Density, Evaluation, rounding_allowance, unequal_cells

_WIDENINGS = (3, 2, 1.5, 1.2)
# A probability within exp(-25) of 1 has lost most of its digits, which no two programs lose alike.
_DEEPEST_DROP = 25.0
# Multiples that take a parameter past any bound that people write, however far from the posterior.
_STRETCHES = (1e9, 1e4, 300.0, 10.0, 0.1, 1e-4, 1e-9, -1.0, -1e4)
_MOST_NODES = 60


class Probe(NamedTuple):
    kind: str  # "posterior", "wider" or "bounds"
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
        lost_digits = 4e-16 * np.exp(np.clip(self.drop(base), 0, _DEEPEST_DROP)) * (self.kind == "wider")
        return bool(abs(self.gap(base)) > rounding_allowance(*values) + lost_digits)


@dataclass
class Prober:
    """Vectors are in the coordinates of `a`; `order` gives those of `b`."""

    a: Density
    b: Density
    order: Integers
    mapping: NameMapping

    def __post_init__(self) -> None:
        self.layouts = Layout(self.a.free), Layout(self.b.free)
        self.nodes = np.array(self.layouts[0].nodes, str)

    def at(self, vector: Floats, kind: str) -> Probe:
        first, second = self.layouts
        return Probe(
            kind,
            vector,
            self.a.evaluate(first.point(vector)),
            self.b.evaluate(second.point(vector[self.order])),
        )

    def posterior(self, count: int, seed: int) -> list[Probe]:
        """At points from both sides, less those that their own side cannot evaluate."""
        first, second = self.layouts
        of_a = [self.at(first.vector(point), "posterior") for point in self.a.points(count, seed)]
        of_b = [
            self.at(second.vector(point)[np.argsort(self.order)], "posterior")
            for point in self.b.points(count, seed + 1)
        ]
        return [p for p in of_a if np.isfinite(p.a.log_density)] + [
            p for p in of_b if np.isfinite(p.b.log_density)
        ]

    def wider(self, probes: list[Probe]) -> Iterator[tuple[Probe, Probe]]:
        """Each point moved away from their centre, which keeps sums and symmetries; and where it came from."""
        vectors = np.array([probe.vector for probe in probes])
        is_count = (vectors == np.round(vectors)).all(axis=0)
        for probe in probes:
            step = np.where(is_count, 0, probe.vector - vectors.mean(axis=0))
            for factor in _WIDENINGS:
                moved = self.at(probe.vector + (factor - 1) * step, "wider")
                if not (moved.is_finite or moved.is_one_sided):
                    continue
                if (
                    not moved.departs_from(probe)
                    or moved.drop(probe) <= _DEEPEST_DROP
                    or _breaks_one_bound(moved)
                ):
                    yield moved, probe
                    break

    def bounds(self, base: Probe) -> Iterator[tuple[str, Probe]]:
        """Points that one side allows, and that lie outside a parameter's own range on the other."""
        point = self.layouts[0].point(base.vector)
        for node in list(point)[:_MOST_NODES]:
            values = base.vector[self.nodes == node]
            if (values == np.round(values)).all() or _is_constrained(point[node]):
                continue
            for stretch in _STRETCHES:
                probe = self.at(np.where(self.nodes == node, base.vector * stretch, base.vector), "bounds")
                if _breaks_one_bound(probe):
                    yield node, probe
                    break

    def involved(self, base: Probe, other: Probe) -> list[str]:
        """The nodes whose move alone, from one point towards the other, parts the densities."""
        nodes = list(self.layouts[0].free)[:_MOST_NODES]
        moved = (
            self.at(np.where(self.nodes == node, other.vector, base.vector), other.kind) for node in nodes
        )
        return [node for node, probe in zip(nodes, moved, strict=True) if probe.departs_from(base)]

    def shared_nodes(self, probe: Probe) -> dict[str, bool]:
        """For each deterministic node that both sides have, whether it differs here."""
        theirs: Mapping[str, Floats] = {spelling(name): value for name, value in probe.b.derived.items()}
        found = {}
        for name, value in probe.a.derived.items():
            others = self.mapping.get(name, name)
            names = [spelling(other) for other in as_list(others)]
            if all(other in theirs for other in names):
                other = np.concatenate([np.ravel(theirs[other].T) for other in names])
                ours = np.ravel(value.T)
                ours = ours if len(ours) == len(other) else ours[~np.isnan(ours)]
                if len(ours) and not np.isnan(other).all():
                    found[name] = len(ours) != len(other) or bool(unequal_cells(ours, other).any())
        return found


def _breaks_one_bound(probe: Probe) -> bool:
    return probe.is_one_sided and (probe.a.breaks_bounds or probe.b.breaks_bounds)


def _is_constrained(values: Floats) -> bool:
    """Shares that sum to 1, or a symmetric matrix. JAGS does not check these, where Stan does."""
    sums = (np.nansum(values, axis=axis) for axis in range(values.ndim))
    is_symmetric = (
        values.ndim > 1 and values.shape[-1] == values.shape[-2] > 1 and np.allclose(values, values.mT)
    )
    return is_symmetric or (values.size > 1 and any(np.isclose(total, 1).any() for total in sums))
