"""Warm-up that learns the metric in a few hundred iterations, and chooses between dense and diagonal.

Stan estimates the metric from the draws alone, which takes many of them. For a normal posterior the
gradients' covariance is the inverse of the draws', so the two together give the metric exactly from a
handful of points, mixed or not, and a good one elsewhere (Seyboldt, Carlson and Carpenter's Fisher
divergence adaptation, as in nutpie). Short stages alternate with estimates, pooled over the chains. Each
chain keeps its own random start throughout, so R-hat can still reveal a second mode.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bridge.arrays import Floats
from bridge.engines.nuts import NutsSettings
from bridge.engines.stan_program import Program
from bridge.result.diagnostics import rhat_unsplit, split_chains

# Iterations and tree depth. Shallow trees keep the first stages cheap while the metric is still poor.
_OPENING = ((10, 3), (15, 4), (20, 5), (30, 6), (50, 7), (100, 10))
_REPEATED = (145, 10)  # under 150 iterations Stan adapts only the step size
_MOST_REPEATS = 6
_SETTLED_RHAT = 1.15
MOST_PARAMETERS = 3000  # beyond this, reading draws back costs more than it saves
_MOST_DENSE = 400
_FEWEST_FOR_LOW_RANK = 250
EXPECTED_ITERATIONS = sum(length for length, _ in _OPENING)


@dataclass
class Tuning:
    positions: Floats  # (chain, parameter), unconstrained
    inv_metric: Floats  # a vector or a matrix
    step_size: float
    iterations: int = 0

    @property
    def metric(self) -> str:
        return "dense_e" if self.inv_metric.ndim == 2 else "diag_e"


def tune(
    program: Program, starts: Floats, settings: NutsSettings, data_cells: int, report: Callable[[int], object]
) -> Tuning | None:
    """None where the draws cannot be read back, as when they sit on a bound; Stan's own warm-up then runs."""
    gradients = np.array([program.log_density(start)[1] for start in starts])
    tuning = Tuning(starts, 1 / np.clip(np.abs(gradients).mean(axis=0), 1e-2, 1e12), 0.25)
    # Rough costs in nanoseconds. A timing would be truer, but a seed must give the same draws every time.
    gradient_cost = 500 + 10 * (data_cells + program.size)
    dense_penalty = 1 + (program.size**2 + program.size**3 / 300) / gradient_cost
    repeats = 1 if settings.is_pilot else _MOST_REPEATS
    for number, (length, depth) in enumerate([*_OPENING, *[_REPEATED] * repeats]):
        fit = program.sample(
            chains=len(starts),
            seed=(settings.seed + 7919 * (number + 1)) % 2**32,
            warmup=length,
            samples=1,
            save_warmup=True,
            inits=tuning.positions,
            metric=tuning.metric,
            inv_metric=tuning.inv_metric,
            step_size=tuning.step_size,
            max_depth=min(depth, settings.max_treedepth),
            delta=0.8,
            parallel_chains=settings.cores,
        )
        try:
            positions = _positions(program, program.nodes(fit), first=length // 3)
        except ValueError:
            return None
        gradients = np.array([[program.log_density(point)[1] for point in chain] for chain in positions])
        if not (np.isfinite(positions).all() and np.isfinite(gradients).all()):
            return None
        previous = tuning.inv_metric if tuning.inv_metric.ndim == 1 else np.diag(tuning.inv_metric)
        inv_metric = _fitted_metric(positions, gradients, previous, dense_penalty)
        tuning = Tuning(positions[:, -1], inv_metric, 0.25, tuning.iterations + length)
        report(tuning.iterations)
        if number >= len(_OPENING) - 1 and _has_settled(positions):
            break
    return tuning


def _positions(program: Program, nodes: dict[str, Floats], first: int) -> Floats:
    chains, draws = next(iter(nodes.values())).shape[:2]
    return np.array(
        [
            [
                program.unconstrain({name: nodes[name][chain, draw] for name in program.parameters})
                for draw in range(first, draws)
            ]
            for chain in range(chains)
        ]
    )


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
    return inverse_root @ power(root @ of_draws @ root, 0.5) @ inverse_root
