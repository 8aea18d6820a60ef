"""The families of distribution that priors are built from, under Stan's names, and their text form."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bridge.arrays import Floats
from bridge.errors import InputError, UnknownNameError, suggestion
from bridge.result.expressions import evaluate
from bridge.syntax.parser import parse
from bridge.syntax.tree import Binary, Call, Expression, walk
from bridge.trials import checks
from bridge.trials.numerics import Landmark, softplus

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def _student_t(z: Floats, df: float) -> Floats:
    constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(df * math.pi) / 2
    return constant - (df + 1) / 2 * np.log1p(z * z / df)


def _lognormal(z: Floats, sdlog: float) -> Floats:
    logs = np.log(np.maximum(z, 1e-300))
    return np.asarray(-((logs / sdlog) ** 2) / 2 - logs - math.log(sdlog) - _LOG_ROOT_TWO_PI)


class Family(NamedTuple):
    arguments: tuple[str, ...]
    standard_log_pdf: Callable[[Floats, float], Floats]  # at location 0 and scale 1, given the shape
    # The location, scale and shape that the arguments stand for.
    standardise: Callable[..., tuple[float, float, float]] = lambda location, scale: (location, scale, 0)


FAMILIES = {
    "normal": Family(("mean", "sd"), lambda z, _: -z * z / 2 - _LOG_ROOT_TWO_PI),
    "student_t": Family(("df", "location", "scale"), _student_t, lambda df, at, scale: (at, scale, df)),
    "cauchy": Family(("location", "scale"), _student_t, lambda at, scale: (at, scale, 1)),
    "logistic": Family(("location", "scale"), lambda z, _: -z - 2 * softplus(-z)),
    "double_exponential": Family(("location", "scale"), lambda z, _: -np.abs(z) - math.log(2)),
    "uniform": Family(
        ("lower", "upper"),
        lambda z, _: np.where(np.abs(z) <= 1, -math.log(2), -np.inf),
        lambda lower, upper: ((lower + upper) / 2, (upper - lower) / 2, 0),
    ),
    "half_normal": Family(("scale",), lambda z, _: -z * z / 2, lambda scale: (0, scale, 0)),
    "half_cauchy": Family(("scale",), _student_t, lambda scale: (0, scale, 1)),
    "exponential": Family(("rate",), lambda z, _: -z, lambda rate: (0, 1 / rate, 0)),
    "lognormal": Family(("meanlog", "sdlog"), _lognormal, lambda at, sd: (0, math.exp(min(at, 700)), sd)),
}
# The others serve only for a heterogeneity sd, where the constant of the density does not matter.
ON_THE_LINE = tuple(FAMILIES)[:6]
_POSITIVE_ARGUMENTS = ("sd", "scale", "df", "rate", "sdlog")


@dataclass(frozen=True)
class Kernel:
    family: str
    location: float
    scale: float
    shape: float = 0

    def log_pdf(self, x: Floats) -> Floats:
        standard = FAMILIES[self.family].standard_log_pdf((x - self.location) / self.scale, self.shape)
        return standard - math.log(self.scale)

    @property
    def landmark(self) -> Landmark:
        return Landmark(self.location, self.scale)

    def __str__(self) -> str:
        """Stan's spelling, for a family on the whole line."""
        values = [self.shape] * (self.family == "student_t") + [self.location + 0.0, self.scale]
        if self.family == "uniform":
            values = [self.location - self.scale, self.location + self.scale]
        return f"{self.family}({', '.join(f'{value:.4g}' for value in values)})"


def parse_call(text: str, what: str) -> tuple[Call, list[float]]:
    """`name(numbers)`, where a number may be arithmetic such as `log(0.8)`."""
    call = parse(text, what)
    if not isinstance(call, Call):
        raise call.span.error("write a distribution, such as normal(0, 0.35).")
    if any(argument.keyword for argument in call.arguments):
        raise call.span.error("give the arguments in order and without names, as in Stan.")
    return call, [_constant(argument.value) for argument in call.arguments]


def _constant(expression: Expression) -> float:
    def no_names(name: str) -> Floats:
        raise UnknownNameError(f"write the value of '{name}' here.")

    for node in walk(expression):
        if isinstance(node, Binary) and node.operator not in ("+", "-", "*", "/", "^"):
            raise node.span.error("write a number here.")
    return float(evaluate(expression, no_names))


def parse_kernel(text: str, what: str, families: Collection[str] = ON_THE_LINE) -> Kernel:
    call, values = parse_call(text, what)
    name = call.function
    if name == "dnorm":
        raise call.span.error("write normal(mean, sd). The second argument of JAGS's dnorm is 1 / sd^2.")
    if name not in families:
        raise call.span.error(f"'{name}' cannot be used here.{suggestion(name, families)}")
    family = FAMILIES[name]
    if len(values) != len(family.arguments):
        raise call.span.error(f"write {name}({', '.join(family.arguments)}).")
    try:
        for argument, value in zip(family.arguments, values, strict=True):
            (checks.positive if argument in _POSITIVE_ARGUMENTS else checks.finite)(f"the {argument}", value)
        kernel = Kernel(name, *family.standardise(*values))
        checks.positive("the upper limit less the lower" if name == "uniform" else "the scale", kernel.scale)
    except InputError as error:
        raise call.span.error(str(error)) from None
    return kernel
