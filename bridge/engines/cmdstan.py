"""Sample with CmdStan, the reference Stan engine, through CmdStanPy.

CmdStanPy runs in a worker, so that Ctrl-C can end the compiler and the chains at once.
"""

import hashlib
import logging
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.engines import stan_text
from bridge.engines.availability import missing, require
from bridge.engines.nuts import NutsSettings, StanRun, apart_from_stats, failed_quantities_notes
from bridge.engines.stan import check_memory
from bridge.engines.stan_plan import Plan, plan, stans_own_plan
from bridge.engines.stan_program import (
    Program,
    explain_data_error,
    node_shapes,
    nodes_from_columns,
    stan_values,
)
from bridge.engines.stan_stranding import lies_below, restart_notes, stranded_chains
from bridge.errors import EngineError, MissingEngineError
from bridge.files import cache_folder
from bridge.progress import progress_bar
from bridge.workers.process import kept_worker

# An exception from the sampler's own moves is announced by a line that ends in a colon.
_QUANTITIES_ERROR = re.compile(r"(?<!:\n)^Exception: (?:Exception: )*(.*?)(?: \(in '.*)?$", re.MULTILINE)


def version() -> str | None:
    """CmdStan's version, or None where it or CmdStanPy is not installed."""
    try:
        require("cmdstanpy")
        return kept_worker("CmdStan").call(_version)
    except MissingEngineError:
        return None


def build(code: str, progress: bool | None = False) -> Path:
    """The program's executable, compiled once for each user, content and CmdStan."""
    require("cmdstanpy")
    worker = kept_worker("CmdStan")
    with progress_bar("Compiling with CmdStan", 1, progress) as show:
        return worker.result(worker.submit(_build, code, cache_folder("cmdstan")), lambda: show(0))


def sample(code: str, program: Program | None, data: Mapping[str, Any], settings: NutsSettings) -> StanRun:
    """`program` is the same one in stanli, where that can load it; it finds the starts and the metric."""
    if program is not None:
        check_memory(program, settings, copies=3)
    executable = build(code, settings.progress)
    chosen = stans_own_plan(settings)
    if program is not None:
        chosen = plan(program, data, settings, lambda done: None)
        if chosen.positions is not None:
            settings = replace(settings, inits=tuple(map(program.transform_only.constrain, chosen.positions)))
    values = stan_values(data)
    run = _run(executable, values, settings, chosen)
    if chosen.can_restart and (stranded := _stranded(run, executable, values, settings, chosen)):
        names = stan_text.declared_sizes(code, "parameters").keys() & run.posterior.keys()
        sources = (stranded.get(chain, chain) for chain in range(settings.chains))
        inits = tuple({name: run.posterior[name][chain, -1].copy() for name in names} for chain in sources)
        chosen = chosen.restarting(stranded)
        run = _run(executable, values, replace(settings, inits=inits), chosen)
    return run._replace(notes=restart_notes(chosen.restarted) + run.notes)


def _run(
    executable: Path, data: dict[str, Any], settings: NutsSettings, chosen: Plan, paths_in: Path | None = None
) -> StanRun:
    """With `paths_in`, the unconstrained draws and their gradients are left in that folder."""
    worker = kept_worker("CmdStan")
    total = settings.chains * (chosen.warmup + settings.draws)
    with tempfile.TemporaryDirectory() as scratch, progress_bar("CmdStan", total, settings.progress) as show:
        folder = paths_in or Path(scratch)
        future = worker.submit(_sample, executable, data, settings, chosen, folder, paths_in is not None)
        return worker.result(future, lambda: show(_iterations_done(folder)))


