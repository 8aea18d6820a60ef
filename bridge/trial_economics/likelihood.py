"""Each patient's likelihood, with whatever is missing integrated out, and patients simulated from the fit."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bridge.arrays import Floats, Integers
from bridge.trial_economics.expectations import Draws, Group, in_slices, some_draws
from bridge.trial_economics.specification import Specification

# The trapezoid rule. Tails on the logit and log scales are exponential, so the range is wide.
_EFFECT_NODES = np.linspace(-9, 9, 61)
_MOST_COVARIATE_NODES = (15, 7, 5, 3)  # for each of one, two, three or more missing numbers


def _log(chance: Any) -> Any:
    with np.errstate(divide="ignore"):
        return np.log(chance)


def _of_cost(group: Group, rows: Integers, effect: Any, is_top: Any) -> Floats:
    spec = group.specification
    cost, is_zero, chance = spec.patients.cost[rows], spec.is_zero[rows], group.chance_of_zero(is_top)
    with np.errstate(all="ignore"):
        spread = _log(1 - chance) + spec.of_cost.log_density(cost, *group.cost_distribution(effect))
    return np.asarray(
        np.where(
            np.isnan(cost),
            0,
            np.where(is_zero, _log(chance), np.nan_to_num(spread, nan=-np.inf, neginf=-np.inf)),
        )
    )


def _with_effect(group: Group, rows: Integers) -> Floats:
    spec, chance = group.specification, group.chance_of_top()
    rest = _log(1 - chance)
    if spec.of_effect is not None:
        # On the effect's own scale, so that families can be compared.
        rest = (
            rest
            + spec.of_effect.log_density(spec.modelled_effect[rows], *group.effect_parameters())
            - np.log(abs(spec.line[1]))
        )
    return np.asarray(
        np.where(spec.is_top[rows], _log(chance), rest)
        + _of_cost(group, rows, spec.patients.effect[rows], spec.is_top[rows])
    )


def _without_effect(group: Group, rows: Integers) -> Floats:
    spec, chance = group.specification, group.chance_of_top()
    if (family := spec.of_effect) is None:
        rest = _of_cost(group, rows, 0.0, False)
    else:
        assert family.spread_out is not None
        parameters = group.effect_parameters()
        y, jacobian = family.spread_out(_EFFECT_NODES[:, None, None], *parameters)
        weights = family.log_density(y, *parameters) + jacobian
        rest = logsumexp(
            weights + _of_cost(group, rows, spec.line[0] + spec.line[1] * y, False), axis=0
        ) - logsumexp(weights, axis=0)
    return np.asarray(
        np.logaddexp(_log(chance) + _of_cost(group, rows, spec.top, True), _log(1 - chance) + rest)
    )


def _covariate_mean(specification: Specification, draws: Draws, number: int, rows: Integers) -> Floats:
    complete = [c.columns(c.values[rows]) for c in specification.patients.covariates if not len(c.gaps)]
    return draws[f"a_x{number}"] + (
        draws[f"b_x{number}"] @ np.hstack(complete).T if complete else np.zeros(len(rows))
    )


def _completions(specification: Specification, draws: Draws, rows: Integers) -> Iterator[tuple[Draws, Any]]:
    """Values for the covariates that these rows all lack, and the log weight of each set."""
    lacking = {
        n: c for n, c in enumerate(specification.patients.covariates, 1) if np.isnan(c.values[rows[0]])
    }
    numbers = sum(not covariate.levels for covariate in lacking.values())
    nodes, weights = np.polynomial.hermite_e.hermegauss(_MOST_COVARIATE_NODES[min(numbers, 4) - 1])
    choices: list[list[tuple[Floats, Floats | float]]] = []
    for number, covariate in lacking.items():
        if covariate.levels:
            shares = np.log(draws[f"share_x{number}"])
            choices.append(
                [(np.full((1, len(rows)), k + 1.0), shares[:, [k]]) for k in range(len(covariate.levels))]
            )
        else:
            mean, sd = _covariate_mean(specification, draws, number, rows), draws[f"sd_x{number}"]
            choices.append(
                [(mean + z * sd, np.log(w / weights.sum())) for z, w in zip(nodes, weights, strict=True)]
            )
    for chosen in itertools.product(*choices):
        yield (
            {c.name: values for c, (values, _) in zip(lacking.values(), chosen, strict=True)},
            sum(w for _, w in chosen),
        )


def log_likelihood(specification: Specification, draws: Draws) -> Floats:
    """Shaped (draw, patient), given each patient's cluster. It is 0 for a patient with neither outcome."""
    patients, count = specification.patients, len(draws["slope"])
    gaps = np.isnan(
        np.column_stack([patients.effect, *(covariate.values for covariate in patients.covariates)])
    )
    has_outcome = ~(gaps[:, 0] & np.isnan(patients.cost))
    found = np.zeros((count, len(gaps)))
    for pattern in np.unique(gaps[has_outcome], axis=0):
        rows = np.flatnonzero(has_outcome & (gaps == pattern).all(axis=1))
        of_rows = _without_effect if pattern[0] else _with_effect
        for part in in_slices(count, len(rows) * (len(_EFFECT_NODES) if pattern[0] else 1)):
            some, total = some_draws(draws, part), np.array(-np.inf)
            for filled, weight in _completions(specification, some, rows):
                total = np.logaddexp(
                    total, weight + of_rows(Group.of_rows(specification, some, rows, filled), rows)
                )
            found[part, rows] = total
    return found


def simulated(specification: Specification, draws: Draws, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """New effects, and new costs given the observed effects, shaped (draw, patient)."""
    patients = specification.patients
    rows, shape, filled = np.arange(len(patients.arm)), (len(draws["slope"]), len(patients.arm)), {}
    for number, covariate in enumerate(patients.covariates, 1):
        if len(covariate.gaps) and covariate.levels:
            drawn = 1.0 + (
                rng.random((*shape, 1)) > draws[f"share_x{number}"].cumsum(axis=1)[:, None, :-1]
            ).sum(axis=2)
        elif len(covariate.gaps):
            drawn = rng.normal(_covariate_mean(specification, draws, number, rows), draws[f"sd_x{number}"])
        else:
            continue
        filled[covariate.name] = np.where(np.isnan(covariate.values), drawn, covariate.values)
    group = Group.of_rows(specification, draws, rows, filled)
    is_top, (offset, factor) = rng.random(shape) < group.chance_of_top(), specification.line
    rest = (
        0
        if specification.of_effect is None
        else offset + factor * specification.of_effect.draw(rng, *group.effect_parameters())
    )
    effect, is_missing = np.where(is_top, specification.top, rest), np.isnan(patients.effect)
    cost = specification.of_cost.draw(
        rng, *group.cost_distribution(np.where(is_missing, effect, patients.effect))
    )
    return effect, np.where(
        rng.random(shape) < group.chance_of_zero(np.where(is_missing, is_top, specification.is_top)), 0, cost
    )
