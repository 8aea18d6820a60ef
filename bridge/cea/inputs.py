"""`bcea`: from arrays, tables, files or a fit to a checked analysis."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bridge.arguments import check_choice
from bridge.arrays import Floats
from bridge.cea import arguments, layouts
from bridge.cea.analysis import CEA
from bridge.cea.arms import (
    Arm,
    Interventions,
    arm_position,
    check_distinct,
    chosen_comparators,
    matching_order,
    mismatch,
    named_arms,
)
from bridge.cea.draws import Draws, Stratum
from bridge.cea.layouts import Found
from bridge.cea.values import Units
from bridge.data.tables import read_table
from bridge.errors import InputError, listing
from bridge.result.result import Result

MAX_ARMS = 1000


def bcea(
    eff: Any,
    cost: Any = None,
    ref: Arm | None = None,
    interventions: Interventions = None,
    *,
    comparison: Arm | Iterable[Arm] | None = None,
    Kmax: float | None = None,
    k: Any = None,
    columns: Mapping[str, str] | None = None,
    currency: str = "",
    effect_unit: str = "",
    engine: str = "numpy",
) -> CEA:
    """Cost-effectiveness analysis of simulated effects and costs, as R's BCEA does it.

    Parameters
    ----------
    eff, cost : arrays shaped (draw, arm), or tables or files with a column for each arm, matched by name.
        Or give `eff` alone: a long or wide table or file that holds both, or a Result with mu_e and mu_c.
    ref : the arm under assessment, by label or by position from 1; the first by default.
        Increments are the reference minus the comparator.
    interventions : names for the arms, or a dict from their present names to new ones.
    comparison : the comparators; all other arms by default.
    Kmax, k : the highest threshold of a 501-point grid (50,000 by default), or the thresholds themselves.
    columns : for one table with unusual headings, those of its "effect", "cost", "arm" and "sim".
    currency, effect_unit : for text and plots, such as "£" and "QALY".
    engine : "numpy", or "r" for the real BCEA.
    """
    check_choice("engine", engine, ["numpy", "r"])
    if isinstance(eff, Result):
        if cost is not None:
            raise InputError('To name the nodes of a fit, write fit.cea(eff="...", cost="...").')
        eff = _Nodes(eff, "mu_e", "mu_c")
    if columns and (cost is not None or isinstance(eff, _Nodes)):
        raise InputError("columns applies only to one table that holds both effects and costs.")
    if isinstance(eff, _Nodes):
        draws = eff.draws(interventions)
    elif cost is not None:
        draws = _checked(_pair(eff, cost), interventions)
    elif _is_table(eff):
        draws = _checked(layouts.one_table(read_table(eff), columns, interventions), interventions)
    else:
        raise InputError("bcea needs costs as well as effects, or one table that holds both.")
    position = 0 if ref is None else arm_position(draws.labels, ref, "ref")
    others = chosen_comparators(draws.labels, position, comparison)
    analysis = CEA(draws, position, others, arguments.grid(k, Kmax), Units(currency, effect_unit), engine)
    _ = analysis.bcea_run  # a missing R should show now, not when a curve is first read
    return analysis


def from_result(result: Result, eff: str | Sequence[str], cost: str | Sequence[str], **options: Any) -> CEA:
    return bcea(_Nodes(result, eff, cost), **options)


class _Nodes:
    """A fit, and the nodes or elements that hold each arm's mean effect and cost."""

    def __init__(self, result: Result, eff: str | Sequence[str], cost: str | Sequence[str]) -> None:
        self._result, self._names = result, (eff, cost)

    def _outcome(self, names: str | Sequence[str]) -> Any:
        if not isinstance(names, str):
            if wide := [name for name in names if self._result[name].ndim > 1]:
                raise InputError(f"A list must name one quantity for each arm, but {wide[0]} has several.")
            return np.column_stack([self._result[name] for name in names])
        values = self._result[names]
        if values.ndim != 2:
            raise InputError(
                f"'{names}' must have one element for each arm, but its shape is {values.shape[1:]}. "
                "Give a list of names, one for each arm."
            )
        labels = (self._result.labels.get(names) or [None])[0]
        return pd.DataFrame(values, columns=list(labels)) if labels else values

    def draws(self, interventions: Interventions) -> Draws:
        fit = self._result
        draws = _checked(_pair(*map(self._outcome, self._names)), interventions)
        return replace(
            draws, strata=(Stratum(slice(None), 1.0, fit.n_chains, fit),), source=fit, notes=tuple(fit.notes)
        )


