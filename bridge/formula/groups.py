"""Group terms on a table: who belongs to which level, and the blocks of effects that share a covariance."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bridge.arrays import Floats
from bridge.data.levels import r_levels
from bridge.errors import InputError, listing
from bridge.formula.columns import Column
from bridge.formula.design import design_matrix
from bridge.formula.names import level_name
from bridge.formula.parsing import Formula, GroupTerm
from bridge.formula.variables import Table

MAX_CORRELATED = 100


@dataclass(frozen=True, eq=False)
class GroupEffect:
    """One coefficient that varies between the levels of a grouping."""

    dpar: str
    coef: str
    term: GroupTerm
    values: Floats  # its predictor in each row

    @property
    def name(self) -> str:
        return self.coef if self.dpar == "mu" else f"{self.dpar}_{self.coef}"

    @property
    def node(self) -> str:
        """Where its draws are, shaped (level, coefficient)."""
        return f"r_{self.term.group}" + ("" if self.dpar == "mu" else f"__{self.dpar}")


@dataclass(frozen=True, eq=False)
class Block:
    group: str
    members: Column  # each row's level
    effects: tuple[GroupEffect, ...]

    @property
    def is_correlated(self) -> bool:
        return len(self.effects) > 1 and self.effects[0].term.correlated

    @property
    def sd_names(self) -> list[str]:
        return [f"sd_{self.group}__{effect.name}" for effect in self.effects]

    @property
    def cor_names(self) -> dict[tuple[int, int], str]:
        """By row and column, in the lower triangle."""
        names = [effect.name for effect in self.effects] if self.is_correlated else []
        return {
            (i, j): f"cor_{self.group}__{names[j]}__{names[i]}" for i in range(len(names)) for j in range(i)
        }


def group_blocks(formula: Formula, table: Table) -> list[Block]:
    """In brms's order: by distributional parameter, then by the grouping's name."""
    blocks: dict[object, Block] = {}
    for dpar, linear in formula.linear.items():
        order = r_levels(term.group for term in linear.groups)
        for term in sorted(linear.groups, key=lambda term: order.index(term.group)):
            design = design_matrix(term.terms, table, linear.cell_means)
            effects = tuple(
                GroupEffect(dpar, coef, term, values)
                for coef, values in zip(design.names, design.values.T, strict=True)
            )
            key = len(blocks) if term.tie is None else term.tie
            block = blocks.get(key) or Block(term.group, membership(term, table), ())
            if block.group != term.group:
                raise term.factors[0].span.error(
                    f"'{term.tie}' already ties together terms of {block.group}."
                )
            blocks[key] = replace(block, effects=block.effects + effects)
    _check_blocks(list(blocks.values()))
    return list(blocks.values())


def _check_blocks(blocks: Sequence[Block]) -> None:
    seen = set()
    for block in blocks:
        place = block.effects[0].term.factors[0].span
        for name, effect in zip(block.sd_names, block.effects, strict=True):
            if name in seen:
                raise place.error(f"the effect {effect.name} varies by {block.group} in two terms.")
            seen.add(name)
        if block.is_correlated and len(block.effects) > MAX_CORRELATED:
            raise place.error(f"this has more correlated effects than the limit of {MAX_CORRELATED}. Use ||.")
        names = Counter(map(level_name, block.members.levels))
        if clashing := [level for level in block.members.levels if names[level_name(level)] > 1]:
            raise place.error(f"the levels {listing(map(repr, clashing))} would share a name. Rename one.")


def membership(term: GroupTerm, table: Table) -> Column:
    """Each row's level. Those of `g:h` are joined by an underscore and sorted as text."""
    factors = [table.variable(name).as_factor() for name in term.factors]
    if len(factors) == 1:
        return factors[0]
    codes, distinct = pd.MultiIndex.from_arrays([factor.labels() for factor in factors]).factorize()
    levels = tuple("_".join(map(str, labels)) for labels in distinct)
    if clashing := [level for level, count in Counter(levels).items() if count > 1]:
        raise InputError(f"Different levels of {term.group} would all be called '{clashing[0]}'. Rename one.")
    is_missing = np.any([factor.missing for factor in factors], axis=0)
    return Column(np.where(is_missing, np.nan, codes), "factor", levels).recoded(r_levels(levels)).as_factor()
