"""`jags()` against live R2jags, and the traps of pyjags."""

import numpy as np
import pandas as pd
import pytest

import bridge as br
from bridge.engines import jags as jags_engine
from bridge.engines import r
from bridge.engines.jags import jags_worker
from bridge.engines.jags_chains import Chains, Job, Stage
from bridge.engines.jags_console import DEFAULT_MODULES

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


def in_a_loop(statement, rest):
    return f"model {{ for (i in 1:3) {{ {statement} }}\n {rest} }}"


CATEGORIES = in_a_loop("y[i] ~ dcat(p[])", "p[1:3] ~ ddirch(c(1, 1, 1))")
COUNTS = in_a_loop("y[i] ~ dpois(p)", "p ~ dgamma(1, 1)")
CENSORED = in_a_loop("y[i] ~ dinterval(t[i], cut[i]); t[i] ~ dexp(p)", "p ~ dgamma(1, 1)")
COVARIATE = in_a_loop("y[i] ~ dnorm(p * x[i], 1)", "p ~ dexp(1)")


@pytest.mark.parametrize(
    ("model", "data", "said", "unsaid"),
    [
        # JAGS's conjugate samplers take these without a word, or crash.
        (CATEGORIES, {"y": [1, 0, 2]}, r"y\[2\] is 0.*counted from 1", "missing"),
        (CATEGORIES, {"y": [1, 4, 2]}, r"y\[2\] is 4, which is above 3", "counted from 1"),
        (COUNTS, {"y": [1, 3, -99]}, r"y\[3\] is -99.*missing value", "whole"),
        (in_a_loop("y[i] ~ dbin(p, 5)", "p ~ dbeta(1, 1)"), {"y": [6, 1, 7]}, "above 5.*1 more", "missing"),
        (CENSORED, {"y": [0, 1, 0], "t": [1, 2, 1], "cut": [2] * 3}, r"y\[2\].*must be missing", "inits"),
        # These values are in range, so the range is not the cause.
        (in_a_loop("y[i] ~ dcat(c(p, 1, 0))", "p ~ dexp(1)"), {"y": [1, 3, 2]}, "value is 3", "from 1"),
        (in_a_loop("y[i] ~ dpois(p)", "p ~ dnorm(0, 1)"), {"y": [3, 1, 2]}, "initial values", "whole"),
        (in_a_loop("y[i] ~ dgamma(p, 1) T(2, )", "p ~ dexp(1)"), {"y": [3, 1, 2]}, "bounds", "hurdle"),
        (COVARIATE, {"y": [3, 1, 2], "x": [1, None, 1]}, "covariate with missing", "column"),
        (COVARIATE, {"y": [3, 1, 2], "x": [[1], [2], [1]]}, "single column", "missing"),
        (COVARIATE, {"y": [3, 1, 2], "x": [[1, 2]] * 3}, r"shape \(3, 2\)", "column"),
    ],
)
def test_a_hint_is_given_only_where_it_applies(model, data, said, unsaid):
    with pytest.raises(br.InputError, match=said) as caught:
        br.jags(data, None, "p", model, n_iter=20)
    assert unsaid not in str(caught.value)


def test_a_cut_of_zero_for_observed_events_is_taken():
    data = {"y": [0, 1, 0], "t": [1, None, 2], "cut": [0, 3, 0]}
    fit = br.jags(data, {"t": [None, 4, None]}, "p", CENSORED, seed=1)
    assert fit["p"].mean() == pytest.approx(3 / 7, rel=0.05)


def test_monitors_are_set_once_however_many_slices_there_are():
    class CountingConsole:
        def __init__(self, console):
            self.console, self.monitors_set = console, 0

        def __getattr__(self, name):
            self.monitors_set += name == "setMonitor"
            return getattr(self.console, name)

    def in_the_worker():
        job = Job(MEAN, {"y": np.ones(3)}, ["mu"], [1], [{}], "Wichmann-Hill", DEFAULT_MODULES, True)
        chains = Chains(job)
        chains.console = CountingConsole(chains.console)
        return len(list(chains.run([Stage("sample", 100_000)], 0))), chains.console.monitors_set

    slices, monitors_set = jags_worker().call(in_the_worker)
    assert slices > 3
    assert monitors_set == 2


@pytest.mark.parametrize("parts", [False, True])
def test_how_chains_share_processes_changes_no_draw(parts, monkeypatch):
    """Enough is recorded to be fetched in several pieces."""
    model = "model { for (i in 1:400) { x[i] ~ dnorm(m, 1) } y ~ dt(m, 1, 4); m ~ dnorm(0, 1) }"
    call = {"parameters_to_save": "x", "model_file": model, "n_iter": 3000, "n_thin": 1, "seed": 3}
    alone = br.jags({"y": 1}, **call, cores=3)
    monkeypatch.setattr(jags_engine, "cpu_count", lambda: 2)
    monkeypatch.setattr(
        jags_engine._Run, "_is_quicker_apart", lambda self, group, _: parts and len(group.chains) > 1
    )
    shared = br.jags({"y": 1}, **call)
    assert len(shared._paused.groups) == 2 + parts
    assert_identical(alone, shared)
    assert_identical(alone.update(20), shared.update(20))
    assert not np.array_equal(alone.by_chain("x")[1], alone.by_chain("x")[2])


def test_a_logistic_errors_regression_has_its_exact_spread():
    y = 3 + 0.25 * np.random.default_rng(1).logistic(size=40)
    grid = np.linspace(2, 4, 2001)
    weights = np.exp((-4 * (y[:, None] - grid) - 2 * np.logaddexp(0, -4 * (y[:, None] - grid))).sum(axis=0))
    exact = np.sqrt(np.cov(grid, aweights=weights, ddof=0))
    model = """model { for (i in 1:40) { y[i] ~ dlogis(m + b * (i - 20.5), 4) }
      m ~ dnorm(0, 1e-6); b ~ dnorm(0, 1e10) }"""
    call = {"y": y}, None, "m", model
    assert br.jags(*call, seed=1)["m"].std() == pytest.approx(exact, rel=0.06)
    as_in_r = br.jags(*call, seed=1, jags_module=["glm"])
    assert as_in_r["m"].std() > 1.5 * exact
    assert "glm module" in as_in_r.notes[0]
