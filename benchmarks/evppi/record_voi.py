"""Record what R's voi gives at its defaults, on the study's first seeds. It needs voi, and a Unix.

    python -m benchmarks.evppi.record_voi SECONDS [PROBLEM...]

Each problem gets one thread, 3.5 GB and that much CPU time; the seeds that finish within those are kept.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.evppi.problems import PROBLEMS, THRESHOLD

RECORD = Path(__file__).with_name("voi.json")
FIRST_SEED, SEEDS = 1000, 10
SCRIPT = """
given <- commandArgs(TRUE)
size <- as.integer(given[2:3])
cat(format(packageVersion("voi")), "\\n")
source <- file(given[1], "rb")
columns <- function(count) matrix(readBin(source, "double", size[1] * count), size[1])
for (seed in seq_len(as.integer(given[5]))) {
  inputs <- as.data.frame(columns(size[2]))
  e <- columns(as.integer(given[4])); c <- columns(ncol(e)); k <- as.numeric(given[6])
  outputs <- if (all(c == 0)) k * e else list(e = e, c = c, k = k)
  cat(tryCatch(voi::evppi(outputs, inputs, pars = names(inputs))$evppi,
               error = function(error) {message(conditionMessage(error)); NaN}), "\\n")
  flush(stdout())
}
"""


def limit(seconds):
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    resource.setrlimit(resource.RLIMIT_AS, (3_500_000_000, 3_500_000_000))


def ask_voi(problem, folder, seconds):
    samples = [problem.sample(FIRST_SEED + i) for i in range(SEEDS)]
    np.array([np.hstack([s.inputs, s.effect, s.cost]).T for s in samples], float).tofile(folder / "draws")
    (folder / "ask.R").write_text(SCRIPT)
    sizes = problem.draws, problem.width, samples[0].effect.shape[1], SEEDS, THRESHOLD
    command = ["Rscript", folder / "ask.R", folder / "draws", *map(str, sizes)]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        command, stdout=subprocess.PIPE, text=True, env=one_thread, preexec_fn=lambda: limit(seconds)
    )
    version, *values = done.stdout.split()
    return version, [None if value == "NaN" else float(value) for value in values]


def main(seconds, names):
    record = json.loads(RECORD.read_text()) if names else {"evppi": {}}
    for problem in PROBLEMS:
        if problem.name in names or not names:
            with tempfile.TemporaryDirectory() as folder:
                record["version"], record["evppi"][problem.name] = ask_voi(problem, Path(folder), seconds)
            RECORD.write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
