"""Trials simulated from known models, written without the code that fits them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass(frozen=True)
class Scenario:
    effect_family: str = "beta"
    cost_family: str = "gamma"
    spikes: bool = False  # perfect health and zero costs
    missing: bool = False  # 30% of each outcome, depending on the baseline and the arm; 10% of baselines
    clusters: int = 0

    def outcomes(self, rng, arm, baseline, cluster):
        size = len(arm)
        of_effect, of_cost = rng.normal(0, [[0.25], [0.2]], (2, cluster.max() + 1))[:, cluster] * bool(
            self.clusters
        )
        lift = 0.4 * arm + 0.5 * baseline + of_effect
        effect = {
            "normal": lambda: rng.normal(0.3 + 0.1 * lift, 0.1),
            "beta": lambda: rng.beta(6 * expit(0.8 + lift), 6 * expit(-0.8 - lift)),
            "gamma": lambda: 1 - rng.gamma(2, np.exp(-1.4 - 0.5 * lift) / 2),
            "bernoulli": lambda: (rng.random(size) < expit(lift)) * 1.0,
        }[self.effect_family]()
        is_top = self.spikes & (rng.random(size) < expit(-1.6 + 0.4 * arm + 0.3 * baseline))
        effect = np.where(is_top, 1.0, effect)
        level = 0.3 * arm - 0.1 * baseline - 0.8 * (effect - 0.7) + of_cost
        cost = {
            "normal": lambda: rng.normal(5000 + 1000 * level, 600),
            "gamma": lambda: rng.gamma(1.5, 2000 * np.exp(level) / 1.5),
            "lognormal": lambda: rng.lognormal(7.3 + level, 0.8),
        }[self.cost_family]()
        return effect, np.where(self.spikes & (rng.random(size) < expit(-2 - 0.3 * arm + is_top)), 0, cost)

    def trial(self, seed, size):
        rng = np.random.default_rng(seed)
        arm, baseline = np.arange(size) % 2, rng.normal(size=size)
        cluster = np.arange(size) % (self.clusters or 1)  # an even number randomises whole clusters
        effect, cost = self.outcomes(rng, arm, baseline, cluster)
        frame = pd.DataFrame(
            {
                "arm": np.array(["control", "new"])[arm],
                "baseline": baseline,
                "site": cluster,
                "qaly": effect,
                "cost": cost,
            }
        )
        if self.missing:
            has_baseline = rng.random(size) > 0.1
            chance = expit(-1.1 + 0.3 * arm - 0.7 * np.where(has_baseline, baseline, 0))
            frame = frame.assign(
                baseline=frame["baseline"].where(has_baseline),
                **{name: frame[name].where(rng.random(size) > chance) for name in ("qaly", "cost")},
            )
        return frame

    def true_increments(self, size=4_000_000):
        """Of effect and cost, over the population and all its clusters."""
        baseline, everyone = np.random.default_rng(0).normal(size=size), np.arange(size)
        means = [
            np.mean(self.outcomes(np.random.default_rng(1), np.full(size, arm), baseline, everyone), axis=1)
            for arm in (0, 1)
        ]
        return means[1] - means[0]

    @property
    def arguments(self):
        families = {"effect_family": self.effect_family, "cost_family": self.cost_family}
        return {
            "effect": "qaly",
            "cost": "cost",
            "arm": "arm",
            "covariates": "baseline",
            "cluster": "site" if self.clusters else None,
        } | families
