"""A formula on its data: design matrices, groups and the response, with incomplete rows dropped."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bridge.arrays import Floats, Integers
from bridge.errors import InputError, listing
from bridge.formula.columns import Column
from bridge.formula.design import Design, design_matrix, dropped_contrasts, is_reserved_intercept
from bridge.formula.families import AUXILIARIES, FAMILIES, Family
from bridge.formula.groups import Block, group_blocks
from bridge.formula.names import label
from bridge.formula.parsing import Formula, LinearFormula
from bridge.formula.response import Outcome, Range, outcome, row_constants, truncation
from bridge.formula.terms import Terms
from bridge.formula.variables import Table, select_columns
from bridge.syntax.tree import Expression, Name, walk

ROW_CONSTANTS = ("trials", "se", "rate", "weights")


@dataclass(frozen=True, eq=False)
class Predictor:
    """The population-level part of one distributional parameter's formula."""

    dpar: str
    design: Design  # with a column of ones only where the intercept is an ordinary coefficient
    offset: Floats | None
    has_intercept: bool  # one of class Intercept; for an ordinal response, the thresholds
    means: Floats  # what is taken off each column, so that the intercept's prior applies at the centre

    @property
    def suffix(self) -> str:
        return "" if self.dpar == "mu" else f"_{self.dpar}"

    @property
    def b_names(self) -> list[str]:
        return [f"b{self.suffix}_{name}" for name in self.design.names]


@dataclass(frozen=True, eq=False)
class Model:
    formula: Formula
    table: Table
    kept: Integers  # positions of the rows used
    predictors: dict[str, Predictor]
    blocks: list[Block]
    constants: dict[str, Floats]  # those of ROW_CONSTANTS that the formula has
    bounds: Range
    outcome: Outcome
    fixed: dict[str, float]  # distributional parameters held at a value
    notes: list[str]

    @property
    def family(self) -> Family:
        return FAMILIES[self.formula.family.name]

    @property
    def links(self) -> dict[str, str]:
        """Of the parameters that have a formula."""
        return {dpar: self.formula.family.links[dpar] for dpar in self.predictors}

    @property
    def thresholds(self) -> int:
        return len(self.outcome.levels) - 1 if self.family.support == "ordinal" else 0

    @property
    def free_auxiliaries(self) -> list[str]:
        """Those that are estimated as one number."""
        return [name for name in self.family.auxiliaries if name not in self.predictors | self.fixed]

    @property
    def references(self) -> dict[str, str]:
        return {
            k: v for predictor in self.predictors.values() for k, v in predictor.design.references.items()
        }


def term_variables(terms: Terms) -> list[Expression]:
    return [node for node in terms.variables if not is_reserved_intercept(node, terms)] + list(terms.offsets)


def predictor_variables(formula: Formula) -> list[Expression]:
    """All that the right sides evaluate."""
    nodes: list[Expression] = []
    for linear in formula.linear.values():
        nodes += term_variables(linear.terms)
        for term in linear.groups:
            nodes += [*term_variables(term.terms), *term.factors]
    return nodes


def addition_variables(formula: Formula, names: Iterable[str] | None = None) -> list[Expression]:
    chosen = formula.additions if names is None else [name for name in names if name in formula.additions]
    return [node for name in chosen for node in formula.additions[name].values()]


def model_columns(formula: Formula, frame: pd.DataFrame) -> dict[str, Column]:
    _check_reserved_intercept(formula, frame)
    columns = select_columns(
        frame, [formula.response, *predictor_variables(formula), *addition_variables(formula)]
    )
    if frame.empty or not columns:
        raise InputError(
            "The data have no rows." if frame.empty else "The formula names no column of the data."
        )
    return columns


