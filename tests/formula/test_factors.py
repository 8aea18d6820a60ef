"""A factor's contrasts from R, and labels that are spelt in two ways."""

import numpy as np
import pandas as pd
import pytest

import bridge as br
from bridge.engines import r
from bridge.fitting.brm_request import new_request
from tests.formula.random_fits import fit_at_random_points, patients

CODINGS = [
    "contrasts(d$a) <- contr.sum(3)",
    *(f"contrasts(d$a) <- 'contr.{name}'" for name in ("sum", "helmert", "SAS", "poly")),
    "contrasts(d$a) <- contr.treatment(levels(d$a), base = 2)",
    "contrasts(d$a) <- cbind(any = c(-2, 1, 1), dose = c(0, -1, 1))",
    "contrasts(d$a, 1) <- c(-1, 0, 2)",
    "contrasts(d$o) <- 'contr.treatment'",
    "d$b <- C(d$b, sum)",
]
WRITERS = {"d.rds": "saveRDS(d, file)", "d.RData": "save(d, file = file)", "d.R": "dput(d, file)"}


def coded_file(coding, path, formula="y ~ a"):
    """R's own design matrix for the data that it wrote there."""
    code = f"""function(d, file) {{
        d$a <- factor(d$a); d$b <- factor(d$b); {coding}; {WRITERS[path.name]}
        as.data.frame(brms::standata({formula}, d)$X)
    }}"""
    return r.call(code, d=patients(1), file=path)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("coding", CODINGS)
def test_contrasts_come_with_their_factor(coding, name, tmp_path):
    formula, path = "y ~ a * b + o + x:a", tmp_path / name
    expected = coded_file(coding, path, formula).iloc[:, 1:]
    design = new_request(formula, path, None, None, None, "no").model.predictors["mu"].design
    assert list(design.names) == list(expected.columns)
    np.testing.assert_allclose(design.values, expected, atol=1e-12)
    if name == "d.rds":
        np.testing.assert_allclose(br.standata(formula, path, engine="r")["X"][:, 1:], expected, atol=1e-12)


def test_contrasts_last_through_subsets_new_data_saving_and_updates(tmp_path):
    design = coded_file(CODINGS[0], tmp_path / "d.rds").to_numpy()
    table = br.read_table(tmp_path / "d.rds")
    br.brm("y ~ a", table[table["x"] > -1].assign(y=table["y"] + 1), seed=1).save(tmp_path / "fit.nc")
    fit = br.load(tmp_path / "fit.nc")
    coefficients = np.column_stack([fit[name] for name in ("b_Intercept", "b_a1", "b_a2")])
    plain = {"a": list(table["a"][:2])}
    np.testing.assert_allclose(fit.posterior_epred(plain), coefficients @ design[:2].T)
    assert "a = none (it has contrasts of its own)" in repr(fit)
    assert list(fit.update(seed=2).fixef().index) == ["Intercept", "a1", "a2"]


def test_group_slopes_and_factor_calls_are_coded_as_in_brms(tmp_path):
    coded_file(CODINGS[0], tmp_path / "d.rds")
    for formula in ("y ~ 1 + (a | g)", "y ~ factor(a)", "y ~ as.factor(a)", "y ~ 0 + a"):
        ours, theirs = (br.default_prior(formula, tmp_path / "d.rds", engine=e) for e in ("stan", "r"))
        assert sorted(ours["coef"]) == sorted(theirs["coef"])


def test_contrasts_that_no_longer_fit_are_dropped_with_a_note(tmp_path):
    coded_file(CODINGS[0], tmp_path / "d.rds")
    table = br.read_table(tmp_path / "d.rds")
    with pytest.warns(br.BridgeWarning, match="contrasts of a were dropped"):
        fit = br.brm("y ~ a", table[table["a"] != "active"], seed=1)
    assert list(fit.fixef().index) == ["Intercept", "aTreatment"]


def test_contrasts_by_an_unknown_function_are_refused(tmp_path):
    coded_file("own <<- contr.sum; contrasts(d$a) <- 'own'", tmp_path / "d.rds")
    with pytest.raises(br.InputError, match="given as own"):
        br.brm("y ~ a", tmp_path / "d.rds")


def arms(odd):
    return pd.DataFrame({"y": np.arange(30.0) % 7, "arm": [odd, "new"] + ["usual care", "new"] * 14})


@pytest.mark.parametrize(
    "odd",
    ["usual care ", " usual care", "usual  care", "usual\u00a0care", "usual care\t", "\ufeffusual care"],
)
@pytest.mark.parametrize("kind", [str, "category"])
def test_stray_white_space_makes_no_level(odd, kind):
    for formula in ("y ~ arm", "y ~ (1 | arm)"):
        request, clean = (
            new_request(formula, data, None, None, None, "no")
            for data in (arms(odd).astype({"arm": kind}), arms("usual care"))
        )
        np.testing.assert_equal(request.program.data, clean.program.data)
        assert list(request.job.data["arm"]) == list(clean.job.data["arm"])
        assert "differ only in white space" in request.notes[0]


def test_new_data_take_the_fits_spelling():
    fit = fit_at_random_points("y ~ a + (1 | g)", None, None, patients(1))
    stray = fit.posterior_epred({"a": [" active"], "g": ["site  A "]}, allow_new_levels=True)
    np.testing.assert_array_equal(stray, fit.posterior_epred({"a": ["active"], "g": ["site A"]}))
    with pytest.raises(br.InputError, match="only in case"):
        fit.posterior_epred({"a": ["active"], "g": ["Site A"]}, allow_new_levels=True)


def test_labels_that_differ_in_case_must_be_declared():
    with pytest.raises(br.InputError, match="only in case"):
        br.default_prior("y ~ arm", arms("Usual care"))
    declared = br.default_prior("y ~ 0 + arm", arms("Usual care").astype({"arm": "category"}))
    assert (declared["coef"] != "").sum() == 3


def test_a_trial_has_no_third_arm_either():
    rng = np.random.default_rng(1)
    data = arms("usual care ").assign(cost=rng.gamma(3, 100, 30), qaly=rng.normal(0.6, 0.1, 30))
    with pytest.warns(br.BridgeWarning, match="white space"):
        fit = br.trial_cea(data, effect="qaly", cost="cost", arm="arm", seed=1)
    assert list(fit.labels["mu_c"][0]) == ["new", "usual care"]


def test_a_factor_for_jags_is_not_renumbered_by_a_stray_space():
    model = "model { for (i in 1:30) { y[i] ~ dnorm(m[arm[i]], 1) }; for (k in 1:3) { m[k] ~ dnorm(0, 1) } }"
    with pytest.raises(br.InputError, match="white space"):
        br.jags(arms("usual care ").astype({"arm": "category"}), None, "m", model)
