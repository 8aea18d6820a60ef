"""The marks that the plots of an analysis are made of. An arm keeps one colour and dash in all of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator
from scipy.ndimage import gaussian_filter

from bridge.arrays import Floats
from bridge.cea.values import Curves, Units
from bridge.plotting import axes, colour, literal

_DASHES = ("-", "--", "-.", ":")
_BINS = 120
_FEWEST_FOR_A_DENSITY = 30


class Canvas:
    def __init__(self, ax: Axes | None, units: Units, x: str, y: str) -> None:
        self.ax, self._units = axes(ax), units
        money = units.currency
        per_effect = f"{money} per {units.effect}".strip() if units.effect else money
        for axis, label in ((self.ax.xaxis, x), (self.ax.yaxis, y)):
            text = label.format(money=money, effect=units.effect, threshold=per_effect)
            axis.set_label_text(literal(text.removesuffix(" ()")))
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value, 12) + 0:,.10g}"))

    def line(self, x: Floats, y: Floats, style: int, label: str | None = None, **options: Any) -> None:
        marker = "o" if len(x) == 1 else None
        self.ax.plot(x, y, color=colour(style), marker=marker, label=_entry(label), **options)

    def curves(self, curves: Curves, styles: Sequence[int], **options: Any) -> None:
        for i, ((name, values), style) in enumerate(zip(curves.items(), styles, strict=True)):
            self.line(curves.k, values, style, name, linestyle=_DASHES[i % len(_DASHES)], **options)

    def band(self, x: Floats, lower: Floats, upper: Floats, style: int) -> None:
        self.ax.fill_between(x, lower, upper, color=colour(style), alpha=0.15, linewidth=0)

    def cloud(self, x: Floats, y: Floats, style: int) -> None:
        self.ax.scatter(x, y, s=5, color=colour(style), alpha=0.25, linewidths=0, rasterized=True)

    def point(self, x: float, y: float, style: int, label: str, marker: str = "o") -> None:
        self.ax.scatter(
            [x],
            [y],
            s=70,
            color=colour(style),
            edgecolors="black",
            marker=marker,
            label=_entry(label),
            zorder=4,
        )

    def bars(self, values: pd.Series) -> None:
        self.ax.barh(range(len(values)), values, color=colour(0))
        self.ax.set_yticks(range(len(values)), [literal(str(name)) for name in values.index])
        self.ax.invert_yaxis()

    def contours(self, x: Floats, y: Floats, weights: Floats | None, style: int) -> None:
        """Smoothed across and along the line of best fit, so that a narrow cloud is not blurred into a wide one."""
        if len(x) < _FEWEST_FOR_A_DENSITY or not np.ptp(x) > 0:
            return
        slope = np.cov(x, y)[0, 1] / x.var(ddof=1)
        across = y - slope * x
        if not across.std() > 1e-9 * y.std():
            return
        density, (xs, acrosses) = _smoothed_counts([x, across], weights)
        ordered = np.sort(density, axis=None)[::-1]
        reached = np.minimum(np.searchsorted(np.cumsum(ordered), [0.95, 0.5]), ordered.size - 1)
        grid_x, grid_across = np.meshgrid(xs, acrosses, indexing="ij")
        limits = self.ax.dataLim.frozen()
        levels = np.unique(ordered[reached])
        self.ax.contour(
            grid_x, grid_across + slope * grid_x, density, levels, colors=[colour(style)], linewidths=1
        )
        self.ax.dataLim.set(limits)  # the slanted grid reaches far beyond the draws
        for drawn in self.ax.collections:
            drawn.sticky_edges.x.clear()
            drawn.sticky_edges.y.clear()

    def density(self, values: Floats, weights: Floats | None, style: int, label: str) -> None:
        if not np.ptp(values) > 1e-9 * np.abs(values).max():
            self.ax.axvline(values[0], color=colour(style), label=_entry(label))
            return
        mass, (x,) = _smoothed_counts([values], weights)
        fine = np.union1d(x, np.clip(0, x[0], x[-1]))
        height = np.interp(fine, x, mass / (x[1] - x[0]))
        self.line(fine, height, style, label)
        self.band(fine[fine >= 0], 0 * fine[fine >= 0], height[fine >= 0], style)
        self.ax.set_yticks([])

    def threshold_line(self, wtp: float) -> None:
        """The line through the origin below which the reference is cost-effective."""
        self.ax.axhline(0, color="0.4", linewidth=0.8)
        self.ax.axvline(0, color="0.4", linewidth=0.8)
        self.ax.update_datalim([(0, 0)])
        self.ax.autoscale_view()
        x, (low, high) = np.array(self.ax.get_xlim()), self.ax.get_ylim()
        label = f"Threshold: {self._units.threshold(wtp)}"
        self.ax.plot(x, wtp * x, color="0.2", linestyle="--", linewidth=1, label=_entry(label))
        self.ax.fill_between(x, wtp * x, min(low, wtp * x[0]), color="0.95", zorder=0)
        self.ax.set(xlim=x, ylim=(low, high))

    def switches(self, thresholds: Floats, k: Floats) -> None:
        for i, threshold in enumerate(thresholds[(thresholds >= k[0]) & (thresholds <= k[-1])]):
            label = None if i else "Optimal arm changes"
            self.ax.axvline(threshold, color="0.5", linestyle=":", linewidth=1, label=label)

    def done(
        self,
        probability: bool = False,
        from_zero: bool = False,
        title: str | None = None,
        legend_below: bool = False,
    ) -> Axes:
        if probability:
            self.ax.set_ylim(-0.02, 1.02)
        if from_zero:
            self.ax.set_ylim(bottom=0)
        if self.ax.get_legend_handles_labels()[0]:
            place: dict[str, Any] = (
                {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.5}
                if legend_below
                else {}
            )
            self.ax.legend(
                fontsize="small", framealpha=0.8, edgecolor="none", title=title and literal(title), **place
            )
        return self.ax


def _entry(label: str | None) -> str | None:
    """matplotlib leaves a label out of the legend if it starts with an underscore."""
    return label and literal(f" {label}" if label.startswith("_") else label)


def _smoothed_counts(columns: list[Floats], weights: Floats | None) -> tuple[Floats, list[Floats]]:
    """A binned kernel estimate with Scott's bandwidth: the probability in each cell, and the cells' centres."""
    ranges, widths = [], []
    for values in columns:
        low, high = np.quantile(values[:: 1 + len(values) // 50_000], [0.0005, 0.9995])
        bandwidth = float(min(values.std(), (high - low) / 4 or np.inf)) * len(values) ** (
            -1 / (4 + len(columns))
        )
        ranges.append((low - 3 * bandwidth, high + 3 * bandwidth))
        widths.append(bandwidth * _BINS / (high - low + 6 * bandwidth))
    counts, edges = np.histogramdd(columns, _BINS, ranges, weights=weights)
    mass = gaussian_filter(counts, widths, mode="constant") / (len(columns[0]) if weights is None else 1)
    return mass, [(edge[1:] + edge[:-1]) / 2 for edge in edges]
