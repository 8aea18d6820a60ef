"""Priors, clinical answers and their pictures, against closed forms."""

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from scipy import integrate, stats

import bridge as br

QUESTION = {"mcid": 0.011, "baseline_risk": 43 / 1499}


def normal_effect(measure="OR", mean=-0.3, sd=0.2, **question):
    estimate = {"estimate" if measure in ("RD", "difference") else "log_estimate": mean}
    return br.reanalyse(measure=measure, se=sd, prior="normal(0, 1e4)", **estimate, **question).effect()


def from_draws(draws):
    return br.Result(posterior={"d": draws.reshape(4, -1)})


def test_stances_have_their_stated_tails():
    margin = np.log(0.60963)
    skeptic, enthusiast, pessimist = (
        stats.norm(prior.mean, prior.sd)
        for prior in (
            br.Prior.skeptical(**QUESTION),
            br.Prior.enthusiastic(**QUESTION),
            br.Prior.pessimistic(**QUESTION),
        )
    )
    tails = skeptic.cdf(margin), skeptic.cdf(0), enthusiast.cdf(margin), enthusiast.sf(0), pessimist.cdf(0)
    assert tails == pytest.approx((0.1, 0.5, 0.5, 0.3, 0.3), abs=1e-5)
    higher = br.Prior.skeptical(2, probability=0.05, measure="difference", better="higher")
    assert stats.norm(0, higher.sd).sf(2) == pytest.approx(0.05)


def test_updating_in_either_order():
    pooled = br.Prior("normal(-0.02, 0.35)")
    registry = br.Prior.from_estimate(0.82, se=0.087, measure="OR", name="the registry")
    for prior in (pooled.update(registry, penalty=5), registry.penalised(5).update(pooled)):
        assert (prior.mean, prior.sd) == pytest.approx((-0.0901, 0.2727), abs=5e-5)
        assert all(words in prior.describe() for words in ("the registry", "penalty of 5", "odds ratio"))


def test_a_chain_of_priors_is_the_product_of_their_densities():
    prior = br.Prior("student_t(4, 0.2, 0.1)").penalised(2).robust(0.3, sd=2).update("normal(-1, 0.4)")
    x = np.linspace(-6, 6, 6001)
    density = (0.7 * stats.t.pdf(x, 4, 0.2, 0.2) + 0.3 * stats.norm.pdf(x, 0, 2)) * stats.norm.pdf(x, -1, 0.4)
    assert np.exp(prior.mixture.log_pdf(x)) == pytest.approx(
        density / integrate.simpson(density, x=x), abs=1e-4
    )


def test_todays_posterior_is_tomorrows_prior():
    first, second = br.Prior.normal(-0.3, 0.2), {"measure": "OR", "log_estimate": 0.1, "se": 0.3}
    chained = br.reanalyse(**second, prior=normal_effect().as_prior()).effect()
    together = first.update(br.Prior.from_estimate(**second))
    assert (chained.mean, chained.sd) == pytest.approx((together.mean, together.sd), rel=1e-4)


def test_a_robust_prior_gives_way_to_contrary_data():
    firm = br.Prior.normal(-1, 0.1, measure="OR")
    fit = br.reanalyse(measure="OR", log_estimate=1, se=0.2, prior={"firm": firm, "robust": firm.robust()})
    assert fit.table()["mean"].tolist() == pytest.approx([-0.6, 1 / 1.01], abs=1e-4)
    assert "conflict with the prior 'firm'" in repr(fit)


def test_a_mixture_is_recovered_from_draws():
    rng = np.random.default_rng(1)
    draws = np.where(rng.random(40_000) < 0.7, rng.normal(-1, 0.2, 40_000), rng.normal(1, 0.5, 40_000))
    effect = from_draws(draws).effect(measure="OR")
    fitted = effect.as_prior(components="auto").to_frame()[["weight", "location", "scale"]]
    assert fitted.to_numpy() == pytest.approx(np.array([[0.7, -1, 0.2], [0.3, 1, 0.5]]), abs=0.02)
    with pytest.warns(br.BridgeWarning, match="off by up to"):
        effect.as_prior()


@pytest.mark.parametrize(
    ("measure", "to_effect"),
    [
        ("OR", lambda risk: np.log(risk / (1 - risk) * 0.8 / 0.2)),
        ("RR", lambda risk: np.log(risk / 0.2)),
        ("HR", lambda risk: np.log(np.log(1 - risk) / np.log(0.8))),
        ("RD", lambda risk: risk - 0.2),
    ],
)
def test_absolute_risks(measure, to_effect):
    mean, sd = to_effect(0.16), abs(to_effect(0.16)) / 1.5
    effect, truth = normal_effect(measure, mean, sd, baseline_risk=0.2, mcid=0.03), stats.norm(mean, sd)
    assert effect.prob_important_benefit() == pytest.approx(truth.cdf(to_effect(0.17)), abs=1e-5)
    assert effect.prob_equivalence() == pytest.approx(
        np.ptp(truth.cdf(to_effect(np.array([0.17, 0.23])))), abs=1e-5
    )
    assert effect.prob_harm() == pytest.approx(truth.sf(0), abs=1e-5)
    assert to_effect(0.2 - effect.risk_reduction()["lower"]) == pytest.approx(truth.ppf(0.975), abs=1e-5)
    assert effect.nnt()["median"] == pytest.approx(25, rel=1e-4)
    assert effect.risk_grid([0.2], [0.2, 0.25]).to_numpy().tolist() == [[0], [0]]


