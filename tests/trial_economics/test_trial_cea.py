"""`trial_cea()` against brute-force simulation, JAGS's own density and the source's data."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import bridge as br
from benchmarks.simulated_trials import Scenario
from bridge.trial_economics import arm_means

pytestmark = pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")
SOURCE = br.shipped("validation", "gabrio_cea", "trial.csv")
SHORT = {"n_chains": 1, "n_iter": 80, "seed": 1}


@pytest.fixture(scope="module")
def models():
    return br.trial_cea(
        SOURCE, "QALYs", "Costs", "trt", families=[("normal", "normal"), ("beta", "gamma")], seed=1
    )


@pytest.fixture(scope="module")
def with_gaps():
    scenario = Scenario(spikes=True, missing=True)
    return scenario.trial(1, 160), br.trial_cea(
        scenario.trial(1, 160), **scenario.arguments, seed=1, n_chains=2, n_iter=600
    )


def test_the_source_s_data_keep_the_link_between_cost_and_effect(models):
    cea = models["beta-gamma"].cea(ref="1")
    assert 3300 < cea.icer["1 vs 0"] < 4100
    assert np.corrcoef(cea.delta_e["1 vs 0"], cea.delta_c["1 vs 0"])[0, 1] > 0.5
    raw = pd.read_csv(SOURCE).groupby("trt")[["QALYs", "Costs"]].mean()
    np.testing.assert_allclose(
        models["normal-normal"].summary(["mu_e", "mu_c"])["mean"], raw.T.to_numpy().ravel(), rtol=0.005
    )


def test_models_are_ranked_averaged_and_reported(models, tmp_path):
    table = models.to_frame()
    assert table.index[0] == "beta-gamma"
    np.testing.assert_allclose(table["DIC"], [models[name].DIC for name in table.index], rtol=1e-9)
    halves = models.cea({"normal-normal": 0.5, "beta-gamma": 0.5}, ref="1")
    assert halves.eib["1 vs 0"][250] == pytest.approx(
        np.mean([fit.cea(ref="1").eib["1 vs 0"][250] for fit in models.values()])
    )
    models.report(tmp_path / "report.html", ref="1")
    assert all(
        word in (tmp_path / "report.html").read_text()
        for word in ("dbeta", "Priors", "rhat", "stanli", "elpd_loo")
    )


def test_a_change_of_currency_changes_nothing(models):
    in_yen = pd.read_csv(SOURCE).assign(Costs=lambda frame: frame["Costs"] * 1e4)
    for name, fit in br.trial_cea(
        in_yen, "QALYs", "Costs", "trt", families=[("normal", "normal"), ("beta", "gamma")], seed=2
    ).items():
        converted = br.Result(posterior={"mu_c": fit.posterior["mu_c"] / 1e4}, labels=fit.labels)
        assert br.compare(models[name], converted, "mu_c").verdict == "agree"


def simulated_means(fit, scenario, frame, draw, size=600_000):
    """Arm means at one draw, by simulating patients and clusters from the model's description."""
    rng, at = np.random.default_rng(0), {name: fit[name][draw] for name in fit}
    x = rng.choice(stats.zscore(frame["baseline"]), size)
    for arm in (0, 1):

        def eta(part, arm=arm):
            return (
                at[f"a_{part}"][arm]
                + at[f"b_{part}"][0] * x
                + at.get(f"cluster_sd_{part}", 0) * rng.normal(size=size)
            )

        top, family = rng.random(size) < special.expit(eta("top")), scenario.effect_family
        if family == "normal":
            effect = rng.normal(eta("e"), at["sd_e"][arm])
        elif family == "beta":
            mean = special.expit(eta("e"))
            effect = rng.beta(mean * at["precision_e"][arm], (1 - mean) * at["precision_e"][arm])
        else:
            effect = (
                1 - rng.gamma(at["shape_e"][arm], np.exp(eta("e")) / at["shape_e"][arm])
                if family == "gamma"
                else 0
            )
        effect = np.where(top, 1, effect)
        level = eta("c") + at["slope"][arm] * (effect - frame["qaly"].mean()) / frame["qaly"].std(ddof=0)
        cost = (
            level
            if scenario.cost_family == "normal"
            else np.exp(level + (at["sd_c"][arm] ** 2 / 2 if "sd_c" in at else 0))
        )
        yield effect.mean(), (cost * (1 - special.expit(eta("zero") + at["zero_at_top"] * top))).mean()