def build_model(formula: Formula, columns: Mapping[str, Column]) -> Model:
    table = Table(columns, len(next(iter(columns.values())).values))
    kept, notes = _complete_rows(formula, table, [formula.response, *predictor_variables(formula)])
    table.keep(kept)
    constants, bounds = row_constants(formula, table, ROW_CONSTANTS), truncation(formula, table)
    response = outcome(formula, table, constants.get("trials"), bounds)
    is_ordinal = FAMILIES[formula.family.name].support == "ordinal"
    predictors = {
        dpar: _predictor(dpar, linear, table, is_ordinal and dpar == "mu")
        for dpar, linear in formula.linear.items()
    }
    names = pd.Index([name for predictor in predictors.values() for name in _all_names(predictor)])
    if names.has_duplicates:
        raise InputError(f"Two coefficients would be called {names[names.duplicated()][0]}. Rename a column.")
    blocks = group_blocks(formula, table)
    notes += dropped_contrasts(predictor_variables(formula), table)
    return Model(
        formula, table, kept, predictors, blocks, constants, bounds, response, _fixed(formula), notes
    )


def _all_names(predictor: Predictor) -> list[str]:
    return predictor.b_names + [f"b{predictor.suffix}_Intercept"] * predictor.has_intercept


def _check_reserved_intercept(formula: Formula, frame: pd.DataFrame) -> None:
    for terms in (linear.terms for linear in formula.linear.values()):
        for node in terms.variables:
            if (
                is_reserved_intercept(node, terms)
                and label(node) in frame
                and (frame[label(node)] != 1).any()
            ):
                raise node.span.error("this name stands for a column of ones here. Rename the data's column.")


def _complete_rows(formula: Formula, table: Table, evaluated: list[Expression]) -> tuple[Integers, list[str]]:
    """The rows in which all is known, and a note that says what the others lack."""
    # Only interval-censored rows need an upper end.
    ends = formula.additions.get("cens", {}).get("y2")
    needed = evaluated + [node for node in addition_variables(formula) if node is not ends]
    names = [part.name for node in needed for part in walk(node) if isinstance(part, Name)]
    gaps = {name: column.missing for name, column in table.columns.items() if name in names}
    lacks_input = np.any([np.zeros(table.size, bool), *gaps.values()], axis=0)
    gaps |= {
        label(node): table.variable(node).missing & ~lacks_input
        for node in evaluated
        if not isinstance(node, Name)
    }
    kept = np.flatnonzero(~np.any([lacks_input, *gaps.values()], axis=0))
    causes = listing(f"{name} in {missing.sum():,}" for name, missing in gaps.items() if missing.any())
    if not len(kept):
        raise InputError(f"No row is complete. Missing or undefined: {causes}.")
    dropped = (
        f"{table.size - len(kept):,} of {table.size:,} rows were dropped. Missing or undefined: {causes}."
    )
    return kept, [dropped] if causes else []


def offset(terms: Terms, table: Table) -> Floats | None:
    for node in terms.offsets:
        if np.isinf(table.numbers(node)).any():
            raise node.span.error(
                f"this offset is infinite in {np.isinf(table.numbers(node)).sum()} of the rows."
            )
    return np.sum([table.numbers(node) for node in terms.offsets], axis=0) if terms.offsets else None


def _predictor(dpar: str, linear: LinearFormula, table: Table, has_thresholds: bool) -> Predictor:
    if has_thresholds and not linear.terms.intercept:
        raise linear.source.right.span.error(
            "the thresholds of an ordinal model are its intercept, which must stay."
        )
    design = design_matrix(linear.terms, table, linear.cell_means)
    has_intercept = linear.terms.intercept and (linear.centre or has_thresholds)
    if has_intercept:
        design = Design(design.names[1:], design.values[:, 1:], design.references)
    means = design.values.mean(axis=0) * (has_intercept and linear.centre)
    return Predictor(dpar, design, offset(linear.terms, table), has_intercept, means)


def _fixed(formula: Formula) -> dict[str, float]:
    for name, value in formula.fixed.items():
        auxiliary = AUXILIARIES[name]
        if not auxiliary.lower < value < auxiliary.upper:
            raise InputError(f"{name} = {value:g} must lie between {auxiliary.lower} and {auxiliary.upper}.")
    implied = {"disc": 1.0} if "disc" in FAMILIES[formula.family.name].auxiliaries else {}
    if formula.has_known_error:
        implied["sigma"] = 0.0
    return {name: value for name, value in implied.items() if name not in formula.linear} | formula.fixed
