"""The Result of `reanalyse`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bridge.arguments import as_list
from bridge.arrays import Floats
from bridge.display import Display
from bridge.errors import InputError, UnknownNameError, listing, suggestion
from bridge.files import PathLike
from bridge.result.density import Density, Evaluation, Point, chosen_draws
from bridge.trials.absolute import IntegratedArms
from bridge.trials.effect import Effect
from bridge.trials.integrated import IntegratedResult, grid_extras
from bridge.trials.likelihood import Likelihood, TwoArmModel
from bridge.trials.mixtures import Mixture
from bridge.trials.priors import Prior
from bridge.trials.ratio_of_means import means_of_ratio, ratio_likelihood
from bridge.trials.sensitivity import predicted_estimate
from bridge.trials.trial import Estimate, Rate, Trial, TwoArms, trial_from_row
from bridge.trials.wording import answers_table

CONFLICT_LEVEL = 0.05
_ZERO_CELL = (
    "An arm has no events, or nothing but events, so the answers lean on the priors. "
    "A very wide prior overstates the effect here: try one that holds only plausible ratios."
)
_HALF_EVENT = (
    "An arm has no events, so the answers lean on the priors. Its rate comes from the default prior of the "
    "intercept, which acts as half an event in each arm: try a control_prior that holds only plausible rates."
)
_NO_EVENTS = (
    "Neither arm has an event, so the trial says nothing of the ratio by itself. "
    "The answers come from the priors and the times at risk."
)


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
        return two_arm_model_of(self.trial, self.baseline_prior, self.settings["baseline_on_control"])

    @cached_property
    def _likelihood(self) -> Likelihood:
        return likelihood_of(self.trial, self.two_arm_model)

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
        model = self.two_arm_model
        arms = IntegratedArms(model, grid) if model and question.measure.is_of_events else None
        return Effect(name, grid, question, origin, self.priors[name], lambda: self._likelihood, arms=arms)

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
        if means_of_ratio(self.trial):
            se = self._likelihood.landmark.width  # the delta method's has no bound as a mean nears zero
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
            chosen = self.priors if names is None else as_list(names)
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
        """The notes, and a sentence for a zero cell and for each prior that the data contradict."""
        conflicts = {name: self.effect(name).conflict() for name in self.priors}
        return (
            self.notes
            + self._zero_cell_notes()
            + [
                f"The data conflict with the prior '{name}' (p {'< 0.001' if p < 0.001 else f'= {p:.2g}'})."
                for name, p in conflicts.items()
                if p < CONFLICT_LEVEL
            ]
        )

    def _zero_cell_notes(self) -> list[str]:
        trial = self.trial
        if not (isinstance(trial, TwoArms) and trial.has_zero_cell):
            return []
        if not isinstance(trial.control, Rate):
            return [_ZERO_CELL]
        is_empty = trial.treated.has_zero_cell and trial.control.has_zero_cell
        return [_ZERO_CELL if self.baseline_prior else _HALF_EVENT] + [_NO_EVENTS] * is_empty

    def display(self) -> Display:
        heading = f"Trial: {self.trial}.\n{self.question.describe()}"
        notes = [f"Note: {note}" for note in self.cautions()]
        return Display([heading, answers_table(self.table(), self.question), *notes])


class _Density(Density):
    def __init__(self, fit: Reanalysis) -> None:
        self._fit = fit
        self.free = {node: np.ones((), bool) for node in fit if node != "b_Intercept"}

    def points(self, count: int, seed: int) -> list[dict[str, Floats]]:
        return chosen_draws(self._fit.posterior, count, seed)

    def evaluate(self, point: Point) -> Evaluation:
        fit, node = self._fit, self._fit._effect_node
        effect = np.asarray(point[node])
        prior = fit._prior_of(node).log_pdf(effect)
        if fit.two_arm_model is None:
            return Evaluation(float(prior + fit._likelihood.log(effect)), {})
        joint = fit.two_arm_model.log_joint(point["Intercept"], effect)
        return Evaluation(float(prior + joint), {"b_Intercept": point["Intercept"] - effect / 2})


def two_arm_model_of(trial: Trial, baseline: Prior | None, on_control: bool) -> TwoArmModel | None:
    if isinstance(trial, Estimate) or not trial.has_baseline:
        return None
    if baseline is None and isinstance(trial.treated, Rate) and isinstance(trial.control, Rate):
        # Jeffreys's prior, exp(intercept), acts as half an event in each arm. A flat one would take an arm
        # with no events as proof that its rate is nil.
        treated, control = (Rate(arm.events + 0.5, arm.time) for arm in (trial.treated, trial.control))
        trial = TwoArms(treated, control, trial.measure)
    return TwoArmModel(trial, baseline.mixture if baseline else None, on_control)


def likelihood_of(trial: Trial, model: TwoArmModel | None) -> Likelihood:
    if model is not None:
        return model.likelihood()
    if means := means_of_ratio(trial):
        return ratio_likelihood(*means)
    return Likelihood.normal(trial.landmark)
