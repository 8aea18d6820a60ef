"""Densities and tails at extreme parameters, against R's and against their definitions."""

import math
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from bridge.engines import r
from bridge.formula.laws import LAWS, Linked
from bridge.formula.links import LINKS
from tests.formula.random_fits import fit_at_random_points, patients

pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning"
)  # Outcomes silences those of unused branches

SCALES, SHAPES = [1e-8, 0.7, 40, 1e8], [1e-3, 0.8, 30, 1e8]
# R's name for each, its arguments in ours (m, s), and the values of the response, m and s.
IN_R = {
    "normal": ("norm", "m, s", [-3, 0, 1e4], [0, 1e8], SCALES),
    "lognormal": ("lnorm", "m, s", SCALES, [-20, 0.5], SHAPES),
    "gamma": ("gamma", "s, s / m", SCALES, SCALES, SHAPES),
    "weibull": ("weibull", "s, m / gamma(1 + 1 / s)", SCALES, SCALES, [0.1, 0.8, 9]),
    "beta": ("beta", "m * s, (1 - m) * s", [1e-8, 0.3, 0.999], [1e-6, 0.3, 0.9], [1e-3, 0.8, 30, 1e4]),
    "binomial": ("binom", "s, m", [0, 1, 25], [1e-8, 0.3, 0.999], [25, 100, 1e3]),
    "neg_binomial_2": ("nbinom", "s, mu = m", [0, 1, 25, 300], [1e-8, 0.7, 40], [1e-3, 0.8, 30, 1e4]),
    "poisson": ("pois", "m", [0, 1, 25, 1e8], SCALES, [1]),
}


@pytest.mark.parametrize("name", IN_R)
def test_densities_and_both_tails_are_those_of_r(name):
    stem, arguments, *grids = IN_R[name]
    y, m, s = np.array(list(product(*grids)), float).T
    law = LAWS[name](*map(Linked, [m] if name == "poisson" else [m, s]))
    tail = f"p{stem}(y, {arguments}, log.p = TRUE, lower.tail ="
    code = f"function(y, m, s) cbind(d{stem}(y, {arguments}, log = TRUE), {tail} TRUE), {tail} FALSE))"
    ours = np.column_stack([law.log_density(y), *law.tails(y)])
    np.testing.assert_allclose(ours, r.call(code, y=y, m=m, s=s), rtol=1e-8, atol=1e-11)


def test_a_tail_that_underflows_in_r_is_the_sum_of_its_masses():
    below, _ = LAWS["binomial"](Linked(0.3), Linked(1e4)).tails(np.array([25.0]))
    assert below[0] == pytest.approx(special.logsumexp(stats.binom.logpmf(range(26), 10_000, 0.3)), rel=1e-12)


@pytest.mark.parametrize("family", ["negbinomial", "zero_inflated_negbinomial"])
@pytest.mark.parametrize("shape", [1e6, 1e10, 1e15, 1e25, 1e300])
def test_a_negative_binomial_holds_at_a_huge_shape(family, shape):
    data = patients(1)
    fit = fit_at_random_points("count ~ 1", family, None, data, count=1)
    fit.posterior["shape"][:] = shape
    mu, zeros = math.exp(fit["b_Intercept"][0]), fit["zi"][0] if "zi" in fit else 0

    def mass(y):
        rising = math.prod((shape + k) / (shape + mu) * mu / (k + 1) for k in range(y))
        return zeros * (y == 0) + (1 - zeros) * rising * math.exp(-shape * math.log1p(mu / shape))

    np.testing.assert_allclose(fit.log_lik()[0], np.log([mass(y) for y in data["count"]]), rtol=1e-11)
    drawn = fit.posterior_predict(data.iloc[[0] * 20_000])
    np.testing.assert_allclose(
        [(drawn == y).mean() for y in range(4)], [mass(y) for y in range(4)], atol=0.015
    )


def test_a_censored_count_at_a_huge_shape_is_a_poissons():
    data = patients(1)
    fit = fit_at_random_points("count | cens(1 + 0 * x) ~ 1", "negbinomial", None, data, count=1)
    fit.posterior["shape"][:] = 1e20
    expected = stats.poisson.logsf(data["count"], np.exp(fit["b_Intercept"][0]))
    np.testing.assert_allclose(fit.log_lik()[0], expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("link", "expected"),
    [("logit", -50), ("probit", special.log_ndtr(-50)), ("cloglog", -math.exp(50))],
)
def test_a_failure_keeps_its_likelihood_where_the_chance_rounds_to_1(link, expected):
    law = LAWS["bernoulli"](Linked(np.array([50.0]), LINKS[link]))
    assert law.log_density(np.zeros(1))[0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("left", "family"),
    [
        *(
            ("cost | trunc(1.5, 4)", name)
            for name in ("gaussian", "student", "Gamma", "lognormal", "weibull")
        ),
        ("cost | trunc(1.5, 4)", "exponential"),
        ("share | trunc(0.2, 0.7)", "Beta"),
    ],
)
def test_truncated_means_and_draws_follow_the_density(left, family):
    response = left.split()[0]
    lower, upper = (1.5, 4) if response == "cost" else (0.2, 0.7)
    data = patients(1).assign(**{response: np.linspace(lower, upper, 48)})
    fit = fit_at_random_points(f"{left} ~ 1", family, None, data)
    nodes, weights = np.polynomial.legendre.leggauss(60)
    points = lower + (nodes + 1) * (upper - lower) / 2
    masses = np.exp(fit.log_lik({response: points})) * weights * (upper - lower) / 2
    np.testing.assert_allclose(masses.sum(axis=1), 1)
    np.testing.assert_allclose(fit.posterior_epred()[:, 0], masses @ points)
    drawn = fit.posterior_predict(data.iloc[[0] * 4000])
    assert (abs(drawn.mean(axis=1) - masses @ points) < 4 * drawn.std(axis=1) / 4000**0.5).all()
