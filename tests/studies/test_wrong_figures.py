"""Wrong figures are planted wherever a tolerance could swell. None may be reproduced."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bridge as br
from benchmarks import calibration
from bridge.studies import estimates
from bridge.studies.decisions import Decision, DecisionFigure
from bridge.studies.estimates import Summary
from bridge.studies.printed import read_printed
from bridge.studies.verdicts import Publication, judge, judge_number

SHAPE = (4, 25_000)


def verdict(figure, estimate, ess):
    return judge(read_printed(figure, ""), estimate, Publication(ess), tests=20).verdict


@pytest.mark.parametrize(
    ("summary", "distribution", "ess", "right", "wrong"),
    [
        ("mean(x)", stats.norm(), 120, "0.000", "0.250"),
        ("sd(x)", stats.norm(), 120, "1.000", "0.820"),
        ("quantile(x, 0.975)", stats.norm(), 120, "1.960", "1.400"),
        ("quantile(x, 0.999)", stats.norm(), 400, "3.090", "2.200"),
        ("probability(x > 0)", stats.norm(), 120, "0.500", "0.620"),
        ("sd(x)", stats.lognorm(0.9), 400, "1.674", "1.250"),
        ("median(x)", stats.poisson(50), 3000, "50", "54"),
        ("median(x)", stats.bernoulli(0.4), 3000, "0", "1"),
        ("2 * median(x)", stats.poisson(50), 3000, "100", "108"),
        ("1 / mean(x)", stats.norm(0.2), 400, "5.00", "8.00"),
    ],
)
def test_a_rough_run_excuses_no_wrong_summary(summary, distribution, ess, right, wrong):
    levels = (np.random.default_rng(1).permutation(math.prod(SHAPE)) + 0.5) / math.prod(SHAPE)
    estimate = Summary(summary, "")(br.Result(posterior={"x": distribution.ppf(levels).reshape(SHAPE)}))
    assert verdict(right, estimate, ess) == "reproduced"
    assert verdict(wrong, estimate, ess) != "reproduced"


def decision_figure(figure, effects, costs):
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(2, *SHAPE, len(effects)))
    noise -= noise.mean(axis=(1, 2), keepdims=True)
    fit = br.Result(posterior={"e": effects + 0.1 * noise[0], "c": costs + 100 * noise[1]})
    return DecisionFigure(Decision(("e",), ("c",), 2, (), 20_000, 100), figure, 0, 1)(fit)


def test_a_gain_near_zero_excuses_no_wrong_icer():
    estimate = decision_figure("icer", [0.5, 0.52], [1000, 1400])
    assert verdict("20000", estimate, 1000) == "reproduced"
    assert verdict("31000", estimate, 1000) == "inconclusive"


def test_only_an_arm_that_is_level_can_be_the_optimal_one():
    estimate = decision_figure("best", [0.8, 0.2, 0.7999], [0, 0, 0])
    assert [verdict(arm, estimate, 3000) for arm in "123"] == ["reproduced", "not reproduced", "reproduced"]


def test_a_very_short_run_pins_down_only_a_rough_figure():
    estimate = Summary("mean(x)", "")(
        br.Result(posterior={"x": np.random.default_rng(1).normal(70, 0.1, SHAPE)})
    )
    assert [verdict(figure, estimate, 30) for figure in ("70.000", "70")] == ["inconclusive", "reproduced"]


def test_an_infinite_value_reproduces_nothing():
    assert judge_number(read_printed("1.5", ""), math.inf).verdict == "not reproduced"


def test_error_rates_by_the_published_run():
    assert calibration.figure_shares((60, "mean", 1000, 0.0))["reproduced"] >= 0.95
    assert calibration.figure_shares((60, "mean", 150, 0.25))["reproduced"] == 0


def study(folder, model, data, lines):
    (folder / "model.jags").write_text(f"model {{ {model} }}")
    pd.DataFrame(data).to_csv(folder / "data.csv", index=False)
    (folder / "study.toml").write_text(f'[fits.main]\nmodel = "model.jags"\ndata = "data.csv"\n{lines}')
    return folder


@pytest.mark.parametrize(
    ("engines", "stated"),
    [
        ("jags", "published = { n_iter = 20 }\nfigures.p = { mean = 0.325 }"),
        ("stan", "published = { n_iter = 20 }\nfigures.p = { mean = 0.325 }"),
        ("jags", "figures.p = { mean = 0.325, ess = 12 }"),
        ("stan", "figures.p = { mean = 0.325, mcse = 0.012 }"),
    ],
)
def test_a_paper_s_own_imprecision_is_no_excuse(tmp_path, engines, stated):
    folder = study(tmp_path, "r ~ dbin(p, 100); p ~ dbeta(1, 1)", {"r": [30]}, stated)
    (claim,) = br.validate(folder, engines=engines, budget=200).studies[0].claims
    assert claim.verdict == "inconclusive"
    assert "cannot pin this down" in claim.note
    assert claim.intended == pytest.approx(31 / 102, abs=0.004)


def slow_line(folder, lines, centre=0):
    """JAGS moves the intercept and the slope one at a time, and the covariate is far from zero."""
    rng = np.random.default_rng(0)
    x = rng.normal(70, 7, 30).round(1)
    model = "for (i in 1:30) { y[i] ~ dt(a + b * x[i], 1, 10) }\n a ~ dnorm(0, 1e-4); b ~ dnorm(0, 1e-4)"
    data = {"x": x - centre, "y": (0.1 * x + rng.normal(0, 1, 30)).round(2)}
    return study(folder, model, data, lines)


def test_slow_mixing_gives_the_precise_value_and_no_pass(tmp_path):
    validation = br.validate(slow_line(tmp_path, "figures.b = { mean = 0.069, sd = 0.016 }"))
    claims = validation.studies[0].claims
    assert validation.verdict != "passed"
    assert "reproduced" not in [claim.verdict for claim in claims]
    assert claims[0].intended == pytest.approx(0.043, abs=0.003)
    assert "inconclusive: our best value is 0.04" in repr(validation)


def test_an_unconverged_cross_check_is_lengthened_or_bars_a_pass(tmp_path):
    lines = 'published = { sampler = "stan" }\ndraws = 1000\nfigures.b = { mean = 0.043 }'
    short, longer = (br.validate(slow_line(tmp_path, lines, 50), budget=budget) for budget in (1, 16))
    assert [claim.verdict for claim in short.studies[0].claims] == ["reproduced"]
    assert (short.verdict, longer.verdict) == ("inconclusive", "passed")
    short.to_junit(tmp_path / "junit.xml")
    assert "<failure" in (tmp_path / "junit.xml").read_text()


def test_a_censored_model_s_dic_is_checked_as_r2jags_has_it_and_corrected(tmp_path):
    times = np.random.default_rng(2).exponential(8, 60).round(2)
    late = times > 6
    # The rate's posterior is a gamma, so both deviances follow from its draws.
    rate = np.random.default_rng(1).gamma(1 + (~late).sum(), 1 / (1 + np.minimum(times, 6).sum()), 10**6)
    seen = -2 * ((~late).sum() * np.log(rate) - rate * times[~late].sum())
    theirs, right = (
        deviance.mean() + deviance.var() / 2 for deviance in (seen, seen + 12 * rate * late.sum())
    )
    model = "for (i in 1:60) { late[i] ~ dinterval(t[i], 6); t[i] ~ dexp(rate) }\n rate ~ dgamma(1, 1)"
    starts = ", ".join("7" if is_late else "nan" for is_late in late)
    lines = f'inits = {{ t = [{starts}] }}\nparameters_to_save = ["rate"]\n'
    lines += f"figures = {{ DIC = {theirs:.1f}, pD = {seen.var() / 2:.1f} }}"
    folder = study(tmp_path, model, {"late": late * 1, "t": np.where(late, np.nan, times)}, lines)
    dic, pd_ = br.validate(folder, engines="jags").studies[0].claims
    assert (dic.verdict, pd_.verdict) == ("reproduced", "reproduced")
    assert float(dic.note.rpartition("DIC is ")[2]) == pytest.approx(right, abs=0.5)


def test_a_certainty_is_not_reproduced_where_the_run_would_have_had_many_exceptions():
    def share(exceptions):
        return estimates.probability(1.0 * (np.random.default_rng(1).random(SHAPE) > exceptions))

    assert stats.binom.pmf(0, 2000, 0.007) < 1e-6 < 0.01 < stats.binom.pmf(0, 2000, 0.002)
    assert verdict("1.000", share(0.007), 2000) == "not reproduced"
    assert verdict("1.000", share(0.002), 2000) == "reproduced"
