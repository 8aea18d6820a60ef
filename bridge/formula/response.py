"""The left side of a formula on a table: the response, its addition terms, and the checks on both."""

from dataclasses import dataclass

import numpy as np

from bridge.arrays import Booleans, Floats
from bridge.data.r_number import r_number
from bridge.errors import InputError, listing
from bridge.formula.calls import flag
from bridge.formula.families import FAMILIES, Family
from bridge.formula.parsing import Formula
from bridge.formula.variables import Table
from bridge.syntax.tree import Expression

MAX_CATEGORIES = 1000
_CENSORING = {"none": 0, "right": 1, "left": -1, "interval": 2}


@dataclass(frozen=True)
class Range:
    """For each row, the values above `lower`, up to and including `upper`. An end that cuts nothing off
    is infinite."""

    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Outcome:
    y: Floats  # as the likelihood takes it: 0 or 1 for bernoulli, from 1 for ordinal families
    levels: tuple[str, ...]  # of a binary or ordinal response
    is_censored: Booleans
    censoring: Range  # where a censored value lies


def row_constants(formula: Formula, table: Table, names: tuple[str, ...]) -> dict[str, Floats]:
    """Those of trials, se, rate and weights that are among `names` and in the formula."""
    constants = {}
    for name in names:
        if (given := formula.additions.get(name)) is None:
            continue
        node = given["denom" if name == "rate" else "x"]
        values = table.numbers(node)
        _require(np.isfinite(values), node, values, f"{name}() needs finite numbers")
        if name == "trials":
            values = _whole(values, node, "trials() needs whole numbers")
        if name == "rate" or (name == "se" and not flag(given.get("sigma"), False)):
            _require(values > 0, node, values, f"{name}() needs positive numbers")
        _require(values >= 0, node, values, f"{name}() cannot be negative")
        if name == "weights" and not values.any():
            raise node.span.error("all the weights are zero.")
        constants[name] = values / values.mean() if flag(given.get("scale"), False) else values
    return constants


def truncation(formula: Formula, table: Table) -> Range:
    family, given = FAMILIES[formula.family.name], formula.additions.get("trunc", {})
    lower, upper = (
        table.numbers(given[end]) if end in given else np.full(table.size, default)
        for end, default in (("lb", -np.inf), ("ub", np.inf))
    )
    for node in given.values():
        _require(lower < upper, node, table.numbers(node), "trunc() needs lb below ub")
    if family.is_discrete:
        lower, upper = np.ceil(lower) - 1, np.floor(upper)  # lb itself can occur
    # The zeros of a hurdle lie at lb = 0, not below it.
    is_void = lower <= 0 if family.support in ("positive", "unit") else family.is_discrete & (lower < 0)
    return Range(np.where(is_void, -np.inf, lower), _open_above(upper, family))


def _open_above(upper: Floats, family: Family) -> Floats:
    return np.where(upper >= 1, np.inf, upper) if family.support == "unit" else upper


def outcome(formula: Formula, table: Table, trials: Floats | None, bounds: Range) -> Outcome:
    family, node = FAMILIES[formula.family.name], formula.response
    levels: tuple[str, ...] = ()
    if family.support == "binary":
        y, levels = _binary(node, table)
    elif family.support == "ordinal":
        y, levels = _ordinal(node, table)
    else:
        y = _in_support(table.numbers(node), node, formula.family.name)
    if trials is not None:
        _require(y <= trials, node, y, "the response cannot exceed its trials")
    if "trunc" in formula.additions:
        is_above = y > bounds.lower if family.is_discrete else y >= bounds.lower
        _require(is_above & (y <= bounds.upper), node, y, "the response must lie within trunc()'s bounds")
    codes, lower, upper = np.zeros(table.size), np.full(table.size, -np.inf), np.full(table.size, np.inf)
    if given := formula.additions.get("cens"):
        codes = _censoring_codes(given["x"], table)
        lower, upper = np.where(codes > 0, y, lower), np.where(codes < 0, y, upper)
        if (is_interval := codes == 2).any():
            if "y2" not in given:
                raise given["x"].span.error(
                    "2 means interval-censored, which needs the upper ends: cens(x, y2). The codes are 0 for "
                    "observed, 1 for right-censored and -1 for left-censored."
                )
            ends = table.numbers(given["y2"])
            _require(~is_interval | (ends > y), given["y2"], ends, "an interval must end above the response")
            if family.is_discrete:
                ends = np.floor(ends)
            upper = np.where(is_interval, _open_above(ends, family), upper)
        lower, upper = np.maximum(lower, bounds.lower), np.minimum(upper, bounds.upper)
        _require((codes == 0) | (lower < upper), node, y, "a censored value must have room within trunc()")
    return Outcome(y, levels, codes != 0, Range(lower, upper))


