"""What the fitted model says of given patients. Arrays are shaped (draw, patient)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit

from bridge.arrays import Floats, Integers
from bridge.trial_economics.specification import Specification

type Draws = Mapping[str, Floats]

_CLUSTER_NODES = 15


@dataclass(frozen=True)
class Group:
    specification: Specification
    draws: Draws  # each shaped (draw, element)
    design: Floats  # (draw or 1, patient, coefficient)
    arm: Integers
    # Their own clusters' effects, or a value of the effects' one with the costs' one integrated out.
    cluster: Integers | float

    @classmethod
    def of_rows(
        cls, specification: Specification, draws: Draws, rows: Integers, filled: Draws | None = None
    ) -> Self:
        patients = specification.patients
        return cls(
            specification, draws, patients.design(rows, filled), patients.arm[rows], patients.cluster[rows]
        )

    def by_arm(self, name: str) -> Floats:
        return self.draws[name][:, self.arm]

    def eta(self, part: str) -> Floats:
        eta = self.by_arm(f"a_{part}")
        if self.design.shape[-1]:
            eta = eta + (self.design @ self.draws[f"b_{part}"][..., None])[..., 0]
        if f"u_{part}" not in self.draws:
            return eta
        if not isinstance(self.cluster, float):
            return np.asarray(eta + self.draws[f"u_{part}"][:, self.cluster])
        spread = self.draws[f"cluster_sd_{part}"]
        if part != "c":
            return np.asarray(eta + self.cluster * spread)
        return np.asarray(eta + spread**2 / 2) if self.specification.of_cost.link == "log" else eta

    def effect_parameters(self) -> tuple[Floats, Floats]:
        assert self.specification.of_effect is not None
        return self.eta("e"), self.by_arm(f"{self.specification.of_effect.dispersion}_e")

    def cost_parameters(self, effect: Any) -> tuple[Floats, Floats]:
        scales = self.specification.scales
        eta = self.eta("c") + self.by_arm("slope") * (effect - scales["e_mean"]) / scales["e_sd"]
        return eta, self.by_arm(f"{self.specification.of_cost.dispersion}_c")

    def cost_distribution(self, effect: Any) -> tuple[Floats, Floats]:
        """The parameters, with a gamma's shape following its mean. The mean alone does not need that."""
        eta, dispersion = self.cost_parameters(effect)
        if "shape_power" in self.draws:
            dispersion = dispersion * np.exp(self.draws["shape_power"] * (eta - self.by_arm("a_c")))
        return eta, dispersion

    def chance_of_top(self) -> Any:
        return expit(self.eta("top")) if self.specification.has_top else 0.0

    def chance_of_zero(self, is_top: Any) -> Any:
        if not self.specification.has_zeros:
            return 0.0
        return expit(
            self.eta("zero") + (self.draws["zero_at_top"] * is_top if self.specification.has_top else 0)
        )

    def cost_given(self, effect: Any, is_top: Any) -> Floats:
        """The expected cost."""
        return np.asarray(
            (1 - self.chance_of_zero(is_top)) * self.specification.of_cost.mean(*self.cost_parameters(effect))
        )

    def means(self) -> Floats:
        """The expected effect and cost, on a new first axis, with the cost integrated over the effect."""
        spec, chance = self.specification, self.chance_of_top()
        if (family := spec.of_effect) is None:
            effect, cost = np.zeros(1), self.cost_given(0.0, False)
        else:
            (offset, factor), parameters = spec.line, self.effect_parameters()
            effect = offset + factor * family.mean(*parameters)
            if spec.of_cost.link == "identity":
                cost = self.cost_given(effect, False)
            else:
                assert family.moment_generating is not None
                rate = self.by_arm("slope") * factor / spec.scales["e_sd"]
                cost = self.cost_given(offset, False) * family.moment_generating(rate, *parameters)
                if spec.effect_family == "gamma" and isinstance(self.cluster, float) and "u_e" in self.draws:
                    # Some clusters' shortfalls are always long enough for the cost to outgrow them.
                    cost = np.where(rate > 0, np.inf, cost)
        at_top = chance * self.cost_given(spec.top, True) if spec.has_top else 0
        return np.array(
            np.broadcast_arrays(chance * spec.top + (1 - chance) * effect, at_top + (1 - chance) * cost)
        )

    def population_means(self) -> Floats:
        """The same, over all the clusters that there could be."""
        if "u_c" not in self.draws:
            return self.means()
        nodes, weights = np.polynomial.hermite_e.hermegauss(_CLUSTER_NODES)
        parts = (
            w * replace(self, cluster=float(z)).means()
            for z, w in zip(nodes, weights / weights.sum(), strict=True)
        )
        return np.asarray(sum(parts))


def some_draws(draws: Draws, which: Any) -> Draws:
    return {name: values[which] for name, values in draws.items()}


def in_slices(count: int, cells_each: int) -> list[slice]:
    """Of a size that keeps the working arrays in the processor's cache."""
    step = max(1, 100_000 // max(cells_each, 1))
    return [slice(start, start + step) for start in range(0, count, step)]
