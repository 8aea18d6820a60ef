"""Conditional effects: the expected response along one or two predictors, with the others held typical."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bridge.arguments import as_list, whole_number
from bridge.arrays import Floats
from bridge.data.tables import whole_table
from bridge.errors import InputError, listing, suggestion, warn
from bridge.formula.columns import from_pandas
from bridge.formula.groups import GroupEffect
from bridge.formula.model import Model, addition_variables, term_variables
from bridge.formula.names import label
from bridge.formula.spelling import spelt_as_fitted
from bridge.plotting import axes, colour, literal
from bridge.result.summary import centre_and_spread, interval_tails
from bridge.syntax.tree import Call, Expression, Name, walk

# brms's names for the methods, and the older ones that it still takes.
METHODS = {name: name for name in ("posterior_epred", "posterior_linpred", "posterior_predict")} | {
    "fitted": "posterior_epred",
    "pp_expect": "posterior_epred",
    "predict": "posterior_predict",
}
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
        by += ["cond__"] * (table["cond__"].nunique() > 1)
        is_curve = table.attrs["is_curve"]
        groups = list(table.groupby(by, sort=False)) if by else [((), table)]
        for position, (key, rows) in enumerate(groups):
            name = literal(", ".join(f"{k:.3g}" if isinstance(k, float) else str(k) for k in key))
            if is_curve:
                ax.plot(rows[along], rows["estimate__"], color=colour(position), label=name)
                ax.fill_between(
                    rows[along], rows["lower__"], rows["upper__"], color=colour(position), alpha=0.2, lw=0
                )
            else:
                places = np.arange(len(rows)) + (position - (len(groups) - 1) / 2) * 0.5 / len(groups)
                ax.vlines(places, rows["lower__"], rows["upper__"], color=colour(position))
                ax.plot(places, rows["estimate__"], "o", color=colour(position), label=name)
                ax.set_xticks(range(len(rows)), [literal(str(value)) for value in rows[along]])
        ax.margins(x=0 if is_curve else 0.15)
        ax.set(xlabel=literal(along), ylabel=literal(table.attrs["response"]))
        if by:
            ax.legend(
                title=literal(", ".join(by).replace("cats__", "category").replace("cond__", "condition")),
                frameon=False,
                loc="upper left",
                bbox_to_anchor=(1, 1),
            )
        return ax


class Grids:
    """The rows at which brms evaluates each effect."""

    def __init__(
        self,
        model: Model,
        group_effects: Sequence[GroupEffect],
        conditions: Any,
        int_conditions: Mapping[str, Any],
        resolution: int,
    ) -> None:
        self._columns, self._int_conditions = model.table.columns, int_conditions
        self._resolution = whole_number("resolution", resolution, minimum=2, maximum=10_000)
        population = [linear.terms for linear in model.formula.linear.values()]
        self._terms = [term for terms in population for term in terms.terms]
        varying = [effect.term for effect in group_effects]
        nodes = [
            node for terms in (*population, *(t.terms for t in varying)) for node in term_variables(terms)
        ]
        groupings = self._names(factor for term in varying for factor in term.factors)
        calls = [part for node in nodes for part in walk(node) if isinstance(part, Call)]
        factors = {label(call.arguments[0].value) for call in calls if call.function in _FACTOR_CALLS}
        self._levels = {
            name: pd.Series(column.to_pandas()).iloc[np.unique(column.values, return_index=True)[1]].tolist()
            for name, column in self._columns.items()
            if column.kind != "number" or name in factors or name in groupings
        }
        self._predictors = [*self._names([*nodes, *addition_variables(model.formula)]), *groupings]
        self._trials = self._names(addition_variables(model.formula, ["trials"]))
        # A group that is left missing is a new one.
        typical: dict[str, Any] = dict.fromkeys(groupings, np.nan) | {
            name: self._levels[name][0] if name in self._levels else np.nanmean(self._columns[name].values)
            for name in self._names([*nodes, *addition_variables(model.formula)])
        }
        self._conditions = [typical | dict.fromkeys(self._trials, 1) | row for row in self._rows(conditions)]
        self._check_names(int_conditions, self._predictors, "predictor")
        self._groupings = groupings

    def _names(self, nodes: Iterable[Expression]) -> list[str]:
        parts = (part for node in nodes for part in walk(node))
        return list(dict.fromkeys(p.name for p in parts if isinstance(p, Name) and p.name in self._columns))

    @staticmethod
    def _check_names(names: Iterable[str], known: Sequence[str], kind: str) -> None:
        for name in (name for name in names if name not in known):
            raise InputError(
                f"The model, as re_formula leaves it, has no {kind} '{name}'.{suggestion(name, known)}"
            )

    def _rows(self, conditions: Any) -> list[dict[Any, Any]]:
        if conditions is None or (isinstance(conditions, Mapping) and not conditions):
            return [{"cond__": "1"}]
        table = whole_table(conditions).drop_duplicates()
        self._check_names(table.columns, [*self._columns, "cond__"], "variable")
        if unused := [name for name in table.columns if name not in (*self._predictors, "cond__")]:
            warn(f"conditions has {listing(unused)}, which the model, as re_formula leaves it, does not use.")
        if table.empty:
            raise InputError("conditions has no rows.")
        return [{"cond__": str(place)} | row for place, row in enumerate(table.to_dict("records"), 1)]

    def frames(self, effects: str | Sequence[str] | None) -> dict[str, pd.DataFrame]:
        if effects is None:
            # A number goes along the axis, unless the user has chosen the order.
            chosen = [sorted(self._names(term), key=self._levels.__contains__) for term in self._terms]
            chosen = [names for names in chosen if 1 <= len(names) <= 2]
        else:
            chosen = [[name.strip() for name in effect.split(":")] for effect in as_list(effects)]
        if not chosen:
            raise InputError("The model has no predictor whose effect could be shown.")
        return {":".join(names): self._frame(names) for names in chosen}

    def _frame(self, names: list[str]) -> pd.DataFrame:
        self._check_names(names, self._predictors, "predictor")
        if len(names) > 2 or len(set(names)) < len(names):
            raise InputError(f"'{':'.join(names)}' must name one variable or two. Put others in conditions.")
        points = list(itertools.product(*(self._values(name, name == names[0]) for name in names)))
        frame = pd.DataFrame(
            [row | dict(zip(names, point, strict=True)) for row in self._conditions for point in points]
        )
        for name in self._groupings:
            self._check_groups(name, frame[name])
        frame.attrs["is_curve"] = names[0] not in self._levels
        return frame

    def _check_groups(self, name: str, given: pd.Series[Any]) -> None:
        """brms takes a misspelt group for a new one."""
        fitted = self._columns[name].as_factor().levels
        for level in spelt_as_fitted(name, from_pandas(name, given).as_factor(), fitted).levels:
            if level not in fitted:
                raise InputError(
                    f"{name} has no level '{level}'. For a new group, leave {name} out or missing."
                    + suggestion(level, fitted)
                )

    def _values(self, name: str, is_first: bool) -> list[Any]:
        values = self._columns[name].values
        if name in self._int_conditions:
            given = self._int_conditions[name]
            given = given(pd.Series(self._columns[name].to_pandas())) if callable(given) else given
            distinct = list(dict.fromkeys(np.ravel(given).tolist()))
            return distinct if name in self._levels else sorted(distinct)
        if name in self._levels:
            return list(self._levels[name])
        if name in self._trials:  # which stay whole
            if is_first:
                return list(np.arange(values.min(), values.max() + 1))
            centre, spread = centre_and_spread(values[None, None], robust=True)
            return list(np.unique(np.round(centre + spread * np.array([-1, 0, 1]))))
        if is_first:
            return list(np.linspace(values.min(), values.max(), self._resolution))
        return list(values.mean() + values.std(ddof=1) * np.array([-1, 0, 1]))


def summarised(
    frame: pd.DataFrame, draws: Floats, model: Model, dpar: str | None, prob: float, robust: bool
) -> pd.DataFrame:
    response = dpar or label(model.formula.response)
    if draws.ndim == 3:
        frame, response = (
            pd.concat([frame.assign(cats__=level) for level in model.outcome.levels]),
            "probability",
        )
    flat = draws.T.reshape(-1, len(draws))
    centre, spread = centre_and_spread(flat[:, None], robust)
    lower, upper = np.quantile(flat, interval_tails(prob), axis=1)
    table = frame.reset_index(drop=True).assign(estimate__=centre, se__=spread, lower__=lower, upper__=upper)
    table.attrs["response"] = response
    return table
