"""The numbers of a cost-effectiveness analysis. Each is worked out when first asked for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bridge.arguments import check_choice
from bridge.arrays import Array, Floats
from bridge.cea import arguments, sweep
from bridge.cea.arms import Arm, arm_position, chosen_comparators
from bridge.cea.draws import Draws
from bridge.cea.frontier import Frontier, efficiency_frontier
from bridge.cea.values import ByName, Curves, Icer, Units, read_only

if TYPE_CHECKING:
    from bridge.engines.bcea import BceaRun

_USUAL_THRESHOLD = 25_000.0


@dataclass(frozen=True, eq=False, repr=False)
class Decision:
    """A choice between a reference and its comparators, at each threshold in `k`.

    Increments are the reference minus the comparator. Every curve is an array along `k`.
    """

    draws: Draws
    ref_position: int
    comparator_positions: list[int]
    k: Floats
    units: Units = field(default_factory=Units)
    engine: str = "numpy"

    def update(
        self,
        *,
        ref: Arm | None = None,
        comparison: Arm | Iterable[Arm] | None = None,
        Kmax: float | None = None,
        k: Any = None,
    ) -> Self:
        """A new analysis of the same draws, with another reference, comparators or grid.

        What is not given stays. With a new reference alone, the old one becomes a comparator.
        """
        labels = self.draws.labels
        position = self.ref_position if ref is None else arm_position(labels, ref, "ref")
        if comparison is not None:
            others = chosen_comparators(labels, position, comparison)
        elif position != self.ref_position:
            others = [arm for arm in self.arm_positions if arm != position]
        else:
            others = self.comparator_positions
        thresholds = self.k if k is None and Kmax is None else arguments.grid(k, Kmax)
        return replace(self, ref_position=position, comparator_positions=others, k=thresholds)

    def threshold(self, wtp: float | None = None) -> float:
        """`wtp`, checked. The default is 25,000, or the end of the grid that is nearest to it."""
        if wtp is None:
            return float(np.clip(_USUAL_THRESHOLD, self.k[0], self.k[-1]))
        return arguments.one_number("wtp", wtp)

    def at(self, wtp: float | None) -> tuple[Self, int]:
        """An analysis whose grid holds `wtp`, and the position of `wtp` in that grid."""
        wtp = self.threshold(wtp)
        # One threshold is quicker to work out than the whole grid, unless that means calling R again.
        if wtp in self.k and (self.engine == "r" or len(self.k) == 1):
            return self, int(np.searchsorted(self.k, wtp))
        return self.update(k=wtp), 0

    @property
    def n_sim(self) -> int:
        return self.draws.count

    @property
    def interventions(self) -> list[str]:
        """All the arms, compared or not."""
        return list(self.draws.labels)

    @property
    def ref(self) -> str:
        return self.draws.labels[self.ref_position]

    @property
    def comparators(self) -> list[str]:
        return [self.draws.labels[arm] for arm in self.comparator_positions]

    @property
    def comparisons(self) -> list[str]:
        """Names such as "new vs old", one for each comparator."""
        return [f"{self.ref} vs {label}" for label in self.comparators]

    @property
    def arm_positions(self) -> list[int]:
        return sorted([self.ref_position, *self.comparator_positions])

    @property
    def arms(self) -> list[str]:
        """The reference and its comparators, in the order of `interventions`."""
        return [self.draws.labels[arm] for arm in self.arm_positions]

    @property
    def eff(self) -> Floats:
        """The effects, shaped (draw, intervention)."""
        return self.draws.effect.T

    @property
    def cost(self) -> Floats:
        """The costs, shaped (draw, intervention)."""
        return self.draws.cost.T

    @property
    def delta_e(self) -> ByName[Floats]:
        """The draws of the incremental effect, by comparison."""
        return self._differences(self.draws.effect)

    @property
    def delta_c(self) -> ByName[Floats]:
        """The draws of the incremental cost, by comparison."""
        return self._differences(self.draws.cost)

    def _differences(self, values: Floats) -> ByName[Floats]:
        rows = (values[self.ref_position] - values[arm] for arm in self.comparator_positions)
        return ByName(zip(self.comparisons, rows, strict=True))

    def increments(self, comparator: int) -> tuple[Floats, Floats]:
        return self.draws.increments(self.ref_position, comparator)

    def net_benefit(self, wtp: float) -> Floats:
        """The draws of net benefit at one threshold, with a row for each of `arms`."""
        benefit = self.draws.effect[self.arm_positions]
        benefit *= wtp
        for row, arm in zip(benefit, self.arm_positions, strict=True):
            row -= self.draws.cost[arm]
        return benefit

    @cached_property
    def bcea_run(self) -> BceaRun | None:
        """What R's BCEA returned, if it is the engine."""
        if self.engine != "r":
            return None
        from bridge.engines.bcea import run

        # BCEA would count omitted arms in the EVPI, so it is given the chosen ones alone.
        arms = [self.ref_position, *self.comparator_positions]
        return run(self.eff[:, arms], self.cost[:, arms], self.k)

    @cached_property
    def _mean_increments(self) -> Floats:
        """The reference minus each intervention: a row of effects and a row of costs."""
        pairs = map(self.increments, range(len(self.draws.labels)))
        return np.array([[self.draws.mean(values) for values in pair] for pair in pairs]).T

    @cached_property
    def icer(self) -> ByName[Icer]:
        """Mean incremental cost over mean incremental effect: a float that also has `.quadrant`."""
        effects, costs = self._mean_increments[:, self.comparator_positions]
        ratios = self.bcea_run.icer if self.bcea_run else [None] * len(effects)
        return ByName(zip(self.comparisons, map(Icer, effects, costs, ratios, strict=True), strict=True))

    @cached_property
    def enb(self) -> Curves:
        """The expected net benefit of every intervention."""
        effect, cost = self.draws.means(self.draws.effect), self.draws.means(self.draws.cost)
        benefit = np.outer(effect, self.k) - cost[:, None]
        if self.bcea_run:
            benefit[[self.ref_position, *self.comparator_positions]] = self.bcea_run.enb
        return Curves(self.k, self.interventions, benefit)

    @cached_property
    def _eib(self) -> Floats:
        """Against every intervention, shaped (intervention, k)."""
        effect, cost = self._mean_increments[:, :, None]
        eib: Floats = effect * self.k - cost
        # Where rounding could decide the sign, the draws are compared directly, so a tie stays a tie.
        for arm, point in zip(*np.nonzero(np.abs(eib) < 1e-13 * np.abs(cost)), strict=True):
            delta_e, delta_c = self.increments(int(arm))
            eib[arm, point] = self.draws.mean(self.k[point] * delta_e - delta_c)
        if self.bcea_run:
            eib[self.comparator_positions] = self.bcea_run.eib
        return eib

    @cached_property
    def eib(self) -> Curves:
        """The expected incremental benefit, by comparison."""
        return Curves(self.k, self.comparisons, self._eib[self.comparator_positions])

    def eib_interval(self, prob: float = 0.95) -> tuple[Curves, Curves]:
        """The lower and upper limits of the incremental benefit's equal-tailed interval."""
        prob = arguments.probability(prob)

        def limits(delta_e: Floats, delta_c: Floats) -> Floats:
            if self.draws.weights is not None:
                return np.array([self.draws.interval(wtp * delta_e - delta_c, prob) for wtp in self.k]).T
            tails = (1 - prob) / 2, (1 + prob) / 2
            return np.array([sweep.line_quantile(delta_e, delta_c, self.k, tail) for tail in tails])

        lower, upper = np.stack([limits(*self.increments(arm)) for arm in self.comparator_positions], axis=1)
        return Curves(self.k, self.comparisons, lower), Curves(self.k, self.comparisons, upper)

    @cached_property
    def ceac(self) -> Curves:
        """By comparison, the probability that the incremental benefit is strictly above zero."""

        def curve(comparator: int) -> Floats:
            delta_e, delta_c = self.increments(comparator)
            share = self.draws.average(
                lambda rows: sweep.share_positive(delta_e[rows], delta_c[rows], self.k)
            )
            return np.minimum(share, 1)

        rows = self.bcea_run.ceac if self.bcea_run else map(curve, self.comparator_positions)
        return Curves(self.k, self.comparisons, rows)

    @cached_property
    def best(self) -> Array:
        """The label of the arm with the highest expected net benefit.

        As in BCEA, a tie goes to the reference if there is one comparator, and else to the first comparator.
        """
        eib = self._eib[self.comparator_positions]
        ref_wins = eib[0] >= 0 if len(eib) == 1 else eib.min(axis=0) > 0
        choice = self.bcea_run.best if self.bcea_run else np.where(ref_wins, 0, 1 + eib.argmin(axis=0))
        return read_only(np.array([self.ref, *self.comparators], dtype=object)[choice])

    @property
    def kstar(self) -> Floats:
        """The grid values at which `best` differs from the one before. `break_even` is exact."""
        return np.asarray(self.k[1:][self.best[1:] != self.best[:-1]])

    @cached_property
    def frontier(self) -> Frontier:
        effect, cost = -self._mean_increments
        return efficiency_frontier(effect, cost, self.arm_positions)

    @property
    def break_even(self) -> Floats:
        """The exact thresholds at which the optimal arm changes, within the grid or beyond it."""
        return np.unique(np.array(self.frontier.icers, dtype=float))

    def _sweep(self, share_ties: bool) -> Floats:
        """A row for each arm, of its probability of being best; then the best's gain over the reference."""

        def of(rows: slice) -> Floats:
            effect, cost = self.draws.effect[:, rows], self.draws.cost[:, rows]
            wins, gain = sweep.upper_envelope(
                effect, cost, self.arm_positions, self.ref_position, self.k, share_ties
            )
            return np.vstack([wins.T, gain])

        return self.draws.average(of)

    @cached_property
    def _envelope(self) -> Floats:
        return self._sweep(share_ties=False)

    def multi_ce(self, ties: str = "first") -> Curves:
        """The probability that each arm has the highest net benefit of all those compared.

        A tied draw goes to the "first" of the tied arms, as in BCEA, or they "share" it equally.
        """
        check_choice("ties", ties, ["first", "share"])
        envelope = self._envelope if ties == "first" else self._sweep(share_ties=True)
        return Curves(self.k, self.arms, np.minimum(envelope[:-1], 1))

    @property
    def leader(self) -> Array:
        """The position in `arms` of the first arm with the highest expected net benefit."""
        positions: Array = self._eib[self.arm_positions].argmin(axis=0)
        return positions

    @cached_property
    def ceaf(self) -> Floats:
        """The acceptability frontier: the probability of being best, of the arm that is best on average."""
        return read_only(np.minimum(self._envelope[self.leader, np.arange(len(self.k))], 1))

    @cached_property
    def expected_loss(self) -> Curves:
        """The net benefit that is forgone, on average, by choosing each arm. Its minimum is the EVPI."""
        wins, gain = self._envelope[:-1] > 0, self._envelope[-1]
        loss = np.maximum(gain + self._eib[self.arm_positions], 0)
        # An arm that wins every draw loses exactly nothing, not a remainder of rounding.
        loss[wins & (wins.sum(axis=0) == 1)] = 0
        return Curves(self.k, self.arms, loss)

    @cached_property
    def evi(self) -> Floats:
        """The expected value of perfect information (EVPI) per person, over the arms compared."""
        return read_only(self.bcea_run.evi if self.bcea_run else np.asarray(self.expected_loss).min(axis=1))
