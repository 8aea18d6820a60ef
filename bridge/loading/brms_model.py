"""The formula, family, priors and data of a saved brmsfit, so that it predicts and compares like our own."""

from typing import Any

from bridge.data.r_files import RCode
from bridge.data.r_values import RValue, to_frame
from bridge.data.values import numeric_data
from bridge.errors import InputError
from bridge.fitting.brm_fit import BrmFit
from bridge.fitting.brm_request import Request, named_columns
from bridge.formula.families import FAMILIES, family_name
from bridge.formula.priors import read_priors
from bridge.result.result import Result

_PRIOR_COLUMNS = ("prior", "class", "coef", "group", "resp", "dpar", "nlpar", "lb", "ub")


def described_fit(brmsfit: RValue, fields: dict[str, Any]) -> Result:
    versions = {
        name: ".".join(f"{n:g}" for n in v.elements[0].numbers)
        for name, v in brmsfit["version"].items()
        if v.elements
    }
    try:
        request = _request(brmsfit)
        _check_same_design(request, fields["posterior"])
    except InputError as error:
        cause = str(error).partition("\n")[0].partition(" Use engine")[0]
        return Result(
            **fields,
            versions=versions,
            notes=[f"Only the draws were loaded, so there are no predictions: {cause}"],
        )
    data = {name: column.values for name, column in request.columns.items()}
    return BrmFit(**fields, versions=versions, data=data, settings=request.record() | {"call": {}})


def _request(brmsfit: RValue) -> Request:
    formula, family = brmsfit["formula"], brmsfit["formula"]["family"]
    main = formula["formula"]
    if (
        not isinstance(main, RCode)
        or main.attribute("nl").scalar
        or family_name(str(family["family"].scalar)) not in FAMILIES
    ):
        raise InputError("its model is multivariate or non-linear, or has a family that only brms has.")
    parts = [main, *formula["pforms"].elements]
    for part in parts:
        if (
            part.attribute("sparse").scalar
            or part.attribute("decomp").scalar not in (None, "none")
            or part.attribute("autocor")
        ):
            raise InputError("its formula has options that only brms has.")

    def written(part: RValue, *more: str) -> str:
        assert isinstance(part, RCode)
        options = [f"{name} = FALSE" for name in ("center", "cmc") if part.attribute(name).scalar is False]
        return f"({', '.join([part.deparse(), *more, *options])})"

    fixed = [f"{name} = {value.scalar!r}" for name, value in formula["pfix"].items()]
    text = " + ".join([f"bf{written(main, *fixed)}", *(f"lf{written(part)}" for part in parts[1:])])
    name = family_name(family["family"].scalar)
    links = [
        f'{key} = "{family[key].scalar}"'
        for key in ("link", "threshold", *(f"link_{d}" for d in FAMILIES[name].auxiliaries))
        if family[key]
    ]
    table = {column: brmsfit["prior"][column].strings for column in (*_PRIOR_COLUMNS, "source")}
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    # brms's defaults depend on its version, so they are stated too.
    priors = [
        {key: "" if text == "NA" else text for key, text in row.items()}
        for row in rows
        if row["prior"] or row["source"] == "user"
    ]
    stanvars = {
        name: item["sdata"].numbers.squeeze() for name, item in brmsfit["stanvars"].items() if item["sdata"]
    }
    if len(stanvars) < len(brmsfit["stanvars"].elements):
        raise InputError("it has Stan code of its own.")
    sample_prior = brmsfit["prior"].attribute("sample_prior").scalar or "no"
    family_text = f'brmsfamily("{name}", {", ".join(links)})'
    return Request(
        text.removeprefix("bf(")[:-1] if text == f"bf({main.deparse()})" else text,
        family_text,
        read_priors(priors),
        numeric_data(stanvars),
        sample_prior,
        named_columns(text, to_frame(brmsfit["data"]), family_text),  # spelt as they were fitted
    )


def _check_same_design(request: Request, posterior: dict[str, Any]) -> None:
    """The fit may have been made with other options, or its data may hold computed columns."""
    names = [
        element.name for p in request.parameters if p.shape in ("real", "vector") for element in p.elements
    ]
    if absent := [name for name in names if name not in posterior and not name.startswith("Intercept")]:
        raise InputError(f"its draws lack {absent[0]}.")
    intercepts = [f"b{predictor.suffix}_Intercept" for predictor in request.model.predictors.values()]
    if spare := [name for name in posterior if name.startswith("b_") and name not in (*names, *intercepts)]:
        raise InputError(f"its formula and data do not give {spare[0]}.")
