"""Absolute quantities from the joint posterior of both arms, against closed forms and plain quadrature."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import bridge as br

TAVR = {"treated": (34, 1501), "control": (43, 1499), "mcid": 0.011}
FLAT = {"prior": "normal(0, 1e4)", "intercept_prior": "normal(0, 1e4)"}
TOLERANCE = 2e-4
LEVELS = [0.025, 0.5, 0.975]


def share_below(treated, control, gain):
    """That control less treated is below `gain`, for independent arms. Summed over the narrower."""
    levels = (np.arange(8000) + 0.5) / 8000
    if treated.std() < control.std():
        return control.cdf(treated.ppf(levels) + gain).mean()
    return treated.sf(control.ppf(levels) - gain).mean()


def assert_is_difference(found, treated, control):
    shares = [share_below(treated, control, gain) for gain in found[["lower", "median", "upper"]]]
    assert shares == pytest.approx(LEVELS, abs=TOLERANCE)
    sd = np.hypot(treated.std(), control.std())
    assert [found["mean"], found["sd"]] == pytest.approx([control.mean() - treated.mean(), sd], abs=1e-3 * sd)


@pytest.mark.parametrize(
    ("treated", "control"),
    [
        ((1, 5), (3, 5)),
        ((3, 100), (10, 100)),
        ((48, 100), (52, 100)),
        ((99, 100), (1, 100)),
        ((9, 10), (2, 100_000)),
        ((50_000, 100_000), (1, 4)),
        ((24_000, 500_000), (24_300, 500_000)),
        ((10**6 - 30, 10**6), (10**6 - 10, 10**6)),
        ((30, 10**9), (10, 10**9)),
    ],
)
def test_flat_priors_give_the_difference_of_two_betas(treated, control):
    effect = br.reanalyse(treated, control, **FLAT).effect()
    arms = [stats.beta(float(events), float(size - events)) for events, size in (treated, control)]
    found = effect.risk_reduction()
    assert_is_difference(found, *arms)
    assert effect.nnt().tolist() == pytest.approx(1 / found[["median", "upper", "lower"]].to_numpy())
    mcid = found["sd"]
    harm, no_benefit = share_below(*arms, -mcid), share_below(*arms, mcid)
    answers = effect.given(mcid=mcid).answers()
    assert [answers[f"p_{name}"] for name in ("important_harm", "equivalence", "important_benefit")] == (
        pytest.approx([harm, no_benefit - harm, 1 - no_benefit], abs=TOLERANCE)
    )


@pytest.mark.parametrize(
    ("treated", "control"),
    [((61, 1204.5), (88, 1187)), ((0, 0.3), (4, 2e-2)), ((0, 5), (0, 7)), ((10**6, 1e3), (2, 1e-3))],
)
def test_a_rate_reduction_is_the_difference_of_two_gammas(treated, control):
    effect = br.reanalyse(treated, control, measure="IRR", prior="normal(0, 1e4)").effect()
    assert_is_difference(
        effect.rate_reduction(), *(stats.gamma(n + 0.5, 0, 1 / t) for n, t in (treated, control))
    )


def share_by_quadrature(treated, control, log_prior, span, log_baseline, gains):
    """Over each log odds on control, the effects up to the one that gives the gain."""
    effects = span[0] + span[1] * np.sinh(np.linspace(-1, 1, 801) * span[2])
    stretched = np.sinh(steps := np.linspace(-2.8, 2.8, 2401))
    odds = (special.logit((control[0] + 0.5) / (control[1] + 1)) + 0.3 * np.sinh(stretched))[:, None]
    logs = log_prior(effects) + log_baseline(odds, effects)
    for (events, size), arm in ((treated, odds + effects), (control, odds)):
        logs = logs + events * special.log_expit(arm) + (size - events) * special.log_expit(-arm)
    density = np.exp(logs - logs.max()) * (np.cosh(stretched) * np.cosh(steps))[:, None]
    rows = integrate.cumulative_trapezoid(density, effects, initial=0)
    limits = special.logit(np.clip(special.expit(odds) - gains, 0, 1)) - odds
    beyond = sum(np.interp(limit, effects, row) for limit, row in zip(limits, rows, strict=True))
    return 1 - beyond / rows[:, -1].sum()


def default_baseline(odds, effects):
    return stats.t.logpdf(odds + effects / 2, 3, 0, 2.5)


def two_humps(effects):
    return np.logaddexp(
        np.log(0.5) + stats.norm.logpdf(effects, -1, 0.05),
        np.log(0.5) + stats.norm.logpdf(effects, 0.5, 0.05),
    )


@pytest.mark.parametrize(
    ("treated", "control", "prior", "log_prior", "span"),
    [
        ((0, 100), (0, 100), "non-informative", stats.norm(0, 20).logpdf, (0, 1, 5.5)),
        ((0, 100), (10, 100), "non-informative", stats.norm(0, 20).logpdf, (-3, 1, 5.5)),
        ((2, 5), (0, 5), "cauchy(0, 1)", stats.cauchy(0, 1).logpdf, (1, 1, 8)),
        ((34, 1501), (43, 1499), "normal(0, 0.39)", stats.norm(0, 0.39).logpdf, (0, 1, 1.3)),
        ((34, 1501), (43, 1499), "normal(4, 0.05)", stats.norm(4, 0.05).logpdf, (3.6, 0.5, 1)),
        ((3, 20), (6, 20), "uniform(-1, 0.5)", np.zeros_like, (-0.25, 0.75 / np.sinh(1), 1)),
        (
            (5, 40),
            (7, 40),
            br.Prior("normal(-1, 0.05)").robust(0.5, mean=0.5, sd=0.05),
            two_humps,
            (-0.25, 1, 1),
        ),
    ],
)
def test_any_prior_and_zero_cells(treated, control, prior, log_prior, span):
    effect = br.reanalyse(treated, control, prior=prior).effect()
    gains = np.r_[
        effect.risk_reduction()[["lower", "upper"]], effect.risk_reduction(prob=0.6)[["lower", "upper"]]
    ]
    shares = share_by_quadrature(treated, control, log_prior, span, default_baseline, gains)
    assert shares == pytest.approx([0.025, 0.975, 0.2, 0.8], abs=TOLERANCE)


@pytest.mark.parametrize(("mean", "sd"), [(-1.1, 0.2), (0, 0.05)])
def test_a_robust_prior_on_the_control_arm(mean, sd):
    history = br.Prior.normal(mean, sd).robust(0.2, sd=2)
    effect = br.reanalyse((14, 23), (1, 12), prior="normal(0, 2)", control_prior=history).effect()

    def baseline(odds, _):
        return np.log(0.8 * stats.norm.pdf(odds, mean, sd) + 0.2 * stats.norm.pdf(odds, 0, 2) + 1e-300)

    gains = effect.risk_reduction()[["lower", "median", "upper"]].to_numpy()
    shares = share_by_quadrature((14, 23), (1, 12), stats.norm(0, 2).logpdf, (2, 1, 3), baseline, gains)
    assert shares == pytest.approx(LEVELS, abs=TOLERANCE)


def test_a_known_effect_leaves_the_uncertainty_in_the_risk():
    effect = br.reanalyse(
        (1, 1), (10, 100), prior="normal(-0.7, 1e-7)", control_prior="normal(0, 1e4)"
    ).effect()
    risks = np.linspace(1e-6, 0.4, 40_001)
    treated = special.expit(special.logit(risks) - 0.7)
    below = integrate.cumulative_trapezoid(stats.beta.pdf(risks, 10, 90) * treated, initial=0)
    gains = effect.risk_reduction()[["lower", "median", "upper"]]
    assert np.interp(gains, risks - treated, below / below[-1]) == pytest.approx(LEVELS, abs=TOLERANCE)


def test_no_events_give_a_small_difference_either_way():
    fit = br.reanalyse((0, 100), (0, 100))
    assert "lean on the priors" in repr(fit)
    found = fit.effect().risk_reduction()
    assert 0 < found["upper"] < 0.03
    assert found["lower"] == pytest.approx(-found["upper"], rel=1e-3)


def test_a_given_baseline_risk_is_taken_as_known():
    fit = br.reanalyse(**TAVR, prior="non-informative")
    known = br.reanalyse(**TAVR, prior="non-informative", baseline_risk=0.1)
    ratios = np.array(fit.effect().interval())
    expected = 0.1 - ratios / (9 + ratios)
    assert known.effect().risk_reduction()[["upper", "lower"]].tolist() == pytest.approx(expected)
    pd.testing.assert_frame_equal(fit.table(baseline_risk=0.1), known.table())
    assert "taken as known" in repr(known)
    assert "taken as known" not in repr(fit)


@pytest.mark.parametrize("claim", ["important benefit", "important harm"])
@pytest.mark.parametrize("trial", [TAVR, {"treated": (0, 30), "control": (4, 30), "mcid": 0.05}])
def test_the_heat_map_agrees_with_a_reanalysis_under_each_prior(trial, claim):
    table = br.reanalyse(**trial).effect("skeptical").sensitivity([-0.5, 0.6], [0.02, 1], claim)
    for (sd, mean), found in table.stack().items():
        answers = br.reanalyse(**trial, prior=br.Prior.normal(mean, sd)).effect().answers()
        assert found == pytest.approx(answers[f"p_{claim.replace(' ', '_')}"], abs=TOLERANCE)


def test_the_plot_follows_the_joint_posterior():
    ax = br.reanalyse((3, 100), (10, 100), **FLAT).plot("risk_reduction")
    points, chances = (values[::40] for values in ax.lines[0].get_data())
    expected = [1 - share_below(stats.beta(3, 97), stats.beta(10, 90), point / 100) for point in points]
    assert chances == pytest.approx(expected, abs=TOLERANCE)


def test_a_fit_may_name_its_own_control_risk():
    rng = np.random.default_rng(1)
    treated, control = rng.beta(3, 97, (4, 500)), rng.beta(10, 90, (4, 500))
    fit = br.Result(posterior={"d": special.logit(treated) - special.logit(control), "p0": control})
    effect = fit.effect("d", measure="OR", scale="log", baseline_risk="p0", mcid=0.05)
    found = effect.risk_reduction()[["lower", "median", "upper"]].tolist()
    assert found == pytest.approx(np.quantile(control - treated, LEVELS))
    assert effect.prob_important_benefit() == (control - treated > 0.05).mean()
    with pytest.raises(br.InputError, match="A risk is above 0"):
        fit.effect("d", measure="OR", scale="log", baseline_risk="d")
    with pytest.raises(br.InputError, match="give baseline_risk"):
        fit.effect("d", measure="OR", scale="log").risk_reduction()


def test_a_comparison_says_which_risk_its_important_benefit_is_at():
    effects = [br.reanalyse(**TAVR, prior=f"normal({mean}, 0.4)").effect() for mean in (0, -0.5)]
    assert "important benefit at a's control risk" in br.compare(*effects).quantities("differ")


def test_a_meta_analysis_assumes_no_baseline_risk():
    table = {"a": [1, 5], "b": [4, 9], "n": [50, 60]}
    fit = br.meta_analysis(table, treated=("a", "n"), control=("b", "n"), effects="fixed")
    assert "arr" not in fit.table()
    with pytest.raises(br.InputError, match="give baseline_risk"):
        fit.effect().nnt()


def test_a_saved_reanalysis_keeps_its_joint_posterior(tmp_path):
    fit = br.reanalyse(**TAVR)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(br.load(tmp_path / "fit.nc").table(), fit.table())
    pd.testing.assert_frame_equal(fit.under("skeptical").table(), fit.table()[:1])


def test_counts_saved_by_the_first_release_give_the_answers_they_gave():
    """It stored the control arm's risk as the baseline risk. Never write these files again."""
    saved = Path(__file__).parent / "format_1"
    fit = br.load(saved / "counts.nc")
    answers = json.loads((saved / "counts.json").read_text())
    assert fit.table().iloc[0].to_dict() == pytest.approx(answers, rel=1e-9)
    assert "2.87% is taken as known" in repr(fit)


