"""The noise of predictions, and options that must never be misread."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bridge as br
from bridge.fitting import brm as brm_module
from tests.formula.random_fits import fit_at_random_points, patients

NEW_SITE = {"x": [0.0], "g": ["new"]}


def sampled(formula="y ~ x + (1 | g)", **more):
    return br.brm(formula, patients(1), prior="prior(normal(0, 1), class = sd)", seed=1, **more)


@pytest.fixture(scope="module")
def fit():
    return sampled(control={"adapt_delta": 0.95})


def noise(fit, x):
    row = {"x": [x], "g": ["c"]}
    return (fit.posterior_predict(row) - fit.posterior_epred(row))[:, 0] / fit["sigma"]


def assert_independent(first, second):
    assert abs(stats.spearmanr(first.ravel(), second.ravel()).statistic) < 4 / first.size**0.5


def test_two_calls_give_the_chance_that_one_patient_beats_another(fit):
    low, high = (fit.posterior_predict({"x": [x], "g": ["c"]}) for x in (0, 3))
    exact = stats.norm.cdf(3 * fit["b_x"] / (2**0.5 * fit["sigma"])).mean()
    assert (high > low).mean() == pytest.approx(exact, abs=0.03)


def test_no_two_calls_share_noise(fit):
    assert_independent(noise(fit, 0), noise(fit, 0))
    first, second = (pickle.loads(pickle.dumps(fit)) for _ in range(2))  # as two processes would hold it
    assert_independent(noise(first, 0), noise(second, 1))
    other = replace(first, posterior=first.posterior | {"b_x": -first.posterior["b_x"]})
    assert_independent(noise(second, 0), noise(other, 0))


def test_new_levels_and_chosen_draws_are_fresh_at_each_call(fit):
    options = {"allow_new_levels": True, "sample_new_levels": "gaussian"}
    effects = [fit.posterior_epred(NEW_SITE, **options)[:, 0] - fit["b_Intercept"] for _ in range(2)]
    assert_independent(*effects)
    assert (fit.posterior_epred(ndraws=20) != fit.posterior_epred(ndraws=20)).any()


def test_a_seeded_script_repeats_whether_it_samples_or_reuses_its_file(tmp_path):
    def script(**more):
        fit = sampled(control={"adapt_delta": 0.95}, **more)
        calls = [fit.posterior_predict(), fit.posterior_predict(ndraws=5)]
        return np.concatenate([*calls, fit.posterior_epred(NEW_SITE, allow_new_levels=True)], axis=None)

    first = script(file=tmp_path / "fit")
    np.testing.assert_array_equal(script(file=tmp_path / "fit"), first)
    np.testing.assert_array_equal(script(), first)


def test_a_saved_fit_does_not_repeat_its_earlier_noise(fit, tmp_path):
    before = noise(fit, 0)
    fit.save(tmp_path / "fit.nc")
    assert_independent(before, noise(br.load(tmp_path / "fit.nc"), 0))


def test_a_seed_fixes_one_call(fit):
    first, again, other = (fit.posterior_predict(ndraws=9, seed=seed) for seed in (0, 0, 1))
    assert (first == again).all() and (first != other).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"re_formula": text}, "names no group term") for text in ("none", "null", "g", "~ g", "'NA'")),
        *(({"re_formula": value}, "re_formula") for value in ("", True, 1, ["g"])),
        *(({"re_formula": text}, "no such effects") for text in ("~ (1 | h)", "~ (x | g)")),
        ({"allow_new_levels": "FALSE"}, "True or False"),
        ({"transform": "FALSE"}, "True or False"),
        ({"sample_new_levels": "normal"}, "gaussian"),
        ({"reformula": "NA"}, "re_formula"),
        ({"dpar": "shape"}, "dpar"),
        ({"ndraws": 0}, "ndraws"),
        ({"draw_ids": [0]}, "draw_ids"),
        ({"draw_ids": [1], "ndraws": 1}, "either"),
    ],
)
def test_an_option_that_is_not_understood_is_refused(fit, options, message):
    with pytest.raises(br.InputError, match=message):
        fit.posterior_linpred(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effects": "y"}, "no predictor 'y'"),
        ({"effects": "g"}, "re_formula"),
        ({"effects": "x:x"}, "one variable or two"),
        ({"conditions": {"xx": 1}}, "Did you mean 'x'"),
        ({"robust": "FALSE"}, "True or False"),
        ({"method": "epred"}, "method"),
    ],
)
def test_conditional_effects_refuse_what_they_cannot_show(fit, options, message):
    with pytest.raises(br.InputError, match=message):
        fit.conditional_effects(**options)


def test_a_misspelt_group_in_conditions_is_not_taken_for_a_new_one(fit):
    with pytest.raises(br.InputError, match="site C"):
        fit.conditional_effects("x", {"g": "site C"}, re_formula=None)
    with pytest.warns(br.BridgeWarning, match="does not use"):
        fit.conditional_effects("x", {"g": "site B"})


def test_a_truncated_mean_counts_the_known_error():
    """brms's leaves se() out, though its own likelihood has it."""
    data = patients(1)
    fit = fit_at_random_points("y | se(z, sigma = TRUE) + trunc(lb = -9) ~ 1", "gaussian", None, data)
    mu, sd = fit["b_Intercept"][:, None], np.hypot(fit["sigma"][:, None], data["z"].to_numpy())
    np.testing.assert_allclose(fit.posterior_epred(), stats.truncnorm.mean((-9 - mu) / sd, 99, mu, sd))


def test_the_samplers_notes_reach_the_fit(monkeypatch):
    run_stan = brm_module.run_stan
    monkeypatch.setattr(
        brm_module, "run_stan", lambda *given: run_stan(*given)._replace(notes=("A chain was restarted.",))
    )
    with pytest.warns(br.BridgeWarning, match="restarted"):
        assert "A chain was restarted." in br.brm("y ~ x", patients(1), seed=1).notes
