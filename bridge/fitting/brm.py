"""`brm()`: fit a brms formula, on our own Stan program or in brms itself."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bridge.arguments import check_choice
from bridge.arrays import Array
from bridge.engines.nuts import NutsSettings, StanRun
from bridge.engines.stan_program import Program
from bridge.engines.stan_starts import NoStartError
from bridge.errors import InputError, WriteError, suggestion, warn
from bridge.files import PathLike, destination
from bridge.fitting.arguments import Inits
from bridge.fitting.brm_fit import BrmFit
from bridge.fitting.brm_request import Request, new_request
from bridge.fitting.stan_sampling import nuts_settings, run_stan
from bridge.formula.draws import named_draws, node_labels, prior_draws
from bridge.formula.prior_table import default_table, table_frame
from bridge.formula.starts import is_impossible_at_zero, start_at_the_mean

ENGINES = ("stan", "cmdstan", "r")


def brm(
    formula: str,
    data: Any,
    family: str | None = None,
    prior: Any = None,
    *,
    stanvars: Mapping[str, Any] | None = None,
    sample_prior: str | bool = "no",
    chains: int = 4,
    iter: int = 2000,
    warmup: int | None = None,
    thin: int = 1,
    init: Inits | float = None,
    seed: int | None = None,
    control: Mapping[str, Any] | None = None,
    cores: int | None = None,
    engine: str = "stan",
    backend: str | None = None,
    file: PathLike | None = None,
    file_refit: str = "on_change",
    progress: bool | None = None,
    refresh: int | None = None,
    silent: int | None = None,
) -> BrmFit:
    """Fit a regression model from brms's formula and priors, with its names and its defaults.

    Parameters
    ----------
    formula : text as in R, such as "y ~ x + (1 | site)" or "bf(cost ~ arm, hu ~ arm)".
    data : a data frame, a dict of columns, or the path of a table. Incomplete rows are dropped, with a note.
    family : such as "binomial" or 'Gamma(link = "log")'; gaussian by default.
    prior : pasted R text, `prior(...)` objects, or a list of those. `default_prior` shows the defaults.
    stanvars : values that the priors name, such as {"prior_sd": 0.35}.
    sample_prior : "yes" also draws from the priors, for Savage-Dickey ratios; "only" ignores the likelihood.
    chains, iter, warmup, thin, seed, control, cores : as in `stan`. By default 4 chains keep 1,000 draws each.
    init : values for the parameters that `stancode` shows, as in `stan`; or 0, to start near zero.
    engine : "stan" (our program, with nothing to compile), "cmdstan" (the same on CmdStan) or "r" (brms).
    backend : for engine "r", "cmdstanr" (the default where it is installed) or "rstan".
    file : save the fit there, with ".nc" added, and reuse it while the call and the data stay the same.
    file_refit : "on_change" (the default), "always", or "never", under which a changed model is an error.
    progress : show a progress bar; by default, on a terminal. brms's `refresh=0` or `silent=2` hides it.
    """
    check_choice("engine", engine, ENGINES)
    check_choice("file_refit", file_refit, ("on_change", "always", "never"))
    if backend is not None:
        check_choice("backend", backend, ("cmdstanr", "rstan"))
        if engine != "r":
            warn(f'backend="{backend}" applies only to engine="r". This fit uses engine="{engine}".')
    request = new_request(formula, data, family, prior, stanvars, sample_prior)
    sampler = {
        "chains": chains,
        "iter": iter,
        "warmup": warmup,
        "thin": thin,
        "seed": seed,
        "control": control,
    }
    is_random = isinstance(init, str) and init == "random"
    is_zero = isinstance(init, str | int | float) and init in (0, "0")
    settings = nuts_settings(
        **sampler,  # type: ignore[arg-type]
        init=None if is_random or is_zero else init,  # type: ignore[arg-type]
        cores=cores,
        progress=False if progress is None and (refresh == 0 or silent == 2) else progress,
    )
    inits = [{name: value.tolist() for name, value in start.items()} for start in settings.inits or ()]
    call = sampler | {"engine": engine, "backend": backend, "init": 0 if is_zero else inits or None}
    call["control"] = dict(control) if control else None
    path = None if file is None else Path(file if str(file).endswith(".nc") else f"{file}.nc").expanduser()
    if path is not None and (saved := _reusable(path, request, call, file_refit)) is not None:
        return saved
    fit = (
        _in_brms(request, settings, backend, is_zero)
        if engine == "r"
        else _on_stan(request, settings, engine, is_zero)
    )
    fit.data = {name: column.values for name, column in request.columns.items()}
    fit.settings |= request.record() | {"call": call}
    fit.seed = settings.seed
    fit.request = request
    fit.checked()
    if path is not None:
        try:
            fit.save(path)
        except WriteError as error:  # raising it would lose the fit
            warn(f"{error} The fit is returned unsaved.")
    return fit


def _sampled(request: Request, settings: NutsSettings, engine: str, starts_at_zero: bool) -> StanRun:
    model, program = request.model, request.program
    if settings.inits is not None or starts_at_zero:
        return run_stan(*program, engine, _with_starts(settings, program, starts_at_zero))

    def run(from_data: bool) -> StanRun:
        rng = np.random.default_rng(settings.seed)
        inits = tuple(start_at_the_mean(model, rng) for _ in range(settings.chains)) if from_data else None
        return run_stan(*program, engine, replace(settings, inits=inits))

    needs_data = is_impossible_at_zero(model)
    try:
        return run(from_data=needs_data)
    except NoStartError as failure:
        try:
            return run(from_data=not needs_data)
        except NoStartError:
            raise failure from None


def _on_stan(request: Request, settings: NutsSettings, engine: str, starts_at_zero: bool) -> BrmFit:
    model, program = request.model, request.program
    run = _sampled(request, settings, engine, starts_at_zero)
    posterior = named_draws(model, run.posterior)
    if request.sample_prior == "yes":
        posterior |= prior_draws(request.parameters, posterior["lprior"].shape, settings.seed)
    return BrmFit(
        posterior=posterior,
        labels=node_labels(model),
        sample_stats=run.sample_stats,
        engine=run.engine,
        model=program.code,
        settings=dict(run.settings),
        versions=run.versions,
        notes=[*model.notes, *request.notes, *run.notes],
    )


def _in_brms(request: Request, settings: NutsSettings, backend: str | None, starts_at_zero: bool) -> BrmFit:
    from bridge.engines import brms

    described = brms.describe(request.job)
    run, labels = brms.sample(
        request.job, described.code, _with_starts(settings, described[:2], starts_at_zero), backend
    )
    return BrmFit(
        posterior=run.posterior,
        labels=labels,
        sample_stats=run.sample_stats,
        engine="r",
        model=described.code,
        settings=dict(run.settings),
        versions=run.versions,
        notes=[*described.notes, *request.notes, *run.notes],
    )


def _with_starts(
    settings: NutsSettings, program: tuple[str, dict[str, Array]], at_zero: bool
) -> NutsSettings:
    """Check the names of the initial values, or set those that are zero on the sampler's scale."""
    if settings.inits is None and not at_zero:
        return settings
    loaded = Program(*program)
    if at_zero:
        start = loaded.transform_only.constrain(np.zeros(loaded.size))
        return replace(settings, inits=(start,) * settings.chains)
    for name in {name for start in settings.inits or () for name in start} - loaded.parameters.keys():
        raise InputError(f"init has '{name}', which is not a parameter.{suggestion(name, loaded.parameters)}")
    return settings


