"""Plots of where two posteriors differ, and of the ranks from simulation-based calibration."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bridge.arrays import Array, Floats
from bridge.plotting import axes, colour, grid, literal

_FEATURES = {
    "mean": ("o", "value|mean|probability"),
    "spread": ("s", "spread|rank spread"),
    "tails": ("^", "lower tail|upper tail"),
    "correlation": ("D", "correlation with .*"),
}
_EDGE = 4.0  # margins; anything further is drawn at the edge, so that the margin stays visible


def plot_differences(checks: pd.DataFrame, quantities: Sequence[str], ax: Axes | None) -> Axes:
    """For each quantity and feature, the check furthest from agreeing, in units of its margin."""
    ax = axes(ax, (6.8, 1.6 + 0.36 * len(quantities)))
    shown = checks[checks["quantity"].isin(quantities)]
    scaled = shown[["difference", "lower", "upper"]].div(shown["margin"], axis=0)
    scaled = scaled.assign(
        row=shown["quantity"].map({name: row for row, name in enumerate(quantities)}),
        reach=np.maximum(scaled["upper"], -scaled["lower"]),
    )
    edge = float(np.clip(np.nan_to_num(scaled["reach"].max()) * 1.05, 1.5, _EDGE))
    ax.axvspan(-1, 1, color="0.92", linewidth=0)
    ax.axvline(0, color="0.6", linewidth=0.8)
    for position, (feature, (marker, pattern)) in enumerate(_FEATURES.items()):
        of_feature = scaled[shown["check"].str.fullmatch(f"(trimmed )?({pattern})")]
        rows = of_feature.sort_values("reach").groupby("row").tail(1)
        if rows.empty:
            continue
        heights = rows["row"] + (position - 1.5) * 0.18
        ax.hlines(heights, rows["lower"], rows["upper"], color=colour(position), linewidth=1.2)
        points = rows["difference"].clip(-edge, edge)
        ax.plot(points, heights, marker, color=colour(position), markersize=4, label=feature, clip_on=False)
    ax.set_yticks(range(len(quantities)), [literal(name) for name in quantities])
    ax.set(xlim=(-edge, edge), ylim=(len(quantities) - 0.5, -0.5))
    ax.set_xlabel("b less a, in margins, with 99% interval (shaded: agreement)")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
    return ax


def plot_ranks(ranks: pd.DataFrame, band: tuple[Floats, Floats, Floats], figure: Figure | None) -> Array:
    levels, lower, upper = band
    panels = grid(figure, ranks.shape[1], 2, (4.4, 2.2), sharex="col")
    for (histogram, curve), (name, values) in zip(panels, ranks.items(), strict=True):
        axes(histogram).hist(values, np.linspace(0, len(levels) + 1, 11).tolist(), color=colour(0))
        histogram.axhline(len(values) / 10, color="black", linewidth=0.8)
        histogram.set_ylabel(literal(str(name)))
        axes(curve).fill_between(levels, lower - levels, upper - levels, color="0.9", step="mid")
        curve.step(
            levels,
            np.bincount(values, minlength=len(levels) + 1).cumsum()[:-1] / len(values) - levels,
            where="mid",
            color=colour(0),
        )
    panels[-1, 0].set_xlabel("rank of the true value")
    panels[-1, 1].set_xlabel("ECDF less uniform, with its 95% band")
    return panels
