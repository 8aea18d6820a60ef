"""Between the variables of a Stan program and the nodes that brms names: `b_age`, `sd_site__Intercept`."""

from collections.abc import Mapping, Sequence

import numpy as np

from bridge.arrays import Floats
from bridge.formula.groups import Block, GroupEffect
from bridge.formula.model import Model
from bridge.formula.names import level_name
from bridge.formula.parameters import Element, Parameter, block_labels
from bridge.result.columns import AxisLabels


def effect_nodes(model: Model) -> dict[str, list[GroupEffect]]:
    """The effects in each `r_` node, in the order of its last axis."""
    nodes: dict[str, list[GroupEffect]] = {}
    for effect in (effect for block in model.blocks for effect in block.effects):
        nodes.setdefault(effect.node, []).append(effect)
    return nodes


def effect_values(model: Model, effect: GroupEffect, nodes: Mapping[str, Floats]) -> Floats:
    """One effect, with its levels on the last axis."""
    return nodes[effect.node][..., effect_nodes(model)[effect.node].index(effect)]


def correlations(block: Block, nodes: Mapping[str, Floats]) -> Floats:
    """A matrix for each draw, or for a single point."""
    size = len(block.effects)
    matrix = np.tile(np.eye(size), (*np.shape(nodes[block.sd_names[0]]), 1, 1))
    for (i, j), name in block.cor_names.items():
        matrix[..., i, j] = matrix[..., j, i] = nodes[name]
    return matrix


def covariance_factor(block: Block, nodes: Mapping[str, Floats]) -> Floats:
    sds = np.stack([nodes[name] for name in block.sd_names], axis=-1)
    return np.asarray(sds[..., None] * np.linalg.cholesky(correlations(block, nodes)))


def node_labels(model: Model) -> dict[str, AxisLabels]:
    levels = {block.group: [level_name(level) for level in block.members.levels] for block in model.blocks}
    return {
        node: [levels[effects[0].term.group], [effect.coef for effect in effects]]
        for node, effects in effect_nodes(model).items()
    }


def named_draws(model: Model, stan: Mapping[str, Floats]) -> dict[str, Floats]:
    """The draws of our program, under brms's names and in its order."""
    nodes: dict[str, Floats] = {}
    leading = stan["lprior"].shape
    intercepts = [f"Intercept{p.suffix}" for p in model.predictors.values() if p.has_intercept]
    for predictor in (p for p in model.predictors.values() if p.has_intercept):
        nodes[f"b{predictor.suffix}_Intercept"] = stan[f"b{predictor.suffix}_Intercept"]
    for predictor in model.predictors.values():
        nodes |= {name: stan[f"b{predictor.suffix}"][..., i] for i, name in enumerate(predictor.b_names)}
    blocks = list(zip(block_labels(model.blocks), model.blocks, strict=True))
    effects: dict[GroupEffect, Floats] = {}
    for label, block in blocks:
        sds = stan[f"sd_{label}"].reshape(*leading, -1)
        nodes |= {name: sds[..., i] for i, name in enumerate(block.sd_names)}
        values = stan[f"r_{label}"].reshape(*leading, len(block.members.levels), -1)
        effects |= {effect: values[..., i] for i, effect in enumerate(block.effects)}
    for label, block in blocks:
        nodes |= {name: stan[f"Cor_{label}"][..., i, j] for (i, j), name in block.cor_names.items()}
    for name in (name for name in model.family.auxiliaries if name not in model.predictors):
        nodes[name] = np.full(leading, model.fixed[name]) if name in model.fixed else stan[name]
    nodes |= {name: stan[name] for name in intercepts}
    for node, members in effect_nodes(model).items():
        nodes[node] = np.stack([effects[effect] for effect in members], axis=-1)
    # Copies, so that the program's other variables can be freed.
    return {name: np.ascontiguousarray(draws) for name, draws in (nodes | {"lprior": stan["lprior"]}).items()}


def prior_nodes(parameters: Sequence[Parameter]) -> dict[Element, str]:
    """For each element with a proper prior, the node that `sample_prior="yes"` keeps its prior draws in."""
    nodes: dict[Element, str] = {}
    for parameter in parameters:
        elements, class_ = parameter.elements, parameter.elements[0].slot.class_
        shared = f"prior_{class_}_{parameter.block.group}" if parameter.block else f"prior_{parameter.stan}"
        if shared in nodes.values():
            shared += "__1"
        is_shared = len({(e.prior, e.lower, e.upper) for e in elements}) == 1
        is_shared &= not any(element.has_own_prior for element in elements)
        for element in (e for e in elements if e.prior is not None and e.constant is None):
            own = f"prior_{element.name}".replace("[", "_").replace("]", "")
            nodes[element] = shared if is_shared else own
    return nodes


def prior_draws(parameters: Sequence[Parameter], shape: tuple[int, ...], seed: int) -> dict[str, Floats]:
    rng, nodes = np.random.default_rng(seed), {}
    sizes = {p.elements[0]: len(p.block.effects) for p in parameters if p.block}
    for element, node in prior_nodes(parameters).items():
        assert element.prior is not None
        if element.prior.name == "lkj":
            # Each correlation's marginal (Lewandowski, Kurowicka and Joe 2009).
            concentration = element.prior.values[0] - 1 + sizes[element] / 2
            nodes[node] = 2 * rng.beta(concentration, concentration, shape) - 1
        elif node not in nodes:
            nodes[node] = element.prior.draw(int(np.prod(shape)), *element.support, rng).reshape(shape)
    return nodes
