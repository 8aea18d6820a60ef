"""Decide what each stochastic node becomes in Stan: a parameter, a term of the density, or a later draw."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from bridge.bugs.algebra import Invalid, Untranslatable, call, is_stepped, refer, require_even
from bridge.bugs.censoring import with_censoring
from bridge.bugs.densities import (
    draw,
    log_density,
    log_density_parts,
    log_probability,
    narrowest,
    parameter_checks,
    truncation_range,
)
from bridge.bugs.distributions import Bounds, Distribution
from bridge.bugs.graph import Graph
from bridge.bugs.parameters import Parameter, declared_parameters, parameter_for, standardised
from bridge.bugs.relations import Relation
from bridge.bugs.schedule import Batch, ancestors, descendants, reads_any, restricted
from bridge.bugs.summing import sum_out
from bridge.bugs.terms import Apply, Cells, Constant, Term, by_row, collapsed, known_rows, subterms


@dataclass
class Lowered:
    graph: Graph
    parameters: list[Parameter] = field(default_factory=list)
    assignments: list[Relation] = field(default_factory=list)
    factors: list[Relation] = field(default_factory=list)  # the log density that Stan samples
    likelihood: list[Relation] = field(default_factory=list)  # the part of JAGS's that gives the deviance
    draws: list[Relation] = field(default_factory=list)
    conditionals: list[Relation] = field(default_factory=list)  # the draws' log density, given all else


def lower(graph: Graph, centred: Collection[str] = ()) -> Lowered:
    """Hierarchical normals are non-centred, unless they are named in `centred`."""
    lowered = Lowered(graph, assignments=list(graph.deterministic))
    unobserved = [p for r in graph.unobserved for parts in r.split(_without_zero_shares) for p in parts]
    for relation in graph.observed:
        lowered.likelihood += [factor for factors in relation.split(_observed) for factor in factors]
    lowered.factors += lowered.likelihood
    unobserved = with_censoring(unobserved, graph.observed_functions)
    evidence = [*lowered.likelihood, *(relation for relation in unobserved if relation.is_censored)]
    needed = ancestors([*graph.deterministic, *unobserved], (read for r in evidence for read in r.reads()))
    latent: list[Relation] = []
    continuous: list[Relation] = []
    for relation in unobserved:
        is_needed = relation.rows_with(needed[relation.node.variable])
        (latent if _distribution(relation).is_discrete else continuous).extend(relation.where(is_needed))
        for part in relation.where(~is_needed):
            for drawn, conditionals, factors in part.split(_drawn_later):
                lowered.draws.append(drawn)
                lowered.conditionals += conditionals
                lowered.factors += factors
    _add_parameters(lowered, continuous, latent, centred)
    if latent:
        lowered.factors += [factor for r in latent for factors in r.split(_density) for factor in factors]
        used = ancestors(lowered.assignments, (read for r in lowered.factors for read in r.reads()))
        summed = sum_out(latent, restricted(lowered.assignments, used), lowered.factors)
        lowered.assignments += summed.assignments
        lowered.factors = summed.factors
        lowered.draws += summed.draws
        lowered.conditionals += summed.conditionals
    lowered.factors = [factor for factor in lowered.factors if not isinstance(factor.value, Constant)]
    return lowered


def _add_parameters(
    lowered: Lowered, relations: list[Relation], latent: list[Relation], centred: Collection[str]
) -> None:
    by_case = descendants(lowered.graph.deterministic if latent else [], (r.node for r in latent))
    counts: dict[str, int] = defaultdict(int)
    for relation in relations:
        counts[relation.node.variable.name] += relation.count

    def parameter(relation: Relation) -> tuple[Parameter, list[Relation]]:
        name = relation.node.variable.name
        depends_on_case = reads_any(Batch(relation, np.arange(relation.count)), by_case).any()
        if (
            name not in centred
            and counts[name] > 1
            and not depends_on_case
            and (found := standardised(relation))
        ):
            return found
        support = _distribution(relation).support(*relation.terms)
        plain, jacobian = parameter_for(relation, narrowest(support, relation.truncation, relation.censoring))
        return plain, [*_density(relation), *jacobian]

    found = [pair for relation in relations for pair in relation.split(parameter)]
    lowered.parameters, assignments = declared_parameters([parameter for parameter, _ in found])
    lowered.assignments += assignments
    lowered.factors += [factor for _, factors in found for factor in factors]


def _distribution(relation: Relation) -> Distribution:
    assert relation.distribution is not None
    return relation.distribution


def _truncation(relation: Relation) -> Bounds:
    return truncation_range(_distribution(relation), relation.truncation)


def _density(relation: Relation, within: Bounds | None = None) -> list[Relation]:
    """The node's log density, scaled to its truncation or to `within`."""
    distribution, node = _distribution(relation), relation.node
    outcome = refer(node.variable, node.cells, node.label)
    if is_observed := isinstance(outcome, Constant):
        parts = log_density_parts(distribution, outcome, relation.terms)
    else:
        parts = [log_density(distribution, outcome, relation.terms)]
    density = [
        relation.defining(None, part) for part in (*parts, *parameter_checks(distribution, relation.terms))
    ]
    bounds = within or _truncation(relation)
    is_fixed = all(isinstance(term, Constant | None) for term in (*relation.terms, *bounds))
    if is_fixed and not is_observed:
        return density  # only the deviance needs a constant mass
    mass = log_probability(distribution, relation.terms, bounds)
    return [*density, *_divided_by(relation, mass)]


