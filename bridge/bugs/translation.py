"""The whole translation, in order: parse, unroll on the data, lower, and write."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bridge.arrays import Array, Floats
from bridge.bugs.graph import Graph, build_graph
from bridge.bugs.lowering import Lowered, lower
from bridge.bugs.schedule import Batch, ancestors, batches, restricted
from bridge.bugs.stan_program import Written, write_program
from bridge.bugs.statements import parse_model
from bridge.bugs.terms import Variable, evaluate, references, take
from bridge.errors import UnknownNameError, suggestion
from bridge.syntax.source import Source


@dataclass(frozen=True, eq=False, repr=False)
class Translation:
    """A JAGS model as a Stan program: `code` and `data` can go to `stan`, CmdStan or rstan.

    The program holds each array flat, last index fastest. `nodes` gives its draws JAGS's names and shapes.
    """

    source: Source
    graph: Graph
    monitored: tuple[str, ...]
    deviance: bool
    centred: frozenset[str]

    @classmethod
    def of(
        cls,
        source: Source,
        data: Mapping[str, Floats],
        monitored: Collection[str] | None = None,
        deviance: bool = True,
        centred: Collection[str] = (),
    ) -> Self:
        """By default the unobserved stochastic nodes are monitored."""
        graph = build_graph(parse_model(source), data)
        if monitored is None:
            monitored = dict.fromkeys(relation.node.variable.name for relation in graph.unobserved)
        for name in (name for name in (*monitored, *centred) if name not in graph.variables):
            raise UnknownNameError(f"The model has no node '{name}'.{suggestion(name, graph.variables)}")
        return cls(
            source, graph, tuple(monitored), deviance and "deviance" not in monitored, frozenset(centred)
        )

    @cached_property
    def lowered(self) -> Lowered:
        return lower(self.graph, self.centred)

    @cached_property
    def written(self) -> Written:
        heading = f"Translated from the JAGS model {self.source.name}, to whose lines the comments refer."
        monitored = [self.graph.variables[name] for name in self.monitored]
        return write_program(self.lowered, heading, monitored, self.deviance)

    @property
    def code(self) -> str:
        return self.written.code

    @property
    def data(self) -> dict[str, Array]:
        return self.written.data

    def __repr__(self) -> str:
        return self.code

    def centring(self, names: Collection[str]) -> Self:
        return replace(self, centred=self.centred | set(names))

    def nodes(self, draws: Mapping[str, Floats]) -> dict[str, Floats]:
        """The monitored nodes and the deviance, from the program's variables shaped (chain, draw, ...)."""
        found = {}
        for variable in (self.graph.variables[name] for name in self.monitored):
            flat = draws[self.written.names[variable]]
            found[variable.name] = flat.reshape(*flat.shape[:2], *variable.node_shape)
        return found | ({"deviance": draws[self.written.total]} if self.written.total else {})

    def sampled_values(self, point: Mapping[str, Floats]) -> tuple[dict[Variable, Floats], float]:
        """Stan's parameters at a point given in JAGS's nodes, and the log Jacobian from them to the nodes.

        A parameter that the point does not determine is NaN.
        """
        state = {v: np.array(v.values) for v in self.graph.variables.values() if not v.known.all()}
        for node in (
            relation.node for relation in self.graph.unobserved if relation.node.variable.name in point
        ):
            if node.variable in state:
                state[node.variable][node.cells] = np.ravel(point[node.variable.name])[node.cells]
        parameters = self.lowered.parameters
        if not all(parameter.is_plain for parameter in parameters):
            for relation, rows in self._batches:
                state[relation.node.variable][relation.node.cells[rows]] = evaluate(
                    take(relation.value, rows), state
                )
        values = {p.sampled.variable: np.full(p.sampled.variable.size, np.nan) for p in parameters}
        jacobian = 0.0
        with np.errstate(all="ignore"):
            for parameter in parameters:
                node = parameter.source.node
                offset, scale = (
                    evaluate(t, state).reshape(-1, *[1] * len(node.shape))
                    for t in (parameter.offset, parameter.scale)
                )
                values[parameter.sampled.variable][parameter.sampled.cells] = (
                    evaluate(node, state) - offset
                ) / scale
                jacobian += float(np.log(np.abs(np.broadcast_to(scale, node.cells.shape))).sum())
        return values, jacobian

    @cached_property
    def _batches(self) -> list[Batch]:
        ends = (term for parameter in self.lowered.parameters for term in (parameter.offset, parameter.scale))
        needed = ancestors(self.graph.deterministic, (read for term in ends for read in references(term)))
        return list(batches(restricted(self.graph.deterministic, needed)))
