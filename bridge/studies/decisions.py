"""The figures of a cost-effectiveness summary. `bcea` gives their values, and this adds their errors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.cea.analysis import CEA
from bridge.cea.inputs import bcea
from bridge.errors import InputError
from bridge.result.columns import split_element
from bridge.result.result import Result
from bridge.studies.estimates import Estimate, mean
from bridge.studies.settings import Table

FIGURES = {
    "enb": "net benefit",
    "eib": "EIB",
    "ceac": "CEAC",
    "icer": "ICER",
    "evpi": "EVPI",
    "best": "optimal arm",
    "optimal_from": "optimal from k",
}
KEYS = ("eff", "cost", "ref", "interventions", "wtp", "k_step", "error", "as_coded", "recorded", *FIGURES)
_BCEA_WTP = 25_000
_BCEA_K_STEP = 100
# BCEA's EVPI is a difference of two sums, and so shows their rounding where the truth is 0.
_SUM_ROUNDING = 8 * float(np.finfo(float).eps)


@dataclass(frozen=True)
class Decision:
    eff: tuple[str, ...]
    cost: tuple[str, ...]
    ref: int
    interventions: tuple[str, ...]
    wtp: float
    k_step: float

    def draws(self, fit: Result) -> tuple[Floats, Floats]:
        """Effects and costs, shaped (draws, arms)."""
        eff, cost = (np.column_stack([fit[name] for name in names]) for names in (self.eff, self.cost))
        return eff, cost

    def analyse(self, eff: Floats, cost: Floats, k: Floats | None = None, **options: Any) -> CEA:
        return bcea(eff, cost, ref=self.ref, interventions=list(self.interventions) or None, k=k, **options)


def read_decision(table: Table) -> Decision:
    if "ref" not in table:
        raise table.error("give ref, the number of the arm under assessment; it decides every sign.")
    wtp = table.number("wtp")
    return Decision(
        eff=tuple(table.texts("eff", ["mu_e"])),
        cost=tuple(table.texts("cost", ["mu_c"])),
        ref=table.whole("ref") or 1,
        interventions=tuple(table.texts("interventions")),
        wtp=_BCEA_WTP if wtp is None else wtp,
        k_step=table.number("k_step") or _BCEA_K_STEP,
    )


@dataclass(frozen=True)
class DecisionFigure:
    decision: Decision
    figure: str
    position: int  # among the arms, or among the comparators
    given: int  # how many the study lists

    @property
    def nodes(self) -> list[str]:
        return [split_element(name)[0] for name in (*self.decision.eff, *self.decision.cost)]

    @property
    def is_share(self) -> bool:
        return self.figure == "ceac"

    def __call__(self, fit: Result) -> Estimate:
        eff, cost = self.decision.draws(fit)
        cea = self.decision.analyse(eff, cost, np.array([self.decision.wtp]))
        arms, ref = eff.shape[1], self.decision.ref - 1
        wanted = {"enb": arms, "eib": arms - 1, "ceac": arms - 1, "icer": arms - 1}.get(self.figure, 1)
        if self.given != wanted:
            raise InputError(f"cea: with {arms} arms, {self.figure} has {wanted} figures, not {self.given}.")
        benefit = self.decision.wtp * eff - cost
        best = int(benefit.mean(axis=0).argmax())

        def estimate(value: object, draws: Floats, **more: Any) -> Estimate:
            influence = (draws - draws.mean()).reshape(fit.n_chains, fit.n_draws)
            return Estimate(
                float(np.ravel(np.asarray(value))[self.position]), influence, self.is_share, **more
            )

        def average(value: object, draws: Floats) -> Estimate:
            return estimate(value, draws, largest_scale=mean(draws).scale)

        def break_even(arm: int, other: int) -> Estimate:
            gain, extra_cost = eff[:, arm] - eff[:, other], cost[:, arm] - cost[:, other]
            ratio = extra_cost.mean() / gain.mean()
            influence = ((extra_cost - ratio * gain) / gain.mean()).reshape(fit.n_chains, fit.n_draws)
            # A gain near zero inflates the ratio's error without limit.
            scale = max(abs(ratio), mean(extra_cost).scale / np.sqrt(np.mean(gain**2)))
            return Estimate(float(ratio), influence, largest_scale=float(scale))

        if self.figure == "enb":
            return average(cea.enb, benefit[:, self.position])
        if self.figure == "evpi":
            loss = benefit.max(axis=1) - benefit[:, best]
            rounding = _SUM_ROUNDING * float(np.abs(benefit).mean())
            return estimate(cea.evi, loss, jump=lambda target, error: rounding)
        if self.figure == "best":
            leads = benefit[:, [best]] - benefit

            def jump(target: float, error: float) -> float:
                # Where two arms are level within the error, either could have been printed.
                level = np.flatnonzero(leads.mean(axis=0) <= error * leads.std(axis=0))
                return abs(target - best - 1) if target - 1 in level else 0.0

            runner_up = leads[:, np.argsort(leads.mean(axis=0))[1]].reshape(fit.n_chains, fit.n_draws)
            return estimate(best + 1, np.zeros(len(eff)), jump=jump, steering=runner_up)
        if self.figure == "optimal_from":
            weaker = np.flatnonzero(eff.mean(axis=0) < eff.mean(axis=0)[best])
            points = [estimate(0, np.zeros(len(eff))), *(break_even(best, int(arm)) for arm in weaker)]
            return max(points, key=lambda point: point.value)
        other = self.position + (self.position >= ref)
        increment = benefit[:, ref] - benefit[:, other]
        if self.figure == "icer":
            return replace(break_even(ref, other), value=float(np.ravel(cea.icer)[self.position]))
        return (
            average(cea.eib, increment)
            if self.figure == "eib"
            else estimate(cea.ceac, (increment > 0).astype(float))
        )
