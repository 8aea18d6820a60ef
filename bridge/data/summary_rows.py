"""Rows that summarise a table's other rows: left out where that is certain, and otherwise refused."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bridge.arrays import Floats, Integers
from bridge.data.cells import whole_if_possible
from bridge.data.coincidence import Measure
from bridge.data.row_labels import Rows
from bridge.data.summaries import CERTAIN, DOUBTFUL, Match, Oddity, end_block, subtotals
from bridge.errors import InputError, listing, warn

VOUCHED = "bridge_keep_doubtful"  # in DataFrame.attrs: the user has said that doubtful rows are data
# In attrs too: the error for a file's doubtful rows, which look like data once the summaries beside them are gone.
UNSETTLED = "bridge_doubtful_rows"
_MOST_ROUNDS = 6  # subtotals, totals by arm, and a block at each end


@dataclass
class Verdict:
    """The rows that are certainly summaries, and those that may be."""

    label: Callable[[int], str]
    certain: list[Match] = field(default_factory=list)
    doubtful: list[Match] = field(default_factory=list)

    def _described(self, matches: Iterable[Match], lines: Sequence[int] | None) -> str:
        def described(match: Match) -> str:
            place = f"row {match.row + 1}" if lines is None else f"line {lines[match.row]}"
            label = f" '{text}'" if (text := self.label(match.row)) else ""
            is_known = match.statistic and match.is_clear
            return place + label + (f" (the {match.statistic} of other rows)" if is_known else "")

        return listing(map(described, sorted(matches, key=lambda match: match.row)))

    def kept(self, count: int, holder: object, lines: Sequence[int] | None = None) -> Integers:
        """The rows that stay, with a warning that names the others."""
        warn(f"{holder}: summaries were left out: {self._described(self.certain, lines)}.")
        return np.delete(np.arange(count), [match.row for match in self.certain])

    def doubt(self, holder: object, lines: Sequence[int] | None = None, table: str = "data") -> str:
        return (
            f"{holder} has what may be a summary and not data: {self._described(self.doubtful, lines)}. "
            f"Delete it or, if it is data, pass read_table({table}, keep_doubtful=True) in the table's place."
        )

    def refuse_doubtful(self, holder: object, table: str = "data") -> None:
        if self.doubtful:
            raise InputError(self.doubt(holder, table=table))


class _Search:
    def __init__(self, table: pd.DataFrame) -> None:
        self._rows, self._left = Rows(table), np.ones(len(table), bool)

    def verdict(self) -> Verdict:
        """One kind of summary hides another, as subtotals hide a total, so each find starts the search again."""
        verdict = Verdict(self._rows.label)
        for _ in range(_MOST_ROUNDS):
            doubts: dict[int, Match] = {}
            for found in self._finds():
                # Arithmetic alone never removes a row that is named as the others are.
                matches = [
                    replace(m, odds=max(m.odds, CERTAIN)) if self._rows.oddity(m.row) > 1 else m
                    for m in found
                ]
                if certain := [match for match in matches if match.odds < CERTAIN]:
                    verdict.certain += certain
                    verdict.doubtful += [match for match in matches if match not in certain]
                    self._left[[match.row for match in matches]] = False
                    break
                doubts |= {match.row: match for match in matches}
            else:
                break
        strays = [*self._rows.strays(len(self._left) - 1), *self._rows.giants()]
        doubts = {row: Match(row, "", 1) for row in strays if self._has_numbers(row)} | doubts
        verdict.doubtful += [match for row, match in doubts.items() if self._left[row]]
        return verdict

    def _has_numbers(self, row: int) -> bool:
        return any(not np.isnan(values[row]) for values in self._rows.measures())

    def _among(self, rows: Integers, columns: list[Floats]) -> tuple[list[Measure], Oddity]:
        measures = (Measure(values if len(rows) == len(values) else values[rows]) for values in columns)
        return [m for m in measures if len(m.ordered) > 2], lambda place: self._rows.oddity(int(rows[place]))

    def _finds(self) -> Iterable[list[Match]]:
        rows = np.flatnonzero(self._left)
        measures, oddity = self._among(rows, self._rows.measures())
        if not measures:
            return
        yield self._with_lone_studies([replace(m, row=int(rows[m.row])) for m in subtotals(measures, oddity)])
        blocks = [self._judged(end_block(measures, oddity, at_top), rows) for at_top in (False, True)]
        yield from (block for block in blocks if all(match.statistic or match.odds < 1 for match in block))
        for codes, columns in self._rows.groupings():
            groups = [
                own
                for code in range(min(int(codes.max()) + 1, 30))
                if len(own := rows[codes[rows] == code]) > 2
            ]
            within = [(own, *self._among(own, columns)) for own in groups]
            for at_top in (False, True):
                yield [
                    match
                    for own, parts, odd in within
                    if parts
                    for match in self._judged(end_block(parts, odd, at_top, 5 * len(groups)), own)
                ]
        yield from blocks  # with rows that nothing else explains

    def _with_lone_studies(self, matches: list[Match]) -> list[Match]:
        """Subtotals vouch for one another, and for a row that repeats the only member of its group."""
        if (
            not any(match.odds < CERTAIN for match in matches)
            and np.prod([m.odds for m in matches]) >= CERTAIN
        ):
            return matches
        found = [replace(match, odds=0) for match in matches]
        columns = self._rows.measures()
        for row in [-1, *(match.row for match in matches)]:
            while row + 2 < len(self._left) and self._left[row + 2] and self._repeats(row + 2, columns):
                row += 2
                found.append(Match(row, "sum", self._rows.oddity(row) * DOUBTFUL))
        return found

    @staticmethod
    def _repeats(row: int, columns: list[Floats]) -> bool:
        return sum(values[row] == values[row - 1] for values in columns) > max(len(columns) / 2, 1)

    def _judged(self, block: list[Match], rows: Integers) -> list[Match]:
        """A block's rows, by their place in the table. They vouch for one another."""
        block = [replace(match, row=int(rows[match.row])) for match in block]
        known = [match for match in block if match.statistic]
        odds = float(np.prod([match.odds for match in known]))
        if [match.statistic for match in known] == ["mean"] and self._rows.has_labels:
            # A patient whose values were all imputed is their mean too.
            odds = odds if self._rows.oddity(known[0].row) < DOUBTFUL else max(odds, CERTAIN)
        judged = []
        for match in block:
            if not self._has_numbers(match.row):
                if odds < CERTAIN and not self._rows.is_ordinary(match.row):
                    judged.append(replace(match, odds=odds))
            elif match.statistic or self._rows.oddity(match.row) < DOUBTFUL:
                judged.append(replace(match, odds=odds))
            else:
                judged.append(match)
        if judged and odds < CERTAIN:  # and the gap that was left before them
            step = 1 if block[0].row < rows[-1] and rows[0] == block[-1].row else -1
            row = block[0].row + step
            while 0 <= row < len(self._left) and self._rows.is_empty(row):
                judged.append(Match(row, "", odds))
                row += step
        return judged


