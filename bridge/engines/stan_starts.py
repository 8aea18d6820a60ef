"""Dispersed starting points at which a Stan program has a finite density."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from bridge.arrays import Array, Floats
from bridge.engines.stan_program import Program
from bridge.errors import EngineError, InputError

# Stan's own radius first. Vague priors and log links often need a smaller one, and bounds a larger.
_RADII = (2, 1, 0.3, 0.05, 5, 10)
_TRIES = 30
_HOPELESS, _NEAR = 20, 2  # multiples of the log density at zero
_MOST_GROUPS = 64  # of coordinates that are drawn in separately
_SHARES = 0.5 ** np.arange(1, 40)

type Test = Callable[[Floats], bool]


class NoStartError(InputError):
    """No point that was tried has a finite density."""


def starting_points(
    program: Program, inits: Sequence[Mapping[str, Array]], rng: np.random.Generator, disperse: bool = True
) -> Floats:
    """An unconstrained point for each chain, with its given values and random ones elsewhere.

    If `disperse`, a chain that would repeat an earlier one's point starts beside it.
    """
    points: list[Floats] = []
    for given in inits:
        point = _starting_point(program, given, rng)
        is_repeat = disperse and any(np.array_equal(point, earlier) for earlier in points)
        if is_repeat or not program.is_usable(point):
            point = _beside(program, point, rng)
        points.append(point)
    return np.array(points)


def _starting_point(program: Program, given: Mapping[str, Array], rng: np.random.Generator) -> Floats:
    for name, value in given.items():
        if name in program.parameters and np.size(value) != np.prod(program.parameters[name]):
            raise InputError(
                f"The initial {name} has shape {np.shape(value)}, not {program.parameters[name]}."
            )
    given = {name: value for name, value in given.items() if name in program.parameters}
    is_whole = given.keys() == program.parameters.keys() and not any(
        np.isnan(v).any() for v in given.values()
    )

    def placed(random: Floats) -> Floats:
        return program.unconstrain(_overlaid(program, random, given)) if given else random

    def height(random: Floats) -> float:
        try:
            return program.usable_density(placed(random))
        except ValueError, EngineError:
            return -np.inf

    if is_whole:
        try:
            return program.unconstrain(given)
        except ValueError as error:
            raise _out_of_bounds(error) from None
    at_zero, refusal = height(np.zeros(program.size)), None
    for radius in np.repeat(_RADII, _TRIES):
        random = rng.uniform(-radius, radius, program.size)
        try:
            position = placed(_within_reach(height, random, at_zero))
        except ValueError as error:
            refusal = error
            continue
        if program.is_usable(position):
            return position
    raise _impossible(is_given=bool(given)) if refusal is None else _out_of_bounds(refusal)


def _out_of_bounds(refusal: ValueError) -> NoStartError:
    return NoStartError(f"The initial values are outside a parameter's bounds: {refusal}")


def _impossible(is_given: bool) -> NoStartError:
    return NoStartError(
        "Stan found no starting point with a finite density. Most often a datum is impossible under its "
        "distribution (an exact 0 or 1 under a beta, a 0 under a gamma or lognormal, a count above its "
        f"total), or a parameter lacks a bound. Otherwise {'change the' if is_given else 'give'} initial values."
    )


def _within_reach(height: Callable[[Floats], float], random: Floats, at_zero: float) -> Floats:
    """The random start, less those of its coordinates from which no chain would return.

    A coefficient of 1 on age puts a log link's mean out by exp(60), and a logit on its flat. However low a
    start is, it is kept if it lies on the side of a bowl or past a valley, where a second mode may be.
    """
    if not np.isfinite(at_zero):
        return random
    scale = abs(at_zero) + 10

    def is_fit(point: Floats) -> bool:
        def along(share: float) -> float:
            return height(share * point)

        return height(point) > -_HOPELESS * scale or _is_on_a_bowl(along) or _is_past_a_valley(along)

    def is_near(base: Floats) -> Test:
        floor = min(height(base), 0) - _NEAR * scale
        return lambda point: height(point) > floor

    return _drawn_in(random, is_fit, is_near)


def _is_on_a_bowl(along: Callable[[float], float]) -> bool:
    """Whether the log density is roughly a parabola on the last quarter of the way out to a point."""

    def slope_and_curvature(share: float, step: float = 0.01) -> tuple[float, float]:
        before, at, after = along(share - step), along(share), along(share + step)
        return (before - after) / (2 * step), (2 * at - before - after) / step**2

    (slope, outer), (_, inner) = slope_and_curvature(1), slope_and_curvature(0.75)
    return bool(np.isfinite(outer) and abs(slope) < 10 * outer and outer / 5 < inner < outer * 5)


def _is_past_a_valley(along: Callable[[float], float]) -> bool:
    """Whether the log density dips anywhere on the way from a point to zero."""
    heights = np.array([along(share) for share in (1, 0.98, *np.linspace(0.9, 0.1, 9))])
    if not np.isfinite(heights[0]):
        return False
    highest = np.maximum.accumulate(heights)
    return bool(np.any(heights < highest - 1 - 1e-6 * np.abs(highest)))


def _beside(program: Program, centre: Floats, rng: np.random.Generator) -> Floats:
    """A random point on the same hill as `centre`, since initial values are often given to choose a mode."""
    level = program.log_density(centre)[0]
    if not (np.isfinite(level) and np.isfinite(centre).all()):
        raise _impossible(is_given=True)

    def is_level(step: Floats) -> bool:
        heights = (program.usable_density(centre + share * step) for share in (1, 0.75, 0.5, 0.25))
        return all(abs(height - level) < 10 + program.size for height in heights)

    # A sign often tells two mirror images apart, so none is changed.
    radii = np.where(np.abs(centre) < 1e-8, _RADII[0], np.minimum(np.abs(centre), _RADII[0]))
    for _ in range(_TRIES):
        point = centre + _drawn_in(rng.uniform(-radii, radii), is_level, lambda _: is_level)
        if program.is_usable(point):
            return point
    raise _impossible(is_given=True)


def _drawn_in(step: Floats, is_fit: Test, test_beyond: Callable[[Floats], Test]) -> Floats:
    """As much of `step` as is fit.

    The coordinates at fault are found by bisection. Each is then halved until it passes the test that
    `test_beyond` gives for the step so far. The others keep their whole length.
    """
    taken = np.zeros_like(step)

    def extended(group: Array, share: float) -> Floats:
        longer = taken.copy()
        longer[group] = share * step[group]
        return longer

    groups, at_fault = [np.arange(len(step))], []
    while groups:
        group = groups.pop()
        if is_fit(longer := extended(group, 1)):
            taken = longer
        elif len(group) > max(1, len(step) / _MOST_GROUPS):
            groups += np.array_split(group, 2)
        else:
            at_fault.append(group)
    for group in at_fault:
        taken = next(filter(test_beyond(taken), map(partial(extended, group), _SHARES)), taken)
    return taken


def _overlaid(program: Program, position: Floats, given: Mapping[str, Array]) -> dict[str, Floats]:
    values = program.transform_only.constrain(position)
    for name, value in given.items():
        value = np.reshape(value, program.parameters[name])
        values[name] = np.where(np.isnan(value), values[name], value)
    return values
