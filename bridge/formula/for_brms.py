"""What may go to brms. It runs the calls in a formula as R code, so only those that we know are sent."""

from dataclasses import replace

from bridge.errors import suggestion
from bridge.formula import distributions, families, functions, parsing
from bridge.formula.calls import parse_pasted
from bridge.formula.names import deparse
from bridge.formula.priors import Statement
from bridge.syntax.tree import Binary, Call, Expression, String, children

_MATHEMATICS = (
    "inv_logit logit inv pow square step fmax fmin fabs Phi inv_Phi log1p_exp log1m_exp lgamma tgamma"
)
_OF_FORMULAS = "lf gr offset c list brmsfamily Gamma Beta mvbrmsformula"
_KNOWN_CALLS = frozenset(
    [
        *functions.FUNCTIONS,
        *parsing.ONLY_IN_BRMS,
        *parsing.FORMULA_FUNCTIONS,
        *parsing.ADDITIONS,
        *families.FAMILIES,
        *families.ONLY_IN_BRMS,
        *distributions.KINDS,
        *distributions.ONLY_IN_BRMS,
        *distributions.FUNCTIONS,
        "lkj_corr_cholesky",
        *_MATHEMATICS.split(),
        *_OF_FORMULAS.split(),
    ]
)
_KNOWN_OPERATORS = ("%in%", "%%", "%/%")
_LABEL_ARGUMENTS = ("levels", "labels", "ref")


def r_code(text: str, what: str) -> str:
    """The text as we have parsed it, once every call in it is known."""
    node = parse_pasted(text, what)
    _check(node, is_label=False)
    return deparse(node)


def _check(node: Expression, is_label: bool) -> None:
    match node:
        case String(text) if not is_label and any(mark in text for mark in "(~`{=<"):
            # R would turn it into a formula, and so run what it holds.
            raise node.span.error("write a formula without quotation marks.")
        case Call(function, arguments):
            if function.removeprefix("resp_") not in _KNOWN_CALLS:
                hint = suggestion(function, _KNOWN_CALLS).partition(" Choose")[0]
                raise node.span.error(f"{function}() is not sent to R.{hint} Compute it first, as a column.")
            names_levels = function in ("factor", "ordered", "relevel")
            for position, argument in enumerate(arguments):
                _check(
                    argument.value,
                    is_label or (names_levels and (position > 0 or argument.keyword in _LABEL_ARGUMENTS)),
                )
        case Binary(operator) if operator.startswith("%") and operator not in _KNOWN_OPERATORS:
            raise node.span.error(f"the operator {operator} is not sent to R.")
        case _:
            compares = isinstance(node, Binary) and node.operator in ("==", "!=", "%in%")
            for child in children(node):
                _check(child, is_label or compares)


def r_prior(statement: Statement) -> dict[str, str]:
    """The arguments of set_prior(). In Stan 5/2 is 2, which nobody means."""
    texts = {
        name: r_code(text, "prior").replace("/", " * 1.0 / ")
        for name in ("prior", "lb", "ub")
        if (text := getattr(statement, name))
    }
    record = replace(statement, span=None, **texts).record()
    return {name: text for name, text in record.items() if text or name == "prior"}
