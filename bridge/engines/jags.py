"""Run JAGS chains in parallel worker processes, drawing exactly what R2jags would."""

import math
import uuid
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np

from bridge.arrays import Array, Floats
from bridge.engines import jags_chains
from bridge.engines.availability import require
from bridge.engines.jags_chains import Job, Slice, Stage
from bridge.engines.jags_console import DEFAULT_MODULES
from bridge.engines.memory import check_draws_fit
from bridge.progress import progress_bar
from bridge.workers.process import Worker, cpu_count, kept_worker, stopping_on_interrupt


@dataclass
class JagsRun:
    posterior: dict[str, Floats]
    versions: dict[str, str]
    penalised_deviance: tuple[float, float] | None = None
    token: str | None = None  # names the paused models, for a later run to take over


def chain_seeds(seed: int, chains: int) -> list[int]:
    """R2jags's seeds, `runif(1, 0, 2^31)` for each chain after `set.seed(seed)`.

    R fills its Mersenne Twister from a congruential generator, after 50 steps and a position word.
    """
    words = []
    for _ in range(675):
        seed = (69069 * seed + 1) % 2**32
        words.append(seed)
    twister = np.random.RandomState()
    twister.set_state(("MT19937", np.array(words[51:], np.uint32), 624, 0, 0.0))
    return [int(word) // 2 for word in twister.randint(0, 2**32, chains, dtype=np.uint32)]


def jags_worker(number: int = 0, modules: tuple[str, ...] = DEFAULT_MODULES) -> Worker:
    require("pyjags")
    return kept_worker("JAGS", (number, modules))


def generated_data(job: Job) -> dict[str, Array]:
    return jags_worker(0, job.modules).call(jags_chains.generated_data, job)


def sample(
    job: Job,
    stages: list[Stage],
    first_kept: int,
    previous: str | None,
    cores: int | None,
    progress: bool | None,
) -> JagsRun:
    """Run `stages`, keeping the draws of the one sampling stage from `first_kept` on."""
    chain_count = len(job.seeds)
    # pD compares the chains at each iteration, so it needs them in one Console.
    together = any(stage.action == "penalty" for stage in stages)
    groups = [slice(0, chain_count)] if together else [slice(i, i + 1) for i in range(chain_count)]
    # More processes than cores lets three chains finish together on two.
    processes = min(len(groups), cores or 2 * cpu_count())
    workers = [jags_worker(i % processes, job.modules) for i in range(len(groups))]
    token = uuid.uuid4().hex
    kept = sum(stage.iterations // stage.thin for stage in stages[first_kept:] if stage.action == "sample")
    try:
        with stopping_on_interrupt(workers):
            opening = [
                worker.submit(
                    jags_chains.open_chains,
                    f"{token}/{i}",
                    f"{previous}/{i}",
                    replace(job, seeds=job.seeds[group], inits=job.inits[group]),
                    stages,
                    first_kept,
                )
                for i, (worker, group) in enumerate(zip(workers, groups, strict=True))
            ]
            opened = [worker.result(future) for worker, future in zip(workers, opening, strict=True)]
            sizes = {node: math.prod(shape) for node, shape in opened[0].shapes.items()}
            check_draws_fit(sizes, kept * chain_count)
            collector = _Collector(groups, kept)
            total = sum(stage.iterations for state in opened for stage in stages[state.stages_done :])
            _advance_all(workers, token, collector, total, progress)
    except Exception:
        for i, worker in enumerate(workers):
            if worker.is_running:
                worker.submit(jags_chains.close_chains, f"{token}/{i}")
        raise
    versions = {"JAGS": opened[0].version, "pyjags": version("pyjags")}
    return JagsRun(collector.posterior, versions, collector.penalised_deviance, token)


class _Collector:
    """Copies each slice straight to its place, so that the draws are held only once."""

    def __init__(self, groups: list[slice], kept: int) -> None:
        self.groups, self.kept = groups, kept
        self.filled = [0] * len(groups)
        self.iterations = 0
        self.posterior: dict[str, Floats] = {}
        self.penalised_deviance: tuple[float, float] | None = None

    def add(self, group: int, piece: Slice) -> None:
        self.iterations += piece.iterations
        self.penalised_deviance = piece.penalised_deviance or self.penalised_deviance
        start = self.filled[group]
        for node, draws in piece.draws.items():
            if node not in self.posterior:
                self.posterior[node] = np.empty((self.groups[-1].stop, self.kept, *draws.shape[2:]))
            self.filled[group] = start + draws.shape[1]
            self.posterior[node][self.groups[group], start : self.filled[group]] = draws


def _advance_all(
    workers: list[Worker], token: str, collector: _Collector, total: int, progress: bool | None
) -> None:
    pending = {worker.submit(jags_chains.advance, f"{token}/{i}"): i for i, worker in enumerate(workers)}
    with progress_bar("JAGS", total, progress) as show:
        while pending:
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                group = pending.pop(future)
                slices = workers[group].result(future)
                if not slices[-1].is_last:
                    pending[workers[group].submit(jags_chains.advance, f"{token}/{group}")] = group
                for piece in slices:
                    collector.add(group, piece)
            show(collector.iterations)
