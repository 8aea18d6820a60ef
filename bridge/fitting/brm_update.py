"""The call of `brm()` that repeats a fit with changes."""

from collections.abc import Mapping
from typing import Any

from bridge.fitting.brm_request import Request, new_request
from bridge.formula.calls import parse_pasted
from bridge.formula.prior_table import default_table, slot_of
from bridge.formula.priors import Priors, read_priors
from bridge.syntax.tree import Binary, Expression, Name, Unary, walk


def updated_call(
    request: Request, sampler: Mapping[str, Any], formula: str | None, newdata: Any, changes: dict[str, Any]
) -> dict[str, Any]:
    text = request.formula if formula is None else _with_dots(formula, request.formula)
    call: dict[str, Any] = {
        "formula": text,
        "data": request.frame if newdata is None else newdata,
        "family": request.family,
    }
    call |= dict(sampler) | {"sample_prior": request.sample_prior} | changes
    call["stanvars"] = request.stanvars | dict(changes.get("stanvars") or {})
    given = read_priors(changes.get("prior"))
    replaced = {slot_of(statement) for statement in given}
    kept = [statement for statement in request.priors if slot_of(statement) not in replaced]
    bare = new_request(text, call["data"], call["family"], None, None, "no")
    if bare.is_ours:  # a prior goes with its parameter
        kept = [statement for statement in kept if slot_of(statement) in default_table(bare.model)]
    return call | {"prior": Priors(tuple(kept)) + given}


def _with_dots(new: str, old: str) -> str:
    """`. ~ . + x`: each full stop stands for that side of the old formula, whose other parts stay."""
    change, whole = parse_pasted(new, "formula"), parse_pasted(old, "formula")
    main = next(node for node in walk(whole) if isinstance(node, Binary) and node.operator == "~")
    if isinstance(change, Unary) and change.operator == "~":
        text = f"{main.left.span.text} ~ {_filled(change.operand, f'({main.right.span.text})')}"
    elif isinstance(change, Binary) and change.operator == "~":
        text = f"{_filled(change.left, main.left.span.text)} ~ {_filled(change.right, f'({main.right.span.text})')}"
    else:
        return new
    return whole.span.source.text[: main.span.start] + text + whole.span.source.text[main.span.end :]


def _filled(side: Expression, meaning: str) -> str:
    text = side.span.text
    for dot in reversed([node.span for node in walk(side) if node == Name(".", node.span)]):
        text = text[: dot.start - side.span.start] + meaning + text[dot.end - side.span.start :]
    return text
