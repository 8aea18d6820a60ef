"""The small containers that an analysis hands out."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from bridge.arrays import Array, Floats
from bridge.display import Display, Shown, number
from bridge.errors import UnknownNameError, suggestion

# By the signs of the incremental effect and cost.
_QUADRANTS = {
    (1, 1): ("north-east", "more effective and costlier"),
    (1, -1): ("south-east", "dominates: more effective and cheaper"),
    (-1, 1): ("north-west", "dominated: less effective and costlier"),
    (-1, -1): ("south-west", "less effective and cheaper"),
    (1, 0): ("east", "more effective at the same cost"),
    (-1, 0): ("west", "less effective at the same cost"),
    (0, 1): ("north", "equally effective and costlier"),
    (0, -1): ("south", "equally effective and cheaper"),
    (0, 0): ("origin", "equally effective at the same cost"),
}


def read_only(array: Array) -> Array:
    """Curves are cached, so `x = cea.evi; x *= 1000` must not alter them."""
    array.flags.writeable = False
    return array


class Tabulated(Shown):
    """Curves along the thresholds, which print as a title and a few evenly spaced rows."""

    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def to_frame(self) -> pd.DataFrame: ...

    def display(self) -> Display:
        table = self.to_frame()
        rows = np.unique(np.linspace(0, len(table) - 1, 11).round().astype(int))
        return Display([self.title(), table.iloc[rows].reset_index()])


@dataclass(frozen=True)
class Units:
    currency: str = ""
    effect: str = ""

    def money(self, amount: float) -> str:
        if not np.isfinite(amount):
            return number(amount)
        digits = f"{abs(amount):,.0f}" if float(amount).is_integer() else number(abs(amount))
        gap = " " if self.currency[-1:].isalpha() else ""
        return f"{'-' if amount < 0 else ''}{self.currency}{gap}{digits}"

    def threshold(self, amount: float) -> str:
        return self.money(amount) + (f" per {self.effect}" if self.effect else "")


class Icer(float):
    """An incremental cost-effectiveness ratio that knows its quadrant, since its sign alone is ambiguous."""

    delta_e: float
    delta_c: float

    def __new__(cls, delta_e: float, delta_c: float, ratio: float | None = None) -> Self:
        with np.errstate(all="ignore"):
            icer = super().__new__(cls, np.divide(delta_c, delta_e) if ratio is None else ratio)
        icer.delta_e, icer.delta_c = float(delta_e), float(delta_c)
        return icer

    def __reduce__(self) -> tuple[Any, ...]:
        return Icer, (self.delta_e, self.delta_c, float(self))

    def _position(self) -> tuple[str, str]:
        return _QUADRANTS[int(np.sign(self.delta_e)), int(np.sign(self.delta_c))]

    @property
    def quadrant(self) -> str:
        """Such as "north-east"; on an axis, "north", "south", "east", "west" or "origin"."""
        return self._position()[0]

    @property
    def meaning(self) -> str:
        """What the quadrant says of the reference, such as "less effective and cheaper"."""
        return self._position()[1]

    def __str__(self) -> str:
        return str(float(self))

    def __repr__(self) -> str:
        return f"{number(self)} ({self.quadrant}, {self.meaning})"


class ByName[Value](dict[str, Value]):
    """A dict that suggests the near miss."""

    def __missing__(self, name: object) -> NoReturn:
        turned = " vs ".join(reversed(str(name).split(" vs ")))
        advice = suggestion(str(name), self)
        if turned in self:
            advice = f" There is '{turned}'; to turn it round, change the reference with update(ref=...)."
        raise UnknownNameError(f"There is no {name!r} here.{advice}")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(list(self.values()), dtype=dtype).T


class Curves(ByName[Floats]):
    """Named arrays along the thresholds `k`."""

    def __init__(self, k: Floats, names: Iterable[str], rows: Iterable[Floats]) -> None:
        super().__init__(zip(names, map(read_only, rows), strict=True))
        self.k = k

    def to_frame(self) -> pd.DataFrame:
        """One column per curve, indexed by threshold."""
        return pd.DataFrame(dict(self), index=pd.Index(self.k, name="k"))

    def __repr__(self) -> str:
        return repr(self.to_frame())

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=12)
