"""Parse R's serialisation format with rdata, adding what saved fits need and rdata lacks.

The additions are: five type codes, byte code of every shape, pairlists longer than Python's recursion
limit, decompression as a stream, and limits. Parsing only builds a tree; nothing in the file is run.
"""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectInfo
from rdata.parser import RObjectType as Type
from rdata.parser._ascii import ParserASCII
from rdata.parser._parser import Parser, get_altrep_name

from bridge.arrays import Array
from bridge.data import limits
from bridge.data.compression import unpacking
from bridge.data.r_values import as_character
from bridge.errors import InputError

_WORKSPACE_MARKS = (b"RDX2", b"RDX3", b"RDA2", b"RDA3")

# Type codes, from the "Serialization Formats" section of R Internals.
_CLOSURE, _CHAR, _BYTE_CODE, _WEAK_REFERENCE, _RAW, _REFERENCE = 3, 9, 21, 23, 24, 255
_NUMBER_TYPES = {10: np.int32, 13: np.int32, 14: np.float64}
_OBJECT_VECTORS = frozenset({16, 19, 20})  # strings, lists and expressions
_PAIRLISTS = frozenset({2, 5, 6, 17})  # lists, promises, calls and dots
_WITHOUT_CONTENT = frozenset({241, 242, 250, 251, 252, 253, 254})  # NULL, and R's own environments and marks
_NAMED_ENVIRONMENTS = frozenset({247, 248})  # persistent references and attached packages
_REPEAT_USED, _REPEAT_DEFINED = 243, 244
_CODE_CELLS, _CODE_CELLS_WITH_ATTRIBUTES = (2, 6), (239, 240)
_HAS_ATTRIBUTES, _HAS_TAG = 1 << 9, 1 << 10
_FRAMES_PER_LEVEL = 4

_INFO = {kind.value: RObjectInfo(kind, False, False, False, 0, 0) for kind in Type}
NULL = RObject(_INFO[Type.NILVALUE.value], None, None)


