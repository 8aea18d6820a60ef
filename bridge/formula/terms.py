"""R's formula algebra: the right side of a formula as an ordered list of terms.

`a * b - 1 + (1 | g)` has no intercept, the terms (a), (b) and (a, b), and one bar, `1 | g`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from bridge.formula.calls import literal_number, match_arguments, ungrouped
from bridge.syntax.tree import Binary, Call, Expression, Group, Name, Number, String, Unary

type Term = tuple[Expression, ...]

MAX_TERMS = 2000


@dataclass(frozen=True)
class Terms:
    intercept: bool
    terms: tuple[Term, ...]  # main effects first, then pairs, and so on
    offsets: tuple[Expression, ...] = ()
    bars: tuple[Binary, ...] = ()

    @property
    def variables(self) -> list[Expression]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))


def expand(node: Expression, dot: Sequence[str] = ()) -> Terms:
    """`dot` names the columns that a full stop stands for."""
    expansion = _Expansion(dot)
    found = sorted(expansion.terms(node, adding=True), key=len)
    variables = list(expansion.positions)
    terms, offsets, bars = [], [], []
    for term in (tuple(variables[i] for i in sorted(positions)) for positions in found):
        special = next((variable for variable in term if _is_bar(variable) or _is_offset(variable)), None)
        if special is not None and len(term) > 1:
            raise special.span.error("this cannot be part of an interaction. Add it with '+'.")
        if isinstance(special, Call):
            offsets.append(match_arguments(special, ["object"], required=1)["object"])
        elif isinstance(special, Binary):
            bars.append(special)
        else:
            terms.append(term)
    # brms hands R the sorted terms a second time, so that `b:a + a` gives `a:b`.
    rank = {variable: i for i, variable in enumerate(dict.fromkeys(v for term in terms for v in term))}
    ordered = tuple(tuple(sorted(term, key=rank.__getitem__)) for term in terms)
    return Terms(expansion.intercept, ordered, tuple(offsets), tuple(bars))


def _is_bar(node: Expression) -> bool:
    return isinstance(node, Binary) and node.operator in ("|", "||")


def _is_offset(node: Expression) -> bool:
    return isinstance(node, Call) and node.function == "offset"


type _Sets = list[frozenset[int]]


class _Expansion:
    """A term is the set of its variables' positions, in order of first appearance."""

    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.intercept = True
        self.positions: dict[Expression, int] = {}

    def terms(self, node: Expression, adding: bool) -> _Sets:
        match node:
            case Number(0.0 | 1.0):
                self.intercept = bool(node.value) == adding
                return []
            case Number() | String():
                raise node.span.error(
                    "a term cannot be a constant, other than 0 or 1. Use I() for arithmetic."
                )
            case Group(inner) | Unary("+", inner):
                return self.terms(inner, adding)
            case Unary("-", operand):
                self.terms(operand, not adding)
                return []
            case Binary("-", left, right):
                kept, removed = self.terms(left, adding), set(self.terms(right, not adding))
                return [term for term in kept if term not in removed]
            case Binary("^", left, right):
                return self._power(node, self.terms(left, adding), literal_number(ungrouped(right)))
            case Binary("+" | ":" | "*" | "/" | "%in%", left, right):
                return _combined(node, self.terms(left, adding), self.terms(right, adding))
            case Binary("~") | Unary("~"):
                raise node.span.error("a formula has one '~'. Put further formulas in bf(), with commas.")
            case Name("."):
                if not self.dot:
                    raise node.span.error("'.' stands for no column here.")
                return [self._variable(Name(column, node.span)) for column in self.dot]
        return [self._variable(node)]

    def _variable(self, node: Expression) -> frozenset[int]:
        return frozenset([self.positions.setdefault(node, len(self.positions))])

    def _power(self, node: Binary, base: _Sets, power: float | None) -> _Sets:
        if power is None or power < 1 or not power.is_integer():
            raise node.right.span.error("the power of terms must be a whole number. Use I() for arithmetic.")
        result = base
        for _ in range(min(int(power), len(base)) - 1):
            result = _products(node, base, result)
        return result


def _products(node: Binary, left: _Sets, right: _Sets) -> _Sets:
    products: dict[frozenset[int], None] = {}
    for first in left:
        products |= dict.fromkeys(first | second for second in right)
        _check_count(node, len(products))
    return list(products)


def _combined(node: Binary, left: _Sets, right: _Sets) -> _Sets:
    match node.operator:
        case "+":
            terms = left + right
        case ":":
            terms = _products(node, left, right)
        case "*":
            terms = left + right + _products(node, left, right)
        case "/":
            terms = left + _products(node, [frozenset().union(*left)], right)
        case _:
            terms = _products(node, left, [frozenset().union(*right)])
    if node.operator != "+" and not (left and right):
        raise node.span.error(f"'{node.operator}' needs variables on both sides. Use I() for arithmetic.")
    distinct = list(dict.fromkeys(terms))
    _check_count(node, len(distinct))
    return distinct


def _check_count(node: Binary, count: int) -> None:
    if count > MAX_TERMS:
        raise node.span.error(f"this expands to more terms than the limit of {MAX_TERMS:,}.")
