"""Leave-one-out cross-validation by Pareto-smoothed importance sampling, laid out as R's loo package has it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.display import Display, Shown
from bridge.errors import InputError, listing, warn
from bridge.result.diagnostics import ess_mean

_ROWS_AT_ONCE = 500


@dataclass(frozen=True, eq=False, repr=False)
class Loo(Shown):
    """`estimates` has elpd_loo, p_loo and looic with their SEs; `pointwise` has them and Pareto's k by row."""

    pointwise: pd.DataFrame
    k_limit: float  # above it, a row's estimate cannot be trusted
    outcomes: Floats  # what was predicted, so that only like is compared with like

    @property
    def estimates(self) -> pd.DataFrame:
        rows = self.pointwise[["elpd_loo", "p_loo", "looic"]]
        return pd.DataFrame({"Estimate": rows.sum(), "SE": rows.std() * np.sqrt(len(rows))})

    @property
    def elpd(self) -> float:
        return float(self.pointwise["elpd_loo"].sum())

    @property
    def unreliable(self) -> list[int]:
        """The rows, from 1, whose k is too high."""
        return self.pointwise.index[self.pointwise["pareto_k"] > self.k_limit].tolist()

    def to_frame(self) -> pd.DataFrame:
        return self.pointwise.copy()

    def display(self) -> Display:
        if not self.unreliable:
            return Display([self.estimates, f"All Pareto k estimates are below {self.k_limit:.2g}."])
        rows = f"{len(self.unreliable)} of {len(self.pointwise)} rows ({listing(self.unreliable)})"
        return Display(
            [self.estimates, f"Pareto k is above {self.k_limit:.2g} in {rows}, so LOO is unreliable there."]
        )


def psis_loo(log_likelihood: Floats, outcomes: Floats) -> Loo:
    """`log_likelihood` is shaped (chain, draw, row)."""
    from arviz_stats.base import array_stats
    from scipy.special import logsumexp

    if not np.isfinite(log_likelihood).all():
        raise InputError("LOO needs a finite log likelihood in every draw, and some are not.")
    count, parts = log_likelihood[..., 0].size, []
    for start in range(0, log_likelihood.shape[2], _ROWS_AT_ONCE):
        by_chain = np.ascontiguousarray(np.moveaxis(log_likelihood[..., start : start + _ROWS_AT_ONCE], 2, 0))
        likelihood = np.exp(by_chain - by_chain.max(axis=(1, 2), keepdims=True))
        efficiency = ess_mean(likelihood) / count
        for values, relative in zip(by_chain.reshape(len(by_chain), count), efficiency, strict=True):
            weights, k = (
                (np.full(count, -np.log(count)), 0)
                if np.isnan(relative)
                else array_stats.psislw(values, _rounding_up(relative, count))
            )
            elpd = logsumexp(weights + values)
            parts.append((elpd, logsumexp(values) - np.log(count) - elpd, -2 * elpd, float(k)))
    index = pd.RangeIndex(1, len(parts) + 1)
    pointwise = pd.DataFrame(parts, index, ["elpd_loo", "p_loo", "looic", "pareto_k"])
    loo = Loo(pointwise, min(1 - 1 / np.log10(count), 0.7), outcomes)
    if loo.unreliable:
        warn(str(loo.display().blocks[-1]))
    return loo


def _rounding_up(efficiency: float, count: int) -> float:
    """The efficiency at which ArviZ, which rounds the tail's length down, fits the tail that R's loo does."""
    tail = np.ceil(3 * np.sqrt(count / efficiency))
    return float(9 * count / (tail + 0.5) ** 2)


def loo_compare(*fits: Any, **named: Any) -> pd.DataFrame:
    """Rank models by LOO, best first. Give fits or their `loo()`, in order, by keyword or in a dict."""
    models = (
        dict(fits[0])
        if len(fits) == 1 and isinstance(fits[0], Mapping)
        else {f"model{i}": fit for i, fit in enumerate(fits, 1)}
    )
    models |= named
    if len(models) < 2 or not all(isinstance(fit, Loo) or hasattr(fit, "loo") for fit in models.values()):
        raise InputError("loo_compare takes two or more fits of brm or trial_cea, or their loo().")
    loos: dict[str, Loo] = {name: fit if isinstance(fit, Loo) else fit.loo() for name, fit in models.items()}
    best = max(loos, key=lambda name: loos[name].elpd)
    rows = {}
    for name, loo in loos.items():
        if not np.array_equal(loo.outcomes, loos[best].outcomes, equal_nan=True):
            raise InputError(
                f"{name} and {best} were fitted to other rows or other responses, so LOO cannot compare them."
            )
        gaps = loo.pointwise["elpd_loo"] - loos[best].pointwise["elpd_loo"]
        rows[name] = {"elpd_diff": gaps.sum(), "se_diff": gaps.std() * np.sqrt(len(gaps))}
        for quantity, (estimate, error) in loo.estimates.iterrows():
            rows[name] |= {str(quantity): estimate, f"se_{quantity}": error}
    return pd.DataFrame(rows).T.sort_values("elpd_diff", ascending=False)
