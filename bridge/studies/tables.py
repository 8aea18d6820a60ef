"""A study's outcome as lines and tables, for the terminal, the notebook and the report alike."""

import math
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from bridge.studies.outcome import ClaimOutcome, StudyOutcome
from bridge.studies.runs import COLUMNS
from bridge.studies.verdicts import INCONCLUSIVE, NOT_REPRODUCED, SOURCE_ERROR, most_precise

_MARKS = {INCONCLUSIVE: "?", NOT_REPRODUCED: "!"}
LEGEND = "! marks an engine outside its tolerance, and ? one that cannot tell."


def shown(claim: ClaimOutcome, value: float) -> str:
    """In the published units, to the second digit of the tolerance."""
    scale, unit = (100, "%") if claim.printed.is_percentage else (1, "")
    tolerance = scale * (claim.deciding.tolerance if claim.deciding else claim.printed.rounding)
    if claim.printed.rounding == 0.5 and value % 1 == 0:  # a count
        return f"{value:.0f}"
    decimals = max(0, 1 - math.floor(math.log10(tolerance))) if 0 < tolerance < math.inf else 0
    if decimals > 8:
        return f"{scale * value + 0:.2g}{unit}"
    return f"{scale * value:z.{decimals}f}{unit}"


def verdict_text(claim: ClaimOutcome) -> str:
    if claim.intended is None:
        return claim.verdict
    if claim.verdict != SOURCE_ERROR and (best := most_precise(claim.findings.values())):
        return (
            f"{claim.verdict}: our best value is {shown(claim, best.value)} (MCSE {shown(claim, best.mcse)})"
        )
    return f"{claim.verdict}: should be {shown(claim, claim.intended)}"


def claims_table(outcome: StudyOutcome) -> pd.DataFrame:
    engines = [name for name in COLUMNS if any(name in claim.findings for claim in outcome.claims)]
    rows = []
    for claim in outcome.claims:
        ours = {n: shown(claim, f.value) + _MARKS.get(f.verdict, "") for n, f in claim.findings.items()}
        tolerance = f"±{shown(claim, claim.deciding.tolerance)}" if claim.deciding else ""
        values = [ours.get(name, "") for name in engines]
        rows.append([claim.fit, claim.label, claim.printed.text, *values, tolerance, verdict_text(claim)])
    return pd.DataFrame(rows, columns=["fit", "claim", "published", *engines, "tolerance", "verdict"])


def checks_table(outcome: StudyOutcome) -> pd.DataFrame:
    """Fits with the same finding share a line."""
    fits: dict[tuple[str, str, str], list[str]] = {}
    for check in outcome.checks:
        fits.setdefault((check.subject, check.verdict, check.detail.partition("\n")[0]), []).append(check.fit)
    rows = [
        [subject, ", ".join(names) if len(names) < 3 else f"{len(names)} fits", verdict, detail]
        for (subject, verdict, detail), names in fits.items()
    ]
    return pd.DataFrame(rows, columns=["check", "fit", "verdict", "detail"])


def remarks(outcome: StudyOutcome) -> list[str]:
    """What does not fit on a line of a table."""
    labels: dict[tuple[str, str], list[str]] = {}
    for claim in (claim for claim in outcome.claims if claim.note):
        labels.setdefault((claim.fit, claim.note), []).append(claim.label)
    return [
        *(f"{fit}, {', '.join(names)}: {note}" for (fit, note), names in labels.items()),
        *dict.fromkeys(f"{c.fit}, {c.subject}: {c.detail}" for c in outcome.checks if "\n" in c.detail),
        *outcome.notes,
        *([LEGEND] if any(f.verdict in _MARKS for c in outcome.claims for f in c.findings.values()) else []),
    ]


def tally(outcomes: Iterable[StudyOutcome]) -> str:
    outcomes = list(outcomes)

    def counted(what: str, verdicts: list[str]) -> list[str]:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).most_common())
        return [f"{what}: {counts}."] if verdicts else []

    lines = counted("Claims", [claim.verdict for outcome in outcomes for claim in outcome.claims])
    lines += counted("Cross-checks", [check.verdict for outcome in outcomes for check in outcome.checks])
    stopped = [outcome.name for outcome in outcomes if outcome.error]
    return " ".join(lines + ([f"Errors in: {', '.join(stopped)}."] if stopped else []))


def aligned(table: pd.DataFrame, numbers: range = range(0)) -> str:
    """Words to the left and the columns in `numbers` to the right, which pandas cannot mix."""
    rows = [list(table.columns), *table.to_numpy().tolist()]
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if i in numbers else cell.ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )
