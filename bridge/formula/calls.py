"""Reading R calls: matching arguments to their names, taking literal values, and refusing by name."""

from collections.abc import Sequence

from bridge.errors import InputError, UnsupportedError, suggestion
from bridge.syntax.parser import Parser
from bridge.syntax.source import Source, Span, plain_text
from bridge.syntax.tree import Binary, Call, Expression, Group, Name, Number, String, Unary

TRUTHS = {"TRUE": True, "T": True, "FALSE": False, "F": False}
ADVICE = 'Use engine="r", which runs brms itself and returns the same Result.'
MAX_CHARACTERS = 100_000


def parse_pasted(text: object, what: str) -> Expression:
    """One R expression. The assignment that it was copied with, as in `priors <- c(...)`, is dropped."""
    if not isinstance(text, str):
        raise InputError(f"The {what} must be text, written as in R, not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The {what} is longer than the limit of {MAX_CHARACTERS:,} characters.")
    parser = Parser(Source(plain_text(text), what))
    if parser.peek().kind == "name" and parser.peek(1).text == "<-":
        parser.position += 2
    expression = parser.expression()
    parser.expect_end()
    return expression


def unsupported(span: Span, what: str) -> UnsupportedError:
    return UnsupportedError(span.describe(f"{what} is not supported by this engine. {ADVICE}"))


def match_arguments(call: Call, names: Sequence[str], required: int = 0) -> dict[str, Expression]:
    """The call's arguments by name, matched as in R: keywords first, then the rest in order."""
    matched: dict[str, Expression] = {}
    for argument in call.arguments:
        if argument.keyword is None:
            continue
        if argument.keyword not in names:
            hint = suggestion(argument.keyword, names)
            raise argument.value.span.error(f"{call.function}() has no argument '{argument.keyword}'.{hint}")
        if argument.keyword in matched:
            raise argument.value.span.error(f"'{argument.keyword}' is given twice.")
        matched[argument.keyword] = argument.value
    free = [name for name in names if name not in matched]
    unnamed = [argument.value for argument in call.arguments if argument.keyword is None]
    if len(unnamed) > len(free):
        raise unnamed[len(free)].span.error(f"{call.function}() has too many arguments.")
    matched |= zip(free, unnamed, strict=False)
    for name in names[:required]:
        if name not in matched:
            raise call.span.error(f"{call.function}() needs its argument '{name}'.")
    return matched


def flag(node: Expression | None, default: bool) -> bool:
    if node is None:
        return default
    if isinstance(node, Name) and node.name in TRUTHS:
        return TRUTHS[node.name]
    raise node.span.error("expected TRUE or FALSE.")


def word(node: Expression) -> str:
    """A string, or a bare name standing for one, as in `link = log`."""
    match node:
        case String(text) | Name(text):
            return text
    raise node.span.error("expected a name.")


def literal_number(node: Expression) -> float | None:
    match node:
        case Number(value):
            return value
        case Unary("-", Number(value)):
            return -value
    return None


def summands(node: Expression) -> list[Expression]:
    match node:
        case Binary("+", left, right):
            return summands(left) + summands(right)
    return [node]


def ungrouped(node: Expression) -> Expression:
    while isinstance(node, Group):
        node = node.inner
    return node
