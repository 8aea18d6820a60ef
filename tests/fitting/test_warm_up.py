"""Starts, warm-up and restarts, against posteriors that are known exactly."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import bridge as br
from bridge.engines import stan_tuning
from bridge.engines.nuts import NutsSettings
from bridge.engines.stan_plan import plan
from bridge.engines.stan_program import Program
from bridge.engines.stan_starts import NoStartError, starting_points
from bridge.engines.stan_stranding import stranded_chains

pytestmark = pytest.mark.filterwarnings("ignore::bridge.BridgeWarning")

NORMAL = """data { int K; vector[K] m; matrix[K, K] L; } parameters { vector[K] x; }
model { x ~ multi_normal_cholesky(m, L); }"""
# Two normal modes, at -100 and 100 in every coordinate.
MODES = """data { int K; real log_odds; vector[2] s; } parameters { vector[K] x; }
model { target += log_sum_exp(normal_lpdf(x | -100, s[1]), log_odds + normal_lpdf(x | 100, s[2])); }"""
WARM_UPS = {"ours": {}, "Stan's": {"control": {"metric": "diag_e"}}}


def starts(code, inits, data=None, seed=1):
    return starting_points(Program(code, data or {}), inits, np.random.default_rng(seed))


def planned(covariance, mean, **settings):
    data = {"K": len(mean), "m": mean, "L": np.linalg.cholesky(covariance)}
    return plan(Program(NORMAL, data), data, NutsSettings(seed=1, **settings), lambda done: None)


def from_both_modes(size, log_odds, scales, **options):
    init = [{"x": np.full(size, centre)} for centre in (-100.0, -100.01, 100.0, -100.02)]
    data = {"K": size, "log_odds": log_odds, "s": scales}
    return br.stan(MODES, data, init=init, seed=1, iter=600, **options)


def test_the_metric_of_independent_parameters_is_their_variances():
    sds, mean = np.logspace(-5, 5, 11), np.linspace(-50, 50, 11)
    chosen = planned(np.diag(sds**2), mean)
    assert chosen.metric == "diag_e"
    np.testing.assert_allclose(chosen.inv_metric, [sds**2] * 4, rtol=1e-3)
    assert np.abs((chosen.positions - mean) / sds).max() < 4.5
    assert chosen.tuning_iterations == stan_tuning.EXPECTED_ITERATIONS


def test_the_metric_of_correlated_parameters_is_their_covariance():
    sds = np.logspace(-2, 3, 6)
    covariance = 0.99 ** np.abs(np.subtract.outer(range(6), range(6))) * np.outer(sds, sds)
    chosen = planned(covariance, 30 * sds)
    assert chosen.metric == "dense_e"
    np.testing.assert_allclose(chosen.inv_metric, [covariance] * 4, rtol=1e-3)


def test_a_named_metric_is_left_to_stan():
    chosen = planned(np.eye(2), np.zeros(2), metric="dense_e")
    assert (chosen.warmup, chosen.tuning_iterations, chosen.inv_metric) == (1000, 0, None)


def test_the_first_kept_draw_is_already_from_a_skewed_and_distant_posterior():
    code = "parameters { real<lower=0> a; real b; } model { a ~ gamma(2, 1e-6); b ~ normal(3e4, 0.01); }"
    fit = br.stan(code, chains=200, iter=2, seed=1)
    assert stats.kstest(fit["a"], stats.gamma(2, scale=1e6).cdf).pvalue > 1e-3
    assert stats.kstest(fit["b"], stats.norm(3e4, 0.01).cdf).pvalue > 1e-3


def test_starts_on_a_steep_bowl_keep_stans_own_spread():
    code = "parameters { real x; } model { x ~ normal(0, 1e-4); }"
    assert stats.kstest(starts(code, [{}] * 200)[:, 0], stats.uniform(-2, 4).cdf).pvalue > 1e-3


def test_only_the_coefficient_of_a_large_predictor_is_drawn_in():
    code = """parameters { real x; real b; real z; }
    model { x ~ normal(0, 1); z ~ normal(0, 1); 5 ~ poisson_log(5000 * b); }"""
    x, b, z = starts(code, [{}] * 200).T
    assert np.abs(5000 * b).max() < 100
    assert stats.kstest([*x, *z], stats.uniform(-2, 4).cdf).pvalue > 1e-3


def test_a_narrow_second_mode_is_found_as_often_as_stans_own_starts_find_it():
    code = """parameters { vector[3] x; }
    model { target += log_sum_exp(normal_lpdf(x | 0, 0.02), normal_lpdf(x | 1, 0.02)); }"""
    found = br.stan(code, chains=100, iter=20, seed=1).by_chain("x").mean(axis=(1, 2)) > 0.5
    share = stats.irwinhall(3).sf((1.5 + 6) / 4)  # of uniform starts that are nearer the second mode
    assert stats.binomtest(found.sum(), 100, share, alternative="less").pvalue > 0.01


ISLAND = "parameters { real x; real y; } model { x ~ uniform(1000, 1000.1); y ~ normal(0, 1); }"


def test_whole_inits_are_spread_where_no_random_start_is_possible():
    with pytest.raises(NoStartError):
        starts(ISLAND, [{}])
    x, y = starts(ISLAND, [{"x": 1000.05, "y": 0.0}] * 8).T
    assert (x[0], y[0]) == (1000.05, 0)
    assert len(set(x)) == 8
    assert np.abs(x - 1000.05).max() < 0.05
    assert np.ptp(y) > 2


def test_inits_that_differ_are_kept_and_impossible_ones_refused():
    given = [{"x": 1000.01, "y": 3.0}, {"x": 1000.02, "y": -3.0}]
    np.testing.assert_array_equal(starts(ISLAND, given), [[1000.01, 3], [1000.02, -3]])
    with pytest.raises(NoStartError, match="change the initial values"):
        starts(ISLAND, [{"x": 0.0, "y": 0.0}])


def test_inits_at_a_cusp_start_beside_it():
    code = "parameters { real x; } model { target += -sqrt(square(x)); }"
    assert br.stan(code, init={"x": 0}, seed=1)["x"].std() == pytest.approx(2**0.5, rel=0.15)


def test_inits_still_choose_between_mirror_images():
    code = "parameters { real x; } model { 1 ~ normal(square(x), 0.05); }"
    assert br.stan(code, init={"x": 0.5}, chains=20, iter=100, seed=1)["x"].min() > 0


@pytest.mark.parametrize("size", [1, 30])
@pytest.mark.parametrize("warm_up", WARM_UPS)
def test_a_chain_with_negligible_mass_is_restarted(size, warm_up):
    fit = from_both_modes(size, -60, [1, 1], **WARM_UPS[warm_up])
    assert fit["x"].mean() == pytest.approx(-100, abs=0.2)
    assert fit.notes[0].startswith("Chain 3 was stranded")
    np.testing.assert_array_equal(fit["x"], from_both_modes(size, -60, [1, 1], **WARM_UPS[warm_up])["x"])


def test_one_sound_chain_rescues_the_rest():
    fit = from_both_modes(2, 60, [1, 1])
    assert fit["x"].mean() == pytest.approx(100, abs=0.2)
    assert fit.notes[0].startswith("Chains 1, 2, 4 were stranded")
    assert fit.problems() == []


@pytest.mark.parametrize(("size", "log_odds"), [(10, 0), (10, -8), (60, 0)])
@pytest.mark.parametrize("warm_up", WARM_UPS)
def test_a_low_but_wide_mode_is_kept(size, log_odds, warm_up):
    fit = from_both_modes(size, log_odds, [0.01, 5], **WARM_UPS[warm_up])
    assert np.ptp(fit.sample_stats["lp"].mean(axis=1)) > 50
    assert fit.by_chain("x")[2].mean() == pytest.approx(100, abs=1)
    assert "have not converged" in fit.notes[0]


@pytest.mark.parametrize("count", [20, 400])
@pytest.mark.parametrize("long_axes", [1, 19])
def test_mass_is_judged_rightly_whatever_the_correlations(count, long_axes):
    rng, size = np.random.default_rng(1), 20
    axes = np.linalg.qr(rng.normal(size=(size, size)))[0]
    roots = [axes * np.where(np.arange(size) < long_axes, 1, 1e-3) * scale for scale in (1, 50)]
    noise = rng.normal(size=(2, count, size))
    paths = [(z @ root.T, -z @ np.linalg.inv(root)) for z, root in zip(noise, roots, strict=True)]
    heights = -(noise**2).sum(axis=2) / 2 - [[np.linalg.slogdet(root)[1]] for root in roots]
    assert stranded_chains(heights, lambda chain, _: paths[chain]) == {}
    assert stranded_chains(heights - [[0], [300]], lambda chain, _: paths[chain]) == {1: 0}


@pytest.mark.parametrize(("centre", "spread"), [(1995, 12), (62, 8), (400, 150)], ids=["year", "age", "dose"])
def test_a_meta_regression_takes_its_covariate_in_its_own_units(centre, spread):
    rng = np.random.default_rng(3)
    z, n = rng.normal(size=12), rng.integers(200, 600, 12)
    r = rng.binomial(n, special.expit(-1 + 0.3 * z))
    model = """model { for (i in 1:12) { r[i] ~ dbin(p[i], n[i]); p[i] <- 1 / (1 + exp(-a - b * x[i])) }
      a ~ dnorm(0, 1e-8); b ~ dnorm(0, 1e-4) }"""
    translation = br.translate(model, {"r": r, "n": n, "x": centre + spread * z})
    likeliest = optimize.minimize(
        lambda c: -stats.binom.logpmf(r, n, special.expit(c[0] + c[1] * z)).sum(), [0, 0]
    ).x[1]
    for seed in range(1, 21):
        slopes = br.stan(translation.code, translation.data, iter=100, seed=seed).by_chain("b") * spread
        np.testing.assert_allclose(slopes.mean(axis=1), likeliest, atol=0.04)


def test_cmdstan_restarts_a_stranded_chain_and_keeps_a_wide_mode():
    options = {"engine": "cmdstan", "control": {"metric": "diag_e"}}
    fit = from_both_modes(10, -60, [1, 1], **options)
    assert fit["x"].mean() == pytest.approx(-100, abs=0.2)
    assert fit.notes[0].startswith("Chain 3 was stranded")
    for warm_up in WARM_UPS.values():
        wide = from_both_modes(10, 0, [0.01, 5], engine="cmdstan", **warm_up).by_chain("x")[2]
        assert (wide.mean(), wide.std()) == pytest.approx((100, 5), abs=1)


def test_a_start_past_a_steep_valley_is_not_drawn_back_over_it():
    code = "parameters { real x; } model { 0 ~ normal(x * (x - 2), 0.001); }"
    beyond = int((starts(code, [{}] * 200)[:, 0] > 1).sum())
    assert stats.binomtest(beyond, 200, 0.25).pvalue > 0.01


def test_a_restart_does_not_gather_the_chains_in_a_trap():
    """Each of four wells takes a quarter of the starts, and the last has all the mass."""
    code = """parameters { real x; } model { vector[4] wells;
      for (k in 1:4) wells[k] = 40 * k + normal_lpdf(x | k - 2.5, 0.001);
      target += log_sum_exp(wells); }"""
    means = [br.stan(code, iter=20, seed=seed)["x"].mean() for seed in range(1, 16)]
    np.testing.assert_allclose(means, 1.5, atol=0.01)
