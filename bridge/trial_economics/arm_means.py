"""Each arm's mean effect and cost, had every patient of the trial been in it."""

import numpy as np

from bridge.arrays import Floats, Integers
from bridge.trial_economics.expectations import Draws, Group, in_slices, some_draws
from bridge.trial_economics.specification import Specification

_IMPUTATIONS = 5
_MOST_EXACT = 64


def _imputed(specification: Specification, draws: Draws, rows: Integers) -> dict[str, Floats]:
    """The covariates that have gaps, in those rows, by draw."""
    filled = {}
    for number, covariate in enumerate(specification.patients.covariates, 1):
        if len(covariate.gaps):
            values = np.tile(covariate.values[rows], (len(draws["slope"]), 1))
            is_gap = np.isnan(values[0])
            values[:, is_gap] = draws[f"imputed_x{number}"][:, np.searchsorted(covariate.gaps, rows[is_gap])]
            filled[covariate.name] = values
    return filled


def _at(specification: Specification, draws: Draws, design: Floats) -> Floats:
    """Shaped (arm, outcome, draw, point)."""
    arms = range(len(specification.patients.arms))
    return np.array(
        [Group(specification, draws, design, np.array([arm]), 0.0).population_means() for arm in arms]
    )


def arm_means(specification: Specification, draws: Draws) -> Floats:
    """Shaped (outcome, draw, arm)."""
    patients, count = specification.patients, len(draws["slope"])
    everyone = np.arange(len(patients.arm))

    def design(which: Integers | slice) -> Floats:
        return patients.design(everyone, _imputed(specification, some_draws(draws, which), everyone))

    # One sample of covariates stands for all the imputations, and is shifted to each draw's own mean.
    pooled = design(np.linspace(0, count - 1, _IMPUTATIONS).astype(int))
    stacked = pooled.reshape(len(pooled) * len(everyone), -1)
    points, repeats = (
        np.unique(stacked, axis=0, return_counts=True) if stacked.size else (stacked[:1], np.ones(1))
    )
    weights = repeats / repeats.sum()
    centre = weights @ points
    # Where the mean can be infinite, a single patient can make it so.
    is_fragile = specification.effect_family == "gamma" and specification.of_cost.link == "log"
    if len(points) > _MOST_EXACT and not is_fragile:
        points, weights = _fewer_points(specification, draws, points, weights)
    means = []
    for part in in_slices(count, max(len(points), len(everyone) * (len(pooled) > 1) // 10)):
        shift = design(part).mean(axis=1, keepdims=True) - centre if len(pooled) > 1 else np.zeros((1, 1, 1))
        means.append(_at(specification, some_draws(draws, part), points + shift) @ weights)
    return np.concatenate(means, axis=2).transpose(1, 2, 0)


def _fewer_points(
    specification: Specification, draws: Draws, points: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Weighted patients who give the same means as all do, in a spread of draws and so in those between."""
    from scipy.optimize import nnls

    spread = np.linspace(0, len(draws["slope"]) - 1, 16 + 8 * points.shape[1]).astype(int)
    values = np.concatenate(
        [_at(specification, some_draws(draws, [i]), points[None]) for i in spread]
    ).reshape(-1, len(points))
    values = np.vstack([values / np.abs(values).mean(axis=1, keepdims=True), np.ones(len(points)), points.T])
    _, sizes, basis = np.linalg.svd(values, full_matrices=False)
    basis = basis[sizes > 1e-7 * sizes[0]]
    fewer = nnls(basis, basis @ weights, maxiter=100 * len(basis))[0]
    return points[fewer > 0], fewer[fewer > 0]


def means_of_missing(specification: Specification, draws: Draws) -> Floats:
    """The mean of each arm's missing effects and costs, were they missing at random: (outcome, draw, arm)."""
    patients, count = specification.patients, len(draws["slope"])
    no_effect, no_cost = np.isnan(patients.effect), np.isnan(patients.cost)
    membership = np.eye(len(patients.arms))[patients.arm]
    totals = np.zeros((2, count, len(patients.arms)))
    if (no_effect & ~no_cost).any():
        totals[0] += draws["imputed_effect"] @ membership[no_effect & ~no_cost]
    for part in in_slices(count, int(no_cost.sum())) if no_cost.any() else []:
        some = some_draws(draws, part)
        neither, effect_only = np.flatnonzero(no_cost & no_effect), np.flatnonzero(no_cost & ~no_effect)
        group = Group.of_rows(specification, some, neither, _imputed(specification, some, neither))
        with np.errstate(invalid="ignore"):
            totals[:, part] += group.means() @ membership[neither]
        group = Group.of_rows(specification, some, effect_only, _imputed(specification, some, effect_only))
        totals[1, part] += (
            group.cost_given(patients.effect[effect_only], specification.is_top[effect_only])
            @ membership[effect_only]
        )
    return np.asarray(totals / np.maximum(np.array([no_effect, no_cost]) @ membership, 1)[:, None])
