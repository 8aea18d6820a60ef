"""`same_model`: do two results come from the same model? Their log densities say, with no Monte Carlo error."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bridge.agreement.pairing import Layout, NameMapping, Unpaired, paired
from bridge.agreement.probing import Probe, Prober
from bridge.agreement.verdicts import Judged, Verdict
from bridge.arguments import whole_number
from bridge.display import Display
from bridge.errors import BridgeError, InputError, listing
from bridge.result.density import Density
from bridge.result.result import Result

_FEWEST_POINTS = 3


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(Judged):
    """Whether two models have the same log density, up to one constant, and the same deterministic nodes.

    Attributes
    ----------
    verdict : "agree", "differ" or "inconclusive".
    reason : the evidence, in a sentence or two.
    parameters : the parameters that the difference involves.
    nodes : the deterministic nodes that differ.
    compared_nodes : all those that both sides have.
    table : both log densities at each point.
    """

    verdict: Verdict
    reason: str
    parameters: list[str] = field(default_factory=list)
    nodes: list[str] = field(default_factory=list)
    compared_nodes: list[str] = field(default_factory=list)
    table: pd.DataFrame = field(default_factory=pd.DataFrame)

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "table"}

    def display(self) -> Display:
        return Display([f"{self.verdict}: {self.reason}"])


def same_model(
    a: Result, b: Result, *, mapping: NameMapping | None = None, points: int = 10, seed: int = 1
) -> ModelComparison:
    """Compare two models' joint log densities and deterministic nodes. Short runs will do.

    Parameters
    ----------
    a, b : results of `jags`, `stan` or `brm`, on any engine.
    mapping : for nodes or elements of `a`, what `b` calls them; a list gives a node's elements in order.
    points : how many to take from the two posteriors. As many again lie wider, and others test the bounds.
    seed : chooses the points.
    """
    if not (isinstance(a, Result) and isinstance(b, Result)):
        raise InputError(f"same_model takes two Results, not {type(a).__name__} and {type(b).__name__}.")
    count = (whole_number("points", points, minimum=4) + 1) // 2
    try:
        return _judge(_prober(a.density(), b.density(), mapping or {}), count, seed)
    except Unpaired as error:
        advice = (
            'Pair them with mapping={"name in a": "name in b"}; if they are other quantities, use compare.'
        )
        return ModelComparison("inconclusive", f"{error} {advice}")
    except BridgeError as error:
        return ModelComparison("inconclusive", f"A side cannot be evaluated. {error}")


def _prober(a: Density, b: Density, mapping: NameMapping) -> Prober:
    def pairs() -> Iterator[tuple[Density, Density]]:
        yield a, b
        forms_b = [b, *b.other_forms()]
        yield from ((first, second) for first in (a, *a.other_forms()) for second in forms_b)

    refusals = []
    for first, second in pairs():
        try:
            return Prober(first, second, paired(Layout(first.free), Layout(second.free), mapping), mapping)
        except Unpaired as refusal:
            refusals.append(refusal)
    raise min(refusals, key=lambda refusal: len(str(refusal)))


def _judge(prober: Prober, count: int, seed: int) -> ModelComparison:
    probes = prober.posterior(count, seed)
    finite = [probe for probe in probes if probe.is_finite]
    departures = [(probe, finite[0]) for probe in probes if probe.departs_from(finite[0])] if finite else []
    if not finite and probes:
        reason = "Each side finds the other's draws impossible, so their bounds or their data differ."
        return ModelComparison("differ", reason, table=_table(probes))
    if len(finite) < _FEWEST_POINTS and not departures:
        return ModelComparison(
            "inconclusive", "Too few of the draws have a finite density.", table=_table(probes)
        )
    findings, parameters = [], []
    if not departures:
        widened = list(prober.wider(finite))
        probes += [probe for probe, _ in widened]
        departures = [(probe, base) for probe, base in widened if probe.departs_from(base)]
    if departures:
        worst, base = max(departures, key=lambda pair: abs(pair[0].gap(pair[1])))
        parameters = prober.involved(base, worst)
        amount = f"by up to {abs(worst.gap(base)):.3g}" if worst.is_finite else "in where they are finite"
        involving = f", and that involves {listing(parameters)}" if parameters else ""
        findings.append(f"The log densities differ {amount}{involving}.")
    else:
        for node, probe in prober.bounds(finite[0]):
            value, side = probe.vector[prober.nodes == node][0], "a" if probe.b.breaks_bounds else "b"
            findings.append(f"The bounds of {node} differ: only {side} allows {value:.3g}.")
            parameters.append(node)
            probes.append(probe)
    shared = [prober.shared_nodes(probe) for probe in finite]
    # Far from the posterior a node can overflow or saturate, so only nearby wider points count.
    shared += [
        prober.shared_nodes(p) for p in probes if p.kind == "wider" and p.is_finite and p.drop(finite[0]) < 25
    ]
    compared = list(dict.fromkeys(node for found in shared for node in found))
    unequal = [node for node in compared if any(found.get(node) for found in shared)]
    if unequal:
        findings.append(f"These deterministic nodes differ: {listing(unequal)}.")
    if findings:
        return ModelComparison("differ", " ".join(findings), parameters, unequal, compared, _table(probes))
    used = [probe for probe in probes if probe.is_finite]
    nodes = f", and so do {len(compared)} deterministic nodes" if compared else ""
    reason = f"The log densities match, up to one constant, at {len(used)} points{nodes}."
    return ModelComparison("agree", reason, compared_nodes=compared, table=_table(probes))


def _table(probes: list[Probe]) -> pd.DataFrame:
    table = pd.DataFrame(
        [(p.kind, p.a.log_density, p.b.log_density) for p in probes], columns=["point", "a", "b"]
    )
    with np.errstate(invalid="ignore"):
        return table.assign(difference=table["a"] - table["b"])
