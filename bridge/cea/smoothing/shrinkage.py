"""How much of a regression term to believe: normal priors on its coefficients, averaged over their scale.

A term is a few orthonormal directions. Its z-score on direction j is a signal plus standard normal noise, and
the signal has the prior variance `scale * spread[j]`. Each outcome has its own scale, which may be zero.
"""

import numpy as np
from scipy.special import expit, softmax

from bridge.arrays import Floats

# From no signal to that of an outcome with no noise but rounding. The prior is nearly flat in the logarithm.
_SCALES = np.r_[0, np.geomspace(1, 1e4, 16), np.geomspace(4e4, 1e20, 16)]
_MASS = np.gradient(np.log(_SCALES[1:])) * _SCALES[1:] ** -0.15
_LOG_PRIOR_IF_ANY = np.log(_MASS / _MASS.sum())
_LOG_PRIOR = np.r_[np.log(0.2), np.log(0.8) + _LOG_PRIOR_IF_ANY]
# How many of a term's directions are expected to have a scale of their own, like one steep slope among many.
_EXCEPTIONS = 0.5


def _log_sum(logs: Floats) -> Floats:
    """Along the last axis. SciPy's `logsumexp` takes ten times as long on arrays this small."""
    top = logs.max(axis=-1)
    return np.asarray(top + np.log(np.exp(logs - top[..., None]).sum(axis=-1)))


def _log_factors(scores: Floats, variances: Floats) -> Floats:
    """The log Bayes factor of each prior variance against none, on a new last axis."""
    return np.asarray((scores[..., None] ** 2 * (variances / (1 + variances)) - np.log1p(variances)) / 2)


def evidence(scores: Floats, spread: Floats) -> Floats:
    """The log Bayes factor for a term, from z-scores shaped (..., outcome, direction)."""
    factors = _log_factors(scores, np.outer(spread, _SCALES)).sum(axis=-2)
    return np.asarray(_log_sum(_LOG_PRIOR + factors).sum(axis=-1))


class Posterior:
    """A term's signals, given z-scores shaped (outcome, direction) and the prior log odds that it matters."""

    def __init__(self, scores: Floats, spread: Floats, log_odds: float) -> None:
        variances = np.outer(spread, _SCALES)
        chance = (_EXCEPTIONS * spread / spread.sum() if len(spread) > 1 else np.full(1, 1e-9))[:, None]
        alone = _log_factors(scores, _SCALES[1:]) + _LOG_PRIOR_IF_ANY
        as_exception = _log_sum(alone)[..., None] + np.log(chance)
        either = np.logaddexp(as_exception, _log_factors(scores, variances) + np.log1p(-chance))
        self._scores = scores
        self._kept = variances / (
            1 + variances
        )  # the share of a score that is signal, by direction and scale
        self._kept_alone = softmax(alone, axis=-1) @ (_SCALES[1:] / (1 + _SCALES[1:]))
        self._is_exception = np.exp(as_exception - either)
        self._log_weights = either.sum(axis=1) + _LOG_PRIOR
        self._matters = expit(log_odds + _log_sum(self._log_weights).sum())

    @property
    def mean(self) -> Floats:
        kept = self._is_exception * self._kept_alone[..., None] + (1 - self._is_exception) * self._kept
        weights = softmax(self._log_weights, axis=-1)
        return np.asarray(self._matters * self._scores * np.einsum("ods,os->od", kept, weights))

    def draw(self, noise: Floats, rng: np.random.Generator, surely_matters: bool) -> Floats:
        """Draws of the signals, from standard normal `noise` shaped (draw, outcome, direction)."""

        def even_chances() -> Floats:
            return (rng.permutation(len(noise)) + 0.5) / len(noise)

        first = int(surely_matters)
        cumulative = softmax(self._log_weights[:, first:], axis=-1).cumsum(axis=-1)
        scale = first + np.array([np.searchsorted(row, even_chances()) for row in cumulative]).T
        is_exception = rng.random(noise.shape) < self._is_exception[np.arange(len(cumulative)), :, scale]
        kept = np.where(is_exception, self._kept_alone, self._kept.T[scale])
        if not surely_matters:
            kept[even_chances() > self._matters] = 0
        return np.asarray(kept * self._scores + np.sqrt(kept) * noise)
