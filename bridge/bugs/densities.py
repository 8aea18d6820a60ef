"""Terms for a distribution's log density, the probability of a range, its quantiles and its draws."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce

import numpy as np

from bridge.arrays import Floats
from bridge.bugs.algebra import Invalid, Untranslatable, call, choose, require_even
from bridge.bugs.calls import size_of
from bridge.bugs.distributions import DISTRIBUTIONS, NEARLY_ZERO, Bounds, Distribution, Edge
from bridge.bugs.functions import Function, Kind, Shape, never
from bridge.bugs.terms import Constant, Term, number

_SCIPY_METHODS = {"density": "logpdf", "cdf": "logcdf", "ccdf": "logsf", "quantile": "ppf"}
_NEGLIGIBLE = -690.0  # a log density a little above that at which a tail underflows
_TAILS_OUTSIDE = {"cdf": (-np.inf, 0.0), "ccdf": (0.0, -np.inf)}  # below the support, and above it

# A few plain draws first, since bisection takes a hundred times as long. Either way is exact.
_TRUNCATED_DRAW = """real {name}({declared}, real low, real high) {{
  // A draw from above low, up to high.
  real x = {draw};
  int tries = 1;
  while ((x <= low || x > high) && tries < 50) {{
    x = {draw};
    tries += 1;
  }}
  if (x <= low || x > high) {{
    // Invert the distribution function, from the tail that keeps its precision.
    int is_upper = is_inf(low) ? 0 : {ccdf_low} < log(0.5);
    real at_low = is_inf(low) ? negative_infinity() : is_upper ? {ccdf_low} : {cdf_low};
    real at_high = is_inf(high) ? log(1 - is_upper) : is_upper ? {ccdf_high} : {cdf_high};
    real share = uniform_rng(0, 1);
    real goal = log_sum_exp(log(share) + at_low, log1m(share) + at_high);
    real below = low;
    real above = high;
    for (halving in 1:200) {{
      x = is_inf(above) ? below + 1 + abs(below) : is_inf(below) ? above - 1 - abs(above) : (below + above) / 2;
      if (is_upper ? {ccdf_x} <= goal : {cdf_x} >= goal) above = x;
      else below = x;
    }}
    x = {result};
  }}
  return x;
}}"""


def _stan_arity(distribution: Distribution) -> int:
    return len(distribution.parameters.split())


def _text(distribution: Distribution, purpose: str, outcome: str, arguments: Sequence[str]) -> str:
    """Empty where Stan has no way."""
    listed = ", ".join(f"{{{letter}}}" for letter in "abcd"[: len(arguments)])
    suffix = {"density": "lpmf" if distribution.is_discrete else "lpdf", "cdf": "lcdf", "ccdf": "lccdf"}
    usual = {name: f"{distribution.stan}_{ending}({{x}} | {listed})" for name, ending in suffix.items()}
    usual["draw"] = f"{distribution.stan}_rng({listed})"
    text = distribution.texts.get(purpose) or (usual.get(purpose, "") if distribution.stan else "")
    return text.format(x=outcome, **dict(zip("abcd", arguments, strict=False)))


def _text_with_reals(distribution: Distribution, purpose: str, outcome: str, arguments: Sequence[str]) -> str:
    counted = f"count {purpose}"
    return _text(distribution, counted if counted in distribution.texts else purpose, outcome, arguments)


def _in_scipy(distribution: Distribution, purpose: str, outcome: Floats, *arguments: Floats) -> Floats:
    from scipy import stats

    method = "logpmf" if purpose == "density" and distribution.is_discrete else _SCIPY_METHODS[purpose]
    if not distribution.takes:
        return np.asarray(getattr(distribution.in_scipy(stats, *arguments), method)(outcome))
    try:
        rows = zip(outcome, *arguments, strict=True)
        return np.array([getattr(distribution.in_scipy(stats, *rest), method)(x) for x, *rest in rows])
    except (ValueError, np.linalg.LinAlgError) as error:
        raise Invalid(f"these values are impossible under {distribution.name}: {error}") from None


@cache
def _of_outcome(distribution: Distribution, purpose: str) -> Function:
    """A function of the outcome and then of Stan's arguments."""
    arity = _stan_arity(distribution)
    is_counted = f"count {purpose}" in distribution.texts
    takes: tuple[Kind, ...] = (distribution.gives, *distribution.takes) if distribution.takes else ()
    places = [f"{{{i + 1}}}" for i in range(arity)]
    text = _text(distribution, purpose, "{0}", places)
    # One call of Stan's own, on arguments that can be vectors.
    is_stans_own = bool(re.fullmatch(r"(?!jags_)\w+_l(p[dm]f|c?cdf)\([^*/]*\)", text))
    return Function(
        f"the {purpose} of {distribution.name}",
        partial(_in_scipy, distribution, purpose),
        text,
        arity + 1,
        takes,
        is_vectorised=distribution.are_texts_vectorised,
        is_singular=True,
        wholes=(0, *(i + 1 for i in distribution.wholes)) if is_counted else (),
        with_reals=_text(distribution, f"count {purpose}", "{0}", places),
        sums_vectors=is_stans_own and not takes,
    )


