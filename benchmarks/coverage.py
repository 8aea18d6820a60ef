"""How often 95% intervals hold the truth, under default settings.

    python -m benchmarks.coverage [STUDY [REPEATS]]

Prints Markdown tables: `trial_cea` that of docs/methods/trial-cea.md, and `events`, `means` and `meta_analysis`
those of docs/methods/reanalysis.md. With no study named it runs them all.
"""

import sys
import warnings
from functools import cache

import numpy as np
from scipy import special, stats

import bridge as br
from benchmarks.simulated_trials import Scenario

PATIENTS = 200
SCENARIOS = {
    "beta effects, gamma costs": Scenario(),
    "beta, lognormal, spikes at 1 and 0": Scenario(cost_family="lognormal", spikes=True),
    "gamma shortfall, gamma, 30% missing": Scenario("gamma", missing=True),
    "beta, lognormal, 20 clusters": Scenario(cost_family="lognormal", clusters=20),
    "beta, gamma, spikes, 30% missing, 20 clusters": Scenario(spikes=True, missing=True, clusters=20),
}


def intervals(task):
    scenario, seed = task
    with warnings.catch_warnings(action="ignore"):
        fit = br.trial_cea(
            scenario.trial(seed, PATIENTS), **scenario.arguments, seed=seed, n_chains=2, n_iter=1000, cores=1
        )
    with np.errstate(invalid="ignore"):  # a draw's mean cost may be infinite
        increments = [np.nan_to_num(np.diff(fit[node])[:, 0]) for node in ("mu_e", "mu_c")]
    return np.quantile(increments, [0.025, 0.975], axis=1)


def trial_cea(trials=200):
    print("| scenario | effect | cost |\n| --- | --- | --- |")
    covered = []
    for name, scenario in SCENARIOS.items():
        lower, upper = np.swapaxes(br.batch(intervals, [(scenario, seed) for seed in range(trials)]), 0, 1)
        truth = scenario.true_increments()
        covered.append(((lower <= truth) & (truth <= upper)).mean(axis=0))
        print(f"| {name} | {covered[-1][0]:.1%} | {covered[-1][1]:.1%} |", flush=True)
    print("| pooled | {:.1%} | {:.1%} |".format(*np.mean(covered, axis=0)))


