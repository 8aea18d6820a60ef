"""A table's columns as measures, counters and labels, and what the last two say of a row."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from bridge.arrays import Array, Floats, Integers
from bridge.data.coincidence import sample_rows
from bridge.data.counters import counts_rows
from bridge.data.summaries import DOUBTFUL, MOST_IN_BLOCK

SET_APART, UNUSUAL, LIKE_OTHERS = 1e-7, 0.1, 100  # what a row's labels do to the odds that it is data
_MOST_MEASURES = 8
_MOST_GROUPS = 12
_GAP = 3  # how many times a total of some rows exceeds every row of data
# These words prove nothing alone: a trial may well be called TOTAL.
SUMMARY = re.compile(r"(grand |sub-?)?totals?\b.{0,20}|(sum|overall|all|mean|average):?", re.IGNORECASE)


def _form(label: str) -> str:
    """What the names in a series share: a year, as in Lee 2010, or all but a number, as in P017."""
    if re.search(r"(?<!\d)(19|20)\d\d(?!\d)", label):
        return "year" if len(re.findall(r"\d{4}", label)) == 1 else ""
    return re.sub(r"\d+", "0", label) if re.search(r"\d", label) else ""


class _Field:
    """A column or a level of the index, judged from a sample of its cells."""

    def __init__(self, cells: pd.Series, sample: Integers, is_index: bool) -> None:
        self.cells, self.is_index = cells, is_index
        self.is_typed = cells.dtype.kind in "iufb"
        if self.is_typed:
            seen = cells.array[sample].to_numpy(float, na_value=np.nan)
            seen = seen[~np.isnan(seen)]
            self.is_numeric, self.distinct = len(seen) > 0, len(np.unique(seen))
        else:
            seen = cells.iloc[sample].dropna().astype(str).to_numpy()
            numbers = pd.to_numeric(pd.Series(seen, dtype=object), errors="coerce").count()
            self.is_numeric, self.distinct = numbers > 1 and 3 * numbers > len(seen), len(set(seen))
        self.is_full = len(seen) >= max(len(sample) - 16, 0.6 * len(sample))
        self.is_group = 1 < self.distinct <= min(_MOST_GROUPS, len(seen) // 3)

    @cached_property
    def numbers(self) -> Floats:
        cells = self.cells if self.is_typed else pd.to_numeric(self.cells.astype(object), errors="coerce")
        values: Floats = cells.to_numpy(float, na_value=np.nan)
        return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values

    @cached_property
    def is_blank(self) -> Array:
        return self.cells.isna().to_numpy()

    @cached_property
    def words(self) -> Array:
        """Where a column of numbers has text."""
        if self.is_typed or not self.is_numeric:
            return np.zeros(len(self.cells), bool)
        return np.isnan(self.numbers) & ~self.is_blank

    @cached_property
    def is_counter(self) -> bool:
        """Sums and means of the counter itself may stand at either end, so it is judged without them too."""
        if not self.is_numeric:
            return False
        middle = self.numbers[len(self.cells) // 4 :][: min(max(len(self.cells) // 2, 3), 50)]
        if len(middle) > 2 and (np.diff(middle) == 1).all():
            return True
        is_broken = not self.is_typed or self.is_blank.any()
        return bool(is_broken) and counts_rows(self.numbers[~np.isnan(self.numbers)], fewest=3)

    @cached_property
    def codes(self) -> Integers:
        return pd.factorize(self.cells)[0]

    @cached_property
    def _usual_form(self) -> str:
        forms = self.cells.iloc[sample_rows(len(self.cells))].astype(str).map(_form, na_action="ignore")
        counts = forms.value_counts()
        return str(counts.index[0]) if 2 * counts.max() > len(forms) else ""

    def has_usual_form(self, row: int) -> bool:
        is_name = not (self.is_numeric or self.is_group) and self.distinct > 1
        return is_name and _form(str(self.cells.array[row])) == self._usual_form != ""

    def recurs(self, row: int) -> bool:
        return bool(self.codes[row] >= 0 and (self.codes == self.codes[row]).sum() > 1)


class Rows:
    """What a table shows of each row, apart from its arithmetic."""

    def __init__(self, table: pd.DataFrame) -> None:
        sample, index = sample_rows(len(table)), table.index
        levels = [] if isinstance(index, pd.RangeIndex) else map(index.get_level_values, range(index.nlevels))
        self._fields = [_Field(pd.Series(level), sample, True) for level in levels]
        self._fields += [
            _Field(cells, sample, False) for _, cells in table.items() if cells.dtype.kind not in "mMc"
        ]
        self._labels = [field for field in self._fields if not field.is_typed]
        self._oddities: dict[int, float] = {}

    @cached_property
    def _measures(self) -> list[_Field]:
        """The most telling: those that vary and are filled in at the ends."""

        def weakness(field: _Field) -> tuple[bool, int, int]:
            return (
                field.distinct < 2,
                sum(pd.isna(field.cells.array[end]) for end in (0, -1)),
                -field.distinct,
            )

        numeric = sorted((f for f in self._fields if f.is_numeric and not f.is_index), key=weakness)
        return [field for field in numeric[: _MOST_MEASURES + 2] if not field.is_counter][:_MOST_MEASURES]

    def measures(self) -> list[Floats]:
        return [field.numbers for field in self._measures]

    def groupings(self) -> list[tuple[Integers, list[Floats]]]:
        """For the first columns that could be arms or subgroups, each row's group and the other measures."""
        groups = sorted((field for field in self._fields if field.is_group), key=lambda field: field.is_typed)
        return [(g.codes, [field.numbers for field in self._measures if field is not g]) for g in groups[:2]]

    @property
    def has_labels(self) -> bool:
        return any(not field.is_numeric for field in self._labels)

    def label(self, row: int) -> str:
        texts = (
            field.cells.iloc[row]
            for field in self._labels
            if (field.words[row] if field.is_numeric else not field.is_blank[row])
        )
        return ", ".join(list(map(str, texts))[:2])[:60]

    def _is_named_as_summary(self, row: int) -> bool:
        cells = (field.cells.array[row] for field in self._labels if not field.is_group)
        return any(isinstance(cell, str) and SUMMARY.fullmatch(cell.strip()) for cell in cells)

    def _has_gap(self, row: int) -> bool:
        return any(field.is_full and field.is_blank[row] for field in self._fields)

    def oddity(self, row: int) -> float:
        if row not in self._oddities:
            breaks_count = any(
                (field.words[row] or field.is_blank[row]) and field.is_full and field.is_counter
                for field in self._fields
            )
            is_apart = breaks_count or self._is_named_as_summary(row)
            if any(field.has_usual_form(row) for field in self._labels):
                self._oddities[row] = LIKE_OTHERS
            else:
                self._oddities[row] = SET_APART if is_apart else UNUSUAL if self._has_gap(row) else 1
        return self._oddities[row]

    def is_ordinary(self, row: int) -> bool:
        """Whether the row has a label that others have, as a patient has an arm."""
        return any(not field.is_numeric and field.recurs(row) for field in self._labels)

    def is_empty(self, row: int) -> bool:
        return all(field.is_blank[row] for field in self._fields if not field.is_index)

    def giants(self) -> list[int]:
        """Rows at either end that are too large to be data, as a total that is out of date is."""
        columns = self.measures()
        if len(columns) < 2:
            return []
        count = len(columns[0])
        ends = np.union1d(
            np.arange(min(MOST_IN_BLOCK, count)), np.arange(max(count - MOST_IN_BLOCK, 0), count)
        )
        cells = np.array([values[ends] for values in columns])
        is_giant = np.array([self.oddity(row) < DOUBTFUL for row in ends.tolist()])
        if is_giant.any():  # a label that sets a row apart needs little to bear it out
            tops = [
                np.fmax.reduce(np.abs(np.delete(values, ends[is_giant])), initial=0) for values in columns
            ]
            is_giant &= 2 * (np.abs(cells.T) > 1.5 * np.array(tops)).sum(axis=1) > len(columns)
        if count >= 3 * MOST_IN_BLOCK:
            is_giant |= _are_stale_totals(cells, [values[MOST_IN_BLOCK:-MOST_IN_BLOCK] for values in columns])
        return [int(row) for row in ends[is_giant]]

    def strays(self, last: int) -> list[int]:
        """Rows of numbers whose labels alone put them in doubt. An identifier such as 12b does not."""
        rows = (
            {last}
            if self.oddity(last) < 1 and self._is_named_as_summary(last) and self._has_gap(last)
            else set()
        )
        for field in self._labels:
            if field.words.any() and counts_rows(numbers := field.numbers[~np.isnan(field.numbers)]):
                is_year = numbers.min() > 1 and len(numbers) < 50
                texts = (
                    {} if is_year else {r: field.cells.array[r] for r in np.flatnonzero(field.words)[:100]}
                )
                rows |= {
                    int(r) for r, text in texts.items() if not re.fullmatch(r"\w*\d+[ -]?\w?", str(text))
                }
        return sorted(rows)


