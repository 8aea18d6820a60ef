"""The density of a formula's Stan program, ours or brms's, in the parameters that its summary shows."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bridge.arrays import Booleans, Floats
from bridge.engines.stan_density import StanDensity
from bridge.fitting.brm_request import Request
from bridge.formula.draws import correlations, covariance_factor, effect_nodes, effect_values
from bridge.formula.groups import Block, GroupEffect
from bridge.formula.parameters import block_labels
from bridge.result.density import OUT_OF_BOUNDS, Density, Evaluation, Limits, Point, chosen_draws


@dataclass
class BrmDensity(Density):
    """Its other forms have `b_Intercept` in place of the centred `Intercept`, and standardised effects,
    `z_group`, in place of `r_group`."""

    request: Request
    program: StanDensity
    posterior: Mapping[str, Floats]
    is_brms: bool
    is_centred: bool = True
    is_standardised: bool = False

    @cached_property
    def _blocks(self) -> dict[str, Block]:
        blocks = self.request.model.blocks
        return dict(zip(block_labels(blocks), blocks, strict=True))

    @cached_property
    def _intercepts(self) -> dict[str, str]:
        """The centred name of each, and the other."""
        predictors = self.request.model.predictors.values()
        return {f"Intercept{p.suffix}": f"b{p.suffix}_Intercept" for p in predictors if p.has_intercept}

    @cached_property
    def _constants(self) -> dict[str, float]:
        elements = (element for parameter in self.request.parameters for element in parameter.elements)
        return {element.name: element.constant for element in elements if element.constant is not None}

    def __post_init__(self) -> None:
        self.free = self._free_cells()

    def _free_cells(self) -> dict[str, Booleans]:
        free: dict[str, Booleans] = {}
        for parameter in self.request.parameters:
            if parameter.shape == "ordered":
                free["Intercept"] = np.array([element.constant is None for element in parameter.elements])
            elif parameter.shape != "correlation":
                free |= {
                    element.name: np.ones((), bool)
                    for element in parameter.elements
                    if element.constant is None
                }
        if not self.is_centred:
            free = {self._intercepts.get(name, name): cells for name, cells in free.items()}
        for label, block in self._blocks.items():
            free |= dict.fromkeys(block.cor_names.values(), np.ones((), bool))
            if self.is_standardised:
                free[f"z_{label}"] = np.ones((len(block.members.levels), len(block.effects)), bool)
        if not self.is_standardised:
            free |= {
                node: np.ones(self.posterior[node].shape[2:], bool)
                for node in effect_nodes(self.request.model)
            }
        return free

    def other_forms(self) -> Iterator[BrmDensity]:
        for is_centred, is_standardised in list(itertools.product((True, False), (False, True)))[1:]:
            yield replace(self, is_centred=is_centred, is_standardised=is_standardised)

    def points(self, count: int, seed: int) -> list[dict[str, Floats]]:
        points = chosen_draws(self.posterior, count, seed)
        return [
            point | {f"z_{label}": self._standardised(block, point) for label, block in self._blocks.items()}
            for point in points
        ]

    def _standardised(self, block: Block, point: Point) -> Floats:
        effects = np.array([effect_values(self.request.model, effect, point) for effect in block.effects])
        return np.asarray(np.linalg.solve(covariance_factor(block, point), effects).T)

    def limits(self, point: Point) -> Limits:
        return {
            element.name: np.array(element.support, float)
            for parameter in self.request.parameters
            for element in parameter.elements
            if parameter.shape not in ("ordered", "correlation") and element.name in self.free
        }

    def evaluate(self, point: Point) -> Evaluation:
        model = self.request.model
        nodes = {name: np.array(value) for name, value in self._constants.items()}
        nodes |= {name: np.reshape(point[name], cells.shape) for name, cells in self.free.items()}
        for predictor in (p for p in model.predictors.values() if p.has_intercept and not self.is_centred):
            name = f"Intercept{predictor.suffix}"
            shift = predictor.means @ np.array([nodes[b] for b in predictor.b_names])
            if self._intercepts[name] in nodes:
                sign = -1 if model.thresholds and predictor.dpar == "mu" else 1
                nodes[name] = nodes[self._intercepts[name]] + sign * shift
        values: dict[str, Floats] = {}
        effects: dict[GroupEffect, Floats] = {}
        jacobian = 0.0
        stan_labels = {label: str(i) if self.is_brms else label for i, label in enumerate(self._blocks, 1)}
        for parameter in (p for p in self.request.parameters if p.shape != "correlation"):
            name = f"sd_{stan_labels[parameter.stan[3:]]}" if parameter.block else parameter.stan
            values[name] = (
                nodes[name]
                if parameter.shape == "ordered"
                else np.array([nodes[e.name] for e in parameter.elements])
            )
            values |= {f"par_{name}_{i}": value for i, value in enumerate(values[name], 1)}
        for label, block in self._blocks.items():
            if (
                min(nodes[name] for name in block.sd_names) <= 0
                or np.linalg.eigvalsh(correlations(block, nodes))[0] <= 0
            ):
                return OUT_OF_BOUNDS
            factor = np.linalg.cholesky(correlations(block, nodes))
            z = nodes[f"z_{label}"] if self.is_standardised else self._standardised(block, nodes)
            values |= {f"z_{stan_labels[label]}": z.T, f"L_{stan_labels[label]}": factor}
            effects |= dict(zip(block.effects, covariance_factor(block, nodes) @ z.T, strict=True))
            # From the Cholesky factor to the correlations, and from z to the effects.
            jacobian += float(np.arange(len(factor))[::-1] @ np.log(np.diag(factor)))
            if not self.is_standardised:
                jacobian += len(z) * float(np.log(np.diag(covariance_factor(block, nodes))).sum())
        found = self.program.evaluate(values)
        derived = {name: found.derived[name] for name in self._intercepts.values() if name in found.derived}
        for node, members in effect_nodes(model).items():
            nodes[node] = np.stack([effects[effect] for effect in members], axis=-1)
        derived |= {name: np.asarray(value) for name, value in nodes.items() if name not in self.free}
        return found._replace(log_density=found.log_density - jacobian, derived=derived)