class _Additions(Parser):
    def start(self) -> None:
        self.references: list[RObject] = []
        self.unread: int | None = None
        self.depth = self.count = 0
        self.char_infos: dict[int, RObjectInfo] = {}

    def next_int(self) -> int:
        return super().parse_int()

    def skip_raw(self, length: int) -> None:
        raise NotImplementedError

    def parse_int(self) -> int:
        value, self.unread = self.unread, None
        return self.next_int() if value is None else value

    def _count(self) -> None:
        self.count += 1
        if self.count > limits.MAX_R_OBJECTS:
            raise InputError(f"it holds more objects than the limit of {limits.MAX_R_OBJECTS:,}")

    def parse_R_object(self, *_args: Any, **_named: Any) -> RObject:
        self.depth += 1
        self._count()
        if self.depth > limits.MAX_R_NESTING:
            raise InputError(f"its objects nest more deeply than the limit of {limits.MAX_R_NESTING:,}")
        node = self._object(self.parse_int())
        self.depth -= 1
        return node

    def _object(self, flags: int) -> RObject:
        code = flags & 0xFF
        # Strings, references and pairlists are most of a fit's objects, so they skip rdata's slower route.
        if code == _CHAR and not flags & _HAS_ATTRIBUTES:
            if flags not in self.char_infos:
                self.char_infos[flags] = RObjectInfo(Type.CHAR, False, False, False, flags >> 12, 0)
            length = self.next_int()
            return RObject(self.char_infos[flags], None if length == -1 else self.parse_string(length), None)
        if code == _REFERENCE:
            return self.references[((flags >> 8) & 0xFFFFFF or self.next_int()) - 1]
        if code in _PAIRLISTS:
            return self._pairlist(flags)
        if code in _WITHOUT_CONTENT:
            return NULL
        if code == _CLOSURE:
            return self._closure(flags)
        if code in _NAMED_ENVIRONMENTS or code in (_BYTE_CODE, _WEAK_REFERENCE, _RAW):
            return self._opaque(flags)
        self.unread = flags
        return super().parse_R_object(self.references)

    def _pairlist(self, flags: int) -> RObject:
        cells = []
        while flags & 0xFF in _PAIRLISTS:
            attributes = self.parse_R_object() if flags & _HAS_ATTRIBUTES else None
            tag = self.parse_R_object() if flags & _HAS_TAG else None
            cells.append((_INFO[flags & 0xFF], attributes, tag, self.parse_R_object()))
            flags = self.next_int()
        self.unread = flags
        node = self.parse_R_object()
        for info, attributes, tag, head in reversed(cells):
            node = RObject(info, (head, node), attributes, tag)
        return node

    def _closure(self, flags: int) -> RObject:
        """A function, of which only the environment is kept: rjags holds the model and its data there."""
        self._skip(1 if flags & _HAS_ATTRIBUTES else 0)
        environment = self.parse_R_object() if flags & _HAS_TAG else None
        self._skip(2)  # its arguments and body
        return RObject(_INFO[_CLOSURE], None, None, environment)

    def _skip(self, pending: int) -> None:
        """Step over objects without building them. An rstan fit carries 400,000 in its functions."""
        while pending > 0:
            flags = self.next_int()
            code = flags & 0xFF
            pending -= 1
            if code in _WITHOUT_CONTENT or (code == _REFERENCE and flags != _REFERENCE):
                continue
            if code in _PAIRLISTS:
                pending += 3 if flags & _HAS_TAG else 2
            elif code in _OBJECT_VECTORS:
                pending += self.next_int()
            elif code in _NUMBER_TYPES:
                self._parse_array_values(_NUMBER_TYPES[code], self.next_int())
            elif code == _CHAR:
                if (length := self.next_int()) != -1:
                    self.parse_string(length)
            else:  # later references count symbols and environments, wherever they first appear
                self.unread = flags
                self.parse_R_object()
                continue
            self._count()
            if flags & _HAS_ATTRIBUTES:
                pending += 1

    def _opaque(self, flags: int) -> RObject:
        """Step over an object that never holds draws or data."""
        code, node = flags & 0xFF, RObject(_INFO[Type.ANY.value], None, None)
        if code == _RAW:
            self.skip_raw(self.next_int())
        elif code == _BYTE_CODE:
            self.next_int()  # the number of repeated calls
            self._skip_byte_code()
        else:
            self.references.append(node)
        if code in _NAMED_ENVIRONMENTS:
            self.next_int()  # always zero
            self._parse_vector_value(self.references)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object()
        return node

    def _skip_byte_code(self) -> None:
        self._skip(1)  # the instructions
        for _ in range(self.next_int()):
            code = self.next_int()
            if code == _BYTE_CODE:
                self._skip_byte_code()
            else:
                self._skip_constant(code)

    def _skip_constant(self, code: int) -> None:
        pending = 1
        while pending:
            if code == _REPEAT_DEFINED:
                self.next_int()  # its position
                code = self.next_int()
            if code in _CODE_CELLS_WITH_ATTRIBUTES:
                self._skip(1)
            if code == _REPEAT_USED:
                self.next_int()
            else:
                self._skip(1)  # a cell's tag, or the constant itself
            # A cell is followed by its head and its tail.
            pending += 1 if code in _CODE_CELLS or code in _CODE_CELLS_WITH_ATTRIBUTES else -1
            if pending:
                code = self.next_int()

    def expand_altrep_to_object(self, info: RObject, state: RObject) -> tuple[RObjectInfo, Any]:
        name = get_altrep_name(info)
        if name.startswith(b"compact_"):
            length, first, step = state.value
            if length > limits.MAX_CELLS:
                raise InputError(f"it holds a sequence longer than the limit of {limits.MAX_CELLS:,}")
            kind, dtype = (Type.INT, np.int32) if name == b"compact_intseq" else (Type.REAL, np.float64)
            return RObjectInfo(kind, False, False, False, 0, 0), (first + step * np.arange(length)).astype(
                dtype
            )
        if name == b"deferred_string":
            numbers, penalty = state.value[0].value, int(state.value[1].value[0])
            cells = [
                RObject(_INFO[_CHAR], text and text.encode(), None) for text in as_character(numbers, penalty)
            ]
            # Not the shared one, since rdata marks it as having this vector's attributes.
            return RObjectInfo(Type.STR, False, False, False, 0, 0), cells
        if name.startswith(b"wrap_"):
            return DEFAULT_ALTREP_MAP[b"wrap_real"](state)
        raise InputError(
            f"it holds a vector of the kind '{name.decode(errors='replace')}', which only R can expand"
        )


