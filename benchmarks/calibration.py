"""How often `compare` and `validate` give each verdict, on seeded chains whose truth is known.

    python -m benchmarks.calibration [REPLICATES]

Prints the Markdown tables of docs/methods/agreement.md.
"""

import sys
import zlib
from collections import Counter

import numpy as np
from scipy import signal, special, stats

import bridge as br
from bridge.studies import estimates
from bridge.studies.printed import read_printed
from bridge.studies.verdicts import Publication, judge

CHAINS = 4
_SCORES = np.linspace(-7, 7, 4001)


def _tabulated(distribution):
    values = distribution.ppf(special.ndtr(_SCORES)) / distribution.std()
    return lambda scores: np.interp(scores, _SCORES, values)


# Each turns normal scores into draws with an sd of 1.
SHAPES = {
    "normal": lambda scores: scores,
    "skewed": _tabulated(stats.gamma(2)),
    "heavy-tailed": _tabulated(stats.t(3)),
    "discrete": lambda scores: (
        np.searchsorted(special.ndtri(stats.poisson.cdf(np.arange(25), 3)), scores) / 3**0.5
    ),
}


def run(rng, shape, correlation, size, ess, shift=0.0, stretch=1.0):
    """Autoregressive chains with that ESS for the mean of their scores. Only the first quantity is changed."""
    length = round(ess * (1 + correlation) / (1 - correlation) / CHAINS)
    noise = rng.standard_normal((size, CHAINS, length))
    noise[..., 1:] *= np.sqrt(1 - correlation**2)
    draws = SHAPES[shape](signal.lfilter([1], [1, -correlation], noise))
    if shift or stretch != 1:
        draws[0] = shift + draws[0].mean() + stretch * (draws[0] - draws[0].mean())
    return br.Result(posterior={"x": np.moveaxis(draws, 0, 2)})


def shares(case):
    """Of each verdict, among the replicates."""
    replicates, *setting = case
    rng = np.random.default_rng(zlib.crc32(repr(setting).encode()))
    verdicts = Counter(
        br.compare(run(rng, *setting[:4]), run(rng, *setting)).verdict for _ in range(replicates)
    )
    return {verdict: verdicts[verdict] / replicates for verdict in ("agree", "differ")}


# Each statistic of a standard normal, with its true value and the error of one draw.
FIGURES = {
    "mean": (estimates.mean, 0.0, 1.0),
    "sd": (estimates.sd, 1.0, 0.707),
    "97.5%": (lambda draws: estimates.quantile(draws, 0.975), 1.96, 2.67),
    "probability": (lambda draws: estimates.probability(1.0 * (draws > 0)), 0.5, 0.5),
}


def figure_shares(case):
    """Of each verdict on one figure among 20: a sound run's, or one planted that many scales from the truth."""
    replicates, name, ess, planted = case
    rng, (statistic, truth, scale) = np.random.default_rng(zlib.crc32(repr(case[1:]).encode())), FIGURES[name]
    verdicts = Counter()
    for _ in range(replicates):
        theirs, ours = (statistic(run(rng, "normal", 0.5, 1, n).posterior["x"][..., 0]) for n in (ess, 4000))
        figure = truth + planted * scale if planted else theirs.value
        published = Publication(ours.ess * ess / 4000, measured_on=ours.ess)
        verdicts[judge(read_printed(f"{figure:.4f}", ""), ours, published, tests=20).verdict] += 1
    return {verdict: verdicts[verdict] / replicates for verdict in ("reproduced", "not reproduced")}


def figure_table(replicates):
    sizes = (30, 150, 400, 3000)
    questions = {
        "sound: reproduced": (0.0, "reproduced"),
        "sound: not reproduced": (0.0, "not reproduced"),
        "planted: reproduced": (0.2, "reproduced"),
    }
    rows = [
        [question, name, *(((replicates, name, ess, planted), verdict) for ess in sizes)]
        for question, (planted, verdict) in questions.items()
        for name in FIGURES
    ]
    table(["figure: verdict", "statistic", *(f"ESS {ess:,}" for ess in sizes)], rows, figure_shares)


def table(headings, rows, measure=shares):
    """A row is its labels, then (case, verdict) for each figure."""
    cases = list(dict.fromkeys(cell[0] for row in rows for cell in row if isinstance(cell, tuple)))
    found = dict(zip(cases, br.batch(measure, cases), strict=True))
    lines = [
        [f"{found[cell[0]][cell[1]]:.1%}" if isinstance(cell, tuple) else cell for cell in row]
        for row in rows
    ]
    print(
        "\n".join(f"| {' | '.join(line)} |" for line in [headings, ["---"] * len(headings), *lines]),
        end="\n\n",
        flush=True,
    )
    return found


def main(replicates):
    def row(shape, correlation, size, ess):
        same = (replicates, shape, correlation, size, ess)
        figures = [(same, "differ"), (same, "agree"), ((*same, 0.2), "differ"), ((*same, 0.0, 1.2), "differ")]
        return [shape, f"{correlation}", f"{size}", f"{ess:,}", *figures]

    headings = [
        "shape",
        "autocorrelation",
        "quantities",
        "ESS",
        "equal: differ",
        "equal: agree",
        "0.2 sd shift: differ",
        "sd x 1.2: differ",
    ]
    rows = [row("normal", correlation, size, 4000) for correlation in (0, 0.7) for size in (1, 5, 20)]
    rows += [
        row(shape, correlation, 5, ess)
        for shape in list(SHAPES)[1:]
        for correlation, ess in ((0, 4000), (0, 8000), (0, 16000), (0.7, 8000))
    ]
    table(headings, rows)

    settings = ((1, 200, 4), (20, 200, 2), (20, 1000, 2), (1000, 400, 0.25))
    headings = [
        "equal: differ",
        "autocorrelation",
        *(f"{size:,} at ESS {ess:,}" for size, ess, _ in settings),
    ]
    table(
        headings,
        [
            [
                shape,
                f"{c}",
                *(((round(n * replicates), shape, c, size, ess), "differ") for size, ess, n in settings),
            ]
            for shape in SHAPES
            for c in (0, 0.7)
        ],
    )

    # Just beyond the margins, where a false "agree" is likeliest.
    changes, sizes = {"0.151 sd shift": (0.151,), "sd x 1.152": (0.0, 1.152)}, (400, 2000, 4000, 20000)
    rows = [
        [shape, name, *(((2 * replicates, shape, 0.5, 1, ess, *change), "agree") for ess in sizes)]
        for shape in SHAPES
        for name, change in changes.items()
    ]
    table(["beyond the margin: agree", "change", *(f"ESS {ess:,}" for ess in sizes)], rows)

    many_table(replicates // 20)
    figure_table(replicates)


def many_table(replicates):
    """The more quantities, the likelier that one looks unconverged by chance and hides a real difference."""
    sizes = (200, 400, 1000)
    rows = [
        [shape, f"{c}", *(((replicates, shape, c, 1000, ess, 1.0), "differ") for ess in sizes)]
        for shape in ("normal", "discrete")
        for c in (0, 0.7)
    ]
    table(["1 sd shift in 1 of 1,000: differ", "autocorrelation", *(f"ESS {ess:,}" for ess in sizes)], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
