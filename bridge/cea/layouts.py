"""Find the draws in a table: long (a row for each draw and arm) or wide (columns such as cost_A)."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bridge.arguments import check_choice
from bridge.arrays import Floats
from bridge.cea.arms import Interventions, check_distinct, folded, matching_order, mismatch
from bridge.cea.false_arms import INCREMENT
from bridge.data.counters import counts_rows
from bridge.data.levels import label_of
from bridge.data.tables import find_column
from bridge.errors import InputError, listing, warn

# The usual headings, as patterns. A later one is tried only if no earlier one is found.
_USUAL = {
    "effect": ["(total[ _.]?)?(effects?|effectiveness|eff|qalys?)", "mu[_.]e|e"],
    "cost": ["(total[ _.]?)?costs?", "mu[_.]c|c"],
    "arm": ["interventions?|arms?|strateg(y|ies)|treatments?|trt|options?", "group|comparator"],
    "sim": [
        r"\.?(sims?|simulation|draw|iteration|iter|sample|run|replicate|chain|id)([ _.]?(id|no|number))?"
    ],
}
_UNIT = r"( ?\(([£$€]|gbp|usd|eur|qalys?)\))?"


@dataclass(frozen=True)
class Found:
    """Unchecked draws shaped (draw, arm), with whatever the input said of them."""

    effect: Floats
    cost: Floats
    labels: list[str] | None = None
    ordered: bool = True  # whether the order of the arms means anything
    ids: pd.Index | None = None
    parameters: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()


class _Headings:
    def __init__(self, table: pd.DataFrame, given: Mapping[str, str] | None) -> None:
        for role in given or {}:
            check_choice("columns", role, list(_USUAL))
        self._table, self._given = table, dict(given or {})

    def _patterns(self, role: str) -> list[str]:
        return [re.escape(self._given[role].strip())] if role in self._given else _USUAL[role]

    def is_given(self, role: str) -> bool:
        return role in self._given

    def whole(self, role: str) -> list[str]:
        """The columns whose whole name says that they hold `role`."""
        for pattern in self._patterns(role):
            wanted = re.compile(f"({pattern}){_UNIT}", re.IGNORECASE)
            if names := [name for name in self._table.columns if wanted.fullmatch(name.strip())]:
                return names
        return (
            [find_column(self._table, self._given[role])]
            if role in self._given.keys() & {"arm", "sim"}
            else []
        )

    def one(self, role: str) -> str | None:
        if len(names := self.whole(role)) > 1:
            raise InputError(f"The {role} could be any of the columns {listing(names)}. {_naming(role)}")
        return find_column(self._table, names[0]) if names else None

    def by_arm(self, role: str) -> dict[str, str]:
        """The column of each arm, from names such as cost_A, A cost, cost[A] and cost1."""
        for pattern in self._patterns(role):
            forms = (
                rf"(?P<stem>{pattern})([ _.:-]+(?![ \[(])|(?=\d))(?P<arm>.+?){_UNIT}",
                rf"(?P<stem>{pattern}) ?[\[(](?P<arm>.+)[\])]",
                rf"(?P<arm>.+?)[ _.:-]+(?P<stem>{pattern}){_UNIT}",
            )
            families: dict[str, list[tuple[str, str]]] = {}
            for name in self._table.columns:
                matches = (re.fullmatch(form, name.strip(), re.IGNORECASE) for form in forms)
                if match := next(filter(None, matches), None):
                    is_increment = INCREMENT.fullmatch(match["arm"])
                    family = (
                        ""
                        if is_increment
                        else f"{match['stem'].casefold().rstrip('s')} {not match.start('stem')}"
                    )
                    families.setdefault(family, []).append(("" if is_increment else match["arm"], name))
            if len(families) > 1:
                families.pop("", None)
            if len(families) > 1:
                examples = listing(columns[0][1] for columns in families.values())
                raise InputError(
                    f"The {role}s could be in columns named like any of {examples}. {_naming(role)}"
                )
            for columns in families.values():
                check_distinct([arm or "increment" for arm, _ in columns], f"the {role} columns")
                return dict(columns)
        return {}


def _naming(role: str) -> str:
    return f'Name the one that is meant: columns={{"{role}": NAME}} or --{role} NAME.'


def numbers(table: pd.DataFrame, names: Iterable[str]) -> Floats:
    columns = []
    for name in (find_column(table, name) for name in names):
        values = pd.to_numeric(
            table[name].astype(object) if table[name].dtype.kind not in "iuf" else table[name],
            errors="coerce",
        )
        if len(words := table[name][values.isna() & table[name].notna()]):
            raise InputError(f"Column '{name}' must hold numbers, but it has {words.iloc[0]!r}.")
        columns.append(values.to_numpy(float, na_value=np.nan))
    return np.array(columns).T


def _draw_ids(table: pd.DataFrame, names: list[str]) -> pd.Index:
    for name in names:
        if (blank := table[name].isna().to_numpy()).any():
            raise InputError(f"Column '{name}' is empty in row {blank.argmax() + 1} of the data.")
    return table.set_index(names).index


def _check_once_each(ids: pd.Index, where: str) -> None:
    if ids.has_duplicates:
        raise InputError(f"{where} has draw {ids[ids.duplicated()][0]} more than once.")


def rows_in_order(ids: pd.Index, wanted: pd.Index, where: str, elsewhere: str) -> np.ndarray:
    """The rows that line up with `wanted`. Draws must pair off, as costs and effects are correlated."""
    _check_once_each(wanted, elsewhere)
    _check_once_each(ids, where)
    for has, lacks, one, other in ((wanted, ids, elsewhere, where), (ids, wanted, where, elsewhere)):
        if len(alone := has[~has.isin(lacks)]):
            raise InputError(
                f"{one} has {len(alone):,} draw(s) that {other} lacks: {listing(alone, most=4)}. "
                "Each draw needs a cost and an effect in every arm. For a table of patients, use trial_cea."
            )
    return ids.get_indexer(wanted)


def _long(table: pd.DataFrame, arm: str, effect: str, cost: str, id_names: list[str]) -> Found:
    _draw_ids(table, [arm])
    codes, values = pd.factorize(table[arm], sort=isinstance(table[arm].dtype, pd.CategoricalDtype))
    labels = [label_of(value) for value in values]
    check_distinct([folded(label) for label in labels], f"the spellings in column '{arm}'")
    rows = [np.flatnonzero(codes == code) for code in range(len(labels))]
    ids = None
    if not id_names and rows:  # under any heading, a column that numbers every arm's draws alike
        counters = _counters(table.iloc[rows[0]], {arm, effect, cost})
        id_names = [n for n in counters if table[n].nunique() == len(rows[0])][:1]
    if id_names:
        every = _draw_ids(table, id_names)
        ids = every[rows[0]]
        rows = [
            own[rows_in_order(every[own], ids, f"Arm '{label}'", f"Arm '{labels[0]}'")]
            for own, label in zip(rows, labels, strict=True)
        ]
    elif len({len(own) for own in rows}) > 1:
        counts = listing(f"'{label}' has {len(own):,}" for label, own in zip(labels, rows, strict=True))
        raise InputError(f"Every arm needs the same number of draws, but {counts}.")
    outcomes, order = numbers(table, [effect, cost]), np.array(rows).T
    others = table.drop(columns=[arm, effect, cost, *id_names])
    # A parameter has one value in a draw, whatever the arm.
    per_arm = [others.iloc[own].reset_index(drop=True) for own in rows]
    shared = [name for name in others if all(part[name].equals(per_arm[0][name]) for part in per_arm)]
    return Found(outcomes[order, 0], outcomes[order, 1], labels, False, ids, per_arm[0][shared])


def _wide(table: pd.DataFrame, headings: _Headings, interventions: Interventions) -> Found:
    effects, costs = headings.by_arm("effect"), headings.by_arm("cost")
    if not effects or not costs:
        role = "cost" if effects else "effect"
        raise InputError(
            f"No {role}s were found among the columns {listing(table.columns)}. A long table has the columns "
            f"sim, intervention, effect and cost; a wide one has columns such as cost_A and effect_A. {_naming(role)}"
        )
    id_names, ids = _identified(table, headings, [*effects.values(), *costs.values()])
    if isinstance(interventions, list | tuple):
        # Naming the arms sets them apart from parameters such as cost_drug.
        chosen = {folded(label_of(name)) for name in interventions}
        if all(chosen <= set(map(folded, columns)) for columns in (effects, costs)):
            effects, costs = (
                {a: n for a, n in found.items() if folded(a) in chosen} for found in (effects, costs)
            )
    if (order := matching_order(list(effects), list(costs))) is None:
        problem = mismatch(list(effects), "the effect columns", list(costs), "the cost columns")
        raise InputError(f"{problem} If some are not arms, list the arms as interventions.")
    effect, cost = numbers(table, effects.values()), numbers(table, costs.values())[:, order]
    others = table.drop(columns=[*effects.values(), *costs.values(), *id_names])
    if list(effects) == [""]:
        effect, cost = (np.column_stack([values, np.zeros(len(values))]) for values in (effect, cost))
        note = "The table holds increments, so the comparator's cost and effect are shown as zero."
        return Found(effect, cost, ["intervention", "comparator"], True, ids, others, (note,))
    return Found(effect, cost, list(effects), True, ids, others)


def one_table(table: pd.DataFrame, columns: Mapping[str, str] | None, interventions: Interventions) -> Found:
    headings = _Headings(table, columns)
    if (arm := headings.one("arm")) is None:
        return _wide(table, headings, interventions)
    effect, cost = headings.one("effect"), headings.one("cost")
    if effect is None or cost is None:
        role = "cost" if effect else "effect"
        raise InputError(
            f"None of the columns {listing(table.columns)} is named as the {role}. {_naming(role)}"
        )
    return _long(table, arm, effect, cost, headings.whole("sim"))


def outcome_table(table: pd.DataFrame, role: str) -> tuple[Floats, list[str], pd.Index]:
    """The values, arms and draw ids of a table that holds only effects, or only costs."""
    headings = _Headings(table, None)
    id_names, ids = _identified(table, headings)
    for name in set(id_names) - set(headings.whole("sim")):
        warn(f"'{name}' numbers the draws, so it was not taken as an arm of the {role}s.")
        ids = pd.Index(table[name]).rename(None) if ids is None else ids
    table = table.drop(columns=id_names)
    try:
        named = _Headings(table, None).by_arm(role)
    except InputError:
        named = {}
    labels = list(named) if len(named) == table.shape[1] else [label_of(name) for name in table.columns]
    return numbers(table, table.columns), labels, table.index if ids is None else ids


def without_ids(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Index | None]:
    """A table of parameters without the columns that number its draws, and the ids that those give."""
    headings = _Headings(table, None)
    measured = _measured(table, headings.whole("sim"))
    rest = table.drop(columns=measured)
    names, ids = _identified(rest, _Headings(rest, None))
    return table.drop(columns=names), ids


def _measured(table: pd.DataFrame, names: list[str]) -> list[str]:
    """Those of the columns named like ids that hold a parameter: fractions, or a few values unevenly used."""
    numeric = [name for name in names if table[name].dtype.kind in "iufb"]
    fractional = [name for name in numeric if _has_fractions(table[name])]
    whole = [name for name in names if name not in fractional]
    if not whole or table.duplicated(whole).mean() <= 0.5:
        return fractional
    return fractional + [name for name in whole if table[name].value_counts().nunique() > 1]


def _has_fractions(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column != column.round()).where(column.notna(), False).any())


def _identified(
    table: pd.DataFrame, headings: _Headings, outcomes: Iterable[str] = ()
) -> tuple[list[str], pd.Index | None]:
    """The columns that number the draws, whatever they are called, and the ids that they give."""
    named = headings.whole("sim")
    if outcomes:  # the other columns are parameters, whatever they are called
        named = [name for name in named if headings.is_given("sim") or not _has_fractions(table[name])]
    counters = _counters(table, {*named, *outcomes})
    # Row numbers in order may start anywhere and say nothing. Out of order, they show how the rows were sorted.
    telling = named or [name for name in counters if not table[name].is_monotonic_increasing][:1]
    return [*named, *counters], _draw_ids(table, telling) if telling else None


def _counters(table: pd.DataFrame, spared: set[str]) -> list[str]:
    def is_counter(column: pd.Series) -> bool:
        values = column.to_numpy(float, na_value=np.nan)
        is_dense = (
            counts_rows(values) and column.is_unique and np.ptp(values) < 2 * len(values)
        )  # unlike a price list
        return is_dense and (values.min() in (0, 1) or len(values) >= 50)

    numeric = (name for name in table.columns if name not in spared and table[name].dtype.kind in "iuf")
    return [name for name in numeric if is_counter(table[name])]
