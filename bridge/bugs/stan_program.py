"""Write a lowered model as a Stan program and its data."""

import math
import textwrap
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files

import numpy as np

from bridge.arrays import Array
from bridge.bugs.algebra import call
from bridge.bugs.lowering import Lowered
from bridge.bugs.merging import merged
from bridge.bugs.relations import Relation, reporting
from bridge.bugs.schedule import CellMap, Stage, ancestors, restricted, schedule
from bridge.bugs.stan_names import Names
from bridge.bugs.stan_terms import Expressions, is_random, is_summed_by_stan, is_vectorisable
from bridge.bugs.terms import Apply, Cells, Constant, Variable
from bridge.engines.stan_writer import Writer, real

_QUANTITIES = "generated quantities"


@dataclass(frozen=True)
class Written:
    code: str
    data: dict[str, Array]
    names: dict[Variable, str]  # of the variables that a draw holds
    total: str  # the name of the deviance, or of the draws' log density; empty if there is none
    given: dict[Variable, Variable]  # for each variable with drawn cells, the parameter that replaces them


def write_program(lowered: Lowered, heading: str, monitored: Collection[Variable], deviance: bool) -> Written:
    program = _Program(lowered, heading)
    program.block("model", lowered.assignments, lowered.factors, [], "target")
    factors = [replace(f, terms=(call("negative", f.value),)) for f in lowered.likelihood] if deviance else []
    total = program.names.new("deviance") if deviance and lowered.graph.has_observations else ""
    program.block(_QUANTITIES, [*lowered.assignments, *lowered.draws], factors, monitored, total, "2 * ")
    return program.finished(monitored, total, {})


def write_audit(lowered: Lowered, monitored: Collection[Variable]) -> Written:
    """A program with no model, whose parameters also give what the other draws. It reports the log density
    of those values, and its own log density is the Jacobian of the other's parameters."""
    program = _Program(lowered, "")
    given = {
        v: Variable(f"{v.name}_given", (v.size,)) for v in (draw.node.variable for draw in lowered.draws)
    }
    for variable in given.values():
        program.writer.add("parameters", f"{program.declaration(variable)};")
    copies = [d.defining(d.node, Cells(given[d.node.variable], d.node.cells)) for d in lowered.draws]
    total = program.names.new("log_conditional")
    program.sampled |= set(given.values())
    program.block(_QUANTITIES, [*lowered.assignments, *copies], lowered.conditionals, monitored, total)
    return program.finished([*monitored, *given.values()], total, given)


