"""Build terms, working out at once whatever the data determine."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol, Self

import numpy as np

from bridge.arrays import Array, Integers
from bridge.bugs.functions import FUNCTIONS, Function, Shape
from bridge.bugs.terms import (
    Apply,
    Cells,
    Constant,
    Term,
    Variable,
    by_row,
    collapsed,
    evaluate,
    number,
    references,
    subterms,
)


class Uneven(Exception):
    """The rows of a statement need different terms. Those with equal keys can share one."""

    def __init__(self, keys: Array) -> None:
        self.keys = keys

    def groups(self) -> list[Integers]:
        labels = np.unique(by_row(self.keys), axis=0, return_inverse=True)[1].ravel()
        return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


class Divisible(Protocol):
    def take(self, rows: Integers) -> Self: ...


class Untranslatable(Exception):
    """JAGS allows this, but Stan cannot do it. Whoever knows its place in the source reports it."""


class Invalid(Exception):
    """JAGS too would reject this term. Whoever knows its place in the source reports it."""


def require_even(keys: Array) -> None:
    if len(collapsed(keys)) > 1:
        raise Uneven(keys)


def evenly[R: Divisible, T](rows: R, build: Callable[[R], T]) -> Iterator[T]:
    """Build from all the rows at once, or from each group of them that can share one term."""
    try:
        built = build(rows)
    except Uneven as uneven:
        for group in uneven.groups():
            yield from evenly(rows.take(group), build)
    else:
        yield built


def refer(variable: Variable, cells: Integers, label: str = "") -> Term:
    if variable.known[cells].all():
        return Constant(collapsed(variable.values[cells]), variable.name, variable.is_by_case)
    return Cells(variable, collapsed(cells), label)


def call(function: str | Function, *given: Term | float, shape: Shape | None = None) -> Term:
    """`shape` is needed where the function gives a vector or matrix unlike its first argument."""
    arguments = tuple(number(a) if isinstance(a, int | float) else a for a in given)
    function = FUNCTIONS[function] if isinstance(function, str) else function
    if function.is_elementwise:
        shapes = {argument.shape for argument in arguments} - {()}
        if len(shapes) > 1:
            raise Invalid(f"these arrays differ in shape: {' and '.join(map(str, sorted(shapes)))}.")
        shape = shapes.pop() if shapes else ()
    elif shape is None:
        shape = () if function.gives == "real" else arguments[0].shape
    term, name = Apply(function, arguments, shape, any(a.varies for a in arguments)), function.name
    if name in ("pick", "pick_part"):
        return _picked(term)
    constants = [argument for argument in arguments if isinstance(argument, Constant)]
    if len(constants) == len(arguments) and not function.is_random:
        labels = [constant.label for constant in constants if constant.label]
        label = f"{name}({', '.join(labels)})" if labels else ""
        return Constant(collapsed(evaluate(term, {})), label, any(c.is_by_case for c in constants))
    if name in ("*", "times"):
        return _product(term)
    if name == "ifelse":
        return _branch(term)
    if name == "pow" and is_number(arguments[1], 2):
        return call("square", arguments[0])
    if name in ("+", "-") and is_number(arguments[1], 0):
        return arguments[0]
    return arguments[1] if name == "+" and is_number(arguments[0], 0) else term


def pick(candidates: Term, position: Term) -> Term:
    """One entry along the candidates' first axis."""
    if part := candidates.shape[1:]:
        return call("pick_part", candidates, position, math.prod(part), shape=part)
    return call("pick", candidates, position)


def symmetric(matrix: Term) -> Term:
    """One triangle, mirrored. Stan wants the two to agree to 1e-8, which rounding breaks in large units."""
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        return matrix
    is_lower = np.tri(matrix.shape[0], dtype=bool)
    if isinstance(matrix, Cells):
        return replace(matrix, cells=np.where(is_lower, matrix.cells, matrix.cells.mT))
    if isinstance(matrix, Constant):
        roots = np.sqrt(np.abs(matrix.values.diagonal(axis1=1, axis2=2)))
        if (np.abs(matrix.values - matrix.values.mT) > 1e-7 * (1 + roots[:, None] * roots[..., None])).any():
            raise Invalid(f"{matrix.label or 'this matrix'} must be symmetric.")
        return replace(matrix, values=np.where(is_lower, matrix.values, matrix.values.mT))
    return call("symmetric", matrix)


def comparison(name: str, *arguments: Term) -> Term:
    """In JAGS nothing equals or exceeds an undefined value. Stan's step() of one is 1."""
    if name == "!=":
        return call("-", 1, comparison("==", *arguments))
    result = call(name, *arguments)
    for argument in arguments:
        if can_be_infinite(argument):
            result = call("fmin", result, call("is_defined", argument))
    return result


