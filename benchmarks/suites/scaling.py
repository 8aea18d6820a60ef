"""Every feature, from Python and from the command line, on a small input, a large one and ten times that."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import bridge as br
from benchmarks.simulated_trials import Scenario
from benchmarks.snippets import timed, timed_in_r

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


def studies(folder, size):
    rng = np.random.default_rng(size)
    events = rng.binomial(200, 1 / (1 + np.exp(rng.normal([2.3, 2], 0.3, (size, 2)))))
    pd.DataFrame({"a": events[:, 0], "b": events[:, 1], "n": 200}).to_csv(folder / "d.csv", index=False)


def short_fits(folder, size):
    rows(folder, size)
    with warnings.catch_warnings(action="ignore"):
        for name, engine in (("a", "jags"), ("b", "stan")):
            nodes = ["a", "b", "c", "tau"]
            br.jags(folder / "d.csv", None, nodes, JAGS, n_iter=100, engine=engine).save(
                folder / f"{name}.nc"
            )


def paper(folder, size):
    """Its figure is the least-squares slope."""
    rows(folder, size)
    table = pd.read_csv(folder / "d.csv")
    slope = np.linalg.lstsq(table[["x", "z"]].assign(one=1), table["y"])[0][0]
    figures = f"figures = {{ b = {{ mean = {slope:.2f} }} }}"
    (folder / "study.toml").write_text(f'[fits.a]\nmodel = "m.jags"\ndata = "d.csv"\n{figures}')


class Feature(NamedTuple):
    prepare: Callable  # writes the input of a size
    sizes: tuple[int, int]  # the third is ten times the second
    call: str
    command: str | None = None
    is_sampled: bool = False


TRIAL = '"qaly", "cost", "arm", effect_family="beta", cost_family="gamma", covariates="baseline"'
TRIAL_WORDS = (
    "trial-cea d.csv --effect qaly --cost cost --arm arm "
    "--effect-family beta --cost-family gamma --covariates baseline --seed 1"
)
ON_JAGS = '"d.csv", None, ["a", "b", "c", "tau"], "m.jags", seed=1'
FEATURES = {
    "jags, rows": Feature(rows, (30, 1000), f"br.jags({ON_JAGS})", "jags m.jags --data d.csv --seed 1", True),
    "jags on Stan, rows": Feature(
        rows,
        (30, 2000),
        f'br.jags({ON_JAGS}, engine="stan")',
        "jags m.jags --data d.csv --engine stan --seed 1",
        True,
    ),
    "translate, rows": Feature(
        rows, (30, 100_000), 'br.translate("m.jags", "d.csv")', "translate m.jags --data d.csv"
    ),
    "stan, rows": Feature(
        rows,
        (30, 3000),
        'br.stan("m.stan", ["d.csv", {"n": SIZE}], seed=1)',
        "stan m.stan --data d.csv --set n=SIZE --seed 1",
        True,
    ),
    "brm, rows": Feature(
        rows, (30, 3000), 'br.brm("y ~ x + z", "d.csv", seed=1)', "brm y~x+z --data d.csv --seed 1", True
    ),
    "summary, quantities": Feature(fits, (5, 200), 'br.load("a.nc").summary()', "summary a.nc --json"),
    "compare, quantities": Feature(
        fits, (5, 100), 'br.compare(br.load("a.nc"), br.load("b.nc"))', "compare a.nc b.nc --margin 0.3"
    ),
    "same_model, rows": Feature(
        short_fits, (30, 300), 'br.same_model(br.load("a.nc"), br.load("b.nc"))', "compare a.nc b.nc --model"
    ),
    "validate, rows": Feature(paper, (30, 300), 'br.validate(".").assert_passed()', "validate . --no-cache"),
    "sbc, simulations": Feature(
        lambda folder, _: rows(folder, 30), (10, 100), 'br.sbc("m.jags", "d.csv", "b", n_sims=SIZE, seed=1)'
    ),
    "bcea, draws": Feature(simulations, (1000, 100_000), 'br.bcea("d.csv").summary()', "cea d.csv"),
    "trial_cea, patients": Feature(
        patients, (100, 500), f'br.trial_cea("d.csv", {TRIAL}, seed=1)', TRIAL_WORDS, True
    ),
    "reanalyse, patients": Feature(
        lambda *_: None,
        (100, 100_000),
        "br.reanalyse((9, SIZE), (19, SIZE), mcid_ratio=0.8).table()",
        "reanalyse --treated 9/SIZE --control 19/SIZE --mcid-ratio 0.8",
    ),
    "meta_analysis, studies": Feature(
        studies, (5, 30), 'br.meta_analysis("d.csv", treated=("a", "n"), control=("b", "n")).table()'
    ),
}
R2JAGS = timed_in_r(
    'suppressMessages(library(R2jags)); set.seed(1); nodes <- c("a", "b", "c", "tau")',
    'fit <- jags(as.list(read.csv("d.csv")), NULL, nodes, "m.jags", quiet = TRUE, progress.bar = "none")',
    "min(apply(fit$BUGSoutput$sims.array, 3, posterior::ess_bulk))",
)


def measure(bench, name, feature, size):
    """A cold call and then a warm one in one process, the command, and any peer."""
    feature.prepare(bench.folder, size)
    case, job = f"{name}: {size:,}", "found = " + feature.call.replace("SIZE", str(size))
    cold = f"start = time.perf_counter(); import bridge as br; {job}; cold = time.perf_counter() - start; del found"
    ess = "found.summary()['ess_bulk'].min()" if feature.is_sampled else None
    ours = bench.python(case, timed(cold, job, ess, cold="cold"))
    if feature.command:
        bench.cli(case, *feature.command.replace("SIZE", str(size)).split())
    return ours, bench.r(case, R2JAGS, "R2jags") if name == "jags, rows" else None


def run(bench):
    (bench.folder / "m.jags").write_text(JAGS)
    (bench.folder / "m.stan").write_text(STAN)
    memory = []
    for name, feature in FEATURES.items():
        sizes = (*feature.sizes, 10 * feature.sizes[1])
        _, (large, peer), (largest, largest_peer) = (measure(bench, name, feature, size) for size in sizes)
        growth = largest.seconds / large.seconds
        bench.target(f"time for ten times the job: {name.partition(',')[0]}", 10, growth, at_most=True)
        memory.append(largest.peak_mb / large.peak_mb)
        if peer:
            bench.target("jags on 1,000 rows against R2jags", 2, peer.seconds / large.seconds)
            bench.target("jags on 10,000 rows against R2jags", 2, largest_peer.seconds / largest.seconds)
        if name.startswith("translate"):
            bench.target(
                "translating 100,000 rows, imports included", 2, large.reported["cold"], "s", at_most=True
            )
        if name.startswith("trial_cea"):
            bench.target("a 5,000-patient trial", 60, largest.reported["cold"], "s", at_most=True)
            Scenario(missing=True).trial(1, 5000).to_csv(bench.folder / "d.csv", index=False)
            with_gaps = bench.cli("trial_cea, 5,000 patients, 30% missing", *TRIAL_WORDS.split())
            bench.target("the same trial with 30% missing", 300, with_gaps.wall, "s", at_most=True)
    bench.target("memory for ten times the job: the worst feature", 10, max(memory), at_most=True)
