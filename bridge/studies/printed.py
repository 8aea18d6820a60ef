"""A figure as it was printed, and so the range of values that would have been printed that way."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal

from bridge.errors import InputError
from bridge.syntax.source import plain_text

_MOST_DIGITS = 300
_PRINTED = re.compile(
    r"(?P<bound>[<>]?)\s*(?P<sign>[-+]?)[£$€]?"
    r"(?P<digits>(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)\.?\d*(?:[eE][-+]?\d{1,3})?)\s*(?P<percent>%?)"
)


@dataclass(frozen=True)
class Printed:
    text: str
    low: float
    high: float
    is_percentage: bool = False

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    @property
    def rounding(self) -> float:
        return (self.high - self.low) / 2

    def rounded_up_to(self, step: float) -> Printed:
        """The figure as the first point of a grid that lies at or above the value."""
        return replace(self, low=self.centre - step, high=self.centre)


def read_printed(value: object, where: str, decimals: int | None = None, is_share: bool = False) -> Printed:
    """Read `0.50`, `"81.3%"`, `"3,959"` or `"<0.001"`. `decimals` restores zeros that the source dropped."""
    text = plain_text(str(value)).strip()
    match = _PRINTED.fullmatch(text)
    if isinstance(value, bool) or match is None or not re.match(r"\.?\d", match["digits"]):
        raise InputError(f'{where}: {text!r} is not a figure such as 0.50, "81.3%", "3,959.2" or "<0.001".')
    number = Decimal(match["sign"] + match["digits"].replace(",", ""))
    if abs(number.adjusted()) > _MOST_DIGITS or abs(decimals or 0) > _MOST_DIGITS:
        raise InputError(f"{where}: {text:.40} is beyond the range of floating point.")
    text = format(value, "f") if isinstance(value, Decimal) and value == 0 else text  # not 0E-7
    scale = 0.01 if match["percent"] else 1.0
    centre = float(number) * scale
    if is_share and not 0 <= centre <= 1:
        raise InputError(f'{where}: a probability cannot be {text}. Write a percentage as "81.3%".')
    if match["bound"]:
        if not is_share:
            raise InputError(f"{where}: only a probability can be given as a bound, such as {text}.")
        return Printed(text, *((0.0, centre) if match["bound"] == "<" else (centre, 1.0)), scale != 1)
    if decimals is None:
        decimals = -int(number.as_tuple().exponent)
        if is_share and scale == 1 and decimals == 0:
            decimals = 2  # R prints 1.00 as 1, and to the nearest whole number any probability would pass
    half = 0.5 * 10.0**-decimals * scale
    return Printed(text, centre - half, centre + half, scale != 1)
