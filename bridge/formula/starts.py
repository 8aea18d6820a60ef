"""Initial values from the data, for a model that is impossible near zero: a risk under a log link, say."""

import numpy as np

from bridge.arrays import Array
from bridge.formula.links import LINKS
from bridge.formula.model import Model
from bridge.formula.parameters import block_labels


def is_impossible_at_zero(model: Model) -> bool:
    """Whether a linear predictor of zero gives a mean on the edge of its range, or none."""
    family, link = model.family, model.links["mu"]
    if family.support == "real" or family.distribution == "lognormal":
        return link == "inverse"
    return link in ("identity", "inverse", "sqrt") or (link == "log" and family.links[0] == "logit")


def start_at_the_mean(model: Model, rng: np.random.Generator) -> dict[str, Array]:
    """Every row's mean a little below that of the response, and no effects. The rest is left to chance."""
    start: dict[str, Array] = {
        f"b{p.suffix}": np.zeros(len(p.design.names)) for p in model.predictors.values()
    }
    for label, block in zip(block_labels(model.blocks), model.blocks, strict=True):
        start[f"z_{label}"] = np.zeros((len(block.effects), len(block.members.levels)))
    link, mu, y = LINKS[model.links["mu"]].of_response, model.predictors["mu"], model.outcome.y
    if link is None or not y.sum() > 0:
        return start
    exposure = model.constants.get("trials", model.constants.get("rate", np.ones(len(y))))
    mean = np.log(y[y > 0]).mean() if model.family.distribution == "lognormal" else y.sum() / exposure.sum()
    level = link(np.asarray(mean * rng.uniform(0.7, 1))) - (0 if mu.offset is None else mu.offset.mean())
    if mu.has_intercept:
        return start | {"Intercept": np.asarray(level)}
    return start | {"b": np.linalg.lstsq(mu.design.values, np.full(len(y), level))[0]}
