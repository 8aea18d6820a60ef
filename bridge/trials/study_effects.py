"""One study within a meta-analysis: its likelihood, averaged over effects drawn from normal(mu, tau)."""

import math

import numpy as np

from bridge.arrays import Floats
from bridge.trials.likelihood import Likelihood, TwoArmModel
from bridge.trials.mixtures import Mixture
from bridge.trials.numerics import Interpolant, Landmark, interpolate, log_sum_exp, row_quantiles
from bridge.trials.trial import Counts, Study, TwoArms

_TOLERANCE = 1e-4


def log_normal(x: Floats, mean: Floats, sd: Floats) -> Floats:
    return np.asarray(-(((x - mean) / sd) ** 2) / 2 - np.log(sd * math.sqrt(2 * math.pi)))


class NormalStudy:
    def __init__(self, estimate: Landmark) -> None:
        self.likelihood = Likelihood.normal(estimate)

    def log_marginal(self, mu: Floats, tau: Floats) -> Floats:
        estimate, se = self.likelihood.landmark
        return log_normal(np.asarray(estimate), mu, np.hypot(se, tau)) + math.log(se * math.sqrt(2 * math.pi))

    def draw(self, mu: Floats, tau: Floats, rng: np.random.Generator) -> Floats:
        estimate, se = self.likelihood.landmark
        own_share = tau**2 / (tau**2 + se**2)
        return rng.normal(mu + own_share * (estimate - mu), se * np.sqrt(own_share))


class BinomialStudy:
    """Integrates by the trapezoid rule, at points that spread out from the mode of each integrand."""

    def __init__(self, log: Interpolant, landmark: Landmark, has_zero_cell: bool) -> None:
        self.likelihood = Likelihood(log, landmark, has_zero_cell)
        self._nodes, slopes = log.x[:-1], log.slopes()
        # The slope of a concave log likelihood only falls. Far out, rounding may say otherwise.
        middle = np.searchsorted(self._nodes, landmark.centre)
        left = np.maximum.accumulate(slopes[middle::-1])[:0:-1]
        self._slopes = np.concatenate([left, np.minimum.accumulate(slopes[middle:])])
        # A zero cell puts an edge in the likelihood, which may lie well away from the mode.
        self._step = 0.1 if has_zero_cell else 0.3
        self._offsets = Landmark(0, 1).points(self._step, reach=3.3)

    def _integrand(self, mu: Floats, tau: Floats) -> tuple[Floats, Floats, Floats]:
        """Points, the log of the integrand at them, and its width at the mode."""
        nodes, slopes, variance = self._nodes, self._slopes, tau**2
        # The mode solves effect - tau^2 * slope(effect) = mu, whose left side rises.
        low = np.zeros(np.broadcast(mu, tau).shape, dtype=int)
        for power in reversed(range(len(nodes).bit_length())):
            tried = np.minimum(low + 2**power, len(nodes) - 2)
            low = np.where(nodes[tried] - variance * slopes[tried] <= mu, tried, low)
        stiffness = 1 - variance * (np.diff(slopes) / np.diff(nodes))[low]
        mode = mu + ((stiffness - 1) * (nodes[low] - mu) + variance * slopes[low]) / stiffness
        width = tau / np.sqrt(stiffness)
        points = np.clip(mode, nodes[0], nodes[-1])[..., None] + width[..., None] * self._offsets
        return points, self.likelihood.log(points) + log_normal(points, mu[..., None], tau[..., None]), width

    def log_marginal(self, mu: Floats, tau: Floats) -> Floats:
        _, values, width = self._integrand(mu, tau)
        return np.asarray(log_sum_exp(values + np.log1p(self._offsets**2) / 2) + np.log(width * self._step))

    def draw(self, mu: Floats, tau: Floats, rng: np.random.Generator) -> Floats:
        points, values, _ = self._integrand(mu, tau)
        return row_quantiles(points, values, rng.random((len(mu), 1)))[:, 0]


type StudyEffect = NormalStudy | BinomialStudy


def study_effect(study: Study, baseline: Mixture | None) -> StudyEffect:
    if isinstance(study, Counts):
        log = interpolate(study.log_likelihood, study.landmark.points(step=0.5, reach=20), _TOLERANCE)
    elif isinstance(study, TwoArms) and study.measure.is_of_events:
        log = TwoArmModel(study, baseline).marginal(_TOLERANCE)
    else:
        return NormalStudy(study.landmark)
    return BinomialStudy(log, study.landmark, study.has_zero_cell)
