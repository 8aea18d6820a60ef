"""`Effect`: the posterior of a treatment effect, and the clinical questions that it answers."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bridge.arguments import check_choice, whole_number
from bridge.arrays import Floats
from bridge.display import Display, Shown, number
from bridge.errors import InputError, warn
from bridge.trials import checks, sensitivity
from bridge.trials.absolute import IntegratedArms, SampledArms, Surface, chances_of_change
from bridge.trials.distributions import Distribution, Sample, interval
from bridge.trials.likelihood import Likelihood
from bridge.trials.mixtures import fit_normals, largest_gap
from bridge.trials.priors import Prior
from bridge.trials.question import Question

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bridge.result.result import Result

_MOST_FITTED_COMPONENTS = 6
_GOOD_FIT, _POOR_FIT = 0.005, 0.05  # the largest error in a probability
_MOST_GRID_CELLS = 10**7


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Shown):
    """The posterior of a treatment effect, and the clinical questions that it answers.

    Get one from `result.effect()`. Methods that take `**question` accept `mcid`, `mcid_ratio`,
    `baseline_risk` and `better`, which replace those given there. Probabilities are proportions.

    Attributes
    ----------
    prior : the prior of the effect, where it is known.
    fit : the run whose draws these are, if they were sampled.
    arms : the joint posterior of both arms, where the control arm's risk or rate is estimated too.
    """

    name: str
    distribution: Distribution
    question: Question
    origin: str
    prior: Prior | None = None
    likelihood: Callable[[], Likelihood] | None = None
    fit: Result | None = None
    arms: IntegratedArms | SampledArms | None = None

    def given(self, **question: Any) -> Effect:
        """The same posterior under another question, such as another `baseline_risk`."""
        return replace(self, question=self.question.revised(**question)) if question else self

    @property
    def mean(self) -> float:
        """On the analysis scale, which for a ratio is its logarithm."""
        return self.distribution.mean

    @property
    def sd(self) -> float:
        """On the analysis scale."""
        return self.distribution.sd

    @property
    def median(self) -> float:
        """On the reported scale: a ratio, a difference or a proportion."""
        return float(self.question.measure.reported(self.distribution.quantile(0.5)))

    def interval(self, prob: float = 0.95) -> tuple[float, float]:
        """The equal-tailed credible interval, on the reported scale."""
        lower, upper = self.question.measure.reported(interval(self.distribution, prob)).tolist()
        return lower, upper

    def estimate(self, prob: float = 0.95) -> pd.Series[float]:
        """The mean, sd, median and interval on the reported scale."""
        measure = self.question.measure
        return _summary(self.distribution, measure.reported, prob, measure.words)

    def prob_below(self, value: float) -> float:
        """The probability of an effect below `value`, on the reported scale: a ratio, not its logarithm."""
        return float(self.distribution.below(self.question.measure.analysed("the value", value)))

    def prob_above(self, value: float) -> float:
        """The probability of an effect above `value`, on the reported scale."""
        return float(self.distribution.above(self.question.measure.analysed("the value", value)))

    def beyond(self, limits: ArrayLike, side: int) -> Floats:
        """The probability of lying above (`side` 1) or below (-1) each limit on the analysis scale."""
        return _beyond(self.distribution, limits, side)

    def _claim(self, claim: str, question: dict[str, Any]) -> float:
        asked = self.given(**question).question
        if self.arms and (margin := asked.joint_margin(claim)):
            return float(_beyond(self.arms.change, *margin))
        return float(self.beyond(*sensitivity.claim_region(asked, claim)))

    def _region(self, claim: str) -> sensitivity.Region:
        if isinstance(self.arms, IntegratedArms) and (margin := self.question.joint_margin(claim)):
            return sensitivity.Chances(*chances_of_change(self.arms.model, *margin))
        return sensitivity.claim_region(self.question, claim)

    def prob_reduction_beyond(self, differences: ArrayLike) -> Floats:
        """The probability of a risk reduction beyond each difference, which is a proportion."""
        gains, sign = self.question.grid(None, differences)[1], self.question.sign
        if self.arms and self.question.is_joint:
            return _beyond(self.arms.change, sign * gains, sign)
        return self.beyond(self.question.effect_for(gains), sign)

    def prob_benefit(self, **question: Any) -> float:
        """The probability of any benefit."""
        return self._claim("benefit", question)

    def prob_harm(self, **question: Any) -> float:
        """The probability of any harm."""
        return self._claim("harm", question)

    def prob_important_benefit(self, **question: Any) -> float:
        """The probability of a benefit beyond the minimal important difference."""
        return self._claim("important benefit", question)

    def prob_important_harm(self, **question: Any) -> float:
        """The probability of a harm beyond the minimal important difference."""
        return self._claim("important harm", question)

    def prob_equivalence(self, **question: Any) -> float:
        """The probability of practical equivalence: neither an important benefit nor an important harm."""
        return max(0.0, 1 - self.prob_important_benefit(**question) - self.prob_important_harm(**question))

    def risk_reduction(self, baseline_risk: float | None = None, *, prob: float = 0.95) -> pd.Series[float]:
        """The absolute change in risk, as a proportion; positive is in the better direction.

        It allows for uncertainty in the control arm's risk, unless a `baseline_risk` is given.
        """
        asked = self.given(baseline_risk=baseline_risk).question
        if self.arms and asked.is_joint:
            return _summary(self.arms.change, lambda change: asked.sign * change, prob, "risk reduction")
        return _summary(self.distribution, asked.gain_from, prob, "risk reduction")

    def rate_reduction(self, *, prob: float = 0.95) -> pd.Series[float]:
        """The absolute change in events for each unit of time at risk; positive is in the better direction."""
        if not (self.arms and self.question.measure.code == "IRR"):
            raise InputError("A rate reduction needs a reanalysis of each arm's events and time at risk.")
        return _summary(self.arms.change, lambda change: self.question.sign * change, prob, "rate reduction")

    def nnt(self, baseline_risk: float | None = None, *, prob: float = 0.95) -> pd.Series[float]:
        """The number needed to treat, at the median risk reduction and at each end of its interval.

        A negative number is a number needed to harm. Between ends of opposite sign the interval runs
        through infinity (Altman 1998).
        """
        gains = self.risk_reduction(baseline_risk, prob=prob)[["median", "upper", "lower"]]
        return (1 / gains).set_axis(["median", "best", "worst"]).rename("number needed to treat")

    def risk_grid(
        self, baseline_risks: ArrayLike | None = None, differences: ArrayLike | None = None
    ) -> pd.DataFrame:
        """The probability of a risk reduction beyond each difference (rows), at each baseline risk (columns).

        By default the risks run from 1% to 10% and the differences from 0 to 5 points, scaled for a rarer or
        commoner event. A reduction as large as the risk itself has probability 0.
        """
        risks, gains = self.question.grid(baseline_risks, differences)
        if len(risks) * len(gains) > _MOST_GRID_CELLS:
            raise InputError(f"The grid has more than the limit of {_MOST_GRID_CELLS:,} cells.")
        limits = [replace(self.question, baseline_risk=risk).effect_for(gains) for risk in risks.tolist()]
        return pd.DataFrame(
            self.beyond(np.column_stack(limits), self.question.sign),
            pd.Index(gains, name="difference"),
            pd.Index(risks, name="baseline_risk"),
        )

    def data_alone(self) -> Likelihood:
        if self.likelihood is None:
            raise InputError(
                f"This needs the prior that {self.name} was fitted with. Give it as "
                '.effect(..., prior="normal(0, 10)"), or prior="flat".'
            )
        return self.likelihood()

    def conflict(self) -> float:
        """A two-sided p-value for the data under the prior. A small one says that they disagree."""
        likelihood = self.data_alone()
        return 1.0 if self.prior is None else sensitivity.conflict_p_value(likelihood, self.prior.mixture)

    def tipping_point(
        self, probability: float = 0.95, claim: str = "benefit", **question: Any
    ) -> sensitivity.TippingPoint:
        """How skeptical a prior must be to bring the probability of a claim below `probability`.

        `claim` is "benefit", "important benefit", "harm" or "important harm".
        """
        asked = self.given(**question)
        return sensitivity.tipping_point(
            self.data_alone(), asked.question, claim, asked._region(claim), probability
        )

    def sensitivity(
        self, means: ArrayLike | None = None, sds: ArrayLike | None = None, claim: str = "benefit"
    ) -> pd.DataFrame:
        """The probability of a claim under normal priors of each sd (rows) and mean (columns).

        Both are on the analysis scale, and by default span what matters for these data.
        """
        likelihood = self.data_alone()
        centre, width = likelihood.landmark
        reach = 1.5 * abs(centre) + 2 * width
        across = (
            np.linspace(-reach, reach, 41) if means is None else checks.each(checks.finite, "mean", means)
        )
        down = (
            np.geomspace(width / 5, 3 * reach, 41) if sds is None else checks.each(checks.positive, "sd", sds)
        )
        mean, sd = (values.ravel() for values in np.meshgrid(across, down))
        found = sensitivity.probability_under_normals(likelihood, mean, sd, self._region(claim))
        return pd.DataFrame(
            found.reshape(len(down), -1), pd.Index(down, name="prior sd"), pd.Index(across, name="prior mean")
        )

    def as_prior(self, components: int | str = 1, *, robust: float = 0, name: str | None = None) -> Prior:
        """This posterior as the next prior.

        Parameters
        ----------
        components : 1 gives the normal with the same mean and sd, and more a fitted mixture of normals.
            "auto" takes the fewest that get every probability right to half a point, up to 6.
        robust : the weight of a vague component; see `Prior.robust`.
        name : its label in tables and plots.
        """
        most = _MOST_FITTED_COMPONENTS
        counts = (
            range(1, most + 1) if components == "auto" else [whole_number("components", components, 1, most)]
        )
        noise = 1 / math.sqrt(len(self.distribution.x)) if isinstance(self.distribution, Sample) else 0
        for count in counts:
            mixture = fit_normals(self.distribution, count)
            if (gap := largest_gap(mixture, self.distribution) - noise) < _GOOD_FIT:
                break
        form = "a normal" if count == 1 else f"a mixture of {count} normals"
        if gap > _POOR_FIT:
            warn(
                f"As {form}, this posterior's probabilities are off by up to {100 * gap:.0f} points. "
                'as_prior(components="auto") follows it more closely.'
            )
        source = f"From {self.origin}, as {form}."
        prior = Prior(mixture, measure=self.question.measure.code, name=name or self.name, source=source)
        return prior.robust(robust).named(name or f"robust {self.name}") if robust else prior

    def answers(self, prob: float = 0.95) -> dict[str, float]:
        """Every headline figure that the question allows, by name."""
        question = self.question
        lower, upper = self.interval(prob)
        found = {"median": self.median, "lower": lower, "upper": upper, "mean": self.mean, "sd": self.sd}
        if question.better is None or question.measure.code == "proportion":
            return found
        found |= {"p_benefit": self.prob_benefit(), "p_harm": self.prob_harm()}
        if question.has_mcid:
            found["p_important_benefit"] = self.prob_important_benefit()
            found["p_equivalence"] = self.prob_equivalence()
            found["p_important_harm"] = self.prob_important_harm()
        if question.has_risks:
            gains = self.risk_reduction(prob=prob)
            found |= {"arr": gains["median"], "arr_lower": gains["lower"], "arr_upper": gains["upper"]}
            found["nnt"] = 1 / gains["median"] if gains["median"] else math.inf
        elif self.arms:
            median, lower, upper = self.rate_reduction(prob=prob)[["median", "lower", "upper"]]
            found |= {"rate_reduction": median, "rate_reduction_lower": lower, "rate_reduction_upper": upper}
        return found

    def to_frame(self, prob: float = 0.95) -> pd.DataFrame:
        """`answers` as one row. `mean` and `sd` are on the analysis scale; `arr` is the risk reduction."""
        return pd.DataFrame([self.answers(prob)], index=[self.name])

    def plot(self, kind: str = "update", *, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the effect.

        Parameters
        ----------
        kind : "update" (prior, likelihood and posterior), "risk_reduction" (the probability of each),
            "baseline_risks" (the same at several risks) or "sensitivity" (a heat map over priors).
        options : those of `risk_grid` for "baseline_risks", and of `sensitivity` for the heat map.
        """
        from bridge.trials.plots import EFFECT_PLOTS

        check_choice("kind", kind, tuple(EFFECT_PLOTS))
        return EFFECT_PLOTS[kind](self, ax, **options)

    def display(self) -> Display:
        from bridge.trials.wording import answers_table

        heading = f"{self.origin[0].upper()}{self.origin[1:]}. {self.question.describe()}".strip()
        lines = answers_table(self.to_frame(), self.question).iloc[0]
        width = max(map(len, lines.index))
        scale = (
            f"{self.question.measure.analysis_words}: mean {number(self.mean, 3)}, sd {number(self.sd, 3)}"
        )
        rows = [f"{label:<{width}}  {text}" for label, text in lines.items()]
        return Display([heading, "\n".join(rows), scale.capitalize() + "."])


def _beyond(distribution: Distribution | Surface, limits: ArrayLike, side: int) -> Floats:
    return distribution.above(limits) if side > 0 else distribution.below(limits)


def _summary(
    distribution: Distribution | Surface, transform: Callable[[Floats], Floats], prob: float, name: str
) -> pd.Series[float]:
    """Of a transform that only rises or only falls."""
    values, weights = transform(distribution.x), distribution.weights
    with np.errstate(over="ignore", invalid="ignore"):
        mean = (weights * values).sum()
        sd = np.sqrt((weights * (values - mean) ** 2).sum())
    tail = (1 - checks.proportion("prob", prob)) / 2
    lower, median, upper = np.sort(transform(distribution.quantile([tail, 0.5, 1 - tail])))
    return pd.Series(
        {"mean": mean, "sd": sd, "median": median, "lower": lower, "upper": upper}, name=name, dtype=float
    )
