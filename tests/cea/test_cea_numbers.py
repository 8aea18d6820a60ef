"""The fast curves against the plain loop, and the estimates against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import binom, norm

import bridge as br
from bridge.engines import r


def generated(seed):
    """Coarse values make ties; tenths make near ties, as they are not exact in binary."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(8, 60), rng.integers(2, 7)
    step = rng.choice([1, 0.1, 0.25, 1e-7])
    eff = (rng.normal(0, 1, shape) / step).round() * step
    cost = (rng.normal(0, 2, shape) / step).round() * step * rng.choice([1, 1000])
    k = np.unique(rng.integers(0, 40, 30)) * rng.choice([0.1, 1, 250])
    return eff, cost, k, int(rng.integers(shape[1]))


@pytest.mark.parametrize("seeds", np.arange(400).reshape(4, -1))
def test_curves_equal_the_plain_loop(seeds):
    for eff, cost, k, ref in map(generated, seeds):
        cea = br.bcea(eff, cost, ref=ref + 1, k=k)
        benefit = k[:, None, None] * eff - cost
        top = benefit.max(axis=2, keepdims=True)
        first = benefit.argmax(axis=2)[..., None] == np.arange(eff.shape[1])
        shared = (benefit == top) / (benefit == top).sum(axis=2, keepdims=True)
        gain = np.delete(k[:, None, None] * (eff[:, [ref]] - eff) - (cost[:, [ref]] - cost), ref, axis=2)
        rounding = 1e-12 * np.abs(benefit).max()
        np.testing.assert_array_equal(np.asarray(cea.multi_ce()), first.mean(axis=1))
        np.testing.assert_array_equal(np.asarray(cea.ceac), (gain > 0).mean(axis=1))
        np.testing.assert_allclose(np.asarray(cea.multi_ce("share")), shared.mean(axis=1), atol=1e-7)
        np.testing.assert_allclose(np.asarray(cea.expected_loss), (top - benefit).mean(axis=1), atol=rounding)


def test_eib_band_equals_plain_quantiles_on_many_draws():
    rng = np.random.default_rng(1)
    cea = br.bcea(rng.standard_t(3, (5000, 2)), rng.gamma(1, 9000, (5000, 2)))
    gain = cea.k[:, None] * cea.delta_e[cea.comparisons[0]] - cea.delta_c[cea.comparisons[0]]
    limits = [np.asarray(side).ravel() for side in cea.eib_interval(0.9)]
    np.testing.assert_allclose(limits, np.quantile(gain, [0.05, 0.95], axis=1), rtol=1e-10)


def increments(delta_e, delta_c, **options):
    zero = np.zeros_like(delta_e)
    return br.bcea(np.c_[delta_e, zero], np.c_[delta_c + zero, zero], interventions=["new", "old"], **options)


def test_monte_carlo_errors_match_the_spread_over_repeated_chains():
    rng, values, errors = np.random.default_rng(2), [], []
    for _ in range(150):
        noise = lfilter([0.6], [1, -0.8], rng.normal(size=(2, 2, 1100, 2)), axis=2)[:, :, 100:]
        nodes = {"mu_e": [1.0, 0.5] + 0.2 * noise[0], "mu_c": [12e3, 1e3] + 2e3 * noise[1]}
        summary = br.Result(posterior=nodes).cea().summary(20_000)
        row = summary.comparisons.iloc[0]
        values.append([*row[["ICER", "EIB", "CEAC"]], summary.evpi])
        errors.append([*row[["ICER_mcse", "EIB_mcse", "CEAC_mcse"]], summary.evpi_mcse])
    np.testing.assert_allclose(np.mean(errors, axis=0), np.std(values, axis=0), rtol=0.2)


def test_risk_aversion_stays_right_where_utilities_underflow():
    z = norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    eff, cost = np.c_[100.01 + 0.01 * z, 100 + 0 * z], np.zeros((len(z), 2))
    cea = br.bcea(eff, cost, interventions=["risky", "safe"], k=[20_000])
    # A normal net benefit's certainty equivalent is its mean less r times half its variance.
    assert cea.risk_aversion(0.002).certainty_equivalent["risky"] == pytest.approx(2_000_200 - 40, abs=0.1)
    assert [cea.risk_aversion(r).best[0] for r in (0, 1e-300, 0.002, 0.012)] == ["risky"] * 3 + ["safe"]
    assert cea.risk_aversion(1e-300).eib["risky vs safe"] == pytest.approx(200)


