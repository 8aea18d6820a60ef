"""`same_model` on the shipped pairs, and on the slips that it must catch."""

import re

import numpy as np
import pytest

import bridge as br

pytestmark = pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")

DATA = {"n": 5, "y": [1.2, 0.3, 2.2, 1.9, 0.8], "c": [3.0, 1.1, 2.5, 0.7, 4.2]}
JAGS = """model {
  for (i in 1:n) { y[i] ~ dnorm(mu, tau.y); c[i] ~ dgamma(2, rate) }
  mu ~ dnorm(0, 0.01); tau.y ~ dunif(0, 100); rate ~ dexp(1)
  benefit <- 20000 * mu - 2 / rate; y.new ~ dnorm(mu, tau.y)
}"""
STAN = """data { int n; vector[n] y; vector[n] c; }
parameters { real mu; real<lower=0, upper=100> tau_y; real<lower=0> rate; }
model { y ~ normal(mu, inv_sqrt(tau_y)); c ~ gamma(2, rate); mu ~ normal(0, 10); rate ~ exponential(1); }
generated quantities { real benefit = 20000 * mu - 2 / rate; real y_new = normal_rng(mu, inv_sqrt(tau_y)); }"""


@pytest.fixture(scope="module")
def on_jags():
    return br.jags(DATA, None, "mu", JAGS, seed=1, n_iter=200)


def test_a_hand_written_twin_agrees_though_jags_has_a_prediction(on_jags):
    comparison = br.same_model(on_jags, br.stan(STAN, DATA, seed=1, iter=200))
    assert (comparison.verdict, comparison.compared_nodes) == ("agree", ["benefit"])


@pytest.mark.parametrize(
    ("old", "new", "parameters", "nodes"),
    [
        ("mu, inv_sqrt(tau_y)); c", "mu, tau_y); c", ["mu", "tau.y"], []),
        ("gamma(2, rate)", "gamma(2, 1 / rate)", ["rate"], []),
        ("normal(0, 10)", "normal(0, 11)", ["mu"], []),
        ("upper=100", "upper=1000", ["tau.y"], []),
        ("real mu;", "real<lower=-50> mu;", ["mu"], []),
        ("c ~ gamma", "c[2:n] ~ gamma", ["rate"], []),
        ("20000 * mu", "25000 * mu", [], ["benefit"]),
    ],
    ids=["precision as sd", "rate as scale", "prior", "far bound", "added bound", "dropped row", "threshold"],
)
def test_slips_are_caught_and_named(on_jags, old, new, parameters, nodes):
    assert old in STAN
    comparison = br.same_model(on_jags, br.stan(STAN.replace(old, new), DATA, seed=1, iter=200))
    assert (comparison.verdict, sorted(comparison.parameters), comparison.nodes) == (
        "differ",
        parameters,
        nodes,
    )


def test_other_names_need_a_mapping_and_bare_draws_cannot_be_judged(on_jags):
    renamed = br.stan(re.sub(r"\brate\b", "lambda", STAN), DATA, seed=1, iter=200)
    unmapped = br.same_model(on_jags, renamed)
    assert unmapped.verdict == "inconclusive"
    assert "only a has rate; only b has lambda" in unmapped.reason
    assert br.same_model(on_jags, renamed, mapping={"rate": "lambda"}).verdict == "agree"
    assert br.same_model(on_jags, br.Result(posterior=on_jags.posterior)).verdict == "inconclusive"
    with pytest.raises(TypeError, match="three verdicts"):
        bool(unmapped)


def test_a_mixture_summed_out_by_hand_agrees():
    jags = "model { for (i in 1:5) { y[i] ~ dnorm(z[i] * mu, 1); z[i] ~ dbern(0.3) } mu ~ dnorm(0, 1) }"
    stan = """data { vector[5] y; } parameters { real mu; }
    model { mu ~ std_normal();
      for (i in 1:5) target += log_mix(WEIGHT, normal_lpdf(y[i] | mu, 1), normal_lpdf(y[i] | 0, 1)); }"""
    fit = br.jags({"y": DATA["y"]}, None, "mu", jags, seed=1, n_iter=200)
    verdicts = [
        br.same_model(fit, br.stan(stan.replace("WEIGHT", w), {"y": DATA["y"]}, seed=1, iter=200)).verdict
        for w in ("0.3", "0.7")
    ]
    assert verdicts == ["agree", "differ"]


ARMS = {"events_n": [3, 9], "total_n": [40, 38], "cepd": [1, 0], "effect_mean": 0.1, "effect_sd": 0.5}
PATIENTS = {
    "n": 6,
    "trt": [0, 1] * 3,
    "QALYs": [0.4, 0.7, 0.5, 0.6, 0.55, 0.8],
    "Costs": [300, 900, 500, 700, 420, 1300],
}


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("normal_cea", PATIENTS),
        ("beta_gamma_cea", PATIENTS),
        ("two_arm_binomial", ARMS | {"intercept_mean": -2, "intercept_scale": 1, "intercept_df": 0}),
        ("two_arm_binomial", ARMS | {"intercept_mean": 0, "intercept_scale": 2.5, "intercept_df": 3}),
        (
            "meta_analysis",
            ARMS
            | {
                "n": 2,
                "n_studies": 1,
                "study": [1, 1],
                "baseline_mean": -2,
                "baseline_sd": 1,
                "heterogeneity_scale": 0.5,
            },
        ),
    ],
)
def test_shipped_pairs_and_their_translations_agree(name, data):
    by_hand = br.stan(br.shipped("models_stan", f"{name}.stan"), data, seed=1, iter=100)
    start = {node: by_hand[node][-1] for node in by_hand.density().free}
    for engine in ("jags", "stan"):
        fit = br.jags(
            data,
            start,
            list(start),
            br.shipped("models_jags", f"{name}.jags"),
            engine=engine,
            seed=1,
            n_iter=100,
        )
        assert br.same_model(fit, by_hand).verdict == "agree"


def test_every_shipped_model_is_in_both_languages():
    names = [
        sorted(path.stem for path in br.shipped(folder).iterdir())
        for folder in ("models_jags", "models_stan")
    ]
    np.testing.assert_array_equal(*names)
