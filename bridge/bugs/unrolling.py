"""Turn a statement's loops into rows, and its expressions into terms over all the rows at once."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bridge.arrays import Integers
from bridge.bugs.algebra import Invalid, Untranslatable, call, comparison, evenly, pick, refer, require_even
from bridge.bugs.calls import CALLS, check_size, dropped, matrix_product
from bridge.bugs.densities import DENSITY_CALLS
from bridge.bugs.statements import Loop, Statement, one_line
from bridge.bugs.terms import Constant, Term, Variable, by_row, collapsed, number, references
from bridge.errors import suggestion
from bridge.syntax.tree import Binary, Call, Expression, Group, Index, Name, Number, Unary

_CALLS = DENSITY_CALLS | CALLS
_OF_OTHER_MODULES = ("mexp",)


@dataclass(frozen=True)
class Rows:
    """Instances of a statement: the value of each loop's counter in each."""

    variables: Mapping[str, Variable]
    counters: Mapping[str, Integers]
    count: int = 1

    def take(self, rows: Integers) -> Self:
        return replace(self, counters={name: at[rows] for name, at in self.counters.items()}, count=len(rows))

    def term(self, node: Expression) -> Term:
        match node:
            case Number(value):
                return number(value)
            case Name(name) if name in self.counters:
                values = collapsed(self.counters[name]).astype(float)
                return Constant(values, name if len(values) > 1 else "")
            case Name() | Index():
                return self._reference(node)
            case Group(inner) | Unary("+", inner):
                return self.term(inner)
        term = self._computed(node)
        return replace(term, label=one_line(node.span)) if isinstance(term, Constant) and term.label else term

    def _computed(self, node: Expression) -> Term:
        match node:
            case Unary(operator, operand):
                return call("negative" if operator == "-" else operator, self.term(operand))
            case Binary(":"):
                first, lengths = self._range(node)
                require_even(lengths)
                if lengths[0] < 1:
                    raise Invalid(f"the range {one_line(node.span)} is empty in some rows.")
                check_size(len(first) * lengths[0])
                steps = np.arange(lengths[0], dtype=float)
                return Constant((first[:, None] + steps).reshape(len(first), *dropped(steps.shape)))
            case Binary("%*%", left, right):
                return matrix_product(self.term(left), self.term(right))
            case Binary(">=" | "<=" | "==" | "!=" as operator, left, right):
                return comparison(operator, self.term(left), self.term(right))
            case Binary(operator, left, right) if not operator.startswith("%"):
                return call("pow" if operator == "^" else operator, self.term(left), self.term(right))
            case Call(function) if function in _OF_OTHER_MODULES:
                raise Untranslatable(f"{function}() is not in JAGS's base and bugs modules.")
            case Call(function, arguments):
                if function not in _CALLS:
                    raise Invalid(f"'{function}' is not a function of JAGS.{suggestion(function, _CALLS)}")
                build, arity = _CALLS[function]
                if not arguments or len(arguments) != (arity or len(arguments)):
                    raise Invalid(f"{function}() takes {arity or 'one or more'} arguments.")
                return build(*self.arguments(node))
        raise Invalid(f"JAGS has no such expression as {one_line(node.span)}.")

    def arguments(self, node: Call) -> tuple[Term, ...]:
        if any(argument.keyword for argument in node.arguments):
            raise Invalid("arguments in JAGS have no names.")
        return tuple(self.term(argument.value) for argument in node.arguments)

    def wholes(self, node: Expression, what: str) -> Integers:
        """The value of something that the data must determine, shaped (row or 1, element)."""
        return _as_wholes(self.term(node), f"{what}, {one_line(node.span)},")

    def _range(self, node: Binary) -> tuple[Integers, Integers]:
        first, last = (self.wholes(end, "the end of a range") for end in (node.left, node.right))
        if first.shape[1] > 1 or last.shape[1] > 1:
            raise Invalid(f"the ends of {one_line(node.span)} must be single numbers.")
        return first[:, 0], np.maximum(last - first + 1, 0)[:, 0]

    def variable(self, name: str) -> Variable:
        if name not in self.variables:
            near = suggestion(name, self.variables).partition(" Choose")[0]
            raise Invalid(f"'{name}' is neither in the data nor defined in the model.{near}")
        return self.variables[name]

    def _reference(self, node: Name | Index) -> Term:
        variable = self.variable(node.name)
        indices = [None if index is None else self.term(index) for index in _indices(node, variable)]
        random = {axis: i for axis, i in enumerate(indices) if i is not None and not isinstance(i, Constant)}
        positions = [
            _as_wholes(index, f"an index of {node.name}") if isinstance(index, Constant) else None
            for index in indices
        ]
        cells = _cells(variable, positions)
        if not random:
            return refer(variable, _squeezed(cells), one_line(node.span))
        # The random axes go first, as one axis of candidates.
        position: Term = number(1)
        for number_of_axis, (axis, index) in enumerate(random.items()):
            if index.shape:
                raise Untranslatable(f"a whole vector of indices of {node.name} is random.")
            before = call("*", call("-", position, 1), variable.shape[axis]) if number_of_axis else number(0)
            position = call("+", before, index)
        cells = np.moveaxis(cells, [axis + 1 for axis in random], range(1, len(random) + 1))
        options, part = math.prod(cells.shape[1 : len(random) + 1]), cells.shape[len(random) + 1 :]
        candidates = refer(variable, cells.reshape(len(cells), options, *dropped(part)), one_line(node.span))
        return pick(candidates, position)

    def target_positions(self, node: Name | Index) -> list[Integers | None]:
        """Along each axis; None where the index is empty."""
        indices = node.indices if isinstance(node, Index) else ()
        return [None if index is None else self.wholes(index, "an index on the left") for index in indices]

    def target_cells(self, node: Name | Index) -> Integers:
        variable = self.variable(node.name)
        positions = self.target_positions(
            replace(node, indices=_indices(node, variable)) if isinstance(node, Index) else node
        )
        cells = _squeezed(_cells(variable, positions or [None] * len(variable.shape)))
        return np.broadcast_to(cells, (self.count, *cells.shape[1:]))

    def within(self, loop: Loop) -> Rows:
        """The rows of a statement one loop further in."""
        if isinstance(loop.over, Binary) and loop.over.operator == ":":
            first, lengths = (np.broadcast_to(part, self.count) for part in self._range(loop.over))
            check_size(lengths.sum(dtype=float))
            outer = np.repeat(np.arange(self.count), lengths)
            values = np.arange(len(outer)) + (first - (np.cumsum(lengths) - lengths))[outer]
        else:
            listed = self.wholes(loop.over, "the values of a loop")
            check_size(self.count * listed.shape[1])
            outer = np.repeat(np.arange(self.count), listed.shape[1])
            values = np.broadcast_to(listed, (self.count, listed.shape[1])).ravel()
        inner = self.take(outer)
        return replace(inner, counters={**inner.counters, loop.counter: values})


