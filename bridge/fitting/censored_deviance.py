"""The censored observations' share of the deviance, which JAGS leaves out.

To JAGS a censored time is a parameter, and its dinterval() has a likelihood of 1. What was observed is that
the time lies in a range, so its likelihood is the probability of that range.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bridge.arrays import Array, Floats
from bridge.bugs.algebra import call
from bridge.bugs.censoring import with_censoring
from bridge.bugs.densities import log_probability, narrowest, truncation_range
from bridge.bugs.graph import Graph, build_graph
from bridge.bugs.relations import Relation
from bridge.bugs.schedule import CellMap, ancestors, batches, masks, restricted
from bridge.bugs.statements import parse_model
from bridge.bugs.terms import Apply, Cells, Constant, Term, Variable, evaluate, references
from bridge.errors import InputError, UnsupportedError, listing
from bridge.syntax.source import Source

STORED_AS = "censored_deviance"  # in a fit's `extras`
_CELLS_AT_ONCE = 1_000_000

type _Draws = Mapping[Variable, Floats]  # shaped (draw, cell)


def may_censor(model: str) -> bool:
    return re.search(r"~\s*(dinterval|dround)\b", model) is not None


class CensoredDeviance:
    """Raises an InputError where the model censors something whose distribution it does not state."""

    def __init__(self, source: Source, data: Mapping[str, Array]) -> None:
        model = parse_model(source)
        if all(statement.target.name in data for statement in model.data_block):  # it has been run
            model = replace(model, data_block=[])
        graph = build_graph(model, data)
        self._chances = [chance for r in _censored(graph) for chance in r.split(_log_chance)]
        needed = ancestors(graph.deterministic, (read for r in self._chances for read in r.reads()))
        self._steps = [b.relation.take(b.rows) for b in batches(restricted(graph.deterministic, needed))]
        self._parents = masks(relation.node for relation in restricted(graph.unobserved, needed))
        self._variables = [variable for variable, cells in needed.items() if cells.any()]

    @classmethod
    def where_known(cls, source: Source, data: Mapping[str, Array]) -> CensoredDeviance | None:
        """For a fit, which goes ahead whatever this finds. Its DIC gives the reason, if it is asked for."""
        try:
            return cls(source, data) if may_censor(source.code) else None
        except InputError:
            return None

    @property
    def parents(self) -> list[str]:
        """The nodes whose draws it needs."""
        return list(self._parents)

    def extras(self, posterior: Mapping[str, Floats]) -> dict[str, Floats]:
        """What a fit keeps of it, since the fit does not keep the parents."""
        try:
            return {STORED_AS: self.at(posterior)}
        except InputError:
            return {}

    def at(self, posterior: Mapping[str, Floats]) -> Floats:
        """Shaped (chain, draw)."""
        shape = next(iter(posterior.values())).shape[:2]
        if absent := [name for name in self._parents if not self._is_recorded(name, posterior)]:
            raise InputError(f"It needs the draws of {listing(absent)}, which were not monitored.")
        cells = sum(v.size for v in self._variables) + sum(chance.count for chance in self._chances)
        length = max(1, _CELLS_AT_ONCE // max(cells, 1))
        deviance = np.zeros(shape)
        for chain in range(shape[0]):
            for start in range(0, shape[1], length):
                part = deviance[chain, start : start + length]
                state = self._state(
                    {n: posterior[n][chain, start:][:length] for n in self._parents}, len(part)
                )
                for chance in self._chances:
                    part -= 2 * _values(chance, state, len(part)).sum(axis=1)
        return deviance

    def _is_recorded(self, name: str, posterior: Mapping[str, Floats]) -> bool:
        cells = self._parents[name]
        if name not in posterior or posterior[name].shape[2:] != cells.shape:
            return False
        return not np.isnan(posterior[name][0, 0][cells]).any()

    def _state(self, parents: Mapping[str, Floats], draws: int) -> _Draws:
        state = {variable: np.tile(variable.values, (draws, 1)) for variable in self._variables}
        for variable in (variable for variable in state if variable.name in parents):
            cells = np.ravel(self._parents[variable.name])
            state[variable][:, cells] = parents[variable.name].reshape(draws, -1)[:, cells]
        for step in self._steps:
            state[step.node.variable][:, step.node.cells] = _values(step, state, draws)
        return state


def _censored(graph: Graph) -> list[Relation]:
    """Less those that only constrain a parameter, as when one mean is made to exceed another."""
    relations = [*graph.deterministic, *graph.unobserved]
    is_informed = ancestors(relations, (read for r in graph.observed for read in r.reads()))
    is_parameter = CellMap(False)
    is_modelled = CellMap(False)
    for relation in graph.unobserved:
        node = relation.node
        # A covariate that is censored for some patients is given for the others.
        if not node.variable.known.any():
            is_parameter[node.variable][node.cells] = is_informed[node.variable][node.cells]
        is_modelled[node.variable][node.cells] = not all(isinstance(t, Constant) for t in relation.terms)

    def is_constraint(observation: Relation) -> bool:
        # The range of a node whose distribution is being estimated is evidence, whatever else reads the node.
        if isinstance(term := observation.terms[0], Cells) and is_modelled[term.variable][term.cells].any():
            return False
        hidden = ancestors(graph.deterministic, references(term))
        return all(
            is_parameter[r.node.variable][r.node.cells].all() for r in restricted(graph.unobserved, hidden)
        )

    observations = [
        r for r in graph.observed_functions if may_censor(r.statement.span.text) and not is_constraint(r)
    ]
    try:
        return [
            relation for relation in with_censoring(graph.unobserved, observations) if relation.is_censored
        ]
    except UnsupportedError:
        names = dict.fromkeys(observation.node.variable.name for observation in observations)
        raise InputError(
            f"It is known only where {listing(names)} censors, once, a single number that has a distribution "
            "of its own."
        ) from None


def _log_chance(relation: Relation) -> Relation:
    distribution = relation.distribution
    assert distribution is not None
    possible = truncation_range(distribution, relation.truncation)
    seen, whole = (
        log_probability(distribution, relation.terms, within)
        for within in (narrowest(possible, relation.censoring), possible)
    )
    return relation.defining(None, call("-", seen, whole))


def _values(relation: Relation, state: _Draws, draws: int) -> Floats:
    """Shaped (draw, row, ...). Each draw's rows are laid end to end, so that one evaluation does them all."""

    def stacked(term: Term) -> Term:
        if isinstance(term, Apply):
            return replace(term, arguments=tuple(map(stacked, term.arguments)))
        if isinstance(term, Constant) and not term.varies:
            return term
        values = state[term.variable][:, term.cells] if isinstance(term, Cells) else term.values
        whole = np.broadcast_to(values, (draws, relation.count, *term.shape))
        return Constant(whole.reshape(-1, *term.shape))

    shape = relation.value.shape
    values = np.broadcast_to(evaluate(stacked(relation.value), {}), (draws * relation.count, *shape))
    return values.reshape(draws, relation.count, *shape)
