"""The tables of an analysis."""

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.cea.decision import Decision
from bridge.cea.draws import Draws
from bridge.cea.values import Icer


def _by_arm(labels: list[str]) -> pd.Index:
    return pd.Index(labels, name="intervention")


def _by_comparison(decision: Decision) -> pd.Index:
    return pd.Index(decision.comparisons, name="comparison")


def curves_table(decision: Decision) -> pd.DataFrame:
    groups = {
        "enb": decision.enb,
        "eib": decision.eib,
        "ceac": decision.ceac,
        "p_best": decision.multi_ce(),
        "loss": decision.expected_loss,
    }
    columns = {f"{kind}[{name}]": curve for kind, curves in groups.items() for name, curve in curves.items()}
    overall = {"best": decision.best, "ceaf": decision.ceaf, "evi": decision.evi}
    return pd.DataFrame(overall | columns, index=pd.Index(decision.k, name="k"))


def ce_table(decision: Decision, wtp: float | None) -> pd.DataFrame:
    there, point = decision.at(wtp)
    draws = decision.draws
    arms = [decision.ref_position, *decision.comparator_positions]
    icers = list(decision.icer.values())
    columns = {
        "cost": draws.means(draws.cost)[arms],
        "eff": draws.means(draws.effect)[arms],
        "delta_c": [np.nan, *(icer.delta_c for icer in icers)],
        "delta_e": [np.nan, *(icer.delta_e for icer in icers)],
        "ICER": [np.nan, *map(float, icers)],
        "quadrant": ["", *(icer.quadrant for icer in icers)],
        "INB": [np.nan, *np.asarray(there.eib)[point]],
    }
    return pd.DataFrame(columns, index=_by_arm([decision.ref, *decision.comparators]))


def sim_table(decision: Decision, wtp: float | None) -> pd.DataFrame:
    wtp = decision.threshold(wtp)
    benefit = decision.net_benefit(wtp)
    expected, top = decision.draws.means(benefit), benefit.max(axis=0)
    columns = {f"U[{label}]": row for label, row in zip(decision.arms, benefit, strict=True)} | {"U*": top}
    for name, arm in zip(decision.comparisons, decision.comparator_positions, strict=True):
        delta_e, delta_c = decision.increments(arm)
        columns[f"IB[{name}]"] = wtp * delta_e - delta_c
    there, point = decision.at(wtp)
    chosen = decision.arms.index(there.best[point])
    columns |= {"OL": top - benefit[chosen], "VI": top - expected.max()}
    with_mean = {name: np.append(values, decision.draws.mean(values)) for name, values in columns.items()}
    return pd.DataFrame(with_mean, index=pd.Index([*range(1, decision.n_sim + 1), "Average"], name="sim"))


def quadrants_table(decision: Decision) -> pd.DataFrame:
    def shares(comparator: int) -> Floats:
        east, north = (values > 0 for values in decision.increments(comparator))
        corners = np.array([north & east, north & ~east, ~north & ~east, ~north & east])
        return decision.draws.means(corners.astype(float))

    names = ["north-east", "north-west", "south-west", "south-east"]
    return pd.DataFrame(list(map(shares, decision.comparator_positions)), _by_comparison(decision), names)


def _icer_mcse(draws: Draws, delta_e: Floats, delta_c: Floats, icer: Icer) -> float:
    """By the delta method, which fails when the mean incremental effect cannot be told from zero."""
    if abs(icer.delta_e) <= 2 * draws.mcse(delta_e) or icer.delta_e == 0:
        return np.inf
    return draws.mcse(delta_c - icer * delta_e) / abs(icer.delta_e)


