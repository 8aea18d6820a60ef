"""`bcea`: from arrays, tables, files or a fit to a checked analysis."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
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
from bridge.cea.false_arms import true_arms
from bridge.cea.layouts import Found
from bridge.cea.r_inputs import Arguments, r_arguments, r_outcome
from bridge.cea.values import Units
from bridge.data.coincidence import sample_rows
from bridge.data.summaries import MOST_IN_BLOCK
from bridge.data.summary_rows import find_summaries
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
        An R file may hold one matrix, or both with BCEA's other arguments. `cost` may be one fixed number for
        each arm, as a list or a dict.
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
        found = _pair(r_outcome(eff, "effect"), r_outcome(cost, "cost"))
        found = found if _is_table(eff) else _only_draws(found)
        draws = _checked(_only_arms(found, interventions), interventions)
    elif saved := r_arguments(eff, columns or {}):
        draws, label = _saved_draws(saved, interventions)
        if ref is None:
            ref = None if saved.ref is None else label(saved.ref, "ref")
            if comparison is None:
                comparison = [label(arm, ".comparison") for arm in saved.comparison] or None
        if k is None and Kmax is None:  # as in BCEA, k overrides Kmax
            k, Kmax = saved.k, saved.highest if saved.k is None else None
    elif _is_table(eff):
        found = layouts.one_table(read_table(eff), columns, interventions)
        draws = _checked(_only_arms(found, interventions), interventions)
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


def _saved_draws(saved: Arguments, interventions: Interventions) -> tuple[Draws, Callable[[Arm, str], str]]:
    """The draws, and what gives the final label of an arm that one of the file's arguments names."""
    found = _only_arms(_pair(saved.effect, saved.cost), saved.labels or interventions)
    count, headings = found.effect.shape[1], found.labels or []
    if saved.labels:
        if len(saved.labels) != count:
            raise InputError(f"The file names {len(saved.labels)} interventions, but has {count} arms.")
        found = replace(found, labels=saved.labels)  # by position, as in BCEA
    labels, order = named_arms(found.labels, count, interventions)

    def label(arm: Arm, argument: str) -> str:
        if isinstance(arm, str):
            names = headings if arm in headings and arm not in saved.labels else found.labels or labels
            arm = arm_position(names, arm, f"The file's {argument}")
        elif count < saved.effect.shape[1]:
            raise InputError(f"The file's {argument} counts columns that are not arms. Remove them.")
        return labels[order.index(arm)]

    return _checked(found, interventions), label


def _only_draws(found: Found) -> Found:
    """Arrays less their summary rows. The search is slow beside the analysis, so an outlying row must prompt it."""
    if not (edge := min(MOST_IN_BLOCK, len(found.effect) // 4)):
        return found
    # Fixed costs have no row of totals.
    outcomes = [values for values in (found.effect, found.cost) if values.strides[0]]
    if not any(_has_outlying_end(values, edge) for values in outcomes):
        return found
    verdict = find_summaries(pd.DataFrame(np.hstack(outcomes)))
    verdict.refuse_doubtful("The array of draws", table="pd.DataFrame(data)")
    if not verdict.certain:
        return found
    rows = verdict.kept(len(found.effect), "The array of draws")
    ids = None if found.ids is None else found.ids[rows]
    return replace(found, effect=found.effect[rows], cost=found.cost[rows], ids=ids)


def _has_outlying_end(values: Floats, edge: int) -> bool:
    """Whether a row at either end lies well outside the others' range in half the columns, as a sum or an SD does."""
    ends, body = np.vstack([values[:edge], values[-edge:]]), values[edge:-edge]
    body = body[sample_rows(len(body))]
    with np.errstate(invalid="ignore"):  # missing and infinite draws are refused later
        low, high = body.min(axis=0), body.max(axis=0)
        is_outside = np.maximum(low - ends, ends - high) > (high - low) / 4
    return bool((2 * is_outside.sum(axis=1) >= max(np.count_nonzero(high > low), 1)).any())


def _only_arms(found: Found, interventions: Interventions) -> Found:
    """Less any row numbers and increments, unless the user has named every column as an arm."""
    count = found.effect.shape[1]
    if count > MAX_ARMS or (isinstance(interventions, Sized) and len(interventions) == count):
        return found
    with np.errstate(invalid="ignore"):  # missing and infinite draws are refused next
        arms = true_arms(found.effect, found.cost, found.labels) if len(found.effect) else range(count)
    if len(arms) == count:
        return found
    labels = found.labels and [found.labels[arm] for arm in arms]
    return replace(found, effect=found.effect[:, arms], cost=found.cost[:, arms], labels=labels)


def _is_table(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | Mapping) or hasattr(source, "columns")


def _outcome(source: Any, role: str) -> tuple[Floats, list[str] | None, pd.Index | None]:
    if isinstance(source, pd.Series) and role == "cost":
        source = source.to_numpy() if isinstance(source.index, pd.RangeIndex) else source.to_frame().T
    if isinstance(source, pd.DataFrame) and isinstance(source.columns, pd.RangeIndex):
        values, _, ids = layouts.outcome_table(read_table(source), role)
        return values, None, ids
    if _is_table(source):
        return layouts.outcome_table(read_table(source), role)
    try:
        if np.iscomplexobj(source):
            raise TypeError
        values = np.ma.asarray(source, dtype=float).filled(np.nan)
    except TypeError, ValueError:
        raise InputError(f"The {role}s must be numbers, with as many for one arm as for another.") from None
    if values.ndim == 1 and role == "cost":
        values = values[None]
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
    notes = []
    if len(costs) == 1 < len(effects):
        if costs.shape[1] != effects.shape[1]:
            raise InputError(
                f"There are {costs.shape[1]:,} costs for {effects.shape[1]} arms. Give one fixed cost for each "
                "arm, or costs shaped (draw, arm)."
            )
        costs, cost_ids = np.broadcast_to(costs, effects.shape), None
        notes.append("Each arm's cost is fixed, so only the effects are uncertain.")
    if effects.shape != costs.shape:
        sizes = [f"{len(values):,} draws of {values.shape[1]} arms" for values in (effects, costs)]
        raise InputError(f"There are {sizes[0]} for the effects, but {sizes[1]} for the costs.")
    numbered = [own for own in (ids, cost_ids) if own is not None and own.names != [None]]
    if ids is not None and cost_ids is not None and _pair_by_id(ids, cost_ids):
        costs = costs[layouts.rows_in_order(cost_ids, ids, "The table of costs", "The table of effects")]
    return Found(
        effects, costs, labels or cost_labels, ids=numbered[0] if numbered else None, notes=tuple(notes)
    )


def _pair_by_id(ids: pd.Index, others: pd.Index) -> bool:
    """Plain row numbers are matched only with the same numbers: one table may count from 0, the other from 1."""
    plain = [own for own in (ids, others) if own.names == [None]]
    if ids.equals(others):
        return False
    if len(plain) == 1:
        return (
            not isinstance(plain[0], pd.RangeIndex)
            and ids.nlevels == others.nlevels
            and bool(ids.isin(others).all())
        )
    starts = {own[0] for own in plain if own.dtype.kind in "iuf" and (np.diff(own) == 1).all()}
    return starts != {0, 1}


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
