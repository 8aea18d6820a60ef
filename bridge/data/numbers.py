"""Numbers as people type them, and which decimal mark a file uses."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.arrays import Floats

type Cell = str | float  # a workbook's numbers arrive as numbers

MISSING = frozenset({"", ".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"})
CURRENCY = re.compile("[$£€¥₹]")

_SPACES = " \u00a0\u2009\u202f"
_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"} | dict.fromkeys(_SPACES, " "))
_DIGITS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}([{other} '])\d{{3}}(?:\1\d{{3}})*)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?|[+-]?(?i:inf|infinity)",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_PLAIN_CHARACTERS = {mark: str.maketrans("", "", f"0123456789eE+-{mark}") for mark in ".,"}
_AMOUNT = re.compile(rf"([+-]?) ?{CURRENCY.pattern} ?(.+)|(.+?) ?{CURRENCY.pattern}")


def parse_number(text: str, mark: str) -> float | None:
    """The value of `text` where `mark` is the decimal mark, or None."""
    text = text.translate(_SIGNS)
    if CURRENCY.search(text):
        if "(" in text and text.endswith(")"):  # an accountant's negative amount
            text = "-" + text[:-1].replace("(", "", 1)
        amount = _AMOUNT.fullmatch(text)
        text = "" if amount is None else amount[3] or amount[1] + amount[2]
    digits = _DIGITS[mark].fullmatch(text)
    if digits is None:
        return None
    return float((text.replace(digits[1], "") if digits[1] else text).replace(",", "."))


def is_number(cell: Cell) -> bool:
    return not isinstance(cell, str) or any(parse_number(cell, mark) is not None for mark in ".,")


@dataclass
class Column:
    """A column's cells, and what they come to under either decimal mark."""

    name: str
    cells: Sequence[Cell]

    @cached_property
    def texts(self) -> list[str]:
        """The distinct cells that are text and not missing."""
        return [cell for cell in dict.fromkeys(self.cells) if isinstance(cell, str) and cell not in MISSING]

    @cached_property
    def _joined(self) -> str:
        return "".join(self.texts)

    def values(self, mark: str) -> dict[str, float]:
        """Those of the texts that are numbers."""
        # float() alone is too lenient: it would read the label 1_2 as twelve.
        if not self._joined.translate(_PLAIN_CHARACTERS[mark]):
            plain = self.texts if mark == "." else [text.replace(",", ".") for text in self.texts]
            try:
                return dict(zip(self.texts, map(float, plain), strict=True))
            except ValueError:
                pass
        return {text: value for text in self.texts if (value := parse_number(text, mark)) is not None}

    def numbers(self, values: dict[str, float]) -> Floats:
        lookup: dict[Cell, float] = dict([*((mark, np.nan) for mark in MISSING), *values.items()])
        return np.array(list(map(lookup.get, self.cells, self.cells, strict=True)), dtype=float)

    @cached_property
    def marks(self) -> str:
        """The decimal marks under which all its texts are numbers; none if the choice makes no difference."""
        if "." not in self._joined and "," not in self._joined:
            return ""
        sample = self.texts[:1000]
        fitting = [mark for mark in ".," if all(parse_number(text, mark) is not None for text in sample)]
        if len(fitting) == 2:
            fitting = [mark for mark in fitting if len(self.values(mark)) == len(self.texts)]
        if len(fitting) == 2 and "," in self._joined and re.search("[$£]", self._joined):
            return "."  # nobody prices to a thousandth of a pound
        return "".join(fitting)


def decimal_mark(columns: Sequence[Column], point_by_default: bool) -> str | Column:
    """The mark that the table's own numbers prove, or else a column that cannot be read without knowing.

    `point_by_default` is for layouts in which a bare 1.234 has only ever meant a fraction.
    """
    proofs = Counter(column.marks for column in columns if len(column.marks) == 1)
    unclear = [column for column in columns if len(column.marks) == 2]
    if point_by_default and not proofs:
        unclear = [column for column in unclear if any("," in t or "€" in t for t in column.texts)]
    if unclear and len(proofs) != 1:
        return unclear[0]
    return "," if proofs[","] > proofs["."] else "."