def _reusable(path: Path, request: Request, call: Mapping[str, Any], file_refit: str) -> BrmFit | None:
    """The saved fit, if it answers this call. Anything at `path` but a fit of ours is left alone."""
    from bridge.result.storage import read

    if not path.exists():
        destination(path)
        return None
    kind, fields, _ = read(path)
    if kind != BrmFit.kind:
        raise InputError(f"{path} holds something other than a brm() fit, and would be overwritten.")
    saved = BrmFit(**fields)
    is_same_model = saved.request.fingerprint() == request.fingerprint()
    changed = [name for name, value in call.items() if saved.settings["call"].get(name) != value]
    if file_refit == "never" and not is_same_model:
        raise InputError(
            f'The model or the data have changed since {path} was saved. Use file_refit="on_change".'
        )
    if file_refit == "always" or (file_refit == "on_change" and (changed or not is_same_model)):
        return None
    for note in saved.notes + [
        f"{path} is reused, though it was fitted with another {name}." for name in changed
    ]:
        warn(note)
    return saved


def default_prior(
    formula: str, data: Any, family: str | None = None, *, engine: str = "stan"
) -> pd.DataFrame:
    """All that can take a prior, and the default of each, in brms's columns. Arguments are as in `brm`.

    The table, edited or not, can be given to `brm` as its `prior`.
    """
    check_choice("engine", engine, ENGINES)
    request = new_request(formula, data, family, None, None, "no")
    if engine == "r":
        from bridge.engines import brms

        return brms.prior_table(request.job, stated=False)
    defaults = default_table(request.model)
    return table_frame(defaults, defaults)


def stancode(
    formula: str,
    data: Any,
    family: str | None = None,
    prior: Any = None,
    *,
    stanvars: Mapping[str, Any] | None = None,
    sample_prior: str | bool = "no",
    engine: str = "stan",
) -> str:
    """The Stan program that `brm` would run with these arguments: ours, or for engine "r", brms's."""
    check_choice("engine", engine, ENGINES)
    return new_request(formula, data, family, prior, stanvars, sample_prior).program_on(engine).code


def standata(
    formula: str,
    data: Any,
    family: str | None = None,
    prior: Any = None,
    *,
    stanvars: Mapping[str, Any] | None = None,
    sample_prior: str | bool = "no",
    engine: str = "stan",
) -> dict[str, Array]:
    """The data of the program that `stancode` gives. The two can be passed to `stan`."""
    check_choice("engine", engine, ENGINES)
    return new_request(formula, data, family, prior, stanvars, sample_prior).program_on(engine).data
