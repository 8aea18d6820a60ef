"""`same_model`: do two results come from the same model? Their log densities and their outputs say."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bridge.agreement.examination import Examination
from bridge.agreement.pairing import Layout, NameMapping, Unpaired, paired
from bridge.agreement.probing import Prober
from bridge.agreement.random_outputs import FALSE_ALARM
from bridge.agreement.thresholds import has_thresholds
from bridge.agreement.verdicts import Judged, Verdict
from bridge.arguments import as_list, whole_number
from bridge.display import Display
from bridge.errors import BridgeError, InputError, UnknownNameError, listing, suggestion
from bridge.result.columns import split_element
from bridge.result.density import Density
from bridge.result.result import Names, Result

_MAPPING = 'mapping={"name in a": "name in b"}'
# Stan programs record these for loo and for sensitivity checks. They restate the density.
_BOOKKEEPING = {"log_lik", "lprior"}
_SEARCHED_CELLS, _FEWEST_SEARCHED, _MOST_SEARCHED = 3e5, 20, 100


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(Judged):
    """Whether two models have the same log density, up to one constant, and the same outputs.

    Attributes
    ----------
    verdict : "agree", "differ" or "inconclusive".
    reason : the evidence, in a sentence or two.
    parameters : the parameters that the difference involves.
    nodes : the outputs that differ.
    compared_nodes : the outputs that were compared by value, at each point.
    table : both log densities at each point.
    random_nodes : the outputs that were compared by their distribution.
    random_draws : how many draws of those each side made.
    detectable_shift : the shift in one of those, in its sd at fixed parameters, that is found 99 times in 100.
    threshold_points : how many further points were searched, because a model has thresholds.
    unchecked : the monitored nodes that could not be compared. Any makes the verdict "inconclusive".
    ignored : generated quantities that only one side has, and that nobody asked for.
    """

    verdict: Verdict
    reason: str
    parameters: list[str] = field(default_factory=list)
    nodes: list[str] = field(default_factory=list)
    compared_nodes: list[str] = field(default_factory=list)
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    random_nodes: list[str] = field(default_factory=list)
    random_draws: int = 0
    detectable_shift: float | None = None
    threshold_points: int = 0
    unchecked: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "table"}

    def display(self) -> Display:
        lines = [f"{self.verdict}: {self.reason}"]
        if self.compared_nodes:
            lines.append(f"Compared by value: {listing(self.compared_nodes)}.")
        if self.random_nodes:
            lines.append(
                f"Compared by distribution: {listing(self.random_nodes)}. {self.random_draws:,} draws would show "
                f"a shift of {self.detectable_shift:.2g} sd; false alarms are under 1 in {1 / FALSE_ALARM:,.0f}."
            )
        if self.threshold_points:
            lines.append(f"Searched for moved thresholds at {self.threshold_points} further points.")
        if self.unchecked or self.ignored:
            lines.append(f"Not compared: {listing([*self.unchecked, *self.ignored])}.")
        return Display(["\n".join(lines)])


def same_model(
    a: Result,
    b: Result,
    names: Names = None,
    *,
    mapping: NameMapping | None = None,
    points: int = 10,
    seed: int = 1,
) -> ModelComparison:
    """Compare two models' joint log densities and outputs. Short runs will do.

    Parameters
    ----------
    a, b : results of `jags`, `stan` or `brm`, on any engine.
    names : the outputs to compare, as `a` calls them. By default all that both have are compared, and all that
        either fit monitors must be among them.
    mapping : for nodes or elements of `a`, what `b` calls them; a list gives a node's elements in order.
    points : how many to take from the two posteriors. As many again lie wider, and others test the bounds and
        any thresholds.
    seed : chooses the points, and the draws of random outputs.
    """
    if not (isinstance(a, Result) and isinstance(b, Result)):
        raise InputError(f"same_model takes two Results, not {type(a).__name__} and {type(b).__name__}.")
    count = (whole_number("points", points, minimum=4) + 1) // 2
    seed = whole_number("seed", seed, minimum=0)
    wanted = None if names is None else [split_element(name)[0] for name in as_list(names)]
    for name in (name for name in wanted or () if name not in a.posterior):
        raise UnknownNameError(f"In a: this result has no node '{name}'.{suggestion(name, a.posterior)}")
    try:
        densities = a.density(), b.density()
        if (first := densities[0].adjustments) != (second := densities[1].adjustments):
            reason = f"The draws were adjusted after sampling: a by {first or 'nothing'}, b by {second or 'nothing'}."
            return ModelComparison("differ", reason)
        examination = Examination(_prober(*densities, mapping or {}), mapping or {}, wanted, seed)
        examination.run(count, _searched(a, b, len(examination.prober.nodes)))
    except Unpaired as error:
        advice = f"Pair them with {_MAPPING}; if they are other quantities, use compare."
        return ModelComparison("inconclusive", f"{error} {advice}")
    except BridgeError as error:
        return ModelComparison("inconclusive", f"A side cannot be evaluated. {error}")
    return _verdict(examination, wanted)


def _searched(a: Result, b: Result, parameters: int) -> int:
    """How many draws of each side to search for thresholds."""
    if not (has_thresholds(a.model) or has_thresholds(b.model)):
        return 0
    size = parameters + max(sum(np.size(values) for values in fit.data.values()) for fit in (a, b))
    return int(np.clip(_SEARCHED_CELLS / (size + 1), _FEWEST_SEARCHED, _MOST_SEARCHED))


def _prober(a: Density, b: Density, mapping: NameMapping) -> Prober:
    def pairs() -> Iterator[tuple[Density, Density]]:
        yield a, b
        forms_b = [b, *b.other_forms()]
        yield from ((first, second) for first in (a, *a.other_forms()) for second in forms_b)

    refusals = []
    for first, second in pairs():
        try:
            return Prober(first, second, paired(Layout(first.free), Layout(second.free), mapping))
        except Unpaired as refusal:
            refusals.append(refusal)
    raise min(refusals, key=lambda refusal: len(str(refusal)))


def _asked(prober: Prober, names: Collection[str] | None) -> list[Collection[str]]:
    """The outputs of each side that must be compared.

    A Stan program records its helpers with its results. So its generated quantities count only against another
    program, where nothing else says what matters.
    """
    if names is not None:
        return [names, ()]
    sides = prober.a, prober.b
    if all(side.generated is not None for side in sides):
        return [[name for name in side.generated or () if name not in _BOOKKEEPING] for side in sides]
    return [side.monitored for side in sides]


def _verdict(found: Examination, names: Collection[str] | None) -> ModelComparison:
    prober = found.prober
    missing = found.uncovered(_asked(prober, names))
    unchecked = list(dict.fromkeys(name for side in missing for name in side))
    extra = found.uncovered([prober.a.generated or (), prober.b.generated or ()])
    doubts = list(found.doubts)
    if unchecked:
        sides = [f"{listing(nodes)} in {side}" for side, nodes in zip("ab", missing, strict=True) if nodes]
        doubts.append(
            f"The log densities match, but nothing could be compared with {', or with '.join(sides)}. "
            f"Pair outputs with {_MAPPING}, or give those that matter as names."
        )
    verdict: Verdict = "differ" if found.findings else "inconclusive" if doubts else "agree"
    table = pd.DataFrame(
        [(p.kind, p.a.log_density, p.b.log_density) for p in found.probes], columns=["point", "a", "b"]
    )
    with np.errstate(invalid="ignore"):
        table["difference"] = table["a"] - table["b"]
    outputs = len({*found.compared, *found.simulated})
    match = f"The log densities match, up to one constant, at {np.isfinite(table['difference']).sum()} points"
    match += f", and so {'does 1 output' if outputs == 1 else f'do {outputs} outputs'}." if outputs else "."
    return ModelComparison(
        verdict,
        " ".join(found.findings or doubts or [match]),
        found.parameters,
        found.unequal,
        found.compared,
        table,
        found.simulated,
        found.random.draws,
        found.random.detectable_shift if found.simulated else None,
        found.searched,
        unchecked,
        [name for side in extra for name in side if name not in unchecked],
    )
