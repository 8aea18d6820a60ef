"""An analysis as a saved file. Its draws are stored as a fit's are, and the fits behind them as its parts."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from bridge.arrays import Array
from bridge.cea.analysis import CEA
from bridge.cea.draws import Draws, Stratum
from bridge.cea.values import Units, read_only
from bridge.files import PathLike
from bridge.result.result import Result
from bridge.result.storage import Record, record_of, write


def save(analysis: CEA, path: PathLike) -> None:
    draws, extras = analysis.draws, {"k": analysis.k}
    sources = [draws.source, *(part.fit for part in draws.strata)]
    fits = list(dict.fromkeys(source for source in sources if isinstance(source, Result)))
    source, *fit_of = (fits.index(each) if isinstance(each, Result) else None for each in sources)
    settings = {
        "ref": analysis.ref_position,
        "comparators": analysis.comparator_positions,
        "units": asdict(analysis.units),
        "source": source,
        "strata": [
            {
                "rows": [part.rows.start, part.rows.stop],
                "weight": part.weight,
                "chains": part.chains,
                "fit": fit,
            }
            for part, fit in zip(draws.strata, fit_of, strict=True)
        ],
    }
    if isinstance(draws.source, pd.DataFrame):
        settings["parameters"] = [_stored(column, extras) for _, column in draws.source.items()]
    if draws.ids is not None:
        settings["ids"] = [_stored(column, extras) for _, column in draws.ids.to_frame().items()]
    fields = {
        "posterior": {"eff": draws.effect.T[None], "cost": draws.cost.T[None]},
        "labels": dict.fromkeys(("eff", "cost"), (draws.labels,)),
        "engine": analysis.engine,
        "settings": settings,
        "notes": draws.notes,
        "extras": extras,
    }
    write(Record("cea", fields, [record_of(fit) for fit in fits]), path)


def restored(*fits: Result, **fields: Any) -> CEA:
    """On NumPy, whichever engine it had, so that whoever is sent the file needs no R."""
    settings, extras = fields["settings"], fields["extras"]
    effect, cost = (np.ascontiguousarray(fields["posterior"][name][0].T) for name in ("eff", "cost"))
    strata = tuple(
        Stratum(
            slice(*part["rows"]),
            part["weight"],
            part["chains"],
            None if part["fit"] is None else fits[part["fit"]],
        )
        for part in settings["strata"]
    )
    source: Result | pd.DataFrame | None = None if settings["source"] is None else fits[settings["source"]]
    if "parameters" in settings:
        source = _table(settings["parameters"], extras).reindex(range(effect.shape[1]))
    ids = None
    if "ids" in settings:
        ids = (table := _table(settings["ids"], extras)).set_index(list(table.columns)).index
    draws = Draws(
        effect, cost, tuple(fields["labels"]["eff"][0]), strata, source, ids, tuple(fields["notes"])
    )
    return CEA(
        draws, settings["ref"], settings["comparators"], read_only(extras["k"]), Units(**settings["units"])
    )


def _stored(column: pd.Series, extras: dict[str, Array]) -> dict[str, Any]:
    """A column's description. Its numbers, or the codes of its distinct values, go among `extras`."""
    key = f"column_{len(extras)}"
    described = {"name": _plain(column.name), "key": key}
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        extras[key] = column.to_numpy()
        return described
    extras[key], distinct = (factor := pd.Categorical(column)).codes, factor.categories.tolist()
    return described | {
        "values": list(map(_plain, distinct)),
        "type": str(column.dtype),
        "ordered": factor.ordered,
    }


def _plain(value: Any) -> Any:
    return value if isinstance(value, str | int | float | np.number) else str(value)


def _table(columns: list[dict[str, Any]], extras: dict[str, Array]) -> pd.DataFrame:
    table: dict[Any, Any] = {}
    for column in columns:
        values: Any = extras[column["key"]]
        if "values" in column:
            factor = pd.Categorical.from_codes(values, column["values"], column["ordered"])
            values = (
                factor
                if column["type"] == "category"
                else pd.Series(factor, dtype=object).astype(column["type"])
            )
        table[column["name"]] = values
    return pd.DataFrame(table)
