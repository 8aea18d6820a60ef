"""Every feature, from Python and from the command line, on a small input, a large one and ten times that."""

import numpy as np
import pandas as pd

import bridge as br
from benchmarks.simulated_trials import Scenario
from benchmarks.snippets import timed

JAGS = """model {
  for (i in 1:length(y)) { y[i] ~ dnorm(a + b * x[i] + c * z[i], tau) }
  a ~ dnorm(0, 0.01); b ~ dnorm(0, 0.01); c ~ dnorm(0, 0.01); tau ~ dgamma(1, 1)
}"""
STAN = """data { int n; vector[n] x, y, z; } parameters { real a, b, c; real<lower=0> s; }
model { y ~ normal(a + b * x + c * z, s); }"""


def rows(folder, size):
    x, z, noise = np.random.default_rng(size).normal(size=(3, size))
    pd.DataFrame({"x": x, "z": z, "y": 1 + x - z + noise}).to_csv(folder / "d.csv", index=False)


def fits(folder, size):
    for seed, name in enumerate("ab"):
        br.Result(posterior={"x": np.random.default_rng(seed).normal(size=(4, 2000, size))}).save(
            folder / f"{name}.nc"
        )


def simulations(folder, size):
    values = np.random.default_rng(size).normal(
        [1, 1.1, 1.2, 5000, 7000, 9900], [0.1] * 3 + [900] * 3, (size, 6)
    )
    pd.DataFrame(values, columns=[f"{role}_{arm}" for role in ("effect", "cost") for arm in "ABC"]).to_csv(
        folder / "d.csv", index=False
    )


def patients(folder, size):
    Scenario().trial(size, size).to_csv(folder / "d.csv", index=False)


TRIAL = '"qaly", "cost", "arm", effect_family="beta", cost_family="gamma", covariates="baseline"'
TRIAL_WORDS = (
    "trial-cea d.csv --effect qaly --cost cost --arm arm "
    "--effect-family beta --cost-family gamma --covariates baseline"
)
# Each has its input, the sizes, the Python call and the command.
FEATURES = {
    "jags, rows": (rows, (30, 1000), 'br.jags("d.csv", None, "b", "m.jags")', "jags m.jags --data d.csv"),
    "jags on Stan, rows": (
        rows,
        (30, 2000),
        'br.jags("d.csv", None, "b", "m.jags", engine="stan")',
        "jags m.jags --data d.csv --engine stan",
    ),
    "translate, rows": (
        rows,
        (30, 100_000),
        'br.translate("m.jags", "d.csv")',
        "translate m.jags --data d.csv",
    ),
    "stan, rows": (
        rows,
        (30, 3000),
        'br.stan("m.stan", ["d.csv", {"n": SIZE}])',
        "stan m.stan --data d.csv --set n=SIZE",
    ),
    "brm, rows": (rows, (30, 3000), 'br.brm("y ~ x + z", "d.csv")', "brm y~x+z --data d.csv"),
    "summary, quantities": (fits, (5, 200), 'br.load("a.nc").summary()', "summary a.nc --json"),
    "compare, quantities": (
        fits,
        (5, 100),
        'br.compare(br.load("a.nc"), br.load("b.nc"))',
        "compare a.nc b.nc --margin 0.3",
    ),
    "bcea, draws": (simulations, (1000, 100_000), 'br.bcea("d.csv").summary()', "cea d.csv"),
    "trial_cea, patients": (
        patients,
        (100, 500),
        f'br.trial_cea("d.csv", {TRIAL}).cea().summary()',
        TRIAL_WORDS,
    ),
    "reanalyse, patients": (
        lambda *_: None,
        (100, 100_000),
        "br.reanalyse((9, SIZE), (19, SIZE), mcid_ratio=0.8).table()",
        "reanalyse --treated 9/SIZE --control 19/SIZE --mcid-ratio 0.8",
    ),
}


def run(bench):
    (bench.folder / "m.jags").write_text(JAGS)
    (bench.folder / "m.stan").write_text(STAN)
    growth = []
    for name, (prepare, (small, large), call, words) in FEATURES.items():
        found = {}
        for size in (small, large, 10 * large):
            prepare(bench.folder, size)
            case, job = f"{name}: {size:,}", call.replace("SIZE", str(size))
            # The whole process is a cold call and a warm one; the seconds are the warm one's.
            found[size] = bench.python(
                case, timed(f"import bridge as br; {job}" if size <= large else "import bridge as br", job)
            )
            bench.cli(case, *words.replace("SIZE", str(size)).split())
        growth.append(
            max(
                found[10 * large].seconds / (found[large].wall - found[large].seconds),
                found[10 * large].peak_mb / found[large].peak_mb,
            )
        )
        if name.startswith("translate"):
            bench.target(
                "translating 100,000 rows, imports included",
                2,
                found[large].wall - found[large].seconds,
                "s",
                at_most=True,
            )
        if name.startswith("trial_cea"):
            bench.target("a 5,000-patient trial", 60, found[5000].wall, "s", at_most=True)
    bench.target(
        "the most that a cold call's time or memory grows for ten times the job",
        10,
        max(growth),
        at_most=True,
    )
    Scenario(missing=True).trial(1, 5000).to_csv(bench.folder / "d.csv", index=False)
    bench.target(
        "the same trial with 30% missing",
        300,
        bench.cli("trial_cea, 5,000 patients, 30% missing", *TRIAL_WORDS.split()).wall,
        "s",
        at_most=True,
    )
