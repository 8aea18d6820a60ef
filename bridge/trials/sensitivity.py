"""How much a conclusion owes to its prior: conflict with the data, and the tipping point."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bridge.arguments import check_choice
from bridge.arrays import Floats
from bridge.display import Display, Shown, number
from bridge.errors import InputError
from bridge.trials import checks
from bridge.trials.distributions import SCORE_LEVELS, Distribution, Grid
from bridge.trials.likelihood import Likelihood
from bridge.trials.mixtures import Mixture
from bridge.trials.numerics import Landmark, log_panel_masses, log_sum_exp, panel_edges
from bridge.trials.question import Question

CLAIMS = ("benefit", "important benefit", "harm", "important harm")
_LEAST_DATA_SHARE = 0.2  # of the posterior precision; below it, Monte Carlo error swamps the data's part
_ROWS_AT_ONCE = 500


class Beyond(NamedTuple):
    """A claim that holds beyond this effect, on the side that this sign gives."""

    limit: float
    side: int


class Chances(NamedTuple):
    """A claim that also turns on the control arm's risk: its probability given each effect."""

    effects: Floats
    given: Floats


type Region = Beyond | Chances


def claim_region(question: Question, claim: str) -> Beyond:
    check_choice("claim", claim, CLAIMS)
    of_harm = claim.endswith("harm")
    limit = question.margins()[of_harm] if claim.startswith("important") else 0.0
    return Beyond(limit, -question.sign if of_harm else question.sign)


def implied_likelihood(posterior: Distribution, prior: Mixture | None) -> Likelihood:
    """What is left of a posterior once its prior (None is flat) is divided out, taking both as normal."""
    precision, weighted = posterior.sd**-2, posterior.mean * posterior.sd**-2
    if prior is not None:
        if not prior.is_normal:
            raise InputError(f"Only a normal prior can be divided out of these draws, not {prior}.")
        mean, sd = prior.moments
        precision, weighted = precision - sd**-2, weighted - mean * sd**-2
    if precision < _LEAST_DATA_SHARE * posterior.sd**-2:
        raise InputError(
            "The posterior is hardly narrower than this prior, so the data's part cannot be told from it. "
            "Check the prior, or use a fit with a vague one."
        )
    return Likelihood.normal(Landmark(weighted / precision, precision**-0.5), approximate=True)


def conflict_p_value(likelihood: Likelihood, prior: Mixture) -> float:
    """Twice the smaller chance that an effect from the prior lies to one side of an effect from the data.

    For a normal prior and likelihood this is Box's (1980) prior predictive p-value.
    """
    data: Grid = likelihood.shape
    tails = data.weights @ prior.grid.below(data.x), data.weights @ prior.grid.above(data.x)
    return min(1.0, 2 * float(min(tails)))


def predicted_estimate(prior: Mixture, se: float) -> Floats:
    """The 2.5%, 50% and 97.5% points of an effect from the prior plus a normal error."""
    levels = np.array([0.025, 0.5, 0.975])
    errors = se * np.linspace(-6, 6, 1201)
    weights = np.exp(-((errors / se) ** 2) / 2)
    lower, upper = prior.grid.quantile(levels) + np.array([[-6 * se], [6 * se]])
    for _ in range(25):
        middle = (lower + upper) / 2
        is_past = prior.grid.below(middle[:, None] - errors) @ weights > levels * weights.sum()
        lower, upper = np.where(is_past, lower, middle), np.where(is_past, middle, upper)
    return np.asarray(middle)


def probability_under_normals(likelihood: Likelihood, means: Floats, sds: Floats, region: Region) -> Floats:
    """For each normal prior, the posterior probability of a claim."""
    if isinstance(region, Beyond) and math.isinf(region.limit):
        return np.zeros(len(means))
    blocks = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(means), _ROWS_AT_ONCE)]
    return np.concatenate([_within(likelihood, means[rows], sds[rows], region) for rows in blocks])


