"""`brm()` as users call it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bridge as br
from bridge.engines import r
from bridge.fitting import brm as brm_module


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=120),
            "arm": np.resize(["placebo", "Treatment"], 120),
            "site": np.repeat(range(1, 9), 15),
        }
    )
    frame["y"] = 1 + 0.8 * frame["x"] + rng.normal(0, 0.7, 8)[frame["site"] - 1] + rng.normal(size=120)
    return frame


@pytest.fixture(scope="module")
def fit(data):
    control = {"adapt_delta": 0.95}
    return br.brm(
        "y ~ x + arm + (1 | site)",
        data,
        prior="prior(normal(0, 2))",
        sample_prior="yes",
        seed=1,
        control=control,
    )


def test_known_error_and_a_normal_prior_give_the_conjugate_posterior():
    studies = {"y": [0.2, 0.5, -0.1], "s": [0.2, 0.3, 0.25]}
    fit = br.brm("y | se(s) ~ 1", studies, prior=br.prior("normal(0, 0.5)", "Intercept"), seed=2, iter=8000)
    weights = 1 / np.square(studies["s"])
    precision = weights.sum() + 4
    row = fit.summary().loc["b_Intercept"]
    assert row["mean"] == pytest.approx(weights @ studies["y"] / precision, abs=4 * row["mcse"])
    assert row["sd"] == pytest.approx(precision**-0.5, rel=0.04)


def test_prints_as_brms_does_with_reference_levels(fit):
    text = repr(fit)
    for part in (
        "Family: gaussian",
        "~site (Number of levels: 8)",
        "sd(Intercept)",
        "armTreatment",
        "arm = placebo",
        "Bulk_ESS",
    ):
        assert part in text
    assert list(fit.fixef().index) == ["Intercept", "x", "armTreatment"]
    assert fit.ranef()["site"].loc[("Intercept", "3"), "Estimate"] == pytest.approx(
        fit["r_site[3,Intercept]"].mean()
    )
    assert fit.VarCorr()["site"].loc["sd(Intercept)", "Estimate"] == pytest.approx(
        fit["sd_site__Intercept"].mean()
    )


def test_savage_dickey_ratio_is_posterior_over_prior_density(fit):
    draws = fit["b_armTreatment"]
    expected = stats.norm.pdf(0, draws.mean(), draws.std()) / stats.norm.pdf(0, 0, 2)
    assert fit.hypothesis("armTreatment = 0")["Evid.Ratio"][0] == pytest.approx(expected, rel=0.2)
    # The two share one prior, whose draws must not cancel.
    assert np.isfinite(fit.hypothesis("x - armTreatment = 0.8")["Evid.Ratio"][0])


def test_loo_is_that_of_r(fit, data):
    expected = r.call(
        "function(ll) { x <- loo::loo(ll, r_eff = loo::relative_eff(exp(ll)));"
        "list(e = x$estimates, k = x$diagnostics$pareto_k) }",
        ll=fit.log_lik().reshape(4, 1000, -1).swapaxes(0, 1),
    )
    np.testing.assert_allclose(fit.loo().estimates, expected["e"], rtol=1e-8)
    np.testing.assert_allclose(fit.loo().pointwise["pareto_k"], expected["k"], atol=1e-6)
    ranked = br.loo_compare(full=fit, without_x=fit.update(". ~ . - x"))
    assert list(ranked.index) == ["full", "without_x"]
    with pytest.raises(br.InputError, match="other rows"):
        br.loo_compare(fit, fit.update(newdata=data[1:]))


def test_new_levels_need_leave_and_then_add_their_spread(fit):
    new = {"x": [0.0], "arm": ["placebo"], "site": [99]}
    with pytest.raises(br.InputError, match="allow_new_levels"):
        fit.posterior_epred(new)
    np.testing.assert_allclose(fit.posterior_epred(new, re_formula="NA")[:, 0], fit["b_Intercept"])
    effects = (
        fit.posterior_epred(new, allow_new_levels=True, sample_new_levels="gaussian")[:, 0]
        - fit["b_Intercept"]
    )
    assert np.std(effects / fit["sd_site__Intercept"]) == pytest.approx(1, abs=0.05)
    residuals = (fit.posterior_predict() - fit.posterior_epred()) / fit["sigma"][:, None]
    assert residuals.std() == pytest.approx(1, abs=0.01)
    with pytest.raises(br.InputError, match="fitted to"):
        fit.posterior_epred(new | {"arm": ["Placebo"], "site": [1]})


def test_conditional_effects_hold_the_others_typical(fit, data):
    effects = fit.conditional_effects()
    assert list(effects) == ["x", "arm"]
    expected = np.median(fit["b_Intercept"] + fit["b_x"] * data["x"].mean() + fit["b_armTreatment"])
    assert effects["arm"].set_index("arm").loc["Treatment", "estimate__"] == pytest.approx(expected)
    assert [len(fit.conditional_effects(pair).plot().lines) for pair in ("x:arm", "arm:x")] == [2, 3]


@pytest.mark.parametrize("kind", ["dens_overlay", "ecdf_overlay", "bars", "stat", "intervals", "scatter_avg"])
def test_predictive_checks_draw(fit, kind):
    assert fit.pp_check(kind, ndraws=12).get_legend().get_texts()


def test_a_saved_fit_is_reused_only_while_nothing_changes(data, tmp_path, monkeypatch):
    call = {"formula": "y ~ x", "data": data, "seed": 1, "file": tmp_path / "fit"}
    first = br.brm(**call)
    with monkeypatch.context() as patch:
        patch.setattr(brm_module, "run_stan", None)
        again = br.brm(**call | {"formula": "y~x  # the same"})
    np.testing.assert_array_equal(again.posterior_epred(), first.posterior_epred())
    shifted = br.brm(**call | {"data": data.assign(y=data["y"] + 10)})
    assert shifted["b_Intercept"].mean() > first["b_Intercept"].mean() + 9
    with pytest.raises(br.InputError, match="have changed"):
        br.brm(**call, file_refit="never")


@pytest.mark.parametrize(
    ("formula", "prior", "message"),
    [
        ("y ~ s(x)", None, r'smooth term s\(\).*engine="r"(.|\n)*\^\^\^\^'),
        ("mvbind(y, x) ~ arm", None, "multivariate"),
        ("bf(y ~ a * x, a ~ 1, nl = TRUE)", None, "non-linear"),
        ("y ~ xx", None, "Did you mean 'x'"),
        ("y ~ arm", "prior(normal(0, 1), coef = armtreatment)", "armTreatment"),
        ("y ~ x", "prior(normal(0, -1))", "positive"),
        ("y ~ system('ls')", None, "not known"),
    ],
)
def test_refusals_name_the_cause(data, formula, prior, message):
    with pytest.raises(br.InputError, match=message):
        br.brm(formula, data, prior=prior)


def test_dropped_rows_are_reported(data):
    with pytest.warns(br.BridgeWarning, match="1 of 120 rows were dropped"):
        br.brm("y ~ x", data.assign(x=data["x"].mask(data.index == 3)), seed=1)


def test_same_model_as_a_centred_jags_file(fit, data):
    model = """model {
      for (i in 1:120) { y[i] ~ dnorm(a + b[1] * (x[i] - mean(x)) + b[2] * (t[i] - 0.5) + u[site[i]], 1 / sigma^2) }
      for (j in 1:8) { u[j] ~ dnorm(0, 1 / tau^2) }
      for (k in 1:2) { b[k] ~ dnorm(0, PRECISION) }
      a ~ dt(centre, 1 / 2.5^2, 3); sigma ~ dt(0, 1 / 2.5^2, 3) T(0,); tau ~ dt(0, 1 / 2.5^2, 3) T(0,)
    }"""
    values = {
        "y": data["y"],
        "x": data["x"],
        "t": data["arm"] == "Treatment",
        "site": data["site"],
        "centre": round(data["y"].median(), 1),
    }
    mapping = {"a": "Intercept", "b": ["b_x", "b_armTreatment"], "u": "r_site", "tau": "sd_site__Intercept"}
    verdicts = [
        br.same_model(
            br.jags(values, None, "b", model.replace("PRECISION", precision), seed=1), fit, mapping=mapping
        )
        for precision in ("0.25", "2")
    ]
    assert [verdict.verdict for verdict in verdicts] == ["agree", "differ"]
    assert verdicts[1].parameters == ["b"]


def test_cmdstan_and_brms_give_the_same_posterior(fit):
    for engine in ("cmdstan", "r"):
        other = fit.update(engine=engine, iter=4000)
        assert set(other.columns().names) == set(fit.columns().names)
        assert br.same_model(fit, other).verdict == "agree"
        assert br.compare(fit, other, ["b_x", "b_armTreatment", "sigma"], margin=0.25).verdict == "agree"


def test_a_model_that_only_brms_reads_still_predicts(data):
    fit = br.brm("y ~ s(x, k = 4)", data, engine="r", seed=1, chains=2, control={"adapt_delta": 0.99})
    assert "Smoothing Spline Hyperparameters" in repr(fit)
    ends = fit.posterior_epred({"x": [-1.0, 1.0]}).mean(axis=0)
    assert ends[1] - ends[0] == pytest.approx(2 * np.polyfit(data["x"], data["y"], 1)[0], abs=0.3)


@pytest.mark.parametrize("family", ["Gamma", "exponential", "poisson", "negbinomial"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_log_link_takes_predictors_in_their_own_units(family, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.normal(60, 10, 300), "spend": rng.gamma(2, 2500, 300)})
    mean = np.exp(0.02 * frame["age"] + 5e-5 * frame["spend"])
    # Poisson counts leave a negative binomial's shape with a very long tail.
    frame["y"] = rng.poisson(mean) if family in ("poisson", "negbinomial") else rng.gamma(3, mean / 3)
    with warnings.catch_warnings(action="ignore", category=br.BridgeWarning):
        found = br.brm("y ~ age + spend", frame, family, seed=seed).summary(["b_age", "b_spend"])
    assert (found["rhat"] < 1.02).all()
    assert (abs(found["mean"] - [0.02, 5e-5]) < 4 * found["sd"]).all()
    assert (found["sd"] < [0.01, 3e-5]).all()


@pytest.mark.parametrize(
    ("response", "family", "in_r"),
    [
        ("event", 'bernoulli("log")', 'binomial("log")'),
        ("cost", 'Gamma("identity")', 'Gamma("identity")'),
        ("cost", 'Gamma("inverse")', 'Gamma("inverse")'),
    ],
)
@pytest.mark.parametrize("terms", ["age + arm", "0 + factor(arm) + age"])
def test_a_model_that_is_impossible_near_zero_still_starts(response, family, in_r, terms):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"age": rng.normal(65, 9, 1500), "arm": rng.integers(2, size=1500)})
    frame["event"] = rng.binomial(1, 0.2 + 0.1 * frame["arm"])
    frame["cost"] = rng.gamma(3, 1000 + 300 * frame["arm"])
    formula = f"{response} ~ {terms}"
    expected = r.call(f"function(d) coef(glm({formula}, {in_r}, d))", d=frame)
    with warnings.catch_warnings(action="ignore", category=br.BridgeWarning):
        found = br.brm(formula, frame, family, seed=1).fixef()
    assert (abs(found["Estimate"] - expected) < 0.3 * found["Est.Error"]).all()


@pytest.mark.parametrize(
    ("family", "right", "wrong"),
    [("bernoulli", "OR", "RR"), ("poisson", "IRR", "OR"), ("weibull", "ROM", "HR")],
)
def test_a_coefficient_is_not_relabelled_as_another_measure(family, right, wrong):
    y = np.array([0, 1, 1, 0, 1, 1, 1, 0]) + 0.5 * (family == "weibull")
    fit = br.brm("y ~ arm", {"y": y, "arm": np.repeat([0, 1], 4)}, family, seed=1)
    np.testing.assert_allclose(
        fit.effect("arm", measure=right).interval(),
        np.exp(np.quantile(fit["b_arm"], [0.025, 0.975])),
        rtol=1e-2,
    )
    with pytest.raises(br.InputError, match="cannot be read as"):
        fit.effect("arm", measure=wrong)
