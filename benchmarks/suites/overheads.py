"""Start-up, small calls, summaries and loading."""

import bridge as br
from benchmarks.snippets import timed, timed_in_r

TINY = 'br.jags({"y": 1}, None, "mu", "model { y ~ dnorm(mu, 1); mu ~ dnorm(0, 1) }", seed=1)'
TINY_IN_R = (
    'R2jags::jags(list(y = 1), NULL, "mu", function() { y ~ dnorm(mu, 1); mu ~ dnorm(0, 1) }, quiet = TRUE)'
)
# A brmsfit with the usual contents, and enough group effects to take 200 MB on disk.
LARGE_FIT = """suppressMessages(library(brms)); set.seed(1); d <- data.frame(y = rnorm(13600), g = 1:6800)
fit <- brm(y ~ (1 | g), d, backend = "cmdstanr", chains = 4, cores = 2, iter = 1001, warmup = 1, refresh = 0,
           silent = 2, algorithm = "sampling", control = list(max_treedepth = 1), step_size = 0.001)
fit$fit@sim$samples <- lapply(fit$fit@sim$samples, function(chain) {
  chain[] <- lapply(chain, function(x) rnorm(length(x)))
  chain
})
saveRDS(fit, "large.rds")"""
NINE_PRIORS = """
priors = {str(i): f"normal({0.1 * i - 0.4}, {0.1 + 0.1 * i})" for i in range(9)}
fit = br.reanalyse((34, 1501), (43, 1499), mcid=0.011, prior=priors)
fit.table(), [fit.effect(name).risk_grid() for name in priors]
"""


def best(measure):
    return min((measure() for _ in range(3)), key=lambda found: found.seconds)


def run(bench):
    bench.target(
        "import bridge", 0.2, best(lambda: bench.python("import", "import bridge")).wall, "s", at_most=True
    )
    bench.target("bridge --help", 0.2, best(lambda: bench.cli("help", "--help")).wall, "s", at_most=True)

    first = best(
        lambda: bench.python("first jags() on a tiny model", timed("", f"import bridge as br; {TINY}"))
    )
    pyjags = best(lambda: bench.python("import", timed("", "import pyjags"), "pyjags"))
    bench.target(
        "first jags(), beyond one import of pyjags", 0.5, first.seconds - pyjags.seconds, "s", at_most=True
    )
    later = bench.python(
        "20 later jags() calls", timed(f"import bridge as br; {TINY}", f"for _ in range(20): {TINY}")
    )
    in_r = bench.r(
        "20 later jags() calls",
        timed_in_r(f"f <- function() {TINY_IN_R}; x <- f()", "for (i in 1:20) x <- f()"),
        "R2jags",
    )
    bench.target("a later jags(), JAGS's own time included", 0.05, later.seconds / 20, "s", at_most=True)
    bench.target("a later jags() against R2jags", 2, in_r.seconds / later.seconds)

    case = "summary of 4,000 draws of 2,000 parameters"
    setup = (
        "import numpy as np, pandas, bridge as br; "
        'fit = br.Result(posterior={"x": np.random.normal(size=(4, 1000, 2000))})'
    )
    ours = bench.python(case, timed(setup, "fit.summary()"))
    setup = "x <- posterior::as_draws_array(array(rnorm(8e6), c(1000, 4, 2000)))"
    bench.target(
        "summary against posterior",
        2,
        bench.r(
            case, timed_in_r(setup, "s <- posterior::summarise_draws(x, .cores = 2)"), "posterior"
        ).seconds
        / ours.seconds,
    )

    setup = "import bridge as br; br.reanalyse"
    bench.target(
        "nine priors with their risk grids",
        0.3,
        bench.python("reanalysis, nine priors", timed(setup, NINE_PRIORS)).seconds,
        "s",
        at_most=True,
    )

    bench.r("preparing a large brmsfit", LARGE_FIT, "brms")
    bench.measurements.pop()
    case = f"load a {(bench.folder / 'large.rds').stat().st_size / 1e6:.0f} MB brmsfit"
    assert br.load(bench.folder / "large.rds").kind == "brm"
    ours = best(lambda: bench.python(case, 'import bridge as br; br.load("large.rds")'))
    in_r = best(
        lambda: bench.r(case, 'suppressMessages(library(brms)); x <- readRDS("large.rds")', "R with brms")
    )
    bench.target("loading a brmsfit against R", 2, in_r.wall / ours.wall)
