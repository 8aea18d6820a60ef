"""The ratio of two positive means, whose logarithm is far from normal when a mean is near zero."""

import math
from collections.abc import Mapping

import numpy as np

from bridge.arrays import Floats
from bridge.errors import InputError
from bridge.trials.likelihood import Likelihood, TwoArmModel
from bridge.trials.measures import MEASURES
from bridge.trials.numerics import Landmark
from bridge.trials.trial import Means, Study, TwoArms

# For pooling, in standard errors from zero. docs/methods/reanalysis.md gives the error at each.
_NEAREST, _NEAREST_WITH_WEIGHT = 2, 3
_SLIGHT_WEIGHT = 0.1


class _LogMean(Means):
    """An arm whose parameter is the logarithm of its true mean."""

    def log_likelihood(self, true_mean: Floats) -> Floats:
        # Before exp overflows, the tail of Student's t is a straight line in the logarithm.
        capped = np.minimum(true_mean, self.landmark.centre + 100)
        fit = Means(self.mean, self.sd, self.patients).log_likelihood(np.exp(capped))
        # The two arms' halves make the prior flat in their geometric mean. Flat in its log has no finite area.
        return np.asarray(fit - self.patients * (true_mean - capped) + (true_mean - self.landmark.centre) / 2)

    @property
    def landmark(self) -> Landmark:
        # A mean within its error of zero is placed by that error.
        size = math.hypot(self.mean, se := super().landmark.width)
        return Landmark(math.log(size), se / size)


def means_of_ratio(study: Study) -> tuple[Means, Means] | None:
    """The treated and control arms, if the study is a ratio of means given by arm."""
    match study:
        case TwoArms(Means() as treated, Means() as control, measure) if measure.code == "ROM":
            return treated, control
    return None


def ratio_likelihood(treated: Means, control: Means) -> Likelihood:
    """The log ratio is the difference between the arms' log means."""
    arms = TwoArms(_LogMean(**vars(treated)), _LogMean(**vars(control)), MEASURES["difference"])
    return TwoArmModel(arms, None).likelihood()


def check_poolable(studies: Mapping[str, Study]) -> None:
    """Pooling takes each log ratio as normal."""
    nearest = {
        label: min(arm.mean / arm.landmark.width for arm in arms)
        for label, study in studies.items()
        if (arms := means_of_ratio(study))
    }
    if not nearest:
        return
    weights = {label: study.landmark.width**-2 for label, study in studies.items()}
    doubtful = sum(weights[label] for label, errors in nearest.items() if errors < _NEAREST_WITH_WEIGHT)
    worst = min(nearest, key=nearest.__getitem__)
    if nearest[worst] < _NEAREST or doubtful > _SLIGHT_WEIGHT * sum(weights.values()):
        raise InputError(
            f"Study '{worst}' has a mean only {nearest[worst]:.3g} standard errors from zero, so its log ratio "
            'of means is too far from normal to pool. Use measure="difference" or "SMD".'
        )
