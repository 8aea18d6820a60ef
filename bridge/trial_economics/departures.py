"""Departures from missing at random: the missing values of an arm, shifted or scaled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.cea.arms import arm_position
from bridge.display import Display, Shown, number
from bridge.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type ByArm = float | Mapping[str, float] | None


def by_arm(given: ByArm, arms: list[str], argument: str, neutral: float) -> Floats:
    values = np.full(len(arms), neutral)
    for arm, value in (
        given.items()
        if isinstance(given, Mapping)
        else []
        if given is None
        else dict.fromkeys(arms, given).items()
    ):
        if not (isinstance(value, int | float) and np.isfinite(value)) or (neutral == 1 and value < 0):
            raise InputError(
                f"{argument} must be {'a factor, such as 0.9' if neutral else 'a number'}, not {value!r}."
            )
        values[arm_position(arms, arm, argument)] = value
    return values


def change(
    share_missing: Floats, mean_of_missing: Floats, shift: Floats | float, scale: Floats | float
) -> Floats:
    """What a departure adds to an arm's mean."""
    return np.asarray(
        share_missing * (shift + np.where(np.equal(scale, 1), 0, (scale - 1) * mean_of_missing))
    )


@dataclass(frozen=True, eq=False, repr=False)
class TippingPoint(Shown):
    """How far the missing values must depart from the imputed ones to change the decision.

    Attributes
    ----------
    points : for each of the two arms, the departure in it alone at which the expected net benefits are equal.
    probability : that the reference is cost-effective; rows are its departures, and columns the comparator's.
    benefit : the expected incremental net benefit, on the same grid.
    """

    description: str  # such as "shift in missing effects"
    wtp: float
    points: dict[str, float]
    probability: pd.DataFrame
    benefit: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        return self.probability.copy()

    def display(self) -> Display:
        lines = [
            f"At a willingness to pay of {self.wtp:,.0f}, the decision turns at this {self.description}:"
        ]
        lines += [
            f"  in arm {arm} alone: {number(at, 3) if np.isfinite(at) else 'never'}"
            for arm, at in self.points.items()
        ]
        return Display(["\n".join(lines)])

    def plot(self, ax: Axes | None = None) -> Axes:
        from bridge.trial_economics.plots import tipping_point

        return tipping_point(self, ax)


def tipping_point(
    benefit: Floats, gains: Mapping[str, Floats], grid: Floats, neutral: float, description: str, wtp: float
) -> TippingPoint:
    """`gains` has, for the reference and the comparator, the draws of what one unit of departure adds."""
    (reference, own), (comparator, other) = gains.items()
    steps = grid - neutral
    surfaces = [benefit + step * own + steps[:, None] * other for step in steps]
    axes = pd.Index(grid, name=reference), pd.Index(grid, name=comparator)
    with np.errstate(divide="ignore", invalid="ignore"):
        points = {arm: float(neutral - benefit.mean() / gain.mean()) for arm, gain in gains.items()}
    return TippingPoint(
        description,
        wtp,
        {arm: np.inf if neutral and at < 0 else at for arm, at in points.items()},
        pd.DataFrame([(surface > 0).mean(axis=1) for surface in surfaces], *axes),
        pd.DataFrame([surface.mean(axis=1) for surface in surfaces], *axes),
    )
