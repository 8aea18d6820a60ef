"""Calls to stanli's C interface, for what its Python one holds back.

`Model.sample` drops the unconstrained draws, and draws the transformed data afresh from each call's seed. The
structures below are those of the one minor version that is pinned.
"""

import ctypes
import json
import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.errors import EngineError

_MESSAGE_BYTES = 4096


class Chains(NamedTuple):
    positions: Floats  # (chain, draw, coordinate), unconstrained
    stats: dict[str, Floats]  # (chain, draw), under Stan's names
    rows: Floats  # (chain, draw, column); all NaN where the generated quantities failed


def sample(
    model: Any,
    *,
    chains: int,
    seed: int,
    warmup: int,
    samples: int,
    thin: int = 1,
    delta: float = 0.8,
    max_depth: int = 10,
    inits: Floats | None = None,
    metric: str = "diag_e",
    inv_metric: Floats | None = None,
    step_size: float | None = None,
    parallel_chains: int | None = None,
    save_warmup: bool = False,
    with_rows: bool = True,
    report: Callable[[int], object] | None = None,
) -> Chains:
    """NUTS. `inits` and `inv_metric` have a leading axis of chains; `report` gets the iterations done in all."""
    import stanli

    library, pointer, size = stanli._lib, stanli._dptr, model.n_unconstrained
    options, adaptation = stanli._SampleOpts(), stanli._MetricOpts()
    library.stanli_sample_opts_init(ctypes.byref(options))
    library.stanli_metric_opts_init(ctypes.byref(adaptation))
    options.seed, options.chains, options.thin = seed, chains, thin
    options.warmup, options.samples, options.save_warmup = warmup, samples, save_warmup
    options.delta, options.max_depth = delta, max_depth
    options.num_threads = parallel_chains or min(chains, os.cpu_count() or 1)
    adaptation.metric, adaptation.adapt_engaged = stanli._METRICS.index(metric), warmup > 0
    adaptation.step_size = stanli._check_step_size(step_size)
    if inits is not None:
        inits = np.ascontiguousarray(np.broadcast_to(inits, (chains, size)), float)
        options.inits = pointer(inits)
    if inv_metric is not None:
        inv_metric = stanli._inv_metric_buffer(inv_metric, metric, chains, size)
        adaptation.inv_metric = pointer(inv_metric)

    count = library.stanli_n_stored_draws(ctypes.byref(options))
    widths = size, len(stanli.SAMPLER_COLUMNS), len(model._column_names()[0]) * with_rows
    positions, stats, rows = (np.empty((chains, count, width)) for width in widths)
    done: dict[int, int] = {}

    def progress(chain: int, iteration: int, *_: object) -> None:
        done[chain] = iteration
        if report:
            report(sum(done.values()))

    message, interrupted = ctypes.create_string_buffer(_MESSAGE_BYTES), ctypes.c_int(0)
    with stanli._InterruptWatch() as watch:
        failed = library.stanli_sample_multi_metric(
            model._m,
            ctypes.byref(options),
            ctypes.byref(adaptation),
            max(1, (warmup + samples) // 100) if report else 0,
            pointer(positions),
            pointer(stats),
            pointer(rows) if with_rows else None,
            stanli._SampleProgressCallback(progress) if report else stanli._SampleProgressCallback(),
            None,
            watch.poll,
            None,
            ctypes.byref(interrupted),
            (stanli._SampleReport * chains)(),
            message,
            len(message),
        )
    if interrupted.value or watch.tripped:
        watch.raise_interrupt()
    if failed:
        raise EngineError(f"Stan could not sample: {message.value.decode(errors='replace')}")
    return Chains(positions, dict(zip(stanli.SAMPLER_COLUMNS, np.moveaxis(stats, 2, 0), strict=True)), rows)


def row(model: Any, position: Floats, width: int, seed: int | None) -> Floats | None:
    """The `width` columns of a draw at `position`, or None where the program raises an error there.

    With no seed, its random numbers follow on from the last call's.
    """
    import stanli

    library, handle = stanli._lib, ctypes.c_void_p(model._m)
    position, values = np.array(position, float).reshape(model.n_unconstrained), np.empty(width)
    if seed is not None:
        library.stanli_wa_seed(handle, ctypes.c_uint32(seed))
    write = library.stanli_wa_row if library.stanli_wa_n_columns(handle) else library.stanli_constrain
    return None if write(handle, stanli._dptr(position), stanli._dptr(values)) else values


def first_error(code: str, document: str, seed: int, positions: Iterable[Floats], width: int) -> str | None:
    """Stan's words for the first failure to write a draw. Only the BridgeStan interface passes them on."""
    import stanli

    library, message = stanli._lib, ctypes.c_char_p()
    said = ctypes.byref(message)
    library.bs_model_construct.restype = library.bs_rng_construct.restype = ctypes.c_void_p
    manifest = {"build_id": stanli.build_id(), "mir": stanli.stan_to_mir(code), "name": "model"}
    data = json.dumps(json.loads(document) | {"__stanli": manifest}).encode()
    model = ctypes.c_void_p(library.bs_model_construct(data, ctypes.c_uint32(seed), said))
    rng = ctypes.c_void_p(library.bs_rng_construct(ctypes.c_uint32(seed), said))
    values = np.empty(width)
    try:
        for position in positions if model and rng else ():
            point = np.array(position, float)
            if library.bs_param_constrain(model, 1, 1, stanli._dptr(point), stanli._dptr(values), rng, said):
                return (message.value or b"").decode(errors="replace").strip()
        return None
    finally:
        library.bs_free_error_msg(message)
        library.bs_rng_destruct(rng)
        library.bs_model_destruct(model)
