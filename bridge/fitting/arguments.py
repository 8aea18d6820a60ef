"""Arguments that every sampler takes: the seed and the initial values."""

import inspect
import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bridge.arguments import whole_number
from bridge.arrays import Array
from bridge.data.reading import read_data, read_sets
from bridge.data.values import numeric_data
from bridge.errors import InputError
from bridge.files import PathLike

type Inits = (
    Mapping[str, Any]
    | PathLike
    | Sequence[Mapping[str, Any] | PathLike]
    | Callable[..., Mapping[str, Any]]
    | None
)


def chosen_seed(seed: int | None) -> int:
    """The seed, or a random one. It is recorded either way, so that any fit can be repeated."""
    return secrets.randbelow(2**31 - 1) if seed is None else whole_number("seed", seed, minimum=0)


def chain_inits(inits: Inits, chains: int, seed: int) -> list[dict[str, Array]]:
    """One set of values for each chain. `.RNG` entries are dropped: R2jags overwrites them too."""
    given: list[Any]
    if isinstance(inits, str | os.PathLike):
        inits = read_sets(inits) or inits
    if inits is None:
        given = [{}] * chains
    elif callable(inits):
        taken, rng = inspect.signature(inits).parameters, np.random.default_rng(seed)
        offers = [{"chain": chain, "chain_id": chain, "rng": rng} for chain in range(1, chains + 1)]
        given = [inits(**{name: offer[name] for name in offer if name in taken}) for offer in offers]
    elif isinstance(inits, list | tuple):
        if len(inits) != chains:
            raise InputError(f"inits has {len(inits)} sets of values, but there are {chains} chains.")
        given = list(inits)
    else:
        given = [inits] * chains
    if any(values is None or isinstance(values, int | float) for values in given):
        raise InputError("Each chain's initial values must be a dict of names and values, or a file.")
    plain = [
        {k: v for k, v in values.items() if not k.startswith(".RNG")}
        if isinstance(values, Mapping)
        else values
        for values in given
    ]
    return [
        numeric_data({k: v for k, v in read_data(values).items() if not k.startswith(".RNG")})
        if values
        else {}
        for values in plain
    ]
