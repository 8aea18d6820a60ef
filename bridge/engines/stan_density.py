"""A Stan program's log density on the natural scale of its parameters, with no Jacobian."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge.engines.stan_program import Program
from bridge.engines.stan_text import random_quantities
from bridge.errors import EngineError, InputError, listing
from bridge.result.density import IMPOSSIBLE, OUT_OF_BOUNDS, Evaluation, Point


class StanDensity:
    """stanli always adds the Jacobian, so that of the same program without its model is taken off."""

    def __init__(self, code: str, data: Mapping[str, Any], seed: int = 1) -> None:
        self._program = Program(code, data, seed)
        self.parameters = self._program.parameters
        self._left_out = self.parameters.keys() | random_quantities(code)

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
            values = self._program.constrain(position)
        except EngineError:  # the gradient is not finite here
            values = {}
        derived = {name: value for name, value in values.items() if name not in self._left_out}
        return Evaluation(with_jacobian - self._program.transform_only.log_density(position)[0], derived)
