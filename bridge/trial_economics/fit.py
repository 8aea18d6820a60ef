"""The Result of `trial_cea()`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bridge.arguments import check_choice, whole_number
from bridge.arrays import Array, Floats
from bridge.display import Display
from bridge.errors import InputError
from bridge.files import PathLike, make_folder, write_files
from bridge.fitting.bugs_fit import BugsFit
from bridge.result.printing import rounded_diagnostics
from bridge.trial_economics import departures, likelihood
from bridge.trial_economics.departures import ByArm, TippingPoint
from bridge.trial_economics.expectations import Draws, some_draws
from bridge.trial_economics.patients import Patients
from bridge.trial_economics.specification import Specification

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bridge.cea.analysis import CEA
    from bridge.result.density import Density
    from bridge.result.loo import Loo

_OUTCOMES = ("effect", "cost")
_MOST_LOO_CELLS = 20_000_000


class TrialFit(BugsFit):
    """A trial's model, with each arm's mean effect in `mu_e` and mean cost in `mu_c`."""

    kind = "trial_cea"

    @cached_property
    def specification(self) -> Specification:
        trial = self.settings["trial"]
        return Specification(Patients.from_record(trial, self.extras), **trial["model"])

    @property
    def _draws(self) -> Draws:
        return {name: self[name].reshape(len(self[name]), -1) for name in self}

    def cea(
        self, eff: str | Sequence[str] = "mu_e", cost: str | Sequence[str] = "mu_c", **options: Any
    ) -> CEA:
        """The cost-effectiveness analysis. `options` are those of `bcea`, such as `ref`."""
        if cost == "mu_c" and (problem := self._infinite_cost()):
            raise InputError(problem)
        return super().cea(eff, cost, **options)

    def _infinite_cost(self) -> str:
        if not (share := np.mean(~np.isfinite(self["mu_c"]).all(axis=1))):
            return ""
        return (
            f"The mean cost is infinite in {share:.1%} of the draws: it grows exponentially with the shortfall, "
            'faster than the gamma\'s tail falls. Use effect_family="beta" or "normal", or cost_family="normal".'
        )

    def problems(self) -> list[str]:
        return [
            problem
            for problem in (self._infinite_cost(), *super().problems())
            if problem and "are NaN or inf" not in problem
        ]

    def data_summary(self) -> pd.DataFrame:
        """The observed outcomes by arm."""
        return self.specification.patients.describe()

    def missingness(self) -> pd.DataFrame:
        """The number of patients in each arm with each pattern of missing values."""
        return self.specification.patients.missingness()

    def prior_summary(self) -> pd.DataFrame:
        """Each parameter's prior, in JAGS's terms. `priors=` takes the same names."""
        return pd.Series(self.settings["trial"]["priors"]).to_frame("prior")

    def mnar(
        self,
        *,
        effect_shift: ByArm = None,
        cost_shift: ByArm = None,
        effect_scale: ByArm = None,
        cost_scale: ByArm = None,
    ) -> TrialFit:
        """The fit if the missing values are those imputed, times a scale, plus a shift.

        Each is one number for all arms, or a dict by arm. Departures always start from missing at random.
        """
        given = {
            "effect_shift": effect_shift,
            "cost_shift": cost_shift,
            "effect_scale": effect_scale,
            "cost_scale": cost_scale,
        }
        arms, posterior = self.specification.patients.arms, dict(self.posterior)
        values = {
            name: departures.by_arm(value, arms, name, float("scale" in name))
            for name, value in given.items()
        }
        for position, (outcome, node) in enumerate(zip(_OUTCOMES, ("mu_e", "mu_c"), strict=True)):
            added = departures.change(
                self._share_missing(outcome),
                self.extras["means_of_missing"][position],
                values[f"{outcome}_shift"],
                values[f"{outcome}_scale"],
            )
            posterior[node] = (self.extras["means_at_random"][position] + added).reshape(
                posterior[node].shape
            )
        stated = {
            name: dict(zip(arms, values[name].tolist(), strict=True))
            for name in given
            if given[name] is not None
        }
        return replace(self, posterior=posterior, settings=self.settings | {"mnar": stated})

    def _share_missing(self, outcome: str) -> Floats:
        table = self.data_summary()
        return np.asarray(table[f"{outcome} missing"] / table["patients"])

    def tipping_point(
        self,
        wtp: float | None = None,
        *,
        outcome: str = "effect",
        by: str = "shift",
        ref: str | int | None = None,
        comparator: str | int | None = None,
        departures_tried: Sequence[float] | None = None,
    ) -> TippingPoint:
        """The decision between two arms over a grid of departures from missing at random in each.

        By default the grid runs a standard deviation either way for `by="shift"`, and 0.5 to 1.5 for "scale", or
        further where the decision turns only there.
        """
        check_choice("outcome", outcome, _OUTCOMES)
        check_choice("by", by, ("shift", "scale"))
        cea, position = self.mnar().cea(ref=ref, comparison=comparator), _OUTCOMES.index(outcome)
        if len(cea.comparators) > 1:
            raise InputError("A tipping point is between two arms. Name the comparator.")
        if not (shares := self._share_missing(outcome)).any():
            raise InputError(f"No {outcome} is missing, so there is no tipping point.")
        wtp, neutral = cea.threshold(wtp), float(by == "scale")
        delta_e, delta_c = cea.increments(cea.comparator_positions[0])
        per_unit = (wtp, -1)[position] * departures.change(
            shares, self.extras["means_of_missing"][position], 1 - neutral, 1 + neutral
        )
        gains = {
            cea.ref: per_unit[:, cea.ref_position],
            cea.comparators[0]: -per_unit[:, cea.comparator_positions[0]],
        }
        benefit = wtp * delta_e - delta_c
        least = 0.5 if neutral else self.specification.scales[f"{outcome[0]}_sd"]
        # Departures in both arms at once turn the decision at this size.
        turning = abs(benefit.mean()) / (sum(abs(gain.mean()) for gain in gains.values()) or np.inf)
        reach = min(max(least, 2 * turning), 1 if neutral else np.inf)
        grid = (
            neutral + np.linspace(-reach, reach, 21)
            if departures_tried is None
            else np.sort(np.asarray(departures_tried, float))
        )
        return departures.tipping_point(benefit, gains, grid, neutral, f"{by} of the missing {outcome}s", wtp)

    def log_lik(self) -> Floats:
        """Each patient's, shaped (draw, patient), with missing values integrated out."""
        return likelihood.log_likelihood(self.specification, self._draws)

    @cached_property
    def _thinned_log_lik(self) -> Floats:
        """By chain, and for a large trial from fewer draws. Patients with no outcome are left out."""
        patients = self.specification.patients
        thin = min(
            -(-self.n_chains * self.n_draws * len(patients.arm) // _MOST_LOO_CELLS),
            max(1, self.n_draws // 250),
        )
        which = np.arange(self.n_chains * self.n_draws).reshape(self.n_chains, -1)[:, ::thin]
        found = likelihood.log_likelihood(self.specification, some_draws(self._draws, which.ravel()))
        return found[:, ~(np.isnan(patients.effect) & np.isnan(patients.cost))].reshape(*which.shape, -1)

    def loo(self) -> Loo:
        """Leave-one-patient-out cross-validation of effect and cost together."""
        from bridge.result.loo import psis_loo

        spec = self.specification
        # A density and a point mass have no common scale, so the hurdles are part of what was predicted.
        outcomes = np.array(
            [spec.patients.effect, spec.patients.cost, spec.is_top | (spec.of_effect is None), spec.is_zero]
        )
        return psis_loo(self._thinned_log_lik, outcomes)

    @property
    def observed_DIC(self) -> float:
        """DIC, by R2jags's rule, from the likelihood of what was observed. `DIC` conditions on the imputed."""
        deviance = -2 * self._thinned_log_lik.sum(axis=2)
        return float(deviance.mean() + deviance.var(axis=1, ddof=1).mean() / 2)

    def posterior_predict(self, ndraws: int = 100, seed: int | None = None) -> tuple[Floats, Floats]:
        """New effects, and new costs given the observed effects, each shaped (draw, patient)."""
        rng, total = np.random.default_rng(self.seed if seed is None else seed), self.n_chains * self.n_draws
        which = rng.choice(total, min(whole_number("ndraws", ndraws), total), replace=False)
        return likelihood.simulated(self.specification, some_draws(self._draws, which), rng)

    def pp_check(
        self, type: str = "ecdf_overlay", ndraws: int = 40, *, figure: Figure | None = None
    ) -> Array:
        """Observed against simulated outcomes, with a row of axes for each arm."""
        from bridge.trial_economics import plots

        return plots.predictive_checks(
            self.specification.patients, self.posterior_predict(ndraws), type, figure
        )

    def plot_outcomes(self, *, figure: Figure | None = None) -> Array:
        """Histograms, with a row of axes for each arm."""
        from bridge.trial_economics import plots

        return plots.histograms(self.specification.patients, figure)

    def plot_missingness(self, ax: Axes | None = None) -> Axes:
        from bridge.trial_economics import plots

        return plots.missingness(self.specification.patients, ax)

    def save_model(self, folder: PathLike) -> None:
        """Write model.jags, data.json and, for R2jags, data.rds into a folder, for a reviewer."""
        from bridge.result.rds import rds_bytes

        plain = {
            name: np.where(np.isnan(values), np.array(None), values).tolist()
            for name, values in self.data.items()
        }
        files: dict[str, str | bytes] = {
            "model.jags": self.model,
            "data.json": json.dumps(plain) + "\n",
            "data.rds": rds_bytes(self.data),
        }
        write_files({make_folder(folder) / name: content for name, content in files.items()})

    def report(self, path: PathLike, wtp: float | None = None, **options: Any) -> None:
        """Write a self-contained HTML report. `options` are those of `cea`."""
        from bridge.report.trial_cea import write_report

        write_report({self.specification.name: self}, None, path, wtp, lambda fit: fit.cea(**options))

    def density(self) -> Density:
        from bridge.fitting.jags_fit import JagsFit
        from bridge.fitting.translated import TranslatedFit

        plain = JagsFit if self.engine in ("jags", "r") else TranslatedFit
        density = plain(**{field.name: getattr(self, field.name) for field in fields(self)}).density()
        departures = sorted(self.settings.get("mnar", {}).items())
        density.adjustments = ", ".join(f"{name} = {values}" for name, values in departures)
        return density

    def description(self) -> list[str]:
        stated = [
            f"Missing not at random, with {name} = {values}."
            for name, values in self.settings.get("mnar", {}).items()
        ]
        return self.specification.describe() + stated

    def display(self) -> Display:
        gaps = self.missingness()
        means = rounded_diagnostics(self.summary(["mu_e", "mu_c"]))
        blocks: list[str | pd.DataFrame] = [
            "\n".join([*self.description(), *self._heading()]),
            *([gaps] if len(gaps) > 1 else []),
            means,
        ]
        return Display([*blocks, *(f"Note: {note}" for note in self.notes)])
