"""Evaluate the R expressions of a formula, such as `log(dose)` or `factor(study)`, on a table."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bridge.arrays import Array, Floats
from bridge.data.tables import find_column
from bridge.errors import InputError, UnknownNameError, listing, suggestion
from bridge.formula.calls import ADVICE, TRUTHS, flag, literal_number, match_arguments
from bridge.formula.columns import Column, from_pandas, text_column
from bridge.formula.families import LINKS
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
_ELEMENTWISE: dict[str, Callable[[Floats], Any]] = {
    name: getattr(np, name)
    for name in [
        "exp",
        "expm1",
        "log2",
        "log10",
        "log1p",
        "sqrt",
        "abs",
        "floor",
        "sign",
        "sin",
        "cos",
        "tan",
        "tanh",
    ]
} | {
    "ceiling": np.ceil,
    "plogis": LINKS["logit"].inverse,
    "qlogis": lambda p: np.log(p / (1 - p)),
}
_SUMMARIES: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "sum": np.sum,
    "sd": lambda x: np.std(x, ddof=1),
    "var": lambda x: np.var(x, ddof=1),
}
# For each further function, the method that computes it and its arguments in R's order.
_CALLS = {
    "I": ("_same", "x"),
    "log": ("_log", "x base"),
    "round": ("_round", "x digits"),
    "pmin": ("_parallel", "x y"),
    "pmax": ("_parallel", "x y"),
    "ifelse": ("_ifelse", "test yes no"),
    "is.na": ("_is_na", "x"),
    "as.numeric": ("_as_number", "x"),
    "as.integer": ("_as_number", "x"),
    "factor": ("_factor", "x levels labels ordered"),
    "ordered": ("_factor", "x levels labels"),
    "as.factor": ("_factor", "x"),
    "as.ordered": ("_factor", "x"),
    "relevel": ("_relevel", "x ref"),
    "scale": ("_scale", "x center scale"),
    "poly": ("_poly", "x degree raw"),
}
FUNCTIONS = (*_ELEMENTWISE, *_SUMMARIES, *_CALLS)
_REQUIRED = {"ifelse": 3, "pmin": 2, "pmax": 2, "relevel": 2}
_MAX_DEGREE = 20

type Arguments = dict[str, Expression]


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
            column = self._evaluate(node)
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

    def _evaluate(self, node: Expression) -> Column:
        match node:
            case Number(value):
                return Column(np.array([value]))
            case String(text):
                return Column(np.zeros(1), "text", (text,))
            case Name(name):
                return self.columns[name] if name in self.columns else CONSTANTS[name]
            case Group(inner):
                return self._evaluate(inner)
            case Unary("-" | "+" as sign, operand):
                return Column(self._numbers(operand) * (-1 if sign == "-" else 1))
            case Unary("!", operand):
                return _logical(self._numbers(operand) == 0, self._evaluate(operand))
            case Binary(operator, left, right) if operator in ARITHMETIC:
                return Column(ARITHMETIC[operator](self._numbers(left), self._numbers(right)))
            case Binary(operator) if operator in _COMPARISONS:
                return self._compare(node)
            case Binary("&" | "|" as operator, left, right):
                first, second = np.abs(np.sign(self._numbers(left))), np.abs(np.sign(self._numbers(right)))
                decisive = float(operator == "|")  # TRUE | NA is TRUE, and FALSE & NA is FALSE
                undecided = np.minimum(first, second)
                return Column(
                    np.where((first == decisive) | (second == decisive), decisive, undecided), "logical"
                )
            case Binary("%in%", left, right):
                labels, wanted = self._evaluate(left).labels(), self._listed(right)
                self._check_occurs(right, wanted, self._evaluate(left))
                return Column(np.asarray(pd.Series(labels).isin(wanted), float), "logical")
            case Call():
                return self._call(node)
        raise node.span.error("this cannot be computed here. Add it to the data as a column.")

    def _numbers(self, node: Expression) -> Floats:
        return _numeric(self._evaluate(node), node)

    def _listed(self, node: Expression) -> list[str]:
        """The labels in `c("a", "b")`, `1:3` or a single constant."""
        match node:
            case Call("c", arguments):
                return [text for argument in arguments for text in self._listed(argument.value)]
            case Binary(":", Number(first), Number(last)) if abs(last - first) < 10_000:
                step = 1 if last >= first else -1
                return list(Column(np.arange(first, last + step / 2, step)).labels())
        if not (isinstance(node, String) or literal_number(node) is not None or label(node) in TRUTHS):
            raise node.span.error('expected values written out, such as c("a", "b").')
        return list(self._evaluate(node).labels())

    def _check_occurs(self, place: Expression, labels: Iterable[str], column: Column) -> None:
        """A misspelt label would give a constant predictor, or leave every row uncensored."""
        for text in labels if column.has_levels and not self.is_new else ():
            if text not in column.levels:
                raise place.span.error(
                    f"'{text}' does not occur in the data.{suggestion(text, column.levels)}"
                )

    def _compare(self, node: Binary) -> Column:
        left, right, compare = (
            self._evaluate(node.left),
            self._evaluate(node.right),
            _COMPARISONS[node.operator],
        )
        if not (left.has_levels or right.has_levels):
            return _logical(compare(self._numbers(node.left), self._numbers(node.right)), left, right)
        for side, other in ((node.left, right), (node.right, left)):
            if isinstance(side, String | Number):
                self._check_occurs(side, self._listed(side), other)
        if node.operator in ("==", "!="):
            return _logical(compare(left.labels(), right.labels()), left, right)
        levels = next((side.levels for side in (left, right) if side.kind == "ordered"), None)
        if levels is None:
            raise node.span.error(f"'{node.operator}' needs numbers or an ordered factor.")
        left, right = (side.as_factor().recoded(levels) for side in (left, right))
        return _logical(compare(left.values, right.values), left, right)

    def _call(self, call: Call) -> Column:
        name = call.function
        if name in _ELEMENTWISE:
            return Column(_ELEMENTWISE[name](self._numbers(match_arguments(call, ["x"], required=1)["x"])))
        if name in _SUMMARIES:
            given = match_arguments(call, ["x", "na.rm"], required=1)
            values = self._numbers(given["x"])
            if flag(given.get("na.rm"), False):
                values = values[~np.isnan(values)]
            elif np.isnan(values).any() and not self.is_new:
                raise call.span.error(f"there are missing values here. Write {name}(..., na.rm = TRUE).")
            return Column(np.array([self.remembered(call, lambda: _SUMMARIES[name](values))], float))
        if name not in _CALLS:
            raise call.span.error(f"the function {name}() is not known.{suggestion(name, FUNCTIONS)}")
        method, names = _CALLS[name]
        if name == "poly" and sum(argument.keyword is None for argument in call.arguments) > 2:
            raise call.span.error(f"poly() takes one variable here. {ADVICE}")
        result: Column = getattr(self, method)(
            call, match_arguments(call, names.split(), _REQUIRED.get(name, 1))
        )
        return result

    def _same(self, call: Call, given: Arguments) -> Column:
        return self._evaluate(given["x"])

    def _log(self, call: Call, given: Arguments) -> Column:
        base = np.log(self._numbers(given["base"])) if "base" in given else 1
        return Column(np.log(self._numbers(given["x"])) / base)

    def _round(self, call: Call, given: Arguments) -> Column:
        return Column(r_round(self._numbers(given["x"]), _whole(given.get("digits"), 0, -15, 15)))

    def _parallel(self, call: Call, given: Arguments) -> Column:
        choose = np.minimum if call.function == "pmin" else np.maximum
        return Column(choose(self._numbers(given["x"]), self._numbers(given["y"])))

    def _is_na(self, call: Call, given: Arguments) -> Column:
        return Column(self._evaluate(given["x"]).missing.astype(float), "logical")

    def _ifelse(self, call: Call, given: Arguments) -> Column:
        test, yes, no = (
            self._numbers(given["test"]),
            self._evaluate(given["yes"]),
            self._evaluate(given["no"]),
        )
        if yes.has_levels or no.has_levels:
            return text_column(
                np.where(np.isnan(test), np.array(None), np.where(test != 0, yes.labels(), no.labels()))
            )
        chosen = np.where(test != 0, self._numbers(given["yes"]), self._numbers(given["no"]))
        return Column(np.where(np.isnan(test), np.nan, chosen), yes.kind if yes.kind == no.kind else "number")

    def _as_number(self, call: Call, given: Arguments) -> Column:
        column = self._evaluate(given["x"])
        if column.kind == "text":
            values = pd.to_numeric(pd.Series(column.labels()), errors="coerce").to_numpy(float)
        else:
            values = column.values + 1 if column.has_levels else column.values
        return Column(np.trunc(values) if call.function == "as.integer" else values)

    def _factor(self, call: Call, given: Arguments) -> Column:
        factor = self._evaluate(given["x"]).as_factor()
        if "levels" in given:
            levels = self._listed(given["levels"])
            if left_out := [level for level in factor.levels if level not in levels]:
                raise given["levels"].span.error(f"the data also have {listing(left_out)}.")
            if len(set(levels)) < len(levels):
                raise given["levels"].span.error("a level is repeated.")
        else:
            fitted = self.remembered(call, lambda: factor.levels)
            levels = list(dict.fromkeys([*fitted, *factor.levels]))
        factor = factor.recoded(levels)
        if "labels" in given:
            labels = self._listed(given["labels"])
            if len(labels) != len(levels):
                raise given["labels"].span.error(f"give one label for each of {listing(levels)}.")
            factor = replace(factor, levels=tuple(labels)).recoded(list(dict.fromkeys(labels)))
        is_ordered = flag(given.get("ordered"), call.function.endswith("ordered") or factor.kind == "ordered")
        return replace(factor, kind="ordered" if is_ordered else "factor")

    def _relevel(self, call: Call, given: Arguments) -> Column:
        factor, reference = self._evaluate(given["x"]), given["ref"]
        if factor.kind not in ("factor", "text"):
            raise given["x"].span.error("relevel() needs an unordered factor. Wrap this in factor().")
        if isinstance(reference, Number):
            first = factor.levels[_whole(reference, 1, 1, len(factor.levels)) - 1]
        else:
            first = self._listed(reference)[0]
            self._check_occurs(reference, [first], factor)
        return replace(factor.recoded(list(dict.fromkeys([first, *factor.levels]))), kind="factor")

    def _scale(self, call: Call, given: Arguments) -> Column:
        values = self._numbers(given["x"])

        def setting(name: str, estimate: float, neutral: float) -> float:
            node = given.get(name)
            if node is None or label(node) in TRUTHS:
                return estimate if flag(node, True) else neutral
            return float(self._numbers(node)[0])

        def learn() -> tuple[float, float]:
            known = values[~np.isnan(values)]
            centre = setting("center", known.mean(), 0)
            spread = setting("scale", np.sqrt(np.sum((known - centre) ** 2) / max(1, len(known) - 1)), 1)
            if spread == 0:
                raise call.span.error("this does not vary, so it cannot be scaled.")
            return centre, spread

        centre, spread = self.remembered(call, learn)
        return Column((values - centre) / spread)

    def _poly(self, call: Call, given: Arguments) -> Column:
        values, degree = self._numbers(given["x"]), _whole(given.get("degree"), 1, 1, _MAX_DEGREE)
        if flag(given.get("raw"), False):
            return Column(values[:, None] ** np.arange(1, degree + 1))
        known = values[~np.isnan(values)]
        if not self.is_new and len(np.unique(known)) <= degree:
            raise call.span.error("the degree must be less than the number of distinct values.")
        return Column(self.remembered(call, lambda: OrthogonalPolynomials(known, degree)).at(values))


class OrthogonalPolynomials:
    """R's poly(): polynomials of unit length and positive leading coefficient, orthogonal over `points`."""

    def __init__(self, points: Floats, degree: int) -> None:
        # Each is x times the last, less its projections on all before (Arnoldi's recurrence).
        self.centre, self.constant = points.mean(), len(points) ** -0.5
        self.steps: list[tuple[Floats, float]] = []
        basis = np.full((len(points), 1), self.constant)
        for _ in range(degree):
            raised = (points - self.centre) * basis[:, -1]
            projections = basis.T @ raised
            residual = raised - basis @ projections
            self.steps.append((projections, length := float(np.linalg.norm(residual))))
            basis = np.column_stack([basis, residual / length])

    def at(self, points: Floats) -> Floats:
        basis = np.full((len(points), 1), self.constant)
        for projections, length in self.steps:
            residual = (points - self.centre) * basis[:, -1] - basis @ projections
            basis = np.column_stack([basis, residual / length])
        return basis[:, 1:]


def r_round(values: Any, digits: int) -> Any:
    """R's round(): the nearer of the two neighbours in double arithmetic, and the even one on a tie."""
    size, scale = np.abs(values), 10.0**digits
    steps = np.floor(size * scale)
    below, above = steps / scale, np.ceil(size * scale) / scale
    is_down = (size - below < above - size) | ((size - below == above - size) & (steps % 2 == 0))
    return np.sign(values) * np.where(is_down, below, above)


def _whole(node: Expression | None, default: int, least: int, most: int) -> int:
    if node is None:
        return default
    value = literal_number(node)
    if value is None or not value.is_integer() or not least <= value <= most:
        raise node.span.error(f"expected a whole number from {least} to {most}.")
    return int(value)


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
