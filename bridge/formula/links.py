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
    # The logs of the inverse and of 1 less it, where those can be had before it rounds to 0 or 1.
    exact_log: Callable[[Floats], Any] | None = None
    exact_log_rest: Callable[[Floats], Any] | None = None

    def log(self, x: Floats) -> Floats:
        return np.asarray(self.exact_log(x) if self.exact_log else np.log(self.inverse(x)))

    def log_rest(self, x: Floats) -> Floats:
        return np.asarray(self.exact_log_rest(x) if self.exact_log_rest else np.log1p(-self.inverse(x)))


def _symmetric(stan: str, inverse: Callable[[Floats], Any], log: Callable[[Floats], Any]) -> Link:
    return Link(stan, inverse, None, log, lambda x: log(-x))


def _log_softplus(x: Floats) -> Floats:
    return np.where(x < -40, x, np.log(np.logaddexp(0, x)))


def _approximate_probit(x: Floats) -> Floats:
    """On the logit scale."""
    return 0.07056 * x**3 + 1.5976 * x


def _cauchy(x: Floats) -> Floats:
    return np.asarray(np.arctan2(1, -x) / np.pi)


LINKS = {
    "identity": Link("{x}", lambda x: x, lambda y: y),
    "log": Link(
        "exp({x})",
        np.exp,
        lambda y: np.log(np.where(y == 0, 0.1, y)),
        lambda x: x,
        lambda x: np.log(-np.expm1(x)),
    ),
    "inverse": Link("inv({x})", lambda x: 1 / x, lambda y: 1 / np.where(y == 0, 0.1, y)),
    "sqrt": Link("square({x})", np.square, np.sqrt),
    "logm1": Link("(exp({x}) + 1)", lambda x: np.exp(x) + 1),
    "softplus": Link("log1p_exp({x})", lambda x: np.logaddexp(0, x), exact_log=_log_softplus),
    "squareplus": Link("(({x} + sqrt(square({x}) + 4)) / 2)", lambda x: np.exp(np.arcsinh(x / 2))),
    "logit": _symmetric("inv_logit({x})", lambda x: _special().expit(x), lambda x: _special().log_expit(x)),
    "probit": _symmetric("Phi({x})", lambda x: _special().ndtr(x), lambda x: _special().log_ndtr(x)),
    "probit_approx": _symmetric(
        "Phi_approx({x})",
        lambda x: _special().expit(_approximate_probit(x)),
        lambda x: _special().log_expit(_approximate_probit(x)),
    ),
    "cloglog": Link(
        "inv_cloglog({x})",
        lambda x: -np.expm1(-np.exp(x)),
        exact_log=lambda x: np.where(x < -40, x, np.log(-np.expm1(-np.exp(x)))),
        exact_log_rest=lambda x: -np.exp(x),
    ),
    "cauchit": _symmetric("(atan({x}) / pi() + 0.5)", _cauchy, lambda x: np.log(_cauchy(x))),
    "softit": Link(
        "(1 - inv(1 + log1p_exp({x})))",
        lambda x: _special().expit(_log_softplus(x)),
        exact_log=lambda x: _special().log_expit(_log_softplus(x)),
        exact_log_rest=lambda x: _special().log_expit(-_log_softplus(x)),
    ),
}
