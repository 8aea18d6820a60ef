"""What a Stan program writes at fixed parameters, with no sampler and no gradient."""

import ctypes
import math
from collections.abc import Collection

import numpy as np

from bridge.arrays import Floats
from bridge.engines.stan_program import Program, nodes_from_columns
from bridge.errors import EngineError


def outputs_at(
    program: Program, position: Floats, nodes: Collection[str], count: int = 1, seed: int = 1
) -> dict[str, Floats]:
    """Independent draws of some of the program's variables, shaped (draw, *shape).

    stanli's Python class lacks this, so it is taken from its C interface: `stanli_wa_row` is Stan's
    `write_array`. Raises EngineError where the program stops with an error.
    """
    from stanli import _dptr, _lib

    handle = ctypes.c_void_p(program.model._m)
    sizes = [math.prod(shape) for shape in program.columns.values()]
    kept = np.flatnonzero(np.repeat([name in nodes for name in program.columns], sizes))
    position, row = np.ascontiguousarray(position, float), np.empty(sum(sizes))
    write = _lib.stanli_wa_row if _lib.stanli_wa_n_columns(handle) else _lib.stanli_constrain
    arguments, draws = (handle, _dptr(position), _dptr(row)), np.empty((count, len(kept)))
    _lib.stanli_wa_seed(handle, ctypes.c_uint32(seed))
    for draw in draws:
        if write(*arguments):
            raise EngineError("The Stan program's generated quantities stop with an error at this point.")
        row.take(kept, out=draw)
    shapes = {name: shape for name, shape in program.columns.items() if name in nodes}
    return {name: values[0] for name, values in nodes_from_columns(draws[None], shapes).items()}
