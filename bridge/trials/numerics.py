"""Interpolation and quadrature for log densities whose place and width are known only roughly."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bridge.arrays import Booleans, Floats

type LogDensity = Callable[[Floats], Floats]

_STENCIL = 6  # nodes that each piece of an interpolant passes through
_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(6)
_LANDMARK_STEPS = np.array([-400.0, -90, -27, -9, -3, -1, 0, 1, 3, 9, 27, 90, 400])
_PANEL_GROWTH = 2.2
_REACH = 1000  # in widths; a Student t on 3 degrees of freedom has 2e-9 of its mass beyond
_MOST_ZOOMS = 40
_MOST_NODES = 3000


class Landmark(NamedTuple):
    """A place where a function may change quickly, and the distance over which it does."""

    centre: float
    width: float

    def points(self, step: float, reach: float) -> Floats:
        """Points `step` widths apart at the centre, spreading geometrically to sinh(reach) widths."""
        count = round(reach / step)
        return self.centre + self.width * np.sinh(step * np.arange(-count, count + 1))


class Interpolant:
    """Piecewise quintics through a smooth log density, which is taken as zero density beyond its nodes.

    `y` may have several rows. Each is then evaluated at the same row of the argument. Without
    `is_capped`, the curve is linear in `y`, and may rise above the nodes on both sides of it.
    """

    def __init__(self, x: Floats, y: Floats, is_capped: bool = True) -> None:
        self.x = x
        first = np.clip(np.arange(len(x) - 1) - _STENCIL // 2 + 1, 0, len(x) - _STENCIL)
        # Newton's divided differences, then each piece re-expanded about its own left end.
        differences = [y]
        for order in range(1, _STENCIL):
            differences.append(np.diff(differences[-1]) / (x[order:] - x[:-order]))
        powers = np.zeros((_STENCIL, *y.shape[:-1], len(first)))
        for order in reversed(range(_STENCIL)):
            raised = np.concatenate([differences[order][None, ..., first], powers[:-1]])
            powers = raised + powers * (x[:-1] - x[first + order])
        self._powers = powers.reshape(_STENCIL, -1)
        self._row_starts = len(first) * np.arange(len(y))[:, None] if y.ndim > 1 else 0
        # Far out, where values are huge and rough, a polynomial could swing up into a false peak.
        self._ceiling = np.where(
            beside_peak(y) | (not is_capped), np.inf, np.maximum(y[..., :-1], y[..., 1:])
        ).ravel()

    def __call__(self, at: Floats) -> Floats:
        piece = np.searchsorted(self.x[1:-1], at)
        offset, piece = at - self.x[piece], piece + self._row_starts
        value = self._powers[-1][piece]
        for coefficients in self._powers[-2::-1]:
            value *= offset
            value += coefficients[piece]
        inside = (at >= self.x[0]) & (at <= self.x[-1])
        return np.where(inside, np.minimum(value, self._ceiling[piece]), -np.inf)

    def slopes(self) -> Floats:
        """At every node but the last."""
        return np.asarray(self._powers[1])


def interpolate(log_f: LogDensity, x: Floats, tolerance: float = 1e-5, halvings: int = 10) -> Interpolant:
    """Stand in for a costly function, halving the gaps between nodes until their middles are predicted well.

    The error allowed grows with the root of the depth below the top, which is the number of standard errors
    from the estimate. A prior can drag the posterior there, but then only the slope matters.
    """
    y = log_f(x)
    gaps = np.arange(len(x) - 1)
    for _ in range(halvings):
        middles = (x[gaps] + x[gaps + 1]) / 2
        predicted, found = Interpolant(x, y)(middles), log_f(middles)
        x, y = np.insert(x, gaps + 1, middles), np.insert(y, gaps + 1, found)
        depth = y.max() - found
        allowed = tolerance * (1 + np.sqrt(depth)) + 1e-11 * np.abs(found)
        missed = (gaps + np.arange(len(gaps)))[np.abs(predicted - found) > allowed]
        gaps = np.union1d(missed, missed + 1)
        if not len(gaps) or len(x) > _MOST_NODES:
            break
    return Interpolant(x, y)


def beside_peak(y: Floats) -> Booleans:
    """For each gap between values, whether either end is a local maximum."""
    rises, edge = y[..., 1:] > y[..., :-1], np.ones_like(y[..., :1], dtype=bool)
    peak = np.concatenate([edge, rises], axis=-1) & np.concatenate([~rises, edge], axis=-1)
    return np.asarray(peak[..., :-1] | peak[..., 1:])


def log_sum_exp(values: Floats) -> Floats:
    """Along the last axis."""
    top = np.nan_to_num(values.max(axis=-1), neginf=0.0)
    with np.errstate(divide="ignore"):
        return np.asarray(top + np.log(np.exp(values - top[..., None]).sum(axis=-1)))


def softplus(x: Floats) -> Floats:
    """log(1 + exp(x)), several times faster than np.logaddexp."""
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(np.maximum(-np.abs(x), -700.0))))


def panel_edges(
    log_f: LogDensity, centres: Sequence[Floats | float], widths: Sequence[Floats | float], finest: float
) -> Floats:
    """Cut the line into panels for many integrands at once, one per row.

    Panels are short at each landmark and at the integrand's mode, and grow away from them. The mode matters
    when a prior is far from the data, as it then lies near neither. `finest` bounds its width from below.
    """
    marks = [
        np.reshape(centre, (-1, 1)) + np.reshape(width, (-1, 1)) * _LANDMARK_STEPS
        for centre, width in zip(centres, widths, strict=True)
    ]
    coarse = np.hstack(np.broadcast_arrays(*marks))
    widest = max(float(np.max(width)) for width in widths)
    count = int(np.log(_REACH * widest / finest) / np.log(_PANEL_GROWTH)) + 2
    steps = finest * _PANEL_GROWTH ** np.arange(count)
    about_mode = _mode(log_f, coarse, finest) + np.concatenate([-steps, [0], steps])
    return np.sort(np.hstack([coarse, about_mode]), axis=1)


def _mode(log_f: LogDensity, points: Floats, tolerance: float) -> Floats:
    for _ in range(_MOST_ZOOMS):
        best = np.take_along_axis(points, log_f(points).argmax(axis=1)[:, None], axis=1)
        below = np.where(points < best - tolerance / 8, points, points.min(axis=1, keepdims=True)).max(axis=1)
        above = np.where(points > best + tolerance / 8, points, points.max(axis=1, keepdims=True)).min(axis=1)
        if (above - below).max() < 2 * tolerance:
            break
        points = np.linspace(below, above, 9, axis=1)
    return best


def log_panel_masses(log_f: LogDensity, edges: Floats) -> Floats:
    """The log of the integral over each panel of each row, by Gauss-Legendre."""
    half = np.diff(edges, axis=1)[:, :, None] / 2
    nodes = edges[:, :-1, None] + half * (1 + _GAUSS_NODES)
    values = log_f(nodes.reshape(len(edges), -1))
    top = np.nan_to_num(values.max(axis=1, keepdims=True), neginf=0.0)
    heights = np.exp(np.maximum(values - top, -700)).reshape(nodes.shape)
    with np.errstate(divide="ignore"):
        return np.asarray(top + np.log(heights @ _GAUSS_WEIGHTS * half[:, :, 0]))


def panel_quantiles(log_f: LogDensity, edges: Floats, levels: Floats, cuts: int = 8) -> Floats:
    """The quantiles of each row's integrand."""
    inner = edges[:, :-1, None] + np.diff(edges, axis=1)[:, :, None] * np.arange(cuts) / cuts
    points = inner.reshape(len(edges), -1)
    return row_quantiles(points, log_f(points), levels)


def row_quantiles(x: Floats, y: Floats, levels: Floats) -> Floats:
    """For each row, the quantiles of the density whose log is `y` at `x` and linear in between."""
    y = np.maximum(y - y.max(axis=1, keepdims=True), -300)
    rise = np.diff(y, axis=1)
    rise[np.abs(rise) < 1e-9] = 1e-9
    widths = np.diff(x, axis=1)
    masses = widths * np.exp(y[:, :-1]) * np.expm1(rise) / rise
    cumulative = np.cumsum(masses, axis=1)
    wanted = levels * cumulative[:, -1:]
    # One search serves all rows, once each is scaled to end at 1 and raised above the one before.
    rows = np.arange(len(x))[:, None]
    stacked = np.searchsorted((cumulative / cumulative[:, -1:] + 2 * rows).ravel(), levels + 2 * rows)
    step = stacked - rows * masses.shape[1]
    start, width, mass, end, slope = (
        np.take_along_axis(values, step, axis=1) for values in (x, widths, masses, cumulative, rise)
    )
    share = np.clip(1 - (end - wanted) / mass, 0, 1 - 1e-15)
    return np.asarray(start + width * np.log1p(share * np.expm1(slope)) / slope)
