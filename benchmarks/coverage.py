"""How often `trial_cea`'s 95% intervals hold the true increments, in trials simulated from its own families.

    python -m benchmarks.coverage [TRIALS]

Prints the Markdown table of docs/methods/trial-cea.md.
"""

import sys
import warnings

import numpy as np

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


def main(trials):
    print("| scenario | effect | cost |\n| --- | --- | --- |")
    covered = []
    for name, scenario in SCENARIOS.items():
        lower, upper = np.swapaxes(br.batch(intervals, [(scenario, seed) for seed in range(trials)]), 0, 1)
        truth = scenario.true_increments()
        covered.append(((lower <= truth) & (truth <= upper)).mean(axis=0))
        print(f"| {name} | {covered[-1][0]:.1%} | {covered[-1][1]:.1%} |", flush=True)
    print("| pooled | {:.1%} | {:.1%} |".format(*np.mean(covered, axis=0)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
