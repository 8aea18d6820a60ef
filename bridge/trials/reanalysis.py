"""`reanalyse`: one published trial under one prior or several."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bridge.arrays import Floats
from bridge.display import Display
from bridge.errors import InputError, UnknownNameError, listing, suggestion, whole_number
from bridge.files import PathLike
from bridge.result.density import Density, Evaluation, Point, chosen_draws
from bridge.trials.effect import Effect
from bridge.trials.integrated import CHAINS, DRAWS, ENGINE, IntegratedResult, grid_extras, versions
from bridge.trials.likelihood import Likelihood, TwoArmModel
from bridge.trials.measures import MEASURES, Question
from bridge.trials.mixtures import Mixture
from bridge.trials.priors import STANCES, Prior, effect_prior, read_prior
from bridge.trials.sensitivity import predicted_estimate
from bridge.trials.trial import Counts, Estimate, Trial, TwoArms, read_trial, to_row, trial_from_row
from bridge.trials.wording import answers_table, model_text

DEFAULT_INTERCEPT_PRIOR = "student_t(3, 0, 2.5)"  # brms's, for a binomial model
CONFLICT_LEVEL = 0.05
MOST_PRIORS = 1000

type Priors = Prior | str | Sequence[Prior | str] | Mapping[str, Prior | str]


class Reanalysis(IntegratedResult):
    """The Result of `reanalyse`. With several priors, each node has one element for each."""

    kind = "reanalysis"

    @cached_property
    def trial(self) -> Trial:
        return trial_from_row({key: float(value) for key, value in self.data.items()}, self.question.measure)

    @cached_property
    def priors(self) -> dict[str, Prior]:
        """The priors of the effect, by name."""
        return {stored["name"]: Prior.from_settings(stored) for stored in self.settings["priors"]}

    @cached_property
    def two_arm_model(self) -> TwoArmModel | None:
        return _two_arm_model(self.trial, self.baseline_prior, self.settings["baseline_on_control"])

    @cached_property
    def _likelihood(self) -> Likelihood:
        return _likelihood(self.trial, self.two_arm_model)

    @property
    def _effect_node(self) -> str:
        return f"b_{self.settings['name']}"

    def _node(self, name: str) -> str:
        if f"b_{name}" in self.posterior:
            return f"b_{name}"
        return self._effect_node if name == "effect" else name

    def _prior_of(self, node: str) -> Mixture:
        return self.priors[self._chosen(None)].mixture

    def _chosen(self, prior: str | None) -> str:
        if prior in self.priors:
            return prior
        if prior is not None and self._node(str(prior)) != self._effect_node:
            raise UnknownNameError(f"There is no prior {prior!r}.{suggestion(str(prior), self.priors)}")
        if len(self.priors) > 1:
            raise InputError(f"Name one of the priors: {listing(map(repr, self.priors), most=12)}.")
        return next(iter(self.priors))

    def _element(self, prior: str) -> str:
        return self._effect_node if len(self.priors) == 1 else f"{self._effect_node}[{prior}]"

    def under(self, *priors: str) -> Reanalysis:
        """The analysis under only the named priors."""
        names = list(dict.fromkeys(map(self._chosen, priors or [None])))
        if len(self.priors) == 1:
            return self
        positions = [list(self.priors).index(name) for name in names]
        chosen = positions if len(names) > 1 else positions[0]
        part = replace(
            self,
            posterior={node: draws[:, :, chosen] for node, draws in self.posterior.items()},
            labels={node: [names] for node in self.posterior if len(names) > 1},
            settings=self.settings | {"priors": [self.settings["priors"][i] for i in positions]},
            notes=list(self.notes),
        )
        part.extras = grid_extras({part._element(name): self.grids[self._element(name)] for name in names})
        return part

    def effect(self, name: str | None = None, **options: Any) -> Effect:
        """The effect under the prior called `name`, which may be left out when there is only one.

        `options` replace the analysis's `mcid`, `mcid_ratio`, `baseline_risk` or `better`.
        """
        name = self._chosen(name)
        origin = f"the trial ({self.trial}) under the prior '{name}'"
        grid, question = self.grids[self._element(name)], self.question.revised(**options)
        return Effect(name, grid, question, origin, self.priors[name], lambda: self._likelihood)

    def table(self, prob: float = 0.95, **question: Any) -> pd.DataFrame:
        """One row for each prior: its mean and sd, then `Effect.answers`, then the p-value of conflict."""
        rows = []
        for name, prior in self.priors.items():
            effect = self.effect(name, **question)
            described = {"prior_mean": prior.mean, "prior_sd": prior.sd}
            rows.append(described | effect.answers(prob) | {"conflict": effect.conflict()})
        return pd.DataFrame(rows, pd.Index(list(self.priors), name="prior"))

    def prior_predictive(self) -> pd.DataFrame:
        """The estimate that each prior expects from a trial of this precision, and the one observed.

        All are on the reported scale. The estimate's sampling error is taken as normal, and for this check
        alone a trial with a zero cell has a half added to each.
        """
        estimate, se = self.trial.landmark
        if isinstance(self.trial, TwoArms) and not self.trial.has_zero_cell:
            estimate = self.trial.observed
        rows = [[*predicted_estimate(prior.mixture, se), estimate] for prior in self.priors.values()]
        columns = ["2.5%", "50%", "97.5%", "observed"]
        return pd.DataFrame(self.question.measure.reported(rows), list(self.priors), columns)

    def risk_grid(
        self, baseline_risks: ArrayLike | None = None, differences: ArrayLike | None = None
    ) -> pd.DataFrame:
        """`Effect.risk_grid` under every prior, with rows indexed by prior and difference."""
        grids = {name: self.effect(name).risk_grid(baseline_risks, differences) for name in self.priors}
        return pd.concat(grids, names=["prior"])

    def hypothesis(
        self, hypothesis: str | Sequence[str], *, alpha: float = 0.05, robust: bool = False
    ) -> pd.DataFrame:
        """Statements such as `"exp(effect) < 0.8"`, without Monte Carlo error, under each prior."""
        if len(self.priors) == 1:
            return super().hypothesis(hypothesis, alpha=alpha, robust=robust)
        tables = {n: self.under(n).hypothesis(hypothesis, alpha=alpha, robust=robust) for n in self.priors}
        return pd.concat(tables, names=["prior"]).droplevel(1)

    def plot(self, kind: str = "priors", names: Any = None, **options: Any) -> Any:
        """Draw the analysis.

        "priors" gives a panel of prior, likelihood and posterior for each prior in `names` (all by default),
        in one `ax` or one for each. The kinds of `Effect.plot` take the name of one prior.
        """
        from bridge.trials import plots

        if kind == "priors":
            chosen = self.priors if names is None else [names] if isinstance(names, str) else names
            return plots.prior_panels([self.effect(name) for name in chosen], **options)
        if kind in plots.EFFECT_PLOTS:
            # The heat map replaces the prior, so it is the same under each.
            first = next(iter(self.priors)) if kind == "sensitivity" else None
            return self.effect(names or first).plot(kind, **options)
        return super().plot(kind, names, **options)

    def report(self, path: PathLike, title: str = "Bayesian reanalysis") -> None:
        """Write a self-contained HTML report."""
        from bridge.report.reanalysis import write_report

        write_report(self, path, title)

    def density(self) -> _Density:
        return _Density(self.under())

    def cautions(self) -> list[str]:
        """The notes, and a sentence for each prior that the data contradict."""
        conflicts = {name: self.effect(name).conflict() for name in self.priors}
        return self.notes + [
            f"The data conflict with the prior '{name}' (p {'< 0.001' if p < 0.001 else f'= {p:.2g}'})."
            for name, p in conflicts.items()
            if p < CONFLICT_LEVEL
        ]

    def _display(self) -> Display:
        heading = f"Trial: {self.trial}.\n{self.question.describe()}"
        notes = [f"Note: {note}" for note in self.cautions()]
        return Display([heading, answers_table(self.table(), self.question), *notes])


class _Density:
    def __init__(self, fit: Reanalysis) -> None:
        self._fit = fit
        self.free = {node: np.ones((), bool) for node in fit if node != "b_Intercept"}

    def points(self, count: int, seed: int) -> list[dict[str, Floats]]:
        return chosen_draws(self._fit.posterior, count, seed)

    def other_forms(self) -> Iterator[Density]:
        return iter(())

    def evaluate(self, point: Point) -> Evaluation:
        fit, node = self._fit, self._fit._effect_node
        effect = np.asarray(point[node])
        prior = fit._prior_of(node).log_pdf(effect)
        if fit.two_arm_model is None:
            return Evaluation(float(prior + fit._likelihood.log(effect)), {})
        joint = fit.two_arm_model.log_joint(point["Intercept"], effect)
        return Evaluation(float(prior + joint), {"b_Intercept": point["Intercept"] - effect / 2})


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
    treated, control : each arm's `(events, patients)`, or its `(mean, sd, patients)`.
    estimate, log_estimate : in place of the arms, a published effect, or the logarithm of a ratio.
    se, interval, level : its standard error (for a ratio, of the logarithm), or its interval and that
        interval's level, 0.95 by default.
    measure : what the estimate is: "OR", "RR", "HR", "ratio", "RD" or "difference".
    prior : a `Prior`; text such as "normal(0, 0.35)", which for a ratio is on the log scale; "skeptical",
        "non-informative", "enthusiastic" or "pessimistic"; or a list or dict of these. By default all four
        stances, or only the non-informative one when no important difference is given.
    intercept_prior : for the average of the two arms' log odds or means. By default brms's
        student_t(3, 0, 2.5) for counts, and flat for means.
    control_prior : in its place, a prior for the control arm, such as one from historical controls.
    better : "lower" or "higher". Events count as harms by default; for a difference in means it must be given.
    mcid : the minimal important difference, in risk (0.011 is 1.1 points) or in the outcome's units.
    mcid_ratio : the same as a ratio, such as 0.8.
    baseline_risk : the risk without treatment; by default that of the control arm.
    name : the treatment variable. The nodes are brms's: `b_<name>`, `b_Intercept` and `Intercept`.
    seed : for the independent draws that the Result also holds. No probability depends on it.
    """
    trial = read_trial(treated, control, measure, estimate, log_estimate, se, interval, level)
    notes: list[str] = []
    if baseline_risk is None and isinstance(trial, TwoArms) and isinstance(trial.control, Counts):
        baseline_risk = _control_risk(trial.control, notes)
    question = Question.checked(trial.measure.code, better, baseline_risk, mcid, mcid_ratio)
    question.check_answerable()
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][\w.]*", name) or name == "Intercept":
        raise InputError(f"name must be a variable's name, such as 'treatment', not {name!r}.")
    priors = _named_priors(prior, question, trial)
    baseline = _baseline_prior(trial, intercept_prior, control_prior)
    model = _two_arm_model(trial, baseline, control_prior is not None)
    likelihood = _likelihood(trial, model)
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


def _control_risk(control: Counts, notes: list[str]) -> float:
    if not control.has_zero_cell:
        return control.events / control.patients
    risk = (control.events + 0.5) / (control.patients + 1)
    notes.append(
        f"The control arm's risk is {control}, from which no ratio gives a difference. Absolute risks use "
        f"{100 * risk:.3g}%, its mean under Jeffreys's prior; give baseline_risk to choose another."
    )
    return risk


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
    if isinstance(trial, Estimate):
        if given is not None:
            raise InputError(f"{what} needs the arms' own results. An estimate has no baseline.")
        return None
    if not isinstance(trial.control, Counts):
        return None if given is None else read_prior(given, what, None)
    if given is None:
        given = Prior(DEFAULT_INTERCEPT_PRIOR, source="The default of brms.")
    return read_prior(given, what, MEASURES["proportion"])


def _two_arm_model(trial: Trial, baseline: Prior | None, on_control: bool) -> TwoArmModel | None:
    if isinstance(trial, Estimate):
        return None
    return TwoArmModel(trial, baseline.mixture if baseline else None, on_control)


def _likelihood(trial: Trial, model: TwoArmModel | None) -> Likelihood:
    if model is not None:
        return model.likelihood()
    return Likelihood.normal(trial.landmark)
