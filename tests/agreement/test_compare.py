"""`compare`, the pytest plugin and simulation-based calibration, on draws whose truth is known."""

import numpy as np
import pytest

import bridge as br
from benchmarks import calibration


def draws(seed, size=3000, **changes):
    rng = np.random.default_rng(seed)
    nodes = {"x": rng.normal(size=(4, size)), "y": rng.normal(size=(4, size)), "fixed": np.ones((4, size))}
    nodes |= {"event": rng.random((4, size)) < 0.3, "wild": rng.standard_t(3, (4, size))}
    return br.Result(posterior=nodes | {name: change(nodes) for name, change in changes.items()})


def test_equal_posteriors_agree_and_extras_are_listed():
    comparison = br.compare(draws(1), draws(2, extra=lambda n: n["x"]))
    assert (comparison.verdict, comparison.only_b) == ("agree", ["extra"])
    assert len(comparison.plot().get_yticklabels()) == 5


@pytest.mark.parametrize(
    ("node", "change", "check"),
    [
        ("x", lambda n: n["x"] + 0.25, "mean"),
        ("x", lambda n: n["x"] * 1.25, "spread"),
        ("wild", lambda n: n["wild"] * 1.3, "rank spread"),
        ("x", lambda n: np.minimum(n["x"], 1.3), "upper tail"),
        ("x", lambda n: 0.8 * n["x"] + 0.6 * n["y"], "correlation with y"),
        ("fixed", lambda n: n["fixed"] * 1.01, "value"),
    ],
)
def test_each_kind_of_difference_is_found(node, change, check):
    checks = br.compare(draws(1), draws(2, **{node: change})).checks
    assert check in checks.query("verdict == 'differ' and quantity == @node")["check"].tolist()


def test_short_or_unconverged_runs_never_agree():
    assert br.compare(draws(1, 60), draws(1, 60)).verdict == "inconclusive"
    stuck = draws(1, x=lambda n: n["x"] + np.arange(4)[:, None])
    assert br.compare(stuck, stuck).verdict == "inconclusive"
    single = br.Result(posterior={"x": draws(3)["x"][None]})
    assert br.compare(draws(1), single).verdict == "agree"


@pytest.mark.parametrize("shape", calibration.SHAPES)
def test_error_rates_on_autocorrelated_chains(shape):
    assert calibration.shares((100, shape, 0.7, 3, 400))["differ"] <= 0.03
    assert calibration.shares((100, shape, 0.5, 1, 3000, 0.16))["agree"] <= 0.03


def analysis(seed, extra_cost=0, order=("old", "new")):
    rng = np.random.default_rng(seed)
    means = {"old": (0.5, 1000), "new": (0.6, 3300 + extra_cost)}
    effect, cost = (
        {arm: rng.normal(means[arm][i], sd, 9000) for arm in order} for i, sd in enumerate((0.02, 200))
    )
    return br.bcea(effect, cost, ref=order[1])


def test_two_analyses_are_compared_under_the_first_s_reference():
    assert br.compare(analysis(1), analysis(2, order=("new", "old"))).verdict == "agree"
    assert "cost-effective at 23000, new vs old" in br.compare(
        analysis(1), analysis(2, 200), wtp=23000
    ).quantities("differ")
    mixtures = [
        br.struct_psa([analysis(seed), analysis(seed + 1, 900)], weights=[0.6, 0.4]) for seed in (1, 3)
    ]
    assert br.compare(*mixtures).verdict == "agree"


def test_an_integrated_effect_is_compared_with_a_sampled_one():
    trial = {"treated": (34, 1501), "control": (43, 1499), "mcid": 0.011}
    exact, other = (
        br.reanalyse(**trial, prior=prior).effect() for prior in ("normal(0, 0.4)", "normal(0.2, 0.4)")
    )
    data = {"e": [34, 43], "n": [1501, 1499], "t": [1, 0]}
    sampled = br.brm("e | trials(n) ~ t", data, "binomial", "prior(normal(0, 0.4))", seed=1).effect("t")
    assert br.compare(exact, sampled).verdict == "agree"
    assert "benefit" in br.compare(other, sampled).quantities("differ")


def test_assertions_pass_only_on_agreement():
    br.testing.assert_same_posterior(draws(1), draws(2))
    with pytest.raises(AssertionError, match=r"differ: 1 of 5(.|\n)*x .* 0\.[45]"):
        br.testing.assert_same_posterior(draws(1), draws(2, x=lambda n: n["x"] + 0.5))
    with pytest.raises(AssertionError, match="inconclusive"):
        br.testing.assert_same_model(draws(1), draws(2))


def test_snapshots_change_only_on_the_flag(pytester):
    def run(seed, shift, *flags, names="xy", draws=2000):
        pytester.makepyfile(
            test_model=f"""
            import numpy as np, bridge as br
            def test_fit(posterior_snapshot):
                x, y = np.random.default_rng({seed}).normal(size=(2, 4, {draws}))
                posterior_snapshot(br.Result(posterior=dict(zip({names!r}, (1e6 + x + {shift}, x + y)))))
            """
        )
        return pytester.runpytest_subprocess("-p", "no:cacheprovider", *flags)

    run(1, 0).stdout.fnmatch_lines(["*There is no snapshot*"])
    run(1, 0, "--update-posteriors").assert_outcomes(passed=1)
    stored = (pytester.path / "posteriors/test_model/test_fit.toml").read_text()
    run(2, 0).assert_outcomes(passed=1)
    run(2, 0.4).stdout.fnmatch_lines(["*differ: 1 of 2 quantities*(x)*"])
    run(2, 0, names="x").stdout.fnmatch_lines(["*this run lacks y*"])
    run(2, 0, "--update-posteriors", draws=60).stdout.fnmatch_lines(["*too short for a snapshot*"])
    assert (pytester.path / "posteriors/test_model/test_fit.toml").read_text() == stored
    assert len(stored) < 1500


