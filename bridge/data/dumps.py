"""Data written as R code: R's dump() and dput(), JAGS's and Stan's data files, and WinBUGS's list().

The text is parsed, never run. WinBUGS fills an array by row and R by column, in nearly the same notation:

    list(x = structure(.Data = c(1, 2, 3, 4, 5, 6), .Dim = c(2, 3)))     WinBUGS: x[1, 2] is 2
    x <- structure(c(1, 2, 3, 4, 5, 6), .Dim = c(2, 3))                  R: x[1, 2] is 3

An array that has the marks of both, or of neither, is refused unless the user gives its order.
"""

import contextlib
import math
import re
from dataclasses import dataclass, field

import numpy as np

from bridge.arrays import Array, Floats
from bridge.data import limits
from bridge.data.data_file import DataFile, option
from bridge.data.levels import is_missing, label_of
from bridge.data.r_values import RValue, shape_of, strings
from bridge.errors import InputError
from bridge.syntax.parser import Parser
from bridge.syntax.source import Source, Span
from bridge.syntax.tree import Binary, Call, Expression, Group, Name, Number, String, Unary

_MAX_CODE_CHARACTERS = 2_000_000  # outside plain vectors of numbers
_NUMBER_VECTOR = re.compile(
    r"""\#[^\n]* | "(?:[^"\\]|\\.)*+"? | '(?:[^'\\]|\\.)*+'?
    | (?<![\w.])c\((?P<numbers>(?:[-+\d\s.,eEL]++|NA|NaN|Inf)++)\)
    | (?P<address><environment>|<pointer:\ \w{1,20}>|<pointer:\ \(nil\)>)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_CONSTANTS = {"TRUE": True, "FALSE": False, "Inf": math.inf} | dict.fromkeys(
    ("NA", "NaN", "NA_real_", "NA_integer_", "NA_character_"), math.nan
)
_ATTRIBUTES = {".Dim": "dim", ".Names": "names", ".Label": "levels", ".Dimnames": "dimnames"}
_KEPT_ATTRIBUTES = (
    *("names", "levels", "class", "contrasts"),
    *("tzone", "na_values", "na_range"),  # of times, and of haven's columns
    *("mcpar", "nchains", "draws"),  # of coda's and posterior's objects
)
_PARAMETERS = {
    "matrix": ("data", "nrow", "ncol", "byrow", "dimnames"),
    "array": ("data", "dim", "dimnames"),
    "rep": ("x", "times", "each"),
}
_CASTS = ("as.integer", "as.numeric", "as.double")
_EMPTY_VECTORS = ("integer", "numeric", "double", "logical")


def read_dump(source: DataFile, text: str) -> dict[str, RValue]:
    """The assigned variables. A bare list has the name ""."""
    vectors: dict[int, Floats] = {}
    code = _NUMBER_VECTOR.sub(lambda match: _set_aside(match, vectors), text)
    if len(code) - code.count(" ") - code.count("\n") > _MAX_CODE_CHARACTERS:
        limit = f"{_MAX_CODE_CHARACTERS:,} characters"
        raise InputError(f"{source} is over the limit of {limit} outside its vectors of numbers.")
    parser = Parser(Source(code, str(source)))
    evaluator = _Evaluator(Source(text, str(source)), source.order, vectors)
    variables: dict[str, RValue] = {}
    while parser.peek().kind != "end":
        first, name = parser.peek(), ""
        if first.kind in ("name", "string") and parser.peek(1).text in ("<-", "="):
            name = first.text.strip("`\"'")
            parser.position += 2
        elif first.text not in ("list", "structure"):
            raise parser.unexpected("list(...) or an assignment such as x <- c(1, 2)")
        if name in variables:
            # A second list usually holds initial values, which must not be taken for data.
            repeated = f"'{name}' is assigned twice." if name else "a second list: give each its own file."
            raise first.span.error(repeated)
        evaluator.is_assigned = bool(name)
        variables[name] = evaluator.value(parser.expression())
        parser.accept(";")
    return variables


def _set_aside(match: re.Match[str], vectors: dict[int, Floats]) -> str:
    """Read a plain vector of numbers at once, and leave `c( )` for the parser, which is far slower."""
    if match["address"]:  # what dput() writes for the cache of a data.table or an rvar
        return "NULL".ljust(len(match[0]))
    if (numbers := match["numbers"]) is None:
        return match[0]
    try:
        vectors[match.start()] = np.array(re.sub(r"L\b", "", numbers).replace("NA", "nan").split(","), float)
    except ValueError:
        return match[0]
    blanked = "\n".join(" " * len(line) for line in numbers.split("\n"))
    return f"c({blanked})"


@dataclass
class _Evaluator:
    source: Source
    order: str | None
    vectors: dict[int, Floats]  # by the position of their c(
    is_assigned: bool = False
    generated: float = field(default=0, init=False)

    def span(self, node: Expression) -> Span:
        return Span(self.source, node.span.start, node.span.end)

    def value(self, node: Expression) -> RValue:
        match node:
            case Number(number):
                return RValue(np.array([number]))
            case String(text):
                return strings([text])
            case Name("NULL"):
                return RValue()
            case Name(name) if name in _CONSTANTS:
                return RValue(np.array([_CONSTANTS[name]]))
            case Group(inner) | Unary("+", inner):
                return self.value(inner)
            case Unary("-", operand):
                return RValue(-self.numbers(operand))
            case Binary(":", left, right):
                first, last = self.number(left), self.number(right)
                steps = np.arange(self.reserve(abs(last - first) + 1))
                return RValue(first + np.copysign(steps, last - first))
            case Call():
                return self.call(node)
        raise self.span(node).error("only plain values can be read here; nothing is computed or looked up.")

    def vector(self, node: Expression) -> Array:
        content = self.value(node).content
        if not isinstance(content, np.ndarray):
            raise self.span(node).error("expected a vector.")
        return content

    def numbers(self, node: Expression) -> Floats:
        if (content := self.vector(node)).dtype == object:
            raise self.span(node).error("expected numbers.")
        return content.astype(float)

    def number(self, node: Expression) -> float:
        if (numbers := self.numbers(node)).size != 1 or not np.isfinite(numbers[0]):
            raise self.span(node).error("expected one number.")
        return float(numbers[0])

    def count(self, node: Expression | None, default: int = 1) -> int:
        if node is None:
            return default
        if (number := self.number(node)) < 0 or not number.is_integer():
            raise self.span(node).error("expected a whole number.")
        return self.reserve(number)

    def reserve(self, cells: float) -> int:
        self.generated += cells
        limits.check_cells(self.generated, self.source.name)
        return int(cells)

    def call(self, node: Call) -> RValue:
        values = [argument.value for argument in node.arguments]
        match node.function, values:
            case "c", []:
                return RValue(self.vectors.get(node.span.start))
            case "c", _:
                return _joined([self.vector(value) for value in values])
            case "list", _:
                names = strings([argument.keyword or "" for argument in node.arguments])
                return RValue([self.value(value) for value in values], {"names": names})
            case "structure", [_, *_]:
                return self.structure(node)
            case function, [value] if function in _CASTS:
                return RValue(np.trunc(self.numbers(value)) if "integer" in function else self.numbers(value))
            case function, [length] if function in _EMPTY_VECTORS:
                return RValue(np.zeros(self.count(length)))
            case function, [_, *_] if function in _PARAMETERS:
                return self.built(node, self.arguments(node))
        known = "c, list, structure, matrix, array and rep"
        raise self.span(node).error(f"{node.function}() cannot be read. Data may use {known}.")

    def arguments(self, node: Call) -> dict[str, Expression]:
        parameters = _PARAMETERS[node.function]
        named = {argument.keyword: argument.value for argument in node.arguments if argument.keyword}
        unnamed = [argument.value for argument in node.arguments if not argument.keyword]
        given = named | dict(zip((name for name in parameters if name not in named), unnamed, strict=False))
        if len(given) < len(node.arguments) or given.keys() - parameters or parameters[0] not in given:
            raise self.span(node).error(f"{node.function}() takes {', '.join(parameters)}.")
        return given

    def built(self, node: Call, given: dict[str, Expression]) -> RValue:
        content = self.vector(given[_PARAMETERS[node.function][0]])
        if node.function == "rep":
            each, times = self.count(given.get("each")), self.count(given.get("times"))
            self.reserve(content.size * each * max(times, 1))
            return RValue(np.tile(np.repeat(content, each), times))
        if node.function == "array":
            extents = self.numbers(given["dim"]) if "dim" in given else np.array([content.size])
        else:
            columns = self.count(given.get("ncol"), 0)
            rows = self.count(given.get("nrow"), -(-content.size // max(columns, 1)))
            extents = np.array([rows, columns or -(-content.size // max(rows, 1))])
        if content.size == 1 and np.isfinite(extents).all():
            content = np.repeat(content, self.reserve(abs(math.prod(extents.tolist()))))
        value = self.filled(node, content, extents, bool(self.count(given.get("byrow"), 0)))
        return self.labelled(value, given)

    def structure(self, node: Call) -> RValue:
        given = {_ATTRIBUTES.get(key := a.keyword or ".Data", key): a.value for a in node.arguments}
        if len(given) < len(node.arguments) or ".Data" not in given:
            raise self.span(node).error("structure() takes the values, then named attributes such as .Dim.")
        value = self.value(given[".Data"])
        if "dim" in given and isinstance(value.content, np.ndarray):
            extents = self.numbers(given["dim"])
            by_row = (extents > 1).sum() > 1 and self.is_by_row(node, given["dim"])
            value = self.filled(node, value.content, extents, bool(by_row))
        value.attributes |= {key: self.value(given[key]) for key in _KEPT_ATTRIBUTES if key in given}
        return self.labelled(value, given)

    def labelled(self, array: RValue, given: dict[str, Expression]) -> RValue:
        if "dimnames" in given:
            with contextlib.suppress(InputError):  # a model needs no labels, so they may be computed ones
                array.attributes["dimnames"] = self.value(given["dimnames"])
        return array

    def is_by_row(self, node: Call, extents: Expression) -> bool:
        keywords = {argument.keyword for argument in node.arguments}
        like_winbugs = ".Data" in keywords
        like_r = self.is_assigned or "dim" in keywords or bool(re.search("[L:]", self.span(extents).text))
        if like_winbugs == like_r and self.order is None:
            raise self.span(node).error(
                "WinBUGS would fill this array by row and R by column, and the file could be from either. "
                f"Say which: {option('order', 'row')}, or 'column'."
            )
        return like_winbugs if self.order is None else self.order == "row"

    def filled(self, node: Call, content: Array, extents: Array, by_row: bool) -> RValue:
        try:
            shape = shape_of(extents, content.size)
        except InputError as error:
            raise self.span(node).error(str(error)) from None
        return RValue(content.reshape(shape).ravel("F") if by_row else content, {"dim": RValue(extents)})


def _joined(parts: list[Array]) -> RValue:
    if all(part.dtype != object for part in parts):
        return RValue(np.concatenate(parts))
    items = [item for part in parts for item in part.tolist()]
    return strings(
        [
            None if is_missing(item) else label_of(item) if isinstance(item, float) else str(item)
            for item in items
        ]
    )