@pytest.mark.parametrize(("better", "events"), [("lower", (1, 2)), ("higher", (19, 18))])
def test_an_important_difference_may_exceed_the_observed_control_risk(better, events):
    arms = [(count, 20) for count in events]
    effect = br.reanalyse(*arms, mcid=0.1, better=better, **FLAT).effect()
    expected = 1 - share_below(stats.beta(1, 19), stats.beta(2, 18), 0.1)
    assert effect.prob_important_benefit() == pytest.approx(expected, abs=TOLERANCE)
    assert np.isnan(effect.tipping_point(0.6).prior_important_benefit)
    with pytest.raises(br.InputError, match=r"If it is 0\.9%, write 0\.009"):
        br.reanalyse(*arms, mcid=0.9, better=better, **FLAT)


@pytest.mark.parametrize(("events", "mcid"), [((0, 0), 0.011), ((3, 4), 0.05)])
def test_the_default_leaves_out_stances_that_have_no_scale(events, mcid):
    arms = [(count, 100) for count in events]
    with pytest.warns(UserWarning, match="Only the non-informative prior.*prior="):
        fit = br.reanalyse(*arms, mcid=mcid)
    pd.testing.assert_frame_equal(
        fit.table(), br.reanalyse(*arms, mcid=mcid, prior="non-informative").table()
    )
    with pytest.raises(br.InputError, match=r"No skeptical prior.*prior="):
        br.reanalyse(*arms, mcid=mcid, prior="skeptical")


