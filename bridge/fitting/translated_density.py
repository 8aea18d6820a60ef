"""A translation's density in JAGS's own nodes, and a BUGS model's with its predictions integrated out."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from bridge.arrays import Booleans, Floats
from bridge.bugs.schedule import descendants, masks
from bridge.bugs.stan_program import Written, write_audit
from bridge.bugs.terms import Variable
from bridge.bugs.translation import Translation
from bridge.engines.stan_program import Program
from bridge.errors import EngineError, InputError, UnsupportedError, listing
from bridge.result.density import IMPOSSIBLE, OUT_OF_BOUNDS, Density, Evaluation, Point

type Points = Callable[[int, int], list[dict[str, Floats]]]


class TranslatedDensity:
    """The density that the program samples, less our reparameterisations, plus that of its later draws."""

    def __init__(self, translation: Translation, points: Points, program: Program | None = None) -> None:
        self._translation, self._points = translation, points
        self._program = program or Program(translation.code, translation.data)
        graph, lowered = translation.graph, translation.lowered
        self.free = masks(relation.node for relation in graph.unobserved)
        self.continuous = masks(parameter.source.node for parameter in lowered.parameters)
        self._computed = list(dict.fromkeys(relation.node.variable for relation in graph.deterministic))

    @cached_property
    def after_draws(self) -> dict[str, Booleans]:
        """The cells that are drawn after sampling, or computed from those."""
        lowered = self._translation.lowered
        return descendants(lowered.graph.deterministic, (draw.node for draw in lowered.draws)).by_name()

    @cached_property
    def _audit(self) -> tuple[Written, Program]:
        written = write_audit(self._translation.lowered, self._computed)
        return written, Program(written.code, written.data)

    @cached_property
    def _with_all_nodes(self) -> tuple[Translation, Program]:
        translation = replace(self._translation, monitored=tuple(self.free), deviance=False)
        translation.__dict__["lowered"] = self._translation.lowered  # so that both have the same parameters
        return translation, Program(translation.code, translation.data)

    def completed(self, values: Mapping[Variable, Floats], seed: int) -> dict[str, Floats]:
        """A whole point, from the values of Stan's parameters."""
        translation, program = self._with_all_nodes
        position = program.unconstrain({translation.written.names[v]: value for v, value in values.items()})
        draw = {name: value[None, None] for name, value in program.constrain(position, seed).items()}
        return {name: value[0, 0] for name, value in translation.nodes(draw).items()}

    def completed_from_nodes(self, point: Point, seed: int) -> dict[str, Floats]:
        """A whole point, from the continuous parameters. Raises ValueError where one breaks its bounds."""
        masked = {
            name: np.where(cells, np.reshape(point[name], cells.shape), np.nan)
            for name, cells in self.continuous.items()
        }
        whole = self.completed(self._translation.sampled_values(masked)[0], seed)
        return whole | {
            name: np.where(cells, masked[name], whole[name]) for name, cells in self.continuous.items()
        }

    def points(self, count: int, seed: int) -> list[dict[str, Floats]]:
        return self._points(count, seed)

    def evaluate(self, point: Point) -> Evaluation:
        return self.evaluate_in_parts(point)[0]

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
        found = audit.constrain(audited)
        conditional = float(found[written.total])
        if not np.isfinite(conditional):
            return IMPOSSIBLE, np.nan
        derived = {v.name: found[written.names[v]].reshape(v.node_shape) for v in self._computed}
        return Evaluation(sampled + conditional, derived), conditional

    def other_forms(self) -> Iterator[Density]:
        if self._translation.lowered.draws:
            yield Marginal(self, self)


class Marginal:
    """A joint density over its continuous parameters alone, as a hand-written Stan program has it.

    For any value of the other nodes, that is the joint density over their conditional one.
    """

    def __init__(self, joint: Density, translated: TranslatedDensity) -> None:
        self._joint, self._translated, self.free = joint, translated, translated.continuous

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
        joint, random = self._joint.evaluate(whole), self._translated.after_draws
        derived = {
            name: np.where(random.get(name, False), np.nan, value) for name, value in joint.derived.items()
        }
        return joint._replace(log_density=joint.log_density - conditional, derived=derived)

    def other_forms(self) -> Iterator[Density]:
        return iter(())


def marginal_forms(joint: Density, translate: Callable[[], Translation]) -> Iterator[Density]:
    try:
        translation = translate()
        if translation.lowered.draws:
            yield Marginal(joint, TranslatedDensity(translation, joint.points))
    except UnsupportedError:
        return
