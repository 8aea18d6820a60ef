"""A model on its data: every variable with its shape, what the data determine, and the relations left."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bridge.arrays import Booleans, Floats
from bridge.bugs.algebra import Invalid, Untranslatable, can_be_infinite, evenly, is_stepped, require_even
from bridge.bugs.calls import CALLS, check_size, dropped
from bridge.bugs.densities import outcome_shape
from bridge.bugs.distributions import DISTRIBUTIONS, OBSERVABLE_FUNCTIONS
from bridge.bugs.functions import Shape
from bridge.bugs.relations import Relation, reporting
from bridge.bugs.schedule import components, masks, schedule
from bridge.bugs.statements import Model, Statement, refusal
from bridge.bugs.terms import Apply, Cells, Constant, Term, Variable, by_row, evaluate, known_rows, subterms
from bridge.bugs.unrolling import Rows, rows_of
from bridge.errors import suggestion
from bridge.syntax.tree import Call, Index, Name, walk

_WITHOUT_STAN_FORM = (
    "drw1",
    "dsample",
    "dbetabin",
    "dmstate",
    "dordered.logit",
    "dscaled.gamma",
    "dscaled.wishart",
)


@dataclass
class Graph:
    variables: dict[str, Variable]
    deterministic: list[Relation] = field(default_factory=list)
    unobserved: list[Relation] = field(default_factory=list)
    observed: list[Relation] = field(default_factory=list)
    # Observed values of dinterval() and its kin. Their terms are the function's arguments.
    observed_functions: list[Relation] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)  # the data that bound loops

    @property
    def has_observations(self) -> bool:
        return bool(self.observed or self.observed_functions)

    @property
    def computed(self) -> dict[str, Booleans]:
        """The cells that no distribution defines."""
        stochastic = masks(relation.node for relation in self.unobserved)
        return {
            name: ~stochastic.get(name, np.zeros(v.node_shape, bool)) for name, v in self.variables.items()
        }


def build_graph(model: Model, data: Mapping[str, Floats]) -> Graph:
    for statement in model.data_block:
        if statement.is_stochastic:
            raise refusal(statement.span, "the data block draws random values.")
    if model.data_block:
        made = _Builder(model, data).build(model.data_block).variables
        data = {name: variable.values.reshape(variable.shape) for name, variable in made.items()}
    graph = _Builder(model, data).build(model.statements)
    for loop in (loop for statement in model.statements for loop in statement.loops):
        for name in (node.name for node in walk(loop.over) if isinstance(node, Name) and node.name in data):
            if data[name].size == 1 and data[name].item() % 1 == 0:
                graph.sizes[name] = int(data[name].item())
    return graph


def outcome_cells(model: Model, data: Mapping[str, Floats]) -> dict[str, Booleans]:
    """For data that stand left of a ~ and nowhere else, the cells that do."""
    variables = {name: Variable(name, values.shape or (1,), values) for name, values in data.items()}
    read = {name for statement in (*model.statements, *model.data_block) for name in statement.names_read()}
    cells = []
    for statement in model.statements:
        if statement.is_stochastic and statement.target.name in variables.keys() - read:
            with reporting(statement):
                for rows in rows_of(statement, variables):
                    found = evenly(rows, partial(Rows.target_cells, node=statement.target))
                    cells += [Cells(variables[statement.target.name], part) for part in found]
    return {name: mask.reshape(data[name].shape) for name, mask in masks(cells).items()}


class _Builder:
    def __init__(self, model: Model, data: Mapping[str, Floats]) -> None:
        self.declarations = model.declarations
        self.graph = Graph(
            {name: Variable(name, values.shape or (1,), values) for name, values in data.items()}
        )
        self.variables = self.graph.variables

    def build(self, statements: Sequence[Statement]) -> Graph:
        """Variable by variable, so that each index is known by the time that it is needed."""
        defining = defaultdict(list)
        for statement in statements:
            defining[statement.target.name].append(statement)
        names = list(defining)
        places = {name: place for place, name in enumerate(names)}
        needs = [{places[n] for s in defining[name] for n in s.names_read() if n in places} for name in names]
        for members in components(needs):
            # Where the left side has no index the right side gives the shape, so those come last.
            group = sorted((names[i] for i in members), key=lambda n: isinstance(defining[n][0].target, Name))
            for name in (name for name in group if name not in self.variables):
                self._declare(name, defining[name], is_recursive=len(group) > 1)
            computed = [r for name in group for statement in defining[name] for r in self._unroll(statement)]
            self.graph.deterministic += settled(computed)
        graph = self.graph
        for relation in (*graph.deterministic, *graph.unobserved, *graph.observed, *graph.observed_functions):
            _check_resolved(relation)
        return graph

    def _declare(self, name: str, statements: Sequence[Statement], is_recursive: bool) -> None:
        shapes: list[Shape] = []
        for statement in statements:
            with reporting(statement):
                if isinstance(declared := self.declarations.get(name), Index):
                    shapes = [self._extent(declared, Rows(self.variables, {}))]
                elif isinstance(statement.target, Index):
                    for rows in rows_of(statement, self.variables):
                        shapes += evenly(rows, partial(self._extent, statement.target))
                elif is_recursive and not self.variables.keys() >= set(statement.names_read()):
                    shapes.append((1,))
                else:
                    shapes += [
                        self._right_side(statement, rows)[1] or (1,)
                        for rows in rows_of(statement, self.variables)
                    ]
                if len({len(shape) for shape in shapes}) > 1:
                    raise Invalid(f"{name} has another number of indices elsewhere.")
        if shapes:
            shape = tuple(map(max, zip(*shapes, strict=True)))
            with reporting(statements[0]):
                if min(shape) < 1:
                    raise Invalid(f"the size of {name} is not known. Give a range for each index, from 1.")
                check_size(np.prod(shape, dtype=float))
            self.variables[name] = Variable(name, shape)

    @staticmethod
    def _extent(node: Index, rows: Rows) -> Shape:
        return tuple(0 if at is None else int(at.max()) for at in rows.target_positions(node))

    def _unroll(self, statement: Statement) -> list[Relation]:
        """Record the statement's stochastic relations, and return its deterministic ones."""
        with reporting(statement):
            relations = [
                relation
                for rows in rows_of(statement, self.variables)
                for relation in evenly(rows, partial(self._relation, statement))
            ]
            for relation in relations:
                _claim(relation.node)
        computed = []
        for relation in relations:
            is_given = relation.node.variable.known[relation.node.cells].all()
            if relation.distribution is not None:
                relation.node.variable.is_stepped |= relation.distribution.is_discrete
                (self.graph.observed if is_given else self.graph.unobserved).append(relation)
            elif is_given:
                self.graph.observed_functions.append(relation)
            else:
                computed.append(relation)
        return computed

    def _relation(self, statement: Statement, rows: Rows) -> Relation:
        variable, cells = rows.variable(statement.target.name), rows.target_cells(statement.target)
        is_given = by_row(variable.known[cells])
        if is_given.any() and not statement.is_stochastic:
            name = variable.cell_name(cells[variable.known[cells]][0])
            raise Invalid(f"{name} is in the data, so it cannot be defined with '<-'.")
        if (is_given.any(axis=1) != is_given.all(axis=1)).any():
            raise Invalid("a multivariate node must be observed in whole or not at all.")
        require_even(is_given[:, 0])
        relation, shape = self._right_side(statement, rows, bool(is_given.any()))
        if dropped(shape) != cells.shape[1:]:
            raise Invalid(f"the left side has shape {cells.shape[1:]}, and the right side {shape}.")
        return replace(relation, target=Cells(variable, cells, statement.target.span.text))

    def _right_side(self, statement: Statement, rows: Rows, is_given: bool = False) -> tuple[Relation, Shape]:
        node = statement.value
        if not (statement.is_stochastic and isinstance(node, Call)):
            value = rows.term(node)
            return Relation(statement, rows.count, None, (value,)), value.shape
        if node.function in OBSERVABLE_FUNCTIONS:
            value = rows.term(node)
            return Relation(
                statement, rows.count, None, rows.arguments(node) if is_given else (value,)
            ), value.shape
        if node.function in _WITHOUT_STAN_FORM:
            raise Untranslatable(f"there is no Stan form of {node.function}.")
        if node.function not in DISTRIBUTIONS:
            known = [*DISTRIBUTIONS, *OBSERVABLE_FUNCTIONS] if node.function not in CALLS else []
            raise Invalid(
                f"'{node.function}' is not a distribution of JAGS.{suggestion(node.function, known)}"
            )
        distribution, arguments = DISTRIBUTIONS[node.function], rows.arguments(node)
        shape = outcome_shape(distribution, arguments)
        lower, upper = (None if end is None else rows.term(end) for end in statement.bounds)
        if (lower or upper) and (distribution.takes or any(end and end.shape for end in (lower, upper))):
            raise Invalid("only a distribution of one number can have bounds, and each is one number.")
        if statement.has_winbugs_bounds and not all(isinstance(a, Constant) for a in arguments):
            raise Invalid("I(,) is ambiguous here. Write T(,) for truncation, or dinterval for censoring.")
        return Relation(statement, rows.count, None, arguments, distribution, (lower, upper)), shape


