"""Simulation-based calibration (Talts et al. 2018): does a sampler recover what its own model generates?

Each simulation draws parameters from the prior, data given those, and a posterior given the data. If all is
right, the rank of each true value among the posterior draws is uniform.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats

from bridge.agreement.verdicts import Judged, Verdict
from bridge.arguments import as_list, whole_number
from bridge.arrays import Array, Floats, Integers
from bridge.bugs.statements import parse_model
from bridge.bugs.text import read_model, variable_names
from bridge.display import Display
from bridge.errors import BridgeWarning, InputError, listing, suggestion
from bridge.files import PathLike
from bridge.fitting.arguments import chosen_seed
from bridge.fitting.jags import jags
from bridge.fitting.model_data import model_data
from bridge.result.diagnostics import ess_bulk
from bridge.result.result import Result
from bridge.workers.batch import batch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DRAWS = 99
FALSE_ALARMS = 0.01
_FEWEST_SIMULATIONS = 100
_MOST_FAILED = 0.02  # leaving out more could itself bend the ranks
_LENGTHENINGS = (1, 4, 16)
_NULL_REPLICATES = 20_000
_LEVELS = np.arange(1, DRAWS + 1) / (DRAWS + 1)


def _extremes(counts: Integers) -> Floats:
    """For counts of each rank, the smallest two-sided binomial tail along the ECDF."""
    total, below = int(counts[0].sum()), counts.cumsum(axis=1)[:, :-1]
    at = np.arange(total + 1)[:, None]
    tails = np.minimum(stats.binom.cdf(at, total, _LEVELS), stats.binom.sf(at - 1, total, _LEVELS))
    return np.asarray(tails[below, np.arange(DRAWS)].min(axis=1))


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Judged):
    """The verdict is "differ" if any quantity's ranks are not uniform; a sound sampler gets that 1% of the time.

    Attributes
    ----------
    ranks : of the true value among 99 posterior draws, with a row for each simulation.
    contraction : the share of the prior variance that the data remove. Near 0, uniform ranks prove little.
    failures : the errors of the fits that failed, or never mixed.
    """

    ranks: pd.DataFrame
    contraction: pd.Series[float]
    failures: list[str]

    @cached_property
    def _null(self) -> Floats:
        uniform = np.random.default_rng(0).multinomial(
            len(self.ranks), np.full(DRAWS + 1, 1 / (DRAWS + 1)), _NULL_REPLICATES
        )
        return np.sort(_extremes(uniform))

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each quantity's mean rank (49.5 is ideal), its p-value over the whole ECDF, and its contraction."""
        extremes = _extremes(
            np.array([np.bincount(ranks, minlength=DRAWS + 1) for _, ranks in self.ranks.items()])
        )
        simulated = np.searchsorted(self._null, extremes, side="right") / _NULL_REPLICATES
        # Beyond the simulation's reach, Bonferroni's bound over the ECDF's points is the sharper.
        p = np.minimum(simulated + 1 / _NULL_REPLICATES, np.minimum(2 * DRAWS * extremes, 1))
        return pd.DataFrame({"mean_rank": self.ranks.mean(), "p": p, "contraction": self.contraction})

    @property
    def miscalibrated(self) -> list[str]:
        return list(self.table.index[self.table["p"] < FALSE_ALARMS / len(self.table)])

    @property
    def verdict(self) -> Verdict:
        if len(self.failures) > _MOST_FAILED * (len(self.ranks) + len(self.failures)):
            return "inconclusive"
        return (
            "differ"
            if self.miscalibrated
            else "agree"
            if len(self.ranks) + len(self.failures) >= _FEWEST_SIMULATIONS
            else "inconclusive"
        )

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def band(self) -> tuple[Floats, Any, Any]:
        """The levels of the ECDF, and the limits within which 95% of uniform ones wholly stay."""
        tail, count = np.quantile(self._null, 0.05), len(self.ranks)
        return (
            _LEVELS,
            stats.binom.ppf(tail, count, _LEVELS) / count,
            stats.binom.isf(tail, count, _LEVELS) / count,
        )

    def plot(self, names: Iterable[str] | None = None, *, figure: Figure | None = None) -> Array:
        """A rank histogram and an ECDF difference for each quantity; by default, the six least uniform."""
        from bridge.agreement.plots import plot_ranks

        return plot_ranks(self.ranks[list(names or self.table["p"].nsmallest(6).index)], self.band(), figure)

    def display(self) -> Display:
        finding = (
            f"the ranks of {listing(self.miscalibrated)} are not uniform"
            if self.miscalibrated
            else "no rank departs from uniform"
        )
        lines = [f"{self.verdict}: in {len(self.ranks):,} simulations, {finding}."]
        lines += (
            [f"{len(self.failures)} more fits failed, the first with: {self.failures[0]}"]
            if self.failures
            else []
        )
        return Display(["\n".join(lines), self.table.sort_values("p").head(20)])


