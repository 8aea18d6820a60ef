"""The R functions that a formula may call, such as `factor`, `scale` and `poly`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.errors import listing, suggestion
from bridge.formula.calls import ADVICE, TRUTHS, flag, literal_number, match_arguments
from bridge.formula.columns import Column, text_column
from bridge.formula.links import LINKS
from bridge.formula.names import label
from bridge.formula.r_arithmetic import OrthogonalPolynomials, r_round
from bridge.syntax.tree import Call, Expression, Number

if TYPE_CHECKING:
    from bridge.formula.variables import Table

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
_REQUIRED = {"ifelse": 3, "pmin": 2, "pmax": 2, "relevel": 2}
_MAX_DEGREE = 20
type Arguments = dict[str, Expression]


def called(table: Table, call: Call) -> Column:
    name = call.function
    if name in _ELEMENTWISE:
        return Column(
            _ELEMENTWISE[name](table.evaluate_numbers(match_arguments(call, ["x"], required=1)["x"]))
        )
    if name in _SUMMARIES:
        given = match_arguments(call, ["x", "na.rm"], required=1)
        values = table.evaluate_numbers(given["x"])
        if flag(given.get("na.rm"), False):
            values = values[~np.isnan(values)]
        elif np.isnan(values).any() and not table.is_new:
            raise call.span.error(f"there are missing values here. Write {name}(..., na.rm = TRUE).")
        return Column(np.array([table.remembered(call, lambda: _SUMMARIES[name](values))], float))
    if name not in _CALLS:
        raise call.span.error(f"the function {name}() is not known.{suggestion(name, FUNCTIONS)}")
    compute, names = _CALLS[name]
    if name == "poly" and sum(argument.keyword is None for argument in call.arguments) > 2:
        raise call.span.error(f"poly() takes one variable here. {ADVICE}")
    return compute(table, call, match_arguments(call, names.split(), _REQUIRED.get(name, 1)))


def _same(table: Table, call: Call, given: Arguments) -> Column:
    return table.evaluate(given["x"])


def _log(table: Table, call: Call, given: Arguments) -> Column:
    base = np.log(table.evaluate_numbers(given["base"])) if "base" in given else 1
    return Column(np.log(table.evaluate_numbers(given["x"])) / base)


def _round(table: Table, call: Call, given: Arguments) -> Column:
    return Column(r_round(table.evaluate_numbers(given["x"]), _whole(given.get("digits"), 0, -15, 15)))


def _parallel(table: Table, call: Call, given: Arguments) -> Column:
    choose = np.minimum if call.function == "pmin" else np.maximum
    return Column(choose(table.evaluate_numbers(given["x"]), table.evaluate_numbers(given["y"])))


def _is_na(table: Table, call: Call, given: Arguments) -> Column:
    return Column(table.evaluate(given["x"]).missing.astype(float), "logical")


def _ifelse(table: Table, call: Call, given: Arguments) -> Column:
    test, yes, no = (
        table.evaluate_numbers(given["test"]),
        table.evaluate(given["yes"]),
        table.evaluate(given["no"]),
    )
    if yes.has_levels or no.has_levels:
        return text_column(
            np.where(np.isnan(test), np.array(None), np.where(test != 0, yes.labels(), no.labels()))
        )
    chosen = np.where(test != 0, table.evaluate_numbers(given["yes"]), table.evaluate_numbers(given["no"]))
    return Column(np.where(np.isnan(test), np.nan, chosen), yes.kind if yes.kind == no.kind else "number")


def _as_number(table: Table, call: Call, given: Arguments) -> Column:
    column = table.evaluate(given["x"])
    if column.kind == "text":
        values = pd.to_numeric(pd.Series(column.labels()), errors="coerce").to_numpy(float)
    else:
        values = column.values + 1 if column.has_levels else column.values
    return Column(np.trunc(values) if call.function == "as.integer" else values)


def _factor(table: Table, call: Call, given: Arguments) -> Column:
    column = table.evaluate(given["x"])
    if (call.function, column.kind) in (
        ("as.factor", "factor"),
        ("as.factor", "ordered"),
        ("as.ordered", "ordered"),
    ):
        return column  # with its contrasts, which factor() drops
    factor = column.as_factor()
    if "levels" in given:
        levels = table.listed(given["levels"])
        if left_out := [level for level in factor.levels if level not in levels]:
            raise given["levels"].span.error(f"the data also have {listing(left_out)}.")
        if len(set(levels)) < len(levels):
            raise given["levels"].span.error("a level is repeated.")
    else:
        fitted = table.remembered(call, lambda: factor.levels)
        levels = list(dict.fromkeys([*fitted, *factor.levels]))
    factor = factor.recoded(levels)
    if "labels" in given:
        labels = table.listed(given["labels"])
        if len(labels) != len(levels):
            raise given["labels"].span.error(f"give one label for each of {listing(levels)}.")
        factor = replace(factor, levels=tuple(labels)).recoded(list(dict.fromkeys(labels)))
    is_ordered = flag(given.get("ordered"), call.function.endswith("ordered") or factor.kind == "ordered")
    return replace(factor, kind="ordered" if is_ordered else "factor")


def _relevel(table: Table, call: Call, given: Arguments) -> Column:
    factor, reference = table.evaluate(given["x"]), given["ref"]
    if factor.kind not in ("factor", "text"):
        raise given["x"].span.error("relevel() needs an unordered factor. Wrap this in factor().")
    if isinstance(reference, Number):
        first = factor.levels[_whole(reference, 1, 1, len(factor.levels)) - 1]
    else:
        first = table.listed(reference)[0]
        table.check_occurs(reference, [first], factor)
    return replace(factor.recoded(list(dict.fromkeys([first, *factor.levels]))), kind="factor")


def _scale(table: Table, call: Call, given: Arguments) -> Column:
    values = table.evaluate_numbers(given["x"])

    def setting(name: str, estimate: float, neutral: float) -> float:
        node = given.get(name)
        if node is None or label(node) in TRUTHS:
            return estimate if flag(node, True) else neutral
        return float(table.evaluate_numbers(node)[0])

    def learn() -> tuple[float, float]:
        known = values[~np.isnan(values)]
        centre = setting("center", known.mean(), 0)
        spread = setting("scale", np.sqrt(np.sum((known - centre) ** 2) / max(1, len(known) - 1)), 1)
        if spread == 0:
            raise call.span.error("this does not vary, so it cannot be scaled.")
        return centre, spread

    centre, spread = table.remembered(call, learn)
    return Column((values - centre) / spread)


def _poly(table: Table, call: Call, given: Arguments) -> Column:
    values, degree = table.evaluate_numbers(given["x"]), _whole(given.get("degree"), 1, 1, _MAX_DEGREE)
    if flag(given.get("raw"), False):
        return Column(values[:, None] ** np.arange(1, degree + 1))
    known = values[~np.isnan(values)]
    if not table.is_new and len(np.unique(known)) <= degree:
        raise call.span.error("the degree must be less than the number of distinct values.")
    return Column(table.remembered(call, lambda: OrthogonalPolynomials(known, degree)).at(values))


def _whole(node: Expression | None, default: int, least: int, most: int) -> int:
    if node is None:
        return default
    value = literal_number(node)
    if value is None or not value.is_integer() or not least <= value <= most:
        raise node.span.error(f"expected a whole number from {least} to {most}.")
    return int(value)


# For each further function, what computes it and its arguments in R's order.
_CALLS: dict[str, tuple[Callable[[Table, Call, Arguments], Column], str]] = {
    "I": (_same, "x"),
    "log": (_log, "x base"),
    "round": (_round, "x digits"),
    "pmin": (_parallel, "x y"),
    "pmax": (_parallel, "x y"),
    "ifelse": (_ifelse, "test yes no"),
    "is.na": (_is_na, "x"),
    "as.numeric": (_as_number, "x"),
    "as.integer": (_as_number, "x"),
    "factor": (_factor, "x levels labels ordered"),
    "ordered": (_factor, "x levels labels"),
    "as.factor": (_factor, "x"),
    "as.ordered": (_factor, "x"),
    "relevel": (_relevel, "x ref"),
    "scale": (_scale, "x center scale"),
    "poly": (_poly, "x degree raw"),
}
FUNCTIONS = (*_ELEMENTWISE, *_SUMMARIES, *_CALLS)
