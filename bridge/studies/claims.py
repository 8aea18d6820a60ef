"""Read what a publication claims: the rows of `figures`, a pasted `table`, and `cea`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from bridge.errors import InputError, suggestion
from bridge.result.result import Result
from bridge.studies.decisions import FIGURES, Decision, DecisionFigure
from bridge.studies.estimates import Estimate, Summary
from bridge.studies.printed import Printed, read_printed
from bridge.studies.settings import Table
from bridge.syntax.source import plain_text

# What JAGS prints when it compiles a model. Only R2jags passes it on.
GRAPH_COUNTS = ("graph_size", "observed_nodes", "unobserved_nodes")
_NAMED = {"pV": "var(deviance) / 2", "DIC": "mean(deviance) + var(deviance) / 2"}
_STATISTICS = ("value", "mean", "sd", "median", "probability", "shortest")
_OPTIONS = ("of", "decimals", "ess", "mcse", "error", "as_coded", "correct")
_PERCENTILE = re.compile(r"\d{1,2}(\.\d+)?%")
# The headings of R2jags, rstan, OpenBUGS and ours. R2jags's n.eff is too crude to use.
_HEADINGS = {
    **{name: name for name in ("mean", "sd", "median", "ess", "mcse", "probability")},
    **{"mu.vect": "mean", "sd.vect": "sd", "val2.5pc": "2.5%", "val97.5pc": "97.5%"},
    **{"n_eff": "ess", "ess_bulk": "ess", "mc_error": "mcse"},
    **dict.fromkeys(("rhat", "n.eff", "se_mean", "ess_tail", "start", "sample"), ""),
}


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
    rows = [*_pasted_rows(fit.text("table"), f"{fit.where} > table"), *figures.values.items()]
    claims = [claim for name, row in rows for claim in _row_claims(name, row, f"{figures.where} > {name}")]
    claims += _decision_claims(fit.table("cea"), decision) if decision else []
    labels = [claim.label for claim in claims]
    if repeated := next((label for label in labels if labels.count(label) > 1), None):
        raise fit.error(f"the figure '{repeated}' is given twice.")
    return claims


def _pasted_rows(text: str, where: str) -> Iterator[tuple[str, dict[str, Any]]]:
    lines = [re.sub(r",\s+(?=[^\[]*\])", ",", line).split() for line in plain_text(text).splitlines()]
    lines = [cells for cells in lines if cells]
    if not lines:
        return
    width = len(lines[1]) - 1 if len(lines) > 1 else 0
    if not width or len(lines[0]) - width not in (0, 1):
        raise InputError(f"{where}: give a line of headings, then a node and its figures on each line.")
    keys = [h if _PERCENTILE.fullmatch(h) else _HEADINGS.get(h.lower()) for h in lines[0][-width:]]
    if None in keys:
        unknown = lines[0][-width:][keys.index(None)]
        raise InputError(f"{where}: '{unknown}' is not a known heading.{suggestion(unknown, _HEADINGS)}")
    for name, *cells in lines[1:]:
        if len(cells) != width:
            raise InputError(f"{where}: '{name}' has {len(cells)} figures, not {width}. Write NA for a gap.")
        row: dict[str, Any] = {
            key: cell for key, cell in zip(keys, cells, strict=True) if key and cell != "NA"
        }
        yield name, row | {key: read_printed(row[key], where).centre for key in ("ess", "mcse") if key in row}


def _row_claims(name: str, given: object, where: str) -> Iterator[Claim]:
    values = given if isinstance(given, Mapping) else {"value": given}
    percentiles = [key for key in values if _PERCENTILE.fullmatch(key) and float(key[:-1])]
    row = Table(values, where, [*_STATISTICS, *_OPTIONS, "2.5%", "97.5%", *percentiles])
    figures = {key: value for key, value in values.items() if key not in _OPTIONS}
    if "shortest" in figures:
        if not (isinstance(ends := figures.pop("shortest"), list) and len(ends) == 2):
            raise row.error("shortest must be the two ends of the shortest 95% interval, as in [0.1, 0.9].")
        figures |= {"shortest lower": ends[0], "shortest upper": ends[1]}
    if not figures:
        raise row.error("there is no figure here. Give one, as in mean = -0.26.")
    _check_error_is_checkable(row, len(figures))
    subject = row.text("of") or _NAMED.get(name, name)
    for key, value in figures.items():
        # A bare label, such as "baseline risk", names a number that the workflow computes.
        is_computed = key == "value" and "of" not in row and not re.search(r"^\S*\w\(", subject)
        quantity = None if is_computed else _summary(key, subject, where)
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
