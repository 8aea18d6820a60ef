"""The first published analysis: its R workflow, the same on pyjags, its translation, and `trial_cea`."""

import bridge as br
from benchmarks.snippets import timed

TRIAL = br.shipped("validation", "gabrio_cea", "trial.csv")
MODELS = br.shipped("models_jags")
COEFFICIENTS = ["beta0", "beta1", "gamma0", "gamma1", "gamma2", "s_c", "s_e"]

# The post's steps: two fits that record every patient's parameters, 5,000 replicates a draw, then BCEA.
IN_R = f"""
suppressMessages(library(R2jags)); d <- read.csv("{TRIAL}"); core <- c({", ".join(map(repr, COEFFICIENTS))})
fit <- function(file, nudge, more) {{
  set.seed(2345)
  data <- list(n = 300, trt = d$trt, QALYs = d$QALYs - nudge, Costs = d$Costs + nudge)
  jags(data, NULL, c(core, "nu_c", "nu_e", more), file.path("{MODELS}", file), n.chains = 2, n.iter = 20000,
       n.thin = 1, progress.bar = "none", quiet = TRUE)$BUGSoutput
}}
by_arm <- function(draw) sapply(0:1, function(arm) vapply(1:20000, function(i) mean(draw(i, d$trt == arm)), 0))
decide <- function(e, c) if (requireNamespace("BCEA", quietly = TRUE)) summary(BCEA::bcea(e, c, ref = 2))
s <- fit("normal_cea.jags", 0, NULL)$sims.list
decide(by_arm(function(i, k) rnorm(5000, s$nu_e[i, k], s$s_e[i])),
       by_arm(function(i, k) rnorm(5000, s$nu_c[i, k], s$s_c[i])))
cpu <- system.time(out <- fit("beta_gamma_cea.jags", 0.001, c("shape", "rate", "shape1", "shape2")))[[1]]
s <- out$sims.list
decide(by_arm(function(i, k) rbeta(5000, s$shape1[i, k], s$shape2[i, k])),
       by_arm(function(i, k) rgamma(5000, s$shape[i, k], s$rate[i, k])))
ess <- min(apply(out$sims.array[, , core], 3, posterior::ess_bulk))
cat(sprintf('\\n{{"fit_cpu": %f, "ess": %f}}\\n', cpu, ess))
"""
DATA = f"""
import numpy as np, bridge as br
d, core = br.read_table("{TRIAL}"), {COEFFICIENTS}
def data(nudge): return dict(n=300, trt=d.trt, QALYs=d.QALYs - nudge, Costs=d.Costs + nudge)
"""
ON_JAGS = f"""
for file, nudge, more in (("normal", 0, []), ("beta_gamma", 0.001, ["shape", "rate", "shape1", "shape2"])):
    fit = br.jags(data(nudge), None, core + ["nu_c", "nu_e", *more], f"{MODELS}/{{file}}_cea.jags",
                  n_chains=2, n_iter=20000, n_thin=1, seed=2345)
    table = fit.summary()
    means = [np.column_stack([fit[node][:, d.trt == arm].mean(axis=1) for arm in (0, 1)]) for node in ("nu_e", "nu_c")]
    print(br.bcea(*means, ref=2))
    del fit
"""
# The check against JAGS runs in a worker, whose time counts too.
CPU_CLOCK = """
import psutil, bridge.fitting.translated, stanli
time.cpu = lambda: time.process_time() + sum(sum(c.cpu_times()[:2]) for c in psutil.Process().children(True))
"""
TRANSLATED = f"""fit = br.jags(data(0.001), None, core + ["nu_c", "nu_e", "shape", "rate", "shape1", "shape2"],
    "{MODELS}/beta_gamma_cea.jags", engine="stan", seed=2345)"""
TRIAL_CEA = """
models = br.trial_cea(d, "QALYs", "Costs", "trt", families=[("normal", "normal"), ("beta", "gamma")], seed=1)
curves = [fit.cea(ref="1").ceac for fit in models.values()]
"""


def run(bench):
    case = "first study, both models through to the decision"
    in_r = bench.r(case, IN_R, "R2jags and BCEA" if bench.has_r_package("BCEA") else "R2jags")
    same = bench.python(
        case, timed(DATA, ON_JAGS, "table.loc[core, 'ess_bulk'].min()"), "bridge, same JAGS draws"
    )
    bench.target("JAGS workflow, speed against R", 2, in_r.wall / same.wall)
    bench.target("JAGS workflow, share of R's memory", 1 / 3, same.peak_mb / in_r.peak_mb, "", at_most=True)

    worst = "min(fit.summary()['ess_bulk'].min() for fit in models.values())"
    modern = bench.python(case, timed(DATA, TRIAL_CEA, worst), "bridge, trial_cea")
    bench.target("trial_cea, speed against the R workflow", 30, in_r.wall / modern.wall)
    bench.target("trial_cea, effective draws against it", 1, modern.reported["ess"] / in_r.reported["ess"])
    bench.target("trial_cea, memory", 500, modern.peak_mb, "MB", at_most=True)

    code = timed(DATA + CPU_CLOCK, TRANSLATED, "fit.summary(core)['ess_bulk'].min()", clock="cpu")
    on_stan = bench.python("Beta-Gamma file on Stan (CPU seconds)", code)
    ratio = on_stan.reported["ess"] / on_stan.seconds / (in_r.reported["ess"] / in_r.reported["fit_cpu"])
    bench.target("translated Beta-Gamma, effective draws per CPU second against R2jags", 1000, ratio)
