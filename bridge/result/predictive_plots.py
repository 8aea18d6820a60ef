"""Posterior predictive checks: the observed values against data sets simulated from the fit."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bridge.arguments import check_choice
from bridge.arrays import Floats
from bridge.plotting import axes, colour, literal

TYPES = ("dens_overlay", "ecdf_overlay", "bars", "stat", "intervals", "scatter_avg")
OVERLAYS = TYPES[:2]
_STATISTICS: dict[str, Callable[[Floats], float]] = {
    "mean": np.mean,
    "sd": lambda values: np.std(values, ddof=1),
    "median": np.median,
    "min": np.min,
    "max": np.max,
}
_SIMULATED, _OBSERVED = colour(5), "black"


def pp_check(
    y: Floats,
    simulated: Floats,
    kind: str,
    name: str,
    stat: str | Callable[[Floats], float] = "mean",
    ax: Axes | None = None,
) -> Axes:
    """`simulated` is shaped (draw, row)."""
    check_choice("type", kind, TYPES)
    if isinstance(stat, str):
        check_choice("stat", stat, list(_STATISTICS))
    ax = axes(ax)
    if kind in OVERLAYS:
        _overlay(ax, y, simulated, kind == "dens_overlay")
        ax.set(xlabel=literal(name), ylabel="density" if kind == "dens_overlay" else "cumulative share")
    elif kind == "stat":
        measure = _STATISTICS[stat] if isinstance(stat, str) else stat
        ax.hist([float(measure(row)) for row in simulated], bins=30, color=_SIMULATED, label="simulated")
        ax.axvline(float(measure(y)), color=_OBSERVED, label="observed")
        ax.set(xlabel=literal(f"{getattr(stat, '__name__', stat)} of {name}"), ylabel="draws")
    elif kind == "scatter_avg":
        ax.plot(simulated.mean(axis=0), y, ".", color=colour(0), label="rows")
        ax.axline((y.mean(), y.mean()), slope=1, color="0.5", linewidth=0.8)
        ax.set(xlabel="mean of the simulated", ylabel=literal(name))
    else:
        places, observed = (
            np.unique(y, return_counts=True) if kind == "bars" else (np.arange(1, len(y) + 1), y)
        )
        if kind == "bars":
            simulated = np.column_stack([(simulated == value).sum(axis=1) for value in places])
        lower, middle, upper = np.quantile(simulated, [0.05, 0.5, 0.95], axis=0)
        ax.vlines(
            places,
            lower,
            upper,
            color=_SIMULATED,
            linewidth=3 if len(places) < 60 else 1,
            label="simulated, 90%",
        )
        ax.plot(places, middle, "_", color=colour(0), markersize=6 if len(places) < 60 else 2)
        ax.plot(places, observed, ".", color=_OBSERVED, label="observed")
        ax.locator_params(axis="x", integer=True)
        ax.set_ylim(top=1.2 * ax.get_ylim()[1] - 0.2 * ax.get_ylim()[0])  # room for the legend
        ax.set(
            xlabel=literal(name) if kind == "bars" else "row",
            ylabel="count" if kind == "bars" else literal(name),
        )
    ax.legend(frameon=False)
    return ax


def _overlay(ax: Axes, y: Floats, simulated: Floats, is_density: bool) -> None:
    from scipy.stats import gaussian_kde

    least, most = np.quantile(simulated, [0.002, 0.998])
    grid = np.linspace(min(least, y.min()), max(most, y.max()), 300)
    for position, values in enumerate([*simulated, y]):
        is_observed = position == len(simulated)
        style: dict[str, Any] = {
            "color": _OBSERVED if is_observed else _SIMULATED,
            "linewidth": 1.8 if is_observed else 0.6,
        }
        name = "observed" if is_observed else "simulated" if position == 0 else None
        if not is_density:
            ax.step(grid, np.searchsorted(np.sort(values), grid, "right") / len(values), label=name, **style)
        elif np.ptp(values) > 0:
            ax.plot(grid, gaussian_kde(values)(grid), label=name, **style)
