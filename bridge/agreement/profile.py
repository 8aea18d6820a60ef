"""What `compare` needs to know of one run: estimates for each quantity, with their Monte Carlo errors.

To first order every estimate is an average over draws of an influence value, so one routine gives the
error of them all: the sd of those values over the root of their effective sample size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bridge.arrays import Booleans, Floats, keep_freed_memory
from bridge.result import diagnostics
from bridge.result.columns import Columns

TAIL = 0.05
TRIM = 0.1
HEAVY_KURTOSIS = 4.5  # about where the trimmed spread becomes the more precise of the two
BLOCKS = 1024
CORRELATION_BATCHES = 32
FILE_PRECISION = 1e-5  # CmdStan and CODA files may hold only six significant figures

_CHUNK_CELLS = 250_000


class Estimate(NamedTuple):
    """One value per quantity; NaN where it does not apply."""

    value: Floats
    influence_sd: Floats
    ess: Floats


class Correlations(NamedTuple):
    """Square matrices over the quantities at `positions`."""

    positions: list[int]
    value: Floats
    error: Floats


@dataclass(frozen=True)
class Profile:
    """`facts` holds "finite", "ess", "rhat", "two_valued" and "modal_share"; `estimates` holds "mean",
    "log_sd", "trimmed_mean", "log_trimmed_spread", "lower_tail" and "upper_tail"."""

    names: list[str]
    facts: dict[str, Floats]
    estimates: dict[str, Estimate]
    correlations: Correlations


def _chunks(columns: Columns) -> Iterator[tuple[slice, Floats]]:
    """A few quantities at a time, which bounds memory and keeps the work in the processor's cache."""
    keep_freed_memory()
    size = max(1, _CHUNK_CELLS // columns.views[0].size)
    for start in range(0, len(columns.names), size):
        rows = slice(start, start + size)
        yield rows, columns.stack(rows)


@np.errstate(all="ignore")
def tail_cuts(*sides: Columns) -> Floats:
    """Where each quantity's tails begin, shaped (quantity, 2): the average of the sides' quantiles."""
    cuts = np.zeros((len(sides[0].names), 2))
    for side in sides:
        for rows, draws in _chunks(side):
            ordered = np.sort(diagnostics.pooled(draws), axis=1)
            inward = int(TAIL * ordered.shape[1])
            cuts[rows] += ordered[:, [inward, -1 - inward]] / len(sides)
    # Step off a discrete node's value, so that rounding in one side's file cannot put it in the tail.
    step = np.minimum(FILE_PRECISION * np.abs(cuts), 1e-3 * np.ptp(cuts, axis=1, keepdims=True))
    return np.asarray(cuts + step * [-1, 1])


def effective_size(values: Floats) -> Floats:
    """The ESS of the mean of (quantity, chain, draw) values.

    Neighbouring draws are averaged first. That leaves the variance of the mean as it was, and makes the
    cost of the autocorrelations independent of the length of the run.
    """
    count, chains, length = values.shape
    width = max(1, min(chains * length // BLOCKS, length // 32))
    kept = values[:, :, : length - length % width]
    blocks = kept.reshape(count, chains, length // width, width) @ np.full(width, 1 / width)
    ratio = diagnostics.pooled(values).var(axis=1) / diagnostics.pooled(blocks).var(axis=1)
    ess = diagnostics.ess_mean(blocks) * ratio
    # Constant values have no error; what counts then is only that the run is not too short.
    return np.where(np.isfinite(ess), ess, chains * length if length >= 6 else 1)


def _estimate(value: Floats, influence: Floats, unit: Floats | float = 1.0) -> Estimate:
    return Estimate(value, diagnostics.pooled(influence).std(axis=1) * unit, effective_size(influence))


def _is_constant(ordered: Floats) -> Booleans:
    """Also true of rounding noise, as in a sum of probabilities, or that sum less one."""
    size = np.abs(ordered[:, [0, -1]]).max(axis=1)
    constant: Booleans = ordered[:, -1] - ordered[:, 0] <= 1e-13 * size
    for row in np.flatnonzero(size < 1e-13):
        # What cancellation leaves has few binary digits, unlike a quantity that is simply tiny.
        if not np.any(ordered[row] * 2.0**64 % 1):
            ordered[row], constant[row] = 0, True
    return constant


def _trimmed_estimates(draws: Floats, centre: Floats, unit: Floats) -> dict[str, Estimate]:
    """The trimmed mean, and a spread that weights the ordered draws by rank (a trimmed Gini mean
    difference). Both scale with the quantity, exist for any tails, and match mean and sd for a normal."""
    flat = diagnostics.pooled(draws)
    count = flat.shape[1]
    order = np.argsort(flat, axis=1)
    ordered = np.take_along_axis(flat, order, axis=1)
    rank = (np.arange(count) + 0.5) / count
    inside = (np.abs(rank - 0.5) <= 0.5 - TRIM) * 1.0

    def weighted(weights: Floats) -> tuple[Floats, Floats]:
        # The influence of a draw on such a sum is the integral of the weights up to that draw.
        influence = np.empty_like(flat)
        steps = np.diff(ordered, axis=1, prepend=ordered[:, :1]) * weights
        np.put_along_axis(influence, order, np.cumsum(steps, axis=1), axis=1)
        return ordered @ weights / count, influence.reshape(draws.shape)

    normal, edge = NormalDist(), NormalDist().inv_cdf(1 - TRIM)
    gini_of_normal = (normal.cdf(edge * 2**0.5) - 0.5) / np.pi**0.5 - (1 - 2 * TRIM) * normal.pdf(edge)
    mean, mean_influence = weighted(inside / inside.mean())
    spread, spread_influence = weighted(inside * (rank - 0.5) / gini_of_normal)
    return {
        "trimmed_mean": _estimate(centre + unit * mean, mean_influence, unit),
        "log_trimmed_spread": _estimate(np.log(unit * spread), spread_influence, 1 / spread),
    }


def _moment_estimates(scaled: Floats, centre: Floats, unit: Floats) -> dict[str, Estimate]:
    mean = diagnostics.pooled(scaled).mean(axis=1)
    squares = (scaled - mean[:, None, None]) ** 2
    variance = diagnostics.pooled(squares).mean(axis=1)
    log_sd = _estimate(np.log(unit * np.sqrt(variance)), squares, np.where(variance > 0, 0.5 / variance, 0))
    estimates = {"mean": _estimate(centre + unit * mean, scaled, unit), "log_sd": log_sd}
    heavy = 4 * log_sd.influence_sd**2 + 1 > HEAVY_KURTOSIS
    trimmed = _trimmed_estimates(scaled[heavy], centre[heavy], unit[heavy]) if heavy.any() else {}
    for name in ("trimmed_mean", "log_trimmed_spread"):
        filled = np.full((3, len(scaled)), np.nan)
        filled[:, heavy] = trimmed.get(name, np.nan)
        estimates[name] = Estimate(*filled)
    return estimates


def _share(beyond: Booleans, bulk_ess: Floats) -> Estimate:
    """A tail holds few draws, which can look less correlated than they are: the bulk ESS caps theirs."""
    share = _estimate(beyond.mean(axis=(1, 2)), beyond.astype(float))
    return share._replace(ess=np.minimum(share.ess, bulk_ess))


def _tidy(draws: Floats) -> tuple[Booleans, Booleans, Floats]:
    """Level, in place, the quantities that are not finite or vary only by rounding.

    Returns which were finite, which are now constant, and the draws in order.
    """
    finite = np.isfinite(draws).all(axis=(1, 2))
    draws[~finite] = 0
    ordered = np.sort(diagnostics.pooled(draws), axis=1)
    constant = _is_constant(ordered)
    draws[constant] = ordered[constant, ordered.shape[1] // 2, None, None]
    return np.asarray(finite), constant, ordered


def _ess_and_rhat(scores: Floats) -> tuple[Floats, Floats]:
    halves = diagnostics.split_chains(scores)
    rhat = np.fmax(diagnostics.rhat_unsplit(halves), diagnostics.rhat_unsplit(np.abs(halves)))
    return effective_size(scores), rhat


@np.errstate(all="ignore")
def mixing_facts(columns: Columns) -> tuple[Floats, Floats]:
    """Each quantity's bulk ESS and R-hat, as a profile has them."""
    parts = []
    for _, draws in _chunks(columns):
        _tidy(draws)
        parts.append(_ess_and_rhat(diagnostics.rank_normalise(draws)))
    ess, rhat = np.hstack(parts)
    return ess, rhat


def _profile_chunk(draws: Floats, cuts: Floats) -> tuple[dict[str, Floats], dict[str, Estimate], Floats]:
    finite, constant, ordered = _tidy(draws)
    centre = ordered[:, ordered.shape[1] // 2]
    # Scaling first keeps the squares of very large or small draws within range.
    unit = np.where(constant, 1, ordered[:, -1] - ordered[:, 0])
    scaled = (draws - centre[:, None, None]) / unit[:, None, None]
    scores = diagnostics.rank_normalise(draws)
    ess, rhat = _ess_and_rhat(scores)
    facts = {
        "finite": finite * 1.0,
        "ess": ess,
        "rhat": rhat,
        "two_valued": (constant | ((ordered[:, 1:] != ordered[:, :-1]).sum(axis=1) <= 1)) * 1.0,
        "modal_share": (scaled == 0).mean(axis=(1, 2)),
    }
    tails = {
        "lower_tail": _share(draws < cuts[:, :1, None], ess),
        "upper_tail": _share(draws > cuts[:, 1:, None], ess),
    }
    return facts, _moment_estimates(scaled, centre, unit) | tails, diagnostics.pooled(scores)


def _correlations(scores: Floats, positions: list[int]) -> Correlations:
    """Correlations of normal scores. There are too many pairs for autocorrelations, so their errors come
    from the means of the influence values, xy - r (x² + y²) / 2, over stretches of the run."""
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= scores.std(axis=1, keepdims=True)
    value = scores @ scores.T / scores.shape[1]
    squares = np.zeros_like(value)
    for batch in np.array_split(scores, CORRELATION_BATCHES, axis=1):
        products = batch @ batch.T
        halves = np.diag(products) / 2
        products -= value * (halves[:, None] + halves)
        squares += products**2
    error = np.sqrt(squares * CORRELATION_BATCHES / (CORRELATION_BATCHES - 1)) / scores.shape[1]
    return Correlations(positions, value, error)


@np.errstate(all="ignore")
def profile(columns: Columns, cuts: Floats, correlated: Sequence[int]) -> Profile:
    """Profile a run, with tails beyond `cuts` and correlations among the columns at `correlated`."""
    positions = sorted(correlated)
    wanted = np.isin(np.arange(len(columns.names)), positions)
    facts, estimates, scores = [], [], []
    for rows, draws in _chunks(columns):
        chunk_facts, chunk_estimates, chunk_scores = _profile_chunk(draws, cuts[rows])
        facts.append(chunk_facts)
        estimates.append(chunk_estimates)
        scores.append(chunk_scores[wanted[rows]])
    return Profile(
        columns.names,
        {name: np.concatenate([chunk[name] for chunk in facts]) for name in facts[0]},
        {name: Estimate(*np.hstack([chunk[name] for chunk in estimates])) for name in estimates[0]},
        _correlations(np.concatenate(scores), positions),
    )
