"""The names in a translated program, and the data that they stand for."""

import re
from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from bridge.arrays import Array
from bridge.bugs.terms import Variable
from bridge.engines.stan_writer import Writer

_RESERVED = """array auto break cholesky_factor_corr cholesky_factor_cov column_stochastic_matrix complex
    complex_matrix complex_row_vector complex_vector continue corr_matrix cov_matrix data else export extern
    false fatal_error for functions generated if in int jacobian lower matrix model multiplier offset ordered
    parameters positive_ordered print profile quantities real reject repeat return row_stochastic_matrix
    row_vector simplex static struct sum_to_zero_matrix sum_to_zero_vector target then transformed true tuple
    typedef unit_vector until upper var vector void while"""
_WORDS = {"+": " plus ", "-": " minus ", "*": " times ", "/": " over ", "^": " to "}
_LONGEST = 28


class Names:
    def __init__(self, writer: Writer, variables: Iterable[Variable], sizes: Mapping[str, int]) -> None:
        self._writer, self._taken = writer, set(_RESERVED.split())
        self._given: dict[Hashable, str] = {}
        self._variables: dict[Variable, str] = {}
        self._sizes = {value: name for name, value in reversed(list(sizes.items()))}
        for variable in variables:  # the user's own names come first
            self.of(variable)

    def new(self, wanted: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_")
        # Stan gives these endings a meaning, and the prefixes are those of our functions.
        if not stem[:1].isalpha() or re.search(r"^(jags|each|truncated)_|_(lu?p[dm]f|lc?cdf|rng|lp)$", stem):
            stem = f"value_{stem}_".replace("__", "_")
        name, copy = stem, 1
        while name in self._taken:
            copy += 1
            name = f"{stem}_" if copy == 2 and stem in _RESERVED.split() else f"{stem.rstrip('_')}_{copy}"
        self._taken.add(name)
        return name

    def of(self, variable: Variable) -> str:
        if variable not in self._variables:
            self._variables[variable] = self.new(variable.name)
        return self._variables[variable]

    def size(self, value: int, owner: str) -> str:
        """Sizes are data, so that one compiled program serves for data of any size."""
        wanted = self._sizes.get(value)
        if wanted is None and value < 10:  # most often a part of the model, such as two arms
            return str(value)
        return self._declared(("size", value), "int", wanted or f"n_{owner}", np.array(value), "")

    def is_size(self, name: str) -> bool:
        return any(name == self._given.get(("size", value)) for value in self._sizes)

    def data(self, values: Array, label: str, comment: str = "", holder: str = "vector") -> str:
        """Declare a number, a vector or rows of them. `holder` may also be "int" or "matrix"."""
        is_named = bool(re.fullmatch(r"[\w.]+", label))
        if values.ndim == 0 and self._sizes.get(values.item()) == label:
            return self.size(int(values), label)
        key = (holder, values.shape, values.tobytes(), label if values.ndim == 0 else "")
        if key in self._given:
            return self._given[key]
        spelt = re.sub(r"\[[^\[\]]*\]", "", label).translate(str.maketrans(_WORDS))
        stem = re.sub(r"[^A-Za-z0-9]+", "_", spelt).strip("_")
        stem = stem if is_named or 0 < len(stem) <= _LONGEST else "computed"
        sizes = [
            self.size(n, stem if axis == 0 else f"{stem}_columns") for axis, n in enumerate(values.shape)
        ]
        if not sizes:
            declaration = "int" if holder == "int" else "real"
        elif holder == "int":
            declaration = f"array[{', '.join(sizes)}] int"
        elif holder == "vector" and len(sizes) == 2:
            declaration = f"array[{sizes[0]}] vector[{sizes[1]}]"
        else:
            declaration = f"{holder}[{', '.join(sizes)}]"
        return self._declared(key, declaration, stem, values, comment or ("" if is_named else label))

    def _declared(self, key: Hashable, declaration: str, wanted: str, values: Array, comment: str) -> str:
        if key not in self._given:
            self._given[key] = self._writer.given(declaration, self.new(wanted), values, comment)
        return self._given[key]
