"""JAGS's functions as data: each one's value in NumPy, for what the data determine, and its text in Stan."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bridge.arrays import Array, Floats

# Stan's types. Every value is held flat, last index fastest; "wholes" is an array of integers.
type Kind = Literal["real", "vector", "matrix", "wholes"]
type Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Function:
    """`compute` takes and gives arrays whose first axis runs over the instances of a statement."""

    name: str
    compute: Callable[..., Array]
    stan: str  # a format, or empty where Stan has no way; a name that starts with jags_ is in library.stan
    arity: int = 1
    takes: tuple[Kind, ...] = ()  # empty for a function that works element by element
    gives: Kind = "real"
    is_vectorised: bool = True  # in Stan, if it works element by element
    is_stepped: bool = False  # has flat stretches, so that it can be exactly zero
    is_singular: bool = False  # is infinite or undefined somewhere
    wholes: tuple[int, ...] = ()  # the arguments that Stan needs as integers
    with_reals: str = ""  # a format for when any of those is not data, and so is held as a real
    sums_vectors: bool = False  # given vectors, Stan's function returns the sum of its values
    is_random: bool = False
    definition: str = ""  # of a Stan function that `stan` calls

    @property
    def is_elementwise(self) -> bool:
        return not self.takes


def never(*arguments: Floats) -> Floats:
    raise AssertionError("Only Stan evaluates this function.")


def _special(name: str) -> Callable[[Floats], Floats]:
    def compute(x: Floats) -> Floats:
        from scipy import special

        return np.asarray(getattr(special, name)(x))

    return compute


def _phi(x: Floats) -> Floats:
    """Where this rounds to 0 or 1, JAGS moves it inwards, so that no outcome of a probit is impossible."""
    p = _special("ndtr")(x)
    return np.where(np.isinf(x), p, np.where(x < -37.5193, 2.0**-52, np.minimum(p, 1 - 2.0**-52)))


def _times(a: Floats, b: Floats) -> Floats:
    """JAGS makes any product with zero zero, so that x * log(x) is defined there."""
    return np.where((a == 0) | (b == 0), 0.0, a * b)


def _pick(candidates: Floats, position: Floats, size: Floats | None = None) -> Floats:
    options = candidates.reshape(len(position), -1, 1 if size is None else int(size[0]))
    is_valid = (position >= 1) & (position <= options.shape[1]) & (position == np.round(position))
    chosen = options[np.arange(len(position)), np.where(is_valid, position, 1).astype(int) - 1]
    return np.where(is_valid[:, None], chosen, np.nan)


def _inverse(matrices: Floats) -> Floats:
    try:
        return np.asarray(np.linalg.inv(matrices), float)
    except np.linalg.LinAlgError:
        return np.full(matrices.shape, np.nan)


def _order(x: Floats) -> Array:
    return np.argsort(x, axis=1, kind="stable") + 1


def _interpolate(at: Floats, x: Floats, y: Floats) -> Floats:
    return np.array([np.interp(*row) for row in zip(at, x, y, strict=True)])


def _indicator(name: str, compute: Callable[..., Array], stan: str, arity: int = 2) -> Function:
    # These are written with step(), which is 1 from 0 up. Stan's comparisons give integers, which would
    # divide as integers, and stanli is ten times slower on a branch.
    return Function(name, compute, stan, arity, is_vectorised=False, is_stepped=True)


def _within(name: str, least: int, most: float) -> str:
    """NaN outside a function's domain, as in JAGS. Stan's error there would lose the whole draw."""
    return f"({name}(fmin(fmax({{0}}, {least}), {most})) + 0 * log(1 + floor(fmin({{0}} - ({least}), {most} - {{0}}))))"


_BOUNDED_INVERSES = {
    "cosh": "(acosh(fmax({0}, 1)) + 0 * log(floor(fmin({0}, 2))))",
    "tanh": _within("atanh", -1, 1),
}
_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_VECTOR: tuple[Kind, ...] = ("vector",)

_OPERATORS = [
    Function("+", np.add, "{} + {}", 2),
    Function("-", np.subtract, "{} - {}", 2),
    Function("*", _times, "{} * {}", 2),
    Function("/", np.divide, "{} / {}", 2),
    Function("negative", np.negative, "-{}"),
    _indicator(">=", np.greater_equal, "step({} - {})"),
    _indicator("<=", np.less_equal, "step({1} - {0})"),
    _indicator("<", np.less, "(1 - step({} - {}))"),
    _indicator(">", np.greater, "(1 - step({1} - {0}))"),
    _indicator("==", np.equal, "(step({0} - {1}) * step({1} - {0}))"),
    _indicator("&&", np.logical_and, "(1 - step(-fmin(abs({}), abs({}))))"),
    _indicator("||", np.logical_or, "(1 - step(-abs({}) - abs({})))"),
    _indicator("!", np.logical_not, "step(-abs({}))", 1),
]
# Those that users call with the same name and arguments.
_PLAIN = [
    Function("abs", np.abs, "abs({})"),
    Function("exp", np.exp, "exp({})"),
    Function("log", np.log, "log({})", is_singular=True),
    Function("sqrt", np.sqrt, "sqrt({})", is_singular=True),
    Function("pow", np.power, "pow({}, {})", 2),
    Function("logit", lambda p: np.log(p) - np.log(1 - p), "logit({})", is_singular=True),
    Function("ilogit", lambda x: 1 / (1 + np.exp(-x)), "inv_logit({})"),
    Function("probit", _special("ndtri"), _within("inv_Phi", 0, 1), is_singular=True),
    Function("phi", _phi, "fmin(Phi({}), 1 - 2^-52)"),
    Function("cloglog", lambda p: np.log(-np.log(1 - p)), "log(-log(1 - {}))", is_singular=True),
    Function("icloglog", lambda x: 1 - np.exp(-np.exp(x)), "inv_cloglog({})"),
    Function("loggam", _special("gammaln"), "lgamma({})", is_singular=True),
    Function("trunc", np.trunc, "trunc({})", is_stepped=True),
    *(Function(name, getattr(np, name), f"{name}({{}})") for name in _TRIGONOMETRIC),
    *(
        Function(f"arc{name}", getattr(np, f"arc{name}"), _BOUNDED_INVERSES.get(name, f"a{name}({{}})"))
        for name in _TRIGONOMETRIC
    ),
    _indicator("step", lambda x: x >= 0, "step({})", 1),
    _indicator("equals", lambda a, b: np.abs(a - b) < 2.0**-48, "(1 - step(abs({} - {}) - 2^-48))"),
    Function("ifelse", np.where, "({} != 0 ? {} + 0.0 : {})", 3, is_vectorised=False, is_stepped=True),
    Function("inprod", np.vecdot, "dot_product({}, {})", 2, _VECTOR * 2),
    Function("mean", lambda x: x.mean(axis=1), "mean({})", 1, _VECTOR),
    Function("sd", lambda x: x.std(axis=1, ddof=1), "sd({})", 1, _VECTOR),
    Function("sort", np.sort, "sort_asc({})", 1, _VECTOR, "vector"),
    Function("order", _order, "jags_order({})", 1, _VECTOR, "vector"),
    Function("rank", lambda x: _order(_order(x)), "jags_rank({})", 1, _VECTOR, "vector"),
    Function("inverse", _inverse, "inverse({})", 1, ("matrix",), "matrix"),
    Function("logdet", lambda m: np.linalg.slogdet(m)[1], "jags_logdet({})", 1, ("matrix",)),
    Function("interp.lin", _interpolate, "jags_interp_lin({}, {}, {})", 3, ("real", "vector", "vector")),
    Function(
        "dinterval",
        lambda t, cuts: (t[:, None] > cuts).sum(axis=1),
        "jags_interval({}, {})",
        2,
        ("real", "vector"),
        is_stepped=True,
    ),
]
# What the other calls are built from.
_PARTS = [
    _indicator("is_defined", lambda x: ~np.isnan(x), "step(fmax({0}, -1) - fmin({0}, 1))", 1),
    # The second factor is often undefined where the first is 0, and its gradient would be NaN.
    Function("times", _times, "({0} == 0 ? 0.0 : jags_times({0}, {1}))", 2, is_vectorised=False),
    Function("square", np.square, "square({})"),
    Function("inv_sqrt", lambda x: 1 / np.sqrt(x), "inv_sqrt({})"),
    # 0 above zero, and -inf at it. Unlike step(), these take vectors.
    Function("log_is_positive", lambda x: np.log(x > 0), "log(ceil(fmin({}, 1)))", is_singular=True),
    Function("floor", np.floor, "floor({})", is_stepped=True),
    Function("fmax", np.maximum, "fmax({}, {})", 2, is_stepped=True),
    Function("fmin", np.minimum, "fmin({}, {})", 2, is_stepped=True),
    Function("sum", lambda x: x.sum(axis=1), "sum({})", 1, _VECTOR),
    Function("prod", lambda x: x.prod(axis=1), "prod({})", 1, _VECTOR),
    Function("max", lambda x: x.max(axis=1), "max({})", 1, _VECTOR, is_stepped=True),
    Function("min", lambda x: x.min(axis=1), "min({})", 1, _VECTOR, is_stepped=True),
    Function("append", lambda a, b: np.hstack([a, b]), "append_row({}, {})", 2, _VECTOR * 2, "vector"),
    Function(
        "gather",
        lambda x, at: np.take_along_axis(x, at.astype(int) - 1, axis=1),
        "({})[{}]",
        2,
        ("vector", "wholes"),
        "vector",
    ),
    Function("transpose", np.matrix_transpose, "({})'", 1, ("matrix",), "matrix"),
    Function("symmetric", lambda m: (m + m.mT) / 2, "jags_symmetric({})", 1, ("matrix",), "matrix"),
    Function("matrix_matrix", np.matmul, "({} * {})", 2, ("matrix", "matrix"), "matrix"),
    Function("matrix_vector", lambda m, v: m @ v[..., None], "({} * {})", 2, ("matrix", "vector"), "vector"),
    Function("vector_matrix", lambda v, m: v[:, None] @ m, "({}' * {})'", 2, ("vector", "matrix"), "vector"),
    # An index that the data do not determine: one element of the candidates, or one part of a given size.
    Function("pick", _pick, "jags_pick({}, {})", 2, ("vector", "real")),
    Function(
        "pick_part", _pick, "jags_pick_part({}, {}, {})", 3, ("vector", "real", "real"), "vector", wholes=(2,)
    ),
    Function("log_diff_exp", lambda a, b: a + np.log(-np.expm1(b - a)), "log_diff_exp({}, {})", 2),
    Function("log_sum_exp", lambda x: np.logaddexp.reduce(x, axis=1), "log_sum_exp({})", 1, _VECTOR),
    Function("draw_case", never, "categorical_rng(softmax({}))", 1, _VECTOR, is_random=True),
]

FUNCTIONS = {function.name: function for function in (*_OPERATORS, *_PLAIN, *_PARTS)}
PLAIN_CALLS = {function.name: function for function in _PLAIN} | {
    f"a{name}": FUNCTIONS[f"arc{name}"] for name in _TRIGONOMETRIC
}