@cache
def _drawing(distribution: Distribution, is_truncated: bool) -> Function:
    arity = _stan_arity(distribution)
    places = [f"{{{i}}}" for i in range(arity + 2 * is_truncated)]
    text, definition = _text(distribution, "draw", "", places[:arity]), ""
    if is_truncated:
        name, letters = f"truncated_{distribution.name.replace('.', '_')}_rng", "abcd"[:arity]
        tails = {
            f"{tail}_{at}": _text_with_reals(
                distribution, tail, f"floor({at})" if distribution.is_discrete else at, letters
            )
            for tail in ("cdf", "ccdf")
            for at in ("low", "high", "x")
        }
        text = f"{name}({', '.join(places)})" if all(tails.values()) else ""
        definition = _TRUNCATED_DRAW.format(
            name=name,
            declared=", ".join(f"real {letter}" for letter in letters),
            draw=_text_with_reals(distribution, "draw", "", letters),
            result="floor(above)" if distribution.is_discrete else "above",
            **tails,
        )
    return Function(
        f"a {'truncated ' * is_truncated}draw from {distribution.name}",
        never,
        text,
        len(places),
        distribution.takes,
        distribution.gives,
        is_vectorised=False,
        wholes=() if is_truncated else distribution.wholes,
        with_reals="" if is_truncated else _text(distribution, "count draw", "", places),
        is_random=True,
        definition=definition,
    )


def outcome_shape(distribution: Distribution, arguments: Sequence[Term]) -> Shape:
    """Check JAGS's arguments against each other."""
    if len(arguments) != _stan_arity(distribution):
        raise Invalid(f"write this as {distribution.name}({', '.join(distribution.parameters.split())}).")
    shapes = [argument.shape for argument in distribution.to_stan(*arguments)]
    kinds: Sequence[Kind] = distribution.takes or ["real" for _ in shapes]
    size = max((shape[0] for shape in shapes if shape), default=1)
    wanted: dict[Kind, Shape] = {
        "real": (),
        "vector": (size,) * (size > 1),
        "matrix": (size, size) * (size > 1),
    }
    if shapes != [wanted[kind] for kind in kinds]:
        raise Invalid(f"{distribution.name} cannot take arrays of shapes {[a.shape for a in arguments]}.")
    return wanted[distribution.gives]


def log_density(distribution: Distribution, outcome: Term, arguments: Sequence[Term]) -> Term:
    """Of an outcome that is known to lie inside the support."""
    return call(_of_outcome(distribution, "density"), outcome, *distribution.to_stan(*arguments))


def parameter_checks(distribution: Distribution, arguments: Sequence[Term]) -> list[Term]:
    """Terms that are -inf where only JAGS rejects the parameters, and otherwise 0."""
    if distribution.requires is None:
        return []
    is_valid = distribution.requires(*arguments)
    if isinstance(is_valid, Constant) and not is_valid.values.all():
        raise Invalid(f"JAGS does not allow these parameters for {distribution.name}.")
    return [] if isinstance(is_valid, Constant) else [call("log", is_valid)]


