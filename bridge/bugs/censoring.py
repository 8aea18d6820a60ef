"""An observed dinterval() or dround() says that an unobserved node lies in a range. Attach that range."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bridge.bugs.algebra import Invalid, Untranslatable, call, pick, require_even
from bridge.bugs.calls import CALLS, size_of
from bridge.bugs.distributions import Bounds
from bridge.bugs.relations import Relation
from bridge.bugs.schedule import CellMap
from bridge.bugs.terms import Cells, Constant, known_rows
from bridge.syntax.tree import Call


def with_censoring(unobserved: Sequence[Relation], observed_functions: Sequence[Relation]) -> list[Relation]:
    owners, rows, is_censored = CellMap(-1), CellMap(-1), CellMap(False)
    for position, relation in enumerate(unobserved):
        if not relation.node.shape:
            owners[relation.node.variable][relation.node.cells] = position
            rows[relation.node.variable][relation.node.cells] = np.arange(relation.count)

    def censored(observation: Relation) -> list[Relation]:
        assert isinstance(observation.statement.value, Call)
        function, hidden = observation.statement.value.function, observation.terms[0]
        require_even(np.all([known_rows(term, observation.count) for term in observation.terms], axis=0))
        seen = Constant(
            observation.node.variable.values[observation.node.cells], observation.node.variable.name
        )
        if all(isinstance(term, Constant) for term in observation.terms):
            _check_consistent(observation, function, seen)
            return []
        if function not in ("dinterval", "dround") or not isinstance(hidden, Cells) or hidden.shape:
            raise Untranslatable(f"this {function} is a constraint on other nodes, not the censoring of one.")
        cells = np.broadcast_to(hidden.cells, observation.count)
        require_even(found := owners[hidden.variable][cells])
        if found[0] < 0:
            raise Untranslatable(f"{function} can only censor a node that has a distribution of its own.")
        if is_censored[hidden.variable][cells].any() or len(np.unique(cells)) < len(cells):
            raise Untranslatable(
                f"{hidden.variable.name} is censored twice. Use one dinterval with two cuts."
            )
        ends = _interval(observation, seen) if function == "dinterval" else _rounding(observation, seen)
        is_censored[hidden.variable][cells] = True
        return [replace(unobserved[found[0]].take(rows[hidden.variable][cells]), censoring=ends)]

    found = [part for relation in observed_functions for parts in relation.split(censored) for part in parts]
    return [part for r in unobserved for part in r.where(~r.rows_with(is_censored[r.node.variable]))] + found


def _check_consistent(observation: Relation, function: str, seen: Constant) -> None:
    computed = CALLS[function][0](*observation.terms)
    assert isinstance(computed, Constant)
    if (is_wrong := ~np.isclose(computed.values, seen.values, rtol=1e-9, atol=0)).any():
        name = observation.node.variable.cell_name(observation.node.cells[is_wrong][0])
        is_cut_low = function == "dinterval" and (computed.values > seen.values)[is_wrong][0]
        advice = (
            "An event that was seen needs a cut at or above its time; WinBUGS's 0 makes JAGS's deviance infinite."
            if is_cut_low
            else "A censored value must be missing (NaN)."
        )
        raise Invalid(f"{name} contradicts the other data. {advice}")


def _interval(observation: Relation, seen: Constant) -> Bounds:
    cuts = observation.terms[1]
    if not np.isin(seen.values, np.arange(size_of(cuts) + 1)).all():
        raise Invalid(f"with {size_of(cuts)} cuts, the outcomes run from 0 to {size_of(cuts)}.")
    require_even(is_first := seen.values == 0)
    require_even(is_last := seen.values == size_of(cuts))
    lower = None if is_first[0] else pick(cuts, seen) if cuts.shape else cuts
    upper = None if is_last[0] else pick(cuts, call("+", seen, 1)) if cuts.shape else cuts
    return lower, upper


def _rounding(observation: Relation, seen: Constant) -> Bounds:
    half = call("/", 0.5, call("pow", 10, observation.terms[1]))
    return call("-", seen, half), call("+", seen, half)