class _Program:
    def __init__(self, lowered: Lowered, heading: str) -> None:
        self.writer = Writer([heading])
        unknown = (variable for variable in lowered.graph.variables.values() if not variable.known.all())
        self.names = Names(self.writer, unknown, lowered.graph.sizes)
        self.expressions = Expressions(self.names, self.names.new("row"))
        self.counter = self.names.new("turn")
        self.sampled: set[Variable] = set()
        for parameter in lowered.parameters:
            if (variable := parameter.sampled.variable) in self.sampled:
                continue
            self.sampled.add(variable)
            ends = zip(("lower", "upper"), parameter.limits, strict=True)
            limits = ", ".join(f"{side}={real(end)}" for side, end in ends if math.isfinite(end))
            declaration = self.declaration(variable, f"<{limits}>" if limits else "")
            if parameter.kind != "real":
                name, (rows, size) = self.names.of(variable), (*parameter.shape, 1)[:2]
                declaration = f"array[{self.names.size(rows, name)}] {parameter.kind}[{size}] {name}"
                self.expressions.by_row[variable] = "{}" if parameter.kind == "simplex" else "to_vector({})"
            self.writer.add("parameters", f"{declaration};", f"line {parameter.source.statement.span.line}")

    def declaration(self, variable: Variable, limits: str = "") -> str:
        name = self.names.of(variable)
        if variable.size == 1:
            return f"real{limits} {name}"
        return f"vector{limits}[{self.names.size(variable.size, name)}] {name}"

    def block(
        self,
        block: str,
        assignments: Sequence[Relation],
        factors: Sequence[Relation],
        recorded: Collection[Variable],
        total: str,
        multiple: str = "",
    ) -> None:
        """Compute the recorded variables, and add the factors to `total`."""
        wanted = [Cells(variable, np.arange(variable.size)) for variable in recorded]
        needed = ancestors(assignments, [*wanted, *(read for factor in factors for read in factor.reads())])
        stages = schedule(merged(restricted(assignments, needed)))
        local = [v for v in needed if needed[v].any() and v not in self.sampled and v not in recorded]
        outer = [variable for variable in recorded if variable not in self.sampled]
        lines = [f"{self.declaration(variable)};" for variable in outer]
        lines += [f"real {total} = 0;"] if total and block == _QUANTITIES else []
        inner = self._statements(stages, local, needed, outer)
        for factor in merged(factors):
            with reporting(factor.statement):
                inner += [_comment(factor), self._sum(factor, total, multiple)]
        # What is declared inside braces is not recorded.
        lines += [_braces("", inner)] if local and block == _QUANTITIES else inner
        for line in lines:
            self.writer.add(block, *(("", line[3:]) if line.startswith("// ") else (line,)))

    def _statements(
        self, stages: Sequence[Stage], local: Sequence[Variable], needed: CellMap, outer: Sequence[Variable]
    ) -> list[str]:
        whole = {
            stage.relations[0].node.variable
            for stage in stages
            if not stage.is_recursive and self._is_whole(stage.relations[0])
        } & set(local)
        lines = [f"{self.declaration(variable)};" for variable in local if variable not in whole]
        for variable in (*outer, *local):
            if len(cells := np.flatnonzero(needed[variable] & variable.known)) and variable not in whole:
                known = Constant(variable.values[cells], f"{variable.name}_known")
                lines.append(self._assignment(Cells(variable, cells), known, len(cells)))
        for stage in stages:
            relation = stage.relations[0]
            if stage.is_recursive:
                lines += self._recursion(stage)
                continue
            with reporting(relation.statement):
                line = self._assignment(relation.node, relation.value, relation.count)
            if relation.node.variable in whole:
                line = f"{self.declaration(relation.node.variable)} ={line.partition(' =')[2]}"
            lines += [_comment(relation), line]
        return lines

    @staticmethod
    def _is_whole(relation: Relation) -> bool:
        """Whether one assignment, with no loop, gives the whole variable."""
        cells, size = relation.node.cells.ravel(), relation.node.variable.size
        is_direct = relation.count == 1 or is_vectorisable(relation.value)
        return is_direct and len(cells) == size and bool((cells == np.arange(size)).all())

    def _assignment(self, target: Cells, value: Constant | Cells | Apply, count: int) -> str:
        in_loop = count > 1 and not is_vectorisable(value)
        left, right = self.expressions.text(target, in_loop), self.expressions.text(value, in_loop)
        size = self.names.size(count, self.names.of(target.variable)) if count > 1 else ""
        code = f"rep_vector({right.code}, {size})" if left.is_vector and not right.is_vector else right.code
        line = f"{left.code} = {code};"
        return _braces(f"for ({self.expressions.row} in 1:{size})", [line]) if in_loop else line

    def _recursion(self, stage: Stage) -> list[str]:
        name, row = self.names.of(stage.relations[0].node.variable), self.expressions.row
        order = np.concatenate([batch.rows for batch in stage.batches]) + 1
        rows = self.names.data(order, f"order_of_{name}", "each row after those that it needs", "int")
        places = {relation: place for place, relation in enumerate(stage.relations, 1)}
        which = np.concatenate([np.full(len(rows), places[relation]) for relation, rows in stage.batches])
        body = [f"int {row} = {rows}[{self.counter}];"]
        for relation, place in places.items():
            with reporting(relation.statement):
                left, right = (
                    self.expressions.text(term, True).code for term in (relation.node, relation.value)
                )
            lines = [_comment(relation), f"{left} = {right};"]
            if len(places) > 1:
                choice = self.names.data(which, f"statement_of_{name}", holder="int")
                lines = [_braces(f"if ({choice}[{self.counter}] == {place})", lines)]
            body += lines
        return [_braces(f"for ({self.counter} in 1:{self.names.size(len(order), f'turns_of_{name}')})", body)]

    def _sum(self, factor: Relation, total: str, multiple: str) -> str:
        value, sign = factor.value, "+="
        while isinstance(value, Apply) and value.function.name == "negative":
            value, sign = value.arguments[0], "-=" if sign == "+=" else "+="
        # Stan has no `target -=`.
        start = f"{total} += -{multiple}" if sign == "-=" else f"{total} += {multiple}"
        size = self.names.size(factor.count, factor.statement.target.name) if factor.count > 1 else ""
        in_loop = value.varies and not (is_vectorisable(value) or is_summed_by_stan(value))
        assert not is_random(value)
        text = self.expressions.text(value, in_loop)
        code = f"sum({text.code})" if text.is_vector else text.above(2)
        line = f"{start}{f'{size} * ' if size and not value.varies else ''}{code};"
        return _braces(f"for ({self.expressions.row} in 1:{size})", [line]) if in_loop else line

    def finished(self, recorded: Iterable[Variable], total: str, given: dict[Variable, Variable]) -> Written:
        made = list(self.expressions.definitions)
        for definition in [*_library_functions("\n".join([self.writer.code(), *made])), *made]:
            self.writer.add("functions", definition)
        names = {variable: self.names.of(variable) for variable in (*recorded, *self.sampled)}
        return Written(self.writer.code(), self.writer.data, names, total, given)


def _comment(relation: Relation) -> str:
    statement = relation.statement
    text = textwrap.shorten(statement.text, 80, placeholder=" ...")
    return f"// line {statement.span.line}: {text}{f' ({relation.role})' if relation.role else ''}"


def _braces(head: str, lines: Sequence[str]) -> str:
    return f"{head} {{\n{textwrap.indent('\n'.join(lines), '  ')}\n}}".lstrip()


def _library_functions(code: str) -> list[str]:
    """Those that the code calls, directly or not. Each calls only earlier ones."""
    called: list[str] = []
    library = files("bridge.bugs").joinpath("library.stan").read_text(encoding="utf-8")
    for definition in reversed(library.strip().split("\n\n")[1:]):
        if any(definition.split()[1].partition("(")[0] + "(" in text for text in (code, *called)):
            called.insert(0, definition)
    return called
