"""Sample with stanli: Stan's compiler, mathematics and sampler in one wheel, with nothing to build."""

import contextlib
import io
import math
import re
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

from bridge.engines.memory import check_draws_fit
from bridge.engines.nuts import NutsSettings, StanRun, sampler_stats
from bridge.engines.stan_plan import plan
from bridge.engines.stan_program import Program
from bridge.engines.stan_tuning import EXPECTED_ITERATIONS
from bridge.progress import is_wanted, progress_bar


def check_memory(program: Program, settings: NutsSettings, copies: int) -> None:
    sizes = {name: math.prod(shape) for name, shape in program.columns.items()}
    check_draws_fit(sizes, settings.chains * settings.draws // settings.thin, copies)


def sample(program: Program, data: Mapping[str, Any], settings: NutsSettings) -> StanRun:
    import stanli

    check_memory(program, settings, copies=2)
    with progress_bar("Stan warm-up", EXPECTED_ITERATIONS, settings.progress) as show:
        chosen = plan(program, data, settings, lambda done: show(min(done, EXPECTED_ITERATIONS)))
    iterations = chosen.warmup + settings.draws
    is_shown = is_wanted(settings.progress)
    with (
        progress_bar("Stan", settings.chains * iterations, is_shown) as show,
        contextlib.redirect_stdout(_ProgressLines(show)) if is_shown else contextlib.nullcontext(),
    ):
        fit = program.sample(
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
            adapt_engaged=chosen.warmup > 0,
            parallel_chains=settings.cores,
            refresh=max(1, iterations // 100) if is_shown else 0,
        )
    stats = sampler_stats({name: fit.sampler_stats[:, :, i] for i, name in enumerate(stanli.SAMPLER_COLUMNS)})
    return StanRun(program.nodes(fit), stats, chosen.record(settings), {"stanli": version("stanli")})


class _ProgressLines(io.StringIO):
    """stanli reports progress only by printing; this takes its lines in place of stdout."""

    def __init__(self, show: Callable[[int], object]) -> None:
        super().__init__()
        self._show = show
        self._done: dict[str, int] = {}

    def write(self, text: str) -> int:
        if line := re.match(r"Chain \[(\d+)\] Iteration: +(\d+)", text):
            self._done[line[1]] = int(line[2])
            self._show(sum(self._done.values()))
        return len(text)
