"""Typed access to one table of a study.toml, with errors that say where a value stands."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from bridge.arguments import whole_number
from bridge.errors import InputError, suggestion


def with_floats(value: Any) -> Any:
    """The file's numbers are read as decimals, which keep a figure's trailing zeros; data want floats."""
    if isinstance(value, Mapping):
        return {key: with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_floats(item) for item in value]
    return float(value) if isinstance(value, Decimal) else value


class Table:
    def __init__(self, values: object, where: str, keys: Iterable[str] | None = None) -> None:
        if not isinstance(values, Mapping):
            raise InputError(f"{where} must be a table of keys and values, not {with_floats(values)!r:.60}.")
        self.values: dict[str, Any] = dict(values)
        self.where = where
        if keys is not None:
            known = list(keys)
            for key in (key for key in self.values if key not in known):
                raise self.error(f"'{key}' is not a known key.{suggestion(key, known)}")

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def error(self, message: str) -> InputError:
        return InputError(f"{self.where}: {message}")

    def table(self, key: str, keys: Iterable[str] | None = None) -> Table:
        return Table(self.values.get(key, {}), f"{self.where} > {key}", keys)

    def text(self, key: str, default: str = "") -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str):
            raise self.error(f"{key} must be text in quotes, not {with_floats(value)!r:.60}.")
        return value.strip()

    def texts(self, key: str, default: Iterable[str] = ()) -> list[str]:
        value = self.values.get(key, list(default))
        items = [value] if isinstance(value, str) else value
        if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
            raise self.error(f"{key} must be a list of texts in quotes, not {with_floats(value)!r:.60}.")
        return items

    def whole(self, key: str, minimum: int = 1, maximum: int = 2**31 - 1) -> int | None:
        if key not in self:
            return None
        return whole_number(f"{self.where}: {key}", with_floats(self.values[key]), minimum, maximum)

    def number(self, key: str) -> float | None:
        """A finite number from 0."""
        value = with_floats(self.values.get(key))
        if value is not None and not (type(value) in (int, float) and 0 <= value < float("inf")):
            raise self.error(f"{key} must be a number from 0, not {value!r:.60}.")
        return None if value is None else float(value)
