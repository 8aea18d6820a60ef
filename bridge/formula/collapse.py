"""Pool rows that have the same predictors, where their sum is a sufficient statistic.

Binary and binomial rows add up to one binomial row, and Poisson rows to one with the summed exposure. A
registry of 50,000 patients with a few categorical predictors may have only some hundreds of distinct rows.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.formula.families import ChosenFamily
from bridge.formula.model import Model
from bridge.formula.response import Outcome, Range
from bridge.formula.stan_likelihood import is_plain

_FEWEST_ROWS = 200  # below this the saving is not worth a program that differs from the formula
_MOST_DISTINCT = 0.5


def collapsed(model: Model) -> tuple[Model, float | None]:
    """The model to write, and the constant that restores its log likelihood; None if nothing was pooled."""
    name, y, predictor = model.formula.family.name, model.outcome.y, model.predictors["mu"]
    if name not in ("bernoulli", "binomial", "poisson") or not is_plain(model) or len(y) < _FEWEST_ROWS:
        return model, None
    columns = [np.zeros(len(y)), *predictor.design.values.T]
    columns += [] if predictor.offset is None else [predictor.offset]
    for block in model.blocks:
        columns += [block.members.values, *(effect.values for effect in block.effects)]
    pools = np.zeros(len(y), int)
    for column in columns:
        codes, distinct = pd.factorize(column)
        pools = pd.factorize(pools * len(distinct) + codes)[0]
        if pools.max() >= _MOST_DISTINCT * len(y):
            return model, None
    first = np.unique(pools, return_index=True)[1]
    size_name = "rate" if name == "poisson" else "trials"
    sizes = model.constants.get(size_name, np.ones(len(y)))
    totals, pooled_sizes = (np.bincount(pools, values).astype(float) for values in (y, sizes))
    if max(totals.max(), pooled_sizes.max()) >= 2**31:
        return model, None
    constant = _poisson_constant if name == "poisson" else _binomial_constant
    family = ChosenFamily("poisson" if name == "poisson" else "binomial", model.formula.family.links)
    whole = Range(np.full(len(first), -np.inf), np.full(len(first), np.inf))
    mu = replace(
        predictor,
        design=replace(predictor.design, values=predictor.design.values[first]),
        offset=None if predictor.offset is None else predictor.offset[first],
    )
    blocks = [
        replace(
            block,
            members=block.members.take(first),
            effects=tuple(replace(effect, values=effect.values[first]) for effect in block.effects),
        )
        for block in model.blocks
    ]
    pooled = replace(
        model,
        formula=replace(model.formula, family=family),
        predictors={"mu": mu},
        blocks=blocks,
        constants={size_name: pooled_sizes},
        bounds=whole,
        outcome=Outcome(totals, (), np.zeros(len(first), bool), whole),
    )
    return pooled, constant(y, sizes) - constant(totals, pooled_sizes)


def _log_factorials(counts: Floats) -> float:
    distinct, repeats = np.unique(counts, return_counts=True)
    return math.fsum(times * math.lgamma(count + 1) for count, times in zip(distinct, repeats, strict=True))


def _binomial_constant(events: Floats, trials: Floats) -> float:
    return _log_factorials(trials) - _log_factorials(events) - _log_factorials(trials - events)


def _poisson_constant(events: Floats, exposures: Floats) -> float:
    return float(events @ np.log(exposures)) - _log_factorials(events)
