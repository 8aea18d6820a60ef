"""DIC where dinterval or dround hides a value, against the censored likelihood in closed form."""

import numpy as np
import pytest
from scipy import stats

import bridge as br
from bridge.engines import r

pytestmark = pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")

ARM = np.repeat([0, 1], 15)
TIMES = np.random.default_rng(1).weibull(1.3, 30) * np.where(ARM, 6, 3)
LATE = TIMES > 4
SURVIVAL = """model {
  for (i in 1:30) { late[i] ~ dinterval(t[i], 4); t[i] ~ dweib(shape, rate[i]); log(rate[i]) <- b[arm[i] + 1] }
  for (k in 1:2) { b[k] ~ dnorm(0, 0.1) }
  shape ~ dgamma(2, 1); ratio <- exp(b[2] - b[1]) }
"""
DATA = {"late": LATE, "t": np.where(LATE, np.nan, TIMES), "arm": ARM}
INITS = {"t": np.where(LATE, 5, np.nan)}
SHORT = {"n_iter": 300, "n_chains": 2, "seed": 1}


def assert_dic(fit, log_lik):
    deviance = -2 * log_lik.sum(axis=-1)
    penalty = deviance.var(axis=1, ddof=1).mean() / 2
    assert [fit.pV, fit.DIC] == pytest.approx([penalty, deviance.mean() + penalty], rel=1e-8)


def survival_log_lik(fit):
    shape, rate = fit.by_chain("shape")[..., None], np.exp(fit.by_chain("b"))[..., ARM]
    times = stats.weibull_min(shape, scale=rate ** (-1 / shape))
    return np.where(LATE, times.logsf(4), times.logpdf(TIMES))


@pytest.mark.parametrize("engine", ["jags", "r", "stan"])
def test_right_censoring_counts_whatever_is_monitored(engine, tmp_path):
    whole = br.jags(DATA, INITS, ["b", "shape"], SURVIVAL, engine=engine, **SHORT)
    assert_dic(whole, survival_log_lik(whole))
    br.jags(DATA, INITS, "ratio", SURVIVAL, engine=engine, **SHORT).save(tmp_path / "fit.nc")
    bare = br.load(tmp_path / "fit.nc")
    assert list(bare) == ["deviance", "ratio"]
    assert_dic(bare, survival_log_lik(whole))
    assert f"DIC {whole.DIC:,.1f}" in str(bare)


def test_a_continued_fit_has_its_own_dic():
    longer = br.jags(DATA, INITS, ["b", "shape"], SURVIVAL, **SHORT).update(90, 3)
    assert_dic(longer, survival_log_lik(longer))


def test_r2jagss_figure_is_kept_and_its_saved_fits_are_put_right(tmp_path):
    (tmp_path / "m.jags").write_text(SURVIVAL)
    theirs = r.call(
        """function(folder, data, inits) {
          run <- function(nodes) { set.seed(1)
            R2jags::jags(data, list(inits, inits), nodes, file.path(folder, "m.jags"), n.chains = 2, n.iter = 300) }
          saveRDS(fit <- run(c("b", "shape")), file.path(folder, "whole.rds"))
          saveRDS(run("ratio"), file.path(folder, "bare.rds"))
          c(fit$BUGSoutput$DIC, fit$BUGSoutput$pV) }""",
        folder=tmp_path,
        data={name: np.asarray(value, float) for name, value in DATA.items()},
        inits=INITS,
    )
    ours = br.jags(DATA, INITS, "ratio", SURVIVAL, **SHORT)
    assert [ours.DIC_r2jags, ours.pV_r2jags] == pytest.approx(list(theirs))
    assert_dic(br.load(tmp_path / "whole.rds"), survival_log_lik(br.load(tmp_path / "whole.rds")))
    bare = br.load(tmp_path / "bare.rds")
    assert "DIC" not in str(bare)
    with pytest.raises(br.InputError, match="b, shape, which were not monitored"):
        _ = bare.DIC


