"""Nodes as flat columns under R's names, such as `d[2]` or `r_study[A,Intercept]`, and back again."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge.arrays import Array, Floats
from bridge.errors import InputError

# For each dimension of a node, the names of its positions; None where they are numbered from 1.
type AxisLabels = Sequence[Sequence[str] | None]

_ELEMENT = re.compile(r"(?P<node>[^\[]+)\[(?P<indices>.*)\]", re.DOTALL)
_MAX_CELLS_PER_COLUMN = 1000


@dataclass(frozen=True)
class Columns:
    """Scalar quantities: their names, and for each a (chain, draw) view into its node."""

    names: list[str]
    views: list[Array]

    def stack(self, which: slice | Sequence[int] = slice(None)) -> Floats:
        """A copy shaped (quantity, chain, draw), as the diagnostics take it."""
        chosen = self.views[which] if isinstance(which, slice) else [self.views[i] for i in which]
        return np.array(chosen, dtype=float)


def axis_names(shape: Sequence[int], labels: AxisLabels | None) -> list[Sequence[str]]:
    given = labels or [None] * len(shape)
    return [names or [str(i + 1) for i in range(size)] for size, names in zip(shape, given, strict=True)]


def node_columns(name: str, draws: Array, labels: AxisLabels | None) -> Columns:
    """The node's elements, first index fastest as in R. Holes (never defined, so always NaN) are left out."""
    if draws.ndim == 2:
        return Columns([name], [draws])
    columns = Columns([], [])
    starts_missing = np.isnan(draws[0, 0])
    axes = axis_names(draws.shape[2:], labels)
    for backwards in itertools.product(*(range(len(axis)) for axis in reversed(axes))):
        index = backwards[::-1]
        place: tuple[Any, ...] = (..., *index)
        view = draws[place]
        if not (starts_missing[index] and np.isnan(view).all()):
            columns.names.append(f"{name}[{','.join(axis[i] for axis, i in zip(axes, index, strict=True))}]")
            columns.views.append(view)
    return columns


def split_element(name: str) -> tuple[str, list[str]]:
    """`"d[2, 1]"` gives `("d", ["2", "1"])`; a plain name has no indices."""
    match = _ELEMENT.fullmatch(name.strip())
    if match is None:
        return name.strip(), []
    return match["node"].strip(), [index.strip() for index in match["indices"].split(",")]


def gather_nodes(names: Sequence[str], draws: Array) -> tuple[dict[str, Floats], dict[str, AxisLabels]]:
    """Nodes and their labels, from flat draws shaped (chain, draw, column). Absent cells become holes."""
    elements: dict[str, list[tuple[int, list[str]]]] = {}
    for column, name in enumerate(names):
        node, indices = split_element(name)
        elements.setdefault(node, []).append((column, indices))
    nodes: dict[str, Floats] = {}
    labels: dict[str, AxisLabels] = {}
    for node, entries in elements.items():
        keys = [tuple(indices) for _, indices in entries]
        if len(set(keys)) < len(keys) or len({len(key) for key in keys}) > 1:
            raise InputError(f"The columns of '{node}' repeat a name or differ in their number of indices.")
        axes = [_axis(texts) for texts in zip(*keys, strict=True)]
        shape = [max(positions) + 1 for positions, _ in axes]
        if np.prod(shape, dtype=float) > _MAX_CELLS_PER_COLUMN * max(len(keys), 100):
            raise InputError(f"'{node}' has {len(keys)} columns, but their indices imply the shape {shape}.")
        nodes[node] = _node(
            draws, [column for column, _ in entries], [positions for positions, _ in axes], shape
        )
        if any(axis_labels for _, axis_labels in axes):
            labels[node] = [axis_labels for _, axis_labels in axes]
    return nodes, labels


def _node(draws: Array, columns: list[int], positions: list[list[int]], shape: list[int]) -> Floats:
    """A view where the columns are the whole node in R's order, as they nearly always are."""
    cells = np.ravel_multi_index(positions, shape, order="F") if shape else np.zeros(1, int)
    if len(cells) == np.prod(shape) and (cells == np.subtract(columns, columns[0])).all():
        return node_view(draws[:, :, columns[0] : columns[-1] + 1].astype(float, copy=False), shape)
    node = np.full((*draws.shape[:2], *shape), np.nan)
    places: tuple[Any, ...] = (..., *positions)
    node[places] = draws[:, :, columns]
    return node


def node_view(columns: Floats, shape: Sequence[int]) -> Floats:
    """One node from its (chain, draw, cell) columns, which run first index fastest in R and in Stan."""
    backwards = columns.reshape(*columns.shape[:2], *shape[::-1])
    return backwards.transpose(0, 1, *range(len(shape) + 1, 1, -1))


def gather_brms_nodes(names: list[str], draws: Array) -> tuple[dict[str, Floats], dict[str, AxisLabels]]:
    """A group's level may be a number or hold a comma, so it stands aside while the nodes are gathered."""
    levels: dict[str, str] = {}

    def stand_in(name: str) -> str:
        found = re.fullmatch(r"(r_[^\[]+)\[(.*),([^,]*)\]", name, re.DOTALL)
        return (
            f"{found[1]}[{levels.setdefault(found[2], f'level{len(levels)}')},{found[3]}]" if found else name
        )

    nodes, labels = gather_nodes([stand_in(name) for name in names], np.asarray(draws))
    real: Mapping[str, str] = {key: level for level, key in levels.items()}
    for node in (node for node in labels if node.startswith("r_")):
        labels[node] = [[real[key] for key in labels[node][0] or ()], *labels[node][1:]]
    return nodes, labels


def _axis(texts: Sequence[str]) -> tuple[list[int], list[str] | None]:
    """Each column's position along one axis, and the axis's labels unless they count from 1."""
    if all(re.fullmatch(r"[1-9][0-9]{0,8}", text) for text in texts):
        return [int(text) - 1 for text in texts], None
    positions: Mapping[str, int] = {text: i for i, text in enumerate(dict.fromkeys(texts))}
    return [positions[text] for text in texts], list(positions)
