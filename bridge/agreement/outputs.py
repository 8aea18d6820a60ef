"""Pair what two models compute or draw from their parameters, cell by cell."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bridge.agreement.pairing import Layout, NameMapping, spelling
from bridge.arguments import as_list
from bridge.arrays import Booleans, Floats, Integers
from bridge.result.columns import split_element
from bridge.result.density import NOISE_SHARE, Density, Evaluation, unequal_cells


class Outputs:
    """One side's outputs as one vector, with what some evaluations show of each cell."""

    def __init__(self, density: Density, evaluations: Sequence[Evaluation]) -> None:
        random = density.random_cells()
        shapes = {node: np.shape(value) for found in evaluations for node, value in found.derived.items()}
        shapes |= {node: cells.shape for node, cells in random.items()}
        self.density = density
        self.layout = Layout({node: np.ones(shape, bool) for node, shape in shapes.items()})
        values = np.array([self.vector(found.derived) for found in evaluations])
        self.is_random = self.vector(random) == 1
        self.is_free = self.vector(density.free) == 1
        self.is_defined = ~np.isnan(values).all(axis=0) | self.is_random
        # Such as the reference level d[1] <- 0, or the observed part of an outcome with gaps.
        self.is_filler = (values == values[0]).all(axis=0) & ~self.is_random
        for node in shapes:
            cells = self.layout.coordinates(node)
            self.is_filler[cells] &= (self.is_free | self.is_random)[cells].any()

    def vector(self, values: Mapping[str, Floats] | Mapping[str, Booleans]) -> Floats:
        parts = (
            np.ravel(np.transpose(values[node])) if node in values else np.full(cells.size, np.nan)
            for node, cells in self.layout.free.items()
        )
        return np.concatenate([np.empty(0), *parts])

    def selections(self, cells: Integers) -> Iterator[Integers]:
        """Those that a counterpart of another size may hold."""
        yield cells[self.is_defined[cells]]
        yield cells[self.is_defined[cells] & ~self.is_filler[cells]]

    def uncovered(self, names: Collection[str], compared: Sequence[Integers]) -> list[str]:
        """The nodes with a cell that is neither a parameter nor among those compared."""
        is_open = self.is_defined & ~self.is_free & ~self.is_filler
        for cells in compared:
            is_open[cells] = False
        places = {name: self.layout.coordinates(name) for name in names}
        return [
            name
            for name, cells in places.items()
            if is_open[cells].any() or not (self.is_defined[cells].any() or name in self.density.free)
        ]


@dataclass(frozen=True)
class Link:
    """The cells of a node or element of `a`, and those of `b` that should equal them."""

    name: str
    a: Integers
    b: Integers


class PairedOutputs:
    """Attributes
    ----------
    fixed : what the parameters determine on both sides.
    random : what is still random on either.
    misshapen : the nodes that both sides have, in sizes that do not pair up.
    """

    def __init__(self, a: Outputs, b: Outputs, mapping: NameMapping, names: Collection[str] | None) -> None:
        self.a, self.b = a, b
        self.fixed: list[Link] = []
        self.random: list[Link] = []
        self.misshapen: list[str] = []
        for link in self._candidates(mapping, names):
            options = [
                link,
                *(Link(link.name, cells, link.b) for cells in a.selections(link.a)),
                *(Link(link.name, link.a, cells) for cells in b.selections(link.b)),
            ]
            if (found := next((each for each in options if len(each.a) == len(each.b)), None)) is None:
                self.misshapen.append(link.name)
                continue
            is_shared = a.is_defined[found.a] & b.is_defined[found.b]
            is_random = a.is_random[found.a] | b.is_random[found.b]
            for links, chosen in ((self.fixed, is_shared & ~is_random), (self.random, is_shared & is_random)):
                if chosen.any():
                    links.append(Link(link.name, found.a[chosen], found.b[chosen]))

    def _candidates(self, mapping: NameMapping, names: Collection[str] | None) -> Iterator[Link]:
        a, b = self.a.layout, self.b.layout
        spelt = {spelling(node): node for node in b.free}
        taken = {other for others in mapping.values() for other in as_list(others)}
        mapped = {split_element(name)[0] for name in mapping}
        alike = {node: node if node in b.free else spelt.get(spelling(node), node) for node in a.free}
        pairs = {node: other for node, other in alike.items() if node not in mapped and other not in taken}
        for name, others in {**pairs, **mapping}.items():
            ours = a.coordinates(name)
            theirs = [b.coordinates(spelt.get(other, other)) for other in as_list(others)]
            if not all(map(len, theirs)) and name in alike:  # the mapping was for its free cells
                theirs = [b.coordinates(alike[name])]
            is_wanted = names is None or split_element(name)[0] in names
            if (
                is_wanted
                and self.a.is_defined[ours].any()
                and all(self.b.is_defined[t].any() for t in theirs)
            ):
                yield Link(name, ours, np.concatenate(theirs))

    def unequal(
        self, a: Evaluation, b: Evaluation, only_whole: bool = False, share: float = NOISE_SHARE
    ) -> list[str]:
        """The fixed outputs that differ. `only_whole` heeds only whole numbers, which rounding cannot part."""
        if not (a.derived and b.derived):
            return []
        ours, theirs = self.a.vector(a.derived), self.b.vector(b.derived)
        found = []
        for link in self.fixed:
            x, y = ours[link.a], theirs[link.b]
            if only_whole:
                is_unequal = (x != y) & _is_small_whole(x) & _is_small_whole(y)
            else:
                is_unequal = (
                    unequal_cells(x, y, share)
                    | (np.isnan(x) & np.isfinite(y))
                    | (np.isfinite(x) & np.isnan(y))
                )
            if is_unequal.any():
                found.append(link.name)
        return found


def _is_small_whole(values: Floats) -> Booleans:
    return np.asarray((values == np.round(values)) & (np.abs(values) < 1e6))
