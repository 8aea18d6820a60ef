"""`reanalyse` against a published reanalysis, closed forms and a plain two-dimensional quadrature."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

import bridge as br

TAVR = {"treated": (34, 1501), "control": (43, 1499), "mcid": 0.011}
AS_PUBLISHED = TAVR | {"baseline_risk": 43 / 1499}
TOLERANCE = 2e-4  # 0.02 percentage points

# From a separate quadrature of Sayed's case study: P(benefit) and P(important) in %, and the odds ratio.
EXACT = {
    "penalty 1": (99.29, 0.01, 0.823, 0.705, 0.962),
    "penalty 2": (92.67, 0.88, 0.829, 0.643, 1.068),
    "penalty 5": (84.41, 3.70, 0.836, 0.591, 1.182),
    "penalty 10": (82.45, 4.58, 0.839, 0.579, 1.213),
    "skeptical": (81.54, 5.62, 0.837, 0.566, 1.234),
    "non-informative": (85.28, 14.07, 0.783, 0.494, 1.235),
    "enthusiastic": (87.35, 14.79, 0.772, 0.494, 1.201),
    "pessimistic": (81.40, 9.71, 0.818, 0.524, 1.271),
}


@pytest.fixture(scope="module")
def eight():
    pooled, registry = br.Prior("normal(-0.02, 0.35)"), br.Prior.from_estimate(0.82, se=0.087, measure="OR")
    priors = {f"penalty {k}": pooled.update(registry, penalty=k) for k in (1, 2, 5, 10)}
    return br.reanalyse(**AS_PUBLISHED, prior=priors | {name: name for name in list(EXACT)[4:]})


def assert_matches(effect, expected):
    assert [effect.prob_benefit(), effect.prob_important_benefit()] == pytest.approx(
        np.array(expected[:2]) / 100, abs=1e-4
    )
    assert [np.exp(effect.mean), *effect.interval()] == pytest.approx(expected[2:], abs=6e-4)


@pytest.mark.parametrize("name", EXACT)
def test_protected_tavr(eight, name):
    assert_matches(eight.effect(name), EXACT[name])


def test_protected_tavr_under_the_meta_analysis():
    effect = br.reanalyse(
        **AS_PUBLISHED, prior="normal(-0.02, 0.35)", intercept_prior="normal(-3.2, 0.5)"
    ).effect()
    assert_matches(effect, (81.59, 4.73, 0.841, 0.576, 1.225))
    impossible, rare, common = effect.risk_grid([0.01, 0.02, 0.1], [0.011]).iloc[0]
    assert impossible == 0
    assert (rare, common) == (pytest.approx(0.00051, abs=1e-5), pytest.approx(0.5904, abs=1e-4))


def plain_quadrature(treated, control, prior, baseline, on_control=False):
    """The effect's distribution function and the intercept's mean, on a grid about the mode."""

    def log_density(control_odds, effect):
        total = prior.logpdf(effect) + baseline.logpdf(control_odds + (not on_control) * effect / 2)
        for (events, size), odds in ((treated, control_odds + effect), (control, control_odds)):
            total = total + events * special.log_expit(odds) + (size - events) * special.log_expit(-odds)
        return total

    start = [special.logit((control[0] + 0.5) / (control[1] + 1)), prior.median()]
    mode = optimize.minimize(lambda x: -log_density(*x), start, method="Powell").x
    reach = np.array([0.002, 0.002])
    stretched = np.linspace(-5, 5, 401)  # with no events, the intercept keeps its prior's long tail
    while True:
        odds = mode[0] + reach[0] * np.sinh(stretched) / np.sinh(5)
        effects = mode[1] + reach[1] * np.linspace(-1, 1, 1201)
        logs = log_density(odds[:, None], effects)
        density = np.exp(logs - logs.max())
        if not (short := np.array([density[[0, -1]].max(), density[:, [0, -1]].max()]) > 1e-8).any():
            break
        reach[short] *= 2
    density *= np.cosh(stretched)[:, None]
    cumulative = integrate.cumulative_simpson(density.sum(axis=0), x=effects, initial=0)
    return effects, cumulative / cumulative[-1], density.sum(axis=1) @ odds / density.sum()


@pytest.mark.parametrize(
    ("treated", "control", "mean", "sd"),
    [
        ((1, 5), (3, 5), 0, 1),
        ((0, 5), (5, 5), 0, 3),
        ((0, 50), (0, 50), 0.5, 1),
        ((0, 500_000), (12, 500_000), 0, 2),
        ((24_000, 500_000), (24_300, 500_000), 0, 20),
        ((34, 1501), (43, 1499), 4, 0.05),
        ((24_000, 500_000), (24_300, 500_000), -3, 0.01),
        ((9, 10), (2, 100_000), 0, 0.3),
    ],
)
def test_any_size_of_trial_and_any_distance_from_the_prior(treated, control, mean, sd):
    fit = br.reanalyse(treated, control, prior=br.Prior.normal(mean, sd), baseline_risk=0.1)
    effects, below, intercept = plain_quadrature(treated, control, stats.norm(mean, sd), stats.t(3, 0, 2.5))
    assert fit.effect().distribution.below(effects) == pytest.approx(below, abs=TOLERANCE)
    assert abs(fit["b_Intercept"].mean() - intercept) < 4 * fit["b_Intercept"].std() / np.sqrt(4000)


@pytest.mark.parametrize(
    ("text", "prior"),
    [
        ("student_t(3, -0.1, 0.2)", stats.t(3, -0.1, 0.2)),
        ("cauchy(0, 0.1)", stats.cauchy(0, 0.1)),
        ("logistic(log(0.8), 0.2)", stats.logistic(np.log(0.8), 0.2)),
        ("double_exponential(0.1, 0.3)", stats.laplace(0.1, 0.3)),
    ],
)
def test_other_families_with_a_prior_on_the_control_arm(text, prior):
    fit = br.reanalyse((14, 23), (1, 6), prior=text, control_prior="normal(-1.1, 0.45)")
    effects, below, _ = plain_quadrature((14, 23), (1, 6), prior, stats.norm(-1.1, 0.45), on_control=True)
    assert fit.effect().distribution.below(effects) == pytest.approx(below, abs=TOLERANCE)


@pytest.mark.parametrize("mean", [0, -0.5, 40])
def test_an_estimate_has_the_conjugate_posterior(mean):
    fit = br.reanalyse(measure="HR", estimate=0.76, interval=(0.55, 1.04), prior=f"normal({mean}, 0.2)")
    se = np.log(1.04 / 0.55) / 2 / stats.norm.ppf(0.975)
    precision = se**-2 + 25
    posterior = stats.norm((np.log(0.76) / se**2 + 25 * mean) / precision, precision**-0.5)
    effect = fit.effect()
    assert effect.interval() == pytest.approx(np.exp(posterior.interval(0.95)), rel=1e-5)
    assert effect.conflict() == pytest.approx(
        2 * stats.norm.sf(abs(np.log(0.76) - mean), 0, np.hypot(se, 0.2)), abs=1e-4
    )
    expected = np.exp(stats.norm(mean, np.hypot(se, 0.2)).ppf([0.025, 0.5, 0.975]))
    assert fit.prior_predictive().iloc[0].tolist() == pytest.approx([*expected, 0.76], rel=1e-4)


def test_a_uniform_prior_truncates():
    effect = br.reanalyse(
        measure="difference", estimate=3, se=1, prior="uniform(-1, 2)", better="higher"
    ).effect()
    assert effect.prob_harm() == pytest.approx(stats.truncnorm(-4, -1, 3).cdf(0), abs=1e-6)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_means_give_the_behrens_fisher_posterior_in_any_unit(unit):
    fit = br.reanalyse((12.1 * unit, 4.3 * unit, 5), (15 * unit, 2 * unit, 6), better="lower")
    treated, control = stats.t(4, 12.1, 4.3 / 5**0.5), stats.t(5, 15, 2 / 6**0.5)
    expected = integrate.quad(lambda x: control.pdf(x) * treated.cdf(x), -200, 200, points=[15])[0]
    assert fit.effect().prob_benefit() == pytest.approx(expected, abs=TOLERANCE)


def test_counting_survivors_gives_the_same_answers():
    deaths = br.reanalyse(**TAVR, prior="non-informative").table()
    survivors = br.reanalyse((1467, 1501), (1456, 1499), mcid=0.011, better="higher", prior="non-informative")
    same = ["p_benefit", "p_important_benefit", "p_equivalence", "arr", "arr_lower", "nnt"]
    pd.testing.assert_frame_equal(survivors.table()[same], deaths[same], rtol=1e-4)


def test_hypotheses_come_from_the_grid(eight):
    fit = eight.under("skeptical")
    rows = fit.hypothesis(["treatment < 0", "exp(b_treatment) < 0.60963", "abs(effect) < 0.1", "effect = 0"])
    effect = fit.effect()
    within = effect.prob_below(np.exp(0.1)) - effect.prob_below(np.exp(-0.1))
    assert rows["Post.Prob"][:3].tolist() == pytest.approx([0.8154, 0.0562, within], abs=1e-4)
    slope = (effect.prob_below(np.exp(1e-3)) - effect.prob_below(np.exp(-1e-3))) / 2e-3
    assert rows["Evid.Ratio"][3] == pytest.approx(slope / stats.norm(0, 0.3862).pdf(0), rel=1e-3)
    assert list(eight.hypothesis("effect < 0").index) == list(EXACT)


def test_no_answer_depends_on_the_seed():
    first, second = (br.reanalyse(**TAVR, seed=seed) for seed in (1, 2))
    pd.testing.assert_frame_equal(first.table(), second.table(), check_exact=True)
    assert not np.array_equal(first["b_treatment"], second["b_treatment"])


def test_a_saved_or_pickled_reanalysis_is_whole(eight, tmp_path):
    eight.save(tmp_path / "fit.nc")
    for copy in (br.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(eight))):
        pd.testing.assert_frame_equal(copy.table(), eight.table())
        assert copy.priors["penalty 2"].describe() == eight.priors["penalty 2"].describe()
        assert repr(copy) == repr(eight)
    assert pickle.loads(pickle.dumps(eight.question)).measure.is_ratio


def test_it_is_the_model_of_brm():
    data = {"events": [34, 43], "patients": [1501, 1499], "treatment": [1, 0]}
    formula, prior = "events | trials(patients) ~ 1 + treatment", "prior(normal(0.3, 0.4), class = b)"
    sampled = br.brm(formula, data=data, family="binomial", prior=prior, seed=1, iter=6000)
    integrated = br.reanalyse(**TAVR, prior="normal(0.3, 0.4)")
    assert br.same_model(sampled, integrated).verdict == "agree"
    share = sampled.effect("b_treatment", measure="OR").prob_benefit()
    assert share == pytest.approx(integrated.effect().prob_benefit(), abs=4 * 0.5 / np.sqrt(5000))


RATIO = {"treated": None, "control": None, "mcid": None, "measure": "OR"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"treated": (1501, 34)}, "1501 events is more than its 34 patients"),
        ({"control": (2.9, 1499)}, "control: the number of events .* not 2.9.*percentage"),
        ({"control": (-1, 1499)}, "at least 0, not -1"),
        ({"control": (np.nan, 1499)}, "is missing"),
        ({"control": None}, r"control must be \(events, patients\)"),
        ({"control": (1.0, 2.0, 30)}, "same form"),
        ({"treated": (1, 0, 30), "control": (1, 2, 30)}, "treated: the sd must be above zero, not 0"),
        ({"treated": (1, 1, 30), "control": (1, 2, 30)}, "which way"),
        ({"mcid": 1.1}, "If it is 1.1%, write 0.011"),
        ({"mcid": 0.5}, "If it is 0.5%, write 0.005"),
        ({"baseline_risk": 2.9}, "If it is 2.9%, write 0.029"),
        ({"measure": "RR"}, "modelled by their odds ratio"),
        ({"better": "less"}, "Choose from"),
        ({"prior": "normal(0, -1)"}, "the sd must be above zero"),
        ({"prior": "dnorm(0, 4)"}, r"1 / sd\^2"),
        ({"prior": "skeptic"}, "Did you mean 'skeptical'"),
        ({"prior": ["skeptical", "sceptical"]}, "both called"),
        ({"prior": br.Prior.normal(0, 1, measure="RD")}, "is for the risk difference"),
        ({"estimate": 0.8}, "either as treated and control"),
        (RATIO | {"estimate": 0.5, "interval": (0.6, 1.2)}, "0.5 lies outside the interval 0.6 to 1.2"),
        (RATIO | {"estimate": 0.8, "interval": (1.2, 0.6)}, "first limit"),
        (RATIO | {"estimate": 0.8, "interval": (0.6, 1.1), "level": 95}, "write 0.95"),
        (RATIO | {"estimate": -0.2, "se": 0.1}, "Is this its logarithm"),
        (RATIO | {"estimate": 0.8, "se": 0}, "the se must be above zero"),
        (RATIO | {"estimate": 0.8, "se": 0.1, "mcid": 0.01}, "give baseline_risk"),
        (RATIO | {"estimate": -2.5, "se": 0.01, "measure": "RD"}, "write -0.025"),
    ],
)
def test_bad_input_says_which_value_and_why(changes, message):
    with pytest.raises(br.InputError, match=message):
        br.reanalyse(**TAVR | changes)


def test_the_command(command, tmp_path):
    trial = ["reanalyse", "--treated", "34/1,501", "--control", "43", "/", "1499", "--mcid", "0.011"]
    code, text, _ = command(*trial)
    assert code == 0
    assert all(figure in text for figure in ("81.5%", "85.3%", "87.4%", "81.4%"))
    hostile, report = "<script>$a$", tmp_path / "report.html"
    priors = ["--prior", f"{hostile}=normal(2, 0.1)", "--prior", "skeptical"]
    code, text, _ = command(*trial, *priors, "--json", "--report", report, "--out", tmp_path / "fit.nc")
    answers = json.loads(text)["answers"]
    assert (
        [row["prior"] for row in answers]
        == list(br.load(tmp_path / "fit.nc").priors)
        == [hostile, "skeptical"]
    )
    assert answers[1]["p_benefit"] == pytest.approx(0.8154, abs=1e-4)
    page = report.read_text(encoding="utf-8")
    assert "<script>" not in page
    assert page.count("<img") == 4
    for part in (
        "The data conflict with the prior",
        "10% chance",
        "Prior predictive",
        "binomial_logit",
        "numpy",
    ):
        assert part in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--treated 2.3% --control 43/1499", "takes counts such as"),
        ("--treated 34/1501 --control 43/1499 --report same --out same", "also another output"),
        ("", "either as treated and control"),
    ],
)
def test_the_command_refuses_bad_input(command, words, message):
    code, _, errors = command("reanalyse", *words.split())
    assert code == 2
    assert message in errors
