"""`Prior`: a belief about a treatment effect that remembers where it came from."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bridge.display import Display, Shown, number
from bridge.errors import InputError, suggestion, warn
from bridge.trials import checks
from bridge.trials.distributions import interval
from bridge.trials.kernels import Kernel, parse_call, parse_kernel
from bridge.trials.measures import MEASURES, Measure, find_measure
from bridge.trials.mixtures import Mixture
from bridge.trials.numerics import Landmark
from bridge.trials.question import Question
from bridge.trials.trial import read_estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STANCES = ("skeptical", "non-informative", "enthusiastic", "pessimistic")
_STANCE_SPELLINGS = {name.replace("-", ""): name for name in STANCES} | {
    "sceptical": "skeptical",
    "optimistic": "enthusiastic",
    "vague": "non-informative",
}
_VAGUE_SD = 20.0
_UNIT_INFORMATION_SD = 2.0  # of a log ratio, from one event (Spiegelhalter et al. 2004, section 2.4)


class Prior(Shown):
    """A prior on the analysis scale, which for a ratio is its logarithm.

    `Prior("normal(0, 0.35)")` reads Stan's spelling of normal, student_t, cauchy, logistic,
    double_exponential or uniform. The class methods build one from evidence or from a stance, and
    `Effect.as_prior` from a posterior. Every method returns a new prior, so they chain in any order.

    Parameters
    ----------
    text : the distribution.
    measure : as in `reanalyse`, or "proportion". A prior that knows its measure
        cannot be used on another scale by mistake.
    name : its label in tables and plots.
    source : where it came from, in words.
    """

    def __init__(
        self,
        text: str | Mixture,
        *,
        measure: str | None = None,
        name: str | None = None,
        source: str | None = None,
    ) -> None:
        if not isinstance(text, str | Mixture):
            raise InputError(f'A prior is text such as "normal(0, 0.35)", not {text!r}.')
        self.mixture = Mixture.of(parse_kernel(text, "prior")) if isinstance(text, str) else text
        self.measure = None if measure is None else find_measure(measure)
        self.name = name or str(self.mixture)
        self.history: tuple[str, ...] = (source or f"Given as {self.mixture}.",)

    @classmethod
    def normal(cls, mean: float, sd: float, **labels: str | None) -> Prior:
        """A normal prior on the analysis scale. `labels` are `measure`, `name` and `source`."""
        kernel = Kernel("normal", checks.finite("the prior mean", mean), checks.positive("the prior sd", sd))
        return cls(Mixture.of(kernel), **labels)

    @classmethod
    def from_estimate(
        cls,
        estimate: float | None = None,
        *,
        measure: str,
        log_estimate: float | None = None,
        se: float | None = None,
        interval: Sequence[float] | None = None,
        level: float = 0.95,
        penalty: float = 1,
        name: str = "published estimate",
    ) -> Prior:
        """A study's result: a ratio and its interval as printed, or its `se` on the log scale.

        `penalty` multiplies the standard error, to discount an observational study.
        """
        read = read_estimate(
            measure, estimate, log_estimate=log_estimate, se=se, interval=interval, level=level
        )
        prior = cls.normal(read.value, read.se, measure=measure, name=name, source=f"From {name}: {read}.")
        return prior if penalty == 1 else prior.penalised(penalty)

    @classmethod
    def skeptical(cls, mcid: float | None = None, *, probability: float = 0.1, **question: Any) -> Prior:
        """Centred on no effect, and giving an important benefit only `probability` (0.1).

        The important difference is `mcid` with `baseline_risk`, or `mcid_ratio`. `measure` is "OR" and
        `better` is "lower" unless given.
        """
        return _stance("skeptical", _question(mcid, question), probability)

    @classmethod
    def enthusiastic(cls, mcid: float | None = None, *, probability: float = 0.3, **question: Any) -> Prior:
        """Centred on the important benefit, and giving harm `probability` (0.3). See `skeptical`."""
        return _stance("enthusiastic", _question(mcid, question), probability)

    @classmethod
    def pessimistic(cls, mcid: float | None = None, *, probability: float = 0.3, **question: Any) -> Prior:
        """The mirror image of `enthusiastic`, giving benefit `probability` (0.3)."""
        return _stance("pessimistic", _question(mcid, question), probability)

    @classmethod
    def non_informative(cls, sd: float | None = None, *, measure: str | None = None) -> Prior:
        """Normal about no effect. The default sd of 20 is for ratios, since a difference has units."""
        measure = measure or ("ratio" if sd is None else None)
        if sd is None and find_measure(measure).code == "difference":
            raise InputError("What is vague for a difference depends on its units. Give sd.")
        source = "Non-informative: centred on no effect, and so wide that the data decide."
        width = _VAGUE_SD if sd is None else sd
        return cls.normal(0, width, measure=measure, name="non-informative", source=source)

    def _next(self, mixture: Mixture, name: str, step: str | None = None) -> Prior:
        prior = copy.copy(self)
        prior.mixture, prior.name = mixture, name
        prior.history += (step,) if step else ()
        return prior

    def named(self, name: str) -> Prior:
        """The same prior under another label."""
        return self._next(self.mixture, str(name))

    def rounded(self, decimals: int = 2) -> Prior:
        """A normal prior with its mean and sd rounded, as a paper would print them."""
        if not self.mixture.is_normal:
            raise InputError(f"Only a normal prior can be rounded, and this is {self.mixture}.")
        mixture = Prior.normal(round(self.mean, decimals), round(self.sd, decimals)).mixture
        return self._next(mixture, self.name, f"Rounded to {mixture}.")

    def penalised(self, penalty: float) -> Prior:
        """Down-weighted: the same median, with `penalty` times the spread."""
        if checks.finite("penalty", penalty) < 1:
            raise InputError(f"penalty multiplies the standard error, so it is at least 1, not {penalty:g}.")
        step = f"Its standard error was multiplied by a penalty of {penalty:g}."
        return self._next(self.mixture.stretched(penalty), f"{self.name}, penalty {penalty:g}", step)

    def update(self, evidence: Prior | str, *, penalty: float = 1) -> Prior:
        """Combined with independent evidence by Bayes's rule, which for two normals is the conjugate update.

        Parameters
        ----------
        evidence : usually from `Prior.from_estimate`.
        penalty : multiplies the standard error of the evidence first.
        """
        other = read_prior(evidence, "evidence", self.measure)
        other = other if penalty == 1 else other.penalised(penalty)
        step = f"Updated with further evidence. ({' '.join(other.history)})"
        prior = self._next(self.mixture.times(other.mixture), f"{self.name} + {other.name}", step)
        if self.measure in (None, MEASURES["ratio"]):
            prior.measure = other.measure
        return prior

    def robust(self, weight: float = 0.2, *, mean: float = 0, sd: float | None = None) -> Prior:
        """Mixed with a vague normal, which takes over when the data contradict the rest.

        Parameters
        ----------
        weight : the share of the vague component, 0.2 by default.
        mean : its centre on the analysis scale; no effect by default.
        sd : by default 2 for a log ratio or log odds, or three times this prior's spread if that is more.
            Otherwise ten times this prior's typical distance from `mean`.
        """
        weight, mean = checks.proportion("weight", weight), checks.finite("mean", mean)
        if sd is None:
            lower, upper = interval(self.mixture.grid, 0.6827)
            spread = (upper - lower) / 2
            if self.measure is None or self.measure.is_difference:
                sd = 10 * math.hypot(spread, self.mixture.median - mean)
            else:
                sd = max(_UNIT_INFORMATION_SD, 3 * spread)
        vague = Kernel("normal", mean, checks.positive("sd", sd))
        step = f"Made robust by giving {100 * weight:g}% of the weight to {vague}."
        return self._next(self.mixture.with_component(weight, vague), f"robust {self.name}", step)

    @property
    def mean(self) -> float:
        """On the analysis scale."""
        return self.mixture.moments[0]

    @property
    def sd(self) -> float:
        """On the analysis scale."""
        return self.mixture.moments[1]

    @property
    def text(self) -> str:
        """The distribution, to four digits. A single one can be pasted into `brm` or Stan."""
        return str(self.mixture)

    def describe(self) -> str:
        """Where it came from and what it says, in words."""
        measure = self.measure or MEASURES["difference"]
        median, *limits = measure.reported([self.mixture.median, *interval(self.mixture.grid, 0.95)]).tolist()
        scale = f" on the {measure.analysis_words}" if self.measure else ""
        return (
            f"{' '.join(self.history)} The prior{scale} is {self.text}: "
            f"median {measure.words + ' ' if self.measure else ''}{number(median, 3)}, "
            f"with 95% between {number(limits[0], 3)} and {number(limits[1], 3)}."
        )

    def to_frame(self) -> pd.DataFrame:
        """One row for each component, on the analysis scale."""
        parts = self.mixture.components
        rows = [(part.weight, k.family, k.location, k.scale) for part in parts for k in part.kernels]
        return pd.DataFrame(rows, columns=["weight", "family", "location", "scale"])

    def plot(self, penalties: Sequence[float] | None = None, *, ax: Axes | None = None) -> Axes:
        """Its density, or one for each of `penalties`."""
        from bridge.trials.plots import prior_densities

        priors = {
            f"Penalty {each:g}": self.penalised(each) for each in (() if penalties is None else penalties)
        }
        return prior_densities(priors or {self.name: self}, self.measure, ax)

    def to_settings(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "measure": self.measure.code if self.measure else None,
            "history": list(self.history),
            "components": self.mixture.to_settings(),
        }

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Prior:
        mixture = Mixture.from_settings(settings["components"])
        prior = cls(mixture, measure=settings["measure"], name=settings["name"])
        prior.history = tuple(settings["history"])
        return prior

    def display(self) -> Display:
        return Display([f"Prior '{self.name}'. {self.describe()}"])


def _question(mcid: float | None, given: dict[str, Any]) -> Question:
    defaults: dict[str, Any] = {"measure": "OR", "mcid": mcid}
    return Question.checked(**defaults | given)


def _stance(name: str, question: Question, probability: float | None = None) -> Prior:
    if probability is None:
        probability = 0.1 if name == "skeptical" else 0.3
    if checks.proportion("probability", probability) >= 0.5:
        raise InputError(
            f"probability is a tail of the {name} prior, so it is below 0.5, not {probability:g}."
        )
    if not question.has_mcid:
        raise InputError(f"The {name} prior needs the minimal important difference, as mcid or mcid_ratio.")
    if math.isinf(margin := question.margins()[0]):
        raise InputError(
            f"No {name} prior follows from an important difference of {question.mcid_words()}, "
            "because no effect moves that risk so far. Give a distribution, such as "
            'prior="normal(0, 0.5)", or give mcid_ratio. mcid is a proportion: 0.011 is 1.1 points.'
        )
    mean, centre, tail = {
        "skeptical": (0, "no effect", "an important benefit"),
        "enthusiastic": (margin, "an important benefit", "harm"),
        "pessimistic": (-margin, "the mirror image of an important benefit", "benefit"),
    }[name]
    source = (
        f"{name.capitalize()}: centred on {centre}, with a {100 * probability:g}% chance of {tail}. "
        f"Important means {question.mcid_words()}."
    )
    sd = -abs(margin) / NormalDist().inv_cdf(probability)
    return Prior.normal(mean, sd, measure=question.measure.code, name=name, source=source)


def read_prior(given: object, what: str, measure: Measure | None) -> Prior:
    """A Prior or its text, checked against the measure that it is to serve for."""
    if isinstance(given, str):
        given = Prior(Mixture.of(parse_kernel(given, what)))
    if not isinstance(given, Prior):
        hint = " Call .as_prior() on a posterior's effect." if hasattr(given, "hypothesis") else ""
        hint = " Call .as_prior() on it." if hasattr(given, "as_prior") else hint
        raise InputError(
            f'{what} must be a Prior or text such as "normal(0, 0.35)", not a {type(given).__name__}.{hint}'
        )
    own = given.measure
    if own is not None and measure is not None and own is not measure:
        mismatch = f"{what} '{given.name}' is for the {own.words}, but is used for the {measure.words}."
        codes = {own.code, measure.code}
        if not (own.is_ratio and measure.is_ratio) or ("ROM" in codes and "ratio" not in codes):
            raise InputError(mismatch)
        if "ratio" not in codes:
            warn(f"{mismatch} The two are close only when events are rare.")
    prior = copy.copy(given)
    prior.measure = measure if own is None else own
    return prior


def effect_prior(given: object, question: Question, data: Landmark) -> Prior:
    """As `read_prior`, but also a stance by name: "skeptical", or "skeptical(0.05)" with its tail probability."""
    named = re.fullmatch(r"\s*([A-Za-z_ -]+?)\s*(\(.*\))?\s*", given) if isinstance(given, str) else None
    stance = _STANCE_SPELLINGS.get(re.sub("[_ -]", "", named[1]).casefold()) if named else None
    if named is None or stance is None:
        if named and not named[2]:
            raise InputError(
                f'The prior {given!r} is neither a distribution, such as "normal(0, 0.35)", nor a stance.'
                + suggestion(named[1], STANCES)
            )
        return read_prior(given, "prior", question.measure)
    call, values = parse_call(stance.replace("-", "_") + (named[2] or "()"), "prior")
    if len(values) > 1:
        raise call.span.error("this takes one number at most.")
    if stance != "non-informative":
        prior = _stance(stance, question, *values)
    elif values or question.measure.code != "difference":
        prior = Prior.non_informative(*values, measure=question.measure.code)
    else:
        sd = 10 ** np.ceil(3 + np.log10(math.hypot(*data)))
        prior = Prior.non_informative(min(sd, checks.LARGEST), measure="difference")
    return prior.named(f"{stance}({values[0]:g})") if values else prior
