"""`trial_cea()`: from a table of patients to the posterior of each arm's mean effect and cost."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from bridge.arguments import as_list
from bridge.data.tables import read_table
from bridge.errors import BridgeWarning, InputError, UnsupportedError
from bridge.fitting.bugs_fit import BugsFit
from bridge.fitting.jags import jags
from bridge.result.result import Result
from bridge.syntax.source import Source
from bridge.trial_economics.arm_means import arm_means, means_of_missing
from bridge.trial_economics.comparison import TrialModels
from bridge.trial_economics.fit import TrialFit
from bridge.trial_economics.model_text import ModelText
from bridge.trial_economics.patients import Patients
from bridge.trial_economics.specification import Specification

_JAGS_ITERATIONS = 10_000  # it mixes more slowly than Stan


def trial_cea(
    data: Any,
    effect: str,
    cost: str,
    arm: str,
    *,
    effect_family: str | Sequence[str] = "normal",
    cost_family: str | Sequence[str] = "normal",
    families: Sequence[tuple[str, str]] | None = None,
    covariates: str | Sequence[str] = (),
    cluster: str | None = None,
    effect_max: float | None = None,
    hurdles: bool = True,
    priors: Mapping[str, str] | None = None,
    engine: str | None = None,
    **sampling: Any,
) -> Any:
    """Model a trial's effects, then its costs given effects. Returns a TrialFit, or TrialModels for several.

    Parameters
    ----------
    data : a table with a row for each patient, or its path. Missing values are modelled, never dropped.
    effect, cost, arm : the names of those columns.
    effect_family : "normal", "beta", "gamma" (of the shortfall from `effect_max`) or "bernoulli".
    cost_family : "normal", "gamma" or "lognormal". Lists of families give every combination.
    families : in place of those two, the pairs to compare, as in [("normal", "normal"), ("beta", "gamma")].
    covariates : baseline columns to adjust for. Text and two-valued columns are categories.
    cluster : the column of centres or clusters.
    effect_max : the most that the effect can be; 1 by default, where no effect is larger.
    hurdles : model zero costs and effects at the maximum as point masses, where there are any.
    priors : JAGS distributions by parameter, such as {"slope": "dnorm(0, 1)"}; see `prior_summary`.
    engine : as in `jags`. By default "stan", or "jags" for a model that Stan cannot run.
    sampling : `seed`, `n_chains`, `n_iter`, `n_burnin`, `n_thin`, `control`, `cores` and `progress`, as in `jags`.
    """
    patients = Patients.read(read_table(data), effect, cost, arm, as_list(covariates), cluster)
    if families is not None and (effect_family, cost_family) != ("normal", "normal"):
        raise InputError("Give either families, or effect_family and cost_family.")
    pairs = list(
        itertools.product(as_list(effect_family), as_list(cost_family)) if families is None else families
    )
    if not pairs or any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
        raise InputError('families is a list of pairs, such as [("normal", "normal"), ("beta", "gamma")].')
    specifications = [
        Specification.chosen(patients, pair[0], pair[1], effect_max, hurdles)
        for pair in dict.fromkeys(map(tuple, pairs))
    ]
    texts = [ModelText(specification, priors or {}) for specification in specifications]
    fits = {text.specification.name: _fit(text, engine, sampling) for text in texts}
    return TrialModels(fits) if len(fits) > 1 else next(iter(fits.values()))


def _sample(text: ModelText, engine: str | None, sampling: Mapping[str, Any]) -> BugsFit:
    def on(chosen: str) -> BugsFit:
        defaults: dict[str, Any] = {"n_iter": _JAGS_ITERATIONS} if chosen in ("jags", "r") else {}
        with warnings.catch_warnings(
            action="ignore", category=BridgeWarning
        ):  # the finished fit speaks for itself
            nodes = [*text.labels, *text.imputed]
            return jags(
                text.data,
                text.inits,
                nodes,
                Source(text.text, "trial model"),
                engine=chosen,
                **defaults | dict(sampling),
            )

    try:
        return on(engine or "stan")
    except UnsupportedError:
        if engine is not None:
            raise
        sampling = {name: value for name, value in sampling.items() if name != "control"}
        return on("jags")


def _fit(text: ModelText, engine: str | None, sampling: Mapping[str, Any]) -> TrialFit:
    specification, run = text.specification, _sample(text, engine, sampling)
    draws = {name: run[name].reshape(len(run[name]), -1) for name in run}
    means, leading = arm_means(specification, draws), (run.n_chains, run.n_draws)
    posterior = {
        node: values.reshape(*leading, -1) for node, values in zip(("mu_e", "mu_c"), means, strict=True)
    }
    posterior |= {
        name: np.reshape(run.posterior[name], (*leading, *(len(axis or ()) for axis in axes)))
        for name, axes in text.labels.items()
    }
    record, columns = specification.patients.record()
    record["model"] = {field.name: getattr(specification, field.name) for field in fields(specification)[1:]}
    stored = {field.name: getattr(run, field.name) for field in fields(Result)}
    stored |= {
        "posterior": posterior | {"deviance": run.posterior["deviance"]},
        "labels": {node: [specification.patients.arms] for node in ("mu_e", "mu_c")}
        | {n: axes for n, axes in text.labels.items() if axes},
        "settings": run.settings | {"trial": record | {"priors": text.priors}},
        "notes": [*specification.patients.notes, *(note for note in run.notes if note not in run.problems())],
        "extras": run.extras
        | columns
        | {"means_at_random": means, "means_of_missing": means_of_missing(specification, draws)},
    }
    return TrialFit(**stored).checked()
