"""The EVPPI against known answers: the bank of problems, closed forms, and what must not change it."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from threadpoolctl import threadpool_info, threadpool_limits

import bridge as br
from benchmarks.evppi.problems import PROBLEMS, THRESHOLD, value_of
from bridge.cea.smoothing.fit import Outcomes, Smooth

BANK = {problem.name: problem for problem in PROBLEMS}


def analysis(sample, ref=1):
    return br.bcea(sample.effect, sample.cost, ref=ref, k=[5000, THRESHOLD, 40_000])


def choice(benefit):
    return br.bcea(np.c_[0 * benefit, benefit], np.zeros((len(benefit), 2)), ref=2, k=[1])


@pytest.mark.parametrize(
    "name",
    ["collinear pair", "exact sum", "binary factors", "product among six", "Ishigami", "logistic index"],
)
def test_the_interval_holds_the_value_of_the_true_expectations(name):
    sample = BANK[name].sample(0)
    lower, upper = analysis(sample).evppi(list(sample.inputs), sample.inputs).interval
    truth = value_of(sample.expected)
    assert 0.5 * truth < lower[1] < truth < upper[1] < 1.7 * truth


@pytest.mark.parametrize("name", ["prevention, all", "cohort, all"])
def test_learning_every_parameter_is_worth_the_evpi_and_no_more(name):
    sample = BANK[name].sample(0)
    cea = analysis(sample)
    found = cea.evppi(list(sample.inputs), sample.inputs)
    assert found.value == pytest.approx(cea.evi, abs=0.01 * cea.evi.max())
    assert (found.value <= cea.evi).all()
    assert all(found.at(wtp) <= cea.update(k=wtp).evi[0] for wtp in (7777, 23_456))


def test_irrelevant_parameters_neither_hide_a_curve_nor_add_value():
    alone, among, none = [], [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        inputs = pd.DataFrame(rng.normal(size=(1000, 15))).add_prefix("x")
        cea = choice(inputs["x0"].to_numpy() ** 2 - 1 + rng.normal(0, 5, 1000))
        for found, names in ((alone, ["x0"]), (among, list(inputs)), (none, list(inputs)[1:])):
            found.append(cea.evppi(names, inputs).value[0])
    assert np.mean(alone) == pytest.approx(2 * np.exp(-0.5) / np.sqrt(2 * np.pi), rel=0.25)
    assert np.mean(among) == pytest.approx(np.mean(alone), rel=0.15)
    assert np.mean(none) < 0.1 * np.mean(alone)


def test_the_reference_and_the_units_do_not_matter():
    sample = BANK["cohort, three"].sample(0)
    names = list(sample.inputs)
    expected = analysis(sample).evppi(names, sample.inputs).value
    rescaled = sample.inputs * [1e-200, 1e200, 1] + [0, 0, 1e4]
    found = analysis(sample, ref=3).evppi(names, rescaled).value
    # One step averages over posterior draws, so the two agree to its Monte Carlo error.
    assert found == pytest.approx(expected, abs=1e-3 * expected.max())


def test_a_rare_event_with_a_large_effect_is_found():
    rng = np.random.default_rng(1)
    inputs = pd.DataFrame(rng.normal(size=(2000, 5))).add_prefix("x").assign(event=np.arange(2000) % 400 == 7)
    benefit = 30 * inputs["event"].to_numpy() - 1
    found = choice(benefit + rng.normal(size=2000)).evppi(list(inputs), inputs)
    assert found.value[0] == pytest.approx(29 / 400, rel=0.1)


def test_categories_constants_and_copies():
    rng = np.random.default_rng(2)
    level = rng.integers(4, size=4000)
    inputs = pd.DataFrame({"scenario": np.array(list("abcd"))[level], "code": level, "fixed": 0.1})
    cea = choice(np.array([1.0, -2, 2, -3])[level] + rng.normal(size=4000))
    for names in (["scenario"], ["code"], ["scenario", "code", "fixed"]):
        assert cea.evppi(names, inputs).value[0] == pytest.approx(0.75, rel=0.06)
    assert cea.evppi("fixed", inputs).value[0] == 0


def test_outcomes_that_never_vary_leave_nothing_to_learn():
    found = choice(np.full(100, 0.1)).evppi("a", {"a": np.random.default_rng(3).normal(size=100)})
    assert found.value[0] == found.se[0] == 0


def test_slow_chains_do_not_pass_for_information():
    rng = np.random.default_rng(4)
    benefit, *unrelated = lfilter([1], [1, -0.95], rng.normal(size=(6, 4000)))
    inputs, arms = pd.DataFrame(np.transpose(unrelated)), np.array([0 * benefit, benefit - benefit.mean()])

    def spread(inflation):
        return Smooth(inputs, Outcomes(arms, 0 * arms, inflation)).fitted[1].std()

    assert spread((1 + 0.95) / (1 - 0.95)) < 0.25 * spread(1)


def test_info_rank_gives_each_parameter_its_own_evppi():
    sample = BANK["six arms"].sample(0)
    cea = analysis(sample)
    ranks = cea.info_rank(sample.inputs, wtp=THRESHOLD)["evppi"]
    assert ranks.to_dict() == pytest.approx({x: cea.evppi(x, sample.inputs).value[1] for x in sample.inputs})


def test_the_callers_threads_are_left_as_they_were():
    sample = BANK["line"].sample(0)
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        analysis(sample).evppi("x0", sample.inputs).to_frame()
        assert threadpool_info() == before


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (pd.DataFrame(np.random.default_rng(5).normal(size=(500, 41))), "up to 40 parameters, not 41"),
        (pd.DataFrame({"a": np.sin(np.arange(20))}), "needs from 45 to .* there are 20"),
        (pd.DataFrame({"a": [f"kind {i % 13}" for i in range(500)]}), "not numeric, and has more than 12"),
    ],
)
def test_what_cannot_be_fitted_is_refused(inputs, message):
    inputs = inputs.add_prefix("p")
    with pytest.raises(br.InputError, match=message):
        choice(np.cos(np.arange(len(inputs)))).evppi(list(inputs), inputs)


@pytest.mark.parametrize("kind", ["resampled", "stuck", "fresh noise", "binary"])
def test_repeated_draws_do_not_pass_for_information(kind):
    shares = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        rows = rng.integers(500, size=8000)
        if kind == "stuck":
            rows = np.arange(500).repeat(np.r_[1000, rng.geometric(0.1, 499)])
        benefit, *unrelated = rng.normal(size=(6, 500))[:, rows]
        inputs = pd.DataFrame(np.transpose(unrelated)).add_prefix("x")
        if kind == "fresh noise":
            benefit = benefit + rng.normal(0, 0.5, len(rows))
        cea = choice(benefit - benefit.mean())
        shares.append(cea.evppi(list(inputs), inputs > 0 if kind == "binary" else inputs).at(1) / cea.evi[0])
    assert np.mean(shares) < 0.06


def test_copies_of_every_draw_change_neither_the_value_nor_its_error():
    x, noise = np.random.default_rng(6).normal(size=(2, 1000))
    benefit = x**2 - 1 + 3 * noise
    once, often = (choice(np.tile(benefit, n)).evppi("x", {"x": np.tile(x, n)}) for n in (1, 10))
    assert often.value == pytest.approx(once.value, rel=0.02)
    assert often.se == pytest.approx(once.se, rel=0.25)


def test_ties_from_rounding_or_a_point_mass_are_not_repeats():
    x, noise = np.random.default_rng(7).normal(size=(2, 10_000))
    switch = x > 0
    for benefit, parameter, expected in (
        (x + 3 * noise, x.round(2), x),
        ((switch - 0.5 + 3 * noise).round(1), switch, switch - 0.5),
        (switch * (1 + 3 * noise) - 0.5, switch, switch - 0.5),
    ):
        found = choice(benefit).evppi("p", {"p": parameter})
        assert found.value[0] == pytest.approx(expected.clip(0).mean(), rel=0.2)
        assert found.se[0] < 0.05


def test_noise_that_cancels_in_net_benefit_hides_nothing():
    found = []
    for seed in range(6):
        x, survival, noise = np.random.default_rng(seed).normal(size=(3, 1000))
        effect, cost = 0.5 * survival + 0.025 * x, 10_000 * survival + 1000 * noise
        cea = br.bcea(np.c_[0 * x, effect], np.c_[0 * x, cost], ref=2, k=[20_000])
        found.append(cea.evppi("x", {"x": x}).value[0])
    assert np.mean(found) == pytest.approx(500 / np.sqrt(2 * np.pi), rel=0.15)


@pytest.mark.parametrize("name", ["draw", "run", "id", "sim", "iter"])
def test_a_parameter_is_known_by_what_it_holds(name):
    rng = np.random.default_rng(8)
    x, noise = rng.normal(size=(2, 500))
    cea = choice(x + noise)
    for values in (x, x > 0.5, x.round()):
        expected = cea.evppi("p", {"p": values}).at(1)
        assert cea.evppi(name, {name: values}).at(1) == expected > 0
        assert cea.evppi("p", pd.DataFrame({"p": values.astype(object)})).at(1) == pytest.approx(expected)
    wide = pd.DataFrame({name: x, "replicate": range(500), "e_A": 0, "e_B": x + noise, "c_A": 0, "c_B": 0})
    cea, expected = br.bcea(wide, ref="B", k=[1]), cea.evppi("p", {"p": x}).at(1)
    for inputs in (None, wide[[name, "replicate"]].sample(frac=1, random_state=0)):
        assert cea.info_rank(inputs, wtp=1)["evppi"].to_dict() == pytest.approx({name: expected})


@pytest.mark.parametrize("names", [["code"], ["code", "other"]])
def test_a_code_of_many_levels_has_an_effect_for_each(names):
    rng = np.random.default_rng(9)
    inputs = pd.DataFrame({"code": rng.integers(50, size=3000), "other": rng.normal(size=3000)})
    expected = rng.normal(size=50)[inputs["code"]]
    found = choice(expected + rng.normal(0, 0.5, 3000)).evppi(names, inputs)
    assert found.value[0] == pytest.approx(choice(expected).evi[0], rel=0.05)


def test_many_draws_sharpen_a_step():
    a, b, noise = np.random.default_rng(10).normal(size=(3, 20_000))
    for inputs, step, error in (({"a": a}, np.sign(a), 0.03), ({"a": a, "b": b}, np.sign(a * b), 0.15)):
        found = choice(step + 0.5 * noise).evppi(list(inputs), inputs)
        assert found.value[0] == pytest.approx(0.5, rel=error)
