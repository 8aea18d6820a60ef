"""What a model must offer so that `same_model` can compare it with another."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from bridge.arrays import Floats

# Values on the model's natural scale, in node shapes. Cells that are not free parameters are NaN.
type Point = Mapping[str, Floats]


class Evaluation(NamedTuple):
    log_density: float  # with no Jacobian, up to one constant; -inf outside the support
    derived: dict[str, Floats]  # deterministic nodes at the point, NaN where undefined


class Density(Protocol):
    """A joint log density in the user's own parameters, whatever an engine samples internally."""

    def points(self, count: int, seed: int) -> list[dict[str, Floats]]:
        """Whole points from the posterior or near it, holding every free parameter, monitored or not."""

    def evaluate(self, point: Point) -> Evaluation:
        """Evaluate at a point that holds every free parameter. Other entries are ignored."""
