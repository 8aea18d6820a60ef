"""Parse expressions by precedence climbing. A language supplies its operator table as a `Grammar`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bridge.errors import InputError
from bridge.syntax.source import Source, plain_text
from bridge.syntax.tokens import Token, tokenize
from bridge.syntax.tree import Argument, Binary, Call, Expression, Group, Index, Name, Number, String, Unary

# Every later pass recurses over the tree, so both limits stay well inside Python's own.
MAX_NESTING = 50
MAX_DEPTH = 200  # a sum of n terms is n deep


@dataclass(frozen=True)
class Grammar:
    """Binding powers; a higher one binds tighter. The key "%" stands for every `%op%`."""

    binary: Mapping[str, int]
    unary: Mapping[str, int]
    right_associative: frozenset[str] = frozenset({"^"})


# R's ?Syntax, lowest first.
R_GRAMMAR = Grammar(
    binary={"~": 1, "|": 2, "||": 2, "&": 3, "&&": 3}
    | dict.fromkeys(("<", ">", "<=", ">=", "==", "!="), 5)
    | {"+": 6, "-": 6, "*": 7, "/": 7, "%": 8, ":": 9, "^": 11},
    unary={"~": 1, "!": 4, "+": 10, "-": 10},
)


class Parser:
    """A cursor over tokens with one method per rule. A statement parser subclasses it."""

    def __init__(self, source: Source, grammar: Grammar = R_GRAMMAR) -> None:
        self.tokens = tokenize(source)
        self.position = 0
        self.grammar = grammar
        self._nesting = 0
        self._depth = 0  # of the deepest tree finished inside the expression being parsed

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def advance(self) -> Token:
        token = self.peek()
        self.position += 1
        return token

    def accept(self, text: str) -> Token | None:
        return self.advance() if self.peek().text == text else None

    def expect(self, text: str) -> Token:
        if self.peek().text != text:
            raise self.unexpected(f"'{text}'")
        return self.advance()

    def expect_end(self) -> None:
        if self.peek().kind != "end":
            raise self.unexpected("an operator or the end")

    def unexpected(self, wanted: str) -> InputError:
        token = self.peek()
        found = "the text ends" if token.kind == "end" else f"found '{token.text[:40]}'"
        return token.span.error(f"expected {wanted}, but {found}.")

    def expression(self, minimum_power: int = 0) -> Expression:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise self.peek().span.error(f"nested more deeply than the limit of {MAX_NESTING}.")
        sibling_depth, self._depth = self._depth, 0
        left = self._operand()
        while True:
            self._depth += 1
            if self._depth > MAX_DEPTH:
                raise self.peek().span.error(f"more operations in a row than the limit of {MAX_DEPTH}.")
            operator = "^" if self.peek().text == "**" else self.peek().text
            power = self.grammar.binary.get("%" if operator.startswith("%") else operator)
            if power is None or power < minimum_power:
                break
            self.advance()
            right = self.expression(power if operator in self.grammar.right_associative else power + 1)
            left = Binary(operator, left, right, left.span.through(right.span))
        self._nesting -= 1
        self._depth = max(self._depth, sibling_depth) if self._nesting else 0
        return left

    def _operand(self) -> Expression:
        token = self.peek()
        if token.text in self.grammar.unary:
            self.advance()
            operand = self.expression(self.grammar.unary[token.text] + 1)
            return Unary(token.text, operand, token.span.through(operand.span))
        if self.accept("("):
            inner = self.expression()
            return Group(inner, token.span.through(self.expect(")").span))
        if token.kind == "number":
            return Number(float(self.advance().text.removesuffix("L")), token.span)
        if token.kind == "string":
            return String(_unquote(self.advance().text), token.span)
        if token.kind == "name":
            return self.named()
        raise self.unexpected("a number, a name or '('")

    def named(self) -> Name | Call | Index:
        """`x`, `f(a, b = 1)` or `x[i, ]`. A package prefix, as in `brms::prior`, is dropped."""
        first = self.peek()
        if self.peek(1).text == "::":
            self.position += 2
        if self.peek().kind != "name":
            raise self.unexpected("a name")
        token = self.advance()
        name = token.text.strip("`")
        if self.accept("("):
            arguments = () if self.peek().text == ")" else self.separated(self._argument)
            return Call(name, arguments, first.span.through(self.expect(")").span))
        if self.accept("["):
            indices = self.separated(self.optional_expression)
            return Index(name, indices, first.span.through(self.expect("]").span))
        return Name(name, first.span.through(token.span))

    def separated[T](self, rule: Callable[[], T]) -> tuple[T, ...]:
        items = [rule()]
        while self.accept(","):
            items.append(rule())
        return tuple(items)

    def optional_expression(self) -> Expression | None:
        return None if self.peek().text in (",", "]", ")") else self.expression()

    def _argument(self) -> Argument:
        keyword = None
        if self.peek().kind in ("name", "string") and self.peek(1).text == "=":
            keyword = self.advance().text.strip("`\"'")
            self.advance()
        return Argument(keyword, self.expression())


def _unquote(literal: str) -> str:
    escapes = {"n": "\n", "t": "\t"}
    return re.sub(r"\\(.)", lambda match: escapes.get(match[1], match[1]), literal[1:-1], flags=re.DOTALL)


def parse(text: str, name: str, grammar: Grammar = R_GRAMMAR) -> Expression:
    """One whole expression. `name` says in errors what the text is."""
    parser = Parser(Source(plain_text(text), name), grammar)
    expression = parser.expression()
    parser.expect_end()
    return expression
