"""How release 0.1.0 wrote the files beside this. They must open in every later release, so never write them again."""

import json
from pathlib import Path

import numpy as np

import bridge as br
from bridge.agreement.snapshot import write_snapshot
from bridge.fitting.bugs_fit import BugsFit

HERE = Path(__file__).parent
MODEL = "model { for (i in 1:2) { y[i] ~ dnorm(m[i], 1); m[i] ~ dnorm(0, 1) } }"
trial = br.read_table(br.shipped("validation", "gabrio_cea", "trial.csv"))[::10]
short = {"n_chains": 2, "n_iter": 60, "seed": 1}
fits = {
    "jags": br.jags({"y": [1, 2]}, {"m": [0, 0]}, "m", MODEL, **short),
    "translated": br.jags({"y": [1, 2]}, None, "m", MODEL, engine="stan", **short),
    "stan": br.stan(
        "data { vector[2] y; } parameters { vector[2] m; } model { y ~ normal(m, 1); m ~ std_normal(); }",
        {"y": [1, 2]},
        chains=2,
        iter=60,
        seed=1,
    ),
    "brm": br.brm("QALYs ~ factor(trt)", trial, prior="prior(normal(0, 1))", chains=2, iter=60, seed=1),
    "trial_cea": br.trial_cea(trial, "QALYs", "Costs", "trt", **short),
    "reanalysis": br.reanalyse(estimate=0.8, interval=(0.5, 1.28), measure="OR", prior="normal(0, 0.5)"),
    "meta_analysis": br.meta_analysis(
        {"d": [0.1, 0.4], "s": [0.2, 0.3]}, log_estimate="d", se="s", measure="OR", effects="fixed"
    ),
}
jags = fits["jags"]
fits["bugs"] = BugsFit(posterior=jags.posterior, model=MODEL, data=jags.data)
fits["draws"] = br.Result(posterior={"m/2": jags.posterior["m"] / 2}, labels={"m/2": [["old", "new"]]})
for kind, fit in fits.items():
    fit.save(HERE / f"{kind}.nc")
means = {kind: fit.summary()["mean"].to_dict() for kind, fit in fits.items()}
(HERE / "means.json").write_text(json.dumps(means, indent=1) + "\n")
normal = br.Result(posterior={"x": np.random.default_rng(1).normal(size=(4, 2000, 2))})
write_snapshot(normal.columns(), HERE / "snapshot.toml")
