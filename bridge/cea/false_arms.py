"""Columns that stand among the arms and are not arms: row numbers, and increments."""

import re
from collections.abc import Sequence

import numpy as np

from bridge.arrays import Floats
from bridge.data.coincidence import last_place, sample_rows
from bridge.data.counters import counts_rows
from bridge.errors import InputError, warn

INCREMENT = re.compile(r"delta|δ|inc|incr|increment(al|s)?|diff|difference", re.IGNORECASE)
_MOST_SEARCHED = 100  # arms; every three of them are tried
_FEWEST_DRAWS = 5


def true_arms(effect: Floats, cost: Floats, labels: Sequence[str] | None) -> list[int]:
    """The columns of these (draw, arm) arrays that are arms, with a warning for each of the others."""
    names = (
        [f"'{label}'" for label in labels] if labels else [f"column {i + 1}" for i in range(cost.shape[1])]
    )
    arms = []
    for arm, name in enumerate(names):
        if _numbers_draws(effect[:, arm], cost[:, arm]):
            warn(f"{name} numbers the draws, so it was not taken as an arm.")
        else:
            arms.append(arm)
    if not 2 < len(arms) <= _MOST_SEARCHED or len(effect) < _FEWEST_DRAWS:
        return arms
    sums = _sums(effect, cost, arms, 1) + _sums(effect, cost, arms, -1)
    sizes = np.abs(effect[sample_rows(len(effect))]).mean(axis=0)
    # Against a comparator of zeros every arm is an increment, and two treatments' may add up to their combination's.
    has_origin = any(not effect[:, arm].any() and not cost[:, arm].any() for arm in arms) if sums else False
    for whole, *parts in sums:
        for part, other in (parts, parts[::-1]):
            # new = old + increment holds as well with the parts exchanged, so the name or the place must tell.
            is_named = labels and INCREMENT.fullmatch(labels[part])
            is_placed = part > max(whole, other) and 2 * sizes[part] < min(sizes[whole], sizes[other])
            if part in arms and (is_named or (is_placed and not has_origin)):
                warn(f"{names[part]} is {names[whole]} minus {names[other]}, so it was not taken as an arm.")
                arms.remove(part)
    for whole, first, second in sums:
        if {whole, first, second} <= set(arms) and not (has_origin and whole > max(first, second)):
            raise InputError(
                f"In every draw, {names[whole]} is {names[first]} plus {names[second]}, so one of them may be an "
                "increment or a total. Remove it or, if all are arms, list them all as interventions."
            )
    return arms


def _numbers_draws(effect: Floats, cost: Floats) -> bool:
    """No arm has the same varying whole numbers for its effects and its costs, as chains and row numbers do."""
    if len(effect) < 3 or (effect[:50] % 1 != 0).any():
        return False
    if np.array_equal(effect, cost) and len(effect) >= _FEWEST_DRAWS:
        return len(np.unique(effect)) >= (len(effect) if len(effect) < 20 else 2)
    return (counts_rows(effect) and counts_rows(cost)) or (
        np.array_equal(effect, cost) and counts_rows(effect, 3)
    )


def _sums(effect: Floats, cost: Floats, arms: list[int], sign: int) -> list[tuple[int, int, int]]:
    """Each arm that is the sum of two others in both outcomes, to within rounding, followed by those two.

    With a `sign` of -1, the second's costs are savings.
    """
    rows = sample_rows(len(effect))
    sample = np.array([effect[rows], cost[rows]])  # (outcome, draw, arm)
    sizes, places = np.abs(sample).max(axis=1), last_place(sample).min(axis=1)
    is_fixed = (np.ptp(sample, axis=1) == 0).all(axis=0)
    live = np.array([arm for arm in arms if sizes[:, arm].any()], int)
    trios = np.stack(np.meshgrid(live, live, live, indexing="ij")).reshape(3, -1)
    whole, first, second = trios
    trios = trios[
        :,
        (first < second if sign > 0 else first != second)
        & (whole != first)
        & (whole != second)
        & ~is_fixed[whole],
    ]
    largest, place = sizes[:, trios].max(axis=1), places[:, trios].max(axis=1)
    allowed = 1e-5 * largest + np.where(place < 0.02 * largest, 1.01 * place, 0)
    for draw in sample.swapaxes(0, 1):
        fits = (
            np.abs(draw[:, trios[0]] - draw[:, trios[1]] - [[1], [sign]] * draw[:, trios[2]]) <= allowed
        ).all(axis=0)
        trios, allowed = trios[:, fits], allowed[:, fits]
        if not fits.any():
            break
    return [(whole, first, second) for whole, first, second in trios.T.tolist()]
