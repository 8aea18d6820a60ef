"""Points at which to check a translation, beyond its own draws: those never enter a region that it wrongly shuts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.bugs.translation import Translation
from bridge.engines.stan_outputs import outputs_at
from bridge.engines.stan_program import Program
from bridge.engines.stan_stranding import NEGLIGIBLE
from bridge.errors import BridgeError, EngineError, InputError
from bridge.fitting.jags_pilot import short_jags_run
from bridge.fitting.translated_density import TranslatedDensity
from bridge.result.density import Point, chosen_draws

_PRIOR_DRAWS = 12  # or two for each node
_JAGS_DRAWS = 12
_MOST_FOLLOWED = 6  # of the prior's draws, least likely first
_MOST_STEPS = 20
_PAST_THE_EDGE = 0.05  # of the way there
_INSIDE = 0.999  # a point that Stan takes once it is drawn in this much was lost only to rounding

FROM_JAGS, FROM_PRIOR = "a point of a short JAGS run", "a point from the prior"


class Probe(NamedTuple):
    origin: str
    point: Point
    is_excluded: bool  # by Stan


def negligible_below(heights: Sequence[float], size: int) -> float:
    """From the log densities of a few posterior draws, which vary by about the root of their dimension."""
    return float(min(heights) - NEGLIGIBLE - 3 * np.sqrt(size))


class Search:
    """The translation is quick to evaluate and JAGS is slow, so the one picks the points to put to the other."""

    def __init__(self, translation: Translation, density: TranslatedDensity, own: Sequence[Point]) -> None:
        """`own` are whole points from the fit's draws."""
        self._translation, self._density, self._base = translation, density, own[0]
        size = sum(int(cells.sum()) for cells in density.continuous.values())
        self._floor = negligible_below([density.sampled_height(point) for point in own], size)

    def in_jags_run(self, data: Mapping[str, Floats], count: int) -> list[Probe]:
        """The draws of JAGS that Stan likes least, worst first. Raises where JAGS cannot run the model."""
        free, continuous = self._density.free, self._density.continuous
        whole = {name: np.where(cells, self._base[name], np.nan) for name, cells in free.items()}
        # JAGS's own start may lie in another mode. It needs help with censored values, and may still fail.
        later = {name: np.where(continuous.get(name, False), np.nan, whole[name]) for name in free}
        try:
            draws = short_jags_run(self._translation, data, [whole, later])
        except InputError, EngineError:
            draws = short_jags_run(self._translation, data, [whole])
        points = chosen_draws(draws, _JAGS_DRAWS, seed=0)
        heights = [self._density.sampled_height(point) for point in points]
        return [
            Probe(FROM_JAGS, points[number], heights[number] == -np.inf)
            for number in np.argsort(heights)
            if heights[number] > -np.inf or self._is_shut(self._towards(points[number], _INSIDE))
        ][:count]

    def in_prior(self, count: int) -> list[Probe]:
        """The prior's draws or, where they are too unlikely, the edge of the posterior on the way to them."""
        points = list(self._prior_points())
        heights = [self._density.sampled_height(point) for point in points]
        probes = [
            self._past_edge(points[number])
            if heights[number] < self._floor
            else Probe(FROM_PRIOR, self._completed(points[number]), False)
            for number in np.argsort(heights)[:_MOST_FOLLOWED]
        ]
        return sorted(probes, key=lambda probe: not probe.is_excluded)[:count]

    def crosses_a_wall(self, probe: Probe) -> bool:
        """Whether JAGS drew this point beyond an edge at which Stan's density is still substantial."""
        return probe.origin == FROM_JAGS and probe.is_excluded and self._past_edge(probe.point).is_excluded

    def _prior_points(self) -> Iterator[Point]:
        """One node at a time is drawn from its prior. With all at once, the density is seldom worth checking."""
        continuous = self._density.continuous
        graph = replace(self._translation.graph, observed=[], observed_functions=[])
        prior = replace(self._translation, graph=graph, monitored=tuple(continuous), deviance=False)
        try:
            program = Program(prior.code, prior.data)
        except BridgeError:  # Stan cannot draw from every distribution that it can evaluate
            return
        for seed, node in enumerate(islice(cycle(continuous), max(_PRIOR_DRAWS, 2 * len(continuous)))):
            name = prior.written.names[graph.variables[node]]
            with suppress(EngineError):  # a vague prior has drawn a precision of 0
                drawn = outputs_at(program, np.empty(0), [name], seed=seed)[name].reshape(
                    continuous[node].shape
                )
                if np.isfinite(drawn[continuous[node]]).all():
                    yield {**self._base, node: np.where(continuous[node], drawn, self._base[node])}

    def _past_edge(self, far: Point) -> Probe:
        """Just past where Stan's density becomes negligible, whether it fades there or meets a wall."""
        inside, outside = 0.0, 1.0
        for _ in range(_MOST_STEPS):
            # A vague prior's draw is thousands of times too far out.
            middle = (inside * outside) ** 0.5 if inside else outside / 16
            height = self._density.sampled_height(near := self._towards(far, middle))
            if self._floor - NEGLIGIBLE < height < self._floor:
                return Probe(FROM_PRIOR, self._completed(near), False)
            inside, outside = (inside, middle) if height < self._floor else (middle, outside)
            if outside - inside < _PAST_THE_EDGE * inside:
                break
        beyond = self._towards(far, min(1, outside * (1 + _PAST_THE_EDGE)))
        if not self._is_shut(beyond):
            return Probe(FROM_PRIOR, self._completed(beyond), False)
        later, continuous = self._completed(self._towards(far, inside)), self._density.continuous
        point = {name: np.where(continuous.get(name, False), beyond[name], later[name]) for name in later}
        return Probe(FROM_PRIOR, point, True)

    def _is_shut(self, point: Point) -> bool:
        return self._density.sampled_height(point) == -np.inf

    def _towards(self, point: Point, share: float) -> Point:
        """That share of the way from the fit's draw. Blends of simplexes or precision matrices stay such."""
        return {
            **point,
            **{
                name: np.where(
                    cells, self._base[name] + share * (point[name] - self._base[name]), point[name]
                )
                for name, cells in self._density.continuous.items()
            },
        }

    def _completed(self, point: Point) -> Point:
        """With predictions and discrete states that suit its parameters, where they can be drawn."""
        try:
            return self._density.completed_from_nodes(point, seed=1)
        except ValueError, EngineError:
            return point
