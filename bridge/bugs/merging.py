"""Join again the parts of a statement that differ only in their data, so that one loop serves for all.

`sum(x[1:i])` is a vector of another length in each row. Its rows are padded to one length, and the terms
record how much of each is real.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from bridge.arrays import Array, Integers
from bridge.bugs.relations import Relation
from bridge.bugs.terms import Apply, Cells, Constant, Term, collapsed


def merged(relations: Iterable[Relation]) -> list[Relation]:
    alike = defaultdict(list)
    for relation in sorted(relations, key=lambda relation: relation.statement.span.start):
        target = relation.target and _structure(relation.target)
        alike[relation.statement, relation.role, target, _structure(relation.value)].append(relation)
    return [parts[0] if len(parts) == 1 else _joined_relation(parts) for parts in alike.values()]


def _structure(term: Term) -> Hashable:
    shape = term.shape if len(term.shape) > 1 else len(term.shape)
    if isinstance(term, Apply):
        return term.function, shape, tuple(map(_structure, term.arguments))
    return (term.variable if isinstance(term, Cells) else None), shape


def _joined_relation(parts: Sequence[Relation]) -> Relation:
    counts = [part.count for part in parts]
    target = parts[0].target and _joined([part.node for part in parts], counts)
    assert target is None or isinstance(target, Cells)
    value = _joined([part.value for part in parts], counts)
    return replace(parts[0], count=sum(counts), target=target, terms=(value,))


def _joined(terms: Sequence[Term], counts: Sequence[int]) -> Term:
    first = terms[0]
    if isinstance(first, Apply):
        columns = zip(*(term.arguments for term in terms if isinstance(term, Apply)), strict=True)
        arguments = tuple(_joined(column, counts) for column in columns)
        return replace(first, arguments=arguments, varies=any(argument.varies for argument in arguments))
    if isinstance(first, Constant):
        values, lengths = _stacked([term.values for term in terms if isinstance(term, Constant)], counts)
        return replace(first, values=values, lengths=lengths)
    cells, lengths = _stacked([term.cells for term in terms if isinstance(term, Cells)], counts)
    return replace(first, cells=cells, lengths=lengths)


def _stacked(arrays: Sequence[Array], counts: Sequence[int]) -> tuple[Array, Integers | None]:
    rows = [np.broadcast_to(array, (n, *array.shape[1:])) for array, n in zip(arrays, counts, strict=True)]
    if len({array.shape[1:] for array in arrays}) == 1:
        return collapsed(np.concatenate(rows)), None
    widths = [array.shape[1] for array in arrays]
    padded = [np.pad(part, ((0, 0), (0, max(widths) - part.shape[1])), mode="edge") for part in rows]
    return np.concatenate(padded), np.repeat(widths, counts)
