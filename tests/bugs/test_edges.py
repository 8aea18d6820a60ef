"""Each distribution and function against JAGS: outside its support, on its boundary, and in any units.

One small program is evaluated at many points, so nothing is sampled.
"""

import itertools
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bridge as br
from bridge.bugs.distributions import DISTRIBUTIONS
from bridge.bugs.terms import evaluate
from bridge.bugs.translation import Translation
from bridge.engines.jags_density import JagsDensity
from bridge.engines.stan_outputs import outputs_at
from bridge.engines.stan_program import Program
from bridge.syntax.source import Source

MODULES = ("dic", "glm", "mix")
NAMES = "xabcd"


def on_jags(body, data):
    density = JagsDensity(Source(f"model {{ {body} }}", "model"), data, MODULES)
    density.free = {}
    return density.evaluate({})


def columns(points):
    return dict(zip(NAMES, np.transpose(points).astype(float), strict=False))


def rows_of(expression, count):
    return f"for (i in 1:{count}) {{ z[i] <- {expression} }}"


def jags_values(expression, points):
    """NaN where JAGS refuses the arguments."""
    found = on_jags(
        f"u ~ dnorm(0, 1); {rows_of(expression, len(points))}", columns(points) | {"u": np.zeros(1)}
    )
    if found.derived:
        return np.ravel(found.derived["z"])
    if len(points) == 1:
        return np.array([np.nan])
    return np.concatenate([jags_values(expression, half) for half in np.array_split(points, 2)])


def numpy_values(expression, points):
    graph = translated(rows_of(expression, len(points)), {}, NAMES[: len(points[0])], len(points)).graph
    (relation,) = graph.deterministic
    return evaluate(relation.value, {graph.variables[name]: v for name, v in columns(points).items()})


def translated(body, data, free, count):
    priors = " ".join(f"for (i in 1:{count}) {{ {name}[i] ~ dnorm(0, 1) }}" for name in free)
    return Translation.of(Source(f"model {{ {priors} {body} }}", "model"), data, [], deviance=False)


def on_stan(body, data, free, points, factors):
    """The mean of the factors over two equal rows, and whether it has a gradient, at each point."""
    # An observation of each free node makes it a parameter.
    needed = f"w ~ dnorm({' + '.join(f'sum({name})' for name in free)}, 1)"
    translation = translated(f"{needed}; {body}", data | {"w": np.zeros(1)}, free, 2)
    translation.__dict__["lowered"] = replace(translation.lowered, factors=factors(translation.lowered))
    model = Program(translation.code, translation.data).model
    values, has_gradient = np.full(len(points), np.nan), np.zeros(len(points), bool)
    for row, point in enumerate(points):
        try:
            value, gradient = model.log_prob_grad(np.repeat(point, 2).astype(float))
        except RuntimeError:
            continue
        values[row], has_gradient[row] = value / 2, np.isfinite(gradient).all()
    return values, has_gradient


def stan_values(expression, points):
    def factors(lowered):
        return [relation.defining(None, relation.value) for relation in lowered.graph.deterministic]

    return on_stan(rows_of(expression, 2), {}, NAMES[: len(points[0])], points, factors)


def mismatches(label, points, found, expected, rtol=1e-6, atol=0.0):
    is_wrong = ~np.isclose(found, expected, rtol=rtol, atol=atol, equal_nan=True)
    return [
        f"{label}{points[i].tolist()}: {found[i]:.10g}, not {expected[i]:.10g}"
        for i in np.flatnonzero(is_wrong)
    ]


