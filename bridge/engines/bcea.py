"""The real BCEA, on plain arrays."""

from dataclasses import dataclass

import numpy as np
import psutil

from bridge.arrays import Floats, Integers
from bridge.engines import r
from bridge.errors import UnsupportedError

# Measured with BCEA 2.4.82, which holds several data frames of draws x thresholds x arms.
_BYTES_PER_CELL = 190

_ANALYSE = """
function(eff, cost, k) {
    suppressMessages(loadNamespace("BCEA"))
    he <- BCEA::bcea(eff, cost, ref = 1, k = k)
    by_k <- function(values) t(matrix(values, nrow = length(k)))
    list(icer = as.numeric(he$ICER), eib = by_k(he$eib), ceac = by_k(he$ceac), enb = by_k(colMeans(he$U)),
         evi = as.numeric(he$evi), best = as.integer(he$best))
}
"""


@dataclass(frozen=True)
class BceaRun:
    """Curves are shaped (comparator, k), but `enb` (arm, k). `best` counts the arms from 0."""

    icer: Floats
    eib: Floats
    ceac: Floats
    enb: Floats
    evi: Floats
    best: Integers
    versions: dict[str, str]


def run(effect: Floats, cost: Floats, k: Floats) -> BceaRun:
    """Analyse draws shaped (draw, arm), with the first arm as the reference."""
    needed, free = _BYTES_PER_CELL * effect.size * len(k), psutil.virtual_memory().available
    if needed > free:
        raise UnsupportedError(
            f"BCEA needs about {needed / 1e9:,.0f} GB for {len(effect):,} draws of {effect.shape[1]} arms at "
            f"{len(k):,} thresholds, and {free / 1e9:,.0f} GB is free. Use fewer draws or thresholds, or the "
            "default engine."
        )
    # BCEA's arrays lose a dimension when there is one threshold.
    padded = k if len(k) > 1 else np.array([k[0], 2 * k[0] + 1])
    found = r.call(_ANALYSE, eff=effect, cost=cost, k=padded)
    eib, ceac, enb, evi, best = (found[name][..., : len(k)] for name in ("eib", "ceac", "enb", "evi", "best"))
    return BceaRun(found["icer"], eib, ceac, enb, evi, best - 1, r.versions("BCEA"))
