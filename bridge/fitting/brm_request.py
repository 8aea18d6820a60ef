"""What a `brm()` call asks for, in a form that can be saved, compared, and handed to any engine."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bridge.arguments import check_choice
from bridge.arrays import Array, Floats
from bridge.data.contrasts import with_contrasts
from bridge.data.tables import find_column, read_table
from bridge.data.values import numeric_data
from bridge.errors import InputError, UnknownNameError, UnsupportedError, listing
from bridge.formula.calls import parse_pasted
from bridge.formula.columns import Column, column_kinds, from_pandas, saved_columns
from bridge.formula.contrasts import contrast_matrix
from bridge.formula.distributions import named_values
from bridge.formula.model import Model, build_model, model_columns
from bridge.formula.names import deparse
from bridge.formula.parameters import Parameter, check_proper, parameters
from bridge.formula.parsing import parse_formula
from bridge.formula.prior_table import PriorTable, stated_table
from bridge.formula.priors import Priors, read_priors
from bridge.formula.program import StanProgram, write_program
from bridge.formula.spelling import respelt_columns, spelt_as_fitted

if TYPE_CHECKING:
    from bridge.engines.brms import Job


@dataclass(frozen=True, eq=False)
class Request:
    formula: str
    family: str | None
    priors: Priors
    stanvars: dict[str, Floats]
    sample_prior: str
    columns: dict[str, Column]  # those that the formula names, with no row dropped
    spelling_notes: tuple[str, ...] = ()

    @cached_property
    def frame(self) -> pd.DataFrame:
        frame = pd.DataFrame({name: column.to_pandas() for name, column in self.columns.items()})
        return with_contrasts(frame, {name: column.contrasts for name, column in self.columns.items()})

    @cached_property
    def model(self) -> Model:
        return build_model(parse_formula(self.formula, self.family, list(self.columns)), self.columns)

    @cached_property
    def is_ours(self) -> bool:
        """Whether we can build the model, where otherwise only brms can."""
        try:
            self.parameters  # noqa: B018
        except InputError:
            return False
        return True

    @cached_property
    def prior_table(self) -> PriorTable:
        return stated_table(self.model, self.priors)

    @cached_property
    def parameters(self) -> list[Parameter]:
        return parameters(self.model, self.prior_table, self.stanvars)

    @cached_property
    def program(self) -> StanProgram:
        if self.sample_prior == "only":
            check_proper(self.parameters)
        return write_program(self.model, self.parameters, prior_only=self.sample_prior == "only")

    def without_prior_draws(self) -> Request:
        return replace(self, sample_prior="no") if self.sample_prior == "yes" else self

    def like_fitted(self, frame: pd.DataFrame) -> pd.DataFrame:
        """New data as R must get them."""
        columns = _present_columns(frame, self.columns)
        for name, column in columns.items():
            if (fitted := self.columns[name]).has_levels:
                labelled = column if column.has_levels else column.as_factor()
                columns[name] = spelt_as_fitted(name, labelled, fitted.levels).as_factor()
        return frame_for_r(columns)

    def program_on(self, engine: str) -> StanProgram:
        if engine != "r":
            return self.program
        from bridge.engines import brms

        return StanProgram(*brms.describe(self.job)[:2])

    @cached_property
    def job(self) -> Job:
        from bridge.engines.brms import Job
        from bridge.formula.for_brms import r_code, r_prior

        return Job(
            formula=r_code(self.formula, "formula"),
            family=None if self.family is None else _family_code(r_code(self.family, "family")),
            priors=[r_prior(statement) for statement in self.priors if not statement.inherits_all],
            stanvars=self.stanvars,
            data=frame_for_r(self.columns),
            contrasts={
                name: contrast_matrix(name, column.contrasts)
                for name, column in self.columns.items()
                if column.contrasts and column.contrasts.levels == list(column.levels)
            },
            sample_prior=self.sample_prior,
        )

    @property
    def notes(self) -> list[str]:
        texts = [text for statement in self.priors for text in (statement.prior, statement.lb, statement.ub)]
        used = {name for text in texts if text for name in named_values(parse_pasted(text, "prior"))}
        unused = [name for name in self.stanvars if name not in used]
        return [*self.spelling_notes, *[f"No prior uses these stanvars: {listing(unused)}."] * bool(unused)]

    def record(self) -> dict[str, Any]:
        """All but the values of the columns, in JSON's types."""
        return {
            "formula": self.formula,
            "family": self.family,
            "prior": [statement.record() for statement in self.priors],
            "stanvars": {name: value.tolist() for name, value in self.stanvars.items()},
            "sample_prior": self.sample_prior,
            "columns": column_kinds(self.columns),
        }

    def fingerprint(self) -> str:
        """The same for requests that differ only in layout, comments and the order of priors."""
        record = self.record() | {"formula": deparse(parse_pasted(self.formula, "formula"))}
        record["prior"] = sorted(re.sub(r"\s", "", str(statement)) for statement in self.priors)
        digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode())
        for values in (self.columns[name].values for name in sorted(self.columns)):
            digest.update(np.where(np.isnan(values), np.nan, values).tobytes())
        return digest.hexdigest()


