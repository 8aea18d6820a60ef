"""Which runs a study needs, and each as a task that holds all its input, so that it can run anywhere."""

import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bridge.bugs.text import variable_names
from bridge.engines import stan_text
from bridge.errors import BridgeWarning, InputError
from bridge.fitting.arguments import chain_inits
from bridge.fitting.model_data import model_data
from bridge.result.result import Result
from bridge.studies.study import Fit, Study

JAGS, STAN, CMDSTAN, BRM, BRMS, EXACT = COLUMNS = ("JAGS", "Stan", "CmdStan", "brm", "brms", "exact")
R2JAGS, SHORT_JAGS = "R2jags", "JAGS (short)"

_CHAINS = 4
_STAN_DRAWS = 10_000
_JAGS_DRAWS = 40_000
_ADAPT_DELTA = 0.95  # a few divergences can move a tail quantile by more than its Monte Carlo error
_IDENTITY_ITERATIONS = 200


class Task(NamedTuple):
    function: str  # "jags", "stan" or "brm"
    arguments: dict[str, Any]

    @property
    def program(self) -> tuple[str, ...] | None:
        """What has to be compiled for it, if anything."""
        engine = self.arguments["engine"]
        if engine == "cmdstan" or (self.function, engine) == ("brm", "r"):
            return engine, *(str(self.arguments.get(k)) for k in ("file", "model_file", "formula", "prior"))
        return None

    @property
    def size(self) -> float:
        """Data cells times iterations, to which a JAGS run's time is roughly proportional."""
        cells = sum(np.size(value) for value in self.arguments["data"].values())
        return float(cells * self.arguments.get("n_iter", 0) * self.arguments.get("n_chains", 0))


def run_task(task: Task) -> Result:
    import bridge

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BridgeWarning)  # the Result's notes say the same
        fit: Result = getattr(bridge, task.function)(**task.arguments)
    return fit


@dataclass(frozen=True, eq=False)
class Run:
    study: Study
    fit: Fit
    column: str
    is_reference: bool = (
        False  # it repeats the published sampler, so its efficiency sizes the published error
    )
    length: float = 1.0  # as a multiple of the first

    def lengthened(self, factor: float) -> Run:
        return replace(self, length=min(self.length * factor, self.study.budget))

    def task(self) -> Task:
        if self.column in (JAGS, R2JAGS, SHORT_JAGS):
            return self._on_jags()
        return self._on_stan()

    def _jags_model(self, engine: str) -> dict[str, Any]:
        assert self.fit.jags is not None
        return {
            "data": model_data(self.fit.data, variable_names(self.fit.jags))[0],
            "parameters_to_save": self.fit.monitors,
            "model_file": self.fit.jags,
            "engine": engine,
        }

    def _on_jags(self) -> Task:
        theirs, inits = self.fit.published, self.fit.inits
        if theirs.sampler == "jags":
            chains, thin, seed = theirs.chains, theirs.thin, theirs.seed
            burnin, kept = theirs.burnin, max(theirs.draws, self.fit.draws or 0) // chains
        else:
            chains, thin, seed = len(inits) if isinstance(inits, list) else _CHAINS, 1, None
            burnin = kept = (self.fit.draws or _JAGS_DRAWS) // chains
        burnin, sampled = round(burnin * self.length), round(kept * self.length) * thin
        lengths = {"n_iter": burnin + sampled, "n_burnin": burnin, "n_thin": thin}
        if self.column != JAGS:
            lengths = {"n_iter": _IDENTITY_ITERATIONS}
        seed = self.study.seed if seed is None else seed
        starts = None if inits is None else chain_inits(inits, chains, seed)
        settings = {"n_chains": chains, "inits": starts, "seed": seed}
        return Task("jags", self._jags_model("r" if self.column == R2JAGS else "jags") | settings | lengths)

    def _on_stan(self) -> Task:
        fit, engine = self.fit, {CMDSTAN: "cmdstan", BRMS: "r"}.get(self.column, "stan")
        draws = (
            round(max(_STAN_DRAWS, fit.published.draws if self.is_reference else 0) * self.length) // _CHAINS
        )
        control = {"adapt_delta": _ADAPT_DELTA if self.length == 1 else 0.99} | fit.control
        if self.is_reference and fit.published.sampler == "stan" and engine != "r":
            control = {"metric": "diag_e"} | control  # Stan's own warm-up, which the publication had
        settings = {"seed": self.study.seed, "control": control}
        lengths = {"chains": _CHAINS, "iter": 1000 + draws, "warmup": 1000, "engine": engine}
        if self.column in (BRM, BRMS) or not (fit.stan or fit.jags):
            return Task("brm", _brm_model(fit) | settings | lengths)
        if fit.stan:
            data = model_data(fit.data, stan_text.declared_sizes(fit.stan, "data"))[0]
            return Task("stan", {"file": fit.stan, "data": data} | settings | lengths)
        lengths = {"n_chains": _CHAINS, "n_iter": 1000 + draws, "n_burnin": 1000, "n_thin": 1}
        return Task("jags", self._jags_model(engine) | settings | lengths)


def _brm_model(fit: Fit) -> dict[str, Any]:
    """Single numbers among the data are the prior's named values, and the rest are columns."""
    in_prior = set(re.findall(r"[\w.]+", fit.brm.get("prior", "")))
    numbers = {name: value for name, value in fit.data.items() if np.ndim(value) == 0}
    named = {name: float(value) for name, value in numbers.items() if name in in_prior}
    columns = {name: value for name, value in fit.data.items() if name not in numbers}
    return fit.brm | {"data": columns, "stanvars": named | fit.brm.get("stanvars", {}) or None}


def planned_runs(study: Study, engines: Collection[str]) -> Iterator[Run]:
    for fit in study.fits:
        columns = [JAGS] if fit.jags and "jags" in engines else []
        if fit.jags or fit.stan:
            columns += [column for column in (STAN, CMDSTAN) if column.lower() in engines]
        elif "cmdstan" in engines:
            columns.append(CMDSTAN)
        if fit.brm:
            columns += [BRM] * ("stan" in engines or "cmdstan" in engines) + [BRMS] * ("r" in engines)
        # A formula's own program is the likeliest to be the one that was published.
        alike = {"jags": [JAGS], "stan": [BRM, STAN, CMDSTAN, BRMS]}.get(fit.published.sampler, columns)
        reference = next((column for column in alike if column in columns), None)
        yield from (Run(study, fit, column, column == reference) for column in columns)
        if fit.jags and "r" in engines:
            yield from (Run(study, fit, column) for column in [R2JAGS, SHORT_JAGS][: 1 + ("jags" in engines)])


def with_derived(run: Run, result: Result) -> Result:
    """The result with the nodes that the workflow derives from it, each given as (draws, *shape)."""
    derived = {}
    for name, values in run.study.workflow.call("derive", run.fit.name, result).items():
        array = np.asarray(values, dtype=float)
        if array.shape[:1] != (result.n_chains * result.n_draws,):
            raise InputError(f"derive() gave '{name}' the shape {array.shape}, not one row for each draw.")
        derived[name] = array.reshape(result.n_chains, result.n_draws, *array.shape[1:])
    return replace(result, posterior=result.posterior | derived) if derived else result