def _are_stale_totals(cells: Floats, body: list[Floats]) -> Array:
    """Which of these cells' rows, shaped (column, row), outweigh the body or are like a sum of part of it."""
    sizes, is_blank = np.abs(cells), np.isnan(cells)
    body = [values[~np.isnan(values)] for values in body]
    sums, means, spreads, tops = np.array(
        [(v.sum(), v.mean(), v.std(), np.abs(v).max()) if len(v) else (0.0,) * 4 for v in body]
    ).T[..., None]

    def stand_clear(is_high: Array, is_scaled: bool) -> Array:
        """Skewed rows that are sorted by size climb to the largest by wide steps, but with no gap like a total's."""
        is_high = is_high & (tops > 0)
        below = np.maximum(tops, np.where(is_high | is_blank, 0, sizes).max(axis=1, keepdims=True))
        gap = np.maximum(_GAP, below / np.abs(means)) if is_scaled else _GAP
        clear: Array = is_high & (sizes > gap * below)
        return clear

    rest = sums + np.where(sizes <= 20 * tops, cells, 0).sum(axis=1, keepdims=True)
    is_large = stand_clear(sizes > 20 * tops, is_scaled=False) & (2 * sizes > np.abs(rest))
    outweighs = (is_large.sum(axis=0) > 1) & (is_large | is_blank).all(axis=0)

    is_beyond = stand_clear(sizes > _GAP * tops, is_scaled=True)
    is_beyond &= (is_beyond | ~(sizes > _GAP * tops)).all(axis=1, keepdims=True)
    # A sum of m rows is near m times the mean in every column. The steadiest column gives m.
    steadiness = np.where(is_beyond, np.abs(means) / (spreads + 1e-9 * tops), -1)
    parts = np.take_along_axis(cells / means, steadiness.argmax(axis=0)[None], axis=0)
    fits = np.abs(cells - parts * means) <= 3 * spreads * np.sqrt(parts) + 0.1 * parts * np.abs(means)
    is_like_sum = 4 * (~fits & ~is_blank).sum(axis=0) <= (~is_blank).sum(axis=0)
    found: Array = outweighs | (is_like_sum & (is_beyond.sum(axis=0) > 1))
    return found
