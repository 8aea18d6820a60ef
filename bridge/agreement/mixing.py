"""Whether a whole run can bear a verdict against it.

A quantity can look well mixed while it follows a slow one to the wrong place, so every quantity of the run
counts, and not only those under test.
"""

import math

import numpy as np

from bridge.agreement.profile import mixing_facts
from bridge.errors import listing
from bridge.result.convergence import ESS_LIMIT, RHAT_LIMIT
from bridge.result.result import Result

# Beyond this share of divergent transitions a run's bias can pass its Monte Carlo error.
_MOST_DIVERGENT = 0.005
_NEAR_THE_LIMIT = 5 * ESS_LIMIT


def unconverged(run: Result) -> str:
    """Where the run has not converged; empty if it has."""
    columns = run.columns()
    if not columns.names:
        return ""
    ess, rhat = mixing_facts(columns)
    # Both diagnostics are estimates, and of many quantities near the limits a few cross them by chance.
    # The allowance is nothing for ten such quantities, and a factor of two for a thousand.
    near = int(np.sum((ess >= ESS_LIMIT) & (ess < _NEAR_THE_LIMIT)))
    allowance = 1 + math.log10(max(near, 10) / 10) / 2
    failing = np.flatnonzero((ess < ESS_LIMIT / allowance) | (rhat - 1 > (RHAT_LIMIT - 1) * allowance))
    if not len(failing):
        return ""
    failing = failing[np.argsort(ess[failing])]
    return (
        f"has not converged in {listing([columns.names[row] for row in failing], most=3)} "
        f"(R-hat {np.fmax.reduce(rhat[failing], initial=1):.2f}, {ess[failing[0]]:.0f} effective draws)"
    )


def divergent(run: Result) -> str:
    """How much of the run diverged; empty if too little to matter."""
    share = np.mean(run.sample_stats.get("diverging", 0))
    return f"diverged in {share:.1%} of its transitions" if share > _MOST_DIVERGENT else ""


def doubt(run: Result) -> str:
    """Why the run's Monte Carlo errors may understate how far it is from its posterior; or empty."""
    return unconverged(run) or divergent(run)
