"""The calls that users write, checked and built from the functions of `functions.py`."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from bridge.arrays import Integers
from bridge.bugs.algebra import Invalid, Untranslatable, call, comparison, require_even
from bridge.bugs.functions import PLAIN_CALLS, Function, Shape
from bridge.bugs.terms import Constant, Term, by_row, number

MAX_CELLS = 20_000_000


def dropped(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def size_of(term: Term) -> int:
    return math.prod(term.shape)


def is_square(term: Term) -> bool:
    return not term.shape or (len(term.shape) == 2 and term.shape[0] == term.shape[1])


def check_size(cells: float) -> None:
    if cells > MAX_CELLS:
        raise Invalid(f"this needs {cells:,.0f} cells, past the limit of {MAX_CELLS:,}.")


def matrix_product(left: Term, right: Term) -> Term:
    ranks = (len(left.shape), len(right.shape))
    if ranks == (0, 0):
        return call("*", left, right)
    names = {(1, 1): "inprod", (2, 1): "matrix_vector", (1, 2): "vector_matrix", (2, 2): "matrix_matrix"}
    if ranks not in names or left.shape[-1] != right.shape[0]:
        raise Invalid(f"shapes {left.shape} and {right.shape} cannot be multiplied as matrices.")
    return call(names[ranks], left, right, shape=left.shape[:-1] + right.shape[1:])


def _reduction(name: str, pairwise: str, *arguments: Term) -> Term:
    parts = [call(name, argument) if argument.shape else argument for argument in arguments]
    return reduce(partial(call, pairwise), parts)


def _transposed(term: Term) -> Term:
    if len(term.shape) > 2:
        raise Invalid("this takes a vector or a matrix.")
    return call("transpose", term, shape=term.shape[::-1]) if len(term.shape) == 2 else term


def _gathered(term: Term, positions: Integers) -> Term:
    if len(positions) == 1:
        return call("pick", term, float(positions[0] + 1))
    return call(
        "gather", term, Constant(positions[None].astype(float) + 1, "positions"), shape=(len(positions),)
    )


def _combined(*arguments: Term) -> Term:
    if len(arguments) == 1:
        return _repeated(arguments[0], Constant(np.ones(1)))
    if len(arguments) > 2:  # by halves, so that a long c() is not a deep one
        half = len(arguments) // 2
        return _combined(_combined(*arguments[:half]), _combined(*arguments[half:]))
    # JAGS runs through a matrix by columns.
    return call("append", *map(_transposed, arguments), shape=(sum(map(size_of, arguments)),))


def _repeated(term: Term, times: Term) -> Term:
    if not isinstance(times, Constant):
        raise Untranslatable("the length of rep() is random.")
    require_even(times.values)
    counts = by_row(times.values)[0]
    if len(counts) not in (1, size_of(term)) or not (counts >= 0).all() or not counts.any():
        raise Invalid("rep() takes one positive count, or one for each element.")
    check_size(np.broadcast_to(counts, size_of(term)).sum())
    if len(term.shape) < 2 and (counts == 1).all():
        return term
    positions, whole = np.arange(size_of(term)), counts.astype(int)
    return _gathered(
        _transposed(term), np.repeat(positions, whole) if times.shape else np.tile(positions, whole)
    )


def _rounded(term: Term) -> Term:
    return call("floor", call("+", term, 0.5))  # halves go up in JAGS, and away from zero in Stan


def _rounded_to(term: Term, digits: Term) -> Term:
    scale = call("pow", 10, digits)
    scaled = call("*", term, scale)
    up = _rounded(scaled)
    # Unlike round(), this takes halves to the even side.
    is_odd = call("-", up, call("*", 2, call("floor", call("/", up, 2))))
    return call("/", call("-", up, call("fmin", is_odd, call("==", call("-", up, scaled), 0.5))), scale)


def _dimensions(term: Term) -> Term:
    return Constant(np.array([term.shape if len(term.shape) > 1 else size_of(term)], float))


def _plain(function: Function, *arguments: Term) -> Term:
    for argument, kind in zip(arguments, function.takes, strict=False):
        if (kind == "real" and argument.shape) or (kind == "matrix" and not is_square(argument)):
            raise Invalid(f"{function.name}() cannot take an array of shape {argument.shape} here.")
        if function.gives == "vector" and len(argument.shape) > 1:
            raise Invalid(f"{function.name}() takes a vector.")
    vectors = {a.shape for a, kind in zip(arguments, function.takes, strict=False) if kind == "vector"}
    if len(vectors) > 1:
        raise Invalid(f"these arrays differ in shape: {' and '.join(map(str, sorted(vectors)))}.")
    if function.gives != "real" and not arguments[0].shape:
        return call("sum", call(function.name, *arguments, shape=(1,)))
    return call(function.name, *arguments)


# Each with its number of arguments, or None for any.
CALLS: dict[str, tuple[Callable[..., Term], int | None]] = {
    **{name: (partial(_plain, function), function.arity) for name, function in PLAIN_CALLS.items()},
    "sum": (partial(_reduction, "sum", "+"), None),
    "dsum": (lambda *terms: reduce(partial(call, "+"), terms), None),
    "prod": (partial(_reduction, "prod", "*"), None),
    "max": (partial(_reduction, "max", "fmax"), None),
    "min": (partial(_reduction, "min", "fmin"), None),
    "c": (_combined, None),
    "rep": (_repeated, 2),
    "t": (_transposed, 1),
    "step": (partial(comparison, "step"), 1),
    "round": (_rounded, 1),
    "dround": (_rounded_to, 2),
    "length": (lambda term: number(size_of(term)), 1),
    "dim": (_dimensions, 1),
    "logfact": (lambda term: call("loggam", call("+", term, 1)), 1),
}
