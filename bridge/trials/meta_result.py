"""The Result of `meta_analysis`."""

from functools import cached_property
from typing import Any

import pandas as pd

from bridge.display import Display, number
from bridge.errors import InputError, UnknownNameError, suggestion
from bridge.trials.distributions import Distribution, Sample
from bridge.trials.effect import Effect
from bridge.trials.integrated import IntegratedResult
from bridge.trials.kernels import FAMILIES, parse_kernel
from bridge.trials.likelihood import Likelihood
from bridge.trials.mixtures import Mixture
from bridge.trials.pooling import RandomEffects, common_likelihood
from bridge.trials.priors import Prior
from bridge.trials.study_effects import StudyEffect, study_effect
from bridge.trials.trial import Counts, Study, trial_from_row
from bridge.trials.wording import percent, with_interval

_NODES = {"pooled": "mu", "predictive": "theta_new"}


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
        return study_effects_of(self.studies, self.baseline_prior)

    @cached_property
    def _likelihood(self) -> Likelihood:
        if not self.is_random:
            return common_likelihood(self._study_effects)
        return random_effects_of(self._study_effects, self.prior, self.settings["tau_prior"]).likelihood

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

    def display(self) -> Display:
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


def study_effects_of(studies: dict[str, Study], baseline: Prior | None) -> list[StudyEffect]:
    return [study_effect(study, baseline.mixture if baseline else None) for study in studies.values()]


def random_effects_of(studies: list[StudyEffect], prior: Prior, tau_prior: object) -> RandomEffects:
    if not isinstance(tau_prior, str):
        raise InputError(f'tau_prior is text such as "half_normal(0.5)", not {tau_prior!r}.')
    kernel = parse_kernel(tau_prior, "tau_prior", FAMILIES)
    if kernel.family == "uniform" and kernel.location + kernel.scale <= 0:
        raise InputError(f"tau_prior is for a standard deviation, but {tau_prior} has no values above zero.")
    return RandomEffects(studies, prior.mixture, kernel)
