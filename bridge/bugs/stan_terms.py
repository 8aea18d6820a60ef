"""Terms as Stan expressions: for all the rows at once as vectors, or for one row inside a loop."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bridge.arrays import Array
from bridge.bugs.algebra import Untranslatable
from bridge.bugs.functions import Function, Kind
from bridge.bugs.stan_names import Names
from bridge.bugs.terms import Apply, Cells, Constant, Term, Variable, by_row, subterms
from bridge.engines.stan_writer import real

_ATOM = 4
_POWERS = {"+": 1, "-": 1, "*": 2, "/": 2, "negative": 3}


class Text(NamedTuple):
    code: str
    is_vector: bool = False
    power: int = _ATOM

    def above(self, power: int) -> str:
        """As an operand of something that binds this tightly."""
        return self.code if self.power > power else f"({self.code})"


def is_random(term: Term) -> bool:
    return any(isinstance(part, Apply) and part.function.is_random for part in subterms(term))


def _design_product(term: Term) -> tuple[Constant, Term] | None:
    """The two sides of `inprod(X[i, ], beta)`, which is a matrix times a vector."""
    if isinstance(term, Apply) and term.function.name == "inprod":
        for design, coefficients in (term.arguments, term.arguments[::-1]):
            if isinstance(design, Constant) and design.shape and design.varies and not coefficients.varies:
                return design, coefficients
    return None


def is_vectorisable(term: Term) -> bool:
    """Whether one expression gives all the rows."""
    if term.shape or is_random(term):
        return False
    if not (term.varies and isinstance(term, Apply)) or _design_product(term):
        return True
    function = term.function
    return function.is_elementwise and function.is_vectorised and all(map(is_vectorisable, term.arguments))


def _is_stan_integer(term: Term) -> bool:
    # The margin is for sums that Stan forms from its integers.
    return isinstance(term, Constant) and bool((np.abs(term.values) < 1e9).all())


def is_summed_by_stan(term: Term) -> bool:
    if not (isinstance(term, Apply) and term.function.sums_vectors):
        return False
    wholes = [term.arguments[position] for position in term.function.wholes]
    return all(map(is_vectorisable, term.arguments)) and all(map(_is_stan_integer, wholes))


@dataclass
class Expressions:
    names: Names
    row: str  # the counter of our loops
    by_row: dict[Variable, str] = field(default_factory=dict)  # arrays of simplexes or matrices
    definitions: dict[str, None] = field(default_factory=dict)  # of the functions made for this program

    def text(self, term: Term, in_loop: bool) -> Text:
        if isinstance(term, Constant):
            return self._constant(term, in_loop)
        if isinstance(term, Cells):
            return self._cells(term, in_loop)
        if not in_loop and (product := _design_product(term)):
            design = self.names.data(by_row(product[0].values), product[0].label, holder="matrix")
            return Text(f"{design} * {self.text(product[1], in_loop).above(2)}", True, 2)
        function = term.function
        if not function.stan:
            raise Untranslatable(f"Stan has no function for {function.name}.")
        if function.with_reals and not all(_is_stan_integer(term.arguments[i]) for i in function.wholes):
            function = replace(function, stan=function.with_reals, wholes=())
        if function.definition:
            self.definitions[function.definition] = None
        kinds: Sequence[Kind] = function.takes or ["real"] * len(term.arguments)
        arguments = [
            self._whole(argument, in_loop)
            if position in function.wholes
            else self._as(kind, argument, in_loop)
            for position, (argument, kind) in enumerate(zip(term.arguments, kinds, strict=True))
        ]
        if function.name in _POWERS:
            return _operation(function.name, arguments)
        has_vector = any(argument.is_vector for argument in arguments)
        if function.is_elementwise and term.shape and not function.is_vectorised:
            return Text(
                f"{self._for_each(function, arguments)}({', '.join(a.code for a in arguments)})", True
            )
        if "/" in function.stan and not function.wholes:  # integers would divide as integers
            arguments = [Text(f"(1.0 * {a.code})") if self._is_integer(a) else a for a in arguments]
        code = _filled(function.stan, arguments)
        if function.gives == "matrix":
            return Text(f"to_vector({code}')", True) if term.shape else Text(f"sum({code})")
        if function.gives == "vector" and not term.shape:
            return Text(f"sum({code})")
        is_elementwise = function.is_elementwise and function.is_vectorised
        return Text(code, function.gives == "vector" or (is_elementwise and has_vector))

    def _is_integer(self, text: Text) -> bool:
        return text.code.lstrip("-").isdigit() or self.names.is_size(text.code)

    def _as(self, kind: Kind, term: Term, in_loop: bool) -> Text:
        if kind == "wholes":
            return self._whole(term, in_loop)
        text = self.text(term, in_loop)
        if kind == "real":
            return text
        flat = text if text.is_vector else Text(f"rep_vector({text.code}, 1)", True)
        rows, columns = term.shape if len(term.shape) == 2 else (1, 1)
        return flat if kind == "vector" else Text(f"to_matrix({flat.code}, {rows}, {columns}, 0)")

    def _whole(self, term: Term, in_loop: bool) -> Text:
        if isinstance(term, Constant):
            return self._constant(term, in_loop, "int")
        if term.shape:
            raise Untranslatable("a whole array of counts is random. Write this as a loop.")
        return Text(f"jags_whole({self.text(term, in_loop).code})")

    def _constant(self, term: Constant, in_loop: bool, holder: str = "vector") -> Text:
        values = term.values.astype(np.int64) if holder == "int" else term.values
        if values.shape == (1,) and not term.label:
            return _literal(values[0])
        code = self._table(values, term, term.label or "values", "", in_loop, holder)
        return Text(code, bool(term.shape) or (term.varies and not in_loop))

    def _table(
        self, values: Array, term: Constant | Cells, label: str, comment: str, in_loop: bool, holder: str
    ) -> str:
        flat = by_row(values) if term.shape else values
        name = self.names.data(flat if term.varies else flat[0, ...], label, comment, holder)
        if not (term.varies and in_loop):
            return name
        if term.lengths is None:
            return f"{name}[{self.row}]"
        lengths = self.names.data(term.lengths, f"length_of_{name}", holder="int")
        return f"{name}[{self.row}, 1:{lengths}[{self.row}]]"

    def _cells(self, term: Cells, in_loop: bool) -> Text:
        variable, cells, name = term.variable, term.cells, self.names.of(term.variable)
        is_looped = term.varies and in_loop
        if variable in self.by_row:
            place = self._constant(
                Constant(by_row(cells)[:, 0] // cells[0].size + 1.0, "row"), in_loop, "int"
            )
            return Text(self.by_row[variable].format(f"{name}[{place.code}]"), bool(term.shape))
        if variable.size == 1:
            return Text(f"rep_vector({name}, {cells[0].size})", True) if term.shape else Text(name)
        first, is_run = int(cells.flat[0]) + 1, bool((np.diff(cells.ravel()) == 1).all())
        if cells.size == 1:
            return Text(f"{name}[{first}]")
        if is_run and is_looped and not term.shape:
            return Text(f"{name}[{self.row}{f' + {first - 1}' if first > 1 else ''}]")
        if is_run and not is_looped:
            last = self.names.size(first + cells.size - 1, f"to_{name}") if cells.size < variable.size else ""
            return Text(f"{name}[{first}:{last}]" if last else name, True)
        comment = f"where {term.label} lies" if term.label else ""
        table = self._table(cells + 1, term, f"at_{name}", comment, in_loop, "int")
        return Text(f"{name}[{table}]", bool(term.shape) or not in_loop)

    def _for_each(self, function: Function, arguments: Sequence[Text]) -> str:
        """Define a function that applies a scalar one to each element."""
        letters = "abcdef"[: len(arguments)]
        pairs = list(zip(letters, arguments, strict=True))
        declared = ", ".join(f"{'vector' if a.is_vector else 'real'} {letter}" for letter, a in pairs)
        element = _filled(function.stan, [Text(letter + "[i]" * a.is_vector) for letter, a in pairs])
        size = f"rows({next(letter for letter, a in pairs if a.is_vector)})"
        lines = (f"vector[{size}] each;", f"for (i in 1:{size}) each[i] = {element};", "return each;")
        body = f"({declared}) {{\n  {'\n  '.join(lines)}\n}}"
        known = next((text for text in self.definitions if text.endswith(body)), None)
        definition = known or f"vector each_{len(self.definitions) + 1}{body}"
        self.definitions[definition] = None
        return definition.removeprefix("vector ").partition("(")[0]


def _literal(value: float) -> Text:
    if np.isfinite(value):
        return Text(real(value), power=_ATOM if value >= 0 else 0)
    return Text(
        "not_a_number()" if np.isnan(value) else f"{'positive' if value > 0 else 'negative'}_infinity()"
    )


def _operation(name: str, arguments: Sequence[Text]) -> Text:
    power, is_vector = _POWERS[name], any(argument.is_vector for argument in arguments)
    if name == "negative":
        return Text(f"-{arguments[0].above(power)}", is_vector, 0)
    left, right = arguments
    is_elementwise = right.is_vector and (name == "/" or (name == "*" and left.is_vector))
    return Text(
        f"{left.above(power - 1)} {'.' * is_elementwise}{name} {right.above(power)}", is_vector, power
    )


def _filled(template: str, arguments: Sequence[Text]) -> str:
    is_plain_call = re.fullmatch(r"\w+\((\{\d?\}(, | \| )?)+\)", template)
    return template.format(*(a.code if is_plain_call else a.above(_ATOM - 1) for a in arguments))
