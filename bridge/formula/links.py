"""Link functions: each one's inverse, in Stan and in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge.arrays import Floats


def _special() -> Any:
    from scipy import special

    return special


@dataclass(frozen=True)
class Link:
    stan: str  # the inverse link of the vector or real {x}
    inverse: Callable[[Floats], Any]
    # Only links that have this take their default priors from the response.
    of_response: Callable[[Floats], Any] | None = None


LINKS = {
    "identity": Link("{x}", lambda x: x, lambda y: y),
    "log": Link("exp({x})", np.exp, lambda y: np.log(np.where(y == 0, 0.1, y))),
    "inverse": Link("inv({x})", lambda x: 1 / x, lambda y: 1 / np.where(y == 0, 0.1, y)),
    "sqrt": Link("square({x})", np.square, np.sqrt),
    "logm1": Link("(exp({x}) + 1)", lambda x: np.exp(x) + 1),
    "softplus": Link("log1p_exp({x})", lambda x: np.logaddexp(0, x)),
    "squareplus": Link("(({x} + sqrt(square({x}) + 4)) / 2)", lambda x: (x + np.sqrt(x**2 + 4)) / 2),
    "logit": Link("inv_logit({x})", lambda x: _special().expit(x)),
    "probit": Link("Phi({x})", lambda x: _special().ndtr(x)),
    "probit_approx": Link("Phi_approx({x})", lambda x: _special().expit(0.07056 * x**3 + 1.5976 * x)),
    "cloglog": Link("inv_cloglog({x})", lambda x: -np.expm1(-np.exp(x))),
    "cauchit": Link("(atan({x}) / pi() + 0.5)", lambda x: np.arctan(x) / np.pi + 0.5),
    "softit": Link("(1 - inv(1 + log1p_exp({x})))", lambda x: 1 - 1 / (1 + np.logaddexp(0, x))),
}
