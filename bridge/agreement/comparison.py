"""`Comparison`: the verdict of `compare`, with the evidence for it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bridge.agreement.checks import obstacles
from bridge.agreement.profile import Profile
from bridge.agreement.verdicts import SEVERITY, Judged, Verdict, worst
from bridge.display import Display
from bridge.errors import listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Judged):
    """Whether two runs have the same posterior.

    Attributes
    ----------
    checks : one row per quantity and feature: the difference (b less a), its Monte Carlo error, its 99%
        interval, the margin and the verdict.
    margins : the margin for each kind of check.
    only_a, only_b : quantities that the other side lacks. They do not enter the verdict.
    notes : what else a reader should know.
    gap : why the shared quantities are too little to agree on, if they are.
    withheld : quantities that are apart, but not called different, because of the `doubts` about a run.
    """

    checks: pd.DataFrame
    margins: dict[str, float]
    only_a: list[str]
    only_b: list[str]
    notes: list[str]
    profiles: tuple[Profile, Profile]
    gap: str = ""
    withheld: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def allowing_for(self, doubts_a: Iterable[str], doubts_b: Iterable[str]) -> Comparison:
        """With no check called different if a side is in doubt. The doubts are read only if one would be."""
        apart = self.checks["verdict"] == "differ"
        if not apart.any():
            return self
        firsts = {"a": next(filter(None, doubts_a), ""), "b": next(filter(None, doubts_b), "")}
        if not (doubts := [f"{label} {doubt}" for label, doubt in firsts.items() if doubt]):
            return self
        checks = self.checks.assign(verdict=self.checks["verdict"].mask(apart, "inconclusive"))
        return replace(self, checks=checks, withheld=self.quantities("differ"), doubts=doubts)

    @property
    def verdict(self) -> Verdict:
        """ "differ" if any check differs, "agree" if all agree and there is no `gap`, or "inconclusive"."""
        return worst([*self.checks["verdict"], *["inconclusive"] * bool(self.gap)])

    @property
    def compared(self) -> list[str]:
        """The quantities that the verdict covers."""
        return list(self.profiles[0].names)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per quantity: both sides' mean, sd and ESS, and the check furthest from agreeing.

        `supported_margin` is the smallest `margin=` within which the runs show the quantity to agree. It is
        only a guide where `reason` says that a run is too short or has not converged.
        """
        checks = self.checks
        reach = checks[["lower", "upper"]].abs().max(axis=1) / checks["margin"] * self.margins["mean"]
        ranked = checks.assign(supported_margin=reach, severity=checks["verdict"].map(SEVERITY))
        deciding = ranked.sort_values(["severity", "supported_margin"]).groupby("quantity").tail(1)
        a, b = self.profiles
        sides = {}
        for label, side in (("a", a), ("b", b)):
            finite = np.where(side.facts["finite"] > 0, 1, np.nan)
            sides[f"mean_{label}"] = side.estimates["mean"].value * finite
            sides[f"sd_{label}"] = np.exp(side.estimates["log_sd"].value) * finite
            sides[f"ess_{label}"] = side.facts["ess"] * finite
        order = [f"{figure}_{label}" for figure in ("mean", "sd", "ess") for label in "ab"]
        table = pd.DataFrame(sides, index=pd.Index(a.names))[order]
        table = table.join(deciding.set_index("quantity")[["verdict", "check", "difference", "margin"]])
        supported = ranked.groupby("quantity")["supported_margin"].max()
        return table.assign(supported_margin=supported, reason=obstacles(a, b))

    @property
    def supported_margin(self) -> float:
        """The smallest `margin=` within which every quantity is shown to agree."""
        return float(self.table["supported_margin"].max(skipna=False))

    def quantities(self, verdict: Verdict) -> list[str]:
        """The quantities with this verdict, those furthest from agreeing first."""
        ranked = self._ranked()
        return list(ranked.index[ranked["verdict"] == verdict])

    def _ranked(self) -> pd.DataFrame:
        table = self.table.assign(severity=self.table["verdict"].map(SEVERITY))
        return table.sort_values(["severity", "supported_margin"], ascending=False).drop(columns="severity")

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "margins": self.margins,
            "supported_margin": self.supported_margin,
            "quantities": self.table.rename_axis("quantity").reset_index().to_dict("records"),
            "checks": self.checks.to_dict("records"),
            "compared": self.compared,
            "gap": self.gap,
            "withheld": self.withheld,
            "doubts": self.doubts,
            "only_a": self.only_a,
            "only_b": self.only_b,
            "notes": self.notes,
        }

    def plot(self, ax: Axes | None = None, *, most: int = 25) -> Axes:
        """Each difference and its interval against the margin, for the `most` quantities furthest apart."""
        from bridge.agreement.plots import plot_differences

        return plot_differences(self.checks, list(self._ranked().index[:most]), ax)

    def headline(self) -> str:
        """The verdict, with what it covers and how much it leaves out."""
        left_out = len(self.only_a) + len(self.only_b)
        return f"{self.verdict}: {self._finding()}." + f" Left out: {left_out:,} on one side only." * (
            left_out > 0
        )

    def _finding(self) -> str:
        if self.withheld:
            return f"the runs are apart in {listing(self.withheld, most=5)}, but {', and '.join(self.doubts)}"
        if self.gap and self.verdict != "differ":
            return self.gap
        total = len(self.compared)
        names = self.compared if self.verdict == "agree" else self.quantities(self.verdict)
        place = {"agree": "within", "differ": "beyond", "inconclusive": "undecided at"}[self.verdict]
        return (
            f"{len(names):,} of {total:,} quantit{'y' if total == 1 else 'ies'} {place} the margin "
            f"{self.margins['mean']:g} sd ({listing(names, most=5)})"
        )

    def _advice(self) -> list[str]:
        if self.verdict != "inconclusive":
            return []
        if self.withheld:
            return ["Such a run can be wrong even where it looks well mixed. Sample for longer."]
        if self.gap:
            return ['Monitor the same nodes in both, or pair them with mapping={"name in a": "name in b"}.']
        if (self.table["reason"] != "").any():
            return ["A run is too short, or has not converged, where a reason is given. Sample for longer."]
        supported = np.ceil(self.supported_margin * 100) / 100
        # An interval narrows with the root of the run's length.
        longer = np.ceil((supported / self.margins["mean"]) ** 2)
        return [
            f"These runs do show agreement within margin={supported:g}. "
            f"To decide, make them at least {longer:,.0f} times as long."
        ]

    def display(self) -> Display:
        unsettled = self._ranked().query("verdict != 'agree'")
        shown = unsettled if len(unsettled) else self.table
        hidden = len(self.table) - len(shown := shown.head(_MOST_ROWS))
        shown = shown.assign(**{name: shown[name].map("{:.0f}".format) for name in ("ess_a", "ess_b")})
        shown = shown.round({"difference": 3, "supported_margin": 3}).astype(
            dict.fromkeys(["difference", "margin", "supported_margin"], str)
        )
        if not shown["reason"].any():
            shown = shown.drop(columns="reason")
        lines = [f"... and {hidden:,} more in .table"] if hidden else []
        lines += self._advice()
        for label, names in (("a", self.only_a), ("b", self.only_b)):
            lines += [f"Only in {label}, so not compared: {listing(names)}."] if names else []
        lines += [f"Note: {note}" for note in self.notes]
        return Display([self.headline(), shown, *(["\n".join(lines)] if lines else [])])
