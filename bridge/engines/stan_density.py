"""A Stan program's log density on the natural scale of its parameters, with no Jacobian."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from bridge.arrays import Booleans, Floats
from bridge.engines.stan_outputs import outputs_at
from bridge.engines.stan_program import Program
from bridge.engines.stan_text import random_quantities, words
from bridge.errors import EngineError, InputError, listing
from bridge.result.density import IMPOSSIBLE, OUT_OF_BOUNDS, Density, Evaluation, Limits, Point, chosen_draws

_FAR = 1e200  # on the unconstrained scale, from where a parameter lands on its bound


class StanDensity(Density):
    """stanli always adds the Jacobian, so that of the same program without its model is taken off."""

    def __init__(
        self, code: str, data: Mapping[str, Any], seed: int = 1, posterior: Mapping[str, Floats] | None = None
    ) -> None:
        self._program, self._posterior = Program(code, data, seed), posterior or {}
        self.parameters = self._program.parameters
        self.free = {name: np.ones(shape, bool) for name, shape in self.parameters.items()}
        outputs = [name for name in self._program.columns if name not in self.parameters]
        transformed = words(code, "transformed parameters")
        self.generated = generated = [name for name in outputs if name not in transformed]
        self._random = random_quantities(code).intersection(generated)
        self._derived = set(outputs) - self._random

    def points(self, count: int, seed: int) -> list[dict[str, Floats]]:
        return chosen_draws(self._posterior, count, seed)

    def evaluate(self, point: Point) -> Evaluation:
        """The derived values are the transformed parameters and generated quantities, less random ones."""
        if absent := [name for name in self.parameters if name not in point]:
            raise InputError(f"The point has no value for {listing(absent)}.")
        for name, shape in self.parameters.items():
            if np.size(point[name]) != np.prod(shape) or np.isnan(point[name]).any():
                raise InputError(f"{name} must have shape {shape} and no missing value.")
        try:
            position = self._program.unconstrain(point)
        except ValueError:
            return OUT_OF_BOUNDS
        with_jacobian = self._program.log_density(position)[0]
        if with_jacobian == -np.inf:
            return IMPOSSIBLE
        try:
            found = {
                name: draws[0] for name, draws in outputs_at(self._program, position, self._derived).items()
            }
        except EngineError:  # the generated quantities are lost, and the transformed parameters stand
            found = {
                n: v for n, v in self._program.constrain(position).items() if n not in (self.generated or ())
            }
        derived = {name: values for name, values in found.items() if name in self._derived}
        return Evaluation(with_jacobian - self._program.transform_only.log_density(position)[0], derived)

    def random_cells(self) -> dict[str, Booleans]:
        return {name: np.ones(self._program.columns[name], bool) for name in sorted(self._random)}

    def simulate(self, point: Point, nodes: Collection[str], count: int, seed: int) -> dict[str, Floats]:
        try:
            return outputs_at(self._program, self._program.unconstrain(point), nodes, count, seed)
        except ValueError, EngineError:
            return {}

    def limits(self, point: Point) -> Limits:
        program = self._program.transform_only
        try:
            first, second = (
                outputs_at(program, np.full(program.size, end), self.free) for end in (-_FAR, _FAR)
            )
        except EngineError:
            return {}
        ends = {name: np.sort(np.concatenate([first[name], second[name]]), axis=0) for name in self.free}
        return {
            name: np.where(np.abs(end) > _FAR**0.5, np.copysign(np.inf, end), end)
            for name, end in ends.items()
        }
