"""R-hat, effective sample size and Monte Carlo errors, as R's posterior package computes them.

Every function takes draws shaped (quantity, chain, draw) and returns one value per quantity, NaN where the
draws are constant, not finite or too few. The estimators are those of Vehtari et al. (2021), Bayesian
Analysis 16(2). They are written here because every fit is checked when it returns: ArviZ takes over a
second to import and loops over quantities.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from bridge.arrays import Floats


def split_chains(draws: Floats) -> Floats:
    """Halve each chain, dropping the middle draw of an odd number."""
    half = draws.shape[-1] // 2
    return np.concatenate([draws[..., :half], draws[..., draws.shape[-1] - half :]], axis=-2)


def pooled(draws: Floats) -> Floats:
    return draws.reshape(len(draws), draws.shape[1] * draws.shape[2])


@lru_cache(maxsize=8)
def _normal_scores(count: int) -> Floats:
    """Blom's scores for the ranks 1, 1.5, 2, ... count; ties share a half rank."""
    probabilities = (np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4)
    return np.fromiter(map(NormalDist().inv_cdf, probabilities.tolist()), float)


def rank_normalise(draws: Floats) -> Floats:
    """Replace draws by the normal scores of their ranks among all chains."""
    flat = pooled(draws)
    count = flat.shape[1]
    order = np.argsort(flat, axis=1)
    ordered = np.take_along_axis(flat, order, axis=1)
    scores = np.tile(_normal_scores(count)[::2], (len(flat), 1))
    is_step = ordered[:, 1:] != ordered[:, :-1]
    for row in np.flatnonzero(~is_step.all(axis=1)):
        bounds = np.concatenate([[0], np.flatnonzero(is_step[row]) + 1, [count]])
        scores[row] = np.repeat(_normal_scores(count)[bounds[:-1] + bounds[1:] - 1], np.diff(bounds))
    scores[np.isnan(ordered[:, -1:]).any(axis=1)] = np.nan
    result = np.empty(flat.shape)
    np.put_along_axis(result, order, scores, axis=1)
    return result.reshape(draws.shape)


def _varies(draws: Floats) -> np.typing.NDArray[np.bool_]:
    spread: Floats = np.ptp(pooled(draws), axis=1)
    return np.isfinite(spread) & (spread > 0)


@np.errstate(all="ignore")
def rhat_unsplit(draws: Floats) -> Floats:
    """The classic R-hat of the chains exactly as given."""
    length = draws.shape[-1]
    if length < 2:
        return np.full(len(draws), np.nan)
    between = length * draws.mean(axis=2).var(axis=1, ddof=1)
    within = draws.var(axis=2, ddof=1).mean(axis=1)
    return np.asarray(np.where(_varies(draws), np.sqrt((between / within + length - 1) / length), np.nan))


@np.errstate(all="ignore")
def ess_unsplit(draws: Floats) -> Floats:
    """The effective sample size of the chains exactly as given, by Geyer's initial monotone sequence."""
    count, chains, length = draws.shape
    if length < 3:
        return np.full(count, np.nan)
    means = draws.mean(axis=2, keepdims=True)
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(draws - means, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    autocovariance = np.fft.irfft(power, padded)[:, :length] / length
    within = autocovariance[:, :1] * length / (length - 1)
    total = autocovariance[:, :1] + (means.var(axis=1, ddof=1) if chains > 1 else 0)
    correlation = 1 - (within - autocovariance) / total
    correlation[:, 0] = 1

    # Sum the lags in pairs, up to the first pair that is not positive or the last that Stan looks at.
    last_pair = max(0, (length - 4) // 2)
    pairs = correlation[:, : 2 * last_pair + 2].reshape(count, last_pair + 1, 2).sum(axis=2)
    ends = ~(pairs > 0)
    ends[:, -1] = True
    end, rows = ends.argmax(axis=1), np.arange(count)
    kept = np.where(np.arange(last_pair + 1) < end[:, None], np.minimum.accumulate(pairs, axis=1), 0)
    final = correlation[rows, 2 * end]
    final = np.where((final > 0) | (pairs[rows, end] >= 0), final, 0)
    time = -1 + 2 * np.where(end > 0, kept.sum(axis=1), 1) + final
    size = chains * length
    return np.asarray(np.where(_varies(draws), size / np.maximum(time, 1 / np.log10(size)), np.nan))


@np.errstate(all="ignore")
def rhat_and_ess_bulk(draws: Floats) -> tuple[Floats, Floats]:
    """Both at once, as they share the costly ranking."""
    if draws.shape[-1] < 4:
        return np.full(len(draws), np.nan), np.full(len(draws), np.nan)
    bulk = rank_normalise(split_chains(draws))
    folded = rank_normalise(split_chains(np.abs(draws - np.median(pooled(draws), axis=1)[:, None, None])))
    # Folding can make two-valued draws constant; the bulk R-hat must still speak.
    return np.fmax(rhat_unsplit(bulk), rhat_unsplit(folded)), ess_unsplit(bulk)


def ess_bulk(draws: Floats) -> Floats:
    return ess_unsplit(rank_normalise(split_chains(draws)))


def ess_mean(draws: Floats) -> Floats:
    return ess_unsplit(split_chains(draws))


@np.errstate(all="ignore")
def ess_quantile(draws: Floats, probability: float) -> Floats:
    below = draws <= np.quantile(pooled(draws), probability, axis=1)[:, None, None]
    return ess_mean(below.astype(float))


def ess_tail(draws: Floats) -> Floats:
    return np.minimum(ess_quantile(draws, 0.05), ess_quantile(draws, 0.95))


@np.errstate(all="ignore")
def standard_deviation(draws: Floats) -> Floats:
    flat = pooled(draws)
    return flat.std(axis=1, ddof=1) if flat.shape[1] > 1 else np.full(len(flat), np.nan)


def mcse_mean(draws: Floats) -> Floats:
    return standard_deviation(draws) / np.sqrt(ess_mean(draws))


def mcse_quantile(draws: Floats, probability: float) -> Floats:
    """Half the width of the order statistics that lie one standard error either side."""
    from scipy.special import betaincinv

    size = ess_quantile(draws, probability)
    one_sd = np.array([[0.1586553], [0.8413447]])
    lower, upper = np.nan_to_num(betaincinv(size * probability + 1, size * (1 - probability) + 1, one_sd))
    ordered = np.sort(pooled(draws), axis=1)
    rows, count = np.arange(len(ordered)), ordered.shape[1]
    low = ordered[rows, np.maximum(np.floor(lower * count), 1).astype(int) - 1]
    high = ordered[rows, np.minimum(np.ceil(upper * count), count).astype(int) - 1]
    return np.where(np.isnan(size), np.nan, (high - low) / 2)
