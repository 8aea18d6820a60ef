"""Evaluate the R expressions of a formula, such as `log(dose)` or `factor(study)`, on a table."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bridge.arrays import Array, Floats
from bridge.data.tables import find_column
from bridge.errors import InputError, UnknownNameError, listing, suggestion
from bridge.formula.calls import TRUTHS, literal_number
from bridge.formula.columns import Column, from_pandas
from bridge.formula.functions import called
from bridge.formula.names import label
from bridge.syntax.tree import Binary, Call, Expression, Group, Name, Number, String, Unary, walk

CONSTANTS = {
    "pi": Column(np.array([np.pi])),
    "Inf": Column(np.array([np.inf])),
    "NA": Column(np.array([np.nan])),
}
CONSTANTS |= {name: Column(np.array([float(truth)]), "logical") for name, truth in TRUTHS.items()}

ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
}


def select_columns(frame: pd.DataFrame, nodes: Iterable[Expression]) -> dict[str, Column]:
    """The columns that the expressions name, in the frame's order, under the formula's spelling."""
    found: dict[str, str] = {}
    for name in (part for node in nodes for part in walk(node) if isinstance(part, Name)):
        if name.name in found or (name.name in CONSTANTS and name.name not in frame.columns):
            continue
        try:
            found[name.name] = find_column(frame, name.name)
        except UnknownNameError as error:
            raise UnknownNameError(name.span.describe(str(error))) from None
        if list(frame.columns).count(found[name.name]) > 1:
            raise name.span.error(f"the data have several columns called '{name.name}'.")
    in_order = sorted(found, key=lambda name: list(frame.columns).index(found[name]))
    return {name: from_pandas(name, frame[found[name]]) for name in in_order}


class Table:
    """Columns, and a memory of all that was learnt from the fitted data: means, scales and levels.

    A table of new data is given that memory, so `scale(x)` and `I(x - mean(x))` keep their meaning.
    """

    def __init__(
        self, columns: Mapping[str, Column], size: int, memory: dict[object, Any] | None = None
    ) -> None:
        self.columns = dict(columns)
        self.size = size
        self.is_new = memory is not None
        self.memory: dict[object, Any] = {} if memory is None else memory
        self._variables: dict[Expression, Column] = {}

    def keep(self, rows: Array) -> None:
        """Drop the other rows. What was evaluated already stands, as R's model frame has it."""
        self.columns = {name: column.take(rows) for name, column in self.columns.items()}
        self._variables = {node: column.take(rows) for node, column in self._variables.items()}
        self.size = len(rows)

    def remembered[T](self, key: object, compute: Callable[[], T]) -> T:
        if key not in self.memory:
            self.memory[key] = compute()
        value: T = self.memory[key]
        return value

    @np.errstate(all="ignore")
    def variable(self, node: Expression) -> Column:
        """The expression's value in every row."""
        if node not in self._variables:
            column = self.evaluate(node)
            is_constant = len(column.values) == 1
            self._variables[node] = column.take(np.zeros(self.size, int)) if is_constant else column
        return self._variables[node]

    def numbers(self, node: Expression) -> Floats:
        return _numeric(self.variable(node), node)

    def factor(self, node: Expression) -> Column:
        """A predictor's codes under the levels that the fitted rows had."""
        column = self.variable(node)
        present = column.as_factor()
        if column.kind == "logical":
            return present.recoded(["FALSE", "TRUE"])
        levels = self.remembered(("levels", node), lambda: present.levels)
        if unseen := [level for level in present.levels if level not in levels]:
            raise InputError(
                f"newdata has {label(node)} = {listing(unseen)}, but the model was fitted to {listing(levels)}."
            )
        return present.recoded(levels)

    def evaluate(self, node: Expression) -> Column:
        match node:
            case Number(value):
                return Column(np.array([value]))
            case String(text):
                return Column(np.zeros(1), "text", (text,))
            case Name(name):
                return self.columns[name] if name in self.columns else CONSTANTS[name]
            case Group(inner):
                return self.evaluate(inner)
            case Unary("-" | "+" as sign, operand):
                return Column(self.evaluate_numbers(operand) * (-1 if sign == "-" else 1))
            case Unary("!", operand):
                return _logical(self.evaluate_numbers(operand) == 0, self.evaluate(operand))
            case Binary(operator, left, right) if operator in ARITHMETIC:
                return Column(ARITHMETIC[operator](self.evaluate_numbers(left), self.evaluate_numbers(right)))
            case Binary(operator) if operator in _COMPARISONS:
                return self._compare(node)
            case Binary("&" | "|" as operator, left, right):
                first, second = (np.abs(np.sign(self.evaluate_numbers(side))) for side in (left, right))
                decisive = float(operator == "|")  # TRUE | NA is TRUE, and FALSE & NA is FALSE
                undecided = np.minimum(first, second)
                return Column(
                    np.where((first == decisive) | (second == decisive), decisive, undecided), "logical"
                )
            case Binary("%in%", left, right):
                labels, wanted = self.evaluate(left).labels(), self.listed(right)
                self.check_occurs(right, wanted, self.evaluate(left))
                return Column(np.asarray(pd.Series(labels).isin(wanted), float), "logical")
            case Call():
                return called(self, node)
        raise node.span.error("this cannot be computed here. Add it to the data as a column.")

    def evaluate_numbers(self, node: Expression) -> Floats:
        return _numeric(self.evaluate(node), node)

    def listed(self, node: Expression) -> list[str]:
        """The labels in `c("a", "b")`, `1:3` or a single constant."""
        match node:
            case Call("c", arguments):
                return [text for argument in arguments for text in self.listed(argument.value)]
            case Binary(":", Number(first), Number(last)) if abs(last - first) < 10_000:
                step = 1 if last >= first else -1
                return list(Column(np.arange(first, last + step / 2, step)).labels())
        if not (isinstance(node, String) or literal_number(node) is not None or label(node) in TRUTHS):
            raise node.span.error('expected values written out, such as c("a", "b").')
        return list(self.evaluate(node).labels())

    def check_occurs(self, place: Expression, labels: Iterable[str], column: Column) -> None:
        """A misspelt label would give a constant predictor, or leave every row uncensored."""
        for text in labels if column.has_levels and not self.is_new else ():
            if text not in column.levels:
                raise place.span.error(
                    f"'{text}' does not occur in the data.{suggestion(text, column.levels)}"
                )

    def _compare(self, node: Binary) -> Column:
        left, right, compare = (
            self.evaluate(node.left),
            self.evaluate(node.right),
            _COMPARISONS[node.operator],
        )
        if not (left.has_levels or right.has_levels):
            return _logical(
                compare(self.evaluate_numbers(node.left), self.evaluate_numbers(node.right)), left, right
            )
        for side, other in ((node.left, right), (node.right, left)):
            if isinstance(side, String | Number):
                self.check_occurs(side, self.listed(side), other)
        if node.operator in ("==", "!="):
            return _logical(compare(left.labels(), right.labels()), left, right)
        levels = next((side.levels for side in (left, right) if side.kind == "ordered"), None)
        if levels is None:
            raise node.span.error(f"'{node.operator}' needs numbers or an ordered factor.")
        left, right = (side.as_factor().recoded(levels) for side in (left, right))
        return _logical(compare(left.values, right.values), left, right)


def _logical(truths: Array, *operands: Column) -> Column:
    values = np.asarray(truths, float)
    for operand in operands:
        values = np.where(operand.missing, np.nan, values)
    return Column(values, "logical")


def _numeric(column: Column, node: Expression) -> Floats:
    if column.has_levels:
        words = [level for level in column.levels if np.isnan(pd.to_numeric(level, errors="coerce"))]
        held = f"holds text, such as '{words[0]}'" if words else "is text or a factor"
        raise node.span.error(f"numbers are needed here, but this {held}.")
    if column.values.ndim > 1:
        raise node.span.error("one number for each row is needed here, but this is a matrix.")
    return column.values