def test_the_tipping_point_is_where_the_conclusion_changes():
    trial = {"treated": (60, 1000), "control": (90, 1000), "mcid": 0.01}
    effect = br.reanalyse(**trial, prior="skeptical").effect()
    for claim, probability in (("benefit", 0.95), ("important benefit", 0.8)):
        prior = br.Prior.normal(0, effect.tipping_point(probability, claim).sd)
        answers = br.reanalyse(**trial, prior=prior).effect().answers()
        assert answers[f"p_{claim.replace(' ', '_')}"] == pytest.approx(probability, abs=2e-5)
    assert np.isnan(effect.tipping_point(claim="harm").sd)


def test_an_effect_from_draws():
    draws = np.random.default_rng(1).permutation(stats.norm(-0.4, 0.16).ppf((np.arange(8000) + 0.5) / 8000))
    effect = from_draws(draws).effect("d", measure="OR", prior="normal(0, 0.8)")
    assert effect.prob_below(0.8) == (draws < np.log(0.8)).mean()
    precision = 0.16**-2 - 0.8**-2
    z = 0.4 / 0.16**2 / precision**0.5
    expected = (precision * (z**2 / stats.norm.ppf(0.95) ** 2 - 1)) ** -0.5
    assert effect.tipping_point().sd == pytest.approx(expected, rel=1e-3)
    ratios = from_draws(np.exp(draws))
    assert ratios.effect(measure="OR", scale="natural").prob_benefit() == effect.prob_benefit()
    with pytest.raises(br.InputError, match="Say which"):
        ratios.effect(measure="OR")
    with pytest.raises(br.InputError, match="needs the prior"):
        from_draws(draws).effect(measure="OR").conflict()


@pytest.fixture
def ax():
    style = dict(matplotlib.rcParams)
    yield pyplot.subplots()[1]
    pyplot.close("all")
    assert dict(matplotlib.rcParams) == style


def intervals(ax):
    return np.array([line.get_xdata() for line in ax.lines if len(line.get_xdata()) == 3])


def test_the_update_plot_marks_each_stage(ax):
    effect = br.reanalyse(measure="OR", log_estimate=-0.4, se=0.2, prior="normal(0, 0.2)").effect()
    assert effect.plot(ax=ax) is ax
    assert ax.get_xscale() == "log"
    expected = [
        stats.norm(*each).ppf([0.025, 0.5, 0.975]) for each in ((0, 0.2), (-0.4, 0.2), (-0.2, 0.02**0.5))
    ]
    assert np.log(intervals(ax)) == pytest.approx(np.array(expected), abs=1e-4)


def test_the_penalty_plot_widens(ax):
    br.Prior.from_estimate(0.82, se=0.087, measure="OR").plot(np.array([1, 2, 3]), ax=ax)
    assert np.ptp(np.log(intervals(ax)), axis=1) == pytest.approx(
        3.92 * 0.087 * np.array([1, 2, 3]), rel=1e-3
    )


def test_the_forest_shows_the_table(ax):
    table = {"study": ["$a$", "b"], "y": [-0.2, -0.5], "se": [0.3, 0.2]}
    fit = br.meta_analysis(table, log_estimate="y", se="se", measure="HR")
    fit.plot(ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$a\$", "b", "Pooled", "Predictive"]
    assert intervals(ax) == pytest.approx(fit.table()[["lower", "median", "upper"]].to_numpy())


@pytest.mark.parametrize("kind", ["risk_reduction", "baseline_risks"])
def test_the_risk_plots_follow_the_distribution(ax, kind):
    normal_effect("RR", baseline_risk=0.01, mcid=0.002).plot(kind, ax=ax)
    points, chances = next(line for line in ax.lines if len(line.get_xdata()) > 3).get_data()
    assert chances == pytest.approx(stats.lognorm(0.2, 0, np.exp(-0.3)).cdf(1 - points), abs=1e-5)


def test_the_heat_map_is_the_conjugate_probability(ax):
    effect = normal_effect()
    table = effect.sensitivity()
    means, sds = table.columns.to_numpy(), table.index.to_numpy()[:, None]
    expected = stats.norm.cdf((0.3 * 25 - means / sds**2) / np.sqrt(25 + sds**-2))
    assert table.to_numpy() == pytest.approx(expected, abs=2e-5)
    assert effect.plot("sensitivity", ax=ax).get_xlim() == pytest.approx(np.exp(means[[0, -1]]))


def test_panels_share_one_range(ax):
    fit = br.reanalyse((0, 5), (3, 5), mcid=0.1)
    panels = fit.plot()
    assert [panel.get_title().split("\n")[0] for panel in panels] == list(fit.priors)
    assert len({panel.get_xlim() for panel in panels}) == 1
    with pytest.raises(br.InputError, match="one axes for each of the 4"):
        fit.plot(ax=[ax])
