"""The standardised mean difference, the ratio of means and the rate ratio, against live metafor."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import bridge as br
from bridge.engines import r

MEANS = pd.DataFrame(
    [
        (40, 20, 50, 50, 21, 47),
        (52.5, 9, 12, 61, 30, 140),
        (0.47, 0.19, 2, 0.58, 0.2, 2),
        (3100, 900, 8, 1500, 400, 7),
        (9.9, 3, 600_000, 10, 3.5, 500_000),
    ],
    columns=["m1", "s1", "n1", "m0", "s0", "n0"],
)
RATES = pd.DataFrame(
    [(61, 1204.5, 88, 1187), (30, 310.2, 21, 150), (140, 90.5, 260, 101.25), (45, 8000, 52, 9100)],
    columns=["x1", "t1", "x0", "t0"],
)
BY_MEANS = {"treated": ("m1", "s1", "n1"), "control": ("m0", "s0", "n0"), "better": "lower"}
BY_RATES = {"treated": ("x1", "t1"), "control": ("x0", "t0"), "measure": "IRR"}
VAGUE = "normal(0, 1e4)"


def escalc(measure):
    code = """function(d, measure) as.data.frame(metafor::escalc(
        measure, m1i = m1, sd1i = s1, n1i = n1, m2i = m0, sd2i = s0, n2i = n0, data = d))"""
    return r.call(code, d=MEANS.astype(float), measure=measure)


def pooled_by_metafor(call, table):
    found = r.call(f"function(d) {{ library(metafor); fit <- {call}; c(fit$beta, fit$se) }}", d=table)
    return tuple(found)


def test_one_smd_has_the_estimate_and_error_of_escalc():
    for row in escalc("SMD").itertuples(index=False):
        effect = br.reanalyse(row[:3], row[3:6], measure="SMD", better="lower", prior=VAGUE).effect()
        assert (effect.mean, effect.sd) == pytest.approx((row.yi, row.vi**0.5), rel=1e-5)


def test_one_ratio_of_means_nears_escalc_as_its_arms_grow():
    for row in escalc("ROM").itertuples(index=False):
        fit = br.reanalyse(row[:3], row[3:6], measure="ROM", better="lower", prior=VAGUE)
        assert fit.trial.landmark == pytest.approx((row.yi, row.vi**0.5), rel=1e-5)
        assert fit.effect().distribution.quantile(0.5) == pytest.approx(row.yi, abs=row.vi)
        if (fewest := min(row.n1, row.n0)) > 3:  # with fewer, Student's t has no sd
            assert fit.effect().sd == pytest.approx(row.vi**0.5, rel=3 / fewest + 1e-5)


@pytest.mark.parametrize("sd", [0.17, 20])
@pytest.mark.parametrize(
    "arms",
    [
        [(0.2, 1.5, 30), (3, 2, 30)],
        [(3, 2, 30), (1e-9, 1.5, 30)],
        [(0.1, 4, 20), (0.3, 2, 9)],
        [(1, 1.5, 30), (3, 0.5, 30)],
        [(1, 0.5, 8), (2, 0.5, 8)],
    ],
)
def test_a_ratio_of_means_near_zero_against_plain_quadrature(arms, sd):
    effect = br.reanalyse(*arms, measure="ROM", better="lower", prior=br.Prior.normal(0, sd)).effect()
    theta = np.sinh(np.linspace(-1, 1, 801) * np.arcsinh(min(12 * sd, 30)))
    # The grid is of the larger true mean, which stays in one range however extreme the ratio.
    larger = np.linspace(0, 8, 801)[:, None]
    level = larger * np.exp(-np.abs(theta) / 2)
    treated, control = (stats.t(n - 1, mean, spread / n**0.5) for mean, spread, n in arms)
    joint = treated.pdf(level * np.exp(theta / 2)) * control.pdf(level * np.exp(-theta / 2))
    density = np.trapezoid(joint, level, axis=0) * stats.norm.pdf(theta, 0, sd)
    below = integrate.cumulative_simpson(density, x=theta, initial=0)
    assert effect.distribution.below(theta) == pytest.approx(below / below[-1], abs=2e-4)
    assert effect.sensitivity([0], [sd]).iloc[0, 0] == pytest.approx(below[400] / below[-1], abs=2e-4)


def test_a_mean_near_zero_is_pooled_as_a_ratio_only_where_it_matters_little():
    def pooled(mean, others):
        rows = [(2, 1.5, others, 3, 2, others), (3, 2, 25, mean, 5, 25)]
        table = pd.DataFrame(rows, columns=MEANS.columns)
        return br.meta_analysis(table, **BY_MEANS, measure="ROM", effects="fixed").effect()

    assert pooled(2.5, others=500).median == pytest.approx(2 / 3, rel=0.01)
    for mean, others in [(1.9, 500), (2.5, 20)]:
        with pytest.raises(br.InputError, match=f"Study '2' has a mean only {mean} standard errors"):
            pooled(mean, others)


@pytest.mark.parametrize("measure", ["SMD", "ROM"])
def test_means_are_pooled_as_by_rma(measure):
    table, estimates = MEANS[:4], escalc(measure)[:4]
    fixed = br.meta_analysis(table, **BY_MEANS, measure=measure, prior=VAGUE, effects="fixed").effect()
    expected = pooled_by_metafor('rma(yi, vi, data = d, method = "EE")', estimates)
    assert (fixed.mean, fixed.sd) == pytest.approx(expected, rel=1e-5)
    options = {"measure": measure, "prior": VAGUE, "tau_prior": "uniform(0.2999, 0.3001)"}
    random = br.meta_analysis(table, **BY_MEANS, **options).effect()
    expected = pooled_by_metafor("rma(yi, vi, data = d, tau2 = 0.09)", estimates)
    assert (random.mean, random.sd) == pytest.approx(expected, abs=1e-4)


def peak(effect):
    """The maximum of the likelihood, and the standard error from its curvature."""
    x = effect.mean + effect.sd * np.linspace(-0.5, 0.5, 21)
    quartic = np.polynomial.Polynomial.fit(x, effect.data_alone().log(x), 4)
    mode = min(quartic.deriv().roots(), key=lambda root: abs(root - effect.mean)).real
    return mode, (-quartic.deriv(2)(mode)) ** -0.5


@pytest.mark.parametrize(("baseline", "added"), [(None, 0.5), (VAGUE, 0)])
def test_one_rate_ratio_peaks_at_the_estimate_of_escalc(baseline, added):
    code = """function(d, added) as.data.frame(metafor::escalc(
        "IRR", x1i = x1, t1i = t1, x2i = x0, t2i = t0, data = d, add = added, to = "all"))"""
    for row in r.call(code, d=RATES, added=added).itertuples(index=False):
        effect = br.reanalyse(row[:2], row[2:4], measure="IRR", intercept_prior=baseline).effect()
        assert peak(effect) == pytest.approx((row.yi, row.vi**0.5), abs=2e-4)


def test_rates_with_zeros_are_pooled_as_by_rma_glmm():
    table = pd.concat([RATES, pd.DataFrame([(0, 40.5, 3, 38), (0, 12, 0, 11)], columns=RATES.columns)])
    call = 'rma.glmm(measure = "IRR", x1i = x1, t1i = t1, x2i = x0, t2i = t0, data = d, method = "EE")'
    effect = br.meta_analysis(table, **BY_RATES, effects="fixed").effect()
    assert peak(effect) == pytest.approx(pooled_by_metafor(call, table.reset_index(drop=True)), abs=2e-4)


def test_random_rate_ratios_against_plain_quadrature():
    table = pd.DataFrame(
        [(0, 40.5, 3, 38), (0, 12, 0, 11), (9, 100, 5, 20), (4, 7, 0, 9)], columns=RATES.columns
    )
    fit = br.meta_analysis(table, **BY_RATES, prior="normal(0, 1.5)", tau_prior="lognormal(-0.5, 0.4)")
    theta, mu = np.linspace(-25, 25, 1001), np.linspace(-7, 7, 281)
    x1, t1, x0, t0 = table.to_numpy().T[:, :, None]
    own = stats.binom.pmf(x1, x1 + x0, 1 / (1 + t0 / t1 * np.exp(-theta)))
    density = stats.norm.pdf(mu, 0, 1.5) * sum(
        (own @ stats.norm.pdf(theta[:, None], mu, np.exp(-0.5 + 0.4 * z)) * 0.05).prod(axis=0)
        * stats.norm.pdf(z)
        for z in np.arange(-4.5, 6, 0.25)
    )
    below = integrate.cumulative_simpson(density, x=mu, initial=0)
    assert fit.effect().distribution.below(mu) == pytest.approx(below / below[-1], abs=2e-4)


@pytest.mark.parametrize("unit", [1e-6, 1, 365.25])
@pytest.mark.parametrize(("baseline", "added"), [(None, 0.5), (VAGUE, 0)])
def test_a_rate_ratio_has_the_f_distribution_in_any_unit(unit, baseline, added):
    arms = (2, 30 * unit), (7, 45 * unit)
    effect = br.reanalyse(*arms, measure="IRR", prior=VAGUE, control_prior=baseline).effect()
    treated, control = 2 + added, 7 + added
    ratio = stats.f(2 * treated, 2 * control, scale=treated / 30 / (control / 45))
    assert effect.interval() == pytest.approx(ratio.interval(0.95), rel=1e-4)


@pytest.mark.parametrize(
    ("measure", "treated", "control"),
    [
        ("SMD", "12.1 4.3 80", "14 4.6 82"),
        ("ROM", "12.1 4.3 80", "14 4.6 82"),
        ("IRR", "61/1,204.5", "88/1187"),
    ],
)
def test_the_command_saves_and_reports_each(command, tmp_path, measure, treated, control):
    saved, report = tmp_path / "fit.nc", tmp_path / "report.html"
    words = f"reanalyse --treated {treated} --control {control} --measure {measure} --better lower --json"
    code, text, _ = command(*words.split(), "--out", saved, "--report", report)
    arms = [[float(x) for x in arm.replace(",", "").replace("/", " ").split()] for arm in (treated, control)]
    fit = br.reanalyse(*arms, measure=measure, better="lower")
    assert (code, json.loads(text)["measure"]) == (0, measure)
    assert json.loads(text)["answers"][0]["upper"] == pytest.approx(fit.effect().interval()[1])
    assert repr(br.load(saved)) == repr(fit)
    assert fit.question.measure.words in report.read_text(encoding="utf-8")


def test_a_time_whose_comma_could_be_a_decimal_mark_is_refused(command):
    code, _, errors = command("reanalyse", "--treated", "6/1,204", "--control", "8/1187", "--measure", "IRR")
    assert (code, "not '6/1,204'" in errors) == (2, True)


@pytest.mark.parametrize(("table", "columns"), [(MEANS, BY_MEANS | {"measure": "SMD"}), (RATES, BY_RATES)])
def test_a_saved_meta_analysis_keeps_its_measure(tmp_path, table, columns):
    fit = br.meta_analysis(table, **columns, effects="fixed")
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(br.load(tmp_path / "fit.nc").table(), fit.table())


@pytest.mark.parametrize(
    ("arms", "options", "message"),
    [
        ([(3, 50), (5, 50)], {"measure": "SMD"}, "Counts are modelled by their odds ratio"),
        ([(3, 50), (5, 50)], {"measure": "SMDH"}, "not known.*'SMD'"),
        ([(3, 50.5), (5, 50)], {}, 'time at risk.*measure="IRR"'),
        ([(3, 1, 50), (5, 1, 50)], {"measure": "OR"}, "Means are modelled by .*'SMD'.*'ROM'"),
        ([(3, 1, 50), (5, 1, 50)], {"measure": "IRR"}, r"\(events, time at risk\)"),
        (
            [(3, 1, 50), (-5, 1, 50)],
            {"measure": "ROM"},
            "control: for a ratio of means, the mean must be above",
        ),
        ([(3, 1, 50), (5, 1, 50)], {"measure": "ROM", "mcid": 1}, "Give mcid_ratio"),
        ([(3, 1, 50), (5, 1, 50)], {"measure": "SMD", "control_prior": VAGUE}, "has no baseline"),
        (
            [(3, 1, 50), (5, 1, 50)],
            {"prior": br.Prior.normal(0, 1, measure="SMD")},
            "is for the standardised",
        ),
        ([(3, 50), (5, 50)], {"prior": br.Prior.normal(0, 1, measure="ROM")}, "is for the ratio of means"),
        ([(3, 0), (5, 50)], {"measure": "IRR"}, "time at risk must be above zero"),
        ([(3, 40), (5, 50)], {"measure": "IRR", "baseline_risk": 0.1}, "no meaning for a rate ratio"),
    ],
)
def test_an_unknown_or_unsuitable_measure_is_an_error(arms, options, message):
    with pytest.raises(br.InputError, match=message):
        br.reanalyse(*arms, better="lower", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (BY_MEANS | {"measure": "RD"}, "Means are modelled by"),
        (BY_MEANS | {"measure": "hedges"}, "not known"),
        ({"outcome": ("n0", "n1"), "measure": "IRR"}, "pools proportions"),
    ],
)
def test_a_meta_analysis_refuses_an_unsuitable_measure(options, message):
    with pytest.raises(br.InputError, match=message):
        br.meta_analysis(MEANS, **options)
