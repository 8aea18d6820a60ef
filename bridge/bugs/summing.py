"""Sum discrete parameters out of the density, where no term of it involves two of them.

For `y[i] ~ dnorm(mu[z[i]], 1)` with z[i] in 1..K, each row that depends on z[i] becomes K rows, one for
each case, in which z[i] is data. The terms of a case add up to its log weight. The density gets the log of
the summed weights, and z[i] is drawn afterwards in proportion to them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bridge.arrays import Integers
from bridge.bugs.algebra import Untranslatable, call, pick
from bridge.bugs.calls import check_size
from bridge.bugs.graph import settled
from bridge.bugs.relations import Relation, reporting
from bridge.bugs.schedule import Batch, CellMap, batches
from bridge.bugs.terms import Apply, Cells, Constant, Term, Variable

MOST_CASES = 1000


class Summed(NamedTuple):
    assignments: list[Relation]
    factors: list[Relation]  # all of the density, with the cases summed
    draws: list[Relation]
    conditionals: list[Relation]  # the log probability of each draw


def sum_out(
    latent: Sequence[Relation], assignments: Sequence[Relation], factors: Sequence[Relation]
) -> Summed:
    """`assignments` are those that `factors` need."""
    cases = _Cases(latent)
    for batch in batches(assignments):
        node = batch.relation.node
        cases.owners[node.variable][batch.of(node)] = cases.owners_of(batch)[:, None]
    by_case = [part for relation in assignments for part, _ in cases.expanded(relation)]
    plain, parts, slots = [], [], []
    for factor in factors:
        plain += factor.where(cases.owners_of(Batch(factor, np.arange(factor.count))) < 0)
        for part, part_slots in cases.expanded(factor):
            parts.append(part)
            slots.append(part_slots)
    terms, weights = Variable("case_terms", (sum(map(len, slots)),)), Variable("case_weights", (cases.total,))
    for part, end in zip(parts, np.cumsum([part.count for part in parts]), strict=True):
        by_case.append(replace(part, target=Cells(terms, np.arange(end - part.count, end))))
    summed = Summed(settled([*cases.copies(), *by_case]), plain, [], [])
    summed.assignments.extend(_weights(latent[0], terms, weights, np.concatenate(slots)))
    for relation in latent:
        ids = cases.owners[relation.node.variable][relation.node.cells]
        for count in np.unique(cases.counts[ids]):
            rows = np.flatnonzero(cases.counts[ids] == count)
            part, shift = relation.take(rows), float(1 - cases.firsts[ids[0]])
            own = Cells(weights, cases.starts[ids[rows], None] + np.arange(count))
            total, name = call("log_sum_exp", own), part.node.variable.name
            summed.factors.append(part.defining(None, total, f"{name} is summed out"))
            drawn = call("-", call("draw_case", own), shift)
            summed.draws.append(part.defining(part.node, drawn, "drawn given the data"))
            summed.conditionals.append(
                part.defining(None, call("-", pick(own, call("+", part.node, shift)), total))
            )
    return summed


def _weights(source: Relation, terms: Variable, weights: Variable, slots: Integers) -> list[Relation]:
    order, counts = np.argsort(slots, kind="stable"), np.bincount(slots)
    starts, sums = np.cumsum(counts) - counts, []
    for count in np.unique(counts):
        chosen = np.flatnonzero(counts == count)
        total = call("sum", Cells(terms, order[starts[chosen, None] + np.arange(count)]))
        sums.append(
            Relation(
                source.statement,
                len(chosen),
                Cells(weights, chosen),
                (total,),
                role="the log weight of each case",
            )
        )
    return sums


class _Cases:
    """Latent cells are numbered, and `owners` gives each cell the one that it depends on, or -1."""

    def __init__(self, latent: Sequence[Relation]) -> None:
        self.owners, self.names = CellMap(-1), [r.node.variable.name for r in latent for _ in range(r.count)]
        firsts: list[Integers] = []
        counts: list[Integers] = []
        for relation in latent:
            start = sum(map(len, counts))
            self.owners[relation.node.variable][relation.node.cells] = start + np.arange(relation.count)
            with reporting(relation.statement):
                first, count = _support(relation)
            firsts.append(np.full(relation.count, first))
            counts.append(np.broadcast_to(count, relation.count))
        self.firsts, self.counts = np.concatenate(firsts), np.concatenate(counts)
        self.starts, self.total = np.cumsum(self.counts) - self.counts, int(self.counts.sum())
        self._twins: dict[Variable, Variable] = {}
        self._copied: dict[Variable, tuple[Relation, list[Integers]]] = {}
        for relation in latent:
            twin, cells = self._twin(relation.node.variable), relation.node.cells
            for case in range(self.counts.max()):
                at = case * relation.node.variable.size + cells
                twin.values[at] = self.firsts[self.owners[relation.node.variable][cells]] + case
                twin.known[at] = True

    def owners_of(self, batch: Batch) -> Integers:
        owners = np.full(len(batch.rows), -1)
        for read in batch.relation.reads():
            found = self.owners[read.variable][batch.of(read)]
            highest = np.maximum(owners, found.max(axis=1))
            others = np.column_stack([owners, np.broadcast_to(found, (len(owners), found.shape[1]))])
            if (is_clash := (others >= 0) & (others != highest[:, None])).any():
                pair = {self.names[others[is_clash][0]], self.names[highest[is_clash.any(axis=1)][0]]}
                with reporting(batch.relation.statement):
                    raise Untranslatable(
                        f"this joins several discrete parameters ({' and '.join(sorted(pair))}), so they "
                        "cannot be summed out one at a time."
                    )
            owners = highest
        return owners

    def _twin(self, variable: Variable) -> Variable:
        """The variable once for each case, end to end."""
        if variable not in self._twins:
            most = int(self.counts.max())
            twin = Variable(
                f"{variable.name}_by_case", (most * variable.size,), np.tile(variable.values, most)
            )
            twin.is_by_case, twin.can_be_infinite = True, variable.can_be_infinite
            self._twins[variable] = twin
        return self._twins[variable]

    def expanded(self, relation: Relation) -> list[tuple[Relation, Integers]]:
        """The rows that depend on a latent cell, once for each case, and the place of that case's weight."""
        owners = self.owners_of(Batch(relation, np.arange(relation.count)))
        counts = np.where(owners < 0, 0, self.counts[owners])
        if not counts.any():
            return []
        with reporting(relation.statement):
            check_size(int(counts.sum()))
        rows = np.repeat(np.arange(relation.count), counts)
        case = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]

        def in_case(reference: Cells) -> Cells:
            variable = reference.variable
            is_shared = self.owners[variable][reference.cells] < 0
            if is_shared.all():
                return reference
            cells = reference.cells + variable.size * case.reshape(-1, *[1] * len(reference.shape))
            if (is_copied := is_shared & ~variable.known[reference.cells]).any():
                copied = cells[np.broadcast_to(is_copied, cells.shape)]
                self._copied.setdefault(variable, (relation, []))[1].append(copied)
            return Cells(self._twin(variable), cells)

        def rewritten(term: Term) -> Term:
            if isinstance(term, Apply):
                arguments = tuple(map(rewritten, term.arguments))
                return replace(term, arguments=arguments, varies=any(a.varies for a in arguments))
            return in_case(term) if isinstance(term, Cells) else term

        part = relation.take(rows)
        part = replace(
            part.mapped(rewritten), target=part.target and in_case(part.target), role="in each case"
        )
        return [(part, self.starts[owners[rows]] + case)]

    def copies(self) -> list[Relation]:
        """The cells that are the same in every case, where they are read together with others."""
        copies = []
        for variable, (reader, found) in self._copied.items():
            cells = np.unique(np.concatenate(found))
            target, value = Cells(self._twin(variable), cells), Cells(variable, cells % variable.size)
            copies.append(
                Relation(reader.statement, len(cells), target, (value,), role="the same in each case")
            )
        return copies


def _support(relation: Relation) -> tuple[int, Integers]:
    """The least value, and each row's number of values."""
    assert relation.distribution is not None
    name, (lower, upper) = relation.distribution.name, relation.distribution.support(*relation.terms)
    is_plain = relation.truncation == (None, None) and not relation.is_censored
    if (
        name in ("dbern", "dcat", "dbin")
        and is_plain
        and isinstance(lower, Constant)
        and isinstance(upper, Constant)
    ):
        counts = (upper.values - lower.values + 1).astype(np.int64)
        if counts.max() <= MOST_CASES:
            return int(lower.values[0]), counts
    raise Untranslatable(
        f"the data depend on unobserved values of {relation.node.variable.name}, and Stan has no discrete "
        f"parameters. Only dbern, dcat and dbin, with at most {MOST_CASES} values, can be summed out."
    )
