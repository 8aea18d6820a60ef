"""Arithmetic on a Result's quantities, such as `exp(d[2] - d[3])`. The text is parsed, never run."""

import re
from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.errors import UnknownNameError, suggestion
from bridge.syntax.parser import R_GRAMMAR, Grammar, Parser
from bridge.syntax.source import Source, plain_text
from bridge.syntax.tree import Binary, Call, Expression, Group, Name, Number, Unary

type _Operators = Mapping[str, Callable[[Any, Any], Any]]

_ARITHMETIC: _Operators = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
COMPARISONS: _Operators = {"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal}
_LOGIC: _Operators = {**COMPARISONS, "==": np.equal, "&": np.logical_and, "|": np.logical_or}
_SIGNS = {sign: R_GRAMMAR.unary[sign] for sign in "+-"}
ARITHMETIC = Grammar({key: R_GRAMMAR.binary[key] for key in _ARITHMETIC}, _SIGNS)
WITH_LOGIC = Grammar({key: R_GRAMMAR.binary[key] for key in (*_ARITHMETIC, *_LOGIC)}, _SIGNS)

_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **{
        name: getattr(np, name)
        for name in ("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "abs", "tanh")
    },
    **dict.fromkeys(("plogis", "inv_logit", "inv_logit_scaled", "ilogit"), lambda x: 1 / (1 + np.exp(-x))),
    **dict.fromkeys(("qlogis", "logit", "logit_scaled"), lambda p: np.log(p / (1 - p))),
    "pnorm": np.vectorize(NormalDist().cdf),
}
# brms's names hold colons, and its indices are labels: `x:z`, `r_study[DEFLECT-III,cepd]`.
_COMPOUND_NAME = re.compile(r"`[^`]*`|(?<![\w.])(?:[^\W\d]|\.[^\W\d])[\w.:]*(?:\s*\[[^\]]*\])?")


def quantity_parser(text: str, what: str, grammar: Grammar) -> Parser:
    """A parser that reads each quantity's name, indices and all, as one token."""

    def quoted(name: re.Match[str]) -> str:
        return f"`{name[0]}`" if re.search(r"[:\[]|^_", name[0]) and name[0][0] != "`" else name[0]

    # `<-` in "x<-1" is a comparison, not an assignment.
    return Parser(Source(_COMPOUND_NAME.sub(quoted, plain_text(text)).replace("<-", "< -"), what), grammar)


@np.errstate(all="ignore")
def evaluate(
    node: Expression, lookup: Callable[[str], Floats], known: Mapping[Expression, float] | None = None
) -> Any:
    """The expression's value, given each name's, and those of any parts that are `known`."""
    if known and node in known:
        return np.float64(known[node])
    match node:
        case Number(value):
            return np.float64(value)
        case Name("Inf"):
            return np.float64(np.inf)
        case Name(name):
            try:
                values = lookup(name)
            except UnknownNameError as error:
                raise UnknownNameError(node.span.describe(str(error))) from None
            if np.ndim(values) > 1:
                raise node.span.error(f"'{name}' has several elements. Name one, such as {name}[1].")
            return values
        case Group(inner) | Unary("+", inner):
            return evaluate(inner, lookup, known)
        case Unary("-", operand):
            return -evaluate(operand, lookup, known)
        case Binary(operator, left, right):
            a, b = evaluate(left, lookup, known), evaluate(right, lookup, known)
            if operator in _ARITHMETIC:
                return _ARITHMETIC[operator](a, b)
            return np.where(np.isnan(a) | np.isnan(b), np.nan, _LOGIC[operator](a, b))
        case Call(function, _) if function not in _FUNCTIONS:
            raise node.span.error(f"'{function}' is not a known function.{suggestion(function, _FUNCTIONS)}")
        case Call(function, (argument,)):
            return _FUNCTIONS[function](evaluate(argument.value, lookup, known))
    raise node.span.error("use numbers, parameters, arithmetic and functions of one argument.")
