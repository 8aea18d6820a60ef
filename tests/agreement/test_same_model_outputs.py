"""`same_model` where a few draws show nothing: random outputs, thresholds, rare states and narrow spikes."""

import numpy as np
import pytest

import bridge as br
from bridge.agreement.thresholds import has_thresholds
from bridge.engines.stan_text import random_quantities

pytestmark = pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")

ARMS = {"r": [30, 18], "n": [100, 100]}
SHORT = {"n_chains": 1, "n_iter": 400, "n_thin": 1}


def on_jags(lines, monitored, data=None, seed=1):
    model = f"model {{ for (i in 1:2) {{ r[i] ~ dbin(p[i], n[i]); p[i] ~ dbeta(1, 1) }}\n{lines} }}"
    return br.jags(ARMS | (data or {}), None, monitored, model, seed=seed, **SHORT)


def on_stan(lines):
    code = f"""data {{ array[2] int r, n; }} parameters {{ vector<lower=0, upper=1>[2] p; }}
    model {{ r ~ binomial(n, p); }} generated quantities {{ {lines} }}"""
    return br.stan(code, ARMS, chains=1, iter=400, seed=2)


@pytest.fixture(scope="module")
def with_utility():
    return on_jags("u ~ dbeta(8, 2); qaly <- u * (1 - p[1])", ["u", "qaly"])


def test_random_outputs_agree_however_they_are_drawn(with_utility):
    found = br.same_model(with_utility, on_stan("real u = 1 - beta_rng(2, 8); real qaly = u - u * p[1];"))
    assert (found.verdict, sorted(found.random_nodes)) == ("agree", ["qaly", "u"])
    assert found.detectable_shift < 0.1
    assert "Compared by distribution" in str(found)


@pytest.mark.parametrize(
    ("u", "qaly", "nodes", "cause"),
    [
        ("beta_rng(8, 2.3)", "u * (1 - p[1])", ["qaly", "u"], "distribution"),
        ("beta_rng(12, 3)", "u * (1 - p[1])", ["qaly", "u"], "distribution"),
        ("beta_rng(8, 2)", "0.8 * (1 - p[1])", ["qaly"], "distribution"),
        ("beta_rng(8, 2)", "beta_rng(8, 2) * (1 - p[1])", ["qaly", "u"], "dependence"),
    ],
    ids=["mean", "spread", "noise left out", "noise drawn twice"],
)
def test_other_random_outputs_differ_by_name(with_utility, u, qaly, nodes, cause):
    found = br.same_model(with_utility, on_stan(f"real u = {u}; real qaly = {qaly};"))
    assert (found.verdict, sorted(found.nodes)) == ("differ", nodes)
    assert cause in found.reason


@pytest.mark.parametrize(
    ("shift", "cell", "nodes"),
    [(0, 0, []), (0.1, 0, ["cost"]), (0, 0.2, ["y"])],
    ids=["equal", "a scalar", "one cell"],
)
def test_a_large_prediction_hides_no_change(shift, cell, nodes):
    lines = """array[600] real y = normal_rng(rep_vector(p[1], 600), 1); y[77] += {};
    real cost = normal_rng(p[2] + {}, 1);"""
    found = br.same_model(on_stan(lines.format(0, 0)), on_stan(lines.format(cell, shift)))
    assert (found.verdict, found.nodes) == ("differ" if nodes else "agree", nodes)


def test_an_output_that_cannot_be_drawn_is_inconclusive_by_name():
    found = br.same_model(*(on_stan(f"int k = poisson_rng({rate});") for rate in ("p[1]", "-p[1]")))
    assert found.verdict == "inconclusive"
    assert found.unchecked == ["k"]


