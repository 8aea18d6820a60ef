"""What all plots share. Nothing here changes matplotlib's global style."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bridge.arrays import Array

PANEL = (4.6, 3.2)

# Okabe and Ito's palette, which colour-blind readers can tell apart, then three further hues.
_COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#882255",
    "#999933",
    "#777777",
)


def colour(position: int) -> str:
    return _COLOURS[position % len(_COLOURS)]


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    """The caller's axes, or new ones. pyplot is loaded only for the latter."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def grid(
    figure: Figure | None, rows: int, columns: int, each: tuple[float, float] = PANEL, **sharing: Any
) -> Array:
    """Panels on the caller's figure, or on a new one."""
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(each[0] * columns, each[1] * rows), layout="constrained")
    return np.asarray(figure.subplots(rows, columns, squeeze=False, **sharing))


def literal(text: str) -> str:
    """Users' text as matplotlib must get it, or two dollar signs would start mathematics."""
    return text.replace("$", r"\$")
