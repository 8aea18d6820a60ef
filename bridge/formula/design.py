"""R's model.matrix(): terms and a table in, named columns out.

A factor in a term is coded by contrasts where the rest of that term is already in the model, and by one
indicator for each level where it is not. So `a + a:b` codes b by contrasts, and a in `a:b` by indicators.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.data.contrasts import Contrasts
from bridge.errors import InputError, listing
from bridge.formula.columns import Column
from bridge.formula.contrasts import contrast_matrix
from bridge.formula.names import brms_name, label
from bridge.formula.terms import Term, Terms
from bridge.formula.variables import Table
from bridge.syntax.tree import Expression, Name

MAX_COLUMNS = 5000
MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class Design:
    names: list[str]  # as brms names the coefficients
    values: Floats
    references: dict[str, str]  # each factor's reference level, where it has one


def is_reserved_intercept(node: Expression, terms: Terms) -> bool:
    """`0 + Intercept` asks for an intercept that is an ordinary coefficient."""
    return not terms.intercept and isinstance(node, Name) and node.name in ("Intercept", "intercept")


def design_matrix(terms: Terms, table: Table, cell_means: bool = True) -> Design:
    reserved = [node for node in terms.variables if is_reserved_intercept(node, terms)]
    ones = Column(np.ones(table.size))
    columns = {node: ones if node in reserved else _predictor(node, table) for node in terms.variables}
    factors = {node for node, column in columns.items() if column.has_levels}
    contrasted = _contrasted(terms.terms, factors, terms.intercept or bool(reserved) or not cell_means)
    _check_size(terms, columns, contrasted, table.size)
    names, blocks = (["Intercept"], [ones.values[:, None]]) if terms.intercept else ([], [])
    for term, by_contrasts in zip(terms.terms, contrasted, strict=True):
        parts, block = [""], ones.values[:, None]
        for node in term:
            suffixes, values = _coded(label(node), columns[node], node in by_contrasts)
            parts = [f"{part}:{label(node)}{suffix}" for suffix in suffixes for part in parts]
            block = (values[:, :, None] * block[:, None, :]).reshape(table.size, len(parts))
        names += [part[1:] for part in parts]
        blocks.append(block)
    renamed = [brms_name(name) for name in names]
    counts = Counter(renamed)
    if clashing := [name for name, new in zip(names, renamed, strict=True) if counts[new] > 1]:
        raise InputError(
            f"The coefficients of {listing(clashing)} would share a name. Rename a column or level."
        )
    references = {
        label(node): _reference(label(node), columns[node])
        for node in terms.variables
        if columns[node].kind == "factor" and any(node in chosen for chosen in contrasted)
    }
    return Design(renamed, np.hstack([np.empty((table.size, 0)), *blocks]), references)


def _reference(name: str, factor: Column) -> str:
    """The level that the intercept describes."""
    if factor.contrasts is None:
        return factor.levels[0]
    at_zero = np.flatnonzero(~contrast_matrix(name, factor.contrasts)[1].any(axis=1))
    return f"{listing(factor.levels[i] for i in at_zero) or 'none'} (it has contrasts of its own)"


def _predictor(node: Expression, table: Table) -> Column:
    column = table.variable(node)
    if column.kind == "number":
        if np.isinf(column.values).any():
            raise node.span.error(f"this is infinite in {np.isinf(column.values).sum()} of the rows.")
        return column
    if column.kind == "text" and not table.is_new:
        _check_not_spoilt_numbers(node, column)
    factor = table.factor(node)
    if len(factor.levels) < 2:
        raise node.span.error(f"this has the one level '{factor.levels[0]}' in the rows used; it needs two.")

    def chosen_contrasts() -> Contrasts | None:
        levels = list(factor.levels)
        if column.contrasts and column.contrasts.levels == levels:
            return column.contrasts
        return Contrasts(levels, "contr.poly", [], []) if factor.kind == "ordered" else None

    kind = "ordered" if factor.kind == "ordered" else "factor"
    return replace(factor, kind=kind, contrasts=table.remembered(("contrasts", node), chosen_contrasts))


def dropped_contrasts(nodes: Iterable[Expression], table: Table) -> list[str]:
    """Notes on the factors whose contrasts no longer fit their levels. R drops those too."""
    return [
        f"The contrasts of {label(node)} were dropped: they are for the levels {listing(own.levels)}, and the "
        f"rows used have {listing(table.factor(node).levels)}."
        for node in dict.fromkeys(nodes)
        if (own := table.variable(node).contrasts) and table.memory.get(("contrasts", node), own) != own
    ]


def _check_not_spoilt_numbers(node: Expression, column: Column) -> None:
    """One "n/a" among ages would otherwise give a coefficient for every age."""
    levels = pd.Series(column.as_factor().levels)
    words = levels[pd.to_numeric(levels, errors="coerce").isna()]
    if 0 < len(words) < len(levels) / 2:
        raise node.span.error(
            f"this holds numbers, but also {listing(map(repr, words), most=4)}. Correct or blank those cells, "
            f"or write factor({label(node)}) if the values are categories."
        )


def _contrasted(
    terms: tuple[Term, ...], factors: set[Expression], has_constant: bool
) -> list[set[Expression]]:
    """For each term, the factors that it codes by contrasts."""
    sets = [frozenset(term) for term in terms]
    chosen = [
        {
            node
            for node in whole & factors
            if len(rest := whole - {node}) == 0 or any(rest <= earlier for earlier in sets[:position])
        }
        for position, whole in enumerate(sets)
    ]
    if not has_constant:
        # The first factor's indicators stand in for the intercept.
        for term, by_contrasts in zip(terms, chosen, strict=True):
            if (first := next((node for node in term if node in factors), None)) is not None:
                by_contrasts.discard(first)
                break
    return chosen


def _check_size(
    terms: Terms, columns: dict[Expression, Column], contrasted: list[set[Expression]], rows: int
) -> None:
    total = 0
    for term, by_contrasts in zip(terms.terms, contrasted, strict=True):
        widths = (len(columns[n].levels) - (n in by_contrasts) or columns[n].values[0].size for n in term)
        total += math.prod(widths) if rows else 0
        if total > MAX_COLUMNS or total * rows > MAX_CELLS:
            raise term[-1].span.error(
                f"with this the model has {total:,} coefficients for {rows:,} rows; the limits are "
                f"{MAX_COLUMNS:,} coefficients and {MAX_CELLS:,} cells. Should it be a group term, (1 | ...)?"
            )


def _coded(name: str, column: Column, by_contrasts: bool) -> tuple[list[str], Floats]:
    """The suffixes of a variable's columns, and their values."""
    if not column.has_levels:
        values = column.values.reshape(len(column.values), -1)
        return ([""] if values.shape[1] == 1 else [str(i + 1) for i in range(values.shape[1])]), values
    if by_contrasts and column.contrasts:
        suffixes, matrix = contrast_matrix(name, column.contrasts)
        return suffixes, matrix[column.values.astype(int)]
    first, count = int(by_contrasts), len(column.levels)
    return list(column.levels[first:]), (column.values[:, None] == np.arange(first, count)).astype(float)
