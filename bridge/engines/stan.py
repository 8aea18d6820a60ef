"""Sample with stanli: Stan's compiler, mathematics and sampler in one wheel, with nothing to build."""

import math
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from bridge.engines.memory import check_draws_fit
from bridge.engines.nuts import NutsSettings, StanRun, failed_quantities_notes, sampler_stats
from bridge.engines.stan_plan import Plan, plan
from bridge.engines.stan_program import Program
from bridge.engines.stan_stranding import Path, restart_notes, stranded_chains
from bridge.engines.stan_tuning import EXPECTED_ITERATIONS
from bridge.engines.stanli_library import Chains
from bridge.progress import is_wanted, progress_bar


def check_memory(program: Program, settings: NutsSettings, copies: int) -> None:
    sizes = {name: math.prod(shape) for name, shape in program.columns.items()}
    check_draws_fit(sizes, settings.chains * settings.draws // settings.thin, copies)


def sample(program: Program, data: Mapping[str, Any], settings: NutsSettings) -> StanRun:
    check_memory(program, settings, copies=2)
    with progress_bar("Stan warm-up", EXPECTED_ITERATIONS, settings.progress) as show:
        chosen = plan(program, data, settings, lambda done: show(min(done, EXPECTED_ITERATIONS)))
    chains = _run(program, chosen, settings)
    if stranded := _stranded(program, chains) if chosen.can_restart else {}:
        starts = chains.positions[[stranded.get(chain, chain) for chain in range(settings.chains)], -1]
        chosen = chosen.restarting(stranded)._replace(positions=starts)
        del chains  # so that two runs are never held at once
        chains = _run(program, chosen, settings)
    failures, cause = program.mend_rows(chains)
    notes = restart_notes(chosen.restarted) + failed_quantities_notes(
        failures, chains.stats["lp__"].size, cause
    )
    versions = {"stanli": version("stanli")}
    return StanRun(
        program.nodes(chains), sampler_stats(chains.stats), chosen.record(settings), versions, notes
    )


def _run(program: Program, chosen: Plan, settings: NutsSettings) -> Chains:
    is_shown = is_wanted(settings.progress)
    with progress_bar("Stan", settings.chains * (chosen.warmup + settings.draws), is_shown) as show:
        return program.sample(
            chains=settings.chains,
            seed=settings.seed,
            warmup=chosen.warmup,
            samples=settings.draws,
            thin=settings.thin,
            delta=settings.adapt_delta,
            max_depth=settings.max_treedepth,
            inits=chosen.positions,
            metric=chosen.metric,
            inv_metric=chosen.inv_metric,
            step_size=chosen.step_size,
            parallel_chains=settings.cores,
            report=show if is_shown else None,
        )


def _stranded(program: Program, chains: Chains) -> dict[int, int]:
    def path(chain: int, kept: slice) -> Path:
        return chains.positions[chain, kept], program.gradients(chains.positions[chain, kept])

    return stranded_chains(chains.stats["lp__"], path)
