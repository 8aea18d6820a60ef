"""The report of a cost-effectiveness analysis."""

import pandas as pd

from bridge.cea.analysis import CEA
from bridge.display import number
from bridge.files import PathLike
from bridge.report.page import Page


def write_report(cea: CEA, path: PathLike, wtp: float | None) -> None:
    page = Page("Cost-effectiveness analysis")
    add_analysis(page, cea, wtp)
    page.save(path)


def add_analysis(page: Page, cea: CEA, wtp: float | None) -> None:
    page.display(cea.summary(wtp).display())
    page.heading("Fully incremental analysis")
    page.text(
        "Arms by cost, each against the last one on the frontier. Means, with 95% intervals in brackets."
    )
    page.table(_with_intervals(cea.incremental(wtp)))
    page.plot(lambda ax: cea.plot_frontier(ax=ax), "Efficiency frontier")
    page.heading("Uncertainty")
    page.plot(
        lambda ax: cea.plot_plane(wtp, ax=ax), "Cost-effectiveness plane; contours hold 50% and 95% of draws"
    )
    page.table(cea.quadrants().map("{:.1%}".format).rename_axis(None))
    page.plot(lambda ax: cea.plot_ceac(ax=ax), "Acceptability curves")
    page.plot(lambda ax: cea.plot_ceaf(ax=ax), "Acceptability frontier, in bold")
    page.plot(lambda ax: cea.plot_eib(ax=ax), "Expected incremental benefit, with its 95% band")
    page.plot(lambda ax: cea.plot_ib(wtp, ax=ax), "Distribution of the incremental benefit")
    page.heading("Value of information")
    page.plot(lambda ax: cea.plot_evpi(ax=ax), "Expected value of perfect information")


def _with_intervals(table: pd.DataFrame) -> pd.DataFrame:
    def described(name: str) -> list[str]:
        rows = table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
        return [
            "" if pd.isna(mean) else f"{number(mean)} ({number(low)} to {number(high)})"
            for mean, low, high in rows
        ]

    names = ("status", "cost", "effect", "versus", "delta_c", "delta_e", "ICER", "net_benefit")
    columns = {name: described(name) if f"{name}_lower" in table else table[name] for name in names}
    return pd.DataFrame(columns, index=table.index).rename_axis(None)
