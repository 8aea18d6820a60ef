"""Read one quantity of any Result as a treatment effect."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.arguments import check_choice
from bridge.arrays import Floats
from bridge.errors import InputError, listing
from bridge.result.result import Result
from bridge.trials import sensitivity
from bridge.trials.absolute import SampledArms
from bridge.trials.distributions import Sample
from bridge.trials.effect import Effect
from bridge.trials.measures import find_measure
from bridge.trials.priors import Prior, read_prior
from bridge.trials.question import Question


def from_result(
    result: Result,
    name: str | None = None,
    *,
    measure: str | None = None,
    scale: str | None = None,
    prior: Prior | str | None = None,
    among: Sequence[str] | None = None,
    **question: Any,
) -> Effect:
    """Read the draws of one quantity as an effect.

    Parameters
    ----------
    name : the node or element, such as "b_cepd" or "d[2]".
    measure : as in `reanalyse`, or "proportion". A `brm` fit knows its own.
    scale : "log" if the draws are log ratios (or "logit", for a proportion), or "natural".
    prior : the normal prior that it was fitted with, or "flat"; needed for `conflict` and `tipping_point`.
    among : the only measures that the quantity can be, which a `brm` fit gives.
    question : `better`, `baseline_risk`, and `mcid` or `mcid_ratio`, as in `reanalyse`. `baseline_risk` may
        name the fit's own quantity for the risk without treatment, whose uncertainty then counts too.
    """
    if name is None:
        if len(names := result.columns().names) != 1:
            raise InputError(f"Name the quantity that is the effect, among {listing(names)}.")
        name = names[0]
    if name not in result and f"b_{name}" in result:
        name = f"b_{name}"
    draws = _varying_draws(result, name)
    control = question.pop("baseline_risk") if isinstance(question.get("baseline_risk"), str) else None
    asked = Question.checked(measure).revised(**question)
    if among and asked.measure.code not in among:
        raise InputError(
            f"Under this family and link, {name} measures the {find_measure(among[0]).words}, and cannot be "
            f"read as the {asked.measure.words}. Fit the model with the link of the measure that you want."
        )
    effects, arms = _on_analysis_scale(draws, name, asked.measure.code, scale), None
    if control is not None:
        risks = _varying_draws(result, control)
        if risks.min() <= 0 or risks.max() >= 1:
            raise InputError(
                f"baseline_risk names '{control}', whose draws run from {risks.min():.3g} to {risks.max():.3g}. "
                "A risk is above 0 and below 1."
            )
        arms = SampledArms(Sample(asked.change_from(risks, effects), result.n_chains))
        asked = replace(asked, control_risk=float(np.median(risks)))
    posterior = Sample(effects, result.n_chains)
    origin = f"the posterior of {name} ({len(draws):,} draws)"
    if prior is None:
        return Effect(name, posterior, asked, origin, fit=result, arms=arms)
    known = None if prior == "flat" else read_prior(prior, "prior", asked.measure)
    mixture = known.mixture if known else None
    return Effect(
        name,
        posterior,
        asked,
        origin,
        known,
        lambda: sensitivity.implied_likelihood(posterior, mixture),
        result,
        arms,
    )


def _varying_draws(result: Result, name: str) -> Floats:
    if (draws := result[name]).ndim > 1:
        raise InputError(f"'{name}' has several elements. Name one of {listing(result.columns(name).names)}.")
    if not np.isfinite(draws).all() or draws.min() == draws.max():
        raise InputError(f"The draws of '{name}' must be finite, and must vary.")
    return draws


def _on_analysis_scale(draws: Floats, name: str, code: str, scale: str | None) -> Floats:
    measure = find_measure(code)
    linked = "log" if measure.is_ratio else "natural" if measure.is_difference else "logit"
    could_be_natural = draws.min() > 0 and (measure.is_ratio or draws.max() < 1)
    if scale is None and linked != "natural" and could_be_natural:
        raise InputError(
            f"The draws of '{name}' are all positive, so they could be the {measure.words} or the "
            f'{measure.analysis_words}. Say which: scale="natural" or scale="{linked}".'
        )
    check_choice("scale", scale := scale or linked, tuple({linked: None, "natural": None}))
    if scale == "natural":
        for extreme in (draws.min(), draws.max()):
            measure.analysed(f"a draw of '{name}'", extreme)
        return measure.link.apply(draws)
    return draws
