"""Run JAGS chains in parallel worker processes, drawing exactly what R2jags would."""

import math
import uuid
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from bridge.arrays import Array, Floats
from bridge.engines import jags_chains
from bridge.engines.availability import require
from bridge.engines.jags_chains import Job, Opened, Slice, Stage
from bridge.engines.jags_console import DEFAULT_MODULES
from bridge.engines.memory import check_draws_fit
from bridge.progress import progress_bar
from bridge.workers.process import Worker, cpu_count, kept_worker, stopping_on_interrupt

_FIRST_LOOK_SECONDS = 0.01
_WORKER_START_SECONDS = 0.3


class _Group(NamedTuple):
    """Chains that share one compiled model, in one worker. How chains are grouped changes no draw."""

    chains: range
    worker: int


class Paused(NamedTuple):
    """Names the models that the workers still hold, for a later run to take over."""

    token: str
    groups: list[_Group]


@dataclass
class JagsRun:
    posterior: dict[str, Floats]
    versions: dict[str, str]
    penalised_deviance: tuple[float, float] | None = None
    paused: Paused | None = None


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
    previous: Paused | None,
    cores: int | None,
    progress: bool | None,
) -> JagsRun:
    """Run `stages`, keeping the draws of the one sampling stage from `first_kept` on."""
    chains = len(job.seeds)
    # pD compares the chains at each iteration, so it needs them in one Console.
    together = any(stage.action == "penalty" for stage in stages)
    # R compiles once for all its chains, and that can be most of its time. So we compile once for each core.
    count = 1 if together else min(chains, cores or cpu_count())
    ends = [chains * i // count for i in range(count + 1)]
    groups = previous.groups if previous else [_Group(range(*ends[i : i + 2]), i) for i in range(count)]
    may_part = count < chains < 2 * count and not (previous or cores)
    run = _Run(job, stages, first_kept, previous)
    try:
        with stopping_on_interrupt(run.workers):
            run.open(groups)
            run.finish(may_part, progress)
    except Exception:
        run.close(list(run.opened))
        raise
    versions = {"JAGS": next(iter(run.opened.values())).version, "pyjags": version("pyjags")}
    return JagsRun(run.posterior, versions, run.penalised_deviance, Paused(run.token, list(run.opened)))


class _Run:
    """Keeps the workers busy, and copies each slice straight to its place, so that the draws are held once."""

    def __init__(self, job: Job, stages: list[Stage], first_kept: int, previous: Paused | None) -> None:
        self.job, self.stages, self.first_kept, self.previous = job, stages, first_kept, previous
        self.token = uuid.uuid4().hex
        self.kept = sum(s.iterations // s.thin for s in stages[first_kept:] if s.action == "sample")
        self.workers: list[Worker] = []
        self.opened: dict[_Group, Opened] = {}
        self.pending: dict[Future[list[Slice]], _Group] = {}
        self.left: dict[_Group, int] = {}  # iterations
        self.filled: dict[_Group, int] = {}  # draws
        self.spent: dict[_Group, float] = {}  # seconds
        self.posterior: dict[str, Floats] = {}
        self.penalised_deviance: tuple[float, float] | None = None

    def open(self, groups: list[_Group]) -> None:
        opening = {}
        for group in groups:
            self.workers.append(self._worker(group))
            part = slice(group.chains.start, group.chains.stop)
            opening[group] = self._worker(group).submit(
                jags_chains.open_chains,
                _name(self.token, group),
                self.previous and _name(self.previous.token, group),
                replace(self.job, seeds=self.job.seeds[part], inits=self.job.inits[part]),
                self.stages,
                self.first_kept,
            )
        try:
            for group, future in opening.items():
                self.opened[group] = opened = self._worker(group).result(future)
                sizes = {node: math.prod(shape) for node, shape in opened.shapes.items()}
                check_draws_fit(sizes, self.kept * len(self.job.seeds))
        except Exception:
            self.close(groups)
            raise
        for group in groups:
            self.left[group] = sum(s.iterations for s in self.stages[self.opened[group].stages_done :])
            self.filled[group], self.spent[group] = 0, self.opened[group].seconds
            self._advance(group, _FIRST_LOOK_SECONDS)

    def finish(self, may_part: bool, progress: bool | None) -> None:
        total = self._chain_iterations_left()
        with progress_bar("JAGS", total, progress) as show:
            while self.pending:
                future = wait(self.pending, return_when=FIRST_COMPLETED).done.pop()
                group = self.pending.pop(future)
                slices = self._worker(group).result(future)
                if may_part and self._is_quicker_apart(group, slices):
                    self._part(group)
                    continue
                if not slices[-1].is_last:
                    self._advance(group)
                for piece in slices:
                    self._add(group, piece)
                show(total - self._chain_iterations_left())

    def close(self, groups: list[_Group]) -> None:
        for group in groups:
            self.opened.pop(group, None)
            if self._worker(group).is_running:
                self._worker(group).submit(jags_chains.close_chains, _name(self.token, group))

    def _is_quicker_apart(self, group: _Group, slices: list[Slice]) -> bool:
        """Three chains on two cores finish soonest as three processes, if that repays starting two again."""
        seconds, iterations = sum(piece.seconds for piece in slices), sum(p.iterations for p in slices)
        if len(group.chains) == 1 or not iterations:
            return False
        to_come = seconds / iterations * (self.left[group] - iterations)
        gain = to_come * (1 - len(self.job.seeds) / (2 * cpu_count()))
        starting = 0 if jags_worker(len(self.opened), self.job.modules).is_running else _WORKER_START_SECONDS
        return gain > self.spent[group] + seconds + starting

    def _part(self, group: _Group) -> None:
        workers = group.worker, len(self.opened)
        self.close([group])
        self.open([_Group(range(i, i + 1), worker) for i, worker in zip(group.chains, workers, strict=True)])

    def _worker(self, group: _Group) -> Worker:
        return jags_worker(group.worker, self.job.modules)

    def _advance(self, group: _Group, *seconds: float) -> None:
        future = self._worker(group).submit(jags_chains.advance, _name(self.token, group), *seconds)
        self.pending[future] = group

    def _chain_iterations_left(self) -> int:
        return sum(self.left[group] * len(group.chains) for group in self.opened)

    def _add(self, group: _Group, piece: Slice) -> None:
        self.left[group] -= piece.iterations
        self.spent[group] += piece.seconds
        self.penalised_deviance = piece.penalised_deviance or self.penalised_deviance
        start = self.filled[group]
        for node, draws in piece.draws.items():
            if node not in self.posterior:
                self.posterior[node] = np.empty((len(self.job.seeds), self.kept, *draws.shape[2:]))
            self.filled[group] = start + draws.shape[1]
            self.posterior[node][group.chains.start : group.chains.stop, start : self.filled[group]] = draws


def _name(token: str, group: _Group) -> str:
    return f"{token}/{group.chains.start}"