def print_row(*cells):
    print("|", " | ".join(f"{c:.1%}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)


def print_heading(*names):
    print_row(*names)
    print_row(*["---"] * len(names))


def holds(interval, truth):
    return interval[0] <= truth <= interval[1]


# The measure, each arm's patients or years at risk, and the true risk or rate on treatment and on control.
EVENTS = [
    ("OR", 20, 0.3, 0.5),
    ("OR", 20, 0.05, 0.25),
    ("OR", 50, 0.3, 0.5),
    ("OR", 100, 0.1, 0.1),
    ("OR", 100, 0.03, 0.1),
    ("OR", 100, 0.02, 0.04),
    ("OR", 100, 0.005, 0.02),
    ("OR", 1000, 0.02, 0.03),
    ("IRR", 100, 0.1, 0.2),
    ("IRR", 100, 0.03, 0.1),
    ("IRR", 100, 0.02, 0.04),
    ("IRR", 100, 0.005, 0.02),
]
ENUMERATED = 0.999


@cache
def intervals_from_events(measure, size, treated, control):
    effect = br.reanalyse((treated, size), (control, size), measure=measure).effect()
    reduction = effect.risk_reduction() if measure == "OR" else effect.rate_reduction()
    return effect.interval(), (reduction["lower"], reduction["upper"])


def events():
    """Sums over the likeliest outcomes. Those left out count as misses."""
    print_heading("measure", "size of an arm", "treated", "control", "ratio", "reduction")
    for measure, size, treated, control in EVENTS:
        arms = [
            stats.binom(size, p) if measure == "OR" else stats.poisson(size * p) for p in (treated, control)
        ]
        chances = np.outer(*(arm.pmf(np.arange(size + 1)) for arm in arms))
        order = np.argsort(-chances, axis=None)
        order = order[: np.searchsorted(np.cumsum(chances.flat[order]), ENUMERATED) + 1]
        link = special.logit if measure == "OR" else np.log
        truths, covered = (np.exp(link(treated) - link(control)), control - treated), np.zeros(2)
        for counts in zip(*np.unravel_index(order, chances.shape), strict=True):
            found = intervals_from_events(measure, size, *counts)
            covered += chances[counts] * np.array(list(map(holds, found, truths, strict=True)))
        print_row(measure, f"{size:,}", f"{treated:g}", f"{control:g}", *covered)


MEAN, SD = 10, 3


def summarised(rng, mean, patients):
    values = rng.normal(mean, SD, patients)
    return values.mean(), values.std(ddof=1), patients


def means(trials=1000):
    truths = {"difference": -2, "SMD": -2 / SD, "ROM": (MEAN - 2) / MEAN}
    print_heading("size of an arm", *truths)
    for patients in (10, 50):
        rng, covered = np.random.default_rng(patients), []
        for _ in range(trials):
            arms = summarised(rng, MEAN - 2, patients), summarised(rng, MEAN, patients)
            fits = {measure: br.reanalyse(*arms, measure=measure, better="lower") for measure in truths}
            covered.append([holds(fits[each].effect().interval(), truths[each]) for each in truths])
        print_row(patients, *np.mean(covered, axis=0))


STUDIES, PATIENTS_AN_ARM = 5, 50
# For each measure, mu and tau on the analysis scale.
POOLED = {
    "OR": (-0.4, 0.3),
    "IRR": (-0.4, 0.3),
    "difference": (-1.5, 0.9),
    "SMD": (-0.5, 0.3),
    "ROM": (-0.2, 0.1),
    "proportion": (-1, 0.3),
}


def simulated_study(rng, measure, effect):
    """The columns of the treated arm, then those of the control arm."""
    size = PATIENTS_AN_ARM
    if measure == "proportion":
        return rng.binomial(size, special.expit(effect)), size
    if measure in ("OR", "IRR"):
        levels = rng.normal(special.logit(0.2), 0.3) + np.array([effect, -effect]) / 2
        counts = (
            rng.binomial(size, special.expit(levels))
            if measure == "OR"
            else rng.poisson(size * np.exp(levels))
        )
        return counts[0], size, counts[1], size
    mean = {"difference": MEAN + effect, "SMD": MEAN + SD * effect, "ROM": MEAN * np.exp(effect)}[measure]
    return *summarised(rng, mean, size), *summarised(rng, MEAN, size)


def pooled(rng, measure, thetas, effects):
    rows = [simulated_study(rng, measure, theta) for theta in thetas]
    names = list("abcdef"[: len(rows[0])])
    arms = {"treated": names[: len(names) // 2], "control": names[len(names) // 2 :]}
    columns = {"outcome": names} if measure == "proportion" else arms
    table = dict(zip(names, np.transpose(rows), strict=True))
    return br.meta_analysis(table, **columns, measure=measure, effects=effects)


def meta_analysis(repeats=200):
    print_heading("measure", "μ, τ", "fixed", "pooled", "predictive", "study", "τ")
    for seed, (measure, (mu, tau)) in enumerate(POOLED.items()):
        rng, covered = np.random.default_rng(seed), []
        for _ in range(repeats):
            thetas = rng.normal(mu, tau, STUDIES)
            fixed, fit = pooled(rng, measure, [mu] * STUDIES, "fixed"), pooled(rng, measure, thetas, "random")
            own = [holds(fit.interval(f"theta[{i + 1}]"), theta) for i, theta in enumerate(thetas)]
            covered.append(
                [
                    holds(fixed.interval("mu"), mu),
                    holds(fit.interval("mu"), mu),
                    np.ptp(stats.norm.cdf(fit.interval("theta_new"), mu, tau)),
                    np.mean(own),
                    holds(fit.interval("tau"), tau),
                ]
            )
        print_row(measure, f"{mu:g}, {tau:g}", *np.mean(covered, axis=0))


if __name__ == "__main__":
    studies = {study.__name__: study for study in (trial_cea, events, means, meta_analysis)}
    for name in sys.argv[1:2] or studies:
        studies[name](*map(int, sys.argv[2:]))
        print()
