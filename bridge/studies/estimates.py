"""Posterior summaries together with what is needed for their Monte Carlo error at any run length.

To first order a summary's error is the mean of one number per draw, its influence. For a mean that is the
draw itself; for a ratio of means a / b it is (a - ratio * b) / mean(b). The influence's sd gives the error
of independent draws, and its autocorrelation gives the sampler's efficiency for that very summary.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.agreement.margins import DEFAULT_MARGINS
from bridge.arrays import Floats
from bridge.errors import UnknownNameError
from bridge.result import diagnostics
from bridge.result.columns import split_element
from bridge.result.expressions import WITH_LOGIC, evaluate, quantity_parser
from bridge.result.result import Result
from bridge.syntax.tree import Call, Expression, Name, children, walk

_SECTIONS = 20
MARGIN = DEFAULT_MARGINS["mean"]  # the most that a reproduced figure may be out, as a share of its scale

# How far a figure that moves in steps can go towards a target, given an error in units of one draw's.
type Jump = Callable[[float, float], float]


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    influence: Floats  # (chain, draw)
    is_share: bool = False  # a proportion of the draws, whose error is skewed near 0 and 1
    jump: Jump = lambda target, error: 0.0  # what the influence does not show
    largest_scale: float = math.inf  # where heavy tails or a small divisor can inflate the spread
    steering: Floats | None = None  # for a figure with no influence, the draws that decide its steps

    @property
    def scale(self) -> float:
        """The size against which an error in the figure matters; for a mean, the posterior sd."""
        return min(self.spread, self.largest_scale)

    @property
    def _series(self) -> Floats:
        return (self.influence if self.steering is None else self.steering)[None]

    @cached_property
    def spread(self) -> float:
        """The error that a single independent draw would have."""
        if not self.is_share:
            return float(self.influence.std())
        # An event that no draw showed may still have had a chance of about one in all of them.
        share = min(max(self.value, 1 / self.influence.size), 1 - 1 / self.influence.size)
        return math.sqrt(share * (1 - share))

    @cached_property
    def ess(self) -> float:
        ess = float(diagnostics.ess_mean(self._series)[0])
        return self.influence.size if math.isnan(ess) else ess

    @cached_property
    def rhat(self) -> float:
        halves = diagnostics.split_chains(self._series)
        return float(np.nan_to_num(diagnostics.rhat_unsplit(halves)[0], nan=1.0, posinf=np.inf))


def mean(draws: Floats) -> Estimate:
    # A few wild draws can make the sd many times the width of the posterior.
    reach = float(np.ptp(np.quantile(draws, [0.025, 0.975]))) / 2
    return Estimate(float(draws.mean()), draws - draws.mean(), largest_scale=reach or math.inf)


def probability(events: Floats) -> Estimate:
    return Estimate(float(events.mean()), events - events.mean(), is_share=True)


def variance(draws: Floats) -> Estimate:
    squares = (draws - draws.mean()) ** 2 * draws.size / (draws.size - 1)
    value = float(squares.mean())
    return Estimate(value, squares - value, largest_scale=value)


def sd(draws: Floats) -> Estimate:
    squared = variance(draws)
    value = math.sqrt(squared.value)
    return Estimate(value, squared.influence / (2 * value or 1), largest_scale=value)


def quantile(draws: Floats, level: float = 0.5) -> Estimate:
    step = min(level, 1 - level) / 3
    below, value, above = np.quantile(draws, [level - step, level, level + step])
    spread = math.sqrt(level * (1 - level))
    if len(np.unique(draws)) < min(100, draws.size / 10) or below == value or value == above:
        # A quantile among tied draws is either right or a whole step out: its error is one of level.
        def jump(target: float, error: float) -> float:
            reached = np.clip(level + math.copysign(error * spread, target - value), 0, 1)
            return float(abs(np.quantile(draws, reached) - value))

        return Estimate(float(value), np.zeros(draws.shape), jump=jump, steering=draws)
    slope = float(above - below) / (2 * step)
    # Far out in a tail, an error in the level matters once it is as large as the tail.
    return Estimate(float(value), (level - (draws <= value)) * slope, largest_scale=3 * step * slope / MARGIN)


def _shortest(draws: Floats, mass: float) -> tuple[int, Floats]:
    ordered = np.sort(draws, axis=None)
    inside = min(math.ceil(mass * ordered.size), ordered.size - 1)
    start = int(np.argmin(ordered[inside:] - ordered[:-inside]))
    return start, ordered[[start, start + inside]]


def _shortest_end(draws: Floats, mass: float, end: int) -> Estimate:
    start, ends = _shortest(draws, mass)
    level = min(max(start / draws.size + end * mass, 0.01), 0.99)
    beyond = (draws <= np.quantile(draws, level)) - level
    # The ends settle with the cube root of the draws, more slowly than quantiles, so sections give the size.
    sections = np.array_split(np.random.default_rng(0).permutation(draws.ravel()), _SECTIONS)
    error = np.std([_shortest(part, mass)[1][end] for part in sections], ddof=1) / _SECTIONS ** (1 / 3)
    return Estimate(float(ends[end]), -beyond / (beyond.std() or 1) * error * math.sqrt(draws.size))


_SUMMARIES: dict[str, Callable[..., Estimate]] = {
    "mean": mean,
    "sd": sd,
    "var": variance,
    "median": quantile,
    "quantile": quantile,
    "probability": probability,
    "shortest_lower": lambda draws, mass: _shortest_end(draws, mass, 0),
    "shortest_upper": lambda draws, mass: _shortest_end(draws, mass, 1),
}
_WITH_LEVEL = ("quantile", "shortest_lower", "shortest_upper")


class Summary:
    """A function of posterior summaries, such as `exp(mean(d))` or `quantile(exp(d[2]), 0.975)`."""

    def __init__(self, text: str, where: str) -> None:
        parser = quantity_parser(text, where, WITH_LOGIC)
        self._tree = parser.expression()
        parser.expect_end()
        self._calls = list(dict.fromkeys(_summary_calls(self._tree)))
        if not self._calls:
            raise self._tree.span.error("this summarises no node. Write it as in mean(d) or median(exp(d)).")
        self.is_share = self._tree == self._calls[0] and self._calls[0].function == "probability"
        names = (part.name for part in walk(self._tree) if isinstance(part, Name) and part.name != "Inf")
        self.nodes = list(dict.fromkeys(split_element(name)[0] for name in names))

    @np.errstate(all="ignore")
    def __call__(self, fit: Result) -> Estimate:
        parts = {call: _summarise(call, fit) for call in self._calls}
        if isinstance(self._tree, Call) and self._tree in parts:
            return parts[self._tree]
        values: dict[Expression, float] = {call: part.value for call, part in parts.items()}

        def at(call: Call, shift: float) -> float:
            return float(evaluate(self._tree, fit.__getitem__, values | {call: values[call] + shift}))

        value = at(self._calls[0], 0)
        influence, scale, slopes = np.zeros((fit.n_chains, fit.n_draws)), 0.0, {}
        for call, part in parts.items():
            step = 1e-6 * (part.spread + abs(part.value)) or 1e-6
            slopes[call] = slope = (at(call, step) - at(call, -step)) / (2 * step)
            influence += slope * part.influence
            # Near a divisor's zero the slope is far steeper than the function is over a posterior sd.
            moves = [abs(at(call, shift) - value) for shift in (part.scale, -part.scale)]
            scale += float(np.fmin(abs(slope) * part.scale, np.max(moves)))

        def jump(target: float, error: float) -> float:
            return sum(
                abs(slope) * parts[call].jump(parts[call].value + (target - value) / slope, error)
                for call, slope in slopes.items()
                if slope
            )

        return Estimate(value, influence, jump=jump, largest_scale=scale)


def _summary_calls(node: Expression) -> Iterator[Call]:
    if isinstance(node, Call) and node.function in _SUMMARIES:
        if len(node.arguments) != 1 + (node.function in _WITH_LEVEL):
            level = ", 0.95" if node.function in _WITH_LEVEL else ""
            raise node.span.error(f"write it as in {node.function}(d{level}).")
        yield node
    elif isinstance(node, Name):
        raise node.span.error(f"'{node.name}' needs a summary around it: {', '.join(_SUMMARIES)}.")
    else:
        for child in children(node):
            yield from _summary_calls(child)


def _no_node(name: str) -> Floats:
    raise UnknownNameError("the level must be a number.")


def _summarise(call: Call, fit: Result) -> Estimate:
    draws = evaluate(call.arguments[0].value, fit.__getitem__)
    levels = [float(evaluate(argument.value, _no_node)) for argument in call.arguments[1:]]
    if np.ndim(draws) == 0:
        raise call.span.error("this names no node.")
    if not np.isfinite(draws).all():
        raise call.span.error(f"this is not a finite number in {np.sum(~np.isfinite(draws))} of the draws.")
    if not all(0 < level < 1 for level in levels):
        raise call.span.error("the level must lie between 0 and 1.")
    if call.function == "probability" and not np.isin(draws, (0, 1)).all():
        raise call.span.error("a probability needs a comparison, such as d < 0, or a node of 0s and 1s.")
    return _SUMMARIES[call.function](draws.reshape(fit.n_chains, fit.n_draws), *levels)
