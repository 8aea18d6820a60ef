"""R's contrasts: the columns that stand for a factor's levels beside an intercept."""

import numpy as np

from bridge.arrays import Floats
from bridge.data.contrasts import Contrasts
from bridge.errors import InputError
from bridge.formula.r_arithmetic import OrthogonalPolynomials

_MOST_ORDERED_LEVELS = 20  # polynomial contrasts of higher degree are numerically meaningless


def contrast_matrix(name: str, contrasts: Contrasts) -> tuple[list[str], Floats]:
    """The suffixes of the columns' names, and a row for each level. `name` is the factor's."""
    levels, count = contrasts.levels, len(contrasts.levels)
    numbered = [str(place) for place in range(1, count)]
    match contrasts.function:
        case "":
            matrix = np.array(contrasts.rows, float)
            if matrix.ndim != 2 or len(matrix) != count or not np.isfinite(matrix).all():
                raise InputError(f"The contrasts of {name} need a row of finite numbers for each level.")
            return contrasts.names, matrix
        case "contr.treatment":
            return levels[1:], np.eye(count)[:, 1:]
        case "contr.SAS":
            return levels[:-1], np.eye(count)[:, :-1]
        case "contr.sum":
            return numbered, np.vstack([np.eye(count - 1), -np.ones(count - 1)])
        case "contr.helmert":
            return numbered, (np.diag(np.arange(count)) - np.triu(np.ones((count, count)), 1))[:, 1:]
        case "contr.poly":
            if count > _MOST_ORDERED_LEVELS:
                raise InputError(
                    f"{name} has more levels than the limit of {_MOST_ORDERED_LEVELS} for an ordered factor."
                )
            scores = np.arange(count, dtype=float)
            suffixes = [".L", ".Q", ".C", *(f"^{power}" for power in range(4, count))][: count - 1]
            return suffixes, OrthogonalPolynomials(scores, count - 1).at(scores)
    raise InputError(
        f"The contrasts of {name} are given as {contrasts.function}, which is not known here. "
        f"Store their matrix in R: contrasts(data${name}) <- as.matrix(contrasts(data${name}))."
    )
