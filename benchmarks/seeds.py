"""Fit the shipped and the classic models on Stan with many seeds, and count the runs that go wrong.

    python -m benchmarks.seeds FOLDER [NAME...] [--seeds 50] [--results FILE]
    python -m benchmarks.seeds --report [--results FILE]

FOLDER is as for benchmarks.classic. A NAME keeps the models whose names hold it. The work goes seed by seed,
each run is appended to FILE, and runs that FILE holds are skipped: delete it to start afresh.
docs/methods/sampling.md has the method.
"""

import argparse
import json
import time
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

import bridge as br
from benchmarks.classic import examples
from bridge.engines import stan
from bridge.engines.nuts import NutsSettings
from bridge.engines.stan_program import Program
from bridge.engines.stan_starts import NoStartError
from bridge.fitting.centring import better_centred
from bridge.studies.runs import BRM, STAN, planned_runs
from bridge.studies.study import read_study, shipped_studies, study_file

RESULTS = Path(__file__).with_name("results") / "seeds.jsonl"
DRAWS = 50
MOST_COMPARED = 40  # elements of each parameter
LOW = 10  # a stranded chain's mean log density is below the best's by this, and three standard deviations
APART = 1.5  # posterior standard deviations


def translated(model, data):
    """The program that `jags()` would run, less its outputs. Its form is chosen once, not for each seed."""
    bare = br.translate(model, data, [], DIC=False)
    try:
        translation = bare.centring(better_centred(bare, NutsSettings(seed=1, progress=False)))
    except NoStartError:
        translation = bare
    return translation.code, translation.data


def from_formula(arguments):
    model = {key: arguments.get(key) for key in ("formula", "data", "family", "prior", "stanvars")}
    return br.stancode(**model), br.standata(**model)


def shipped_models():
    """Each study's fits in each of their languages. They use all of models_jags and models_stan."""
    for name in shipped_studies():
        for run in planned_runs(read_study(study_file(name)), ["stan"]):
            label, fit, arguments = f"{name}/{run.fit.name}", run.fit, run.task().arguments
            if run.column == BRM:
                yield f"{label} (brm)", partial(from_formula, arguments)
            if run.column == STAN and fit.stan:
                yield f"{label} (Stan)", partial(tuple, (fit.stan, arguments["data"]))
            if run.column == STAN and fit.jags:
                yield f"{label} (JAGS)", partial(translated, fit.jags.text, fit.data)


def classic_models(folder):
    for example in examples(folder):
        yield (
            f"{example.model.parent.name}/{example.model.stem}",
            partial(translated, example.model, example.data),
        )


def outcome(program, data, seed):
    start = time.process_time()
    try:
        run = stan.sample(program, data, NutsSettings(seed, draws=DRAWS, cores=1, progress=False))
    except br.BridgeError as error:
        return {"error": str(error).splitlines()[0], "seconds": time.process_time() - start}
    columns = [run.posterior[name].reshape(4 * DRAWS, -1) for name in program.parameters]
    compared = np.hstack([draws[:, :: -(-draws.shape[1] // MOST_COMPARED)] for draws in columns])
    lower, median, upper = np.quantile(compared, [0.16, 0.5, 0.84], axis=0)
    heights = run.sample_stats["lp"]
    return {
        "restarted": any("restarted" in note for note in run.notes),
        "warmup": run.settings["warmup"],
        "heights": heights.mean(axis=1).tolist(),
        "height_sd": np.median(heights.std(axis=1)),
        "medians": median.tolist(),
        "spreads": ((upper - lower) / 2).tolist(),
        "seconds": time.process_time() - start,
    }


def recorded(file):
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def sweep(models, seeds, file):
    done, programs = {(row["model"], row["seed"]) for row in recorded(file)}, {}
    for name, build in models:
        if all((name, seed) in done for seed in seeds):
            continue
        try:
            code, data = build()
            programs[name] = Program(code, data), data
        except br.BridgeError as error:
            print(f"{name} is left out: {str(error).splitlines()[0]}", flush=True)
    print(f"{len(programs)} models ready after {time.process_time():.0f} CPU s", flush=True)
    file.parent.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        for name, (program, data) in programs.items():
            if (name, seed) not in done:
                row = {"model": name, "seed": seed} | outcome(program, data, seed)
                with file.open("a") as results:
                    results.write(json.dumps(row) + "\n")
        print(f"seed {seed} done after {time.process_time():.0f} CPU s", flush=True)


def faults(rows):
    """The seeds of one model's runs that went wrong in each way, and of those with a restart."""
    ran = [row for row in rows if "error" not in row]

    def typical(key):
        return np.median([row[key] for row in ran], axis=0)

    def seeds(test):
        return [row["seed"] for row in ran if test(row)]

    return {
        "failed to start": [row["seed"] for row in rows if "error" in row],
        "stranded": seeds(lambda row: np.ptp(row["heights"]) > LOW + 3 * typical("height_sd")),
        "disagreed": seeds(
            lambda row: any(abs(row["medians"] - typical("medians")) > APART * typical("spreads"))
        ),
        "restarted": seeds(lambda row: row["restarted"]),
    }


def report(rows):
    by_model = defaultdict(list)
    for row in rows:
        by_model[row["model"]].append(row)
    kinds = list(faults([]))
    yield ["model", "runs", *kinds, "CPU s a run", "seeds at fault"]
    yield ["---"] * (len(kinds) + 4)
    totals, cost = np.zeros(len(kinds), int), 0.0
    for name, runs in by_model.items():
        found, seconds = faults(runs), np.mean([row["seconds"] for row in runs])
        counts = [len(seeds) for seeds in found.values()]
        totals, cost = totals + counts, cost + seconds
        at_fault = sorted({seed for kind in kinds[:-1] for seed in found[kind]})
        yield [name, len(runs), *counts, f"{seconds:.2f}", ", ".join(map(str, at_fault))]
    yield [f"all {len(by_model)}", len(rows), *totals, f"{cost:.0f}", ""]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--report", action="store_true")
    arguments = parser.parse_args()
    if not (arguments.report or (arguments.folder and arguments.folder.is_dir())):
        parser.error("give the folder of the classic examples, or --report")
    warnings.simplefilter("ignore", br.BridgeWarning)
    if not arguments.report:
        every = [*shipped_models(), *classic_models(arguments.folder)]
        chosen = [model for model in every if any(name in model[0] for name in arguments.names or [""])]
        sweep(chosen, range(1, arguments.seeds + 1), arguments.results)
    for cells in report(recorded(arguments.results)):
        print(f"| {' | '.join(map(str, cells))} |")
