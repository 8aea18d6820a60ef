"""`jags()` against R2jags where compiling and monitoring, not sampling, take the time; on a busy machine too."""

import contextlib
import subprocess
import sys

from benchmarks.snippets import timed, timed_in_r
from bridge.workers.process import cpu_count


def markov(cycles, states, arms):
    """A cohort model with uncertain transitions, as in a probabilistic sensitivity analysis."""
    return f"""model {{
  for (a in 1:{arms}) {{
    for (s in 1:{states}) {{
      for (k in 1:{states}) {{ counts[a, s, k] <- 1 + 40 * equals(s, k) + a }}
      move[a, s, 1:{states}] ~ ddirch(counts[a, s, ])
      share[a, 1, s] <- equals(s, 1)
      for (t in 2:{cycles}) {{ share[a, t, s] <- inprod(share[a, t - 1, ], move[a, , s]) }}
    }}
    for (t in 1:{cycles}) {{
      cost[a, t] <- inprod(share[a, t, ], price[]) / pow(1.035, t / 12)
      qaly[a, t] <- inprod(share[a, t, ], utility[]) / pow(1.035, t / 12)
    }}
    mu.c[a] <- sum(cost[a, ]); mu.e[a] <- sum(qaly[a, ])
  }}
  for (s in 1:{states}) {{ price[s] ~ dgamma(10, 0.01); utility[s] ~ dbeta(8, 2) }}
  y ~ dbin(utility[1], 40)
}}"""


RESIDUALS = """model {
  for (i in 1:2000) { r[i] <- -2 * log(sqrt(tau / 6.283) * exp(-tau * pow(i / 100 - m, 2) / 2)) }
  y ~ dnorm(m, tau); m ~ dnorm(20, 1); tau ~ dgamma(1, 10); resdev <- sum(r[])
  %s
}"""
OUTPUTS = [f"out{i}" for i in range(100)]
ESTIMATES = ["mu.c", "mu.e", "move", "price", "utility"]
MODELS = {
    "Markov, 60 cycles of 4 states": (markov(60, 4, 2), ESTIMATES),
    "Markov, 240 cycles of 5 states": (markov(240, 5, 2), ESTIMATES),
    "Markov, with its trace monitored": (markov(60, 4, 2), [*ESTIMATES, "share", "cost", "qaly"]),
    "100 monitors on 2,000 residuals": (
        RESIDUALS % "; ".join(f"{name} <- resdev + {i}" for i, name in enumerate(OUTPUTS)),
        OUTPUTS,
    ),
}


@contextlib.contextmanager
def busy_cores(count):
    loads = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for load in loads:
            load.kill()
            load.wait()


def run(bench):
    for name, (model, nodes) in MODELS.items():
        (bench.folder / "model.jags").write_text(model + "\n")
        ours = f'br.jags({{"y": 30}}, None, {nodes}, "model.jags", seed=1)'
        theirs = (
            f'R2jags::jags(list(y = 30), NULL, c({str(nodes)[1:-1]}), "model.jags", progress.bar = "none")'
        )
        for case, load in ((name, 0), (f"{name}, every core busy", cpu_count())):
            with busy_cores(load):
                in_python = bench.python(case, timed("", f"import bridge as br; {ours}"))
                in_r = bench.r(case, timed_in_r("", f"fit <- {theirs}"), "R2jags")
            bench.target(f"{case}: jags against R2jags", 1, in_r.wall / in_python.wall)
