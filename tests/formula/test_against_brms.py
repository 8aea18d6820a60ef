"""Our programs, priors and predictions against live brms's, with nothing compiled or sampled."""

import random

import numpy as np
import pytest

import bridge as br
from bridge.engines import brms
from bridge.engines.stan_density import StanDensity
from bridge.fitting.brm_density import BrmDensity
from bridge.fitting.brm_fit import BrmFit
from bridge.fitting.brm_request import new_request
from tests.formula.random_fits import fit_at_random_points, patients

RIGHT_SIDES = [
    *(
        "1",
        "x",
        "x + z",
        "x * a",
        "a * b",
        "a:b",
        "a / x",
        "a / b",
        "(x + z + b)^2",
        "0 + a",
        "0 + a:b",
        "a * x - 1",
    ),
    *(
        "0 + Intercept + x + a",
        "factor(k)",
        "I(x^2) + log(z)",
        "scale(z)",
        "poly(x, 3)",
        "x + offset(log(z))",
    ),
    *(
        "o",
        "o * x",
        "flag",
        "b:a + a",
        "x %in% a",
        "I(z > 2) + I(x - mean(x))",
        "relevel(factor(a), 'placebo')",
    ),
    *("x + (1 | g)", "x + (x | g)", "(x - 1 | g)", "(1 + x + z | g)", "(x || g)", "(a || g)", "(1 | g / h)"),
    *("(1 | h) + (1 | g)", "(0 + b | g) + (x | h)", "(1 | g:h)", "(1 | g) + (0 + x | g)"),
]
RESPONSES = [
    ("y", "gaussian"),
    ("cost", "gaussian(link = 'log')"),
    ("y | se(z)", "gaussian"),
    ("y | se(z, sigma = TRUE)", "student"),
    ("y | weights(z)", "gaussian"),
    ("y | trunc(lb = -20, ub = 30)", "gaussian"),
    ("cost | trunc(lb = 0)", "student"),
    ("y | cens(event)", "student"),
    ("events | trials(total)", "binomial"),
    ("events | trials(total + 1)", "binomial(link = 'cloglog')"),
    ("events | trials(total) + weights(z)", "binomial(probit)"),
    ("event", "bernoulli"),
    ("b", "bernoulli(link = 'probit')"),
    ("count", "poisson"),
    ("count | rate(z)", "poisson"),
    ("count | trunc(ub = 12)", "poisson"),
    ("I(count + 1) | trunc(lb = 1)", "negbinomial"),
    ("count | cens(event - flag)", "poisson"),
    ("count | rate(z)", "negbinomial"),
    ("count", "negbinomial(link = 'sqrt')"),
    ("cost", "Gamma"),
    ("cost | trunc(ub = 50)", "Gamma(link = 'log')"),
    ("cost", "lognormal"),
    ("cost | cens(side, late)", "lognormal"),
    ("cost | trunc(lb = 0.01) + weights(z)", "lognormal"),
    ("share", "Beta"),
    ("share", "Beta(link = 'cauchit')"),
    ("cost | cens(1 - event)", "weibull"),
    ("cost | cens(-event) + weights(z)", "exponential"),
    ("grade", "cumulative"),
    ("o", "cumulative('probit')"),
    ("cost0", "hurdle_gamma"),
    ("cost0", "hurdle_lognormal"),
    ("count", "zero_inflated_poisson"),
    ("count", "zero_inflated_negbinomial"),
]
WITH_OPTIONS = [
    ("bf(y ~ x + a, center = FALSE)", "gaussian", None),
    ("bf(y ~ x, sigma ~ a + (1 | g))", "gaussian", None),
    ("bf(y ~ x + (1 | p | g), sigma ~ (1 | p | g))", "gaussian", None),
    ("bf(y ~ x, nu ~ b)", "student", None),
    ("bf(y ~ x, nu = 4)", "student", None),
    ("bf(cost ~ a, shape ~ x)", "Gamma", None),
    ("bf(cost | cens(event) ~ x, shape ~ b)", "weibull", None),
    ("bf(cost0 ~ x, hu ~ a)", "hurdle_gamma", None),
    ("bf(cost0 ~ x, hu ~ 0 + b, sigma ~ z)", "hurdle_lognormal", None),
    ("bf(count ~ x, zi ~ z)", "zero_inflated_poisson", None),
    ("bf(share ~ x, phi ~ b)", "Beta", None),
    ("bf(grade ~ x, disc ~ 0 + flag)", "cumulative", None),
    ("y ~ x + z", "gaussian", "c(prior(normal(0, 1), class = b), prior(cauchy(1, 2), coef = z))"),
    ("y ~ x + z", "gaussian", "set_prior('normal(1, 2)', lb = 0) + prior(exponential(1), class = sigma)"),
    ("y ~ x + z", "gaussian", "prior(student_t(4, 0, 1), lb = -1, ub = 2)"),
    ("y ~ x + z", "gaussian", "prior(constant(1.5), coef = x) + prior(constant(2), class = sigma)"),
    ("y ~ x", "gaussian", "prior(normal(centre, spread), class = Intercept)"),
    (
        "y ~ (x | g)",
        "gaussian",
        "prior(lkj(3), class = cor) + prior(gamma(2, 1), class = sd, group = g, coef = x)",
    ),
    ("y ~ (x | g)", "gaussian", "prior(constant(1), class = sd, group = g, coef = Intercept)"),
    ("bf(y ~ x, sigma ~ z)", "gaussian", "prior(logistic(0, 1), dpar = sigma)"),
    ("grade ~ x", "cumulative", "prior(normal(-1, 1), class = Intercept, coef = 2)"),
    ("cost ~ x", "weibull", "prior(lognormal(0, 1), class = shape)"),
]


