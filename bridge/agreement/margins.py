"""How far two posteriors may lie apart and still count as the same."""

import math
from collections.abc import Mapping
from numbers import Real

from bridge.arguments import check_choice
from bridge.errors import InputError

type Margin = float | Mapping[str, float]

DEFAULT_MARGINS = {
    "mean": 0.15,  # posterior sds
    "spread": 0.14,  # log of the ratio of sds: 15%
    "tail": 0.035,  # probability beyond the 5% and 95% points
    "correlation": 0.2,  # Fisher's z
    "probability": 0.06,  # what a shift of 0.15 sd does to a probability of one half
}


def _positive(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"A margin must be a positive number, such as 0.15, not {value!r}.")
    return float(value)


def read_margins(margin: Margin) -> dict[str, float]:
    """A number is the margin for means, and scales the others with it; a mapping sets those it names."""
    if isinstance(margin, Mapping):
        for name in margin:
            check_choice("margin", name, list(DEFAULT_MARGINS))
        return DEFAULT_MARGINS | {name: _positive(value) for name, value in margin.items()}
    factor = _positive(margin) / DEFAULT_MARGINS["mean"]
    return {name: round(value * factor, 12) for name, value in DEFAULT_MARGINS.items()}
