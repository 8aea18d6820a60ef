"""The worker's side of a JAGS run: models that advance a slice at a time and hand back their draws."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bridge.arrays import Array, Floats
from bridge.engines import jags_console
from bridge.engines.jags_console import JagsMessage, from_jags, jags_messages, library

# Slices are short for the progress bar's sake and small for memory's. Their length changes no draw.
_SLICE_SECONDS = 0.2
_SLICE_CELLS = 500_000
# Setting or clearing one monitor walks the whole graph, and JAGS frees draws only when their monitor is cleared.
# So they are fetched early only once sampling has taken this many times as long as setting the monitors did.
_WORTH_RESETTING = 40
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
    seconds: float = 0  # in JAGS's samplers
    draws: dict[str, Floats] = field(default_factory=dict)  # (chain, draw, *shape)
    penalised_deviance: tuple[float, float] | None = None  # mean deviance and pD
    is_last: bool = False


class Opened(NamedTuple):
    shapes: dict[str, tuple[int, ...]]
    stages_done: int
    version: str
    seconds: float


class Chains:
    def __init__(self, job: Job) -> None:
        self.job, self.jags = job, library(job.modules)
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
        self.monitors: list[tuple[str, str]] = []  # the node and kind of those that are set
        self.done: list[Stage] = []
        self.slices: Iterator[Slice] = iter(())

    def run(self, stages: list[Stage], first_kept: int) -> Iterator[Slice]:
        """Run the stages not yet done. Those before `first_kept` only bring the chains to where they were."""
        for number, stage in enumerate(stages[len(self.done) :], start=len(self.done)):
            self.done.append(stage)
            self._clear_monitors()
            for piece in getattr(self, stage.action)(stage):
                yield piece if number >= first_kept else Slice(piece.iterations, piece.seconds)

    def _updates(self, iterations: int, unit: int = 1, longest: int = 2**30) -> Iterator[Slice]:
        """Run slices of whole units, which grow until one takes its time."""
        units, wanted = 1, _SLICE_SECONDS / 20
        while iterations > 0:
            length, start = min(iterations, unit * units), time.perf_counter()
            self.console.update(length)
            seconds = max(time.perf_counter() - start, 1e-6)
            yield Slice(length, seconds)
            units = max(1, min(int(units * min(wanted / seconds, 50)), longest))
            iterations, wanted = iterations - length, min(2 * wanted, _SLICE_SECONDS)

    def adapt(self, stage: Stage) -> Iterator[Slice]:
        if self.console.isAdapting():
            yield from self.burn(stage)
            self.console.adaptOff()
        else:
            yield Slice(stage.iterations)

    def burn(self, stage: Stage) -> Iterator[Slice]:
        return self._updates(stage.iterations)

    def sample(self, stage: Stage) -> Iterator[Slice]:
        if self.wants_deviance:
            with suppress(self.jags.JagsError):  # no node is observed
                self._set_monitors(["deviance"], "trace", stage.thin)
                self.shapes["deviance"] = ()
        self.wants_deviance = False
        cells = len(self.job.seeds) * sum(math.prod(shape) for shape in self.shapes.values())
        longest = max(1, _SLICE_CELLS // max(cells, 1))
        setting = self._set_monitors(self.shapes, "trace", stage.thin)
        left, held, sampling = stage.iterations, 0, 0.0
        for piece in self._updates(stage.iterations, stage.thin, longest):
            yield piece
            left -= piece.iterations
            held += piece.iterations // stage.thin
            sampling += piece.seconds
            if not left or (held >= longest and sampling > _WORTH_RESETTING * setting):
                yield from self._draws(held, longest)
                if held >= longest:  # a few can wait for an update() that may never come
                    self._clear_monitors()
                if left:
                    setting, held, sampling = self._set_monitors(self.shapes, "trace", stage.thin), 0, 0.0

    def penalty(self, stage: Stage) -> Iterator[Slice]:
        self._set_monitors(["deviance", "pD"], "mean", 1)
        yield from self._updates(stage.iterations)
        means = from_jags(self.jags, self.console.dumpMonitors("mean", False))
        yield Slice(penalised_deviance=(means["deviance"].sum(), means["pD"].sum()))

    def _draws(self, count: int, longest: int) -> Iterator[Slice]:
        recorded = {
            node: np.moveaxis(values, (-1, -2), (0, 1)).reshape(*values.shape[:-3:-1], *self.shapes[node])
            for node, values in from_jags(self.jags, self.console.dumpMonitors("trace", False)).items()
        }
        for start in range(0, count, longest):
            yield Slice(draws={node: draws[:, start : start + longest] for node, draws in recorded.items()})

    def _set_monitors(self, nodes: Iterable[str], kind: str, thin: int) -> float:
        """Those that are not set already. Returns the seconds that it took."""
        start, already = time.perf_counter(), set(self.monitors)
        for node in (node for node in nodes if (node, kind) not in already):
            self.console.setMonitor(node, thin, kind)
            self.monitors.append((node, kind))
        return time.perf_counter() - start

    def _clear_monitors(self) -> None:
        while self.monitors:
            self.console.clearMonitor(*self.monitors.pop())


# Models stay open after a run so that update() can go on from where they stopped.
_RUNNING: dict[str, Chains] = {}
_PAUSED: dict[str, Chains] = {}


def open_chains(token: str, previous: str | None, job: Job, stages: list[Stage], first_kept: int) -> Opened:
    """Take over the paused model `previous` if it stopped just before `first_kept`; else start afresh."""
    chains = _PAUSED.pop(previous or "", None)
    with jags_messages(library(job.modules)):
        start = time.perf_counter()
        if chains is None or chains.done != stages[:first_kept]:
            chains = Chains(job)
    chains.slices = chains.run(stages, first_kept)
    _RUNNING[token] = chains
    return Opened(
        dict(chains.shapes), len(chains.done), chains.jags.Console.version(), time.perf_counter() - start
    )


def advance(token: str, seconds: float = _SLICE_SECONDS / 2) -> list[Slice]:
    """The slices of about that time; a quick run needs only one call."""
    chains, slices, start = _RUNNING[token], [], time.perf_counter()
    with jags_messages(chains.jags):
        for piece in chains.slices:
            slices.append(piece)
            cells = sum(draws.size for done in slices for draws in done.draws.values())
            if time.perf_counter() - start > seconds or cells > _SLICE_CELLS / 2:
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