def log_density_parts(distribution: Distribution, outcome: Term, arguments: Sequence[Term]) -> list[Term]:
    """Of any outcome. They are kept apart so that Stan can sum each over all the rows at once."""
    lower, upper = distribution.support(*arguments)
    edges = distribution.edges(*arguments)
    if distribution.gives != "real" or not (edges or distribution.is_discrete):
        return [log_density(distribution, outcome, arguments)]
    assert lower is not None
    if distribution.is_discrete:
        is_inside = call("&&", call(">=", outcome, lower), call("==", outcome, call("floor", outcome)))
        is_inside = is_inside if upper is None else call("&&", is_inside, call("<=", outcome, upper))
        arguments, exclusions = _at_zero_mean(distribution, outcome, arguments)
        density = log_density(distribution, _kept_inside(outcome, is_inside, lower), arguments)
        return [choose(is_inside, density, -np.inf), *exclusions]
    is_inside = call(">", outcome, lower)
    is_inside = is_inside if upper is None else call("&&", is_inside, call("<", outcome, upper))
    elsewhere: Term = number(-np.inf)
    for end, edge in zip((lower, upper), edges, strict=False):
        assert end is not None
        elsewhere = choose(call("==", outcome, end), _at_edge(edge), elsewhere)
    density = log_density(distribution, _kept_inside(outcome, is_inside, number(0.5)), arguments)
    return [choose(is_inside, density, elsewhere)]


def _at_edge(edge: Edge) -> Term:
    power, height = edge
    return choose(call("==", power, 0), height, choose(call(">", power, 0), -np.inf, np.inf))


def _kept_inside(outcome: Term, is_inside: Term, stand_in: Term) -> Term:
    """On an array both branches of a choice are evaluated, so neither may be undefined."""
    return choose(is_inside, outcome, stand_in) if is_inside.shape else outcome


def _at_zero_mean(
    distribution: Distribution, count: Term, arguments: Sequence[Term]
) -> tuple[Sequence[Term], list[Term]]:
    """Arguments that keep the gradient finite where a mean is 0, and a term that then allows only 0."""
    if distribution.name == "dnegbin":
        p, size = arguments
        mean = call("*", size, call("-", 1, p))
    elif distribution.name == "dpois" and not isinstance(mean := arguments[0], Constant):
        if isinstance(count, Constant):
            return [call("+", mean, call("*", call("==", count, 0), NEARLY_ZERO))], []
        arguments = [call("+", mean, NEARLY_ZERO)]
    else:
        return arguments, []
    return arguments, [call("log_is_positive", call("+", mean, call("==", count, 0)))]


def narrowest(*ranges: Bounds) -> Bounds:
    """The intersection. An end that the data make infinite is no end."""
    ends: list[Term | None] = []
    for side, narrower in ((0, "fmax"), (1, "fmin")):
        end = None
        for other in (bounds[side] for bounds in ranges):
            end = end if other is None else other if end is None else call(narrower, end, other)
        if isinstance(end, Constant):
            require_even(np.isinf(end.values))
            end = None if np.isinf(end.values).all() else end
        ends.append(end)
    return ends[0], ends[1]


def truncation_range(distribution: Distribution, bounds: Bounds) -> Bounds:
    """As the values above one end, up to and including the other. T(,) includes both."""
    lower, upper = bounds
    if distribution.is_discrete and lower is not None:
        lower = call("-", -1, call("floor", call("negative", lower)))
    return lower, upper


def _cutting(distribution: Distribution, arguments: Sequence[Term], within: Bounds) -> Bounds:
    """Only the ends that may cut something off the support."""
    ends = list(narrowest(within))
    for side, edge in enumerate(truncation_range(distribution, distribution.support(*arguments))):
        end = ends[side]
        if isinstance(end, Constant) and isinstance(edge, Constant):
            is_void = end.values <= edge.values if side == 0 else end.values >= edge.values
            require_even(is_void)
            ends[side] = None if is_void.all() else end
    return ends[0], ends[1]


