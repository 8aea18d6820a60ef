"""Each method of a fit, and each of its options, against live brms's on the same draws."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bridge as br
from bridge.engines import brms, r
from bridge.fitting.brm_update import updated_call
from bridge.formula.draws import prior_draws
from tests.formula.random_fits import fit_at_random_points, patients

pytestmark = pytest.mark.filterwarnings("ignore:Pareto k")


def in_brms(fit, calls, **values):
    """R's answer to each call, by its text. `fit` there is a brmsfit around our draws."""
    body = f"""
        fit <- with_draws(draws, names)
        fit$fit@stan_args <- list(list(method = "sampling", algorithm = "NUTS"))
        set.seed(1)
        suppressMessages(list({", ".join(calls)}))
    """
    columns = fit.columns()
    found = brms.run(fit.request.job, body, draws=columns.stack().T, names=np.array(columns.names), **values)
    return dict(zip(calls, found, strict=True))


def assert_same(fit, ours, **values):
    for call, expected in in_brms(fit, list(ours), **values).items():
        np.testing.assert_allclose(np.asarray(ours[call], float), expected, 1e-6, 1e-9, err_msg=call)


def repeated(fit, times):
    """Its first draw, many times over, so that what varies is the noise alone."""
    return replace(fit, posterior={name: d[:, :1].repeat(times, axis=1) for name, d in fit.posterior.items()})


def assert_same_law(ours, theirs):
    for mine, other in zip(ours.T, theirs.T, strict=True):
        assert stats.ks_2samp(mine.round(9), other.round(9), method="asymp").pvalue > 1e-4


MODELS = [
    ("bf(y | weights(z) ~ x * a + (x | g), sigma ~ b + (1 | g))", "gaussian"),
    ("y | se(z, sigma = TRUE) ~ x + a", "student"),
    ("y | trunc(lb = -9, ub = 19) ~ x + a", "student"),
    ("y | se(z) ~ x + a + (1 | g / h)", "gaussian"),
    ("events | trials(total) ~ x + a + (x || g)", "binomial(cloglog)"),
    ("b ~ x + a + offset(z)", "bernoulli(cauchit)"),
    ("count | rate(z) ~ x + a", "poisson"),
    ("bf(count | rate(z) + cens(event - flag) ~ x + a, shape ~ b)", "negbinomial"),
    ("cost | trunc(ub = 50) ~ x + a", "Gamma"),
    ("cost | cens(side, late) ~ x + a", "lognormal"),
    ("share ~ x + a", "Beta(probit)"),
    ("cost | cens(1 - event) ~ x + a", "weibull"),
    ("cost ~ x + a", "exponential(softplus)"),
    ("bf(o ~ x + a + (1 | g), disc ~ 0 + z)", "cumulative"),
    ("bf(cost0 ~ x + a, hu ~ b)", "hurdle_gamma"),
    ("cost0 ~ x + a", "hurdle_lognormal"),
    ("count ~ x + a", "zero_inflated_poisson"),
    ("bf(count ~ x + a, zi ~ z)", "zero_inflated_negbinomial"),
]


@pytest.mark.parametrize(("formula", "family"), MODELS)
def test_predictions_in_each_family(formula, family):
    data = patients(1)
    fit, new = fit_at_random_points(formula, family, None, data), data.iloc[[7, 2, 20, 5]].assign(x=0.3)
    ours = {
        "posterior_epred(fit, new)": fit.posterior_epred(new),
        "posterior_linpred(fit, TRUE, new, draw_ids = c(4, 2, 2))": fit.posterior_linpred(
            new, transform=True, draw_ids=[4, 2, 2]
        ),
        "log_lik(fit, new, re_formula = NA)": fit.log_lik(new, re_formula="NA"),
    }
    for dpar in fit.request.model.family.auxiliaries:
        ours[f"posterior_epred(fit, new, dpar = '{dpar}')"] = fit.posterior_epred(new, dpar=dpar)
        ours[f"posterior_linpred(fit, dpar = '{dpar}')"] = fit.posterior_linpred(dpar=dpar)
    categorical = "TRUE" if "cumulative" in family else "FALSE"
    ours[f"as.matrix(conditional_effects(fit, 'a', categorical = {categorical})[[1]][columns])"] = (
        fit.conditional_effects("a")["a"][SUMMARIES]
    )
    in_r = fit.request.like_fitted(new)
    assert_same(fit, ours, new=in_r, columns=SUMMARIES)
    many = repeated(fit, 3000)
    (theirs,) = in_brms(many, ["posterior_predict(fit, new)"], new=in_r).values()
    assert_same_law(many.posterior_predict(new), theirs)


