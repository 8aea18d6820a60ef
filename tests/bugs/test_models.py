"""Whole models on Stan: the language as people write it, seeded random models, and what is refused."""

import random

import numpy as np
import pytest
from scipy import stats

import bridge as br
from bridge.bugs import densities
from bridge.bugs.distributions import DISTRIBUTIONS
from bridge.bugs.text import read_model
from bridge.engines.jags_density import JagsDensity

pytestmark = pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")
NA = np.nan
Y = [1.2, -0.4, NA, 2.9, 3.3, 0.1, 3.8, NA]
X = [0.5, NA, -1, 0.2, 1.4, NA, 0.9, -0.3]
PRIOR = "mu ~ dnorm(0, 0.1); s ~ dunif(0.3, 3);"

MODELS = {
    "missing outcomes and covariates": (
        f"{PRIOR} b ~ dnorm(0, 1); for (i in 1:8) {{ y[i] ~ dnorm(mu + b * x[i], s^-2); x[i] ~ dnorm(0, 1) }}",
        {"y": Y, "x": X},
        ["mu", "b", "x", "y"],
    ),
    "mixture": (
        """for (i in 1:8) { y[i] ~ dnorm(m[z[i]], 2); z[i] ~ dcat(w) }
        w ~ ddirch(c(2, 2)); m[1] ~ dnorm(0, 1); m[2] ~ dnorm(3, 1) T(m[1], ); share <- mean(z) - 1""",
        {"y": Y, "z": [1, *[NA] * 7]},
        ["m", "z", "w", "share"],
    ),
    "zero inflation": (
        "for (i in 1:6) { y[i] ~ dpois(z[i] * rate + 1e-9); z[i] ~ dbern(q) } rate ~ dgamma(2, 1); q ~ dbeta(2, 2)",
        {"y": [0, 0, 3, 1, 0, 4]},
        ["rate", "q", "z"],
    ),
    "cases beside shared cells": (
        """for (i in 1:3) { z[i] ~ dbern(0.4); w[i, 1] <- exp(mu); w[i, 2] <- 1 + z[i] * s; w[i, 3] <- 2
        y[i] ~ dcat(w[i, ]) }"""
        + PRIOR,
        {"y": [1, 2, 3]},
        ["mu", "s", "z"],
    ),
    "censoring": (
        """for (i in 1:6) { c[i] ~ dinterval(t[i], cut[i, ]); t[i] ~ dweib(r, rate) }
        r ~ dgamma(4, 3); rate ~ dgamma(2, 2); longest <- max(t)""",
        {"c": [1, 2, 0, 1, 2, NA], "t": [1.1, NA, NA, NA, 3, NA], "cut": [[0.5, 2]] * 6},
        ["r", "rate", "t", "c", "longest"],
    ),
    "a censored covariate": (
        f"{PRIOR} for (i in 1:3) {{ c[i] ~ dinterval(x[i], limit[i]); x[i] ~ dnorm(mu, 1); y[i] ~ dnorm(x[i], s) }}",
        {"c": [0, 1, 1], "limit": [0, 1, 2], "y": [-1, 2, 2]},
        ["mu", "x"],
    ),
    "random cuts": (
        """for (i in 1:5) { y[i] ~ dinterval(z[i], cut); z[i] ~ dnorm(0, 1) }
        cut[1] ~ dnorm(-1, 1) T(, 0); cut[2] ~ dnorm(1, 1) T(0, )""",
        {"y": [0, 1, 1, 2, 1]},
        ["cut"],
    ),
    "rounding": (
        f"{PRIOR} for (i in 1:3) {{ y[i] ~ dround(t[i], 0); t[i] ~ dnorm(mu, s) }}",
        {"y": [1, 2, 2]},
        ["mu", "t"],
    ),
    "zeros and ones tricks": (
        PRIOR
        + """for (i in 1:3) { zeros[i] ~ dpois(20 + log(s) + (y[i] - mu)^2 / (2 * s^2))
                             ones[i] ~ dbern(dnorm(y[i], mu, 1) / 10) }""",
        {"y": [0.3, 1, 2], "zeros": [0] * 3, "ones": [1] * 3},
        ["mu", "s"],
    ),
    "Markov trace": (
        """for (j in 1:2) { r[j, 1:3] ~ dmulti(P[j, ], n[j]); P[j, 1:3] ~ ddirch(prior[j, ]) }
        P[3, 1] <- 0; P[3, 2] <- 0; P[3, 3] <- 1; state[1, 1:3] <- c(1, 0, 0)
        for (t in 2:6) { for (k in 1:3) { state[t, k] <- inprod(state[t - 1, ], P[, k]) } }
        for (t in 1:6) { years[t] <- sum(state[1:t, 1:2]) / 1.035^t }""",
        {"r": [[20, 7, 3], [0, 9, 4]], "n": [30, 13], "prior": [[1, 1, 1], [0, 1, 1]]},
        ["P", "years", "state"],
    ),
    "multi-arm correction": (
        """for (i in 1:3) { w[i, 1] <- 0; delta[i, 1] <- 0
          for (k in 2:na[i]) { y[i, k] ~ dnorm(delta[i, k], 4); delta[i, k] ~ dnorm(md[i, k], tau * 2 * (k - 1) / k)
            md[i, k] <- d[t[i, k]] - d[t[i, 1]] + sw[i, k]; w[i, k] <- delta[i, k] - d[t[i, k]] + d[t[i, 1]]
            sw[i, k] <- sum(w[i, 1:(k - 1)]) / (k - 1) } }
        d[1] <- 0; for (k in 2:4) { d[k] ~ dnorm(0, 0.25) }; sd ~ dunif(0, 1); tau <- pow(sd, -2)
        rk <- rank(d)""",
        {
            "na": [2, 4, 3],
            "t": [[1, 2, NA, NA], [1, 2, 3, 4], [2, 3, 4, NA]],
            "y": [[NA, 1, NA, NA], [NA, 0.5, 1, 2], [NA, 0, 1, NA]],
        },
        ["d", "sd", "delta", "rk"],
    ),
    "autoregression": (
        f"{PRIOR} x[1] ~ dnorm(mu, 1); for (t in 2:8) {{ x[t] ~ dnorm(0.5 * x[t - 1], s^-2) }}"
        " for (t in 1:8) { y[t] ~ dnorm(x[t], 1) }",
        {"y": Y},
        ["x", "s"],
    ),
    "names that Stan reserves": (
        "lower ~ dnorm(0, 1); real.x ~ dunif(lower, lower + 1); real_x <- 2 * real.x;"
        " target ~ dnorm(real_x + row, 1); row ~ dexp(1)",
        {"target": 1},
        ["lower", "real.x", "real_x", "row"],
    ),
    "discrete predictions": (
        "rate ~ dgamma(2, 1); y ~ dpois(rate); n ~ dpois(rate); k ~ dbin(0.5, n); g ~ dcat(c(1, 2));"
        " cost <- price[g] * k",
        {"y": 4, "price": [10, 30]},
        ["n", "k", "cost"],
    ),
}
STARTS = {
    "mixture": {"m": [0, 3]},
    "censoring": {"t": [NA, 3, 0.2, 1, NA, NA]},
    "a censored covariate": {"x": [-1, 2, 3]},
    "random cuts": {"z": [-2, 0, 0, 2, 0], "cut": [-1, 1]},
    "rounding": {"t": [1, 2, 2]},
}


