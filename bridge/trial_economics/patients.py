"""A trial's patients as arrays. No row is dropped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bridge.arrays import Array, Floats, Integers
from bridge.data.tables import find_column
from bridge.errors import InputError, listing
from bridge.formula.columns import Column, column_kinds, from_pandas, saved_columns
from bridge.formula.spelling import respelt_columns

MOST_ARMS = 20
MOST_COEFFICIENTS = 60
_FEWEST_IN_ARM = 3


@dataclass(frozen=True)
class Covariate:
    name: str
    values: Floats  # standardised, or for a category its level from 1; NaN is missing
    levels: tuple[str, ...] = ()

    @property
    def gaps(self) -> Integers:
        return np.flatnonzero(np.isnan(self.values))

    @property
    def coefficients(self) -> list[str]:
        return [f"{self.name} {level}" for level in self.levels[1:]] or [self.name]

    def columns(self, values: Floats) -> Floats:
        """The design's columns for such values, on a new last axis."""
        return (
            (values[..., None] == np.arange(2, len(self.levels) + 1)) * 1.0
            if self.levels
            else values[..., None]
        )


@dataclass(frozen=True)
class Patients:
    roles: Mapping[str, Any]  # the names of the columns: effect, cost, arm, cluster and covariates
    columns: Mapping[str, Column]
    notes: Sequence[str] = ()  # on how the columns were read

    @classmethod
    def read(
        cls,
        frame: pd.DataFrame,
        effect: str,
        cost: str,
        arm: str,
        covariates: Sequence[str],
        cluster: str | None,
    ) -> Self:
        names = [
            find_column(frame, name)
            for name in (effect, cost, arm, *covariates, *([cluster] if cluster else []))
        ]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"The column '{repeated[0]}' is given two roles.")
        roles = dict(zip(("effect", "cost", "arm"), names, strict=False))
        described = roles | {
            "covariates": names[3 : 3 + len(covariates)],
            "cluster": names[-1] if cluster else None,
        }
        patients = cls(described, *respelt_columns({name: from_pandas(name, frame[name]) for name in names}))
        patients._check()
        return patients

    def _check(self) -> None:
        for name in (self.roles["effect"], self.roles["cost"], *self.roles["covariates"]):
            column = self.columns[name]
            if column.has_levels and name not in self.roles["covariates"]:
                raise InputError(
                    f"'{name}' must hold numbers, but has text such as {listing(column.levels[-2:])}."
                )
            if np.isinf(column.values).any():
                raise InputError(f"'{name}' is infinite in {np.isinf(column.values).sum()} of the rows.")
            if len(np.unique(column.values[~column.missing])) < 2:
                raise InputError(f"'{name}' has the same value, or none, for every patient.")
        for name in filter(None, (self.roles["arm"], self.roles["cluster"])):
            if len(rows := np.flatnonzero(self.columns[name].missing)):
                raise InputError(
                    f"'{name}' is missing in {len(rows)} of the rows ({listing(rows + 1)}). Fill it in, or remove them."
                )
        if not 2 <= len(self.arms) <= MOST_ARMS:
            raise InputError(
                f"A trial needs 2 to {MOST_ARMS} arms, but '{self.roles['arm']}' has {listing(self.arms)}."
            )
        if alike := [
            arm
            for arm in self.arms
            if [a.strip().casefold() for a in self.arms].count(arm.strip().casefold()) > 1
        ]:
            raise InputError(
                f"The arms {listing(map(repr, alike))} differ only in case or spaces. Spell them alike."
            )
        for role, values in (("effect", self.effect), ("cost", self.cost)):
            counts = np.bincount(self.arm[~np.isnan(values)], minlength=len(self.arms))
            if counts.min() < _FEWEST_IN_ARM:
                arm = self.arms[counts.argmin()]
                raise InputError(
                    f"Arm '{arm}' has {counts.min()} observed {role}s, and needs at least {_FEWEST_IN_ARM}."
                )
        if self.roles["cluster"] and len(self.clusters) < 3:
            raise InputError(f"'{self.roles['cluster']}' has fewer than 3 clusters. Give it as a covariate.")
        if len(self.coefficients) > MOST_COEFFICIENTS:
            raise InputError(
                f"The covariates have {len(self.coefficients)} coefficients, and the limit is "
                f"{MOST_COEFFICIENTS}. Is one of them a cluster?"
            )

    @property
    def effect(self) -> Floats:
        return self.columns[self.roles["effect"]].values

    @property
    def cost(self) -> Floats:
        return self.columns[self.roles["cost"]].values

    @cached_property
    def _arm(self) -> Column:
        return self.columns[self.roles["arm"]].as_factor()

    @property
    def arms(self) -> list[str]:
        return list(self._arm.levels)

    @property
    def arm(self) -> Integers:
        """From 0."""
        return self._arm.values.astype(np.int64)

    @cached_property
    def _cluster(self) -> Column:
        return (
            self.columns[self.roles["cluster"]].as_factor()
            if self.roles["cluster"]
            else Column(np.zeros(len(self.effect)))
        )

    @property
    def clusters(self) -> list[str]:
        return list(self._cluster.levels)

    @property
    def cluster(self) -> Integers:
        return self._cluster.values.astype(np.int64)

    @cached_property
    def covariates(self) -> list[Covariate]:
        found = []
        for name in self.roles["covariates"]:
            column = self.columns[name]
            # A missing 0/1 must be imputed as one or the other.
            if column.kind != "number" or len(np.unique(column.values[~column.missing])) == 2:
                found.append(Covariate(name, column.as_factor().values + 1, column.as_factor().levels))
            else:
                found.append(
                    Covariate(name, (column.values - np.nanmean(column.values)) / np.nanstd(column.values))
                )
        return found

    @property
    def coefficients(self) -> list[str]:
        return [name for covariate in self.covariates for name in covariate.coefficients]

    def design(self, rows: Integers, filled: Mapping[str, Floats] | None = None) -> Floats:
        """Shaped (draw or 1, row, coefficient). `filled` has some covariates' values in those rows, by draw."""
        parts = [c.columns((filled or {}).get(c.name, c.values[None, rows])) for c in self.covariates]
        count = max((len(part) for part in parts), default=1)
        shaped = (np.broadcast_to(part, (count, *part.shape[1:])) for part in parts)
        return np.concatenate([np.empty((count, len(rows), 0)), *shaped], axis=-1)

    def missingness(self) -> pd.DataFrame:
        """How many patients of each arm lack each combination of columns."""
        names = [self.roles["effect"], self.roles["cost"], *self.roles["covariates"]]
        gaps, pattern = np.unique(
            np.column_stack([self.columns[name].missing for name in names]), axis=0, return_inverse=True
        )
        labels = [
            ", ".join(name for name, gap in zip(names, row, strict=True) if gap) or "nothing" for row in gaps
        ]
        counts = [
            np.bincount(self.arm[pattern.ravel() == i], minlength=len(self.arms)) for i in range(len(gaps))
        ]
        return pd.DataFrame(counts, pd.Index(labels, name="missing"), self.arms)

    def describe(self) -> pd.DataFrame:
        """The observed values by arm."""
        rows: dict[str, Any] = {"patients": np.bincount(self.arm)}
        for role, values in (("effect", self.effect), ("cost", self.cost)):
            by_arm = pd.Series(values).groupby(self.arm)
            rows |= {
                f"{role} mean": by_arm.mean(),
                f"{role} sd": by_arm.std(),
                f"{role} missing": by_arm.size() - by_arm.count(),
            }
        return pd.DataFrame(rows).set_axis(self.arms)

    def record(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """As a Result's settings and extras hold it."""
        values = {f"column.{name}": column.values for name, column in self.columns.items()}
        return {"roles": dict(self.roles), "columns": column_kinds(self.columns)}, values

    @classmethod
    def from_record(cls, record: Mapping[str, Any], extras: Mapping[str, Array]) -> Self:
        return cls(record["roles"], saved_columns(record["columns"], extras, "column."))
