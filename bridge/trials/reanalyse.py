"""`reanalyse`: one published trial under one prior or several."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bridge.arguments import whole_number
from bridge.errors import InputError
from bridge.trials.integrated import CHAINS, DRAWS, ENGINE, grid_extras, versions
from bridge.trials.measures import MEASURES
from bridge.trials.priors import STANCES, Prior, effect_prior, read_prior
from bridge.trials.question import Question
from bridge.trials.reanalysis import Reanalysis, likelihood_of, two_arm_model_of
from bridge.trials.trial import Counts, Estimate, Trial, TwoArms, read_trial, to_row
from bridge.trials.wording import model_text

DEFAULT_INTERCEPT_PRIOR = "student_t(3, 0, 2.5)"  # brms's, for a binomial model
MOST_PRIORS = 1000
_DECISIVE_SCORE = 5  # binomial standard errors
type Priors = Prior | str | Sequence[Prior | str] | Mapping[str, Prior | str]


def reanalyse(
    treated: Sequence[float] | None = None,
    control: Sequence[float] | None = None,
    *,
    estimate: float | None = None,
    log_estimate: float | None = None,
    se: float | None = None,
    interval: Sequence[float] | None = None,
    level: float = 0.95,
    measure: str | None = None,
    prior: Priors | None = None,
    intercept_prior: Prior | str | None = None,
    control_prior: Prior | str | None = None,
    better: str | None = None,
    mcid: float | None = None,
    mcid_ratio: float | None = None,
    baseline_risk: float | None = None,
    name: str = "treatment",
    seed: int = 1,
) -> Reanalysis:
    """Reanalyse a two-arm trial by numerical integration, so that probabilities have no Monte Carlo error.

    Parameters
    ----------
    treated, control : each arm's `(events, patients)`, its `(mean, sd, patients)`, or with `measure="IRR"`
        its `(events, time at risk)`.
    estimate, log_estimate : in place of the arms, a published effect, or the logarithm of a ratio.
    se, interval, level : its standard error (for a ratio, of the logarithm), or its interval and that
        interval's level, 0.95 by default.
    measure : counts give "OR"; means give "difference" (the default), "SMD" or "ROM", the ratio of means;
        rates give "IRR". An estimate may be any of these, or "RR", "HR", "ratio" or "RD".
    prior : a `Prior`; text such as "normal(0, 0.35)", which for a ratio is on the log scale; "skeptical",
        "non-informative", "enthusiastic" or "pessimistic"; or a list or dict of these. By default all four
        stances, or only the non-informative one when no important difference is given or the control
        arm's estimated risk cannot move by `mcid`.
    intercept_prior : for the average of the two arms' log odds, log rates or means. By default brms's
        student_t(3, 0, 2.5) for counts, Jeffreys's for rates, and flat for means.
    control_prior : in its place, a prior for the control arm, such as one from historical controls.
    better : "lower" or "higher". Events count as harms by default; for a difference in means it must be given.
    mcid : the minimal important difference, in risk (0.011 is 1.1 points) or in the outcome's units.
    mcid_ratio : the same as a ratio, such as 0.8.
    baseline_risk : a risk without treatment, to be taken as known. Without it, counts give absolute risks
        from the joint posterior of both arms.
    name : the treatment variable. The nodes are brms's: `b_<name>`, `b_Intercept` and `Intercept`.
    seed : for the independent draws that the Result also holds. No probability depends on it.
    """
    trial = read_trial(treated, control, measure, estimate, log_estimate, se, interval, level)
    question = Question.checked(
        trial.measure.code, better, baseline_risk, mcid, mcid_ratio, _control_risk(trial)
    )
    (question.at_control_risk() if _control_rules_out(trial, question) else question).check_answerable()
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][\w.]*", name) or name == "Intercept":
        raise InputError(f"name must be a variable's name, such as 'treatment', not {name!r}.")
    notes: list[str] = []
    if prior is None and question.is_joint and question.at_control_risk().rules_out_important_benefit:
        prior = "non-informative"
        notes.append(
            f"Only the non-informative prior is used. The other stances are scaled to the effect that moves "
            f"the control arm's estimated risk by mcid, and none gives {question.at_control_risk().mcid_words()}. "
            'Give priors of your own, such as prior="normal(0, 0.5)", or give mcid_ratio in place of mcid.'
        )
    priors = _named_priors(prior, question.at_control_risk(), trial)
    baseline = _baseline_prior(trial, intercept_prior, control_prior)
    model = two_arm_model_of(trial, baseline, control_prior is not None)
    likelihood = likelihood_of(trial, model)
    grids = [likelihood.posterior(each.mixture) for each in priors]

    rng, node = np.random.default_rng(seed := whole_number("seed", seed, minimum=0)), f"b_{name}"
    effects = [grid.quantile(rng.random((CHAINS, DRAWS))) for grid in grids]
    posterior = {node: np.stack(effects, axis=-1)}
    if model is not None:
        intercepts = [model.draw_intercepts(*pair, rng) for pair in zip(grids, effects, strict=True)]
        centred = np.stack(intercepts, axis=-1)
        posterior |= {"b_Intercept": centred - posterior[node] / 2, "Intercept": centred}
    names, several = [each.name for each in priors], len(priors) > 1
    elements = [f"{node}[{label}]" for label in names] if several else [node]
    fit = Reanalysis(
        posterior={key: draws if several else draws[:, :, 0] for key, draws in posterior.items()},
        labels={key: [names] for key in posterior if several},
        engine=ENGINE,
        model=model_text(trial, baseline, control_prior is not None, name),
        data={key: np.asarray(value, dtype=float) for key, value in to_row(trial).items()},
        settings={
            "name": name,
            "question": question.to_settings(),
            "priors": [each.to_settings() for each in priors],
            "baseline_prior": baseline.to_settings() if baseline else None,
            "baseline_on_control": control_prior is not None,
        },
        seed=seed,
        versions=versions(),
        notes=notes,
        extras=grid_extras(dict(zip(elements, grids, strict=True))),
    )
    fit._likelihood = likelihood
    return fit.checked() if mcid is not None else fit


def _control_risk(trial: Trial) -> float | None:
    if not (isinstance(trial, TwoArms) and isinstance(control := trial.control, Counts)):
        return None
    # No ratio moves a risk of 0 or 1, so there the mean under Jeffreys's prior stands in.
    return (control.events + control.has_zero_cell / 2) / (control.patients + control.has_zero_cell)


def _control_rules_out(trial: Trial, question: Question) -> bool:
    """Whether the control arm's count shows that its true risk has no room to move by `mcid`."""
    if not (isinstance(trial, TwoArms) and isinstance(control := trial.control, Counts) and question.mcid):
        return False
    movable = control.events if question.sign < 0 else control.patients - control.events
    needed = question.mcid * control.patients
    return needed - movable > _DECISIVE_SCORE * math.sqrt(needed * (1 - question.mcid))