@pytest.mark.parametrize(
    ("effects", "costs"),
    list(itertools.product(["normal", "beta", "gamma", "bernoulli"], ["normal", "gamma", "lognormal"])),
)
def test_every_family_is_one_model_on_both_engines_with_the_right_means(effects, costs):
    scenario = Scenario(effects, costs, spikes=True, missing=True, clusters=6)
    on_stan, on_jags = (
        br.trial_cea(scenario.trial(2, 70), **scenario.arguments, engine=e, **SHORT) for e in ("stan", "jags")
    )
    assert br.same_model(on_jags, on_stan, points=4).verdict == "agree"
    assert np.isfinite(on_jags.log_lik()).all()

    scenario = Scenario(
        effects, costs, spikes=True, clusters=0 if effects == "gamma" and costs != "normal" else 8
    )
    fit = br.trial_cea(frame := scenario.trial(3, 400), **scenario.arguments, **SHORT)
    expected = np.array(list(simulated_means(fit, scenario, frame, draw=7)))
    np.testing.assert_allclose([fit["mu_e"][7], fit["mu_c"][7]], expected.T, rtol=0.006)


def test_a_few_weighted_patients_stand_for_all(monkeypatch):
    scenario, rng = Scenario(spikes=True, clusters=6), np.random.default_rng(1)
    frame = scenario.trial(4, 300).assign(spend=rng.lognormal(size=300), region=rng.choice(list("abc"), 300))
    fit = br.trial_cea(
        frame,
        **scenario.arguments | {"covariates": ["baseline", "spend", "region"]},
        **SHORT | {"n_iter": 300},
    )
    monkeypatch.setattr(arm_means, "_MOST_EXACT", 1000)
    np.testing.assert_allclose(
        [fit["mu_e"], fit["mu_c"]], arm_means.arm_means(fit.specification, fit._draws), rtol=5e-4
    )


def test_an_infinite_mean_cost_is_never_hidden():
    scenario = Scenario("gamma", "gamma", clusters=8)
    fit = br.trial_cea(scenario.trial(1, 200), **scenario.arguments, **SHORT)
    assert np.isinf(fit["mu_c"]).any()
    assert "infinite" in fit.notes[0]
    with pytest.raises(br.InputError, match="mean cost is infinite"):
        fit.cea()


def test_the_likelihood_integrates_a_missing_effect_out(with_gaps):
    frame, fit = with_gaps
    row = frame.index[frame["qaly"].isna() & (frame["cost"] > 0) & frame["baseline"].notna()][0]
    at, arm = {name: fit[name][0] for name in fit}, int(frame["arm"][row] == "new")
    x = (frame["baseline"][row] - frame["baseline"].mean()) / frame["baseline"].std(ddof=0)
    eta = {part: at[f"a_{part}"][arm] + at[f"b_{part}"][0] * x for part in ("top", "e", "zero", "c")}

    def of_cost(effect, top):
        level = eta["c"] + at["slope"][arm] * (effect - frame["qaly"].mean()) / frame["qaly"].std(ddof=0)
        shape = at["shape_c"][arm] * np.exp(at["shape_power"] * (level - at["a_c"][arm]))
        return special.expit(-eta["zero"] - top * at["zero_at_top"]) * stats.gamma.pdf(
            frame["cost"][row], shape, scale=np.exp(level) / shape
        )

    effects = stats.beta(*(at["precision_e"][arm] * special.expit([eta["e"], -eta["e"]])))
    rest = integrate.quad(lambda level: of_cost(effects.ppf(level), 0), 0, 1, epsrel=1e-8, epsabs=0)[0]
    expected = special.expit(eta["top"]) * of_cost(1, 1) + special.expit(-eta["top"]) * rest
    assert fit.log_lik()[0, row] == pytest.approx(np.log(expected), abs=1e-4)


