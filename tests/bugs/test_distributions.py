"""Each distribution and function of the translator against JAGS itself."""

import numpy as np
import pytest
from scipy import stats

import bridge as br
from bridge.bugs.calls import CALLS
from bridge.bugs.distributions import DISTRIBUTIONS

pytestmark = pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")

# a and b are positive, p is a probability, v a positive vector and M a positive definite matrix.
SCALAR = [
    *(
        "dnorm(a, b)",
        "dlnorm(a, b)",
        "dt(a, b, 3 + p)",
        "dlogis(a, b)",
        "ddexp(a, b)",
        "dunif(a - 9, a + b + 9)",
    ),
    *(
        "dbeta(a, b)",
        "dgamma(a, b)",
        "dexp(a)",
        "dchisqr(a)",
        "dweib(a, b)",
        "dpar(a, 0.5)",
        "df(a + 2, b + 4)",
    ),
    *("dgen.gamma(a, b, 1 + p)", "dnchisqr(a, b)", "dnt(a, b, 3 + p)", "dnormmix(v, v + a, v * v)"),
    *("dbern(p)", "dbin(p, 9)", "dpois(a)", "dnegbin(p, a)", "dhyper(6, 8, 7, a)", "dcat(v)"),
]
TRUNCATED = [
    *("dnorm(a, b) T(1, )", "dnorm(a, b) T(, 1)", "dnorm(a, b) T(9, )", "dnorm(a, b) T(p - 1, 3 + p)"),
    *("dgamma(a, b) T(0.5, 2)", "dgamma(a, b) T(-1, 2)", "dlnorm(a, b) T(, 3)", "dt(a, b, 4) T(0, )"),
    *("dweib(a, b) T(1, )", "dbeta(a, b) T(0.2, 0.9999)", "dexp(a) T(1, 2)", "dlogis(a, b) T(, 0)"),
    *("ddexp(a, b) T(1, )", "dpar(a, 0.5) T(, 4)", "dchisqr(a) T(1, )", "df(a + 2, b + 4) T(1, )"),
    *("dgen.gamma(a, b, 1 + p) T(0.5, )", "dpois(a) T(1, )", "dpois(a) T(9, 12)", "dbin(p, 9) T(2, 5)"),
    "dnegbin(p, a) T(, 3)",
]
MULTIVARIATE = [
    "dmulti(v, 12)",
    "ddirch(v)",
    "dmnorm(v, M)",
    "dmnorm.vcov(v, M)",
    "dmt(v, M, 4 + a)",
    "dwish(M, 4 + a)",
]
ARRAYS = """
  v[1] <- a; v[2] <- b; v[3] <- 1 + p
  for (j in 1:3) { for (k in 1:3) { M[j, k] <- equals(j, k) * v[j] + p / (j + k) } }
"""
PRIORS = "a ~ dunif(1, 3); b ~ dunif(1, 3); p ~ dunif(0.2, 0.8)"
FIXED = {"a": 1.7, "b": 2.3, "p": 0.35}


def model(call, count, priors=""):
    axes = ", 1:3, 1:3" if "dwish" in call else ", 1:3" if call in MULTIVARIATE else ""
    return f"model {{ {priors} {ARRAYS} for (i in 1:{count}) {{ y[i{axes}] ~ {call} }} }}"


def fit(text, data, nodes, engine, **options):
    if engine == "jags":
        options["jags_module"] = ["glm", "mix"]
    return br.jags(
        data, options.pop("inits", None), nodes, text, engine=engine, seed=3, n_chains=1, **options
    )


def test_every_distribution_is_covered():
    assert {call.partition("(")[0] for call in SCALAR + MULTIVARIATE} == {
        d.name for d in DISTRIBUTIONS.values()
    }


@pytest.mark.parametrize("call", SCALAR + TRUNCATED + MULTIVARIATE)
def test_draws_follow_those_of_jags(call):
    ours, theirs = (
        fit(model(call, 1), FIXED, "y", engine, n_iter=6000, n_thin=1)["y"] for engine in ("stan", "jags")
    )
    for first, second in zip(ours.reshape(3000, -1).T, theirs.reshape(3000, -1).T, strict=True):
        assert stats.ks_2samp(first, second, method="asymp").pvalue > 1e-4


@pytest.mark.parametrize("call", SCALAR + TRUNCATED + MULTIVARIATE)
def test_density_is_that_of_jags(call):
    y = fit(model(call, 6), FIXED, "y", "jags", n_iter=2)["y"][0].copy()
    if "T(p - 1" in call:
        y = np.clip(y, 0, 3)
    y[-1] = np.nan  # so that the density of a prediction is checked too
    text = model(call, 6, PRIORS)
    ours, theirs = (
        fit(text, {"y": y}, ["a", "b", "p"], engine, n_iter=40, inits=FIXED) for engine in ("stan", "jags")
    )
    assert br.same_model(ours, theirs, points=4).verdict == "agree"
    # With every constant kept, the deviance is JAGS's own.
    at_draw = {name: ours[name][-1] for name in FIXED}
    deviance = fit(model(call, 6), at_draw | {"y": y}, "y", "jags", n_iter=2)["deviance"][0]
    assert ours["deviance"][-1] == pytest.approx(deviance, rel=1e-9)


