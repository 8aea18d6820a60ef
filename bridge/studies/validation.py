"""`Validation`: the outcomes of some studies, to print, test or write out."""

import textwrap
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import pandas as pd

from bridge.display import Display
from bridge.files import PathLike
from bridge.studies import tables
from bridge.studies.outcome import ClaimOutcome, StudyOutcome

_WIDTH = 110


@dataclass(repr=False)
class Validation:
    """What `validate` found. Each of `studies` has its `claims`, `checks` and fitted `results`."""

    studies: list[StudyOutcome]

    @property
    def verdict(self) -> str:
        """ "failed", "inconclusive" or "passed". A check that was skipped is listed, and counts for neither."""
        if any(study.has_failed for study in self.studies):
            return "failed"
        return "inconclusive" if any(study.is_inconclusive for study in self.studies) else "passed"

    def assert_passed(self) -> None:
        """For a test: raise AssertionError, with the whole table, unless the verdict is "passed"."""
        __tracebackhide__ = True
        if self.verdict != "passed":
            raise AssertionError(f"the validation's verdict is '{self.verdict}'\n\n{self!r}")

    def to_frame(self) -> pd.DataFrame:
        """One row for each claim and engine."""
        return pd.DataFrame(
            {"study": study.name, "fit": claim.fit, "claim": claim.label, "published": claim.printed.text}
            | {"verdict": claim.verdict, "engine": engine}
            | {f"engine_{key}" if key == "verdict" else key: value for key, value in finding.items()}
            for study in self.studies
            for claim in study.claims
            for engine, finding in (_findings(claim) or {"": {}}).items()
        )

    def to_dict(self) -> dict[str, Any]:
        """Everything, in plain values. docs/validation.md describes the keys."""
        studies = [
            {
                "name": study.name,
                "title": study.title,
                "citation": study.study.citation if study.study else "",
                "error": study.error or None,
                "claims": [
                    {"fit": claim.fit, "claim": claim.label, "published": claim.printed.text}
                    | {"verdict": claim.verdict, "intended": claim.intended, "note": claim.note}
                    | {"engines": _findings(claim)}
                    for claim in study.claims
                ],
                "checks": [vars(check) for check in study.checks],
                "notes": study.notes,
                "versions": study.versions,
            }
            for study in self.studies
        ]
        return {"format": 1, "hta_bridge": version("hta-bridge"), "verdict": self.verdict, "studies": studies}

    def report(self, path: PathLike) -> None:
        """Write a self-contained HTML report."""
        from bridge.studies.html_report import validation_page

        validation_page(self.studies, self._conclusion()).save(path)

    def to_junit(self, path: PathLike) -> None:
        """Write JUnit XML, with a test for each claim and each cross-check."""
        from bridge.studies.junit import write_junit

        write_junit(self.studies, path)

    def _conclusion(self) -> str:
        return f"{self.verdict.capitalize()}. {tables.tally(self.studies)}"

    def _display(self, as_text: bool) -> Display:
        blocks: list[str | pd.DataFrame] = []
        for study in self.studies:
            blocks.append(f"{study.title}\n{'=' * min(len(study.title), _WIDTH)}" if as_text else study.title)
            if study.claims:
                claims = tables.claims_table(study)
                blocks.append(tables.aligned(claims, range(2, claims.shape[1] - 1)) if as_text else claims)
            if study.checks:
                checks = tables.checks_table(study)
                blocks.append(tables.aligned(checks) if as_text else checks)
            if remarks := tables.remarks(study):
                blocks.append("\n".join(map(_wrapped, remarks)))
            blocks += [f"error: {study.error}"] if study.error else []
        return Display([*blocks, self._conclusion()])

    def __repr__(self) -> str:
        return self._display(as_text=True).text()

    def _repr_html_(self) -> str:
        return self._display(as_text=False).html()


def _wrapped(remark: str) -> str:
    return f"- {remark}" if "\n" in remark else textwrap.fill(f"- {remark}", _WIDTH, subsequent_indent="  ")


def _findings(claim: ClaimOutcome) -> dict[str, dict[str, Any]]:
    keys = ("value", "mcse", "tolerance", "verdict")
    return {
        engine: {key: getattr(finding, key) for key in keys} for engine, finding in claim.findings.items()
    }
