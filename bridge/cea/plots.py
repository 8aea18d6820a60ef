"""The plots of an analysis, as its methods. Each takes `ax=` and returns the axes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bridge.arrays import Array
from bridge.cea.decision import Decision
from bridge.cea.frontier import ON_FRONTIER

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bridge.cea.canvas import Canvas
    from bridge.cea.information import Information

# More points than this show nothing new, and make files large.
_MOST_POINTS = 3000
_MOST_RANKED = 20


@dataclass(frozen=True, eq=False, repr=False)
class Plotted(Decision):
    def _canvas(self, ax: Axes | None, x: str, y: str) -> Canvas:
        from bridge.cea.canvas import Canvas

        return Canvas(ax, self.units, x, y)

    def _along_k(self, ax: Axes | None, y: str) -> Canvas:
        return self._canvas(ax, "Willingness to pay ({threshold})", y)

    def plot_plane(self, wtp: float | None = None, *, contours: bool = True, ax: Axes | None = None) -> Axes:
        """The cost-effectiveness plane, with the threshold line and contours round 50% and 95% of draws."""
        canvas = self._canvas(ax, "Incremental effect ({effect})", "Incremental cost ({money})")
        shown, wtp = self.draws.sample(_MOST_POINTS), self.threshold(wtp)
        for name, arm in zip(self.comparisons, self.comparator_positions, strict=True):
            delta_e, delta_c = self.increments(arm)
            canvas.cloud(delta_e[shown], delta_c[shown], arm)
            if contours:
                canvas.contours(delta_e, delta_c, self.draws.weights, arm)
            icer = self.icer[name]
            label = f"{name}: ICER {self.units.money(icer)} ({icer.quadrant})"
            canvas.point(icer.delta_e, icer.delta_c, arm, label)
        canvas.threshold_line(wtp)
        # Several clouds leave no free corner.
        return canvas.done(legend_below=len(self.comparators) > 1)

    def plot_ceac(self, *, pairwise: bool | None = None, ax: Axes | None = None) -> Axes:
        """Acceptability curves: against each comparator if `pairwise`, else of being best of all the arms.

        The default is pairwise for two arms only, as pairwise curves mislead about a choice among more.
        """
        canvas = self._along_k(ax, "Probability cost-effective")
        if len(self.arms) == 2 if pairwise is None else pairwise:
            canvas.curves(self.ceac, self.comparator_positions)
        else:
            canvas.curves(self.multi_ce(), self.arm_positions)
        return canvas.done(probability=True)

    def plot_ceaf(self, *, ax: Axes | None = None) -> Axes:
        """Each arm's probability of being best, drawn bold where that arm is best on average."""
        canvas = self._along_k(ax, "Probability cost-effective")
        canvas.curves(self.multi_ce(), self.arm_positions, linewidth=1)
        for row, arm in enumerate(self.arm_positions):
            canvas.line(self.k, np.where(self.leader == row, self.ceaf, np.nan), arm, linewidth=4)
        canvas.switches(self.break_even, self.k)
        return canvas.done(probability=True)

    def plot_eib(self, prob: float = 0.95, *, ax: Axes | None = None) -> Axes:
        """The expected incremental benefit, in a band that holds `prob` of the draws."""
        canvas = self._along_k(ax, "Expected incremental benefit ({money})")
        lower, upper = self.eib_interval(prob)
        canvas.curves(self.eib, self.comparator_positions)
        for name, arm in zip(self.comparisons, self.comparator_positions, strict=True):
            canvas.band(self.k, lower[name], upper[name], arm)
        canvas.ax.axhline(0, color="0.4", linewidth=0.8)
        canvas.switches(self.break_even, self.k)
        return canvas.done()

    def plot_ib(self, wtp: float | None = None, *, ax: Axes | None = None) -> Axes:
        """The distribution of the incremental benefit at `wtp`, shaded where it is positive."""
        wtp = self.threshold(wtp)
        canvas = self._canvas(ax, "Incremental benefit ({money})", "Density")
        for name, arm in zip(self.comparisons, self.comparator_positions, strict=True):
            delta_e, delta_c = self.increments(arm)
            benefit = wtp * delta_e - delta_c
            label = f"{name}: {self.draws.mean((benefit > 0).astype(float)):.1%} above zero"
            canvas.density(benefit, self.draws.weights, arm, label)
        canvas.ax.axvline(0, color="0.4", linewidth=0.8)
        return canvas.done(title=f"At {self.units.threshold(wtp)}")

    def plot_evpi(self, *, ax: Axes | None = None) -> Axes:
        """The expected value of perfect information per person."""
        canvas = self._along_k(ax, "EVPI per person ({money})")
        canvas.line(self.k, self.evi, 0)
        canvas.switches(self.break_even, self.k)
        return canvas.done(from_zero=True)

    def plot_evppi(self, *estimates: Information, ax: Axes | None = None) -> Axes:
        """Results of `evppi` or `evsi`, each in its 95% interval, under the EVPI."""
        canvas = self._along_k(ax, "Value of information per person ({money})")
        canvas.ax.plot(self.k, self.evi, color="black", linestyle="--", label="EVPI")
        for i, estimate in enumerate(estimates):
            canvas.line(estimate.k, estimate.value, i, estimate.name)
            canvas.band(estimate.k, *estimate.interval, i)
        return canvas.done(from_zero=True)

    def plot_loss(self, *, ax: Axes | None = None) -> Axes:
        """Each arm's expected loss. The lowest curve is the optimal arm's, and is the EVPI."""
        canvas = self._along_k(ax, "Expected loss per person ({money})")
        canvas.curves(self.expected_loss, self.arm_positions)
        return canvas.done(from_zero=True)

    def plot_frontier(self, *, ax: Axes | None = None) -> Axes:
        """The efficiency frontier of mean costs and effects, with its ICERs."""
        canvas = self._canvas(ax, "Effect ({effect})", "Cost ({money})")
        effect, cost = self.draws.means(self.draws.effect), self.draws.means(self.draws.cost)
        steps = [step[0] for step in self.frontier.steps]
        canvas.ax.plot(effect[steps], cost[steps], color="0.25", linewidth=1.2)
        icers = {
            a: icer
            for step, icer in zip(self.frontier.steps[1:], self.frontier.icers, strict=True)
            for a in step
        }
        for arm, status in self.frontier.status.items():
            remark = (
                f"ICER {self.units.money(icers[arm])}"
                if arm in icers
                else status.replace(ON_FRONTIER, "cheapest")
            )
            label = f"{self.draws.labels[arm]}: {remark}"
            canvas.point(effect[arm], cost[arm], arm, label, "o" if status == ON_FRONTIER else "X")
        return canvas.done()

    def plot_info_rank(self, ranks: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
        """The table that `info_rank` returns, as bars."""
        canvas = self._canvas(ax, "EVPPI as a share of the EVPI", "")
        canvas.bars(ranks["share"].head(_MOST_RANKED))
        return canvas.done()

    def plot(self, wtp: float | None = None, *, figure: Figure | None = None) -> Array:
        """BCEA's overview: the plane, the EIB, the acceptability curves and the EVPI. Returns the four axes."""
        from bridge.plotting import grid

        panels = grid(figure, 2, 2, (5.5, 4.2))
        plane, eib, ceac, evpi = panels.flat
        self.plot_plane(wtp, ax=plane)
        self.plot_eib(ax=eib)
        self.plot_ceac(ax=ceac)
        self.plot_evpi(ax=evpi)
        return panels
