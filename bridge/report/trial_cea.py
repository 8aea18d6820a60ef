"""The report of a trial-based cost-effectiveness analysis."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from bridge.arrays import Floats
from bridge.cea.analysis import CEA
from bridge.files import PathLike
from bridge.plotting import PANEL
from bridge.report.cea import add_analysis
from bridge.report.page import Page
from bridge.result.printing import rounded_diagnostics
from bridge.result.result import Result
from bridge.trial_economics import plots
from bridge.trial_economics.comparison import TrialModels
from bridge.trial_economics.fit import TrialFit


def write_report(
    fits: Mapping[str, TrialFit],
    models: TrialModels | None,
    path: PathLike,
    wtp: float | None,
    analyse: Callable[[TrialFit], CEA],
) -> None:
    page, fit = (
        Page("Trial-based cost-effectiveness analysis"),
        models.best if models else next(iter(fits.values())),
    )
    cea, arms = models.averaged(analyse) if models else analyse(fit), len(fit.specification.patients.arms)

    def panels(draw: Callable[..., object], rows: int, caption: str) -> None:
        draw(figure=(figure := Figure(figsize=(2 * PANEL[0], rows * PANEL[1]), layout="constrained")))
        page.figure(figure, caption)

    for name, note in ((name, note) for name, one in fits.items() for note in one.notes):
        page.text(f"{name}: {note}", "caution")
    page.heading("Data")
    page.table(fit.data_summary())
    panels(fit.plot_outcomes, arms, "The observed outcomes")
    if len(fit.missingness()) > 1:
        page.table(fit.missingness())
        page.plot(fit.plot_missingness, "Patterns of missing values")
    if models:
        page.heading("Choice of model")
        page.text(
            "LOO and DIC are on a common scale. The results average the models by their stacking weights."
        )
        page.table(models.to_frame())
        analyses = models.analyses(analyse)
        panels(
            partial(plots.side_by_side, analyses, wtp), len(analyses), "Each model's plane and acceptability"
        )
    page.heading("Results")
    add_analysis(page, cea, wtp)
    if fit.data_summary()["effect missing"].any() and np.isfinite(fit["mu_c"]).all():
        page.heading("If effects are not missing at random")
        for comparator in cea.comparators:
            found = fit.tipping_point(cea.threshold(wtp), ref=cea.ref, comparator=comparator)
            page.display(found.display())
            page.plot(
                found.plot, f"Under the {fit.specification.name} model. The line is where the decision turns."
            )
    for name, one in fits.items():
        page.heading(f"The {name} model")
        page.text(" ".join(one.description()))
        page.heading("Priors", 3)
        page.table(one.prior_summary())
        page.facts(
            {
                key: f"{float(one.data[key]):.5g}"
                for key in one.data
                if key.endswith(("_mean", "_sd")) or key.startswith("log_mean")
            }
        )
        page.heading("Estimates and diagnostics", 3)
        page.table(rounded_diagnostics(one.summary([node for node in one if not node.startswith("u_")])))
        if np.isfinite(one["mu_c"]).all():
            page.table(rounded_diagnostics(_increments(one, analyse(one), wtp).summary()))
        panels(one.pp_check, arms, "Observed outcomes against data simulated from the fit")
        page.heading("Model text and software", 3)
        page.code(one.model)
        page.facts(
            {
                "engine": one.engine,
                "chains": one.n_chains,
                "draws a chain": one.n_draws,
                "seed": one.seed,
                **one.versions,
            }
        )
    page.save(path)


def _increments(fit: TrialFit, cea: CEA, wtp: float | None) -> Result:
    nodes: dict[str, Floats] = {}
    for name in cea.comparisons:
        effect, cost = cea.delta_e[name], cea.delta_c[name]
        nodes |= {
            f"effect, {name}": effect,
            f"cost, {name}": cost,
            f"net benefit, {name}": cea.threshold(wtp) * effect - cost,
        }
    return Result(posterior={name: draws.reshape(fit.n_chains, -1) for name, draws in nodes.items()})
