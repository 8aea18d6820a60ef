"""Which of JAGS's optional modules a fit loads."""

import re
from collections.abc import Sequence

from bridge.arguments import as_list, check_choice
from bridge.bugs.statements import parse_model
from bridge.errors import InputError
from bridge.syntax.source import Source
from bridge.syntax.tree import Call, Index, Name, walk

_MODULES = ("glm", "dic", "mix", "msm", "lecuyer")
_FAULT = "JAGS's glm module samples a dlogis regression wrongly: it takes the rate for a precision."


def chosen_modules(wanted: Sequence[str] | None, source: Source) -> tuple[tuple[str, ...], list[str]]:
    """The modules, and notes on them. dic is always loaded: it adds no sampler, and the density needs it."""
    is_at_risk = _has_logistic_regression(source)
    if wanted is None and is_at_risk:
        if re.search(r"~\s*d(scaled|ordered)\.", source.code):
            raise InputError(
                f"{_FAULT} This model needs that module for another distribution, so change one."
            )
        return ("dic",), [f"{_FAULT} It was left out, so the draws are not those of R2jags's defaults."]
    modules = as_list("glm" if wanted is None else wanted)
    for module in modules:
        check_choice("jags_module", module, _MODULES)
    notes = [f"{_FAULT} Leave it out of jags_module."] if is_at_risk and "glm" in modules else []
    return tuple(dict.fromkeys(("dic", *modules))), notes


def _has_logistic_regression(source: Source) -> bool:
    """Whether the mean of some dlogis reads a node that the model defines."""
    if not re.search(r"~\s*dlogis\b", source.code):
        return False
    statements = parse_model(source).statements
    defined = {s.target.name for s in statements}
    return any(
        isinstance(node, Name | Index) and node.name in defined
        for s in statements
        if s.is_stochastic and isinstance(s.value, Call) and s.value.function == "dlogis"
        for argument in s.value.arguments[:1]
        for node in walk(argument.value)
    )
