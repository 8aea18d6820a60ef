"""The declarations of a model's parameters in Stan, and their priors, with every constant kept."""

import itertools
import math
from collections.abc import Sequence

from bridge.engines.stan_writer import Writer, real
from bridge.errors import listing
from bridge.formula.parameters import Element, Parameter

_MEANINGS = {
    "Intercept": "the intercept where the predictors are centred",
    "sigma": "residual standard deviation",
    "phi": "precision",
    "nu": "degrees of freedom",
    "hu": "probability of a zero",
    "zi": "probability of an extra zero",
}


def declare(writer: Writer, parameter: Parameter) -> None:
    elements, name = parameter.elements, parameter.stan
    comment = _MEANINGS.get(elements[0].slot.class_, "")
    if parameter.shape == "correlation" and parameter.block is not None:
        size = len(parameter.block.effects)
        writer.add(
            "parameters", f"cholesky_factor_corr[{size}] {name};", "Cholesky factor of their correlations"
        )
        return
    if parameter.shape == "ordered":
        comment = "thresholds"
    elif elements[0].slot.class_ in ("b", "sd"):
        comment = listing((element.name for element in elements), most=30)
    is_ordered = parameter.shape == "ordered"
    size_text = "" if parameter.shape == "real" else f"[{len(elements)}]"
    is_whole = is_ordered or len({element.support for element in elements}) == 1
    if is_whole and all(element.constant is None for element in elements):
        limits = "" if is_ordered else _limits(elements[0])
        writer.add("parameters", f"{parameter.shape}{limits}{size_text} {name};", comment)
        return
    # Elements that differ in their bounds, or of which some are constant, are declared one by one.
    writer.add("transformed parameters", f"{parameter.shape}{size_text} {name};", comment)
    for i, element in enumerate(elements, 1):
        value = f"par_{name}_{i}"
        if element.constant is None:
            limits = _between_neighbours(parameter, i) if is_ordered else _limits(element)
            writer.add("parameters", f"real{limits} {value};", element.name)
        else:
            value = _arguments(writer, element, f"{name}_{i}")
        writer.add("transformed parameters", f"{name}{f'[{i}]' if size_text else ''} = {value};")


def _limits(element: Element) -> str:
    ends = zip(("lower", "upper"), element.support, strict=True)
    limits = ", ".join(f"{side}={real(end)}" for side, end in ends if math.isfinite(end))
    return f"<{limits}>" if limits else ""


def _between_neighbours(thresholds: Parameter, place: int) -> str:
    """A free threshold among constant ones lies above the last and below the next constant."""
    limits = []
    if place > 1:
        last = thresholds.elements[place - 2].constant
        limits.append(f"lower={f'par_{thresholds.stan}_{place - 1}' if last is None else real(last)}")
    later = [element.constant for element in thresholds.elements[place:] if element.constant is not None]
    limits += [f"upper={real(value)}" for value in later[:1]]
    return f"<{', '.join(limits)}>" if limits else ""


def state_priors(writer: Writer, found: Sequence[Parameter]) -> None:
    block = "transformed parameters"
    writer.add(block, "real lprior = 0;", "the log prior")
    for parameter in found:
        start = 1
        for _, run in itertools.groupby(parameter.elements, lambda e: (e.prior, e.lower, e.upper)):
            first, *others = run
            last = start + len(others)
            place = f"[{start}:{last}]" if others else f"[{start}]"
            is_whole = len(others) + 1 == len(parameter.elements)
            target = parameter.stan + ("" if is_whole else place)
            if first.prior is None:
                writer.add(block, "", f"{target} has a flat prior")
            elif first.constant is None:
                arguments = _arguments(writer, first, parameter.stan + ("" if is_whole else f"_{start}"))
                writer.add(block, f"lprior += {_log_prior(first, target, arguments, len(others) + 1)};")
            start = last + 1


def _arguments(writer: Writer, element: Element, owner: str) -> str:
    """Values from stanvars are data, so that one compiled program serves for all their values."""
    prior = element.prior
    assert prior is not None
    return ", ".join(
        writer.given("real", f"prior_{owner}_{role}", value) if is_named else real(value)
        for role, value, is_named in zip(prior.argument_names, prior.values, prior.is_named, strict=True)
    )


def _log_prior(element: Element, target: str, arguments: str, count: int) -> str:
    prior = element.prior
    assert prior is not None
    name = "lkj_corr_cholesky" if prior.name == "lkj" else prior.name

    def call(suffix: str, of: str) -> str:
        return f"{name}_{suffix}({of} | {arguments})" if arguments else f"{name}_{suffix}({of})"

    cuts_below, cuts_above = element.lower > prior.support[0], element.upper < prior.support[1]
    if cuts_below and cuts_above:
        mass = f"log_diff_exp({call('lcdf', real(element.upper))}, {call('lcdf', real(element.lower))})"
    elif cuts_below or cuts_above:
        mass = call("lccdf", real(element.lower)) if cuts_below else call("lcdf", real(element.upper))
    else:
        return call("lpdf", target)
    return f"{call('lpdf', target)} - {f'{count} * ' if count > 1 else ''}{mass}"
