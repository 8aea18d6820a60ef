"""`jags()` against live R2jags, and the traps of pyjags."""

import numpy as np
import pandas as pd
import pytest

import bridge as br
from bridge.engines import r

pytestmark = pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")

LOGIT = """model {
  for (i in 1:4) { y[i] ~ dbin(p[i], 20); logit(p[i]) <- mu + u[i]; u[i] ~ dnorm(0, tau) }
  mu ~ dnorm(0, 0.1); tau ~ dgamma(2, 1); rate ~ dbeta(2, 2); z ~ dpois(10 * rate)
}"""
DATA = {"y": [3, 8, None, 12], "z": 4}
MEAN = "model { for (i in 1:length(y)) { y[i] ~ dnorm(mu, 1) } mu ~ dnorm(0, 0.01) }"


def assert_identical(ours, theirs):
    assert list(ours) == list(theirs)
    for node in ours:
        np.testing.assert_array_equal(ours.posterior[node], theirs.posterior[node])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_iter": 333, "n_burnin": 41, "n_thin": 7, "n_chains": 2},
        {"inits": [{"mu": -1}, {"mu": 0}, {"mu": 1}], "RNGname": "Mersenne-Twister", "n_iter": 200},
        {"DIC": False, "n_chains": 1, "n_iter": 200, "n_adapt": 20},
    ],
)
def test_draws_are_those_of_r2jags_bit_for_bit(options):
    call = {
        "data": DATA,
        "parameters_to_save": ["mu", "u", "y", "rate"],
        "model_file": LOGIT,
        "seed": 2345,
    } | options
    ours, theirs = br.jags(**call), br.jags(**call, engine="r")
    assert_identical(ours, theirs)
    assert_identical(ours.update(50, 2), theirs.update(50, 2))


def test_summary_dic_and_pd_are_those_of_r2jags(tmp_path):
    (tmp_path / "m.jags").write_text(LOGIT + "\n")
    expected = r.call(
        """function(file) { set.seed(7)
          out <- R2jags::jags(list(y = c(3, 8, NA, 12), z = 4), NULL, c("mu", "tau"), file, pD = TRUE)$BUGSoutput
          list(summary = out$summary, DIC = out$DIC, pV = out$pV, pD = out$pD) }""",
        file=tmp_path / "m.jags",
    )
    fit = br.jags(DATA, None, ["mu", "tau"], tmp_path / "m.jags", seed=7, pD=True)
    np.testing.assert_allclose(fit.bugs_summary(), expected["summary"], rtol=1e-10)
    assert [fit.DIC, fit.pV, fit.pD] == pytest.approx([expected[name][0] for name in ("DIC", "pV", "pD")])


def test_a_saved_fit_continues_as_the_live_one_does(tmp_path):
    fit = br.jags(DATA, None, "mu", LOGIT, seed=1, n_iter=100)
    fit.save(tmp_path / "fit.nc")
    assert_identical(br.load(tmp_path / "fit.nc").update(30), fit.update(30))


@pytest.mark.parametrize(
    "y",
    [[1, np.nan, 3], [1, None, 3], pd.array([1, pd.NA, 3], "Int64"), np.ma.masked_equal([1, 99, 3], 99)],
    ids=["nan", "none", "pandas", "masked"],
)
def test_every_kind_of_gap_is_missing(y):
    fit = br.jags({"y": y}, None, ["mu", "y"], MEAN, seed=1)
    assert fit["mu"].mean() == pytest.approx(4 / 2.01, abs=0.06)
    assert fit["y[2]"].std() > 1


def test_categories_are_codes_parts_are_monitored_and_holes_stay():
    model = "model { for (i in 2:4) { m[i] <- 10 * g[i] + u } u ~ dnorm(0, 1e12) }"
    fit = br.jags({"g": pd.Categorical(list("bacb"), ["c", "b", "a"])}, None, "m[2:3]", model, n_iter=40)
    assert fit.summary()["mean"].to_dict() == pytest.approx({"m[2]": 30, "m[3]": 10})


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffmodel {\r\n y ~ dnorm(mu,\u00a01)\r\n mu ~ dnorm(\u22121, 1) T(, 0) } # the end",
        "fit <- function() {\n y ~ dnorm(mu, 1)\n mu ~ dnorm(-1, 1) %_% T(, 0)\n}",
        "model;\n{ for (i in 1:1) { y ~ dnorm(mu, 1) };\n mu ~ dnorm(-1, 1) I(, 0) }",
    ],
)
@pytest.mark.parametrize("engine", ["jags", "stan"])
def test_model_text_as_people_have_it(text, engine, tmp_path):
    (tmp_path / "m.txt").write_bytes(text.encode())
    clean = "model { y ~ dnorm(mu, 1)\n mu ~ dnorm(-1, 1) T(, 0) }"
    fits = [
        br.jags({"y": 1}, None, "mu", model, seed=1, n_iter=100, engine=engine)
        for model in (tmp_path / "m.txt", clean)
    ]
    assert_identical(*fits)


@pytest.mark.parametrize(
    ("model", "data", "node", "message"),
    [
        ("absent.txt", {}, "mu", "absent.txt does not exist"),
        ("model {\n mu ~ dnorm(0, 1\n}", {}, "mu", "line 3"),
        (MEAN.replace("length(y)", "n"), {"y": [1]}, "mu", "Unknown variable n.*Add it to the data"),
        (MEAN, {"y": [[1], [2]]}, "mu", r"shape \(2, 1\)"),
        (MEAN, {"Y": [1]}, "mu", "'Y', but the model has 'y'"),
        (MEAN, {"y": ["a"]}, "mu", "'y'"),
        (MEAN, {"y": [1]}, "mu2", "Did you mean 'mu'"),
        (
            "model { for (i in 1:2) { y[i] ~ dbeta(a, 2) } a ~ dunif(2, 3) }",
            {"y": [0.5, 0]},
            "a",
            r"y\[2\].*hurdle",
        ),
        ("model { mu ~ dflat() }", {}, "mu", r"dnorm\(0, 1.0E-6\)"),
        ("model { t ~ dexp(r) C(1, ); r ~ dexp(1) }", {}, "r", "dinterval"),
        ("model { t ~ dexp(r) I(1, ); r ~ dexp(1) }", {}, "r", r"T\(,\).*dinterval"),
    ],
)
def test_bad_input_names_the_cause(model, data, node, message):
    with pytest.raises(br.InputError, match=message):
        br.jags(data, None, node, model)


def test_draws_that_cannot_fit_are_refused_before_sampling():
    with pytest.raises(br.InputError, match="Thin the draws"):
        br.jags({}, None, "x", "model { for (i in 1:1000) { x[i] ~ dnorm(0, 1) } }", n_iter=2e9, n_thin=1)


def test_a_fit_owns_up_to_unused_data_unread_rows_and_poor_mixing():
    with pytest.warns(br.BridgeWarning, match="does not use these data: outcome"):
        br.jags({"y": [1], "outcome": [2]}, None, "mu", MEAN)
    for engine in ("jags", "stan"):
        with pytest.warns(br.BridgeWarning, match="2 of the 3 values of y"):
            br.jags({"y": [1, 2, 3], "n": 2}, None, "mu", MEAN.replace("length(y)", "n"), engine=engine)
    with pytest.warns(br.BridgeWarning, match="not converged"):
        two_modes = "model { y ~ dnorm(abs(mu), 100); mu ~ dnorm(0, 0.001) }"
        br.jags({"y": 30}, [{"mu": 30}, {"mu": -30}], "mu", two_modes, n_chains=2, seed=1)
