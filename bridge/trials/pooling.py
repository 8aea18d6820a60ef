"""The posterior of a meta-analysis, by numerical integration.

Study effects come from normal(mu, tau). Given tau, the problem has one dimension, so the work is done in
rows, one for each value of tau. A first set of rows finds the posterior of tau. A second set, at the quantiles
of that posterior, averages everything else over it.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bridge.arrays import Floats
from bridge.trials.distributions import SCORE_LEVELS, SCORE_WEIGHTS, SCORES, Grid, conditional_draws, tabulate
from bridge.trials.kernels import Kernel
from bridge.trials.likelihood import Likelihood
from bridge.trials.mixtures import Mixture
from bridge.trials.numerics import (
    Interpolant,
    Landmark,
    LogDensity,
    interpolate,
    log_panel_masses,
    log_sum_exp,
    panel_edges,
    panel_quantiles,
)
from bridge.trials.study_effects import StudyEffect, log_normal

# Every other score: enough for an integrand that is no narrower than the weight.
_SCORES, _LOG_WEIGHTS = SCORES[::2], np.log(2 * SCORE_WEIGHTS[::2])
_MEDIAN = len(SCORES) // 2
_MOST_LOST_MASS = 5e-4


def _weighted_mean(likelihoods: Sequence[Likelihood], tau: Floats) -> tuple[Floats, Floats]:
    """The inverse-variance estimate of mu and its standard error, for each tau in a column."""
    estimates, errors = np.array([each.landmark for each in likelihoods]).T
    weights = 1 / (errors**2 + tau**2)
    total = weights.sum(axis=-1, keepdims=True)
    return (weights * estimates).sum(axis=-1, keepdims=True) / total, total**-0.5


def common_likelihood(studies: Sequence[StudyEffect]) -> Likelihood:
    """Of one effect that every study shares."""
    parts = [study.likelihood for study in studies]
    centre, width = _weighted_mean(parts, np.zeros(1))
    return Likelihood(
        lambda effect: np.asarray(sum(part.log(effect) for part in parts)),
        Landmark(centre.item(), width.item()),
        all(part.one_sided for part in parts),
    )


class _Rows:
    """The likelihood and posterior of mu, at each of several values of tau."""

    def __init__(self, studies: Sequence[StudyEffect], prior: Mixture, taus: Floats) -> None:
        self.prior, self.tau = prior, taus[:, None]
        parts = [study.likelihood for study in studies]
        self.centre, self.width = _weighted_mean(parts, self.tau)
        # The nodes reach the prior, and all of it if the data bound mu on one side only.
        spread = 30 * all(part.one_sided for part in parts)
        furthest = max(abs(mark.centre) + spread * mark.width for mark in prior.landmarks)
        reach = np.arcsinh((furthest + np.abs(self.centre)) / self.width).max() + 1
        self._nodes = Landmark(0, 1).points(step=0.25, reach=max(4.5, reach))
        mu = self.centre + self.width * self._nodes
        self.by_study = [study.log_marginal(mu, self.tau) for study in studies]
        self.total = np.sum(self.by_study, axis=0)
        self.log_likelihood = self.through(self.total)
        centres, widths = zip(*prior.landmarks, strict=True)
        finest = min(self.width.min() / 2, *widths)
        self.edges = panel_edges(self.log_joint, [self.centre, *centres], [self.width, *widths], finest)
        self.log_evidence = log_sum_exp(log_panel_masses(self.log_joint, self.edges))

    def through(self, values: Floats) -> LogDensity:
        """The function of mu that takes these values at the nodes."""
        interpolant = Interpolant(self._nodes, values)
        return lambda mu: interpolant((mu - self.centre) / self.width)

    def log_joint(self, mu: Floats) -> Floats:
        return self.log_likelihood(mu) + self.prior.log_pdf(mu)


class RandomEffects:
    def __init__(self, studies: Sequence[StudyEffect], prior: Mixture, tau_prior: Kernel) -> None:
        self._studies, self._prior = studies, prior
        marks = [study.likelihood.landmark for study in studies]
        self._unit = min(mark.width for mark in marks)
        # Nearer to zero than this, tau changes nothing, and its square could vanish.
        self._least_tau = 1e-4 * self._unit
        self.tau = self._tau_posterior(tau_prior, marks)
        self._taus = np.maximum(self.tau.quantile(SCORE_LEVELS), self._least_tau)
        self._rows = _Rows(studies, prior, self._taus)
        self._log_shares = (np.log(SCORE_WEIGHTS) - self._rows.log_evidence)[:, None]
        self._mu_quantiles = panel_quantiles(self._rows.log_joint, self._rows.edges, SCORE_LEVELS, cuts=24)

    def _tau_posterior(self, tau_prior: Kernel, marks: list[Landmark]) -> Grid:
        def log_evidence(stretched: Floats) -> Floats:
            taus = np.maximum(self._unit * np.sinh(np.abs(stretched)), self._least_tau)
            return _Rows(self._studies, self._prior, taus).log_evidence

        largest = float(tabulate(tau_prior.log_pdf, [tau_prior.landmark], (0, np.inf))[0].quantile(1 - 1e-8))
        # Studies that disagree, with each other or with the prior of mu, can drag tau beyond its prior.
        largest += 10 * float(np.ptp([mark.centre for mark in (*marks, *self._prior.landmarks)]))
        nodes = np.arange(-2, max(3, math.asinh(largest / self._unit)) + 1, 0.7)
        evidence = interpolate(log_evidence, nodes, tolerance=1e-3, halvings=4)
        return tabulate(
            lambda tau: evidence(np.arcsinh(tau / self._unit)) + tau_prior.log_pdf(tau),
            [Landmark(0, self._unit), tau_prior.landmark],
            (0, largest),
        )[0]

    @cached_property
    def likelihood(self) -> Likelihood:
        """Of mu, with tau integrated out."""

        def log(mu: Floats) -> Floats:
            by_row = self._rows.log_likelihood(np.ravel(mu)) + self._log_shares
            return log_sum_exp(by_row.T).reshape(np.shape(mu))

        landmark = Landmark(self._rows.centre[_MEDIAN, 0], self._rows.width[_MEDIAN, 0])
        return Likelihood(log, landmark, all(study.likelihood.one_sided for study in self._studies))

    def predictive(self) -> Grid | None:
        """The effect in a new study."""
        return self._effect(np.zeros_like, np.zeros_like(self._rows.total), self._typical_effect)

    def shrunken(self, position: int) -> Grid | None:
        """One study's effect, given all of them."""
        own, (centre, width) = self._studies[position].likelihood, self._typical_effect
        own_share = width**2 / (width**2 + own.landmark.width**2)
        centre += own_share * (own.landmark.centre - centre)
        landmark = Landmark(centre, own.landmark.width * math.sqrt(own_share))
        return self._effect(own.log, self._rows.by_study[position], landmark)

    @cached_property
    def _typical_effect(self) -> Landmark:
        """Roughly where study effects lie, at the median of tau."""
        lower, median, upper = np.interp([-1, 0, 1], SCORES, self._mu_quantiles[_MEDIAN])
        return Landmark(median, math.hypot((upper - lower) / 2, self._taus[_MEDIAN]))

    def _effect(self, log_own: LogDensity, own_marginals: Floats, landmark: Landmark) -> Grid | None:
        """Spread by tau what the other studies say of mu, and multiply by the study's own likelihood.

        None if the density found does not integrate to 1, as when the prior of mu has sharp features.
        """
        rows, mu = self._rows, self._mu_quantiles[:, ::2]
        others = rows.through(rows.total - own_marginals)
        at_quantiles = _LOG_WEIGHTS + np.log(SCORE_WEIGHTS)[:, None] - rows.through(own_marginals)(mu)
        # Each row is summed over the narrower of its two factors, so that the other is smooth.
        narrow = self._taus < np.gradient(mu, _SCORES, axis=1)[:, _MEDIAN // 2]
        narrow_tau, wide_tau = rows.tau[:, :, None], rows.tau[~narrow]

        def log_density(effect: Floats) -> Floats:
            near = (effect[:, None] + narrow_tau * _SCORES).reshape(len(mu), -1)
            by_kernel = (others(near)[narrow] + self._prior.log_pdf(near[narrow])) + self._log_shares[narrow]
            by_kernel = by_kernel.reshape(-1, len(effect), len(_SCORES)) + _LOG_WEIGHTS
            by_mu = (
                log_normal(effect[:, None], mu[~narrow, None], wide_tau[:, None])
                + at_quantiles[~narrow, None]
            )
            terms = np.concatenate([by_kernel, by_mu]).transpose(1, 0, 2).reshape(len(effect), -1)
            return np.maximum(log_own(effect) + log_sum_exp(terms), -1e4)

        reach = math.asinh(8 * (self._taus[-1] + np.ptp(mu)) / landmark.width)
        smooth = interpolate(log_density, landmark.points(step=0.5, reach=reach), tolerance=2e-3, halvings=3)
        grid, log_mass = tabulate(smooth, [landmark])
        return grid if abs(log_mass) < _MOST_LOST_MASS else None

    def draws(self, count: int, rng: np.random.Generator) -> dict[str, Floats]:
        tau = np.maximum(self.tau.quantile(rng.random(count)), self._least_tau)
        mu = conditional_draws(self._taus, self._mu_quantiles, tau, rng.standard_normal(count))
        theta = np.column_stack([study.draw(mu, tau, rng) for study in self._studies])
        return {"mu": mu, "tau": tau, "theta_new": rng.normal(mu, tau), "theta": theta}