@pytest.mark.parametrize("name", MODELS)
def test_same_model_and_same_posterior_as_jags(name):
    body, data, nodes = MODELS[name]
    call = (data, STARTS.get(name), nodes, f"model {{\n{body}\n}}")
    ours, theirs = (
        br.jags(*call, engine="stan", seed=1, n_iter=8000),
        br.jags(*call, seed=1, n_iter=60_000, n_thin=2),
    )
    assert br.same_model(theirs, ours).verdict == "agree"
    assert ours.columns().names == theirs.columns().names
    assert br.compare(theirs, ours, margin=0.3).verdict == "agree"


OF_GROUPS = ["dnorm(0, t)", "dt(b[1], t, 5)", "dunif(-t, t)", "dnorm(u[j - 1], t)"]


def random_model(seed):
    rng, values = random.Random(seed), np.random.default_rng(seed)
    n, groups = rng.randint(4, 12), rng.randint(2, 4)
    terms = [
        "b[1] * x[i]",
        "u[g[i]]",
        "b[2] * step(x[i])",
        "inprod(X[i, ], b)",
        "mean(u[1:g[i]])",
        "k[i] * b[1]",
        "b[2] / (1 + s)",
        "sin(b[1] * x[i])",
    ]
    predictor = " + ".join(rng.sample(terms, rng.randint(1, 4)))
    link, likelihood, y = rng.choice(
        [
            ("m[i]", "dnorm(m[i], 1 / s^2)", values.normal(size=n)),
            ("m[i]", "dt(m[i], s, 4) T(-4, )", values.normal(size=n)),
            ("log(m[i])", "dpois(m[i])", values.poisson(2, n)),
            ("log(m[i])", "dgamma(s, s / m[i])", values.gamma(2, size=n)),
            ("logit(m[i])", "dbin(m[i], 5)", values.binomial(5, 0.4, n)),
            ("probit(m[i])", "dbern(m[i])", values.binomial(1, 0.4, n)),
            ("logit(m[i])", "dbeta(m[i] * s, (1 - m[i]) * s)", values.beta(2, 2, n)),
        ]
    )
    statements = [
        f"for (i in 1:n) {{ y[i] ~ {likelihood} }}",
        f"for (i in 1:n) {{ {link} <- ({predictor}) / 4 }}",
        "for (i in 1:n) { k[i] ~ dbern(0.3) }",
        f"for (j in 2:{groups}) {{ u[j] ~ {rng.choice(OF_GROUPS)} }}",
        "u[1] <- 0",
        rng.choice(
            ["for (j in 1:2) { b[j] ~ dnorm(0, 1) }", "b[1] ~ dnorm(0, 1); b[2] ~ dnorm(0, 1) T(b[1], )"]
        ),
        *(
            f"{name} ~ {rng.choice(['dgamma(6, 3)', 'dunif(1, 3)', 'dlnorm(1, 9)', 'dnorm(2, 4) T(1, )'])}"
            for name in "st"
        ),
        "total <- sum(m) + sum(y)",
    ]
    rng.shuffle(statements)
    data = {
        "n": n,
        "x": values.normal(size=n),
        "X": values.normal(size=(n, 2)),
        "g": values.integers(1, groups + 1, n),
    }
    data |= {
        "y": np.where(values.random(n) < 0.2, NA, y),
        "k": np.where(values.random(n) < 0.4, NA, values.integers(0, 2, n)),
    }
    return "model {\n" + "\n".join(statements) + "\n}", data