def choose(condition: Term, if_true: Term | float, if_false: Term | float) -> Term:
    """ifelse(), with no trace of a branch that no element takes."""
    if isinstance(condition, Constant) and condition.values.all() and not isinstance(if_true, int | float):
        return if_true
    return call("ifelse", condition, if_true, if_false)


def is_number(term: Term | None, value: float) -> bool:
    return isinstance(term, Constant) and term.values.shape == (1,) and term.values[0] == value


def rebuilt(term: Term) -> Term:
    """The term with the values of those cells that have become known."""
    if isinstance(term, Apply):
        return call(term.function, *map(rebuilt, term.arguments), shape=term.shape)
    return refer(term.variable, term.cells, term.label) if isinstance(term, Cells) else term


def without_void_products(term: Term) -> Term:
    """Zero, where the data make the whole term so. Its gradient could be NaN, as for a Poisson's mean."""

    def is_void(part: Term) -> Array:
        if isinstance(part, Apply) and part.function.name in ("*", "times") and not part.shape:
            return np.asarray(is_void(part.arguments[0]) | is_void(part.arguments[1]))
        return part.values == 0 if isinstance(part, Constant) else np.zeros(1, bool)

    if not isinstance(term, Apply) or not (void := is_void(term)).any():
        return term
    require_even(void)
    return number(0)


def can_be_infinite(term: Term) -> bool:
    for part in subterms(term):
        if isinstance(part, Constant):
            found = not np.isfinite(part.values).all()
        elif isinstance(part, Cells):
            found = part.variable.can_be_infinite
        elif part.function.name in ("/", "pow"):
            last = part.arguments[1]
            found = not isinstance(last, Constant) or bool(
                (
                    last.values == 0
                    if part.function.name == "/"
                    else (last.values < 0) | (last.values % 1 != 0)
                ).any()
            )
        else:
            found = part.function.is_singular
        if found:
            return True
    return False


def is_stepped(term: Term) -> bool:
    """Whether a term that the data do not determine may yet be exactly zero."""
    return any(
        part.function.is_stepped if isinstance(part, Apply) else part.variable.is_stepped
        for part in subterms(term)
        if not isinstance(part, Constant)
    )


def _product(term: Apply) -> Term:
    """In JAGS zero times infinity is zero, as `r * log(r / rhat)` needs where r is 0. In Stan it is NaN."""
    for factor, other in (term.arguments, term.arguments[::-1]):
        if is_number(factor, 1):
            return other
    needs_care = False
    for factor, other in (term.arguments, term.arguments[::-1]):
        if not isinstance(factor, Constant):
            needs_care |= is_stepped(factor) and can_be_infinite(other)
        elif (is_zero := factor.values == 0).any():
            # A coefficient shared by all rows is finite, or the other rows would be infinite.
            is_at_risk = can_be_infinite(other) and (other.varies or not factor.varies)
            # A case that a zero makes impossible must be a constant, for its gradient would be NaN.
            if (is_at_risk or factor.is_by_case) and not term.shape:
                require_even(is_zero)
                return Constant(np.zeros(1), "", factor.is_by_case)
            needs_care |= can_be_infinite(other) and bool(term.shape)
    if needs_care and can_be_infinite(term.arguments[0]) and not can_be_infinite(term.arguments[1]):
        term = replace(term, arguments=term.arguments[::-1])
    return replace(term, function=FUNCTIONS["times" if needs_care else "*"])


def _branch(term: Apply) -> Term:
    """The branch not taken is often undefined, so it must not be evaluated."""
    condition, if_true, if_false = term.arguments
    if isinstance(condition, Constant) and not condition.shape and if_true.shape == if_false.shape:
        require_even(condition.values != 0)
        return if_true if condition.values[0] else if_false
    return term


def _picked(term: Apply) -> Term:
    candidates, position = term.arguments[:2]
    if not isinstance(position, Constant):
        is_known: Array = np.ones(1, bool)
        for reference in references(position):
            is_known = is_known & by_row(reference.variable.known[reference.cells]).all(axis=1)
        require_even(is_known)
        return term
    count = candidates.shape[0] if candidates.shape else 1
    if (is_outside := ~np.isin(position.values, np.arange(1, count + 1))).any():
        raise Invalid(f"an index can be {position.values[is_outside][0]:g}, which is outside 1 to {count}.")
    if isinstance(candidates, Apply):
        return term
    options: Array = candidates.values if isinstance(candidates, Constant) else candidates.cells
    chosen = options.reshape(len(options), count, *term.shape)[
        np.arange(len(options)), position.values.astype(int) - 1
    ]
    if isinstance(candidates, Constant):
        return Constant(collapsed(chosen), candidates.label, position.is_by_case)
    return refer(candidates.variable, chosen, candidates.label)
