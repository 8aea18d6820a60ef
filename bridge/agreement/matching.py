"""Pair the quantities of two results by name."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from bridge.arguments import as_list
from bridge.errors import InputError, UnknownNameError, listing
from bridge.result.columns import Columns, split_element
from bridge.result.result import Names, Result

# Stan's log density depends on its parameterisation and on the constants that it drops.
_ENGINE_OWN = {"lp__"}
# What an engine records unasked, or to score a fit. Models that report opposite things can share all of it.
_BOOKKEEPING = re.compile(r"deviance|pD|lprior|log_?lik(elihood)?|.+__", re.IGNORECASE)


class Matched(NamedTuple):
    """The shared quantities, under their names in `a`, and the names that one side lacks."""

    a: Columns
    b: Columns
    only_a: list[str]
    only_b: list[str]


def named_columns(result: Result, names: Names, side: str) -> Columns:
    """The result's columns, with a node of one element under its bare name, as R2jags has it."""
    try:
        columns = result.columns(names)
    except UnknownNameError as error:
        raise UnknownNameError(f"In {side}: {error}") from None
    views = {}
    for name, view in zip(columns.names, columns.views, strict=True):
        node, indices = split_element(name)
        is_whole_node = result.posterior[node][0, 0].size == 1 if node in result.posterior else False
        bare = is_whole_node and set(indices) <= {"1"}
        views[name if name in result.posterior else node if bare else _spelling(node, indices)] = view
    kept = [name for name in views if names is not None or name not in _ENGINE_OWN]
    return Columns(kept, [views[name] for name in kept])


def is_bookkeeping(name: str) -> bool:
    return _BOOKKEEPING.fullmatch(split_element(name)[0]) is not None


def _spelling(node: str, indices: list[str]) -> str:
    return f"{node}[{','.join(indices)}]" if indices else node


def _renamed(a: Result, b: Result, mapping: Mapping[str, str]) -> dict[str, str]:
    """For each mapped column of `a`, the column of `b`: by index where both use the same, else in order."""
    pairs: dict[str, str] = {}
    for name_a, name_b in mapping.items():
        first, second = named_columns(a, name_a, "a").names, named_columns(b, name_b, "b").names
        if len(first) != len(second):
            raise InputError(
                f"mapping pairs '{name_a}', which has {len(first)} elements in a, with '{name_b}', which has "
                f"{len(second)} in b. Map the elements one by one."
            )
        by_index = {tuple(split_element(name)[1]): name for name in second}
        indices = [tuple(split_element(name)[1]) for name in first]
        in_order = [by_index[index] for index in indices] if set(indices) == set(by_index) else second
        pairs.update(zip(first, in_order, strict=True))
    return pairs


def match(a: Result, b: Result, names: Names, mapping: Mapping[str, str]) -> Matched:
    renamed = _renamed(a, b, mapping)
    taken = set(renamed.values())
    names = None if names is None else as_list(names)
    if names == []:
        raise InputError("names is empty, so there is nothing to compare. Leave it out to compare all.")
    first = named_columns(a, names, "a")
    names_b = None if names is None else [name for name in names if not _is_mapped(a, name, renamed)]
    second = named_columns(b, names_b, "b")
    mapped = named_columns(b, list(mapping.values()), "b")
    views_b = dict(zip(second.names + mapped.names, second.views + mapped.views, strict=True))
    shared_a, shared_b, only_a, used = Columns([], []), Columns([], []), [], set()
    for name, view in zip(first.names, first.views, strict=True):
        other = renamed.get(name, None if name in taken else name)
        if other is None or other not in views_b:
            only_a.append(name)
            continue
        used.add(other)
        for columns, draws in ((shared_a, view), (shared_b, views_b[other])):
            columns.names.append(name)
            columns.views.append(draws)
    if not used:
        raise InputError(
            f"The two results share no quantity: a has {listing(first.names)}; b has {listing(second.names)}. "
            'Pair them with mapping={"name in a": "name in b"}.'
        )
    return Matched(shared_a, shared_b, only_a, [name for name in second.names if name not in used])


def _is_mapped(a: Result, name: str, renamed: Mapping[str, str]) -> bool:
    return bool(renamed) and all(column in renamed for column in named_columns(a, name, "a").names)
