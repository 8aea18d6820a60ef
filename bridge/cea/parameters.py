"""The parameters behind an analysis's draws, as a table with a row for each draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bridge.arguments import as_list
from bridge.cea import layouts
from bridge.cea.draws import Draws
from bridge.data.tables import find_column, read_table
from bridge.errors import InputError
from bridge.result.result import Result


def parameter_table(draws: Draws, names: str | Sequence[str] | None, inputs: Any) -> pd.DataFrame:
    """The named parameters (all, if None) from `inputs`, or else from the fit or table of the analysis."""
    if len(draws.strata) > 1:
        raise InputError("A model average has no one set of parameters. Ask this of each model.")
    source = draws.source if inputs is None else inputs
    chosen = None if names is None else as_list(names)
    if isinstance(source, Result):
        table = source.to_frame([name for name in source if name != "deviance"] if chosen is None else chosen)
    elif source is None or (inputs is None and not len(source.columns)):
        raise InputError(
            "The draws came without their parameters. Give them as inputs: a table, file or fit."
        )
    else:
        if isinstance(source, np.ndarray):
            source = {f"x{i}": column for i, column in enumerate(source.reshape(len(source), -1).T, 1)}
        table, ids = layouts.without_ids(_with_numbers(read_table(source)))
        if ids is not None and draws.ids is not None:
            table = table.iloc[layouts.rows_in_order(ids, draws.ids, "The table of inputs", "The analysis")]
        if chosen is None:  # each is checked alone, since looking hundreds up among hundreds is slow
            found = [find_column(column.to_frame(), str(name)) for name, column in table.items()]
        else:
            found = [find_column(table, str(name)) for name in chosen]
        table = table[list(dict.fromkeys(found))]
    if not len(table.columns):
        raise InputError("Name at least one parameter.")
    if len(table) != draws.count:
        raise InputError(
            f"There are {len(table):,} draws of the parameters, but {draws.count:,} of the costs."
        )
    for name, column in table.items():
        if bad := int((column.isna() | column.isin([np.inf, -np.inf])).sum()):
            raise InputError(f"Parameter '{name}' is missing or infinite in {bad:,} of the draws.")
    return table.reset_index(drop=True)


def _with_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Numbers stored as objects, as transposing a mixed table leaves them, are still numbers."""
    numeric = ("floating", "integer", "mixed-integer-float", "decimal")
    boxed = (name for name, dtype in table.dtypes.items() if pd.api.types.is_object_dtype(dtype))
    found = {
        name: pd.to_numeric(table[name]) for name in boxed if pd.api.types.infer_dtype(table[name]) in numeric
    }
    return table.assign(**{str(name): column for name, column in found.items()})
