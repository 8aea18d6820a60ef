"""`stan()`: fit a Stan program, and the sampling step that `brm()` and translated models share."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.engines import stan as stanli_engine
from bridge.engines import stan_text
from bridge.engines.nuts import NutsSettings, StanRun
from bridge.engines.stan_density import StanDensity
from bridge.engines.stan_program import Program, check_data_shapes
from bridge.errors import InputError, UnsupportedError, check_choice, listing, suggestion, warn, whole_number
from bridge.files import PathLike, read_text
from bridge.fitting.arguments import Inits, chain_inits, chosen_seed
from bridge.fitting.model_data import model_data
from bridge.result.density import Density, Evaluation, Point, chosen_draws
from bridge.result.result import Result
from bridge.syntax.source import plain_text

ENGINES = ("stan", "cmdstan")
_CONTROLS = ("adapt_delta", "max_treedepth", "metric", "step_size", "stepsize")


class StanFit(Result):
    """The Result of `stan()`: parameters, transformed parameters and generated quantities."""

    kind = "stan"

    def density(self) -> "_FitDensity":
        return _FitDensity(self)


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
        engine="cmdstan" if "CmdStan" in run.versions else "stan",
        model=code,
        data=dict(values),
        settings=run.settings,
        seed=settings.seed,
        versions=run.versions,
        notes=notes,
    ).checked()


def nuts_settings(
    *,
    chains: int = 4,
    iter: int = 2000,
    warmup: int | None = None,
    thin: int = 1,
    seed: int | None = None,
    control: Mapping[str, Any] | None = None,
    init: Inits = None,
    cores: int | None = None,
    progress: bool | None = None,
) -> NutsSettings:
    """Check sampling arguments that have rstan's names and meanings."""
    chains, iterations = whole_number("chains", chains, maximum=1000), whole_number("iter", iter)
    warmup = None if warmup is None else whole_number("warmup", warmup, minimum=0)
    draws = iterations - (iterations // 2 if warmup is None else warmup)
    if draws < 1:
        raise InputError(f"warmup ({warmup}) must be less than iter ({iter}), which includes it.")
    control = dict(control or {})
    for key in control:
        check_choice("control", key, _CONTROLS)
    check_choice("metric", metric := control.get("metric", "auto"), ("auto", "diag_e", "dense_e", "unit_e"))
    adapt_delta, step_size = (
        control.get("adapt_delta", 0.8),
        control.get("step_size", control.get("stepsize")),
    )
    if not (isinstance(adapt_delta, float) and 0 < adapt_delta < 1):
        raise InputError(f"adapt_delta must lie between 0 and 1, such as 0.99, not {adapt_delta!r}.")
    if step_size is not None and not (isinstance(step_size, int | float) and 0 < step_size < np.inf):
        raise InputError(f"step_size must be a positive number, not {step_size!r}.")
    seed = chosen_seed(seed)
    return NutsSettings(
        seed=seed,
        chains=chains,
        warmup=warmup,
        draws=draws,
        thin=whole_number("thin", thin),
        adapt_delta=adapt_delta,
        max_treedepth=whole_number("max_treedepth", control.get("max_treedepth", 10), maximum=30),
        metric=metric,
        step_size=step_size,
        cores=None if cores is None else whole_number("cores", cores),
        inits=None if init is None else tuple(chain_inits(init, chains, seed)),
        progress=progress,
    )


def run_stan(
    code: str,
    data: Mapping[str, Any],
    engine: str,
    settings: NutsSettings,
    *,
    name: str = "the Stan program",
    check_shapes: bool = False,
) -> StanRun:
    """Sample on "stan" or "cmdstan". A valid program that stanli refuses goes to CmdStan, where present."""
    try:
        program = Program(code, data, settings.seed, name)
        if check_shapes:
            check_data_shapes(code, data)
    except UnsupportedError as refusal:
        from bridge.engines import cmdstan

        if engine == "stan" and cmdstan.version() is None:
            raise UnsupportedError(
                f"{refusal}\nCmdStan may run it; `bridge doctor` says how to add that."
            ) from None
        if engine == "stan":
            warn(f"Using CmdStan, since {refusal}")
        return cmdstan.sample(code, None, data, settings)
    if engine == "stan":
        return stanli_engine.sample(program, data, settings)
    from bridge.engines import cmdstan

    return cmdstan.sample(code, program, data, settings)


class _FitDensity:
    def __init__(self, fit: StanFit) -> None:
        self._fit = fit
        self._density = StanDensity(fit.model, fit.data, fit.seed or 0)
        self.free = {name: np.ones(shape, bool) for name, shape in self._density.parameters.items()}

    def points(self, count: int, seed: int) -> list[dict[str, Floats]]:
        return chosen_draws({name: self._fit.posterior[name] for name in self.free}, count, seed)

    def evaluate(self, point: Point) -> Evaluation:
        return self._density.evaluate(point)

    def other_forms(self) -> Iterator[Density]:
        return iter(())
