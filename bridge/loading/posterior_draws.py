"""The five forms in which R's posterior package holds draws: array, matrix, data frame, list and rvars."""

import itertools
from collections.abc import Callable

import numpy as np

from bridge.arrays import Floats
from bridge.data.r_values import RValue
from bridge.errors import InputError, listing
from bridge.result.columns import axis_names, gather_brms_nodes
from bridge.result.result import Result

type Draws = tuple[list[str], Floats]  # the variables' names, and their draws shaped (chain, draw, variable)

_ROW_INDICES = (".chain", ".iteration", ".draw")


def column_names(array: RValue) -> list[str]:
    dimnames = array.attribute("dimnames").elements
    count = array.numbers.shape[-1] if array.numbers.ndim > 1 else 1
    return (dimnames[-1].strings if dimnames else []) or [f"var{i + 1}" for i in range(count)]


def from_posterior(value: RValue) -> Result:
    names, draws = next(FORMS[kind] for kind in value.classes if kind in FORMS)(value)
    if ".log_weight" in names:
        raise InputError("These draws have weights. In R, save posterior::resample_draws() of them.")
    if draws.size == 0:
        raise InputError("This fit holds no draws.")
    nodes, labels = gather_brms_nodes(names, draws)
    return Result(posterior=nodes, labels=labels, engine="posterior")


def _stacked(chains: list[Floats]) -> Floats:
    if len({len(chain) for chain in chains}) > 1:
        raise InputError(
            f"The chains have different numbers of draws: {listing(map(len, chains))}. "
            "In R, save posterior::merge_chains() of them."
        )
    return np.array(chains)


def _in_chains(draws: Floats, *holders: RValue) -> Floats:
    """From draws shaped (draw, variable) whose chains lie end to end."""
    count = max(int(holder.attribute("nchains").scalar or 1) for holder in holders)
    return _stacked(np.array_split(draws, count))


def _array(value: RValue) -> Draws:
    return column_names(value), value.numbers.swapaxes(0, 1)


def _matrix(value: RValue) -> Draws:
    return column_names(value), _in_chains(value.numbers, value)


def _columns(variables: list[tuple[str, RValue]]) -> Floats:
    # A factor's codes would pass for its values.
    if texts := [name for name, column in variables if column.strings or "factor" in column.classes]:
        raise InputError(
            f"The draws of {listing(texts)} are labels, not numbers. Leave them out, or code them."
        )
    return np.column_stack([column.numbers for _, column in variables])


def _frame(value: RValue) -> Draws:
    variables = [(name, column) for name, column in value.items() if name not in _ROW_INDICES]
    draws, chains = _columns(variables), value[".chain"].numbers
    order = np.lexsort((value[".iteration"].numbers, chains))  # the rows may have been sorted
    rows = [order[chains[order] == chain] for chain in np.unique(chains)]
    return [name for name, _ in variables], _stacked([draws[of_chain] for of_chain in rows])


def _list(value: RValue) -> Draws:
    names = value.elements[0].names
    if any(chain.names != names for chain in value.elements):
        raise InputError("The chains of this draws_list have different variables.")
    return names, _stacked([_columns(chain.items()) for chain in value.elements])


def _rvars(value: RValue) -> Draws:
    names, parts = [], []
    for name, variable in value.items():
        array = variable.attribute("draws")
        if "factor" in array.classes:
            raise InputError(f"The draws of {name} are labels, not numbers. Leave them out, or code them.")
        draws, shape = array.numbers, array.numbers.shape[1:]
        labels = [axis.strings for axis in array.attribute("dimnames").elements[1:]]
        cells = itertools.product(*reversed(axis_names(shape, labels)))
        names += [name] if shape == (1,) else [f"{name}[{','.join(reversed(cell))}]" for cell in cells]
        parts.append(draws.reshape(len(draws), -1, order="F"))
    count = max(map(len, parts))  # a constant is stored as one draw
    flat = np.hstack([np.broadcast_to(part, (count, part.shape[1])) for part in parts])
    return names, _in_chains(flat, *value.elements)


FORMS: dict[str, Callable[[RValue], Draws]] = {
    "draws_array": _array,
    "draws_matrix": _matrix,
    "draws_df": _frame,
    "draws_list": _list,
    "draws_rvars": _rvars,
}
