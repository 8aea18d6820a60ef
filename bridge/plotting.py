"""What all plots share. Nothing here changes matplotlib's global style."""

from matplotlib.axes import Axes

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


def literal(text: str) -> str:
    """Users' text as matplotlib must get it, or two dollar signs would start mathematics."""
    return text.replace("$", r"\$")
