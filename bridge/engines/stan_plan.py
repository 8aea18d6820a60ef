"""Where each chain starts and how it warms up, for either Stan engine."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.engines import stan_tuning
from bridge.engines.nuts import NutsSettings
from bridge.engines.stan_program import Program
from bridge.engines.stan_starts import starting_points

STANS_WARMUP = 1000
_STEP_SIZE_WARMUP = 75
# Stan's own windows need this many iterations for each parameter to estimate a dense metric well.
_ITERATIONS_PER_DENSE_PARAMETER = 20


class Plan(NamedTuple):
    warmup: int
    metric: str
    positions: Floats | None = None  # unconstrained, for each chain
    inv_metric: Floats | None = None  # for each chain
    step_size: float | None = None
    tuning_iterations: int = 0
    restarted: frozenset[int] = frozenset()  # chains, from 0

    @property
    def can_restart(self) -> bool:
        """Without a warm-up, a chain that took another's draw would not part from it before draws are kept."""
        return self.warmup > 0

    def restarting(self, donors: Mapping[int, int]) -> Plan:
        """The plan once each stranded chain has taken over the metric of its donor."""
        metrics = self.inv_metric
        if metrics is not None:
            metrics = metrics[[donors.get(chain, chain) for chain in range(len(metrics))]]
        return self._replace(inv_metric=metrics, restarted=self.restarted.union(donors))

    def record(self, settings: NutsSettings) -> dict[str, object]:
        """The run's settings as a Result keeps them."""
        return {
            "chains": settings.chains,
            "warmup": self.tuning_iterations + self.warmup,
            "draws": settings.draws,
            "thin": settings.thin,
            "adapt_delta": settings.adapt_delta,
            "max_treedepth": settings.max_treedepth,
            "metric": self.metric,
        }


def stans_own_plan(settings: NutsSettings) -> Plan:
    warmup = STANS_WARMUP if settings.warmup is None else settings.warmup
    return Plan(
        warmup, "diag_e" if settings.metric == "auto" else settings.metric, step_size=settings.step_size
    )


def plan(
    program: Program, data: Mapping[str, Any], settings: NutsSettings, report: Callable[[int], object]
) -> Plan:
    if program.size == 0:
        return Plan(0, "diag_e")
    rng = np.random.default_rng(settings.seed)
    is_tuned = settings.metric == "auto" and program.size <= stan_tuning.MOST_PARAMETERS
    inits = settings.inits or ({},) * settings.chains
    starts = starting_points(program, inits, rng, disperse=is_tuned or settings.warmup != 0)
    untuned = stans_own_plan(settings)._replace(positions=starts)
    if not is_tuned:
        return untuned

    def more_starts(count: int) -> Floats:
        return starting_points(program, inits * -(-count // len(inits)), rng)

    cells = sum(np.size(values) for values in data.values())
    tuning = stan_tuning.tune(program, starts, more_starts, settings, cells, report)
    if tuning is None:
        return untuned
    warmup = _STEP_SIZE_WARMUP if settings.warmup is None else settings.warmup
    if (
        warmup >= 150
        and tuning.metric == "dense_e"
        and program.size * _ITERATIONS_PER_DENSE_PARAMETER > warmup
    ):
        tuning.inv_metric = tuning.variances
    step_size = settings.step_size or stan_tuning.STEP_SIZE
    return Plan(
        warmup,
        tuning.metric,
        tuning.positions,
        tuning.inv_metric,
        step_size,
        tuning.iterations,
        tuning.restarted,
    )
