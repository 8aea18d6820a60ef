"""Hold a translated fit to JAGS itself: at its own draws, at JAGS's, and at draws from the prior."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import islice
from typing import NamedTuple, NoReturn

import numpy as np

from bridge.arrays import Booleans, Floats
from bridge.bugs.pruning import without_outputs
from bridge.bugs.translation import Translation
from bridge.engines.jags_console import modules_for
from bridge.engines.jags_density import JagsDensity
from bridge.errors import EngineError, InputError
from bridge.fitting.translated_density import TranslatedDensity
from bridge.fitting.translation_probes import Probe, Search, negligible_below
from bridge.result.density import (
    ROUNDING_ROOM,
    Evaluation,
    Point,
    chosen_draws,
    nudges,
    rounding_allowance,
    unequal_cells,
)

_POINTS = 3
_MOST_TRIED = 30  # a draw from a vague prior can round to a value whose density is infinite
# JAGS compiles the model anew for each point, so a larger model gets fewer from each other source.
_CELLS_TO_COMPILE = 5000
_MOST_PROBES = 3
_HARMLESS = 0.01  # in the log density. So little moves a posterior mean by about 0.01 sd.


class _Trial(NamedTuple):
    draw: Point  # of the program's variables
    point: Point  # in JAGS's nodes
    stan: Evaluation


def check_against_jags(
    translation: Translation, data: Mapping[str, Floats], draws: Mapping[str, Floats]
) -> list[str]:
    """Raise on any mismatch, and return notes on what could not be checked. `draws` are the program's."""
    if find_spec("pyjags") is None:
        return ["JAGS is not installed, so the translation was not checked against it."]
    check = _Check(translation, data)
    trials = list(islice(check.usable_draws(draws), _POINTS))
    if len(trials) < 2:
        return ["The translation could not be checked against JAGS: its draws reach the edge of their range."]
    heights = check.at_own_draws(trials)
    if not check.ours.continuous:  # all of it is drawn directly, so no region can be shut
        return []
    search, notes = Search(translation, check.ours, [trial.point for trial in trials]), []
    cells = sum(variable.size for variable in translation.graph.variables.values())
    count = min(max(_CELLS_TO_COMPILE // cells, 1), _MOST_PROBES)
    probes = search.in_prior(count)
    try:
        probes = search.in_jags_run(data, count) + probes
    except (InputError, EngineError) as error:
        notes.append(f"The translation was not checked at JAGS's own draws. {str(error).splitlines()[0]}")
    check.at_probes(search, probes, trials, heights)
    return notes


class _Check:
    def __init__(self, translation: Translation, data: Mapping[str, Floats]) -> None:
        self._translation, source = translation, translation.source
        self.ours = TranslatedDensity(translation, lambda count, seed: [], only_monitored=True)
        shown, bare = without_outputs(source, translation.monitored), without_outputs(source)
        self._theirs = JagsDensity(shown, data, modules_for(source.code), bare=bare)
        self._theirs.free = dict(self.ours.free)  # which spares a compile; JAGS objects if it has others

    def usable_draws(self, draws: Mapping[str, Floats]) -> Iterator[_Trial]:
        """Those with a finite density."""
        names = self._translation.written.names
        sampled = {parameter.sampled.variable for parameter in self._translation.lowered.parameters}
        for number, draw in enumerate(chosen_draws(draws, _MOST_TRIED, seed=0)):
            try:
                point = self.ours.completed({v: draw[names[v]] for v in sampled}, seed=number)
            except ValueError, EngineError:  # it has rounded to one of its bounds
                continue
            if any(np.isnan(point[name][cells]).any() for name, cells in self.ours.free.items()):
                continue
            if np.isfinite((evaluation := self.ours.evaluate(point)).log_density):
                yield _Trial(draw, point, evaluation)

    def at_own_draws(self, trials: Sequence[_Trial]) -> list[float]:
        """Returns JAGS's log densities there."""
        found = self._theirs.evaluate_all([trial.point for trial in trials])
        for trial, jags in zip(trials, found, strict=True):
            if not np.isfinite(jags.log_density):
                self._fail("JAGS finds one of its draws impossible")
            self._compare_nodes(trial, jags)
            self._compare_densities(
                trial.point, jags.log_density, trials[0], found[0].log_density, "its draws"
            )
        return [jags.log_density for jags in found]

    def at_probes(
        self, search: Search, probes: Sequence[Probe], trials: Sequence[_Trial], heights: Sequence[float]
    ) -> None:
        """Where JAGS's density is negligible, a difference moves no posterior, and is usually an overflow."""
        floor = negligible_below(heights, sum(int(cells.sum()) for cells in self.ours.free.values()))
        probes = [probe for probe in probes if self._is_whole(probe.point)]
        for probe, jags in zip(probes, self._theirs.evaluate_all([p.point for p in probes]), strict=True):
            # JAGS samples past an undefined node that ifelse() passes over, but cannot be evaluated there.
            if jags.log_density == -np.inf and search.crosses_a_wall(probe):
                self._fail(f"it excludes {probe.origin}")
            if not floor < jags.log_density < np.inf:
                continue
            if probe.is_excluded:
                self._fail(f"it excludes {probe.origin}, which JAGS finds likely")
            # A probability within exp(-drop) of 1 has lost digits, which no two programs lose alike.
            room = 1e-14 * np.exp(min(min(heights) - jags.log_density, 100))
            self._compare_densities(probe.point, jags.log_density, trials[0], heights[0], probe.origin, room)

    def _is_whole(self, point: Point) -> bool:
        return all(np.isfinite(point[name][cells]).all() for name, cells in self.ours.free.items())

    def _compare_densities(
        self, point: Point, jags: float, base: _Trial, at_base: float, place: str, room: float = 0
    ) -> None:
        stan = self.ours.evaluate(point).log_density
        if not np.isfinite(stan):  # in a prediction or an output, and not in what Stan samples
            return
        gap = abs((stan - base.stan.log_density) - (jags - at_base))
        allowed = _HARMLESS + room + 100 * rounding_allowance(jags, at_base)
        if gap > allowed and gap > allowed + self._blur(point, jags) + self._blur(base.point, at_base):
            self._fail(f"the log densities differ by {gap:.3g} at {place}")

    def _compare_nodes(self, trial: _Trial, jags: Evaluation) -> None:
        recorded = self._translation.nodes({name: value[None, None] for name, value in trial.draw.items()})
        for name in (name for name in self._translation.monitored if name in jags.derived):
            expected, values = jags.derived[name], recorded[name][0, 0]
            if values.shape != expected.shape:
                self._fail(f"{name} has shape {values.shape}, not {expected.shape}")
            # The fit drew other predictions than the point holds.
            is_unequal = _unequal(expected, values) & ~self.ours.after_draws.get(name, np.False_)
            if name in trial.stan.derived:
                is_unequal |= _unequal(expected, trial.stan.derived[name])
            if is_unequal.any() and (is_unequal & ~self._is_rounding(trial, name, expected)).any():
                self._fail(f"{name} differs")

    def _nudged(self, point: Point) -> list[Point]:
        free = self.ours.free
        moved = [nudges(np.ravel(point[name]), np.ravel(cells)) for name, cells in free.items()]
        return [
            {name: values.reshape(free[name].shape) for name, values in zip(free, one, strict=True)}
            for one in zip(*moved, strict=True)
        ]

    def _blur(self, point: Point, height: float) -> float:
        """The most that rounding can do to JAGS's log density here. Noise in Stan's alone is no excuse."""
        changes = (abs(near.log_density - height) for near in self._theirs.evaluate_all(self._nudged(point)))
        return ROUNDING_ROOM * max(filter(np.isfinite, changes), default=0.0)

    def _is_rounding(self, trial: _Trial, name: str, expected: Floats) -> Booleans:
        """The cells that a change in the parameters' last digits moves about as far as they are from JAGS's."""
        if name not in trial.stan.derived:
            return np.zeros(expected.shape, bool)
        values = trial.stan.derived[name]
        with np.errstate(invalid="ignore"):
            nearby = map(self.ours.evaluate, self._nudged(trial.point))
            changes = [np.abs(near.derived.get(name, values) - values) for near in nearby]
            blur = ROUNDING_ROOM * np.max(changes, axis=0)
            return np.asarray(
                (blur > 0) & (np.abs(expected - values) <= blur) & _unequal(values + blur, values)
            )

    def _fail(self, finding: str) -> NoReturn:
        raise EngineError(
            f"The Stan translation of {self._translation.source.name} does not match JAGS: {finding}. "
            "Its draws are withheld. Use engine='jags', and please report the model."
        )


def _unequal(expected: Floats, values: Floats) -> Booleans:
    """An infinity speaks for itself. Ours comes of a probability that has underflowed, which JAGS makes 2e-16."""
    is_unequal = unequal_cells(expected, values) & ~np.isinf(values)
    return np.asarray(is_unequal | (np.isnan(values) != np.isnan(expected)))
