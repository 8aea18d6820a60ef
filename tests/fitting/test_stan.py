"""`stan()` on stanli, against closed forms."""

import numpy as np
import pytest
from scipy import stats

import bridge as br
from bridge.engines import cmdstan
from bridge.fitting import stan_sampling

CORRELATED = """data { int K; matrix[K, K] S; matrix[2, K] A; } parameters { vector[K] x; }
model { x ~ multi_normal(rep_vector(5, K), S); } generated quantities { matrix[2, K] B = A; }"""
DATA = {"K": 3, "S": [[1, 0.99, 0], [0.99, 1, 0], [0, 0, 1e6]], "A": [[1, 2, 3], [4, 5, 6]]}


def test_a_badly_scaled_posterior_is_sampled_well_and_repeatably():
    fit = br.stan(CORRELATED, DATA, seed=1)
    np.testing.assert_allclose(fit["x"].std(axis=0), [1, 1, 1000], rtol=0.06)
    assert fit.summary("x")["ess_bulk"].min() > 2000
    np.testing.assert_array_equal(fit["B"][0], DATA["A"])
    np.testing.assert_array_equal(fit["x"], br.stan(CORRELATED, DATA, seed=1, cores=1)["x"])


def test_a_bounded_parameter_has_its_exact_posterior():
    fit = br.stan(
        "parameters { real<lower=0, upper=1> p; } model { 3 ~ binomial(10, p); }", seed=2, iter=10_000, thin=5
    )
    assert stats.kstest(fit["p"], stats.beta(4, 8).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (DATA | {"A": np.transpose(DATA["A"])}, r"'A' has shape \(3, 2\)"),
        ({"K": 3, "S": DATA["S"]}, "needs 'A'"),
        (DATA | {"A": [[1, 2, None], [4, 5, 6]]}, "gaps in A"),
    ],
)
def test_bad_data_are_named(data, message):
    with pytest.raises(br.InputError, match=message):
        br.stan(CORRELATED, data)


@pytest.mark.parametrize(
    "quantities",
    [
        "real z = neg_binomial_rng(2, exp(a[1]));",
        "real z = bernoulli_lpmf(sign(a[1]) | 0.3); real tail = student_t_lccdf(-4 | 4, a, 1);",
    ],
    ids=["would be left out", "would be wrong"],
)
def test_what_stanli_cannot_do_is_never_returned(quantities, monkeypatch):
    monkeypatch.setattr(cmdstan, "version", lambda: None)
    code = f"""functions {{ int sign(real x) {{ int n = 0; while (n < fmin(x, 1)) n += 1; return n; }} }}
    parameters {{ vector[3] a; }} model {{ a ~ std_normal(); }} generated quantities {{ {quantities} }}"""
    with pytest.raises(br.UnsupportedError, match="CmdStan may run it"):
        br.stan(code)


def test_names_that_cpp_reserves_are_kept():
    code = """data { real new; } parameters { real<lower=0> class; vector[2] or; }
    model { class ~ exponential(new); or ~ normal([1, 2], 0.1); } generated quantities { real and = -or[2]; }"""
    fit = br.stan(code, {"new": 4}, init={"class": 1}, seed=1)
    means = {"class": 0.25, "or[1]": 1, "or[2]": 2, "and": -2}
    assert fit.summary()["mean"].to_dict() == pytest.approx(means, abs=0.03)
    model = """model { class ~ dexp(new); for (k in 1:2) { or[k] ~ dnorm(k, 100) }
    and <- -or[2]; y ~ dnorm(class + sum(or), 1e-12) }"""
    translated = br.jags(
        {"new": 4, "y": 0}, None, ["class", "or", "and"], model, engine="stan", seed=1, DIC=False
    )
    assert translated.summary()["mean"].to_dict() == pytest.approx(means, abs=0.03)


# One program for all that follows, since CmdStan takes long to build each.
FRAGILE = """transformed data { real centre = normal_rng(0, 1000); }
parameters { real mu; array[2] vector<lower=0>[2] v; }
transformed parameters { real shifted = mu - centre; }
model { shifted ~ normal(1, 1); v[1] ~ gamma(100, [100, 50]); v[2] ~ gamma(100, [25, 20]); }
generated quantities { real drawn = centre; real y = poisson_rng(shifted); }"""


def check_fragile(fit):
    assert (fit["shifted"].mean(), fit["shifted"].std()) == pytest.approx((1, 1), abs=0.1)
    failed = fit["shifted"] < 0
    np.testing.assert_array_equal(np.isnan([fit["y"], fit["drawn"]]), [failed, failed])
    np.testing.assert_allclose(fit["v"][failed].mean(axis=0), [[1, 2], [4, 5]], rtol=0.05)
    np.testing.assert_allclose(fit["mu"] - fit["shifted"], fit["drawn"][~failed][0])
    (note,) = (note for note in fit.notes if "generated quantities failed" in note)
    assert f"{failed.sum()} of 4,000 draws (poisson_rng: Rate parameter is -" in note


@pytest.mark.filterwarnings("ignore::bridge.BridgeWarning")
def test_random_data_and_failing_quantities_come_out_as_in_cmdstan():
    ours, theirs = (br.stan(FRAGILE, seed=5, engine=engine) for engine in ("stan", "cmdstan"))
    check_fragile(ours)
    check_fragile(theirs)
    assert np.nanmax(ours["drawn"]) == pytest.approx(np.nanmax(theirs["drawn"]), rel=1e-12)
    density = ours.density()
    for draw in range(20):
        derived = density.evaluate({"mu": ours["mu"][draw], "v": ours["v"][draw]}).derived
        assert derived["shifted"] == pytest.approx(ours["shifted"][draw])


def test_a_fallback_on_cmdstan_is_noted(monkeypatch):
    def refuse(*_):
        raise br.UnsupportedError("stanli cannot run this.")

    monkeypatch.setattr(stan_sampling, "Program", refuse)
    with pytest.warns(br.BridgeWarning):
        fit = br.stan(FRAGILE, seed=5)
    assert (fit.engine, fit.notes[0]) == ("cmdstan", "CmdStan was used, since stanli cannot run this.")
    check_fragile(fit)


@pytest.mark.parametrize("parameters", ["", "parameters { real a; } model { a ~ std_normal(); }"])
def test_a_rare_random_failure_is_explained(parameters):
    code = (
        parameters + 'generated quantities { real u = uniform_rng(0, 1); if (u < 0.005) reject("too low"); }'
    )
    with pytest.warns(br.BridgeWarning):
        fit = br.stan(code, seed=1)
    assert f"failed in {np.isnan(fit['u']).sum()} of 4,000 draws (too low)" in fit.notes[0]
    assert not parameters or np.isfinite(fit["a"]).all()