def _claim(node: Cells) -> None:
    variable, cells = node.variable, np.sort(node.cells, axis=None)
    if (is_repeated := variable.defined[cells] | (np.diff(cells, prepend=-1) == 0)).any():
        name = variable.cell_name(int(cells[is_repeated][0]))
        raise Invalid(f"{name} is defined more than once. Does each loop's counter appear on the left?")
    variable.defined[cells] = True


def _check_resolved(relation: Relation) -> None:
    for term in (term for term in (*relation.terms, *relation.truncation) if term is not None):
        parts = list(subterms(term))
        # A random index need never land on the holes among its candidates.
        picked = [
            p.arguments[0] for p in parts if isinstance(p, Apply) and p.function.name.startswith("pick")
        ]
        for read in (part for part in parts if isinstance(part, Cells) and part not in picked):
            variable = read.variable
            if (is_hole := ~(variable.known[read.cells] | variable.defined[read.cells])).any():
                raise relation.statement.span.error(
                    f"{variable.cell_name(read.cells[is_hole][0])} is missing from the data, and is not "
                    "defined. A covariate with missing values needs a distribution of its own."
                )


def settled(relations: Sequence[Relation]) -> list[Relation]:
    """Work out the deterministic cells that the data determine, and return the other rows."""
    remaining = []
    for stage in schedule(relations):
        if stage.is_recursive:
            for relation, rows in stage.batches:
                _fold(relation.take(rows))
            for relation in stage.relations * len({r.statement for r in stage.relations}):
                _mark(relation.node.variable, relation.value)
        for relation in stage.relations:
            remaining += [part for parts in relation.split(_fold) for part in parts]
    return remaining


def _fold(relation: Relation) -> list[Relation]:
    is_known = known_rows(relation.value, relation.count)
    for part in relation.where(is_known):
        variable, cells = part.node.variable, part.node.cells
        variable.values[cells] = evaluate(part.value, {})
        variable.known[cells] = True
    _mark(relation.node.variable, relation.value)
    return relation.where(~is_known)


def _mark(variable: Variable, value: Term) -> None:
    variable.can_be_infinite |= can_be_infinite(value)
    variable.is_stepped |= is_stepped(value) or (isinstance(value, Constant) and not value.values.all())
