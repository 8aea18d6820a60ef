"""The posterior summary table."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from bridge.arguments import check_flag
from bridge.arrays import Floats, keep_freed_memory
from bridge.errors import InputError
from bridge.result import diagnostics
from bridge.result.columns import Columns

# Blocks of this many draws stay in the processor's cache, and bound the memory that a summary takes.
_BLOCK_DRAWS = 200_000
MAD_TO_SD = 1.4826


def interval_tails(prob: float) -> tuple[float, float]:
    if isinstance(prob, str) or not 0 < prob < 1:
        raise InputError(f"prob must lie between 0 and 1, such as 0.95, not {prob!r}.")
    return (1 - prob) / 2, (1 + prob) / 2


@np.errstate(all="ignore")
def centre_and_spread(draws: Floats, robust: bool) -> tuple[Floats, Floats]:
    check_flag("robust", robust)
    flat = diagnostics.pooled(draws)
    if not robust:
        return flat.mean(axis=1), diagnostics.standard_deviation(draws)
    median = np.median(flat, axis=1)
    return median, MAD_TO_SD * np.median(np.abs(flat - median[:, None]), axis=1)


def summarise(columns: Columns, prob: float = 0.95, robust: bool = False) -> pd.DataFrame:
    lower, upper = interval_tails(prob)
    headings = ["median", "mad"] if robust else ["mean", "sd"]
    headings += [f"{100 * lower:g}%", "50%", f"{100 * upper:g}%", "mcse", "ess_bulk", "ess_tail", "rhat"]
    step = max(1, _BLOCK_DRAWS // columns.views[0].size) if columns.views else 1

    @np.errstate(all="ignore")
    def block(start: int) -> Floats:
        draws = columns.stack(slice(start, start + step))
        quantiles = np.quantile(np.sort(diagnostics.pooled(draws), axis=1), [lower, 0.5, upper], axis=1)
        error = diagnostics.mcse_quantile(draws, 0.5) if robust else diagnostics.mcse_mean(draws)
        rhat, ess_bulk = diagnostics.rhat_and_ess_bulk(draws)
        tail = diagnostics.ess_tail(draws)
        return np.column_stack([*centre_and_spread(draws, robust), *quantiles, error, ess_bulk, tail, rhat])

    keep_freed_memory()
    # NumPy sorts and transforms without the GIL.
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        blocks = list(threads.map(block, range(0, len(columns.names), step)))
    return pd.DataFrame(np.concatenate(blocks) if blocks else None, columns.names, headings)
