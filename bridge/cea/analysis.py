"""`CEA`: what users call on a cost-effectiveness analysis. The work is done in the modules beside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from bridge.arrays import Floats
from bridge.cea import arguments, tables, variations
from bridge.cea.plots import Plotted
from bridge.cea.summary import Summary, summarise
from bridge.display import Display, Shown
from bridge.files import PathLike

if TYPE_CHECKING:
    from bridge.cea.information import Information, Study


@dataclass(frozen=True, eq=False, repr=False)
class CEA(Plotted, Shown):
    """A cost-effectiveness analysis, as `bcea` and `Result.cea` return it.

    Curves such as `ceac`, `eib`, `enb`, `evi` and `best` run along the thresholds `k`. Wherever `wtp` is
    taken it may lie off that grid, and defaults to 25,000.
    """

    def summary(self, wtp: float | None = None) -> Summary:
        """The decision, increments, ICER, EIB, CEAC and EVPI at `wtp`, with Monte Carlo errors."""
        return summarise(self, wtp)

    def display(self) -> Display:
        return self.summary().display()

    def to_frame(self) -> pd.DataFrame:
        """Every curve, with a row for each threshold."""
        return tables.curves_table(self)

    def ce_table(self, wtp: float | None = None) -> pd.DataFrame:
        """Mean costs and effects, with the reference's increments over each comparator."""
        return tables.ce_table(self, wtp)

    def sim_table(self, wtp: float | None = None) -> pd.DataFrame:
        """Each draw's net benefits (U), incremental benefit, opportunity loss and value of information."""
        return tables.sim_table(self, wtp)

    def incremental(self, wtp: float | None = None, prob: float = 0.95) -> pd.DataFrame:
        """The fully incremental analysis: arms by cost, each against the last on the frontier."""
        return tables.incremental_table(self, wtp, arguments.probability(prob))

    def quadrants(self) -> pd.DataFrame:
        """The probability of each quadrant of the plane. As in BCEA, zeros count as west and south."""
        return tables.quadrants_table(self)

    def risk_aversion(self, r: float) -> variations.RiskAversion:
        """The analysis under exponential utility; `r` is per unit of money, and 0 is risk neutral."""
        return variations.risk_aversion(self, r)

    def mixed(self, shares: Any = None) -> variations.MixedAnalysis:
        """The loss from using the arms in the given market shares (a list or dict; equal by default)."""
        return variations.mixed_analysis(self, shares)

    def population_evpi(self, incidence: Any, years: int, discount: float = 0.035) -> Floats:
        """The EVPI for `incidence` people a year (one number, or one for each year), along `k`."""
        return self.evi * arguments.population(incidence, years, discount)

    def evppi(self, parameters: str | Sequence[str], inputs: Any = None) -> Information:
        """The expected value of learning the named parameters together, by spline regression.

        Parameters
        ----------
        inputs : a table, file or fit with the parameters' draws; by default, the one analysed.
        """
        from bridge.cea.information import evppi

        return evppi(self, parameters, inputs)

    def info_rank(
        self, inputs: Any = None, wtp: float | None = None, parameters: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Each parameter's own EVPPI at `wtp`, and its share of the EVPI, largest first."""
        from bridge.cea.information import info_rank

        return info_rank(self, parameters, inputs, wtp)

    def evsi(
        self,
        study: Study,
        n: int,
        parameters: str | Sequence[str] | None = None,
        inputs: Any = None,
        *,
        sd: float | None = None,
        seed: int = 1,
    ) -> Information:
        """The expected value of a study, by regression on the summaries of its simulated data.

        Parameters
        ----------
        study : "binary", "poisson" or "normal" (with `sd`), for `n` observations of each of `parameters`;
            or a function of (the parameters' table, n, a NumPy generator) that returns the summary
            statistics of one simulated study for each row.
        """
        from bridge.cea.information import evsi

        return evsi(self, study, n, parameters, inputs, sd, seed)

    def save(self, path: PathLike) -> None:
        """Write a netCDF file that `load` reads: the draws, the settings, and the fit or parameters behind them."""
        from bridge.cea.saving import save

        save(self, path)

    def to_excel(self, path: PathLike, wtp: float | None = None) -> None:
        """Write a workbook of the summary, the incremental analysis, the quadrants and the curves."""
        from bridge.cea.export import write_workbook

        write_workbook(self, path, wtp)

    def to_rds(self, path: PathLike) -> None:
        """Write the arguments for `do.call(BCEA::bcea, readRDS(path))`."""
        from bridge.cea.export import write_arguments

        write_arguments(self, path)

    def report(self, path: PathLike, wtp: float | None = None) -> None:
        """Write a self-contained HTML report."""
        from bridge.report.cea import write_report

        write_report(self, path, wtp)
