"""Two CEAs or two Effects as draws of what their decisions rest on."""

from collections.abc import Sequence

import numpy as np

from bridge.arrays import Floats, Integers
from bridge.cea.analysis import CEA
from bridge.cea.arms import matching_order, mismatch
from bridge.cea.draws import Draws
from bridge.errors import InputError
from bridge.result.result import Result
from bridge.trials.distributions import Sample
from bridge.trials.effect import Effect
from bridge.trials.sensitivity import CLAIMS, claim_region

_EXACT_DRAWS = 400_000  # so many that an integrated posterior adds no error to speak of
_MOST_MIXED = 1_000_000
type _Quantities = tuple[dict[str, Floats], dict[str, Floats]]  # the draws, and the events


def as_results(a: object, b: object, wtp: float | Sequence[float] | None) -> tuple[Result, Result, list[str]]:
    """The two sides, and the names of the quantities that are events."""
    if isinstance(a, CEA) and isinstance(b, CEA):
        if (order := matching_order(a.interventions, b.interventions)) is None:
            raise mismatch(a.interventions, "a", b.interventions, "b")
        thresholds = [a.threshold(k) for k in (wtp if isinstance(wtp, Sequence | np.ndarray) else [wtp])]
        sides = _of_cea(a, a.draws, range(len(order)), thresholds), _of_cea(a, b.draws, order, thresholds)
    elif isinstance(a, Effect) and isinstance(b, Effect) and wtp is None:
        if "" not in (codes := {a.question.measure.code, b.question.measure.code}) and len(codes) > 1:
            raise InputError(f"These effects have different measures: {' and '.join(sorted(codes))}.")
        sides = _of_effect(a, a), _of_effect(a, b)
    else:
        kinds = f"{type(a).__name__} and {type(b).__name__}"
        raise InputError(f"compare takes two Results, two CEAs (with any wtp) or two Effects, not {kinds}.")
    first, second = (Result(posterior=draws | events) for draws, events in sides)
    return first, second, list(sides[0][1])


def runs_behind(side: object) -> list[Result]:
    """The fits whose draws a CEA or an Effect holds, where they are known."""
    if isinstance(side, CEA):
        return [part.fit for part in side.draws.strata if part.fit is not None]
    return [side.fit] if isinstance(side, Effect) and side.fit is not None else []


def _by_chain(draws: Draws) -> Integers:
    """The rows, shaped (chain, draw). A mixture's models are interleaved, each still in its own order."""
    if len(draws.strata) == 1:
        return np.arange(draws.count).reshape(draws.strata[0].chains or 1, -1)
    rows, progress = draws.sample(_MOST_MIXED), np.empty(draws.count)
    for part in draws.strata:
        progress[part.rows] = np.linspace(0, 1, len(progress[part.rows]))
    return rows[np.argsort(progress[rows], kind="stable")][None]


def _of_cea(asked: CEA, draws: Draws, order: Sequence[int], thresholds: list[float]) -> _Quantities:
    rows, values, events = _by_chain(draws), dict[str, Floats](), {}
    for name, comparator in zip(asked.comparisons, asked.comparator_positions, strict=True):
        effect, cost = (part[rows] for part in draws.increments(order[asked.ref_position], order[comparator]))
        values |= {f"effect, {name}": effect, f"cost, {name}": cost}
        for k in thresholds:
            values[f"net benefit at {k:g}, {name}"] = k * effect - cost
            events[f"cost-effective at {k:g}, {name}"] = (k * effect > cost).astype(float)
    return values, events


def _of_effect(asked: Effect, effect: Effect) -> _Quantities:
    if isinstance(effect.distribution, Sample):
        draws = effect.distribution.by_chain
    else:
        levels = (np.random.default_rng(0).permutation(_EXACT_DRAWS) + 0.5) / _EXACT_DRAWS
        draws = effect.distribution.quantile(levels)[None]
    events = {}
    for claim in CLAIMS:
        try:
            limit, side = claim_region(asked.question.at_control_risk(), claim)
        except InputError:  # the question does not say what is better, or what is important
            continue
        label = f"{claim} at a's control risk" if asked.question.joint_margin(claim) else claim
        events[label] = (side * (draws - limit) > 0).astype(float)
    return {"effect": draws}, events
