"""Pictures of priors, posteriors and the clinical probabilities that follow from them."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from bridge.arrays import Array, Floats
from bridge.errors import InputError
from bridge.plotting import axes, colour, literal
from bridge.trials.distributions import Distribution
from bridge.trials.measures import MEASURES, Measure
from bridge.trials.question import Question
from bridge.trials.wording import percent, with_interval

if TYPE_CHECKING:
    from bridge.trials.effect import Effect
    from bridge.trials.priors import Prior

_RULE: dict[str, Any] = {"color": "0.35", "linewidth": 0.9}
_MOST_PANELS = 24


class _Ridge(NamedTuple):
    label: str
    distribution: Distribution
    colour: str
    has_interval: bool = True


def _limits(distributions: Sequence[Distribution], measure: Measure) -> tuple[float, float]:
    """A range that shows each distribution's centre, and all of those that are not far wider than the rest."""
    lower, median, upper = np.array([each.quantile([0.004, 0.5, 0.996]) for each in distributions]).T
    most = 1.2 * np.quantile(upper - lower, 0.5, method="lower")
    vague = upper - lower > 8 * most
    ends = [*np.maximum(lower, median - most)[~vague], *np.minimum(upper, median + most)[~vague]]
    ends += [] if measure.code == "proportion" else [0]
    margin, furthest = 0.04 * np.ptp(ends), np.inf if measure.is_difference else 30
    return max(min(ends) - margin, -furthest), min(max(ends) + margin, furthest)


def _effect_axis(ax: Axes, measure: Measure, limits: tuple[float, float], label: str | None = None) -> None:
    lower, upper = measure.reported(limits).tolist()
    ticks = 7 if ax.bbox.width / ax.figure.dpi > 3 else 4  # a narrow panel has no room for more labels
    if not measure.is_difference:
        ax.set_xscale("log" if measure.is_ratio else "logit")
        if limits[1] - limits[0] < 1.3:
            ax.xaxis.set_major_locator(ticker.MaxNLocator(4))
        elif not measure.is_ratio:
            ax.xaxis.set_major_locator(ticker.LogitLocator(nbins=ticks))
        else:
            # Whole powers, so that no effect always has its label.
            width = limits[1] - limits[0]
            step = next(
                (s for s in np.log([2, 4]) if width / s <= ticks),
                np.log(10) * np.ceil(width / ticks / np.log(10)),
            )
            ax.set_xticks(np.exp(step * np.arange(np.ceil(limits[0] / step), limits[1] / step)))
        ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:.6g}"))
        ax.xaxis.set_minor_locator(ticker.NullLocator())
    ax.set_xlim(lower, upper)
    ax.set_xlabel(label or measure.words.capitalize())


def _ridges(ax: Axes, ridges: Sequence[_Ridge], measure: Measure, limits: tuple[float, float]) -> None:
    """Densities of the analysis scale, all to one height scale, each over its median and 95% interval."""
    centres = np.concatenate(
        [ridge.distribution.quantile(np.linspace(0.001, 0.999, 60)) for ridge in ridges[:9]]
    )
    x = np.unique(np.clip([*np.linspace(*limits, 400), *centres], *limits))
    heights = [ridge.distribution.pdf(x) for ridge in ridges]
    tallest = max(float(height.max()) for height in heights)
    for row, (ridge, height) in enumerate(zip(ridges, heights, strict=True)):
        top = 0.82 * height / tallest - row
        ax.fill_between(measure.reported(x), -row, top, color=ridge.colour, alpha=0.55, linewidth=0)
        if ridge.has_interval:
            beyond_view = np.array(limits) + np.array([-0.1, 0.1]) * np.ptp(limits)
            marks = measure.reported(np.clip(ridge.distribution.quantile([0.025, 0.5, 0.975]), *beyond_view))
            ax.plot(marks, [-row] * 3, "-ok", markevery=[1], markersize=4, linewidth=1.4)
    if measure.code != "proportion":
        ax.axvline(float(measure.reported(0)), linestyle="--", **_RULE)
    ax.set_yticks(-np.arange(len(ridges)), [literal(ridge.label) for ridge in ridges])
    ax.set_ylim(0.75 - len(ridges), 0.95)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    _effect_axis(ax, measure, limits)


