"""Hold each claim of a fit against each of our runs of it."""

from collections.abc import Mapping
from dataclasses import replace

from bridge.agreement.mixing import divergent
from bridge.fitting.bugs_fit import BugsFit
from bridge.result.result import Result
from bridge.studies.claims import Claim, Quantity
from bridge.studies.dic import DicFigure
from bridge.studies.outcome import ClaimOutcome
from bridge.studies.printed import Printed
from bridge.studies.runs import COLUMNS, EXACT, JAGS, R2JAGS
from bridge.studies.study import Fit
from bridge.studies.verdicts import (
    INCONCLUSIVE,
    NOT_REPRODUCED,
    REPRODUCED,
    SOURCE_ERROR,
    UNCONVERGED_LENGTHENING,
    Finding,
    Publication,
    distrusted,
    judge,
    judge_number,
    most_precise,
    overall,
)

_AS_CODED = " as coded"


class FitJudge:
    """`unmixed` says where each run has not converged, `reference` names the run that repeats the published
    sampler, and `tests` counts the study's comparisons."""

    def __init__(
        self,
        fit: Fit,
        results: Mapping[str, Result],
        unmixed: Mapping[str, str],
        reference: str | None,
        tests: int,
    ) -> None:
        self._unmixed = unmixed
        self._fit, self._results, self._reference, self._tests = fit, results, reference, tests

    def outcome(self, claim: Claim) -> ClaimOutcome:
        def outcome(verdict: str, findings: dict[str, Finding], **more: float | str | None) -> ClaimOutcome:
            found = ClaimOutcome(self._fit.name, claim.label, claim.printed, verdict, findings)
            remarks = [_reasons(findings), self._censoring_remark(claim, findings)]
            note = "; ".join(filter(None, remarks)) if findings else "no engine that ran gives this figure"
            best = most_precise(findings.values()) if verdict == INCONCLUSIVE and not claim.error else None
            found = replace(found, note=note, intended=best.value if best else None)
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
        note = " ".join(claim.error.split())
        best = most_precise(plain.values())
        return outcome(SOURCE_ERROR, coded or plain, intended=best.value if best else None, note=note)

    def _censoring_remark(self, claim: Claim, findings: Mapping[str, Finding]) -> str:
        if isinstance(claim.quantity, DicFigure):
            for name in sorted(
                findings, key=lambda name: (not findings[name].is_trusted, findings[name].mcse)
            ):
                if isinstance(fit := self._results.get(name), BugsFit):
                    return claim.quantity.correction(fit)
        return ""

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
        sharpest = max(estimates, key=lambda name: estimates[name].ess)
        same_sampler = estimates.get(self._reference or "")
        published = self._fit.published.precision(claim, self._results[sharpest], same_sampler)
        if printed is claim.correct:
            published = Publication(float("inf"))
        findings = {
            name: self._allowing_for_the_run(judge(printed, estimate, published, self._tests), name)
            for name, estimate in estimates.items()
        }
        if quantity.is_share and exact in (0, 1):
            # No run of any length draws an impossible event.
            findings[EXACT] = judge_number(printed, exact)
        elif exact is not None:
            findings[EXACT] = judge(printed, estimates[sharpest], published, self._tests, exact)
        return findings

    def _allowing_for_the_run(self, finding: Finding, name: str) -> Finding:
        if unmixed := self._unmixed[name]:
            return distrusted(finding, f"the run {unmixed}", UNCONVERGED_LENGTHENING)
        diverged = divergent(self._results[name])
        # A longer run also takes smaller steps.
        return distrusted(finding, f"the run {diverged}", 2) if diverged else finding


def _reasons(findings: Mapping[str, Finding]) -> str:
    """Why the claim is open: what is wrong with the published run, or else with each of ours."""
    of_source = next((finding.reason for finding in findings.values() if finding.blames_source), "")
    return of_source or "; ".join(
        f"{name}: {found.reason}" for name, found in findings.items() if found.reason
    )
