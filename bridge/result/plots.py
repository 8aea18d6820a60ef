"""Trace, density, rank and forest plots, drawn by ArviZ."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from bridge.arguments import check_choice
from bridge.errors import InputError, warn
from bridge.plotting import literal
from bridge.result.result import Names, Result

_FUNCTIONS = {"trace": "plot_trace", "density": "plot_dist", "rank": "plot_rank", "forest": "plot_forest"}
_OPTIONS: dict[str, dict[str, Any]] = {
    "trace": {"visuals": {"trace": {"alpha": 0.6, "linewidth": 0.5}}},  # or the last chain hides the others
    "density": {"ci_prob": 0.95},
    "rank": {"thin": True},  # its test is too ready to flag autocorrelated draws
    "forest": {"ci_probs": (0.5, 0.95), "combined": True},
}
_MOST_PANELS = 40  # ArviZ's own limit
_DEFAULT_PANELS = 12


def plot(result: Result, kind: str, names: Names, **options: Any) -> Any:
    """ArviZ lays out a figure of its own, so this returns its axes and takes none."""
    import arviz_plots

    check_choice("kind", kind, list(_FUNCTIONS))
    if "ax" in options:
        raise InputError("ArviZ draws these plots on a figure of its own. Its axes are returned.")
    columns = result.columns(
        sorted(result, key=lambda node: result.posterior[node].size) if names is None else names
    )
    varying = {
        literal(name): (("chain", "draw"), draws)
        for name, draws in zip(columns.names, columns.views, strict=True)
        if np.isfinite(draws).all() and np.ptp(draws) > 0
    }
    if not varying:
        raise InputError("There is nothing to plot: these quantities are constant, or not finite.")
    most = _DEFAULT_PANELS if names is None and kind != "forest" else _MOST_PANELS
    if len(varying) > most:
        warn(f"Showing {most} of {len(varying):,} quantities. Choose others with names=.")
    coords = {"chain": np.arange(result.n_chains), "draw": np.arange(result.n_draws)}
    tree = xr.DataTree.from_dict({"posterior": xr.Dataset(dict(list(varying.items())[:most]), coords)})
    with warnings.catch_warnings():
        # About ArviZ's own calls of xarray, which nobody here can change.
        warnings.filterwarnings("ignore", category=FutureWarning, module="arviz")
        drawn = getattr(arviz_plots, _FUNCTIONS[kind])(
            tree, backend="matplotlib", **_OPTIONS.get(kind, {}) | options
        )
    figure = drawn.viz["figure"].item()
    figure.set_layout_engine("constrained")
    if kind == "forest":
        labels, intervals = figure.axes[:2]
        labels.set_axis_off()
        intervals.set_xlabel("mean, with 50% and 95% intervals" if not options else "")
        intervals.margins(y=0.5 / min(len(varying), most))
        if "figure_kwargs" not in options:
            figure.set_size_inches(7.5, 1 + 0.35 * min(len(varying), most))
    return np.array(figure.axes, dtype=object)
