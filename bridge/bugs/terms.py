"""Expressions with their loops unrolled into arrays, and every index resolved to cells.

In `for (i in 1:3) { mu[i] <- a[g[i]] + b * x[i] }` the right side is one term for all three rows:

    Apply(+, Cells(a, [0, 0, 1]), Apply(*, Cells(b, [0]), Constant([1.2, 0.4, 3.0])))

The first axis of each array runs over rows. Where it has length 1, the term is the same in every row.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bridge.arrays import Array, Booleans, Floats, Integers
from bridge.bugs.functions import Function, Kind, Shape


class Variable:
    """A JAGS array, held flat with the last index fastest. A scalar has shape (1,)."""

    def __init__(self, name: str, shape: Shape, values: Floats | None = None) -> None:
        self.name, self.shape, self.size = name, shape, math.prod(shape)
        self.values: Floats = np.full(self.size, np.nan) if values is None else values.astype(float).ravel()
        self.known: Booleans = ~np.isnan(self.values)  # given in the data, or determined by them
        self.defined = np.zeros(self.size, bool)  # on the left of a statement
        self.can_be_infinite = False
        self.is_stepped = False
        self.is_by_case = False  # holds a value for each case of some summed-out nodes

    @property
    def node_shape(self) -> Shape:
        """As a Result has it."""
        return () if self.shape == (1,) else self.shape

    def cell_name(self, cell: int) -> str:
        position = ",".join(str(i + 1) for i in np.unravel_index(cell, self.shape))
        return f"{self.name}[{position}]" if self.node_shape else self.name


@dataclass(frozen=True, eq=False)
class Constant:
    values: Floats
    label: str = ""  # what the user wrote, from which the Stan datum takes its name
    is_by_case: bool = False
    lengths: Integers | None = None  # of each row, where vectors of several lengths are padded to one

    @property
    def shape(self) -> Shape:
        return self.values.shape[1:]

    @property
    def varies(self) -> bool:
        return len(self.values) > 1


@dataclass(frozen=True, eq=False)
class Cells:
    variable: Variable
    cells: Integers
    label: str = ""
    lengths: Integers | None = None

    @property
    def shape(self) -> Shape:
        return self.cells.shape[1:]

    @property
    def varies(self) -> bool:
        return len(self.cells) > 1


@dataclass(frozen=True, eq=False)
class Apply:
    function: Function
    arguments: tuple[Term, ...]
    shape: Shape
    varies: bool


type Term = Constant | Cells | Apply
type State = Mapping[Variable, Floats]


def number(value: float) -> Constant:
    return Constant(np.array([value], float))


def collapsed[A: Array](rows: A) -> A:
    """One row, if all are alike."""
    return rows[:1] if len(rows) > 1 and (rows == rows[0]).all() else rows  # type: ignore[return-value]


def take(term: Term, rows: Integers) -> Term:
    if not term.varies:
        return term
    if isinstance(term, Constant):
        return replace(term, values=collapsed(term.values[rows]))
    if isinstance(term, Cells):
        return replace(term, cells=collapsed(term.cells[rows]))
    arguments = [take(argument, rows) for argument in term.arguments]
    return replace(term, arguments=tuple(arguments), varies=any(a.varies for a in arguments))


def subterms(term: Term) -> Iterator[Term]:
    pending = [term]
    while pending:
        yield (current := pending.pop())
        if isinstance(current, Apply):
            pending.extend(reversed(current.arguments))


def references(term: Term) -> Iterator[Cells]:
    return (part for part in subterms(term) if isinstance(part, Cells))


def by_row[A: Array](array: A) -> A:
    """Shaped (rows, elements)."""
    return array.reshape(len(array), -1)  # type: ignore[return-value]


def known_rows(term: Term, count: int) -> Booleans:
    """The rows that the data determine."""
    known = np.ones(count, bool)
    for reference in references(term):
        known &= by_row(reference.variable.known[reference.cells]).all(axis=1)
    return known


def evaluate(term: Term, state: State) -> Floats:
    """The term's values, shaped (rows, *shape). A variable that `state` lacks has only its known cells."""
    if isinstance(term, Constant):
        return term.values
    if isinstance(term, Cells):
        return state.get(term.variable, term.variable.values)[term.cells]
    values = [evaluate(argument, state) for argument in term.arguments]
    rows = max(map(len, values))
    if term.function.is_elementwise:
        values = [v.reshape(v.shape + (1,) * (1 + len(term.shape) - v.ndim)) for v in values]
    else:
        values = [as_kind(v, kind, rows) for v, kind in zip(values, term.function.takes, strict=True)]
    with np.errstate(all="ignore"):
        return np.asarray(term.function.compute(*values), float).reshape(rows, *term.shape)


def as_kind(values: Floats, kind: Kind, rows: int) -> Floats:
    """With every row, and with the axes of the Stan type, though JAGS drops those of length 1."""
    if kind in ("vector", "wholes"):
        values = by_row(values)
    elif kind == "matrix" and values.ndim == 1:
        values = values[:, None, None]
    return np.broadcast_to(values, (rows, *values.shape[1:]))
