"""Hold a translated fit to JAGS itself, at a few of its own draws."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from itertools import islice
from typing import NoReturn

import numpy as np

from bridge.arrays import Floats
from bridge.bugs.translation import Translation
from bridge.engines.jags_console import modules_for
from bridge.engines.jags_density import JagsDensity
from bridge.errors import EngineError
from bridge.fitting.translated_density import TranslatedDensity
from bridge.result.density import Evaluation, Point, chosen_draws, rounding_allowance, unequal_cells

_POINTS = 3
_MOST_TRIED = 30  # a draw from a vague prior can round to a value whose density is infinite


def check_against_jags(
    translation: Translation, data: Mapping[str, Floats], draws: Mapping[str, Floats]
) -> list[str]:
    """Raise on any mismatch, and return notes on what could not be checked. `draws` are the program's."""
    if find_spec("pyjags") is None:
        return ["JAGS is not installed, so the translation was not checked against it."]

    def fail(finding: str) -> NoReturn:
        raise EngineError(
            f"The Stan translation of {translation.source.name} does not match JAGS: {finding}. "
            "Its draws are withheld. Use engine='jags', and please report the model."
        )

    ours = TranslatedDensity(translation, lambda count, seed: [])
    trials = list(islice(_usable_draws(translation, ours, draws), _POINTS))
    if len(trials) < 2:
        return ["The translation could not be checked against JAGS: its draws reach the edge of their range."]
    theirs = JagsDensity(translation.source, data, modules_for(translation.source.code))
    theirs.free = ours.free  # which spares a compile; JAGS objects if it has others
    pairs: list[tuple[float, float]] = []
    for (draw, _, stan), jags in zip(
        trials, theirs.evaluate_all([point for _, point, _ in trials]), strict=True
    ):
        if not np.isfinite(jags.log_density):
            fail("JAGS finds one of its draws impossible")
        recorded = translation.nodes({name: value[None, None] for name, value in draw.items()})
        for name, expected in jags.derived.items():
            is_fixed = ~ours.after_draws.get(name, np.False_)
            found = [(stan.derived[name], np.True_)] if name in stan.derived else []
            for values, compared in found + ([(recorded[name][0, 0], is_fixed)] if name in recorded else []):
                if values.shape != expected.shape:
                    fail(f"{name} has shape {values.shape}, not {expected.shape}")
                is_unequal = unequal_cells(expected, values) | (np.isnan(values) != np.isnan(expected))
                if (is_unequal & compared).any():
                    fail(f"{name} differs")
        pairs.append((stan.log_density, jags.log_density))
    # A real slip moves the log density by far more than this, which leaves room for rounding in the tails.
    if (gap := np.ptp([a - b for a, b in pairs])) > 100 * rounding_allowance(*(b for _, b in pairs)):
        fail(f"the log densities differ by up to {gap:.3g}")
    return []


def _usable_draws(
    translation: Translation, density: TranslatedDensity, draws: Mapping[str, Floats]
) -> Iterator[tuple[Point, Point, Evaluation]]:
    """Draws with a finite density: each, its values in JAGS's nodes, and the translation's density there."""
    sampled = {parameter.sampled.variable for parameter in translation.lowered.parameters}
    for number, draw in enumerate(chosen_draws(draws, _MOST_TRIED, seed=0)):
        try:
            point = density.completed({v: draw[translation.written.names[v]] for v in sampled}, seed=number)
        except ValueError, EngineError:  # it has rounded to one of its bounds
            continue
        if any(np.isnan(point[name][cells]).any() for name, cells in density.free.items()):
            continue
        if np.isfinite((evaluation := density.evaluate(point)).log_density):
            yield draw, point, evaluation
