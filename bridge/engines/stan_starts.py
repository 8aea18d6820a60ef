"""Starting points at which a Stan program has a finite density."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from bridge.arrays import Array, Floats
from bridge.engines.stan_program import Program
from bridge.errors import InputError

# Stan's own radius first. Vague priors and log links often need a smaller one, and bounds a larger.
_RADII = (2, 1, 0.3, 0.05, 5, 10)
_TRIES = 30
_HOPELESS, _NEAR = 20, 2  # multiples of the log density at zero


class NoStartError(InputError):
    """No point that was tried has a finite density."""


def starting_point(program: Program, given: Mapping[str, Array], rng: np.random.Generator) -> Floats:
    """An unconstrained point that has the given values and random ones elsewhere."""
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
        if not given:
            return random
        return program.unconstrain(given if is_whole else _overlaid(program, random, given))

    def along(random: Floats, share: float) -> float:
        return program.log_density(placed(share * random))[0]

    refusal = None
    for radius in (0,) if is_whole else np.repeat(_RADII, _TRIES):
        random = rng.uniform(-radius, radius, program.size)
        try:
            position = placed(random * _within_reach(partial(along, random)))
        except ValueError as error:
            refusal = error
            continue
        if program.is_usable(position):
            return position
    if refusal is not None:
        raise NoStartError(f"The initial values are outside a parameter's bounds: {refusal}")
    raise NoStartError(
        "Stan found no starting point with a finite density. Most often a datum is impossible under its "
        "distribution (an exact 0 or 1 under a beta, a 0 under a gamma or lognormal, a count above its "
        f"total), or a parameter lacks a bound. Otherwise {'change the' if given else 'give'} initial values."
    )


def _within_reach(log_density: Callable[[float], float]) -> float:
    """How far to go from zero towards a random start, as a share of the way.

    Under a log link, a coefficient of 1 on age puts the mean out by a factor of exp(30), from where no chain
    recovers. Such a start is drawn in until it is little worse than zero.
    """
    whole = log_density(1)
    try:
        scale = abs(log_density(0)) + 10
    except ValueError:
        return 1
    if not np.isfinite(scale) or whole > -_HOPELESS * scale:
        return 1
    return next((share for share in 0.5 ** np.arange(1, 40) if log_density(share) > -_NEAR * scale), 1)


def _overlaid(program: Program, position: Floats, given: Mapping[str, Array]) -> dict[str, Floats]:
    values = program.transform_only.constrain(position)
    for name, value in given.items():
        value = np.reshape(value, program.parameters[name])
        values[name] = np.where(np.isnan(value), values[name], value)
    return values
