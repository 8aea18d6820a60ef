"""A fit on JAGS itself, through pyjags or R2jags, and how it is continued."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from bridge.arguments import whole_number
from bridge.arrays import Array
from bridge.bugs.text import variable_names
from bridge.engines import jags as engine
from bridge.engines.jags import JagsRun, Paused
from bridge.engines.jags_chains import Job, Stage
from bridge.engines.jags_errors import explaining
from bridge.errors import InputError
from bridge.fitting.bugs_fit import BugsFit
from bridge.fitting.censored_deviance import STORED_AS, CensoredDeviance
from bridge.fitting.impossible_data import check_observations
from bridge.fitting.jags_fit_density import JagsFitDensity
from bridge.fitting.jags_request import JagsRequest
from bridge.fitting.monitors import monitored_nodes, parse_monitors, select_monitored
from bridge.result.density import Density
from bridge.syntax.source import Source


class JagsOptions(NamedTuple):
    n_adapt: int
    n_iter_pd: int  # 0 for no pD
    generator: str
    modules: tuple[str, ...]


@dataclass(eq=False, repr=False, kw_only=True)
class JagsFit(BugsFit):
    """The Result of `jags()` on JAGS: it has `DIC`, `pV`, `bugs_summary()` and `update()`."""

    kind = "jags"

    # Names the models that the workers still hold. Without them, update() reruns the chains from the seed.
    _paused: Paused | None = field(default=None, init=False)

    @property
    def pD(self) -> float:
        """Plummer's penalty, from `pD=True`."""
        if "pD" not in self.settings:
            raise InputError("This fit has no pD. Use pV, or fit with pD=True.")
        return float(self.settings["pD"])

    @property
    def DIC2(self) -> float:
        """The mean deviance plus pD, both from the further iterations of `pD=True`."""
        if np.any(self.extras.get(STORED_AS, 0)):
            raise InputError("JAGS leaves censored observations out of pD and its deviance. Use DIC.")
        return self.pD + float(self.settings["pD_deviance"])

    def update(self, n_iter: int = 1000, n_thin: int = 1, *, progress: bool | None = None) -> JagsFit:
        """Continue the chains for `n_iter` iterations, and return only the new draws, as R2jags does.

        This fit does not change: update the returned one to go further still. A fit that was loaded from a
        file, or made on engine "r", first repeats its earlier iterations.
        """
        n_iter, n_thin = whole_number("n_iter", n_iter), whole_number("n_thin", n_thin)
        settings = {key: value for key, value in self.settings.items() if not key.startswith("pD")}
        settings["updates"] = [*settings["updates"], [_kept_iterations(n_iter, n_thin), n_thin]]
        inits = {key: value for key, value in self.extras.items() if key != STORED_AS}
        run = _Run(self.engine, self._source(), self.data, inits, settings, int(self.seed or 0))
        return run.fit([], self._paused, progress)

    @property
    def iterations(self) -> range:
        *earlier, last = self._run().stages()[1:]
        if last.action == "penalty":
            last = earlier.pop()
        return range(
            last.thin + (done := sum(s.iterations for s in earlier)), done + last.iterations + 1, last.thin
        )

    def _run(self) -> _Run:
        return _Run("jags", self._source(), self.data, self.extras, self.settings, self.seed or 0)

    def density(self) -> Density:
        run = self._run()
        return JagsFitDensity(run.source, run.job(), self.posterior)

    def _source(self) -> Source:
        return Source(self.model, self.settings["model_name"])


def _kept_iterations(iterations: int, thin: int) -> int:
    """Rounded down to a multiple of `thin`, as rjags does; JAGS would keep one draw more."""
    if iterations < thin:
        raise InputError(
            f"No draw would be kept: {iterations} iterations follow the burn-in, and n_thin is {thin}."
        )
    return iterations - iterations % thin


