"""A translated fit's check against JAGS: planted slips are withheld, and right fits are not."""

import numpy as np
import pytest
from scipy import integrate, stats

import bridge as br
from bridge.bugs.translation import Translation
from bridge.fitting import translated
from bridge.fitting.translation_probes import Search
from bridge.syntax.source import Source

pytestmark = pytest.mark.filterwarnings("ignore::bridge.BridgeWarning")

MEAN = "model { for (i in 1:3) { y[i] ~ dnorm(m, 1) }\n m ~ dnorm(0, 0.01); zero ~ dpois(PENALTY + 1) }"
DATA = {"y": [0.5, 1, 1.5], "zero": 0}
# Each is 0 wherever the faulty translation puts its draws.
SLIPS = {"a wall": "-log(step(1.2 - m))", "a cliff": "200 * step(m - 1.2) * (m - 1.2)"}


def fit_translated_as(monkeypatch, model, mistaken, data, monitors):
    """JAGS is given `model`, and Stan the translation of another."""

    class Mistaken(Translation):
        @classmethod
        def of(cls, source, *arguments):
            slip = Translation.of(Source(mistaken, source.name), *arguments)
            return Translation(source, slip.graph, slip.monitored, slip.deviance, slip.centred)

    monkeypatch.setattr(translated, "Translation", Mistaken)
    return br.jags(data, None, monitors, model, engine="stan", seed=1, n_iter=600)


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize(
    ("silenced", "finder"), [("in_prior", "short JAGS run"), ("in_jags_run", "the prior")]
)
def test_a_region_that_stan_shuts_is_found_from_each_source(monkeypatch, slip, silenced, finder):
    monkeypatch.setattr(Search, silenced, lambda *_: [])
    model = MEAN.replace("0.01", "0.01" if slip == "a wall" else "0.2")
    with pytest.raises(br.EngineError, match=finder):
        fit_translated_as(
            monkeypatch, model.replace("PENALTY", "0 * m"), model.replace("PENALTY", SLIPS[slip]), DATA, "m"
        )


def test_a_wall_where_the_posterior_has_no_mass_withholds_nothing(monkeypatch):
    mistaken = MEAN.replace("PENALTY", "-log(step(9 - m))")
    fit = fit_translated_as(monkeypatch, MEAN.replace("PENALTY", "0 * m"), mistaken, DATA, "m")
    assert fit["m"].mean() == pytest.approx(3 / 3.01, abs=0.08)


def test_only_a_monitored_node_can_withhold_a_fit(monkeypatch):
    model = "model { y ~ dnorm(m, 1); m ~ dnorm(0, 1); twice <- 2 * m }"
    mistaken = model.replace("2 * m", "3 * m")
    assert fit_translated_as(monkeypatch, model, mistaken, {"y": 1}, "m")["m"].mean() == pytest.approx(
        0.5, abs=0.1
    )
    with pytest.raises(br.EngineError, match="twice differs"):
        fit_translated_as(monkeypatch, model, mistaken, {"y": 1}, "twice")


@pytest.mark.parametrize("monitors", [["x"], ["x", "root"]])
def test_an_output_that_is_sometimes_undefined_withholds_nothing(monitors):
    model = """model { y ~ dnorm(x, 1); x ~ dnorm(0, 1)
      for (k in 1:2) { root[k] <- sqrt(x - k + 1); } # an output
      log(both) <- sum(root[]); }"""
    fit = br.jags({"y": 0}, None, monitors, model, engine="stan", seed=1)
    assert fit["x"].std() == pytest.approx(0.5**0.5, rel=0.06)
    assert not any("check" in note for note in fit.notes)


@pytest.mark.parametrize("sd", [1e-7, 1e-12, 1e-15])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_hurdle_written_as_a_narrow_spike_withholds_nothing(sd, seed):
    model = """model { for (i in 1:5) { z[i] ~ dbern(p); u[i] ~ dnorm(m[z[i] + 1], t[z[i] + 1])
        ll[i] <- logdensity.norm(u[i], m[z[i] + 1], t[z[i] + 1]) }
      m[1] ~ dnorm(0, 1); m[2] <- 0.9999; t[1] <- 25; t[2] <- 1 / (s * s); p ~ dbeta(1, 1) }"""
    data = {"u": [0.6, 0.9999, 0.9999, None, None], "z": [0, 1, 1, None, 1], "s": sd}
    fit = br.jags(data, None, ["ll", "p"], model, engine="stan", seed=seed)
    assert fit["p"].mean() == pytest.approx(4 / 6, abs=0.02)


def test_stan_falls_back_on_the_start_of_jags():
    model = "model { m ~ dnorm(1000, 1); one ~ dbern(step(m - 999) * step(1003 - m) * exp(999 - m)) }"
    fit = br.jags({"one": 1}, None, "m", model, engine="stan", seed=1)
    mass, moment = (
        integrate.quad(lambda m, k=k: m**k * stats.norm.pdf(m) * np.exp(-m), -1, 3)[0] for k in (0, 1)
    )
    assert fit["m"].mean() == pytest.approx(1000 + moment / mass, abs=0.08)


def test_a_region_with_no_gradient_gives_no_truncated_posterior():
    model = "model { y ~ dnorm(ifelse(x > 0, root, 0), 1); root <- sqrt(x); x ~ dnorm(0.5, 1) }"
    with pytest.raises(br.EngineError, match="excludes"):
        br.jags({"y": 0}, None, "x", model, engine="stan", seed=1, n_iter=400)


def test_vague_degrees_of_freedom_give_the_exact_posterior():
    y, grid = np.random.default_rng(3).normal(size=40), np.linspace(-5, 60, 2000)
    heights = stats.t.logpdf(y[:, None], np.exp(np.minimum(grid, 15))).sum(axis=0) - grid**2 / 200
    model = "model { for (i in 1:40) { y[i] ~ dt(0, 1, exp(k)) }\n k ~ dnorm(0, 0.01) }"
    fit = br.jags({"y": y}, None, "k", model, engine="stan", seed=1, n_iter=4000)
    assert fit["k"].mean() == pytest.approx(
        np.average(grid, weights=np.exp(heights - heights.max())), abs=0.8
    )


def test_a_probability_that_underflows_withholds_nothing():
    model = """model { for (i in 1:2) { r[i] ~ dbin(p[i], 20); probit(p[i]) <- m[i]; m[i] ~ dnorm(0, 1e-4) }
      log_ratio <- log(p[2] / p[1]) }"""
    fit = br.jags({"r": [5, 0]}, None, ["log_ratio", "m"], model, engine="stan", seed=1)
    assert fit["m[1]"].mean() == pytest.approx(stats.norm.ppf(0.25), abs=0.06)
