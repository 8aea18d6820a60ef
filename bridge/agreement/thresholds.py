"""Search for the places where a model with thresholds parts from its twin.

Smooth functions that are equal at a few random points are equal everywhere. With `step`, `max` or `rank` they can
part in a small region only, so it has to be looked for.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from bridge.agreement.outputs import PairedOutputs
from bridge.agreement.probing import Probe, Prober
from bridge.arrays import Floats
from bridge.result.density import Point

_COMMENT_OR_BOUND = re.compile(
    r"(?:#|//)[^\n]*|/\*.*?\*/|<-|<\s*(?:lower|upper|offset|multiplier)\s*=[^>]*>", re.DOTALL
)
_THRESHOLD = re.compile(
    r"[<>?]|[=!]=|\bT\s*[\[(]\s*(?!0?\s*,\s*[\])])|\b(?:(?:int_)?step|if|ifelse|while|equals|f?max|f?min|f?abs|fdim|rank"
    r"|order|sort\w*|round|trunc|floor|ceil|to_int|fmod|quantile|logical_\w+|interp\.lin|dinterval|dround"
    r"|uniform\w*)\s*\("
)
_MOST_EXTREMES = 40
_MOST_SEARCHES = 8
_HALVINGS = 20


def has_thresholds(model: str) -> bool:
    """In JAGS or Stan text."""
    return bool(_THRESHOLD.search(_COMMENT_OR_BOUND.sub(" ", model)))


def extremes(points: Sequence[Point]) -> list[int]:
    """The draws at which something recorded is least or greatest; small nodes come first."""
    chosen: dict[int, None] = {}
    for node in sorted(points[0], key=lambda node: np.size(points[0][node])) if points else ():
        values = np.array([np.ravel(point[node])[:_MOST_EXTREMES] for point in points])
        chosen |= dict.fromkeys(np.ravel([values.argmin(axis=0), values.argmax(axis=0)], order="F").tolist())
    return list(chosen)[:_MOST_EXTREMES]


def crossings(prober: Prober, outputs: PairedOutputs, probes: Sequence[Probe]) -> Iterator[Probe]:
    """Points ever closer to where an output jumps. One that jumps elsewhere on the other side is soon unequal."""
    asked = {*outputs.a.density.monitored, *(outputs.a.density.generated or ())}
    values = np.array([outputs.a.vector(probe.a.derived) for probe in probes])
    candidates = []
    for link in outputs.fixed:
        columns = values[:, link.a]
        with np.errstate(invalid="ignore"):
            varies = np.isfinite(columns).all(axis=0) & (np.ptp(columns, axis=0) > 0)
        # Values that repeat, as an indicator's or a capped cost's do, are the sign of a threshold.
        repeats = (np.diff(np.sort(columns, axis=0), axis=0) == 0).any(axis=0)
        cells = sorted(np.flatnonzero(varies), key=lambda cell: not repeats[cell])[:_MOST_SEARCHES]
        candidates += [
            (not repeats[cell], place, link.name not in asked, int(link.a[cell]))
            for place, cell in enumerate(cells)
            if repeats[cell] or link.name in asked
        ]
    for *_, cell in sorted(candidates)[:_MOST_SEARCHES]:
        column = values[:, cell]
        ends = [probes[int(column.argmin())], probes[int(column.argmax())]]
        yield from _bisected(
            prober, outputs, cell, [probe.vector for probe in ends], [column.min(), column.max()]
        )


def _bisected(
    prober: Prober, outputs: PairedOutputs, cell: int, ends: list[Floats], heights: list[float]
) -> Iterator[Probe]:
    """Follow the half in which the cell changes more, until it proves to be smooth."""
    is_count = np.all([end == np.round(end) for end in ends], axis=0)
    whole = heights[1] - heights[0]
    for _ in range(_HALVINGS):
        # Not quite the middle, so that no point lands on a threshold by symmetry.
        middle = prober.at(np.where(is_count, ends[0], 0.49 * ends[0] + 0.51 * ends[1]), "threshold")
        if not middle.is_finite:
            return
        yield middle
        height = outputs.a.vector(middle.a.derived)[cell]
        nearer = int(abs(height - heights[0]) > abs(height - heights[1]))
        ends[nearer], heights[nearer] = middle.vector, height
        if not abs(heights[1] - heights[0]) > whole / 100:
            return
