"""JAGS's distributions as data: each one's parameters in Stan's terms, its support, and its text in Stan."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bridge.bugs.algebra import call, symmetric
from bridge.bugs.closed_forms import (
    Dirichlet,
    Laplace,
    Lognormal,
    Multinomial,
    MultivariateT,
    Pareto,
    Weibull,
)
from bridge.bugs.functions import Kind
from bridge.bugs.terms import Term, number

type Bounds = tuple[Term | None, Term | None]
# At an edge of its support a density is C * distance^power. This holds the power, and log(C) where that is 0.
type Edge = tuple[Term, Term]
type _Arguments = Callable[..., tuple[Term, ...]]

# Added to a mean or size that JAGS lets be 0, where Stan rejects it or has no gradient. It is lost in any other.
NEARLY_ZERO = 1e-100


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
    # A point in its bulk, where its tails have no closed form, so that Stan's underflow far from that point.
    middle: Callable[..., Term] | None = None
    requires: Callable[..., Term] | None = None  # what JAGS demands of the parameters, and Stan does not
    wholes: tuple[int, ...] = ()  # the arguments that Stan takes as integers
    takes: tuple[Kind, ...] = ()  # Stan's arguments, where any is an array
    gives: Kind = "real"
    # Formats for "density", "cdf", "ccdf" (all as logs), "quantile" and "draw", where the stem gives none.
    # "count density" and its kin stand in where Stan holds counts as reals, since they are random or too large.
    # {x} is the outcome, and {a}, {b} and so on are Stan's arguments.
    texts: Mapping[str, str] = field(default_factory=dict)
    are_texts_vectorised: bool = False


def _sd(mean: Term, precision: Term) -> tuple[Term, Term]:
    return mean, call("inv_sqrt", precision)


def _scale(location: Term, rate: Term) -> tuple[Term, Term]:
    return location, call("/", 1, rate)


def _edge(shape: Term, height: Term) -> Edge:
    return call("-", shape, 1), call("log", height)


def _half(term: Term) -> Term:
    return call("/", term, 2)


def _mean_and_size(p: Term, size: Term) -> tuple[Term, Term]:
    size = call("+", size, NEARLY_ZERO)
    return call("+", call("/", call("*", size, call("-", 1, p)), p), NEARLY_ZERO**2), size


def _as_beta(shares: tuple[str, str], first: str, second: str) -> dict[str, str]:
    """Tails that are a beta's, at a share that is given with its complement."""
    below, above = shares
    return {
        "cdf": f"jags_log_beta_below({below}, {above}, {first}, {second})",
        "ccdf": f"jags_log_beta_below({above}, {below}, {second}, {first})",
    }


def _inverse(matrix: Term) -> Term:
    return symmetric(call("inverse", symmetric(matrix)))


def _categorical(stats: Any, weights: Any) -> Any:
    return stats.rv_discrete(values=(np.arange(1, len(weights) + 1), weights / weights.sum()))


def _normal_mixture(stats: Any, mean: Any, sd: Any, weights: Any) -> Any:
    parts = [stats.Normal(mu=m, sigma=s) for m, s in zip(mean, sd, strict=True)]
    return stats.Mixture(parts, weights=weights / weights.sum())