SUMMARIES = ["estimate__", "se__", "lower__", "upper__"]


@pytest.fixture(scope="module")
def grouped():
    formula = "bf(y ~ x * a + z + flag + (x | g) + (1 | h) + (0 + z | h), sigma ~ o + (1 | g))"
    return fit_at_random_points(formula, "gaussian", None, patients(1), count=30)


def test_re_formula(grouped):
    texts = [
        "NULL",
        "NA",
        "~ 0",
        "~ 1",
        "~ (1 | g)",
        "~ (x | g)",
        "~ (0 + x | g) + (1 | h)",
        "y ~ x + (1 | h)",
    ]
    assert_same(grouped, {f"log_lik(fit, re_formula = {t})": grouped.log_lik(re_formula=t) for t in texts})


@pytest.mark.parametrize("how", ["uncertainty", "gaussian", "old_levels"])
def test_new_levels(grouped, how):
    many = repeated(grouped, 10 if how == "old_levels" else 1500)
    count = 300 if how == "old_levels" else 1
    names = [f"new {i}" for i in range(count)]
    new = patients(1).iloc[[0] * count].assign(z=2.0, h=np.arange(count) + 100)
    new = pd.concat([new, new.assign(g=names, h=1), new.assign(g=names, h=1, x=-3.0)])
    call = f"posterior_epred(fit, new, allow_new_levels = TRUE, sample_new_levels = '{how}')"
    theirs = in_brms(many, [call], new=many.request.like_fitted(new))[call]
    ours = many.posterior_epred(new, allow_new_levels=True, sample_new_levels=how)
    if how == "old_levels":  # one fitted level in every draw, so the levels are the sample
        assert np.ptp(ours, axis=0).max() < 1e-12
        ours, theirs = (draws[0].reshape(3, -1).T for draws in (ours, theirs))
    # The last two rows share their new level.
    assert_same_law(*(np.column_stack([draws, draws[:, 1] - draws[:, 2]]) for draws in (ours, theirs)))
    if how != "gaussian":
        assert set(ours[:, 0].round(9)) == set(theirs[:, 0].round(9))


@pytest.mark.parametrize(
    ("in_r", "options"),
    [
        ("", {}),
        ("c('a:x', 'x:z'), resolution = 7", {"effects": ["a:x", "x:z"], "resolution": 7}),
        ("'o', dpar = 'sigma', prob = 0.8", {"effects": "o", "dpar": "sigma", "prob": 0.8}),
        (
            "'o', dpar = 'sigma', method = 'posterior_linpred', robust = FALSE",
            {"effects": "o", "dpar": "sigma", "method": "posterior_linpred", "robust": False},
        ),
        (
            "'x:z', data.frame(a = c('placebo', 'active')), list(x = c(1, -1), z = range)",
            {
                "effects": "x:z",
                "conditions": {"a": ["placebo", "active"]},
                "int_conditions": {"x": [1, -1], "z": lambda z: [z.min(), z.max()]},
            },
        ),
        (
            "'h', list(g = 'site B'), re_formula = NULL",
            {"effects": "h", "conditions": {"g": "site B"}, "re_formula": None},
        ),
    ],
)
def test_conditional_effects(grouped, in_r, options):
    (theirs,) = in_brms(grouped, [f"conditional_effects(fit, {in_r})"]).values()
    ours = grouped.conditional_effects(**options)
    assert sorted(ours) == sorted(theirs)
    for name, table in ours.items():
        np.testing.assert_allclose(table[SUMMARIES], theirs[name][SUMMARIES], atol=1e-9, err_msg=name)
        assert list(table["cond__"]) == list(theirs[name]["cond__"])
        assert ours.plot(name).lines


@pytest.mark.parametrize("method", ["posterior_epred", "posterior_predict"])
def test_conditional_effects_with_all_groups_are_those_of_a_new_group(grouped, method):
    many = repeated(grouped, 3000)
    call = f"conditional_effects(fit, 'a', re_formula = NULL, robust = FALSE, method = '{method}')$a"
    theirs = in_brms(many, [call])[call]
    ours = many.conditional_effects("a", re_formula=None, robust=False, method=method)["a"]
    np.testing.assert_allclose(ours["estimate__"], theirs["estimate__"], atol=0.1 * theirs["se__"].min())
    np.testing.assert_allclose(ours["se__"], theirs["se__"], rtol=0.1)


