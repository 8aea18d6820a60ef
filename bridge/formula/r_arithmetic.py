"""Two of R's numerical routines, whose last digits decide a design matrix or a default prior."""

from typing import Any

import numpy as np

from bridge.arrays import Floats


class OrthogonalPolynomials:
    """R's poly(): polynomials of unit length and positive leading coefficient, orthogonal over `points`."""

    def __init__(self, points: Floats, degree: int) -> None:
        # Each is x times the last, less its projections on all before (Arnoldi's recurrence).
        self.centre, self.constant = points.mean(), len(points) ** -0.5
        self.steps: list[tuple[Floats, float]] = []
        basis = np.full((len(points), 1), self.constant)
        for _ in range(degree):
            raised = (points - self.centre) * basis[:, -1]
            projections = basis.T @ raised
            residual = raised - basis @ projections
            self.steps.append((projections, length := float(np.linalg.norm(residual))))
            basis = np.column_stack([basis, residual / length])

    def at(self, points: Floats) -> Floats:
        basis = np.full((len(points), 1), self.constant)
        for projections, length in self.steps:
            residual = (points - self.centre) * basis[:, -1] - basis @ projections
            basis = np.column_stack([basis, residual / length])
        return basis[:, 1:]


def r_round(values: Any, digits: int) -> Any:
    """R's round(): the nearer of the two neighbours in double arithmetic, and the even one on a tie."""
    size, scale = np.abs(values), 10.0**digits
    steps = np.floor(size * scale)
    below, above = steps / scale, np.ceil(size * scale) / scale
    is_down = (size - below < above - size) | ((size - below == above - size) & (steps % 2 == 0))
    return np.sign(values) * np.where(is_down, below, above)
