"""Choose a regression's terms one at a time, by the evidence for each beside those already chosen.

The slopes come first. Then each round screens every candidate against the residuals, and tests the most
promising in turn. The more candidates there are of a kind, the more evidence each needs, so an irrelevant
parameter raises the bar a little and takes nothing from the others.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from math import comb, log

import numpy as np

from bridge.arrays import Floats
from bridge.cea.smoothing.repeats import Repeats
from bridge.cea.smoothing.shrinkage import evidence
from bridge.cea.smoothing.terms import (
    FEW_VALUES,
    Predictor,
    detail,
    nearest_axes,
    new_axes,
    new_directions,
    surface,
)

MAX_CELLS = 200_000_000
DRAWS_PER_AXIS = 3
_MOST_AXES = 400
_ROUNDS = 8
_TESTS_PER_ROUND = 40
_MOST_PARENTS = 30
_LEADERS = {2: 6, 3: 4}  # surfaces of two and of three are tried among this many of the strongest predictors
_SLOPES_LOG_ODDS = 2.0
# A doubtful term is kept and weighed by its probability, so that the fit hardly jumps at the cut-off.
_LEAST_LOG_ODDS = -2.0
_CLEAR_SIGNAL = (
    30  # a fit's sum of squares for each axis, over the noise, at which it can serve as a predictor
)
_PLAIN = 20.0  # the posterior log odds of a term that is worth refining
_MOST_REFINED = 3
_DETAIL_LOG_ODDS = -2.0
_CLOSE_ENOUGH = 1e-5  # of an outcome's variance
_ROUNDING = 1e-18


@dataclass(frozen=True)
class Term:
    rows: slice  # of the regression's axes
    spread: Floats
    log_odds: float  # that it matters, before the outcomes are seen


@dataclass(frozen=True)
class _Candidate:
    kind: str
    members: frozenset[int]
    log_odds: float = field(compare=False)
    functions: Callable[[], Floats] = field(compare=False)
    outcome: int | None = None  # whose fit it is made from


class Selection:
    """Orthonormal `axes`, the first of them constant and the rest grouped in `terms`.

    `outcomes` are standardised. `inflation` is the number of draws that are worth one independent draw.
    """

    def __init__(
        self, predictors: list[Predictor], outcomes: Floats, inflation: float, repeats: Repeats | None
    ) -> None:
        self._repeats = repeats
        count = outcomes.shape[1]
        self._predictors, self._outcomes, self._inflation = predictors, outcomes, inflation
        self._room = np.empty((min(_MOST_AXES, count // DRAWS_PER_AXIS, MAX_CELLS // count) + 1, count))
        self._room[0], self._used = count**-0.5, 1
        self.residuals, self._leverage = outcomes, np.full(count, 1 / count)
        self.terms: list[Term] = []
        if not predictors or not len(outcomes):
            return
        self._lines = np.array([each.line for each in predictors])
        self._chosen: dict[_Candidate, float] = {}
        self._strength = np.zeros(len(predictors))

        axes, which = nearest_axes(self._lines)
        scores, _ = self._add(axes, np.ones(len(axes)), _SLOPES_LOG_ODDS, least=-np.inf)
        self._strength[which] = (evidence(scores.T[..., None], np.ones(1)) - log(len(axes))).clip(0)
        self._linear_axes, self._linear_fit = self.axes, outcomes - self.residuals
        if len(predictors) == 1:
            for candidate in self._shapes_of(0):
                self._test(candidate)
        else:
            for _ in range(_ROUNDS):
                if self._is_close() or not self._grow():
                    break
        self._refine()

    @property
    def axes(self) -> Floats:
        return self._room[: self._used]

    @property
    def inflation(self) -> float:
        """The number of rows that are worth one independent draw, counting the repeats."""
        if self._repeats is None:
            return self._inflation
        shared = self._repeats.shared(self.residuals).max(initial=0)
        return max(self._inflation, float(1 + shared * (self._repeats.copies.mean() - 1)))

    @property
    def errors(self) -> Floats:
        """The standard errors of the coefficients, shaped (outcome, axis)."""
        return self._errors(self.axes, self.residuals, self._leverage)

    def _errors(self, axes: Floats, residuals: Floats, leverage: Floats) -> Floats:
        """MacKinnon and White's HC3, as costs are noisiest where they are largest; but at least the pooled one."""
        inflation: Floats | float = self._inflation
        if self._repeats is not None:
            shared = self._repeats.shared(residuals)
            # The greater and not the product, as a chain's autocorrelation already counts where it stuck.
            inflation = np.maximum(inflation, 1 + shared * (self._repeats.overlap(axes) - 1))
            leverage = np.minimum(leverage * (1 + shared.max(initial=0) * (self._repeats.copies - 1)), 0.95)
        squares = residuals**2
        pooled = squares.sum(axis=1, keepdims=True) / (len(leverage) - leverage.sum())
        squares /= np.maximum(1 - leverage, 0.05) ** 2
        return np.asarray(np.sqrt(inflation * np.maximum(squares @ (axes**2).T, pooled) + _ROUNDING))

    def _add(
        self, axes: Floats, spread: Floats, log_odds: float, least: float = _LEAST_LOG_ODDS
    ) -> tuple[Floats, float]:
        """Test a term, and keep it if its posterior log odds exceed `least`. Returns its z-scores and those."""
        coefficients = self.residuals @ axes.T
        if not 0 < len(axes) <= len(self._room) - self._used:
            return coefficients, -np.inf
        residuals = self.residuals - coefficients @ axes
        leverage = self._leverage + np.einsum("ij,ij->j", axes, axes)
        scores = coefficients / self._errors(axes, residuals, leverage)
        posterior = log_odds + float(evidence(scores, spread))
        if posterior > least:
            rows = slice(self._used, self._used + len(axes))
            self._room[rows], self._used = axes, rows.stop
            self.residuals, self._leverage = residuals, leverage
            self.terms.append(Term(rows, spread, log_odds))
        return scores, posterior

    def _grow(self) -> bool:
        """One round. True if it found a term that is more likely than not."""
        noise = np.sqrt(self._inflation * self.residuals.var(axis=1, keepdims=True) + _ROUNDING)
        scaled = self.residuals / noise
        promise = dict(self._screened_products(scaled))
        for candidate in self._curved_candidates():
            if candidate not in self._chosen:
                functions = candidate.functions()
                directions, spread = new_directions(functions, functions @ self._linear_axes.T)
                if len(spread):
                    promise[candidate] = float(evidence(scaled @ functions.T @ directions.T, spread))
        odds = {each: each.log_odds + factor for each, factor in promise.items() if each not in self._chosen}
        best = -np.inf
        for candidate in sorted(odds, key=odds.__getitem__, reverse=True)[:_TESTS_PER_ROUND]:
            if odds[candidate] < _LEAST_LOG_ODDS - 1:
                break
            best = max(best, self._test(candidate))
        return best > 0

    def _test(self, candidate: _Candidate) -> float:
        _, posterior = self._add(*new_axes(candidate.functions(), self.axes), candidate.log_odds)
        if posterior > _LEAST_LOG_ODDS:
            self._chosen[candidate] = posterior
            self._strength[list(candidate.members)] += max(posterior, 0)
        return posterior

    def _refine(self) -> None:
        """Try finer versions of the plainest curves and surfaces, which alone can show a lack of fit."""
        plain = [
            each.members
            for each in sorted(self._chosen, key=self._chosen.__getitem__, reverse=True)
            if each.kind in ("curve", "surface") and len(each.members) < 3 and self._chosen[each] > _PLAIN
        ]
        for members in plain[:_MOST_REFINED]:
            if (room := len(self._room) - self._used) and not self._is_close():
                functions = detail([self._predictors[j] for j in sorted(members)], room)
                self._add(*new_axes(functions, self.axes), _DETAIL_LOG_ODDS)

    def _is_close(self) -> bool:
        return bool(self.residuals.var(axis=1).max() < _CLOSE_ENOUGH)

    def _log_odds(self, members: frozenset[int]) -> float:
        """Like terms share their prior, which favours the few among predictors that are known to matter."""
        known = int(np.count_nonzero(self._strength))
        old = sum(bool(self._strength[j]) for j in members)
        new = len(members) - old
        alike = comb(known, old) * comb(len(self._strength) - known, new)
        return -log(2 * alike * (1 if len(members) == 1 else 2**new * (len(members) - 1)))

    def _is_clear(self, fit: Floats, axes: int) -> list[int]:
        clear = (fit**2).sum(axis=1) > _CLEAR_SIGNAL * axes * self.inflation * self.residuals.var(axis=1)
        return [int(outcome) for outcome in np.flatnonzero(clear)]

    def _shapes_of(self, j: int) -> Iterator[_Candidate]:
        predictor, members = self._predictors[j], frozenset([j])
        log_odds = self._log_odds(members)
        yield _Candidate("curve", members, log_odds, partial(getattr, predictor, "curves"))
        if 3 < predictor.distinct <= min(FEW_VALUES, len(self._room) - self._used):
            yield _Candidate("levels", members, log_odds - 1, predictor.levels)

    def _curved_candidates(self) -> Iterator[_Candidate]:
        for j in range(len(self._predictors)):
            yield from self._shapes_of(j)
        strongest = np.argsort(-self._strength, kind="stable").tolist()
        for size, leaders in _LEADERS.items():
            for group in combinations(strongest[:leaders], size):
                functions = partial(surface, [self._predictors[j] for j in group])
                yield _Candidate("surface", frozenset(group), self._log_odds(frozenset(group)) - 1, functions)
        # A curve in a weighted sum of many parameters, as from a risk equation.
        for outcome in self._is_clear(self._linear_fit, len(self._linear_axes)):
            functions = partial(getattr, Predictor.of(self._linear_fit[outcome]), "curves")
            yield _Candidate("index", frozenset(), -log(2 * len(self._outcomes)), functions, outcome)

    def _screened_products(self, scaled: Floats) -> Iterator[tuple[_Candidate, float]]:
        """Each predictor times another, a product already chosen, or a whole fit, with its log Bayes factor."""
        lines, squares = self._lines, self._lines**2

        def promising(parent: Floats) -> Iterator[tuple[int, Callable[[], Floats], float]]:
            sizes = squares @ parent**2 - (lines @ parent) ** 2 / len(parent)
            scores = (scaled * parent) @ lines.T / np.sqrt(np.maximum(sizes, 1e-9))
            factors = evidence(scores.T[..., None], np.ones(1))
            for j in np.flatnonzero(factors > _LEAST_LOG_ODDS):
                yield int(j), partial(np.multiply, parent[None], lines[j]), float(factors[j])

        products = [
            each.members for each, odds in self._chosen.items() if each.kind == "product" and odds > 0
        ]
        for parent in [frozenset([j]) for j in range(len(lines))] + products[:_MOST_PARENTS]:
            for j, functions, factor in promising(lines[sorted(parent)].prod(axis=0)):
                if j not in parent:
                    yield _Candidate("product", parent | {j}, self._log_odds(parent | {j}), functions), factor
        fit, log_odds = self._outcomes - self.residuals, -log(2 * len(scaled) * len(lines))
        for outcome in self._is_clear(fit, self._used):
            for j, functions, factor in promising(fit[outcome]):
                yield _Candidate("multiplier", frozenset([j]), log_odds, functions, outcome), factor
