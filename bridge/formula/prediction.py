"""A fitted model on rows of data, old or new: the draws of its linear predictors and of its parameters."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bridge.arrays import Floats, Integers
from bridge.errors import InputError, listing
from bridge.formula.calls import parse_pasted
from bridge.formula.columns import Column
from bridge.formula.design import design_matrix
from bridge.formula.draws import covariance_factor, effect_values
from bridge.formula.groups import Block, GroupEffect, membership
from bridge.formula.links import LINKS
from bridge.formula.model import Model, addition_variables, offset, term_variables
from bridge.formula.names import label
from bridge.formula.outcomes import OrdinalOutcomes, Outcomes
from bridge.formula.parsing import group_terms
from bridge.formula.response import Range, outcome, row_constants, truncation
from bridge.formula.terms import expand
from bridge.formula.variables import Table, select_columns
from bridge.syntax.tree import Expression, Name, Unary

NEW_LEVELS = ("uncertainty", "gaussian", "old_levels")
# The addition terms that each kind of prediction needs.
ADDITIONS = {
    "linear": (),
    "mean": ("trials", "rate", "trunc", "se"),
    "likelihood": ("trials", "rate", "trunc", "se", "weights", "cens"),
}


def chosen_effects(model: Model, re_formula: Any) -> list[GroupEffect]:
    """None gives all the group effects, and "NA" none."""
    effects = [effect for block in model.blocks for effect in block.effects]
    if re_formula is None:
        return effects
    if re_formula is False or (isinstance(re_formula, float) and math.isnan(re_formula)):
        return []
    node = parse_pasted(re_formula, "re_formula")
    if node == Name("NA", node.span):
        return []
    chosen = []
    for bar in expand(node.operand if isinstance(node, Unary) and node.operator == "~" else node).bars:
        for term in group_terms(bar):
            for coef in design_matrix(term.terms, model.table).names:
                found = [e for e in effects if (e.term.group, e.coef) == (term.group, coef)]
                if not found:
                    raise bar.span.error(f"the model has no effect {coef} by {term.group}.")
                chosen += found
    return list(dict.fromkeys(chosen))


def new_table(
    model: Model, frame: pd.DataFrame, effects: Iterable[GroupEffect], purpose: str, new_levels: bool
) -> Table:
    """The columns that the prediction needs, each typed as it was in the fit."""
    formula = model.formula
    nodes: list[Expression] = [
        node for linear in formula.linear.values() for node in term_variables(linear.terms)
    ]
    nodes += addition_variables(formula, ADDITIONS[purpose]) + [formula.response] * (purpose == "likelihood")
    groupings = [factor for effect in effects for factor in effect.term.factors]
    nodes += [node for effect in effects for node in term_variables(effect.term.terms)]
    if frame.empty and not len(frame):
        raise InputError("newdata has no rows.")
    if new_levels:  # rows with no group named share one new level
        absent = {name.name for name in groupings} - {str(column) for column in frame.columns}
        frame = frame.assign(**dict.fromkeys(absent, np.nan))
    columns = select_columns(frame, [*nodes, *groupings])
    typed = {name: _like(name, column, model.table.columns[name]) for name, column in columns.items()}
    table = Table(typed, len(frame), model.table.memory)
    upper_ends = formula.additions.get("cens", {}).get("y2")
    for node in (node for node in nodes + groupings * (not new_levels) if node is not upper_ends):
        if gaps := int(table.variable(node).missing.sum()):
            raise InputError(f"newdata has {label(node)} missing or undefined in {gaps} of its rows.")
    return table


def _like(name: str, column: Column, fitted: Column) -> Column:
    if fitted.has_levels:
        factor = column.as_factor()
        return replace(
            factor.recoded(list(dict.fromkeys([*fitted.levels, *factor.levels]))), kind=fitted.kind
        )
    if column.has_levels:
        values = pd.to_numeric(pd.Series(column.labels()), errors="coerce").to_numpy(float)
        if (np.isnan(values) & ~column.missing).any():
            return column  # a new level of a numbered grouping; anywhere else, text is refused by name
        column = Column(values)
    if fitted.kind == "logical" and not np.isin(column.values[~column.missing], (0, 1)).all():
        raise InputError(f"newdata must have True or False in {name}.")
    return replace(column, kind=fitted.kind)


@dataclass
class Prediction:
    model: Model
    table: Table
    draws: Mapping[str, Floats]  # by node, shaped (draw, ...)
    effects: list[GroupEffect]
    new_levels: str | None  # how the effects of a new level are drawn; None makes one an error
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self._by_block: dict[Block, tuple[Floats, Integers]] = {}
        self._count = len(next(iter(self.draws.values())))

    def linear(self, dpar: str) -> Floats:
        predictor, formula = self.model.predictors[dpar], self.model.formula.linear[dpar]
        design = design_matrix(formula.terms, self.table, formula.cell_means)
        names = [f"b{predictor.suffix}_{name}" for name in design.names]
        skipped = int(bool(self.model.thresholds) and dpar == "mu")  # its intercept is the thresholds
        coefficients = np.reshape([self.draws[name] for name in names[skipped:]], (-1, self._count))
        eta = coefficients.T @ design.values[:, skipped:].T
        if (offsets := offset(formula.terms, self.table)) is not None:
            eta += offsets
        for block in self.model.blocks:
            for position, effect in enumerate(block.effects):
                if effect.dpar == dpar and effect in self.effects:
                    values, members = self._group_effects(block)
                    columns = design_matrix(effect.term.terms, self.table, formula.cell_means)
                    eta += values[:, members, position] * columns.values[:, columns.names.index(effect.coef)]
        return np.asarray(eta)

    def _group_effects(self, block: Block) -> tuple[Floats, Integers]:
        """The effects, shaped (draw, level, effect), and each row's level."""
        if block not in self._by_block:
            values = np.stack(
                [effect_values(self.model, effect, self.draws) for effect in block.effects], axis=-1
            )
            labels = membership(block.effects[0].term, self.table).labels()
            fitted = block.members.levels
            unseen = [level for level in dict.fromkeys(labels) if level not in fitted]
            if unseen and self.new_levels is None:
                raise InputError(
                    f"newdata has new levels of {block.group}: {listing(unseen)}. Give allow_new_levels=True "
                    'to draw their effects, or re_formula="NA" to leave group effects out.'
                )
            if unseen:
                values = np.concatenate([values, self._new_effects(block, values, len(unseen))], axis=1)
            places = {level: place for place, level in enumerate([*fitted, *unseen])}
            self._by_block[block] = values, np.array([places[level] for level in labels])
        return self._by_block[block]

    def _new_effects(self, block: Block, old: Floats, count: int) -> Floats:
        if self.new_levels == "gaussian":
            standard = self.rng.standard_normal((self._count, count, len(block.effects)))
            return np.asarray(standard @ covariance_factor(block, self.draws).mT)
        shape = (self._count if self.new_levels == "uncertainty" else 1, count)
        return np.asarray(old[np.arange(self._count)[:, None], self.rng.integers(old.shape[1], size=shape)])

    def parameter(self, dpar: str) -> Floats:
        """On its own scale."""
        if dpar in self.model.predictors:
            return np.asarray(LINKS[self.model.links[dpar]].inverse(self.linear(dpar)))
        values = (
            np.full(self._count, self.model.fixed[dpar]) if dpar in self.model.fixed else self.draws[dpar]
        )
        return np.broadcast_to(values[:, None], (self._count, self.table.size))

    def outcomes(self, within: Range | None = None) -> Outcomes | OrdinalOutcomes:
        model = self.model
        if model.thresholds:
            thresholds = self.draws["b_Intercept"].reshape(self._count, -1)
            return OrdinalOutcomes.of(
                model.links["mu"], self.linear("mu"), self.parameter("disc"), thresholds
            )
        values = {dpar: self.parameter(dpar) for dpar in ("mu", *model.family.auxiliaries)}
        values |= row_constants(model.formula, self.table, ("trials", "se", "rate"))
        return Outcomes(model.family, values, within or truncation(model.formula, self.table))

    def log_likelihood(self) -> Floats:
        formula = self.model.formula
        constants = row_constants(formula, self.table, ("trials", "weights"))
        seen = outcome(formula, self.table, constants.get("trials"), truncation(formula, self.table))
        return self.outcomes().log_likelihood(seen.y, seen.is_censored, seen.censoring) * constants.get(
            "weights", 1
        )
