"""Parse a JAGS file into statements, each with the loops around it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bridge.errors import UnsupportedError
from bridge.syntax.parser import MAX_NESTING, R_GRAMMAR, Grammar, Parser
from bridge.syntax.source import Source, Span
from bridge.syntax.tree import Argument, Call, Expression, Index, Name, walk

# JAGS 4 binds as R does, so `1:k-1` is `(1:k) - 1`. It lacks these operators.
_GRAMMAR = Grammar(
    binary={operator: power for operator, power in R_GRAMMAR.binary.items() if operator not in "~|&"},
    unary={operator: power for operator, power in R_GRAMMAR.unary.items() if operator != "~"},
)
_INVERSE_LINKS = {"log": "exp", "logit": "ilogit", "probit": "phi", "cloglog": "icloglog"}


@dataclass(frozen=True)
class Loop:
    counter: str
    over: Expression


@dataclass(frozen=True, eq=False)
class Statement:
    """`target <- value`, with any link inverted onto the right, or `target ~ distribution T(bounds)`."""

    target: Name | Index
    value: Expression
    is_stochastic: bool
    loops: tuple[Loop, ...]
    span: Span
    bounds: tuple[Expression | None, Expression | None] = (None, None)
    has_winbugs_bounds: bool = False  # written I(,)

    @property
    def text(self) -> str:
        """On one line, without comments."""
        return one_line(self.span)

    def names_read(self) -> Iterator[str]:
        counters: set[str] = set()
        for loop in self.loops:
            yield from _variables(loop.over, counters)
            counters.add(loop.counter)
        indices = self.target.indices if isinstance(self.target, Index) else ()
        for expression in (self.value, *self.bounds, *indices):
            if expression is not None:
                yield from _variables(expression, counters)


@dataclass(frozen=True)
class Model:
    declarations: dict[str, Name | Index]
    data_block: list[Statement]
    statements: list[Statement]


def one_line(span: Span) -> str:
    return re.sub(r"\s+", " ", Source(span.text, "").code)


def refusal(span: Span, reason: str) -> UnsupportedError:
    """For what JAGS can run and Stan cannot."""
    return UnsupportedError(span.describe(f"cannot translate to Stan: {reason} Use engine='jags'."))


def _variables(expression: Expression, counters: set[str]) -> Iterator[str]:
    for node in walk(expression):
        if isinstance(node, Index) or (isinstance(node, Name) and node.name not in counters):
            yield node.name


def parse_model(source: Source) -> Model:
    return _ModelParser(source, _GRAMMAR).model()


class _ModelParser(Parser):
    def model(self) -> Model:
        declared = self.separated(self._node) if self.accept("var") else ()
        self.accept(";")
        data_block = self._block(()) if self.accept("data") else []
        self.expect("model")
        statements = self._block(())
        if self.peek().kind != "end":
            raise self.unexpected("the end of the model")
        return Model({node.name: node for node in declared}, data_block, statements)

    def _block(self, loops: tuple[Loop, ...]) -> list[Statement]:
        opening = self.expect("{")
        if len(loops) > MAX_NESTING:
            raise opening.span.error(f"nested more deeply than the limit of {MAX_NESTING}.")
        statements = []
        while not self.accept("}"):
            if self.peek().kind == "end":
                raise opening.span.error("this brace is never closed.")
            if self.accept("for"):
                statements += self._block((*loops, self._loop()))
            elif not self.accept(";"):
                statements.append(self._statement(loops))
        return statements

    def _loop(self) -> Loop:
        self.expect("(")
        if self.peek().kind != "name":
            raise self.unexpected("the name of a counter")
        counter = self.advance().text
        self.expect("in")
        over = self.expression()
        self.expect(")")
        return Loop(counter, over)

    def _node(self) -> Name | Index:
        node = self.named()
        if isinstance(node, Call):
            raise node.span.error("expected the name of a node.")
        return node

    def _statement(self, loops: tuple[Loop, ...]) -> Statement:
        first, link = self.peek(), None
        if self.peek(1).text == "(":
            if first.text not in _INVERSE_LINKS:
                raise first.span.error(f"only {', '.join(_INVERSE_LINKS)} can stand on the left, as links.")
            link = _INVERSE_LINKS[first.text]
            self.position += 2
        target = self._node()
        if link:
            self.expect(")")
        elif self.accept("~"):
            return self._stochastic(target, loops)
        if not (self.accept("<-") or self.accept("=")):
            raise self.unexpected("'<-'" if link else "'<-' or '~'")
        value = self.expression()
        span = first.span.through(value.span)
        if link:
            value = Call(link, (Argument(None, value),), target.span)
        return Statement(target, value, False, loops, span)

    def _stochastic(self, target: Name | Index, loops: tuple[Loop, ...]) -> Statement:
        distribution = self.named()
        if not isinstance(distribution, Call):
            raise distribution.span.error("expected a distribution, such as dnorm(0, 1).")
        if self.peek().text not in ("T", "I") or self.peek(1).text != "(":
            return Statement(target, distribution, True, loops, target.span.through(distribution.span))
        is_winbugs = self.advance().text == "I"
        self.advance()
        lower = self.optional_expression()
        self.expect(",")
        upper = self.optional_expression()
        span = target.span.through(self.expect(")").span)
        return Statement(target, distribution, True, loops, span, (lower, upper), is_winbugs)
