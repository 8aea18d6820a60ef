"""Families, their parameters and their links, declared as data, and the reading of `family=`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from bridge.errors import suggestion
from bridge.formula.calls import match_arguments, unsupported, word
from bridge.syntax.tree import Call, Expression, Name, String

_POSITIVE = ("log", "identity", "softplus", "squareplus")
_CUMULATIVE = ("logit", "probit", "probit_approx", "cloglog", "cauchit", "softit")
_UNIT = (*_CUMULATIVE, "identity", "log")
_REAL = ("identity", "log", "inverse", "softplus", "squareplus", *_CUMULATIVE)


@dataclass(frozen=True)
class Auxiliary:
    """A distributional parameter other than mu. A prior of None is scaled to the response."""

    links: tuple[str, ...]
    prior: str | None
    intercept_prior: str | None  # where it has a formula, on its link's scale
    lower: float = 0
    upper: float = math.inf


_PRECISION = Auxiliary(_POSITIVE, "gamma(0.01, 0.01)", "student_t(3, 0, 2.5)")
_PROBABILITY = Auxiliary(("logit", "identity"), "beta(1, 1)", "logistic(0, 1)", upper=1)
AUXILIARIES = {
    "sigma": Auxiliary(_POSITIVE, None, None),
    "shape": _PRECISION,
    "phi": _PRECISION,
    "nu": Auxiliary(("logm1", "identity"), "gamma(2, 0.1)", "normal(2.7, 0.8)", lower=1),
    "hu": _PROBABILITY,
    "zi": _PROBABILITY,
    "disc": Auxiliary(_POSITIVE, "lognormal(0, 1)", "normal(0, 1)"),
}


@dataclass(frozen=True)
class Family:
    """`distribution` and `arguments` are Stan's. With `zeros`, that is the part beside the extra zeros."""

    distribution: str
    arguments: str
    links: tuple[str, ...]  # the default first
    auxiliaries: tuple[str, ...] = ()
    support: str = "real"  # or "positive", "unit", "count", "binary", "ordinal"
    additions: tuple[str, ...] = ("weights", "cens", "trunc")
    zeros: str | None = None  # the parameter that is the probability of an extra zero
    # Stan's form that takes mu on the scale of the default link, and the one that also takes the matrix.
    on_link_scale: str | None = None
    glm: str | None = None
    priors: Mapping[str, str] = field(default_factory=dict)  # defaults that differ from the parameter's own

    @property
    def is_discrete(self) -> bool:
        return self.support in ("count", "binary", "ordinal")


_WITH_SE = ("weights", "cens", "trunc", "se")
_WITH_RATE = ("weights", "cens", "trunc", "rate")
_COUNT, _MEAN = (*_POSITIVE, "sqrt"), (*_POSITIVE, "inverse")
_GAMMA = ("gamma", "{shape}, {shape} ./ {mu}", _MEAN)
_LOGNORMAL = ("lognormal", "{mu}, {sigma}", ("identity", "inverse"))
_POISSON = ("poisson", "{mu}", _COUNT)
_NEGBINOMIAL = ("neg_binomial_2", "{mu}, {shape}", _COUNT)
_DISPERSION = {"shape": "inv_gamma(0.4, 0.3)"}

