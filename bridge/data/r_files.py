"""The objects in an .rds or .RData file, as `RValue`s. Code in the file stays an unevaluated tree."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rdata.parser import CharFlags, RObject
from rdata.parser import RObjectType as Type

from bridge.arrays import with_quiet_nan
from bridge.data.limits import reading_as
from bridge.data.r_stream import NULL, deep_recursion, parse_r_file
from bridge.data.r_values import RValue, strings
from bridge.errors import UnknownNameError, suggestion

_VECTORS = (Type.REAL, Type.INT, Type.LGL, Type.CPLX)
_LATIN1, _UTF8 = int(CharFlags.LATIN1), int(CharFlags.UTF8)
_OPERATORS = {"+", "-", "*", "/", "~", "|", "||", "&", "&&", "<", ">", "<=", ">=", "==", "!="}


def read_r_objects(file: Path, name: str | None = None) -> dict[str, RValue]:
    """A workspace's objects, or only the one called `name`. An .rds file's object has the name ""."""
    parsed, is_workspace = parse_r_file(file)
    with reading_as(file, "an R file"), deep_recursion():
        converter = _Converter(
            codecs.lookup(_PYTHON_NAMES.get(parsed.extra.encoding, parsed.extra.encoding or "")).name
        )
        if is_workspace:
            nodes = {key: node for key, node in converter.cells(parsed.object) if not key.startswith(".")}
            objects = {key: converter.value(node) for key, node in nodes.items() if name in (None, key)}
            known = list(nodes)
        else:
            whole = converter.value(parsed.object)
            objects = {"": whole} if name is None else {key: v for key, v in whole.items() if key == name}
            known = whole.names
    if name is not None and not objects:
        raise UnknownNameError(f"{file} holds no object '{name}'.{suggestion(name, known)}")
    return objects


# Version 2 files state no encoding, and R's C locale passes bytes through.
_PYTHON_NAMES = {None: "utf-8", "ANSI_X3.4-1968": "utf-8", "US-ASCII": "utf-8", "unknown": "utf-8"}


@dataclass(frozen=True)
class _Converter:
    native_encoding: str

    def text(self, node: RObject) -> str | None:
        if node.value is None:
            return None
        marks = node.info.gp
        encoding = "utf-8" if marks & _UTF8 else "cp1252" if marks & _LATIN1 else self.native_encoding
        return str(node.value, encoding, "backslashreplace")

    def cells(self, node: RObject | None) -> Iterator[tuple[str, RObject]]:
        """The tags and values of a pairlist or a call."""
        while node is not None and node.info.type in (Type.LIST, Type.LANG):
            tag = node.tag
            yield (self.text(tag.value) or "" if tag and tag.info.type is Type.SYM else ""), node.value[0]
            node = node.value[1]

    def value(self, node: RObject) -> RValue:
        kind = node.info.type
        if kind in (Type.ENV, Type.CLO, Type.LANG, Type.SYM, Type.PROM, Type.EXTPTR):
            return RCode(node, self)
        attributes = {name: self.value(attribute) for name, attribute in self.cells(node.attributes)}
        # An integer64 keeps its integers in the bits of doubles, and some of those bits spell NaN.
        if kind in (Type.REAL, Type.CPLX) and "integer64" not in attributes.get("class", RValue()).strings:
            return RValue(with_quiet_nan(node.value), attributes)
        if kind in _VECTORS:
            return RValue(node.value, attributes)
        if kind is Type.STR:
            return RValue(np.array([self.text(element) for element in node.value], dtype=object), attributes)
        if kind is Type.VEC:
            return RValue([self.value(element) for element in node.value], attributes)
        if kind is Type.LIST:
            cells = list(self.cells(node))
            return RValue([self.value(cell) for _, cell in cells], {"names": strings([n for n, _ in cells])})
        return RValue(None, attributes)


class RCode(RValue):
    """A function, call, symbol or environment. Its parts are converted only on request."""

    def __init__(self, node: RObject, converter: _Converter) -> None:
        super().__init__()
        self._node, self._converter = node, converter

    def variables(self) -> dict[str, RValue]:
        node = (self._node.tag or NULL) if self._node.info.type is Type.CLO else self._node
        if node.info.type is not Type.ENV:
            return {}
        chains = [node.value.frame, *(node.value.hash_table.value or [])]
        return {
            # A promise holds its value first, which is NULL unless R had already evaluated it.
            name: self._converter.value(value.value[0] if value.info.type is Type.PROM else value)
            for chain in chains
            for name, value in self._converter.cells(chain)
        }

    def deparse(self) -> str:
        """The text of a formula. R keeps parentheses as calls, so none need be added."""
        return _deparse(self._node, self._converter)


def _deparse(node: RObject, converter: _Converter) -> str:
    if node.info.type is Type.SYM:
        name = converter.text(node.value) or ""
        return name if name.replace(".", "a").isidentifier() else f"`{name}`"
    if node.info.type is not Type.LANG:
        return _constant(converter.value(node))
    (_, head), *arguments = converter.cells(node)
    function = _deparse(head, converter)
    parts = [(f"{name} = " if name else "") + _deparse(value, converter) for name, value in arguments]
    operator = function.strip("`")
    if operator == "(":
        return f"({parts[0]})"
    if operator in ("[", "[["):
        return f"{parts[0]}{operator}{', '.join(parts[1:])}{']' * len(operator)}"
    if operator in (":", "^", "::", "$") and len(parts) == 2:
        return operator.join(parts)
    if operator in _OPERATORS or operator == "!" or operator.startswith("%"):
        return operator + parts[0] if len(parts) == 1 else f" {operator} ".join(parts)
    return f"{function}({', '.join(parts)})"


def _constant(value: RValue) -> str:
    if not isinstance(value.content, np.ndarray):
        return "NULL"
    texts = [_literal(item) for item in value.content.tolist()]
    return texts[0] if len(texts) == 1 else f"c({', '.join(texts)})"


def _literal(item: object) -> str:
    if isinstance(item, str):
        return '"' + item.replace("\\", "\\\\").replace('"', '\\"') + '"'
    if isinstance(item, bool):
        return str(item).upper()
    return "NA" if item is None or item != item else f"{item:.15g}"
