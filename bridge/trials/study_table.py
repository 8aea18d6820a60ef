"""The studies of a meta-analysis, from the columns of a table."""

import warnings
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.data.coincidence import last_place
from bridge.data.levels import label_of
from bridge.data.summary_rows import VOUCHED
from bridge.data.tables import find_column, read_table
from bridge.errors import InputError, listing, suggestion, warn
from bridge.trials.pooled_rows import pooled_rows
from bridge.trials.trial import Counts, Estimate, Study, read_arm, read_arms, read_estimate

MOST_STUDIES = 2000


class StudyTable:
    def __init__(self, data: Any, study: str | None) -> None:
        self._frame = read_table(data)
        if self._frame.empty:
            raise InputError("The table holds no studies.")
        if study is None and any(str(name).strip().casefold() == "study" for name in self._frame):
            study = "study"
        self._is_named = study is not None
        self._studies = self._labels(study) if study else [str(i + 1) for i in range(len(self._frame))]
        if len(set(self._studies)) > MOST_STUDIES:
            raise InputError(f"The table has more than the limit of {MOST_STUDIES:,} studies.")

    def _column(self, name: object) -> list[Any]:
        if not isinstance(name, str):
            raise InputError(f"Give the name of a column of the table, not {name!r}.")
        column = self._frame[find_column(self._frame, name)]
        return [float("nan") if pd.isna(value) else value for value in column.tolist()]

    def _labels(self, name: str) -> list[str]:
        values = self._column(name)
        if missing := [row + 1 for row, value in enumerate(values) if pd.isna(value)]:
            raise InputError(f"The column '{name}' is empty in row {listing(missing)}.")
        return list(map(label_of, values))

    def _tuples(self, argument: str, names: Any, sizes: Sequence[int] = (2, 3)) -> list[tuple[Any, ...]]:
        if not isinstance(names, list | tuple) or len(names) not in sizes:
            form = "(events, patients) or (mean, sd, patients)" if 3 in sizes else "(lower, upper)"
            raise InputError(f"{argument} names the columns that hold {form}, and cannot be {names!r}.")
        return list(zip(*map(self._column, names), strict=True))

    def _by_row(self, read: Callable[[int], Study]) -> dict[str, Study]:
        labels = pd.Index(self._studies)
        if labels.has_duplicates:
            raise InputError(
                f"The study '{labels[labels.duplicated()][0]}' has several rows. "
                "If each row is one arm, give outcome, arm and treated."
            )
        return {label: _of_study(label, read, row) for row, label in enumerate(self._studies)}

    def arms_side_by_side(self, treated: Any, control: Any, measure: str | None) -> dict[str, Study]:
        first, second = self._tuples("treated", treated), self._tuples("control", control)
        return self._unpooled(self._by_row(lambda row: read_arms(first[row], second[row], measure)))

    def single_arms(self, outcome: Any) -> dict[str, Study]:
        arms = self._tuples("outcome", outcome)

        def read(row: int) -> Counts:
            if not isinstance(arm := read_arm("outcome", arms[row]), Counts):
                raise InputError("single arms are pooled from counts. For means, give estimate and se.")
            return arm

        return self._unpooled(self._by_row(read))

    def arms_in_rows(self, outcome: Any, arm: str, treated: object, measure: str | None) -> dict[str, Study]:
        if not self._is_named:
            raise InputError(
                "With one row for each arm, name the column that tells the studies apart: study=."
            )
        values, arms, wanted = self._tuples("outcome", outcome), self._labels(arm), label_of(treated)
        if wanted not in arms:
            raise InputError(f"treated must be a value in the column '{arm}'.{suggestion(wanted, arms)}")
        rows: dict[str, list[int]] = {}
        for row, label in enumerate(self._studies):
            rows.setdefault(label, []).append(row)

        def read(own: list[int]) -> Study:
            if len(own) != 2 or sum(arms[row] == wanted for row in own) != 1:
                found = listing(arms[row] for row in own)
                raise InputError(f"its arms are {found}, but it needs one '{wanted}' arm and one control.")
            first, second = own if arms[own[0]] == wanted else own[::-1]
            return read_arms(values[first], values[second], measure)

        return self._unpooled({label: _of_study(label, read, own) for label, own in rows.items()})

    def estimates(self, measure: str | None, level: float, **names: Any) -> dict[str, Study]:
        """`names` holds the columns for the arguments of `read_estimate`."""
        columns: dict[str, list[Any]] = {
            key: self._tuples(key, name, sizes=[2]) if key == "interval" else self._column(name)
            for key, name in names.items()
            if name is not None
        }
        studies = self._by_row(
            lambda row: read_estimate(
                measure, level=level, **{k: values[row] for k, values in columns.items()}
            )
        )
        first = next(iter(studies.values()))
        is_logged = isinstance(first, Estimate) and first.measure.is_ratio and "estimate" in columns
        return self._unpooled(studies, _rounding(columns, is_logged, level))

    def _unpooled(self, studies: dict[str, Study], rounding: Floats | None = None) -> dict[str, Study]:
        verdict = pooled_rows(studies, rounding)
        if not self._frame.attrs.get(VOUCHED):
            verdict.refuse_doubtful("The table of studies")
        if not verdict.certain:
            return studies
        items = list(studies.items())
        return dict(items[row] for row in verdict.kept(len(items), "The table of studies"))


def _rounding(columns: dict[str, list[Any]], is_logged: bool, level: float) -> Floats:
    """How far printing may have moved each estimate and each standard error, on the scale of the analysis."""

    def moved(name: str, is_logged: bool) -> Floats:
        printed = np.array(columns[name], float)
        usual = np.median(own := last_place(printed))
        half = (
            np.where(own > 50 * usual, own, usual) / 2
        )  # 0.80 has lost its zero, and is as fine as the rest
        return half / printed if is_logged else half

    estimates = moved("estimate" if "estimate" in columns else "log_estimate", is_logged)
    if "se" in columns:
        return np.array([estimates, moved("se", False)])
    score = NormalDist().inv_cdf((1 + level) / 2)
    return np.array([estimates, moved("interval", is_logged).mean(axis=1) / score])


def _of_study[Rows](label: str, read: Callable[[Rows], Study], rows: Rows) -> Study:
    """Say which study an error or a warning is about."""
    with warnings.catch_warnings(record=True, action="always") as doubts:
        try:
            study = read(rows)
        except InputError as error:
            raise InputError(f"Study '{label}': {error}") from None
    for doubt in doubts or []:
        warn(f"Study '{label}': {doubt.message}")
    return study