@pytest.mark.parametrize(
    "call",
    [
        c
        for c in SCALAR + TRUNCATED + MULTIVARIATE
        if not DISTRIBUTIONS[c.partition("(")[0]].is_discrete and "dwish" not in c
    ],
)
def test_as_a_prior(call):
    text = model(call, 2, PRIORS).removesuffix("}") + " z ~ dnorm(sum(y), 0.01) }"
    # JAGS cannot sample all of these, but the fit holds its density to JAGS's, and says if it could not.
    notes = fit(text, {"z": 3}, ["a", "b", "p", "y"], "stan", n_iter=40).notes
    assert not [note for note in notes if "against JAGS" in note]


def test_wishart_as_a_prior():
    text = f"model {{ {ARRAYS} W ~ dwish(M, 5); for (i in 1:2) {{ y[i, ] ~ dmnorm(v, W) }} }}"
    ours, theirs = (
        fit(text, FIXED | {"y": [[1, 2, 3], [2, 2, 0]]}, "W", engine, n_iter=40)
        for engine in ("stan", "jags")
    )
    assert br.same_model(ours, theirs).verdict == "agree"


ONE_ARGUMENT = """abs exp log sqrt logit ilogit probit phi cloglog icloglog loggam logfact trunc round step
    sin cos tan sinh cosh tanh"""
EXPRESSIONS = [
    *(
        f"{name}(p)"
        for name in f"{ONE_ARGUMENT} arcsin arccos arctan arcsinh arctanh asin acos atan asinh atanh".split()
    ),
    *(
        "arccosh(a)",
        "acosh(a)",
        "round(-a)",
        "round(-2.5 + 0 * step(a))",
        "trunc(-a)",
        "dround(a, 1)",
        "pow(a, b)",
        "-a^2",
        "a^-b",
        "2^a^p",
    ),
    *(
        "a - b - p",
        "a / b / p",
        "a - (b - p)",
        "-a * -b",
        "(a > b) / (1 + (p <= a))",
        "a < b",
        "a >= b",
        "a == b",
        "a != b",
    ),
    *(
        "a > 2 && b > 2",
        "a > 2 || b > 2",
        "equals(round(a), 2)",
        "ifelse(a > b, 1, 2) / 4",
        "step(a - 2) * log(step(a - 2))",
    ),
    *(
        "sum(v)",
        "sum(v, a, M)",
        "prod(v)",
        "mean(M)",
        "sd(v)",
        "max(v)",
        "min(v, 1.5)",
        "max(a, b, 2)",
        "inprod(v, M[, 2])",
    ),
    *(
        "sort(v)",
        "rank(v)",
        "order(v)",
        "inverse(M)",
        "logdet(M)",
        "t(M[1:2, ])",
        "M %*% v",
        "v %*% M[, 1:2]",
        "M[1:2, ] %*% M",
    ),
    *(
        "v %*% M %*% v",
        "c(a, v, M[1:2, ])",
        "rep(v, 2)",
        "rep(v, c(1, 0, 2))",
        "length(v) + dim(M)",
        "v * M[2, ] / a - 1",
        "step(v - 2)",
    ),
    *(
        "ifelse(v > 2, v, -a)",
        "sqrt(M)",
        "v[1 + step(a - 2)]",
        "M[1 + step(a - 2), ]",
        "M[round(a), round(b)]",
        "v[c(3, 1)]",
        "sum(v[2:3 - 1])",
    ),
    *(
        "interp.lin(a, c(1.2, 2, 2.5), v)",
        "dinterval(a, c(1.5, 2.5))",
        "dsum(a, b)",
        "dnorm(p, a, b)",
        "pnorm(p, a, b)",
        "qnorm(p, a, b)",
    ),
    *(
        "logdensity.gamma(p, a, b)",
        "pgamma(p, a, b)",
        "pweib(p, a, b)",
        "qweib(p, a, b)",
        "ppois(2, a)",
        "dbin(3, p, 7)",
        "pbin(3, p, 7)",
        "pt(p, a, b, 3)",
    ),
    *(
        "qlnorm(p, a, b)",
        "qlogis(p, a, b)",
        "qexp(p, a)",
        "qdexp(p, a, b)",
        "qpar(p, a, b)",
        "pbeta(p, a, b)",
        "logdensity.mnorm(v, v * p, M)",
    ),
]


def test_every_function_is_covered():
    assert not [name for name in CALLS if not any(f"{name}(" in expression for expression in EXPRESSIONS)]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_function_has_the_value_of_jags(expression):
    """Both in Stan, where its arguments are random, and in NumPy, where they are data."""
    text = f"model {{ {PRIORS} {ARRAYS} z <- {expression} }}"
    ours = fit(text, {}, ["a", "b", "p", "z"], "stan", n_iter=12)
    for draw in range(6):
        values = {name: ours[name][draw] for name in FIXED}
        expected = fit(text, values, "z", "jags", n_iter=2, DIC=False)["z"][0]
        np.testing.assert_allclose(ours["z"][draw], expected, rtol=1e-9, atol=1e-13)
        folded = br.translate(text, values, "z", DIC=False).graph.variables["z"]
        np.testing.assert_allclose(folded.values.reshape(folded.node_shape), expected, rtol=1e-9, atol=1e-13)
