"""Hold a translated fit to JAGS itself, at a few of its own draws."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import NoReturn

import numpy as np

from bridge.arrays import Floats
from bridge.bugs.translation import Translation
from bridge.engines.jags_console import modules_for
from bridge.engines.jags_density import JagsDensity
from bridge.errors import EngineError
from bridge.fitting.translated_density import TranslatedDensity
from bridge.result.density import chosen_draws, rounding_allowance, unequal_cells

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
    source, theirs = translation.source, None
    sampled = {parameter.sampled.variable for parameter in translation.lowered.parameters}
    pairs: list[tuple[float, float]] = []
    for number, draw in enumerate(chosen_draws(draws, _MOST_TRIED, seed=0)):
        try:
            point = ours.completed({v: draw[translation.written.names[v]] for v in sampled}, seed=number)
        except (ValueError, EngineError):  # it has rounded to one of its bounds
            continue
        if any(np.isnan(point[name][cells]).any() for name, cells in ours.free.items()):
            continue
        if not np.isfinite((stan := ours.evaluate(point)).log_density):
            continue
        inits = {name: np.where(cells, point[name], np.nan) for name, cells in ours.free.items()}
        theirs = theirs or JagsDensity(
            source, data, modules_for(source.code), inits=inits, computed=translation.graph.computed
        )
        jags = theirs.evaluate(point)
        if not np.isfinite(jags.log_density):
            fail("JAGS finds one of its draws impossible")
        recorded = translation.nodes({name: value[None, None] for name, value in draw.items()})
        for name, expected in jags.derived.items():
            is_fixed = ~ours.after_draws.get(name, np.False_)
            found = [(stan.derived[name], np.True_)] if name in stan.derived else []
            for values, compared in found + ([(recorded[name][0, 0], is_fixed)] if name in recorded else []):
                if values.shape != expected.shape:
                    fail(f"{name} has shape {values.shape}, not {expected.shape}")
                if (
                    (unequal_cells(expected, values) | (np.isnan(values) != np.isnan(expected))) & compared
                ).any():
                    fail(f"{name} differs")
        pairs.append((stan.log_density, jags.log_density))
        if len(pairs) == _POINTS:
            break
    if len(pairs) < 2:
        return ["The translation could not be checked against JAGS: its draws reach the edge of their range."]
    # A real slip moves the log density by far more than this, which leaves room for rounding in the tails.
    if (gap := np.ptp([a - b for a, b in pairs])) > 100 * rounding_allowance(*(b for _, b in pairs)):
        fail(f"the log densities differ by up to {gap:.3g}")
    return []
