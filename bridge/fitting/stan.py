"""`stan()`: fit a Stan program."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arguments import check_choice
from bridge.engines import stan_text
from bridge.engines.stan_density import StanDensity
from bridge.errors import InputError, listing, suggestion
from bridge.files import PathLike, read_text
from bridge.fitting.arguments import Inits
from bridge.fitting.model_data import model_data
from bridge.fitting.stan_sampling import nuts_settings, run_stan
from bridge.result.result import Result
from bridge.syntax.source import plain_text

ENGINES = ("stan", "cmdstan")


class StanFit(Result):
    """The Result of `stan()`: parameters, transformed parameters and generated quantities."""

    kind = "stan"

    def density(self) -> StanDensity:
        return StanDensity(self.model, self.data, self.seed or 0, self.posterior)


def stan(
    file: PathLike,
    data: Any = None,
    *,
    chains: int = 4,
    iter: int = 2000,
    warmup: int | None = None,
    thin: int = 1,
    init: Inits = None,
    seed: int | None = None,
    control: Mapping[str, Any] | None = None,
    engine: str = "stan",
    cores: int | None = None,
    progress: bool | None = None,
) -> StanFit:
    """Fit a Stan program, with rstan's arguments.

    Parameters
    ----------
    file : the program's path, or its text.
    data : a dict, a data frame, a data file, or a list of these.
    chains : 4 by default.
    iter : iterations of each chain, warm-up included; 2,000 by default.
    warmup : by default half of `iter` is kept, and the warm-up lasts as long as the chains need to settle.
    thin : keep every `thin`-th draw.
    init : values for some or all parameters: a dict, a list with one for each chain, or a function.
    seed : a random one is chosen and recorded by default.
    control : `adapt_delta` (0.8), `max_treedepth` (10), `step_size`, and `metric`, which is chosen for the
        model unless it is "diag_e", "dense_e" or "unit_e"; these also select Stan's own warm-up.
    engine : "stan" (stanli, with nothing to compile) or "cmdstan" (CmdStanPy).
    cores : the most chains to run at once.
    progress : show a progress bar; by default, on a terminal or in a notebook.
    """
    check_choice("engine", engine, ENGINES)
    settings = nuts_settings(
        chains=chains,
        iter=iter,
        warmup=warmup,
        thin=thin,
        seed=seed,
        control=control,
        init=init,
        cores=cores,
        progress=progress,
    )
    is_text = isinstance(file, str) and "{" in file
    name, folder = ("the Stan program", Path()) if is_text else (Path(file).name, Path(file).parent)
    code = plain_text(stan_text.with_includes(str(file) if is_text else read_text(file, "Stan file"), folder))
    if not code.strip():
        raise InputError(f"{name} is empty.")
    declared = stan_text.declared_sizes(code, "data")
    values, notes = model_data(data, declared)
    # R has no scalars, so its files hold a number as a vector of one, and the reverse.
    values |= {k: v.reshape([1] * len(declared[k])) for k, v in values.items() if v.size == 1}
    if gaps := [key for key, value in values.items() if np.isnan(value).any()]:
        raise InputError(f"Stan data cannot be missing, but there are gaps in {listing(gaps)}.")
    parameters = stan_text.declared_sizes(code, "parameters")
    for key in {key for start in settings.inits or () for key in start} - parameters.keys():
        raise InputError(f"init has '{key}', which is not a parameter.{suggestion(key, parameters)}")
    run = run_stan(code, values, engine, settings, name=name, check_shapes=True)
    if not run.posterior:
        raise InputError(f"{name} has no parameter or generated quantity to record.")
    return StanFit(
        posterior=run.posterior,
        sample_stats=run.sample_stats,
        engine=run.engine,
        model=code,
        data=dict(values),
        settings=run.settings,
        seed=settings.seed,
        versions=run.versions,
        notes=[*notes, *run.notes],
    ).checked()
