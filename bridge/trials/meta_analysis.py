"""`meta_analysis`: earlier studies pooled, so that they can become a prior."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bridge.display import Display, number
from bridge.errors import InputError, UnknownNameError, check_choice, suggestion, whole_number
from bridge.trials.distributions import Distribution, Grid, Sample
from bridge.trials.effect import Effect
from bridge.trials.integrated import CHAINS, DRAWS, ENGINE, IntegratedResult, grid_extras, versions
from bridge.trials.kernels import FAMILIES, parse_kernel
from bridge.trials.likelihood import Likelihood
from bridge.trials.measures import MEASURES, Measure, Question
from bridge.trials.mixtures import Mixture
from bridge.trials.numerics import Landmark
from bridge.trials.pooling import RandomEffects, common_likelihood
from bridge.trials.priors import Prior, effect_prior, read_prior
from bridge.trials.study_effects import StudyEffect, study_effect
from bridge.trials.study_table import StudyTable
from bridge.trials.trial import Counts, Study, TwoArms, to_row, trial_from_row
from bridge.trials.wording import percent, with_interval

_NODES = {"pooled": "mu", "predictive": "theta_new"}
_VAGUE_LOG_ODDS = "normal(0, 10)"


class MetaAnalysis(IntegratedResult):
    """The Result of `meta_analysis`.

    Its nodes are on the analysis scale: the pooled effect `mu` and, with random effects, the heterogeneity
    sd `tau`, each study's effect `theta[study]` and the effect in a new study, `theta_new`.
    """

    kind = "meta_analysis"

    @cached_property
    def studies(self) -> dict[str, Study]:
        rows = pd.DataFrame(self.data).to_dict("records")
        return {
            label: Counts(row["events"], row["patients"])
            if "events" in row
            else trial_from_row({str(key): value for key, value in row.items()}, self.question.measure)
            for label, row in zip(self.settings["studies"], rows, strict=True)
        }

    @cached_property
    def prior(self) -> Prior:
        """Of the pooled effect."""
        return Prior.from_settings(self.settings["prior"])

    @property
    def is_random(self) -> bool:
        return "tau" in self.posterior

    @cached_property
    def _study_effects(self) -> list[StudyEffect]:
        return _study_effects(self.studies, self.baseline_prior)

    @cached_property
    def _likelihood(self) -> Likelihood:
        if not self.is_random:
            return common_likelihood(self._study_effects)
        return _random_effects(self._study_effects, self.prior, self.settings["tau_prior"]).likelihood

    def _node(self, name: str) -> str:
        return _NODES.get(name, name)

    def _prior_of(self, node: str) -> Mixture | None:
        return self.prior.mixture if node == "mu" else None

    def effect(self, name: str | None = None, **options: Any) -> Effect:
        """The "pooled" effect (the default), the "predictive" effect in a new study, or a study's own.

        `options` replace the analysis's `mcid`, `mcid_ratio`, `baseline_risk` or `better`.
        """
        question, node = self.question.revised(**options), self._node(name or "pooled")
        analysis = f"a {self._described()}"
        if node == "mu":
            origin, grid = f"the pooled effect in {analysis}", self.grids["mu"]
            return Effect("meta-analysis", grid, question, origin, self.prior, lambda: self._likelihood)
        if not self.is_random:
            raise InputError(f'A fixed-effect analysis has one effect, "pooled", and so no {name!r}.')
        if node == "theta_new":
            origin = f"the effect in a new study, as predicted by {analysis}"
            return Effect("predictive", self._distribution(node), question, origin)
        if name not in self.studies:
            raise UnknownNameError(
                f"There is no effect {name!r}.{suggestion(str(name), [*_NODES, *self.studies])}"
            )
        return Effect(
            name, self._shrunken(name), question, f"the effect in study '{name}', within {analysis}"
        )

    def _shrunken(self, label: str) -> Distribution:
        grid = self.grids.get(f"theta[{label}]")
        return grid or Sample(self["theta"][:, self.settings["studies"].index(label)], self.n_chains)

    def rows(self) -> list[tuple[str, Distribution]]:
        """What a forest plot shows: the studies, then the pooled and predictive effects.

        Random effects give each study's effect in the light of the others. With a fixed effect that would
        be the pooled one, so each study stands alone under the prior.
        """
        if self.is_random:
            studies = [self._shrunken(label) for label in self.studies]
        else:
            studies = [study.likelihood.posterior(self.prior.mixture) for study in self._study_effects]
        overall = [
            (name, self._distribution(node)) for name, node in _NODES.items() if node in self.posterior
        ]
        return [*zip(self.studies, studies, strict=True), *overall]

    def table(self, prob: float = 0.95, **question: Any) -> pd.DataFrame:
        """`Effect.answers` for each of `rows`."""
        asked, rows = self.question.revised(**question), self.rows()
        answers = [Effect(name, distribution, asked, "").answers(prob) for name, distribution in rows]
        return pd.DataFrame(answers, [name for name, _ in rows])

    def plot(self, kind: str = "studies", names: Any = None, **options: Any) -> Any:
        """Draw the forest of densities ("studies", which takes `ax`), or a plot that any Result has."""
        if kind != "studies":
            return super().plot(kind, names, **options)
        from bridge.trials.plots import forest

        return forest(self.rows(), len(self.studies), self.question.measure, **options)

    def _described(self) -> str:
        count = len(self.studies)
        effects = "random-effects" if self.is_random else "fixed-effect"
        return f"{effects} meta-analysis of {count} {'study' if count == 1 else 'studies'}"

    def _display(self) -> Display:
        answers, measure = self.table(), self.question.measure
        estimates = [with_interval(*row) for row in answers[["median", "lower", "upper"]].to_numpy()]
        table = pd.DataFrame({f"{measure.words} (95% CrI)": estimates}, answers.index)
        if "p_benefit" in answers:
            table["P(benefit)"] = list(map(percent, answers["p_benefit"]))
        mu = self.grids["mu"]
        lines = [f"Pooled {measure.analysis_words}: mean {number(mu.mean, 3)}, sd {number(mu.sd, 3)}."]
        priors = [f"mu ~ {self.prior.text}"]
        if self.is_random:
            lines.append(
                f"Heterogeneity sd: {with_interval(*self.grids['tau'].quantile([0.5, 0.025, 0.975]))}."
            )
            priors.append(f"tau ~ {self.settings['tau_prior']}")
        if self.baseline_prior:
            priors.append(f"each intercept ~ {self.baseline_prior.text}")
        lines += [f"Priors: {'; '.join(priors)}.", *(f"Note: {note}" for note in self.notes)]
        heading = f"{self._described().capitalize()}. {self.question.describe()}".strip()
        return Display([heading, table, "\n".join(lines)])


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
    """Pool studies by numerical integration. Counts have a binomial likelihood, so zero cells need no correction.

    Parameters
    ----------
    data : a table, or the path of one. The arguments from `treated` to `interval` name its columns.
    treated, control : for one row a study, each arm's `(events, patients)` or `(mean, sd, patients)`.
    outcome, arm : for one row an arm, those columns and the column of arms; `treated` is then the treated
        arm's label. `outcome` alone pools the proportions in single arms, such as historical controls.
    estimate, log_estimate, se, interval, level, measure : published effects, as in `reanalyse`.
    study : the column of labels; by default the one called "study", if there is one.
    effects : "random" (the default) or "fixed".
    prior : for the pooled effect; normal(0, 10) for a log ratio or log odds, and otherwise very wide.
    tau_prior : for the heterogeneity sd, such as "half_cauchy(0.5)" or brms's "cauchy(0, 0.5)". The default
        is half_normal(0.5) for a log ratio, half_normal(1) for log odds, and for a difference a half-Cauchy
        whose median is the studies' typical standard error.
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
    elif given == {"outcome"} and measure in (None, "proportion"):
        studies = table.single_arms(outcome)
    elif given and given <= published.keys():
        studies = table.estimates(measure, level, **published)
    else:
        raise InputError(
            "Name the table's columns in one of four ways: treated and control; outcome, arm and treated; "
            "outcome alone, for proportions; or an estimate with its se or interval."
        )
    first = next(iter(studies.values()))
    scale = MEASURES["proportion"] if isinstance(first, Counts) else first.measure
    asked = Question.checked(scale.code).revised(**question)
    baseline = _baseline_prior(first, intercept_prior)
    parts = _study_effects(studies, baseline)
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
        pooling = _random_effects(parts, mu_prior, tau_prior)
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