def test_a_monitored_node_with_no_counterpart_is_inconclusive_until_it_is_paired():
    a = on_jags("arr <- p[1] - p[2]", ["arr", "p"])
    same, reverse = (on_jags(f"ARR <- {value}", ["ARR", "p"]) for value in ("-p[2] + p[1]", "p[2] - p[1]"))
    found = br.same_model(a, same)
    assert (found.verdict, found.unchecked) == ("inconclusive", ["arr", "ARR"])
    assert br.same_model(a, same, names="p").verdict == "agree"
    verdicts = [br.same_model(a, b, mapping={"arr": "ARR"}).verdict for b in (same, reverse)]
    assert verdicts == ["agree", "differ"]


def test_a_helper_that_only_a_stan_program_records_is_named_but_bars_nothing():
    found = br.same_model(on_jags("", ["p"]), on_stan("real helper = 2 * p[1];"))
    assert (found.verdict, found.ignored) == ("agree", ["helper"])
    assert "Not compared: helper" in str(found)


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        ("step(p[1] - p[2])", "p[1] > p[2]", "agree"),
        ("step(p[1] - p[2])", "p[1] - p[2] > 0.001", "differ"),
        ("step(p[1] - 0.45)", "p[1] > 0.46", "differ"),
        ("min(p[1], 0.42)", "p[1]", "differ"),
    ],
    ids=["equal", "moved a little", "beyond the draws", "a cap left out"],
)
def test_thresholds_are_searched_for(ours, theirs, verdict):
    a, b = on_jags(f"out <- {ours}", ["out", "p"]), on_stan(f"real out = {theirs};")
    found = [br.same_model(a, b, seed=seed) for seed in (1, 2)]
    assert [each.verdict for each in found] == [verdict] * 2
    assert verdict == "differ" or found[0].threshold_points > 100


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x <- step(a)", True),
        ("real x = a > b ? a : b;", True),
        ("x ~ dnorm(0, 1) T(a, 3)", True),
        ("x <- a * b  # if (a > b)", False),
        ("real<lower=0, upper=1> p; // max(p)", False),
    ],
)
def test_only_models_with_thresholds_pay_for_the_search(text, expected):
    assert has_thresholds(text) == expected


def test_whatever_follows_from_a_draw_is_random():
    code = """generated quantities { real fixed = 2 * mu; real u = uniform_rng(0, 1); real a; real b = 0;
      if (u > 0.5) a = 1; else { b = 2; } real c = b + fixed; }"""
    assert random_quantities(code) == {"u", "a", "b", "c"}


@pytest.mark.parametrize(
    ("lines", "first", "second"),
    [
        ("z ~ dcat(c(0.9, 0.09, 0.009, 0.001)); out <- v[z]", [1, 2, 3, 4], [1, 2, 3, 4e4]),
        ("for (i in 1:3) { z[i] ~ dbern(0.002) }; out <- inprod(z, v)", [1, 2, 3], [1, 2e4, 3]),
        ("z ~ dcat(v); out <- z", [990, 6, 3, 1], [990, 6, 1, 3]),
        ("out ~ dpois(100) T(, v)", 140, 150),
    ],
    ids=["a cost", "one patient", "a probability", "the limit of a count"],
)
def test_a_rare_state_is_visited(lines, first, second):
    a, same, other = (
        on_jags(lines, ["out"], {"v": v}, seed) for seed, v in enumerate((first, first, second), 1)
    )
    assert [br.same_model(a, b).verdict for b in (same, other)] == ["agree", "differ"]


def test_a_bound_differs_though_the_data_rule_it_out_near_the_posterior():
    model = """model { logit(m) <- b; k <- m * (1 - m) / s^2 - 1; b ~ dnorm(0, 0.1); s ~ dunif(0, top)
      for (i in 1:8) { q[i] ~ dbeta(m * k, (1 - m) * k) } }"""
    data, inits = {"q": np.linspace(0.82, 0.95, 8)}, {"b": 2, "s": 0.05}
    fits = (br.jags(data | {"top": top}, inits, ["b", "s"], model, seed=1, **SHORT) for top in (0.5, 0.45))
    assert br.same_model(*fits).reason == "The bounds of s differ: only a allows 0.45000005."


