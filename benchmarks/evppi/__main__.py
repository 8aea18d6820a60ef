"""The EVPPI's error and coverage over the bank of problems, beside what R's voi gave for the same draws.

    python -m benchmarks.evppi [SEEDS]

Prints the Markdown tables of docs/methods/evppi.md. Problems of `LARGE` cells or more get a fifth of the seeds.
"""

import json
import sys

import numpy as np
import pandas as pd

import bridge as br
from benchmarks.evppi.problems import PROBLEMS, THRESHOLD, value_of
from benchmarks.evppi.record_voi import FIRST_SEED, RECORD

LARGE = 40_000


def trial(problem, seed):
    sample = problem.sample(seed)
    cea = br.bcea(sample.effect, sample.cost, ref=1, k=[THRESHOLD])
    found = cea.evppi(list(sample.inputs), sample.inputs)
    (lower,), (upper,) = found.interval
    return {
        "evpi": cea.evi[0],
        "ours": found.value[0],
        "exact": value_of(sample.expected),
        "covered": lower <= problem.answer <= upper,
        "near": abs(found.value[0] - problem.answer) <= 2 * found.se[0],
        "within": 0 <= found.value[0] <= cea.evi[0],
        "width": upper - lower,
        "arms": len(cea.arms),
    }


def trials(problem, seeds):
    seeds = seeds if problem.draws * problem.width < LARGE else seeds // 5
    return pd.DataFrame([trial(problem, FIRST_SEED + i) for i in range(seeds)])


def figures(problem, runs, voi):
    """Errors are root mean squares, in percent of the EVPI."""
    runs = runs.assign(voi=pd.Series(voi, dtype=float))
    percent = runs["evpi"].mean() / 100
    errors = (runs[["ours", "exact", "voi"]] - problem.answer) / percent
    rms, paired = np.sqrt((errors**2).mean()), np.sqrt((errors.dropna() ** 2).mean())
    return {
        "problem": problem.name + " †" * problem.held_out,
        "parameters": problem.width,
        "draws": problem.draws,
        "arms": runs["arms"][0],
        "answer": problem.answer / percent,
        "bias": errors["ours"].mean(),
        "error": rms["ours"],
        "width": runs["width"].mean() / percent,
        "coverage": 100 * runs["covered"].mean(),
        "within 2 se": 100 * runs["near"].mean(),
        "voi's seeds": runs["voi"].count(),
        "error on those": paired["ours"],
        "voi's error": paired["voi"],
        "floor": paired["exact"],
        "held_out": problem.held_out,
        "outside": int((~runs["within"]).sum()),
    }


def summary(name, rows):
    paired = rows.dropna()
    ours, theirs = paired["error on those"], paired["voi's error"]
    return {
        "problems": name,
        "count": len(rows),
        "error": rows["error"].mean(),
        "coverage": rows["coverage"].mean(),
        "within 2 se": rows["within 2 se"].mean(),
        "voi answers": len(paired),
        "error on those": ours.mean(),
        "voi's error": theirs.mean(),
        "floor": paired["floor"].mean(),
        "ratio": f"{ours.mean() / theirs.mean():.2f}",
    }


def markdown(table):
    def cell(value):
        if isinstance(value, float):
            return "" if np.isnan(value) else f"{value:.1f}"
        return value if isinstance(value, str) else f"{value:,}"

    rows = [list(table), ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)


def report(runs):
    voi = json.loads(RECORD.read_text())["evppi"]
    rows = pd.DataFrame([figures(problem, runs[problem.name], voi[problem.name]) for problem in PROBLEMS])
    groups = {
        "all": rows,
        "held out (†)": rows[rows["held_out"]],
        "1 to 4 parameters": rows[rows["parameters"] <= 4],
        "5 to 30 parameters": rows[rows["parameters"] > 4],
    }
    print(markdown(pd.DataFrame([summary(*group) for group in groups.items()])), end="\n\n")
    print(markdown(rows.drop(columns=["held_out", "outside", "floor", "within 2 se"])), end="\n\n")
    print(f"Estimates below 0 or above the EVPI: {rows['outside'].sum()}")


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 30
    report({problem.name: trials(problem, seeds) for problem in PROBLEMS})
