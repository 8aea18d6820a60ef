"""A translation's density in JAGS's own nodes, and a BUGS model's with its predictions integrated out."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from bridge.arrays import Booleans, Floats
from bridge.bugs.censoring import with_censoring
from bridge.bugs.relations import Relation
from bridge.bugs.schedule import descendants, masks
from bridge.bugs.stan_program import Written, write_audit
from bridge.bugs.terms import Variable, evaluate
from bridge.bugs.translation import Translation
from bridge.engines.stan_outputs import outputs_at
from bridge.engines.stan_program import Program
from bridge.errors import EngineError, InputError, listing
from bridge.result.density import IMPOSSIBLE, OUT_OF_BOUNDS, Density, Evaluation, Limits, Point

type Points = Callable[[int, int], list[dict[str, Floats]]]


class TranslatedDensity(Density):
    """The density that the program samples, less our reparameterisations, plus that of its later draws."""

    def __init__(self, translation: Translation, points: Points, only_monitored: bool = False) -> None:
        """`only_monitored` leaves the other computed nodes out of an evaluation."""
        self._translation, self._points = translation, points
        self._recorders: dict[tuple[str, ...], tuple[Translation, Program]] = {}
        graph, lowered = translation.graph, translation.lowered
        self.free = masks(relation.node for relation in graph.unobserved)
        self.continuous = masks(parameter.source.node for parameter in lowered.parameters)
        computed = dict.fromkeys(relation.node.variable for relation in graph.deterministic)
        self._computed = [v for v in computed if v.name in translation.monitored or not only_monitored]
        observed = {relation.node.variable for relation in (*graph.observed, *graph.observed_functions)}
        wanted = [graph.variables[name] for name in translation.monitored]
        settled = [variable for variable in wanted if variable.known.all()]
        self._constants = {
            v.name: v.values.reshape(v.node_shape) for v in settled if v.defined.any() and v not in observed
        }
        self.monitored = [v.name for v in wanted if v not in settled or v.name in self._constants]

    @cached_property
    def _program(self) -> Program:
        return Program(self._translation.code, self._translation.data)

    @cached_property
    def after_draws(self) -> dict[str, Booleans]:
        """The cells that are drawn after sampling, or computed from those."""
        lowered = self._translation.lowered
        return descendants(lowered.graph.deterministic, (draw.node for draw in lowered.draws)).by_name()

    @cached_property
    def _censored(self) -> list[Relation]:
        graph = self._translation.graph
        return with_censoring(graph.unobserved, graph.observed_functions)

    @cached_property
    def _audit(self) -> tuple[Written, Program]:
        written = write_audit(self._translation.lowered, self._computed)
        return written, Program(written.code, written.data)

    def _draws(
        self, values: Mapping[Variable, Floats], nodes: tuple[str, ...], count: int, seed: int
    ) -> dict[str, Floats]:
        """Draws of some nodes at the values of Stan's parameters."""
        if nodes not in self._recorders:
            recorder = replace(self._translation, monitored=nodes, deviance=False)
            recorder.__dict__["lowered"] = self._translation.lowered  # so that both have the same parameters
            self._recorders[nodes] = recorder, Program(recorder.code, recorder.data)
        translation, program = self._recorders[nodes]
        names = translation.written.names
        position = program.unconstrain({names[variable]: value for variable, value in values.items()})
        wanted = [names[translation.graph.variables[node]] for node in nodes]
        draws = outputs_at(program, position, wanted, count, seed)
        found = translation.nodes({name: values[None] for name, values in draws.items()})
        return {name: values[0] for name, values in found.items()}

    def completed(self, values: Mapping[Variable, Floats], seed: int) -> dict[str, Floats]:
        """A whole point, from the values of Stan's parameters."""
        return {name: draws[0] for name, draws in self._draws(values, tuple(self.free), 1, seed).items()}

    def _masked(self, point: Point) -> dict[str, Floats]:
        return {
            name: np.where(cells, np.reshape(point[name], cells.shape), np.nan)
            for name, cells in self.continuous.items()
        }

    def later_draws(self, point: Point, nodes: Collection[str], count: int, seed: int) -> dict[str, Floats]:
        """Draws of some nodes, given the continuous parameters alone."""
        values = self._translation.sampled_values(self._masked(point))[0]
        return self._draws(values, tuple(nodes), count, seed)

    def completed_from_nodes(self, point: Point, seed: int) -> dict[str, Floats]:
        """A whole point, from the continuous parameters. Raises ValueError where one breaks its bounds."""
        masked = self._masked(point)
        whole = self.completed(self._translation.sampled_values(masked)[0], seed)
        return whole | {
            name: np.where(cells, masked[name], whole[name]) for name, cells in self.continuous.items()
        }

    def points(self, count: int, seed: int) -> list[dict[str, Floats]]:
        return self._points(count, seed)

    def evaluate(self, point: Point) -> Evaluation:
        return self.evaluate_in_parts(point)[0]

    def sampled_height(self, point: Point) -> float:
        """The log density that Stan samples, on its own scale, and -inf where a chain cannot go."""
        names = self._translation.written.names
        with np.errstate(all="ignore"):
            values = self._translation.sampled_values(point)[0]
        try:
            position = self._program.unconstrain({names[variable]: v for variable, v in values.items()})
        except ValueError:
            return -np.inf
        return self._program.usable_density(position)

    def evaluate_in_parts(self, point: Point) -> tuple[Evaluation, float]:
        """The evaluation, and the share of its log density that belongs to the later draws."""
        if absent := [name for name in self.free if name not in point]:
            raise InputError(f"The point has no value for {listing(absent)}.")
        values, jacobian = self._translation.sampled_values(point)
        written, audit = self._audit
        given = {
            stand_in: np.nan_to_num(point[variable.name]) for variable, stand_in in written.given.items()
        }
        if not all(np.isfinite(value).all() for value in values.values()):
            return IMPOSSIBLE, np.nan
        try:
            names = self._translation.written.names
            position = self._program.unconstrain(
                {names[variable]: value for variable, value in values.items()}
            )
            audited = audit.unconstrain({written.names[v]: value for v, value in (values | given).items()})
        except ValueError:
            return OUT_OF_BOUNDS, np.nan
        sampled = self._program.log_density(position)[0] - audit.log_density(audited)[0] - jacobian
        if not np.isfinite(sampled):
            return IMPOSSIBLE, np.nan
        try:
            found = {name: draws[0] for name, draws in outputs_at(audit, audited, audit.columns).items()}
        except EngineError:
            return IMPOSSIBLE, np.nan
        conditional = float(found[written.total])
        if not np.isfinite(conditional):
            return IMPOSSIBLE, np.nan
        derived = {v.name: found[written.names[v]].reshape(v.node_shape) for v in self._computed}
        return Evaluation(sampled + conditional, derived | self._constants), conditional

    def limits(self, point: Point) -> Limits:
        graph = self._translation.graph
        values = {**self.evaluate(point).derived}
        state = {}
        for name, variable in graph.variables.items():
            cells = np.ravel(values.get(name, variable.values))
            if name in self.free:
                cells = np.where(np.ravel(self.free[name]), np.ravel(point[name]), cells)
            state[variable] = cells
        limits = {name: np.full((2, cells.size), np.nan) for name, cells in self.free.items()}
        for relation in (r for r in self._censored if not r.node.shape):
            assert relation.distribution is not None
            ranges = relation.distribution.support(*relation.terms), relation.truncation, relation.censoring
            for side, (widest, narrower) in enumerate(((-np.inf, np.maximum), (np.inf, np.minimum))):
                ends = (evaluate(end, state) for bounds in ranges if (end := bounds[side]) is not None)
                narrowest = narrower.reduce(np.broadcast_arrays(widest, *ends))
                limits[relation.node.variable.name][side, relation.node.cells] = narrowest
        return {name: ends.reshape(2, *self.free[name].shape) for name, ends in limits.items()}

    def other_forms(self) -> Iterator[Density]:
        return self.marginal_forms(self)

    def marginal_forms(self, joint: Density) -> Iterator[Density]:
        """`joint`, which is this model on any engine, with its later draws integrated out."""
        if self._translation.lowered.draws:
            yield Marginal(joint, self)