@pytest.mark.parametrize(
    ("in_r", "options"), [("", {}), ("robust = TRUE, probs = c(0.1, 0.9)", {"robust": True, "prob": 0.8})]
)
def test_tables(grouped, in_r, options):
    frame = "as.data.frame"
    fixef, ranef, sds, cor = in_brms(
        grouped,
        [
            f"{frame}(fixef(fit, {in_r}))",
            f"lapply(ranef(fit, {in_r}), function(r) apply(r, 3, {frame}))",
            f"lapply(VarCorr(fit, {in_r}), function(v) {frame}(v$sd))",
            f"VarCorr(fit, {in_r})$g$cor['x', , 'Intercept']",
        ],
    ).values()
    pd.testing.assert_frame_equal(grouped.fixef(**options), fixef)
    for group, table in grouped.ranef(**options).items():
        pd.testing.assert_frame_equal(table, pd.concat(ranef.pop(group), names=["coef", "level"]))
    ours = grouped.VarCorr(**options)
    assert not ranef and list(ours) == list(sds)
    for group, table in sds.items():
        np.testing.assert_allclose(ours[group].loc[[f"sd({name})" for name in table.index]], table)
    np.testing.assert_allclose(ours["g"].loc["cor(Intercept,x)"], cor)


@pytest.mark.parametrize("left", ["y", "y | se(z)", "y | se(z, sigma = TRUE)"])
def test_a_residual_sd_is_listed_where_there_is_one(left):
    fit = fit_at_random_points(f"{left} ~ (1 | g)", "gaussian", None, patients(1))
    assert list(fit.VarCorr()) == list(*in_brms(fit, ["names(VarCorr(fit))"]).values())


def test_hypotheses():
    prior = "prior(normal(0, 1)) + prior(normal(1, 2), coef = z)"
    fit = fit_at_random_points("y ~ x * z", "gaussian", prior, patients(1), count=400)
    fit.posterior |= prior_draws(fit.request.parameters, (1, 400), 1)
    texts = ["x > 0", "exp(x) < 1.2 + z", "x:z / 2 > Intercept", "z = 0", "x = 0.1", "Intercept = 0"]
    calls = [f"hypothesis(fit, texts{more})$hypothesis" for more in ("", ", alpha = 0.3, robust = TRUE")]
    ours = [fit.hypothesis(texts), fit.hypothesis(texts, alpha=0.3, robust=True)]
    for mine, theirs in zip(ours, in_brms(fit, calls, texts=texts).values(), strict=True):
        ratios = ["Evid.Ratio", "Post.Prob"]
        pd.testing.assert_frame_equal(mine.drop(columns=ratios), theirs.drop(columns=ratios))
        np.testing.assert_allclose(mine[ratios][:3], theirs[ratios][:3])
        np.testing.assert_allclose(mine[ratios], theirs[ratios], rtol=2e-3)  # brms reads densities off a grid


def test_loo_and_its_comparison():
    data = patients(1, n=12)
    fits = [br.brm(f"y | weights(z) ~ {right}", data, seed=1, iter=1000, chains=2) for right in ("1", "x")]
    calls = ["loo(fit)$estimates", "loo(fit)$pointwise[, 'elpd_loo']", "loo(fit)$diagnostics$pareto_k"]
    theirs = [list(in_brms(fit, calls).values()) for fit in fits]
    for fit, (estimates, _, k) in zip(fits, theirs, strict=True):
        np.testing.assert_allclose(fit.loo().estimates, estimates, rtol=1e-3)
        np.testing.assert_allclose(fit.loo().pointwise["pareto_k"], k, atol=0.05)
    gaps = theirs[0][1] - theirs[1][1]
    worse = br.loo_compare(*fits).iloc[1]
    assert worse["elpd_diff"] == pytest.approx(-abs(gaps.sum()), abs=0.01)
    assert worse["se_diff"] == pytest.approx(gaps.std(ddof=1) * 12**0.5, abs=0.01)


def test_a_checks_statistics_are_those_of_r(grouped):
    names = ["mean", "sd", "median", "min", "max"]
    ours = {
        f"{name}(get_y(fit))": grouped.pp_check("stat", stat=name).lines[0].get_xdata()[0] for name in names
    }
    assert_same(grouped, ours)


def test_options_reach_brms_where_only_it_reads_the_model(grouped):
    foreign = replace(grouped, settings=grouped.settings | {"prior": [{"prior": "horseshoe(1)"}]})
    assert not foreign.request.is_ours
    new = patients(2)[:3].assign(g="site A ")
    for text in ("NULL", "NA", "~ (1 | g)"):
        options = {"re_formula": text, "draw_ids": [3, 5]}
        np.testing.assert_allclose(
            foreign.posterior_epred(new, **options), grouped.posterior_epred(new, **options)
        )
    for text in ("~ (1 | a)", "~ (1 | h) + (z | g)"):
        with pytest.raises(br.BridgeError, match="no such effects"):
            foreign.posterior_epred(new, re_formula=text)
    assert (foreign.posterior_predict(new) != foreign.posterior_predict(new)).all()
    assert np.isfinite(foreign.conditional_effects("a", re_formula=None)["a"][SUMMARIES]).all(axis=None)


