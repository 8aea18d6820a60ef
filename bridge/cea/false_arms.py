"""Columns that stand among the arms and are not arms: row numbers, increments and totals."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from bridge.arrays import Floats, Integers
from bridge.data.coincidence import rounding_unit, sample_rows
from bridge.data.counters import counts_rows
from bridge.data.row_labels import SUMMARY
from bridge.errors import InputError, warn

INCREMENT = re.compile(r"delta|δ|inc|incr|increment(al|s)?|diff|difference", re.IGNORECASE)
_MOST_SEARCHED = 100  # arms; every three of them are tried
_FEWEST_DRAWS = 5
_ENOUGH_FOR_COARSE = 50  # draws, for a match to within their own spread to be no chance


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
    sample = _Sample(effect, cost)
    sums = sample.sums(arms, 1) + sample.sums(arms, -1)
    sizes = np.abs(sample.values[:, 0]).mean(axis=0)
    # Against a comparator of zeros every arm is an increment, and two treatments' may add up to their combination's.
    has_origin = any(
        not effect[:, arm].any() and not cost[:, arm].any() for arm in arms if sample.is_zero[arm]
    )
    for whole, *parts in sums:
        for part, other in (parts, parts[::-1]):
            # new = old + increment holds as well with the parts exchanged, so the name or the place must tell.
            is_named = labels and INCREMENT.fullmatch(labels[part])
            is_placed = part > max(whole, other) and 2 * sizes[part] < min(sizes[whole], sizes[other])
            if part in arms and (is_named or (is_placed and not has_origin)):
                warn(f"{names[part]} is {names[whole]} minus {names[other]}, so it was not taken as an arm.")
                arms.remove(part)
    for whole, parts in [*((whole, parts) for whole, *parts in sums), *sample.totals(arms)]:
        is_combination = (
            has_origin and whole > max(parts) and not (labels and SUMMARY.fullmatch(labels[whole]))
        )
        if {whole, *parts} <= set(arms) and not is_combination:
            added = " plus ".join(names[part] for part in parts)
            raise InputError(
                f"In every draw, {names[whole]} is {added}, so one of them may be an "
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


class _Sample:
    """Some of the draws, shaped (draw, outcome, arm), and how far rounding may have moved each."""

    def __init__(self, effect: Floats, cost: Floats) -> None:
        rows = sample_rows(len(effect))
        self.values = np.stack([effect[rows], cost[rows]], axis=1)
        sizes, units = np.abs(self.values), rounding_unit(self.values)
        self.is_zero = ~sizes.any(axis=(0, 1))
        self._is_fixed = (np.ptp(self.values, axis=0) == 0).all(axis=0)
        # Zeros and ones, or a price of 5,000, are exact: taken as rounded, they would match anything.
        is_fine = units < 0.02 * sizes.max(axis=(0, 2))[:, None]
        if len(rows) >= _ENOUGH_FOR_COARSE:
            is_fine |= units < self.values.std(axis=0)
        self._slack = 5e-6 * sizes.max(axis=0) + np.where(is_fine, 0.505 * units, 0)

    def _live(self, arms: list[int]) -> Integers:
        return np.array([arm for arm in arms if not self.is_zero[arm]], int)

    def sums(self, arms: list[int], sign: int) -> list[tuple[int, int, int]]:
        """Each arm that is the sum of two others in both outcomes, followed by those two.

        With a `sign` of -1, the second's costs are savings.
        """
        whole, first, second = trios = _trios(self._live(arms))
        is_pair = first < second if sign > 0 else first != second
        trios = trios[:, is_pair & (whole != first) & (whole != second) & ~self._is_fixed[whole]]
        for draw, slack in zip(self.values, self._slack, strict=True):
            errors = np.abs(draw[:, trios[0]] - draw[:, trios[1]] - [[1], [sign]] * draw[:, trios[2]])
            trios = trios[:, (errors <= slack[:, trios].sum(axis=1)).all(axis=0)]
            if not trios.size:
                break
        return [(whole, first, second) for whole, first, second in trios.T.tolist()]

    def totals(self, arms: list[int]) -> Iterator[tuple[int, list[int]]]:
        """Each arm that is the sum of a run of three or more of the others, with that run."""
        live = self._live(arms)
        for whole in live[~self._is_fixed[live]].tolist():
            others = live[live != whole]
            starts, ends = np.triu_indices(len(others) + 1, 3)
            for draw, slack in zip(self.values, self._slack, strict=True):
                if not len(starts):
                    break
                running = np.cumulative_sum([draw[:, others], slack[:, others]], axis=2, include_initial=True)
                sums, allowed = running[..., ends] - running[..., starts]
                fits = (np.abs(draw[:, [whole]] - sums) <= allowed + slack[:, [whole]]).all(axis=0)
                starts, ends = starts[fits], ends[fits]
            if len(starts):
                yield whole, others[starts[0] : ends[0]].tolist()


def _trios(arms: Integers) -> Integers:
    return np.stack(np.meshgrid(arms, arms, arms, indexing="ij")).reshape(3, -1)
