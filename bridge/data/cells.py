"""Columns of cells as a typed table.

A column that looks mistyped, such as numbers with one "approx 12" among them, must not pass as a set of
categories. Nor should it stop an analysis that never uses it. So its *doubt* travels with the table, and
`find_column` raises it.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bridge.arrays import Array, Floats
from bridge.data.data_file import DataFile, option
from bridge.data.levels import r_levels
from bridge.data.numbers import CURRENCY, MISSING, Cell, Column, decimal_mark
from bridge.errors import InputError

DOUBTS = "bridge_doubts"  # in DataFrame.attrs: for each such column, the odd cell and the message
LARGEST_EXACT = 2**53
_MOST_NUMBERED_LABELS = 10
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?([^\d\s.,]\D{0,11})")


class _Doubt(NamedTuple):
    cell: str
    reason: str


def typed_table(
    columns: Sequence[Column], lines: Sequence[int], source: DataFile, point_by_default: bool
) -> pd.DataFrame:
    """`lines` gives each row's place in the file."""
    measured = [column for column in columns if not source.is_label(column.name)]
    mark = source.decimal or decimal_mark(measured, point_by_default)

    def place(column: Column, cell: str) -> str:
        return f"{source}, line {lines[column.cells.index(cell)]}: '{cell[:60]}' in column '{column.name}'"

    if isinstance(mark, Column):
        cell = next(text for text in mark.texts if "." in text or "," in text)
        raise InputError(
            f"{place(mark, cell)} could have a decimal mark or a thousands separator. Save the numbers "
            f"without separators, or name the decimal mark: {option('decimal', '.')}."
        )
    typed, doubts = {}, {}
    for column in columns:
        if source.is_label(column.name):
            labels = _labels(column.cells)
            typed[column.name], doubt = pd.Categorical(labels, categories=_levels(labels, mark)), None
        else:
            typed[column.name], doubt = _typed(column, mark)
        if doubt:
            fix = f"Correct it, or take the column as categories: {option('labels', column.name)}."
            doubts[column.name] = (doubt.cell, f"{place(column, doubt.cell)} {doubt.reason}. {fix}")
    table = pd.DataFrame(typed, copy=False)
    if doubts:
        table.attrs[DOUBTS] = doubts
    return table


def whole_if_possible(numbers: Floats) -> Array:
    is_whole = bool(((np.abs(numbers) < LARGEST_EXACT) & (numbers == np.round(numbers))).all())
    return numbers.astype(np.int64) if is_whole else numbers


def cell_text(cell: Cell) -> str:
    """Composed, so that an accent typed on a Mac makes no second label."""
    return unicodedata.normalize("NFC", cell) if isinstance(cell, str) else f"{cell:.15g}"


def _labels(cells: Sequence[Cell]) -> list[str | None]:
    spelling = {cell: None if cell in MISSING else cell_text(cell) for cell in set(cells)}
    return [spelling[cell] for cell in cells]


def _levels(labels: list[str | None], mark: str) -> list[str]:
    levels = r_levels(set(labels))
    values = Column("", levels).values(mark)
    return sorted(levels, key=values.__getitem__) if len(values) == len(levels) else levels


def _typed(column: Column, mark: str) -> tuple[Any, _Doubt | None]:
    values = column.values(mark)
    words = [text for text in column.texts if text not in values]
    if not words:
        numbers = column.numbers(values)
        if (np.abs(numbers) >= LARGEST_EXACT).any() and all(text.isdigit() for text in values) and values:
            return _labels(column.cells), None  # identifiers, which a float would merge
        if len(signs := list(dict.fromkeys(CURRENCY.findall("".join(values))))) > 1:
            odd = next(text for text in values if signs[1] in text)
            return _labels(column.cells), _Doubt(odd, f"is in another currency than the {signs[0]} above it")
        return whole_if_possible(numbers), None
    counts = Counter(cell for cell in column.cells if cell not in MISSING)
    if len(words) == len(counts) and {word.upper() for word in words} <= {"TRUE", "FALSE"}:
        flags = [None if cell in MISSING else str(cell).upper() == "TRUE" for cell in column.cells]
        return pd.array(flags, dtype="boolean") if None in flags else np.array(flags), None
    if odd_word := _among_numbers(words, counts):
        mixed = [np.nan if cell in MISSING else values.get(str(cell), cell) for cell in column.cells]
        return np.array(mixed, dtype=object), _Doubt(odd_word, "is not a number, unlike others in the column")
    return _labels(column.cells), _with_unit(words) or _respelt(words, counts)


def _among_numbers(words: list[str], counts: Counter[Cell]) -> str | None:
    """A word that spoils a column of numbers. Doses such as placebo, 10, 20 are labels, and have none."""
    distinct_numbers = len(counts) - len(words)
    if distinct_numbers == 0:
        return None
    # A spreadsheet's #DIV/0!, a dash, or a number with the other decimal mark is never a label.
    if odd := next((word for word in words if re.fullmatch(r"#[A-Z/0]+[!?]?|\W+|-?\d+[.,]\d+", word)), None):
        return odd
    if distinct_numbers > max(_MOST_NUMBERED_LABELS, len(words)):
        return words[0]
    if 2 * sum(counts[word] for word in words) > counts.total():
        return None
    return next((word for word in words if counts[word] == 1), None)


def _with_unit(words: list[str]) -> _Doubt | None:
    if len(words) <= _MOST_NUMBERED_LABELS or not _WITH_UNIT.fullmatch(words[0]):
        return None
    units = {match and match[1] for match in map(_WITH_UNIT.fullmatch, words)}
    return _Doubt(words[0], "is a number with its unit in the cell") if len(units) == 1 else None


def _respelt(words: list[str], counts: Counter[Cell]) -> _Doubt | None:
    """A label that differs from a commoner one only in case, spacing or a full stop: it would make a group."""
    usual: dict[str, str] = {}
    for word in sorted(words, key=lambda word: -counts[word]):
        key = "".join(unicodedata.normalize("NFKC", word).casefold().rstrip(".").split())
        if cell_text(usual.setdefault(key, word)) != cell_text(word):
            return _Doubt(word, f"looks like another spelling of '{usual[key]}'")
    return None
