"""Decision analysis beside heormodel and BCEA."""

from benchmarks.snippets import timed, timed_in_r

DRAWS = """
import numpy as np
rng, k = np.random.default_rng(11), np.linspace(0, 50000, 501)
effect = rng.normal(np.linspace(1, 1.3, {arms}), 0.1, ({draws}, {arms}))
cost = rng.normal(np.linspace(0, 1, {arms}) ** 2 * 8000 + 5000, 900, ({draws}, {arms}))
"""
OURS = "import bridge as br; br.bcea"
CURVES = "cea = br.bcea(effect, cost, ref=2); cea.ceac, cea.ceaf, cea.eib, cea.evi"
PEER = "import pandas as pd; from heormodel import cea, models, voi"
PEER_CURVES = """
names = [f"arm {i}" for i in range(effect.shape[1])]
found = models.Outcomes.from_wide(pd.DataFrame(cost, columns=names), pd.DataFrame(effect, columns=names))
cea.ceac(found, k), cea.ceaf(found, k), voi.evpi(found, k), k[:, None] * effect.mean(axis=0) - cost.mean(axis=0)
"""
R_DRAWS = """suppressMessages(library(BCEA)); set.seed(11); n <- {draws}; theta <- cbind(a = rnorm(n), b = rnorm(n))
e <- cbind(rnorm(n, 1, 0.1), rnorm(n, 1.3, 0.1) + 0.1 * theta[, 1])
c <- cbind(rnorm(n, 5000, 900), rnorm(n, 13000, 900))"""


def run(bench):
    def ours(case, draws, arms):
        return bench.python(case, timed(DRAWS.format(draws=draws, arms=arms) + OURS, CURVES))

    case = "curves, 200,000 draws of 10 arms"
    peer = bench.peer(case, timed(DRAWS.format(draws=200_000, arms=10) + PEER, PEER_CURVES), "heormodel")
    bench.target("curves against heormodel", 30, peer.seconds / ours(case, 200_000, 10).seconds)
    bench.target(
        "a million draws of ten arms",
        1024,
        ours("curves, 1,000,000 draws of 10 arms", 1_000_000, 10).peak_mb,
        "MB",
        at_most=True,
    )

    case, has_bcea = "curves, 20,000 draws of 2 arms", bench.has_r_package("BCEA")
    small = ours(case, 20_000, 2)
    in_r = has_bcea and bench.r(
        case, timed_in_r(R_DRAWS.format(draws=20_000), "m <- bcea(e, c, ref = 2)"), "BCEA"
    )
    bench.target("curves against BCEA", 300, in_r.seconds / small.seconds if in_r else None)

    case = "EVPPI on 501 thresholds, 10,000 draws"
    setup = DRAWS.format(draws=10_000, arms=2) + "import bridge as br, bridge.cea.information\n"
    setup += "theta = rng.normal(size=10000); effect[:, 1] += 0.1 * theta; cea = br.bcea(effect, cost, ref=2)"
    bench.target(
        "EVPPI",
        0.5,
        bench.python(case, timed(setup, 'cea.evppi("a", {"a": theta})')).seconds,
        "s",
        at_most=True,
    )
    if has_bcea:
        bench.r(
            case,
            timed_in_r(
                R_DRAWS.format(draws=10_000) + "\nm <- bcea(e, c, ref = 2)", 'v <- evppi(m, "a", theta)'
            ),
            "BCEA",
        )
