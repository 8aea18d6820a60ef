"""Hold each claim of a fit against each of our runs of it."""

from collections.abc import Mapping
from dataclasses import replace

from bridge.result.result import Result
from bridge.studies.claims import Claim, Quantity
from bridge.studies.outcome import ClaimOutcome
from bridge.studies.printed import Printed
from bridge.studies.runs import COLUMNS, EXACT, JAGS, R2JAGS
from bridge.studies.study import Fit
from bridge.studies.verdicts import (
    INCONCLUSIVE,
    NOT_CHECKED,
    NOT_REPRODUCED,
    REPRODUCED,
    SOURCE_ERROR,
    Finding,
    Publication,
    judge,
    judge_number,
    overall,
)

# Beyond this share of divergent transitions a run's bias can pass its Monte Carlo error.
_MOST_DIVERGENT = 0.005
_AS_CODED = " as coded"


class FitJudge:
    """`reference` names the run that repeats the published sampler; `tests` counts the study's comparisons."""

    def __init__(self, fit: Fit, results: Mapping[str, Result], reference: str | None, tests: int) -> None:
        self._fit, self._results, self._reference, self._tests = fit, results, reference, tests

    def outcome(self, claim: Claim) -> ClaimOutcome:
        def outcome(verdict: str, findings: dict[str, Finding], **more: float | str) -> ClaimOutcome:
            reasons = dict.fromkeys(
                f"{name}: {found.reason}" for name, found in findings.items() if found.reason
            )
            note = "; ".join(reasons) if verdict != NOT_CHECKED else "no engine that ran gives this figure"
            found = ClaimOutcome(self._fit.name, claim.label, claim.printed, verdict, findings, note=note)
            return replace(found, **more)  # type: ignore[arg-type]

        plain = self._findings(claim, claim.quantity, claim.printed, claim.label)
        if not claim.error or overall(list(plain.values())) != NOT_REPRODUCED:
            return outcome(overall(list(plain.values())), plain)
        # The figure is not what the model gives. It is the source's error only if the account of it holds.
        coded = self._findings(claim, claim.as_coded, claim.printed, claim.label + _AS_CODED)
        accounts = [coded] if claim.as_coded else []
        if claim.correct:
            accounts.append(self._findings(claim, claim.quantity, claim.correct, claim.label))
        for account in accounts:
            if (verdict := overall(list(account.values()))) != REPRODUCED:
                unexplained = {"note": "the study's account of the error does not fit"}
                return outcome(verdict, account, **(unexplained if verdict == NOT_REPRODUCED else {}))
        intended = min(plain.values(), key=lambda finding: finding.mcse).value
        return outcome(SOURCE_ERROR, coded or plain, intended=intended, note=" ".join(claim.error.split()))

    def _findings(
        self, claim: Claim, quantity: Quantity | None, printed: Printed, label: str
    ) -> dict[str, Finding]:
        exact = self._fit.exact.get(label)
        if quantity is None:
            counts = self._results[R2JAGS].settings if R2JAGS in self._results else {}
            numbers = {JAGS: counts.get(label), EXACT: exact}
            return {
                name: judge_number(printed, value) for name, value in numbers.items() if value is not None
            }
        # Only a BUGS model has a deviance; a Stan program or a formula beside it cannot give those figures.
        needs_deviance = "deviance" in quantity.nodes and self._fit.jags is not None
        estimates = {
            name: quantity(result)
            for name, result in self._results.items()
            if name in COLUMNS and ("deviance" in result or not needs_deviance)
        }
        if not estimates:
            return {}
        reference = self._reference if self._reference in estimates else None
        same_sampler = (self._results[reference], estimates[reference]) if reference else None
        published = self._fit.published.precision(claim, same_sampler)
        if printed is claim.correct:
            published = Publication(float("inf"))
        findings = {
            name: _allowing_for_divergences(
                judge(printed, estimate, published, self._tests), self._results[name]
            )
            for name, estimate in estimates.items()
        }
        if quantity.is_share and exact in (0, 1):
            # No run of any length draws an impossible event.
            findings[EXACT] = judge_number(printed, exact)
        elif exact is not None:
            sharpest = max(estimates.values(), key=lambda estimate: estimate.ess)
            findings[EXACT] = judge(printed, sharpest, published, self._tests, exact)
        return findings


def _allowing_for_divergences(finding: Finding, result: Result) -> Finding:
    diverging = result.sample_stats.get("diverging")
    if diverging is None or diverging.mean() <= _MOST_DIVERGENT:
        return finding
    # A longer run also takes smaller steps.
    reason = f"{diverging.mean():.1%} of the transitions diverged"
    return replace(finding, verdict=INCONCLUSIVE, reason=reason, lengthen=max(finding.lengthen, 2))
