"""The post's steps between its fits and BCEA. Run this file to repeat its Beta-Gamma analysis on Stan."""

from pathlib import Path
from typing import Any

import numpy as np

import bridge as br

REPLICATES = 5000


def prepare(name: str, data: dict[str, Any]) -> dict[str, Any]:
    """The post moves the outcomes away from the bounds of the beta and the gamma."""
    if name == "beta_gamma":
        return data | {"QALYs": data["QALYs"] - 0.001, "Costs": data["Costs"] + 0.001}
    return data


def derive(name: str, fit: br.Result) -> dict[str, Any]:
    """Mean effect and cost by arm. The post simulates these means, which only adds noise to them."""
    mu_e, mu_c, mu_c_as_coded = [], [], []
    for arm in (0, 1):
        qalys = fit.data["QALYs"][fit.data["trt"] == arm]
        effect = fit["beta0"] + fit["beta1"] * arm
        cost = (fit["gamma0"] + fit["gamma1"] * arm)[:, None] + np.outer(fit["gamma2"], qalys)
        # R recycles the arm's patients to fill the replicates, so the first few count once more.
        weights = np.bincount(np.arange(REPLICATES) % len(qalys)) / REPLICATES
        if name == "normal":
            mu_e.append(effect)
            mu_c.append(cost @ weights)
        else:
            nu_c = np.exp(cost)
            mu_e.append(1 / (1 + np.exp(-effect)))
            mu_c.append(nu_c.mean(axis=1))
            # A gamma's mean is its shape, nu^2 / s^2, times its scale: here the first patient's, s^2 / nu.
            mu_c_as_coded.append(nu_c**2 @ weights / nu_c[:, 0])
    nodes = {"mu_e": mu_e, "mu_c": mu_c, "mu_c_as_coded": mu_c_as_coded}
    return {node: np.column_stack(by_arm) for node, by_arm in nodes.items() if by_arm}


if __name__ == "__main__":
    trial = br.read_data([Path(__file__).with_name("trial.csv"), {"n": 300}])
    fit = br.jags(
        {name: value for name, value in prepare("beta_gamma", trial).items() if name != "id"},
        parameters_to_save=["beta0", "beta1", "gamma0", "gamma1", "gamma2"],
        model_file=br.shipped("models_jags", "beta_gamma_cea.jags"),
        engine="stan",
        seed=2345,
    )
    means = derive("beta_gamma", fit)
    print(br.bcea(means["mu_e"], means["mu_c"], ref=2, interventions=["old", "new"]).summary(wtp=25000))
