"""The worker's side of a JAGS run: models that advance a slice at a time and hand back their draws."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bridge.arrays import Array, Floats
from bridge.engines import jags_console
from bridge.engines.jags_console import JagsMessage, from_jags, jags_messages, library

# Slices are short for the progress bar's sake and small for memory's. Their length changes no draw.
_SLICE_SECONDS = 0.2
_SLICE_CELLS = 500_000
_MOST_KEPT = 16


class Stage(NamedTuple):
    action: str  # "adapt", "burn", "sample", or "penalty" for Plummer's pD
    iterations: int
    thin: int = 1


@dataclass(frozen=True)
class Job:
    """The chains that share one Console, and all that decides their draws."""

    text: str
    data: dict[str, Array]
    nodes: list[str]
    seeds: list[int]
    inits: list[dict[str, Array]]
    generator: str
    modules: tuple[str, ...]
    deviance: bool
    run_data_block: bool = True


@dataclass(frozen=True)
class Slice:
    iterations: int = 0
    draws: dict[str, Floats] = field(default_factory=dict)  # (chain, draw, *shape)
    penalised_deviance: tuple[float, float] | None = None  # mean deviance and pD
    is_last: bool = False


class Opened(NamedTuple):
    shapes: dict[str, tuple[int, ...]]
    stages_done: int
    version: str


class Chains:
    def __init__(self, job: Job) -> None:
        self.jags = library(job.modules)
        self.console = jags_console.compiled(
            self.jags, job.text, job.data, len(job.seeds), job.run_data_block
        )
        for chain, (seed, inits) in enumerate(zip(job.seeds, job.inits, strict=True), start=1):
            jags_console.set_start(self.jags, self.console, chain, job.generator, seed, inits)
        self.console.initialize()
        state = self.console.dumpState(self.jags.DUMP_ALL, 1)
        if unknown := [node for node in job.nodes if node not in state]:
            raise JagsMessage(f"Cannot monitor {unknown[0]}: it is not a node of the model")
        self.shapes = {node: jags_console.node_shape(state[node].shape) for node in job.nodes}
        self.wants_deviance = job.deviance and "deviance" not in self.shapes
        self.done: list[Stage] = []
        self.slices: Iterator[Slice] = iter(())

    def run(self, stages: list[Stage], first_kept: int) -> Iterator[Slice]:
        """Run the stages not yet done. Those before `first_kept` only bring the chains to where they were."""
        for number, stage in enumerate(stages[len(self.done) :], start=len(self.done)):
            self.done.append(stage)
            for piece in getattr(self, stage.action)(stage):
                yield piece if number >= first_kept else Slice(piece.iterations)

    def _paced(self, iterations: int, unit: int = 1, longest: int = 2**30) -> Iterator[int]:
        """Slice lengths, in whole units, that grow until a slice takes its time."""
        units = 1
        while iterations > 0:
            length = min(iterations, unit * units)
            start = time.perf_counter()
            yield length
            seconds = max(time.perf_counter() - start, 1e-6)
            units = max(1, min(int(units * min(_SLICE_SECONDS / seconds, 50)), longest))
            iterations -= length

    def adapt(self, stage: Stage) -> Iterator[Slice]:
        if self.console.isAdapting():
            yield from self.burn(stage)
            self.console.adaptOff()
        else:
            yield Slice(stage.iterations)

    def burn(self, stage: Stage) -> Iterator[Slice]:
        for length in self._paced(stage.iterations):
            self.console.update(length)
            yield Slice(length)

    def sample(self, stage: Stage) -> Iterator[Slice]:
        if self.wants_deviance and self._has_observations():
            self.shapes["deviance"] = ()
        self.wants_deviance = False
        cells = sum(int(np.prod(shape)) for shape in self.shapes.values())
        for length in self._paced(stage.iterations, stage.thin, max(1, _SLICE_CELLS // max(cells, 1))):
            recorded = self._record(list(self.shapes), "trace", length, stage.thin)
            draws = {
                node: np.moveaxis(values, (-1, -2), (0, 1)).reshape(*values.shape[:-3:-1], *self.shapes[node])
                for node, values in recorded.items()
            }
            yield Slice(length, draws)

    def penalty(self, stage: Stage) -> Iterator[Slice]:
        means = self._record(["deviance", "pD"], "mean", stage.iterations, 1)
        yield Slice(stage.iterations, penalised_deviance=(means["deviance"].sum(), means["pD"].sum()))

    def _has_observations(self) -> bool:
        try:
            self.console.setMonitor("deviance", 1, "trace")
        except self.jags.JagsError:
            return False
        self.console.clearMonitor("deviance", "trace")
        return True

    def _record(self, nodes: list[str], kind: str, iterations: int, thin: int) -> dict[str, Floats]:
        self.console.setMonitors(nodes, thin, kind)
        self.console.update(iterations)
        values = from_jags(self.jags, self.console.dumpMonitors(kind, False))
        for node in nodes:
            self.console.clearMonitor(node, kind)
        return values


# Models stay open after a run so that update() can go on from where they stopped.
_RUNNING: dict[str, Chains] = {}
_PAUSED: dict[str, Chains] = {}


def open_chains(token: str, previous: str | None, job: Job, stages: list[Stage], first_kept: int) -> Opened:
    """Take over the paused model `previous` if it stopped just before `first_kept`; else start afresh."""
    chains = _PAUSED.pop(previous or "", None)
    with jags_messages(library(job.modules)):
        if chains is None or chains.done != stages[:first_kept]:
            chains = Chains(job)
    chains.slices = chains.run(stages, first_kept)
    _RUNNING[token] = chains
    return Opened(dict(chains.shapes), len(chains.done), chains.jags.Console.version())


def advance(token: str) -> list[Slice]:
    """The slices of about one slice's time; a quick run needs only one call."""
    chains, slices, start = _RUNNING[token], [], time.perf_counter()
    with jags_messages(chains.jags):
        for piece in chains.slices:
            slices.append(piece)
            cells = sum(draws.size for done in slices for draws in done.draws.values())
            if time.perf_counter() - start > _SLICE_SECONDS / 2 or cells > _SLICE_CELLS / 2:
                return slices
    _PAUSED[token] = _RUNNING.pop(token)
    for oldest in list(_PAUSED)[:-_MOST_KEPT]:
        del _PAUSED[oldest]
    return [*slices, Slice(is_last=True)]


def close_chains(token: str) -> None:
    _RUNNING.pop(token, None)
    _PAUSED.pop(token, None)


def generated_data(job: Job) -> dict[str, Any]:
    """The data after one run of the model's data block."""
    jags = library(job.modules)
    with jags_messages(jags):
        console = jags_console.compiled(jags, job.text, job.data)
        return from_jags(jags, console.dumpState(jags.DUMP_DATA, 1))
