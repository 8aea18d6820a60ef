"""The density of a fit on JAGS, with points to evaluate it at."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from bridge.arrays import Booleans, Floats
from bridge.bugs.text import variable_names
from bridge.engines import jags as engine
from bridge.engines.jags_chains import Job, Stage
from bridge.engines.jags_density import JagsDensity
from bridge.engines.jags_errors import explaining
from bridge.errors import InputError
from bridge.result.density import Density, Evaluation, Point, chosen_draws, covers
from bridge.syntax.source import Source


class JagsFitDensity:
    def __init__(self, source: Source, job: Job, posterior: Mapping[str, Floats]) -> None:
        from bridge.bugs.graph import build_graph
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
        self._density = JagsDensity(source, job.data, job.modules, job.run_data_block, job.inits[0], computed)

    @property
    def free(self) -> dict[str, Booleans]:
        return self._density.free

    def points(self, count: int, seed: int) -> list[dict[str, Floats]]:
        posterior = self._posterior
        if not covers(posterior, self.free):
            # Not all were monitored. A short run comes near enough: any point in the support will do.
            job = replace(self._job, nodes=list(self.free), deviance=False)
            stages = [Stage("adapt", 100), Stage("burn", 100), Stage("sample", 2 * count, 2)]
            with explaining(self._source, self._job.data):
                posterior = engine.sample(job, stages, 0, None, None, False).posterior
        return chosen_draws({node: posterior[node] for node in self.free}, count, seed)

    def evaluate(self, point: Point) -> Evaluation:
        return self._density.evaluate(point)

    def other_forms(self) -> Iterator[Density]:
        from bridge.bugs.translation import Translation
        from bridge.fitting.translated_density import marginal_forms

        return marginal_forms(self, lambda: Translation.of(self._source, self._job.data, (), deviance=False))
