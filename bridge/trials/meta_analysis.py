"""`meta_analysis`: earlier studies pooled, so that they can become a prior."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bridge.arguments import check_choice, whole_number
from bridge.errors import InputError
from bridge.trials.distributions import Grid
from bridge.trials.integrated import CHAINS, DRAWS, ENGINE, grid_extras, versions
from bridge.trials.measures import MEASURES, Measure, find_measure
from bridge.trials.meta_result import MetaAnalysis, random_effects_of, study_effects_of
from bridge.trials.numerics import Landmark
from bridge.trials.pooling import RandomEffects, common_likelihood
from bridge.trials.priors import Prior, effect_prior, read_prior
from bridge.trials.question import Question
from bridge.trials.ratio_of_means import check_poolable
from bridge.trials.study_table import StudyTable
from bridge.trials.trial import Counts, Rate, Study, TwoArms, to_row

_VAGUE_LOG_ODDS = "normal(0, 10)"


def meta_analysis(
    data: Any,
    *,
    treated: Sequence[str] | str | None = None,
    control: Sequence[str] | None = None,
    outcome: Sequence[str] | None = None,
    arm: str | None = None,
    estimate: str | None = None,
    log_estimate: str | None = None,
    se: str | None = None,
    interval: Sequence[str] | None = None,
    level: float = 0.95,
    measure: str | None = None,
    study: str | None = None,
    effects: str = "random",
    prior: Prior | str | None = None,
    tau_prior: str | None = None,
    intercept_prior: Prior | str | None = None,
    seed: int = 1,
    **question: Any,
) -> MetaAnalysis:
    """Pool studies by numerical integration. Events have their exact likelihood, so zero cells need no correction.

    Parameters
    ----------
    data : a table, or the path of one. The arguments from `treated` to `interval` name its columns.
    treated, control : for one row a study, each arm's `(events, patients)`, `(mean, sd, patients)`, or with
        `measure="IRR"` `(events, time at risk)`.
    outcome, arm : for one row an arm, those columns and the column of arms; `treated` is then the treated
        arm's label. `outcome` alone pools the proportions in single arms, such as historical controls.
    estimate, log_estimate, se, interval, level : published effects, as in `reanalyse`.
    measure : as in `reanalyse`. Means give "difference" (the default), "SMD" or "ROM".
    study : the column of labels; by default the one called "study", if there is one.
    effects : "random" (the default) or "fixed".
    prior : for the pooled effect; normal(0, 10) for a log ratio or log odds, and otherwise very wide.
    tau_prior : for the heterogeneity sd, such as "half_cauchy(0.5)" or brms's "cauchy(0, 0.5)". The default
        is half_normal(0.5) for a log ratio or SMD, half_normal(1) for log odds, and for a difference a
        half-Cauchy whose median is the studies' typical standard error.
    intercept_prior : for each study's average log odds over its two arms; normal(0, 10) by default.
    seed : for the independent draws that the Result also holds.
    question : `better`, `baseline_risk`, and `mcid` or `mcid_ratio`, as in `reanalyse`.
    """
    check_choice("effects", effects, ("random", "fixed"))
    table = StudyTable(data, study)
    published = {"estimate": estimate, "log_estimate": log_estimate, "se": se, "interval": interval}
    arms = {"treated": treated, "control": control, "outcome": outcome, "arm": arm}
    given = {name for name, value in (arms | published).items() if value is not None}
    if given == {"treated", "control"}:
        studies = table.arms_side_by_side(treated, control, measure)
    elif given == {"outcome", "arm", "treated"}:
        studies = table.arms_in_rows(outcome, str(arm), treated, measure)
    elif given == {"outcome"}:
        if measure is not None and find_measure(measure) is not MEASURES["proportion"]:
            raise InputError(
                f"outcome alone pools proportions, not measure={measure!r}. To compare arms, add arm and treated."
            )
        studies = table.single_arms(outcome)
    elif given and given <= published.keys():
        studies = table.estimates(measure, level, **published)
    else:
        raise InputError(
            "Name the table's columns in one of four ways: treated and control; outcome, arm and treated; "
            "outcome alone, for proportions; or an estimate with its se or interval."
        )
    check_poolable(studies)
    first = next(iter(studies.values()))
    scale = MEASURES["proportion"] if isinstance(first, Counts) else first.measure
    asked = Question.checked(scale.code).revised(**question)
    baseline = _baseline_prior(first, intercept_prior)
    parts = study_effects_of(studies, baseline)
    common = common_likelihood(parts)
    marks = [part.likelihood.landmark for part in parts]
    extent = Landmark(max(abs(mark.centre) for mark in marks), max(mark.width for mark in marks))
    if prior is None:
        prior = "non-informative" if scale.is_difference else _VAGUE_LOG_ODDS
    mu_prior = effect_prior(prior, asked, extent)

    rng = np.random.default_rng(seed := whole_number("seed", seed, minimum=0))
    model = [f"mu ~ {mu_prior.text}  // the {scale.analysis_words}"]
    if effects == "fixed":
        if tau_prior is not None:
            raise InputError('tau_prior has no part in effects="fixed".')
        likelihood, grids = common, {"mu": common.posterior(mu_prior.mixture)}
        draws = {"mu": grids["mu"].quantile(rng.random(CHAINS * DRAWS))}
        model.append("theta[study] = mu")
    else:
        tau_prior = _default_tau_prior(scale, marks) if tau_prior is None else tau_prior
        pooling = random_effects_of(parts, mu_prior, tau_prior)
        likelihood, draws = pooling.likelihood, pooling.draws(CHAINS * DRAWS, rng)
        grids = _random_grids(pooling, mu_prior, list(studies))
        model += [f"tau ~ {tau_prior}  // above zero", "theta[study], theta_new ~ normal(mu, tau)"]
    fit = MetaAnalysis(
        posterior={node: values.reshape(CHAINS, DRAWS, *values.shape[1:]) for node, values in draws.items()},
        labels={"theta": [list(studies)]} if "theta" in draws else {},
        engine=ENGINE,
        model="\n".join([*model, _observation_text(first, baseline)]),
        data={
            key: np.array([to_row(each)[key] for each in studies.values()], float) for key in to_row(first)
        },
        settings={
            "studies": list(studies),
            "question": asked.to_settings(),
            "prior": mu_prior.to_settings(),
            "tau_prior": tau_prior,
            "baseline_prior": baseline.to_settings() if baseline else None,
        },
        seed=seed,
        versions=versions(),
        extras=grid_extras(grids),
    )
    if effects == "random" and len(grids) < len(studies) + 3:
        fit.notes.append("Some study or predictive effects come from draws; summary() gives their error.")
    fit._study_effects, fit._likelihood = parts, likelihood
    return fit


def _baseline_prior(study: Study, given: Prior | str | None) -> Prior | None:
    if isinstance(study, TwoArms) and isinstance(study.control, Counts):
        return read_prior(
            _VAGUE_LOG_ODDS if given is None else given, "intercept_prior", MEASURES["proportion"]
        )
    if given is not None:
        raise InputError("intercept_prior is for studies with counts in two arms.")
    return None


def _default_tau_prior(measure: Measure, marks: list[Landmark]) -> str:
    if measure.is_ratio or measure.code == "SMD":
        return "half_normal(0.5)"
    if measure.code == "proportion":
        return "half_normal(1)"
    return f"half_cauchy({math.sqrt(len(marks) / sum(mark.width**-2 for mark in marks)):.3g})"


def _random_grids(pooling: RandomEffects, prior: Prior, labels: list[str]) -> dict[str, Grid]:
    grids = {
        "mu": pooling.likelihood.posterior(prior.mixture),
        "tau": pooling.tau,
        "theta_new": pooling.predictive(),
    }
    grids |= {f"theta[{label}]": pooling.shrunken(position) for position, label in enumerate(labels)}
    return {name: grid for name, grid in grids.items() if grid is not None}


def _observation_text(study: Study, baseline: Prior | None) -> str:
    if isinstance(study, Counts):
        return "events ~ binomial_logit(patients, theta[study])"
    if isinstance(study, TwoArms) and isinstance(study.control, Rate):
        return (
            "events ~ poisson_log(log(time) + intercept[study] +/- theta[study] / 2)  // + treated, - control\n"
            "intercept[study] ~ flat"
        )
    if baseline is None:
        return "estimate ~ normal(theta[study], se)"
    return (
        "events ~ binomial_logit(patients, intercept[study] +/- theta[study] / 2)  // + treated, - control\n"
        f"intercept[study] ~ {baseline.text}"
    )
