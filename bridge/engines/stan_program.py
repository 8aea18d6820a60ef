"""A Stan program loaded in stanli, with its errors made ours and its flat columns made nodes."""

import itertools
import json
import math
import re
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bridge.arrays import Array, Floats
from bridge.engines import stan_text, stanli_library
from bridge.engines.availability import require
from bridge.engines.stanli_library import Chains
from bridge.errors import EngineError, InputError, UnsupportedError
from bridge.result.columns import node_view

# Where stanli 0.24 falls back on its interpreter, this function takes only the first element of a vector.
_T_TAIL_OF_VARIABLES = re.compile(r"student_t_lccdf\s*\([^)]*[A-Za-z]|~\s*student_t[^;]*\bT\s*\[")
_MANGLED, _RESPELT = "_stan_", "_respelt_for_stanli"
_TRIES_AT_AN_ERROR = 20_000  # one that hangs on a random number may not come again at once


def stan_values(values: Mapping[str, Any]) -> dict[str, Array]:
    """Whole numbers as integers, which Stan takes for both its types; it takes 2.0 only for a real."""
    converted = {}
    for name, value in values.items():
        array = np.asarray(value, dtype=float)
        is_whole = bool(np.all((array == np.round(array)) & (np.abs(array) < 2**31)))
        converted[name] = array.astype(np.int64) if is_whole else array
    return converted


def _document(data: Mapping[str, Any]) -> str:
    return json.dumps({key: value.tolist() for key, value in stan_values(data).items()})


def explain_data_error(message: str, data: Mapping[str, Any]) -> InputError | None:
    """Stan's complaints about data, which both engines word alike."""
    if absent := re.search(r"unknown data variable (\w+)|variable does not exist;.*?name=(\w+)", message):
        return InputError(f"The Stan program needs '{absent[1] or absent[2]}', which is not in the data.")
    if wrong := re.search(r"name=(\w+);.*dims declared=(\([\d,]*\)); dims found=(\([\d,]*\))", message):
        return InputError(f"'{wrong[1]}' has shape {wrong[3]}, but the Stan program declares {wrong[2]}.")
    if fraction := re.search(r"non-int values;.*?name=(\w+)", message):
        return InputError(f"'{fraction[1]}' is declared int, but holds fractions or numbers beyond 2^31.")
    bound = re.search(r"(\w+)(\[[\d, \[\]]+\])? is \S+, but must be [^\n(]*", message)
    if bound and bound[1] in data:
        return InputError(f"The data break a bound of the Stan program: {bound[0].strip()}.")
    return None