def _stranded(
    run: StanRun, executable: Path, data: dict[str, Any], settings: NutsSettings, chosen: Plan
) -> dict[int, int]:
    heights = np.asarray(run.sample_stats["lp"], float)
    if not lies_below(heights).any():
        return {}
    # Writing the gradients would slow every run, so the rare one that needs them is repeated.
    with tempfile.TemporaryDirectory() as folder:
        _run(executable, data, settings, chosen, Path(folder))

        def path(chain: int, kept: slice) -> tuple[Floats, Floats]:
            (file,) = Path(folder).glob(f"*diagnostic_{chain + 1}.csv")
            table = pd.read_csv(file, comment="#")
            draws, _, gradients = np.hsplit(table.loc[:, ~table.columns.str.endswith("__")].to_numpy(), 3)
            return draws[kept], gradients[kept]

        return stranded_chains(heights, path)


def _consoles(folder: Path) -> list[str]:
    return [file.read_text(errors="replace") for file in sorted(folder.glob("*stdout*.txt"))]


def _iterations_done(folder: Path) -> int:
    return sum(int(["0", *re.findall(r"Iteration: +(\d+)", console)][-1]) for console in _consoles(folder))


def _version() -> str:
    import cmdstanpy

    logging.getLogger("cmdstanpy").disabled = True
    try:
        makefile = Path(cmdstanpy.cmdstan_path(), "makefile").read_text(encoding="utf-8")
    except ValueError:
        raise missing("CmdStan") from None
    return makefile.partition("CMDSTAN_VERSION := ")[2].split()[0]


def _build(code: str, cache: Path) -> Path:
    import cmdstanpy
    from filelock import FileLock

    # An executable links to libraries inside its CmdStan, so the place matters as well as the version.
    identity = "\0".join([code, _version(), cmdstanpy.cmdstan_path(), platform.machine()])
    executable = cache / (
        hashlib.sha256(identity.encode()).hexdigest()[:32] + (".exe" if os.name == "nt" else "")
    )
    with FileLock(executable.with_suffix(".lock")):
        if not executable.exists():
            # Built aside and renamed last, so that an interrupted build is never taken for a whole one.
            folder = executable.with_suffix(".build")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            (source := folder / "model.stan").write_text(code, encoding="utf-8")
            try:
                Path(cmdstanpy.compile_stan_file(source)).replace(executable)
            except (ValueError, RuntimeError) as error:
                raise EngineError(f"CmdStan could not compile the program:\n{str(error)[-3000:]}") from None
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    return executable


def _sample(
    executable: Path,
    data: dict[str, Any],
    settings: NutsSettings,
    chosen: Plan,
    folder: Path,
    with_paths: bool,
) -> StanRun:
    import cmdstanpy

    try:
        fit = cmdstanpy.CmdStanModel(exe_file=executable).sample(
            data,
            chains=settings.chains,
            parallel_chains=settings.cores,
            seed=settings.seed,
            inits=list(settings.inits) if settings.inits else None,
            iter_warmup=chosen.warmup,
            iter_sampling=settings.draws,
            thin=settings.thin,
            max_treedepth=settings.max_treedepth,
            metric=chosen.metric,
            inv_metric=None if chosen.inv_metric is None else list(chosen.inv_metric),
            step_size=chosen.step_size,
            adapt_engaged=chosen.warmup > 0,
            adapt_delta=settings.adapt_delta if chosen.warmup > 0 else None,
            output_dir=folder,
            save_diagnostics=with_paths,
            sig_figs=17,  # its default of 8 would round the draws
            show_progress=False,
            refresh=max(1, (chosen.warmup + settings.draws) // 100),
        )
    except (RuntimeError, ValueError) as error:
        words = str(error).partition("Command and output files")[0].strip()
        raise explain_data_error(words, data) or EngineError(
            f"CmdStan could not sample:\n{words[:2000]}"
        ) from None
    columns = nodes_from_columns(fit.draws().swapaxes(0, 1), node_shapes(list(fit.column_names)))
    nodes, stats = apart_from_stats(columns)
    errors = [error for console in _consoles(folder) for error in _QUANTITIES_ERROR.findall(console)]
    return StanRun(
        nodes,
        stats,
        chosen.record(settings),
        {"CmdStan": _version(), "cmdstanpy": metadata.version("cmdstanpy")},
        failed_quantities_notes(len(errors), stats["lp"].size, next(iter(errors), None)),
    )
