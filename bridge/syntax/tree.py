"""Parsed expressions. Two nodes are equal when they say the same thing, wherever they were typed."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bridge.syntax.source import Span


@dataclass(frozen=True, slots=True)
class Number:
    value: float
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class String:
    value: str
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Name:
    name: str
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Group:
    """Parentheses. They are kept because they carry meaning in a formula."""

    inner: Expression
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Unary:
    operator: str
    operand: Expression
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Binary:
    operator: str
    left: Expression
    right: Expression
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Argument:
    keyword: str | None
    value: Expression


@dataclass(frozen=True, slots=True)
class Call:
    function: str
    arguments: tuple[Argument, ...]
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Index:
    """`name[i, ]`. An empty index is None."""

    name: str
    indices: tuple[Expression | None, ...]
    span: Span = field(compare=False, repr=False)


type Expression = Number | String | Name | Group | Unary | Binary | Call | Index


def children(node: Expression) -> tuple[Expression, ...]:
    match node:
        case Group(inner) | Unary(_, inner):
            return (inner,)
        case Binary(_, left, right):
            return (left, right)
        case Call(_, arguments):
            return tuple(argument.value for argument in arguments)
        case Index(_, indices):
            return tuple(index for index in indices if index is not None)
    return ()


def walk(node: Expression) -> Iterator[Expression]:
    """The node and all below it, in reading order."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending.extend(reversed(children(current)))
