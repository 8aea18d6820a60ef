"""The value of information on many parameters, on idle cores and beside one copy of the job for each core."""

import os
import subprocess
import sys

from benchmarks.snippets import timed

SETUP = """
import numpy as np, pandas as pd, bridge as br, bridge.cea.information
rng = np.random.default_rng(1)
inputs = pd.DataFrame(rng.lognormal(0, 0.3, (10_000, {width}))).add_prefix("x")
x, weights = inputs.to_numpy(), rng.normal(size=(2, 15, {arms}))
effect = 0.05 * (x[:, :15] * x[:, 15:30]) @ weights[0] + rng.normal(0, {noise}, (10_000, {arms}))
cost = 1000 * (x[:, 5:20] / x[:, 10:25]) @ weights[1] + rng.normal(0, 20_000 * {noise}, (10_000, {arms}))
cea = br.bcea(effect, cost, ref=1)
"""
EVPPI, RANK = "cea.evppi(list(inputs), inputs).to_frame()", "cea.info_rank(inputs)"
JOBS = {
    "EVPPI of 30 parameters, 2 arms": (SETUP.format(width=30, arms=2, noise=0.2), EVPPI),
    "EVPPI of all 30 parameters, 6 arms": (SETUP.format(width=30, arms=6, noise=0), EVPPI),
    "info_rank of 300, 2 arms": (SETUP.format(width=300, arms=2, noise=0.2), RANK),
    "info_rank of 300, 6 arms": (SETUP.format(width=300, arms=6, noise=0.2), RANK),
}


def run(bench):
    for name, (setup, job) in JOBS.items():
        bench.target(
            name, 3, bench.python(f"{name}, 10,000 draws", timed(setup, job)).seconds, "s", at_most=True
        )

    # With a fair share of the cores, the job takes at most twice as long.
    name, (setup, job) = next(iter(JOBS.items()))
    load = [sys.executable, "-c", f"{setup}\nfor _ in range(100): {job}"]
    others = [subprocess.Popen(load) for _ in range(os.process_cpu_count())]
    try:
        busy = bench.python(f"{name}, 10,000 draws, busy cores", timed(setup, job))
    finally:
        for other in others:
            other.kill()
            other.wait()
    bench.target(f"{name}, busy cores", 3, busy.seconds, "s", at_most=True)
