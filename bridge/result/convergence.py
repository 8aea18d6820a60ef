"""What a fit must own up to when it returns: poor mixing, divergences, draws that are not numbers."""

from collections.abc import Mapping

import numpy as np

from bridge.arrays import Array
from bridge.errors import listing
from bridge.result import diagnostics
from bridge.result.columns import Columns

RHAT_LIMIT = 1.05  # where brms and rstan warn
ESS_LIMIT = 100  # below this R-hat and the Monte Carlo error are themselves unreliable
_FULL_CHECK_DRAWS = 400_000
_FEWEST_CHECKED = 10
_BATCHES = 10


def convergence_problems(columns: Columns) -> list[str]:
    if not columns.names:
        return []
    if columns.views[0].shape[1] < 2 * _BATCHES:
        return [f"With {columns.views[0].shape[1]} draws a chain, convergence cannot be checked."]
    suspects = _least_mixed(columns)
    draws = columns.stack(suspects)
    names = np.array([columns.names[i] for i in suspects])
    rhat, ess = diagnostics.rhat_and_ess_bulk(draws)
    problems = []
    if (broken := ~np.isfinite(draws).all(axis=(1, 2))).any():
        problems.append(f"Some draws of {listing(names[broken], most=4)} are NaN or infinite.")
    if (rhat > RHAT_LIMIT).any():
        worst = np.nanargmax(rhat)
        problems.append(
            f"The chains have not converged: R-hat is {rhat[worst]:.2f} for {names[worst]}. "
            "Run more iterations before relying on the results."
        )
    elif (ess < ESS_LIMIT).any():
        worst = np.nanargmin(ess)
        problems.append(
            f"The chains mix slowly: {names[worst]} has only {ess[worst]:.0f} effective draws. "
            "Run more iterations before relying on the results."
        )
    return problems


@np.errstate(all="ignore")
def _least_mixed(columns: Columns) -> list[int]:
    """The columns worth the full, rank-based check: all of a small fit, and of a large one those whose
    means and spreads vary most between stretches of the chains."""
    count = max(_FEWEST_CHECKED, _FULL_CHECK_DRAWS // columns.views[0].size)
    if len(columns.views) <= count:
        return list(range(len(columns.views)))
    chains, length = columns.views[0].shape
    stride = max(1, length // 1000)  # thinning keeps the slow drifts that this looks for
    thinned = Columns(columns.names, [view[:, ::stride] for view in columns.views])
    size = thinned.views[0].shape[1] // _BATCHES
    scores = []
    for start in range(0, len(columns.views), 256):
        draws = thinned.stack(slice(start, start + 256))[:, :, : size * _BATCHES]
        batches = draws.reshape(len(draws), chains * _BATCHES, size)
        spread = batches.std(axis=2)
        drift = (batches.mean(axis=2).var(axis=1) + spread.var(axis=1)) / (spread**2).mean(axis=1)
        scores.append(np.where(np.isfinite(draws).all(axis=(1, 2)), np.nan_to_num(drift), np.inf))
    return sorted(np.argsort(-np.concatenate(scores), kind="stable")[:count].tolist())


def sampler_problems(sample_stats: Mapping[str, Array], max_treedepth: int | None) -> list[str]:
    problems = []
    if divergent := int(np.sum(sample_stats.get("diverging", 0))):
        problems.append(
            f"{divergent} of {sample_stats['diverging'].size} transitions diverged, so the draws may be "
            'biased. Try control={"adapt_delta": 0.99} or tighter priors.'
        )
    depth = sample_stats.get("tree_depth")
    if depth is not None and max_treedepth and (share := np.mean(depth >= max_treedepth)) > 0.05:
        problems.append(f"{share:.0%} of transitions reached max_treedepth ({max_treedepth}), which is slow.")
    return problems
