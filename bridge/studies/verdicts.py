"""Whether a run reproduces a figure. The tolerance is derived from the rounding and both runs' errors.

A gap that those errors cannot explain fails a figure. One that they can explain passes it only if the gap is
also too small to matter, since a rough enough run explains anything.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from scipy.special import stdtrit

from bridge.result.convergence import ESS_LIMIT, RHAT_LIMIT
from bridge.studies.estimates import MARGIN, Estimate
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
# However rough the published run, a pass allows no more than the margin, which is three standard errors of
# 400 effective draws. Three of our own must fit in half of that.
_MARGIN_Z = 3
_MARGIN_ESS = (_MARGIN_Z / MARGIN) ** 2
_MOST_LENGTHENING = 1e6
UNCONVERGED_LENGTHENING = 4
# An ESS is itself estimated. Simulated autoregressive chains keep the false-alarm rate with this allowance.
_DRAWS_PER_DEGREE_OF_FREEDOM = 8
_FLOATING_POINT = 1e-12


class Publication(NamedTuple):
    """The published run's precision for one figure."""

    ess: float  # infinite where the figure has no Monte Carlo error
    measured_on: float = math.inf  # the effective draws from which its efficiency was estimated
    is_known: bool = True  # if not, `ess` is the most that it can have been
    credited: float | None = None  # the effective draws that a pass may rest on, where those are not `ess`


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
    is_trusted: bool = True  # our run has converged, so `mcse` holds
    blames_source: bool = False  # it is the published run that leaves the claim open


def has_converged(estimate: Estimate) -> bool:
    return estimate.ess >= ESS_LIMIT and estimate.rhat <= RHAT_LIMIT


def judge(
    printed: Printed, ours: Estimate, published: Publication, tests: int, exact: float | None = None
) -> Finding:
    """`tests` counts the study's comparisons. With an `exact` value, `ours` only sizes the published error."""
    value, own_ess = (ours.value, ours.ess) if exact is None else (exact, math.inf)
    freedom = min(ours.ess, published.measured_on) / _DRAWS_PER_DEGREE_OF_FREEDOM
    z = -float(stdtrit(max(freedom, 2), FALSE_ALARMS / tests / 2))

    def tolerance(*runs: float, z: float = z, spread: float = ours.spread) -> float:
        error = z * math.sqrt(sum(1 / ess for ess in runs))
        allowed = printed.rounding + ours.jump(printed.centre, error) + error * spread
        if ours.is_share:  # Cornish and Fisher's term for skew, and half a draw
            skew, tail = (z**2 - 1) / 6 * abs(1 - 2 * value), min(value, 1 - value)
            # A share's short tail is towards 0 or 1, unless so few draws are expected that there may be none.
            is_nearer_its_end = (printed.centre - value) * (value - 0.5) > 0 and runs[0] == min(runs)
            is_short = is_nearer_its_end and tail * runs[0] > z**2
            allowed += ((-skew if is_short else skew) + 0.5) / min(runs)
        return allowed + _FLOATING_POINT * abs(value)

    credited = published.ess if published.credited is None else published.credited
    margin = tolerance(_MARGIN_ESS, z=_MARGIN_Z, spread=ours.scale)
    explicable = tolerance(published.ess, own_ess)
    allowed = min(tolerance(credited or published.ess, own_ess), margin)
    gap, mcse = abs(value - printed.centre), ours.spread / math.sqrt(own_ess)
    found = Finding(value, mcse, allowed, INCONCLUSIVE, strain=gap / allowed)

    def is_too_short(ess: float) -> bool:
        widens = ess < _AMPLE_ESS and tolerance(published.ess, ess) > _MOST_WIDENING * tolerance(
            published.ess
        )
        return widens or _MARGIN_Z * ours.spread / math.sqrt(ess) > margin / 2

    if exact is None and not has_converged(ours):
        reason = f"the run has not converged (R-hat {ours.rhat:.2f}, {ours.ess:.0f} effective draws)"
        return distrusted(found, reason, max(UNCONVERGED_LENGTHENING, 2 * ESS_LIMIT / ours.ess))
    if published.is_known and not gap <= explicable:
        return replace(found, verdict=NOT_REPRODUCED, tolerance=explicable, strain=gap / explicable)
    lengthen = 1.0
    while lengthen < _MOST_LENGTHENING and is_too_short(own_ess * lengthen):
        lengthen *= 1.2
    # Even a very short run pins down a figure that is printed roughly enough.
    is_too_rough = credited < ESS_LIMIT and (
        not credited or tolerance(credited) > _MOST_WIDENING * printed.rounding
    )
    cause = (
        f"with about {published.ess:,.0f} effective draws"
        if credited
        else "as a run like it does not converge"
    )
    unpinned = f"the published run cannot pin this down, {cause}"
    if lengthen > 1:
        reason = unpinned if is_too_rough else f"{own_ess:.0f} effective draws are too few to tell"
        return replace(found, reason=reason, lengthen=1.5 * lengthen)
    if not (is_too_rough or published.is_known or gap <= explicable):
        return replace(found, reason="the published run's error is unknown without a run of its sampler")
    if is_too_rough or not gap <= allowed:
        return replace(found, reason=unpinned, blames_source=True)
    return replace(found, verdict=REPRODUCED)


def distrusted(finding: Finding, reason: str, lengthen: float) -> Finding:
    """The finding of a run that can neither pass a figure nor fail it."""
    open_again = replace(finding, verdict=INCONCLUSIVE, is_trusted=False, blames_source=False)
    return replace(open_again, reason=reason, lengthen=max(finding.lengthen, lengthen))


def judge_number(printed: Printed, value: float) -> Finding:
    """A figure that involves no simulation on either side."""
    allowed, gap = printed.rounding + _FLOATING_POINT * abs(value), abs(value - printed.centre)
    return Finding(
        value, 0.0, allowed, REPRODUCED if gap <= allowed < math.inf else NOT_REPRODUCED, strain=gap / allowed
    )


def most_precise(findings: Iterable[Finding]) -> Finding | None:
    """Among those of converged runs."""
    return min((found for found in findings if found.is_trusted), key=lambda found: found.mcse, default=None)


def overall(findings: list[Finding]) -> str:
    """One engine that disagrees fails a claim; one that settles it is enough, unless another blames the source."""
    verdicts = {finding.verdict for finding in findings}
    if any(finding.blames_source for finding in findings):
        verdicts.discard(REPRODUCED)
    return next((v for v in (NOT_REPRODUCED, REPRODUCED, INCONCLUSIVE) if v in verdicts), NOT_CHECKED)