def _require(holds: Booleans, node: Expression, values: Floats, rule: str) -> None:
    if not holds.all():
        examples = listing(map(r_number, np.unique(values[~holds])[:3]))
        count = np.count_nonzero(~holds)
        raise node.span.error(f"{rule}, but {count:,} {'row has' if count == 1 else 'rows have'} {examples}.")


def _whole(values: Floats, node: Expression, rule: str) -> Floats:
    rounded = np.round(values)
    _require((np.abs(values - rounded) < 1e-8) & (np.abs(values) < 2**31), node, values, rule)
    return rounded


def _in_support(y: Floats, node: Expression, name: str) -> Floats:
    family, needs = FAMILIES[name], f"the family {name} needs"
    _require(np.isfinite(y), node, y, f"{needs} finite numbers")
    if family.support == "count":
        y = _whole(y, node, f"{needs} whole numbers")
    if family.support == "count" or family.zeros:
        _require(y >= 0, node, y, f"{needs} numbers from 0 up")
    elif family.support == "positive":
        hurdle = f" (hurdle_{name} allows zeros)" if f"hurdle_{name}" in FAMILIES else ""
        _require(y > 0, node, y, f"{needs} positive numbers{hurdle}")
    elif family.support == "unit":
        _require((y > 0) & (y < 1), node, y, f"{needs} numbers strictly between 0 and 1")
    return y


def _binary(node: Expression, table: Table) -> tuple[Floats, tuple[str, ...]]:
    column = table.variable(node)
    is_indicator = not column.has_levels and bool(np.isin(column.values, (0, 1)).all())
    if table.remembered("response is 0 or 1", lambda: is_indicator):
        y = table.numbers(node)
        _require(np.isin(y, (0, 1)), node, y, "the response must be 0 or 1")
        return y, ("FALSE", "TRUE") if column.kind == "logical" else ("0", "1")
    factor = table.factor(node)
    if len(factor.levels) != 2:
        raise node.span.error(
            f"the family bernoulli needs two distinct values, not {listing(factor.levels)}."
        )
    return factor.values, factor.levels


def _ordinal(node: Expression, table: Table) -> tuple[Floats, tuple[str, ...]]:
    column = table.variable(node)
    if column.kind == "ordered":
        factor = table.factor(node)
        y, levels = factor.values + 1, factor.levels
    elif column.has_levels:
        raise node.span.error(
            "an ordinal response needs its order. Use an ordered Categorical, numbers from 1, or "
            "ordered(..., levels = c(...))."
        )
    else:
        y = _whole(table.numbers(node), node, "an ordinal response needs whole numbers")
        most = table.remembered("categories", lambda: min(int(y.max()), MAX_CATEGORIES))
        _require(y >= 1, node, y, "an ordinal response counts from 1 (or wrap it in ordered())")
        _require(y <= most, node, y, f"the ordinal response has at most {most} categories")
        levels = tuple(str(i + 1) for i in range(most))
    if not 2 <= len(levels) <= MAX_CATEGORIES:
        raise InputError(f"An ordinal response needs 2 to {MAX_CATEGORIES} categories, not {len(levels)}.")
    return y, levels


def _censoring_codes(node: Expression, table: Table) -> Floats:
    column = table.variable(node)
    rule = "cens() takes 0 or 'none', 1 or 'right', -1 or 'left', and 2 or 'interval'"
    if not column.has_levels:
        _require(np.isin(column.values, list(_CENSORING.values())), node, column.values, rule)
        return column.values
    factor, codes = column.as_factor(), []
    for level in factor.levels:
        meant = [code for name, code in _CENSORING.items() if level == str(code) or name.startswith(level)]
        if len(meant) != 1:
            raise node.span.error(f"{rule}, not '{level}'.")
        codes.append(meant[0])
    return np.asarray(np.array(codes, float)[factor.values.astype(int)])