def _is_table(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | Mapping) or hasattr(source, "columns")


def _outcome(source: Any, role: str) -> tuple[Floats, list[str] | None, pd.Index | None]:
    if isinstance(source, pd.DataFrame) and isinstance(source.columns, pd.RangeIndex):
        return layouts.outcome_table(read_table(source), role)[0], None, source.index
    if _is_table(source):
        return layouts.outcome_table(read_table(source), role)
    try:
        if np.iscomplexobj(source):
            raise TypeError
        values = np.ma.asarray(source, dtype=float).filled(np.nan)
    except TypeError, ValueError:
        raise InputError(f"The {role}s must be numbers, with as many for one arm as for another.") from None
    if values.ndim != 2:
        raise InputError(f"The {role}s must be shaped (draw, arm), not {values.shape}.")
    if values.shape[1] > max(len(values), 10) and len(values) > 1:
        raise InputError(f"The {role}s are shaped {values.shape}: more arms than draws. Transpose them?")
    return values, None, None


def _pair(eff: Any, cost: Any) -> Found:
    (effects, labels, ids), (costs, cost_labels, cost_ids) = _outcome(eff, "effect"), _outcome(cost, "cost")
    if labels and cost_labels:
        if (order := matching_order(labels, cost_labels)) is None:
            raise mismatch(labels, "the effects", cost_labels, "the costs")
        costs = costs[:, order]
    if effects.shape != costs.shape:
        sizes = [f"{len(values):,} draws of {values.shape[1]} arms" for values in (effects, costs)]
        raise InputError(f"There are {sizes[0]} for the effects, but {sizes[1]} for the costs.")
    numbered = [own for own in (ids, cost_ids) if own is not None and own.names != [None]]
    if ids is not None and cost_ids is not None and len(numbered) != 1 and not ids.equals(cost_ids):
        costs = costs[layouts.rows_in_order(cost_ids, ids, "The table of costs", "The table of effects")]
    return Found(effects, costs, labels or cost_labels, ids=numbered[0] if numbered else None)


def _checked(found: Found, interventions: Interventions) -> Draws:
    count, arms = found.effect.shape
    if not 2 <= arms <= MAX_ARMS or not count:
        named = f" ({listing(found.labels)})" if found.labels else ""
        raise InputError(
            f"An analysis needs draws of 2 to {MAX_ARMS:,} arms, but there are {count:,} draws of {arms:,}{named}."
        )
    if found.labels:
        check_distinct(found.labels, "the arms")
    labels, order = named_arms(found.labels, arms, interventions, found.ordered)
    effect, cost = (np.ascontiguousarray(values.T[order]) for values in (found.effect, found.cost))
    for role, values in (("effect", effect), ("cost", cost)):
        for label, row in zip(labels, values, strict=True):
            if not (row.min() >= -arguments.LARGEST and row.max() <= arguments.LARGEST):
                bad = np.flatnonzero(~(np.abs(row) <= arguments.LARGEST))
                which = listing(bad + 1 if found.ids is None else found.ids[bad], most=4)
                raise InputError(
                    f"The {role} of '{label}' is missing or infinite in {len(bad):,} of {count:,} draws: {which}."
                )
    return Draws(effect, cost, tuple(labels), source=found.parameters, ids=found.ids, notes=found.notes)
