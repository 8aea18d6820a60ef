"""The case study's steps from evidence to priors to answers. Run this file to repeat them without sampling."""

import math
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import bridge as br

TRIALS = br.read_table(Path(__file__).with_name("trials.csv"))
IS_NEW = TRIALS["study"] == "PROTECTED TAVR"
# The case study takes the control arm's risk as known.
QUESTION: dict[str, Any] = {"mcid": 0.011, "baseline_risk": 43 / 1499}
TRIAL: dict[str, Any] = {"treated": (34, 1501), "control": (43, 1499), **QUESTION}
BASELINE_PRIOR = "normal(-3.2, 0.5)"
REGISTRY = br.Prior.from_estimate(0.82, se=0.087, measure="OR", name="registry")
PENALTIES = (1, 2, 5, 10)


@cache
def earlier_trials() -> Any:
    return br.meta_analysis(
        TRIALS[~IS_NEW],
        outcome=("events", "patients"),
        arm="arm",
        treated="device",
        prior="normal(0, 10)",
        tau_prior="half_cauchy(0.5)",
        intercept_prior=BASELINE_PRIOR,
    )


@cache
def priors() -> dict[str, br.Prior]:
    pooled = earlier_trials().effect().as_prior().rounded(2)
    return {
        "main": pooled,
        **{f"penalty_{k}": pooled.update(REGISTRY, penalty=k) for k in PENALTIES},
        "skeptical": br.Prior.skeptical(**QUESTION),
        "non_informative": br.Prior.non_informative(20),
        "enthusiastic": br.Prior.enthusiastic(**QUESTION),
        "pessimistic": br.Prior.pessimistic(**QUESTION),
    }


def reanalysis(*names: str) -> Any:
    chosen = {name.replace("_", " "): priors()[name] for name in names}
    return br.reanalyse(**TRIAL, prior=chosen, intercept_prior=BASELINE_PRIOR if names == ("main",) else None)


def prepare(name: str, data: dict[str, Any]) -> dict[str, Any]:
    """The rows of one fit, and its priors as data."""
    rows = TRIALS[~IS_NEW if name == "meta_analysis" else IS_NEW]
    is_treated = (rows["arm"] == "device").to_numpy(float)
    counts = {"events_n": rows["events"].to_numpy(), "total_n": rows["patients"].to_numpy()}
    if name == "meta_analysis":
        studies = {
            "study": rows["study"].factorize()[0] + 1,
            "cepd": is_treated - 0.5,
            "n": 12,
            "n_studies": 6,
        }
        spreads = {"baseline_sd": 0.5, "effect_sd": 10, "heterogeneity_scale": 0.5}
        return counts | studies | spreads | {"baseline_mean": -3.2, "effect_mean": 0}
    intercept = dict(
        zip(
            ("intercept_mean", "intercept_scale", "intercept_df"),
            (-3.2, 0.5, 0) if name == "main" else (0, 2.5, 3),
            strict=True,
        )
    )
    return (
        counts
        | intercept
        | {"cepd": is_treated, "effect_mean": priors()[name].mean, "effect_sd": priors()[name].sd}
    )


def exact(name: str) -> dict[str, float]:
    """The figures by numerical integration."""
    effect = earlier_trials().effect() if name == "meta_analysis" else reanalysis(name).effect()
    lower, upper = effect.interval()
    figures = {"log OR mean": effect.mean, "log OR sd": effect.sd, "OR at the mean": math.exp(effect.mean)}
    figures |= {"OR 2.5%": lower, "OR 97.5%": upper}
    if name == "meta_analysis":
        return figures
    cells = np.array([[34, 1501 - 34], [43, 1499 - 43]])
    return figures | {
        "P(benefit)": effect.prob_benefit(),
        "P(important)": effect.prob_important_benefit(),
        "P(important) at 10% risk": effect.prob_important_benefit(baseline_risk=0.1),
        "P(important) at 1% risk": effect.prob_important_benefit(baseline_risk=0.01),
        "P(important) at 1% risk as coded": effect.prob_important_benefit(baseline_risk=0.02),
        "OR of the trial alone": cells[0, 0] * cells[1, 1] / (cells[0, 1] * cells[1, 0]),
        "SE of its log": math.sqrt((1 / cells).sum()),
        "baseline risk": 43 / 1499,
        "least important OR": math.exp(priors()["enthusiastic"].mean),
        "prior sd": priors()[name].sd,
        "prior OR": math.exp(priors()[name].mean),
    }


def plots(results: object) -> dict[str, Any]:
    """The case study's seven figures."""
    effect = reanalysis("main").effect()
    with_registry = reanalysis(*(f"penalty_{k}" for k in PENALTIES))
    stances = reanalysis("skeptical", "non_informative", "enthusiastic", "pessimistic")
    return {
        "Figure 1. The earlier trials, and their pooled effect.": lambda ax: earlier_trials().plot(ax=ax),
        "Figure 2. Prior, likelihood and posterior.": lambda ax: effect.plot(ax=ax),
        "Figure 3. The probability of each risk reduction.": lambda ax: effect.plot("risk_reduction", ax=ax),
        "Figure 4. The same across baseline risks.": lambda ax: effect.plot("baseline_risks", ax=ax),
        "Figure 5. The registry's evidence under each penalty.": lambda ax: REGISTRY.plot(PENALTIES, ax=ax),
        "Figure 6. The trial with the registry in its prior.": lambda ax: with_registry.plot(ax=ax),
        "Figure 7. The trial under four stances.": lambda ax: stances.plot(ax=ax),
    }


if __name__ == "__main__":
    print(earlier_trials(), reanalysis("main"), reanalysis(*list(priors())[1:]), sep="\n\n")