def _labelled_ridges(ridges: Sequence[_Ridge], measure: Measure, ax: Axes | None) -> Axes:
    ax = axes(ax, (7.4, 1.6 + 0.55 * len(ridges) if len(ridges) < 12 else 4.6 + 0.3 * len(ridges)))
    _ridges(ax, ridges, measure, _limits([ridge.distribution for ridge in ridges], measure))
    for row, ridge in enumerate(ridges):
        if ridge.has_interval:
            text = with_interval(*measure.reported(ridge.distribution.quantile([0.5, 0.025, 0.975])))
            ax.text(1.02, -row, text, transform=ax.get_yaxis_transform(), va="center", fontsize="small")
    ax.text(
        1.02, 1, "Median (95% interval)", transform=ax.transAxes, va="top", fontsize="small", weight="bold"
    )
    return ax


def forest(
    rows: Sequence[tuple[str, Distribution]], studies: int, measure: Measure, ax: Axes | None = None
) -> Axes:
    """The first `studies` rows are studies, and those after them get colours of their own."""
    ridges = [
        _Ridge(name if row < studies else name.capitalize(), distribution, colour(max(0, row - studies + 1)))
        for row, (name, distribution) in enumerate(rows)
    ]
    return _labelled_ridges(ridges, measure, ax)


def prior_densities(priors: Mapping[str, Prior], measure: Measure | None, ax: Axes | None) -> Axes:
    ridges = [
        _Ridge(name, prior.mixture.grid, colour(row)) for row, (name, prior) in enumerate(priors.items())
    ]
    ax = _labelled_ridges(ridges, measure or MEASURES["difference"], ax)
    if measure is None:
        ax.set_xlabel("Effect, on the analysis scale")
    return ax


def _stages(effect: Effect) -> list[_Ridge]:
    ridges = [_Ridge("Prior", effect.prior.mixture.grid, colour(1))] if effect.prior else []
    if effect.likelihood:
        data = effect.likelihood()
        ridges.append(_Ridge("Likelihood", data.shape, colour(2), not data.one_sided))
    return [*ridges, _Ridge("Posterior", effect.distribution, colour(0))]


def update(effect: Effect, ax: Axes | None) -> Axes:
    return _labelled_ridges(_stages(effect), effect.question.measure, ax)


def prior_panels(effects: Sequence[Effect], ax: Sequence[Axes] | Array | Axes | None = None) -> Array:
    """Prior, likelihood and posterior side by side for several priors, on one range."""
    if not 1 <= len(effects) <= _MOST_PANELS:
        raise InputError(f"Name from 1 to {_MOST_PANELS} priors to draw, not {len(effects)}.")
    if ax is None:
        from matplotlib import pyplot

        rows, columns, size = panel_layout(len(effects))
        figure = pyplot.figure(figsize=size, layout="constrained")
        ax = [figure.add_subplot(rows, columns, position + 1) for position in range(len(effects))]
    elif isinstance(ax, Axes) and len(effects) > 1 and (place := ax.get_subplotspec()):
        whole, cells = ax.figure, place.subgridspec(*panel_layout(len(effects))[:2])
        ax.remove()
        ax = [whole.add_subplot(cells[position]) for position in range(len(effects))]
    panels = np.ravel(np.asarray(ax, dtype=object))
    if len(panels) != len(effects):
        raise InputError(f"ax must hold one axes for each of the {len(effects)} priors, not {len(panels)}.")
    stages, measure = list(map(_stages, effects)), effects[0].question.measure
    limits = _limits([ridge.distribution for ridges in stages for ridge in ridges], measure)
    for panel, effect, ridges in zip(panels, effects, stages, strict=True):
        _ridges(axes(panel), ridges, measure, limits)
        name = literal(textwrap.fill(effect.name, 28))
        panel.set_title(f"{name}\nP(benefit) {percent(effect.prob_benefit())}", fontsize="medium")
        place = panel.get_subplotspec()
        panel.tick_params(labelleft=place is None or place.is_first_col())
    return panels


