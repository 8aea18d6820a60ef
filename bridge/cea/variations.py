"""Departures from the standard decision: a risk-averse payer, and a market that keeps several arms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bridge.arrays import Array, Floats
from bridge.cea.arguments import one_number, proportions
from bridge.cea.arms import arm_position
from bridge.cea.decision import Decision
from bridge.cea.values import Curves, Tabulated
from bridge.errors import InputError, listing


@dataclass(frozen=True, eq=False, repr=False)
class RiskAversion(Tabulated):
    """The analysis with each net benefit U replaced by the utility (1 - exp(-rU)) / r.

    Attributes
    ----------
    eib, evi : on that scale of utility, as BCEA's eibr and evir.
    certainty_equivalent : the sure net benefit that is as good as each arm. It stays finite, and so
        does `best` stay right, where the utilities overflow or underflow.
    """

    r: float
    eib: Curves
    evi: Floats
    certainty_equivalent: Curves
    best: Array

    def title(self) -> str:
        return f"Risk aversion of {self.r:g}"

    def to_frame(self) -> pd.DataFrame:
        parts = {"eib": self.eib, "certainty_equivalent": self.certainty_equivalent}
        columns = {f"{kind}[{name}]": row for kind, curves in parts.items() for name, row in curves.items()}
        return pd.DataFrame({"best": self.best, "evi": self.evi} | columns, pd.Index(self.eib.k, name="k"))


def risk_aversion(decision: Decision, r: float) -> RiskAversion:
    if (r := one_number("r", r)) == 0:
        expected = Curves(decision.k, decision.arms, (decision.enb[arm] for arm in decision.arms))
        return RiskAversion(r, decision.eib, decision.evi, expected, decision.best)
    ref = decision.arms.index(decision.ref)
    others = [decision.arms.index(label) for label in decision.comparators]
    means = decision.draws.means

    @np.errstate(over="ignore", divide="ignore")
    def gain(to: Floats, start: Floats) -> Floats:
        """The mean utility of `to` less that of `start`, with the largest exponential taken outside."""
        worse, change = np.minimum(to, start), to - start
        floor = worse.min(axis=-1)
        scaled = means(np.exp(r * (floor[:, None] - worse)) * np.copysign(np.expm1(-r * abs(change)), change))
        size = np.exp(np.log(abs(scaled) / r) - r * floor, where=scaled != 0, out=0 * scaled)
        return np.asarray(np.sign(scaled) * size)

    def at(wtp: float) -> tuple[Floats, Floats, float]:
        benefit = decision.net_benefit(wtp)
        floor = benefit.min(axis=1)
        sure = floor - np.log1p(means(np.expm1(r * (floor[:, None] - benefit)))) / r
        leader = benefit[None, sure.argmax()]
        return gain(benefit[ref], benefit[others]), sure, gain(benefit.max(axis=0), leader)[0]

    eib, sure, evi = (np.array(part).T for part in zip(*map(at, decision.k), strict=True))
    best = np.array(decision.arms, dtype=object)[sure.argmax(axis=0)]
    return RiskAversion(
        r, Curves(decision.k, decision.comparisons, eib), evi, Curves(decision.k, decision.arms, sure), best
    )


@dataclass(frozen=True, eq=False, repr=False)
class MixedAnalysis(Tabulated):
    """The cost of keeping every arm on the market.

    Attributes
    ----------
    evi_star : the expected value of perfect information, starting from the mix.
    loss : `evi_star` less the EVPI: what the mix forgoes against the optimal arm.
    """

    shares: dict[str, float]
    k: Floats
    evi_star: Floats
    loss: Floats

    def title(self) -> str:
        return "Market shares: " + ", ".join(f"{arm} {share:.1%}" for arm, share in self.shares.items())

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"evi_star": self.evi_star, "loss": self.loss}, pd.Index(self.k, name="k"))


def mixed_analysis(decision: Decision, shares: Any) -> MixedAnalysis:
    arms = decision.arms
    if shares is None:
        shares = np.full(len(arms), 1 / len(arms))
    elif isinstance(shares, Mapping | pd.Series):
        given = {arm_position(arms, str(arm), "shares"): share for arm, share in shares.items()}
        shares = [given.get(position, 0) for position in range(len(arms))]
    if np.shape(shares) != (len(arms),):
        raise InputError(f"shares needs one number for each of the arms compared: {listing(arms)}.")
    weights = proportions("shares", shares)
    losses = np.asarray(decision.expected_loss)
    loss = (losses - losses.min(axis=1, keepdims=True)) @ weights
    return MixedAnalysis(dict(zip(arms, weights.tolist(), strict=True)), decision.k, losses @ weights, loss)