def test_population_evpi_discounts_from_the_second_year():
    cea = increments(np.array([1.0, -1.0]), 0, k=[100])
    assert cea.population_evpi(1000, 3, 0.05) == pytest.approx(50 * 1000 * (1 + 1 / 1.05 + 1 / 1.05**2))
    with pytest.raises(br.InputError, match="proportion"):
        cea.population_evpi(1000, 3, 3.5)


def normal_loss(mean, sd):
    return sd * norm.pdf(mean / sd) - abs(mean) * norm.cdf(-abs(mean) / sd)


def test_evppi_is_unbiased_with_an_honest_standard_error():
    rng, values, errors = np.random.default_rng(3), [], []
    for _ in range(40):
        a, b = rng.normal(size=(2, 1000))
        found = increments(0.05 + 0.04 * a + 0.06 * b, 900, k=[20_000]).evppi("a", {"a": a})
        values.append(found.value[0])
        errors.append(found.se[0])
    assert np.mean(values) == pytest.approx(normal_loss(100, 800), abs=3 * np.std(values) / np.sqrt(40))
    assert np.mean(errors) == pytest.approx(np.std(values), rel=0.3)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a"], lambda p: p.a**2 - 1),
        (["skewed"], lambda p: 0.3 * (p.skewed - np.exp(0.5))),
        (["flag"], lambda p: p.flag - 0.3),
        (["a", "b"], lambda p: p.a * p.b),
        (["a", "b", "flag"], lambda p: np.sin(p.a) + p.b * p.flag),
        (["a", "b", "c", "d"], lambda p: p.a * p.b + p.c**2 - 1 + p.d),
        (["a", "b", "c", "d", "flag", "skewed"], lambda p: p.a * p.b + np.cos(p.c) - p.flag),
    ],
)
def test_evppi_recovers_curves_and_interactions(names, expected):
    rng = np.random.default_rng(4)
    inputs = pd.DataFrame(rng.normal(size=(8000, 4)), columns=list("abcd"))
    inputs = inputs.assign(flag=rng.random(8000) < 0.3, skewed=rng.lognormal(size=8000))
    signal = expected(inputs).to_numpy(float)
    found = increments(signal + rng.normal(size=8000), 0, k=[1]).evppi(names, inputs)
    truth = np.maximum(signal, 0).mean() - max(signal.mean(), 0)
    assert abs(found.value[0] - truth) < 3 * found.se[0] < 0.3 * truth


def test_evsi_matches_the_conjugate_answers():
    rng = np.random.default_rng(5)
    theta, p = rng.normal(0.1, 1, 20_000), rng.beta(1, 1, 20_000)
    normal = increments(theta, 0, k=[1]).evsi("normal", 4, "theta", {"theta": theta}, sd=2)
    assert normal.value[0] == pytest.approx(normal_loss(0.1, np.sqrt(0.5)), abs=3 * normal.se[0])
    # Under a flat prior, each count of 0 to 5 is equally likely.
    exact = np.maximum((np.arange(6) + 1) / 7 - 0.55, 0).mean()
    cea = increments(p, 0.55, k=[1])
    for study in ("binary", lambda table, n, rng: binom.rvs(n, table["p"], random_state=rng)):
        found = cea.evsi(study, 5, "p", {"p": p})
        assert found.at(1) == pytest.approx(exact, abs=3 * found.se[0])
    with pytest.raises(br.InputError, match="probabilities, which theta"):
        cea.evsi("binary", 5, "theta", {"theta": theta})


def test_parameters_are_paired_with_draws_by_their_ids():
    a = np.random.default_rng(6).normal(size=300)
    table = pd.DataFrame({"sim": range(300), "qaly_A": a, "qaly_B": 0, "cost_A": 0, "cost_B": 0, "a": a})
    cea = br.bcea(table, k=[1])
    assert cea.evppi("a", table.iloc[::-1]).value == pytest.approx(cea.evi, rel=1e-3)
    assert cea.info_rank()["share"].to_dict() == pytest.approx({"a": 1}, rel=1e-3)


def test_the_r_engine_gives_bcea_or_says_how_to_add_it():
    eff, cost, k, ref = generated(7)
    if not r.has_package("BCEA"):
        with pytest.raises(br.MissingEngineError, match="BCEA"):
            br.bcea(eff, cost, engine="r")
        return
    ours, theirs = (br.bcea(eff, cost, ref=ref + 1, k=k, engine=engine) for engine in ("numpy", "r"))
    pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame(), atol=1e-9)
    assert "BCEA" in str(theirs.summary(12.34))
