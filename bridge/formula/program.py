"""Write a model's Stan program and data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bridge.arrays import Array
from bridge.engines.stan_writer import Writer, real
from bridge.errors import listing
from bridge.formula.collapse import collapsed
from bridge.formula.groups import Block
from bridge.formula.links import LINKS
from bridge.formula.model import Model, Predictor
from bridge.formula.names import deparse
from bridge.formula.parameters import Parameter, block_labels
from bridge.formula.stan_likelihood import Likelihood, glm_function, needs_mu
from bridge.formula.stan_priors import declare, state_priors

_CONSTANTS = {
    "trials": ("array[N] int", "trials in each row"),
    "se": ("vector[N]", "known standard errors"),
    "rate": ("vector[N]", "exposures"),
    "weights": ("vector[N]", "weights of the log likelihood"),
}


class StanProgram(NamedTuple):
    code: str
    data: dict[str, Array]


def write_program(model: Model, parameters: Sequence[Parameter], prior_only: bool = False) -> StanProgram:
    links = listing(f"{link} for {dpar}" for dpar, link in model.links.items())
    formulas = dict.fromkeys(deparse(linear.source) for linear in model.formula.linear.values())
    writer = Writer([*formulas, f"Family {model.formula.family.name}; link {links}."])
    model, lost_constant = collapsed(model)
    rows = "rows" if lost_constant is None else "distinct rows; those with the same predictors are pooled"
    writer.given("int", "N", len(model.outcome.y), rows)
    kind = "array[N] int" if model.family.is_discrete else "vector[N]"
    writer.given(kind, "Y", model.outcome.y, deparse(model.formula.response))
    for name, values in model.constants.items():
        writer.given(_CONSTANTS[name][0], name, values, _CONSTANTS[name][1])
    for name, value in model.fixed.items():
        writer.add("transformed data", f"real {name} = {real(value)};")
    for parameter in parameters:
        declare(writer, parameter)
    terms = {dpar: _population(writer, model, predictor) for dpar, predictor in model.predictors.items()}
    for label, block in zip(block_labels(model.blocks), model.blocks, strict=True):
        for effect, term in zip(block.effects, _group_effects(writer, block, label), strict=True):
            terms[effect.dpar].append(term)
    state_priors(writer, parameters)
    writer.add("model", "target += lprior;")
    if prior_only:
        writer.add("model", "", "The likelihood is left out, so the draws are from the prior.")
    else:
        _likelihood(writer, model, terms)
        if lost_constant is not None:
            name = writer.given(
                "real", "pooling_constant", lost_constant, "what pooling takes off the log likelihood"
            )
            writer.add("model", f"target += {name};")
    return StanProgram(writer.code(), writer.data)


def _population(writer: Writer, model: Model, predictor: Predictor) -> list[str]:
    """Declare the population-level data, and return the terms of the linear predictor."""
    suffix, names = predictor.suffix, predictor.design.names
    has_thresholds = bool(model.thresholds) and predictor.dpar == "mu"
    terms = [f"Intercept{suffix}"] if predictor.has_intercept and not has_thresholds else []
    shift = ""
    if names:
        matrix = f"matrix[N, {len(names)}]"
        design = writer.given(matrix, f"X{suffix}", predictor.design.values, listing(names, most=30))
        if predictor.has_intercept and model.formula.linear[predictor.dpar].centre:
            means = writer.given(
                f"row_vector[{len(names)}]", f"means_{design}", predictor.means, "column means"
            )
            writer.add("transformed data", f"{matrix} Xc{suffix} = {design} - rep_matrix({means}, N);")
            design, shift = f"Xc{suffix}", f" {'+' if has_thresholds else '-'} {means} * b{suffix}"
        terms.append(f"{design} * b{suffix}")
    if predictor.has_intercept:
        kind = f"vector[{model.thresholds}]" if has_thresholds else "real"
        statement = f"{kind} b{suffix}_Intercept = Intercept{suffix}{shift};"
        writer.add("generated quantities", statement, "where the predictors are 0")
    if predictor.offset is not None:
        terms.append(writer.given("vector[N]", f"offsets{suffix}", predictor.offset))
    return terms


def _group_effects(writer: Writer, block: Block, label: str) -> list[str]:
    """Declare one block, and return the term that each of its effects adds to a linear predictor."""
    count, effects = len(block.effects), listing((effect.name for effect in block.effects), most=30)
    levels = writer.given("int", f"N_{label}", len(block.members.levels), f"levels of {block.group}")
    members = writer.given("array[N] int", f"J_{label}", block.members.values + 1, "each row's level")
    kind = f"vector[{levels}]" if count == 1 else f"matrix[{count}, {levels}]"
    scaled = f"sd_{label} * z_{label}" if count == 1 else f"diag_pre_multiply(sd_{label}, z_{label})"
    if block.is_correlated:
        scaled = f"diag_pre_multiply(sd_{label}, L_{label}) * z_{label}"
        correlations = f"matrix[{count}, {count}] Cor_{label} = multiply_lower_tri_self_transpose(L_{label});"
        writer.add("generated quantities", correlations)
    writer.add("parameters", f"{kind} z_{label};", f"standardised effects of {block.group}")
    if count > 1:
        kind, scaled = f"matrix[{levels}, {count}]", f"({scaled})'"
    writer.add("transformed parameters", f"{kind} r_{label} = {scaled};", f"{effects} by {block.group}")
    writer.add(
        "model", f"target += std_normal_lpdf({f'z_{label}' if count == 1 else f'to_vector(z_{label})'});"
    )
    terms = []
    for i, effect in enumerate(block.effects, 1):
        term = f"r_{label}[{members}]" if count == 1 else f"r_{label}[{members}, {i}]"
        if not np.all(effect.values == 1):
            name = f"Z_{label}" if count == 1 else f"Z_{label}_{i}"
            term += f" .* {writer.given('vector[N]', name, effect.values, effect.coef)}"
        terms.append(term)
    return terms


def _as_vector(terms: list[str]) -> str:
    if all(term.startswith("Intercept") for term in terms):
        return f"rep_vector({''.join(terms) or 0}, N)"
    return (" + " if len("".join(terms)) < 70 else "\n    + ").join(terms)


def _likelihood(writer: Writer, model: Model, terms: dict[str, list[str]]) -> None:
    glm = glm_function(model)
    for dpar, link in model.links.items():
        if dpar == "mu" and glm:
            continue
        linear = f"eta{model.predictors[dpar].suffix}"
        if link == "identity":
            writer.add("model", f"vector[N] {dpar} = {_as_vector(terms[dpar])};")
            continue
        writer.add("model", f"vector[N] {linear} = {_as_vector(terms[dpar])};", f"{dpar} on the {link} scale")
        if dpar != "mu" or (needs_mu(model) and not model.thresholds):
            writer.add("model", f"vector[N] {dpar} = {LINKS[link].stan.format(x=linear)};")
    if glm is None:
        Likelihood(writer, model).write()
        return
    product = next(term for term in terms["mu"] if term.endswith(" * b"))
    rest = [term for term in terms["mu"] if term != product]
    alpha = "".join(rest) or "0"
    if alpha not in ("Intercept", "0"):
        writer.add("model", f"vector[N] alpha = {_as_vector(rest)};", f"the linear predictor, less {product}")
        alpha = "alpha"
    arguments = ", ".join(
        [*model.constants, product.removesuffix(" * b"), alpha, "b", *model.family.auxiliaries]
    )
    writer.add("model", f"target += {glm}_{'lpmf' if model.family.is_discrete else 'lpdf'}(Y | {arguments});")
