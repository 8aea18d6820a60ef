"""`jags()`: fit a JAGS model with R2jags's arguments, on any engine."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.arguments import check_choice, whole_number
from bridge.bugs.text import read_model, variable_names
from bridge.errors import InputError, listing, suggestion
from bridge.files import PathLike
from bridge.fitting.arguments import Inits, chain_inits, chosen_seed
from bridge.fitting.bugs_fit import BugsFit
from bridge.fitting.jags_fit import JagsOptions, fit_jags
from bridge.fitting.jags_modules import chosen_modules
from bridge.fitting.jags_request import JagsRequest
from bridge.fitting.model_data import model_data, unread_outcomes
from bridge.fitting.monitors import parse_monitors
from bridge.syntax.source import Source

ENGINES = ("jags", "r", "stan", "cmdstan")
_GENERATORS = ("Wichmann-Hill", "Marsaglia-Multicarry", "Super-Duper", "Mersenne-Twister")


def jags(
    data: Any = None,
    inits: Inits = None,
    parameters_to_save: str | Iterable[str] = (),
    model_file: PathLike | Source | None = None,
    *,
    n_chains: int | None = None,
    n_iter: int | None = None,
    n_burnin: int | None = None,
    n_thin: int | None = None,
    n_adapt: int = 100,
    DIC: bool = True,
    pD: bool = False,
    n_iter_pd: int = 1000,
    RNGname: str = "Wichmann-Hill",
    jags_module: Sequence[str] | None = None,
    seed: int | None = None,
    engine: str = "jags",
    control: Mapping[str, Any] | None = None,
    cores: int | None = None,
    progress: bool | None = None,
) -> BugsFit:
    """Fit a JAGS model. With the same seed the draws are those of `R2jags::jags()`, bit for bit.

    Parameters
    ----------
    data : a dict, a data frame, a data file, or a list of these. NaN, None and NA are missing values.
    inits : one dict or file for all chains, a list (or R file) with one for each, or a function returning one.
        The function may take `chain` (from 1) and `rng` (a NumPy generator seeded by `seed`).
    parameters_to_save : the nodes to record, whole or in part (`"mu[2:3]"`).
    model_file : the model's path, or its text.
    n_chains : 3 by default; 4 on Stan.
    n_iter : iterations of each chain, burn-in included; 2,000 by default.
    n_burnin : half of `n_iter` by default. Like R2jags, JAGS never burns less than half.
    n_thin : by default, enough to keep about 1,000 draws a chain.
    n_adapt : iterations of adaptation, before the burn-in.
    DIC : record the deviance.
    pD, n_iter_pd : also estimate Plummer's penalty from further iterations. The chains then share a process.
    RNGname, jags_module : JAGS's random generator and optional modules. By default those are glm and dic, but
        a `dlogis` regression goes without glm, which samples it wrongly.
    seed : what R's `set.seed()` would be given. A random one is chosen and recorded by default.
    engine : "jags" (pyjags), "r" (R2jags), or "stan" or "cmdstan" (translated to Stan).
    control : on Stan, `adapt_delta`, `max_treedepth`, `metric` or `step_size`.
    cores : the most chains to run at once.
    progress : show a progress bar; by default, on a terminal or in a notebook.
    """
    check_choice("engine", engine, ENGINES)
    if model_file is None:
        raise InputError("Give model_file: the path of a JAGS model, or its text.")
    source = model_file if isinstance(model_file, Source) else read_model(model_file)
    names = variable_names(source)
    if not names:
        raise InputError(f"{source.name} holds no model. It should read: model {{ ... }}")
    values, notes = model_data(data, names)
    if empty := [name for name, value in values.items() if value.size == 0]:
        raise InputError(f"These data are empty: {listing(empty)}. JAGS has no arrays of length 0.")
    monitors = parse_monitors(parameters_to_save, names)
    if not monitors:
        raise InputError("Give parameters_to_save: the names of the nodes to record.")
    on_stan = engine in ("stan", "cmdstan")
    default_chains = len(inits) if on_stan and isinstance(inits, list | tuple) else 4 if on_stan else 3
    chains = whole_number("n_chains", default_chains if n_chains is None else n_chains, maximum=1000)
    seed = chosen_seed(seed)
    starts = chain_inits(inits, chains, seed)
    for name in {name for start in starts for name in start} - names:
        raise InputError(f"inits has '{name}', which the model does not.{suggestion(name, sorted(names))}")
    request = JagsRequest(
        source=source,
        data=values,
        monitors=monitors,
        # A wholly missing init is how people write "none", and JAGS rejects it.
        inits=[{name: v for name, v in start.items() if not np.isnan(v).all()} for start in starts],
        engine=engine,
        seed=seed,
        n_chains=chains,
        n_iter=None if n_iter is None else whole_number("n_iter", n_iter, minimum=2),
        n_burnin=None if n_burnin is None else whole_number("n_burnin", n_burnin, minimum=0),
        n_thin=None if n_thin is None else whole_number("n_thin", n_thin),
        deviance=DIC,
        control=control,
        cores=None if cores is None else whole_number("cores", cores),
        progress=progress,
        notes=notes + unread_outcomes(source, values),
    )
    if on_stan:
        from bridge.fitting.translated import fit_translated

        if pD:
            raise InputError("pD=True is JAGS's own estimate, so it needs engine='jags'. Stan gives pV.")
        return fit_translated(request)
    if control:
        raise InputError("control tunes Stan's sampler, so it needs engine='stan' or 'cmdstan'.")
    if pD and chains < 2:
        raise InputError("pD=True compares chains, so it needs at least two.")
    check_choice("RNGname", RNGname.removeprefix("base::"), _GENERATORS)
    modules, on_modules = chosen_modules(jags_module, source)
    options = JagsOptions(
        n_adapt=whole_number("n_adapt", n_adapt, minimum=0),
        n_iter_pd=whole_number("n_iter_pd", n_iter_pd) if pD else 0,
        generator=RNGname.removeprefix("base::"),
        modules=modules,
    )
    return fit_jags(replace(request, notes=request.notes + on_modules), options)