FAMILIES = {
    "gaussian": Family("normal", "{mu}, {sigma}", _REAL, ("sigma",), "real", _WITH_SE, glm="normal_id_glm"),
    "student": Family("student_t", "{nu}, {mu}, {sigma}", _REAL, ("sigma", "nu"), "real", _WITH_SE),
    "binomial": Family(
        "binomial",
        "{trials}, {mu}",
        _UNIT,
        support="count",
        additions=("weights", "cens", "trunc", "trials"),
        on_link_scale="binomial_logit",
    ),
    "bernoulli": Family(
        "bernoulli",
        "{mu}",
        _UNIT,
        support="binary",
        additions=("weights",),
        on_link_scale="bernoulli_logit",
        glm="bernoulli_logit_glm",
    ),
    "poisson": Family(*_POISSON, (), "count", _WITH_RATE, on_link_scale="poisson_log", glm="poisson_log_glm"),
    # Not Stan's GLM form: it loses all its digits at a large shape, which then traps the chains.
    "negbinomial": Family(
        *_NEGBINOMIAL,
        ("shape",),
        "count",
        _WITH_RATE,
        on_link_scale="neg_binomial_2_log",
        priors=_DISPERSION,
    ),
    "gamma": Family(*_GAMMA, ("shape",), "positive"),
    "lognormal": Family(*_LOGNORMAL, ("sigma",), "positive"),
    "beta": Family("beta", "{mu} .* {phi}, (1 - {mu}) .* {phi}", _UNIT, ("phi",), "unit"),
    "weibull": Family("weibull", "{shape}, {mu} ./ tgamma(1 + inv({shape}))", _MEAN, ("shape",), "positive"),
    "exponential": Family("exponential", "inv({mu})", _MEAN, (), "positive"),
    "cumulative": Family(
        "cumulative",
        "{mu}, {thresholds}",
        _CUMULATIVE,
        ("disc",),
        "ordinal",
        ("weights",),
        None,
        "ordered_logistic",
    ),
    "hurdle_gamma": Family(*_GAMMA, ("shape", "hu"), "positive", zeros="hu"),
    "hurdle_lognormal": Family(*_LOGNORMAL, ("sigma", "hu"), "positive", zeros="hu"),
    "zero_inflated_poisson": Family(*_POISSON, ("zi",), "count", zeros="zi", on_link_scale="poisson_log"),
    "zero_inflated_negbinomial": Family(
        *_NEGBINOMIAL,
        ("shape", "zi"),
        "count",
        zeros="zi",
        on_link_scale="neg_binomial_2_log",
        priors=_DISPERSION,
    ),
}
ONLY_IN_BRMS = frozenset(
    [
        "acat",
        "asym_laplace",
        "beta_binomial",
        "categorical",
        "com_poisson",
        "cox",
        "cratio",
        "dirichlet",
        "dirichlet_multinomial",
        "discrete_weibull",
        "exgaussian",
        "frechet",
        "gen_extreme_value",
        "geometric",
        "hurdle_cumulative",
        "hurdle_negbinomial",
        "hurdle_poisson",
        "inverse.gaussian",
        "logistic_normal",
        "mixture",
        "multinomial",
        "negbinomial2",
        "shifted_lognormal",
        "skew_normal",
        "sratio",
        "von_mises",
        "wiener",
        "xbeta",
        "zero_inflated_beta",
        "zero_inflated_beta_binomial",
        "zero_inflated_binomial",
        "zero_one_inflated_beta",
    ]
)
_ORDINAL_OPTIONS = ("threshold",)


@dataclass(frozen=True)
class ChosenFamily:
    name: str
    links: Mapping[str, str]  # for mu and each auxiliary parameter, should it have a formula


def family_name(spelling: str) -> str:
    name = spelling.lower().replace("zi_", "zero_inflated_").replace("hu_", "hurdle_")
    return "gaussian" if name == "normal" else name


def is_family(node: Expression) -> bool:
    known = FAMILIES.keys() | ONLY_IN_BRMS | {"brmsfamily"}
    return isinstance(node, Call) and family_name(node.function) in known


def read_family(node: Expression) -> ChosenFamily:
    """`binomial`, `Gamma(link = "log")`, `brmsfamily("weibull", link_shape = "identity")` and the like."""
    arguments = node.arguments if isinstance(node, Call) else ()
    match node:
        case Call("brmsfamily" | "c", (first, *rest)):
            spelling, arguments = word(first.value), tuple(rest)
        case Name(spelling) | String(spelling) | Call(spelling):
            pass
        case _:
            raise node.span.error('expected a family, such as binomial or Gamma(link = "log").')
    name = family_name(spelling)
    if name in ONLY_IN_BRMS:
        raise unsupported(node.span, f"the family {name}")
    if name not in FAMILIES:
        raise node.span.error(f"'{spelling}' is not a family.{suggestion(name, [*FAMILIES, *ONLY_IN_BRMS])}")
    family = FAMILIES[name]
    choices = {"mu": family.links} | {dpar: AUXILIARIES[dpar].links for dpar in family.auxiliaries}
    links = {dpar: options[0] for dpar, options in choices.items()}
    if isinstance(node, Call) and node.function == "Gamma":
        links["mu"] = "inverse"  # R's own function; brms gives the name "Gamma" the log link
    keywords = {"link": "mu"} | {f"link_{dpar}": dpar for dpar in family.auxiliaries}
    options = _ORDINAL_OPTIONS if family.support == "ordinal" else ()
    for keyword, value in match_arguments(
        Call(spelling, arguments, node.span), [*keywords, *options]
    ).items():
        chosen = word(value)
        if keyword in options:
            if chosen != "flexible":
                raise unsupported(value.span, f"threshold = {chosen}")
        elif chosen in (allowed := choices[keywords[keyword]]):
            links[keywords[keyword]] = chosen
        else:
            raise value.span.error(f"{name} has no {keyword} '{chosen}'.{suggestion(chosen, allowed)}")
    return ChosenFamily(name, links)