MODEL = "model { for (i in 1:6) { y[i] ~ dnorm(mu + k, 4) } mu ~ dnorm(0, 1); k ~ dbern(0.5) }"


@pytest.mark.parametrize("engine", ["jags", "stan"])
def test_a_sound_sampler_is_calibrated(engine):
    found = br.sbc(
        MODEL, {"y": [0, 0, 0, None, 0, 0]}, ["mu", "k"], n_sims=100, seed=1, engine=engine, n_chains=2
    )
    assert found.verdict == "agree"
    assert found.table.loc["mu", "contraction"] > 0.6
    assert found.plot().shape == (2, 2)


def test_a_precision_taken_for_a_variance_is_not():
    plain = MODEL.replace(" + k", "")
    found = br.sbc(
        plain, {"y": np.zeros(6)}, "mu", n_sims=100, seed=1, simulate_with=plain.replace(", 4)", ", 0.25)")
    )
    assert (found.verdict, found.miscalibrated) == ("differ", ["mu"])


def pair(shift=1.0, slow=True):
    """Two runs that are apart in the effect of an arm. The second has a quantity that wanders."""
    rng = np.random.default_rng(1)
    sides = []
    for moved, wanders in ((0, False), (shift, slow)):
        e, c = rng.normal(size=(2, 4, 2000, 2))
        y = rng.normal(size=(4, 2000))
        nodes = {"mu_e": e + np.array([0, moved]), "mu_c": c, "y": y.cumsum(axis=1) if wanders else y}
        sides.append(br.Result(posterior=nodes))
    return sides


VIEWS = {
    "all": br.compare,
    "named": lambda a, b: br.compare(a, b, "mu_e"),
    "on one side": lambda a, b: br.compare(br.Result(posterior={"mu_e": a.posterior["mu_e"]}), b),
    "cea": lambda a, b: br.compare(a.cea(ref=2), b.cea(ref=2)),
    "averaged": lambda *fits: br.compare(
        *(br.struct_psa([f.cea(ref=2)] * 2, weights=[0.5, 0.5]) for f in fits)
    ),
    "effect": lambda *fits: br.compare(*(fit.effect("mu_e[2]", measure="difference") for fit in fits)),
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_run_that_has_not_converged_anywhere_differs_from_nothing(view):
    assert VIEWS[view](*pair(slow=False)).verdict == "differ"
    comparison = VIEWS[view](*pair())
    assert (comparison.verdict, comparison.quantities("differ")) == ("inconclusive", [])
    assert "b has not converged in y" in comparison.headline()


def test_a_divergent_run_differs_from_nothing():
    a, b = pair(slow=False)
    a.sample_stats["diverging"] = np.arange(8000).reshape(4, -1) % 20 == 0
    assert br.compare(a, b).doubts == ["a diverged in 5.0% of its transitions"]


def test_a_withheld_difference_fails_every_assertion(tmp_path, command):
    a, b = pair()
    with pytest.raises(AssertionError, match="not converged in y"):
        br.testing.assert_same_posterior(a, b, "mu_e")
    for stored, fresh in ((a, b), (b, a)):
        br.testing.PosteriorSnapshot(tmp_path / "snapshot", True)(stored, "mu_e")
        with pytest.raises(AssertionError, match=r"inconclusive.*not converged in y"):
            br.testing.PosteriorSnapshot(tmp_path / "snapshot", False)(fresh, "mu_e")
    a.save(tmp_path / "a.nc")
    b.save(tmp_path / "b.nc")
    assert command("compare", tmp_path / "a.nc", tmp_path / "b.nc", "--nodes", "mu_e")[0] == 4


def test_a_difference_is_found_among_a_thousand_quantities_unless_one_is_stuck():
    rng = np.random.default_rng(1)
    a, b = (calibration.run(rng, "normal", 0.7, 1000, 250, shift) for shift in (0, 1))
    assert br.compare(a, b).quantities("differ") == ["x[1]"]
    b.posterior["x"][0, :, -1] += 2
    assert br.compare(a, b).withheld == ["x[1]"]


@pytest.mark.parametrize("shared", ["deviance", "lprior", "log_lik", "energy__", "fixed"])
def test_bookkeeping_and_constants_are_too_little_to_agree_on(shared):
    def fit(seed, own, shift=0):
        nodes = draws(seed).posterior
        return br.Result(posterior={shared: nodes.get(shared, nodes["y"]) + shift, own: nodes["x"]})

    comparison = br.compare(fit(1, "arr"), fit(2, "ARR"))
    assert (comparison.verdict, comparison.compared) == ("inconclusive", [shared])
    assert all(
        words in repr(comparison) for words in (f"share only {shared}", "not compared: ARR", "mapping=")
    )
    assert br.compare(fit(1, "arr"), fit(2, "ARR"), mapping={"arr": "ARR"}).verdict == "agree"
    assert br.compare(fit(1, "arr"), fit(2, "ARR"), shared).verdict == "agree"
    assert br.compare(fit(1, "arr"), fit(2, "ARR", 1)).verdict == "differ"