@pytest.mark.parametrize("seed", range(40))
def test_random_models(seed):
    text, data = random_model(seed)
    ours, theirs = (
        br.jags(data, None, ["b", "total"], text, engine=e, seed=seed, n_iter=60, n_chains=1)
        for e in ("stan", "jags")
    )
    comparison = br.same_model(theirs, ours, points=6)
    assert comparison.verdict == "agree", comparison
    assert "total" in comparison.compared_nodes


def test_var_and_data_blocks_and_a_closed_form():
    text = """var y[n], p[2]; data { for (i in 1:n) { y[i] <- step(x[i]) } }
    model { p[] ~ ddirch(c(2, 3)); for (i in 1:n) { y[i] ~ dbern(p[1]) } }"""
    fit = br.jags(
        {"n": 5, "x": [1, -1, 2, 3, -2]}, None, "p[1]", text, engine="stan", seed=1, n_iter=6000, n_thin=3
    )
    assert fit.posterior["p"].shape == (4, 1000, 2)
    assert stats.kstest(fit["p[1]"], stats.beta(5, 5).cdf).pvalue > 1e-3


def test_the_program_does_not_grow_with_the_data():
    text = """model { for (i in 1:n) { y[i] ~ dnorm(level[i] + m[z[i]], 1); z[i] ~ dcat(c(1, 1)); e[i] ~ dnorm(0, t) }
      for (i in 2:n) { level[i] <- 0.5 * level[i - 1] + mean(e[1:i]) } level[1] <- e[1]
      t ~ dgamma(1, 1); m[1] <- 0; m[2] ~ dnorm(0, 1) }"""
    rng = np.random.default_rng(1)
    small, large = (
        br.translate(text, {"n": n, "y": np.where(np.arange(n) % 4, rng.normal(size=n), NA)}).code
        for n in (20, 200)
    )
    assert small.partition("parameters {")[2].count("\n") == large.partition("parameters {")[2].count("\n")
    assert len(large) < 1.05 * len(small)
    assert "// line 2: level[i] <- 0.5 * level[i - 1] + mean(e[1:i])" in small


def test_a_saved_fit_keeps_its_program(tmp_path):
    body, data, nodes = MODELS["censoring"]
    fit = br.jags(data, None, nodes[:2], f"model {{ {body} }}", engine="stan", seed=1)
    fit.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert (loaded.stancode(), loaded.DIC) == (fit.stancode(), fit.DIC)
    assert br.same_model(fit, loaded).verdict == "agree"


