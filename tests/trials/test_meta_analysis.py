"""`meta_analysis` against published figures and plain quadrature."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import bridge as br

LIVER = br.shipped("validation", "liver_transplant_meta", "data.csv")
ESTIMATES = {"log_estimate": "log_or", "se": "se", "measure": "OR"}
COUNTS = {"treated": ("events_treated", "n_treated"), "control": ("events_control", "n_control")}
IN_ROWS = {"outcome": ("events", "patients"), "arm": "arm", "treated": "device"}
TOLERANCE = 2e-4


@pytest.fixture(scope="module")
def liver():
    return br.meta_analysis(LIVER, **ESTIMATES, prior="normal(0, 4)")


@pytest.fixture(scope="module")
def tavr():
    return pd.read_csv(br.shipped("validation", "protected_tavr", "trials.csv"))[:12]


def test_liver_transplants_as_bayesmeta_gives_them(liver):
    # bayesmeta approximates mu by a short mixture, which is good to about 1e-3. Its tau is integrated.
    published = {
        "mu": ([-1.5764366, 0.3295298, -1.5734823, -2.2312306, -0.9264079], 1e-3),
        "tau": ([0.3810562, 0.2593672, 0.3445022, 0, 0.8607305], 5e-5),
    }
    for node, (figures, tolerance) in published.items():
        found = [*liver.summary(node).loc[node, ["mean", "sd", "50%"]], *liver.interval(node, shortest=True)]
        assert found == pytest.approx(figures, abs=tolerance)


def conjugate_mixture(y, se, mean, sd, tau_prior):
    """Given tau everything is normal: the weights of tau, and each node's means and sds."""
    logs = np.linspace(np.log(se.min()) - 14, np.log(np.ptp(y) + se.max()) + 12, 20001)
    tau = np.exp(logs)[:, None]
    variance = se**2 + tau**2
    spread = 1 / (sd**-2 + (1 / variance).sum(axis=1))
    centre = spread * (mean / sd**2 + (y / variance).sum(axis=1))
    fit = stats.norm.logpdf(y, centre[:, None], variance**0.5).sum(axis=1) + stats.norm.logpdf(
        centre, mean, sd
    )
    weights = special.softmax(fit + np.log(spread) / 2 + tau_prior.logpdf(tau[:, 0]) + logs)
    pull = se[0] ** 2 / variance[:, 0]
    return weights, {
        "pooled": (centre, spread**0.5),
        "predictive": (centre, (spread + tau[:, 0] ** 2) ** 0.5),
        "1": (y[0] + pull * (centre - y[0]), (pull * tau[:, 0] ** 2 + pull**2 * spread) ** 0.5),
    }


@pytest.mark.parametrize(
    ("y", "se", "mean", "sd", "text", "tau_prior"),
    [
        ([-2.3, -0.46, -1.76], [0.6, 0.56, 0.46], 0, 4, "half_normal(0.5)", stats.norm(0, 0.5)),
        ([0.3], [0.2], 0, 10, "cauchy(0, 0.5)", stats.cauchy(0, 0.5)),
        ([0.3, -0.5], [0.002, 0.004], 0, 10, "half_cauchy(1)", stats.cauchy(0, 1)),
        ([0.1, 0.1, 0.1, 2], [0.001, 0.001, 0.001, 2], 0, 10, "exponential(2)", stats.expon(0, 0.5)),
        ([0.1, 0.2, 0.15], [0.01, 0.02, 0.01], 5, 0.1, "half_normal(0.1)", stats.norm(0, 0.1)),
        ([900, 2500, -300], [400, 700, 650], 0, 1e5, "lognormal(6, 1)", stats.lognorm(1, 0, np.exp(6))),
        (np.sin(np.arange(40)), np.linspace(0.05, 1, 40), 0, 1, "uniform(0, 5)", stats.uniform(0, 5)),
    ],
)
def test_random_effects_of_estimates(y, se, mean, sd, text, tau_prior):
    options = {"prior": br.Prior.normal(mean, sd), "tau_prior": text, "measure": "difference"}
    fit = br.meta_analysis({"y": y, "se": se}, estimate="y", se="se", **options)
    weights, nodes = conjugate_mixture(np.array(y), np.array(se), mean, sd, tau_prior)
    levels = np.array([0.025, 0.2, 0.5, 0.9, 0.975])
    for (name, (centres, sds)), node in zip(nodes.items(), ["mu", "theta_new", "theta[1]"], strict=True):
        quantiles = fit.effect(name).distribution.quantile(levels)[:, None]
        assert stats.norm.cdf(quantiles, centres, sds) @ weights == pytest.approx(levels, abs=TOLERANCE), name
        assert (fit[node] < quantiles).mean(axis=1) == pytest.approx(levels, abs=4 * 0.5 / np.sqrt(4000))


