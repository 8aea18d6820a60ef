"""The sampling step that `stan()`, `brm()` and translated models share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge.arguments import check_choice, whole_number
from bridge.engines import stan as stanli_engine
from bridge.engines.nuts import NutsSettings, StanRun
from bridge.engines.stan_program import Program, check_data_shapes
from bridge.errors import InputError, UnsupportedError
from bridge.fitting.arguments import Inits, chain_inits, chosen_seed

_CONTROLS = ("adapt_delta", "max_treedepth", "metric", "step_size", "stepsize")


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
        run = cmdstan.sample(code, None, data, settings)
        return (
            run._replace(notes=(f"CmdStan was used, since {refusal}", *run.notes))
            if engine == "stan"
            else run
        )
    if engine == "stan":
        return stanli_engine.sample(program, data, settings)
    from bridge.engines import cmdstan

    return cmdstan.sample(code, program, data, settings)
