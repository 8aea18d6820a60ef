"""Effect measures, and the scales on which they are analysed and reported."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bridge.arrays import Floats
from bridge.errors import InputError, suggestion
from bridge.trials import checks
from bridge.trials.numerics import softplus


def logit(p: Floats) -> Floats:
    return np.asarray(np.log(p) - np.log1p(-p))


def expit(x: Floats) -> Floats:
    return np.exp(-softplus(-x))


def _same(x: Floats) -> Floats:
    return x


@dataclass(frozen=True)
class Link:
    apply: Callable[[Floats], Floats]
    invert: Callable[[Floats], Floats]


_IDENTITY, _LOG, _LOGIT = Link(_same, _same), Link(np.log, np.exp), Link(logit, expit)
# Under proportional hazards, survival on treatment is survival on control to the power of the hazard ratio.
_CLOGLOG = Link(lambda risk: np.log(-np.log1p(-risk)), lambda x: -np.expm1(-np.exp(x)))


@dataclass(frozen=True)
class Measure:
    """How an effect is reported. Models and priors work on the analysis scale: the log, for a ratio."""

    code: str
    words: str
    analysis_words: str
    link: Link  # from the reported scale to the analysis scale
    risk_link: Link | None  # the scale of risk on which the effect is a shift

    def __reduce__(self) -> tuple[Any, ...]:
        """Links are told apart by identity, which a copy sent to another process would lose."""
        return find_measure, (self.code,)

    @property
    def is_ratio(self) -> bool:
        return self.link is _LOG

    @property
    def is_difference(self) -> bool:
        return self.link is _IDENTITY

    @property
    def is_of_events(self) -> bool:
        return self.risk_link is not None or self.code == "IRR"

    def reported(self, values: ArrayLike) -> Floats:
        with np.errstate(over="ignore"):
            return self.link.invert(np.asarray(values, dtype=float))

    def analysed(self, what: str, value: object) -> float:
        """A reported value on the analysis scale, once checked."""
        number = checks.proportion(what, value) if self.link is _LOGIT else checks.finite(what, value)
        if self.is_ratio and number <= 0:
            raise InputError(f"{what} is {number:g}, but a ratio is above zero. Is this its logarithm?")
        if self.code == "RD" and abs(number) >= 1:
            hint = checks.percentage_hint(number)
            raise InputError(f"{what} is {number:g}, but a risk difference lies between -1 and 1.{hint}")
        return float(self.link.apply(np.asarray(number)))


MEASURES = {
    measure.code: measure
    for measure in (
        Measure("OR", "odds ratio", "log odds ratio", _LOG, _LOGIT),
        Measure("RR", "risk ratio", "log risk ratio", _LOG, _LOG),
        Measure("HR", "hazard ratio", "log hazard ratio", _LOG, _CLOGLOG),
        Measure("IRR", "rate ratio", "log rate ratio", _LOG, None),
        Measure("ROM", "ratio of means", "log ratio of means", _LOG, None),
        Measure("ratio", "ratio", "log ratio", _LOG, None),
        Measure("RD", "risk difference", "risk difference", _IDENTITY, _IDENTITY),
        Measure("difference", "difference", "difference", _IDENTITY, None),
        Measure("SMD", "standardised mean difference", "standardised mean difference", _IDENTITY, None),
        Measure("proportion", "proportion", "log odds", _LOGIT, None),
    )
}
_SPELLINGS = {text.casefold(): each for each in MEASURES.values() for text in (each.code, each.words)}
_SPELLINGS |= {
    "md": MEASURES["difference"],
    "mean difference": MEASURES["difference"],
    "standardized mean difference": MEASURES["SMD"],
    "incidence rate ratio": MEASURES["IRR"],
}


def find_measure(name: object) -> Measure:
    if name is None:
        raise InputError(f"Say what the effect is, with measure= one of {', '.join(MEASURES)}.")
    if str(name).casefold() not in _SPELLINGS:
        raise InputError(f"measure={name!r} is not known.{suggestion(str(name), MEASURES)}")
    return _SPELLINGS[str(name).casefold()]