def fit_jags(request: JagsRequest, options: JagsOptions) -> JagsFit:
    n_iter = request.n_iter or 2000
    n_burnin = n_iter // 2 if request.n_burnin is None else request.n_burnin
    if n_burnin >= n_iter:
        raise InputError(f"n_burnin ({n_burnin}) must be less than n_iter ({n_iter}), which includes it.")
    settings = {
        "model_name": request.source.name,
        "parameters_to_save": [monitor.text for monitor in request.monitors],
        "n_chains": request.n_chains,
        "n_iter": n_iter,
        "n_burnin": n_burnin,
        "n_thin": request.n_thin or max(1, (n_iter - n_burnin) // 1000),
        "n_adapt": options.n_adapt,
        "DIC": request.deviance,
        "n_iter_pd": options.n_iter_pd,
        "RNGname": options.generator,
        "jags_module": list(options.modules),
        "cores": request.cores,
        "updates": [],
        "data_block_was_run": False,
    }
    inits = {
        f"init{chain}.{name}": value
        for chain, start in enumerate(request.inits, 1)
        for name, value in start.items()
    }
    run = _Run(request.engine, request.source, dict(request.data), inits, settings, request.seed)
    notes = list(request.notes)
    data_block = re.search(r"\bdata\s*\{(.*)\}\s*model\s*\{", request.source.code, re.DOTALL)
    if data_block and "~" in data_block[1]:
        notes.append("The model's data block draws random values, which JAGS does not seed.")
        if request.engine == "jags":
            # Each chain would draw its own data, so draw them once.
            with explaining(request.source, request.data):
                generated = engine.generated_data(run.job())
            names = variable_names(Source(data_block[1], ""))
            run = replace(run, data=run.data | {name: generated[name] for name in names & generated.keys()})
            settings["data_block_was_run"] = True
    check_observations(request.source, request.data)
    return run.fit(notes, None, request.progress)


@dataclass(frozen=True)
class _Run:
    """Everything that decides the draws, in the form that a Result stores."""

    engine: str
    source: Source
    data: dict[str, Array]
    inits: dict[str, Array]  # keyed "init2.mu" for chain 2
    settings: dict[str, Any]
    seed: int

    def job(self) -> Job:
        chains = self.settings["n_chains"]
        prefixes = [f"init{chain}." for chain in range(1, chains + 1)]
        return Job(
            text=self.source.text,
            data=self.data,
            nodes=monitored_nodes(
                parse_monitors(self.settings["parameters_to_save"], variable_names(self.source))
            ),
            seeds=engine.chain_seeds(self.seed, chains),
            inits=[
                {key.removeprefix(p): v for key, v in self.inits.items() if key.startswith(p)}
                for p in prefixes
            ],
            generator=self.settings["RNGname"],
            modules=tuple(self.settings["jags_module"]),
            deviance=self.settings["DIC"],
            run_data_block=not self.settings["data_block_was_run"],
        )

    def stages(self) -> list[Stage]:
        n_iter, n_burnin, thin = (self.settings[key] for key in ("n_iter", "n_burnin", "n_thin"))
        return [
            Stage("adapt", self.settings["n_adapt"]),
            Stage("burn", max(n_burnin, n_iter // 2)),
            Stage("sample", _kept_iterations(n_iter - n_burnin, thin), thin),
            *([Stage("penalty", self.settings["n_iter_pd"])] if self.settings["n_iter_pd"] else []),
            *(Stage("sample", *update) for update in self.settings["updates"]),
        ]

    def fit(self, notes: list[str], paused: Paused | None, progress: bool | None) -> JagsFit:
        settings, stages = dict(self.settings), self.stages()
        censored = CensoredDeviance.where_known(self.source, self.data) if settings["DIC"] else None
        job = self.job()
        if censored:  # these are sampled anyway, so recording them changes no draw
            job = replace(job, nodes=list(dict.fromkeys([*job.nodes, *censored.parents])))
        with explaining(self.source, self.data):
            if self.engine == "r":
                run = self._in_r(job, settings)
            else:
                first_kept = len(stages) - 1 if settings["updates"] else 0
                run = engine.sample(job, stages, first_kept, paused, settings["cores"], progress)
        if run.penalised_deviance is not None:
            settings["pD_deviance"], settings["pD"] = map(float, run.penalised_deviance)
        if settings["DIC"] and "deviance" not in run.posterior:
            notes = [*notes, "The model has no observed node, so these draws are from the prior."]
        monitors = parse_monitors(settings["parameters_to_save"], set(run.posterior))
        fit = JagsFit(
            posterior=select_monitored(run.posterior, monitors),
            engine=self.engine,
            model=self.source.text,
            data=self.data,
            settings=settings,
            seed=self.seed,
            versions=run.versions,
            notes=notes,
            extras=self.inits | (censored.extras(run.posterior) if censored else {}),
        )
        fit._paused = run.paused
        return fit.checked()

    def _in_r(self, job: Job, settings: dict[str, Any]) -> JagsRun:
        from bridge.engines import r2jags

        names = ("n_chains", "n_iter", "n_burnin", "n_thin", "n_adapt", "DIC", "RNGname", "n_iter_pd")
        arguments = {name.replace("_", "."): settings[name] for name in names} | {
            "pD": settings["n_iter_pd"] > 0
        }
        updates = [Stage("sample", *update) for update in settings["updates"]]
        run, graph_counts = r2jags.sample(job, self.seed, arguments, updates)
        settings |= graph_counts
        return run
