"""Tell a chain that is stranded where the posterior has no mass from one that has found a second mode.

Height alone cannot: a wide mode lies far below a narrow one of the same mass. The log mass of the region that
a chain explores is its mean log density plus the entropy of its draws, which is estimated here.
"""

from collections.abc import Callable, Collection

import numpy as np

from bridge.arrays import Floats

NEGLIGIBLE = 15.0  # on the log scale: three parts in ten million
_ERROR_PER_COORDINATE = 0.25  # allowed in the entropy, for regions that are not normal
_DRAWS_PER_COORDINATE = 3  # needed for a full covariance
_MOST_DRAWS = 1000

# A chain's unconstrained draws, and the gradients there.
type Path = tuple[Floats, Floats]


def lies_below(heights: Floats) -> np.typing.NDArray[np.bool_]:
    """From (chain, draw) log densities: whether chain i is far lower than chain j, beyond what j roams."""
    with np.errstate(all="ignore"):
        floors = heights.mean(axis=1) - 3 * heights.std(axis=1) - NEGLIGIBLE
        return np.asarray(heights.mean(axis=1)[:, None] < floors)


def stranded_chains(heights: Floats, path: Callable[[int, slice], Path]) -> dict[int, int]:
    """For each chain of negligible density and mass, a sound chain beside which it is negligible.

    `path` gives some of a chain's draws, and is called only where the heights are far apart.
    """
    below = lies_below(heights)
    if not below.any():
        return {}
    kept = slice(None, None, -(-heights.shape[1] // _MOST_DRAWS))
    entropies = np.array([_entropy_range(*path(chain, kept)) for chain in range(len(heights))])
    least, most = heights.mean(axis=1) + entropies.T
    dwarfed = below & (most[:, None] < least - NEGLIGIBLE)
    is_sound = ~dwarfed.any(axis=1)
    likeliest_first = np.argsort(-(least + most))
    donors = {}
    for turn, chain in enumerate(np.flatnonzero(~is_sound)):
        if len(sound := likeliest_first[(dwarfed[chain] & is_sound)[likeliest_first]]):
            donors[int(chain)] = int(sound[turn % len(sound)])
    return donors


@np.errstate(all="ignore")
def _entropy_range(draws: Floats, gradients: Floats) -> tuple[float, float]:
    """The least and the most that the entropy may be, less a constant.

    A normal with the draws' covariance has more entropy than they do, and one with the gradients' has less
    (Stam's inequality). The second holds even for a chain that has barely moved.
    """
    count, size = draws.shape
    least = -np.log(np.mean(gradients**2, axis=0)).sum() / 2
    most = np.log(draws.var(axis=0)).sum() / 2
    if count >= _DRAWS_PER_COORDINATE * size and np.isfinite(least + most):
        least -= _log_volume(gradients)
        most += _log_volume(draws - draws.mean(axis=0))
    slack = _ERROR_PER_COORDINATE * size
    return float(np.fmin(least, most)) - slack, float(np.fmax(least, most)) + slack


def _log_volume(rows: Floats) -> float:
    """Half the log determinant of the columns' correlations."""
    lengths = np.linalg.svd(rows / np.linalg.norm(rows, axis=0), compute_uv=False)
    return float(np.log(np.maximum(lengths, 1e-8)).sum())


def restart_notes(chains: Collection[int]) -> tuple[str, ...]:
    """For chains counted from 0."""
    if not chains:
        return ()
    numbers = ", ".join(str(chain + 1) for chain in sorted(chains))
    subject = f"Chains {numbers} were" if len(chains) > 1 else f"Chain {numbers} was"
    return (
        f"{subject} stranded where the posterior has negligible mass, and restarted from another chain's "
        "draw. No draw from before the restart is kept.",
    )
