"""From the profiles of two runs to a verdict on each feature of each quantity.

A check agrees when the whole confidence interval of its difference lies inside the margin. All must agree
for the runs to agree, so that needs no allowance for their number (Berger's intersection-union test).
A check differs when its estimate is beyond the margin and, after Bonferroni's correction, is not zero.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bridge.agreement.profile import BLOCKS, CORRELATION_BATCHES, FILE_PRECISION, Estimate, Profile
from bridge.arrays import Array, Booleans, Floats
from bridge.result.convergence import ESS_LIMIT, RHAT_LIMIT

# Each error is promised to be under 1%. Half of that is spent, since the standard errors are estimates too.
FALSE_AGREE = 0.005
FALSE_DIFFER_MARGINAL = 0.004
FALSE_DIFFER_CORRELATION = 0.001

_DRAWS_PER_DEGREE_OF_FREEDOM = 5  # an ESS sums autocorrelations over about five times its own time scale
_NEARLY_CONSTANT = 0.9
_LUMPY = 0.6
_SHRINKAGE = 0.99  # keeps Fisher's z finite where one quantity is a function of another


class _Difference(NamedTuple):
    value: Floats
    error: Floats
    freedom: Floats


class _Check(NamedTuple):
    name: str
    margin: str
    applies: Booleans
    difference: _Difference


def _difference(a: Estimate, b: Estimate, unit: Floats | float = 1.0) -> _Difference:
    """Both sides get the larger influence sd: a run that missed a tail also underrates its own error."""
    shares = 1 / a.ess, 1 / b.ess
    error = np.maximum(a.influence_sd, b.influence_sd) * np.sqrt(sum(shares))
    freedoms = (np.minimum(side.ess, BLOCKS) / _DRAWS_PER_DEGREE_OF_FREEDOM for side in (a, b))
    welch = sum(shares) ** 2 / sum(
        share**2 / freedom for share, freedom in zip(shares, freedoms, strict=True)
    )
    return _Difference((b.value - a.value) / unit, error / unit, np.maximum(welch, 1))


def _marginal_checks(a: Profile, b: Profile, is_event: Booleans) -> list[_Check]:
    def between(name: str, unit: Floats | float = 1.0) -> _Difference:
        return _difference(a.estimates[name], b.estimates[name], unit)

    def pooled(name: str) -> Floats:
        return np.asarray(np.hypot(np.exp(a.estimates[name].value), np.exp(b.estimates[name].value)) / 2**0.5)

    def both(fact: str) -> Floats:
        return np.minimum(a.facts[fact], b.facts[fact])

    sd, spread, trimmed_spread = pooled("log_sd"), between("log_sd"), between("log_trimmed_spread")
    varies = (sd > 0) & ~is_event
    # The mean says all there is to say of an indicator, and a rare event's sd is mostly noise.
    has_spread = varies & (both("two_valued") == 0) & (both("modal_share") < _NEARLY_CONSTANT)
    # Trimming must not hide a gap between two sds that are both well determined.
    sds_plainly_differ = (spread.error < 0.15) & (np.abs(spread.value) > 0.15 + 6 * spread.error)
    lumpy = np.maximum(a.facts["modal_share"], b.facts["modal_share"]) > _LUMPY
    heavy = has_spread & np.isfinite(trimmed_spread.value) & ~lumpy & ~sds_plainly_differ
    return [
        _Check("value", "mean", (sd == 0) & ~is_event, _between_constants(a, b)),
        _Check("mean", "mean", varies, between("mean", sd)),
        _Check("trimmed mean", "mean", heavy, between("trimmed_mean", pooled("log_trimmed_spread"))),
        _Check("spread", "spread", has_spread & ~heavy, spread),
        _Check("rank spread", "spread", heavy, trimmed_spread),
        _Check("lower tail", "tail", varies, between("lower_tail")),
        _Check("upper tail", "tail", varies, between("upper_tail")),
        _Check("probability", "probability", is_event, between("mean")),
    ]


def _between_constants(a: Profile, b: Profile) -> _Difference:
    """Any gap between two constants is infinitely many sds."""
    first, second = a.estimates["mean"].value, b.estimates["mean"].value
    equal = np.isclose(first, second, rtol=FILE_PRECISION, atol=0)
    gap = np.where(equal, 0, np.copysign(np.inf, second - first))
    return _Difference(gap, np.zeros_like(gap), np.ones_like(gap))


def _judge(difference: _Difference, margin: float, level: float, trusted: Booleans) -> dict[str, Array]:
    size = np.abs(difference.value)
    reach = stdtrit(difference.freedom, 1 - FALSE_AGREE) * difference.error
    significant = size > -stdtrit(difference.freedom, level / 2) * difference.error
    return {
        "difference": difference.value,
        "mcse": difference.error,
        "lower": difference.value - reach,
        "upper": difference.value + reach,
        "margin": np.full(size.shape, margin),
        "agrees": trusted & (size + reach < margin),
        "differs": trusted & significant & (size > margin),
    }


def _correlation_rows(a: Profile, b: Profile, margin: float, trusted: Booleans) -> dict[str, Array] | None:
    """For each quantity, the check of the pair that is furthest from agreeing."""
    usable = trusted & (np.maximum(a.facts["modal_share"], b.facts["modal_share"]) < _NEARLY_CONSTANT)
    kept = np.flatnonzero(usable[a.correlations.positions])
    if len(kept) < 2:
        return None
    values, errors = [], []
    for side in (a.correlations, b.correlations):
        shrunk = _SHRINKAGE * side.value[np.ix_(kept, kept)]
        values.append(np.arctanh(shrunk))
        errors.append(_SHRINKAGE * side.error[np.ix_(kept, kept)] / (1 - shrunk**2))
    difference = _Difference(values[1] - values[0], np.hypot(*errors), np.array(CORRELATION_BATCHES - 1.0))
    pairs = len(kept) * (len(kept) - 1) / 2
    judged = _judge(difference, margin, FALSE_DIFFER_CORRELATION / pairs, np.array(True))
    badness = np.maximum(judged["upper"], -judged["lower"]) + 100 * judged["differs"]
    np.fill_diagonal(badness, -1)
    partners, positions = badness.argmax(axis=1), np.array(a.correlations.positions)[kept]
    names = np.array([f"correlation with {a.names[position]}" for position in positions[partners]])
    worst = {column: matrix[np.arange(len(kept)), partners] for column, matrix in judged.items()}
    return {"position": positions, "check": names, **worst}


def obstacles(a: Profile, b: Profile) -> list[str]:
    """For each quantity, why its Monte Carlo error cannot be trusted; empty where it can."""
    reasons = [""] * len(a.names)
    for label, facts in (("b", b.facts), ("a", a.facts)):
        for row in np.flatnonzero(facts["ess"] < ESS_LIMIT):
            reasons[row] = f"only {facts['ess'][row]:.0f} effective draws in {label}"
        for row in np.flatnonzero(facts["rhat"] > RHAT_LIMIT):
            reasons[row] = f"not converged in {label} (R-hat {facts['rhat'][row]:.3g})"
        for row in np.flatnonzero(facts["finite"] == 0):
            reasons[row] = f"NaN or infinite draws in {label}"
    return reasons


@np.errstate(all="ignore")
def run_checks(
    a: Profile, b: Profile, margins: Mapping[str, float], events: Collection[str] = ()
) -> pd.DataFrame:
    """One row per check, in the order of the quantities. `events` are 0/1 quantities whose probability
    is all that matters."""
    trusted = np.array([not reason for reason in obstacles(a, b)])
    is_event = np.array([name in events for name in a.names])
    checks = _marginal_checks(a, b, is_event)
    level = FALSE_DIFFER_MARGINAL / sum(check.applies.sum() for check in checks)
    parts = []
    for name, margin, applies, difference in checks:
        chosen = _Difference(*(values[applies] for values in difference))
        judged = _judge(chosen, margins[margin], level, trusted[applies])
        parts.append({"position": np.flatnonzero(applies), "check": np.full(applies.sum(), name), **judged})
    if correlations := _correlation_rows(a, b, margins["correlation"], trusted & ~is_event):
        parts.append(correlations)
    order = np.argsort(np.concatenate([part["position"] for part in parts]), kind="stable")
    rows = {column: np.concatenate([part[column] for part in parts])[order] for column in parts[0]}
    positions = rows.pop("position")
    for column in ("difference", "mcse", "lower", "upper"):
        rows[column][(a.facts["finite"] * b.facts["finite"] == 0)[positions]] = np.nan
    verdicts = np.select([rows.pop("differs"), rows.pop("agrees")], ["differ", "agree"], "inconclusive")
    return pd.DataFrame({"quantity": np.array(a.names)[positions], **rows, "verdict": verdicts})
