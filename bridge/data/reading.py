"""`read_data`: a model's data from dicts, frames and files."""

from collections.abc import Mapping
from typing import Any


def read_data(source: Any) -> dict[str, Any]:
    """Named values from a dict, a frame, a path, or a list of these."""
    if source is None:
        return {}
    if isinstance(source, Mapping):
        return dict(source)
    if isinstance(source, list | tuple):
        return {name: value for part in source for name, value in read_data(part).items()}
    from bridge.data.tables import read_table

    return {str(name): column for name, column in read_table(source).items()}