def test_random_effects_of_counts_with_zero_cells():
    counts = [(0, 32, 2, 33), (13, 231, 10, 110), (0, 20, 0, 20), (11, 112, 3, 119)]
    table = pd.DataFrame(counts, columns=[*COUNTS["treated"], *COUNTS["control"]])
    fit = br.meta_analysis(table, **COUNTS, prior="normal(0, 1.5)", tau_prior="lognormal(-0.5, 0.6)")
    theta, mu, intercept = (
        np.linspace(-30, 30, 1201),
        np.linspace(-7, 7, 281),
        np.arange(-60, 5, 0.1)[:, None],
    )
    own = np.array(
        [
            stats.norm.pdf(intercept[:, 0], 0, 10)
            @ (
                stats.binom.pmf(a, m, special.expit(intercept + theta / 2))
                * stats.binom.pmf(b, n, special.expit(intercept - theta / 2))
            )
            for a, m, b, n in counts
        ]
    )
    pooled, new, first = 0, 0, 0
    for score in np.arange(-4.5, 5, 0.25):
        kernel = stats.norm.pdf(theta[:, None], mu, np.exp(-0.5 + 0.6 * score))
        marginals = own @ kernel
        joint = marginals.prod(axis=0) * stats.norm.pdf(mu, 0, 1.5) * stats.norm.pdf(score)
        pooled, new, first = (
            pooled + joint,
            new + kernel @ joint,
            first + own[0] * (kernel @ (joint / marginals[0])),
        )
    for name, x, density in (("pooled", mu, pooled), ("predictive", theta, new), ("1", theta, first)):
        below = integrate.cumulative_simpson(density, x=x, initial=0)
        assert fit.effect(name).distribution.below(x) == pytest.approx(below / below[-1], abs=TOLERANCE), name
    assert fit["theta[1]"].mean() == pytest.approx(
        fit.effect("1").mean, abs=4 * fit.effect("1").sd / np.sqrt(4000)
    )


def test_protected_tavr_as_a_long_run_of_brms_gives_it(tavr):
    fit = br.meta_analysis(tavr, **IN_ROWS, tau_prior="cauchy(0, 0.5)", intercept_prior="normal(-3.2, 0.5)")
    effect = fit.effect()
    # Three Monte Carlo errors of 200,000 draws, half of them effective, and the rounding.
    assert (effect.mean, effect.sd) == pytest.approx((-0.017, 0.351), abs=0.004)
    assert np.log(effect.interval()) == pytest.approx(np.log([0.482, 1.915]), abs=0.015)
    assert effect.as_prior().rounded(2).text == "normal(-0.02, 0.35)"


@pytest.mark.parametrize(
    ("scale", "tau", "new"),
    [
        (1, (0.377, 0.217, 0.0414, 0.346, 0.893), (0.258, 0.0842, 0.112, 0.251, 0.459)),
        (0.5, (0.334, 0.176, 0.0382, 0.312, 0.724), (0.257, 0.0794, 0.119, 0.248, 0.440)),
    ],
)
def test_spondylitis_as_rbest_gives_it(scale, tau, new):
    data = br.shipped("validation", "spondylitis_map_prior", "data.csv")
    fit = br.meta_analysis(
        data, outcome=("responders", "n"), prior="normal(0, 2)", tau_prior=f"half_normal({scale})"
    )
    levels = np.array([0.025, 0.5, 0.975])
    predictive = fit.effect("predictive")
    moments = [fit.summary("tau").iloc[0][["mean", "sd"]], predictive.estimate()[["mean", "sd"]]]
    shares = [fit.grids["tau"].below(tau[2:]), list(map(predictive.prob_below, new[2:]))]
    # The published run kept 4,000 thinned draws. Each figure is held to four of their Monte Carlo errors.
    for published, found, below in zip((tau, new), moments, shares, strict=True):
        assert found.tolist() == pytest.approx(published[:2], abs=4 * published[1] / np.sqrt(4000))
        assert (np.abs(below - levels) < 4 * np.sqrt(levels * (1 - levels) / 4000)).all()