def _within(likelihood: Likelihood, means: Floats, sds: Floats, region: Region) -> Floats:
    def log_f(effect: Floats) -> Floats:
        return likelihood.log(effect) - ((effect - means[:, None]) / sds[:, None]) ** 2 / 2

    data: Landmark = likelihood.landmark
    edges = panel_edges(log_f, [data.centre, means], [data.width, sds], min(data.width, sds.min()) / 2)
    if isinstance(region, Beyond):
        cuts = np.array([region.limit])
    else:
        cuts = region.effects[1:][np.diff(np.digitize(region.given, SCORE_LEVELS[4:-4:3])) != 0]
    edges = np.sort(np.column_stack([edges, np.tile(cuts, (len(means), 1))]), axis=1)
    masses = log_panel_masses(log_f, edges)
    if isinstance(region, Beyond):
        inside = edges[:, :-1] >= region.limit if region.side > 0 else edges[:, 1:] <= region.limit
        claimed = np.where(inside, masses, -np.inf)
    else:
        claimed = log_panel_masses(lambda x: log_f(x) + np.log(np.interp(x, *region) + 1e-300), edges)
    return np.exp(log_sum_exp(claimed) - log_sum_exp(masses))


@dataclass(frozen=True, repr=False)
class TippingPoint(Shown):
    """The normal prior, centred on no effect, under which a claim just reaches its probability.

    Attributes
    ----------
    sd : on the analysis scale. A narrower prior overturns the claim. NaN when no such prior supports it.
    interval : the central 95% of that prior, on the reported scale.
    prior_important_benefit : the chance that it gives an important benefit; NaN if no effect marks one.
    most : the highest probability that the claim reaches under any prior centred on no effect.
    """

    claim: str
    probability: float
    sd: float
    interval: tuple[float, float]
    prior_important_benefit: float
    most: float
    words: str

    def display(self) -> Display:
        return Display([self.words])


def tipping_point(
    likelihood: Likelihood, question: Question, claim: str, region: Region, probability: float
) -> TippingPoint:
    if checks.proportion("probability", probability) <= 0.5:
        raise InputError(f"probability is what a conclusion must reach, so above 0.5, not {probability:g}.")
    sd, most = _narrowest_supporting(likelihood, region, probability)
    lower, upper = question.measure.reported(np.array([-1, 1]) * NormalDist().inv_cdf(0.975) * sd).tolist()
    goal, chance = f"{100 * probability:g}%", math.nan
    if math.isnan(sd):
        words = (
            f"The probability of {claim} stays below {goal} under every prior centred on no effect "
            f"(it reaches {100 * most:.1f}%), so there is no such conclusion for a skeptic to overturn."
        )
    else:
        words = (
            f"The probability of {claim} falls below {goal} once a prior centred on no effect has an sd under "
            f"{number(sd, 3)}. Such a skeptic is 95% sure that the {question.measure.words} lies between "
            f"{number(lower, 3)} and {number(upper, 3)}"
        )
        # An estimated risk too small to move by mcid leaves no one effect at which benefit is important.
        is_unplaced = question.is_joint and question.at_control_risk().rules_out_important_benefit
        if question.has_mcid and not is_unplaced:
            chance = NormalDist(0, sd).cdf(-abs(question.at_control_risk().margins()[0]))
            words += f", and gives an important benefit a {100 * chance:.3g}% chance"
            words += " at the control arm's estimated risk" if question.is_joint and question.mcid else ""
        words += "."
    if likelihood.approximate:
        words += " This takes the likelihood to be normal."
    return TippingPoint(claim, probability, sd, (lower, upper), chance, most, words)


def _narrowest_supporting(likelihood: Likelihood, region: Region, probability: float) -> tuple[float, float]:
    def reached(sds: Floats) -> Floats:
        return probability_under_normals(likelihood, np.zeros(len(sds)), sds, region)

    centre, width = likelihood.landmark
    distance = math.hypot(centre, width)
    sds = np.geomspace(width**2 / distance / 1e6, 1e3 * distance, 80)
    most = float((found := reached(sds)).max())
    if most < probability:
        return math.nan, most
    for _ in range(5):
        first = max(1, int(np.argmax(found >= probability)))
        found = reached(sds := np.geomspace(sds[first - 1], sds[first], 12))
    return float(np.interp(probability, found, sds)), most
