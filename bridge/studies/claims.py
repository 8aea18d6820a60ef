"""Read what a publication claims: the rows of `figures`, a pasted `table`, and `cea`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from bridge.result.result import Result
from bridge.studies.decisions import FIGURES, Decision, DecisionFigure
from bridge.studies.dic import DIC_FIGURES, DicFigure
from bridge.studies.estimates import Estimate, Summary
from bridge.studies.printed import Printed, read_printed
from bridge.studies.printouts import PERCENTILE, pasted_rows
from bridge.studies.settings import Table

# What JAGS prints when it compiles a model. Only R2jags passes it on.
GRAPH_COUNTS = ("graph_size", "observed_nodes", "unobserved_nodes")
_STATISTICS = ("value", "mean", "sd", "median", "probability", "shortest")
_OPTIONS = ("of", "decimals", "ess", "mcse", "error", "as_coded", "correct")


class Quantity(Protocol):
    @property
    def nodes(self) -> list[str]: ...

    @property
    def is_share(self) -> bool: ...

    def __call__(self, fit: Result) -> Estimate: ...


@dataclass(frozen=True, eq=False)
class Claim:
    label: str
    printed: Printed
    quantity: Quantity | None  # None where only the workflow's exact() or JAGS's compiler gives it
    ess: float | None = None  # of the published run, as stated
    mcse: tuple[float, Summary] | None = None  # of the published mean, and the sd that turns it into an ESS
    error: str = ""  # the source's slip, with either of the next two to hold the account to
    as_coded: Quantity | None = None
    correct: Printed | None = None

    @property
    def nodes(self) -> list[str]:
        return [node for part in (self.quantity, self.as_coded) if part for node in part.nodes]


def read_claims(fit: Table, decision: Decision | None) -> list[Claim]:
    figures = fit.table("figures")
    rows = [*pasted_rows(fit.text("table"), f"{fit.where} > table").items(), *figures.values.items()]
    claims = [claim for name, row in rows for claim in _row_claims(name, row, f"{figures.where} > {name}")]
    claims += _decision_claims(fit.table("cea"), decision) if decision else []
    labels = [claim.label for claim in claims]
    if repeated := next((label for label in labels if labels.count(label) > 1), None):
        raise fit.error(f"the figure '{repeated}' is given twice.")
    return claims


def _row_claims(name: str, given: object, where: str) -> Iterator[Claim]:
    values = given if isinstance(given, Mapping) else {"value": given}
    percentiles = [key for key in values if PERCENTILE.fullmatch(key) and float(key[:-1])]
    row = Table(values, where, [*_STATISTICS, *_OPTIONS, "2.5%", "97.5%", *percentiles])
    figures = {key: value for key, value in values.items() if key not in _OPTIONS}
    if "shortest" in figures:
        if not (isinstance(ends := figures.pop("shortest"), list) and len(ends) == 2):
            raise row.error("shortest must be the two ends of the shortest 95% interval, as in [0.1, 0.9].")
        figures |= {"shortest lower": ends[0], "shortest upper": ends[1]}
    if not figures:
        raise row.error("there is no figure here. Give one, as in mean = -0.26.")
    _check_error_is_checkable(row, len(figures))
    subject = row.text("of") or name
    for key, value in figures.items():
        # A bare label, such as "baseline risk", names a number that the workflow computes.
        is_computed = key == "value" and "of" not in row and not re.search(r"^\S*\w\(", subject)
        quantity = None if is_computed else _summary(key, subject, where)
        if is_computed and name in DIC_FIGURES:
            quantity = DicFigure(DIC_FIGURES[name], where)
        as_coded = _summary(key, row.text("as_coded"), where) if "as_coded" in row else None
        is_share = any(part.is_share for part in (quantity, as_coded) if part)
        mcse = row.number("mcse") if key != "value" else None
        yield Claim(
            label=name if key in ("value", "probability") else f"{name} {key}",
            printed=read_printed(value, where, row.whole("decimals", -20, 20), is_share),
            quantity=quantity,
            ess=row.number("ess") or None,
            mcse=(mcse, _summary("sd", subject, where)) if mcse else None,
            error=row.text("error"),
            as_coded=as_coded,
            correct=read_printed(values["correct"], where, None, is_share) if "correct" in row else None,
        )


def _check_error_is_checkable(row: Table, figures: int) -> None:
    """An excuse that nothing checks would let any figure pass."""
    if bool(row.text("error")) != ("as_coded" in row or "correct" in row):
        raise row.error(
            "an error in the source needs its account in error, and as_coded or correct to check."
        )
    if "correct" in row and figures > 1:
        raise row.error("correct is one number, so its row can hold only one figure.")


def _summary(statistic: str, subject: str, where: str) -> Summary:
    if statistic == "value":
        return Summary(subject, where)
    if statistic.endswith("%"):
        return Summary(f"quantile({subject}, {float(statistic[:-1]) / 100:g})", where)
    level = ", 0.95" if statistic.startswith("shortest") else ""
    return Summary(f"{statistic.replace(' ', '_')}({subject}{level})", where)


def _decision_claims(table: Table, decision: Decision) -> Iterator[Claim]:
    _check_error_is_checkable(table, 1)
    slip = table.table("as_coded", ("eff", "cost"))
    nodes: dict[str, Any] = {key: tuple(slip.texts(key)) for key in slip.values}
    as_coded = replace(decision, **nodes)
    for figure, title in FIGURES.items():
        given = table.values.get(figure, [])
        values = given if isinstance(given, list) else [given]
        for position, value in enumerate(values):
            quantity = DecisionFigure(decision, figure, position, len(values))
            printed = read_printed(value, f"{table.where} > {figure}", is_share=quantity.is_share)
            yield Claim(
                label=f"{title} {position + 1}" if len(values) > 1 else title,
                printed=printed.rounded_up_to(decision.k_step) if figure == "optimal_from" else printed,
                quantity=quantity,
                error=table.text("error"),
                as_coded=DecisionFigure(as_coded, figure, position, len(values)) if slip.values else None,
            )
