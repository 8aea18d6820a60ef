"""Warm-up that learns the metric in a few hundred iterations, and chooses between dense and diagonal.

Stan estimates the metric from the draws alone, which takes many of them. For a normal posterior the
gradients' covariance is the inverse of the draws', so the two together give the metric exactly from a
handful of points, mixed or not, and a good one elsewhere (Seyboldt, Carlson and Carpenter's Fisher
divergence adaptation, as in nutpie). Short stages alternate with estimates, pooled over the chains. Each
chain keeps to its own path unless it is stranded, so R-hat can still reveal a second mode.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.engines.nuts import NutsSettings
from bridge.engines.stan_program import Program
from bridge.engines.stan_stranding import lies_below, stranded_chains
from bridge.result.diagnostics import rhat_unsplit, split_chains

# Iterations and tree depth. Shallow trees keep the first stages cheap while the metric is still poor.
_OPENING = ((10, 3), (15, 4), (20, 5), (30, 6), (50, 7), (100, 10))
_REPEATED = (145, 10)  # under 150 iterations Stan adapts only the step size
_MOST_REPEATS = 6
_SCOUTS = 16  # further chains, which look for higher ground before any chain is restarted
_SCOUTING = (*_OPENING[:-1], (100, 7))
_SETTLED_RHAT = 1.15
_PATIENCE = 10  # a low chain is left alone if, at its present pace, it catches up in this many half stages
MOST_PARAMETERS = 3000  # beyond this, Stan's own warm-up runs
STEP_SIZE = 0.25  # a first guess, given a fitted metric
_MOST_DENSE = 400
_FEWEST_FOR_LOW_RANK = 250
EXPECTED_ITERATIONS = sum(length for length, _ in _OPENING)


@dataclass
class Tuning:
    positions: Floats  # (chain, parameter), unconstrained
    inv_metric: Floats  # a vector or a matrix for each chain
    iterations: int = 0
    restarted: frozenset[int] = frozenset()

    @property
    def metric(self) -> str:
        return "dense_e" if self.inv_metric.ndim == 3 else "diag_e"

    @property
    def variances(self) -> Floats:
        return (
            np.diagonal(self.inv_metric, axis1=1, axis2=2) if self.inv_metric.ndim == 3 else self.inv_metric
        )


class _Stage(NamedTuple):
    """The later draws of one stage, each shaped (chain, draw, ...)."""

    positions: Floats
    gradients: Floats
    heights: Floats

    def stranded(self) -> dict[int, int]:
        return stranded_chains(
            self.heights, lambda chain, kept: (self.positions[chain, kept], self.gradients[chain, kept])
        )

    def is_climbing_to(self, chain: int, donor: int) -> bool:
        early, late = (half.mean() for half in np.array_split(self.heights[chain], 2))
        return bool(_PATIENCE * (late - early) > self.heights[donor].mean() - late)


class _Stages:
    def __init__(self, program: Program, settings: NutsSettings, data_cells: int) -> None:
        self._program, self._settings, self._count = program, settings, 0
        # Rough costs in nanoseconds. A timing would be truer, but a seed must give the same draws every time.
        gradient_cost = 500 + 10 * (data_cells + program.size)
        self._dense_penalty = 1 + (program.size**2 + program.size**3 / 300) / gradient_cost

    def begin(self, starts: Floats) -> Tuning:
        return Tuning(starts, 1 / np.clip(np.abs(self._program.gradients(starts)), 1e-2, 1e12))

    def advance(self, tuning: Tuning, length: int, depth: int) -> _Stage | None:
        """Move the chains on and fit their metric again. None where a draw has no finite gradient."""
        self._count += 1
        run = self._program.sample(
            chains=len(tuning.positions),
            seed=(self._settings.seed + 7919 * self._count) % 2**32,
            warmup=length,
            samples=1,
            save_warmup=True,
            with_rows=False,
            inits=tuning.positions,
            metric=tuning.metric,
            inv_metric=tuning.inv_metric,
            step_size=STEP_SIZE,
            max_depth=min(depth, self._settings.max_treedepth),
            delta=0.8,
            parallel_chains=self._settings.cores,
        )
        positions, heights = run.positions[:, length // 3 :], run.stats["lp__"][:, length // 3 :]
        gradients = self._program.gradients(positions)
        if not (np.isfinite(positions).all() and np.isfinite(gradients).all()):
            return None
        tuning.inv_metric = _metrics(positions, gradients, heights, tuning.variances, self._dense_penalty)
        tuning.positions = positions[:, -1].copy()
        tuning.iterations += length
        return _Stage(positions, gradients, heights)

    def scout(self, starts: Floats) -> tuple[Tuning, _Stage] | None:
        scouts, stage = self.begin(starts), None
        for length, depth in _SCOUTING:
            if (stage := self.advance(scouts, length, depth)) is None:
                break
        return stage and (scouts, stage)


def tune(
    program: Program,
    starts: Floats,
    more_starts: Callable[[int], Floats],
    settings: NutsSettings,
    data_cells: int,
    report: Callable[[int], object],
) -> Tuning | None:
    """None where a draw has no finite gradient; Stan's own warm-up then runs."""
    stages = _Stages(program, settings, data_cells)
    tuning, may_scout = stages.begin(starts), not settings.is_pilot
    repeats = 1 if settings.is_pilot else _MOST_REPEATS
    for number, (length, depth) in enumerate([*_OPENING, *[_REPEATED] * repeats], 1):
        if (stage := stages.advance(tuning, length, depth)) is None:
            return None
        report(tuning.iterations)
        if number < len(_OPENING):
            continue
        if _has_settled(stage.positions):
            break
        pool = tuning, stage
        # A stranded chain shows that there are traps, so the best chain may be in one too. Restarting from it
        # would then hide that from R-hat.
        if may_scout and _stuck(stage, len(tuning.positions)):
            may_scout, scouts = False, stages.scout(more_starts(_SCOUTS))
            pool = _joined(pool, scouts) if scouts else pool
        _restart_stranded(tuning, *pool)
    return tuning