def find_summaries(table: pd.DataFrame) -> Verdict:
    with np.errstate(all="ignore"):  # a statistic of too few values is NaN, and matches nothing
        return _Search(table).verdict() if len(table) > 2 else Verdict(str)


def without_summaries(table: pd.DataFrame, holder: object) -> pd.DataFrame:
    verdict, doubt = find_summaries(table), table.attrs.pop(UNSETTLED, None)
    if not table.attrs.get(VOUCHED):
        if doubt:
            raise InputError(doubt)
        verdict.refuse_doubtful(holder)
    if not verdict.certain:
        return table
    data = table.iloc[verdict.kept(len(table), holder)]
    # The summaries' labels made text of the counters, and are among the levels of factors.
    for name, column in data.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            data[name] = column.cat.remove_categories(list(set(table[name].dropna()) - set(column)))
        elif column.dtype.kind == "O" and not _are_numbers(table[name]) and _are_numbers(column):
            data[name] = whole_if_possible(pd.to_numeric(column).to_numpy(float))
    is_renumbered = isinstance(table.index, pd.RangeIndex) and table.index.name is None
    return data.reset_index(drop=True) if is_renumbered else data.set_axis(data.index.infer_objects())


def _are_numbers(column: pd.Series) -> bool:
    return bool(pd.to_numeric(column, errors="coerce").count() == column.count())
