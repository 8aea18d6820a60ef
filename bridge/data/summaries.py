"""Rows of numbers that are statistics of other rows: a block at one end of a table, or subtotals within it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import comb

from bridge.arrays import Array, Floats, Integers
from bridge.data.coincidence import Measure, joint_chance

DOUBTFUL, CERTAIN = 1e-3, 1e-8  # odds that a row of data would look so much like a summary
MOST_IN_BLOCK = 16
_TELLING = 0.05  # a likelier match than this counts for nothing, however the row is labelled
_UNEXPLAINED = 30  # the odds against a block, for each row in it that looks like data
_MOST_UNKNOWN = 3  # statistics that we do not know, at the head of a block
_LEVELS = np.array([0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975])
_NAMES = (
    *("sum", "mean", "standard deviation", "standard deviation", "variance", "standard error", "count"),
    *("coefficient of variation", "lower 95% limit", "upper 95% limit", "minimum", "maximum"),
    *[f"{100 * level:g}% quantile" for level in _LEVELS] * 3,
)
# The many rarer statistics give chance many more tries.
_TRIES = np.array([1, 10, *[300] * (len(_NAMES) - 2)])

type Oddity = Callable[[int], float]  # for a row, the odds that data would be labelled as it is


@dataclass(frozen=True)
class Match:
    """A row, the statistic that it equals ("" for none that is known), and the odds that it is data."""

    row: int
    statistic: str
    odds: float
    is_clear: bool = True  # whether the numbers show which statistic it is, with no help from a label


def _odds(chance: Floats, hits: Array, filled: Array, is_sum: Array, oddity: Floats) -> Floats:
    """Totals stand beside ratios that do not add up. But a patient with an imputed mean has other values too."""
    misses = filled - hits
    is_enough = (hits > 0) & np.where(is_sum | (oddity < DOUBTFUL), misses <= hits, 4 * misses <= filled)
    chance = chance * comb(filled, hits) * 3.0**misses
    return np.where(is_enough & (chance < _TELLING), chance * oddity, np.inf)


def _statistics(measure: Measure, values: Floats, in_block: Array) -> tuple[Floats, Integers]:
    """Every statistic of the rows before each block, shaped (block, statistic), and how many values they have.

    `in_block` says which of the last rows each block holds. The column is sorted and summed only once.
    """
    ordered, size = measure.ordered, in_block.shape[1]
    tail, centre = values[-size:], ordered[len(ordered) // 2]
    removed = in_block & ~np.isnan(tail)
    count = len(ordered) - removed.sum(axis=1)
    core, edge = values[:-size] - centre, np.where(in_block | np.isnan(tail), 0, tail - centre)
    core[np.isnan(core)] = 0
    total, squares = core.sum() + edge.sum(axis=1), np.square(core).sum() + np.square(edge).sum(axis=1)
    mean, spread = centre + total / count, (squares - total**2 / count).clip(0)
    sd = np.sqrt(spread / (count - 1))
    moments = [mean * count, mean, sd, np.sqrt(spread / count), sd**2, sd / np.sqrt(count), count, sd / mean]

    # Quantiles as R, Excel's PERCENTILE.EXC and Stata define them: Hyndman and Fan's types 7, 6 and 2.
    n, share = count[:, None], np.round(count[:, None] * _LEVELS, 6)
    stata = (np.floor(share) + np.ceil(share) - 1) / 2
    places = np.hstack([0 * n, n - 1, (n - 1) * _LEVELS, (n + 1) * _LEVELS - 1, stata]).clip(
        0, (n - 1).clip(0)
    )
    kept_below = np.searchsorted(ordered, tail) - removed.astype(int) @ (tail[:, None] < tail)
    kept_below = np.where(removed, kept_below, len(ordered))[:, None]
    low, high = (
        ordered.take(rank.astype(int) + (kept_below <= rank[..., None]).sum(axis=-1), mode="clip")
        for rank in (np.floor(places), np.ceil(places))
    )
    found = np.column_stack([*moments, mean - 1.96 * sd, mean + 1.96 * sd, low + (high - low) * (places % 1)])
    return np.where(n > 1, found, np.nan), count


def end_block(measures: Sequence[Measure], oddity: Oddity, at_top: bool, tries: int = 1) -> list[Match]:
    """The rows at one end that are best explained as statistics of all the rest, from the inside out."""
    count = len(measures[0].values)
    size, step = min(MOST_IN_BLOCK, count - 2), -1 if at_top else 1
    rows = np.arange(size)[::-1] if at_top else np.arange(count - size, count)
    in_block = np.arange(size) >= size - 1 - np.arange(size)[:, None]
    is_sum = np.arange(len(_NAMES)) == 0
    by_column = []
    for measure in measures:
        cells = measure.values[rows, None]
        figures, parts = _statistics(measure, measure.values[::step], in_block)
        errors = np.abs(cells - figures[:, None])
        is_hit = errors <= measure.tolerance(cells, np.where(is_sum, parts[:, None, None], 1))
        by_column.append(np.where(is_hit & in_block[..., None], measure.chance(cells, errors), np.nan))
    chances = np.array(by_column)  # (column, block, row, statistic)
    hits = (~np.isnan(chances)).sum(axis=0)
    filled = np.sum([~np.isnan(measure.values[rows]) for measure in measures], axis=0)
    product = np.nanprod(chances, axis=0)
    is_possible = ((product < _TELLING) & (2 * hits >= filled[:, None])).any(axis=(0, 2))
    if not is_possible.any():
        return []
    oddities = np.array([oddity(row) for row in rows.tolist()])
    odds = _odds(product, hits, filled[:, None], is_sum, oddities[:, None]) * _TRIES * tries
    unexplained = np.where(filled == 0, 1.01, np.where(oddities < DOUBTFUL, 0.5, _UNEXPLAINED))

    def score(own: Floats, block: Array) -> Floats:
        total: Floats = np.log(np.where(block, np.where(own < 1, own, unexplained), 1)).sum(axis=-1)
        return total

    scores = score(odds.min(axis=-1), in_block)
    # One row's label is no reason to doubt the rows beside it: only arithmetic takes in those that look like data.
    unaided = odds.min(axis=-1) / oddities.clip(max=1)
    is_inner_data = (odds.min(axis=-1) >= 1)[:, ::-1].diagonal() & (unexplained[::-1] == _UNEXPLAINED)
    scores[is_inner_data & (score(unaided, in_block) >= np.log(DOUBTFUL))] = np.inf
    if scores[block := int(scores.argmin())] >= np.log(DOUBTFUL):
        return []
    others = slice(block + 1, None) if at_top else slice(count - block - 1)
    own, statistics = odds[block].min(axis=-1), odds[block].argmin(axis=-1)
    for place in np.flatnonzero(own < 1):
        matched = chances[:, block, place, statistics[place]]
        columns = np.flatnonzero(~np.isnan(matched))
        hit = [measures[column] for column in columns.tolist()]
        joint = joint_chance(hit, matched[columns], int(rows[place]), others, statistics[place] == 0)
        own[place] *= joint / matched[columns].prod() if joint < _TELLING else np.inf
    if score(own, in_block[block]) >= np.log(DOUBTFUL) or own.min() >= DOUBTFUL:
        return []
    places = np.flatnonzero(in_block[block])
    is_clear = own < _TELLING * oddities.clip(max=1)
    # After a long run of rows that look like data, it is the summaries that are out of date.
    if (added := int(np.argmax((own[places] < 1) | (unexplained[places] != _UNEXPLAINED)))) > _MOST_UNKNOWN:
        places, odds_left = places[added:], np.ones(size)
    else:
        odds_left = own.clip(max=1)
    return [
        Match(int(rows[p]), _NAMES[statistics[p]] if own[p] < 1 else "", odds_left[p], bool(is_clear[p]))
        for p in places
    ]


def subtotals(measures: Sequence[Measure], oddity: Oddity) -> list[Match]:
    """Rows that are the sum of a run of rows just above them, or just below."""
    count = len(measures[0].values)
    # Running sums of a column with no negative value are in order, so each row has one run to try.
    rising = [measure for measure in measures if measure.ordered[0] >= 0 < measure.ordered[-1]]
    keys = [key for key in rising[:2] if key.ordered[-1] >= 1.99 * key.ordered[0]]
    found: dict[int, Match] = {}
    for key, step in ((key, step) for key in keys for step in (1, -1)):
        rows, lengths = _runs(key, step)
        table = np.ones((len(measures), len(rows)))
        for chances, measure in zip(table, measures, strict=True):
            if not len(rows):
                break
            values = measure.values[::step]
            sums, cells = np.append(0, np.nancumsum(values)), values[rows]
            errors = np.abs(cells - (sums[rows] - sums[rows - lengths]))
            chances[:] = np.where(
                errors <= measure.tolerance(cells, lengths), measure.chance(cells, errors), np.nan
            )
        hits, product = (~np.isnan(table)).sum(axis=0), np.nanprod(table, axis=0)
        filled = np.sum([~np.isnan(measure.values[::step][rows]) for measure in measures], axis=0)
        for at in np.flatnonzero((hits > 1) & (2 * hits >= filled) & (product * count < _TELLING)):
            row, length = int(rows[at] if step == 1 else count - 1 - rows[at]), int(lengths[at])
            run = slice(row - length, row) if step == 1 else slice(row + 1, row + 1 + length)
            columns = np.flatnonzero(~np.isnan(table[:, at]))
            joint = joint_chance(
                [measures[c] for c in columns.tolist()], table[columns, at], row, run, is_sum=True
            )
            odds = (
                10
                * count
                * float(
                    _odds(
                        np.array(joint), np.array(hits[at]), filled[at], np.array(True), np.array(oddity(row))
                    )
                )
            )
            # A total of every row before it belongs to the block at that end, with whatever follows it.
            is_at_end = length == rows[at] >= count - MOST_IN_BLOCK
            if odds < DOUBTFUL and (not is_at_end or length < count / 2):
                found[row] = Match(row, "sum", odds)
    return sorted(found.values(), key=lambda match: match.row)


def _runs(key: Measure, step: int) -> tuple[Integers, Integers]:
    """The rows whose value is the sum of two or more just before them, and how many."""
    values = key.values[::step]
    # A subtotal is among the larger values, and a long table has few of them for its length.
    rows = np.flatnonzero(values >= key.ordered[-min(len(key.ordered), 2000)])
    rows = rows[(rows > 1) & (values[rows] > 0)][:4000]
    sums = np.append(0, np.nancumsum(values))
    wanted, slack = sums[rows] - values[rows], key.tolerance(values[rows], rows)
    starts = np.searchsorted(sums, wanted).clip(1)
    starts -= wanted - sums[starts - 1] < sums[starts] - wanted
    starts = np.searchsorted(sums, sums[starts])  # take in rows of zeros
    is_run = (np.abs(sums[starts] - wanted) <= slack) & (rows - starts > 1)
    return rows[is_run], (rows - starts)[is_run]