def _family_code(code: str) -> str:
    """A bare name goes as a string, which is how `family="Gamma"` reads in R too."""
    return json.dumps(code) if re.fullmatch(r"[\w.]+", code) else code


def frame_for_r(columns: Mapping[str, Column]) -> pd.DataFrame:
    """Text goes as factors, since R's order of levels would depend on its locale."""
    factors = {name: Column(c.values, "factor", c.levels) for name, c in columns.items() if c.kind == "text"}
    return pd.DataFrame({name: column.to_pandas() for name, column in (dict(columns) | factors).items()})


def new_request(
    formula: str, data: Any, family: str | None, prior: Any, stanvars: Any, sample_prior: str | bool
) -> Request:
    sample_prior = (
        {True: "yes", False: "no"}[sample_prior] if isinstance(sample_prior, bool) else sample_prior
    )
    check_choice("sample_prior", sample_prior, ("no", "yes", "only"))
    if not isinstance(stanvars, Mapping | None):
        raise InputError('stanvars must be a dict of names and numbers, such as {"prior_sd": 0.35}.')
    values = numeric_data(stanvars or {})
    for name, value in values.items():
        if not (
            isinstance(name, str)
            and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)
            and np.isfinite(value).all()
        ):
            raise InputError(f"stanvars['{name}'] needs a name of letters, digits and _, and finite numbers.")
    columns, notes = respelt_columns(named_columns(formula, read_table(data), family))
    return Request(formula, family, read_priors(prior), values, str(sample_prior), columns, tuple(notes))


def named_columns(formula: str, frame: pd.DataFrame, family: str | None) -> dict[str, Column]:
    """The columns that the formula names, under its own spelling."""
    try:
        parsed = parse_formula(formula, family, list(frame.columns))
    except UnsupportedError:
        return _possible_columns(formula, frame)
    return model_columns(parsed, frame)


def _possible_columns(formula: str, frame: pd.DataFrame) -> dict[str, Column]:
    """In a model that only brms can read, a name may as well be a parameter or an option."""
    names = sorted(named_values(parse_pasted(formula, "formula")))
    return _present_columns(frame, frame.columns if "." in names else names)


def _present_columns(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, Column]:
    columns = {}
    for name in names:
        try:
            columns[name] = from_pandas(name, frame[find_column(frame, name)])
        except UnknownNameError:
            continue
    return columns


def saved_request(record: Mapping[str, Any], values: Mapping[str, Array]) -> Request:
    columns = saved_columns(record["columns"], values)
    priors, stanvars = read_priors(record["prior"]), numeric_data(record["stanvars"])
    return Request(record["formula"], record["family"], priors, stanvars, record["sample_prior"], columns)