def test_left_and_interval_censoring_of_a_truncated_node():
    model = """model { for (i in 1:4) { band[i] ~ dinterval(x[i], cuts[i, ]); x[i] ~ dlnorm(m, 1) T(0.5, 20) }
      m ~ dnorm(0, 1) }"""
    data = {"band": [0, 1, 2, 1], "cuts": [[1, 2], [1, 2], [1, 3], [4, 9]]}
    fit = br.jags(data, {"x": [0.7, 1.5, 5, 5]}, "m", model, **SHORT)
    cdf = stats.lognorm(1, scale=np.exp(fit.by_chain("m")[..., None])).cdf
    assert_dic(fit, np.log((cdf([1, 2, 20, 9]) - cdf([0.5, 1, 3, 4])) / (cdf(20) - cdf(0.5))))


def test_censored_counts_and_rounded_values():
    model = """model { many ~ dinterval(k, 3); k ~ dpois(m); m ~ dgamma(4, 1)
      seen ~ dround(x, 0); x ~ dnorm(m, 1) }"""
    fit = br.jags({"many": 1, "seen": 5}, {"k": 6, "x": 5}, "m", model, **SHORT)
    m = fit.by_chain("m")[..., None]
    assert_dic(fit, stats.poisson(m).logsf(3) + np.log(stats.norm(m).cdf(5.5) - stats.norm(m).cdf(4.5)))


def test_a_constraint_on_parameters_is_no_observation():
    model = """model { for (k in 1:2) { y[k] ~ dnorm(m[k], 1); m[k] ~ dnorm(0, 1) }
      ordered ~ dinterval(m[2] - m[1], 0); positive ~ dinterval(m[2], 0) }"""
    fit = br.jags({"y": [0, 1], "ordered": 1, "positive": 1}, {"m": [0, 1]}, "m", model, **SHORT)
    assert_dic(fit, stats.norm(fit.by_chain("m")).logpdf([0, 1]))


def test_no_dic_is_given_where_the_censored_likelihood_is_unknown():
    model = "model { late ~ dinterval(m + e, 4); e ~ dnorm(0, 1); y ~ dnorm(m, 1); m ~ dnorm(0, 0.1) }"
    fit = br.jags({"late": 1, "y": 3}, {"e": 5}, "m", model, **SHORT)
    with pytest.raises(br.InputError, match="late censors"):
        _ = fit.DIC


def test_a_censored_time_counts_though_a_cost_depends_on_it():
    model = """model { for (i in 1:3) { band[i] ~ dinterval(t[i], cuts[i, ]); t[i] ~ dexp(rate)
      cost[i] ~ dnorm(10 * t[i], 0.01) }\n rate ~ dgamma(2, 2) }"""
    cuts, cost = np.array([[1, 2], [2, 3], [4, 6]]), [14, 27, 45]
    data = {"band": [1, 1, 1], "cuts": cuts, "cost": cost}
    fit = br.jags(data, {"t": cuts.mean(axis=1)}, ["t", "rate"], model, **SHORT)
    survival = stats.expon(scale=1 / fit.by_chain("rate")[..., None]).sf
    chance = survival(cuts[:, 0]) - survival(cuts[:, 1])
    assert_dic(fit, np.log(chance) + stats.norm(10 * fit.by_chain("t"), 10).logpdf(cost))


def test_a_cut_of_zero_for_the_uncensored_keeps_the_draws_and_is_named():
    model, data = SURVIVAL.replace("t[i], 4)", "t[i], cut[i])"), DATA | {"cut": 4 * LATE}
    fit = br.jags(data, INITS, "ratio", model, **SHORT)
    np.testing.assert_array_equal(fit["ratio"], br.jags(DATA, INITS, "ratio", SURVIVAL, **SHORT)["ratio"])
    for refused in (lambda: fit.DIC, lambda: br.translate(model, data).code):
        with pytest.raises(br.InputError, match="a cut at or above its time"):
            refused()
