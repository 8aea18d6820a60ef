"""Conditional effects: the expected response along one or two predictors, with the others held typical."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bridge.arguments import as_list
from bridge.arrays import Floats
from bridge.errors import InputError, suggestion
from bridge.formula.model import Model, addition_variables
from bridge.formula.names import label
from bridge.plotting import axes, colour, literal
from bridge.result.summary import centre_and_spread, interval_tails
from bridge.syntax.tree import Call, Name, walk

_RESOLUTION = 100
_FACTOR_CALLS = ("factor", "ordered", "as.factor", "as.ordered")


class ConditionalEffects(dict[str, pd.DataFrame]):
    """A table for each effect, with brms's columns `estimate__`, `se__`, `lower__` and `upper__`."""

    def plot(self, effect: str | None = None, ax: Axes | None = None) -> Axes:
        """One effect; by default, the first."""
        effect = next(iter(self)) if effect is None else effect
        if effect not in self:
            raise InputError(f"There is no effect '{effect}'.{suggestion(effect, self)}")
        table, ax = self[effect], axes(ax)
        along, *by = effect.split(":") + ["cats__"] * ("cats__" in table)
        groups = list(table.groupby(by, sort=False)) if by else [((), table)]
        for position, (key, rows) in enumerate(groups):
            name = literal(", ".join(f"{k:.3g}" if isinstance(k, float) else str(k) for k in key))
            if rows[along].dtype.kind == "f" and len(rows) == _RESOLUTION:
                ax.plot(rows[along], rows["estimate__"], color=colour(position), label=name)
                ax.fill_between(
                    rows[along], rows["lower__"], rows["upper__"], color=colour(position), alpha=0.2, lw=0
                )
            else:
                places = np.arange(len(rows)) + (position - (len(groups) - 1) / 2) * 0.5 / len(groups)
                ax.vlines(places, rows["lower__"], rows["upper__"], color=colour(position))
                ax.plot(places, rows["estimate__"], "o", color=colour(position), label=name)
                ax.set_xticks(range(len(rows)), [literal(str(value)) for value in rows[along]])
        ax.margins(x=0 if table[along].dtype.kind == "f" and table[along].nunique() == _RESOLUTION else 0.15)
        ax.set(xlabel=literal(along), ylabel=literal(table.attrs["response"]))
        if by:
            ax.legend(
                title=literal(", ".join(by).replace("cats__", "category")),
                frameon=False,
                loc="upper left",
                bbox_to_anchor=(1, 1),
            )
        return ax


def conditional_effects(
    model: Model,
    expect: Callable[[pd.DataFrame], Floats],
    effects: str | Sequence[str] | None,
    conditions: Mapping[str, Any],
    prob: float,
    robust: bool,
) -> ConditionalEffects:
    columns = model.table.columns
    terms = [term for linear in model.formula.linear.values() for term in linear.terms.terms]
    nodes = [part for term in terms for node in term for part in walk(node)]
    factors = {
        label(n.arguments[0].value) for n in nodes if isinstance(n, Call) and n.function in _FACTOR_CALLS
    }
    levels = {
        name: pd.Series(column.to_pandas()).iloc[np.unique(column.values, return_index=True)[1]].tolist()
        for name, column in columns.items()
        if column.kind != "number" or name in factors
    }
    typical = {
        name: levels[name][0] if name in levels else np.nanmean(c.values) for name, c in columns.items()
    }
    # As in brms, the response is that of one trial, or of one unit of exposure.
    typical |= {
        node.name: 1
        for node in addition_variables(model.formula, ("trials", "rate"))
        if isinstance(node, Name)
    }
    if effects is None:
        named = (
            dict.fromkeys(
                p.name for node in term for p in walk(node) if isinstance(p, Name) and p.name in columns
            )
            for term in terms
        )
        effects = list(dict.fromkeys(":".join(names) for names in named if 1 <= len(names) <= 2))
    found = ConditionalEffects()
    for effect in as_list(effects):
        names = effect.split(":")
        for name in (name for name in (*names, *conditions) if name not in columns):
            raise InputError(f"The model has no variable '{name}'.{suggestion(name, columns)}")
        names.sort(key=lambda name: name in levels)  # a number goes along the axis
        grids = [
            levels.get(name) or _grid(columns[name].values, position) for position, name in enumerate(names)
        ]
        frame = pd.DataFrame(
            [
                typical | dict(conditions) | dict(zip(names, row, strict=True))
                for row in itertools.product(*grids)
            ]
        )
        found[":".join(names)] = _summarised(frame, expect(frame), model, prob, robust)
    if not found:
        raise InputError("The model has no predictor whose effect could be shown.")
    return found


def _grid(values: Floats, position: int) -> list[float]:
    if position == 0:
        return list(np.linspace(values.min(), values.max(), _RESOLUTION))
    return list(values.mean() + values.std(ddof=1) * np.array([-1, 0, 1]))


def _summarised(frame: pd.DataFrame, draws: Floats, model: Model, prob: float, robust: bool) -> pd.DataFrame:
    response = label(model.formula.response)
    if draws.ndim == 3:
        categories = np.tile(model.outcome.levels, len(frame))
        frame, response = (
            frame.loc[frame.index.repeat(draws.shape[2])].assign(cats__=categories),
            "probability",
        )
    flat = draws.reshape(len(draws), -1).T
    centre, spread = centre_and_spread(flat[:, None], robust)
    lower, upper = np.quantile(flat, interval_tails(prob), axis=1)
    table = frame.reset_index(drop=True).assign(estimate__=centre, se__=spread, lower__=lower, upper__=upper)
    table.attrs["response"] = response
    return table