def rows_of(statement: Statement, variables: Mapping[str, Variable]) -> Iterator[Rows]:
    def unrolled(rows: Rows, loops: tuple[Loop, ...]) -> Iterator[Rows]:
        if rows.count and not loops:
            yield rows
        elif rows.count:
            for inner in evenly(rows, lambda group: group.within(loops[0])):
                yield from unrolled(inner, loops[1:])

    return unrolled(Rows(variables, {}), statement.loops)


def _indices(node: Name | Index, variable: Variable) -> tuple[Expression | None, ...]:
    if isinstance(node, Name):
        return (None,) * len(variable.shape)
    if len(node.indices) != len(variable.shape):
        raise Invalid(f"{node.name} has shape {variable.shape}, but {len(node.indices)} indices here.")
    return node.indices


def _as_wholes(term: Term, what: str) -> Integers:
    if not isinstance(term, Constant):
        unknown = next(read for read in references(term) if not read.variable.known[read.cells].all())
        cell = unknown.cells[~unknown.variable.known[unknown.cells]][0]
        name = unknown.variable.cell_name(cell)
        if unknown.variable.defined[cell]:
            raise Untranslatable(f"{what} depends on {name}, which is random.")
        raise Invalid(f"{what} depends on {name}, which is missing from the data.")
    rounded = np.round(term.values)
    if not (is_whole := (np.abs(term.values - rounded) < 1e-9) & (np.abs(rounded) < 2**31)).all():
        raise Invalid(f"{what} must be a whole number, but is {term.values[~is_whole][0]:g}.")
    return by_row(rounded).astype(np.int64)


def _cells(variable: Variable, positions: list[Integers | None]) -> Integers:
    """Shaped (row or 1, then one axis for each of the variable's)."""
    axes = [
        np.arange(1, n + 1)[None] if at is None else at
        for at, n in zip(positions, variable.shape, strict=True)
    ]
    check_size(max(map(len, axes)) * math.prod(at.shape[1] for at in axes))
    cells = np.zeros(1, np.int64)
    for number_of_axis, (at, size) in enumerate(zip(axes, variable.shape, strict=True)):
        if (is_outside := (at < 1) | (at > size)).any():
            raise Invalid(
                f"{variable.name} has shape {variable.shape}, so {at[is_outside][0]} is no index of it."
            )
        cells = cells[..., None] * size + (at - 1).reshape(len(at), *[1] * number_of_axis, -1)
    return cells


def _squeezed(cells: Integers) -> Integers:
    return cells.reshape(len(cells), *dropped(cells.shape[1:]))
