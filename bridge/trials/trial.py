"""What a paper reports of a trial: counts, rates or means by arm, or an estimate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.errors import InputError, warn
from bridge.trials import checks
from bridge.trials.measures import MEASURES, Measure, find_measure
from bridge.trials.numerics import Landmark, softplus

MOST_PATIENTS = 10**9  # in an arm; beyond this the log likelihood has too few digits left


@dataclass(frozen=True)
class Counts:
    events: float
    patients: float

    def log_likelihood(self, log_odds: Floats) -> Floats:
        # Far from zero only the patients on the unlikely side count, which avoids a difference of large terms.
        size = np.abs(log_odds)
        unlikely = np.where(log_odds > 0, self.patients - self.events, self.events)
        return np.asarray(-unlikely * size - self.patients * softplus(-size))

    @property
    def landmark(self) -> Landmark:
        # The halves only say where to put grid points. The likelihood uses the counts as they are.
        events, others = self.events + 0.5, self.patients - self.events + 0.5
        return Landmark(math.log(events / others), math.sqrt(1 / events + 1 / others))

    @property
    def most_precision(self) -> float:
        return self.patients / 4

    @property
    def has_zero_cell(self) -> bool:
        return self.events in (0, self.patients)

    def __str__(self) -> str:
        return f"{self.events:,.0f}/{self.patients:,.0f} ({100 * self.events / self.patients:.3g}%)"


@dataclass(frozen=True)
class Rate:
    """Events in a total time at risk, such as patient-years."""

    events: float
    time: float

    def log_likelihood(self, log_rate: Floats) -> Floats:
        """Poisson's, measured from the observed count so that large terms do not cancel."""
        unit = max(self.events, 1)
        log_ratio = np.minimum(log_rate + math.log(self.time / unit), 200)
        return np.asarray(self.events * log_ratio - unit * np.expm1(log_ratio))

    @property
    def landmark(self) -> Landmark:
        return Landmark(math.log((self.events + 0.5) / self.time), (self.events + 0.5) ** -0.5)

    @property
    def most_precision(self) -> float:
        return self.events + 1

    @property
    def has_zero_cell(self) -> bool:
        return self.events == 0

    def __str__(self) -> str:
        return (
            f"{self.events:,.0f} in a time at risk of {self.time:,.10g} (rate {self.events / self.time:.3g})"
        )


@dataclass(frozen=True)
class Means:
    mean: float
    sd: float
    patients: float

    def log_likelihood(self, true_mean: Floats) -> Floats:
        """Student's t: the arm's own sd is integrated out under a flat prior on its log."""
        standardised = (true_mean - self.mean) / self.landmark.width
        return -self.patients / 2 * np.log1p(standardised**2 / (self.patients - 1))

    @property
    def landmark(self) -> Landmark:
        return Landmark(self.mean, self.sd / math.sqrt(self.patients))

    @property
    def most_precision(self) -> float:
        return 2 / self.landmark.width**2

    @property
    def has_zero_cell(self) -> bool:
        return False

    def __str__(self) -> str:
        return f"mean {self.mean:g} (sd {self.sd:g}, n = {self.patients:,.0f})"


def _standardised_difference(treated: Means, control: Means) -> Landmark:
    """Hedges's (1981) unbiased g, and its large-sample standard error."""
    patients, df = treated.patients + control.patients, treated.patients + control.patients - 2
    pooled_sd = math.sqrt(sum((arm.patients - 1) * arm.sd**2 for arm in (treated, control)) / df)
    # Beyond a million the two log gammas share too many digits, and the series is exact enough.
    if df > 1e6:
        unbiasing = 1 - 3 / (4 * df - 1)
    else:
        unbiasing = math.exp(math.lgamma(df / 2) - math.lgamma((df - 1) / 2)) / math.sqrt(df / 2)
    g = unbiasing * (treated.mean - control.mean) / pooled_sd
    return Landmark(g, math.sqrt(1 / treated.patients + 1 / control.patients + g**2 / (2 * patients)))


def _log_ratio_of_means(treated: Means, control: Means) -> Landmark:
    """With its standard error by the delta method (Hedges, Gurevitch and Curtis 1999)."""
    errors = (arm.landmark.width / arm.mean for arm in (treated, control))
    return Landmark(math.log(treated.mean / control.mean), math.hypot(*errors))