def faults_of(expression, points, **tolerance):
    """Wherever JAGS gives a value."""
    expected = jags_values(expression, points)
    points, expected = points[~np.isnan(expected)], expected[~np.isnan(expected)]
    assert len(points) > 1
    found, has_gradient = stan_values(expression, points)
    # A single point may lack a gradient, as 0 does under sqrt(). A region must not: Stan would never enter it.
    nearby, has_one_nearby = stan_values(
        expression, points * (1 + 1e-9 * np.arange(1, points.shape[1] + 1)) + 1e-15
    )
    is_barred = (
        np.isfinite(points).all(axis=1)
        & np.isfinite(found)
        & np.isfinite(nearby)
        & ~has_gradient
        & ~has_one_nearby
    )
    return [
        *mismatches(f"Stan {expression}", points, found, expected, **tolerance),
        *mismatches(f"NumPy {expression}", points, numpy_values(expression, points), expected, **tolerance),
        *(f"no gradient {expression}{point.tolist()}" for point in points[is_barred]),
    ]


def assert_none(faults):
    assert not len(faults), "\n".join([f"{len(faults)} faults, such as", *faults[:: len(faults) // 7 + 1]])


def grid(*axes):
    return np.array(list(itertools.product(*axes)), float)


SCALES = [1e-8, 0.7, 1e8]
SHAPES = [1e-8, 0.02, 1, 2, 3.5, 400]
PLACES = [-1e8, 0, 1.5]
CHANCES = [0, 1e-8, 0.3, 1 - 1e-8, 1]
REALS = [-1e8, -3, 0, 1e-8, 0.4, 1, 30, 1e8]
COUNTS = [-1, 0, 1, 7, 12, 1e8]
# The outcomes, and then the valid values of each parameter.
AXES = {
    "dnorm": (REALS, PLACES, [1e-16, *SCALES, 1e16]),
    "dlnorm": (REALS, [-18, 0, 18], SCALES),
    "dt": (REALS, PLACES, SCALES, [0.5, 4, 1e8]),
    "dlogis": (REALS, PLACES, SCALES),
    "ddexp": (REALS, PLACES, SCALES),
    "dunif": (REALS, [-1e8, 0], [1e-8, 1, 1e8]),
    "dbeta": ([-3, *CHANCES, 30], SHAPES, SHAPES),
    "dgamma": (REALS, SHAPES, SCALES),
    "dexp": (REALS, SCALES),
    "dchisqr": (REALS, SHAPES),
    "dweib": (REALS, SHAPES[:-1], SCALES),
    "dpar": (REALS, SHAPES, [1e-8, 1, 1e8]),
    "df": (REALS, SHAPES[1:], SHAPES[1:]),
    "dgen.gamma": (REALS, [0.02, 1, 3.5], SCALES, [0.02, 1, 3]),
    "dnchisqr": (REALS[:-1], [0.02, 1, 2, 40], [0, 1e-8, 3]),
    "dnt": ([-3, 0, 1e-8, 0.4, 3], [-0.5, 0, 1], [1e-8, 0.7], [0.5, 4, 400]),
    "dbern": ([-1, 0, 1, 2], CHANCES),
    "dbin": (COUNTS, CHANCES, [0, 7, 1e8]),
    "dpois": (COUNTS, [0, *SCALES]),
    "dnegbin": (COUNTS, CHANCES[1:], [0, 1e-3, 0.7, 1e8]),
    "dhyper": (COUNTS[:-1], [7], [0, 8], [0, 7], SCALES),
}


def test_every_distribution_of_one_number_is_covered():
    assert AXES.keys() == {d.name for d in DISTRIBUTIONS.values() if not d.takes}


def called(function, arity, first=0):
    return f"{function}({', '.join(f'{name}[i]' for name in NAMES[first : first + arity])})"


@pytest.mark.parametrize("name", [name for name in AXES if name != "dhyper"])  # whose sizes must be data
def test_log_density_of_a_random_outcome(name):
    points = grid(*AXES[name])
    assert_none(faults_of(called(f"logdensity.{name[1:]}", points.shape[1]), points, atol=1e-5))


@pytest.mark.parametrize("name", [name for name in AXES if name not in ("dunif", "dbern", "dhyper")])
def test_density(name):
    points = grid(*AXES[name])
    assert_none(faults_of(called(name, points.shape[1]), points, rtol=1e-5, atol=1e-300))


WITH_TAILS = [name for name in AXES if name not in ("dunif", "dbern", "dnchisqr", "dnt", "dhyper")]


@pytest.mark.parametrize("name", WITH_TAILS)
def test_distribution_function(name):
    points = grid(*AXES[name])
    if name == "dnegbin":  # at a size of 0, JAGS has 1 even below the support
        points = points[(points[:, 0] >= 0) | (points[:, 2] > 0)]
    if name == "dbin":  # the gradient in a random number of trials takes seconds, when that is 1e8
        points[:, 2] = np.minimum(points[:, 2], 1e4)
    if name == "dpois":  # Stan's series for the gradient gives up at the mean itself, when that is 1e8
        points = points[(points != 1e8).any(axis=1)]
    assert_none(faults_of(called(f"p{name[1:]}", points.shape[1]), points, atol=1e-15))


@pytest.mark.parametrize("name", [name for name in AXES if "quantile" in DISTRIBUTIONS[name].texts])
def test_quantile(name):
    points = grid(CHANCES, *AXES[name][1:])
    assert_none(faults_of(called(f"q{name[1:]}", points.shape[1]), points))


def likelihood_of_x(lowered):
    return [factor for factor in lowered.likelihood if factor.statement.target.name == "x"]


def faults_as_likelihood(name, outcome, points, bounds=""):
    """A point that JAGS finds impossible must be so in Stan, and any other must have a gradient."""
    wholes = {"dbin": "b", "dhyper": "abc"}.get(name, "")
    names = NAMES[1 : 1 + points.shape[1]]
    body = f"for (i in 1:2) {{ x[i] ~ {called(name, len(names), 1)} {bounds} }}"
    faults, is_whole = [], np.isin(list(names), list(wholes))
    for fixed in np.unique(points[:, is_whole], axis=0):
        chosen = points[(points[:, is_whole] == fixed).all(axis=1)]

        def data(keys, values):
            return {key: np.full(2, float(value)) for key, value in zip(keys, values, strict=True)}

        if bounds:
            expected = np.array(
                [on_jags(body, data("x" + names, [outcome, *p])).log_density / 2 for p in chosen]
            )
        else:  # the same code in JAGS, for many points at once
            function = called(f"logdensity.{name[1:]}", 1 + len(names))
            expected = jags_values(function, np.insert(chosen, 0, outcome, axis=1))
        expected[~np.isfinite(expected)] = -np.inf
        free = [key for key in names if key not in wholes]
        try:
            found, has_gradient = on_stan(
                body,
                data("x" + wholes, [outcome, *fixed]),
                free,
                chosen[:, ~is_whole],
                likelihood_of_x,
            )
        except br.InputError as error:
            assert "impossible" in str(error)
            # On an edge, only a shape of exactly 1 is possible, and a continuous one is never that.
            if DISTRIBUTIONS[name].is_discrete or outcome not in (0, 1):
                assert np.isinf(expected).all()
            continue
        found[~np.isfinite(found)] = -np.inf
        label = f"{outcome} ~ {name}{bounds}"
        faults += mismatches(label, chosen, found, expected, atol=1e-5)
        faults += [f"no gradient {label}{p.tolist()}" for p in chosen[np.isfinite(found) & ~has_gradient]]
    return faults


@pytest.mark.parametrize("name", AXES)
def test_likelihood(name):
    outcomes, *axes = AXES[name]
    valid = grid(*axes)
    # One or two parameters at a time leave their range, since two wrong signs can cancel.
    usual = [axis[len(axis) // 2] for axis in axes]
    wrong = grid(
        *(
            [value, -2, -0.5, 0, 2] if name not in ("dbin", "dhyper") or value % 1 else [value]
            for value in usual
        )
    )
    wrong = wrong[(wrong != usual).sum(axis=1) <= 2]
    faults = [fault for outcome in outcomes for fault in faults_as_likelihood(name, outcome, valid)]
    assert_none(faults + faults_as_likelihood(name, 0 if DISTRIBUTIONS[name].is_discrete else 0.4, wrong))


TRUNCATIONS = [
    ("dnorm", 9.5, "T(9, 10)", ([-20, 0, 9, 30], [1e-8, 1])),
    ("dnorm", 2e8, "T(1.0E8, )", ([-1e8, 0, 1e9], [1e-16, 1e-14])),
    ("dlnorm", 9.5, "T(9, 10)", ([-20, 0, 20], [1e-8, 1])),
    ("dlnorm", 9.5, "T(9, )", ([-20, 0, 20], [1e-8, 1])),
    ("dt", 9.5, "T(9, 10)", ([-20, 0, 30], [1e-8, 1], [1, 300])),
    ("dt", 9.5, "T(9, )", ([-20, 0, 30], [1e-8, 1], [1, 300])),
    ("dbeta", 0.85, "T(0.8, 0.9)", ([0.02, 2, 200], [0.02, 2, 200])),
    ("dbeta", 0.85, "T(0.8, )", ([0.02, 2, 200], [0.02, 2, 200])),
    ("dbeta", 0.85, "T(, 0.995)", ([0.02, 2, 900], [0.02, 2, 200])),
    ("dbeta", 0.85, "T(0.001, 0.999)", ([0.02, 2, 900], [0.02, 2, 200])),
    *(
        ("dgamma", 9.5, bounds, ([150, 400], [15, 40]))
        for bounds in ("T(0.001, 1000)", "T(0.001, )", "T(, 1000)", "T(, 10)", "T(9, )")
    ),
    *(
        (name, 9.5, bounds, axes)
        for bounds in ("T(9, 10)", "T(9, )", "T(, 10)", "T(-1, 10)")
        for name, axes in {
            "dlogis": ([-200, 0, 200], [1e-4, 1]),
            "ddexp": ([-200, 0, 200], [1e-4, 1]),
            "dgamma": ([0.02, 2, 60], [1e-4, 1, 20]),
            "dexp": ([1e-8, 1, 20],),
            "dchisqr": ([0.02, 2, 90],),
            "dweib": ([0.02, 1, 2], [1e-6, 1, 3]),
            "dpar": ([0.02, 2, 60], [1e-3, 1, 9.2]),
            "df": ([0.5, 200], [0.5, 200]),
            "dgen.gamma": ([0.5, 9], [1e-3, 1], [0.5, 2]),
        }.items()
    ),
    *(
        (name, 9, bounds, axes)
        for bounds in ("T(9, 12)", "T(1, )", "T(9, )", "T(, 12)", "T(0, 99)")
        for name, axes in {
            "dpois": ([1e-8, 3, 200],),
            "dbin": ([1e-8, 0.3, 1 - 1e-8], [9, 30]),
            "dnegbin": ([1e-4, 0.3, 1 - 1e-6], [0.02, 30]),
        }.items()
    ),
]


@pytest.mark.parametrize(("name", "outcome", "bounds", "axes"), TRUNCATIONS)
def test_truncated_likelihood(name, outcome, bounds, axes):
    assert_none(faults_as_likelihood(name, outcome, grid(*axes), bounds))


NUMBERS = [
    -np.inf,
    -1e8,
    -800,
    -40,
    -9,
    -2.5,
    -1,
    -1e-8,
    0,
    1e-8,
    0.5,
    1 - 1e-8,
    1,
    2.5,
    9,
    40,
    800,
    1e8,
    np.inf,
]
FEWER = [-np.inf, -1e8, -2, -1e-8, 0, 1e-8, 0.5, 3, 1e8, np.inf]
OF_ONE = """abs exp log sqrt logit ilogit probit phi cloglog icloglog loggam logfact trunc round step
    sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh"""
OF_TWO = [
    *(
        f"x[i] {operator} a[i]"
        for operator in ["+", "-", "/", "^", ">", ">=", "<", "<=", "==", "!=", "&&", "||"]
    ),
    *(f"{name}(x[i], a[i])" for name in ("equals", "max", "min", "sum", "prod", "dinterval")),
    *(f"{name}(c(x[i], a[i], 1))" for name in ("max", "min", "sum", "prod", "mean", "sd")),
    *(f"inprod({name}(c(x[i], a[i], 0)), c(1, 10, 100))" for name in ("sort", "rank", "order")),
    "ifelse(x[i], a[i], 2)",
    "step(x[i]) * log(abs(a[i]))",
    *(
        "sqrt(max(x[i], 0)) + step(a[i])",
        "pow(max(x[i], 0), ilogit(a[i]))",
        "sqrt(step(x[i]) * ilogit(a[i]))",
    ),
    *(
        "pow(step(x[i]) * arctan(x[i]), ilogit(a[i]))",
        "exp(log(step(x[i])) + arctan(a[i]))",
    ),
    "log(1 - phi(ifelse(abs(x[i]) > 30, 9, x[i]))) + step(a[i])",
    "interp.lin(x[i], c(-1, 0, 1.0E8), c(arctan(a[i]), 2, 1.0E-8))",
]


@pytest.mark.parametrize("name", OF_ONE.split())
def test_function_of_one_number(name):
    # JAGS's arcsinh() cancels to -inf at -1e8, and its phi() jumps back up to 2e-16 where it underflows.
    points = grid({"arcsinh": NUMBERS[2:], "phi": NUMBERS[4:-1]}.get(name, NUMBERS))
    assert_none(faults_of(f"{name}(x[i])", points, rtol=1e-7, atol=1e-300))


UNDEFINED = [
    *((f"{name}(x)", -3) for name in ["log", "logit", "probit", "cloglog", "arccosh", "arctanh"]),
    *((f"{name}(x)", 3) for name in ["logit", "probit", "arctanh"]),
    *((f"log(x) {operator} 1", -3) for operator in [">", ">=", "<", "<=", "==", "!="]),
    *(
        (call, -3)
        for call in (
            "step(log(x))",
            "round(log(x))",
            "ifelse(log(x) >= 0, 1, 2)",
            "step(x) * sqrt(x)",
            "step(x) * x^1.5",
        )
    ),
]


@pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")
@pytest.mark.parametrize(("expression", "place"), UNDEFINED)
def test_an_undefined_value_spreads_as_in_jags(expression, place):
    """Where the data do not need the value, it must not bar Stan from the point."""
    model = f"""model {{ x ~ dnorm({place}, 100); z <- {expression}
        y ~ dnorm(ifelse(abs(x - 1) < 0.1, step(z), 0), 1) }}"""
    # JAGS checks the arguments of a node that has observed descendants only at the start.
    expected = br.jags({"y": 0}, {"x": 1}, "z", model, n_iter=200, n_chains=1, seed=1)["z"][-1]
    translation = br.translate(model, {"y": 0}, "z")
    program, position = Program(translation.code, translation.data), np.array([place], float)
    assert program.is_usable(position)
    np.testing.assert_array_equal(outputs_at(program, position, ["z"])["z"].item(), expected)


@pytest.mark.parametrize("expression", OF_TWO)
def test_function_of_two_numbers(expression):
    assert_none(faults_of(expression, grid(FEWER, FEWER), rtol=1e-9))


CORRELATIONS = np.array([[1, 0.3, 0.2], [0.3, 1, -0.4], [0.2, -0.4, 1]])
UNITS = [np.array(units) for units in ([1e-8] * 3, [1.0] * 3, [3e4] * 3, [1e8] * 3, [1e-4, 1, 1e4])]
# The statement and its data in given units, where a[1] and b[1] are random.
MULTIVARIATE = {
    "x ~ dmnorm(m * a[1], P * b[1])": lambda u: {"x": u, "m": 2 * u, "P": CORRELATIONS / np.outer(u, u)},
    "x ~ dmnorm(m * a[1], inverse(S * b[1]))": lambda u: {"x": u, "m": u, "S": CORRELATIONS * np.outer(u, u)},
    "x ~ dmnorm.vcov(m * a[1], S * b[1])": lambda u: {"x": u, "m": u, "S": CORRELATIONS * np.outer(u, u)},
    "x ~ dmt(m, P * b[1], a[1])": lambda u: {"x": u, "m": 2 * u, "P": CORRELATIONS / np.outer(u, u)},
    "x ~ dwish(R * b[1], a[1])": lambda u: {"x": np.diag(u**-2), "R": CORRELATIONS * np.outer(u, u)},
    "x ~ ddirch(c(a[1], b[1], 1) * n)": lambda u: {"x": [0.333, 0.333, 0.333], "n": u[0]},
    "x ~ dcat(c(a[1], b[1], 0) * n)": lambda u: {"x": 1, "n": u[0]},
    "x ~ dmulti(c(a[1], b[1], 0) * n, 7)": lambda u: {"x": [7, 0, 0], "n": u[0]},
    "x ~ dmulti(c(a[1], b[1], 0) * n, 0)": lambda u: {"x": [0, 0, 0], "n": u[0]},
    "x ~ dmulti(c(a[1], b[1], 1), n)": lambda u: {"x": [0, 3, np.ceil(u[0])], "n": 3 + np.ceil(u[0])},
    "x ~ dnormmix(m, 1 / m^2, c(a[1], b[1], 1))": lambda u: {"x": u[0], "m": u * [1, 2, 3]},
    "x ~ dnorm(logdet(P * b[1]), a[1])": lambda u: {"x": 1, "P": CORRELATIONS / np.outer(u, u)},
}


@pytest.mark.parametrize("statement", MULTIVARIATE)
def test_likelihood_of_arrays(statement):
    has_matrix = any(name in statement for name in "PSR")
    points = grid([-1, 0, 1.5, 2.5, 3.3], [0.7, 1.3] if has_matrix else [-1, 0, 1.3])
    if "ddirch" in statement or "normmix" in statement:  # JAGS treats a weight of 0 apart, if it is data
        points = points[points.all(axis=1)]
    faults = []
    for units in UNITS:
        data = {name: np.array(value, float) for name, value in MULTIVARIATE[statement](units).items()}
        expected = np.array([on_jags(statement, data | {"a": p[:1], "b": p[1:]}).log_density for p in points])
        found, has_gradient = on_stan(statement, data, "ab", points, likelihood_of_x)
        found = np.where(np.isfinite(found), 2 * found, -np.inf)
        assert np.isfinite(expected).any()
        faults += mismatches(
            f"{units}", points, found, np.nan_to_num(expected, nan=-np.inf, neginf=-np.inf), atol=1e-5
        )
        faults += [f"no gradient {units}{p}" for p in points[np.isfinite(found) & ~has_gradient]]
        for point, value in zip(points[np.isfinite(expected)], expected[np.isfinite(expected)], strict=True):
            known = translated(statement, data | {"a": point[:1], "b": point[1:]}, "", 0).lowered.likelihood
            assert sum(evaluate(f.value, {}).item() for f in known) == pytest.approx(
                value, rel=1e-6, abs=1e-5
            )
    assert_none(faults)


MIXTURES = [
    ("dnegbin(2 / (2 + z[i] * t), 2)", [0, 0, 3]),
    ("dnegbin(t / (t + mean[i]), t); mean[i] <- z[i] * t * i", [0, 0, 3]),
    ("dnegbin(t / 9, z[i] * t)", [0, 0, 3]),
    ("dpois(mean[i]); mean[i] <- z[i] * t", [0, 0, 3]),
    ("dbin(t / 9, 2 + 5 * z[i])", [0, 2, 6]),
    ("dbin(z[i] * t / 9, 6)", [0, 2, 6]),
    ("dgamma(1 + z[i], t)", [0, 2, 6]),
    ("dbeta(t, 2 - z[i])", [0.5, 1, 0.2]),
    ("dunif(-t, 1 + 9 * z[i])", [0, 2, 6]),
    ("dpar(t, 3 - 2 * z[i])", [1, 2, 6]),
    ("dnorm(t, 1) T(3 - 4 * z[i], )", [1, 2, 6]),
]


@pytest.mark.parametrize(("distribution", "outcomes"), MIXTURES)
def test_a_case_that_a_datum_rules_out_leaves_the_others(distribution, outcomes):
    body = f"t ~ dunif(0, 9); for (i in 1:3) {{ z[i] ~ dbern(0.4); y[i] ~ {distribution} }}"
    data = {"y": np.array(outcomes, float)}
    cases = [on_jags(body, data | {"z": z, "t": np.array([4.5])}).log_density for z in grid(*[[0, 1]] * 3)]
    translation = br.translate(f"model {{ {body} }}", data, "t")
    found, gradient = Program(translation.code, translation.data).log_density(np.zeros(1))
    assert found - np.log(9 / 4) == pytest.approx(np.logaddexp.reduce(cases))  # less the Jacobian
    assert np.isfinite(gradient).all()


DRAWS = [
    *("dpois(0 * a)", "dpois(1.0E9 * a)", "dpois(1.0E12 * a)", "dnegbin(a, 3)", "dnegbin(a / 2, 0)"),
    *(
        "dnegbin(1.0E-10 * a, 3)",
        "dnegbin(a / 2, 1.0E-8)",
        "dbin(a, 7)",
        "dbin(a / 3, 0)",
        "dbin(a / 3, 1.0E9)",
    ),
    *("dbern(a)", "dbern(1 - a)", "dcat(c(0, a, 0) * 1.0E-8)", "dweib(0.02 * a, 1.0E-2)", "dweib(a, 1.0E8)"),
    *(
        "dgamma(1.0E8 * a, 1.0E-8)",
        "dgamma(0.02 * a, 1.0E8)",
        "dbeta(1.0E8 * a, 1.0E8)",
        "dbeta(0.2 * a, 1.0E8)",
    ),
    *(
        "dnchisqr(3, 1 - a)",
        "dt(a, 1.0E-16, 0.5)",
        "dlogis(1.0E8 * a, 1)",
        "df(3, 4)",
        "dpar(1.0E8 * a, 1.0E-8)",
    ),
    *(
        "dnorm(a, 1) T(30, )",
        "dnorm(0, 1.0E16 * a) T(5.0E-8, 6.0E-8)",
        "dgamma(2, a) T(60, 61)",
        "dlnorm(a, 1) T(, 1.0E-8)",
    ),
    *(
        "dpois(1.0E-8 * a) T(1, )",
        "dpois(90 * a) T(, 3)",
        "dbin(a / 30, 30) T(9, )",
        "dnegbin(0.9 * a, 2) T(8, )",
    ),
    *(
        "dt(a, 1, 300) T(12, )",
        "dbeta(2 * a, 200) T(0.1, )",
        "dweib(0.5 * a, 1) T(1.0E4, )",
        "dexp(1.0E-8 * a) T(1.0E10, )",
    ),
]


def draws_on_both(statement, data):
    """With a at 1, though it is random to the translator."""
    theirs = br.jags(
        data | {"a": 1},
        None,
        "z",
        f"model {{ {statement} }}",
        n_iter=4000,
        n_thin=1,
        n_chains=1,
        seed=1,
        DIC=False,
    )
    translation = br.translate(
        f"model {{ a ~ dnorm(0, 1); y ~ dnorm(a, 1); {statement} }}", data | {"y": 0}, "z"
    )
    count = 100 if "T(" in statement else 2000  # a draw from a far tail takes a long search
    ours = outputs_at(Program(translation.code, translation.data), np.ones(1), ["z"], count, 1)
    return ours["z"].reshape(count, -1), theirs["z"].reshape(2000, -1)


def assert_alike(ours, theirs):
    for first, second in zip(ours.T, theirs.T, strict=True):
        assert stats.ks_2samp(first, second, method="asymp").pvalue > 1e-4


@pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")
@pytest.mark.parametrize("distribution", DRAWS)
def test_draws(distribution):
    assert_alike(*draws_on_both(f"z ~ {distribution}", {}))


@pytest.mark.filterwarnings("ignore::bridge.errors.BridgeWarning")
@pytest.mark.parametrize("units", UNITS, ids=str)
@pytest.mark.parametrize(
    "distribution",
    [
        "dmnorm(m, P * a)",
        "dmnorm.vcov(m, P * a)",
        "dmt(m, P * a, 3)",
        "dwish(P * a, 3)",
        "dmulti(m * a * c(1, 0, 2), 9)",
        "ddirch(m * a + 0.5)",
    ],
)
def test_draws_of_arrays(distribution, units):
    data = {"m": units, "P": CORRELATIONS / np.outer(units, units)}
    assert_alike(
        *draws_on_both(
            f"z ~ {distribution}", {k: v for k, v in data.items() if re.search(rf"\b{k}\b", distribution)}
        )
    )


def test_a_binomial_draw_beyond_stans_integers():
    translation = br.translate(
        "model { a ~ dnorm(0, 1); y ~ dnorm(a, 1); z ~ dbin(a, 1.0E12) }", {"y": 0}, "z"
    )
    draws = outputs_at(Program(translation.code, translation.data), np.array([0.3]), ["z"], 2000, 1)["z"]
    assert stats.kstest(draws.ravel(), stats.norm(3e11, np.sqrt(2.1e11)).cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("distribution", "exact"),
    [("dpois(a[1])", stats.poisson(5e9)), ("dbin(a[1] / 1.0E10, 1.0E10)", stats.binom(1e10, 0.5))],
)
def test_an_observed_count_beyond_stans_integers(distribution, exact):
    found, _ = on_stan(f"x ~ {distribution}", {"x": np.array([5e9 + 1e5])}, "a", grid([5e9]), likelihood_of_x)
    assert 2 * found[0] == pytest.approx(exact.logpmf(5e9 + 1e5), abs=1e-3)


@pytest.mark.parametrize(
    "expression",
    [
        "pf(3, 3, x[i])",
        "df(3, 3, x[i])",
        "dnegbin(round(x[i]), 0.4, 2)",
        "pt(3, 0, 1, x[i])",
        "pchisqr(3, x[i])",
        "pgamma(x[i] * c(-1, 0, 1), 2, 1) %*% c(1, 2, 3)",
        "dgamma(x[i] * c(-1, 0, 1), 1, 2) %*% c(1, 2, 3)",
    ],
)
def test_whole_numbers_and_vectors_as_arguments(expression):
    assert_none(faults_of(expression, grid([1, 2.2, 7])))


def test_a_distribution_function_at_an_infinite_datum():
    expression = "pnorm(log(0), x[i], 1) + 2 * pgamma(-log(0), x[i], 1) * x[i]"
    assert_none(faults_of(expression, grid([1, 2.2, 7])))


def test_dround_takes_halves_to_the_even_side():
    points = grid([-2.5, -0.5, 0, 1e-8, 0.125, 0.5, 1.5, 2.5, 25, 1e8 + 0.5], [-1, 0, 2])
    assert_none(faults_of("dround(x[i], a[i])", points, rtol=1e-12))


def test_a_distribution_that_only_jags_has_is_refused_as_such():
    with pytest.raises(br.UnsupportedError, match="no Stan form of drw1"):
        br.translate("model { x ~ drw1(1, t) }", {"t": [1, 2, 3]})


def test_an_asymmetric_matrix_is_refused():
    with pytest.raises(br.InputError, match="P must be symmetric"):
        br.translate("model { x ~ dmnorm(m, P) }", {"m": [0, 0], "P": [[1, 0.5], [0, 1]]}).code  # noqa: B018
