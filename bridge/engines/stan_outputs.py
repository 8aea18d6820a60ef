"""What a Stan program writes at fixed parameters, with no sampler and no gradient."""

import math
from collections.abc import Collection

import numpy as np

from bridge.arrays import Floats
from bridge.engines import stanli_library
from bridge.engines.stan_program import Program, nodes_from_columns
from bridge.errors import EngineError


def outputs_at(
    program: Program, position: Floats, nodes: Collection[str], count: int = 1, seed: int = 1
) -> dict[str, Floats]:
    """Independent draws of some of the program's variables, shaped (draw, *shape).

    Raises EngineError where the program stops with an error.
    """
    sizes = [math.prod(shape) for shape in program.columns.values()]
    kept = np.flatnonzero(np.repeat([name in nodes for name in program.columns], sizes))
    draws, width = np.empty((count, len(kept))), sum(sizes)
    for number, draw in enumerate(draws):
        if (row := stanli_library.row(program.model, position, width, None if number else seed)) is None:
            raise EngineError("The Stan program's generated quantities stop with an error at this point.")
        row.take(kept, out=draw)
    shapes = {name: shape for name, shape in program.columns.items() if name in nodes}
    return {name: values[0] for name, values in nodes_from_columns(draws[None], shapes).items()}