def comparisons_table(decision: Decision, wtp: float | None) -> pd.DataFrame:
    """ICER, EIB and CEAC, each with its Monte Carlo standard error."""
    there, point = decision.at(wtp)
    draws, rows = decision.draws, []
    for (name, icer), arm in zip(decision.icer.items(), decision.comparator_positions, strict=True):
        delta_e, delta_c = decision.increments(arm)
        benefit = there.k[point] * delta_e - delta_c
        rows.append(
            {
                "delta_e": icer.delta_e,
                "delta_c": icer.delta_c,
                "ICER": float(icer),
                "ICER_mcse": _icer_mcse(draws, delta_e, delta_c, icer),
                "quadrant": icer.quadrant,
                "EIB": there.eib[name][point],
                "EIB_mcse": draws.mcse(benefit),
                "CEAC": there.ceac[name][point],
                "CEAC_mcse": draws.mcse((benefit > 0).astype(float)),
            }
        )
    return pd.DataFrame(rows, index=_by_comparison(decision))


def arms_table(decision: Decision, wtp: float | None) -> pd.DataFrame:
    there, point = decision.at(wtp)
    draws, arms = decision.draws, decision.arm_positions
    columns = {
        "effect": draws.means(draws.effect)[arms],
        "cost": draws.means(draws.cost)[arms],
        "net_benefit": np.asarray(there.enb)[point, arms],
        "p_best": np.asarray(there.multi_ce())[point],
        "expected_loss": np.asarray(there.expected_loss)[point],
    }
    return pd.DataFrame(columns, index=_by_arm(decision.arms))


def evpi_mcse(decision: Decision, wtp: float) -> float:
    benefit = decision.net_benefit(wtp)
    return decision.draws.mcse(benefit.max(axis=0) - benefit[decision.draws.means(benefit).argmax()])


def _ratios(delta_e: Floats, delta_c: Floats, icer: float) -> Floats:
    """Each draw's ICER, ordered by angle: one that gains no effect lies beyond every finite ratio."""
    beyond = np.where(delta_c > icer * delta_e, np.inf, -np.inf)
    ratios: Floats = np.divide(delta_c, delta_e, out=beyond, where=delta_e > 0)
    return ratios


def incremental_table(decision: Decision, wtp: float | None, prob: float) -> pd.DataFrame:
    draws, frontier, wtp = decision.draws, decision.frontier, decision.threshold(wtp)
    before = {
        arm: (cheaper[0], icer)
        for cheaper, step, icer in zip(frontier.steps, frontier.steps[1:], frontier.icers, strict=False)
        for arm in step
    }

    def described(name: str, values: Floats, centre: float | None = None) -> dict[str, object]:
        lower, upper = draws.interval(values, prob)
        centre = draws.mean(values) if centre is None else centre
        return {name: centre, f"{name}_lower": lower, f"{name}_upper": upper}

    rows = []
    for arm, status in frontier.status.items():
        effect, cost = draws.effect[arm], draws.cost[arm]
        row = {"status": status, **described("cost", cost), **described("effect", effect)}
        if arm in before:
            cheaper, icer = before[arm]
            delta_e, delta_c = draws.increments(arm, cheaper)
            row |= {"versus": draws.labels[cheaper], "quadrant": "north-east"}
            row |= described("delta_c", delta_c) | described("delta_e", delta_e)
            row |= described("ICER", _ratios(delta_e, delta_c, icer), icer)
        rows.append(row | described("net_benefit", wtp * effect - cost))

    def trios(*names: str) -> list[str]:
        return [name + end for name in names for end in ("", "_lower", "_upper")]

    order = ["status", *trios("cost", "effect"), "versus", *trios("delta_c", "delta_e", "ICER"), "quadrant"]
    index = _by_arm([draws.labels[arm] for arm in frontier.status])
    table = pd.DataFrame(rows, index=index, columns=[*order, *trios("net_benefit")])
    table[["versus", "quadrant"]] = table[["versus", "quadrant"]].astype(object).fillna("").astype(str)
    table["net_health_benefit"] = table["net_benefit"] / wtp if wtp else np.nan
    return table