def _named_priors(given: Priors | None, question: Question, trial: Trial) -> list[Prior]:
    if given is None:
        given = STANCES if question.has_mcid else "non-informative"
    listed = (
        given.values()
        if isinstance(given, Mapping)
        else given
        if isinstance(given, list | tuple)
        else [given]
    )
    if not 1 <= len(listed) <= MOST_PRIORS:
        raise InputError(f"Give from 1 to {MOST_PRIORS:,} priors, not {len(listed):,}.")
    priors = [effect_prior(each, question, trial.landmark) for each in listed]
    if isinstance(given, Mapping):
        priors = [each.named(name) for name, each in zip(given, priors, strict=True)]
    names = pd.Index([each.name for each in priors])
    if names.has_duplicates:
        raise InputError(
            f"Two priors are both called {names[names.duplicated()][0]!r}. Name them, in a dict or with .named()."
        )
    return priors


def _baseline_prior(
    trial: Trial, intercept_prior: Prior | str | None, control_prior: Prior | str | None = None
) -> Prior | None:
    if intercept_prior is not None and control_prior is not None:
        raise InputError("Give intercept_prior or control_prior, not both.")
    what, given = (
        ("intercept_prior", intercept_prior) if control_prior is None else ("control_prior", control_prior)
    )
    if isinstance(trial, Estimate) or not trial.has_baseline:
        if given is not None:
            raise InputError(
                f"{what} has no part here: an estimate of the {trial.measure.words} has no baseline."
            )
        return None
    if not isinstance(trial.control, Counts):
        return None if given is None else read_prior(given, what, None)
    if given is None:
        given = Prior(DEFAULT_INTERCEPT_PRIOR, source="The default of brms.")
    return read_prior(given, what, MEASURES["proportion"])