class Marginal(Density):
    """A joint density over its continuous parameters alone, as a hand-written Stan program has it.

    For any value of the other nodes, that is the joint density over their conditional one.
    """

    def __init__(self, joint: Density, translated: TranslatedDensity) -> None:
        self._joint, self._translated, self.free = joint, translated, translated.continuous
        self.monitored = joint.monitored

    def points(self, count: int, seed: int) -> list[dict[str, Floats]]:
        return self._joint.points(count, seed)

    def evaluate(self, point: Point) -> Evaluation:
        try:
            whole = self._translated.completed_from_nodes(point, seed=1)
        except ValueError:
            return OUT_OF_BOUNDS
        except EngineError:
            return IMPOSSIBLE
        evaluation, conditional = self._translated.evaluate_in_parts(whole)
        if not np.isfinite(evaluation.log_density):
            return evaluation
        joint = evaluation if self._joint is self._translated else self._joint.evaluate(whole)
        random = self._translated.after_draws
        derived = {
            name: np.where(random.get(name, False), np.nan, value) for name, value in joint.derived.items()
        }
        return joint._replace(log_density=joint.log_density - conditional, derived=derived)

    def random_cells(self) -> Mapping[str, Booleans]:
        return {name: cells for name, cells in self._translated.after_draws.items() if cells.any()}

    def simulate(self, point: Point, nodes: Collection[str], count: int, seed: int) -> dict[str, Floats]:
        try:
            return self._translated.later_draws(point, nodes, count, seed)
        except ValueError, EngineError:
            return {}

    def limits(self, point: Point) -> Limits:
        return self._translated.limits(self._translated.completed_from_nodes(point, seed=1))

    def quicker(self) -> Density:
        return Marginal(self._translated, self._translated)