def test_cmdstan_runs_the_same_program():
    body, data, nodes = MODELS["mixture"]
    text = (
        f"model {{ {body} \n c ~ dinterval(t, 1); t ~ dgamma(2, exp(m[1])); n ~ dpois(2); k ~ dbin(0.5, n) }}"
    )
    first, second = (
        br.jags(data | {"c": 1}, None, [*nodes, "t", "k"], text, engine=e, seed=1, n_iter=8000)
        for e in ("stan", "cmdstan")
    )
    assert second.engine == "cmdstan"
    assert br.compare(first, second, margin=0.25).verdict == "agree"


def test_strong_data_are_centred_and_weak_data_are_not():
    text = """model { for (j in 1:12) { y[j] ~ dnorm(u[j], precision); u[j] ~ dnorm(mu, s^-2) }
      mu ~ dnorm(0, 0.01); s ~ dunif(0, 5) }"""
    y = np.random.default_rng(2).normal(size=12)
    fits = [
        br.jags({"y": y, "precision": precision}, None, "s", text, engine="stan", seed=1)
        for precision in (400, 1)
    ]
    assert [fit.settings["centred"] for fit in fits] == [["u"], []]
    assert not fits[0].problems()


def test_a_wrong_translation_is_withheld(monkeypatch):
    wrong = vars(DISTRIBUTIONS["dlogis"]) | {"to_stan": lambda location, rate: (location, rate)}
    monkeypatch.setitem(DISTRIBUTIONS, "dlogis", densities.Distribution(**wrong))
    with pytest.raises(br.EngineError, match="does not match JAGS"):
        br.jags({"y": 1}, None, "m", "model { y ~ dlogis(m, 3); m ~ dnorm(0, 1) }", engine="stan")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("n ~ dpois(3)\ny ~ dnorm(n, 1)", "line 2.*no discrete parameters"),
        ("n ~ dbern(0.5); m ~ dbern(0.5)\ny ~ dnorm(n + m, 1)", "line 3.*one at a time"),
        ("n ~ dnorm(0, 1); m ~ dnorm(0, 1)\ny ~ dsum(n, m)", "line 3.*constraint"),
        ("n ~ dunif(1, 2)\ny ~ dnorm(qgamma(0.5, n, 1), 1)", "line 3.*quantile of dgamma"),
    ],
)
def test_refusals_give_line_and_reason_and_jags_still_runs(body, reason):
    text = f"model {{\n{body}\n}}"
    with pytest.raises(br.UnsupportedError, match=reason):
        br.translate(text, {"y": 1})
    assert br.jags({"y": 1}, {"n": 1, "m": 0} if "m ~" in body else None, "n", text, n_iter=100).n_draws == 50


@pytest.mark.parametrize(
    ("body", "data", "message"),
    [
        ("for (i in 1:2) { y[i] ~ dbeta(m, 1) }", {"y": [0.5, 0]}, r"y\[2\] is 0.*hurdle"),
        ("for (i in 1:3) { y[i] ~ dnorm(m, 1) }", {"y": [1, 2]}, "3 is no index"),
        ("for (i in 1:2) { y[i] ~ dnorm(m * x[i], 1) }", {"y": [1, 2], "x": [1, NA]}, r"x\[2\] is missing"),
        ("for (i in 1:2) { y ~ dnorm(m, 1) }", {"y": 1}, "more than once"),
        ("a <- b + m; b <- a", {}, "depends on itself"),
        ("y ~ dnrom(m, 1)", {"y": 1}, "Did you mean 'dnorm'"),
        ("for (i in 1:1e9) { y[i] ~ dnorm(m, 1) }", {}, "past the limit"),
    ],
)
def test_bad_input_names_the_cause(body, data, message):
    with pytest.raises(br.InputError, match=message):
        br.translate(f"model {{ m ~ dunif(0, 1); {body} }}", data)


@pytest.mark.parametrize("rows", [3, 12_000])
def test_jags_gives_each_points_density_and_objects_to_a_forgotten_parameter(rows):
    source = read_model(
        "model { for (i in 1:length(y)) { y[i] ~ dnorm(a + b, 1) } a ~ dnorm(0, 1); b ~ dnorm(0, 1) }"
    )
    y, places = np.linspace(-1, 2, rows), (0.1, 0.5, 0.9)
    density = JagsDensity(source, {"y": y})
    found = density.evaluate_all([{"a": np.array(a), "b": np.array(0.0)} for a in places])
    expected = [stats.norm.logpdf([*(y - a), a, 0]).sum() for a in places]
    assert [evaluation.log_density for evaluation in found] == pytest.approx(expected, rel=1e-12)
    density.free = {"a": np.True_}
    with pytest.raises(br.EngineError, match="also takes b"):
        density.evaluate({"a": np.array(0.1)})
