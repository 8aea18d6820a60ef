"""A table's columns as measures, counters and labels, and what the last two say of a row."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from bridge.arrays import Array, Floats, Integers
from bridge.data.coincidence import sample_rows
from bridge.data.counters import counts_rows
from bridge.data.summaries import MOST_IN_BLOCK

SET_APART, UNUSUAL, LIKE_OTHERS = 1e-7, 0.1, 100  # what a row's labels do to the odds that it is data
_MOST_MEASURES = 8
_MOST_GROUPS = 12
# These words prove nothing alone: a trial may well be called TOTAL.
_SUMMARY = re.compile(r"(grand |sub-?)?totals?\b.{0,20}|(sum|overall|all|mean|average):?", re.IGNORECASE)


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
        return any(isinstance(cell, str) and _SUMMARY.fullmatch(cell.strip()) for cell in cells)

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
        """Rows at either end that outweigh the rest together in every column, as a total that is out of date does."""
        columns = self.measures()
        if len(columns) < 2 or (count := len(columns[0])) < 3 * MOST_IN_BLOCK:
            return []
        ends = np.r_[:MOST_IN_BLOCK, count - MOST_IN_BLOCK : count]
        cells = np.abs([values[ends] for values in columns])
        sums = np.abs([np.nansum(values[MOST_IN_BLOCK:-MOST_IN_BLOCK]) for values in columns])[:, None]
        tops = np.array([np.fmax.reduce(np.abs(v[MOST_IN_BLOCK:-MOST_IN_BLOCK])) for v in columns])[:, None]
        is_large = (2 * cells > sums) & (cells > 20 * tops) & (tops > 0)
        return [
            int(row) for row in ends[(is_large.sum(axis=0) > 1) & (is_large | np.isnan(cells)).all(axis=0)]
        ]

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
