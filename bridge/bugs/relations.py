"""A relation is a statement, or some of its rows, with every index resolved."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bridge.arrays import Booleans, Integers
from bridge.bugs.algebra import Invalid, Untranslatable, evenly, rebuilt, without_void_products
from bridge.bugs.distributions import Bounds, Distribution
from bridge.bugs.statements import Statement, refusal
from bridge.bugs.terms import Cells, Term, by_row, references, take


@dataclass(frozen=True, eq=False)
class Relation:
    """Without a distribution its one term is the target's value; without a target, a part of the density."""

    statement: Statement
    count: int
    target: Cells | None
    terms: tuple[Term, ...]
    distribution: Distribution | None = None
    truncation: Bounds = (None, None)
    censoring: Bounds = (None, None)  # the target lies above the one end, and at or below the other
    role: str = ""  # what we made of the statement, for the program's comments

    @property
    def value(self) -> Term:
        return self.terms[0]

    @property
    def node(self) -> Cells:
        assert self.target is not None
        return self.target

    @property
    def is_censored(self) -> bool:
        return self.censoring != (None, None)

    def reads(self) -> Iterator[Cells]:
        for term in (*self.terms, *self.truncation, *self.censoring):
            if term is not None:
                yield from references(term)

    def mapped(self, change: Callable[[Term], Term]) -> Self:
        def ends(bounds: Bounds) -> Bounds:
            lower, upper = (None if end is None else change(end) for end in bounds)
            return lower, upper

        terms = tuple(map(change, self.terms))
        return replace(self, terms=terms, truncation=ends(self.truncation), censoring=ends(self.censoring))

    def take(self, rows: Integers) -> Self:
        target = None if self.target is None else replace(self.target, cells=self.target.cells[rows])
        return replace(self.mapped(lambda term: take(term, rows)), count=len(rows), target=target)

    def where(self, chosen: Booleans) -> list[Self]:
        """The chosen rows as one relation, or as none."""
        if not chosen.any():
            return []
        return [self if chosen.all() else self.take(np.flatnonzero(chosen))]

    def rows_with(self, marked: Booleans) -> Booleans:
        """The rows whose target has a cell that is marked."""
        return np.asarray(by_row(marked[self.node.cells]).any(axis=1))

    def defining(self, target: Cells | None, value: Term, role: str = "") -> Relation:
        """Another relation over the same rows."""
        return Relation(self.statement, self.count, target, (value,), role=role)

    def split[T](self, build: Callable[[Relation], T]) -> list[T]:
        """Build from the rows in as few groups as will do, using all that is known by now."""

        def simplest(term: Term) -> Term:
            return without_void_products(rebuilt(term))

        with reporting(self.statement):
            return list(evenly(self, lambda rows: build(rows.mapped(simplest))))


@contextmanager
def reporting(statement: Statement) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise statement.span.error(str(error)) from None
    except Untranslatable as error:
        raise refusal(statement.span, str(error)) from None
