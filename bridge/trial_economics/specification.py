"""Which model a trial gets: its families, and the hurdles that its boundary values call for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bridge.arguments import check_choice
from bridge.arrays import Booleans, Floats
from bridge.errors import InputError, listing
from bridge.trial_economics.families import COST_FAMILIES, EFFECT_FAMILIES, FAMILIES, Family
from bridge.trial_economics.patients import Patients

_SAME = 1e-9  # a QALY that is a sum of trapezoids can miss its maximum by rounding


@dataclass(frozen=True)
class Specification:
    """A binary effect is all hurdle: it is 1 at the "top", and 0 otherwise."""

    patients: Patients
    effect_family: str
    cost_family: str
    effect_max: float | None
    has_top: bool
    has_zeros: bool

    @classmethod
    def chosen(
        cls, patients: Patients, effect_family: str, cost_family: str, effect_max: float | None, hurdles: bool
    ) -> Self:
        check_choice("effect_family", effect_family, EFFECT_FAMILIES)
        check_choice("cost_family", cost_family, COST_FAMILIES)
        effect, cost = patients.effect, patients.cost
        if effect_family == "bernoulli" or (effect_max is None and np.nanmax(effect) <= 1 + _SAME):
            effect_max = 1.0
        if effect_max is not None and not (isinstance(effect_max, int | float) and np.isfinite(effect_max)):
            raise InputError(
                f"effect_max must be a number, such as the years of follow-up, not {effect_max!r}."
            )
        is_top = effect_max is not None and bool(np.isclose(effect, effect_max, rtol=_SAME, atol=0).any())
        has_zeros = hurdles and bool((cost == 0).any()) and not (cost < 0).any()
        chosen = cls(
            patients,
            effect_family,
            cost_family,
            effect_max,
            effect_family == "bernoulli" or (hurdles and is_top),
            has_zeros,
        )
        chosen._check_support()
        return chosen

    def _check_support(self) -> None:
        effect, cost, roles = self.patients.effect, self.patients.cost, self.patients.roles

        def require(is_wrong: Booleans, role: str, fault: str, advice: str) -> None:
            if len(rows := np.flatnonzero(is_wrong)):
                raise InputError(
                    f"'{roles[role]}' is {fault} in {len(rows):,} of the rows ({listing(rows + 1, most=5)}). {advice}"
                )

        is_rest = ~self.is_top & ~np.isnan(effect)
        if self.effect_family == "bernoulli":
            require(
                is_rest & (effect != 0), "effect", "neither 0 nor 1", 'Try effect_family="beta" or "normal".'
            )
        elif self.effect_max is not None:
            require(
                is_rest & (effect > self.effect_max),
                "effect",
                f"above {self.effect_max:g}",
                "Raise effect_max.",
            )
        elif self.effect_family != "normal":
            require(
                effect > 1,
                "effect",
                "above 1",
                'Give effect_max, the most that it can be, or use effect_family="normal".',
            )
        if self.effect_family == "beta":
            require(
                effect <= 0, "effect", "0 or less", 'A beta cannot be; effect_family="gamma" or "normal" can.'
            )
        if self.effect_family in ("beta", "gamma"):
            require(
                is_rest & (effect == self.effect_max), "effect", "at its maximum", "That needs hurdles=True."
            )
        if self.cost_family != "normal":
            require(cost < 0, "cost", "negative", 'Only cost_family="normal" allows that.')
            require((cost == 0) & ~self.is_zero, "cost", "0", "That needs hurdles=True.")
        for role, values, is_spread in (
            ("effect", effect, is_rest),
            ("cost", cost, ~self.is_zero & ~np.isnan(cost)),
        ):
            for position, arm in enumerate(
                self.patients.arms * (role == "cost" or self.effect_family != "bernoulli")
            ):
                if len(np.unique(values[is_spread & (self.patients.arm == position)])) < 2:
                    binary = ' For a binary effect, use effect_family="bernoulli".' * (role == "effect")
                    raise InputError(
                        f"Away from its boundary, '{roles[role]}' does not vary in arm '{arm}'.{binary}"
                    )

    @property
    def name(self) -> str:
        return f"{self.effect_family}-{self.cost_family}"

    @property
    def of_effect(self) -> Family | None:
        return FAMILIES.get(self.effect_family)

    @property
    def of_cost(self) -> Family:
        return FAMILIES[self.cost_family]

    @property
    def top(self) -> float:
        return self.effect_max or 0.0

    @cached_property
    def is_top(self) -> Booleans:
        return np.asarray(np.isclose(self.patients.effect, self.top, rtol=_SAME, atol=0) & self.has_top)

    @cached_property
    def is_zero(self) -> Booleans:
        return np.asarray((self.patients.cost == 0) & self.has_zeros)

    @property
    def line(self) -> tuple[float, float]:
        """The effect is `offset + factor * y`, where y is what its family describes."""
        return {"beta": (0.0, self.top), "gamma": (self.top, -1.0)}.get(self.effect_family, (0.0, 1.0))

    @cached_property
    def modelled_effect(self) -> Floats:
        return np.where(self.is_top, np.nan, (self.patients.effect - self.line[0]) / self.line[1])

    @cached_property
    def scales(self) -> dict[str, float]:
        """What the default priors, and the effect in the cost's predictor, are scaled by."""
        effect, cost = self.patients.effect, self.patients.cost[~self.is_zero]
        scales = {
            "e_mean": np.nanmean(effect),
            "e_sd": np.nanstd(effect),
            "c_mean": np.nanmean(cost),
            "c_sd": np.nanstd(cost),
        }
        return {name: float(value) for name, value in scales.items()}

    def describe(self) -> list[str]:
        roles, patients = self.patients.roles, self.patients
        of_effect = (
            f"gamma, of the shortfall from {self.top:g}"
            if self.effect_family == "gamma"
            else self.effect_family
        )
        lines = [
            f"Effect ({roles['effect']}): {of_effect}. Cost ({roles['cost']}), given the effect: {self.cost_family}."
        ]
        if self.has_top and self.of_effect:
            lines.append(f"A hurdle models the {self.is_top.sum():,} effects at the maximum of {self.top:g}.")
        if self.has_zeros:
            lines.append(f"A hurdle models the {self.is_zero.sum():,} zero costs.")
        if roles["covariates"]:
            lines.append(
                f"Arm means are standardised over all patients' {listing(roles['covariates'], most=20)}."
            )
        if roles["cluster"]:
            lines.append(
                f"Effects of {len(patients.clusters)} clusters ({roles['cluster']}) are integrated out."
            )
        gaps = [
            f"{name} in {column.missing.sum():,}"
            for name, column in patients.columns.items()
            if column.missing.any()
        ]
        return lines + (
            [f"Missing, and modelled as missing at random: {listing(gaps, most=20)}."] if gaps else []
        )
