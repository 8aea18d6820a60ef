"""The random numbers of a fit's predictions: other ones for each call, and the same in each run of a script."""

import hashlib
from collections.abc import Mapping

import numpy as np

from bridge.arrays import Floats
from bridge.formula.columns import Column, column_kinds


def call_stream(
    posterior: Mapping[str, Floats], turn: int, asked: object, rows: Mapping[str, Column]
) -> np.random.Generator:
    """`turn` counts the fit's random calls so far.

    The draws stand in for the seed, so that two models fitted with one seed share no noise. What was asked
    is mixed in, since copies of a fit, in other processes or loaded from one file, count the same turns.
    """
    digest = hashlib.sha256(repr([turn, asked, column_kinds(rows)]).encode())
    for values in [*(draws[:, -1] for draws in posterior.values()), *(row.values for row in rows.values())]:
        digest.update(np.where(np.isnan(values), np.nan, values).tobytes())
    return np.random.default_rng(int.from_bytes(digest.digest()))