def test_a_fixed_effect_is_the_inverse_variance_mean():
    table = pd.read_csv(LIVER)
    fit = br.meta_analysis(table, **ESTIMATES, effects="fixed", prior="normal(0, 4)")
    precision = (table.se**-2).sum() + 1 / 16
    expected = (table.log_or / table.se**2).sum() / precision, precision**-0.5
    assert (fit.effect().mean, fit.effect().sd) == pytest.approx(expected, rel=1e-5)
    assert list(fit.table().index) == [*table.study, "pooled"]
    with pytest.raises(br.InputError, match="one effect"):
        fit.effect("predictive")


def test_every_layout_gives_the_same_answer(tavr, tmp_path):
    wide = tavr.pivot(index="study", columns="arm").set_axis(["c", "t", "nc", "nt"], axis=1).reset_index()
    wide.rename(columns=str.upper).to_csv(tmp_path / "wide.csv", sep=";", index=False)
    by_study = br.meta_analysis(
        tmp_path / "wide.csv", treated=("t", "nt"), control=("c", "nc"), effects="fixed"
    )
    coded = tavr.assign(arm=(tavr.arm == "device") * 1.0).sample(frac=1, random_state=1)
    by_arm = br.meta_analysis(coded, **IN_ROWS | {"treated": 1}, effects="fixed")
    pd.testing.assert_frame_equal(by_arm.table(), by_study.table(), check_like=True)


def test_means_are_pooled_by_their_differences():
    table = {"m1": [5, 7], "s1": [3, 4], "m0": [6, 10], "s0": [4, 3], "n": [25, 100]}
    fit = br.meta_analysis(table, treated=("m1", "s1", "n"), control=("m0", "s0", "n"), effects="fixed")
    assert (fit.effect().mean, fit.effect().sd) == pytest.approx((-13 / 5, 5**-0.5), rel=1e-5)


def test_the_pooled_likelihood_gives_the_posterior_under_another_prior(liver):
    refitted = br.meta_analysis(LIVER, **ESTIMATES, prior="normal(0.5, 0.3)").effect().prob_benefit()
    assert liver.effect().sensitivity([0.5], [0.3]).iloc[0, 0] == pytest.approx(refitted, abs=TOLERANCE)


def test_a_saved_or_pickled_analysis_is_whole(tmp_path):
    table = pd.read_csv(LIVER)[:3].assign(study=["Smith, 2003", "a/b", "pooled data"])
    fit = br.meta_analysis(table, **COUNTS, baseline_risk=0.3, mcid=0.05)
    fit.save(tmp_path / "fit.nc")
    for copy in (br.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(copy.table(), fit.table())
        assert copy.effect().tipping_point(0.8).sd == pytest.approx(fit.effect().tipping_point(0.8).sd)
        assert copy.effect("Smith, 2003").mean == pytest.approx(copy["theta[Smith, 2003]"].mean(), abs=0.05)
    assert fit.hypothesis("pooled < 0")["Post.Prob"][0] == pytest.approx(fit.effect().prob_benefit())


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(events=t.events + 40), {}, "Study 'DEFLECT-III': control: 42 events is more"),
        (lambda t: t.assign(events=t.events.where(t.index != 2)), {}, "Study 'MISTRAL-C'.* is missing"),
        (lambda t: t[1:], {}, "Study 'DEFLECT-III': its arms are control"),
        (lambda t: t.drop(columns="study"), {}, "tells the studies apart"),
        (lambda t: t, {"treated": "Devise"}, "Did you mean 'device'"),
        (lambda t: t, {"arm": None, "treated": None}, "has several rows"),
        (lambda t: t, {"arm": None}, "one of four ways"),
        (lambda t: t, {"outcome": ("event", "patients")}, "Did you mean 'events'"),
        (lambda t: t, {"tau_prior": "half_normal(-1)"}, "above zero"),
        (lambda t: t, {"tau_prior": "half_normal(1)", "effects": "fixed"}, "no part"),
        (lambda t: t, {"mcdi": 0.1}, "Did you mean 'mcid'"),
    ],
)
def test_bad_tables(tavr, change, options, message):
    with pytest.raises(br.InputError, match=message):
        br.meta_analysis(change(tavr), **IN_ROWS | options)
