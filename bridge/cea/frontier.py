"""The efficiency frontier of the arms' mean costs and effects."""

from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from bridge.arrays import Floats

ON_FRONTIER = "frontier"
DOMINATED = "dominated"
EXTENDEDLY_DOMINATED = "extendedly dominated"


@dataclass(frozen=True)
class Frontier:
    """Arms are known by their positions. Those with identical means form one step and share a status.

    Attributes
    ----------
    status : of every arm, from the cheapest to the costliest.
    steps : the arms on the frontier, from the cheapest.
    icers : of each step after the first, against the one before.
    """

    status: dict[int, str]
    steps: list[list[int]]
    icers: list[float]


def efficiency_frontier(effect: Floats, cost: Floats, arms: list[int]) -> Frontier:
    def point(arm: int) -> tuple[float, float]:
        return cost[arm], -effect[arm]

    def icer(cheaper: list[int], dearer: list[int]) -> float:
        return float((cost[dearer[0]] - cost[cheaper[0]]) / (effect[dearer[0]] - effect[cheaper[0]]))

    status = dict.fromkeys(sorted(arms, key=point), ON_FRONTIER)
    steps: list[list[int]] = []
    most_effective = -np.inf
    for _, twins in groupby(list(status), key=point):
        step = list(twins)
        if effect[step[0]] <= most_effective:
            status |= dict.fromkeys(step, DOMINATED)
            continue
        most_effective = effect[step[0]]
        # An arm exactly on the line between its neighbours stays, so rounding must not decide.
        while len(steps) > 1 and icer(steps[-2], steps[-1]) > icer(steps[-1], step) * (1 + 1e-12):
            status |= dict.fromkeys(steps.pop(), EXTENDEDLY_DOMINATED)
        steps.append(step)
    return Frontier(status, steps, [icer(*pair) for pair in pairwise(steps)])
