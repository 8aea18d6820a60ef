"""The table of all that can take a prior, with brms's defaults, and users' statements laid over it."""

import difflib
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bridge.data.r_number import r_number
from bridge.formula.calls import ADVICE
from bridge.formula.families import AUXILIARIES
from bridge.formula.links import LINKS
from bridge.formula.model import Model
from bridge.formula.priors import FLAT, Priors, Statement
from bridge.formula.r_arithmetic import r_round
from bridge.result.summary import MAD_TO_SD

_LEAST_SCALE = 2.5


class Slot(NamedTuple):
    class_: str
    coef: str = ""
    group: str = ""
    dpar: str = ""  # empty for mu

    def __str__(self) -> str:
        return ", ".join(f'{name.rstrip("_")} = "{text}"' for name, text in self._asdict().items() if text)

    def and_wider(self) -> list[Slot]:
        """Where its prior may come from, in order of precedence."""
        return list(dict.fromkeys([self, self._replace(coef=""), self._replace(coef="", group="")]))


type PriorTable = dict[Slot, Statement]


def dpar_label(dpar: str) -> str:
    return "" if dpar == "mu" else dpar


def slot_of(statement: Statement) -> Slot:
    class_ = "cor" if statement.class_ == "L" else statement.class_
    return Slot(class_, statement.coef, statement.group, dpar_label(statement.dpar))


def default_table(model: Model) -> PriorTable:
    table: PriorTable = {}

    def offer(slot: Slot, prior: str = "", lb: float = -np.inf, ub: float = np.inf) -> None:
        lower, upper = (r_number(end) if np.isfinite(end) else "" for end in (lb, ub))
        table[slot] = Statement(prior, *slot[:3], dpar=slot.dpar, lb=lower, ub=upper)

    for name, predictor in model.predictors.items():
        dpar = dpar_label(name)
        for coef in ["", *predictor.design.names] if predictor.design.names else []:
            offer(Slot("b", coef, dpar=dpar))
        if predictor.has_intercept:
            offer(Slot("Intercept", dpar=dpar), _default(model, name, model.links[name]))
        for threshold in range(model.thresholds if name == "mu" else 0):
            offer(Slot("Intercept", str(threshold + 1)))
    for name in model.free_auxiliaries:
        offer(Slot(name), _default(model, name, "identity"), AUXILIARIES[name].lower, AUXILIARIES[name].upper)
    for block in model.blocks:
        for effect in block.effects:
            dpar = dpar_label(effect.dpar)
            offer(Slot("sd", dpar=dpar), _scaled_to_response(model, model.links["mu"]), lb=0)
            offer(Slot("sd", "", block.group, dpar))
            offer(Slot("sd", effect.coef, block.group, dpar))
        if block.is_correlated:
            offer(Slot("cor"), "lkj(1)")
            offer(Slot("cor", group=block.group))
    return table


def _default(model: Model, dpar: str, link: str) -> str:
    if dpar == "mu":
        return _scaled_to_response(model, link, is_located=True)
    auxiliary = AUXILIARIES[dpar]
    if link == "identity":
        return model.family.priors.get(dpar) or auxiliary.prior or _scaled_to_response(model, link)
    return auxiliary.intercept_prior or _scaled_to_response(model, link)


@np.errstate(all="ignore")
def _scaled_to_response(model: Model, link: str, is_located: bool = False) -> str:
    """A t with the median and MAD of the response on the link's scale, where that scale suits it."""
    transform = LINKS["log" if model.family.distribution == "lognormal" else link].of_response
    location, scale = 0.0, _LEAST_SCALE
    response = model.table.variable(model.formula.response)
    if transform is not None and response.kind == "number":
        values = transform(response.values)
        median = np.median(values)
        spread = r_round(MAD_TO_SD * np.median(np.abs(values - median)), 1)
        scale = max(scale, float(spread)) if np.isfinite(spread) else scale
        if is_located:
            offset = model.predictors["mu"].offset
            location = float(r_round(median, 1)) if np.isfinite(median) else 0
            location -= 0 if offset is None else float(offset.mean(dtype=np.longdouble))
    return f"student_t(3, {r_number(location)}, {r_number(scale)})"


def stated_table(model: Model, priors: Priors) -> PriorTable:
    """The defaults, with each statement in its place."""
    table, seen = default_table(model), set()
    for statement in (statement for statement in priors if not statement.inherits_all):
        if statement.resp or statement.nlpar:
            raise statement.error(f"resp and nlpar belong to multivariate and non-linear models. {ADVICE}")
        slot = slot_of(statement)
        class_ = slot.class_
        if slot not in table:
            raise statement.error(f"this prior matches no parameter.{_near_miss(slot, table)}")
        if slot in seen:
            raise statement.error(f"there is already a prior for {slot}.")
        if (statement.lb or statement.ub) and (slot.coef or class_ == "cor"):
            cause = "a correlation takes no bounds" if class_ == "cor" else "bounds apply to a whole class"
            raise statement.error(f"{cause}, so lb and ub cannot be given here.")
        seen.add(slot)
        table[slot] = replace(statement, lb=statement.lb or table[slot].lb, ub=statement.ub or table[slot].ub)
    return table


def _near_miss(slot: Slot, table: PriorTable) -> str:
    def words(of: Slot) -> set[str]:
        return {text.casefold() for text in of if text and text != "b"}

    def likeness(other: Slot) -> tuple[bool, float]:
        ratios = (
            difflib.SequenceMatcher(None, a.casefold(), b.casefold()).ratio()
            for a, b in zip(slot, other, strict=True)
        )
        # The right words under the wrong arguments, as in class = b, coef = Intercept.
        return words(other) == words(slot), sum(ratios)

    if not table:
        return ""
    return f" Did you mean {max(table, key=likeness)}? default_prior() lists all that can take one."


def inherited(table: PriorTable, slot: Slot, field: str) -> Statement | None:
    """The narrowest statement for `slot` that gives its "prior", "lb" or "ub"."""
    return next((table[s] for s in slot.and_wider() if s in table and getattr(table[s], field)), None)


def table_frame(table: PriorTable, defaults: PriorTable) -> pd.DataFrame:
    """As brms prints it: each row shows the prior that it ends up with, and where that comes from.

    `inherited` repeats a prior that is not the row's own, so that an edit can be told when the table comes back.
    """
    rows = []
    for slot in sorted(table, key=lambda s: (s.dpar, s.class_.casefold(), s.group, s.coef != "")):
        prior = getattr(inherited(table, slot, "prior"), "prior", FLAT)
        source = "default" if table[slot] == defaults[slot] else "user"
        inherits = not table[slot].prior and len(slot.and_wider()) > 1
        if inherits and source == "default":
            source = "(vectorized)"
        rows.append(table[slot].record() | {"prior": prior, "source": source, "inherited": prior * inherits})
    return pd.DataFrame(rows)
