"""Prior distributions under Stan's names and parameters, and the reading of text such as `normal(0, s)`."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.errors import suggestion
from bridge.formula.calls import ADVICE, unsupported
from bridge.formula.names import deparse
from bridge.formula.variables import ARITHMETIC
from bridge.syntax.tree import Binary, Call, Expression, Group, Index, Name, Number, Unary, walk


@dataclass(frozen=True)
class Kind:
    arguments: str  # their names; a "+" marks those that must be positive
    # Takes scipy.stats and the arguments.
    in_scipy: Callable[..., Any] | None
    support: Callable[..., tuple[float, float]] = lambda *_: (-math.inf, math.inf)


def _positive(*_: float) -> tuple[float, float]:
    return 0, math.inf


KINDS = {
    "normal": Kind("mean sd+", lambda s, mean, sd: s.norm(mean, sd)),
    "std_normal": Kind("", lambda s: s.norm()),
    "student_t": Kind("df+ location scale+", lambda s, df, m, scale: s.t(df, m, scale)),
    "cauchy": Kind("location scale+", lambda s, m, scale: s.cauchy(m, scale)),
    "logistic": Kind("location scale+", lambda s, m, scale: s.logistic(m, scale)),
    "double_exponential": Kind("location scale+", lambda s, m, scale: s.laplace(m, scale)),
    "gumbel": Kind("location scale+", lambda s, m, scale: s.gumbel_r(m, scale)),
    "skew_normal": Kind("location scale+ shape", lambda s, m, scale, shape: s.skewnorm(shape, m, scale)),
    "lognormal": Kind("meanlog sdlog+", lambda s, m, sd: s.lognorm(sd, scale=np.exp(m)), _positive),
    "exponential": Kind("rate+", lambda s, rate: s.expon(scale=1 / rate), _positive),
    "gamma": Kind("shape+ rate+", lambda s, shape, rate: s.gamma(shape, scale=1 / rate), _positive),
    "inv_gamma": Kind("shape+ scale+", lambda s, shape, scale: s.invgamma(shape, scale=scale), _positive),
    "weibull": Kind("shape+ scale+", lambda s, shape, scale: s.weibull_min(shape, scale=scale), _positive),
    "frechet": Kind("shape+ scale+", lambda s, shape, scale: s.invweibull(shape, scale=scale), _positive),
    "rayleigh": Kind("scale+", lambda s, scale: s.rayleigh(scale=scale), _positive),
    "chi_square": Kind("df+", lambda s, df: s.chi2(df), _positive),
    "inv_chi_square": Kind("df+", lambda s, df: s.invgamma(df / 2, scale=0.5), _positive),
    "scaled_inv_chi_square": Kind(
        "df+ scale+", lambda s, df, scale: s.invgamma(df / 2, scale=df * scale**2 / 2), _positive
    ),
    "pareto": Kind(
        "minimum+ shape+", lambda s, low, shape: s.pareto(shape, scale=low), lambda low, _: (low, math.inf)
    ),
    "beta": Kind("shape1+ shape2+", lambda s, a, b: s.beta(a, b), lambda *_: (0, 1)),
    "uniform": Kind("lower upper", lambda s, low, high: s.uniform(low, high - low), lambda *ends: ends),
    "lkj": Kind("eta+", None),
    "constant": Kind("value", None),
}
ONLY_IN_BRMS = frozenset(
    [
        "horseshoe",
        "R2D2",
        "lasso",
        "dirichlet",
        "multi_normal",
        "multi_normal_cholesky",
        "multi_normal_prec",
        "multi_student_t",
        "beta_proportion",
        "exp_mod_normal",
        "loglogistic",
        "pareto_type_2",
        "skew_double_exponential",
        "von_mises",
    ]
)
FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "square", "abs")},
    "inv": lambda x: 1 / x,
    "logit": lambda p: np.log(p / (1 - p)),
    "inv_logit": lambda x: 1 / (1 + np.exp(-x)),
}


@dataclass(frozen=True)
class Distribution:
    name: str
    values: tuple[float, ...]
    # For each argument, whether it came from `stanvars`, and so goes to Stan as data.
    is_named: tuple[bool, ...] = ()
    text: str = field(default="", compare=False)

    @property
    def argument_names(self) -> list[str]:
        return KINDS[self.name].arguments.replace("+", "").split()

    @property
    def support(self) -> tuple[float, float]:
        return KINDS[self.name].support(*self.values)

    def draw(self, count: int, lower: float, upper: float, rng: np.random.Generator) -> Floats:
        """Draws from the part between the bounds."""
        from scipy import stats

        in_scipy = KINDS[self.name].in_scipy
        if in_scipy is None:
            return np.full(count, self.values[0])
        frozen = in_scipy(stats, *self.values)
        if frozen.cdf(lower) > 0.5:  # the upper tail keeps its precision only as a survival function
            return np.asarray(frozen.isf(rng.uniform(frozen.sf(upper), frozen.sf(lower), count)))
        return np.asarray(frozen.ppf(rng.uniform(frozen.cdf(lower), frozen.cdf(upper), count)))


def read_distributions(node: Expression, stanvars: Mapping[str, Floats], count: int) -> list[Distribution]:
    """The prior of each of `count` parameters. They differ where an argument is a vector from `stanvars`."""
    if not isinstance(node, Call):
        raise node.span.error("expected a distribution, such as normal(0, 1).")
    name = "lkj" if node.function == "lkj_corr_cholesky" else node.function
    if name in ONLY_IN_BRMS:
        raise unsupported(node.span, f"the prior {name}()")
    if name not in KINDS:
        raise node.span.error(f"'{name}' is not a prior distribution.{suggestion(name, KINDS)}")
    wanted = KINDS[name].arguments.split()
    if len(node.arguments) != len(wanted) or any(argument.keyword for argument in node.arguments):
        form = f"{name}({', '.join(wanted).replace('+', '')})"
        raise node.span.error(f"write this as {form}, with the values in that order and unnamed.")
    columns = []
    for role, argument in zip(wanted, node.arguments, strict=True):
        values = number(argument.value, stanvars)
        if values.ndim > 1 or values.size not in (1, count):
            raise argument.value.span.error(f"this has {values.size} values, for {count} parameters.")
        if not np.isfinite(values).all() or (role.endswith("+") and (values <= 0).any()):
            needed = "positive" if role.endswith("+") else "finite"
            raise argument.value.span.error(
                f"the {role.rstrip('+')} of {name}() must be {needed}, not {values}."
            )
        columns.append(np.broadcast_to(values, count))
    if name == "uniform" and (columns[0] >= columns[1]).any():
        raise node.span.error("the lower end must be below the upper.")
    is_named = tuple(bool(named_values(argument.value)) for argument in node.arguments)
    return [
        Distribution(name, tuple(float(column[i]) for column in columns), is_named, deparse(node))
        for i in range(count)
    ]


def named_values(node: Expression) -> set[str]:
    return {part.name for part in walk(node) if isinstance(part, Name | Index)}


@np.errstate(all="ignore")
def number(node: Expression, stanvars: Mapping[str, Floats]) -> Floats:
    """The value of an argument or a bound. Unlike in Stan, 5/2 is 2.5."""
    match node:
        case Number(value):
            return np.array(value)
        case Name("Inf"):
            return np.array(np.inf)
        case Name(name) | Index(name) if name not in stanvars:
            hint = suggestion(name, stanvars) or f' Give it as stanvars={{"{name}": ...}}.'
            raise node.span.error(f"'{name}' is not in stanvars.{hint} If it is a parameter: {ADVICE}")
        case Name(name):
            return stanvars[name]
        case Index(name, (Number(place),)) if place in range(1, stanvars[name].size + 1):
            return np.array(stanvars[name].flat[int(place) - 1])
        case Group(inner) | Unary("+", inner):
            return number(inner, stanvars)
        case Unary("-", operand):
            return np.asarray(-number(operand, stanvars))
        case Binary(operator, left, right) if operator in ARITHMETIC:
            first, second = number(left, stanvars), number(right, stanvars)
            if first.size == 1 or second.size == 1 or first.shape == second.shape:
                return np.asarray(ARITHMETIC[operator](first, second))
        case Call(function, (argument,)) if function in FUNCTIONS:
            return np.asarray(FUNCTIONS[function](number(argument.value, stanvars)))
    raise node.span.error("expected a number, a name from stanvars, or arithmetic on those.")