def _tail(distribution: Distribution, arguments: Sequence[Term], purpose: str, end: Term) -> Term:
    """At any point, though Stan's own functions reject those outside the support, or get them wrong."""
    end = call("floor", end) if distribution.is_discrete else end
    lower, upper = distribution.support(*arguments)
    if isinstance(end, Constant) and (is_infinite := np.isinf(end.values)).any():
        finite = Constant(np.where(is_infinite, 0, end.values))
        limit = np.where(end.values < 0, *_TAILS_OUTSIDE[purpose])
        return choose(
            Constant(1.0 * is_infinite), Constant(limit), _tail(distribution, arguments, purpose, finite)
        )
    if lower is None:
        return call(_of_outcome(distribution, purpose), end, *distribution.to_stan(*arguments))
    has_begun = call(">=" if distribution.is_discrete else ">", end, lower)
    is_inside = has_begun if upper is None else call("&&", has_begun, call("<", end, upper))
    middle = call("+", lower, 1) if upper is None else call("/", call("+", lower, upper), 2)
    point = _kept_inside(end, is_inside, lower if distribution.is_discrete else middle)
    before, after = _TAILS_OUTSIDE[purpose]
    inside = call(_of_outcome(distribution, purpose), point, *distribution.to_stan(*arguments))
    return choose(is_inside, inside, before if upper is None else choose(has_begun, after, before))


def _whole_tail(distribution: Distribution, arguments: Sequence[Term], purpose: str, end: Term) -> Term:
    """With a gradient where it underflows, for when that does not make the point impossible."""
    tail = _tail(distribution, arguments, purpose, end)
    if distribution.middle is None or isinstance(tail, Constant):
        return tail
    nearest = call("floor", end) if distribution.is_discrete else end
    is_far = call("<", _log_density_anywhere(distribution, nearest, arguments), _NEGLIGIBLE)
    before, after = _TAILS_OUTSIDE[purpose]
    return choose(is_far, choose(call(">=", end, distribution.middle(*arguments)), after, before), tail)


def _log_density_anywhere(distribution: Distribution, outcome: Term, arguments: Sequence[Term]) -> Term:
    return reduce(partial(call, "+"), log_density_parts(distribution, outcome, arguments))


def log_probability(distribution: Distribution, arguments: Sequence[Term], within: Bounds) -> Term:
    tail = partial(_tail, distribution, arguments)
    lower, upper = _cutting(distribution, arguments, within)
    if lower is None:
        return number(0) if upper is None else tail("cdf", upper)
    if upper is None:
        return tail("ccdf", lower)
    from_below = call("log_diff_exp", tail("cdf", upper), _whole_tail(distribution, arguments, "cdf", lower))
    if distribution.middle is None:
        return from_below
    # A difference keeps its precision only in the tail that is small.
    from_above = call(
        "log_diff_exp", tail("ccdf", lower), _whole_tail(distribution, arguments, "ccdf", upper)
    )
    return choose(
        call(">", call("+", lower, float(distribution.is_discrete)), distribution.middle(*arguments)),
        from_above,
        from_below,
    )


def draw(distribution: Distribution, arguments: Sequence[Term], within: Bounds, shape: Shape) -> Term:
    if _cutting(distribution, arguments, within) == (None, None):
        return call(_drawing(distribution, False), *distribution.to_stan(*arguments), shape=shape)
    lower, upper = narrowest(within, truncation_range(distribution, distribution.support(*arguments)))
    ends = (number(-np.inf) if lower is None else lower, number(np.inf) if upper is None else upper)
    return call(_drawing(distribution, True), *distribution.to_stan(*arguments), *ends)


def _as_function(distribution: Distribution, prefix: str, outcome: Term, *arguments: Term) -> Term:
    if distribution.takes:
        if size_of(outcome) != np.prod(outcome_shape(distribution, arguments)):
            raise Invalid(f"the first argument has the wrong shape for {distribution.name}.")
    elif distribution.wholes and any(argument.shape for argument in (outcome, *arguments)):
        raise Untranslatable(f"a function of {distribution.name} on whole arrays. Write it as a loop.")
    if prefix == "q":
        return call(_of_outcome(distribution, "quantile"), outcome, *distribution.to_stan(*arguments))
    if prefix == "p":
        return call("exp", _whole_tail(distribution, arguments, "cdf", outcome))
    density = _log_density_anywhere(distribution, outcome, arguments)
    return call("exp", density) if prefix == "d" else density


# dnorm(), pnorm(), qnorm(), logdensity.norm() and their kin, each with its number of arguments.
DENSITY_CALLS: dict[str, tuple[Callable[..., Term], int | None]] = {
    prefix + name[1:]: (partial(_as_function, distribution, prefix), _stan_arity(distribution) + 1)
    for name, distribution in DISTRIBUTIONS.items()
    for prefix in ("logdensity.", *(() if distribution.takes else "dpq"))
}
