"""Test whether two models' random outputs have one joint distribution at fixed parameters.

At each point both sides make the same number of independent draws, which are paired in order. Any feature of a
draw gives a difference d for each pair. If the distributions are equal, each d is as likely to have either sign,
so whatever their shape P(|sum d| > t sqrt(sum d^2)) <= 2 exp(-t^2 / 2), by Hoeffding's inequality. Features may
use ranks in the pooled sample, since swapping a pair changes none.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bridge.agreement.outputs import Link, Outputs, PairedOutputs
from bridge.arrays import Floats, Integers
from bridge.result.density import Point

FALSE_ALARM = 1e-6
_MOST_DRAWS, _FEWEST_DRAWS = 40_000, 400
_COMPARED_VALUES, _COMPUTED_VALUES = 1e6, 4e7  # the budget of each side
_CUTS = (0.002, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.998)
_MOST_PAIRED_CELLS = 120
_ROUNDS, _RETESTED_CELLS = 2, 20
_POWER_Z = 2.33  # for a power of 99%

type Points = Sequence[tuple[Point, Point]]


class RandomComparison(NamedTuple):
    unequal: list[str]
    entangled: list[str]  # equal one by one, but not together
    draws: int  # of each side; none if a side could not be simulated
    detectable_shift: float  # in one cell, in its sd at fixed parameters


def compare_random(outputs: PairedOutputs, points: Points, others: Points, seed: int) -> RandomComparison:
    """Each of `points` is tested alone, and all are tested together with `others`, which get fewer draws.

    Many cells leave few draws for each. So the small nodes, and the cells that came closest to differing, are
    then tested on many more. Those draws are fresh, which keeps the choice from biasing the test.
    """
    rng = np.random.default_rng(seed)
    links = outputs.random
    found, suspicion = _test(outputs, links, points, others, rng)
    if not found.draws or found.unequal:
        return found
    closer = _worth_more_draws(links, suspicion)
    if _affordable_draws(outputs, closer) < 2 * _affordable_draws(outputs, links):
        return found
    again = _test(outputs, closer, points, others, rng)[0]
    return found._replace(unequal=again.unequal, entangled=found.entangled or again.entangled)


def _affordable_draws(outputs: PairedOutputs, links: Sequence[Link]) -> int:
    computed = max(len(side.is_defined) for side in (outputs.a, outputs.b))
    budget = min(_COMPARED_VALUES / sum(len(link.a) for link in links), _COMPUTED_VALUES / computed)
    return int(np.clip(budget, _FEWEST_DRAWS, _MOST_DRAWS))


def _worth_more_draws(links: Sequence[Link], suspicion: Floats) -> list[Link]:
    sizes = np.array([len(link.a) for link in links])
    smallest = np.argsort(np.repeat(sizes, sizes), kind="stable")[:_RETESTED_CELLS]
    is_chosen = np.isin(np.arange(sizes.sum()), [smallest, np.argsort(-suspicion)[:_RETESTED_CELLS]])
    parts = zip(links, np.split(is_chosen, np.cumsum(sizes)[:-1]), strict=True)
    return [Link(link.name, link.a[chosen], link.b[chosen]) for link, chosen in parts if chosen.any()]


def _test(
    outputs: PairedOutputs, links: Sequence[Link], points: Points, others: Points, rng: np.random.Generator
) -> tuple[RandomComparison, Floats]:
    """The outcome, and for each cell its largest statistic over all the points together."""
    owners = np.repeat(np.arange(len(links)), [len(link.a) for link in links])
    total = _affordable_draws(outputs, links)
    counts = [total // len(points)] * len(points) + [max(1, total // 4 // max(1, len(others)))] * len(others)
    seeds = rng.choice(2**31, (len(counts), 2), replace=False).tolist()
    crossed = _spread_over_nodes(owners)
    sums: list[Floats] = []
    draws = 0
    for number, ((at_a, at_b), count) in enumerate(zip([*points, *others], counts, strict=True)):
        a = _simulated(outputs.a, [link.a for link in links], at_a, count, seeds[number][0])
        b = _simulated(outputs.b, [link.b for link in links], at_b, count, seeds[number][1])
        if a is None or b is None:
            continue
        found = _sums(np.concatenate([a, b]), owners, crossed)
        sums = [sums[0] + found, *sums[1:]] if sums else [found]
        sums += [found] * (number < len(points))
        draws += count
    if draws < total / 2:
        return RandomComparison([], [], 0, np.inf), np.empty(0)
    limit = np.sqrt(2 * np.log(2 * _ROUNDS * len(sums) * sums[0].shape[1] / FALSE_ALARM))
    statistics = np.array([np.abs(first) / np.sqrt(np.maximum(second, 1e-6)) for first, second in sums])
    unequal, entangled = _blamed((statistics > limit).any(axis=0), links, owners, crossed)
    alone = statistics[0, : -3 * (len(crossed) + len(links)) ** 2].reshape(-1, len(owners) + len(links))
    suspicion = alone[:, : len(owners)].max(axis=0)
    return RandomComparison(unequal, entangled, draws, _detectable(limit, draws)), suspicion


def _detectable(limit: float, draws: int) -> float:
    """The shift s of a normal output for which the mean of the statistic, s sqrt(n / (2 + s^2)), is far enough."""
    needed = (limit + _POWER_Z) ** 2
    return float(np.sqrt(2 * needed / (draws - needed))) if draws > needed else np.inf


def _simulated(
    side: Outputs, cells: Sequence[Integers], point: Point, count: int, seed: int
) -> Floats | None:
    """Shaped (draw, cell)."""
    wanted = np.concatenate(cells)
    nodes = list(dict.fromkeys(side.layout.nodes[np.sort(wanted)].tolist()))
    draws = side.density.simulate(point, nodes, count, seed)
    if draws.keys() != set(nodes):
        return None
    places = np.concatenate([side.layout.coordinates(node) for node in nodes])
    columns = np.concatenate([draws[node].T.reshape(-1, count) for node in nodes])
    return columns[np.searchsorted(places, wanted)].T


def _spread_over_nodes(owners: Integers) -> Integers:
    """The cells whose dependence is tested: the first of each node, then the second, and so on."""
    places = np.arange(len(owners)) - np.searchsorted(owners, owners)
    return np.sort(np.argsort(places, kind="stable")[:_MOST_PAIRED_CELLS])


def _ranked(values: Floats) -> tuple[Floats, Integers]:
    """In each column, mid-ranks as shares, and each value's number among the distinct ones.

    Values that only rounding parts are tied, or an atom such as 3 * 0.1 would rank above the other's 0.3.
    """
    size, order = len(values), np.argsort(values, axis=0)
    ordered = np.take_along_axis(values, order, axis=0)
    typical = np.abs(ordered[[size // 10, -1 - size // 10]]).max(axis=0)
    is_new = np.diff(ordered, axis=0) > 1e-7 * np.abs(ordered[1:]) + 1e-10 * (1 + np.minimum(typical, 1e12))
    edge, rows = np.ones((1, values.shape[1]), bool), np.arange(size)[:, None]
    starts, ends = np.vstack([edge, is_new]), np.vstack([is_new, edge])
    first = np.maximum.accumulate(np.where(starts, rows, 0), axis=0)
    last = np.minimum.accumulate(np.where(ends, rows, size)[::-1], axis=0)[::-1]
    shares, numbers = np.empty(values.shape), np.empty(values.shape, np.int64)
    np.put_along_axis(shares, order, (first + last + 1) / (2 * size), axis=0)
    np.put_along_axis(numbers, order, np.cumsum(starts, axis=0), axis=0)
    return shares, numbers


def _features(scores: Floats, shares: Floats, numbers: Integers) -> Iterator[Floats]:
    yield scores
    yield scores**2
    yield (numbers % 2).astype(float)  # tells apart atoms that lie side by side
    yield from ((shares < cut).astype(float) for cut in _CUTS)


def _sums(pooled: Floats, owners: Integers, crossed: Integers) -> Floats:
    """For every test, the sum of its differences and that of their squares. `pooled` has a's draws, then b's."""
    half = len(pooled) // 2
    shares, numbers = _ranked(np.clip(np.nan_to_num(pooled, nan=np.inf), -1e100, 1e100))
    scores = ndtri(shares)
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    parts = []
    for feature in _features(scores, shares, numbers):
        by_cell = feature[:half] - feature[half:]
        for differences in (by_cell, np.add.reduceat(by_cell, starts, axis=1)):
            parts.append([differences.sum(axis=0), np.einsum("ij,ij->j", differences, differences)])
    # A node's total shows noise that its cells share, however many they are.
    totals = np.add.reduceat(scores, starts, axis=1) / np.sqrt(np.bincount(owners))
    linear = np.hstack([scores[:, crossed], totals])
    squares = linear**2 - (linear**2).mean(axis=0)
    for left, right in ((linear, linear), (linear, squares), (squares, squares)):
        (xa, xb), (ya, yb) = np.split(left, 2), np.split(right, 2)
        spread = (xa**2).T @ ya**2 + (xb**2).T @ yb**2 - 2 * (xa * xb).T @ (ya * yb)
        parts.append([(xa.T @ ya - xb.T @ yb).ravel(), spread.ravel()])
    return np.hstack(parts)


def _blamed(
    is_beyond: Floats, links: Sequence[Link], owners: Integers, crossed: Integers
) -> tuple[list[str], list[str]]:
    """The nodes behind the failed tests, which are in the order of `_sums`."""
    nodes = np.arange(len(links))
    singles, members = np.concatenate([owners, nodes]), np.concatenate([owners[crossed], nodes])
    alone, together = np.split(is_beyond, [-3 * len(members) ** 2])
    unequal = set(singles[alone.reshape(-1, len(singles)).any(axis=0)].tolist())
    pairs = members[np.argwhere(together.reshape(3, len(members), -1).any(axis=0))].tolist()
    entangled = {node for pair in pairs if unequal.isdisjoint(pair) for node in pair}
    return [links[i].name for i in sorted(unequal)], [links[i].name for i in sorted(entangled)]