def _stuck(stage: _Stage, chains: int) -> dict[int, int]:
    """Less those that are climbing, perhaps to a mode that no other chain has found."""
    stranded = stage.stranded().items()
    return {
        chain: donor for chain, donor in stranded if chain < chains and not stage.is_climbing_to(chain, donor)
    }


def _joined(*groups: tuple[Tuning, _Stage]) -> tuple[Tuning, _Stage]:
    tunings, stages = zip(*groups, strict=True)
    length = min(stage.heights.shape[1] for stage in stages)
    stage = _Stage(
        *(np.concatenate([part[:, -length:] for part in parts]) for parts in zip(*stages, strict=True))
    )
    metrics = _alike([metric for tuning in tunings for metric in tuning.inv_metric])
    return Tuning(stage.positions[:, -1], np.array(metrics)), stage


def _alike(metrics: list[Floats]) -> list[Floats]:
    """All dense, if any is."""
    is_dense = any(metric.ndim == 2 for metric in metrics)
    return [np.diag(metric) if is_dense and metric.ndim == 1 else metric for metric in metrics]


def _restart_stranded(tuning: Tuning, pool: Tuning, stage: _Stage) -> None:
    """`pool` and `stage` have the chains of `tuning`, and then any scouts."""
    tuning.inv_metric = pool.inv_metric[: len(tuning.positions)]
    for chain, donor in _stuck(stage, len(tuning.positions)).items():
        tuning.positions[chain] = stage.positions[donor, chain % stage.positions.shape[1]]
        tuning.inv_metric[chain] = pool.inv_metric[donor]
        tuning.restarted |= {chain}


def _metrics(
    positions: Floats, gradients: Floats, heights: Floats, previous: Floats, dense_penalty: float
) -> Floats:
    """One metric for the leading chains. A chain far below them is on other ground, and fits its own."""
    is_low = lies_below(heights).any(axis=1)
    groups = [np.flatnonzero(~is_low), *np.flatnonzero(is_low)[:, None]]
    fitted = _alike(
        [
            _fitted_metric(positions[group], gradients[group], previous[group[0]], dense_penalty)
            for group in groups
        ]
    )
    metrics = np.empty((len(positions), *fitted[0].shape))
    for group, metric in zip(groups, fitted, strict=True):
        metrics[group] = metric
    return metrics


def _has_settled(positions: Floats) -> bool:
    rhat = rhat_unsplit(split_chains(np.moveaxis(positions, 2, 0)))
    return bool(np.all(rhat < _SETTLED_RHAT))


def _fitted_metric(positions: Floats, gradients: Floats, previous: Floats, dense_penalty: float) -> Floats:
    # Centred by chain, since the chains may not have met yet.
    draws, slopes = (np.concatenate(x - x.mean(axis=1, keepdims=True)) for x in (positions, gradients))
    with np.errstate(all="ignore"):
        variances = draws.std(axis=0) / slopes.std(axis=0)
    variances = np.clip(np.where(np.isfinite(variances) & (variances > 0), variances, previous), 1e-24, 1e24)
    count, size = draws.shape
    if not 1 < size <= _MOST_DENSE or count < min(1.5 * size, _FEWEST_FOR_LOW_RANK):
        return np.asarray(variances)
    scales = np.sqrt(variances)
    if max(np.abs(draws / scales).max(), np.abs(slopes * scales).max()) > 1e30:  # still far from the bulk
        return np.asarray(variances)
    shape = _geometric_mean(_covariance(draws / scales), _covariance(slopes * scales))
    # A trajectory takes steps in proportion to the posterior's longest axis over its shortest. No metric
    # removes all of that ratio, so a dense one must promise more than its cost.
    values, vectors = np.linalg.eigh(shape)
    if count < 1.5 * size:  # too few draws for more than the axes that stand out
        values = np.where((values > 4) | (values < 0.25), values, 1)
        shape = vectors * values @ vectors.T
    axes = np.sqrt(np.maximum(values, 1e-300))
    if not axes[-1] / axes[0] > 2 * dense_penalty:
        return np.asarray(variances)
    dense = shape * np.outer(scales, scales)
    return np.asarray((dense + dense.T) / 2)


def _covariance(centred: Floats) -> Floats:
    return np.asarray(centred.T @ centred / len(centred) + 1e-8 * np.eye(centred.shape[1]))


def _geometric_mean(of_draws: Floats, of_gradients: Floats) -> Floats:
    """The positive definite S with S @ of_gradients @ S = of_draws."""

    def power(matrix: Floats, exponent: float) -> Floats:
        values, vectors = np.linalg.eigh(matrix)
        return np.asarray(vectors * np.maximum(values, 1e-14 * values[-1]) ** exponent @ vectors.T)

    root, inverse_root = power(of_gradients, 0.5), power(of_gradients, -0.5)
    return np.asarray(inverse_root @ power(root @ of_draws @ root, 0.5) @ inverse_root)