def test_a_uniform_prior_differs_though_it_ends_far_from_the_posterior():
    model = "model { for (i in 1:60) { y[i] ~ dnorm(0, 1 / s^2) }; s ~ dunif(0, top) }"
    a, same, other = (
        br.jags({"y": np.linspace(-2, 2, 60), "top": top}, None, "s", model, seed=seed, **SHORT)
        for seed, top in enumerate((100, 100, 90), 1)
    )
    assert br.same_model(a, same).verdict == "agree"
    assert br.same_model(a, other).parameters == ["s"]


def test_a_wider_point_that_jags_cannot_compile_is_passed_over():
    """Where tau is negative its root is NaN, which JAGS's compiler confuses with the index."""
    model = """model { for (i in 1:4) { y[i] ~ dnorm(b[j[i]], tau); j[i] <- 1 + step(i - 2.5 - cut) }
      b[1] ~ dnorm(0, 1); b[2] ~ dnorm(0, 1); tau ~ dexp(1); cut ~ dunif(-2, 2)
      sigma <- 0.7 * 1 / sqrt(tau) + 0.3 * 1 / sqrt(tau) }"""
    fits = (
        br.jags({"y": [-1.5, -0.5, 0.4, 1.2]}, None, "sigma", model, seed=seed, **SHORT) for seed in (1, 2)
    )
    assert br.same_model(*fits).verdict == "agree"


def test_a_moved_censoring_time_differs():
    model = """model { for (i in 1:4) { late[i] ~ dinterval(t[i], end[i]); t[i] ~ dweib(1.2, rate) }
      rate ~ dgamma(1, 1) }"""
    data = {"t": [30, 80, None, None], "late": [0, 0, 1, 1]}
    inits = {"t": [None, None, 50, 50]}
    a, same, other = (
        br.jags(data | {"end": [99, 99, 10, end]}, inits, "rate", model, seed=seed, **SHORT)
        for seed, end in enumerate((5, 5, 5.01), 1)
    )
    assert [br.same_model(a, b).verdict for b in (same, other)] == ["agree", "differ"]


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        ("0.01 * p[1]", "0.02 * p[1]", "differ"),
        ("0.01 * p[1]", "p[1] / 100", "agree"),
        ("1.0E13 * (p[1] + 3 * p[2] - p[1] - 3 * p[2])", "0", "agree"),
    ],
    ids=["other", "equal", "zero but for rounding"],
)
def test_a_small_cell_is_judged_on_its_own_scale(ours, theirs, verdict):
    a = on_jags(f"out[1] <- 1.0E9 * p[2]; out[2] <- {ours}", ["out", "p"])
    assert br.same_model(a, on_stan(f"vector[2] out = [1e9 * p[2], {theirs}]';")).verdict == verdict


HURDLE = """model { for (i in 1:4) { z[i] ~ dbern(p); c[i] ~ dlnorm(m[z[i] + 1], t[z[i] + 1])
    ll[i] <- logdensity.lnorm(c[i], m[z[i] + 1], t[z[i] + 1]) }
  m[1] ~ dnorm(0, 1); m[2] <- log(1.0E-7); t[1] <- 1; t[2] <- 1 / (s * s); p ~ dbeta(1, 1) }"""


@pytest.mark.parametrize("sd", [1e-7, 1e-15])
def test_a_narrow_spike_neither_feigns_a_difference_nor_hides_one(sd):
    data = {"c": [2, 3, 1e-7, np.nan], "z": [0, 0, 1, np.nan], "s": sd}

    def fit(model, engine):
        return br.jags(data, None, ["m", "p"], model, engine=engine, seed=1, **SHORT)

    translated = fit(HURDLE, "stan")
    changed = [HURDLE.replace("dnorm(0, 1)", "dnorm(0, 1.1)"), HURDLE.replace("dbeta(1, 1)", "dbeta(1.1, 1)")]
    for seed in (1, 2, 3):
        found = [br.same_model(fit(model, "jags"), translated, seed=seed) for model in (HURDLE, *changed)]
        assert [each.verdict for each in found] == ["agree", "differ", "differ"]
