"""Average rival models by mixing their draws."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.cea.analysis import CEA
from bridge.cea.arguments import proportions
from bridge.cea.arms import matching_order, mismatch
from bridge.cea.draws import Draws
from bridge.errors import InputError, listing


def struct_psa(models: Sequence[CEA] | Mapping[str, CEA], *, dic: Any = None, weights: Any = None) -> CEA:
    """One analysis over several models, each counting by its weight.

    The models' draws are mixed, so disagreement between them adds to the uncertainty. (BCEA averages
    them draw by draw, which takes uncertainty away.) The reference, comparators and grid are the first's.

    Parameters
    ----------
    models : analyses of the same arms, in a list or by name.
    dic : each model's DIC, giving weights in proportion to exp(-DIC / 2); by default, that of its fit.
    weights : the models' probabilities, in place of `dic`.
    """
    named = (
        dict(models) if isinstance(models, Mapping) else {f"model {i}": m for i, m in enumerate(models, 1)}
    )
    if not named or not all(isinstance(model, CEA) for model in named.values()):
        raise InputError("models must be analyses, such as fit.cea(...) and bcea(...) return.")
    shares = _weights(named, dic, weights)
    (first_name, first), *_ = named.items()
    effects, costs, strata, notes, start = [], [], [], [], 0
    for (name, model), share in zip(named.items(), shares, strict=True):
        if (order := matching_order(first.interventions, model.interventions)) is None:
            raise mismatch(first.interventions, first_name, model.interventions, name)
        if model.units.currency != first.units.currency:
            raise InputError(f"{first_name} and {name} are in different currencies.")
        if share == 0:
            continue
        effects.append(model.draws.effect[order])
        costs.append(model.draws.cost[order])
        for part in model.draws.strata:
            low, high, _ = part.rows.indices(model.n_sim)
            strata.append(replace(part, rows=slice(start + low, start + high), weight=share * part.weight))
        start += model.n_sim
        notes += [f"{name}: {note}" for note in model.draws.notes]
    mixed = listing((f"{name} {share:.3f}" for name, share in zip(named, shares, strict=True)), len(named))
    draws = Draws(
        np.hstack(effects),
        np.hstack(costs),
        first.draws.labels,
        tuple(strata),
        notes=(f"Models are mixed with weights: {mixed}.", *notes),
    )
    return replace(first, draws=draws, engine="numpy")


def _weights(models: Mapping[str, CEA], dic: Any, weights: Any) -> Floats:
    def for_each(argument: str, values: Any) -> list[Any]:
        if isinstance(values, Mapping) and set(values) == set(models):
            return [values[name] for name in models]
        if isinstance(values, Mapping) or np.shape(values) != (len(models),):
            raise InputError(f"{argument} needs one number for each of {listing(models)}.")
        return list(values)

    if weights is not None:
        if dic is not None:
            raise InputError("Give either dic or weights, not both.")
        return proportions("weights", for_each("weights", weights))
    if dic is None:
        dic = [getattr(model.draws.source, "DIC", None) for model in models.values()]
    scores = np.array(for_each("dic", dic), dtype=float)
    if lacking := [name for name, score in zip(models, scores, strict=True) if not np.isfinite(score)]:
        raise InputError(f"There is no DIC for {listing(lacking)}. Give dic or weights.")
    relative: Floats = np.exp((scores.min() - scores) / 2)
    return relative / float(relative.sum())
