"""A model's parameters, in the vectors that its Stan program declares, each element with its prior."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bridge.arrays import Floats
from bridge.errors import InputError, listing
from bridge.formula.calls import parse_pasted
from bridge.formula.distributions import Distribution, named_values, number, read_distributions
from bridge.formula.families import AUXILIARIES
from bridge.formula.groups import Block
from bridge.formula.model import Model
from bridge.formula.prior_table import PriorTable, Slot, dpar_label, inherited


@dataclass(frozen=True)
class Element:
    name: str  # brms's, such as b_age or sd_site__Intercept
    slot: Slot
    prior: Distribution | None  # None is flat
    lower: float
    upper: float
    has_own_prior: bool

    @property
    def constant(self) -> float | None:
        return self.prior.values[0] if self.prior and self.prior.name == "constant" else None

    @property
    def support(self) -> tuple[float, float]:
        """The bounds, narrowed to where the prior is positive. The model is the same, and Stan samples it well."""
        lower, upper = self.prior.support if self.prior else (self.lower, self.upper)
        return max(lower, self.lower), min(upper, self.upper)


@dataclass(frozen=True)
class Parameter:
    stan: str
    elements: tuple[Element, ...]
    shape: str  # "real", "vector", "ordered", or "correlation" for a Cholesky factor
    block: Block | None = None


def block_labels(blocks: Sequence[Block]) -> list[str]:
    """What each block is called in the Stan program: its grouping's name, as far as Stan can spell it."""
    labels: list[str] = []
    for block in blocks:
        label = re.sub(r"[^A-Za-z0-9]+", "_", block.group).strip("_") or "group"
        while label in labels:
            label += f"_{len(labels) + 1}"
        labels.append(label)
    return labels


def parameters(model: Model, table: PriorTable, stanvars: Mapping[str, Floats]) -> list[Parameter]:
    found = []

    def add(stan: str, slots: Mapping[str, Slot], shape: str, block: Block | None = None) -> None:
        elements = [_element(name, slots, table, stanvars) for name in slots]
        if elements:
            found.append(Parameter(stan, tuple(elements), shape, block))

    for name, predictor in model.predictors.items():
        dpar, intercept = dpar_label(name), f"Intercept{predictor.suffix}"
        if model.thresholds and name == "mu":
            places = range(1, model.thresholds + 1)
            add(intercept, {f"Intercept[{i}]": Slot("Intercept", str(i)) for i in places}, "ordered")
            _check_thresholds(found[-1])
        elif predictor.has_intercept:
            add(intercept, {intercept: Slot("Intercept", dpar=dpar)}, "real")
        slots = [Slot("b", coef, dpar=dpar) for coef in predictor.design.names]
        add(f"b{predictor.suffix}", dict(zip(predictor.b_names, slots, strict=True)), "vector")
    for name in model.free_auxiliaries:
        add(name, {name: Slot(name)}, "real")
    for label, block in zip(block_labels(model.blocks), model.blocks, strict=True):
        slots = [Slot("sd", effect.coef, block.group, dpar_label(effect.dpar)) for effect in block.effects]
        shape = "vector" if len(slots) > 1 else "real"
        add(f"sd_{label}", dict(zip(block.sd_names, slots, strict=True)), shape, block)
        if block.is_correlated:
            add(f"L_{label}", {f"cor_{block.group}": Slot("cor", group=block.group)}, "correlation", block)
    return found


def _element(
    name: str, slots: Mapping[str, Slot], table: PriorTable, stanvars: Mapping[str, Floats]
) -> Element:
    slot = slots[name]
    lower, upper = (_bound(table, slot, end, stanvars) for end in ("lb", "ub"))
    auxiliary = AUXILIARIES.get(slot.class_)
    least = auxiliary.lower if auxiliary else 0 if slot.class_ == "sd" else -math.inf
    most = auxiliary.upper if auxiliary else math.inf
    # Degrees of freedom below 1 are valid, though brms's default leaves them out.
    if not (0 if slot.class_ == "nu" else least) <= lower < upper <= most:
        raise InputError(
            f"{name} cannot have the bounds {lower:g} and {upper:g}. Give lb below ub, within its range."
        )
    statement = inherited(table, slot, "prior")
    if statement is None:
        return Element(name, slot, None, lower, upper, False)
    position, count = (0, 1) if statement.coef else (list(slots).index(name), len(slots))
    node = parse_pasted(statement.prior, "prior")
    is_shared = not named_values(node)
    prior = read_distributions(node, stanvars, 1 if is_shared else count)[0 if is_shared else position]
    element = Element(name, slot, prior, lower, upper, bool(statement.coef))
    if (prior.name == "lkj") != (slot.class_ == "cor"):
        raise statement.error("lkj() is the prior for class cor, and that class takes no other.")
    if element.constant is not None and not lower <= element.constant <= upper:
        raise statement.error(f"{name} must lie between {lower:g} and {upper:g}.")
    if element.support[0] >= element.support[1]:
        raise statement.error(
            f"this prior has no mass between {lower:g} and {upper:g}, the bounds of {name}."
        )
    return element


def _bound(table: PriorTable, slot: Slot, end: str, stanvars: Mapping[str, Floats]) -> float:
    statement = inherited(table, slot, end)
    if statement is None:
        return -math.inf if end == "lb" else math.inf
    value = number(parse_pasted(getattr(statement, end), end), stanvars)
    if value.size != 1 or math.isnan(value.item()):
        raise statement.error(f"{end} must be one number.")
    return float(value.item())


def _check_thresholds(thresholds: Parameter) -> None:
    if any(math.isfinite(end) for element in thresholds.elements for end in (element.lower, element.upper)):
        raise InputError("The thresholds of an ordinal model cannot have bounds.")
    constants = [element.constant for element in thresholds.elements if element.constant is not None]
    if constants != sorted(set(constants)):
        raise InputError("Thresholds that are held constant must increase.")


def check_proper(found: Sequence[Parameter]) -> None:
    """Sampling from the priors alone needs each to be a distribution."""
    elements = [element for parameter in found for element in parameter.elements]
    if flat := [e.name for e in elements if e.prior is None and math.isinf(e.upper - e.lower)]:
        raise InputError(f'sample_prior="only" needs proper priors, but these are flat: {listing(flat)}.')