class _BinaryParser(_Additions):
    """Reads straight from the decompressor into each array, so the file is never in memory twice."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__()
        self.stream = io.BufferedReader(cast(io.RawIOBase, stream), 2**18)
        self.allowance = limits.MAX_FILE_BYTES

    def _claim(self, size: int) -> int:
        self.allowance -= size
        if self.allowance < 0 or size < 0:
            limit = limits.MAX_FILE_BYTES // limits.MB
            raise InputError(f"it is damaged, or expands to more than the limit of {limit:,} MB")
        return size

    def next_int(self) -> int:
        word = self.stream.read(4)
        if len(word) < 4:
            raise EOFError
        return int.from_bytes(word, signed=True)

    def parse_string(self, length: int) -> bytes:
        content = self.stream.read(self._claim(length))
        if len(content) < length:
            raise EOFError
        return content

    def skip_raw(self, length: int) -> None:
        self.parse_string(length)

    def _parse_array_values(self, dtype: Any, length: int) -> Array:
        values = np.empty(self._claim(length * np.dtype(dtype).itemsize), np.uint8)
        if self.stream.readinto(values.data) < len(values):
            raise EOFError
        typed: Array = values.view(dtype)
        return typed.byteswap(inplace=True) if sys.byteorder == "little" else typed

    def check_complete(self) -> None:
        # Reading to the end also makes the decompressor verify its checksum.
        if self.stream.read(1):
            raise InputError("more data follow its object, so it is damaged")


class _TextParser(_Additions, ParserASCII):
    """For files saved with ascii = TRUE."""

    def skip_raw(self, length: int) -> None:
        for _ in range(length):
            if not self._readline():
                raise EOFError


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Room for objects nested to our limit, which is deeper than Python allows by default."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(before + _FRAMES_PER_LEVEL * limits.MAX_R_NESTING)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


def parse_r_file(file: Path) -> tuple[RData, bool]:
    """The file's object, and whether it is a workspace: a pairlist of named objects, from save()."""
    limits.check_size(file, limits.MAX_FILE_BYTES)
    with unpacking(file, "an R file") as stream, deep_recursion():
        try:
            return _parse(stream)
        except InputError as error:
            raise InputError(f"{file} cannot be read: {error}.") from None


def _parse(stream: IO[bytes]) -> tuple[RData, bool]:
    line = stream.readline(8).rstrip()
    is_workspace = line in _WORKSPACE_MARKS
    encoding = stream.readline(8).rstrip() if is_workspace else line
    parser: _Additions
    if encoding == b"X":
        parser = _BinaryParser(stream)
    elif encoding == b"A":
        text = stream.read(limits.MAX_DUMP_BYTES + 1)
        if len(text) > limits.MAX_DUMP_BYTES:
            raise InputError(
                f"files saved with ascii = TRUE are limited to {limits.MAX_DUMP_BYTES // limits.MB} MB"
            )
        parser = _TextParser(memoryview(text), expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP)
    else:
        raise InputError("it was not written by R's saveRDS() or save()")
    parser.start()
    parsed = parser.parse_all()
    parser.check_complete()
    return parsed, is_workspace
