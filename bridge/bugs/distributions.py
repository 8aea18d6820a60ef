"""JAGS's distributions as data: each one's parameters in Stan's terms, its support, and its text in Stan."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bridge.bugs.algebra import call, symmetric
from bridge.bugs.functions import Kind
from bridge.bugs.terms import Term, number

type Bounds = tuple[Term | None, Term | None]
# At an edge of its support a density is C * distance^power. This holds the power, and log(C) where that is 0.
type Edge = tuple[Term, Term]
type _Arguments = Callable[..., tuple[Term, ...]]

# Added to a mean or size that JAGS lets be 0, where Stan rejects it or has no gradient. It is lost in any other.
NEARLY_ZERO = 1e-200


def _real(*_: Term) -> Bounds:
    return None, None


def _positive(*_: Term) -> Bounds:
    return number(0), None


def _unit(*_: Term) -> Bounds:
    return number(0), number(1)


@dataclass(frozen=True, eq=False)
class Distribution:
    """`in_scipy` takes scipy.stats and Stan's arguments. The other functions take JAGS's."""

    name: str
    parameters: str  # JAGS's, in its order
    stan: str  # the stem of Stan's functions, where it has them
    in_scipy: Callable[..., Any]
    to_stan: _Arguments = lambda *arguments: arguments
    support: Callable[..., Bounds] = _real
    is_discrete: bool = False
    # The lower edge and any upper one, where Stan's density holds only between them.
    edges: Callable[..., tuple[Edge, ...]] = lambda *_: ()
    wholes: tuple[int, ...] = ()  # the arguments that Stan takes as integers
    takes: tuple[Kind, ...] = ()  # Stan's arguments, where any is an array
    gives: Kind = "real"
    # Formats for "density", "cdf", "ccdf" (all as logs), "quantile" and "draw", where the stem gives none.
    # "count" is the density for counts that Stan holds as reals, since they are not data.
    # {x} is the outcome, and {a}, {b} and so on are Stan's arguments.
    texts: Mapping[str, str] = field(default_factory=dict)


def _sd(mean: Term, precision: Term) -> tuple[Term, Term]:
    return mean, call("inv_sqrt", precision)


def _scale(location: Term, rate: Term) -> tuple[Term, Term]:
    return location, call("/", 1, rate)


def _edge(shape: Term, height: Term) -> Edge:
    return call("-", shape, 1), call("log", height)


def _half(term: Term) -> Term:
    return call("/", term, 2)


def _mean_and_size(p: Term, size: Term) -> tuple[Term, Term]:
    mean = call("/", call("*", size, call("-", 1, p)), p)
    return call("+", mean, NEARLY_ZERO), call("+", size, NEARLY_ZERO)


def _inverse(matrix: Term) -> Term:
    return symmetric(call("inverse", symmetric(matrix)))


def _categorical(stats: Any, weights: Any) -> Any:
    return stats.rv_discrete(values=(np.arange(1, len(weights) + 1), weights / weights.sum()))


def _normal_mixture(stats: Any, mean: Any, sd: Any, weights: Any) -> Any:
    parts = [stats.Normal(mu=m, sigma=s) for m, s in zip(mean, sd, strict=True)]
    return stats.Mixture(parts, weights=weights / weights.sum())


_HYPER = "jags_hyper_log_probabilities({a}, {b}, {c}, {d})"
_WHOLE_HYPER = "jags_hyper_log_probabilities(jags_whole({a}), jags_whole({b}), jags_whole({c}), {d})"
_F_AS_BETA = "({a} * {x} / ({a} * {x} + {b}) | {a} / 2.0, {b} / 2.0)"
_AS_GAMMA = "(pow({b} * {x}, {c}) | {a}, 1)"

_CONTINUOUS = [
    Distribution(
        "dnorm",
        "mean precision",
        "normal",
        lambda s, mean, sd: s.norm(mean, sd),
        _sd,
        # normal_lccdf is -inf beyond 8 sd.
        texts={"ccdf": "normal_lcdf(-{x} | -{a}, {b})", "quantile": "({a} + {b} * inv_Phi({x}))"},
    ),
    Distribution(
        "dlnorm",
        "meanlog precision",
        "lognormal",
        lambda s, mean, sd: s.lognorm(sd, scale=np.exp(mean)),
        _sd,
        _positive,
        edges=lambda *_: ((number(1), number(0)),),
        texts={"quantile": "exp({a} + {b} * inv_Phi({x}))"},
    ),
    Distribution(
        "dt",
        "mean precision df",
        "student_t",
        lambda s, df, mean, scale: s.t(df, mean, scale),
        lambda mean, precision, df: (df, *_sd(mean, precision)),
        texts={"ccdf": "student_t_lcdf(-{x} | {a}, -{b}, {c})"},  # stanli's lccdf has a fault
    ),
    Distribution(
        "dlogis",
        "mean rate",
        "logistic",
        lambda s, mean, scale: s.logistic(mean, scale),
        _scale,
        texts={"quantile": "({a} + {b} * logit({x}))"},
    ),
    Distribution(
        "ddexp",
        "mean rate",
        "double_exponential",
        lambda s, mean, scale: s.laplace(mean, scale),
        _scale,
        texts={"quantile": "({a} + {b} * (log(fmin(2 * {x}, 1)) - log(fmin(2 - 2 * {x}, 1))))"},
    ),
    Distribution(
        "dunif", "lower upper", "uniform", lambda s, a, b: s.uniform(a, b - a), support=lambda *e: e
    ),
    Distribution(
        "dbeta",
        "a b",
        "beta",
        lambda s, a, b: s.beta(a, b),
        support=_unit,
        edges=lambda a, b: (_edge(a, b), _edge(b, a)),
        # Near 1 the series for the gradient takes 50 ms, so T(,0.9999) is taken from the other end.
        texts={"cdf": "({x} > 0.99 ? beta_lccdf(1 - {x} | {b}, {a}) : beta_lcdf({x} | {a}, {b}))"},
    ),
    Distribution(
        "dgamma",
        "shape rate",
        "gamma",
        lambda s, shape, rate: s.gamma(shape, scale=1 / rate),
        support=_positive,
        edges=lambda shape, rate: (_edge(shape, rate),),
    ),
    Distribution(
        "dexp",
        "rate",
        "exponential",
        lambda s, rate: s.expon(scale=1 / rate),
        support=_positive,
        edges=lambda rate: (_edge(number(1), rate),),
        texts={"quantile": "(-log1m({x}) / {a})"},
    ),
    Distribution(
        "dchisqr",
        "df",
        "chi_square",
        lambda s, df: s.chi2(df),
        support=_positive,
        edges=lambda df: (_edge(_half(df), number(0.5)),),
    ),
    Distribution(
        "dweib",
        "shape rate",
        "weibull",
        lambda s, shape, scale: s.weibull_min(shape, scale=scale),
        lambda shape, rate: (shape, call("pow", rate, call("/", -1, shape))),
        _positive,
        edges=lambda shape, rate: (_edge(shape, rate),),
        texts={"quantile": "({b} * pow(-log1m({x}), inv({a})))"},
    ),
    Distribution(
        "dpar",
        "shape minimum",
        "pareto",
        lambda s, minimum, shape: s.pareto(shape, scale=minimum),
        lambda shape, minimum: (minimum, shape),
        lambda _, minimum: (minimum, None),
        texts={"draw": "({a} * exp(exponential_rng({b})))", "quantile": "({a} * exp(-log1m({x}) / {b}))"},
    ),
    Distribution(
        "df",
        "df1 df2",
        "",
        lambda s, first, second: s.f(first, second),
        edges=lambda first, _: (_edge(_half(first), number(1)),),
        support=_positive,
        texts={
            "density": f"(beta_lpdf{_F_AS_BETA} + log({{a}} * {{b}} / square({{a}} * {{x}} + {{b}})))",
            "cdf": f"beta_lcdf{_F_AS_BETA}",
            "ccdf": f"beta_lccdf{_F_AS_BETA}",
            "draw": "(chi_square_rng({a}) / {a} / chi_square_rng({b}) * {b})",
        },
    ),
    Distribution(
        "dgen.gamma",
        "shape rate power",
        "",
        lambda s, shape, rate, power: s.gengamma(shape, power, scale=1 / rate),
        support=_positive,
        edges=lambda shape, rate, power: (
            _edge(
                call("*", shape, power), call("/", call("*", rate, power), call("exp", call("loggam", shape)))
            ),
        ),
        texts={
            "density": f"(gamma_lpdf{_AS_GAMMA} + log({{c}}) - log({{x}}) + {{c}} * log({{b}} * {{x}}))",
            "cdf": f"gamma_lcdf{_AS_GAMMA}",
            "ccdf": f"gamma_lccdf{_AS_GAMMA}",
            "draw": "(pow(gamma_rng({a}, 1), inv({c})) / {b})",
        },
    ),
    Distribution(
        "dnchisqr",
        "df noncentrality",
        "",
        lambda s, df, noncentrality: s.ncx2(df, noncentrality),
        edges=lambda df, shift: (_edge(_half(df), _half(call("exp", call("/", shift, -2)))),),
        support=_positive,
        texts={
            "density": "jags_nchisqr_lpdf({x} | {a}, {b})",
            "draw": "chi_square_rng({a} + 2 * jags_pois_rng({b} / 2.0))",
        },
    ),
    Distribution(
        "dnt",
        "mean precision df",
        "",
        lambda s, mean, sd, df: s.nct(df, mean / sd, scale=sd),
        lambda mean, precision, df: (*_sd(mean, precision), df),
        texts={
            "density": "jags_nt_lpdf({x} | {a}, {b}, {c})",
            "draw": "(normal_rng({a}, {b}) / sqrt(chi_square_rng({c}) / {c}))",
        },
    ),
    Distribution(
        "dnormmix",
        "means precisions weights",
        "",
        _normal_mixture,
        lambda means, precisions, weights: (*_sd(means, precisions), weights),
        takes=("vector",) * 3,
        texts={
            "density": "jags_normmix_lpdf({x} | {a}, {b}, {c})",
            "draw": "jags_normmix_rng({a}, {b}, {c})",
        },
    ),
]
_DISCRETE = [
    Distribution(
        "dbern",
        "probability",
        "bernoulli",
        lambda s, p: s.bernoulli(p),
        support=_unit,
        is_discrete=True,
        texts={"count": "(lmultiply({x}, {a}) + lmultiply(1 - {x}, 1 - {a}))"},
    ),
    Distribution(
        "dbin",
        "probability trials",
        "binomial",
        lambda s, trials, p: s.binom(trials, p),
        lambda p, trials: (trials, p),
        lambda _, trials: (number(0), trials),
        is_discrete=True,
        wholes=(0,),
        texts={"count": "(lchoose({a}, {x}) + lmultiply({x}, {b}) + lmultiply({a} - {x}, 1 - {b}))"},
    ),
    Distribution(
        "dpois",
        "mean",
        "poisson",
        lambda s, mean: s.poisson(mean),
        support=_positive,
        is_discrete=True,
        texts={"count": "(lmultiply({x}, {a}) - {a} - lgamma({x} + 1))", "draw": "jags_pois_rng({a})"},
    ),
    Distribution(
        "dnegbin",
        "probability size",
        "neg_binomial_2",
        lambda s, mean, size: s.nbinom(size, size / (size + mean)),
        _mean_and_size,
        _positive,
        is_discrete=True,
        texts={
            "count": "(lchoose({x} + {b} - 1, {x}) - {b} * log1p({a} / {b}) - {x} * log1p({b} / {a}))",
            "draw": "jags_pois_rng(gamma_rng({b}, 1) / {b} * {a})",
        },
    ),
    Distribution(
        "dhyper",
        "n1 n2 m1 odds_ratio",
        "",
        lambda s, n1, n2, m1, ratio: s.nchypergeom_fisher(n1 + n2, n1, m1, ratio),
        support=lambda n1, n2, m1, _: (call("fmax", 0, call("-", m1, n2)), call("fmin", n1, m1)),
        is_discrete=True,
        wholes=(0, 1, 2),
        texts={
            "density": f"{_HYPER}[{{x}} + 1]",
            "count": f"jags_pick({_WHOLE_HYPER}, {{x}} + 1)",
            "draw": f"(categorical_rng(exp({_HYPER})) - 1.0)",
        },
    ),
    Distribution(
        "dcat",
        "weights",
        "",
        _categorical,
        support=lambda weights: (number(1), number(weights.shape[0] if weights.shape else 1)),
        is_discrete=True,
        takes=("vector",),
        texts={
            "density": "jags_cat_lpmf({x} | {a})",
            "count": "(log(jags_pick({a}, {x})) - jags_log_total({a}))",
            "draw": "jags_cat_rng({a})",
        },
    ),
]
_MULTIVARIATE = [
    Distribution(
        "dmulti",
        "weights trials",
        "",
        lambda s, weights, trials: s.multinomial(trials, weights / weights.sum()),
        support=_positive,
        is_discrete=True,
        wholes=(1,),
        takes=("vector", "real"),
        gives="vector",
        texts={"density": "jags_multi_lpdf({x} | {a})", "draw": "jags_multi_rng({a}, {b})"},
    ),
    Distribution(
        "ddirch", "counts", "dirichlet", lambda s, a: s.dirichlet(a), takes=("vector",), gives="vector"
    ),
    Distribution(
        "dmnorm",
        "mean precision",
        "multi_normal_prec",
        lambda s, mean, precision: s.multivariate_normal(mean, np.linalg.inv(precision)),
        lambda mean, precision: (mean, symmetric(precision)),
        takes=("vector", "matrix"),
        gives="vector",
        texts={"draw": "multi_normal_rng({a}, jags_symmetric(inverse({b})))"},
    ),
    Distribution(
        "dmnorm.vcov",
        "mean covariance",
        "multi_normal",
        lambda s, mean, covariance: s.multivariate_normal(mean, covariance),
        lambda mean, covariance: (mean, symmetric(covariance)),
        takes=("vector", "matrix"),
        gives="vector",
    ),
    Distribution(
        "dmt",
        "mean precision df",
        "multi_student_t",
        lambda s, df, mean, scale: s.multivariate_t(mean, scale, df),
        lambda mean, precision, df: (df, mean, _inverse(precision)),
        takes=("real", "vector", "matrix"),
        gives="vector",
        texts={"draw": "({b} + multi_normal_rng(0 * {b}, {c}) / sqrt(chi_square_rng({a}) / {a}))"},
    ),
    Distribution(
        "dwish",
        "inverse_scale df",
        "wishart",
        lambda s, df, scale: s.wishart(df, scale),
        lambda inverse_scale, df: (df, _inverse(inverse_scale)),
        takes=("real", "matrix"),
        gives="matrix",
        texts={"draw": "jags_wishart_rng({a}, {b})"},
    ),
]

DISTRIBUTIONS = {
    distribution.name: distribution for distribution in (*_CONTINUOUS, *_DISCRETE, *_MULTIVARIATE)
}
_ALIASES = {
    "dbinom": "dbin",
    "dchisq": "dchisqr",
    "ddirich": "ddirch",
    "dggamma": "dgen.gamma",
    "dmultinom": "dmulti",
    "dnbinom": "dnegbin",
    "dnchisq": "dnchisqr",
    "dweibull": "dweib",
}
DISTRIBUTIONS |= {alias: DISTRIBUTIONS[name] for alias, name in _ALIASES.items()}
# Functions that can stand after a ~, so that their value can be observed.
OBSERVABLE_FUNCTIONS = ("dinterval", "dround", "dsum", "sum")
