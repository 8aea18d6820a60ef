"""Labels that are spelt in two ways. Stray white space is certainly a slip; letter case may be meant."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bridge.data.levels import alike, r_levels, tidy_label
from bridge.errors import InputError, listing
from bridge.formula.columns import Column

_IF_MEANT = "Spell them alike or, if they do differ, make the column a pandas Categorical."


def respelt_columns(columns: Mapping[str, Column]) -> tuple[dict[str, Column], list[str]]:
    """Columns to be fitted, with one level for each label however it is spaced, and notes on that."""
    respelt, notes = dict(columns), []
    for name, column in columns.items():
        spellings = alike(column.levels, tidy_label)
        for labels in spellings:
            named = f"The labels {listing(map(repr, labels))} of {name} differ only in white space"
            if column.contrasts:
                raise InputError(f"{named}, yet each has its own contrasts. Spell them alike.")
            notes.append(f"{named}, and were taken as one.")
        if spellings:
            respelt[name] = _renamed(column, {one: tidy_label(one) for labels in spellings for one in labels})
        for labels in alike(respelt[name].as_factor().levels if column.has_levels else (), _caseless):
            named = f"The labels {listing(map(repr, labels))} of {name} differ only in case"
            if column.kind == "text":
                raise InputError(f"{named}. {_IF_MEANT}")
            notes.append(f"{named}. They were kept apart, as the factor's levels.")
    return respelt, notes


def spelt_as_fitted(name: str, column: Column, fitted: Sequence[str]) -> Column:
    """A column of new data, with the fit's spelling of each label that the fit has seen."""
    known, by_tidy = set(fitted), {tidy_label(level): level for level in fitted}
    strays = {level: tidy_label(level) for level in column.levels if level not in known}
    column = _renamed(column, {level: by_tidy.get(tidy, tidy) for level, tidy in strays.items()})
    for labels in alike({*fitted, *column.levels}, _caseless) if column.kind == "text" else ():
        if new := [repr(level) for level in labels if level not in known]:
            old = [repr(level) for level in labels if level in known]
            beside = f", and the model was fitted to {listing(old)}" if old else ""
            raise InputError(
                f"newdata has {name} = {listing(new)}{beside}. These differ only in case. {_IF_MEANT}"
            )
    return column


def _caseless(label: str) -> str:
    return tidy_label(label).casefold()


def _renamed(column: Column, spellings: Mapping[str, str]) -> Column:
    labels = tuple(spellings.get(level, level) for level in column.levels)
    # A factor's level stays where its right spelling stood.
    right = set(column.levels) & set(labels)
    kept = [new for old, new in zip(column.levels, labels, strict=True) if new == old or new not in right]
    return replace(column, levels=labels).recoded(
        r_levels(kept) if column.kind == "text" else list(dict.fromkeys(kept))
    )
