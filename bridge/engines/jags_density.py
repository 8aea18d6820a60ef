"""JAGS's own joint log density: with every unobserved node given as data, the deviance has the priors too."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from bridge.arrays import Array, Booleans, Floats
from bridge.engines import jags_console
from bridge.engines.jags import jags_worker
from bridge.engines.jags_console import DEFAULT_MODULES, from_jags, jags_messages, library, node_shape
from bridge.engines.jags_errors import explaining
from bridge.errors import EngineError, InputError, listing
from bridge.result.density import IMPOSSIBLE, OUT_OF_BOUNDS, Evaluation, Point
from bridge.syntax.source import Source
from bridge.workers.process import cpu_count, stopping_on_interrupt

_OUTSIDE_SUPPORT = re.compile(
    "Invalid parent values|inconsistent with|invalid values|out of range|positive def", re.I
)
_CELLS_WORTH_A_WORKER = 10_000


class JagsDensity:
    """One compile per point: 2 ms at 40 rows, 0.3 s at 10,000."""

    def __init__(
        self,
        source: Source,
        data: Mapping[str, Array],
        modules: tuple[str, ...] = DEFAULT_MODULES,
        run_data_block: bool = True,
        inits: Mapping[str, Array] | None = None,
        computed: Mapping[str, Booleans] | None = None,
        bare: Source | None = None,
    ) -> None:
        """JAGS shows which cells are free only once it has started, which may take `inits`. It also counts
        plain copies of them, as in `b[1] <- a`, so `computed` marks the cells that `<-` defines.

        `bare` is the model less its outputs, for the points at which one of those is undefined.
        """
        self._texts = list(dict.fromkeys([source.text, (bare or source).text]))
        self._computed = computed or {}
        self._source, self._data, self._modules = source, dict(data), modules
        self._run_data_block, self._inits = run_data_block, dict(inits or {})

    @cached_property
    def free(self) -> dict[str, Booleans]:
        """For each node with any, its unobserved stochastic cells; prediction-only ones are included."""
        with explaining(self._source, self._data):
            found = jags_worker(0, self._modules).call(
                _free_cells, self._source.text, self._data, self._inits, self._modules, self._run_data_block
            )
        free = {
            node: np.asarray(cells & ~self._computed.get(node, np.False_)) for node, cells in found.items()
        }
        return {node: cells for node, cells in free.items() if cells.any()}

    def evaluate(self, point: Point) -> Evaluation:
        """The derived values are those of all nodes that are not wholly data or free."""
        return self.evaluate_all([point])[0]

    def evaluate_all(self, points: Sequence[Point]) -> list[Evaluation]:
        """Side by side, where compiling takes longer than starting a worker does."""
        is_large = (
            sum(values.size for values in self._data.values()) > _CELLS_WORTH_A_WORKER and cpu_count() > 1
        )
        workers = [jags_worker(i * is_large, self._modules) for i in range(len(points))]
        shared = list(self.free), self._modules, self._run_data_block
        with explaining(self._source, self._data), stopping_on_interrupt(workers):
            futures = [
                worker.submit(_first_possible, self._texts, self._data | self._as_data(point), *shared)
                for worker, point in zip(workers, points, strict=True)
            ]
            return [worker.result(future) for worker, future in zip(workers, futures, strict=True)]

    def _as_data(self, point: Point) -> dict[str, Floats]:
        # JAGS would silently sample a forgotten parameter, and give a wrong value.
        if absent := [node for node in self.free if node not in point]:
            raise InputError(f"The point has no value for {listing(absent)}.")
        values = {}
        for node, is_free in self.free.items():
            if np.size(point[node]) != is_free.size:
                raise InputError(f"{node} has shape {is_free.shape}, not {np.shape(point[node])}.")
            given = np.reshape(point[node], is_free.shape)
            if np.isnan(given[is_free]).any():
                raise InputError(f"The point has missing values in {node}.")
            observed = np.reshape(self._data[node], is_free.shape) if node in self._data else np.nan
            values[node] = np.where(is_free, given, observed)
        return values


def _free_cells(
    text: str, data: dict[str, Array], inits: dict[str, Array], modules: tuple[str, ...], run_data_block: bool
) -> dict[str, Booleans]:
    jags = library(modules)
    with jags_messages(jags):
        console = jags_console.compiled(jags, text, data, 1, run_data_block)
        jags_console.set_start(jags, console, 1, "Wichmann-Hill", 1, inits)
        console.initialize()
        state = from_jags(jags, console.dumpState(jags.DUMP_PARAMETERS, 1))
    return {node: ~np.isnan(value).reshape(node_shape(value.shape)) for node, value in state.items()}


def _first_possible(
    texts: list[str], data: dict[str, Array], free: list[str], modules: tuple[str, ...], run_data_block: bool
) -> Evaluation:
    for text in texts:
        if (evaluation := _evaluate(text, data, free, modules, run_data_block)) is not IMPOSSIBLE:
            break
    return evaluation


def _evaluate(
    text: str, data: dict[str, Array], free: list[str], modules: tuple[str, ...], run_data_block: bool
) -> Evaluation:
    jags = library(modules)
    with jags_messages(jags):
        try:
            console = jags_console.compiled(jags, text, data, 1, run_data_block)
            console.initialize()
            console.setMonitor("deviance", 1, "trace")
            console.update(1)
        except jags.JagsError as error:
            if not _OUTSIDE_SUPPORT.search(str(error)):
                raise
            node = re.search(r"node ([\w.]+)\S*\s+Node inconsistent", str(error))
            return OUT_OF_BOUNDS if node and node[1] in free else IMPOSSIBLE
        if sampled := from_jags(jags, console.dumpState(jags.DUMP_PARAMETERS, 1)):
            raise EngineError(
                f"JAGS also takes {listing(sampled)} for parameters, which the point does not give."
            )
        deviance = console.dumpMonitors("trace", False)["deviance"].item()
        state = from_jags(jags, console.dumpState(jags.DUMP_ALL, 1))
    derived = [node for node in state if node not in data or np.isnan(data[node]).any()]
    return Evaluation(
        -deviance / 2, {node: state[node].reshape(node_shape(state[node].shape)) for node in derived}
    )