def _divided_by(relation: Relation, mass: Term) -> list[Relation]:
    if isinstance(mass, Constant) and not mass.values.any():
        return []
    factor = relation.defining(None, mass, "the mass within the bounds")
    if mass.varies:
        # The gradient of a distribution function is slow, and rows often share their parameters.
        leaves = [
            p.values if isinstance(p, Constant) else p.cells
            for p in subterms(mass)
            if p.varies and not isinstance(p, Apply)
        ]
        _, first, repeats = np.unique(np.hstack([by_row(leaf) for leaf in leaves]), True, False, True, axis=0)
        if len(first) <= relation.count / 2:
            factor = factor.take(first)
            factor = replace(
                factor,
                terms=(call("*", Constant(collapsed(repeats.astype(float)), "repeats"), factor.value),),
            )
    return [replace(factor, terms=(call("negative", factor.value),))]


def _inside(relation: Relation, bounds: Bounds) -> Iterator[Relation]:
    """Terms that are 0 within the bounds, and -inf outside."""
    outcome = refer(relation.node.variable, relation.node.cells)
    for end, sign in zip(bounds, (">=", "<="), strict=True):
        if end is not None:
            yield relation.defining(None, call("log", call(sign, outcome, end)), "within its bounds")


def _observed(relation: Relation) -> list[Relation]:
    distribution, node = _distribution(relation), relation.node
    values = node.variable.values[node.cells]
    is_wrong = ~np.isfinite(values) | (distribution.is_discrete & (values != np.round(values)))
    support = distribution.support(*relation.terms)
    for bounds in (support, relation.truncation):
        for end, is_beyond in zip(bounds, (np.less, np.greater), strict=True):
            if isinstance(end, Constant):
                edge = end.values.reshape(-1, *[1] * len(node.shape))
                is_wrong |= is_beyond(values, edge)
    is_excluded = np.zeros(values.shape, bool)
    for end, (power, _) in zip(support, distribution.edges(*relation.terms), strict=False):
        assert isinstance(end, Constant)
        require_even(is_on_edge := values == end.values)
        # The density there is 0 or infinite, unless the power is exactly 0.
        is_excluded |= is_on_edge & (
            power.values != 0 if isinstance(power, Constant) else not is_stepped(power)
        )
    is_wrong |= is_excluded
    if distribution.name == "dmulti":
        if not isinstance(trials := relation.terms[1], Constant):
            raise Untranslatable("the total of an observed dmulti is random.")
        if (is_short := by_row(values).sum(axis=1) != trials.values).any():
            raise Invalid(
                f"the counts from {node.variable.cell_name(by_row(node.cells)[is_short][0, 0])} on miss their total."
            )
    if is_wrong.any():
        name, value = node.variable.cell_name(node.cells[is_wrong][0]), values[is_wrong][0]
        hurdle = " Exact zeros or ones need a hurdle model." * bool(is_excluded[is_wrong][0])
        raise Invalid(f"{name} is {value:g}, which is impossible under this distribution.{hurdle}")
    if distribution.name == "dpois":  # Stan's gradient is NaN at a mean of 0
        require_even(known_rows(relation.terms[0], relation.count))
    random_ends = (end if not isinstance(end, Constant) else None for end in relation.truncation)
    return [*_density(relation), *_inside(relation, (next(random_ends), next(random_ends)))]


def _without_zero_shares(relation: Relation) -> list[Relation]:
    """A Dirichlet share whose count is 0 is itself exactly 0, which Stan's simplex cannot be."""
    counts = relation.terms[0]
    if _distribution(relation).name != "ddirch":
        return [relation]
    values = (
        counts.values
        if isinstance(counts, Constant)
        else counts.variable.values[counts.cells]
        if isinstance(counts, Cells)
        else np.ones((1, *counts.shape))
    )
    require_even(is_zero := by_row(values == 0))
    node, kept = relation.node, np.flatnonzero(~is_zero[0])
    if len(kept) == is_zero.shape[1] > 1:
        return [relation]
    cells = by_row(node.cells)
    fixed = cells if len(kept) < 2 else cells[:, is_zero[0]]
    node.variable.values[fixed], node.variable.known[fixed] = ~is_zero[0] if len(kept) < 2 else 0, True
    if len(kept) < 2:
        return []
    shares = call("gather", counts, Constant(kept[None].astype(float) + 1), shape=kept.shape)
    return [replace(relation, target=replace(node, cells=cells[:, kept]), terms=(shares,))]


def _drawn_later(relation: Relation) -> tuple[Relation, list[Relation], list[Relation]]:
    """The draw, its log density, and what a censored node adds to the density once it is integrated out."""
    distribution, within = _distribution(relation), narrowest(_truncation(relation), relation.censoring)
    value = draw(distribution, relation.terms, within, relation.node.shape)
    conditionals = [
        *_density(relation, within),
        *_inside(relation, narrowest(relation.truncation, relation.censoring)),
    ]
    if not relation.is_censored:
        return relation.defining(relation.node, value, "no datum depends on it"), conditionals, []
    chance = relation.defining(None, log_probability(distribution, relation.terms, within), "censored")
    factors = [
        chance,
        *_divided_by(relation, log_probability(distribution, relation.terms, _truncation(relation))),
    ]
    return (
        relation.defining(relation.node, value, "drawn within its censoring interval"),
        conditionals,
        factors,
    )