@pytest.mark.parametrize("control_prior", [None, "normal(-3, 1)"])
@pytest.mark.parametrize("events", [(0, 0), (0, 4), (4, 0), (1, 4)])
def test_a_rate_with_no_events_is_noted(events, control_prior):
    fit = br.reanalyse((events[0], 1000), (events[1], 50), measure="IRR", control_prior=control_prior)
    notes = " ".join(fit.cautions())
    assert ("lean on the priors" in notes) == (0 in events)
    assert ("half an event" in notes) == (0 in events and control_prior is None)
    assert ("Neither arm" in notes) == (events == (0, 0))


@pytest.mark.parametrize("patients", [2_000, 2_172_000, 10**9])
def test_a_rare_event_keeps_its_digits_in_print_and_its_scale_in_plots(patients):
    fit = br.reanalyse((8, patients), (30, patients))
    effect = fit.effect()
    points = 100 * effect.risk_reduction()[["median", "lower", "upper"]].to_numpy()
    printed = re.search(r"points +(\S+) \((\S+) to (\S+)\)", repr(effect)).groups()
    assert list(map(float, printed)) == pytest.approx(points, abs=0.05 * np.ptp(points))
    risks = effect.risk_grid().columns
    assert risks[0] < 2 * 30 / patients <= risks[-1]
    for kind in ("risk_reduction", "baseline_risks"):
        assert points[0] < effect.plot(kind).get_xlim()[1] < 20 * points[0]