type Arm = Counts | Rate | Means
_ESTIMATORS = {"SMD": _standardised_difference, "ROM": _log_ratio_of_means}
# For each form of arm, its name and the measures that it gives, the default first.
_FORMS = {
    Counts: ("Counts", ("OR",)),
    Rate: ("Events in a time at risk", ("IRR",)),
    Means: ("Means", ("difference", *_ESTIMATORS)),
}


@dataclass(frozen=True)
class TwoArms:
    treated: Arm
    control: Arm
    measure: Measure

    @property
    def has_baseline(self) -> bool:
        """Whether each arm is modelled. Otherwise the likelihood is in the effect alone."""
        return self.measure.code not in _ESTIMATORS

    @property
    def landmark(self) -> Landmark:
        if not self.has_baseline:
            assert isinstance(self.treated, Means) and isinstance(self.control, Means)
            return _ESTIMATORS[self.measure.code](self.treated, self.control)
        treated, control = self.treated.landmark, self.control.landmark
        return Landmark(treated.centre - control.centre, math.hypot(treated.width, control.width))

    @property
    def observed(self) -> float:
        """The crude estimate on the analysis scale. With a zero cell there is none."""
        match self.treated, self.control:
            case Counts(a, m), Counts(b, n):
                return math.log(a / (m - a) * (n - b) / b)
            case Rate(a, s), Rate(b, t):
                return math.log(a / s * t / b)
        return self.landmark.centre

    @property
    def has_zero_cell(self) -> bool:
        return self.treated.has_zero_cell or self.control.has_zero_cell

    def __str__(self) -> str:
        return f"treated {self.treated}, control {self.control}"


@dataclass(frozen=True)
class Estimate:
    """A normal likelihood. Both numbers are on the analysis scale."""

    value: float
    se: float
    measure: Measure

    @property
    def landmark(self) -> Landmark:
        return Landmark(self.value, self.se)

    def __str__(self) -> str:
        scale = "" if self.measure.is_difference else f" of the {self.measure.analysis_words}"
        return f"{self.measure.words} {self.measure.reported(self.value):.4g} (SE{scale} {self.se:.4g})"


type Trial = TwoArms | Estimate
type Study = Trial | Counts  # a meta-analysis may also pool single arms


def read_arm(name: str, values: Any) -> Counts | Means:
    """`(events, patients)` or `(mean, sd, patients)`."""
    if isinstance(values, str | dict | set) or not hasattr(values, "__len__") or len(values) not in (2, 3):
        raise InputError(f"{name} must be (events, patients) or (mean, sd, patients), not {values!r}.")
    *summary, size = values
    if len(summary) == 1 and not checks.finite(f"{name}: the number of patients", size).is_integer():
        raise InputError(
            f"{name}: the number of patients must be a whole number, not {size:g}. "
            'If this is a time at risk, such as patient-years, give measure="IRR".'
        )
    patients = checks.count(f"{name}: the number of patients", size, minimum=len(summary))
    if patients > MOST_PATIENTS:
        raise InputError(f"{name}: {patients:,} patients is beyond the limit of {MOST_PATIENTS:,}.")
    if len(summary) == 2:
        mean, sd = summary
        return Means(
            checks.finite(f"{name}: the mean", mean), checks.positive(f"{name}: the sd", sd), patients
        )
    events = checks.count(f"{name}: the number of events", summary[0], minimum=0)
    if events > patients:
        raise InputError(f"{name}: {events} events is more than its {patients} patients. Events come first.")
    return Counts(events, patients)


def _read_rate(name: str, values: Any) -> Rate:
    if isinstance(values, str | dict | set) or not hasattr(values, "__len__") or len(values) != 2:
        raise InputError(f"For a rate ratio, {name} must be (events, time at risk), not {values!r}.")
    events, time = values
    if (count := checks.count(f"{name}: the number of events", events, minimum=0)) > MOST_PATIENTS:
        raise InputError(f"{name}: {count:,} events is beyond the limit of {MOST_PATIENTS:,}.")
    return Rate(count, checks.positive(f"{name}: the time at risk", time))


