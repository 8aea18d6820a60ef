"""The answers about an effect, formatted for people."""

import math

import pandas as pd

from bridge.display import number
from bridge.trials.priors import Prior
from bridge.trials.question import Question
from bridge.trials.ratio_of_means import means_of_ratio
from bridge.trials.trial import Counts, Estimate, Means, Rate, Trial

_MOST_PLACES = 8  # beyond this, an exponent is easier to read
_PROBABILITIES = {
    "p_benefit": "P(benefit)",
    "p_important_benefit": "P(important)",
    "p_equivalence": "P(equivalent)",
    "p_harm": "P(harm)",
}
_OBSERVATIONS = {
    Counts: "events_{arm} ~ binomial_logit(patients_{arm}, {level})",
    Rate: "events_{arm} ~ poisson_log(log(time_{arm}) + {level})",
    Means: "mean_{arm} ~ student_t(patients_{arm} - 1, {level}, sd_{arm} / sqrt(patients_{arm}))",
}


def percent(probability: float) -> str:
    """Never 0% or 100% for what is only nearly so."""
    if probability < 0.0005:
        return "<0.1%"
    return ">99.9%" if probability >= 0.9995 else f"{100 * probability:.1f}%"


def with_interval(median: float, lower: float, upper: float) -> str:
    # Enough digits to tell the limits of a very large trial apart.
    closeness = max(abs(lower), abs(upper)) / (upper - lower) if math.inf > upper > lower else 1
    if lower < 0 < upper and abs(median) < 1e-6 * (upper - lower) < math.inf:
        median = 0  # what is left is the integration's rounding
    digits = max(3, math.ceil(math.log10(closeness)) + 2)
    return f"{number(median, digits)} ({number(lower, digits)} to {number(upper, digits)})"


def _in_points(median: float, lower: float, upper: float) -> str:
    """Two decimals, or as many as give the interval's width two digits."""
    places = max(2, 1 - math.floor(math.log10(upper - lower))) if upper > lower else 2
    if places > _MOST_PLACES:
        return with_interval(median, lower, upper)
    return f"{median:z.{places}f} ({lower:z.{places}f} to {upper:z.{places}f})"


def _needed(nnt: float) -> str:
    if abs(nnt) >= 1e6:
        return "over a million"
    return f"{math.ceil(abs(nnt)):,}" + (" to harm" if nnt < 0 else "")


def answers_table(answers: pd.DataFrame, question: Question) -> pd.DataFrame:
    """Rows of `Effect.answers`, with 95% intervals, as text."""
    estimates = answers[["median", "lower", "upper"]].to_numpy()
    columns = {f"{question.measure.words} (95% CrI)": [with_interval(*row) for row in estimates]}
    for key, label in _PROBABILITIES.items():
        if key in answers:
            impossible = key == "p_important_benefit" and question.rules_out_important_benefit
            columns[label] = ["0%" if impossible else percent(value) for value in answers[key]]
    if "arr" in answers:
        points = 100 * answers[["arr", "arr_lower", "arr_upper"]].to_numpy()
        label = "risk reduction" if question.better == "lower" else "gain"
        columns[f"{label}, points"] = [_in_points(*row) for row in points]
        columns["NNT"] = [_needed(nnt) for nnt in answers["nnt"]]
    if "rate_reduction" in answers:
        rates = answers[["rate_reduction", "rate_reduction_lower", "rate_reduction_upper"]].to_numpy()
        label = "rate reduction" if question.better == "lower" else "gain in rate"
        columns[label] = [with_interval(*row) for row in rates]
    return pd.DataFrame(columns, index=answers.index.rename(None))


def model_text(trial: Trial, baseline: Prior | None, on_control: bool, name: str) -> str:
    """The model of `reanalyse` in Stan's notation, and for counts the brms call that fits the same."""
    effect = f"b_{name}"
    if means_of_ratio(trial):
        lines = [
            _OBSERVATIONS[Means].format(arm=arm, level=f"level * exp({sign}{effect} / 2)")
            for arm, sign in (("treated", ""), ("control", "-"))
        ]
        return "\n".join([*lines, f"{effect} ~ prior", "level ~ flat  // above zero; integrated out"])
    if isinstance(trial, Estimate) or not trial.has_baseline:
        return f"estimate ~ normal({effect}, se)  // the {trial.measure.analysis_words}\n{effect} ~ prior"
    observation = _OBSERVATIONS[type(trial.control)]
    lines = [
        observation.format(arm=arm, level=f"Intercept {sign} {effect} / 2")
        for arm, sign in (("treated", "+"), ("control", "-"))
    ]
    lines += [f"b_Intercept = Intercept - {effect} / 2  // the control arm", f"{effect} ~ prior"]
    if baseline is None and isinstance(trial.control, Rate):
        lines.append("target += Intercept  // Jeffreys's prior")
    else:
        lines.append(
            f"{'b_Intercept' if on_control else 'Intercept'} ~ {baseline.text if baseline else 'flat'}"
        )
    if isinstance(trial.control, Counts):
        terms = "0 + Intercept" if on_control else "1"
        lines.append(f"// In brms: events | trials(patients) ~ {terms} + {name}, family = binomial")
    return "\n".join(lines)
