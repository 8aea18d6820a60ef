"""Refuse data that their distribution cannot give.

JAGS checks a datum only when a sampler evaluates its density, which a conjugate one never does. A count of -99
then goes into the posterior, a category of 0 corrupts memory, and a censoring time passes for an event.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bridge.arrays import Booleans, Floats
from bridge.bugs.algebra import Invalid, Untranslatable
from bridge.bugs.distributions import Bounds
from bridge.bugs.graph import build_graph
from bridge.bugs.relations import Relation
from bridge.bugs.statements import Model, parse_model
from bridge.bugs.terms import Constant, by_row, evaluate, known_rows
from bridge.errors import InputError
from bridge.syntax.source import Source
from bridge.syntax.tree import Call

_ON_THE_WHOLE_LINE = {"dnorm", "dt", "dlogis", "ddexp", "dmnorm", "dmnorm.vcov", "dmt"}


def check_observations(source: Source, data: Mapping[str, Floats]) -> None:
    try:
        graph = build_graph(_bounded_outcomes(parse_model(source), data), data)
    except InputError:  # JAGS will say what is wrong, in its own words
        return
    for relation in graph.observed:
        # With fixed parameters it adds a constant, whatever its value, so the posterior stands.
        for part in relation.where(~_is_fixed(relation)):
            _check_support(part)
    for relation in graph.observed_functions:
        if isinstance(call := relation.statement.value, Call) and call.function == "dinterval":
            for part in relation.where(_is_fixed(relation)):
                _check_censoring(part)


def _bounded_outcomes(model: Model, data: Mapping[str, Floats]) -> Model:
    """Only the outcomes that have bounds and what they depend on, since the rest may be a long Markov trace."""
    wanted = {
        s.target.name
        for s in model.statements
        if s.is_stochastic and s.target.name in data
        if isinstance(s.value, Call) and s.value.function not in _ON_THE_WHOLE_LINE
    }
    reads: dict[str, set[str]] = {}
    for statement in model.statements:
        reads.setdefault(statement.target.name, set()).update(statement.names_read())
    pending = list(wanted)
    while pending:
        pending += (found := reads.get(pending.pop(), set()) - wanted)
        wanted |= found
    return replace(model, statements=[s for s in model.statements if s.target.name in wanted])


def _is_fixed(relation: Relation) -> Booleans:
    return np.asarray(np.all([known_rows(term, relation.count) for term in relation.terms], axis=0))


def _check_support(relation: Relation) -> None:
    assert relation.distribution is not None
    name, node = relation.distribution.name, relation.node
    values = by_row(node.variable.values[node.cells])
    ends: Bounds = (None, None)
    with suppress(Invalid, Untranslatable):
        ends = relation.distribution.support(*relation.terms)
    for end, is_beyond, side in zip(ends, (np.less, np.greater), ("below", "above"), strict=True):
        if isinstance(end, Constant) and (is_wrong := is_beyond(values, by_row(end.values))).any():
            edge = np.broadcast_to(by_row(end.values), values.shape)[is_wrong][0]
            value, others = float(values[is_wrong][0]), int(is_wrong.sum()) - 1
            hint = " Its categories are counted from 1." * (name == "dcat" and value == 0)
            hint += " If that is a code for a missing value, make it NaN." * (
                value <= -9 or value in (99, 999)
            )
            more = f" So {'is 1 more value' if others == 1 else f'are {others:,} more values'}." * bool(
                others
            )
            raise relation.statement.span.error(
                f"{node.variable.cell_name(by_row(node.cells)[is_wrong][0])} is {value:g}, which is {side} "
                f"{edge:g}, and so impossible under this {name}.{more}{hint}"
            )


def _check_censoring(relation: Relation) -> None:
    node = relation.node
    times, cuts = (by_row(evaluate(term, {})) for term in relation.terms)
    seen = node.variable.values[node.cells]
    # The converse, a cut of 0 for those whose event was seen, is a habit from WinBUGS that leaves the posterior right.
    if (is_wrong := seen > (times > cuts).sum(axis=1)).any():
        time = np.broadcast_to(times[:, 0], relation.count)[is_wrong][0]
        raise relation.statement.span.error(
            f"{node.variable.cell_name(node.cells[is_wrong][0])} is {seen[is_wrong][0]:g}, which says that the "
            f"value lies above its cut, but the data give it as {time:g}. A censored value must be missing (NaN)."
        )
