"""Formula fits beside brms and Bambi."""

import numpy as np
import pandas as pd

import bridge as br
from benchmarks.snippets import timed, timed_in_r

TRIALS = br.shipped("validation", "protected_tavr", "trials.csv")
PRIORS = [
    (-0.02, 0.35),
    (-0.1881, 0.0844),
    (-0.1631, 0.1558),
    (-0.0901, 0.2727),
    (-0.0449, 0.3247),
    (0, 0.3862),
    (0, 20),
    (-0.4949, 0.9437),
    (0.4949, 0.9437),
]
POOLED = "events | trials(patients) ~ 0 + factor(study) + cepd + (cepd - 1 | study)"
POOLED_PRIOR = (
    "c(prior(normal(0, 10), coef = cepd), prior(normal(-3.2, 0.5)), prior(cauchy(0, 0.5), class = sd))"
)
TABLES = f"""
import pandas as pd
d = pd.read_csv("{TRIALS}"); d["cepd"] = (d.arm == "device") - 0.5
old, new = d[:12], d[12:].assign(cepd=[1.0, 0.0])
"""
TEN_OURS = f"""{TABLES}
import bridge as br
print(br.brm("{POOLED}", old, "binomial", "{POOLED_PRIOR}", seed=100, control={{"adapt_delta": 0.99}}).fixef())
for m, s in {PRIORS}:
    print(br.brm("events | trials(patients) ~ cepd", new, "binomial", f"prior(normal({{m}}, {{s}}))", seed=100).fixef())
"""
TEN_BAMBI = f"""{TABLES}
import bambi as b, arviz as az
normal = lambda m, s: b.Prior("Normal", mu=m, sigma=s)
def fit(formula, data, priors, **more):
    model = b.Model(f"p(events, patients) ~ {{formula}}", data, "binomial", priors)
    draws = model.fit(inference_method="nutpie", chains=4, random_seed=100, progressbar=False, **more)
    print(az.summary(draws, "cepd"))
spread = normal(0, b.Prior("HalfCauchy", beta=0.5))
priors = {{"study": normal(-3.2, 0.5), "cepd": normal(0, 10), "cepd|study": spread}}
fit("0 + study + cepd + (0 + cepd | study)", old, priors, target_accept=0.99)
for m, s in {PRIORS}:
    fit("cepd", new, {{"cepd": normal(m, s), "Intercept": b.Prior("StudentT", nu=3, mu=0, sigma=2.5)}})
"""
TEN_BRMS = f"""suppressMessages(library(brms)); options(mc.cores = 2, brms.backend = "BACKEND")
d <- read.csv("{TRIALS}"); d$cepd <- (d$arm == "device") - 0.5; new <- transform(d[13:14, ], cepd = c(1, 0))
print(fixef(brm({POOLED}, d[1:12, ], binomial, {POOLED_PRIOR},
                seed = 100, control = list(adapt_delta = 0.99), refresh = 0, silent = 2)))
for (p in list({", ".join(f"c{pair}" for pair in PRIORS)}))
  print(fixef(brm(events | trials(patients) ~ cepd, new, binomial, set_prior(sprintf("normal(%g, %g)", p[1], p[2])),
                  seed = 100, refresh = 0, silent = 2)))
"""
REGISTRY = "y ~ arm + sex + band + (1 | site)"
# brms is compiled first, and then timed.
LARGE_BRMS = """suppressMessages(library(brms)); options(mc.cores = 2, brms.backend = "BACKEND")
compiled <- brm(FORMULA, read.csv("registry.csv"), bernoulli, chains = 0, silent = 2)"""


def write_registry(path, rows):
    rng = np.random.default_rng(12)
    frame = pd.DataFrame(
        {
            "arm": rng.integers(2, size=rows),
            "sex": rng.integers(2, size=rows),
            "age": rng.normal(size=rows),
            "site": rng.integers(50, size=rows),
        }
    )
    frame["band"] = np.array(list("abcd"))[np.digitize(frame["age"], [-1, 0, 1])]
    level = (
        -1
        + 0.4 * frame["arm"]
        - 0.2 * frame["sex"]
        + 0.3 * frame["age"]
        + rng.normal(0, 0.5, 50)[frame["site"]]
    )
    frame.assign(y=(rng.logistic(size=rows) < level) * 1).to_csv(path, index=False)


def backends(bench):
    return ["cmdstanr", "rstan"] if bench.full else ["cmdstanr"]


def large(bench, formula, words):
    """Two chains on both sides, one for each core."""
    case = f"50,000-row multilevel logistic, {words}"
    setup = 'import bridge as br; br.brm; d = br.read_table("registry.csv")'
    job = f'fit = br.brm("{formula}", d, "bernoulli", seed=1, chains=2)'
    ours = bench.python(
        case,
        timed(setup, job, "fit.summary([n for n in fit if n.startswith(('b_', 'sd_'))])['ess_bulk'].min()"),
    )
    worst = 'min(posterior::summarise_draws(as_draws(fit, "^(b|sd)_", regex = TRUE), "ess_bulk")$ess_bulk)'
    job = "fit <- update(compiled, chains = 2, seed = 1, refresh = 0, recompile = FALSE)"
    script = timed_in_r(LARGE_BRMS.replace("FORMULA", formula), job, worst)
    theirs = [bench.r(case, script.replace("BACKEND", name), f"brms, {name}") for name in backends(bench)]
    ratio = ours.reported["ess"] / ours.seconds / max(peer.reported["ess"] / peer.seconds for peer in theirs)
    bench.target(f"{case}: effective draws per second against brms", 2, ratio)
    bench.target(f"{case}: memory", 1024, ours.peak_mb, "MB", at_most=True)


def run(bench):
    case = "the trial reanalysis's ten fits"
    bench.peer(case, TEN_BAMBI, "Bambi with nutpie, first run")
    ours, bambi = bench.python(case, TEN_OURS), bench.peer(case, TEN_BAMBI, "Bambi with nutpie, warm cache")
    bench.target("ten fits against Bambi", 5, bambi.wall / ours.wall)
    for name in backends(bench):
        brms = bench.r(case, TEN_BRMS.replace("BACKEND", name), f"brms, {name}")
        bench.target(f"ten fits against brms with {name}", 50, brms.wall / ours.wall)
    write_registry(bench.folder / "registry.csv", 50_000)
    large(bench, REGISTRY, "categorical predictors")
    if bench.full:
        large(bench, REGISTRY.replace("band", "age"), "with a continuous one")