_HYPER = "jags_hyper_log_probabilities({a}, {b}, {c}, {d})"
_WHOLE_HYPER = "jags_hyper_log_probabilities(jags_whole({a}), jags_whole({b}), jags_whole({c}), {d})"
_F_SHARES = "{a} * {x} / ({a} * {x} + {b})", "{b} / ({a} * {x} + {b})"
_NEGBIN_SHARES = "{b} / ({a} + {b})", "{a} / ({a} + {b})"
# As shapes of a beta or gamma. They stay positive at the ends of the support.
_NEXT, _REST = f"{{x}} + 1 + {NEARLY_ZERO}", f"{{a}} - {{x}} + {NEARLY_ZERO}"
_LOGISTIC = "(({x} - {a}) ./ {b})"
# Stan's t density cancels to noise at huge degrees of freedom. Beyond these it is a normal's to seven digits.
_MOST_DEGREES = 1e8
# Stan's Weibull takes a scale, which overflows at a small shape. The root rejects a negative one.
_WEIBULL_HAZARD = "exp(log({b}) + lmultiply({a}, {x}) + 0 * sqrt({a}))"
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
        lambda _, mean, sd: Lognormal(mean, sd),
        _sd,
        _positive,
        edges=lambda *_: ((number(1), number(0)),),
        texts={
            "cdf": "normal_lcdf(log({x}) | {a}, {b})",
            "ccdf": "normal_lcdf(-log({x}) | -{a}, {b})",
            "quantile": "exp({a} + {b} * inv_Phi({x}))",
        },
    ),
    Distribution(
        "dt",
        "mean precision df",
        "student_t",
        lambda s, df, mean, scale: s.t(df, mean, scale),
        lambda mean, precision, df: (call("fmin", df, _MOST_DEGREES), *_sd(mean, precision)),
        middle=lambda mean, *_: mean,
        texts={
            "cdf": "jags_log_t_below(({x} - {b}) / {c}, {a})",
            "ccdf": "jags_log_t_below(({b} - {x}) / {c}, {a})",
        },
    ),
    Distribution(
        "dlogis",
        "mean rate",
        "logistic",
        lambda s, mean, scale: s.logistic(mean, scale),
        _scale,
        are_texts_vectorised=True,
        # Stan's gradient overflows where the mean is 700 times the scale.
        texts={
            "density": f"(-abs({_LOGISTIC}) - 2 * log1p_exp(-abs({_LOGISTIC})) - log({{b}}))",
            "cdf": f"(0 * sqrt({{b}}) - log1p_exp(-{_LOGISTIC}))",
            "ccdf": f"(0 * sqrt({{b}}) - log1p_exp({_LOGISTIC}))",
            "quantile": "({a} + logit({x}) ./ inv({b}))",
        },
    ),
    Distribution(
        "ddexp",
        "mean rate",
        "double_exponential",
        lambda _, mean, scale: Laplace(mean, scale),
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
        middle=lambda a, b: call("/", a, call("+", a, b)),
        texts=_as_beta(("{x}", "1 - {x}"), "{a}", "{b}"),
    ),
    Distribution(
        "dgamma",
        "shape rate",
        "gamma",
        lambda s, shape, rate: s.gamma(shape, scale=1 / rate),
        support=_positive,
        edges=lambda shape, rate: (_edge(shape, rate),),
        middle=lambda shape, rate: call("/", shape, rate),
        texts={"cdf": "jags_log_gamma_below({b} * {x}, {a})"},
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
        middle=lambda df: df,
        texts={"cdf": "jags_log_gamma_below({x} / 2, {a} / 2)"},
    ),
    Distribution(
        "dweib",
        "shape rate",
        "",
        lambda _, shape, rate: Weibull(shape, rate),
        support=_positive,
        edges=lambda shape, rate: (_edge(shape, rate),),
        are_texts_vectorised=True,
        texts={
            "density": "(log({a}) + log({b}) + lmultiply({a} - 1, {x}) - exp(log({b}) + lmultiply({a}, {x})))",
            "cdf": f"log1m_exp(-{_WEIBULL_HAZARD})",
            "ccdf": f"(-{_WEIBULL_HAZARD})",
            "quantile": "pow(-log1m({x}) ./ {b}, inv({a}))",
            "draw": "pow(exponential_rng({b}), inv({a}))",
        },
    ),
    Distribution(
        "dpar",
        "shape minimum",
        "pareto",
        lambda _, minimum, shape: Pareto(minimum, shape),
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
        middle=lambda *_: number(1),
        support=_positive,
        texts={
            "density": "jags_f_lpdf({x} | {a}, {b})",
            **_as_beta(_F_SHARES, "{a} / 2", "{b} / 2"),
            "draw": "(chi_square_rng({a}) / {a} / chi_square_rng({b}) * {b})",
        },
    ),
    Distribution(
        "dgen.gamma",
        "shape rate power",
        "",
        lambda s, shape, rate, power: s.gengamma(shape, power, scale=1 / rate),
        middle=lambda shape, rate, power: call("/", call("pow", shape, call("/", 1, power)), rate),
        support=_positive,
        edges=lambda shape, rate, power: (
            _edge(
                call("*", shape, power), call("/", call("*", rate, power), call("exp", call("loggam", shape)))
            ),
        ),
        texts={
            "density": f"(gamma_lpdf{_AS_GAMMA} + log({{c}}) - log({{x}}) + {{c}} * log({{b}} * {{x}}))",
            "cdf": "jags_log_gamma_below(pow({b} * {x}, {c}), {a})",
            "ccdf": f"gamma_lccdf{_AS_GAMMA}",
            "draw": "(pow(gamma_rng({a}, 1), inv({c})) / {b})",
        },
    ),
    Distribution(
        "dnchisqr",
        "df noncentrality",
        "",
        lambda s, df, noncentrality: s.ncx2(df, noncentrality - NEARLY_ZERO),
        lambda df, noncentrality: (df, call("+", noncentrality, NEARLY_ZERO)),
        requires=lambda df, _: call(">", df, 0),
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
        requires=lambda mean, precision, _: call("<=", call("*", call("square", mean), precision), 37.62**2),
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
        texts={"count density": "(lmultiply({x}, {a}) + lmultiply(1 - {x}, 1 - {a}))"},
    ),
    Distribution(
        "dbin",
        "probability trials",
        "binomial",
        lambda s, trials, p: s.binom(trials, p),
        lambda p, trials: (trials, p),
        lambda _, trials: (number(0), trials),
        is_discrete=True,
        middle=lambda p, trials: call("*", p, trials),
        wholes=(0,),
        texts={
            "count density": "(lchoose({a}, {x}) + lmultiply({x}, {b}) + lmultiply({a} - {x}, 1 - {b}))",
            "count draw": "jags_bin_rng({a}, {b})",
            "cdf": f"beta_lcdf(1 - {{b}} | {_REST}, {_NEXT})",
            "ccdf": f"beta_lcdf({{b}} | {_NEXT}, {_REST})",
        },
    ),
    Distribution(
        "dpois",
        "mean",
        "poisson",
        lambda s, mean: s.poisson(mean),
        middle=lambda mean: mean,
        support=_positive,
        is_discrete=True,
        texts={
            "count density": "(lmultiply({x}, {a}) - {a} - lgamma({x} + 1))",
            "count cdf": f"gamma_lccdf({{a}} | {_NEXT}, 1)",
            "count ccdf": f"gamma_lcdf({{a}} | {_NEXT}, 1)",
            "draw": "jags_pois_rng({a})",
        },
    ),
    Distribution(
        "dnegbin",
        "probability size",
        "neg_binomial_2",
        lambda s, mean, size: s.nbinom(size, size / (size + mean)),
        _mean_and_size,
        _positive,
        middle=lambda p, size: _mean_and_size(p, size)[0],
        is_discrete=True,
        texts={
            "count density": "(-lbeta({b}, {x} + 1) - log({x} + {b})"
            " - {b} * log1p({a} / {b}) - {x} * log1p({b} / {a}))",
            **_as_beta(_NEGBIN_SHARES, "{b}", _NEXT),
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
            "count density": f"jags_pick({_WHOLE_HYPER}, {{x}} + 1)",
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
            "count density": "(log(jags_pick({a}, {x})) - jags_log_total({a}))",
            "draw": "jags_cat_rng({a})",
        },
    ),
]
_MULTIVARIATE = [
    Distribution(
        "dmulti",
        "weights trials",
        "",
        lambda _, weights, trials: Multinomial(weights, trials),
        support=_positive,
        is_discrete=True,
        takes=("vector", "real"),
        gives="vector",
        texts={"density": "jags_multi_lpdf({x} | {a}, {b})", "draw": "jags_multi_rng({a}, {b})"},
    ),
    Distribution(
        "ddirch",
        "counts",
        "dirichlet",
        lambda _, counts: Dirichlet(counts),
        takes=("vector",),
        gives="vector",
        texts={"density": "jags_dirch_lpdf({x} | {a})"},
    ),
    Distribution(
        "dmnorm",
        "mean precision",
        "multi_normal_prec",
        lambda s, mean, precision: s.multivariate_normal(mean, s.Covariance.from_precision(precision)),
        lambda mean, precision: (mean, symmetric(precision)),
        takes=("vector", "matrix"),
        gives="vector",
        texts={"draw": "multi_normal_rng({a}, jags_symmetric(inverse({b})))"},
    ),
    Distribution(
        "dmnorm.vcov",
        "mean covariance",
        "multi_normal",
        lambda s, mean, covariance: s.multivariate_normal(
            mean, s.Covariance.from_cholesky(np.linalg.cholesky(covariance))
        ),
        lambda mean, covariance: (mean, symmetric(covariance)),
        takes=("vector", "matrix"),
        gives="vector",
    ),
    Distribution(
        "dmt",
        "mean precision df",
        "multi_student_t",
        lambda _, df, mean, scale: MultivariateT(df, mean, scale),
        lambda mean, precision, df: (df, mean, _inverse(precision)),
        requires=lambda _, __, df: call(">=", df, 2),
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
        requires=lambda inverse_scale, df: call(">=", df, (*inverse_scale.shape, 1)[0]),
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
