"""The density of a fit on JAGS, with points to evaluate it at."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bridge.arrays import Floats
from bridge.bugs.text import variable_names
from bridge.engines import jags as engine
from bridge.engines.jags_chains import Job, Stage
from bridge.engines.jags_density import JagsDensity
from bridge.engines.jags_errors import explaining
from bridge.errors import InputError, UnsupportedError
from bridge.result.density import Density, Evaluation, Limits, Point, chosen_draws, covers
from bridge.syntax.source import Source

if TYPE_CHECKING:
    from bridge.fitting.translated_density import TranslatedDensity

_CELLS_WORTH_A_STAND_IN = 200  # JAGS compiles the model anew for each point
_COMPUTED_WORTH_A_STAND_IN = 500


class JagsFitDensity(Density):
    def __init__(self, source: Source, job: Job, posterior: Mapping[str, Floats]) -> None:
        from bridge.bugs.graph import build_graph
        from bridge.bugs.pruning import without_outputs
        from bridge.bugs.statements import parse_model

        self._source, self._job, self._posterior = source, job, posterior
        model = parse_model(source)
        try:
            computed = build_graph(
                model if job.run_data_block else replace(model, data_block=[]), job.data
            ).computed
        except InputError:  # it uses what only JAGS can read, so go by whole variables
            random = {statement.target.name for statement in model.statements if statement.is_stochastic}
            computed = {name: np.ones((), bool) for name in variable_names(source) - random}
        self._density = JagsDensity(
            source, job.data, job.modules, job.run_data_block, job.inits[0], computed, without_outputs(source)
        )
        self._computed_cells = sum(cells.size for cells in computed.values())
        self.free = self._density.free
        self.monitored = [
            node
            for node in posterior
            if node in variable_names(source) and np.isnan(job.data.get(node, np.nan)).any()
        ]

    def points(self, count: int, seed: int) -> list[dict[str, Floats]]:
        posterior = self._posterior
        if not covers(posterior, self.free):
            # Not all were monitored. A short run comes near enough: any point in the support will do.
            job = replace(self._job, nodes=list({*self.free, *self.monitored}), deviance=False)
            draws = -(-count // len(job.seeds))
            stages = [Stage("adapt", 100), Stage("burn", 100), Stage("sample", draws)]
            with explaining(self._source, self._job.data):
                posterior = engine.sample(job, stages, 0, None, None, False).posterior
        return chosen_draws(posterior, count, seed)

    def evaluate(self, point: Point) -> Evaluation:
        return self._density.evaluate(point)

    def limits(self, point: Point) -> Limits:
        return self._translated.limits(point) if self._translated else {}

    def quicker(self) -> Density:
        # A few counts can stand for many patients, each with a parameter or with many computed cells.
        cells = sum(values.size for values in (*self._job.data.values(), *self.free.values()))
        is_slow = cells > _CELLS_WORTH_A_STAND_IN or self._computed_cells > _COMPUTED_WORTH_A_STAND_IN
        return (self._translated if is_slow else None) or self

    def other_forms(self) -> Iterator[Density]:
        if self._translated:
            yield from self._translated.marginal_forms(self)

    @cached_property
    def _translated(self) -> TranslatedDensity | None:
        from bridge.bugs.translation import Translation
        from bridge.fitting.translated_density import TranslatedDensity

        data = self._job.data
        try:
            # Where the data block has run, the data already hold what it made.
            source = self._source if self._job.run_data_block else _without_data_block(self._source)
            return TranslatedDensity(
                Translation.of(source, data, self.monitored, deviance=False), self.points
            )
        except InputError, UnsupportedError:
            return None


def _without_data_block(source: Source) -> Source:
    found = re.search(r"(?<![\w.])data\s*\{.*?(?=(?<![\w.])model\s*\{)", source.code, re.DOTALL)
    return Source(source.text[: found.start()] + source.text[found.end() :], source.name) if found else source
