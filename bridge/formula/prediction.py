"""A fitted model on rows of data, old or new: the draws of its linear predictors and of its parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bridge.arrays import Floats, Integers
from bridge.data.levels import is_missing
from bridge.errors import InputError, listing
from bridge.formula.calls import parse_pasted
from bridge.formula.columns import Column
from bridge.formula.design import design_matrix
from bridge.formula.draws import covariance_factor, effect_values
from bridge.formula.groups import Block, GroupEffect, membership
from bridge.formula.laws import Linked
from bridge.formula.links import LINKS
from bridge.formula.model import Model, addition_variables, offset, term_variables
from bridge.formula.names import label
from bridge.formula.outcomes import OrdinalOutcomes, Outcomes
from bridge.formula.parsing import GroupTerm, group_terms
from bridge.formula.response import Range, outcome, row_constants, truncation
from bridge.formula.spelling import spelt_as_fitted
from bridge.formula.terms import expand
from bridge.formula.variables import Table, select_columns
from bridge.syntax.tree import Binary, Expression, Name, String, Unary

NEW_LEVELS = ("uncertainty", "gaussian", "old_levels")
# The addition terms that each kind of prediction needs.
ADDITIONS = {
    "linear": (),
    "mean": ("trials", "rate", "trunc", "se"),
    "likelihood": ("trials", "rate", "trunc", "se", "weights", "cens"),
}


def read_re_formula(re_formula: Any) -> tuple[Binary, ...] | None:
    """The group terms that it names, or None for all."""
    if re_formula is None:
        return None
    if re_formula is False or is_missing(re_formula):
        return ()
    node = parse_pasted(re_formula, "re_formula")
    match node:
        case Name("NULL"):
            return None
        case Name("NA"):
            return ()
        case Unary("~", side) | Binary("~", _, side):
            terms = expand(side)
            if terms.bars or not (terms.terms or terms.offsets):
                return terms.bars
        case _ if not isinstance(node, String) and (bars := expand(node).bars):
            return bars
    raise node.span.error(
        f're_formula={re_formula!r} names no group term. Give None or "NULL" for all of them, "NA" for none, '
        'or a formula such as "~ (1 | site)".'
    )


def chosen_effects(model: Model, re_formula: Any) -> list[GroupEffect]:
    effects = [effect for block in model.blocks for effect in block.effects]
    if (bars := read_re_formula(re_formula)) is None:
        return effects
    chosen = []
    for bar in bars:
        for term in group_terms(bar):
            found = [e for dpar in model.predictors for e in _effects_of(term, dpar, effects, model)]
            if not found:
                raise bar.span.error(f"the model has no such effects by {term.group}.")
            chosen += found
    return list(dict.fromkeys(chosen))


def _effects_of(term: GroupTerm, dpar: str, effects: list[GroupEffect], model: Model) -> list[GroupEffect]:
    """As in brms, a parameter's formula keeps a term only if it has the whole of it."""
    own = {
        effect.coef: effect for effect in effects if (effect.dpar, effect.term.group) == (dpar, term.group)
    }
    if not set(term.terms.variables) <= {node for e in own.values() for node in e.term.terms.variables}:
        return []
    coefs = design_matrix(term.terms, model.table, model.formula.linear[dpar].cell_means).names
    return [own[coef] for coef in coefs] if own.keys() >= set(coefs) else []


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
        factor = spelt_as_fitted(
            name, column if column.has_levels else column.as_factor(), fitted.levels
        ).as_factor()
        return replace(
            factor.recoded(list(dict.fromkeys([*fitted.levels, *factor.levels]))), kind=fitted.kind
        )
    if column.has_levels:
        column = spelt_as_fitted(name, column, ())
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
        self._stand_ins: dict[str, Integers] = {}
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
            fitted, known = block.members.levels, set(block.members.levels)
            unseen = [level for level in dict.fromkeys(labels) if level not in known]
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
        # One fitted level stands in for a new one in all the terms of its grouping.
        if block.group not in self._stand_ins:
            shape = (self._count if self.new_levels == "uncertainty" else 1, count)
            self._stand_ins[block.group] = self.rng.integers(old.shape[1], size=shape)
        return np.asarray(old[np.arange(self._count)[:, None], self._stand_ins[block.group]])

    def _linked(self, dpar: str) -> Linked:
        if dpar in self.model.predictors:
            return Linked(self.linear(dpar), LINKS[self.model.links[dpar]])
        fixed = self.model.fixed
        return Linked((np.full(self._count, fixed[dpar]) if dpar in fixed else self.draws[dpar])[:, None])

    def parameter(self, dpar: str) -> Floats:
        """On its own scale."""
        return np.broadcast_to(self._linked(dpar).value, (self._count, self.table.size))

    def outcomes(self, within: Range | None = None) -> Outcomes | OrdinalOutcomes:
        model = self.model
        if model.thresholds:
            thresholds = self.draws["b_Intercept"].reshape(self._count, -1)
            return OrdinalOutcomes(
                LINKS[model.links["mu"]], self.linear("mu"), self.parameter("disc"), thresholds
            )
        parameters = {dpar: self._linked(dpar) for dpar in ("mu", *model.family.auxiliaries)}
        constants = row_constants(model.formula, self.table, ("trials", "se", "rate"))
        parameters |= {name: Linked(values) for name, values in constants.items()}
        bounds = within or truncation(model.formula, self.table)
        return Outcomes(model.family, parameters, bounds, (self._count, self.table.size))

    def log_likelihood(self) -> Floats:
        formula = self.model.formula
        constants = row_constants(formula, self.table, ("trials", "weights"))
        seen = outcome(formula, self.table, constants.get("trials"), truncation(formula, self.table))
        return self.outcomes().log_likelihood(seen.y, seen.is_censored, seen.censoring) * constants.get(
            "weights", 1
        )