def sbc(
    model_file: PathLike,
    data: Any,
    parameters: str | Iterable[str],
    *,
    outcomes: str | Iterable[str] | None = None,
    n_sims: int = 200,
    simulate_with: PathLike | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    cache: bool | PathLike = False,
    progress: bool | None = None,
    **sampling: Any,
) -> Calibration:
    """Simulation-based calibration of a JAGS model. Its priors must be narrow enough to give usable data.

    Parameters
    ----------
    model_file, data : as in `jags`. The outcomes are replaced by simulated ones, with the same gaps.
    parameters : the nodes to check.
    outcomes : the nodes to simulate; by default, all the stochastic ones in `data`.
    simulate_with : another model to simulate from, such as the one that `model_file` is meant to equal.
    workers, scheduler, cache, progress : as in `batch`.
    sampling : for each fit, such as `engine` and `n_iter`. A fit that mixes too slowly is lengthened.
    """
    source, seed = read_model(model_file), chosen_seed(seed)
    generator = source if simulate_with is None else read_model(simulate_with)
    values = model_data(data, variable_names(source) | variable_names(generator))[0]
    stochastic = [
        statement.target.name for statement in parse_model(source).statements if statement.is_stochastic
    ]
    simulated = list(
        dict.fromkeys(n for n in stochastic if n in values) if outcomes is None else as_list(outcomes)
    )
    for name in (name for name in simulated if name not in stochastic):
        raise InputError(f"'{name}' is not a stochastic node of the model.{suggestion(name, stochastic)}")
    if not simulated:
        raise InputError("No stochastic node is in the data. Name those to simulate in outcomes.")
    checked, count = (
        as_list(parameters),
        whole_number("n_sims", n_sims, minimum=10),
    )
    blank = values | {name: np.full(np.shape(values[name]), np.nan) for name in simulated if name in values}
    engine = "jags" if sampling.get("engine", "jags") in ("jags", "r") else "stan"
    with warnings.catch_warnings(action="ignore", category=BridgeWarning):
        # Thinned, for any nodes that stay observed make this a Markov chain.
        lengths: dict[str, Any] = {"n_chains": 1, "n_iter": 40 * count, "n_burnin": 20 * count, "n_thin": 20}
        prior = jags(
            blank, None, [*checked, *simulated], generator, engine=engine, seed=seed, DIC=False, **lengths
        )
    truths, seeds = (
        prior.columns(checked),
        np.random.default_rng(seed).integers(2**31 - 1, size=count).tolist(),
    )
    tasks = [
        (
            seeds[i],
            {name: np.where(np.isnan(values.get(name, 0)), np.nan, prior[name][i]) for name in simulated},
            [view[0, i] for view in truths.views],
        )
        for i in range(count)
    ]
    call = {"parameters_to_save": checked, "model_file": source, "DIC": False, "progress": False} | sampling
    options: dict[str, Any] = {
        "workers": workers,
        "scheduler": scheduler,
        "cache": cache,
        "progress": progress,
        "label": "Calibrating",
    }
    results = batch(partial(_ranks, call, values, truths.names), tasks, errors="return", **options)
    finished = [result for result in results if not isinstance(result, Exception)]
    if not finished:
        raise next(result for result in results if isinstance(result, Exception))
    ranks, variances = np.swapaxes(finished, 0, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        contraction = pd.Series(1 - variances.mean(axis=0) / truths.stack().var(axis=(1, 2)), truths.names)
    failures = [str(result).partition("\n")[0] for result in results if isinstance(result, Exception)]
    return Calibration(pd.DataFrame(ranks.astype(int), columns=truths.names), contraction, failures)


def _ranks(
    call: Mapping[str, Any],
    data: Mapping[str, Array],
    names: list[str],
    task: tuple[int, dict[str, Floats], list[float]],
) -> Floats:
    """The ranks of the true values, and the posterior variances."""
    seed, outcomes, truths = task
    for factor in _LENGTHENINGS:
        with warnings.catch_warnings(action="ignore", category=BridgeWarning):
            fit: Result = jags(
                {**data, **outcomes}, **{**call, "seed": seed, "n_iter": factor * call.get("n_iter", 2000)}
            )
        draws = fit.columns(names).stack()
        if draws[0].size >= DRAWS and not (ess_bulk(draws) < 2 * DRAWS).any():
            break
    else:
        raise InputError(f"it had under {2 * DRAWS} effective draws, even at {factor} times the length.")
    flat = draws.reshape(len(names), -1)
    thinned, truth = flat[:, np.linspace(0, flat.shape[1] - 1, DRAWS).astype(int)], np.array(truths)[:, None]
    ties = np.random.default_rng(seed).integers((thinned == truth).sum(axis=1) + 1)
    return np.array([(thinned < truth).sum(axis=1) + ties, flat.var(axis=1)])
