"""Match users' data to the variables that a model names."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.data.reading import read_data
from bridge.data.values import numeric_data
from bridge.errors import InputError, listing
from bridge.syntax.source import Source


def unread_outcomes(source: Source, data: Mapping[str, Floats]) -> list[str]:
    """JAGS says nothing when a loop stops short of its data, as when n counts the rows of an older file."""
    from bridge.bugs.graph import outcome_cells
    from bridge.bugs.statements import parse_model

    try:
        found = outcome_cells(parse_model(source), data)
    except InputError:  # JAGS will say what is wrong, in its own words
        return []
    counts = {
        name: (int((cells & ~np.isnan(data[name])).sum()), int((~np.isnan(data[name])).sum()))
        for name, cells in found.items()
    }
    return [
        f"The model describes only {used:,} of the {given:,} values of {name}. Check the bounds of its loops."
        for name, (used, given) in counts.items()
        if used < given
    ]


def model_data(data: Any, names: Collection[str]) -> tuple[dict[str, Floats], list[str]]:
    """The variables among `names`, as floats, and notes on the rest.

    A misspelt outcome would leave its node unobserved and the fit would return the prior, so a name in a
    dict that the model lacks gets a note. Tables have spare columns as a rule, and their headings may
    differ in case from the model's names.
    """
    given = {} if data is None else read_data(data)
    used = {name: value for name, value in given.items() if name in names}
    unused = [name for name in given if name not in names]
    parts = data if isinstance(data, list | tuple) else [data]
    typed = {name for part in parts if isinstance(part, Mapping) for name in part}
    notes = []
    for column in unused:
        alike = [name for name in names if name.casefold() == column.strip().casefold() and name not in given]
        if alike and column in typed:
            raise InputError(
                f"The data have '{column}', but the model has '{alike[0]}'. Rename or remove it."
            )
        if len(alike) > 1 or (alike and alike[0] in used):
            raise InputError(
                f"The column '{column}' matches {listing(alike)} only by ignoring case, and not uniquely. Rename it."
            )
        if alike:
            used[alike[0]] = given[column]
            notes.append(f"The column '{column}' was taken for the model's '{alike[0]}'.")
    if spare := [name for name in unused if name in typed]:
        notes.append(f"The model does not use these data: {listing(spare)}.")
    return numeric_data(used), notes