def combinations(count):
    rng = random.Random(5)
    with_intercept = [side for side in RIGHT_SIDES if "0 + " not in side[:4] and "- 1" not in side[-3:]]
    for _ in range(count):
        left, family = rng.choice(RESPONSES)
        fixed = [
            side for side in (with_intercept if "cumulative" in family else RIGHT_SIDES) if "|" not in side
        ]
        right = f"{rng.choice(fixed)} + {rng.choice([side for side in RIGHT_SIDES if '|' in side])}"
        if not (left in ("b", "o") and left in right):
            yield f"{left} ~ {right}", family, None


MODELS = [
    *((f"y ~ {right}", "gaussian", None) for right in RIGHT_SIDES),
    *((f"{left} ~ x + a", family, None) for left, family in RESPONSES),
    *WITH_OPTIONS,
    *combinations(16),
]


def in_brms(fit, method, **options):
    return brms.apply(fit.request.job, fit.columns(), method, options, "NULL", 1)


@pytest.mark.parametrize(("formula", "family", "prior"), MODELS)
def test_model_is_that_of_brms(formula, family, prior):
    data = patients(1)
    fit = fit_at_random_points(formula, family, prior, data)
    request, theirs = fit.request, fit.request.program_on("r")

    for predictor in request.model.predictors.values():
        design = theirs.data.get(f"X{predictor.suffix}", np.empty((len(data), 0)))
        skipped = design.shape[1] - predictor.design.values.shape[1]  # brms keeps the intercept's column
        assert skipped in (0, predictor.has_intercept)
        np.testing.assert_allclose(predictor.design.values, design[:, skipped:], atol=1e-12)

    def rows(table):
        stated = table["source"] == "default"
        return sorted(zip(table["class"], table["coef"], table["group"], table["dpar"], strict=True)), sorted(
            zip(
                table["class"][stated],
                table["dpar"][stated],
                table["prior"][stated].str.replace("(flat)", ""),
                strict=True,
            )
        )

    our_rows, our_defaults = rows(br.default_prior(formula, data, family))
    their_rows, their_defaults = rows(br.default_prior(formula, data, family, engine="r"))
    assert our_rows == their_rows
    assert {row for row in our_defaults if row[2]} == {row for row in their_defaults if row[2]}

    ours = fit.density()
    reference = BrmDensity(request, StanDensity(*theirs), fit.posterior, is_brms=True)
    for point in ours.points(4, 0):
        found, expected = ours.evaluate(point), reference.evaluate(point)
        assert found.log_density == pytest.approx(expected.log_density, abs=1e-8, rel=1e-12)
        for name, value in expected.derived.items():
            np.testing.assert_allclose(found.derived[name], value, atol=1e-12)

    # brms finds every draw by its own name for it, so these also prove the names.
    np.testing.assert_allclose(fit.posterior_linpred(), in_brms(fit, "posterior_linpred"), atol=1e-10)
    if request.model.family.is_discrete and "trunc" in formula:
        return  # brms's predictions leave out lb, unlike its own program; the next test covers ours
    np.testing.assert_allclose(fit.log_lik(), in_brms(fit, "log_lik"), atol=1e-8)
    np.testing.assert_allclose(fit.posterior_epred(), in_brms(fit, "posterior_epred"), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("family", ["poisson", "negbinomial", "zero_inflated_poisson"])
@pytest.mark.parametrize("lower", [0, 1])
def test_truncated_counts_follow_their_definition(family, lower):
    data = patients(1).assign(count=lambda frame: frame["count"].clip(1, 4))
    fit = fit_at_random_points(f"count | trunc(lb = {lower}, ub = 4) ~ x", family, None, data)
    counts = np.arange(lower, 5)
    plain = BrmFit(posterior=fit.posterior)
    plain.request = new_request("count ~ x", data, family, None, None, "no")
    chances = np.stack([np.exp(plain.log_lik(data.assign(count=count))) for count in counts], axis=-1)
    chances /= chances.sum(axis=-1, keepdims=True)
    np.testing.assert_allclose(np.exp(fit.log_lik()), chances[:, np.arange(len(data)), data["count"] - lower])
    np.testing.assert_allclose(fit.posterior_epred(), chances @ counts)
    drawn = fit.posterior_predict(data.iloc[[0] * 5000])
    for position, count in enumerate(counts):
        np.testing.assert_allclose((drawn == count).mean(axis=1), chances[:, 0, position], atol=0.03)


def test_there_are_at_least_80_models():
    assert len(set(MODELS)) >= 80


@pytest.mark.parametrize(
    "formula", ["y ~ poly(x, 2) + scale(z) + o + a + (x | g)", "y ~ factor(k) * flag + (1 | g:h)"]
)
def test_predictions_for_new_data_are_those_of_brms(formula):
    fit = fit_at_random_points(formula, "gaussian", None, patients(1))
    new = patients(2).iloc[[7, 3, 20]]
    expected = in_brms(fit, "posterior_epred", newdata=fit.request.like_fitted(new))
    np.testing.assert_allclose(fit.posterior_epred(new), expected, atol=1e-10)
    # An ordered factor typed as plain text keeps its polynomial contrasts.
    np.testing.assert_allclose(fit.posterior_epred(new.astype({"o": str})), expected, atol=1e-10)


@pytest.mark.parametrize(("left", "family"), [("event", "bernoulli"), ("count | rate(z)", "poisson")])
def test_pooled_rows_keep_the_density(left, family):
    data = patients(3, n=600)
    fit = fit_at_random_points(f"{left} ~ b + (1 | g)", family, None, data)
    assert fit.request.program.data["N"] == 8
    reference = BrmDensity(
        fit.request, StanDensity(*fit.request.program_on("r")), fit.posterior, is_brms=True
    )
    for point in fit.density().points(3, 0):
        assert fit.density().evaluate(point).log_density == pytest.approx(
            reference.evaluate(point).log_density, abs=1e-8
        )