class Program:
    """Raises InputError for a bad program or bad data, and UnsupportedError for what only stanli lacks.

    Random transformed data are drawn once, from `seed`, as CmdStan draws them.
    """

    def __init__(
        self, code: str, data: Mapping[str, Any], seed: int = 1, name: str = "the Stan program"
    ) -> None:
        require("stanli")
        import stanli

        try:
            with warnings.catch_warnings(record=True, action="always") as notes:
                self.model: Any = stanli.Model(stan_code=code, data=_document(data), seed=seed)
        except RuntimeError as error:
            message = str(error).strip()
            if re.match("Syntax error|Semantic error", message):
                raise InputError(message.replace("'string'", name)) from None
            refusal = UnsupportedError(f"stanli cannot run {name}: {message[:600]}")
            raise explain_data_error(message, data) or refusal from None
        # Most notes say only what it could not optimise. This one means that columns would go missing.
        if lost := next((str(note.message) for note in notes if "unavailable" in str(note.message)), None):
            cause = re.findall(r"\(stanli[^:]*: ([^()]*)", lost)[-1:] or [lost[:600]]
            raise UnsupportedError(f"stanli cannot run the generated quantities of {name}: {cause[0]}")
        if any("interpreter" in str(note.message) for note in notes) and _T_TAIL_OF_VARIABLES.search(code):
            raise UnsupportedError(f"stanli cannot run {name}: it would get student_t_lccdf wrong there.")
        # stanli renames what has a name that C++ reserves, such as `or`, and then cannot set it.
        if reserved := {
            n.removeprefix(_MANGLED)
            for n in node_shapes(self.model._column_names()[0])
            if n.startswith(_MANGLED)
        }:
            respelt = re.sub(rf"\b({'|'.join(reserved)})\b", rf"\1{_RESPELT}", code)
            self.model = Program(respelt, data, seed, name).model
        self._reserved = reserved
        self.size: int = self.model.n_unconstrained
        self._code, self._data, self._seed = code, data, seed

    @cached_property
    def transform_only(self) -> Program:
        """The program less its model. Its log density is just the Jacobian, and is finite everywhere."""
        if re.search(r"\bjacobian\s*\+=", self._code):
            return self._without_quantities
        return self._without("transformed parameters", "model", "generated quantities")

    @cached_property
    def _without_quantities(self) -> Program:
        return self._without("model", "generated quantities")

    def _without(self, *blocks: str) -> Program:
        kept = {name: body for name, body in stan_text.blocks(self._code).items() if name not in blocks}
        return Program(stan_text.program(kept), self._data, self._seed)

    @cached_property
    def parameters(self) -> dict[str, tuple[int, ...]]:
        """The shape of each parameter. One of size zero has no columns, and is absent."""
        return self._own_names(self.model.constrained_names)

    @cached_property
    def columns(self) -> dict[str, tuple[int, ...]]:
        """The shape of all that a draw holds."""
        return self._own_names(self.model._column_names()[0])

    def _own_names(self, columns: list[str]) -> dict[str, tuple[int, ...]]:
        own = {name + _RESPELT: name for name in self._reserved}
        return {own.get(name, name): shape for name, shape in node_shapes(columns).items()}

    @cached_property
    def _empty_parameters(self) -> dict[str, list[float]]:
        return {
            name: []
            for name in stan_text.declared_sizes(self._code, "parameters").keys() - self.parameters.keys()
        }

    def log_density(self, position: Floats) -> tuple[float, Floats]:
        """With the Jacobian, and its gradient; -inf where Stan rejects the point."""
        if self.size == 0:
            return 0.0, np.empty(0)
        try:
            value, gradient = self.model.log_prob_grad(position)
        except RuntimeError:
            return -np.inf, np.full(self.size, np.nan)
        return (-np.inf if np.isnan(value) else value), gradient

    def gradients(self, positions: Floats) -> Floats:
        return np.apply_along_axis(lambda position: self.log_density(position)[1], -1, positions)

    def usable_density(self, position: Floats) -> float:
        """The log density where a chain can start, and -inf elsewhere."""
        value, gradient = self.log_density(position)
        return value if np.isfinite(value) and np.isfinite(gradient).all() else -np.inf

    def is_usable(self, position: Floats) -> bool:
        return self.usable_density(position) > -np.inf

    def unconstrain(self, values: Mapping[str, Any]) -> Floats:
        """Raises ValueError where a value is outside its parameter's bounds."""
        if self.size == 0:
            return np.empty(0)
        document = {
            name + _RESPELT * (name in self._reserved): np.reshape(values[name], shape).tolist()
            for name, shape in self.parameters.items()
        }
        position: Floats = self.model.unconstrain(json.dumps(self._empty_parameters | document))
        return position

    def constrain(self, position: Floats, seed: int = 1) -> dict[str, Floats]:
        """All that a draw at `position` would hold. `seed` is for the generated quantities."""
        row = stanli_library.row(self.model, position, self._width, seed)
        if row is None:
            row = self._row_without_quantities(position)
        return {
            name: draws[0, 0] for name, draws in nodes_from_columns(row[None, None], self.columns).items()
        }

    @cached_property
    def _width(self) -> int:
        return sum(math.prod(shape) for shape in self.columns.values())

    def _row_without_quantities(self, position: Floats) -> Floats:
        """What CmdStan leaves of a draw whose generated quantities fail. stanli leaves nothing."""
        shorter, row = self._without_quantities, np.full(self._width, np.nan)
        if shorter._width:
            start = stanli_library.row(shorter.model, position, shorter._width, seed=1)
            if start is None:
                raise EngineError("Stan rejects the transformed parameters at this point.")
            row[: len(start)] = start
        return row

    def sample(self, **options: Any) -> Chains:
        """Takes the options of `stanli_library.sample`."""
        return stanli_library.sample(self.model, **options)

    def mend_rows(self, chains: Chains) -> tuple[int, str | None]:
        """Refill the draws whose generated quantities failed. Gives their number, and Stan's words."""
        if not self._width:
            return 0, None
        is_lost = np.isnan(chains.rows[:, :, 0])
        is_lost[is_lost] = np.isnan(chains.rows[is_lost]).all(axis=1)
        if not is_lost.any():
            return 0, None
        positions = chains.positions[is_lost]
        for chain, draw in np.argwhere(is_lost):
            chains.rows[chain, draw] = self._row_without_quantities(chains.positions[chain, draw])
        tries = itertools.islice(itertools.cycle(positions), min(_TRIES_AT_AN_ERROR, 5 * is_lost.size))
        cause = stanli_library.first_error(self._code, _document(self._data), self._seed, tries, self._width)
        return len(positions), cause

    def nodes(self, chains: Chains) -> dict[str, Floats]:
        return nodes_from_columns(chains.rows, self.columns)


def node_shapes(columns: list[str]) -> dict[str, tuple[int, ...]]:
    """From Stan's column names, in which a variable's last element gives its size."""
    last = {name.partition("[")[0]: name for name in columns}
    return {node: tuple(map(int, re.findall(r"\d+", name[len(node) :]))) for node, name in last.items()}


def nodes_from_columns(draws: Floats, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Floats]:
    """Views of (chain, draw, column) draws."""
    nodes, start = {}, 0
    for name, shape in shapes.items():
        end = start + int(np.prod(shape))
        nodes[name] = node_view(draws[:, :, start:end], shape)
        start = end
    return nodes


def check_data_shapes(code: str, data: Mapping[str, Array]) -> None:
    """stanli checks only the number of cells, and would read a transposed matrix in the wrong order."""
    sizes = {
        name: dims
        for name, dims in stan_text.declared_sizes(code, "data").items()
        if len(dims) > 1 and data[name].size
    }
    if not sizes:
        return
    bodies = {name: body for name, body in stan_text.blocks(code).items() if name in ("functions", "data")}
    bodies["generated quantities"] = "".join(
        f"array[{len(dims)}] int shape_of_{name} = {{{', '.join(dims)}}};" for name, dims in sizes.items()
    )
    declared = Program(stan_text.program(bodies), data).constrain(np.empty(0))
    for name in sizes:
        if (shape := tuple(int(size) for size in declared[f"shape_of_{name}"])) != data[name].shape:
            raise InputError(f"'{name}' has shape {data[name].shape}, but the Stan program declares {shape}.")
