"""Pair the free parameters of two densities, so that a point of one becomes a point of the other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.arguments import as_list
from bridge.arrays import Array, Booleans, Floats, Integers
from bridge.errors import listing
from bridge.result.columns import split_element
from bridge.result.density import Point

type NameMapping = Mapping[str, str | Sequence[str]]
type Free = Mapping[str, Booleans]


class Unpaired(Exception):
    """The two sides have other parameters. The message says which."""


@dataclass(frozen=True)
class Layout:
    """Some cells, such as the free ones, as one vector: node by node, with the first index fastest as in R."""

    free: Free

    def __post_init__(self) -> None:
        object.__setattr__(self, "free", {node: np.asarray(cells) for node, cells in self.free.items()})

    @cached_property
    def nodes(self) -> Array:
        """The node of each coordinate."""
        return np.repeat(np.array(list(self.free), str), [int(cells.sum()) for cells in self.free.values()])

    @cached_property
    def _places(self) -> dict[str, Floats]:
        return self.point(np.arange(len(self.nodes), dtype=float))

    def vector(self, point: Point) -> Floats:
        parts = (np.reshape(point[node], cells.shape).T[cells.T] for node, cells in self.free.items())
        return np.concatenate([np.empty(0), *parts])

    def point(self, vector: Floats) -> dict[str, Floats]:
        point, start = {}, 0
        for node, cells in self.free.items():
            point[node] = np.full(cells.shape, np.nan)
            point[node].T[cells.T] = vector[start : (start := start + int(cells.sum()))]
        return point

    def coordinates(self, name: str) -> Integers:
        """Of a node or of one element; none where it is not free."""
        node, indices = (name, []) if name in self.free else split_element(name)
        if node not in self.free or not all(index.isdecimal() for index in indices):
            return np.empty(0, np.int64)
        places = self._places[node]
        position = tuple(int(index) - 1 for index in indices)
        shape = places.shape or (1,)
        if indices and (
            len(position) != len(shape) or not all(0 <= i < n for i, n in zip(position, shape, strict=True))
        ):
            return np.empty(0, np.int64)
        chosen = np.ravel(places.reshape(shape)[position].T)
        return np.asarray(chosen[~np.isnan(chosen)], np.int64)


def spelling(name: str) -> str:
    """Stan has no full stops in names, so `tau.b` is written `tau_b` there."""
    return name.replace(".", "_")


def paired(a: Layout, b: Layout, mapping: NameMapping) -> Integers:
    """For each coordinate of `b`, that of `a`."""
    nodes_a, nodes_b = a.nodes, b.nodes
    order = np.full(len(nodes_b), -1)

    def pair(name: str, others: Sequence[str]) -> None:
        first, second = a.coordinates(name), np.concatenate([b.coordinates(other) for other in others])
        if len(first) and len(second) and len(first) != len(second):
            raise Unpaired(
                f"{name} has {len(first)} free elements in a, and {listing(others)} {len(second)} in b."
            )
        if len(first) == len(second):
            order[second] = first

    for name, others in mapping.items():
        pair(name, as_list(others))
    mapped_a, mapped_b = set(nodes_a[order[order >= 0]]), set(nodes_b[order >= 0])
    spelt = {spelling(node): node for node in b.free if node not in mapped_b}
    for node in (node for node in a.free if node not in mapped_a and spelling(node) in spelt):
        pair(node, [node if node in b.free else spelt[spelling(node)]])
    only_a = dict.fromkeys(np.delete(nodes_a, order[order >= 0]).tolist())
    only_b = dict.fromkeys(nodes_b[order < 0].tolist())
    if only_a or only_b or len(nodes_a) != len(nodes_b):
        sides = [
            f"only {side} has {listing(names)}" for side, names in (("a", only_a), ("b", only_b)) if names
        ]
        raise Unpaired(f"The free parameters do not pair up: {'; '.join(sides) or 'one is mapped twice'}.")
    return order
