"""Priors as users state them: `prior(...)` objects, pasted R text, or a table from `default_prior`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from bridge.data.levels import is_missing, label_of
from bridge.data.tables import whole_table
from bridge.errors import InputError
from bridge.formula.calls import match_arguments, parse_pasted, summands
from bridge.formula.names import deparse
from bridge.syntax.source import Span
from bridge.syntax.tree import Call, Expression, Name, String, Unary

_ARGUMENTS = ("prior", "class", "coef", "group", "resp", "dpar", "nlpar", "lb", "ub")
_FUNCTIONS = ("prior", "set_prior", "prior_string", "prior_", "empty_prior", "c")
FLAT = "(flat)"


@dataclass(frozen=True)
class Statement:
    """One prior and what it applies to. An empty `prior` is flat, and an empty bound is the default one."""

    prior: str
    class_: str = "b"
    coef: str = ""
    group: str = ""
    resp: str = ""
    dpar: str = ""
    nlpar: str = ""
    lb: str = ""
    ub: str = ""
    span: Span | None = field(default=None, compare=False, repr=False)

    @property
    def inherits_all(self) -> bool:
        """Whether it only names a coefficient or a grouping, as most rows of a table of priors do."""
        return bool(self.coef or self.group) and not (self.prior or self.lb or self.ub)

    def record(self) -> dict[str, str]:
        """Under brms's column names."""
        return {f.name.rstrip("_"): getattr(self, f.name) for f in fields(self) if f.name != "span"}

    def __str__(self) -> str:
        options = [f'{name} = "{text}"' for name, text in self.record().items() if text and name != "prior"]
        return f'set_prior("{self.prior}", {", ".join(options)})'

    def error(self, message: str) -> InputError:
        return self.span.error(message) if self.span else InputError(f"{self}: {message}")


@dataclass(frozen=True)
class Priors:
    """Statements of priors, which combine with `+`. Printed, they are R code."""

    statements: tuple[Statement, ...] = ()

    def __iter__(self) -> Iterator[Statement]:
        return iter(self.statements)

    def __add__(self, other: object) -> Priors:
        return Priors(self.statements + read_priors(other).statements)

    def __radd__(self, other: object) -> Priors:
        return self if other == 0 else read_priors(other) + self

    def __repr__(self) -> str:
        return " +\n".join(map(str, self)) or "empty_prior()"


def prior(
    prior: object,
    class_: str = "b",
    coef: str | int | Iterable[str] = "",
    group: str = "",
    *,
    dpar: str = "",
    lb: float | str | None = None,
    ub: float | str | None = None,
    resp: str = "",
    nlpar: str = "",
) -> Priors:
    """A prior for `brm`, as brms's `set_prior` states it. Combine several with `+` or in a list.

    Parameters
    ----------
    prior : a distribution under Stan's name, such as "normal(0, 10)", or "constant(1)". "" is flat.
    class_ : "b" (the default), "Intercept", "sd", "cor", or a family's parameter, such as "sigma".
    coef, group, dpar : narrow it to a coefficient (or each of several), a grouping, or the formula of a
        distributional parameter. `default_prior` lists the choices.
    lb, ub : bounds for the whole class.
    resp, nlpar : for multivariate and non-linear models, on engine "r".
    """
    coefs = [coef] if isinstance(coef, str | int) else list(coef)
    texts = (_text(resp), _text(dpar), _text(nlpar), _text(lb), _text(ub))
    return Priors(tuple(Statement(str(prior), class_, str(one), group, *texts) for one in coefs))


def _text(value: object) -> str:
    return "" if is_missing(value) else label_of(value)


def read_priors(given: Any) -> Priors:
    """Whatever `prior=` takes."""
    if given is None or (isinstance(given, str) and not given.strip()):
        return Priors()
    if isinstance(given, Priors):
        return given
    if isinstance(given, str):
        return Priors(tuple(_statements(parse_pasted(given, "prior"))))
    if isinstance(given, Mapping) and "prior" in given:
        return Priors((_row(given),))
    if hasattr(given, "columns") and "prior" in given.columns:
        return _table(whole_table(given).to_dict("records"))
    if isinstance(given, list | tuple):
        return Priors(tuple(statement for item in given for statement in read_priors(item)))
    raise InputError(
        "prior must be R text, such as 'prior(normal(0, 1), class = b)', br.prior(...) objects, "
        f"or a list of those, not {type(given).__name__}."
    )


def _row(row: Mapping[Any, Any]) -> Statement:
    """A row that still shows the prior that it inherited states none, and so follows an edit of its class."""
    record = {name: _text(row.get(name)) for name in _ARGUMENTS}
    record["class_"] = record.pop("class") or "b"
    if record["prior"] in (FLAT, _text(row.get("inherited"))):
        record["prior"] = ""
    return Statement(**record, span=None)


def _table(rows: list[dict[Any, Any]]) -> Priors:
    statements = [_row(row) for row in rows]
    stated = {replace(one, prior="", lb="", ub="") for one in statements if one.prior}
    for row, one in zip(rows, statements, strict=True):
        is_made_flat = _text(row["prior"]) == FLAT and _text(row.get("inherited", FLAT)) != FLAT
        if is_made_flat and stated & {replace(one, coef=""), replace(one, coef="", group="")}:
            raise one.error("this cannot be flat while its class has a prior. Give the others theirs by row.")
    return Priors(tuple(statements))


def _statements(node: Expression) -> Iterator[Statement]:
    for piece in summands(node):
        if not isinstance(piece, Call) or piece.function not in _FUNCTIONS:
            example = deparse(piece) if isinstance(piece, Call) else "normal(0, 1)"
            raise piece.span.error(f"expected prior() or set_prior(), as in prior({example}, class = b).")
        if piece.function in ("c", "empty_prior"):
            for argument in piece.arguments:
                yield from _statements(argument.value)
            continue
        given = match_arguments(piece, _ARGUMENTS, required=1)
        texts = {name: _texts(value) for name, value in given.items()}
        count = max(map(len, texts.values()))
        if any(len(values) not in (1, count) for values in texts.values()):
            raise piece.span.error("these vectors differ in length.")
        for i in range(count):
            record = {name: values[i % len(values)] for name, values in texts.items()}
            record["class_"] = record.pop("class", "b")
            yield Statement(**record, span=piece.span)


def _texts(node: Expression) -> list[str]:
    match node:
        case String(text):
            return [text.strip()]
        case Call("c", items) if items:
            return [text for item in items for text in _texts(item.value)]
        case Name("NA" | "NULL"):
            return [""]
        case Unary("~", operand):
            return [deparse(operand)]
        case Call("paste" | "paste0" | "sprintf" | "glue"):
            raise node.span.error(
                "R code is not run. Name the values in the prior, and give them in stanvars."
            )
    return [deparse(node)]
