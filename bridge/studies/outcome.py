"""What validating a study found."""

from dataclasses import dataclass, field

from bridge.result.result import Result
from bridge.studies.printed import Printed
from bridge.studies.study import Study
from bridge.studies.verdicts import INCONCLUSIVE, NOT_CHECKED, NOT_REPRODUCED, Finding

AGREE, DIFFER, FAILED = "agree", "differ", "failed"


@dataclass(frozen=True)
class ClaimOutcome:
    fit: str
    label: str
    printed: Printed
    verdict: str
    findings: dict[str, Finding]  # by engine; for an error in the source, of the figure as coded
    intended: float | None = None  # the precise value, where the source erred or the claim is open
    note: str = ""

    @property
    def deciding(self) -> Finding | None:
        """Of the engines that gave the verdict, the one that came nearest to its tolerance."""
        settled = [finding for finding in self.findings.values() if finding.verdict != INCONCLUSIVE]
        return max(settled or self.findings.values(), key=lambda finding: finding.strain, default=None)


@dataclass(frozen=True)
class Check:
    """A comparison of two engines, or the reason why an engine gave no answer."""

    fit: str
    subject: str
    verdict: str  # agree, differ, inconclusive, not checked or failed
    detail: str = ""
    bars_a_pass: bool = False  # it is inconclusive because of a run that could be hiding a difference


@dataclass(eq=False)
class StudyOutcome:
    name: str
    study: Study | None = None  # None where it could not be read
    error: str = ""
    is_bad_input: bool = False
    claims: list[ClaimOutcome] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    results: dict[str, dict[str, Result]] = field(default_factory=dict)  # by fit, then engine

    @property
    def title(self) -> str:
        return self.study.title if self.study else self.name

    @property
    def has_failed(self) -> bool:
        verdicts = {claim.verdict for claim in self.claims} | {check.verdict for check in self.checks}
        return bool(self.error or verdicts & {NOT_REPRODUCED, DIFFER, FAILED})

    @property
    def is_inconclusive(self) -> bool:
        """Whether a claim that a run here should have settled is still open, or none was settled, or a
        cross-check bars a pass."""
        verdicts = {claim.verdict for claim in self.claims}
        return (
            INCONCLUSIVE in verdicts or verdicts <= {NOT_CHECKED} or any(c.bars_a_pass for c in self.checks)
        )

    @property
    def versions(self) -> dict[str, str]:
        fits = (fit for by_engine in self.results.values() for fit in by_engine.values())
        return {name: version for fit in fits for name, version in fit.versions.items()}
