"""An analysis at one threshold, in words and tables."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bridge.cea import tables
from bridge.cea.decision import Decision
from bridge.cea.values import Units
from bridge.display import Display, Shown, number


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Shown):
    """What `CEA.summary` returns.

    Attributes
    ----------
    optimal : the arm with the highest expected net benefit at `wtp`; `tied` lists any that equal it.
    decision : which arm is optimal at which thresholds, in words.
    arms : each arm's mean effect, cost and net benefit, probability of being best, and expected loss.
    comparisons : increments, ICER and quadrant, EIB and CEAC, with Monte Carlo standard errors.
    """

    wtp: float
    ref: str
    optimal: str
    tied: list[str]
    evpi: float
    evpi_mcse: float
    break_even: list[float]
    decision: str
    arms: pd.DataFrame
    comparisons: pd.DataFrame
    heading: str
    notes: list[str]
    units: Units

    def to_frame(self) -> pd.DataFrame:
        return self.comparisons.copy()

    def to_dict(self) -> dict[str, Any]:
        plain = ("wtp", "ref", "optimal", "tied", "evpi", "evpi_mcse", "break_even", "decision", "notes")
        frames = {"arms": self.arms, "comparisons": self.comparisons}
        return {name: getattr(self, name) for name in plain} | {
            name: frame.to_dict("index") for name, frame in frames.items()
        }

    def display(self) -> Display:
        shown = self.comparisons[["delta_e", "delta_c"]].copy()
        for name in ("EIB", "CEAC", "ICER"):
            pairs = zip(self.comparisons[name], self.comparisons[f"{name}_mcse"], strict=True)
            shown[name] = [with_error(value, error) for value, error in pairs]
        shown["quadrant"] = self.comparisons["quadrant"]
        tie = f" (tied with {' and '.join(self.tied)})" if self.tied else ""
        evpi = self.units.money(self.evpi) + _bracketed(self.evpi_mcse)
        return Display(
            [
                self.heading,
                self.decision,
                f"At a willingness to pay of {self.units.threshold(self.wtp)}:",
                self.arms.rename_axis(None),
                shown.rename_axis(None),
                f"Optimal intervention: {self.optimal}{tie}\nEVPI per person: {evpi}\n"
                "Monte Carlo standard errors are in brackets.",
                *(f"Note: {note}" for note in self.notes),
            ]
        )


def _bracketed(error: float) -> str:
    return f" ({number(error, 2)})" if not np.isnan(error) else ""


def with_error(value: float, error: float) -> str:
    return number(value) + (_bracketed(error) if np.isfinite(value) else "")


def _decision_sentence(decision: Decision) -> str:
    frontier, money = decision.frontier, decision.units.money
    names = [" or ".join(decision.draws.labels[arm] for arm in step) for step in frontier.steps]
    if len(names) == 1:
        best = decision.update(ref=decision.draws.labels[frontier.steps[0][0]])
        dominates = all(icer.quadrant == "south-east" for icer in best.icer.values())
        reason = "It dominates: on average it is cheaper and more effective than every other arm."
        reason = reason if dominates else "No other arm is cheaper or more effective on average."
        return f"Optimal decision: {names[0]} at every threshold. {reason}"
    limits = list(map(money, frontier.icers))
    spans = [f"from {low} to {high}" for low, high in pairwise(limits)]
    spans = [f"for thresholds below {limits[0]}", *spans, f"above {limits[-1]}"]
    return f"Optimal decision: {'; '.join(map(' '.join, zip(names, spans, strict=True)))}."


def _heading(decision: Decision) -> str:
    origin = f", by BCEA {run.versions['BCEA']} in R" if (run := decision.bcea_run) else ""
    lines = [
        f"Cost-effectiveness analysis of {decision.n_sim:,} draws{origin}",
        f"Reference: {decision.ref}",
        f"Comparator{'s' if len(decision.comparators) > 1 else ''}: {', '.join(decision.comparators)}",
    ]
    if omitted := [label for label in decision.interventions if label not in set(decision.arms)]:
        lines.append(f"Left out: {', '.join(omitted)}")
    return "\n".join(lines)


def summarise(decision: Decision, wtp: float | None) -> Summary:
    wtp = decision.threshold(wtp)
    there, point = decision.at(wtp)
    optimal = str(there.best[point])
    shortfall = dict(zip(there.comparators, np.asarray(there.eib)[point], strict=True)) | {there.ref: 0}
    return Summary(
        wtp=wtp,
        ref=decision.ref,
        optimal=optimal,
        tied=[arm for arm in decision.arms if arm != optimal and shortfall[arm] == shortfall[optimal]],
        evpi=float(there.evi[point]),
        evpi_mcse=tables.evpi_mcse(there, wtp),
        break_even=decision.break_even.tolist(),
        decision=_decision_sentence(decision),
        arms=tables.arms_table(there, wtp),
        comparisons=tables.comparisons_table(there, wtp),
        heading=_heading(decision),
        notes=list(decision.draws.notes),
        units=decision.units,
    )