def test_ndraws_takes_whole_draws_once_each(grouped):
    (theirs,) = in_brms(grouped, ["posterior_epred(fit)"]).values()
    gaps = abs(grouped.posterior_epred(ndraws=20)[:, None] - theirs).max(axis=2)
    assert gaps.min(axis=1).max() < 1e-9 and len(set(gaps.argmin(axis=1))) == 20


def test_conditional_effects_of_transformed_predictors():
    formula = "y | weights(late) ~ poly(x, 2) + a * log(z) + flag + offset(share)"
    fit = fit_at_random_points(formula, "gaussian", None, patients(1))
    (theirs,) = in_brms(fit, ["lapply(conditional_effects(fit), `[`, columns)"], columns=SUMMARIES).values()
    ours = fit.conditional_effects()
    assert sorted(ours) == sorted(theirs)
    for name, table in ours.items():
        np.testing.assert_allclose(table[SUMMARIES], theirs[name][SUMMARIES], atol=1e-9, err_msg=name)


def test_the_summary():
    fit = br.brm("y ~ x + a", patients(1), seed=1)
    for options, in_r in (({}, ""), ({"robust": True, "prob": 0.8}, "robust = TRUE, prob = 0.8")):
        # Under another algorithm, brms does not look for the sampler's records.
        summary = f"summary(replace(fit, 'algorithm', 'fixed_param'), {in_r})"
        (theirs,) = in_brms(fit, [f"with({summary}, rbind(fixed, spec_pars))"]).values()
        ours = fit.summary([*(f"b_{name}" for name in theirs.index[:-1]), "sigma"], **options)
        shared = ours.iloc[:, [0, 1, 2, 4]].join(ours[["rhat", "ess_bulk", "ess_tail"]])
        np.testing.assert_allclose(shared, theirs, rtol=1e-8)


def test_prior_summary():
    prior = "prior(normal(0, 2), lb = -1) + prior(exponential(1), class = sd, group = g, coef = x)"
    fit = fit_at_random_points("bf(y ~ x + a + (x || g), sigma ~ z)", "student", prior, patients(1))
    (theirs,) = in_brms(fit, ["as.data.frame(prior_summary(fit, all = FALSE))"]).values()
    ours = fit.prior_summary().query("source != '(vectorized)' and prior != '(flat)'")
    columns = ["class", "coef", "group", "dpar", "prior", "lb", "ub", "source"]
    assert sorted(ours[columns].to_numpy().tolist()) == sorted(theirs[columns].to_numpy().tolist())


@pytest.mark.parametrize("change", [". ~ . - x", "~ . + x:z", "cost ~ .", ". ~ z + (1 | h)"])
def test_update_edits_the_formula_and_keeps_the_priors_that_apply(change):
    prior = "prior(normal(0, 2), coef = x) + prior(normal(0, 3), coef = z) + prior(normal(0, 1), class = sd)"
    # brms would keep the defaults that it took from the old response.
    prior += " + prior(normal(0, 9), class = Intercept) + prior(normal(0, 4), class = sigma)"
    data = patients(1)
    fit = fit_at_random_points("y ~ x + z + (1 | g)", "gaussian", prior, data)
    call = updated_call(fit.request, {}, change, data, {})
    updated = f"update(fit, {change}, newdata = rows, recompile = TRUE, empty = TRUE)"
    (theirs,) = in_brms(fit, [f"as.character(stancode({updated}))"], rows=data).values()
    assert br.stancode(**call, engine="r") == theirs[0]


def test_a_saved_brmsfit_keeps_its_contrasts(tmp_path):
    code = "function(d, file) { d$a <- C(factor(d$a), helmert); saveRDS(d, file) }"
    r.call(code, d=patients(1), file=tmp_path / "d.rds")
    fit = br.brm("y ~ a * x", tmp_path / "d.rds", seed=1)
    calls = ["saveRDS(fit, file)", "posterior_epred(fit, data.frame(a = 'placebo', x = 2))"]
    _, expected = in_brms(fit, calls, file=tmp_path / "fit.rds").values()
    np.testing.assert_allclose(
        br.load(tmp_path / "fit.rds").posterior_epred({"a": "placebo", "x": 2}), expected
    )