def test_no_patient_is_dropped_and_the_summary_names_the_hurdles(with_gaps):
    frame, fit = with_gaps
    assert fit.missingness().to_numpy().sum() == len(frame)
    assert f"{(frame['cost'] == 0).sum()} zero costs" in repr(fit)
    assert f"{(frame['qaly'] == 1).sum()} effects at the maximum" in repr(fit)
    assert fit.pp_check().shape == fit.plot_outcomes().shape == (2, 2)


def test_departures_move_the_means_and_the_tipping_point_tips(with_gaps, tmp_path):
    frame, fit = with_gaps
    missing = frame.query("arm == 'new'")[["qaly", "cost"]].isna().mean()
    shifted = fit.mnar(effect_shift={"new": -0.1})
    np.testing.assert_allclose(shifted["mu_e"] - fit["mu_e"], [[0, -0.1 * missing["qaly"]]] * 600, atol=1e-12)
    doubled = (fit.mnar(cost_scale=2)["mu_c[new]"] - fit["mu_c[new]"]).mean()
    assert doubled == pytest.approx(missing["cost"] * fit["mu_c[new]"].mean(), rel=0.25)
    for by, outcome in (("shift", "effect"), ("scale", "cost")):
        found = fit.tipping_point(20000, outcome=outcome, by=by, ref="new")
        tipped = fit.mnar(**{f"{outcome}_{by}": {"new": found.points["new"]}}).cea(ref="new", k=20000)
        assert tipped.eib["new vs control"][0] == pytest.approx(0, abs=1e-6)
    assert "new" in found.plot().get_xlabel()
    far = fit.tipping_point(1e6, ref="new").benefit.to_numpy()
    assert far.min() < 0 < far.max()
    shifted.save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(br.load(tmp_path / "fit.nc").mnar()["mu_e"], fit["mu_e"])


def test_a_reviewer_can_rerun_the_saved_model_in_r(with_gaps, tmp_path):
    frame, fit = with_gaps
    fit.save_model(tmp_path)
    for file in ("data.json", "data.rds"):
        again = br.jags(tmp_path / file, None, "a_c", tmp_path / "model.jags", engine="stan", **SHORT)
        assert br.same_model(fit, again, points=4).verdict == "agree"
    on_jags, in_r = (
        br.trial_cea(frame, **Scenario().arguments, engine=engine, **SHORT) for engine in ("jags", "r")
    )
    np.testing.assert_array_equal(on_jags["mu_c"], in_r["mu_c"])


def test_three_arms_own_priors_and_jags_where_stan_cannot(with_gaps):
    rng, frame = np.random.default_rng(1), with_gaps[0]
    frame = frame.assign(
        arm=np.resize(["a", "b", "<c>"], len(frame)), sex=rng.choice(["f", "m", None], len(frame))
    )
    fit = br.trial_cea(
        frame, "qaly", "cost", "arm", covariates="sex", priors={"slope": "dunif(-1, 1)"}, **SHORT
    )
    assert (fit.engine, fit.cea().interventions) == ("jags", ["<c>", "a", "b"])
    assert np.abs(fit["slope"]).max() <= 1


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"qaly": [-0.1, 0]}, {"effect_family": "beta"}, '0 or less in 2 of the rows.*"gamma"'),
        ({"qaly": [1.4, 2]}, {"effect_family": "beta"}, "above 1 in 2.*effect_max"),
        ({"cost": [-5, 3]}, {"cost_family": "gamma"}, 'negative in 1.*"normal"'),
        ({"arm": [None, "new"]}, {}, "'arm' is missing in 1 of the rows"),
        ({"arm": ["New", "new"]}, {}, "differ only in case"),
        ({}, {"effect_family": "bernoulli"}, "neither 0 nor 1"),
        ({}, {"priors": {"slop": "dnorm(0, 1)"}}, "Did you mean 'slope'"),
        ({}, {"priors": {"slope": "dnorm(0, 1); x ~ dexp(1)"}}, "one JAGS distribution"),
        ({}, {"covariates": "age"}, "no column 'age'"),
    ],
)
def test_bad_input_counts_the_rows_and_suggests_a_fix(change, options, message):
    frame = Scenario().trial(1, 30)
    for column, values in change.items():
        frame.loc[:1, column] = values
    with pytest.raises(br.InputError, match=message):
        br.trial_cea(frame, "qaly", "cost", "arm", **options)
