"""Validation outcomes as JUnit XML. Only what was checked and held counts as passed."""

import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from bridge.files import PathLike, replacing
from bridge.studies.outcome import DIFFER, FAILED, StudyOutcome
from bridge.studies.tables import shown, verdict_text
from bridge.studies.verdicts import INCONCLUSIVE, NOT_CHECKED, NOT_REPRODUCED

_CLAIM_TAGS = {NOT_REPRODUCED: "failure", INCONCLUSIVE: "failure", NOT_CHECKED: "skipped"}
_CHECK_TAGS = {DIFFER: "failure", FAILED: "error", INCONCLUSIVE: "skipped", NOT_CHECKED: "skipped"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def _cases(study: StudyOutcome) -> Iterator[tuple[str, str, str | None, str]]:
    """The fit, the test's name, its tag unless it passed, and what was found."""
    if study.error:
        yield "", "study", "error", study.error
    for claim in study.claims:
        ours = [
            f"{n} {shown(claim, f.value)} ±{shown(claim, f.tolerance)}" for n, f in claim.findings.items()
        ]
        found = "; ".join(
            filter(None, [verdict_text(claim), f"published {claim.printed.text}", *ours, claim.note])
        )
        yield claim.fit, claim.label, _CLAIM_TAGS.get(claim.verdict), found
    for check in study.checks:
        yield (
            check.fit,
            check.subject,
            "failure" if check.bars_a_pass else _CHECK_TAGS.get(check.verdict),
            f"{check.verdict} {check.detail}".strip(),
        )
    if study.is_inconclusive and not study.has_failed and all(c.verdict == NOT_CHECKED for c in study.claims):
        yield "", "study", "failure", "no claim was checked"


def _legal(text: str) -> str:
    """XML cannot hold most control characters, even escaped."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "\ufffd", text)


def write_junit(studies: Sequence[StudyOutcome], path: PathLike) -> None:
    root = ElementTree.Element("testsuites", name="bridge validate")
    for study in studies:
        suite = ElementTree.SubElement(root, "testsuite", name=_legal(study.name))
        for fit, name, tag, found in _cases(study):
            place = _legal(f"{study.name}.{fit}" if fit else study.name)
            case = ElementTree.SubElement(suite, "testcase", classname=place, name=_legal(name))
            attributes = {"message": _legal(found.partition("\n")[0])} if tag else {}
            ElementTree.SubElement(case, tag or "system-out", attributes).text = _legal(found)
        suite.set("tests", str(len(suite)))
        for count, tag in _COUNTS.items():
            suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(root)
    with replacing(path) as scratch:
        ElementTree.ElementTree(root).write(scratch, encoding="utf-8", xml_declaration=True)
