"""What a trial says of the effect alone, with the baseline integrated out.

The two-arm model puts the arms at `intercept + effect / 2` and `intercept - effect / 2`, which is how brms
centres `~ 1 + treatment`. The integral over the intercept does not involve the prior of the effect, so it is
taken once, and every prior then costs one integral in one dimension.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.arrays import Floats
from bridge.trials.distributions import SCORE_LEVELS, Grid, conditional_draws, tabulate
from bridge.trials.kernels import Kernel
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
from bridge.trials.trial import Counts, Rate, TwoArms


@dataclass(frozen=True)
class Likelihood:
    log: LogDensity
    landmark: Landmark
    one_sided: bool = False  # a zero cell bounds the effect on one side only
    approximate: bool = False

    @classmethod
    def normal(cls, estimate: Landmark, approximate: bool = False) -> Likelihood:
        centre, se = estimate
        return cls(lambda effect: -(((effect - centre) / se) ** 2) / 2, estimate, approximate=approximate)

    def posterior(self, prior: Mixture) -> Grid:
        return tabulate(lambda x: self.log(x) + prior.log_pdf(x), [self.landmark, *prior.landmarks])[0]

    @cached_property
    def shape(self) -> Grid:
        """Scaled to a density. A one-sided likelihood may have no finite area, so it is tapered far out."""
        if self.one_sided:
            return self.posterior(
                Mixture.of(Kernel("normal", self.landmark.centre, 10 * self.landmark.width))
            )
        return tabulate(self.log, [self.landmark])[0]


@dataclass(frozen=True)
class TwoArmModel:
    """`baseline` is the prior of the intercept, or with `on_control` of the control arm. None is flat."""

    arms: TwoArms
    baseline: Mixture | None
    on_control: bool = False

    def log_joint(self, intercept: Floats, effect: Floats) -> Floats:
        control = intercept - effect / 2
        total = self.arms.treated.log_likelihood(intercept + effect / 2)
        total = total + self.arms.control.log_likelihood(control)
        if self.baseline is not None:
            total += self.baseline.log_pdf(control if self.on_control else intercept)
        return total

    def _panels(self, effects: Floats) -> tuple[LogDensity, Floats]:
        """For each effect, the log density of the intercept and panels that cover it."""

        def log_f(intercept: Floats) -> Floats:
            return self.log_joint(intercept, effects[:, None])

        treated, control = self.arms.treated, self.arms.control
        priors = self.baseline.landmarks if self.baseline else []
        centres = [treated.landmark.centre - effects / 2, control.landmark.centre + effects / 2]
        centres += [mark.centre + self.on_control * effects / 2 for mark in priors]
        widths = [treated.landmark.width, control.landmark.width, *(mark.width for mark in priors)]
        precision = treated.most_precision + control.most_precision + sum(m.width**-2 for m in priors)
        return log_f, panel_edges(log_f, centres, widths, finest=precision**-0.5)

    def marginal(self, tolerance: float = 1e-5) -> Interpolant:
        """The log likelihood of the effect."""
        nodes = self.arms.landmark.points(step=0.5, reach=20)
        treated, control = self.arms.treated, self.arms.control
        if isinstance(treated, Rate) and isinstance(control, Rate) and self.baseline is None:
            # A flat prior on the log rate leaves the treated arm's binomial share of the events.
            share = Counts(treated.events, treated.events + control.events)
            offset = math.log(treated.time / control.time)
            return interpolate(lambda effects: share.log_likelihood(effects + offset), nodes, tolerance)
        return interpolate(
            lambda effects: log_sum_exp(log_panel_masses(*self._panels(effects))), nodes, tolerance
        )

    def likelihood(self) -> Likelihood:
        return Likelihood(self.marginal(), self.arms.landmark, self.arms.has_zero_cell)

    def intercept_quantiles(self, effects: Floats, levels: Floats, cuts: int = 24) -> Floats:
        """A row for each effect."""
        return panel_quantiles(*self._panels(effects), levels, cuts)

    def change(self, intercept: Floats, effect: Floats) -> Floats:
        """The treated arm's risk or rate, less the control arm's."""
        # As a product, which keeps its digits when both risks are near 1 or near each other.
        larger, share = intercept + np.abs(effect) / 2, -np.sign(effect) * np.expm1(-np.abs(effect))
        if isinstance(self.arms.control, Rate):
            return np.asarray(share * np.exp(larger))
        with np.errstate(over="ignore"):
            return np.asarray(share / (1 + np.exp(-larger)) / (1 + np.exp(larger - np.abs(effect))))

    def draw_intercepts(self, posterior: Grid, effects: Floats, rng: np.random.Generator) -> Floats:
        """One draw of the intercept for each draw of the effect."""
        nodes = posterior.quantile(SCORE_LEVELS[::2])
        quantiles = self.intercept_quantiles(nodes, SCORE_LEVELS, cuts=8)
        return conditional_draws(nodes, quantiles, effects, rng.standard_normal(effects.shape))