def panel_layout(count: int) -> tuple[int, int, tuple[float, float]]:
    """Rows, columns and the figure's size."""
    rows = -(-count // 4)
    columns = -(-count // rows)
    return rows, columns, (1.2 + 2.5 * columns, 3.6 * rows)


def _probability_axes(ax: Axes | None, question: Question, gains: Floats) -> Axes:
    ax, change = axes(ax), "reduction" if question.better == "lower" else "increase"
    ax.set(xlim=(100 * gains.min(), 100 * gains.max()), ylim=(0, 1))
    ax.set(xlabel=f"Absolute risk {change} (percentage points)", ylabel=f"Probability of a larger {change}")
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    if question.mcid is not None:
        ax.axvline(100 * question.mcid, linestyle="--", **_RULE)
    return ax


def risk_reduction(effect: Effect, ax: Axes | None, baseline_risk: float | None = None) -> Axes:
    effect = effect.given(baseline_risk=baseline_risk)
    question = effect.question
    largest = effect.risk_reduction(prob=0.9998)["upper"]
    gains = np.linspace(0, min(max(largest, 1.5 * (question.mcid or 0)) or 0.01, 0.9999), 201)
    chances = effect.prob_reduction_beyond(gains)
    ax = _probability_axes(ax, question, gains)
    ax.fill_between(100 * gains, chances, color=colour(0), alpha=0.3, linewidth=0)
    ax.plot(100 * gains, chances, color=colour(0))
    marks = [(0.0, "Any benefit", effect.prob_benefit())]
    marks += [(question.mcid, "Important benefit", effect.prob_important_benefit())] if question.mcid else []
    for gain, label, chance in marks:
        ax.plot(100 * gain, chance, "o", color=colour(0), clip_on=False)
        ax.annotate(f"{label}: {percent(chance)}", (100 * gain, chance), (7, 5), textcoords="offset points")
    if question.baseline_risk is not None:
        ax.set_title(f"Baseline risk {100 * question.baseline_risk:.3g}%", loc="right", fontsize="medium")
    return ax


def baseline_risks(
    effect: Effect,
    ax: Axes | None,
    baseline_risks: ArrayLike | None = None,
    differences: ArrayLike | None = None,
) -> Axes:
    if differences is None:
        differences = np.linspace(0, effect.question.grid(baseline_risks, None)[1].max(), 201)
    grid = effect.risk_grid(baseline_risks, differences)
    gains = grid.index.to_numpy()
    ax = _probability_axes(ax, effect.question, gains)
    shades = colormaps["viridis"](np.linspace(0.9, 0, grid.shape[1]))
    for risk, chances, shade in zip(grid.columns.to_numpy(), grid.to_numpy().T, shades, strict=True):
        ax.plot(100 * gains, chances, color=shade, label=f"{100 * risk:.3g}%")
    ax.legend(title="Baseline risk", frameon=False, ncols=2, fontsize="small")
    return ax


def sensitivity(
    effect: Effect,
    ax: Axes | None,
    means: ArrayLike | None = None,
    sds: ArrayLike | None = None,
    claim: str = "benefit",
) -> Axes:
    table, measure = (
        effect.sensitivity(means, sds, claim).sort_index().sort_index(axis=1),
        effect.question.measure,
    )
    if min(table.shape) < 2:
        raise InputError("A heat map needs at least two means and two sds.")
    across, down = table.columns.to_numpy(), table.index.to_numpy()
    x, chances, ax = measure.reported(across), table.to_numpy(), axes(ax)
    shading = ax.contourf(x, down, np.clip(chances, 0, 1), np.linspace(0, 1, 21), cmap="RdBu")
    lines = ax.contour(x, down, chances, [0.05, 0.5, 0.8, 0.95], colors="black", linewidths=0.8)
    ax.set_yscale("log")
    _effect_axis(ax, measure, (across[0], across[-1]), f"Centre of the prior ({measure.words})")
    ax.set_ylabel(f"Prior sd ({measure.analysis_words})")
    ax.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if down[-1] < 1e3 * down[0] else (1,)))
    ax.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    ax.yaxis.set_minor_locator(ticker.NullLocator())
    for label in ax.clabel(lines, fmt=lambda level: f"{level:.0%}", fontsize="small", inline=False):
        label.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": 1})
    ax.figure.colorbar(
        shading,
        ax=ax,
        label=f"Probability of {claim}",
        format=ticker.PercentFormatter(1, 0),
        ticks=np.linspace(0, 1, 6),
    )
    return ax


EFFECT_PLOTS: dict[str, Callable[..., Axes]] = {
    "update": update,
    "risk_reduction": risk_reduction,
    "baseline_risks": baseline_risks,
    "sensitivity": sensitivity,
}
