"""Put relations in an order in which each cell is defined before it is read, and follow that order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from bridge.arrays import Array, Booleans, Integers
from bridge.bugs.relations import Relation
from bridge.bugs.terms import Cells, Variable, by_row


class Batch(NamedTuple):
    """Rows of one relation that do not depend on each other."""

    relation: Relation
    rows: Integers

    def of(self, reference: Cells) -> Integers:
        """The cells that these rows refer to, shaped (row or 1, cell)."""
        return by_row(reference.cells[self.rows] if reference.varies else reference.cells)


class Stage(NamedTuple):
    """One relation, or those of a recursion such as a Markov trace."""

    relations: list[Relation]
    batches: list[Batch]
    is_recursive: bool


class CellMap(dict[Variable, Array]):
    """A value for every cell of every variable."""

    def __init__(self, initial: bool | int) -> None:
        super().__init__()
        self.initial = initial

    def __missing__(self, variable: Variable) -> Array:
        return self.setdefault(variable, np.full(variable.size, self.initial))

    def by_name(self) -> dict[str, Array]:
        return {variable.name: cells.reshape(variable.node_shape) for variable, cells in self.items()}


def masks(nodes: Iterable[Cells]) -> dict[str, Booleans]:
    """The cells of each variable, by its name and in its shape."""
    marked = CellMap(False)
    for node in nodes:
        marked[node.variable][node.cells] = True
    return marked.by_name()


def components(needs: Sequence[set[int]]) -> list[list[int]]:
    """The strongly connected components, each after those that it needs, and else in the given order."""
    labels = list(range(len(needs)))
    while True:
        merged: dict[int, set[int]] = {label: set() for label in labels}
        for position, label in enumerate(labels):
            merged[label] |= {labels[other] for other in needs[position]} - {label}
        sorter = TopologicalSorter(merged)
        try:
            sorter.prepare()
            break
        except CycleError as error:
            cycle = set(error.args[1])
            labels = [min(cycle) if label in cycle else label for label in labels]
    members, ordered = defaultdict(list), []
    ready: list[int] = []
    for position, label in enumerate(labels):
        members[label].append(position)
    while ready := sorted([*ready, *sorter.get_ready()], reverse=True):
        sorter.done(label := ready.pop())
        ordered.append(members[label])
    return ordered


def schedule(relations: Sequence[Relation]) -> list[Stage]:
    # A statement is ordered as a whole where it can be, for it may have thousands of ragged parts.
    parts = defaultdict(list)
    for relation in relations:
        parts[relation.statement, relation.role, relation.node.variable].append(relation)
    groups, writers = list(parts.values()), CellMap(-1)
    for position, group in enumerate(groups):
        for relation in group:
            writers[relation.node.variable][relation.node.cells] = position
    needs = [
        {int(i) for relation in group for read in relation.reads() for i in _writers_of(read, writers)}
        for group in groups
    ]
    stages = []
    for members in components(needs):
        chosen = [relation for position in members for relation in groups[position]]
        if len(members) > 1 or members[0] in needs[members[0]]:
            stages.append(Stage(chosen, _row_by_row(chosen), True))
        else:
            stages += [Stage([r], [Batch(r, np.arange(r.count))], False) for r in chosen]
    return stages


def _writers_of(read: Cells, writers: CellMap) -> Integers:
    return np.flatnonzero(np.bincount(writers[read.variable][read.cells].ravel() + 1)[1:])


def _row_by_row(relations: list[Relation]) -> list[Batch]:
    starts = np.cumsum([0, *(relation.count for relation in relations)])
    writers = CellMap(-1)
    for relation, start in zip(relations, starts, strict=False):
        writers[relation.node.variable][by_row(relation.node.cells)] = (
            start + np.arange(relation.count)[:, None]
        )
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for relation, start in zip(relations, starts.tolist(), strict=False):
        found = [by_row(writers[read.variable][read.cells]) for read in relation.reads()]
        inside = [np.broadcast_to(w, (relation.count, w.shape[1])) for w in found if (w >= 0).any()]
        for row, needed in enumerate(np.hstack([np.full((relation.count, 1), -1), *inside]).tolist()):
            sorter.add(start + row, *(set(needed) - {-1}))
    try:
        sorter.prepare()
    except CycleError as error:
        owner = int(np.searchsorted(starts, error.args[1][0], side="right")) - 1
        node, row = relations[owner].node, error.args[1][0] - starts[owner]
        name = node.variable.cell_name(by_row(node.cells)[row, 0])
        raise relations[owner].statement.span.error(f"{name} depends on itself.") from None
    batches = []
    while ready := sorter.get_ready():
        sorter.done(*ready)
        rows = np.sort(ready)
        owners = np.searchsorted(starts, rows, side="right") - 1
        batches += [Batch(relations[i], rows[owners == i] - starts[i]) for i in sorted(set(owners.tolist()))]
    return batches


def batches(relations: Sequence[Relation]) -> Iterator[Batch]:
    return (batch for stage in schedule(relations) for batch in stage.batches)


def ancestors(relations: Sequence[Relation], wanted: Iterable[Cells]) -> CellMap:
    """Mark the wanted cells, and all that the relations compute them from."""
    marked = CellMap(False)
    for reference in wanted:
        marked[reference.variable][reference.cells] = True
    for batch in reversed(list(batches(relations))):
        node = batch.relation.node
        is_wanted = marked[node.variable][batch.of(node)].any(axis=1)
        if is_wanted.any():
            chosen = batch._replace(rows=batch.rows[is_wanted])
            for read in batch.relation.reads():
                marked[read.variable][chosen.of(read)] = True
    return marked


def descendants(relations: Sequence[Relation], sources: Iterable[Cells]) -> CellMap:
    """Mark the sources, and all that the relations compute from them."""
    marked = CellMap(False)
    for source in sources:
        marked[source.variable][source.cells] = True
    for batch in batches(relations):
        node = batch.relation.node
        marked[node.variable][batch.of(node)[reads_any(batch, marked)]] = True
    return marked


def reads_any(batch: Batch, marked: CellMap) -> Booleans:
    found = np.zeros(len(batch.rows), bool)
    for read in batch.relation.reads():
        found |= marked[read.variable][batch.of(read)].any(axis=1)
    return found


def restricted(relations: Iterable[Relation], marked: CellMap) -> list[Relation]:
    """The rows that define a marked cell."""
    return [part for r in relations for part in r.where(r.rows_with(marked[r.node.variable]))]