def read_arms(treated: Any, control: Any, measure: str | None = None) -> TwoArms:
    asked = None if measure is None else find_measure(measure)
    read = _read_rate if asked is MEASURES["IRR"] else read_arm
    arms: dict[str, Arm] = {"treated": read("treated", treated), "control": read("control", control)}
    if type(arms["treated"]) is not type(arms["control"]):
        raise InputError("One arm has counts and the other a mean. Give both in the same form.")
    form, codes = _FORMS[type(arms["control"])]
    if asked is not None and asked.code not in codes:
        offered = " or ".join(f"{MEASURES[code].words} ({code!r})" for code in codes)
        raise InputError(
            f"{form} are modelled by their {offered}, not by measure={measure!r}. "
            "To analyse another measure, give its published estimate and interval."
        )
    for name, arm in arms.items():
        if asked is MEASURES["ROM"] and isinstance(arm, Means):
            checks.positive(f"{name}: for a ratio of means, the mean", arm.mean)
    return TwoArms(arms["treated"], arms["control"], asked or MEASURES[codes[0]])


def read_estimate(
    measure: str | None,
    estimate: float | None = None,
    *,
    log_estimate: float | None = None,
    se: float | None = None,
    interval: Sequence[float] | None = None,
    level: float = 0.95,
) -> Estimate:
    """A published estimate. A ratio and its interval come as printed, and its SE on the log scale."""
    found = find_measure(measure)
    if (estimate is None) == (log_estimate is None):
        raise InputError("Give either estimate or log_estimate.")
    if (se is None) == (interval is None):
        raise InputError("Give either the estimate's se or its interval.")
    if log_estimate is not None and not found.is_ratio:
        raise InputError(f"log_estimate is for ratios. Give the {found.words} as estimate.")

    def analysed(what: str, value: object) -> float:
        return found.analysed(what, value) if log_estimate is None else checks.finite(what, value)

    given = estimate if log_estimate is None else log_estimate
    value = analysed("the estimate", given)
    if interval is None:
        if found.code == "RD":
            checks.proportion("the se of a risk difference", se)
        return Estimate(value, checks.positive("the se", se), found)
    if isinstance(interval, str) or not hasattr(interval, "__len__") or len(interval) != 2:
        raise InputError(f"interval must be (lower, upper), not {interval!r}.")
    lower, upper = (analysed("a limit of the interval", limit) for limit in interval)
    printed = "the interval {:g} to {:g}".format(*interval)
    if lower >= upper:
        raise InputError(f"In {printed}, the first limit must be below the second.")
    if not lower <= value <= upper:
        raise InputError(f"The estimate {given:g} lies outside {printed}. Check both against the paper.")
    if not 1 / 3 < (value - lower) / (upper - lower) < 2 / 3:
        warn(
            f"The estimate {given:g} is far from the middle of {printed} on the scale of the "
            f"{found.analysis_words}, so a normal likelihood fits it poorly. Check the numbers and the measure."
        )
    score = NormalDist().inv_cdf((1 + checks.proportion("level", level)) / 2)
    return Estimate(value, (upper - lower) / (2 * score), found)


def read_trial(
    treated: Any,
    control: Any,
    measure: str | None,
    estimate: float | None,
    log_estimate: float | None,
    se: float | None,
    interval: Sequence[float] | None,
    level: float,
) -> Trial:
    has_arms = treated is not None or control is not None
    if has_arms == any(value is not None for value in (estimate, log_estimate, se, interval)):
        raise InputError(
            "Give the trial either as treated and control, or as an estimate with its se or interval."
        )
    if has_arms:
        return read_arms(treated, control, measure)
    return read_estimate(measure, estimate, log_estimate=log_estimate, se=se, interval=interval, level=level)


def to_row(study: Study) -> dict[str, float]:
    """The study's numbers by name, as a Result keeps them."""
    if isinstance(study, TwoArms):
        arms = {"treated": study.treated, "control": study.control}
        return {f"{key}_{name}": value for name, arm in arms.items() for key, value in vars(arm).items()}
    return {"estimate": study.value, "se": study.se} if isinstance(study, Estimate) else dict(vars(study))


def trial_from_row(row: dict[str, float], measure: Measure) -> Trial:
    if "se" in row:
        return Estimate(row["estimate"], row["se"], measure)

    def arm(name: str) -> Arm:
        values = {key.removesuffix(f"_{name}"): value for key, value in row.items() if key.endswith(name)}
        if "time" in values:
            return Rate(**values)
        return Counts(**values) if "events" in values else Means(**values)

    return TwoArms(arm("treated"), arm("control"), measure)
