"""`read_data`: a model's data from dicts, frames and files."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge.data.data_file import file_format, option, with_options
from bridge.data.formats import Contents, file_contents, is_container
from bridge.data.r_values import to_python
from bridge.data.rectangular import gather_matrices
from bridge.data.values import numeric_array
from bridge.errors import InputError, listing, warn
from bridge.files import PathLike


def read_data(source: Any, **options: Any) -> dict[str, Any]:
    """Named values from a dict, a frame, a path, or a list of these.

    A table gives its columns; those headed `r[,1]`, `r[,2]`, as in WinBUGS, give the matrix `r`. Arrays are
    indexed as in the model, less one: `x[1, 2]` is `x[0, 1]`.

    Parameters
    ----------
    options : for a file, those of `DataFile`: sheet, name, decimal, encoding, order, labels.
    """
    if source is None:
        return {}
    if isinstance(source, list | tuple):
        return _merged([read_data(part, **options) for part in source])
    if isinstance(source, Mapping) and not options:
        return {str(name): value for name, value in source.items()}
    contents: Contents
    if isinstance(source, Mapping) or hasattr(source, "columns") or with_options(source, options).labels:
        from bridge.data.tables import read_table

        contents = read_table(source, **options)
    else:
        contents = file_contents(with_options(source, options))
        if not isinstance(contents, dict):
            from bridge.data.summary_rows import without_summaries

            contents = without_summaries(contents, source)
    if not isinstance(contents, dict):
        return gather_matrices({str(name): column for name, column in contents.items()})
    if unopened := [name for name, value in contents.items() if is_container(value)]:
        warn(
            f"{source} holds {listing(unopened)} beside other objects, so their parts were not taken as "
            f"variables. To take those instead: {option('name', unopened[0])}."
        )
    return contents


def read_sets(path: PathLike) -> list[dict[str, Any]] | None:
    """The lists in an R file's list of lists, which is how R holds the chains' initial values. Else None."""
    source = with_options(path, {})
    if file_format(source.file) != "R":
        return None
    from bridge.data.r_files import read_r_objects

    objects = list(read_r_objects(source.file, source.name).values())
    sets = to_python(objects[0]) if len(objects) == 1 else None
    return sets if isinstance(sets, list) and sets and all(isinstance(one, dict) for one in sets) else None


def _merged(parts: list[dict[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for name, value in (item for part in parts for item in part.items()):
        if name in merged and not _are_equal(name, merged[name], value):
            raise InputError(f"The data give '{name}' twice, with different values. Keep one.")
        merged[name] = value
    return merged


def _are_equal(name: str, first: Any, second: Any) -> bool:
    try:
        return np.array_equal(numeric_array(name, first), numeric_array(name, second), equal_nan=True)
    except InputError:  # labels, such as the study names that two tables share
        return str(np.asarray(first, object).tolist()) == str(np.asarray(second, object).tolist())