def _study_effects(studies: dict[str, Study], baseline: Prior | None) -> list[StudyEffect]:
    return [study_effect(study, baseline.mixture if baseline else None) for study in studies.values()]


def _baseline_prior(study: Study, given: Prior | str | None) -> Prior | None:
    if isinstance(study, TwoArms) and isinstance(study.control, Counts):
        return read_prior(
            _VAGUE_LOG_ODDS if given is None else given, "intercept_prior", MEASURES["proportion"]
        )
    if given is not None:
        raise InputError("intercept_prior is for studies with counts in two arms.")
    return None


def _default_tau_prior(measure: Measure, marks: list[Landmark]) -> str:
    if not measure.is_difference:
        return "half_normal(0.5)" if measure.is_ratio else "half_normal(1)"
    return f"half_cauchy({math.sqrt(len(marks) / sum(mark.width**-2 for mark in marks)):.3g})"


def _random_effects(studies: list[StudyEffect], prior: Prior, tau_prior: object) -> RandomEffects:
    if not isinstance(tau_prior, str):
        raise InputError(f'tau_prior is text such as "half_normal(0.5)", not {tau_prior!r}.')
    kernel = parse_kernel(tau_prior, "tau_prior", FAMILIES)
    if kernel.family == "uniform" and kernel.location + kernel.scale <= 0:
        raise InputError(f"tau_prior is for a standard deviation, but {tau_prior} has no values above zero.")
    return RandomEffects(studies, prior.mixture, kernel)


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
    if baseline is None:
        return "estimate ~ normal(theta[study], se)"
    return (
        "events ~ binomial_logit(patients, intercept[study] +/- theta[study] / 2)  // + treated, - control\n"
        f"intercept[study] ~ {baseline.text}"
    )
