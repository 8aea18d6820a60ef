"""Whether a run reproduces a figure. The tolerance is derived from the rounding and both runs' errors."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import stdtrit

from bridge.result.convergence import ESS_LIMIT, RHAT_LIMIT
from bridge.studies.estimates import Estimate
from bridge.studies.printed import Printed

REPRODUCED = "reproduced"
NOT_REPRODUCED = "not reproduced"
INCONCLUSIVE = "inconclusive"
SOURCE_ERROR = "error in the source"
NOT_CHECKED = "not checked"

FALSE_ALARMS = 0.01  # the chance that a sound study has any figure called not reproduced
# A pass must mean something: our own error may at most double the tolerance that the publication needs.
# Against a figure with no error of its own that is out of reach, and this many effective draws suffice.
_MOST_WIDENING = 2
_AMPLE_ESS = 10_000
# An ESS is itself estimated. Simulated autoregressive chains keep the false-alarm rate with this allowance.
_DRAWS_PER_DEGREE_OF_FREEDOM = 8
_FLOATING_POINT = 1e-12


class Publication(NamedTuple):
    """The published run's precision for one figure."""

    ess: float  # infinite where the figure has no Monte Carlo error
    measured_on: float = math.inf  # the effective draws from which its efficiency was estimated
    is_known: bool = True  # if not, `ess` is the most that it can have been


@dataclass(frozen=True)
class Finding:
    """One engine's answer to one claim."""

    value: float
    mcse: float
    tolerance: float
    verdict: str
    reason: str = ""
    lengthen: float = 1.0  # how much longer a run would settle it
    strain: float = 0.0  # the gap as a share of the tolerance


def has_converged(estimate: Estimate) -> bool:
    return estimate.ess >= ESS_LIMIT and estimate.rhat <= RHAT_LIMIT


def judge(
    printed: Printed, ours: Estimate, published: Publication, tests: int, exact: float | None = None
) -> Finding:
    """`tests` counts the study's comparisons. With an `exact` value, `ours` only sizes the published error."""
    value, own_ess = (ours.value, ours.ess) if exact is None else (exact, math.inf)
    freedom = min(ours.ess, published.measured_on) / _DRAWS_PER_DEGREE_OF_FREEDOM
    z = -float(stdtrit(max(freedom, 2), FALSE_ALARMS / tests / 2))

    def tolerance(*runs: float) -> float:
        allowed = printed.rounding + ours.slack + z * ours.spread * math.sqrt(sum(1 / ess for ess in runs))
        if ours.is_share:  # Cornish and Fisher's term for skew, and half a draw
            allowed += ((z**2 - 1) / 6 * abs(1 - 2 * value) + 0.5) / min(runs)
        return allowed + _FLOATING_POINT * abs(value)

    allowed, gap = tolerance(published.ess, own_ess), abs(value - printed.centre)

    def finding(verdict: str, reason: str = "", lengthen: float = 1.0) -> Finding:
        return Finding(
            value, ours.spread / math.sqrt(own_ess), allowed, verdict, reason, lengthen, gap / allowed
        )

    if exact is None and not has_converged(ours):
        reason = f"the run has not converged (R-hat {ours.rhat:.2f}, {ours.ess:.0f} effective draws)"
        return finding(INCONCLUSIVE, reason, max(4, 2 * ESS_LIMIT / ours.ess))
    if not gap <= allowed:
        if published.is_known:
            return finding(NOT_REPRODUCED)
        return finding(
            INCONCLUSIVE, "the published run's error is unknown without a converged run of its sampler"
        )
    lengthen = 1.0
    while own_ess * lengthen < _AMPLE_ESS and (
        tolerance(published.ess, own_ess * lengthen) > _MOST_WIDENING * tolerance(published.ess)
    ):
        lengthen *= 1.2
    if lengthen > 1:
        return finding(INCONCLUSIVE, f"{own_ess:.0f} effective draws are too few to tell", 1.5 * lengthen)
    return finding(REPRODUCED)


def judge_number(printed: Printed, value: float) -> Finding:
    """A figure that involves no simulation on either side."""
    allowed, gap = printed.rounding + _FLOATING_POINT * abs(value), abs(value - printed.centre)
    return Finding(
        value, 0.0, allowed, REPRODUCED if gap <= allowed else NOT_REPRODUCED, strain=gap / allowed
    )


def overall(findings: list[Finding]) -> str:
    """One engine that disagrees fails a claim; one that settles it is enough."""
    verdicts = {finding.verdict for finding in findings}
    return next((v for v in (NOT_REPRODUCED, REPRODUCED, INCONCLUSIVE) if v in verdicts), NOT_CHECKED)
