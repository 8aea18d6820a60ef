"""Every curve over the thresholds, without a pass over the draws for each threshold.

A draw's net benefit in one arm is a line in k. With arms A (e=1, c=0) and B (e=2, c=250) on the grid
0, 100, ... 500, A leads at k=0 and B gains on it at a rate that closes the gap at k=250. So A is credited
with the run of grid points 0-200, the arms are compared afresh at 300, and B takes the run 300-500. Each
run adds one mark where it starts and one where it ends, and a cumulative sum gives all the curves.

A crossing only says where to look: who leads is always settled by evaluating k*e - c at a grid point,
so ties and near ties come out as in the plain loop. All arrays of draws are shaped (arm, draw).
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bridge.arrays import Booleans, Floats, Integers

# Small enough that a block's temporaries stay in the processor's cache.
_BLOCK_CELLS = 2**15
_ROUNDING = 16 * np.finfo(float).eps


def _blocks(count: int, rows: int = 1) -> Iterator[slice]:
    size = max(64, _BLOCK_CELLS // rows)
    return (slice(start, start + size) for start in range(0, count, size))


def share_positive(delta_e: Floats, delta_c: Floats, k: Floats) -> Floats:
    """For each k, the share of draws in which k*delta_e - delta_c is strictly above zero."""
    changes = np.zeros(len(k) + 1)
    for block in _blocks(len(delta_e)):
        rising = delta_e[block] >= 0
        np.add.at(changes, _switch_points(delta_e[block], delta_c[block], rising, k), rising * 2.0 - 1)
        changes[0] += np.count_nonzero(~rising)
    return np.cumsum(changes[:-1]) / len(delta_e)


@np.errstate(all="ignore")
def _switch_points(delta_e: Floats, delta_c: Floats, rising: Booleans, k: Floats) -> Integers:
    """The first grid position at which a rising line is positive, or a falling one no longer is."""

    def misplaced(which: slice | Integers) -> Integers:
        at, slope, cost, up = position[which], delta_e[which], delta_c[which], rising[which]
        early = (at < len(k)) & ((k.take(at, mode="clip") * slope > cost) != up)
        late = (at > 0) & ((k.take(at - 1, mode="clip") * slope > cost) == up)
        steps: Integers = early.astype(np.int64) - late
        return steps

    # Adding zero turns -0.0 into 0.0.
    position = np.searchsorted(k, delta_c / (delta_e + 0.0))
    # Rounding preserves order, so each line switches once, and division misses that point only narrowly.
    wrong = np.flatnonzero(misplaced(slice(None)))
    while len(wrong):
        steps = misplaced(wrong)
        position[wrong] += steps
        wrong = wrong[steps != 0]
    return position


def upper_envelope(
    effect: Floats, cost: Floats, arms: Sequence[int], baseline: int, k: Floats, share_ties: bool = False
) -> tuple[Floats, Floats]:
    """How often each of `arms` leads, shaped (k, arm), and the leader's mean gain over `baseline`.

    A tied draw goes to the first of the tied arms, or with `share_ties` to all of them equally.
    """
    count = effect.shape[1]
    leads = np.zeros((len(k) + 1) * len(arms))
    extra_effect, extra_cost = np.zeros((2, len(k) + 1))
    for block in _blocks(count, len(arms)):
        e, c = effect[arms, block], cost[arms, block]
        base_e, base_c = effect[baseline, block], cost[baseline, block]
        for draw, leader, tied, start, end in _runs(e, c, k):
            for marks, values, base in ((extra_effect, e, base_e), (extra_cost, c, base_c)):
                _mark(marks, start, end, values[leader, draw] - base[draw])
            share: Floats | float = 1.0
            if share_ties:
                leader, run = np.nonzero(tied)
                share, start, end = 1 / tied.sum(axis=0)[run], start[run], end[run]
            _mark(leads, start * len(arms) + leader, end * len(arms) + leader, share)
    # Thirds of a draw do not cancel exactly, and would leave probabilities of -1e-17.
    wins = np.cumsum(leads.reshape(-1, len(arms))[:-1], axis=0).round(7) + 0.0
    return wins / count, (k * np.cumsum(extra_effect[:-1]) - np.cumsum(extra_cost[:-1])) / count


def _mark(marks: Floats, start: Integers, end: Integers, amount: Floats | float) -> None:
    np.add.at(marks, start, amount)
    np.subtract.at(marks, end, amount)


def _runs(
    e: Floats, c: Floats, k: Floats
) -> Iterator[tuple[Integers, Integers, Booleans, Integers, Integers]]:
    """Yield the draws, their leaders, the arms level with those, and the grid runs in which that holds."""
    draw = np.arange(e.shape[1])
    start = np.zeros_like(draw)
    slack = _ROUNDING * (k[-1] * np.abs(e).max(axis=0) + np.abs(c).max(axis=0)) + np.finfo(float).tiny
    while len(draw):
        at, columns = k[start], np.arange(len(draw))
        benefit = at * e - c
        top = benefit.max(axis=0)
        tied = benefit == top
        leader = tied.argmax(axis=0)
        gap = top - benefit - slack
        rise = e - e[leader, columns]
        with np.errstate(all="ignore"):
            reach = at + 1 / np.abs((rise / gap).max(axis=0))

        # Within rounding of the leader, only an identical line is sure to keep its place at the next point.
        close = gap <= 0
        crowded = np.flatnonzero(np.count_nonzero(close, axis=0) > 1)
        distinct = (rise[:, crowded] != 0) | (c[:, crowded] != c[leader[crowded], crowded])
        reach[crowded[(close[:, crowded] & distinct).any(axis=0)]] = -np.inf

        end = np.maximum(start + 1, np.searchsorted(k, reach))
        yield draw, leader, tied, start, end
        going = np.flatnonzero(end < len(k))
        draw, start, slack = draw[going], end[going], slack[going]
        e, c = e.take(going, axis=1), c.take(going, axis=1)


def line_quantile(slope: Floats, cost: Floats, k: Floats, probability: float) -> Floats:
    """For each k, the linearly interpolated quantile of k*slope - cost."""
    if len(slope) == 1:
        return k * float(slope[0]) - float(cost[0])
    place = probability * (len(slope) - 1)
    rank = min(int(place), len(slope) - 2)
    # Without their common trend the lines move little along the grid, so more can be ruled out.
    trend = float(slope.mean())
    low, high = _neighbours(slope - trend, cost, k, rank).T
    quantile: Floats = low + (place - rank) * (high - low) + k * trend
    return quantile


def _neighbours(slope: Floats, cost: Floats, k: Floats, rank: int) -> Floats:
    """The order statistics `rank` and `rank + 1` at each k.

    Lines that stay below or above both of them over the whole range are dropped, and the range is halved.
    """
    if len(k) <= 2 or len(k) * len(slope) <= _BLOCK_CELLS:
        ordered = np.partition(np.outer(k, slope) - cost, rank, axis=1)
        return np.column_stack([ordered[:, rank], ordered[:, rank + 1 :].min(axis=1)])
    first, last = k[0] * slope - cost, k[-1] * slope - cost
    lowest, highest = np.minimum(first, last), np.maximum(first, last)
    below = highest < np.partition(lowest, rank)[rank]
    kept = np.flatnonzero(~below & (lowest <= np.partition(highest, rank + 1)[rank + 1]))
    slope, cost, rank = slope[kept], cost[kept], rank - int(np.count_nonzero(below))
    return np.concatenate([_neighbours(slope, cost, half, rank) for half in np.array_split(k, 2)])
