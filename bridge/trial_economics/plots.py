"""Plots of a trial's outcomes, of what is missing, and of how much that matters."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bridge.arrays import Array, Floats
from bridge.cea.analysis import CEA
from bridge.plotting import axes, colour, grid, literal
from bridge.result.predictive_plots import pp_check
from bridge.trial_economics.departures import TippingPoint
from bridge.trial_economics.patients import Patients


def histograms(patients: Patients, figure: Figure | None) -> Array:
    panels = grid(figure, len(patients.arms), 2, sharex="col")
    for column, (role, values) in enumerate((("effect", patients.effect), ("cost", patients.cost))):
        is_seen = ~np.isnan(values)
        for position, arm in enumerate(patients.arms):
            ax = axes(panels[position, column])
            ax.hist(
                values[is_seen & (patients.arm == position)],
                np.histogram_bin_edges(values[is_seen], 30).tolist(),
                color=colour(position),
            )
            ax.set(xlabel=literal(patients.roles[role]), ylabel="patients", title=literal(f"Arm {arm}"))
    return panels


def predictive_checks(
    patients: Patients, simulated: tuple[Floats, Floats], kind: str, figure: Figure | None
) -> Array:
    panels = grid(figure, len(patients.arms), 2)
    for column, (role, values) in enumerate((("effect", patients.effect), ("cost", patients.cost))):
        for position, arm in enumerate(patients.arms):
            rows = ~np.isnan(values) & (patients.arm == position)
            ax = pp_check(
                values[rows],
                simulated[column][:, rows],
                kind,
                patients.roles[role],
                ax=panels[position, column],
            )
            ax.set_title(literal(f"Arm {arm}"))
    return panels


def missingness(patients: Patients, ax: Axes | None) -> Axes:
    table, ax = patients.missingness(), axes(ax)
    height = 0.8 / len(patients.arms)
    for position, arm in enumerate(table):
        shares = 100 * table[arm] / table[arm].sum()
        ax.barh(
            np.arange(len(table)) - 0.4 + (position + 0.5) * height,
            shares,
            height,
            color=colour(position),
            label=literal(str(arm)),
        )
    ax.set_yticks(range(len(table)), [literal(text) for text in table.index])
    ax.set(xlabel="patients, % of arm", ylabel="missing", ylim=(len(table) - 0.5, -0.5))
    ax.legend(title="arm", frameon=False)
    return ax


def tipping_point(found: TippingPoint, ax: Axes | None) -> Axes:
    ax, table = axes(ax), found.probability
    shaded = ax.contourf(table.index, table.columns, table.T, np.linspace(0, 1, 11), cmap="RdBu")
    if found.benefit.to_numpy().min() < 0 < found.benefit.to_numpy().max():
        ax.contour(table.index, table.columns, found.benefit.T, [0], colors="black", linewidths=1.5)
    ax.figure.colorbar(
        shaded, ax=ax, label=literal(f"P(arm {table.index.name} is cost-effective at {found.wtp:,.0f})")
    )
    ax.set_xlabel(literal(f"{found.description} in arm {table.index.name}"))
    ax.set_ylabel(literal(f"{found.description} in arm {table.columns.name}"))
    return ax


def side_by_side(analyses: Mapping[str, CEA], wtp: float | None, figure: Figure | None) -> Array:
    panels = grid(figure, len(analyses), 2, sharex="col", sharey="col")
    limits = []
    for (plane, curve), (name, cea) in zip(panels, analyses.items(), strict=True):
        cea.plot_plane(wtp, ax=plane).set_title(literal(name))
        cea.plot_ceac(ax=curve).set_title(literal(name))
        limits.append([plane.get_xlim(), plane.get_ylim()])
    (left, bottom), (right, top) = np.min(limits, axis=0)[:, 0], np.max(limits, axis=0)[:, 1]
    panels[0, 0].set(xlim=(left, right), ylim=(bottom, top))
    return panels
